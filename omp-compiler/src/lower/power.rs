//! `pow` and `powi`, which square and multiply in the order that Rust's own do.

use super::{Flow, Lowerer};
use crate::ir::{BinaryOp, CompareOp, Scalar, Statement, UnaryOp, Value};

impl Lowerer {
    /// With `inherits`, an integer's products have the caller's overflow checks.
    pub(super) fn power(&mut self, base: Value, exponent: Value, inherits: bool) -> Flow<Value> {
        let checks = inherits && self.checks_overflow(base);
        self.widened(&[base], |this, base| this.raised(base[0], exponent, checks))
    }

    fn raised(&mut self, base: Value, exponent: Value, checks: bool) -> Flow<Value> {
        let one = self.ir.number(self.ir.scalar_of(base), 1);
        let negative = self.ir.compare_with(CompareOp::Lt, exponent, 0);
        let negated = self.ir.unary(UnaryOp::Neg, exponent);
        let magnitude = self.ir.select(negative, negated, exponent);
        let magnitude = self.ir.cast(magnitude, Scalar::U32);
        let product = match self.ir.kernel.as_constant(magnitude) {
            Some(known) => (self.constant_power(base, known.bits(), checks)?).unwrap_or(one),
            None => self.looped_power([one, base, magnitude], checks)?,
        };
        if self.ir.scalar_of(exponent).is_unsigned() {
            return Ok(product);
        }
        let reciprocal = self.ir.binary(BinaryOp::Div, one, product);
        Ok(self.ir.select(negative, reciprocal, product))
    }

    fn times(&mut self, left: Value, right: Value, checks: bool) -> Flow<Value> {
        let product = self.ir.binary(BinaryOp::Mul, left, right);
        if checks {
            self.check_overflow(BinaryOp::Mul, left, right)?;
        }
        Ok(product)
    }

    fn constant_power(
        &mut self,
        mut square: Value,
        mut exponent: u128,
        checks: bool,
    ) -> Flow<Option<Value>> {
        let mut product = None;
        while exponent > 0 {
            if exponent & 1 == 1 {
                product = Some(match product {
                    Some(product) => self.times(product, square, checks)?,
                    None => square,
                });
            }
            exponent >>= 1;
            if exponent > 0 {
                square = self.times(square, square, checks)?;
            }
        }
        Ok(product)
    }

    fn looped_power(&mut self, start @ [one, ..]: [Value; 3], checks: bool) -> Flow<Value> {
        let [product, square, bits] = start.map(|value| self.ir.variable(value));
        let label = self.ir.label();
        let (body, _) = self.block(|this| {
            let [old_product, old_square, old_bits] =
                [product, square, bits].map(|variable| this.ir.get(variable));
            let low_bit = this.ir.binary_with(BinaryOp::And, old_bits, 1);
            let is_odd = this.ir.compare_with(CompareOp::Ne, low_bit, 0);
            let factor = this.ir.select(is_odd, old_square, one);
            let new_product = this.times(old_product, factor, checks)?;
            this.ir.set(product, new_product);
            // One more square might overflow where the power does not.
            let new_bits = this.ir.binary_with(BinaryOp::Shr, old_bits, 1);
            let is_done = this.ir.compare_with(CompareOp::Eq, new_bits, 0);
            (this.ir).if_then(is_done, |ir| ir.push(Statement::Break(label)));
            let new_square = this.times(old_square, old_square, checks)?;
            this.ir.set(square, new_square);
            this.ir.set(bits, new_bits);
            Ok(())
        })?;
        self.ir.push(Statement::Loop { label, body });
        Ok(self.ir.get(product))
    }
}
