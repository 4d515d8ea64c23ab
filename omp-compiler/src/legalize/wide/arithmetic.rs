//! 128-bit arithmetic on pairs of `U64`.

use crate::ir::BinaryOp::{Add, And, Div, Max, Min, Mul, MulHigh, Or, Rem, Shl, Shr, Sub, Xor};
use crate::ir::Scalar::{I64, U32, U64};
use crate::ir::vectors::lane_of;
use crate::ir::{BinaryOp, Builder, CompareOp, Operation, UnaryOp, Value, Variable};

#[derive(Clone, Copy)]
pub struct Pair {
    pub low: Value,
    pub high: Value,
}

pub struct Pairs<'a>(pub &'a mut Builder);

impl Pairs<'_> {
    pub fn split(&mut self, vector: Value) -> Pair {
        let [low, high] = [0, 1].map(|lane| lane_of(self.0, vector, lane));
        Pair { low, high }
    }

    pub fn join(&mut self, pair: Pair) -> Value {
        (self.0).compute(U64.vector(2), Operation::Compose(vec![pair.low, pair.high]))
    }

    pub fn constant(&mut self, bits: u128) -> Pair {
        let [low, high] = [bits, bits >> 64].map(|half| self.0.number(U64, half as u64));
        Pair { low, high }
    }

    fn zero_extend(&mut self, low: Value) -> Pair {
        let high = self.0.number(U64, 0);
        Pair { low, high }
    }

    pub fn select(&mut self, condition: Value, then: Pair, otherwise: Pair) -> Pair {
        Pair {
            low: self.0.select(condition, then.low, otherwise.low),
            high: self.0.select(condition, then.high, otherwise.high),
        }
    }

    /// All ones if the word's top bit is set, and otherwise 0.
    pub fn sign_word(&mut self, word: Value) -> Value {
        let top = self.0.number(U64, 63);
        self.shift_word_right(true, word, top)
    }

    fn shift_word_right(&mut self, signed: bool, word: Value, amount: Value) -> Value {
        let scalar = if signed { I64 } else { U64 };
        let [word, amount] = [word, amount].map(|operand| self.0.cast(operand, scalar));
        let shifted = self.0.binary(Shr, word, amount);
        self.0.cast(shifted, U64)
    }

    pub fn is_negative(&mut self, value: Pair) -> Value {
        self.0.compare_with(CompareOp::Gt, value.high, i64::MAX)
    }

    pub fn negate_if(&mut self, condition: Value, value: Pair) -> Pair {
        let negated = self.unary(UnaryOp::Neg, value);
        self.select(condition, negated, value)
    }

    pub fn compare(&mut self, op: CompareOp, signed: bool, left: Pair, right: Pair) -> Value {
        let scalar = if signed { I64 } else { U64 };
        let highs = [left.high, right.high].map(|high| self.0.cast(high, scalar));
        let is_tie = self.0.compare(CompareOp::Eq, left.high, right.high);
        let by_low = self.0.compare(op, left.low, right.low);
        let by_high = self.0.compare(op, highs[0], highs[1]);
        self.0.select(is_tie, by_low, by_high)
    }

    pub fn unary(&mut self, op: UnaryOp, value: Pair) -> Pair {
        if op == UnaryOp::Neg {
            let zero = self.constant(0);
            return self.carrying(Sub, zero, value);
        }
        let [low, high] = [value.low, value.high].map(|half| self.0.unary(op, half));
        let first = match op {
            UnaryOp::Not => return Pair { low, high },
            UnaryOp::LeadingZeros => Some(high),
            UnaryOp::TrailingZeros => Some(low),
            _ => None,
        };
        let mut count = self.0.binary(Add, low, high);
        if let Some(first) = first {
            let goes_on = self.0.compare_with(CompareOp::Eq, first, 64);
            count = self.0.select(goes_on, count, first);
        }
        self.zero_extend(count)
    }

    pub fn binary(&mut self, op: BinaryOp, signed: bool, left: Pair, right: Pair) -> Pair {
        match op {
            Add | Sub => self.carrying(op, left, right),
            Mul => self.product(left, right),
            MulHigh => self.high_product(signed, left, right),
            Div | Rem if signed => self.divide_signed(op, left, right),
            Div | Rem => self.divide(op, left, right),
            And | Or | Xor => self.by_halves(op, left, right),
            Shl => self.shift_left(left, right.low),
            Shr => self.shift_right(signed, left, right.low),
            Min | Max => {
                let order = if op == Min {
                    CompareOp::Lt
                } else {
                    CompareOp::Gt
                };
                let keeps_left = self.compare(order, signed, left, right);
                self.select(keeps_left, left, right)
            }
        }
    }

    fn by_halves(&mut self, op: BinaryOp, left: Pair, right: Pair) -> Pair {
        Pair {
            low: self.0.binary(op, left.low, right.low),
            high: self.0.binary(op, left.high, right.high),
        }
    }

    /// A sum or a difference.
    fn carrying(&mut self, op: BinaryOp, left: Pair, right: Pair) -> Pair {
        let Pair { low, high } = self.by_halves(op, left, right);
        let wrapped = if op == Add {
            CompareOp::Lt
        } else {
            CompareOp::Gt
        };
        let carry = self.0.compare(wrapped, low, left.low);
        let carry = self.0.cast(carry, U64);
        let high = self.0.binary(op, high, carry);
        Pair { low, high }
    }

    /// `left * right + addend`, which always fits.
    fn word_product(&mut self, left: Value, right: Value, addend: Value) -> Pair {
        let [low, high] = [Mul, MulHigh].map(|op| self.0.binary(op, left, right));
        let addend = self.zero_extend(addend);
        self.carrying(Add, Pair { low, high }, addend)
    }

    fn product(&mut self, left: Pair, right: Pair) -> Pair {
        let [low, mut high] = [Mul, MulHigh].map(|op| self.0.binary(op, left.low, right.low));
        for (one, other) in [(left, right), (right, left)] {
            let cross = self.0.binary(Mul, one.low, other.high);
            high = self.0.binary(Add, high, cross);
        }
        Pair { low, high }
    }

    fn high_product(&mut self, signed: bool, left: Pair, right: Pair) -> Pair {
        let lowest = self.0.binary(MulHigh, left.low, right.low);
        let first = self.word_product(left.high, right.low, lowest);
        let second = self.word_product(left.low, right.high, first.low);
        let highest = self.word_product(left.high, right.high, first.high);
        let carry = self.zero_extend(second.high);
        let mut result = self.carrying(Add, highest, carry);
        if signed {
            // Read as unsigned, a negative factor is 2^128 too great.
            for (one, other) in [(left, right), (right, left)] {
                let (is_negative, less) =
                    (self.is_negative(one), self.carrying(Sub, result, other));
                result = self.select(is_negative, less, result);
            }
        }
        result
    }

    /// The amount within a word, and whether it passes a whole word too.
    fn shift_parts(&mut self, amount: Value) -> (Value, Value) {
        let within = self.0.binary_with(And, amount, 63);
        (within, self.0.compare_with(CompareOp::Ge, amount, 64))
    }

    /// `word` shifted by `64 - amount`, in two steps because that may be 64.
    fn spill(&mut self, op: BinaryOp, word: Value, amount: Value) -> Value {
        let word = self.0.binary_with(op, word, 1);
        let rest = self.0.binary_with(Xor, amount, 63);
        self.0.binary(op, word, rest)
    }

    pub fn shift_left(&mut self, value: Pair, amount: Value) -> Pair {
        let (amount, is_far) = self.shift_parts(amount);
        let [low, high] = [value.low, value.high].map(|half| self.0.binary(Shl, half, amount));
        let spill = self.spill(Shr, value.low, amount);
        let high = self.0.binary(Or, high, spill);
        let far = Pair {
            low: self.0.number(U64, 0),
            high: low,
        };
        self.select(is_far, far, Pair { low, high })
    }

    pub fn shift_right(&mut self, signed: bool, value: Pair, amount: Value) -> Pair {
        let (amount, is_far) = self.shift_parts(amount);
        let high = self.shift_word_right(signed, value.high, amount);
        let low = self.0.binary(Shr, value.low, amount);
        let spill = self.spill(Shl, value.high, amount);
        let low = self.0.binary(Or, low, spill);
        let mut far = self.zero_extend(high);
        if signed {
            far.high = self.sign_word(value.high);
        }
        self.select(is_far, far, Pair { low, high })
    }

    fn divide_signed(&mut self, op: BinaryOp, left: Pair, right: Pair) -> Pair {
        let signs = [left, right].map(|operand| self.is_negative(operand));
        let (left, right) = (
            self.negate_if(signs[0], left),
            self.negate_if(signs[1], right),
        );
        let magnitude = self.divide(op, left, right);
        let is_negative = match op {
            Div => self.0.binary(Xor, signs[0], signs[1]),
            _ => signs[0],
        };
        self.negate_if(is_negative, magnitude)
    }

    /// Long division, one step for each bit that the quotient can have.
    fn divide(&mut self, op: BinaryOp, left: Pair, right: Pair) -> Pair {
        let zeros = [left, right].map(|operand| self.unary(UnaryOp::LeadingZeros, operand).low);
        let shared_zeros = self.0.binary(Min, zeros[0], zeros[1]);
        let top_bit = self.0.binary(Sub, zeros[1], shared_zeros);
        let (zero, one) = (self.constant(0), self.constant(1));
        let first_divisor = self.shift_left(right, top_bit);
        let state = [zero, left, first_divisor].map(|start| {
            let start = self.join(start);
            self.0.variable(start)
        });
        let steps = self.0.cast(top_bit, U32);
        let (start, end) = (self.0.number(U32, 0), self.0.binary_with(Add, steps, 1));
        self.0.for_range(start, end, |builder, _| {
            let mut pairs = Pairs(builder);
            let [quotient, remainder, divisor] = state.map(|variable| pairs.get(variable));
            let fits = pairs.compare(CompareOp::Ge, false, remainder, divisor);
            let (doubled, bit) = (
                pairs.shift_left(quotient, one.low),
                pairs.select(fits, one, zero),
            );
            let reduced = pairs.carrying(Sub, remainder, divisor);
            let next = [
                pairs.by_halves(Or, doubled, bit),
                pairs.select(fits, reduced, remainder),
                pairs.shift_right(false, divisor, one.low),
            ];
            for (variable, pair) in state.into_iter().zip(next) {
                let value = pairs.join(pair);
                pairs.0.set(variable, value);
            }
        });
        self.get(state[usize::from(op == Rem)])
    }

    fn get(&mut self, variable: Variable) -> Pair {
        let value = self.0.get(variable);
        self.split(value)
    }
}
