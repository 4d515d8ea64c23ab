//! What computes a value.

use super::{Constant, Label, Memory, Value, Variable};

/// The result's type is in the value's [`Definition`](super::Definition). Arithmetic, comparisons,
/// selection and casts work lane by lane on vectors.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Operation {
    Constant(Constant),
    /// The kernel's scalar argument at this position of `Kernel::parameters`.
    Parameter(usize),
    /// The index of the enclosing [`For`](super::For) with this label. It has no `Let`.
    LoopIndex(Label),
    Builtin(Builtin),
    Get(Variable),
    /// Reads at `index`, which counts scalars of the result's type from the start of `memory`, and
    /// is any integer type. A vector is `aligned` if `index` is a multiple of its lanes.
    ///
    /// An `I32` index into a buffer is the fastest: its constant terms fold into the address.
    Load {
        memory: Memory,
        index: Value,
        aligned: bool,
    },
    /// A relaxed read-modify-write of an integer, or an `Add` to an `F32` or an `F64`, indexed as
    /// `Load` is. Gives the old value.
    Atomic {
        op: AtomicOp,
        memory: Memory,
        index: Value,
        value: Value,
    },
    Unary(UnaryOp, Value),
    /// Both operands have the result's type, those of shifts too.
    Binary(BinaryOp, Value, Value),
    /// Rust's comparison: only `Ne` is true of NaN.
    Compare(CompareOp, Value, Value),
    /// Whether the `Add`, `Sub` or `Mul` of two integer scalars has a result in their type. Only a
    /// `Check` uses it, and the operation itself is a `Binary` of its own.
    Fits(BinaryOp, Value, Value),
    Select {
        condition: Value,
        then: Value,
        otherwise: Value,
    },
    /// Rust's `as`: floats saturate into integers, and NaN gives 0. Halves convert to and from
    /// `F32` alone. Nothing is cast to `Bool`.
    Cast(Value),
    /// The same bits as another type of the same size.
    Bitcast(Value),
    Math(MathFn, Vec<Value>),
    /// A vector of these scalars.
    Compose(Vec<Value>),
    Extract {
        vector: Value,
        lane: u32,
    },
    /// `value` in the thread whose place in the sub-group differs by `mask`. Every thread of the
    /// sub-group must reach it, and the target must state a sub-group size.
    ShuffleXor {
        value: Value,
        mask: u32,
    },
}

/// A thread's place in the launch along an axis, as `U32`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Builtin {
    ThreadInGroup(usize),
    Group(usize),
    GroupCount(usize),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum UnaryOp {
    /// Wraps on integers.
    Neg,
    /// Of `Bool` or an integer.
    Not,
    /// The bit counts give their operand's type, and are defined for 0.
    CountOnes,
    LeadingZeros,
    TrailingZeros,
}

/// Integer arithmetic wraps.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum BinaryOp {
    Add,
    Sub,
    Mul,
    /// The high half of an integer product.
    MulHigh,
    /// An integer divisor must not be 0, nor -1 under `MIN`: a `Check` comes first.
    Div,
    Rem,
    /// Of `Bool` or integers.
    And,
    Or,
    Xor,
    /// The amount must be below the width.
    Shl,
    Shr,
    /// On floats, as `f32::min`: a NaN loses to a number.
    Min,
    Max,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum CompareOp {
    Eq,
    Ne,
    Lt,
    Le,
    Gt,
    Ge,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum AtomicOp {
    Add,
    Min,
    Max,
    And,
    Or,
    Xor,
    Exchange,
    /// Stores only if the old value is this one.
    CompareExchange(Value),
}

/// The functions of `F32` and `F64` that devices have built in, with the meaning of Rust's methods.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum MathFn {
    Abs,
    Floor,
    Ceil,
    Trunc,
    Round,
    RoundTiesEven,
    Sqrt,
    Rsqrt,
    Cbrt,
    Exp,
    Exp2,
    ExpM1,
    Ln,
    Log2,
    Log10,
    Ln1p,
    Sin,
    Cos,
    Tan,
    Asin,
    Acos,
    Atan,
    Sinh,
    Cosh,
    Tanh,
    Asinh,
    Acosh,
    Atanh,
    Erf,
    Erfc,
    Lgamma,
    Tgamma,
    Atan2,
    Hypot,
    Powf,
    Copysign,
    /// Rounded once, under every floating-point model.
    MulAdd,
}

impl AtomicOp {
    /// The one whose [`Self::binary`] is `op`.
    pub fn of(op: BinaryOp) -> Option<Self> {
        let all = [
            Self::Add,
            Self::And,
            Self::Max,
            Self::Min,
            Self::Or,
            Self::Xor,
        ];
        all.into_iter().find(|atomic| atomic.binary() == Some(op))
    }

    /// What combines the old value with the operand. An exchange has none.
    pub fn binary(self) -> Option<BinaryOp> {
        match self {
            Self::Add => Some(BinaryOp::Add),
            Self::Min => Some(BinaryOp::Min),
            Self::Max => Some(BinaryOp::Max),
            Self::And => Some(BinaryOp::And),
            Self::Or => Some(BinaryOp::Or),
            Self::Xor => Some(BinaryOp::Xor),
            Self::Exchange | Self::CompareExchange(_) => None,
        }
    }
}

impl MathFn {
    pub fn arity(self) -> usize {
        match self {
            Self::MulAdd => 3,
            Self::Atan2 | Self::Hypot | Self::Powf | Self::Copysign => 2,
            _ => 1,
        }
    }
}

impl Operation {
    /// Whether the result depends on the operands alone, so that it can be computed again or not
    /// at all. Division may still not move above the check that guards it.
    pub fn is_pure(&self) -> bool {
        !matches!(
            self,
            Self::Get(_) | Self::Load { .. } | Self::Atomic { .. } | Self::ShuffleXor { .. }
        )
    }

    pub fn operands(&self) -> Vec<Value> {
        let mut operands = Vec::new();
        self.clone()
            .for_each_operand(|operand| operands.push(*operand));
        operands
    }

    pub fn for_each_operand(&mut self, mut visit: impl FnMut(&mut Value)) {
        match self {
            Self::Constant(_)
            | Self::Parameter(_)
            | Self::LoopIndex(_)
            | Self::Builtin(_)
            | Self::Get(_) => {}
            Self::Load { index: value, .. }
            | Self::Unary(_, value)
            | Self::Cast(value)
            | Self::Bitcast(value)
            | Self::Extract { vector: value, .. }
            | Self::ShuffleXor { value, .. } => visit(value),
            Self::Atomic {
                op, index, value, ..
            } => {
                visit(index);
                visit(value);
                if let AtomicOp::CompareExchange(expected) = op {
                    visit(expected);
                }
            }
            Self::Binary(_, left, right)
            | Self::Compare(_, left, right)
            | Self::Fits(_, left, right) => {
                [left, right].into_iter().for_each(visit);
            }
            Self::Select {
                condition,
                then,
                otherwise,
            } => {
                [condition, then, otherwise].into_iter().for_each(visit);
            }
            Self::Math(_, values) | Self::Compose(values) => values.iter_mut().for_each(visit),
        }
    }
}
