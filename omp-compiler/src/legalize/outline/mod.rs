//! Moves the code of a very long kernel into functions, since a driver's time grows faster than a
//! function's length.
//!
//! It comes last, so every proof and every schedule has seen each call's own arguments. Code that
//! occurs several times becomes one function, and what is left is cut into pieces.

mod extract;
mod repeats;
#[cfg(test)]
mod tests;

use std::collections::HashMap;
use std::slice;

use super::Volatile;
use crate::Target;
use crate::ir::structure::{any, is_loop, operands, walk};
use crate::ir::{Block, Kernel, Label, Memory, Operation, Statement, Value, Variable};

/// In statements.
#[derive(Clone, Copy)]
pub struct Lengths {
    /// A kernel or a loop that is no longer than this stays whole, as calls would slow it.
    pub whole: usize,
    pub function: usize,
    /// The shortest code that is worth a call because it occurs again.
    pub repeat: usize,
}

impl Lengths {
    pub const USUAL: Self = Self {
        whole: 8000,
        function: 600,
        repeat: 100,
    };
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Name {
    Value(Value),
    Variable(Variable),
    Memory(Memory),
    Label(Label),
}

/// `kernel` must be legal. `volatile` is kept true of it.
pub fn outline(kernel: &mut Kernel, volatile: &mut Volatile, target: &Target, lengths: Lengths) {
    if length(&kernel.body) <= lengths.whole
        || target.quirks.miscompiles_calls_between_barriers && has_barrier(&kernel.body)
    {
        return;
    }
    let mut body = std::mem::take(&mut kernel.body);
    let mut outliner = Outliner {
        kernel,
        volatile,
        lengths,
        mentions: HashMap::new(),
    };
    outliner.count(&outliner.mentioned(&body), 1);
    outliner.search(&mut body, true);
    kernel.body = body;
}

struct Outliner<'a> {
    kernel: &'a mut Kernel,
    volatile: &'a mut Volatile,
    lengths: Lengths,
    /// How often the kernel's body has each name.
    mentions: HashMap<Name, isize>,
}

fn has_barrier(block: &[Statement]) -> bool {
    any(block, |statement| matches!(statement, Statement::Barrier))
}

fn length(block: &[Statement]) -> usize {
    let mut length = 0;
    walk(block, |_| length += 1);
    length
}

/// What the statement itself brings into being.
fn introduced(statement: &Statement) -> impl Iterator<Item = Name> {
    let name = match *statement {
        Statement::Let(value) => Some(Name::Value(value)),
        Statement::For(ref range) => Some(Name::Value(range.index)),
        Statement::Declare(variable) => Some(Name::Variable(variable)),
        Statement::Reserve(memory) => Some(Name::Memory(memory)),
        _ => None,
    };
    name.into_iter().chain(statement.label().map(Name::Label))
}

impl Outliner<'_> {
    /// What the statement itself uses, constants too, and then what it introduces.
    fn names(&self, statement: &Statement) -> Vec<Name> {
        let values = operands(self.kernel, statement).into_iter();
        let mut names = Vec::from_iter(values.map(Name::Value));
        match *statement {
            Statement::Set(variable, _) => names.push(Name::Variable(variable)),
            Statement::Store { memory, .. } => names.push(Name::Memory(memory)),
            Statement::Break(label) | Statement::Continue(label) => names.push(Name::Label(label)),
            Statement::Let(value) => match *self.kernel.operation(value) {
                Operation::Get(variable) => names.push(Name::Variable(variable)),
                Operation::Load { memory, .. } | Operation::Atomic { memory, .. } => {
                    names.push(Name::Memory(memory));
                }
                _ => {}
            },
            Statement::Matrix(ref matrix) => {
                names.extend(matrix.memories().iter().map(|own| Name::Memory(own.0)));
            }
            Statement::Call(ref call) => {
                let memories = &self.kernel.functions[call.function].memories;
                names.extend(memories.iter().copied().map(Name::Memory));
                names.extend(call.results.iter().copied().map(Name::Variable));
            }
            _ => {}
        }
        names.extend(introduced(statement));
        names
    }

    /// The names of each statement in turn, at any depth.
    fn mentioned(&self, block: &[Statement]) -> Vec<Name> {
        let mut names = Vec::new();
        walk(block, |statement| names.extend(self.names(statement)));
        names
    }

    fn count(&mut self, names: &[Name], change: isize) {
        for name in names {
            *self.mentions.entry(*name).or_default() += change;
        }
    }

    /// Drivers inline whatever involves a thread's group, and a jump ends its block.
    fn is_movable(&self, statement: &Statement) -> bool {
        let involves_group = |statement: &Statement| match statement {
            Statement::Fence | Statement::Matrix(_) => true,
            Statement::Let(value) => matches!(
                self.kernel.operation(*value),
                Operation::Builtin(_) | Operation::ShuffleXor { .. }
            ),
            _ => false,
        };
        !matches!(statement, Statement::Break(_) | Statement::Continue(_))
            && !any(slice::from_ref(statement), involves_group)
    }

    fn stays_whole(&self, statement: &Statement) -> bool {
        is_loop(statement) && length(slice::from_ref(statement)) <= self.lengths.whole
    }

    /// Code around a barrier is often long only for being tiled, and then needs its variables in
    /// registers. So there only a long loop with no barrier is divided.
    fn search(&mut self, block: &mut Block, may_divide: bool) {
        if length(block) <= self.lengths.whole {
            return;
        }
        if may_divide && !has_barrier(block) {
            self.share(block);
            self.shorten(block);
            return;
        }
        for statement in block {
            let may_divide = is_loop(statement);
            (statement.blocks_mut()).for_each(|inner| self.search(inner, may_divide));
        }
    }

    fn shorten(&mut self, block: &mut Block) {
        for statement in block.iter_mut() {
            if !self.stays_whole(statement) {
                statement.blocks_mut().for_each(|inner| self.shorten(inner));
            }
        }
        let mut left = length(block);
        while left > self.lengths.function {
            self.cut(block);
            let before = std::mem::replace(&mut left, length(block));
            if left > before / 2 {
                break;
            }
        }
    }

    /// Makes a function of each long run of statements.
    fn cut(&mut self, block: &mut Block) {
        let mut rest = std::mem::take(block).into_iter().peekable();
        while rest.peek().is_some() {
            let (mut run, mut size) = (Block::new(), 0);
            while size < self.lengths.function
                && let Some(next) = rest.next_if(|next| self.is_movable(next))
            {
                size += length(slice::from_ref(&next));
                run.push(next);
            }
            if 2 * size >= self.lengths.function {
                self.extract(slice::from_mut(&mut run), usize::MAX);
            }
            block.append(&mut run);
            block.extend(rest.next_if(|next| !self.is_movable(next)));
        }
    }
}
