//! The def-use graph of a block: what uses each value, and what reads and writes each place.
//!
//! Statements go by their positions in program order.

use std::cell::OnceCell;
use std::collections::{BTreeMap, HashMap};
use std::iter;
use std::ops::Range;

use super::{Place, Storage};
use crate::Region;
use crate::analysis::parts::unbroken;
use crate::ir::structure::{inputs, is_loop};
use crate::ir::{
    BinaryOp, For, Kernel, Label, Memory, Operation, Scalar, SiteId, Statement, Value,
};

pub struct Graph<'a> {
    pub(super) kernel: &'a Kernel,
    /// The loop whose body the block is, if it is one.
    pub(super) along: Option<Label>,
    /// The memories whose bytes are all `bool`s.
    pub(super) bools: Vec<Memory>,
    pub(super) nodes: Vec<Node<'a>>,
    blocks: Vec<Range<usize>>,
    /// A position for each use, other than to check for overflow.
    users: HashMap<Value, Vec<usize>>,
    /// The overflow checks, by the first operand of what each checks.
    checks: HashMap<Value, Vec<usize>>,
    pub(super) accesses: BTreeMap<Storage, Accesses>,
    /// The first value that is sure to equal each. Most questions don't need it.
    numbers: OnceCell<HashMap<Value, Value>>,
}

pub(super) struct Node<'a> {
    pub statement: &'a Statement,
    /// The position after all that is inside it.
    pub end: usize,
    /// The innermost loop around it.
    pub repeat: Option<usize>,
    block: usize,
}

#[derive(Default)]
pub(super) struct Accesses {
    pub declaration: Option<usize>,
    /// Only those whose values are used. A copy of a struct loads every field.
    pub reads: Vec<usize>,
    /// With the atomics.
    pub writes: Vec<usize>,
    /// The reads of a variable that have no one [`Graph::source`].
    pub merges: Vec<usize>,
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
            users: HashMap::new(),
            checks: HashMap::new(),
            accesses: BTreeMap::new(),
            numbers: OnceCell::new(),
        };
        graph.add_block(block, None);
        for at in 0..graph.nodes.len() {
            let Some((place, value, writes)) = graph.access(at) else {
                continue;
            };
            let is_read = !writes && !graph.users(value).is_empty();
            let is_merge =
                is_read && matches!(place, Place::Variable(_)) && graph.source(at).is_none();
            let own = graph.accesses.entry(place.storage()).or_default();
            own.reads.extend(is_read.then_some(at));
            own.merges.extend(is_merge.then_some(at));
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
            });
            self.note(at);
            let inner = is_loop(statement).then_some(at).or(repeat);
            statement
                .blocks()
                .for_each(|own| self.add_block(own, inner));
            self.nodes[at].end = self.nodes.len();
        }
    }

    fn note(&mut self, at: usize) {
        let (kernel, statement) = (self.kernel, self.nodes[at].statement);
        let mut declare =
            |storage| self.accesses.entry(storage).or_default().declaration = Some(at);
        match *statement {
            Statement::Declare(variable) => declare(Storage::Variable(variable)),
            Statement::Reserve(memory) => declare(Storage::Memory(memory)),
            Statement::Check { condition, .. }
                if let Operation::Fits(_, left, _) = *kernel.operation(condition) =>
            {
                self.checks.entry(left).or_default().push(at)
            }
            _ => {}
        }
        if let Some((place, _, true)) = self.access(at) {
            (self.accesses.entry(place.storage()).or_default().writes).push(at);
        }
        let used = match statement {
            Statement::Let(value) if matches!(kernel.operation(*value), Operation::Fits(..)) => {
                return;
            }
            Statement::Let(value) => kernel.operation(*value).operands(),
            _ => inputs(statement),
        };
        for value in used {
            self.users.entry(value).or_default().push(at);
        }
    }

    /// The place that a statement touches, the value that it gives or takes, and whether it writes.
    pub(super) fn access(&self, at: usize) -> Option<(Place, Value, bool)> {
        Place::touched(self.kernel, self.nodes[at].statement)
    }

    pub(super) fn users(&self, value: Value) -> &[usize] {
        self.users.get(&value).map_or(&[], Vec::as_slice)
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

    /// Whether two statements are in the same block.
    pub(super) fn are_together(&self, one: usize, other: usize) -> bool {
        self.nodes[one].block == self.nodes[other].block
    }

    /// The first overflow check whose left operand is `left`, of those that pass `test`.
    pub(super) fn check(
        &self,
        left: Value,
        test: impl Fn(usize, BinaryOp, Value) -> bool,
    ) -> Option<(Value, SiteId)> {
        let mut checks = self.checks.get(&left)?.iter();
        checks.find_map(|at| match *self.nodes[*at].statement {
            Statement::Check {
                condition, site, ..
            } if let Operation::Fits(op, _, right) = *self.kernel.operation(condition) => {
                test(*at, op, right).then_some((condition, site))
            }
            _ => None,
        })
    }

    /// The one assignment that a read of a variable can see, if there is only one.
    pub(super) fn source(&self, read: usize) -> Option<usize> {
        let writes = &self.accesses.get(&self.access(read)?.0.storage())?.writes;
        let (before, after) = writes.split_at(writes.partition_point(|at| *at < read));
        let last = *before.last()?;
        let entered = self.loops(read).take_while(|repeat| *repeat > last).last();
        let comes_round =
            (entered.zip(after.first())).is_some_and(|(own, next)| *next < self.nodes[own].end);
        (self.dominates(last, read) && !comes_round).then_some(last)
    }

    /// What `value` is a copy of, through any variables.
    pub fn origin(&self, value: Value) -> Value {
        let Operation::Get(variable) = *self.kernel.operation(value) else {
            return value;
        };
        let reads = self.accesses.get(&Storage::Variable(variable));
        let mut reads = reads.into_iter().flat_map(|own| &own.reads);
        let read = reads.find(|at| *self.nodes[**at].statement == Statement::Let(value));
        let set = read.and_then(|at| self.access(self.source(*at)?));
        set.map_or(value, |(_, source, _)| self.origin(source))
    }

    /// Whether two values are sure to be equal where the later is computed.
    pub fn are_equal(&self, one: Value, other: Value) -> bool {
        one == other || self.number(one) == self.number(other)
    }

    fn number(&self, value: Value) -> Value {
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
        let writes = &self.accesses[&storage].writes;
        let is_written =
            |repeat: &usize| !within(writes, *repeat..self.nodes[*repeat].end).is_empty();
        Some((
            within(writes, 0..read).len(),
            self.loops(read).find(is_written),
        ))
    }
}
