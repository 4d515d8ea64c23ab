//! The kernel that computes one factor of a product, and lays it out as matrix units read it.

use super::{Job, compose, div_ceil, scaled, take_digit};
use crate::ir::{BinaryOp, Builder, Builtin, CompareOp, MathFn, Matrix, Scalar, Value};
use crate::transform::parameters::contraction::{BATCH, REDUCTION};
use crate::transform::parameters::tensor::{Factor, PACKERS, Packing};
use crate::transform::plain::builtin;

pub(super) fn write(
    builder: &mut Builder,
    mut job: Job,
    side: usize,
    factor: &Factor,
    packing: &Packing,
) {
    builder.kernel.group_size = Some([PACKERS, 1, 1]);
    let width = Matrix::CHUNK_BYTES / factor.stream.scalar.bytes();
    let axes = if factor.is_turned {
        [REDUCTION, side]
    } else {
        [side, REDUCTION]
    };
    let [line, chunk, batch] = place(builder, axes.map(|axis| job.counts[axis]), width, packing);
    let first = builder.binary_with(BinaryOp::Mul, chunk, width);
    job.batch = batch;
    let mut exists = builder.boolean(true);
    for (axis, position) in [(axes[0], line), (axes[1], first), (BATCH, batch)] {
        let is_inside = builder.compare(CompareOp::Lt, position, job.counts[axis]);
        exists = builder.binary(BinaryOp::And, exists, is_inside);
    }
    builder.if_then(exists, |builder| {
        let elements = (0..width).map(|nth| {
            let along = builder.binary_with(BinaryOp::Add, first, nth);
            let at = if factor.is_turned {
                [along, line]
            } else {
                [line, along]
            };
            element(builder, &job, side, (packing, factor.stream.scalar), at)
        });
        let elements = elements.collect();
        let chunk = compose(builder, elements);
        let index = job.index(
            builder,
            &factor.stream,
            &[(axes[0], line), (axes[1], first)],
        );
        builder.store(factor.stream.memory, index, chunk);
    });
}

/// This thread's line, chunk and batch.
fn place(
    builder: &mut Builder,
    [lines, length]: [Value; 2],
    width: u32,
    packing: &Packing,
) -> [Value; 3] {
    let [group, thread] =
        [Builtin::Group(0), Builtin::ThreadInGroup(0)].map(|one| builtin(builder, one));
    let mut rest = scaled(builder, group, PACKERS, thread);
    let radices = [
        builder.number(Scalar::U32, Packing::CHUNKS),
        builder.number(Scalar::U32, packing.lines),
        div_ceil(builder, length, width * Packing::CHUNKS),
        div_ceil(builder, lines, packing.lines),
    ];
    let [chunk, line, far_chunk, far_line] =
        radices.map(|radix| take_digit(builder, &mut rest, radix));
    let line = scaled(builder, far_line, packing.lines, line);
    [
        line,
        scaled(builder, far_chunk, Packing::CHUNKS, chunk),
        rest,
    ]
}

/// The factor at a place along its side and a `k`. Past the reduction loop's end it is zero.
fn element(
    builder: &mut Builder,
    job: &Job,
    side: usize,
    (packing, scalar): (&Packing, Scalar),
    [position, k]: [Value; 2],
) -> Value {
    let last = builder.binary_with(BinaryOp::Sub, job.counts[REDUCTION], 1);
    let is_real = builder.compare(CompareOp::Le, k, last);
    let k = builder.binary(BinaryOp::Min, k, last);
    let result = job.probe(builder, side, [position, k]);
    let value = builder.cast(result.value(packing.value), scalar);
    let (value, zero) = (rounded(builder, value), builder.number(scalar, 0));
    let passes = result.meets(builder, &packing.mask);
    let counts = builder.binary(BinaryOp::And, is_real, passes);
    builder.select(counts, value, zero)
}

/// Matrix units cut an `F32` to TF32, so half of its last place makes that the nearest.
fn rounded(builder: &mut Builder, value: Value) -> Value {
    if builder.scalar_of(value) != Scalar::F32 {
        return value;
    }
    let size = builder.math(MathFn::Abs, &[value]);
    let limit = builder.number(Scalar::F32, i128::MAX);
    let has_room = builder.compare(CompareOp::Lt, size, limit);
    let bits = builder.bitcast(value, Scalar::U32);
    let raised = builder.binary_with(BinaryOp::Add, bits, 1 << 12);
    let raised = builder.bitcast(raised, Scalar::F32);
    builder.select(has_room, raised, value)
}
