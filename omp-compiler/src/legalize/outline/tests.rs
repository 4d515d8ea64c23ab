use super::{Lengths, length, outline};
use crate::ir::BinaryOp::{Add, And, Div, Mul, Xor};
use crate::ir::Scalar::{F64, U32};
use crate::ir::structure::walk;
use crate::ir::{
    Builder, CompareOp, Kernel, Label, Memory, MemoryInfo, Operation, Space, Statement, Value,
    Variable, verify,
};
use crate::legalize::Volatile;
use crate::{Geometry, Language, Target, Vendor, interpret};

const SHORT: Lengths = Lengths {
    whole: 100,
    function: 60,
    repeat: 12,
};

fn memory(builder: &mut Builder, space: Space) -> Memory {
    builder.kernel.memories.push(MemoryInfo {
        name: String::new(),
        space,
        element: Some(U32),
    })
}

fn pick<T: Copy>(state: &mut u64, choices: &[T]) -> T {
    *state = state
        .wrapping_mul(6_364_136_223_846_793_005)
        .wrapping_add(1);
    choices[(*state >> 33) as usize % choices.len()]
}

/// What a random helper may use. Each of its calls chooses anew.
#[derive(Clone)]
struct Arguments {
    values: Vec<Value>,
    variables: Vec<Variable>,
    memories: Vec<Memory>,
    exits: Vec<Label>,
}

/// Writes code that depends on `seed` alone, and adds what it introduces to `own`.
fn helper(builder: &mut Builder, seed: &mut u64, own: &mut Arguments, steps: u32) {
    for _ in 0..steps {
        let (last, any) = (own.values[own.values.len() - 1], pick(seed, &own.values));
        let (variable, array) = (pick(seed, &own.variables), pick(seed, &own.memories));
        let [zero, two] = [0, 2].map(|number| builder.number(U32, number));
        match pick(seed, &[0, 0, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9]) {
            0 => own
                .values
                .push(builder.binary(pick(seed, &[Add, Mul, Xor]), last, any)),
            1 => own.values.push(builder.get(variable)),
            2 => builder.set(variable, last),
            3 => own.variables.push(builder.variable(any)),
            4 => {
                let index = builder.binary_with(And, any, 1);
                own.values.push(builder.load(U32, array, index));
                builder.store(array, index, last);
            }
            5 => {
                let array = memory(builder, Space::Private { bytes: 8 });
                builder.push(Statement::Reserve(array));
                builder.for_range(zero, two, |builder, index| builder.store(array, index, any));
                own.memories.push(array);
            }
            6 => {
                let low = builder.binary_with(And, last, 255);
                let ends = builder.compare_with(CompareOp::Eq, low, 77);
                let jump = pick(seed, &[Statement::Break, Statement::Continue]);
                builder.if_then(ends, |builder| builder.push(jump(pick(seed, &own.exits))));
            }
            7 => {
                let is_less = builder.compare(CompareOp::Lt, last, any);
                builder.if_then(is_less, |builder| {
                    helper(builder, seed, &mut own.clone(), steps / 3)
                });
            }
            8 => builder.for_range(zero, two, |builder, index| {
                let mut inner = own.clone();
                inner.values.push(index);
                helper(builder, seed, &mut inner, steps / 3);
            }),
            _ => {
                let [left, right] = [last, any].map(|value| builder.cast(value, F64));
                let quotient = builder.binary(Div, left, right);
                own.values.push(builder.cast(quotient, U32));
            }
        }
    }
}

/// Two loops round many calls of three helpers.
fn random_kernel(mut seed: u64) -> Kernel {
    let mut builder = Builder::new(Kernel::default());
    let buffers = [(); 2].map(|()| memory(&mut builder, Space::Global { writable: true }));
    let [zero, three] = [0, 3].map(|number| builder.number(U32, number));
    let [mut outer, mut inner] = [(); 2].map(|()| builder.empty_loop(zero, three));
    let mut all = Arguments {
        values: Vec::from_iter([5, 9, 1001].map(|number| builder.number(U32, number))),
        variables: Vec::from_iter([zero, three].map(|value| builder.variable(value))),
        memories: buffers.to_vec(),
        exits: vec![outer.label, inner.label],
    };
    let (helpers, totals) = ([1, 2, 3].map(|nth| seed * 4 + nth), all.variables.clone());
    inner.body = builder.block(|builder| {
        all.values.extend([outer.index, inner.index]);
        for _ in 0..24 {
            let (start, last) = (builder.get(totals[0]), all.values[all.values.len() - 1]);
            let mut own = Arguments {
                values: vec![pick(&mut seed, &all.values), last, start],
                variables: vec![pick(&mut seed, &all.variables)],
                memories: vec![pick(&mut seed, &all.memories[..all.memories.len().min(3)])],
                exits: vec![pick(&mut seed, &all.exits)],
            };
            helper(builder, &mut pick(&mut seed, &helpers), &mut own, 14);
            all.values.push(pick(&mut seed, &own.values));
            all.variables.push(pick(&mut seed, &own.variables));
            (all.memories).extend(
                seed.is_multiple_of(8)
                    .then(|| pick(&mut seed, &own.memories)),
            );
            let total = builder.binary_with(Mul, start, 31);
            let total = builder.binary(Add, total, pick(&mut seed, &own.values));
            builder.set(totals[0], total);
        }
    });
    outer.body = vec![Statement::For(inner)];
    builder.push(Statement::For(outer));
    for (buffer, total) in buffers.into_iter().zip(totals) {
        let total = builder.get(total);
        builder.store(buffer, three, total);
    }
    builder.finish()
}

