//! Memory in each space, barriers, atomics and shuffles.

use omp_compiler::Vendor;
use omp_compiler::ir::BinaryOp::{Add, And, Mul, Rem, Shr, Sub, Xor};
use omp_compiler::ir::Scalar::{F16, F32, F64, I8, I16, I32, I64, U8, U16, U32, U64, U128};
use omp_compiler::ir::{
    AtomicOp, Builtin, CompareOp, Constant, Memory, Operation, Scalar, Space, Statement, Type,
    Value,
};

use super::edges::cases;
use super::{GROUP_SIZE, Trial, add_memory};

/// A different number for nearly each thread and lane.
fn sample(trial: &mut Trial, ty: Type) -> Value {
    let memory = trial.buffer(&cases(ty.scalar, 2), false);
    let index = trial.index(0, ty.lanes);
    trial.builder.load(ty, memory, index)
}

fn array(trial: &mut Trial, space: Space, element: Option<Scalar>) -> Memory {
    let memory = add_memory(&mut trial.builder, space, element);
    if matches!(space, Space::Private { .. }) {
        trial.builder.push(Statement::Reserve(memory));
    }
    memory
}

/// Each thread stores a vector `skew` scalars off its place, and loads its neighbour's.
fn pass_along(trial: &mut Trial, memory: Memory, slot: Value, ty: Type, skew: u32) {
    let (value, aligned) = (sample(trial, ty), skew == 0);
    let builder = &mut trial.builder;
    let [index, next] = [0, 1].map(|flip| {
        let slot = builder.binary_with(Xor, slot, flip);
        let first = builder.binary_with(Mul, slot, ty.lanes);
        builder.binary_with(Add, first, skew)
    });
    builder.push(Statement::Store {
        memory,
        index,
        value,
        aligned,
        site: None,
    });
    builder.push(Statement::Barrier);
    let received = builder.compute(
        ty,
        Operation::Load {
            memory,
            index: next,
            aligned,
        },
    );
    trial.record(format!("{memory} skewed by {skew}"), received);
}

#[test]
fn a_group_shares_local_and_global_memory_across_barriers() {
    let mut trial = Trial::new("sharing", 64);
    trial.builder.kernel.group_size = Some([GROUP_SIZE, 1, 1]);
    trial.builder.kernel.groups_per_unit = Some(2);
    let (member, thread) = (trial.member, trial.thread);
    let shapes = [
        (U8, 1),
        (F32, 4),
        (I8, 16),
        (F16, 8),
        (F64, 16),
        (U128, 2),
        (I16, 2),
    ];
    for ty in shapes.map(|(scalar, lanes)| scalar.vector(lanes)) {
        for skew in [0, 1] {
            let bytes = GROUP_SIZE * ty.bytes() + skew * ty.scalar.bytes();
            let local = array(
                &mut trial,
                Space::Local { bytes },
                (skew == 0).then_some(ty.scalar),
            );
            pass_along(&mut trial, local, member, ty, skew);
            let global = trial.buffer(&cases(ty.scalar, 0), true);
            pass_along(&mut trial, global, thread, ty, skew);
        }
    }
    trial.compare();
}

#[test]
fn barriers_work_in_a_loop_that_a_group_leaves_together() {
    let mut trial = Trial::new("tree", 128);
    let local = array(
        &mut trial,
        Space::Local {
            bytes: 4 * GROUP_SIZE,
        },
        Some(U32),
    );
    let (value, member) = (sample(&mut trial, U32.into()), trial.member);
    let widest = trial.parameter(Constant::from_integer(U32, (GROUP_SIZE / 2).into()));
    let builder = &mut trial.builder;
    builder.store(local, member, value);
    let (width, label) = (builder.variable(widest), builder.label());
    let body = builder.block(|builder| {
        builder.push(Statement::Barrier);
        let half = builder.get(width);
        let is_done = builder.compare_with(CompareOp::Eq, half, 0);
        builder.if_then(is_done, |builder| builder.push(Statement::Break(label)));
        let is_active = builder.compare(CompareOp::Lt, member, half);
        builder.if_then(is_active, |builder| {
            let other = builder.binary(Add, member, half);
            let [left, right] = [member, other].map(|index| builder.load(U32, local, index));
            let sum = builder.binary(Add, left, right);
            builder.store(local, member, sum);
        });
        let next = builder.binary_with(Shr, half, 1);
        builder.set(width, next);
    });
    builder.push(Statement::Loop { label, body });
    let neighbour = builder.binary_with(Xor, member, 1);
    let sum = builder.load(U32, local, neighbour);
    trial.record("a partial sum", sum);
    trial.compare();
}

