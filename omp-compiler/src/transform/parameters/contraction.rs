//! The contraction schedule: its axes, its operands and its tiles.

use super::Slot;
use super::tensor::TensorTile;
use crate::analysis::Anchor;
use crate::analysis::parts::Parts;
use crate::analysis::recurrence::Place;
use crate::ir::{BinaryOp, Kernel, Label, Memory, Scalar, Statement, Value, Variable};

/// The positions of the axes.
pub const ROWS: usize = 0;

pub const COLUMNS: usize = 1;

/// The loops that accumulate a result. As in a matrix product, `k` counts their iterations.
pub const REDUCTION: usize = 2;

/// The parallel loops that are neither rows nor columns.
pub const BATCH: usize = 3;

/// The threads of a group that adds up the slices of a split reduction loop.
pub const GATHERERS: u32 = 64;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Contraction {
    pub axes: [Axis; 4],
    pub operands: Vec<Operand>,
    /// For masks and matrix units: by this assignment, all factors and conditions have been computed.
    pub assignment: Option<(Place, Value)>,
    pub cells: Vec<Cell>,
    /// What the reduction loop changes in a result, apart from private memory.
    pub carried: Vec<(Carried, Scalar)>,
    /// Whether some results skip the reduction loop, or do not exist, as half of a triangle's don't.
    pub is_gated: bool,
    /// Parallel loops inside the reduction loop, whose bounds differ between results but not along it.
    pub inner_gates: Vec<Label>,
    /// `U32` if every index fits, or else `U64`.
    pub index_type: Scalar,
    pub tile: Tile,
    pub split: Option<Split>,
}

impl Contraction {
    pub fn extent(&self, label: Label) -> Option<&Extent> {
        let mut loops = self.axes.iter().flat_map(|axis| &axis.loops);
        loops.find(|extent| extent.label == label)
    }

    pub fn has_masked_operands(&self) -> bool {
        self.operands.iter().any(|operand| !operand.mask.is_empty())
    }

    /// The only reduction loop, if its bounds differ between results.
    pub fn ranged_reduction(&self) -> Option<&Extent> {
        match &self.axes[REDUCTION].loops[..] {
            [only] => only.anchor.and(Some(only)),
            _ => None,
        }
    }
}

/// Loops that count as one, outermost first.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Axis {
    pub loops: Vec<Extent>,
    pub count: Slot,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Extent {
    pub label: Label,
    pub count: Slot,
    /// For all but an axis's first loop, a factor and a shift that divide by the count.
    pub reciprocal: Option<[Slot; 2]>,
    /// Set if the loop's own bounds vary, so that it runs only some of the `count` iterations.
    pub anchor: Option<Anchor<Slot>>,
}

/// Scalars at an index that is linear in the nest's counters.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Stream {
    pub memory: Memory,
    pub scalar: Scalar,
    /// The index of each of the region's accesses to it.
    pub indices: Vec<Value>,
    pub base: Slot,
    /// For each axis, one stride if it moves evenly along all of it, or else one for each loop.
    pub strides: [Vec<Stride>; 4],
    /// The buffer's last index, if the stream passes outside it where the region doesn't read.
    pub last: Option<Slot>,
}

impl Stream {
    /// Whether neighbours along the axis are always neighbours in memory.
    pub fn is_dense(&self, axis: usize) -> bool {
        self.strides[axis] == [Stride::One] && self.last.is_none()
    }

    pub fn moves(&self, axis: usize) -> bool {
        self.strides[axis] != [Stride::Zero]
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Stride {
    Zero,
    One,
    Other(Slot),
}

/// What the reduction loop reads for a whole row, or a whole column, of results.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Operand {
    pub stream: Stream,
    /// [`ROWS`] or [`COLUMNS`].
    pub side: usize,
    /// Whether its neighbours in memory lie along the reduction loop, and not along its side.
    pub runs_along_k: bool,
    /// A GPU's tile takes it as zero unless these hold, and then adds the terms that the loop skips too.
    pub mask: Vec<Condition>,
    /// Whether [`GROUP_WIDTH`] neighbours always make an aligned vector.
    pub is_aligned: bool,
}

/// A scalar of written memory that one result owns, and keeps in a register.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Cell {
    pub stream: Stream,
    pub is_loaded: bool,
    pub is_stored: bool,
    /// Whether it is needed before the reduction loop has ended.
    pub is_early: bool,
    /// Whether [`GROUP_WIDTH`] neighbouring columns always make an aligned vector.
    pub is_aligned: bool,
    /// Whether a later access by another index may reach it, as a mirrored store does on the diagonal.
    /// The result then ends in memory, and not in the register.
    pub is_aliased: bool,
}

