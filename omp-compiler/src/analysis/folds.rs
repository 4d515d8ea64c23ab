//! Finds the inner loops whose iterations several threads can share, though no directive says so:
//! those that carry nothing from one iteration to the next but accumulators.

use std::collections::{BTreeSet, HashMap};

use super::dependence::{Dependence, Question};
use super::symbols::Varies;
use super::{Access, AccessKind, Facts};
use crate::FpModel;
use crate::ir::structure::{self, any, inputs, is_loop, walk};
use crate::ir::{
    BinaryOp, CompareOp, For, Kernel, Label, MathFn, Memory, Operation, Scalar, Statement, Value,
    Variable,
};

/// What a loop accumulates.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Fold {
    /// Each is only ever updated by its operator, which is associative and commutative.
    pub sums: Vec<(Holder, BinaryOp)>,
    pub selections: Vec<Selection>,
    /// The integer sums whose overflow checks stay, each with every value on its way.
    pub checked: Vec<(Variable, Vec<Value>)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Holder {
    Variable(Variable),
    /// An element of a buffer, at an index that the loop does not change.
    Cell(Memory, Value, Scalar),
}

/// `if x beats key { key = x; other = ..; }`, as in a search for the greatest element's place.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Selection {
    pub beats: CompareOp,
    /// The key comes first.
    pub variables: Vec<Variable>,
}

pub struct Search<'a> {
    pub kernel: &'a Kernel,
    pub facts: &'a Facts,
    /// The parallel loops. Each is at one iteration, whether it is outside the loop or inside.
    pub axes: &'a [Label],
}

impl Search<'_> {
    /// `None` if the iterations must run in order.
    pub fn fold(&self, range: &For) -> Option<Fold> {
        if structure::breaks_out(range) || structure::writes_outer_private(self.kernel, &range.body)
        {
            return None;
        }
        let body = Body::new(self.kernel, self.facts, range);
        let mut variables = structure::outer_assignments(&range.body);
        let mut selections = Vec::new();
        walk(&range.body, |statement| {
            let found = body.selection(statement).or_else(|| body.choice(statement));
            selections.extend(found.filter(|found| body.is_alone(statement, found, &variables)));
        });
        let selected = selections.iter().flat_map(|one| &one.variables);
        selected.for_each(|variable| _ = variables.remove(variable));
        let holders = variables.into_iter().map(Holder::Variable);
        let mut fold = Fold {
            selections,
            ..Fold::default()
        };
        for holder in holders.chain(self.cells(range)?) {
            let (op, way) = body.operator(holder)?;
            fold.sums.push((holder, op));
            match (holder, op) {
                _ if !body.checks_any(&way) => {}
                (Holder::Variable(variable), BinaryOp::Add) => fold.checked.push((variable, way)),
                _ => return None,
            }
        }
        let scalars = fold.scalars(self.kernel, Scalar::U64);
        scalars.iter().all(|one| one.bytes() <= 8).then_some(fold)
    }

    /// None at all if the iterations touch different places.
    fn cells(&self, range: &For) -> Option<BTreeSet<Holder>> {
        let (facts, own) = (self.facts, &self.facts.loops[&range.label]);
        let question = Question {
            facts,
            range: own,
            equal: Varies::loops_above(own.depth),
        };
        if question.carried(&[]) == Dependence::None {
            return Some(BTreeSet::new());
        }
        let inside = &facts.accesses[own.accesses.clone()];
        let is_written = |access: &&Access| {
            (inside.iter()).any(|other| other.writes() && other.memory == access.memory)
        };
        let touched: Vec<_> = inside.iter().filter(is_written).collect();
        let bit = |label: &Label| Varies::loop_bit(facts.loops[label].depth);
        let fixed = self.axes.iter().map(bit).sum();
        let is_apart = |one: &Access, other: &Access| {
            (one.memory, one.scalar) != (other.memory, other.scalar)
                || one.index == other.index
                || one.form.terms == other.form.terms && one.form != other.form
        };
        let is_cell = |access: &&Access| {
            access.kind != AccessKind::Atomic
                && facts.symbols.varies(&access.form).fixed_by(fixed)
                && touched.iter().all(|other| is_apart(access, other))
        };
        let cell = |access: &&Access| Holder::Cell(access.memory, access.index, access.scalar);
        (touched.iter().all(is_cell)).then(|| touched.iter().map(cell).collect())
    }
}

impl Fold {
    /// The types of what a thread hands over. A cell comes with its index, and a selection with the
    /// iteration that made it, both of the type `counter`.
    pub fn scalars(&self, kernel: &Kernel, counter: Scalar) -> Vec<Scalar> {
        let of = |variable: &Variable| kernel.variables[*variable].scalar;
        let sums = self.sums.iter().flat_map(|(holder, _)| match holder {
            Holder::Variable(variable) => vec![of(variable)],
            Holder::Cell(.., scalar) => vec![*scalar, counter],
        });
        let selections = (self.selections.iter())
            .flat_map(|selection| selection.variables.iter().map(of).chain([counter]));
        sums.chain(selections).collect()
    }