fn gpu() -> Target {
    Target::example_gpu(Language::CudaC)
}

fn divided(kernel: &Kernel, volatile: &mut Volatile, target: &Target) -> Kernel {
    let mut kernel = kernel.clone();
    outline(&mut kernel, volatile, target, SHORT);
    verify(&kernel).unwrap_or_else(|error| panic!("{error}\n{kernel}"));
    kernel
}

/// Visits the kernel's own statements, and each function's once.
fn walk_all(kernel: &Kernel, mut visit: impl FnMut(&Statement)) {
    walk(&kernel.body, &mut visit);
    (kernel.functions.iter()).for_each(|(_, function)| walk(&function.body, &mut visit));
}

#[test]
fn functions_compute_what_the_whole_did() {
    let geometry = Geometry {
        groups: [1; 3],
        group_size: [1; 3],
    };
    let (mut calls, mut functions) = (0, 0);
    for seed in 0..60 {
        let whole = random_kernel(seed);
        let parts = divided(&whole, &mut Volatile::default(), &gpu());
        let [expected, found] = [&whole, &parts].map(|kernel| {
            let mut buffers = [Vec::from_iter(0..16), Vec::from_iter(100..116)];
            interpret::run(kernel, geometry, &mut buffers, &[]).unwrap();
            buffers
        });
        assert_eq!(found, expected, "seed {seed}:\n{whole}\n{parts}");
        walk_all(&parts, |own| {
            calls += usize::from(matches!(own, Statement::Call(_)))
        });
        functions += parts.functions.len();
    }
    assert!(
        functions > 1000 && calls > functions + 100,
        "{calls} calls of {functions}"
    );
}

/// A loop round `calls` copies of a helper, each with a constant argument of its own.
fn repeated(calls: u32, before_loop: Option<Statement>) -> Kernel {
    let mut builder = Builder::new(Kernel::default());
    let buffer = memory(&mut builder, Space::Global { writable: true });
    let [zero, end] = [0, 3].map(|number| builder.number(U32, number));
    before_loop.into_iter().for_each(|own| builder.push(own));
    builder.for_range(zero, end, |builder, index| {
        for call in 0..calls {
            let mut state = builder.load(U32, buffer, index);
            for step in 0..20 {
                state = builder.binary_with(Mul, state, 1000 + call);
                state = builder.binary_with([Add, Xor][step.min(1)], state, 7);
            }
            builder.store(buffer, index, state);
        }
    });
    builder.finish()
}

#[test]
fn a_helper_is_written_once_whatever_its_constant_arguments() {
    let (whole, mut written) = (repeated(40, None), 0);
    let parts = divided(&whole, &mut Volatile::default(), &gpu());
    walk_all(&parts, |_| written += 1);
    assert!(5 * written < length(&whole.body), "{parts}");
}

#[test]
fn a_volatile_read_stays_volatile_and_shares_with_no_other() {
    let (whole, mut loads) = (repeated(40, None), Vec::new());
    let is_load =
        |kernel: &Kernel, value| matches!(kernel.operation(value), Operation::Load { .. });
    walk(&whole.body, |statement| match *statement {
        Statement::Let(value) if is_load(&whole, value) => loads.push(value),
        _ => {}
    });
    let mut volatile = Volatile::default();
    volatile.reads.insert(loads[20]);
    let (parts, mut marked) = (divided(&whole, &mut volatile, &gpu()), 0);
    walk_all(&parts, |statement| match *statement {
        Statement::Let(value) if volatile.reads.contains(&value) => {
            assert!(is_load(&parts, value));
            marked += 1;
        }
        _ => {}
    });
    assert_eq!(marked, 1);
}

#[test]
fn a_long_loop_beside_a_barrier_is_divided_unless_the_driver_gets_that_wrong() {
    let whole = repeated(40, Some(Statement::Barrier));
    let intel = Target::example_cpu(Language::SpirV).with(|it| it.vendor = Vendor::Intel);
    let stays_whole = |target| divided(&whole, &mut Volatile::default(), &target) == whole;
    assert_eq!([gpu(), intel].map(stays_whole), [false, true]);
}
