//! What drives a GPU's matrix units: copies and products that run while their threads go on.

use super::{Memory, Scalar, Value};

/// How threads share a product.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum MatrixUnit {
    /// [`Matrix::MultiplySlabs`].
    Slabs,
    /// [`Matrix::MultiplyFragments`].
    Fragments,
}

/// Products add their terms in any order. Of an `F32` factor they use only the sign, the exponent
/// and ten more bits, which is TF32.
///
/// Sums are in private memory, and come in patches of 16 rows and 8 columns. Each of 32 neighbouring
/// threads has four sums of a patch: see [`Matrix::place_in_patch`].
#[derive(Clone, Debug, PartialEq)]
pub enum Matrix {
    /// Starts to copy [`Self::CHUNK_BYTES`] aligned bytes from a buffer to local memory, or zeros
    /// unless `is_wanted`, and then `from` may be out of range. Each index counts the scalars
    /// of its own side.
    Copy {
        from: Address,
        to: Address,
        is_wanted: Value,
    },
    /// Makes a batch of the copies that this thread has started since the last one.
    EndBatch,
    /// Waits until only this thread's latest `pending` batches are under way. A barrier then shows
    /// the rest to the group, and its earlier stores to a product of slabs.
    AwaitCopies { pending: u32 },
    /// Starts to add a product of 64 rows and `columns` columns, on 128 neighbouring threads. Each
    /// 32 of them have the patches of 16 rows, from left to right.
    MultiplySlabs {
        sums: Memory,
        columns: u32,
        factors: [Slab; 2],
    },
    /// Waits until only the latest `pending` of those products are under way. Until one has ended,
    /// nothing else may touch its sums or write its slabs.
    AwaitProducts { sums: Memory, pending: u32 },
    /// Adds a product to patch number `patch`, on 32 neighbouring threads.
    ///
    /// The depth is 8 words, each an `F64` or 32 bits of narrower elements. Thread `t` gives word
    /// `t % 4` and then word `t % 4 + 4`: of rows `t / 4` and `t / 4 + 8`, and of column `t / 4`.
    MultiplyFragments {
        sums: Memory,
        patch: u32,
        elements: [Scalar; 2],
        rows: [Value; 4],
        columns: [Value; 2],
    },
}

/// `index` counts scalars of the type `scalar`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Address {
    pub memory: Memory,
    pub scalar: Scalar,
    pub index: Value,
}

/// A factor in local memory, as deep as a line of [`Matrix::LINE_BYTES`] has elements.
///
/// It has a line for each of its rows or columns. If it `is_turned`, as only halves may be, it has
/// a line for each depth instead, which holds 64 rows or columns, and then those of the next 64.
/// Chunk `c` of line `l` is in the place of chunk `c ^ (l % 8)`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Slab {
    /// At a multiple of [`Matrix::SLAB_ALIGNMENT`] bytes.
    pub start: Address,
    pub element: Scalar,
    pub is_turned: bool,
}

impl Matrix {
    pub const CHUNK_BYTES: u32 = 16;
    pub const LINE_BYTES: u32 = 128;
    pub const SLAB_ALIGNMENT: u32 = 8 * Self::LINE_BYTES;
    /// Rows, then columns.
    pub const PATCH: [u32; 2] = [16, 8];

    /// The row and column of the `nth` sum that one of 32 threads has.
    pub fn place_in_patch(thread: u32, nth: u32) -> [u32; 2] {
        [thread / 4 + nth / 2 * 8, thread % 4 * 2 + nth % 2]
    }

    /// The type in which products of these elements are summed, if there are such products.
    pub fn sum_of(elements: [Scalar; 2]) -> Option<Scalar> {
        use Scalar::{BF16, F16, F32, F64, I8, I32, U8};
        match elements {
            [F16, F16] | [BF16, BF16] | [F32, F32] => Some(F32),
            [F64, F64] => Some(F64),
            [I8 | U8, I8 | U8] => Some(I32),
            _ => None,
        }
    }

    /// Each memory that it names, and whether it writes it.
    pub fn memories(&self) -> Vec<(Memory, bool)> {
        let mut copy = self.clone();
        let all = copy.memories_mut().into_iter();
        all.map(|(memory, writes)| (*memory, writes)).collect()
    }

    pub fn memories_mut(&mut self) -> Vec<(&mut Memory, bool)> {
        match self {
            Self::Copy { from, to, .. } => vec![(&mut from.memory, false), (&mut to.memory, true)],
            Self::EndBatch | Self::AwaitCopies { .. } => Vec::new(),
            Self::MultiplySlabs { sums, factors, .. } => {
                let [left, right] = factors.each_mut().map(|slab| &mut slab.start.memory);
                vec![(sums, true), (left, false), (right, false)]
            }
            Self::AwaitProducts { sums, .. } | Self::MultiplyFragments { sums, .. } => {
                vec![(sums, true)]
            }
        }
    }

    pub fn operands(&self) -> Vec<Value> {
        let mut copy = self.clone();
        copy.operands_mut().into_iter().map(|one| *one).collect()
    }

    pub fn operands_mut(&mut self) -> Vec<&mut Value> {
        match self {
            Self::Copy {
                from,
                to,
                is_wanted,
            } => vec![&mut from.index, &mut to.index, is_wanted],
            Self::MultiplySlabs { factors, .. } => {
                Vec::from_iter(factors.iter_mut().map(|slab| &mut slab.start.index))
            }
            Self::MultiplyFragments { rows, columns, .. } => {
                rows.iter_mut().chain(columns).collect()
            }
            Self::EndBatch | Self::AwaitCopies { .. } | Self::AwaitProducts { .. } => Vec::new(),
        }
    }
}
