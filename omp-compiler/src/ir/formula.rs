//! Integers that the host can work out from a kernel's parameters.

use super::{BinaryOp, CompareOp, Constant, Kernel, Operation, Scalar, UnaryOp, Value};

/// How deep its arithmetic may be, unless the caller says.
const MOST_DEPTH: u32 = 24;

#[derive(Clone, Debug)]
pub enum Formula {
    Constant(Constant),
    Parameter(usize, Scalar),
    Cast(Scalar, Box<Formula>),
    Unary(UnaryOp, Box<Formula>),
    Binary(BinaryOp, Box<[Formula; 2]>),
    Compare(CompareOp, Box<[Formula; 2]>),
    Select(Box<[Formula; 3]>),
}

impl Formula {
    /// `None` unless parameters alone give `value`.
    pub fn of(kernel: &Kernel, value: Value) -> Option<Self> {
        Self::within(kernel, value, MOST_DEPTH)
    }

    /// The same, through at most `depth` operations.
    pub fn within(kernel: &Kernel, value: Value, depth: u32) -> Option<Self> {
        let of = |value| Self::within(kernel, value, depth.checked_sub(1)?);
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
    pub fn value(&self, scalars: &[u64]) -> Option<Constant> {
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
