//! Sizes that each launch works out from its parameters, where one plan serves many launches.

use crate::ir::{BinaryOp, CompareOp, Constant, For, Kernel, Operation, Scalar, UnaryOp, Value};

/// A deeper one would cost a launch too much.
const MOST_DEPTH: u32 = 8;

#[derive(Clone, Debug)]
enum Formula {
    Constant(Constant),
    Parameter(usize, Scalar),
    Cast(Scalar, Box<Formula>),
    Unary(UnaryOp, Box<Formula>),
    Binary(BinaryOp, Box<[Formula; 2]>),
    Compare(CompareOp, Box<[Formula; 2]>),
    Select(Box<[Formula; 3]>),
}

impl Formula {
    fn of(kernel: &Kernel, value: Value, depth: u32) -> Option<Self> {
        let of = |value| Self::of(kernel, value, depth.checked_sub(1)?);
        let scalar = kernel.type_of(value).scalar;
        Some(match *kernel.operation(value) {
            _ if scalar.is_float() => return None,
            Operation::Constant(constant) => Self::Constant(constant),
            Operation::Parameter(position) => Self::Parameter(position, scalar),
            Operation::Cast(from) => Self::Cast(scalar, of(from)?.into()),
            Operation::Unary(op, inner) => Self::Unary(op, of(inner)?.into()),
            Operation::Binary(op, left, right) => Self::Binary(op, [of(left)?, of(right)?].into()),
            Operation::Compare(op, left, right) => {
                Self::Compare(op, [of(left)?, of(right)?].into())
            }
            Operation::Select {
                condition,
                then,
                otherwise,
            } => Self::Select([of(condition)?, of(then)?, of(otherwise)?].into()),
            _ => return None,
        })
    }

    /// `None` after a division by zero.
    fn value(&self, scalars: &[u64]) -> Option<Constant> {
        let of = |own: &Self| own.value(scalars);
        Some(match self {
            Self::Constant(constant) => *constant,
            Self::Parameter(at, scalar) => Constant::from_bits(*scalar, scalars[*at].into()),
            Self::Cast(scalar, from) => of(from)?.cast(*scalar),
            Self::Unary(op, inner) => of(inner)?.unary(*op),
            Self::Binary(op, both) => of(&both[0])?.binary(*op, of(&both[1])?)?,
            Self::Compare(op, both) => {
                Constant::from_bool(of(&both[0])?.compare(*op, of(&both[1])?))
            }
            Self::Select(parts) => of(&parts[if of(&parts[0])?.as_bool() { 1 } else { 2 }])?,
        })
    }
}

/// The number of a loop's iterations.
#[derive(Clone, Debug)]
pub struct Trips([Formula; 2]);

impl Trips {
    /// `None` unless parameters alone give its bounds.
    pub(super) fn of(kernel: &Kernel, range: &For) -> Option<Self> {
        let [start, end] = [range.start, range.end].map(|own| Formula::of(kernel, own, MOST_DEPTH));
        Some(Self([start?, end?]))
    }

    /// It is for a loop that is proved to have an iteration, if no check fails before it.
    pub(super) fn value(&self, scalars: &[u64]) -> u64 {
        let [start, end] = self.0.each_ref().map(|own| own.value(scalars));
        let count = start
            .zip(end)
            .map(|own| own.1.as_integer() - own.0.as_integer());
        count.map_or(1, |count| count.max(1) as u64)
    }
}
