//! Buffers that a loop only updates by atomics whose results it ignores. Each task updates a copy.

use omp_compiler::ir::{BinaryOp, Constant, Scalar};

use crate::data::DeviceCopy;

/// Room after each copy, so that two never share a cache line.
const GAP_BYTES: usize = 128;

/// The tasks' copies of one buffer. There are none unless it is a tally.
pub struct Copies<T> {
    all: Vec<Vec<T>>,
    update: (BinaryOp, Scalar),
    /// Chosen with the copies, so that gathering puts no bound of its own on `T`.
    add: fn(Self, &mut [T]),
}

impl<T> Default for Copies<T> {
    fn default() -> Self {
        Self {
            all: Vec::new(),
            update: (BinaryOp::Add, Scalar::U8),
            add: |_, _| {},
        }
    }
}

impl<T> Copies<T> {
    pub fn is_empty(&self) -> bool {
        self.all.is_empty()
    }

    pub(super) fn add_to(self, whole: &mut [T]) {
        (self.add)(self, whole);
    }
}

impl<T: DeviceCopy> Copies<T> {
    /// Integers start as they are, so that a task which subtracts does not overflow.
    pub(super) fn make(
        &mut self,
        whole: &[T],
        update: (BinaryOp, Scalar),
        tasks: usize,
    ) -> &mut [Vec<T>] {
        let (op, scalar) = update;
        let identity = Constant::identity(op, scalar).bits().to_le_bytes();
        let identity = identity[..scalar.bytes() as usize].iter().copied().cycle();
        let blank = T::omp_decode(&Vec::from_iter(identity.take(T::OMP_SHAPE.layout.size)));
        let copy = |_| {
            let mut copy = Vec::with_capacity(whole.len() + GAP_BYTES / size_of::<T>().max(1));
            match scalar.is_float() {
                true => copy.resize(whole.len(), blank),
                false => copy.extend_from_slice(whole),
            }
            copy
        };
        (self.all, self.update) = ((0..tasks).map(copy).collect(), update);
        self.add = Self::add_each_to;
        &mut self.all
    }

    fn add_each_to(self, whole: &mut [T]) {
        let [mut start, mut total, mut part] = [0; 3].map(|_| vec![0; T::OMP_SHAPE.layout.size]);
        for (at, element) in whole.iter_mut().enumerate() {
            T::omp_encode(element, &mut start);
            total.copy_from_slice(&start);
            for copy in &self.all {
                T::omp_encode(&copy[at], &mut part);
                if part != start || self.update.1.is_float() {
                    add_part(self.update, &mut total, &start, &part);
                }
            }
            *element = T::omp_decode(&total);
        }
    }
}

/// Updates each scalar of `total` by what turned that of `start` into that of `part`.
fn add_part((op, scalar): (BinaryOp, Scalar), total: &mut [u8], start: &[u8], part: &[u8]) {
    let size = scalar.bytes() as usize;
    let others = start.chunks(size).zip(part.chunks(size));
    for (bytes, (start, part)) in total.chunks_mut(size).zip(others) {
        let [total, start, part] =
            [&*bytes, start, part].map(|own| Constant::from_bytes(scalar, own));
        let change = match op {
            BinaryOp::Add if scalar.is_integer() => part.binary(BinaryOp::Sub, start),
            BinaryOp::Xor => part.binary(op, start),
            _ => Some(part),
        };
        let total = change.and_then(|change| total.binary(op, change));
        let total = total.expect("only a division can fail");
        bytes.copy_from_slice(&total.bits().to_le_bytes()[..size]);
    }
}