#[test]
fn a_group_can_fill_the_device_s_local_memory() {
    let mut trial = Trial::new("filled", 64);
    let third = (trial.target.local_memory_bytes.min(128 << 10) - 1024) / 3;
    for ty in [U8.vector(1), F32.vector(4), F64.vector(2)] {
        let local = array(
            &mut trial,
            Space::Local { bytes: third | 1 },
            Some(ty.scalar),
        );
        let last_slots = (third / ty.bytes() - GROUP_SIZE) & !1;
        let slot = trial.builder.binary_with(Add, trial.member, last_slots);
        pass_along(&mut trial, local, slot, ty, 0);
    }
    trial.compare();
}

#[test]
fn private_arrays_take_any_index_and_mixed_types() {
    let mut trial = Trial::new("private", 64);
    let mixed = array(&mut trial, Space::Private { bytes: 3 * 64 }, None);
    for (nth, (scalar, index_type)) in [(F64, U8), (I16, I64), (U128, U128)]
        .into_iter()
        .enumerate()
    {
        let typed = array(&mut trial, Space::Private { bytes: 64 }, Some(scalar));
        for (memory, start) in [(typed, 0), (mixed, 64 * nth as u32 / scalar.bytes())] {
            let values = sample(&mut trial, scalar.vector(4));
            let builder = &mut trial.builder;
            let start = builder.number(index_type, start);
            builder.store(memory, start, values);
            let lane = builder.binary_with(And, trial.thread, 3);
            let lane = builder.cast(lane, index_type);
            let index = builder.binary(Add, start, lane);
            let value = builder.load(scalar, memory, index);
            trial.record(memory, value);
        }
    }
    trial.compare();
}

#[test]
fn a_group_can_have_as_much_private_memory_as_a_cpu_allows() {
    let bytes = (1 << 20) / GROUP_SIZE;
    for has_barrier in [false, true] {
        let mut trial = Trial::new("large", GROUP_SIZE);
        trial.builder.kernel.group_size = Some([GROUP_SIZE, 1, 1]);
        let memory = array(&mut trial, Space::Private { bytes }, Some(U32));
        let (builder, thread) = (&mut trial.builder, trial.thread);
        let [start, end] = [0, bytes / 512].map(|bound| builder.number(U32, bound));
        builder.for_range(start, end, |builder, step| {
            let (index, value) = (
                builder.binary_with(Mul, step, 128),
                builder.binary(Xor, step, thread),
            );
            builder.store(memory, index, value);
        });
        if has_barrier {
            builder.push(Statement::Barrier);
        }
        let index = builder.binary_with(Mul, thread, 256);
        let value = builder.load(U32, memory, index);
        trial.record("an element", value);
        trial.compare();
    }
}

#[test]
fn an_index_may_wrap_on_its_way_and_come_from_written_memory() {
    let mut trial = Trial::new("indices", 64);
    let data = trial.buffer(&cases(F32, 2), false);
    for scalar in [U8, I32, U32, I64] {
        for offset in [5, -5, 200, i32::MAX, i32::MIN] {
            let hidden = trial.parameter(Constant::from_integer(scalar, offset.into()));
            let builder = &mut trial.builder;
            let thread = builder.cast(trial.thread, scalar);
            let base = builder.binary(Sub, thread, hidden);
            let index = builder.binary_with(Add, base, offset);
            let index = builder.binary_with(Mul, index, 3);
            let value = builder.load(F32, data, index);
            trial.record(format!("{scalar} offset by {offset}"), value);
        }
    }
    let (indices, own) = (trial.buffer(&cases(U8, 2), true), trial.index(0, 4));
    let vector = trial.builder.load(U8.vector(4), indices, own);
    let index = trial
        .builder
        .compute(U8, Operation::Extract { vector, lane: 2 });
    trial.builder.store(indices, own, index);
    let value = trial.builder.load(F32, data, index);
    trial.record("a loaded index", value);
    for builtin in [
        Builtin::GroupCount(0),
        Builtin::Group(1),
        Builtin::ThreadInGroup(2),
    ] {
        let value = trial.builder.compute(U32, Operation::Builtin(builtin));
        trial.record(format!("{builtin:?}"), value);
    }
    trial.compare();
}

