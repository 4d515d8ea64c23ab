//! Every operation at every type, on scalars and on vectors.

use omp_compiler::FpModel;
use omp_compiler::ir::BinaryOp::{
    Add, And, Div, Max, Min, Mul, MulHigh, Or, Rem, Shl, Shr, Sub, Xor,
};
use omp_compiler::ir::CompareOp::{Eq, Ge, Gt, Le, Lt, Ne};
use omp_compiler::ir::Scalar::{
    BF16, F16, F32, F64, I8, I16, I32, I64, I128, U8, U16, U32, U64, U128,
};
use omp_compiler::ir::UnaryOp::{CountOnes, LeadingZeros, Neg, Not, TrailingZeros};
use omp_compiler::ir::{Constant, MathFn, Operation, Scalar, Type, Value};

use super::edges::{CASES, cases, edges};
use super::{GROUP_SIZE, Nearness, Trial};

const INTEGERS: [Scalar; 8] = [I8, I16, I32, I64, U8, U16, U32, U64];
const WIDE: [Scalar; 2] = [I128, U128];
const FLOATS: [Scalar; 2] = [F32, F64];

/// Runs `record` on the operands of each type.
fn check(
    name: &str,
    scalars: &[Scalar],
    lanes: u32,
    record: impl Fn(&mut Trial, Type, [Value; 3]),
) {
    let mut trial = Trial::new(name, CASES / lanes);
    for scalar in scalars {
        let ty = scalar.vector(lanes);
        let contents: Vec<_> = (0..3).flat_map(|operand| cases(*scalar, operand)).collect();
        let memory = trial.buffer(&contents, false);
        let operands = [0, 1, 2].map(|operand| {
            let index = trial.index(operand * CASES as usize, lanes);
            trial.builder.load(ty, memory, index)
        });
        record(&mut trial, ty, operands);
    }
    trial.compare();
}

fn splat(trial: &mut Trial, ty: Type, number: i128) -> Value {
    let lane = trial.builder.number(ty.scalar, number);
    match ty.lanes {
        1 => lane,
        lanes => (trial.builder).compute(ty, Operation::Compose(vec![lane; lanes as usize])),
    }
}

fn record_choices(trial: &mut Trial, ty: Type, [x, y, z]: [Value; 3]) {
    for op in [Eq, Ne, Lt, Le, Gt, Ge] {
        let result = trial.builder.compare(op, x, y);
        trial.record(format!("{op:?} of {ty}"), result);
    }
    let is_less = trial.builder.compare(Lt, x, y);
    let is_early = trial.builder.compare_with(Lt, trial.member, 9);
    for condition in [is_less, is_early] {
        let result = trial.builder.select(condition, y, z);
        trial.record("Select", result);
    }
    for op in [Min, Max] {
        let result = trial.builder.binary(op, x, y);
        trial.record_near(format!("{op:?}"), result, Nearness::Equal);
    }
}

/// `y`, or 1 where the division would be undefined.
fn divisor(trial: &mut Trial, ty: Type, x: Value, y: Value) -> Value {
    let [zero, one, minus_one, min] =
        [0, 1, -1, Constant::min(ty.scalar).as_integer()].map(|number| splat(trial, ty, number));
    let builder = &mut trial.builder;
    let [is_zero, is_minus_one, is_min] =
        [(y, zero), (y, minus_one), (x, min)].map(|(left, right)| builder.compare(Eq, left, right));
    let overflows = builder.binary(And, is_min, is_minus_one);
    let is_undefined = builder.binary(Or, is_zero, overflows);
    builder.select(is_undefined, one, y)
}

fn record_integer_arithmetic(trial: &mut Trial, ty: Type, operands @ [x, y, _]: [Value; 3]) {
    for op in [Neg, Not, CountOnes, LeadingZeros, TrailingZeros] {
        let result = trial.builder.unary(op, x);
        trial.record(format!("{op:?}"), result);
    }
    let mask = splat(trial, ty, (ty.scalar.bits() - 1).into());
    let (amount, divisor) = (trial.builder.binary(And, y, mask), divisor(trial, ty, x, y));
    for op in [Add, Sub, Mul, MulHigh, Div, Rem, And, Or, Xor, Shl, Shr] {
        let right = match op {
            Div | Rem => divisor,
            Shl | Shr => amount,
            _ => y,
        };
        let result = trial.builder.binary(op, x, right);
        trial.record(format!("{op:?}"), result);
    }
    // A C compiler would take this for true if overflow were undefined.
    let one = splat(trial, ty, 1);
    let next = trial.builder.binary(Add, x, one);
    let grows = trial.builder.compare(Gt, next, x);
    trial.record(format!("x + 1 > x of {ty}"), grows);
    record_choices(trial, ty, operands);
}

