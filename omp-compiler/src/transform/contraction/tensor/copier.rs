//! Starts the copies of one factor's slab from global memory to a stage.

use super::super::fetcher::displaced;
use super::super::{padded, scaled, split};
use super::{Writer, push};
use crate::ir::{Address, BinaryOp, Builder, CompareOp, Matrix, MatrixUnit, Value};
use crate::transform::parameters::contraction::REDUCTION;

/// The chunks of a slab that this thread copies. They are the same chunk of evenly spaced lines.
pub(super) struct Copier {
    side: usize,
    /// For each, its index where `k` is 0, and its `k` in the slab.
    chunks: Vec<[Value; 2]>,
    /// The first one's place in the stage, and the distance to the next.
    place: Value,
    distance: u32,
}

impl Copier {
    pub fn new(builder: &mut Builder, writer: &Writer, side: usize) -> Self {
        let (job, shape, factor) = (writer.job, writer.shape, &writer.tile.factors[side]);
        let width = Matrix::CHUNK_BYTES / factor.stream.scalar.bytes();
        let extents = [
            shape.group[side],
            Matrix::LINE_BYTES / factor.stream.scalar.bytes(),
        ];
        let [lines, length] = if factor.is_turned {
            [extents[1], extents[0]]
        } else {
            extents
        };
        let [chunk, line] = split(builder, writer.thread, length / width);
        let along = builder.binary_with(BinaryOp::Mul, chunk, width);
        let spacing = shape.threads() / (length / width);
        let chunks = (0..lines).step_by(spacing as usize).map(|further| {
            let line = builder.binary_with(BinaryOp::Add, line, further);
            let ([within, k], width) = match factor.is_turned {
                true => ([along, line], width),
                false => ([line, along], 1),
            };
            let position = builder.binary(BinaryOp::Add, job.origin[side], within);
            let end = padded(builder, job.counts[side], width);
            let last = builder.binary_with(BinaryOp::Sub, end, width);
            let position = builder.binary(BinaryOp::Min, position, last);
            [job.index(builder, &factor.stream, &[(side, position)]), k]
        });
        let chunks = chunks.collect();
        let [line, chunk] = match shape.unit {
            MatrixUnit::Slabs => swizzled(builder, line, chunk),
            MatrixUnit::Fragments => [line, chunk],
        };
        let pitch = writer.words(shape.pitch(side, factor.is_turned));
        let in_line = builder.binary_with(BinaryOp::Mul, chunk, writer.words(Matrix::CHUNK_BYTES));
        Self {
            side,
            chunks,
            place: scaled(builder, line, pitch, in_line),
            distance: spacing * pitch,
        }
    }

    /// What lies past `end` becomes zeros.
    pub fn copy(
        &self,
        builder: &mut Builder,
        writer: &Writer,
        [first, end]: [Value; 2],
        stage: Value,
    ) {
        let stream = &writer.tile.factors[self.side].stream;
        let place = builder.binary(BinaryOp::Add, stage, self.place);
        for (nth, [start, k]) in (0..).zip(&self.chunks) {
            let k = builder.binary(BinaryOp::Add, first, *k);
            let travel = writer.job.travel(builder, stream, REDUCTION, k);
            let copy = Matrix::Copy {
                from: Address {
                    memory: stream.memory,
                    scalar: stream.scalar,
                    index: builder.binary(BinaryOp::Add, *start, travel),
                },
                to: writer.address(displaced(builder, place, nth * self.distance)),
                is_wanted: builder.compare(CompareOp::Lt, k, end),
            };
            push(builder, copy);
        }
    }
}

/// Where a chunk goes in a [`Slab`](crate::ir::Slab). It is the same for lines that are 8 apart.
fn swizzled(builder: &mut Builder, line: Value, chunk: Value) -> [Value; 2] {
    let [chunk, block] = split(builder, chunk, Matrix::LINE_BYTES / Matrix::CHUNK_BYTES);
    let turn = builder.binary_with(BinaryOp::Rem, line, 8);
    [
        scaled(builder, block, 64, line),
        builder.binary(BinaryOp::Xor, chunk, turn),
    ]
}
