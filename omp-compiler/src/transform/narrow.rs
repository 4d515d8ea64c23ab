//! Computes 64-bit integers in 32 bits where their values fit.
//!
//! The low half of a sum or a product needs only its operands' low halves, so only the result has
//! to fit. Each such value becomes a cast of its low half, and unused wide work dies later.

use std::collections::HashMap;

use super::{push_rewritten, redefine, reopen};
use crate::ir::{
    BinaryOp, Block, Builder, For, Kernel, Operation, Scalar, Statement, UnaryOp, Value,
};

struct Narrower<'a> {
    wide: &'a [Value],
    lows: HashMap<Value, Value>,
}

/// `wide` lists the values that may not fit, sorted.
pub fn run(kernel: Kernel, wide: Option<&[Value]>) -> Kernel {
    let Some(wide) = wide else {
        return kernel;
    };
    let (mut builder, body) = reopen(kernel);
    let lows = HashMap::new();
    Narrower { wide, lows }.block(&mut builder, body);
    builder.finish()
}

fn half_of(scalar: Scalar) -> Option<Scalar> {
    match scalar {
        Scalar::U64 => Some(Scalar::U32),
        Scalar::I64 => Some(Scalar::I32),
        _ => None,
    }
}

impl Narrower<'_> {
    fn fits(&self, builder: &Builder, value: Value) -> bool {
        half_of(builder.scalar_of(value)).is_some() && self.wide.binary_search(&value).is_err()
    }

    /// The low half of a 64-bit integer. Any other value stays as it is.
    fn low(&self, builder: &mut Builder, value: Value) -> Value {
        match (self.lows.get(&value), half_of(builder.scalar_of(value))) {
            (Some(low), _) => *low,
            (None, Some(half)) => builder.cast(value, half),
            (None, None) => value,
        }
    }

    fn block(&mut self, builder: &mut Builder, block: Block) {
        for statement in block {
            match statement {
                Statement::Let(value) => self.compute(builder, value),
                Statement::For(range)
                    if self.fits(builder, range.start) && self.fits(builder, range.end) =>
                {
                    self.counted_loop(builder, range);
                }
                other => {
                    push_rewritten(builder, other, |builder, block| self.block(builder, block))
                }
            }
        }
    }

    fn counted_loop(&mut self, builder: &mut Builder, mut range: For) {
        let (wide_index, body) = (range.index, std::mem::take(&mut range.body));
        range.start = self.low(builder, range.start);
        range.end = self.low(builder, range.end);
        let half = builder.scalar_of(range.start);
        range.index = builder.compute(half, Operation::LoopIndex(range.label));
        self.lows.insert(wide_index, range.index);
        range.body = builder.block(|builder| {
            redefine(builder, wide_index, range.index);
            self.block(builder, body);
        });
        builder.push(Statement::For(range));
    }

    fn compute(&mut self, builder: &mut Builder, value: Value) {
        let mut operation = builder.kernel.operation(value).clone();
        let scalar = builder.scalar_of(value);
        if !self.works_on_halves(builder, scalar, &operation) {
            return builder.push(Statement::Let(value));
        }
        operation.for_each_operand(|operand| *operand = self.low(builder, *operand));
        if let Some(half) = half_of(scalar) {
            let low = builder.compute(half, operation);
            self.lows.insert(value, low);
            if self.fits(builder, value) {
                return redefine(builder, value, low);
            }
        } else {
            builder.kernel.values[value].operation = operation;
        }
        builder.push(Statement::Let(value));
    }

    /// Whether the operands' low halves give the result, or its low half.
    fn works_on_halves(&self, builder: &Builder, result: Scalar, operation: &Operation) -> bool {
        use BinaryOp::{Add, And, Div, Max, Min, Mul, Or, Rem, Shl, Shr, Sub, Xor};
        let fits = |value| self.fits(builder, value);
        let is_long = half_of(result).is_some();
        let is_short_shift = |amount| {
            let amount = builder.kernel.as_constant(amount);
            amount.is_some_and(|amount| amount.bits() < 32)
        };
        match *operation {
            Operation::Binary(Add | Sub | Mul | And | Or | Xor, ..)
            | Operation::Unary(UnaryOp::Neg | UnaryOp::Not, _)
            | Operation::Select { .. } => is_long,
            Operation::Binary(Shl, _, amount) => is_long && is_short_shift(amount),
            Operation::Binary(Shr, left, amount) => fits(left) && is_short_shift(amount),
            // `i32::MIN / -1` has a result in 64 bits, and none in 32.
            Operation::Binary(Div | Rem, left, right) => {
                let divisor = builder.kernel.as_constant(right);
                let is_safe = result.is_unsigned() || divisor.is_some_and(|by| by.as_integer() > 0);
                is_safe && fits(left) && fits(right)
            }
            Operation::Binary(Min | Max, left, right) | Operation::Compare(_, left, right) => {
                fits(left) && fits(right)
            }
            Operation::Cast(from) if result.is_float() => fits(from),
            Operation::Cast(from) => {
                let from = builder.scalar_of(from);
                from.is_integer() && result.bits() <= 64 && (is_long || half_of(from).is_some())
            }
            _ => false,
        }
    }
}
