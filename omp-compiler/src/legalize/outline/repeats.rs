//! Finds the code that occurs several times, such as a helper that was inlined at each call.
//!
//! Runs of statements match if a renaming turns one into the other. Constants count as names, so
//! calls with different constant arguments share a function too.

use std::collections::HashMap;
use std::mem::{Discriminant, discriminant};
use std::ops::Range;

use super::{Name, Outliner, introduced};
use crate::ir::walk::splice;
use crate::ir::{BinaryOp, Block, Constant, Handle, Label, MathFn, Operation, Statement, Type};

/// Runs are compared only if this many statements at their starts have the same shapes.
const SEED: usize = 32;
/// How often the places with one seed are searched in vain, which keeps the time linear.
const MOST_FAILURES: u32 = 4;
/// A shared function has at least this many statements for each argument and result.
const STATEMENTS_PER_ARGUMENT: usize = 3;

/// All that matters of a statement, apart from its names.
#[derive(PartialEq, Eq, Hash)]
struct Shape {
    kind: Discriminant<Statement>,
    operation: Option<Operation>,
    types: Vec<Option<Type>>,
    block_lengths: Vec<usize>,
    /// Whether a store is aligned, or a loop unrolled.
    flag: bool,
    is_volatile: bool,
    /// A divisor or an exponent, which a driver makes much faster code for.
    constant: Option<Constant>,
}

/// A statement, in a list of all in program order.
struct Node {
    shape: usize,
    names: Vec<Name>,
    /// How many of the last names it introduces.
    introduces: usize,
    /// How many statements it is, with those inside it.
    size: usize,
    is_last: bool,
    /// Whether it may be one of a run's own statements.
    is_eligible: bool,
    /// Whether a run has it already.
    is_taken: bool,
}

/// Matching runs, as ranges of nodes.
type Group = Vec<Range<usize>>;

