//! `pow` and `powi`.

use super::{Flow, Lowerer};
use crate::ir::{BinaryOp, Block, CompareOp, Scalar, Statement, UnaryOp, Value};

impl Lowerer {
    pub(super) fn power(&mut self, base: Value, exponent: Value, _inherits: bool) -> Flow<Value> {
        self.widened(&[base], |this, base| Ok(this.raised(base[0], exponent)))
    }

    /// Squares and multiplies in the order that Rust's own `powi` does.
    fn raised(&mut self, base: Value, exponent: Value) -> Value {
        let one = self.ir.number(self.ir.scalar_of(base), 1);
        let negative = self.ir.compare_with(CompareOp::Lt, exponent, 0);
        let negated = self.ir.unary(UnaryOp::Neg, exponent);
        let magnitude = self.ir.select(negative, negated, exponent);
        let magnitude = self.ir.cast(magnitude, Scalar::U32);
        let product = match self.ir.kernel.as_constant(magnitude) {
            Some(known) => self.constant_power(base, known.bits()).unwrap_or(one),
            None => self.looped_power(base, magnitude, one),
        };
        if self.ir.scalar_of(exponent).is_unsigned() {
            return product;
        }
        let reciprocal = self.ir.binary(BinaryOp::Div, one, product);
        self.ir.select(negative, reciprocal, product)
    }

    fn constant_power(&mut self, mut square: Value, mut exponent: u128) -> Option<Value> {
        let mut product = None;
        while exponent > 0 {
            if exponent & 1 == 1 {
                product = Some(product.map_or(square, |product| {
                    self.ir.binary(BinaryOp::Mul, product, square)
                }));
            }
            exponent >>= 1;
            if exponent > 0 {
                square = self.ir.binary(BinaryOp::Mul, square, square);
            }
        }
        product
    }

    fn looped_power(&mut self, base: Value, exponent: Value, one: Value) -> Value {
        let [product, square, bits] = [one, base, exponent].map(|value| self.ir.variable(value));
        let label = self.ir.label();
        let body = self.ir.block(|ir| {
            let [old_product, old_square, old_bits] =
                [product, square, bits].map(|variable| ir.get(variable));
            let condition = ir.compare_with(CompareOp::Eq, old_bits, 0);
            ir.push(Statement::If {
                condition,
                then: vec![Statement::Break(label)],
                otherwise: Block::new(),
            });
            let low_bit = ir.binary_with(BinaryOp::And, old_bits, 1);
            let is_odd = ir.compare_with(CompareOp::Ne, low_bit, 0);
            let factor = ir.select(is_odd, old_square, one);
            let next = [
                ir.binary(BinaryOp::Mul, old_product, factor),
                ir.binary(BinaryOp::Mul, old_square, old_square),
                ir.binary_with(BinaryOp::Shr, old_bits, 1),
            ];
            [product, square, bits]
                .into_iter()
                .zip(next)
                .for_each(|(variable, value)| ir.set(variable, value));
        });
        self.ir.push(Statement::Loop { label, body });
        self.ir.get(product)
    }
}
