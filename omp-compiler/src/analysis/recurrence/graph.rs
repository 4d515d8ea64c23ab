//! The def-use graph of a block: what uses each value, and what reads and writes each place.
//!
//! Statements go by their positions in program order.

use std::cell::OnceCell;
use std::collections::HashMap;
use std::iter;
use std::ops::Range;

use super::{Place, Storage};
use crate::Region;
use crate::analysis::parts::unbroken;
use crate::ir::structure::{is_loop, operands};
use crate::ir::{For, Handle, Kernel, Label, Memory, Operation, Scalar, SiteId, Statement, Value};

pub struct Graph<'a> {
    pub(super) kernel: &'a Kernel,
    /// The loop whose body the block is, if it is one.
    pub(super) along: Option<Label>,
    /// The memories whose bytes are all `bool`s.
    pub(super) bools: Vec<Memory>,
    pub(super) nodes: Vec<Node<'a>>,
    blocks: Vec<Range<usize>>,
    /// Each use of a value, other than to check for overflow: its position, and the value's use
    /// before it. These lists and the slots go by handle, since hashing would double the time.
    uses: Vec<(usize, usize)>,
    last_uses: Vec<usize>,
    /// The overflow checks by their left operands: each one's position, condition and site.
    checks: HashMap<Value, Vec<(usize, Value, SiteId)>>,
    /// The first is that of what the block never touches.
    pub(super) accesses: Vec<Accesses>,
    slots: Vec<usize>,
    /// The first value that is sure to equal each. Most questions don't need it.
    numbers: OnceCell<HashMap<Value, Value>>,
}

pub(super) struct Node<'a> {
    pub statement: &'a Statement,
    /// The position after all that is inside it.
    pub end: usize,
    /// The innermost loop around it.
    pub repeat: Option<usize>,
    pub block: usize,
    access: Option<(Place, Value, bool)>,
}

#[derive(Default)]
pub(super) struct Accesses {
    pub declaration: Option<usize>,
    /// Only those whose values are used. A copy of a struct loads every field.
    pub reads: Vec<usize>,
    /// With the atomics.
    pub writes: Vec<usize>,
    /// Without those that put back what was just read, as the host's form of a region does at each index.
    pub changes: Vec<usize>,
    merges: OnceCell<Vec<usize>>,
}

/// The `positions` that lie in `range`.
pub(super) fn within(positions: &[usize], range: Range<usize>) -> &[usize] {
    let [start, end] = [range.start, range.end].map(|at| positions.partition_point(|p| *p < at));
    &positions[start..end.max(start)]
}

impl<'a> Graph<'a> {
    pub fn new(kernel: &'a Kernel, block: &'a [Statement]) -> Self {
        let mut graph = Self {
            kernel,
            along: None,
            bools: Vec::new(),
            nodes: Vec::new(),
            blocks: Vec::new(),
            uses: vec![(0, 0)],
            last_uses: vec![0; kernel.values.len()],
            checks: HashMap::new(),
            accesses: vec![Accesses::default()],
            slots: vec![0; kernel.variables.len() + kernel.memories.len()],
            numbers: OnceCell::new(),
        };
        graph.add_block(block, None);
        for own in &mut graph.accesses {
            let value = |at: usize| graph.nodes[at].access.expect("it reads").1;
            (own.reads).retain(|at| graph.last_uses[value(*at).index()] > 0);
        }
        graph
    }

    pub fn of_loop(kernel: &'a Kernel, range: &'a For) -> Self {
        Self {
            along: Some(range.label),
            ..Self::new(kernel, &range.body)
        }
    }

    /// Of the whole region, whose captures say which bytes are `bool`s.
    pub fn of_region(region: &'a Region) -> Self {
        let numbers = region.teamwork.clauses.numbers.iter();
        let bools = numbers.filter(|(_, number)| **number == Some(Scalar::Bool));
        Self {
            bools: bools.map(|(memory, _)| *memory).collect(),
            ..Self::new(&region.kernel, &region.kernel.body)
        }
    }

