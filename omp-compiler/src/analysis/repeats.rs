//! Whether every launch with the same integers makes the same claims, so that one check serves all.

use std::collections::{BTreeSet, HashMap, HashSet};

use super::recurrence::{Key, Storage};
use crate::ir::structure::{is_private, walk};
use crate::ir::{Kernel, Label, Memory, Operation, Statement, Value, Variable};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Repeats {
    #[default]
    Never,
    Always,
    /// Data decides only whether an iteration goes on to write what it has read, as in a sorting
    /// network. So a launch in which no element had two readers speaks for all.
    IfUnshared,
}

struct Tracer<'a> {
    kernel: &'a Kernel,
    claims: &'a BTreeSet<(Key, bool)>,
    /// What may differ from launch to launch.
    values: HashSet<Value>,
    storages: HashSet<Storage>,
    /// The loops and scopes whose jumps may.
    labels: HashSet<Label>,
    /// The elements that have been claimed on the way here, in every launch.
    claimed: Vec<(Memory, Value)>,
    /// How often the kernel sets each variable.
    assignments: HashMap<Variable, usize>,
    answer: Repeats,
}

/// `steering` has the positions of the parameters that stay the same, and `tables` the buffers that do.
pub fn find(
    kernel: &Kernel,
    claims: &BTreeSet<(Key, bool)>,
    steering: &[usize],
    tables: &[Memory],
) -> Repeats {
    let parameters = kernel.values.iter().filter(
        |(_, own)| matches!(own.operation, Operation::Parameter(at) if !steering.contains(&at)),
    );
    let captures = kernel.buffers().filter(|own| !tables.contains(own));
    let mut assignments = HashMap::new();
    walk(&kernel.body, |statement| {
        if let Statement::Set(variable, _) = statement {
            *assignments.entry(*variable).or_default() += 1;
        }
    });
    let mut tracer = Tracer {
        assignments,
        kernel,
        claims,
        values: parameters.map(|(value, _)| value).collect(),
        storages: captures.map(Storage::Memory).collect(),
        labels: HashSet::new(),
        claimed: Vec::new(),
        answer: Repeats::Always,
    };
    loop {
        let known = (tracer.storages.len(), tracer.labels.len());
        tracer.block(&kernel.body, false);
        if known == (tracer.storages.len(), tracer.labels.len()) {
            return tracer.answer;
        }
    }
}

impl Tracer<'_> {
    fn varies(&self, values: &[Value]) -> bool {
        values.iter().any(|value| self.values.contains(value))
    }

    /// `is_guarded` is whether data decides if the block runs. Gives the claims that it has made by its end.
    fn block(&mut self, block: &[Statement], is_guarded: bool) -> Vec<(Memory, Value)> {
        // With each `a && b` are the claims that `b` made.
        let (claimed, mut conjunctions) = (self.claimed.len(), HashMap::<_, Vec<_>>::new());
        for statement in block {
            let mut guards = false;
            match *statement {
                Statement::Let(value) => self.compute(value, is_guarded),
                Statement::Set(variable, value) if is_guarded || self.varies(&[value]) => {
                    self.storages.insert(Storage::Variable(variable));
                }
                Statement::Store {
                    memory,
                    index,
                    value,
                    ..
                } => {
                    self.access(((memory, index, value), true), is_guarded);
                    if is_private(self.kernel, memory)
                        && (is_guarded || self.varies(&[index, value]))
                    {
                        self.storages.insert(Storage::Memory(memory));
                    }
                }
                Statement::If {
                    condition,
                    ref then,
                    ref otherwise,
                } => {
                    let (is_guarded, before) =
                        (is_guarded || self.varies(&[condition]), self.claimed.len());
                    if let Operation::Get(variable) = self.kernel.operation(condition) {
                        (self.claimed).extend(conjunctions.get(variable).into_iter().flatten());
                    }
                    let made = self.block(then, is_guarded);
                    self.claimed.truncate(before);
                    self.block(otherwise, is_guarded);
                    conjunctions.extend(self.conjunction(then, otherwise).map(|own| (own, made)));
                    continue;
                }
                Statement::For(ref range) => {
                    let moves = self.varies(&[range.start]);
                    self.values.extend(moves.then_some(range.index));
                    guards =
                        moves || self.varies(&[range.end]) || self.labels.contains(&range.label);
                }
                Statement::Loop { label, .. } | Statement::Scope { label, .. } => {
                    guards = self.labels.contains(&label);
                }
                Statement::Break(label) | Statement::Continue(label) if is_guarded => {
                    self.labels.insert(label);
                }
                _ => {}
            }
            for inner in statement.blocks() {
                self.block(inner, is_guarded || guards);
            }
        }
        self.claimed.split_off(claimed)
    }

    /// The variable that is true only if `then` has run to its end.
    fn conjunction(&self, then: &[Statement], otherwise: &[Statement]) -> Option<Variable> {
        let (&Statement::Set(variable, _), &Statement::Set(other, value)) =
            (then.last()?, otherwise.last()?)
        else {
            return None;
        };
        let is_false = self.kernel.as_constant(value)?.bits() == 0;
        (is_false && variable == other && self.assignments[&variable] == 2).then_some(variable)
    }

    fn compute(&mut self, value: Value, is_guarded: bool) {
        let operation = self.kernel.operation(value);
        let reads_data = match *operation {
            Operation::Get(variable) => self.storages.contains(&Storage::Variable(variable)),
            Operation::Load { memory, index, .. } => {
                self.access(((memory, index, value), false), is_guarded);
                self.storages.contains(&Storage::Memory(memory))
            }
            Operation::Atomic { memory, .. } => {
                self.storages.insert(Storage::Memory(memory));
                true
            }
            Operation::Builtin(_) => true,
            ref other => !other.is_pure(),
        };
        if reads_data || self.varies(&operation.operands()) {
            self.values.insert(value);
        }
    }

    fn access(&mut self, access @ ((memory, index, _), _): (Key, bool), is_guarded: bool) {
        if !self.claims.contains(&access) || self.answer == Repeats::Never {
            return;
        }
        if self.varies(&[index]) || is_guarded && !self.claimed.contains(&(memory, index)) {
            self.answer = Repeats::Never;
        } else if is_guarded {
            self.answer = Repeats::IfUnshared;
        } else {
            self.claimed.push((memory, index));
        }
    }
}