/// Something that must hold for an iteration of the reduction loop to add its products.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Condition {
    Is(Value, bool),
    /// The iteration is inside the bounds of this loop, which vary.
    Within(Label),
    /// The two halves of that, for a loop that has an [`Anchor::Index`].
    FromStart(Label),
    BeforeEnd(Label),
}

/// The way through the reduction loop to an assignment of a value to a place.
pub fn way_to(
    kernel: &Kernel,
    step: &[Statement],
    (place, value): (Place, Value),
) -> Option<Parts> {
    Parts::leading_to(step, &|one| {
        Place::touched(kernel, one) == Some((place, value, true))
    })
}

/// Something that a result carries from one `k` to the next.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Carried {
    Variable(Variable),
    Cell(usize),
}

/// What stands in for one of the region's accesses.
#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    Operand(usize),
    Cell(usize),
}

/// By memory, index and type.
pub type Roles = std::collections::HashMap<(Memory, Value, Scalar), Role>;

pub fn roles(operands: &[Operand], cells: &[Cell]) -> Roles {
    let operands = (0..)
        .map(Role::Operand)
        .zip(operands.iter().map(|one| &one.stream));
    let cells = (0..)
        .map(Role::Cell)
        .zip(cells.iter().map(|one| &one.stream));
    let each = operands.chain(cells).flat_map(|(role, stream)| {
        let indices = stream.indices.iter();
        indices.map(move |index| ((stream.memory, *index, stream.scalar), role))
    });
    each.collect()
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Tile {
    Gpu(GpuTile),
    Tensor(Box<TensorTile>),
    Cpu(CpuTile),
}

impl Tile {
    /// A group's rows and columns.
    pub fn results(&self) -> [u32; 2] {
        match self {
            Self::Gpu(tile) => tile.group,
            Self::Tensor(tile) => tile.shape.group,
            Self::Cpu(tile) => tile.item,
        }
    }

    pub fn threads(&self) -> u32 {
        match self {
            Self::Gpu(tile) => tile.threads(),
            Self::Tensor(tile) => tile.shape.threads(),
            Self::Cpu(_) => 1,
        }
    }
}

/// Groups take slices of the reduction loop, and leave their totals in a scratch buffer for each
/// thing that is carried. One more kernel adds those up in order.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Split {
    pub slices: Slot,
    pub length: Slot,
    /// How each thing takes in a total.
    pub ops: Vec<BinaryOp>,
    /// Where the slices leave each thing.
    pub totals: Vec<Memory>,
}

/// A GPU thread's results lie in squares of this side, so that it moves them as vectors.
pub const GROUP_WIDTH: u32 = 4;

/// Pairs are rows, then columns.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct GpuTile {
    /// A group's results.
    pub group: [u32; 2],
    /// A thread's results.
    pub thread: [u32; 2],
    /// How many iterations of the reduction loop local memory holds, twice over.
    pub k: u32,
    pub groups_per_unit: Option<u32>,
}

impl GpuTile {
    pub fn threads(self) -> u32 {
        self.group[0] / self.thread[0] * (self.group[1] / self.thread[1])
    }

    /// The rows and columns of threads in 32 neighbours, which keeps their reads of local memory few.
    pub fn warp(self) -> [u32; 2] {
        let [rows, columns] = [0, 1].map(|side| self.group[side] / self.thread[side]);
        [rows.min(32 / columns.min(8)), columns.min(8)]
    }

    /// The scalars between one `k` and the next in an operand's local memory. Padding spreads a
    /// transposing store over the banks.
    pub fn pitch(self, operand: &Operand) -> u32 {
        self.group[operand.side] + GROUP_WIDTH
    }

    pub fn local_bytes(self, operand: &Operand) -> u32 {
        2 * self.k * self.pitch(operand) * operand.stream.scalar.bytes()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct CpuTile {
    /// A work-item's results.
    pub item: [u32; 2],
    /// The rows, and the vectors of columns, that stay in registers.
    pub registers: [u32; 2],
    pub lanes: u32,
    /// How many iterations of the reduction loop a packed panel holds, and how many its loop takes
    /// at once.
    pub k: u32,
    pub unrolled: u32,
}
