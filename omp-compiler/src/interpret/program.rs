//! A kernel as a flat list of steps, so that a thread can stop anywhere and go on later.

use std::ops::Range;

use crate::ir::{
    Block, Constant, For, Handle, Kernel, Label, Memory, Operation, Space, Statement, Value,
    Variable,
};

#[derive(Clone, Copy)]
pub enum Step<'a> {
    /// A statement that holds no block and doesn't jump.
    Plain(&'a Statement),
    Jump(Mark),
    JumpUnless(Value, Mark),
    StartLoop(&'a For),
    /// Jumps once the index has reached the end.
    TestLoop(&'a For, Mark),
    AdvanceLoop(&'a For),
}

/// A position in [`Program::marks`].
pub type Mark = usize;

/// Where a memory's bytes are.
#[derive(Clone)]
pub enum Home {
    Buffer(usize),
    Local(Range<usize>),
    Private(Range<usize>),
}

/// A thread keeps each lane of each value and variable in a slot of its own.
pub struct Program<'a> {
    pub kernel: &'a Kernel,
    pub steps: Vec<Step<'a>>,
    /// The step that each mark stands for.
    pub marks: Vec<usize>,
    /// A new thread's slots, with the constants and parameters filled in.
    pub initial_slots: Vec<u128>,
    pub local_bytes: usize,
    pub private_bytes: usize,
    value_slots: Vec<Range<usize>>,
    variable_slots: Vec<Range<usize>>,
    homes: Vec<Home>,
    /// Where `Continue` and `Break` go, for each label.
    exits: Vec<(Mark, Mark)>,
}

fn allot(used: &mut usize, count: u32) -> Range<usize> {
    let start = *used;
    *used += count as usize;
    start..*used
}

impl<'a> Program<'a> {
    pub fn new(kernel: &'a Kernel, parameters: &[Constant]) -> Self {
        let (mut slots, mut buffers, mut local_bytes, mut private_bytes) = (0, 0, 0, 0);
        let value_slots: Vec<_> = (kernel.values.iter())
            .map(|(_, definition)| allot(&mut slots, definition.ty.lanes))
            .collect();
        let variable_slots = (kernel.variables.iter())
            .map(|(_, ty)| allot(&mut slots, ty.lanes))
            .collect();
        let homes = (kernel.memories.iter())
            .map(|(_, info)| match info.space {
                Space::Global { .. } => Home::Buffer(allot(&mut buffers, 1).start),
                Space::Local { bytes } => Home::Local(allot(&mut local_bytes, bytes)),
                Space::Private { bytes } => Home::Private(allot(&mut private_bytes, bytes)),
            })
            .collect();
        let mut initial_slots = vec![0; slots];
        for ((_, definition), slots) in kernel.values.iter().zip(&value_slots) {
            let known = match &definition.operation {
                Operation::Constant(constant) => Some(constant),
                Operation::Parameter(position) => parameters.get(*position),
                _ => None,
            };
            initial_slots[slots.clone()].fill(known.map_or(0, |constant| constant.bits()));
        }
        let mut program = Self {
            kernel,
            steps: Vec::new(),
            marks: Vec::new(),
            initial_slots,
            local_bytes,
            private_bytes,
            value_slots,
            variable_slots,
            homes,
            exits: vec![(0, 0); kernel.labels.len()],
        };
        program.flatten(&kernel.body);
        program
    }

    pub fn slots(&self, value: Value) -> Range<usize> {
        self.value_slots[value.index()].clone()
    }

    pub fn variable_slots(&self, variable: Variable) -> Range<usize> {
        self.variable_slots[variable.index()].clone()
    }

    pub fn home(&self, memory: Memory) -> Home {
        self.homes[memory.index()].clone()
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

    fn flatten(&mut self, block: &'a Block) {
        for statement in block {
            match statement {
                Statement::If {
                    condition,
                    then,
                    otherwise,
                } => {
                    let (second, end) = (self.mark(), self.mark());
                    self.steps.push(Step::JumpUnless(*condition, second));
                    self.flatten(then);
                    self.steps.push(Step::Jump(end));
                    self.place(second);
                    self.flatten(otherwise);
                    self.place(end);
                }
                Statement::For(range) => {
                    self.steps.push(Step::StartLoop(range));
                    let (test, (next, end)) = (self.mark(), self.open(range.label));
                    self.steps.push(Step::TestLoop(range, end));
                    self.flatten(&range.body);
                    self.place(next);
                    self.steps
                        .extend([Step::AdvanceLoop(range), Step::Jump(test)]);
                    self.place(end);
                }
                Statement::Loop { label, body } | Statement::Scope { label, body } => {
                    let (start, end) = self.open(*label);
                    self.flatten(body);
                    if matches!(statement, Statement::Loop { .. }) {
                        self.steps.push(Step::Jump(start));
                    }
                    self.place(end);
                }
                Statement::Continue(label) => {
                    self.steps.push(Step::Jump(self.exits[label.index()].0));
                }
                Statement::Break(label) => {
                    self.steps.push(Step::Jump(self.exits[label.index()].1));
                }
                _ => self.steps.push(Step::Plain(statement)),
            }
        }
    }
}
