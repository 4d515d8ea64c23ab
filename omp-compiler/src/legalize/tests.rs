use super::legalize;
use super::races::loads_to_read_once;
use crate::interpret::run_serial;
use crate::ir::BinaryOp::{Add, Div, Max, Mul, MulHigh, Rem, Shl, Shr, Sub};
use crate::ir::Scalar::{BF16, F32, F64, I8, I16, I32, I64, I128, U8, U16, U32, U64, U128};
use crate::ir::{
    AtomicOp, Builder, CompareOp, Constant, Kernel, MathFn, Memory, MemoryInfo, Operation, Scalar,
    Space, Statement, UnaryOp, Value,
};
use crate::{FpModel, Language, Target};

fn buffer(builder: &mut Builder, scalar: Scalar) -> Memory {
    builder.kernel.memories.push(MemoryInfo {
        name: String::new(),
        space: Space::Global { writable: true },
        element: Some(scalar),
    })
}

/// A kernel that loads two operands from one buffer and stores what `compute` gives in another.
fn kernel(scalar: Scalar, compute: impl FnOnce(&mut Builder, [Value; 2]) -> Value) -> Kernel {
    let mut builder = Builder::new(Kernel::default());
    let (input, indices) = (
        buffer(&mut builder, scalar),
        [0, 1].map(|nth| builder.number(U32, nth)),
    );
    let operands = indices.map(|index| builder.load(scalar, input, index));
    let result = compute(&mut builder, operands);
    let element = builder.scalar_of(result);
    let output = buffer(&mut builder, element);
    builder.store(output, indices[0], result);
    builder.finish()
}

fn legal(kernel: &Kernel) -> Kernel {
    let target = Target::example_gpu(Language::CudaC).with(|it| it.has_exact_f32_division = false);
    legalize(kernel, &target)
}

fn samples(scalar: Scalar) -> Vec<Constant> {
    let floats = [
        0.0,
        -0.9,
        2.5,
        -129.0,
        3e9,
        -1e19,
        1e30,
        2e38,
        1e-40,
        f64::NEG_INFINITY,
    ];
    let wide = 0x0123_4567_89AB_CDEF_FEDC_BA98_7654_3211;
    let integers = [
        0,
        1,
        -1,
        7,
        64,
        100,
        wide,
        -wide,
        1 << 64,
        (1 << 100) + (1 << 76) + 1,
    ];
    if scalar.is_float() {
        return floats.map(|x| Constant::from_float(scalar, x)).to_vec();
    }
    let ends = [Constant::min(scalar), Constant::max(scalar)];
    (integers
        .iter()
        .map(|x| Constant::from_integer(scalar, *x))
        .chain(ends))
    .collect()
}

/// Checks that legalising removes what `removed` names, and changes no defined result.
#[track_caller]
fn assert_lowers(
    removed: &str,
    scalar: Scalar,
    compute: impl FnOnce(&mut Builder, [Value; 2]) -> Value,
) {
    let mut before = kernel(scalar, compute);
    before.fp_model = FpModel::Precise;
    let after = assert_same_results(&before, scalar);
    assert!(before.to_string().contains(removed), "{before}");
    assert!(!after.to_string().contains(removed), "{after}");
}

/// Gives the legal kernel.
#[track_caller]
fn assert_same_results(before: &Kernel, scalar: Scalar) -> Kernel {
    let after = legal(before);
    let size = scalar.bytes() as usize;
    for left in samples(scalar) {
        for right in samples(scalar) {
            let mut input = [left, right]
                .map(|x| x.bits().to_le_bytes()[..size].to_vec())
                .concat();
            input.resize(32, 0x55);
            let [mut expected, mut found] = [(); 2].map(|()| [input.clone(), vec![0; 16]]);
            if run_serial(before, &mut expected, &[]).is_ok() {
                run_serial(&after, &mut found, &[]).unwrap();
                assert_eq!(found, expected, "{left} and {right} in {before}");
            }
        }
    }
    after
}

