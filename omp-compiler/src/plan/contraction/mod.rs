//! Finds contractions: nests in which a row of results reads one stream, and a column another.
//!
//! A result is one iteration of all the parallel loops, and the depth runs inside it. For tiles in
//! registers only the addresses are looked at: what is computed from them is copied, whatever it is.

mod axes;
mod cost;
mod finder;
mod flat;
mod product;
mod registers;
mod streams;
mod sums;
mod tensor;
mod tile;

pub use tensor::{Factor, PACKERS, Packing, Shape, TensorTile};
pub use tile::{CpuTile, GROUP_WIDTH, GpuTile, may_trap};

use super::{Draft, Problem, Slot};
use crate::analysis::Anchor;
use crate::ir::{BinaryOp, Label, Memory, Scalar, Value, Variable};

/// The positions of the axes.
pub const ROWS: usize = 0;
pub const COLUMNS: usize = 1;
pub const DEPTH: usize = 2;
/// The parallel loops that are neither rows nor columns.
pub const BATCH: usize = 3;

/// The threads of a group that adds up the slices of a split depth.
pub const GATHERERS: u32 = 64;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Contraction {
    pub axes: [Axis; 4],
    pub operands: Vec<Operand>,
    pub cells: Vec<Cell>,
    /// What the depth changes in a result, apart from private memory.
    pub carried: Vec<(Carried, Scalar)>,
    /// Whether some results skip the depth, or do not exist, as half of a triangle's don't.
    pub is_gated: bool,
    /// Parallel loops inside the depth, whose bounds differ between results but not along it.
    pub inner_gates: Vec<Label>,
    /// `U32` if every index fits, or else `U64`.
    pub index_type: Scalar,
    pub tile: Tile,
    pub split: Option<Split>,
    /// Set if two of the parallel loops are really one.
    pub flat: Option<flat::Flat>,
}

impl Contraction {
    pub fn extent(&self, label: Label) -> Option<&Extent> {
        let mut loops = self.axes.iter().flat_map(|axis| &axis.loops);
        loops.find(|extent| extent.label == label)
    }

    /// The depth's one loop, if its bounds differ between results.
    pub fn ranged_depth(&self) -> Option<&Extent> {
        match &self.axes[DEPTH].loops[..] {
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

/// What the depth reads for a whole row, or a whole column, of results.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Operand {
    pub stream: Stream,
    /// [`ROWS`] or [`COLUMNS`].
    pub side: usize,
    /// Whether its neighbours in memory lie along the depth, and not along its side.
    pub runs_along_depth: bool,
    /// Whether [`GROUP_WIDTH`] neighbours always make an aligned vector.
    pub is_aligned: bool,
}

/// A scalar of written memory that one result owns, and keeps in a register.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Cell {
    pub stream: Stream,
    pub is_loaded: bool,
    pub is_stored: bool,
    /// Whether it is needed before the depth has ended.
    pub is_early: bool,
    /// Whether [`GROUP_WIDTH`] neighbouring columns always make an aligned vector.
    pub is_aligned: bool,
}

/// Something that a result carries from one depth to the next.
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

/// Groups take slices of the depth, and leave their totals in a scratch buffer for each thing that
/// is carried. One more kernel adds those up in order.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Split {
    pub slices: Slot,
    pub length: Slot,
    /// How each thing takes in a total.
    pub ops: Vec<BinaryOp>,
}

type Obstacle = &'static str;

/// Gives no obstacle if the nest does not look like a contraction at all.
pub fn plan(problem: &Problem, draft: &mut Draft) -> Result<Contraction, Option<Obstacle>> {
    finder::plan(problem, draft).or_else(|obstacle| match obstacle {
        None => flat::plan(problem, draft),
        Some(_) => Err(obstacle),
    })
}
