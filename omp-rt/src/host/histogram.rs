//! Buffers that a loop only updates by atomics whose results it ignores. Each task updates a copy.

use omp_compiler::ir::{BinaryOp, Constant, Scalar};

use crate::data::{DeviceValue, decode_at, encode_all};

/// Room after each copy, so that one thread's prefetches take no line of another's.
const GAP_BYTES: usize = 4096;
/// Copies are merged in blocks that stay in the cache.
const BLOCK_BYTES: usize = 4096;

/// The tasks' copies of one buffer. There are none unless it is a histogram.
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

/// The elements are plain data, so their bytes are all of them.
impl<T: DeviceValue> Copies<T> {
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
        let size = T::OMP_SHAPE.layout.size;
        let mut bytes = Vec::from_iter(identity.take(size));
        let copy = |_| {
            let mut copy = Vec::with_capacity(whole.len() + GAP_BYTES / size_of::<T>().max(1));
            copy.extend(whole.iter().map(|element| {
                if !scalar.is_float() {
                    T::omp_encode(element, &mut bytes);
                }
                T::omp_decode(&bytes)
            }));
            copy
        };
        (self.all, self.update) = ((0..tasks).map(copy).collect(), update);
        self.add = Self::add_each_to;
        &mut self.all
    }

    fn add_each_to(self, whole: &mut [T]) {
        let size = T::OMP_SHAPE.layout.size;
        let count = BLOCK_BYTES.div_ceil(size.max(1)).min(whole.len()).max(1);
        let mut buffers = [0; 3].map(|_| vec![0; count * size]);
        for (number, block) in whole.chunks_mut(count).enumerate() {
            let [start, total, part] = buffers.each_mut().map(|all| &mut all[..block.len() * size]);
            encode_all(block, start);
            total.copy_from_slice(start);
            for copy in &self.all {
                encode_all(&copy[number * count..][..block.len()], part);
                add_part(self.update, total, start, part);
            }
            for (at, element) in block.iter_mut().enumerate() {
                *element = decode_at(total, at);
            }
        }
    }
}

/// Updates each scalar of `total` by what turned that of `start` into that of `part`.
fn add_part((op, scalar): (BinaryOp, Scalar), total: &mut [u8], start: &[u8], part: &[u8]) {
    macro_rules! sum {
        ($ty:ty, $update:expr) => {{
            let others = start.as_chunks().0.iter().zip(part.as_chunks().0);
            for (total, (start, part)) in total.as_chunks_mut().0.iter_mut().zip(others) {
                *total = $update([*total, *start, *part].map(<$ty>::from_ne_bytes)).to_ne_bytes();
            }
        }};
    }
    macro_rules! integers {
        ($ty:ty) => {
            sum!($ty, |[total, start, part]: [$ty; 3]| total
                .wrapping_add(part.wrapping_sub(start)))
        };
    }
    // Most histograms are sums, and these loops become vector code.
    match (op, scalar) {
        (BinaryOp::Add, Scalar::U32 | Scalar::I32) => integers!(u32),
        (BinaryOp::Add, Scalar::U64 | Scalar::I64) => integers!(u64),
        (BinaryOp::Add, Scalar::F32) => sum!(f32, |[total, _, part]: [f32; 3]| total + part),
        (BinaryOp::Add, Scalar::F64) => sum!(f64, |[total, _, part]: [f64; 3]| total + part),
        _ => add_any_part((op, scalar), total, start, part),
    }
}

fn add_any_part((op, scalar): (BinaryOp, Scalar), total: &mut [u8], start: &[u8], part: &[u8]) {
    let size = scalar.bytes() as usize;
    let others = start.chunks(size).zip(part.chunks(size));
    for (bytes, (start, part)) in total.chunks_mut(size).zip(others) {
        if part == start && scalar.is_integer() {
            continue;
        }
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