    pub fn adds_floats(&self, kernel: &Kernel) -> bool {
        let is_sum =
            |(holder, op): &(Holder, _)| *op == BinaryOp::Add && holder.scalar(kernel).is_float();
        self.sums.iter().any(is_sum)
    }

    pub fn has_cells(&self) -> bool {
        (self.sums.iter()).any(|(holder, _)| matches!(holder, Holder::Cell(..)))
    }
}

impl Holder {
    pub fn scalar(self, kernel: &Kernel) -> Scalar {
        match self {
            Self::Variable(variable) => kernel.variables[variable].scalar,
            Self::Cell(.., scalar) => scalar,
        }
    }

    pub fn is_read_by(self, kernel: &Kernel, value: Value) -> bool {
        self == match *kernel.operation(value) {
            Operation::Get(variable) => Self::Variable(variable),
            Operation::Load { memory, index, .. } => {
                Self::Cell(memory, index, kernel.type_of(value).scalar)
            }
            _ => return false,
        }
    }

    /// What the statement puts in it.
    pub fn gets(self, kernel: &Kernel, statement: &Statement) -> Option<Value> {
        let (holder, value) = match *statement {
            Statement::Set(variable, value) => (Self::Variable(variable), value),
            Statement::Store {
                memory,
                index,
                value,
                ..
            } => (
                Self::Cell(memory, index, kernel.type_of(value).scalar),
                value,
            ),
            _ => return None,
        };
        (holder == self).then_some(value)
    }
}

struct Body<'a> {
    kernel: &'a Kernel,
    facts: &'a Facts,
    range: &'a For,
    statements: Vec<&'a Statement>,
    uses: HashMap<Value, usize>,
}

impl<'a> Body<'a> {
    fn new(kernel: &'a Kernel, facts: &'a Facts, range: &'a For) -> Self {
        let mut statements = Vec::new();
        walk(&range.body, |statement| statements.push(statement));
        Self {
            kernel,
            facts,
            range,
            statements,
            uses: structure::uses(kernel, &range.body),
        }
    }

    fn reads(&self, holder: Holder) -> impl Iterator<Item = Value> {
        let values = self.statements.iter().filter_map(|one| match one {
            Statement::Let(value) => Some(*value),
            _ => None,
        });
        values.filter(move |value| {
            holder.is_read_by(self.kernel, *value) && self.uses.contains_key(value)
        })
    }

    /// The one operator on every way from a read of `holder` to the write that follows it, and the
    /// values on those ways.
    fn operator(&self, holder: Holder) -> Option<(BinaryOp, Vec<Value>)> {
        let reads: Vec<_> = self.reads(holder).collect();
        let mut way = reads.clone();
        // The latest value on the way.
        let (mut found, mut tip) = (None, None);
        for statement in &self.statements {
            let is_written = |inner: &Statement| holder.gets(self.kernel, inner).is_some();
            match **statement {
                Statement::Let(value) if reads.contains(&value) => {
                    tip.replace(value).is_none().then_some(())?;
                }
                Statement::Let(value)
                    if matches!(self.kernel.operation(value), Operation::Fits(..)) => {}
                Statement::Let(value) => {
                    let operation = self.kernel.operation(value);
                    if let Some(old) = tip.filter(|tip| operation.operands().contains(tip)) {
                        let op = step(operation, old).filter(|_| self.uses[&old] == 1)?;
                        (*found.get_or_insert(op) == op).then_some(())?;
                        tip = Some(value);
                        way.push(value);
                    }
                }
                _ if is_written(statement) => {
                    let last = tip.take().filter(|tip| self.uses.get(tip) == Some(&1))?;
                    (holder.gets(self.kernel, statement) == Some(last)).then_some(())?;
                }
                _ if tip.is_some_and(|tip| inputs(statement).contains(&tip)) => return None,
                _ if tip.is_some() && is_loop(statement) => {
                    (!any(std::slice::from_ref(statement), is_written)).then_some(())?;
                }
                _ => {}
            }
        }
        let scalar = self.kernel.type_of(*reads.first()?).scalar;
        let op = found.filter(|op| tip.is_none() && self.may_reorder(holder, *op, scalar))?;
        Some((op, way))
    }

    /// Whether an overflow check stays on one of these values.
    fn checks_any(&self, values: &[Value]) -> bool {
        self.facts.unproved.iter().any(|(check, _)| {
            matches!(self.kernel.operation(*check), Operation::Fits(_, left, right)
                if values.contains(left) || values.contains(right))
        })
    }

    fn may_reorder(&self, holder: Holder, op: BinaryOp, scalar: Scalar) -> bool {
        let mut clauses = self.range.sharing.iter().flat_map(|own| &own.reductions);
        match op {
            _ if !scalar.is_float() => true,
            BinaryOp::Min | BinaryOp::Max => true,
            BinaryOp::Add if self.kernel.fp_model != FpModel::Precise => true,
            _ => clauses.any(|reduction| Holder::Variable(reduction.variable) == holder),
        }
    }

