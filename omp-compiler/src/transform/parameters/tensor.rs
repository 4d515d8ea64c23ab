//! A contraction's tiles on matrix units.

use super::contraction::{Condition, Stream};
use crate::ir::{BinaryOp, Matrix, MatrixUnit, Scalar, Value};

/// The threads of a group that packs.
pub const PACKERS: u32 = 256;

/// Pairs are rows, then columns.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct TensorTile {
    pub shape: Shape,
    /// Each product with its operator, those that are subtracted first.
    pub terms: Vec<([Factor; 2], BinaryOp)>,
    /// Whether zeros stand for terms that the loop skips.
    pub skips: bool,
    /// The side that alone decides the bounds of the one reduction loop, if one does.
    pub ranged_side: Option<usize>,
}

impl TensorTile {
    /// How the carried thing takes in the sum.
    pub fn op(&self) -> BinaryOp {
        self.terms[self.terms.len() - 1].1
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Shape {
    pub unit: MatrixUnit,
    pub sum: Scalar,
    /// The results of a group, and of 32 neighbouring threads.
    pub group: [u32; 2],
    pub warp: [u32; 2],
    /// How many slabs of the reduction loop local memory holds.
    pub stages: u32,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Factor {
    /// It is in a scratch buffer if it is packed.
    pub stream: Stream,
    /// Whether its chunks lie along its side, and not along the reduction loop.
    pub is_turned: bool,
    pub packing: Option<Packing>,
    /// It counts as zero unless these hold. They are the same throughout a chunk.
    pub chunk_mask: Vec<Condition>,
    /// The same for those that are not.
    pub element_mask: Vec<Condition>,
}

/// An earlier kernel computes the factor, and writes it in aligned chunks, a thread to each.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Packing {
    pub value: Value,
    /// It writes zero unless these hold.
    pub mask: Vec<Condition>,
    /// Neighbouring threads take [`Self::CHUNKS`] chunks from each of this many lines.
    pub lines: u32,
}

impl Packing {
    pub const CHUNKS: u32 = 4;
}

impl Shape {
    pub fn threads(self) -> u32 {
        32 * (self.group[0] / self.warp[0]) * (self.group[1] / self.warp[1])
    }

    /// How many sums a thread has.
    pub fn sums(self) -> u32 {
        self.warp[0] * self.warp[1] / 32
    }

    /// How many slabs are on their way while one is multiplied. A product of slabs is still under
    /// way when the next one starts, and so keeps its stage.
    pub fn ahead(self) -> u32 {
        self.stages - 1 - u32::from(self.unit == MatrixUnit::Slabs)
    }

    /// The bytes between a slab's lines. Threads read fragments themselves, so padding spreads those
    /// over the banks.
    pub fn pitch(self, side: usize, is_turned: bool) -> u32 {
        let padding = 4 * self.sum.bytes();
        match self.unit {
            MatrixUnit::Slabs => Matrix::LINE_BYTES,
            MatrixUnit::Fragments if is_turned => self.group[side] * self.sum.bytes() + padding,
            MatrixUnit::Fragments => Matrix::LINE_BYTES + padding,
        }
    }

    /// A turned slab takes no more.
    pub fn slab_bytes(self, side: usize) -> u32 {
        self.group[side] * self.pitch(side, false)
    }

    pub fn stage_bytes(self) -> u32 {
        self.slab_bytes(0) + self.slab_bytes(1)
    }

    /// The scalars between rows of sums, which take the slabs' place at the end.
    pub fn sum_pitch(self) -> u32 {
        self.group[1] + Matrix::PATCH[1]
    }

    pub fn local_bytes(self) -> u32 {
        let sums = self.group[0] * self.sum_pitch() * self.sum.bytes();
        sums.max(self.stages * self.stage_bytes())
    }
}