    fn add_block(&mut self, statements: &'a [Statement], repeat: Option<usize>) {
        let (block, start) = (self.blocks.len(), self.nodes.len());
        self.blocks.push(start..start);
        self.add(statements, block, repeat);
        self.blocks[block].end = self.nodes.len();
    }

    fn add(&mut self, statements: &'a [Statement], block: usize, repeat: Option<usize>) {
        for statement in statements {
            if let Some(body) = unbroken(statement) {
                self.add(body, block, repeat);
                continue;
            }
            let at = self.nodes.len();
            self.nodes.push(Node {
                statement,
                end: at,
                repeat,
                block,
                access: Place::touched(self.kernel, statement),
            });
            self.note(at);
            let inner = is_loop(statement).then_some(at).or(repeat);
            (statement.blocks()).for_each(|own| self.add_block(own, inner));
            self.nodes[at].end = self.nodes.len();
        }
    }

    fn note(&mut self, at: usize) {
        let (kernel, statement) = (self.kernel, self.nodes[at].statement);
        let mut declare = |storage| self.entry(storage).declaration = Some(at);
        match *statement {
            Statement::Declare(variable) => declare(Storage::Variable(variable)),
            Statement::Reserve(memory) => declare(Storage::Memory(memory)),
            Statement::Let(own) if matches!(kernel.operation(own), Operation::Fits(..)) => return,
            Statement::Check {
                condition, site, ..
            } if let Operation::Fits(_, left, _) = *kernel.operation(condition) => {
                (self.checks.entry(left).or_default()).push((at, condition, site))
            }
            _ => {}
        }
        match self.access(at) {
            Some((place, _, true)) => {
                let change = (!self.puts_back(at)).then_some(at);
                let own = self.entry(place.storage());
                own.writes.push(at);
                own.changes.extend(change);
            }
            Some((place, _, false)) => self.entry(place.storage()).reads.push(at),
            None => {}
        }
        for value in operands(kernel, statement) {
            let before = std::mem::replace(&mut self.last_uses[value.index()], self.uses.len());
            self.uses.push((at, before));
        }
    }

    fn slot(&self, storage: Storage) -> usize {
        match storage {
            Storage::Variable(variable) => variable.index(),
            Storage::Memory(memory) => self.kernel.variables.len() + memory.index(),
        }
    }

    fn entry(&mut self, storage: Storage) -> &mut Accesses {
        let slot = self.slot(storage);
        if self.slots[slot] == 0 {
            self.slots[slot] = self.accesses.len();
            self.accesses.push(Accesses::default());
        }
        &mut self.accesses[self.slots[slot]]
    }

    pub(super) fn accesses(&self, storage: Storage) -> &Accesses {
        &self.accesses[self.slots[self.slot(storage)]]
    }

