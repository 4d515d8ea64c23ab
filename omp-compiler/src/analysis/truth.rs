//! Conditions: deciding them, and learning from them.

use std::rc::Rc;

use super::linear::Linear;
use super::symbols::Symbols;
use crate::ir::CompareOp;

/// Larger conditions are not looked into.
const MAX_LEAVES: usize = 32;

#[derive(Clone, Debug, PartialEq)]
pub enum Truth {
    Known(bool),
    NotNegative(Linear),
    Not(Rc<Truth>),
    And(Rc<[Truth; 2]>),
    Opaque {
        /// Whether it comes from memory.
        data: bool,
    },
}

impl Truth {
    pub fn compare(op: CompareOp, left: &Linear, right: &Linear) -> Option<Self> {
        let at_least = |left: &Linear, right| left.minus(right).map(Self::NotNegative);
        Some(match op {
            CompareOp::Ge => at_least(left, right)?,
            CompareOp::Le => at_least(right, left)?,
            CompareOp::Lt => at_least(left, right)?.not(),
            CompareOp::Gt => at_least(right, left)?.not(),
            CompareOp::Eq => at_least(left, right)?.and(at_least(right, left)?),
            CompareOp::Ne => Self::compare(CompareOp::Eq, left, right)?.not(),
        })
    }

    pub fn not(self) -> Self {
        match self {
            Self::Known(known) => Self::Known(!known),
            Self::Not(inner) => Rc::unwrap_or_clone(inner),
            other => Self::Not(Rc::new(other)),
        }
    }

    pub fn and(self, other: Self) -> Self {
        match (self, other) {
            (Self::Known(false), _) | (_, Self::Known(false)) => Self::Known(false),
            (Self::Known(true), other) | (other, Self::Known(true)) => other,
            (one, other) if one.leaves().len() + other.leaves().len() > MAX_LEAVES => {
                Self::Opaque { data: false }
            }
            (one, other) => Self::And(Rc::new([one, other])),
        }
    }

    pub fn or(self, other: Self) -> Self {
        self.not().and(other.not()).not()
    }

    /// `if self { then } else { otherwise }`, where that is a short-circuit operator.
    pub fn select(self, then: Self, otherwise: Self) -> Option<Self> {
        // Two opaque conditions look alike without being the same.
        let is_opaque = |leaf: &Self| matches!(leaf, Self::Opaque { .. });
        let is_self = |other: &Self| *other == self && !self.leaves().into_iter().any(is_opaque);
        match (then, otherwise) {
            (then, Self::Known(false)) => Some(self.and(then)),
            (then, Self::Known(true)) => Some(self.not().or(then)),
            (Self::Known(true), otherwise) => Some(self.or(otherwise)),
            (Self::Known(false), otherwise) => Some(self.not().and(otherwise)),
            (then, otherwise) if is_self(&otherwise) => Some(self.and(then)),
            (then, otherwise) if is_self(&then) => Some(self.or(otherwise)),
            _ => None,
        }
    }

    fn leaves(&self) -> Vec<&Self> {
        match self {
            Self::Not(inner) => inner.leaves(),
            Self::And(both) => both.iter().flat_map(Self::leaves).collect(),
            leaf => vec![leaf],
        }
    }

    /// Whether only values from memory decide it.
    pub fn is_about_data(&self, symbols: &Symbols) -> bool {
        self.leaves().into_iter().all(|leaf| match leaf {
            Self::NotNegative(form) => form.symbols().all(|symbol| symbols[symbol].varies.data),
            other => *other != Self::Opaque { data: false },
        })
    }

    /// Whether it only compares linear forms of loop counters.
    pub fn is_affine(&self, symbols: &Symbols) -> bool {
        self.leaves().into_iter().all(|leaf| match leaf {
            Self::NotNegative(form) => symbols.is_affine(form),
            other => matches!(other, Self::Known(_)),
        })
    }

    /// Its value, if the current assumptions fix it.
    pub fn decide(&self, symbols: &Symbols) -> Option<bool> {
        match self {
            Self::Known(known) => Some(*known),
            Self::NotNegative(form) if symbols.upper(form).is_some_and(|high| high < 0) => {
                Some(false)
            }
            Self::NotNegative(form) => (symbols.lower(form)? >= 0).then_some(true),
            Self::Not(inner) => inner.decide(symbols).map(|known| !known),
            Self::And(both) => match [both[0].decide(symbols), both[1].decide(symbols)] {
                [Some(false), _] | [_, Some(false)] => Some(false),
                [Some(true), Some(true)] => Some(true),
                _ => None,
            },
            Self::Opaque { .. } => None,
        }
    }

    /// Learns that the condition is `value`. Says whether all of that could be recorded.
    pub fn assume(&self, value: bool, symbols: &mut Symbols) -> bool {
        match self {
            Self::Known(_) => true,
            Self::NotNegative(form) => {
                let negated = || Linear::number(-1).minus(form);
                let learnt = if value { Some(form.clone()) } else { negated() };
                learnt.map(|form| symbols.assume(form)).is_some()
            }
            Self::Not(inner) => inner.assume(!value, symbols),
            Self::And(both) if value => {
                both[0].assume(true, symbols) & both[1].assume(true, symbols)
            }
            Self::And(both) => match [both[0].decide(symbols), both[1].decide(symbols)] {
                [Some(true), _] => both[1].assume(false, symbols),
                [_, Some(true)] => both[0].assume(false, symbols),
                known => known.contains(&Some(false)),
            },
            Self::Opaque { .. } => false,
        }
    }
}
