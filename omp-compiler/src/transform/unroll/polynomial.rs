//! Tells which indices differ by a constant, however they are spelt.

use std::collections::{BTreeMap, HashMap};

use crate::ir::{BinaryOp, Kernel, Operation, Scalar, Type, Value};

/// A longer sum, or product, counts as one unknown.
const MOST_TERMS: usize = 48;
const MOST_FACTORS: usize = 8;

/// The factor of each product of unknowns, modulo 2^64. None is 0.
pub type Polynomial = BTreeMap<Vec<Value>, u64>;

pub struct Algebra {
    /// The arithmetic is modulo the size of this type.
    width: Scalar,
    known: HashMap<Value, Polynomial>,
    /// For each value, the first that is computed in the same way.
    originals: HashMap<Value, Value>,
    computations: HashMap<(Type, Operation), Value>,
}

impl Algebra {
    pub fn new(width: Scalar) -> Self {
        Self {
            width,
            known: HashMap::new(),
            originals: HashMap::new(),
            computations: HashMap::new(),
        }
    }

    /// `value` less a constant, and that constant.
    pub fn split(&mut self, kernel: &Kernel, value: Value) -> (Polynomial, u64) {
        let mut rest = self.polynomial(kernel, value);
        let constant = rest.remove(&Vec::new()).unwrap_or(0);
        (rest, constant)
    }

    /// For a load that gives what an earlier one did.
    pub fn equate(&mut self, load: Value, earlier: Value) {
        self.originals.insert(load, earlier);
    }

    /// `to - from`, for two constants of indices that are in one buffer.
    pub fn distance(&self, from: u64, to: u64) -> i64 {
        let unused = 64 - self.width.bits();
        (to.wrapping_sub(from) << unused).cast_signed() >> unused
    }

    fn polynomial(&mut self, kernel: &Kernel, value: Value) -> Polynomial {
        if let Some(known) = self.known.get(&value) {
            return known.clone();
        }
        let is_small = |sum: &Polynomial| {
            sum.len() <= MOST_TERMS && sum.keys().all(|product| product.len() <= MOST_FACTORS)
        };
        let found = self.expand(kernel, value).filter(is_small);
        let mut found = found.unwrap_or_else(|| [(vec![self.original(kernel, value)], 1)].into());
        found.retain(|_, factor| {
            *factor &= u64::MAX >> (64 - self.width.bits());
            *factor != 0
        });
        self.known.insert(value, found.clone());
        found
    }

    fn expand(&mut self, kernel: &Kernel, value: Value) -> Option<Polynomial> {
        let is_wide = |value: Value| {
            let scalar = kernel.type_of(value).scalar;
            scalar.is_integer() && scalar.bits() >= self.width.bits()
        };
        let number = |number: u64| Polynomial::from([(Vec::new(), number)]);
        match *kernel.operation(value) {
            _ if !is_wide(value) => None,
            Operation::Constant(constant) => Some(number(constant.bits() as u64)),
            Operation::Cast(from) | Operation::Bitcast(from) if is_wide(from) => {
                Some(self.polynomial(kernel, from))
            }
            Operation::Binary(BinaryOp::Shl, left, right) => {
                let factor = 1u64.checked_shl(kernel.as_constant(right)?.bits() as u32)?;
                Some(product(&self.polynomial(kernel, left), &number(factor)))
            }
            Operation::Binary(
                op @ (BinaryOp::Add | BinaryOp::Sub | BinaryOp::Mul),
                left,
                right,
            ) => {
                let [left, right] = [left, right].map(|side| self.polynomial(kernel, side));
                Some(match op {
                    BinaryOp::Add => sum(left, right),
                    BinaryOp::Sub => sum(left, product(&right, &number(u64::MAX))),
                    _ => product(&left, &right),
                })
            }
            _ => None,
        }
    }

    fn original(&mut self, kernel: &Kernel, value: Value) -> Value {
        if let Some(original) = self.originals.get(&value) {
            return *original;
        }
        let mut operation = kernel.operation(value).clone();
        if !operation.is_pure() {
            return value;
        }
        operation.for_each_operand(|operand| *operand = self.original(kernel, *operand));
        let key = (kernel.type_of(value), operation);
        let original = *self.computations.entry(key).or_insert(value);
        self.originals.insert(value, original);
        original
    }
}

fn sum(mut left: Polynomial, right: impl IntoIterator<Item = (Vec<Value>, u64)>) -> Polynomial {
    for (unknowns, factor) in right {
        let total = left.entry(unknowns).or_default();
        *total = total.wrapping_add(factor);
    }
    left
}

fn product(left: &Polynomial, right: &Polynomial) -> Polynomial {
    let terms = left.iter().flat_map(|(ours, factor)| {
        right.iter().map(move |(theirs, other)| {
            let mut unknowns = [&ours[..], theirs].concat();
            unknowns.sort_unstable();
            (unknowns, factor.wrapping_mul(*other))
        })
    });
    sum(Polynomial::new(), terms)
}
