//! The maths functions, as the host's Rust computes them.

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

/// Arguments past the function's arity are ignored.
pub fn apply(function: MathFn, arguments: [Constant; 3]) -> Constant {
    let (scalar, bits) = (arguments[0].scalar(), arguments.map(Constant::bits));
    let result = match scalar {
        Scalar::F32 => {
            let result = of_f32(function, bits.map(|bits| f32::from_bits(bits as u32)));
            result.to_bits().into()
        }
        _ => of_f64(function, bits.map(|bits| f64::from_bits(bits as u64))).to_bits(),
    };
    Constant::from_bits(scalar, result.into())
}
