//! A kernel as a flat list of steps, so that a thread can stop anywhere and go on later.

use std::ops::Range;

use super::memory::{Access, Accesses, Home};
use super::quick::{self, Op, Step};
use crate::ir::{Block, Call, For, Handle, Kernel, Label, Operation, Statement, Value, Variable};

/// A position in [`Flattener::marks`].
type Mark = usize;

/// A thread keeps each lane of each value and variable in a slot of its own.
#[derive(Debug)]
pub struct Slots {
    values: Vec<Range<usize>>,
    variables: Vec<Range<usize>>,
    count: usize,
}

impl Slots {
    fn new(kernel: &Kernel) -> Self {
        let mut count = 0;
        let values = (kernel.values.iter())
            .map(|(_, definition)| allot(&mut count, definition.ty.lanes))
            .collect();
        let variables = (kernel.variables.iter())
            .map(|(_, ty)| allot(&mut count, ty.lanes))
            .collect();
        Self {
            values,
            variables,
            count,
        }
    }

    pub fn of(&self, value: Value) -> Range<usize> {
        self.values[value.index()].clone()
    }

    pub fn of_variable(&self, variable: Variable) -> Range<usize> {
        self.variables[variable.index()].clone()
    }
}

pub fn allot(used: &mut usize, count: u32) -> Range<usize> {
    let start = *used;
    *used += count as usize;
    start..*used
}

/// A valid kernel, ready to be run many times.
#[derive(Debug)]
pub struct Program {
    pub(super) kernel: Kernel,
    pub(super) slots: Slots,
    pub(super) steps: Box<[Step]>,
    /// What each step does, if it holds no block and doesn't jump.
    pub(super) statements: Vec<Option<Statement>>,
    pub(super) accesses: Box<[Access]>,
    pub(super) homes: Vec<Home>,
    pub(super) local_bytes: usize,
    pub(super) private_bytes: usize,
    /// Each list of shared loops that some code is inside, outermost first. The first is empty.
    pub(super) nests: Vec<Vec<SharedLoop>>,
}

/// One place where a thread gives the index of a shared loop its values.
#[derive(Clone, Copy, Debug)]
pub struct SharedLoop {
    pub index: Value,
    /// Whether its iterations may run at once, although one thread runs them all here.
    pub is_concurrent: bool,
    /// The position in [`Program::nests`] of the list that it ends.
    pub nest: usize,
}

impl Program {
    pub(super) fn flatten(kernel: Kernel, is_watched: bool) -> Self {
        let slots = Slots::new(&kernel);
        let mut flattener = Flattener {
            kernel: &kernel,
            slots: &slots,
            steps: Vec::new(),
            statements: Vec::new(),
            marks: Vec::new(),
            exits: vec![(0, 0); kernel.labels.len()],
            accesses: Accesses::new(&kernel),
            nests: vec![Vec::new()],
            nest: 0,
        };
        flattener.block(&kernel.body);
        flattener.push(Step::of(Op::General), None);
        for step in flattener.steps.iter_mut().filter(|step| step.op.jumps()) {
            step.to = flattener.marks[step.to];
        }
        Self {
            steps: flattener.steps.into(),
            statements: flattener.statements,
            homes: flattener.accesses.homes.clone(),
            local_bytes: flattener.accesses.local_bytes,
            private_bytes: flattener.accesses.private_bytes,
            accesses: flattener.accesses.finish(is_watched),
            nests: flattener.nests,
            slots,
            kernel,
        }
    }

    /// A new thread's slots, with the constants and parameters filled in.
    pub(super) fn initial_slots(&self, parameters: &[u128]) -> Box<[u128]> {
        // Every step reads its operands' slots, even one that has no operands.
        let mut slots = vec![0; self.slots.count.max(1)];
        for (value, definition) in self.kernel.values.iter() {
            let bits = match definition.operation {
                Operation::Constant(constant) => constant.bits(),
                Operation::Parameter(position) => parameters.get(position).copied().unwrap_or(0),
                _ => continue,
            };
            slots[self.slots.of(value)].fill(bits);
        }
        slots.into()
    }
}

struct Flattener<'a> {
    kernel: &'a Kernel,
    slots: &'a Slots,
    steps: Vec<Step>,
    statements: Vec<Option<Statement>>,
    /// The step that each mark stands for.
    marks: Vec<usize>,
    /// Where `Continue` and `Break` go, for each label.
    exits: Vec<(Mark, Mark)>,
    accesses: Accesses<'a>,
    nests: Vec<Vec<SharedLoop>>,
    /// The one that is around the statement in hand.
    nest: usize,
}