fn record_float_arithmetic(trial: &mut Trial, ty: Type, operands @ [x, y, z]: [Value; 3]) {
    use MathFn::{Abs, Ceil, Copysign, Floor, MulAdd, Round, RoundTiesEven, Sqrt, Trunc};
    for op in [Add, Sub, Mul, Div, Rem] {
        let result = trial.builder.binary(op, x, y);
        trial.record(format!("{op:?}"), result);
    }
    for function in [
        Abs,
        Floor,
        Ceil,
        Trunc,
        Round,
        RoundTiesEven,
        Sqrt,
        Copysign,
        MulAdd,
    ] {
        let result = trial.builder.math(function, &operands[..function.arity()]);
        trial.record(format!("{function:?}"), result);
    }
    let negated = trial.builder.unary(Neg, x);
    trial.record("Neg", negated);
    let product = trial.builder.binary(Mul, x, z);
    let sum = trial.builder.binary(Add, product, y);
    trial.record("an unfused sum", sum);
    record_choices(trial, ty, operands);
}

fn record_functions(trial: &mut Trial, _: Type, operands: [Value; 3]) {
    use MathFn::*;
    let roots = [Rsqrt, Cbrt, Hypot, Powf, Erf, Erfc];
    let exponentials = [Exp, Exp2, ExpM1, Ln, Log2, Log10, Ln1p];
    let circular = [Sin, Cos, Tan, Asin, Acos, Atan, Atan2];
    let hyperbolic = [Sinh, Cosh, Tanh, Asinh, Acosh, Atanh];
    for function in [&roots[..], &exponentials, &circular, &hyperbolic].concat() {
        let result = trial.builder.math(function, &operands[..function.arity()]);
        // The widest of OpenCL's bounds.
        trial.record_near(format!("{function:?}"), result, Nearness::Ulps(16));
    }
}

fn record_casts(trial: &mut Trial, ty: Type, [x, ..]: [Value; 3]) {
    let targets = match ty.scalar {
        F16 | BF16 => vec![F32],
        F32 => [&INTEGERS[..], &WIDE, &[F64, F16, BF16]].concat(),
        _ => [&INTEGERS[..], &WIDE, &FLOATS].concat(),
    };
    for to in targets {
        let result = trial.builder.cast(x, to);
        trial.record(format!("a cast from {ty}"), result);
    }
    for to in [
        ty.scalar.signed().vector(ty.lanes),
        U8.vector(ty.bytes().min(16)),
    ] {
        if to.bytes() == ty.bytes() {
            let result = trial.builder.bitcast(x, to);
            trial.record(format!("a bitcast from {ty}"), result);
        }
    }
}

fn record_logic(trial: &mut Trial, ty: Type, [x, y, z]: [Value; 3]) {
    let builder = &mut trial.builder;
    let [p, q, r] = [(x, y), (y, z), (z, x)].map(|(left, right)| builder.compare(Lt, left, right));
    let variable = builder.variable(r);
    let mut results = vec![
        builder.unary(Not, p),
        builder.select(p, q, r),
        builder.get(variable),
    ];
    results.extend([And, Or, Xor].map(|op| builder.binary(op, p, q)));
    results.extend([Eq, Ne, Lt, Ge].map(|op| builder.compare(op, p, q)));
    results.extend([I64, F32, U128].map(|to| builder.cast(p, to)));
    for vector in [x, p].into_iter().filter(|_| ty.lanes > 1) {
        let whole = builder.kernel.type_of(vector);
        let reversed = (0..ty.lanes)
            .rev()
            .map(|lane| builder.compute(whole.scalar, Operation::Extract { vector, lane }))
            .collect();
        results.push(builder.compute(whole, Operation::Compose(reversed)));
    }
    for (nth, result) in results.into_iter().enumerate() {
        trial.record(format!("logic {nth} of {ty}"), result);
    }
}

#[test]
fn integer_arithmetic() {
    check("integers", &INTEGERS, 1, record_integer_arithmetic);
}

#[test]
fn integer_arithmetic_on_vectors() {
    check("integers_x4", &INTEGERS, 4, record_integer_arithmetic);
    check("integers_x16", &[I8, U64], 16, record_integer_arithmetic);
}

#[test]
fn wide_arithmetic() {
    check("wide", &WIDE, 1, record_integer_arithmetic);
    check("wide_x2", &[I128], 2, record_choices);
}

#[test]
fn float_arithmetic() {
    check("floats", &FLOATS, 1, record_float_arithmetic);
    check("floats_x8", &FLOATS, 8, record_float_arithmetic);
}

