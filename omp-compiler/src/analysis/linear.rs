//! Intervals and linear forms over the mathematical integers.

use crate::ir::{Constant, Scalar};

/// An unknown integer, numbered in order of creation.
pub type Symbol = usize;

/// Both ends are included.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Interval {
    pub low: i128,
    pub high: i128,
}

impl Interval {
    pub fn new(low: i128, high: i128) -> Self {
        Self { low, high }
    }

    /// Every value of an integer type of at most 64 bits.
    pub fn of(scalar: Scalar) -> Self {
        Self::new(
            Constant::min(scalar).as_integer(),
            Constant::max(scalar).as_integer(),
        )
    }

    pub fn contains(self, other: Self) -> bool {
        self.low <= other.low && other.high <= self.high
    }

    pub fn hull(self, other: Self) -> Self {
        Self::new(self.low.min(other.low), self.high.max(other.high))
    }

    /// `high - low`.
    pub fn span(self) -> i128 {
        self.high.saturating_sub(self.low)
    }
}

/// `constant + Σ coefficient × symbol`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Linear {
    pub constant: i128,
    /// Sorted by symbol, with no zero coefficient.
    pub terms: Vec<(Symbol, i128)>,
}

impl Linear {
    pub fn number(constant: i128) -> Self {
        Self {
            constant,
            terms: Vec::new(),
        }
    }

    pub fn symbol(symbol: Symbol) -> Self {
        Self {
            constant: 0,
            terms: vec![(symbol, 1)],
        }
    }

    pub fn as_number(&self) -> Option<i128> {
        self.terms.is_empty().then_some(self.constant)
    }

    pub fn coefficient(&self, symbol: Symbol) -> i128 {
        let term = self.terms.iter().find(|term| term.0 == symbol);
        term.map_or(0, |term| term.1)
    }

    pub fn symbols(&self) -> impl Iterator<Item = Symbol> {
        self.terms.iter().map(|term| term.0)
    }

    /// Only the terms that `keep` accepts, and the constant.
    pub fn only(&self, keep: impl Fn(Symbol) -> bool) -> Self {
        let mut form = self.clone();
        form.terms.retain(|term| keep(term.0));
        form
    }

    /// `self + factor × other`. Like all arithmetic here, it gives `None` on overflow.
    pub fn plus_times(&self, other: &Self, factor: i128) -> Option<Self> {
        let mut terms = self.terms.clone();
        for &(symbol, coefficient) in &other.terms {
            let added = coefficient.checked_mul(factor)?;
            match terms.binary_search_by_key(&symbol, |term| term.0) {
                Ok(at) => terms[at].1 = terms[at].1.checked_add(added)?,
                Err(at) => terms.insert(at, (symbol, added)),
            }
        }
        terms.retain(|term| term.1 != 0);
        let added = other.constant.checked_mul(factor)?;
        let constant = self.constant.checked_add(added)?;
        Some(Self { constant, terms })
    }

    pub fn minus(&self, other: &Self) -> Option<Self> {
        self.plus_times(other, -1)
    }

    pub fn times(&self, factor: i128) -> Option<Self> {
        Self::default().plus_times(self, factor)
    }

    pub fn plus(mut self, constant: i128) -> Option<Self> {
        self.constant = self.constant.checked_add(constant)?;
        Some(self)
    }

    /// The form with the smallest numbers that is the same modulo `2^bits`.
    pub fn wrapped(mut self, bits: u32) -> Self {
        let wrap = |number: i128| number << (128 - bits) >> (128 - bits);
        self.constant = wrap(self.constant);
        self.terms.retain_mut(|term| {
            term.1 = wrap(term.1);
            term.1 != 0
        });
        self
    }

    /// The values that it takes when each symbol runs freely over its range.
    pub fn over(&self, range: impl Fn(Symbol) -> Interval) -> Option<Interval> {
        let start = Interval::new(self.constant, self.constant);
        self.terms.iter().try_fold(start, |sum, &(symbol, factor)| {
            let Interval { low, high } = range(symbol);
            let (one, other) = (low.checked_mul(factor)?, high.checked_mul(factor)?);
            Some(Interval::new(
                sum.low.checked_add(one.min(other))?,
                sum.high.checked_add(one.max(other))?,
            ))
        })
    }
}

pub fn gcd(mut left: i128, mut right: i128) -> i128 {
    while right != 0 {
        (left, right) = (right, left.wrapping_rem(right));
    }
    left.wrapping_abs()
}
