//! Expressions and statements. The macros turn `while`, `if let` and `return` into these.

use nanoserde::{DeBin, SerBin};

use crate::{Label, Local, Pattern, Position, Slot, Variant};

#[derive(Clone, Debug, SerBin, DeBin)]
pub enum Expr {
    Number(Number),
    Bool(bool),
    /// A string literal, which only `expect` can use.
    Text(String),
    Local(Local),
    Capture(u32),
    /// A value that the host works out once, such as a `const`.
    Constant(Slot),
    Function(Callee),
    /// A position in [`Body::closures`](crate::Body::closures).
    Closure(u32),
    Tuple(Vec<Expr>),
    Array(Vec<Expr>),
    Repeat {
        element: Box<Expr>,
        length: Slot,
    },
    /// A struct or a variant, whose other fields come from `rest`.
    Construct {
        ty: Slot,
        variant: Variant,
        fields: Vec<(String, Expr)>,
        rest: Option<Box<Expr>>,
    },
    Range {
        start: Option<Box<Expr>>,
        end: Option<Box<Expr>>,
        inclusive: bool,
    },
    Field {
        base: Box<Expr>,
        name: String,
    },
    /// Each `overload` is absent where the macro can see that the operator is built in.
    Index {
        base: Box<Expr>,
        index: Box<Expr>,
        overload: Option<Slot>,
        at: Position,
    },
    Deref(Box<Expr>),
    Borrow {
        mutable: bool,
        place: Box<Expr>,
    },
    Unary {
        operator: UnaryOperator,
        operand: Box<Expr>,
        overload: Option<Slot>,
        at: Position,
    },
    Binary {
        operator: BinaryOperator,
        left: Box<Expr>,
        right: Box<Expr>,
        overload: Option<Slot>,
        at: Position,
    },
    Compare {
        comparison: Comparison,
        left: Box<Expr>,
        right: Box<Expr>,
        overload: Option<Slot>,
        at: Position,
    },
    Cast {
        operand: Box<Expr>,
        to: NumberType,
    },
    Assign {
        place: Box<Expr>,
        value: Box<Expr>,
        at: Position,
    },
    /// `place += value` and its kin.
    Update {
        operator: BinaryOperator,
        place: Box<Expr>,
        value: Box<Expr>,
        overload: Option<Slot>,
        at: Position,
    },
    Call {
        callee: Box<Expr>,
        arguments: Vec<Expr>,
        at: Position,
    },
    MethodCall {
        method: Callee,
        receiver: Box<Expr>,
        arguments: Vec<Expr>,
        at: Position,
    },
    /// It has a label only if something breaks out of it.
    Block {
        label: Option<Label>,
        statements: Vec<Statement>,
        value: Box<Expr>,
    },
    /// `&&` and `||` are written with it too.
    If {
        condition: Box<Expr>,
        then: Box<Expr>,
        otherwise: Box<Expr>,
    },
    Match {
        scrutinee: Box<Expr>,
        arms: Vec<Arm>,
    },
    Loop {
        label: Label,
        body: Box<Expr>,
    },
    For {
        label: Label,
        item: Box<Pattern>,
        source: Box<Expr>,
        body: Box<Expr>,
        directive: Option<Directive>,
        at: Position,
    },
    Break {
        label: Label,
        value: Box<Expr>,
    },
    Continue(Label),
    Atomic(Box<crate::Atomic>),
    /// Assignments that end each iteration of a directive's loops, of which only the last counts.
    InLastIteration(Box<Expr>),
    /// `operand?`, in a body with this label and return type.
    Try {
        operand: Box<Expr>,
        label: Label,
        return_type: Slot,
    },
    Output {
        to: Output,
        format: Format,
        at: Position,
    },
    Team {
        construct: crate::team::Construct,
        arguments: Vec<Expr>,
        body: Box<Expr>,
        at: Position,
    },
}

impl Expr {
    pub fn unit() -> Self {
        Self::Tuple(Vec::new())
    }

    /// Whether it finds a value where it lies, so that using the value means reading it.
    pub fn is_projection(&self) -> bool {
        matches!(
            self,
            Self::Local(_)
                | Self::Capture(_)
                | Self::Deref(_)
                | Self::Field { .. }
                | Self::Index { .. }
        )
    }

