//! Starts the copies of one factor's slab from global memory to a stage, and masks them.

use super::super::fetcher::displaced;
use super::super::{compose, lane, padded, scaled, split};
use super::{Writer, push};
use crate::ir::{Address, BinaryOp, Builder, CompareOp, Matrix, MatrixUnit, Value};
use crate::transform::parameters::contraction::{Condition, REDUCTION};
use crate::transform::parameters::tensor::Factor;

/// The chunks of a slab that this thread copies. They are the same chunk of evenly spaced lines.
pub(super) struct Copier<'a> {
    side: usize,
    factor: &'a Factor,
    /// For each, its index where `k` is 0, its place along the side, and its `k` in the slab.
    chunks: Vec<[Value; 3]>,
    /// The first one's place in the stage, and the distance to the next.
    place: Value,
    distance: u32,
}

impl<'a> Copier<'a> {
    pub fn new(builder: &mut Builder, writer: &Writer, side: usize, factor: &'a Factor) -> Self {
        let (job, shape) = (writer.job, writer.shape);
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
            [
                job.index(builder, &factor.stream, &[(side, position)]),
                within,
                k,
            ]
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
            factor,
            chunks,
            place: scaled(builder, line, pitch, in_line),
            distance: spacing * pitch,
        }
    }

    /// What lies past `end` or outside the buffer becomes zeros, and so does a masked chunk.
    pub fn copy(
        &self,
        builder: &mut Builder,
        writer: &Writer,
        [first, end]: [Value; 2],
        stage: Value,
    ) {
        let (job, stream) = (writer.job, &self.factor.stream);
        let place = builder.binary(BinaryOp::Add, stage, self.place);
        for (nth, &[start, within, k]) in (0..).zip(&self.chunks) {
            let mut k = builder.binary(BinaryOp::Add, first, k);
            let mut is_wanted = builder.compare(CompareOp::Lt, k, end);
            if !self.factor.chunk_mask.is_empty() {
                k = real(builder, writer, k);
                let passes = self.passes(builder, writer, [within, k], &self.factor.chunk_mask);
                is_wanted = builder.binary(BinaryOp::And, is_wanted, passes);
            }
            let travel = job.travel(builder, stream, REDUCTION, k);
            let index = builder.binary(BinaryOp::Add, start, travel);
            if let Some(last) = stream.last {
                let last = job.context.extra(builder, last, job.plan.index_type);
                let is_inside = builder.compare(CompareOp::Le, index, last);
                is_wanted = builder.binary(BinaryOp::And, is_wanted, is_inside);
            }
            let copy = Matrix::Copy {
                from: Address {
                    memory: stream.memory,
                    scalar: stream.scalar,
                    index,
                },
                to: writer.address(displaced(builder, place, nth * self.distance)),
                is_wanted,
            };
            push(builder, copy);
        }
    }

    fn passes(
        &self,
        builder: &mut Builder,
        writer: &Writer,
        at: [Value; 2],
        mask: &[Condition],
    ) -> Value {
        writer
            .job
            .probe(builder, self.side, at)
            .meets(builder, mask)
    }

    /// Clears the masked elements of this thread's chunks of the slab at `first`, which have arrived.
    pub fn mask(&self, builder: &mut Builder, writer: &Writer, first: Value, stage: Value) {
        let (mask, word) = (&self.factor.element_mask, writer.shape.sum);
        if mask.is_empty() {
            return;
        }
        let (words, bits) = (
            writer.words(Matrix::CHUNK_BYTES),
            self.factor.stream.scalar.bits(),
        );
        let (unsigned, in_word) = (word.unsigned(), word.bits() / bits);
        let place = builder.binary(BinaryOp::Add, stage, self.place);
        for (nth, &[_, within, k]) in (0..).zip(&self.chunks) {
            let start = [within, builder.binary(BinaryOp::Add, first, k)];
            let index = displaced(builder, place, nth * self.distance);
            let chunk = builder.load(word.vector(words), writer.local, index);
            let masked = (0..words).map(|at| {
                let none = builder.number(unsigned, 0);
                let kept = (0..in_word).fold(none, |kept, element| {
                    let (mut own, along) = (start, usize::from(!self.factor.is_turned));
                    own[along] =
                        builder.binary_with(BinaryOp::Add, own[along], at * in_word + element);
                    own[1] = real(builder, writer, own[1]);
                    let passes = self.passes(builder, writer, own, mask);
                    let ones =
                        builder.number(unsigned, u64::MAX >> (64 - bits) << (element * bits));
                    let ones = builder.select(passes, ones, none);
                    builder.binary(BinaryOp::Or, kept, ones)
                });
                let old = lane(builder, chunk, at);
                let old = builder.bitcast(old, unsigned);
                let new = builder.binary(BinaryOp::And, old, kept);
                builder.bitcast(new, word)
            });
            let masked = masked.collect();
            let masked = compose(builder, masked);
            builder.store(writer.local, index, masked);
        }
    }
}

/// `k`, or the last one if it is past that. The region's code must see no other.
fn real(builder: &mut Builder, writer: &Writer, k: Value) -> Value {
    let last = builder.binary_with(BinaryOp::Sub, writer.job.counts[REDUCTION], 1);
    builder.binary(BinaryOp::Min, k, last)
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