#[test]
fn maths_functions() {
    check("functions", &FLOATS, 1, record_functions);
    check("functions_x4", &FLOATS, 4, record_functions);
}

#[test]
fn casts() {
    check(
        "casts",
        &[&INTEGERS[..], &WIDE, &FLOATS, &[F16, BF16]].concat(),
        1,
        record_casts,
    );
}

#[test]
fn casts_of_vectors() {
    check(
        "casts_x4",
        &[I8, U16, I32, U64, F16, BF16, F32, F64],
        4,
        record_casts,
    );
}

#[test]
fn logic_and_lanes() {
    check("logic", &[I16], 1, record_logic);
    check("logic_x2", &[I8, F64, U128], 2, record_logic);
}

#[test]
fn every_half_converts_and_every_tie_between_two_rounds_to_even() {
    let mut trial = Trial::new("halves", 1 << 16);
    let bits = trial.builder.cast(trial.thread, U16);
    for (scalar, half_step) in [(F16, 1 << 12), (BF16, 1 << 15)] {
        let half = trial.builder.bitcast(bits, scalar);
        let float = trial.builder.cast(half, F32);
        trial.record(scalar, float);
        // A NaN's payload is the device's own choice.
        let infinity = trial
            .builder
            .constant(Constant::from_float(F32, f64::INFINITY));
        let number = trial.builder.binary(Min, float, infinity);
        let float_bits = trial.builder.bitcast(number, U32);
        for step in [half_step, half_step + 1] {
            let between = trial.builder.binary_with(Add, float_bits, step);
            let between = trial.builder.bitcast(between, F32);
            let rounded = trial.builder.cast(between, scalar);
            trial.record("a tie", rounded);
        }
    }
    trial.compare();
}

#[test]
fn constants_and_parameters_keep_their_bits() {
    let mut trial = Trial::new("float", GROUP_SIZE);
    for scalar in [&INTEGERS[..], &WIDE, &FLOATS, &[F16, BF16]].concat() {
        let mut constants = edges(scalar);
        // As a float, a NaN with a sign and a payload.
        constants.push(Constant::from_bits(scalar, !2));
        let memory = trial.buffer(&vec![constants[0]; constants.len()], true);
        let is_first = trial.builder.compare_with(Eq, trial.member, 0);
        trial.builder.if_then(is_first, |builder| {
            for (nth, constant) in constants.iter().enumerate() {
                let (index, value) = (builder.number(U8, nth as u8), builder.constant(*constant));
                builder.store(memory, index, value);
            }
        });
        if scalar.bits() <= 64 {
            let parameter = trial.parameter(constants[5]);
            trial.record("a parameter", parameter);
        }
    }
    trial.compare();
}

#[test]
fn the_fast_model_fuses_where_the_device_can() {
    let mut trial = Trial::new("fused", GROUP_SIZE);
    trial.builder.kernel.fp_model = FpModel::Fast;
    trial.target = trial.target.with(|it| it.vector_bytes = 32);
    // Only a fused multiply-add sees the last digit of this square.
    let [x, rounded] = [2f64.powi(-13), 2f64.powi(-12)]
        .map(|fraction| trial.parameter(Constant::from_float(F32, 1.0 + fraction)));
    let square = trial.builder.binary(Mul, x, x);
    let error = trial.builder.binary(Sub, square, rounded);
    let zero = trial.builder.number(U32, 0);
    trial.builder.store(trial.output, zero, error);
    let geometry = crate::kernels::line(1, 1);
    let (kernel, output) = (trial.builder.finish(), [vec![0; 4]]);
    let found = super::run_on_device(&kernel, &trial.target, geometry, &output, &trial.parameters);
    assert_eq!(found, [2f32.powi(-26).to_le_bytes()]);
}

#[test]
fn the_relaxed_model_stays_near() {
    use MathFn::{Cos, Exp, Ln, Log2, Log10, Sin};
    let mut trial = Trial::new("relaxed", GROUP_SIZE);
    trial.builder.kernel.fp_model = FpModel::Relaxed;
    let step = trial.parameter(Constant::from_float(F32, 1.0 / 64.0));
    let count = trial.builder.binary_with(Add, trial.member, 8);
    let count = trial.builder.cast(count, F32);
    let x = trial.builder.binary(Mul, count, step);
    for function in [Exp, Ln, Log2, Log10, Sin, Cos] {
        let result = trial.builder.math(function, &[x]);
        trial.record_near(format!("{function:?}"), result, Nearness::Ulps(1 << 13));
    }
    trial.compare();
}