    /// The reads of a variable that have no one [`Self::source`].
    pub(super) fn merges<'s>(&self, variable: &'s Accesses) -> &'s [usize] {
        let reads = variable.reads.iter().copied();
        (variable.merges).get_or_init(|| reads.filter(|at| self.source(*at).is_none()).collect())
    }

    /// The place that a statement touches, the value that it gives or takes, and whether it writes.
    pub(super) fn access(&self, at: usize) -> Option<(Place, Value, bool)> {
        self.nodes[at].access
    }

    pub(super) fn place(&self, access: usize) -> Place {
        self.access(access).expect("it is an access").0
    }

    pub(super) fn value(&self, access: usize) -> Value {
        self.access(access).expect("it is an access").1
    }

    fn puts_back(&self, latest: usize) -> bool {
        let (place, value) = (self.place(latest), self.value(latest));
        let own = self.accesses(place.storage());
        own.reads.last().is_some_and(|read| {
            (self.place(*read), self.value(*read)) == (place, value)
                && self.nodes[*read].block == self.nodes[latest].block
                && own.changes.last() < Some(read)
        })
    }

    /// The position of a `Get` or a `Load`.
    pub(super) fn read(&self, value: Value) -> Option<usize> {
        let (place, ..) = Place::touched(self.kernel, &Statement::Let(value))?;
        let mut reads = self.accesses(place.storage()).reads.iter().copied();
        reads.find(|at| self.value(*at) == value)
    }

    pub(super) fn users(&self, value: Value) -> impl Iterator<Item = usize> {
        let before = |own: &usize| Some(self.uses[*own].1);
        let links = iter::successors(Some(self.last_uses[value.index()]), before);
        links.take_while(|own| *own > 0).map(|own| self.uses[own].0)
    }

    /// The label of the loop at this position.
    pub(super) fn label(&self, repeat: usize) -> Label {
        match *self.nodes[repeat].statement {
            Statement::For(For { label, .. }) | Statement::Loop { label, .. } => label,
            _ => unreachable!("only a loop repeats"),
        }
    }

    /// The loops around a statement, innermost first.
    pub(super) fn loops(&self, at: usize) -> impl Iterator<Item = usize> {
        iter::successors(self.nodes[at].repeat, |inner| self.nodes[*inner].repeat)
    }

    /// Whether every way to `later` passes `earlier`.
    pub(super) fn dominates(&self, earlier: usize, later: usize) -> bool {
        (earlier..self.blocks[self.nodes[earlier].block].end).contains(&later)
    }

    pub(super) fn checks(&self, left: Value) -> &[(usize, Value, SiteId)] {
        self.checks.get(&left).map_or(&[], Vec::as_slice)
    }

    /// The one assignment that a read of a variable can see, if there is only one.
    pub(super) fn source(&self, read: usize) -> Option<usize> {
        let writes = &self.accesses(self.place(read).storage()).writes;
        let (before, after) = writes.split_at(writes.partition_point(|at| *at < read));
        let last = *before.last()?;
        let entered = self.loops(read).take_while(|repeat| *repeat > last).last();
        let comes_round =
            (entered.zip(after.first())).is_some_and(|(own, next)| *next < self.nodes[own].end);
        (self.dominates(last, read) && !comes_round).then_some(last)
    }

    /// What `value` is a copy of, through any variables.
    pub fn origin(&self, value: Value) -> Value {
        let is_copy = matches!(self.kernel.operation(value), Operation::Get(_));
        let set = is_copy.then(|| self.source(self.read(value)?)).flatten();
        set.map_or(value, |set| self.origin(self.value(set)))
    }

    /// Whether two values are sure to be equal where the later is computed.
    pub fn are_equal(&self, one: Value, other: Value) -> bool {
        let kind = |value| std::mem::discriminant(self.kernel.operation(value));
        one == other || kind(one) == kind(other) && self.number(one) == self.number(other)
    }

    pub fn number(&self, value: Value) -> Value {
        let numbers = self.numbers.get_or_init(|| self.number_values());
        numbers.get(&value).copied().unwrap_or(value)
    }

    fn number_values(&self) -> HashMap<Value, Value> {
        let (mut numbers, mut known) = (HashMap::new(), HashMap::new());
        for (at, node) in self.nodes.iter().enumerate() {
            let Statement::Let(value) = *node.statement else {
                continue;
            };
            let mut operation = self.kernel.operation(value).clone();
            let version = match self.access(at) {
                Some((place, _, false)) => self.version(place.storage(), at),
                _ if operation.is_pure() => None,
                _ => continue,
            };
            operation.for_each_operand(|own| *own = numbers.get(own).copied().unwrap_or(*own));
            let key = (self.kernel.type_of(value), operation, version);
            numbers.insert(value, *known.entry(key).or_insert(value));
        }
        numbers
    }

    /// The same for two reads between which nothing can write `storage`.
    fn version(&self, storage: Storage, read: usize) -> Option<(usize, Option<usize>)> {
        let writes = &self.accesses(storage).changes;
        let is_written = |at: &usize| !within(writes, *at..self.nodes[*at].end).is_empty();
        let repeat = self.loops(read).find(is_written);
        Some((within(writes, 0..read).len(), repeat))
    }
}