    /// Whether it names a place, as opposed to making a temporary.
    pub fn is_place(&self) -> bool {
        match self {
            Self::Local(_) | Self::Capture(_) | Self::Deref(_) => true,
            Self::Field { base, .. } | Self::Index { base, .. } => base.is_place(),
            _ => false,
        }
    }
}

#[derive(Clone, Debug, SerBin, DeBin)]
pub enum Statement {
    /// With no value, it is assigned later.
    Let {
        pattern: Pattern,
        value: Option<Box<Expr>>,
        otherwise: Option<Box<Expr>>,
        at: Position,
    },
    Expr {
        value: Expr,
        at: Position,
    },
}

#[derive(Clone, Debug, SerBin, DeBin)]
pub struct Closure {
    pub parameters: Vec<Pattern>,
    pub body: Expr,
    pub captured: Vec<Local>,
    pub moves: bool,
    /// The region's captures of which it has a copy if all of these witnesses are built in.
    pub moved_captures: Vec<(u32, Vec<Slot>)>,
}

#[derive(Clone, Debug, SerBin, DeBin)]
pub struct Arm {
    pub pattern: Pattern,
    pub guard: Option<Expr>,
    pub body: Expr,
}

/// A numeric literal. It stays text until its type is known, so that it is rounded once.
#[derive(Clone, Debug, SerBin, DeBin)]
pub struct Number {
    /// In base ten, with any minus sign.
    pub digits: String,
    pub ty: NumberType,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, SerBin, DeBin)]
pub enum NumberType {
    Written(Primitive),
    Witnessed(Slot),
    /// That of the other operand, the place assigned to, the value matched, or the cast. Under a
    /// user's operator, it is what that takes.
    OfPeer,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, SerBin, DeBin)]
pub enum Primitive {
    Signed(u8),
    Unsigned(u8),
    Isize,
    Usize,
    Float(u8),
}

#[derive(Clone, Debug, SerBin, DeBin)]
pub struct Callee {
    /// The method's name, or the last segment of the path.
    pub name: String,
    /// Absent where the macro can see that it is built in.
    pub witness: Option<Slot>,
}

#[derive(Clone, Debug, SerBin, DeBin)]
pub struct Directive {
    pub among_teams: bool,
    pub among_threads: bool,
    pub collapse: u32,
    pub reductions: Vec<Reduction>,
    pub independent: Vec<Expr>,
}

/// One variable of a `reduction` clause.
#[derive(Clone, Debug, SerBin, DeBin)]
pub struct Reduction {
    pub name: String,
    pub place: Expr,
    /// A range.
    pub section: Option<Expr>,
    /// The type of what is combined. Absent where the macro can see that the place is a number.
    pub element: Option<Slot>,
    pub combiner: Combiner,
    /// Absent where the operator implies it.
    pub identity: Option<Expr>,
}

#[derive(Clone, Debug, SerBin, DeBin)]
pub enum Combiner {
    /// With its overload, if it may have one.
    Operator(ReductionOperator, Option<Slot>),
    Function(Expr),
    /// Not a reduction, but a `mut` variable in one of a loop's private clauses.
    Private {
        is_read_later: bool,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, SerBin, DeBin)]
pub enum ReductionOperator {
    Add,
    Mul,
    And,
    Or,
    Xor,
    Min,
    Max,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, SerBin, DeBin)]
pub enum Output {
    Stdout,
    Stderr,
    Panic,
}

#[derive(Clone, Debug, SerBin, DeBin)]
pub struct Format {
    /// The host function that makes the text.
    pub formatter: Slot,
    /// Each with its type.
    pub arguments: Vec<(Slot, Expr)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, SerBin, DeBin)]
pub enum UnaryOperator {
    Neg,
    Not,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, SerBin, DeBin)]
pub enum BinaryOperator {
    Add,
    Sub,
    Mul,
    Div,
    Rem,
    BitAnd,
    BitOr,
    BitXor,
    Shl,
    Shr,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, SerBin, DeBin)]
pub enum Comparison {
    Eq,
    Ne,
    Lt,
    Le,
    Gt,
    Ge,
}
