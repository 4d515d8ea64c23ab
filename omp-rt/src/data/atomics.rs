//! `std`'s atomics as a region's data. A shared borrow can write them, and so can other threads, so a
//! region works on a copy, and then makes each change that it finds there.

use std::ptr::NonNull;
use std::sync::atomic::Ordering::{self, SeqCst};
use std::sync::atomic::*;
use std::sync::{Mutex, MutexGuard, PoisonError};

use omp_compiler::data_type::DataType;

use super::{Capturable, DeviceValue, Link, Pointee, Shape, View};

/// One of `std`'s atomics.
pub trait AtomicCell: DeviceValue {
    type Value: DeviceValue + Copy + PartialEq;
}

macro_rules! atomics {
    ($($atomic:ident: $value:ty),*) => {$(
        impl AtomicCell for $atomic {
            type Value = $value;
        }

        impl Capturable for $atomic {}

        // SAFETY: it has no bytes among a device's records, and its link is to the number that it is.
        unsafe impl DeviceValue for $atomic {
            const OMP_SHAPE: &'static Shape = &Shape::of_link::<Self>(Link {
                target: || <$value>::OMP_SHAPE,
                pointee: Pointee::Atomic,
                borrow: None,
                is_shared: false,
                // SAFETY: the caller's promise. Only `Staged` reads or writes through the view.
                follow: |cell, _| unsafe { View::from_raw(cell, <$value>::OMP_SHAPE, None, false) },
            });

            fn data_type() -> DataType {
                DataType::Opaque
            }
        }
    )*};
}

atomics!(AtomicBool: bool, AtomicU8: u8, AtomicU16: u16, AtomicU32: u32, AtomicU64: u64, AtomicUsize: usize);
atomics!(AtomicI8: i8, AtomicI16: i16, AtomicI32: i32, AtomicI64: i64, AtomicIsize: isize);

// SAFETY: it is only a tag, and only device code makes one.
unsafe impl DeviceValue for Ordering {
    const OMP_SHAPE: &'static Shape =
        &Shape::encoded::<Self>([super::Member::of_enum(u8::OMP_SHAPE)]);

    fn data_type() -> DataType {
        let names = ["Relaxed", "Release", "Acquire", "AcqRel", "SeqCst"];
        let variants = Vec::from_iter(
            names
                .into_iter()
                .zip(0..)
                .map(|(name, at)| (name, at, &[][..])),
        );
        Self::OMP_SHAPE.describe_enum("Ordering", &variants)
    }

    fn omp_encode(value: &Self, bytes: &mut [u8]) {
        bytes[0] = ORDERINGS.iter().position(|own| own == value).unwrap_or(4) as u8;
    }

    fn omp_decode(bytes: &[u8]) -> Self {
        ORDERINGS[usize::from(bytes[0].min(4))]
    }
}

impl Capturable for Ordering {}

const ORDERINGS: [Ordering; 5] = [
    Ordering::Relaxed,
    Ordering::Release,
    Ordering::Acquire,
    Ordering::AcqRel,
    SeqCst,
];

/// A copy of the atomics of one pool.
pub(super) struct Staged {
    shape: &'static Shape,
    /// The first address of each run, and how many it has.
    runs: Vec<(usize, usize)>,
    /// The bytes as they were, and those that the region gets.
    before: Vec<u64>,
    after: Vec<u64>,
}

/// Does `$code` with `$cell` as the unsigned atomic at an address, and `$word` as its value's type.
macro_rules! with_cell {
    ($size:expr, $address:expr, |$cell:ident, $word:ident| $code:expr) => {
        with_cell!(@ $size, $address, $cell, $word, $code, 1 AtomicU8 u8, 2 AtomicU16 u16, 4 AtomicU32 u32, 8 AtomicU64 u64)
    };
    (@ $size:expr, $address:expr, $cell:ident, $word:ident, $code:expr, $($bytes:literal $atomic:ident $ty:ty),*) => {
        match $size {
            $($bytes => {
                type $word = $ty;
                // SAFETY: the address is of an atomic of this size, which the region has borrowed.
                let $cell = unsafe { $atomic::from_ptr(std::ptr::with_exposed_provenance_mut($address)) };
                $code
            })*
            _ => unreachable!("no atomic has another size"),
        }
    };
}

impl Staged {
    /// # Safety
    /// The runs are of atomics whose values have this shape, and which outlive the result.
    pub unsafe fn new(shape: &'static Shape, runs: Vec<(usize, usize)>) -> Self {
        let count: usize = runs.iter().map(|run| run.1).sum();
        let after = vec![0; (count * shape.host_size).div_ceil(size_of::<u64>())];
        let mut staged = Self {
            shape,
            runs,
            before: Vec::new(),
            after,
        };
        let size = shape.host_size;
        let places = bytes_of(&mut staged.after).chunks_exact_mut(size);
        for (address, place) in addresses(&staged.runs, size).zip(places) {
            with_cell!(size, address, |cell, Word| place
                .copy_from_slice(&Word::to_ne_bytes(cell.load(SeqCst))));
        }
        staged.before.clone_from(&staged.after);
        staged
    }

    pub fn view(&mut self) -> View<'_> {
        let count = self.runs.iter().map(|run| run.1).sum();
        let first = NonNull::from(&mut self.after[..]).cast();
        // SAFETY: the words hold so many valid values, aligned.
        unsafe { View::from_raw(first, self.shape, Some(count), true) }
    }

    /// Says whether each atomic that the region has changed was as it had found it.
    pub fn commit(&mut self) -> bool {
        let size = self.shape.host_size;
        let [before, after] =
            [&mut self.before, &mut self.after].map(|own| bytes_of(own).chunks_exact(size));
        let all = addresses(&self.runs, size).zip(before.zip(after));
        let changes = all.filter(|(_, (before, after))| before != after);
        changes.fold(true, |is_clean, (address, (before, after))| {
            with_cell!(size, address, |cell, Word| {
                let [before, after] = [before, after]
                    .map(|own| Word::from_ne_bytes(*own.first_chunk().expect("it is a word")));
                cell.compare_exchange(before, after, SeqCst, SeqCst).is_ok() && is_clean
            })
        })
    }
}

fn addresses(runs: &[(usize, usize)], size: usize) -> impl Iterator<Item = usize> {
    (runs.iter()).flat_map(move |(first, count)| (0..*count).map(move |at| first + at * size))
}

fn bytes_of(words: &mut [u64]) -> &mut [u8] {
    // SAFETY: any bytes make words, and any words make bytes.
    unsafe { words.align_to_mut().1 }
}

/// Regions that have copies of atomics take turns, so that none misses another's changes.
pub(crate) fn take_turn() -> MutexGuard<'static, ()> {
    static TURN: Mutex<()> = Mutex::new(());
    TURN.lock().unwrap_or_else(PoisonError::into_inner)
}