#[test]
fn hopper_is_shown_no_negation_in_an_extreme() {
    let before = kernel(I32, |builder, [x, y]| {
        let negation = builder.compute(I32, Operation::Unary(UnaryOp::Neg, x));
        let product = builder.binary(Mul, x, y);
        builder.binary(Max, negation, product)
    });
    let capability = (9, 0);
    let hopper = Target::example_gpu(Language::CudaC)
        .with(|it| it.vendor = crate::Vendor::Nvidia { capability });
    let after = legalize(&before, &hopper);
    let operations = (after.values.iter()).map(|(value, _)| after.operation(value));
    let extremes = Vec::from_iter(operations.filter_map(|own| match *own {
        Operation::Binary(Max, left, right) => Some([left, right].map(|own| after.operation(own))),
        _ => None,
    }));
    let is_hidden = matches!(
        extremes[..],
        [[Operation::Binary(Sub, zero, _), Operation::Binary(Add, ..)]] if after.as_constant(*zero).is_none()
    );
    assert!(is_hidden, "{after}");
}

#[test]
fn wide_arithmetic_becomes_pairs() {
    for scalar in [I128, U128] {
        for op in [Add, Sub, Mul, MulHigh, Div, Rem, Shl, Shr, Max] {
            assert_lowers("i128 =", scalar, |builder, [x, y]| {
                let result = builder.binary(op, x, y);
                builder.cast(result, I128)
            });
        }
        for float in [F32, F64] {
            let name = format!("{scalar} =");
            assert_lowers(&name, scalar, |builder, [x, _]| builder.cast(x, float));
            assert_lowers(&name, float, |builder, [x, _]| builder.cast(x, scalar));
        }
    }
}

#[test]
fn narrow_bit_counts_and_high_products_are_widened() {
    for scalar in [I8, U8, I16, U16] {
        assert_lowers("mulhigh", scalar, |builder, [x, y]| {
            builder.binary(MulHigh, x, y)
        });
        for op in [
            UnaryOp::CountOnes,
            UnaryOp::LeadingZeros,
            UnaryOp::TrailingZeros,
        ] {
            let removed = format!("{scalar} = {op:?}").to_lowercase();
            assert_lowers(&removed, scalar, |builder, [x, _]| builder.unary(op, x));
        }
    }
}

#[test]
fn casts_from_floats_are_spelt_out() {
    for to in [I8, U8, I32, U32, I64, U64, BF16] {
        assert_lowers("cast v2\n", F32, |builder, [x, _]| builder.cast(x, to));
    }
}

#[test]
fn precise_division_goes_through_f64_where_it_must() {
    assert_lowers("f32 = div", F32, |builder, [x, y]| {
        builder.binary(Div, x, y)
    });
    assert_lowers("f32 = sqrt", F32, |builder, [x, _]| {
        builder.math(MathFn::Sqrt, &[x])
    });
}

#[test]
fn a_narrow_atomic_keeps_the_rest_of_its_word() {
    assert_lowers("atomic.max", I8, |builder, [value, _]| {
        let (op, index) = (AtomicOp::Max, builder.number(U32, 1));
        let memory = builder.kernel.buffers().next().unwrap();
        builder.compute(
            I8,
            Operation::Atomic {
                op,
                memory,
                index,
                value,
            },
        )
    });
}

#[test]
fn only_a_product_with_one_use_is_fused_and_only_under_fast() {
    let fuses = |fp_model, is_shared: bool| {
        let kernel = kernel(F32, |builder, [x, y]| {
            let product = builder.binary(Mul, x, y);
            builder.binary(Sub, if is_shared { product } else { x }, product)
        });
        legal(&Kernel { fp_model, ..kernel })
            .to_string()
            .contains("muladd")
    };
    assert!(fuses(FpModel::Fast, false));
    assert!(!fuses(FpModel::Fast, true) && !fuses(FpModel::Precise, false));
    assert!(!fuses(FpModel::Standard, false));
}

#[test]
fn the_constant_in_a_signed_index_moves_into_the_address() {
    for offset in [2, -2, i32::MAX, i32::MIN + 1] {
        assert_lowers("u32 = add", U32, |builder, [x, _]| {
            let index = builder.binary_with(Add, x, offset);
            let (index, memory) = (builder.cast(index, I32), builder.kernel.buffers().next());
            builder.load(U32, memory.unwrap(), index)
        });
    }
}