impl Outliner<'_> {
    /// Makes a function of each group of matching runs. `block` must have no calls yet.
    pub(super) fn share(&mut self, block: &mut Block) {
        let mut nodes = Vec::new();
        self.list(block, true, &mut HashMap::new(), &mut nodes);
        let groups = self.repeats(&mut nodes);
        self.replace(block, groups);
    }

    fn list(
        &self,
        block: &Block,
        is_open: bool,
        shapes: &mut HashMap<Shape, usize>,
        nodes: &mut Vec<Node>,
    ) {
        for (position, statement) in block.iter().enumerate() {
            let (at, names, unused) = (nodes.len(), self.names(statement), shapes.len());
            nodes.push(Node {
                shape: *shapes
                    .entry(self.shape(statement, &names))
                    .or_insert(unused),
                names,
                introduces: introduced(statement).count(),
                size: 1,
                is_last: position + 1 == block.len(),
                is_eligible: false,
                is_taken: false,
            });
            let stays_whole = is_open && self.stays_whole(statement);
            for inner in statement.blocks() {
                self.list(inner, is_open && !stays_whole, shapes, nodes);
            }
            nodes[at].size = nodes.len() - at;
            nodes[at].is_eligible = is_open
                && (stays_whole || nodes[at].size <= self.lengths.function)
                && self.is_movable(statement);
        }
    }

    fn shape(&self, statement: &Statement, names: &[Name]) -> Shape {
        let mut shape = Shape {
            kind: discriminant(statement),
            operation: None,
            types: names.iter().map(|name| self.type_of(*name)).collect(),
            block_lengths: statement.blocks().map(Vec::len).collect(),
            flag: false,
            is_volatile: false,
            constant: None,
        };
        match *statement {
            Statement::Let(value) => {
                let mut operation = self.kernel.operation(value).clone();
                match operation {
                    Operation::Get(ref mut variable) => *variable = Handle::from_index(0),
                    Operation::Load { ref mut memory, .. }
                    | Operation::Atomic { ref mut memory, .. } => *memory = Handle::from_index(0),
                    Operation::Binary(BinaryOp::Div | BinaryOp::Rem, _, divisor) => {
                        shape.constant = self.kernel.as_constant(divisor);
                    }
                    Operation::Math(MathFn::Powf, ref arguments) => {
                        shape.constant = self.kernel.as_constant(arguments[1]);
                    }
                    _ => {}
                }
                operation.for_each_operand(|operand| *operand = Handle::from_index(0));
                shape.operation = Some(operation);
                shape.is_volatile = self.volatile.reads.contains(&value);
            }
            Statement::For(ref range) => {
                shape.flag = range.unroll;
                shape.is_volatile = self.volatile.counters.contains(&range.label);
            }
            Statement::Store { aligned, .. } => shape.flag = aligned,
            _ => {}
        }
        shape
    }

    /// Goes through the code in order, and gives each place the group that saves most.
    fn repeats(&self, nodes: &mut [Node]) -> Vec<Group> {
        let shapes = Vec::from_iter(nodes.iter().map(|node| node.shape));
        let seeds = shapes.windows(SEED.min(self.lengths.repeat)).enumerate();
        let mut places = HashMap::<_, (Vec<usize>, u32)>::new();
        for (at, seed) in seeds.clone().filter(|own| nodes[own.0].is_eligible) {
            places.entry(seed).or_default().0.push(at);
        }
        let mut groups = Vec::new();
        for (first, seed) in seeds {
            if nodes[first].is_eligible
                && !nodes[first].is_taken
                && let Some((places, failures @ ..MOST_FAILURES)) = places.get_mut(seed)
            {
                let later = &places[places.partition_point(|at| *at <= first)..];
                let Some(group) = self.best_group(nodes, first, later) else {
                    *failures += 1;
                    continue;
                };
                for at in group.iter().cloned().flatten() {
                    nodes[at].is_taken = true;
                }
                groups.push(group);
            }
        }
        groups
    }

    fn best_group(&self, nodes: &[Node], first: usize, later: &[usize]) -> Option<Group> {
        let (mut matches, mut next) = (Vec::new(), first + self.lengths.repeat);
        for &at in later {
            if at >= next
                && let length = self.common(nodes, [first, at])
                && length >= self.lengths.repeat
            {
                matches.push((at, length));
                next = at + self.lengths.repeat;
            }
        }
        let mut lengths = Vec::from_iter(matches.iter().map(|own| own.1));
        lengths.sort_unstable();
        lengths.dedup();
        let groups = lengths.into_iter().map(|length| {
            let starts = matches.iter().filter(|own| own.1 >= length);
            let mut starts = Vec::from_iter([first].into_iter().chain(starts.map(|own| own.0)));
            starts.dedup_by(|next, kept| *next < *kept + length);
            Group::from_iter(starts.into_iter().map(|at| at..at + length))
        });
        // A call costs about a fifth of the shortest run that is worth one.
        let call = self.lengths.repeat / 5;
        groups.max_by_key(|group| (group.len() - 1) * (group[0].len() - call))
    }

    /// How many nodes the longest matching runs have that start at these and don't overlap.
    fn common(&self, nodes: &[Node], [first, second]: [usize; 2]) -> usize {
        let (mut forward, mut backward, mut length) = (HashMap::new(), HashMap::new(), 0);
        let mut corresponds = |one: Name, other: Name, is_new: bool| {
            if let (Name::Memory(own), Name::Memory(its)) = (one, other) {
                let [own, its] = [own, its].map(|memory| &self.kernel.memories[memory]);
                let is_alike = match is_new {
                    true => (own.space, own.element) == (its.space, its.element),
                    false => one == other || forward.contains_key(&one),
                };
                if !is_alike {
                    return false;
                }
            }
            *forward.entry(one).or_insert(other) == other
                && *backward.entry(other).or_insert(one) == one
        };
        while length < self.lengths.function {
            let [one, other] = [first, second].map(|start| &nodes[start + length..]);
            let is_same = |(one, other): (&Node, &Node)| {
                let mut pairs = one.names.iter().zip(&other.names).enumerate();
                let used = one.names.len() - one.introduces;
                one.shape == other.shape
                    && !(one.is_taken || other.is_taken)
                    && pairs.all(|(at, (one, other))| corresponds(*one, *other, at >= used))
            };
            let size = one[0].size;
            let may_grow =
                one[0].is_eligible && other[0].is_eligible && first + length + size <= second;
            if !(may_grow && one[..size].iter().zip(other).all(is_same)) {
                break;
            }
            length += size;
            if one[0].is_last || other[0].is_last {
                break;
            }
        }
        length
    }

    fn replace(&mut self, block: &mut Block, groups: Vec<Group>) {
        let ends = groups.iter().flatten().map(|run| (run.start, run.end));
        let mut taker = Taker {
            ends: ends.collect(),
            runs: HashMap::new(),
            next: 0,
        };
        taker.take(block, self);
        let mut calls = HashMap::new();
        for group in groups {
            let taken = group.iter().flat_map(|run| taker.runs.remove(&run.start));
            let (labels, mut runs): (Vec<_>, Vec<_>) = taken.unzip();
            self.extract(&mut runs, group[0].len() / STATEMENTS_PER_ARGUMENT);
            calls.extend(labels.into_iter().zip(runs));
        }
        splice(block, &mut |statement, new| match statement
            .label()
            .and_then(|label| calls.remove(&label))
        {
            Some(call) => new.extend(call),
            None => new.push(statement),
        });
    }
}

/// Takes runs out of a block, and leaves an empty scope for each.
struct Taker {
    /// Where the run that starts at each node ends.
    ends: HashMap<usize, usize>,
    /// By their first nodes, each with its scope.
    runs: HashMap<usize, (Label, Block)>,
    next: usize,
}

impl Taker {
    fn take(&mut self, block: &mut Block, outliner: &mut Outliner) {
        let mut rest = std::mem::take(block).into_iter();
        while let Some(mut statement) = rest.next() {
            let start = self.next;
            let Some(&end) = self.ends.get(&start) else {
                self.next += 1;
                (statement.blocks_mut()).for_each(|inner| self.take(inner, outliner));
                block.push(statement);
                continue;
            };
            let mut run = vec![statement];
            self.next += super::length(&run);
            while self.next < end {
                run.extend(rest.next());
                self.next += super::length(&run[run.len() - 1..]);
            }
            let (label, body) = (outliner.kernel.labels.push(()), Block::new());
            self.runs.insert(start, (label, run));
            block.push(Statement::Scope { label, body });
        }
    }
}