impl Flattener<'_> {
    fn push(&mut self, step: Step, statement: Option<&Statement>) {
        self.steps.push(step);
        self.statements.push(statement.cloned());
    }

    /// A step with a mark, a nest or an access for its only operand.
    fn push_to(&mut self, op: Op, to: usize) {
        self.push(Step { to, ..Step::of(op) }, None);
    }

    /// A mark at the next step, until it is placed elsewhere.
    fn mark(&mut self) -> Mark {
        self.marks.push(self.steps.len());
        self.marks.len() - 1
    }

    fn place(&mut self, mark: Mark) {
        self.marks[mark] = self.steps.len();
    }

    fn open(&mut self, label: Label) -> (Mark, Mark) {
        self.exits[label.index()] = (self.mark(), self.mark());
        self.exits[label.index()]
    }

    fn block(&mut self, block: &Block) {
        let outer = self.nest;
        block.iter().for_each(|statement| self.statement(statement));
        self.nest = outer;
    }

    fn statement(&mut self, statement: &Statement) {
        match statement {
            Statement::If {
                condition,
                then,
                otherwise,
            } => self.branch(*condition, then, otherwise),
            Statement::For(range) => self.counted_loop(range),
            Statement::Loop { label, body } | Statement::Scope { label, body } => {
                let (start, end) = self.open(*label);
                self.block(body);
                if matches!(statement, Statement::Loop { .. }) {
                    self.push_to(Op::Jump, start);
                }
                self.place(end);
            }
            Statement::Call(call) => self.call(call),
            Statement::Continue(label) => self.push_to(Op::Jump, self.exits[label.index()].0),
            Statement::Break(label) => self.push_to(Op::Jump, self.exits[label.index()].1),
            _ => self.plain(statement),
        }
    }

    /// No function is inside itself, so each call can have a copy of its steps, on the same slots.
    fn call(&mut self, call: &Call) {
        let (function, slots) = (&self.kernel.functions[call.function], self.slots);
        for (parameter, argument) in function.parameters.iter().zip(&call.arguments) {
            self.plain(&Statement::Set(*parameter, *argument));
        }
        (function.zeroed()).for_each(|result| self.plain(&Statement::Declare(result)));
        self.block(&function.body);
        for (outer, inner) in call.results.iter().zip(&function.results) {
            for (to, from) in slots.of_variable(*outer).zip(slots.of_variable(*inner)) {
                self.push(Step::copy(to, from), None);
            }
        }
    }

    fn plain(&mut self, statement: &Statement) {
        let loops = &self.nests[self.nest];
        let step = match self.accesses.add(statement, self.slots, loops) {
            Some(to) => Step {
                to,
                ..Step::of(Op::Access)
            },
            None => quick::translate(self.kernel, self.slots, statement),
        };
        self.push(step, Some(statement));
        let Statement::Let(value) = *statement else {
            return;
        };
        if self.enter(value) {
            self.push_to(Op::Iterate, self.nest);
        }
        if let Some(site) = self.kernel.notes.votes.get(&value) {
            let vote = Step {
                to: site.index(),
                left: self.slots.of(value).start,
                third: self.nest,
                ..Step::of(Op::Vote)
            };
            self.push(vote, None);
        }
    }

    /// Goes into a new nest, if `index` is a shared loop's.
    fn enter(&mut self, index: Value) -> bool {
        let Some(&is_concurrent) = self.kernel.notes.indices.get(&index) else {
            return false;
        };
        let mut loops = self.nests[self.nest].clone();
        self.nest = self.nests.len();
        loops.push(SharedLoop {
            index,
            is_concurrent,
            nest: self.nest,
        });
        self.nests.push(loops);
        true
    }

    fn branch(&mut self, condition: Value, then: &Block, otherwise: &Block) {
        let (second, end) = (self.mark(), self.mark());
        let test = Step {
            to: second,
            left: self.slots.of(condition).start,
            ..Step::of(Op::JumpUnless)
        };
        self.push(test, None);
        self.block(then);
        if !otherwise.is_empty() {
            self.push_to(Op::Jump, end);
        }
        self.place(second);
        self.block(otherwise);
        self.place(end);
    }

    fn counted_loop(&mut self, range: &For) {
        let scalar = self.kernel.type_of(range.index).scalar;
        let [index, start, right] =
            [range.index, range.start, range.end].map(|value| self.slots.of(value).start);
        let counting = |op, to| Step {
            to,
            left: index,
            right,
            ..Step::typed(op, scalar, scalar)
        };
        let outer = self.nest;
        let is_shared = self.enter(range.index);
        if is_shared {
            self.push_to(Op::OpenLoop, self.nest);
        }
        let (next, end) = self.open(range.label);
        self.push(Step::copy(index, start), None);
        self.push(counting(Op::JumpUnlessLess, end), None);
        let body = self.mark();
        if is_shared {
            self.push_to(Op::Iterate, self.nest);
        }
        self.block(&range.body);
        self.place(next);
        self.push(counting(Op::CountAndJump, body), None);
        self.place(end);
        self.nest = outer;
    }
}