#[test]
fn an_index_from_written_memory_is_read_once() {
    let count = |is_written: bool| {
        let kernel = kernel(U32, |builder, [x, y]| {
            let memory = builder.kernel.buffers().next().unwrap();
            let variable = builder.variable(x);
            let index = builder.get(variable);
            if is_written {
                builder.store(memory, index, y);
            }
            builder.load(U32, memory, index)
        });
        loads_to_read_once(&kernel).len()
    };
    assert_eq!([count(false), count(true)], [0, 1]);
}

#[test]
fn the_first_guess_of_an_atomic_sum_of_floats_is_read_once() {
    let mut builder = Builder::new(Kernel::default());
    let atomic = Operation::Atomic {
        op: AtomicOp::Add,
        memory: buffer(&mut builder, F32),
        index: builder.number(U32, 0),
        value: builder.parameter(F32),
    };
    builder.compute(F32, atomic);
    assert_eq!(loads_to_read_once(&legal(&builder.finish())).len(), 1);
}

/// `x * x + 1`, so many times.
fn churn(builder: &mut Builder, value: Value, times: usize) -> Value {
    (0..times).fold(value, |x, _| {
        let square = builder.binary(Mul, x, x);
        builder.binary_with(Add, square, 1)
    })
}

#[test]
fn a_branch_on_a_tag_moves_to_where_the_tag_is_set() {
    let before = kernel(U32, |builder, [seed, step]| {
        let [zero, one, end] = [0, 1, 20].map(|own| builder.number(U32, own));
        let best = [(); 3].map(|()| builder.variable(zero));
        builder.for_range(zero, end, |builder, index| {
            let ([tag, payload], label) =
                ([(); 2].map(|()| builder.variable(zero)), builder.label());
            let body = builder.block(|builder| {
                let mut value = builder.binary(Add, seed, index);
                for bound in [1u32 << 30, 1 << 31] {
                    value = churn(builder, value, 6);
                    let misses = builder.compare_with(CompareOp::Lt, value, bound);
                    builder.if_then(misses, |builder| {
                        builder.set(tag, zero);
                        builder.push(Statement::Break(label));
                    });
                }
                builder.set(tag, one);
                builder.set(payload, value);
            });
            builder.push(Statement::Scope { label, body });
            let [tag, payload] = [tag, payload].map(|own| builder.get(own));
            let is_some = builder.compare(CompareOp::Eq, tag, one);
            builder.if_then(is_some, |builder| {
                (best.into_iter().zip([payload, index, step]))
                    .for_each(|(own, value)| builder.set(own, value));
            });
        });
        let [first, second, third] = best.map(|own| builder.get(own));
        let sum = builder.binary(Add, first, second);
        builder.binary(Add, sum, third)
    });
    let after = assert_same_results(&before, U32);
    let tests = |kernel: &Kernel| kernel.to_string().matches(" = eq ").count();
    assert_eq!((tests(&before), tests(&after)), (1, 3), "{after}");
}

#[test]
fn a_counted_loop_round_an_open_ended_one_is_flattened() {
    let before = kernel(U32, |builder, [seed, count]| {
        let (zero, end) = (builder.number(U32, 0), builder.binary_with(Rem, count, 9));
        let total = builder.variable(zero);
        builder.for_range(zero, end, |builder, index| {
            let (start, label) = (builder.binary(Add, seed, index), builder.label());
            let (state, steps) = (builder.variable(start), builder.variable(zero));
            let body = builder.block(|builder| {
                let [old, taken] = [state, steps].map(|own| builder.get(own));
                let (mixed, taken) = (churn(builder, old, 30), builder.binary_with(Add, taken, 1));
                let (new, limit) = (
                    builder.binary(Add, mixed, start),
                    builder.binary_with(Rem, start, 5),
                );
                builder.set(state, new);
                builder.set(steps, taken);
                let goes_on = builder.compare(CompareOp::Le, taken, limit);
                builder.if_then(goes_on, |builder| builder.push(Statement::Continue(label)));
                builder.push(Statement::Break(label));
            });
            builder.push(Statement::Loop { label, body });
            let [sum, last] = [total, state].map(|own| builder.get(own));
            let (term, sum) = (
                builder.binary(Mul, last, index),
                builder.binary(Add, sum, start),
            );
            let sum = builder.binary(Add, sum, term);
            builder.set(total, sum);
        });
        builder.get(total)
    });
    let after = assert_same_results(&before, U32);
    assert!(!after.to_string().contains(": for "), "{after}");
}
