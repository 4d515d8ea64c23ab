//! Control flow and effects.

use super::arena::handle;
use super::{BinaryOp, FunctionId, Label, Matrix, Memory, Value, Variable};

handle! {
    /// A place in the user's source: see [`Site`](crate::Site).
    SiteId
}

pub type Block = Vec<Statement>;

#[derive(Clone, Debug, PartialEq)]
pub enum Statement {
    /// Computes the value here.
    Let(Value),
    /// Makes a fresh variable, zero at first, for the rest of the block.
    Declare(Variable),
    /// Makes fresh private memory for the rest of the block. It is written before it is read.
    Reserve(Memory),
    Set(Variable, Value),
    /// Indexed as [`Operation::Load`](super::Operation::Load) is.
    Store {
        memory: Memory,
        index: Value,
        value: Value,
        aligned: bool,
        site: Option<SiteId>,
    },
    If {
        condition: Value,
        then: Block,
        otherwise: Block,
    },
    For(For),
    /// Repeats until a `Break`.
    Loop {
        label: Label,
        body: Block,
    },
    /// Runs once. A `Break` skips the rest of it.
    Scope {
        label: Label,
        body: Block,
    },
    /// Leaves an enclosing `For`, `Loop` or `Scope`, however far out. It ends its block.
    Break(Label),
    /// Goes to the next iteration of an enclosing `For` or `Loop`. It ends its block.
    Continue(Label),
    /// Rust's panic: unless `condition` holds, the region stops and reports `site` with
    /// `operands`. Schedules turn it into plain statements, so emitters never see it.
    Check {
        condition: Value,
        site: SiteId,
        operands: Vec<Value>,
    },
    /// Has the host print `site` with `operands`. Emitters never see it either.
    Print {
        site: SiteId,
        operands: Vec<Value>,
    },
    /// Waits for the whole group, and orders its local and global accesses.
    Barrier,
    /// Orders this thread's accesses before and after it, as every thread of the device sees them.
    Fence,
    /// Only for a target that has the [`MatrixUnit`](super::MatrixUnit).
    Matrix(Matrix),
    /// Only the last step before an emitter makes these, so analyses and schedules never see one.
    Call(Call),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Call {
    pub function: FunctionId,
    pub arguments: Vec<Value>,
    /// The variables that take the function's results.
    pub results: Vec<Variable>,
}

/// `for index in start..end`. The three have one integer type of at most 64 bits.
#[derive(Clone, Debug, PartialEq)]
pub struct For {
    pub label: Label,
    pub index: Value,
    pub start: Value,
    pub end: Value,
    pub body: Block,
    /// The user's directive on this loop. Schedules consume it.
    pub sharing: Option<Sharing>,
    /// Asks the driver to unroll the loop fully.
    pub unroll: bool,
}

/// A directive that lets a loop's iterations run at once. Nothing breaks out of such a loop.
#[derive(Clone, Debug, PartialEq)]
pub struct Sharing {
    pub site: SiteId,
    /// `distribute`.
    pub among_teams: bool,
    /// `parallel_for`.
    pub among_threads: bool,
    /// How many loops of the nest it covers, this one included.
    pub collapse: usize,
    pub reductions: Vec<Reduction>,
    /// Memory on which the user says that a visible dependence is harmless.
    pub independent: Vec<Memory>,
}

/// A variable, declared outside the loop, that threads may accumulate apart and combine by `op`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Reduction {
    pub variable: Variable,
    pub op: BinaryOp,
}

impl Sharing {
    /// Whether `simd` is all that it says. Such a loop may always run in order.
    pub fn is_simd(&self) -> bool {
        !self.among_teams && !self.among_threads
    }
}

impl Statement {
    /// The blocks directly inside.
    pub fn blocks(&self) -> impl Iterator<Item = &Block> {
        match self {
            Self::If {
                then, otherwise, ..
            } => [Some(then), Some(otherwise)],
            Self::For(For { body, .. }) | Self::Loop { body, .. } | Self::Scope { body, .. } => {
                [Some(body), None]
            }
            _ => [None, None],
        }
        .into_iter()
        .flatten()
    }

    pub fn blocks_mut(&mut self) -> impl Iterator<Item = &mut Block> {
        match self {
            Self::If {
                then, otherwise, ..
            } => [Some(then), Some(otherwise)],
            Self::For(For { body, .. }) | Self::Loop { body, .. } | Self::Scope { body, .. } => {
                [Some(body), None]
            }
            _ => [None, None],
        }
        .into_iter()
        .flatten()
    }

    /// The label of a loop or a scope.
    pub fn label(&self) -> Option<Label> {
        match *self {
            Self::For(For { label, .. }) | Self::Loop { label, .. } | Self::Scope { label, .. } => {
                Some(label)
            }
            _ => None,
        }
    }

    /// A copy whose blocks are empty.
    pub fn without_blocks(&self) -> Self {
        let body = Block::new();
        match *self {
            Self::If { condition, .. } => Self::If {
                condition,
                then: body,
                otherwise: Block::new(),
            },
            Self::For(ref range) => Self::For(For {
                body,
                sharing: range.sharing.clone(),
                ..*range
            }),
            Self::Loop { label, .. } => Self::Loop { label, body },
            Self::Scope { label, .. } => Self::Scope { label, body },
            _ => self.clone(),
        }
    }

    /// Visits the values that the statement itself reads, apart from a `Let`'s operands.
    pub fn for_each_input(&mut self, mut visit: impl FnMut(&mut Value)) {
        match self {
            Self::Set(_, value) => visit(value),
            Self::Store { index, value, .. } => [index, value].into_iter().for_each(visit),
            Self::If { condition, .. } => visit(condition),
            Self::For(For { start, end, .. }) => [start, end].into_iter().for_each(visit),
            Self::Check {
                condition,
                operands,
                ..
            } => [condition].into_iter().chain(operands).for_each(visit),
            Self::Print { operands, .. } => operands.iter_mut().for_each(visit),
            Self::Call(call) => call.arguments.iter_mut().for_each(visit),
            Self::Matrix(matrix) => matrix.operands_mut().into_iter().for_each(visit),
            _ => {}
        }
    }

    /// Visits this statement and then all inside it, in program order.
    pub fn walk<'a>(&'a self, visit: &mut impl FnMut(&'a Statement)) {
        visit(self);
        for statement in self.blocks().flatten() {
            statement.walk(visit);
        }
    }
}
