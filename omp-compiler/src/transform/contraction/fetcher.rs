//! Copies an operand from global memory to a GPU group's local memory, one `k` after another.

use super::{Job, compose, lane, scaled, split};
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
    /// For each place along the side, its index where `k` is 0, its place in local memory, and itself.
    starts: Vec<(Value, Value, Value)>,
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
        let (pitch, is_even) = (
            tile.pitch(operand),
            stream.strides[REDUCTION].len() == 1 && operand.mask.is_empty(),
        );
        let starts = (0..extent)
            .step_by((along_side * widths[0]) as usize)
            .map(|further| {
                let within = builder.binary_with(BinaryOp::Add, first, further);
                let position = job.clamped(builder, side, within, widths[0]);
                let at = [(side, position), (REDUCTION, k)];
                (
                    job.index(builder, stream, &at[..1 + usize::from(is_even)]),
                    scaled(builder, k, pitch, within),
                    within,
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
        let is_dense = stream.is_dense(REDUCTION) && self.operand.mask.is_empty();
        let k = (self.own_k).map_or(k, |own| builder.binary(BinaryOp::Add, k, own));
        let mut fetched = Vec::new();
        for (start, _, within) in &self.starts {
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
                fetched.push(self.load(builder, job, index, [*within, k]));
            }
        }
        fetched
    }

    /// Loads what starts at a place along the side and a `k`, with zeros where it is masked.
    fn load(&self, builder: &mut Builder, job: &Job, index: Value, start: [Value; 2]) -> Value {
        let Operand {
            stream,
            side,
            mask,
            runs_along_k,
            ..
        } = self.operand;
        let load = |builder: &mut Builder| {
            builder.load(stream.scalar.vector(self.lanes), stream.memory, index)
        };
        if mask.is_empty() {
            return load(builder);
        }
        let passes = Vec::from_iter((0..self.lanes).map(|nth| {
            let (mut at, along) = (start, usize::from(*runs_along_k));
            at[along] = builder.binary_with(BinaryOp::Add, at[along], nth);
            job.probe(builder, *side, at).meets(builder, mask)
        }));
        let zero = builder.number(stream.scalar, 0);
        if let [passes] = passes[..] {
            // A selection would have to wait for the load.
            let loaded = builder.variable(zero);
            builder.if_then(passes, |builder| {
                let value = load(builder);
                builder.set(loaded, value);
            });
            return builder.get(loaded);
        }
        let vector = load(builder);
        let lanes = (0..).zip(passes).map(|(nth, passes)| {
            let own = lane(builder, vector, nth);
            builder.select(passes, own, zero)
        });
        let lanes = lanes.collect();
        compose(builder, lanes)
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
