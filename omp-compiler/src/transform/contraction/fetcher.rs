//! Copies an operand from global memory to a GPU group's local memory, depth by depth.

use super::{Job, lane, scaled, split};
use crate::ir::{BinaryOp, Builder, Memory, Scalar, Space, Value};
use crate::transform::add_memory;
use crate::transform::parameters::contraction::{DEPTH, GROUP_WIDTH, GpuTile, Operand};

/// How many neighbouring threads fetch single scalars along the depth. More collide in the banks.
const DEPTH_RUN: u32 = 8;

/// The part of an operand's slab that this thread copies.
pub(super) struct Fetcher<'a> {
    pub operand: &'a Operand,
    pub local: Memory,
    pub pitch: u32,
    lanes: u32,
    /// For each place along the side, its index at depth 0 and its place in local memory.
    starts: Vec<(Value, Value)>,
    /// The thread's first depth, unless those indices are at that depth instead.
    own_depth: Option<Value>,
    /// The depths that it copies at each, from the thread's first.
    depths: Vec<u32>,
}

impl<'a> Fetcher<'a> {
    pub fn new(
        builder: &mut Builder,
        job: &Job,
        tile: GpuTile,
        operand: &'a Operand,
        thread: Value,
    ) -> Self {
        let (side, stream, threads) = (operand.side, &operand.stream, tile.threads());
        let extent = tile.group[side];
        let widest =
            (job.context.target.vector_bytes / stream.scalar.bytes()).clamp(1, GROUP_WIDTH);
        let lanes = if operand.is_aligned {
            widest.min(extent * tile.depth / threads)
        } else {
            1
        };
        let (widths, along_side, [at_side, at_depth]) = if operand.runs_along_depth {
            let along_depth = (tile.depth / lanes).min(DEPTH_RUN).max(threads / extent);
            let [at_depth, at_side] = split(builder, thread, along_depth);
            ([1, lanes], threads / along_depth, [at_side, at_depth])
        } else {
            let along_side = (extent / lanes).min(threads);
            ([lanes, 1], along_side, split(builder, thread, along_side))
        };
        let first = builder.binary_with(BinaryOp::Mul, at_side, widths[0]);
        let depth = builder.binary_with(BinaryOp::Mul, at_depth, widths[1]);
        let (pitch, is_even) = (tile.pitch(operand), stream.strides[DEPTH].len() == 1);
        let starts = (0..extent)
            .step_by((along_side * widths[0]) as usize)
            .map(|further| {
                let within = builder.binary_with(BinaryOp::Add, first, further);
                let position = job.clamped(builder, side, within, widths[0]);
                let at = [(side, position), (DEPTH, depth)];
                (
                    job.index(builder, stream, &at[..1 + usize::from(is_even)]),
                    scaled(builder, depth, pitch, within),
                )
            });
        let starts = starts.collect();
        let space = Space::Local {
            bytes: tile.local_bytes(operand),
        };
        Self {
            operand,
            local: add_memory(&mut builder.kernel, "slab", space, Some(stream.scalar)),
            pitch,
            lanes,
            starts,
            own_depth: (!is_even).then_some(depth),
            depths: (0..tile.depth)
                .step_by((threads / along_side * widths[1]) as usize)
                .collect(),
        }
    }

    /// Loads this thread's part of the slab that starts at `depth`.
    pub fn fetch(&self, builder: &mut Builder, job: &Job, depth: Value) -> Vec<Value> {
        let stream = &self.operand.stream;
        let is_dense = stream.is_dense(DEPTH);
        let depth = (self.own_depth).map_or(depth, |own| builder.binary(BinaryOp::Add, depth, own));
        let mut fetched = Vec::new();
        for (start, _) in &self.starts {
            for further in &self.depths {
                let [early, late] = if is_dense {
                    [0, *further]
                } else {
                    [*further, 0]
                };
                let depth = builder.binary_with(BinaryOp::Add, depth, early);
                let travel = job.travel(builder, stream, DEPTH, depth);
                let index = builder.binary(BinaryOp::Add, *start, travel);
                let index = job.confined(builder, stream, index);
                let index = displaced(builder, index, late);
                fetched.push(builder.load(stream.scalar.vector(self.lanes), stream.memory, index));
            }
        }
        fetched
    }

    /// Stores what was fetched in the buffer that starts at local depth `buffer`.
    pub fn stash(&self, builder: &mut Builder, fetched: &[Value], buffer: Value) {
        let places = self
            .starts
            .iter()
            .flat_map(|start| self.depths.iter().map(|further| (start.1, *further)));
        for ((start, further), value) in places.zip(fetched) {
            let start = scaled(builder, buffer, self.pitch, start);
            let pieces = match self.operand.runs_along_depth {
                true => Vec::from_iter((0..self.lanes).map(|at| lane(builder, *value, at))),
                false => vec![*value],
            };
            for (depth, piece) in (further..).zip(pieces) {
                let index = displaced(builder, start, depth * self.pitch);
                builder.store(self.local, index, piece);
            }
        }
    }
}

/// Added in 64 bits, where it can't wrap, a constant becomes part of the load or store instruction.
pub(super) fn displaced(builder: &mut Builder, index: Value, by: u32) -> Value {
    let index = builder.cast(index, Scalar::U64);
    builder.binary_with(BinaryOp::Add, index, by)
}
