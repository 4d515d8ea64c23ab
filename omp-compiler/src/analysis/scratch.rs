//! Proves that each iteration writes a variable before it reads it, so that it may have its own.

use std::collections::{HashMap, HashSet};

use super::recurrence::Place;
use crate::ir::structure::{self, exits, walk};
use crate::ir::{BinaryOp, For, Handle, Kernel, Memory, Operation, Statement, Value, Variable};

/// The most cells that are listed one by one.
const MAX_CELLS: i128 = 1 << 16;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Holder {
    Variable(Variable),
    /// With how many scalars it has.
    Array(Memory, usize),
    /// With the bytes and the scalars of an element.
    Slice(Memory, [usize; 2]),
}

#[derive(Clone, Copy, PartialEq)]
pub enum Usage {
    ReadOnly,
    /// An iteration may read what an earlier one wrote.
    Carried,
    /// Every iteration writes all of it.
    Overwritten,
    /// Every iteration writes the same part.
    Steady,
    /// An iteration may leave alone what an earlier one wrote.
    Conditional,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
enum Atom {
    Value(Value),
    /// Each index of a loop with these bounds.
    Span(Value, Value),
}

#[derive(Clone, PartialEq, Eq, Hash)]
enum Part {
    Whole,
    /// At the byte that is the sum of these multiples and this constant.
    At(Vec<(Atom, i128)>, i128),
}

type Written = HashSet<Part>;

struct Scan<'a> {
    kernel: &'a Kernel,
    holder: Holder,
    /// Whether a slice has no more elements than this.
    reaches_end: &'a dyn Fn(Value) -> bool,
    uses: HashMap<Value, usize>,
    loops: Vec<&'a For>,
    /// Each jump whose target has not been reached, and what is written by then.
    jumps: Vec<(&'a Statement, Written)>,
    /// With the loops around each.
    stores: Vec<(Part, Vec<&'a For>)>,
    is_exposed: bool,
}

/// `nest` has the loops that a directive covers, and `construct` all the code under it.
pub fn usage(
    kernel: &Kernel,
    construct: &[Statement],
    nest: &[&For],
    (holder, reaches_end): (Holder, &dyn Fn(Value) -> bool),
) -> Usage {
    let innermost = nest[nest.len() - 1];
    let mut scan = Scan {
        kernel,
        holder,
        reaches_end,
        uses: structure::uses(kernel, construct),
        loops: Vec::new(),
        jumps: Vec::new(),
        stores: Vec::new(),
        is_exposed: false,
    };
    let [all, inside] = [construct, &innermost.body].map(|block| {
        let mut count = 0;
        walk(block, |one| {
            count += usize::from(scan.access(one).is_some())
        });
        count
    });
    let end = scan.block(&innermost.body, Written::new());
    let mut written = scan.meet(end, |_| true).unwrap_or_default();
    let is_fixed = |value: Value| is_invariant(kernel, nest[0], value);
    written.retain(|part| values_of(part).all(is_fixed));
    let is_perfect = |pair: &[&For]| {
        let (last, before) = pair[0].body.split_last().expect("a loop is inside");
        matches!(last, Statement::For(inner) if inner.label == pair[1].label)
            && exits(before).is_empty()
            && is_fixed(pair[1].start)
            && is_fixed(pair[1].end)
    };
    let has_last = nest.windows(2).all(is_perfect) && !structure::breaks_out(innermost);
    let is_rewritten = |(part, loops): &(Part, Vec<&For>)| scan.covers(&written, part, loops);
    match () {
        () if all != inside => Usage::Carried,
        () if scan.stores.is_empty() => Usage::ReadOnly,
        () if scan.is_exposed => Usage::Carried,
        () if has_last && written.contains(&Part::Whole) => Usage::Overwritten,
        () if has_last && scan.stores.iter().all(is_rewritten) => Usage::Steady,
        () => Usage::Conditional,
    }
}

fn is_invariant(kernel: &Kernel, range: &For, value: Value) -> bool {
    let operation = kernel.operation(value);
    value.index() < range.index.index()
        || operation.is_pure()
            && !matches!(operation, Operation::LoopIndex(_) | Operation::Builtin(_))
            && (operation.operands().iter()).all(|own| is_invariant(kernel, range, *own))
}

fn values_of(part: &Part) -> impl Iterator<Item = Value> {
    let atoms = match part {
        Part::Whole => &[][..],
        Part::At(atoms, _) => atoms,
    };
    atoms.iter().flat_map(|(atom, _)| match *atom {
        Atom::Value(value) => [value; 2],
        Atom::Span(start, end) => [start, end],
    })
}

impl<'a> Scan<'a> {
    fn integer(&self, value: Value) -> Option<i128> {
        Some(self.kernel.as_constant(value)?.as_integer())
    }

    fn add_index(&self, index: Value, factor: i128, atoms: &mut Vec<(Atom, i128)>) -> i128 {
        match *self.kernel.operation(index) {
            Operation::Constant(known) => factor.wrapping_mul(known.as_integer()),
            Operation::Binary(BinaryOp::Add, left, right) if atoms.len() < 8 && left != right => {
                let first = self.add_index(left, factor, atoms);
                first.wrapping_add(self.add_index(right, factor, atoms))
            }
            Operation::Binary(BinaryOp::Mul, left, right) if let Some(by) = self.integer(right) => {
                self.add_index(left, factor.wrapping_mul(by), atoms)
            }
            _ => {
                atoms.push((Atom::Value(index), factor));
                0
            }
        }
    }

    /// Whether the store puts back what was loaded, as the host's form of a region does at each index.
    fn is_idle(&self, memory: Memory, at: Value, value: Value) -> bool {
        matches!(*self.kernel.operation(value), Operation::Load { memory: from, index, .. } if (from, index) == (memory, at))
            && self.uses[&value] == 1
    }

    /// What the statement reads or, with the flag, writes.
    fn access(&self, statement: &Statement) -> Option<(Part, bool)> {
        let at = |index, value: Value| {
            let (mut atoms, bytes) = (Vec::new(), self.kernel.type_of(value).bytes());
            let constant = self.add_index(index, bytes.into(), &mut atoms);
            atoms.sort_unstable();
            Part::At(atoms, constant)
        };
        let only = Part::At(Vec::new(), 0);
        let (place, value, writes) = Place::touched(self.kernel, statement)?;
        let part = match (place, self.holder) {
            (Place::Variable(variable), Holder::Variable(own)) if variable == own => only,
            (Place::Element(memory, index, _), Holder::Array(own, _) | Holder::Slice(own, _))
                if memory == own =>
            {
                let is_atomic = writes && matches!(statement, Statement::Let(_));
                if is_atomic {
                    Part::Whole
                } else {
                    at(index, value)
                }
            }
            _ => return None,
        };
        (writes || self.uses.contains_key(&value)).then_some((part, writes))
    }

    /// All that `part` is in the iterations of `range`.
    fn widen(&self, part: &Part, range: &For) -> Vec<Part> {
        let Part::At(atoms, constant) = part else {
            return vec![Part::Whole];
        };
        let (own, mut atoms): (Vec<_>, Vec<_>) =
            (atoms.iter().copied()).partition(|(atom, _)| *atom == Atom::Value(range.index));
        let stride = own.iter().fold(0, |sum: i128, own| sum.wrapping_add(own.1));
        match (self.integer(range.start), self.integer(range.end)) {
            (Some(start), Some(end)) if stride == 0 && start < end => vec![part.clone()],
            (Some(start), Some(end))
                if end - start <= MAX_CELLS && !matches!(self.holder, Holder::Slice(..)) =>
            {
                let at = |step: i128| constant.wrapping_add(step.wrapping_mul(stride));
                Vec::from_iter((start..end).map(|step| Part::At(atoms.clone(), at(step))))
            }
            _ => {
                atoms.push((Atom::Span(range.start, range.end), stride));
                atoms.sort_unstable();
                vec![Part::At(atoms, *constant)]
            }
        }
    }

    fn covers(&self, written: &Written, part: &Part, loops: &[&For]) -> bool {
        written.contains(&Part::Whole)
            || written.contains(part)
            || loops.split_last().is_some_and(|(range, outer)| {
                let mut parts = self.widen(part, range).into_iter();
                parts.all(|part| self.covers(written, &part, outer))
                    || values_of(part).all(|value| value != range.index)
                        && self.covers(written, part, outer)
            })
    }

    fn add(&self, written: &mut Written, parts: impl IntoIterator<Item = Part>) {
        written.extend(parts);
        let cells = match self.holder {
            Holder::Variable(_) => 1,
            Holder::Array(_, cells) => cells,
            Holder::Slice(_, sizes) if self.fills_slice(written, sizes) => 0,
            Holder::Slice(..) => usize::MAX,
        };
        let is_cell = |part: &&Part| matches!(part, Part::At(atoms, _) if atoms.is_empty());
        if written.contains(&Part::Whole)
            || written.len() >= cells && written.iter().filter(is_cell).count() >= cells
        {
            *written = Written::from([Part::Whole]);
        }
    }

    /// Whether loops from zero have written each scalar of every element.
    fn fills_slice(&self, written: &Written, [bytes, scalars]: [usize; 2]) -> bool {
        let ends = Vec::from_iter(written.iter().filter_map(|part| match part {
            Part::At(atoms, offset) if let [(Atom::Span(start, end), stride)] = atoms[..] => {
                let is_dense = stride == bytes as i128 && (0..stride).contains(offset);
                (is_dense && self.integer(start) == Some(0)).then_some(end)
            }
            _ => None,
        }));
        let is_whole = |end: &&Value| ends.iter().filter(|own| own == end).count() == scalars;
        (ends.iter().filter(is_whole).min()).is_some_and(|end| (self.reaches_end)(*end))
    }

    fn both(one: Written, other: Written) -> Written {
        match [&one, &other].map(|own| own.contains(&Part::Whole)) {
            [true, _] => other,
            [_, true] => one,
            _ => &one & &other,
        }
    }

    /// What is written at `end` and at each jump that passes `test`.
    fn meet(&mut self, end: Option<Written>, test: impl Fn(&Statement) -> bool) -> Option<Written> {
        let arrivals = self.jumps.extract_if(.., |(jump, _)| test(jump));
        arrivals.map(|jump| jump.1).chain(end).reduce(Self::both)
    }

    /// What is surely written at its end, unless nothing gets there.
    fn block(&mut self, block: &'a [Statement], mut written: Written) -> Option<Written> {
        let mut idle = HashSet::new();
        for statement in block {
            if let Statement::Store {
                memory,
                index,
                value,
                ..
            } = *statement
                && self.is_idle(memory, index, value)
            {
                let at = block.iter().position(|own| *own == Statement::Let(value));
                idle.extend(
                    at.filter(|at| block[at + 1] == *statement)
                        .map(|at| [at, at + 1])
                        .into_iter()
                        .flatten(),
                );
            }
        }
        for (at, statement) in block.iter().enumerate() {
            match self.access(statement).filter(|_| !idle.contains(&at)) {
                Some((part, true)) => {
                    // An atomic reads too.
                    self.is_exposed |= part == Part::Whole && !written.contains(&part);
                    self.stores.push((part.clone(), self.loops.clone()));
                    self.add(&mut written, [part]);
                }
                Some((part, false)) => {
                    self.is_exposed |= !self.covers(&written, &part, &self.loops)
                }
                None => {}
            }
            written = match statement {
                Statement::If {
                    then, otherwise, ..
                } => {
                    let ends = [then, otherwise].map(|side| self.block(side, written.clone()));
                    ends.into_iter().flatten().reduce(Self::both)?
                }
                Statement::Scope { label, body } | Statement::Loop { label, body } => {
                    let end = self.block(body, written);
                    self.meet(None, |jump| *jump == Statement::Continue(*label));
                    let end = end.filter(|_| !structure::is_loop(statement));
                    self.meet(end, |jump| *jump == Statement::Break(*label))?
                }
                Statement::For(range) => self.counted(range, written),
                Statement::Break(_) | Statement::Continue(_) => {
                    self.jumps.push((statement, written));
                    return None;
                }
                Statement::Check { condition, .. } if self.integer(*condition) == Some(0) => {
                    return None;
                }
                _ => written,
            };
        }
        Some(written)
    }

    fn counted(&mut self, range: &'a For, mut written: Written) -> Written {
        self.loops.push(range);
        let end = self.block(&range.body, written.clone());
        self.loops.pop();
        let end = self.meet(end, |jump| *jump == Statement::Continue(range.label));
        let breaks = self.meet(None, |jump| *jump == Statement::Break(range.label));
        let mut added = Vec::new();
        for part in end.iter().flatten().filter(|_| breaks.is_none()) {
            // Where it may have no iterations, a loop writes a whole variable only on that condition.
            let only = Part::At(Vec::new(), 0);
            let runs = matches!([range.start, range.end].map(|own| self.integer(own)), [Some(start), Some(end)] if start < end);
            let parts = match (part, self.holder) {
                _ if written.contains(part) || added.len() as i128 > MAX_CELLS => continue,
                (Part::Whole, Holder::Variable(_)) => self.widen(&only, range),
                (Part::Whole, _) if !runs => continue,
                _ => self.widen(part, range),
            };
            let is_outer = |value| is_invariant(self.kernel, range, value);
            added.extend(parts.into_iter().filter(|own| values_of(own).all(is_outer)));
        }
        self.add(&mut written, added);
        written
    }
}