    /// The form with an `if` statement.
    fn selection(&self, statement: &Statement) -> Option<Selection> {
        let Statement::If {
            condition,
            then,
            otherwise,
        } = statement
        else {
            return None;
        };
        let Operation::Compare(op, left, right) = *self.kernel.operation(*condition) else {
            return None;
        };
        let sets: Vec<_> = (then.iter())
            .filter_map(|statement| match *statement {
                Statement::Set(variable, value) => Some(Some((variable, value))),
                Statement::Let(_) | Statement::Check { .. } => None,
                _ => Some(None),
            })
            .collect::<Option<_>>()?;
        let mut sides = [(op, left, right), (mirrored(op)?, right, left)].into_iter();
        let (beats, key, old) = sides.find_map(|(beats, new, old)| {
            let is_key = |(variable, value): &&(Variable, Value)| {
                *self.kernel.operation(old) == Operation::Get(*variable)
                    && self.are_equal(*value, new)
            };
            Some((beats, sets.iter().find(is_key)?.0, old))
        })?;
        let others = sets.iter().map(|set| set.0).filter(|other| *other != key);
        let variables: Vec<_> = [key].into_iter().chain(others).collect();
        let is_unread = |own: &Variable| self.reads(Holder::Variable(*own)).all(|read| read == old);
        let is_plain = variables.iter().all(is_unread)
            && otherwise.is_empty()
            && !any(then, |one| structure::writes(self.kernel, one).is_some())
            && [old, *condition].iter().all(|one| self.uses[one] == 1);
        is_plain.then_some(Selection { beats, variables })
    }

    /// `key = if x beats key { x } else { key }`.
    fn choice(&self, statement: &Statement) -> Option<Selection> {
        let Statement::Set(key, value) = *statement else {
            return None;
        };
        let Operation::Select {
            condition,
            then,
            otherwise,
        } = *self.kernel.operation(value)
        else {
            return None;
        };
        let Operation::Compare(op, left, right) = *self.kernel.operation(condition) else {
            return None;
        };
        let is_old = |value: Value| *self.kernel.operation(value) == Operation::Get(key);
        let sides = [(op, left, right), (mirrored(op)?, right, left)];
        let (beats, new, _) = sides.into_iter().find(|side| is_old(side.2))?;
        let is_float = self.kernel.variables[key].scalar.is_float();
        let beats = match [then, otherwise] {
            [taken, kept] if taken == new && is_old(kept) => beats,
            // Among floats this would take a NaN, and then whatever follows it.
            [kept, taken] if taken == new && is_old(kept) && !is_float => mirrored(beats)?,
            _ => return None,
        };
        let reads: usize = self
            .reads(Holder::Variable(key))
            .map(|read| self.uses[&read])
            .sum();
        let is_plain = reads == 2 && [condition, value].iter().all(|one| self.uses[one] == 1);
        let variables = vec![key];
        is_plain.then_some(Selection { beats, variables })
    }

    /// Whether only `statement` sets the selection's variables, and at most once an iteration.
    fn is_alone(
        &self,
        statement: &Statement,
        selection: &Selection,
        outer: &BTreeSet<Variable>,
    ) -> bool {
        let is_set_once = |variable: &Variable| {
            let sets = |one: &&&Statement| matches!(one, Statement::Set(own, _) if own == variable);
            outer.contains(variable) && self.statements.iter().filter(sets).count() == 1
        };
        let repeats = |inner: &Statement| {
            is_loop(inner) && any(std::slice::from_ref(inner), |one| one == statement)
        };
        selection.variables.iter().all(is_set_once) && !any(&self.range.body, repeats)
    }

    /// Also sees that `a[i]`, written twice, is one value.
    fn are_equal(&self, one: Value, other: Value) -> bool {
        let [first, second] = [one, other].map(|value| self.kernel.operation(value));
        let is_constant = |memory: Memory| {
            let mut accesses = self.facts.accesses.iter();
            !structure::is_private(self.kernel, memory)
                && !accesses.any(|access| access.memory == memory && access.writes())
        };
        one == other
            || first == second
                && matches!(*first, Operation::Load { memory, .. } if is_constant(memory))
    }
}

/// The operator by which `operation` adds a term to `old`.
fn step(operation: &Operation, old: Value) -> Option<BinaryOp> {
    use BinaryOp::{Add, And, Max, Min, Mul, Or, Sub, Xor};
    match *operation {
        Operation::Binary(op @ (Add | Mul | And | Or | Xor | Min | Max), ..) => Some(op),
        Operation::Binary(Sub, left, _) if left == old => Some(Add),
        Operation::Math(MathFn::MulAdd, ref arguments) if arguments[2] == old => Some(Add),
        _ => None,
    }
}

/// The same ordering with its sides swapped.
fn mirrored(op: CompareOp) -> Option<CompareOp> {
    Some(match op {
        CompareOp::Lt => CompareOp::Gt,
        CompareOp::Le => CompareOp::Ge,
        CompareOp::Gt => CompareOp::Lt,
        CompareOp::Ge => CompareOp::Le,
        CompareOp::Eq | CompareOp::Ne => return None,
    })
}
