//! Rust's `as` to and from 128 bits.

use super::arithmetic::{Pair, Pairs};
use crate::ir::BinaryOp::{Add, Mul, Or, Shl, Sub};
use crate::ir::Scalar::{F32, U64};
use crate::ir::{CompareOp, Constant, MathFn, Scalar, UnaryOp, Value};

impl Pairs<'_> {
    /// From a narrower integer or a `Bool`.
    pub fn extend(&mut self, value: Value) -> Pair {
        let low = self.0.cast(value, U64);
        let high = if self.0.scalar_of(value).is_signed() {
            self.sign_word(low)
        } else {
            self.0.number(U64, 0)
        };
        Pair { low, high }
    }

    /// To a float. The top 64 bits round as the whole does, once their last tells of those below.
    pub fn round(&mut self, value: Pair, signed: bool, to: Scalar) -> Value {
        let is_negative = if signed {
            self.is_negative(value)
        } else {
            self.0.boolean(false)
        };
        let magnitude = self.negate_if(is_negative, value);
        let zeros = self.0.unary(UnaryOp::LeadingZeros, magnitude.high);
        let word_bits = self.0.number(U64, 64);
        let dropped = self.0.binary(Sub, word_bits, zeros);
        let top = self.shift_right(false, magnitude, dropped);
        let kept = self.shift_left(top, dropped);
        let is_inexact = self.0.compare(CompareOp::Ne, kept.low, magnitude.low);
        let sticky = self.0.cast(is_inexact, U64);
        let top = self.0.binary(Or, top.low, sticky);
        let (top, scale) = (self.0.cast(top, to), self.power_of_two(dropped, to));
        let positive = self.0.binary(Mul, top, scale);
        let negative = self.0.unary(UnaryOp::Neg, positive);
        self.0.select(is_negative, negative, positive)
    }

    fn power_of_two(&mut self, exponent: Value, float: Scalar) -> Value {
        let (bias, fraction_bits) = if float == F32 { (127, 23) } else { (1023, 52) };
        let exponent = self.0.cast(exponent, float.unsigned());
        let biased = self.0.binary_with(Add, exponent, bias);
        let bits = self.0.binary_with(Shl, biased, fraction_bits);
        self.0.bitcast(bits, float)
    }

    /// From a float. Each step is exact, since a part of a float has no more digits than it.
    pub fn saturate(&mut self, value: Value, to: Scalar) -> Pair {
        let (float, signed) = (self.0.scalar_of(value), to.is_signed());
        let [word, per_word, limit] = [64, -64, 128 - i32::from(signed)].map(|exponent| {
            self.0
                .constant(Constant::from_float(float, 2f64.powi(exponent)))
        });
        let magnitude = if signed {
            self.0.math(MathFn::Abs, &[value])
        } else {
            value
        };
        let words = self.0.binary(Mul, magnitude, per_word);
        let high = self.0.cast(words, U64);
        let whole_words = self.0.cast(high, float);
        let upper = self.0.binary(Mul, whole_words, word);
        let lower = self.0.binary(Sub, magnitude, upper);
        let low = self.0.cast(lower, U64);

        let is_negative = self.0.compare_with(CompareOp::Lt, value, 0);
        let inside = self.negate_if(is_negative, Pair { low, high });
        let [min, max] =
            [Constant::min(to), Constant::max(to)].map(|end| self.constant(end.bits()));
        let end = self.select(is_negative, min, max);
        let is_outside = self.0.compare(CompareOp::Ge, magnitude, limit);
        self.select(is_outside, end, inside)
    }
}
