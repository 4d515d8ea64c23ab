//! The maths functions, as the host's Rust computes them.

use super::quick::Float;
use crate::ir::{Constant, MathFn, Scalar};

macro_rules! functions_of {
    ($name:ident, $float:ty) => {
        fn $name(function: MathFn, [x, y, z]: [$float; 3]) -> $float {
            match function {
                MathFn::Abs => x.abs(),
                MathFn::Floor => x.floor(),
                MathFn::Ceil => x.ceil(),
                MathFn::Trunc => x.trunc(),
                MathFn::Round => x.round(),
                MathFn::RoundTiesEven => x.round_ties_even(),
                MathFn::Sqrt => x.sqrt(),
                MathFn::Rsqrt => x.sqrt().recip(),
                MathFn::Cbrt => x.cbrt(),
                MathFn::Exp => x.exp(),
                MathFn::Exp2 => x.exp2(),
                MathFn::ExpM1 => x.exp_m1(),
                MathFn::Ln => x.ln(),
                MathFn::Log2 => x.log2(),
                MathFn::Log10 => x.log10(),
                MathFn::Ln1p => x.ln_1p(),
                MathFn::Sin => x.sin(),
                MathFn::Cos => x.cos(),
                MathFn::Tan => x.tan(),
                MathFn::Asin => x.asin(),
                MathFn::Acos => x.acos(),
                MathFn::Atan => x.atan(),
                MathFn::Sinh => x.sinh(),
                MathFn::Cosh => x.cosh(),
                MathFn::Tanh => x.tanh(),
                // `std`'s formulas for these three overflow or lose digits at the ends.
                MathFn::Asinh => libm::Libm::<$float>::asinh(x),
                MathFn::Acosh if x < 1.0 => <$float>::NAN,
                MathFn::Acosh => libm::Libm::<$float>::acosh(x),
                MathFn::Atanh => libm::Libm::<$float>::atanh(x),
                MathFn::Erf => libm::Libm::<$float>::erf(x),
                MathFn::Erfc => libm::Libm::<$float>::erfc(x),
                MathFn::Lgamma => libm::Libm::<$float>::lgamma(x),
                MathFn::Tgamma => libm::Libm::<$float>::tgamma(x),
                MathFn::Atan2 => x.atan2(y),
                MathFn::Hypot => x.hypot(y),
                MathFn::Powf => x.powf(y),
                MathFn::Copysign => x.copysign(y),
                MathFn::MulAdd => x.mul_add(y, z),
            }
        }
    };
}
functions_of!(of_f32, f32);
functions_of!(of_f64, f64);

macro_rules! operations_of {
    ($name:ident, $functions:ident, $float:ty) => {
        /// Operands and result are bits. An integer operand has been widened to 64 of them.
        pub fn $name(op: Float, left: u64, right: u64, third: u64) -> u64 {
            let (x, y) = (
                <$float>::from_bits(left as _),
                <$float>::from_bits(right as _),
            );
            let result = match op {
                Float::Add => x + y,
                Float::Sub => x - y,
                Float::Mul => x * y,
                Float::Div => x / y,
                Float::Eq => return (x == y) as u64,
                Float::Ne => return (x != y) as u64,
                Float::Lt => return (x < y) as u64,
                Float::Le => return (x <= y) as u64,
                Float::Math(function) => {
                    $functions(function, [x, y, <$float>::from_bits(third as _)])
                }
                Float::FromSigned => left as i64 as $float,
                Float::FromUnsigned => left as $float,
            };
            result.to_bits() as u64
        }
    };
}
operations_of!(single, of_f32, f32);
operations_of!(double, of_f64, f64);

/// Arguments past the function's arity are ignored.
pub fn apply(function: MathFn, arguments: [Constant; 3]) -> Constant {
    let scalar = arguments[0].scalar();
    let [x, y, z] = arguments.map(|argument| argument.bits() as u64);
    let result = match scalar {
        Scalar::F32 => single(Float::Math(function), x, y, z),
        _ => double(Float::Math(function), x, y, z),
    };
    Constant::from_bits(scalar, result.into())
}