const COMBINING: [AtomicOp; 6] = [
    AtomicOp::Add,
    AtomicOp::Min,
    AtomicOp::Max,
    AtomicOp::And,
    AtomicOp::Or,
    AtomicOp::Xor,
];

fn atomic(trial: &mut Trial, op: AtomicOp, memory: Memory, index: Value, value: Value) -> Value {
    let ty = trial.builder.kernel.type_of(value);
    trial.builder.compute(
        ty,
        Operation::Atomic {
            op,
            memory,
            index,
            value,
        },
    )
}

#[test]
fn contended_atomics_lose_no_update() {
    let mut trial = Trial::new("contended", 256);
    let slot = trial.builder.binary_with(Rem, trial.thread, 29);
    for scalar in [I8, U16, I32, U32, I64, U64] {
        let (value, memory) = (
            sample(&mut trial, scalar.into()),
            trial.buffer(&cases(scalar, 0), true),
        );
        for (nth, op) in COMBINING.into_iter().enumerate() {
            let index = trial.builder.binary_with(Add, slot, 29 * nth as u32);
            atomic(&mut trial, op, memory, index, value);
        }
        trial.record("the operand", value);
    }
    trial.compare();
}

#[test]
fn atomics_give_the_old_value_in_every_space() {
    let mut trial = Trial::new("atomics", 64);
    for (scalar, element) in [(U8, U8), (I16, I16), (I32, I32), (U32, F32), (I64, I64)] {
        let bytes = GROUP_SIZE * scalar.bytes();
        let places = [
            (trial.buffer(&cases(element, 0), true), trial.thread),
            (
                array(&mut trial, Space::Local { bytes }, Some(element)),
                trial.member,
            ),
            (
                array(&mut trial, Space::Private { bytes }, Some(element)),
                trial.member,
            ),
        ];
        let first = sample(&mut trial, scalar.into());
        for (memory, index) in places {
            let start = trial.builder.bitcast(first, element);
            trial.builder.store(memory, index, start);
            let swap = AtomicOp::CompareExchange(first);
            let ops = [
                &[swap, swap, AtomicOp::Exchange],
                &COMBINING[..],
                &[AtomicOp::Add],
            ]
            .concat();
            for (nth, op) in ops.into_iter().enumerate() {
                let value = trial.builder.binary_with(Mul, first, 7 - 3 * nth as i32);
                let old = atomic(&mut trial, op, memory, index, value);
                trial.record(format!("{op:?} on {memory}"), old);
            }
        }
    }
    trial.compare();
}

#[test]
fn shuffles_move_every_type_or_are_refused() {
    let mut trial = Trial::new("shuffles", 64);
    // Intel's OpenCL drivers let a kernel choose its sub-group size, so they state none.
    if trial.target.vendor == Vendor::Intel && crate::device().plugin() == "OPENCL" {
        trial.target = trial
            .target
            .with(|it| it.sub_group_size = it.sub_group_size.or(Some(8)));
    }
    let shapes = [(I8, 1), (F16, 1), (U32, 1), (F32, 2), (F64, 1), (U128, 1)];
    let mut values = shapes
        .map(|(scalar, lanes)| sample(&mut trial, scalar.vector(lanes)))
        .to_vec();
    values.push(trial.builder.compare_with(CompareOp::Lt, values[0], 3));
    for (value, mask) in values.into_iter().zip(1..) {
        let ty = trial.builder.kernel.type_of(value);
        let received = trial
            .builder
            .compute(ty, Operation::ShuffleXor { value, mask });
        trial.record("a shuffle", received);
    }
    if trial.target.sub_group_size.is_some() {
        trial.compare();
    } else {
        let refusal = omp_compiler::emit::emit(&trial.builder.finish(), &trial.target);
        crate::assert_contains(&format!("{refusal:?}"), &["Unsupported", "sub-groups"]);
    }
}
