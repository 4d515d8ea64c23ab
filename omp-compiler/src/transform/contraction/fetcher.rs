//! Copies an operand from global memory to a GPU group's local memory, one `k` after another.

use super::{Job, lane, scaled, split};
use crate::ir::{BinaryOp, Builder, Memory, Scalar, Space, Value};
use crate::transform::add_memory;
use crate::transform::parameters::contraction::{GROUP_WIDTH, GpuTile, Operand, REDUCTION};

/// How many neighbouring threads fetch single scalars along the reduction loop. More collide in the
/// banks.
const K_RUN: u32 = 8;

/// The part of an operand's slab that this thread copies.
pub(super) struct Fetcher<'a> {
    pub operand: &'a Operand,
    pub local: Memory,
    pub pitch: u32,
    lanes: u32,
    /// For each place along the side, its index where `k` is 0 and its place in local memory.
    starts: Vec<(Value, Value)>,
    /// The thread's first `k`, unless those indices are at that `k` instead.
    own_k: Option<Value>,
    /// The iterations that it copies at each, from the thread's first.
    ks: Vec<u32>,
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
            widest.min(extent * tile.k / threads)
        } else {
            1
        };
        let (widths, along_side, [at_side, at_k]) = if operand.runs_along_k {
            let along_k = (tile.k / lanes).min(K_RUN).max(threads / extent);
            let [at_k, at_side] = split(builder, thread, along_k);
            ([1, lanes], threads / along_k, [at_side, at_k])
        } else {
            let along_side = (extent / lanes).min(threads);
            ([lanes, 1], along_side, split(builder, thread, along_side))
        };
        let first = builder.binary_with(BinaryOp::Mul, at_side, widths[0]);
        let k = builder.binary_with(BinaryOp::Mul, at_k, widths[1]);
        let (pitch, is_even) = (tile.pitch(operand), stream.strides[REDUCTION].len() == 1);
        let starts = (0..extent)
            .step_by((along_side * widths[0]) as usize)
            .map(|further| {
                let within = builder.binary_with(BinaryOp::Add, first, further);
                let position = job.clamped(builder, side, within, widths[0]);
                let at = [(side, position), (REDUCTION, k)];
                (
                    job.index(builder, stream, &at[..1 + usize::from(is_even)]),
                    scaled(builder, k, pitch, within),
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
            own_k: (!is_even).then_some(k),
            ks: (0..tile.k)
                .step_by((threads / along_side * widths[1]) as usize)
                .collect(),
        }
    }

    /// Loads this thread's part of the slab that starts at `k`.
    pub fn fetch(&self, builder: &mut Builder, job: &Job, k: Value) -> Vec<Value> {
        let stream = &self.operand.stream;
        let is_dense = stream.is_dense(REDUCTION);
        let k = (self.own_k).map_or(k, |own| builder.binary(BinaryOp::Add, k, own));
        let mut fetched = Vec::new();
        for (start, _) in &self.starts {
            for further in &self.ks {
                let [early, late] = if is_dense {
                    [0, *further]
                } else {
                    [*further, 0]
                };
                let k = builder.binary_with(BinaryOp::Add, k, early);
                let travel = job.travel(builder, stream, REDUCTION, k);
                let index = builder.binary(BinaryOp::Add, *start, travel);
                let index = job.confined(builder, stream, index);
                let index = displaced(builder, index, late);
                fetched.push(builder.load(stream.scalar.vector(self.lanes), stream.memory, index));
            }
        }
        fetched
    }

    /// Stores what was fetched in the buffer whose first local `k` is `buffer`.
    pub fn stash(&self, builder: &mut Builder, fetched: &[Value], buffer: Value) {
        let places = self
            .starts
            .iter()
            .flat_map(|start| self.ks.iter().map(|further| (start.1, *further)));
        for ((start, further), value) in places.zip(fetched) {
            let start = scaled(builder, buffer, self.pitch, start);
            let pieces = match self.operand.runs_along_k {
                true => Vec::from_iter((0..self.lanes).map(|at| lane(builder, *value, at))),
                false => vec![*value],
            };
            for (k, piece) in (further..).zip(pieces) {
                let index = displaced(builder, start, k * self.pitch);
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
