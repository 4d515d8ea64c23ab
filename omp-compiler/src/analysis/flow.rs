//! Runs a kernel once on abstract values, and gathers the [`Facts`].

use std::collections::{BTreeMap, BTreeSet, HashSet};

use super::linear::{Interval, Linear, Symbol};
use super::overflow::{self, Growth, MOST_EXECUTIONS};
use super::recurrence::Sums;
use super::symbols::{Path, Varies};
use super::truth::Truth;
use super::values::{Abstract, Shape, Values, is_tracked};
use super::{Access, AccessKind, Arguments, Facts, LoopFacts, Scope, interior};
use crate::ir::structure;
use crate::ir::{
    BinaryOp, Block, Constant, For, Handle, Kernel, Label, Memory, Operation, Scalar, SiteId,
    Space, Statement, Value, Variable,
};

/// The guess at how often a loop runs when its bounds don't say.
const TYPICAL_TRIPS: f64 = 16.0;

/// A point to come back to.
#[derive(Clone, Copy)]
struct Mark {
    path: Path,
    trail: usize,
    obscured: bool,
    is_conditional: bool,
}

/// What a branch left in the variables that it changed, with each integer's range.
type Outcome = BTreeMap<Variable, (Abstract, Option<Interval>)>;

struct Flow<'a> {
    kernel: &'a Kernel,
    written: &'a HashSet<Memory>,
    values: Values<'a>,
    variables: Vec<Abstract>,
    /// The variables' earlier contents.
    trail: Vec<(Variable, Abstract)>,
    /// The counter of each enclosing loop that has one.
    loops: Vec<Option<Symbol>>,
    /// How often the current statement runs, roughly.
    executions: f64,
    /// And at most.
    most_executions: i128,
    sums: &'a Sums,
    growths: Vec<Growth<'a>>,
    /// See [`Access::obscured`].
    obscured: bool,
    is_conditional: bool,
    runs: Scope<'a>,
    /// The target of each jump so far.
    jumps: Vec<Label>,
    facts: Facts,
}

/// The analysis relies only on the parameters at the positions in `steering`.
pub fn run(
    kernel: &Kernel,
    (written, sums): (&HashSet<Memory>, &Sums),
    (arguments, steering): (Arguments, &[usize]),
    runs: Scope,
) -> Facts {
    let mut flow = Flow {
        kernel,
        written,
        values: Values::new(kernel),
        variables: vec![Abstract::default(); kernel.variables.len()],
        trail: Vec::new(),
        loops: Vec::new(),
        executions: 1.0,
        most_executions: 1,
        sums,
        growths: Vec::new(),
        obscured: false,
        is_conditional: false,
        runs,
        jumps: Vec::new(),
        facts: Facts::default(),
    };
    let steps = arguments.declare(&mut flow.values.symbols);
    for (value, definition) in kernel.values.iter() {
        let known = match definition.operation {
            Operation::Constant(constant) => Abstract::constant(constant),
            Operation::Parameter(at) if steering.binary_search(&at).is_ok() => Abstract {
                shape: Shape::Integer(arguments.form(at, &steps)),
                varies: Varies::default(),
            },
            Operation::Parameter(_) => Abstract::default(),
            _ => continue,
        };
        flow.values.set(value, known);
        flow.note_width(value);
    }
    flow.block(&kernel.body);
    flow.facts.symbols = flow.values.symbols;
    flow.facts
}

impl Flow<'_> {
    /// Says whether the block's end can be reached.
    fn block(&mut self, block: &[Statement]) -> bool {
        block.iter().all(|statement| self.statement(statement))
    }

    fn statement(&mut self, statement: &Statement) -> bool {
        // Most overflow checks vanish, and so must not change the schedule.
        if let Statement::Let(value)
        | Statement::Check {
            condition: value, ..
        } = *statement
            && let Operation::Fits(_, left, right) = *self.kernel.operation(value)
        {
            let Statement::Check { site, .. } = *statement else {
                self.values.evaluate(value);
                self.note_terms(value, [left, right]);
                return true;
            };
            return self.check(value, site);
        }
        self.facts.work += self.executions;
        match statement {
            Statement::Let(value) => self.compute(*value),
            Statement::Declare(variable) => {
                let zero = Constant::from_bits(self.kernel.variables[*variable].scalar, 0);
                self.assign(*variable, Abstract::constant(zero));
            }
            Statement::Set(variable, value) => {
                self.assign(*variable, self.values.get(*value).clone());
            }
            &Statement::Store {
                memory,
                index,
                value,
                site,
                ..
            } => {
                let varies = self.values.get(value).varies;
                self.access(memory, index, value, AccessKind::Store { varies, site });
            }
            Statement::If {
                condition,
                then,
                otherwise,
            } => return self.branch(*condition, [then, otherwise]),
            Statement::For(range) => self.counted_loop(range),
            Statement::Loop { label, body } => {
                self.repeat(*label, body, None, (TYPICAL_TRIPS, MOST_EXECUTIONS), |_| {});
            }
            Statement::Scope { label, body } => return self.scope(*label, body),
            Statement::Break(label) | Statement::Continue(label) => {
                self.jumps.push(*label);
                return false;
            }
            Statement::Check {
                condition, site, ..
            } => return self.check(*condition, *site),
            Statement::Print { .. } => self.facts.prints = true,
            Statement::Reserve(_)
            | Statement::Barrier
            | Statement::Fence
            | Statement::Matrix(_) => {}
            Statement::Call(_) => unreachable!("a region has no functions"),
        }
        true
    }

    fn anything(&self) -> Varies {
        Varies {
            loops: Varies::loops_above(self.loops.len()),
            data: true,
        }
    }

    fn compute(&mut self, value: Value) {
        match *self.kernel.operation(value) {
            Operation::Get(variable) => {
                let held = self.variables[variable.index()].clone();
                let had_no_symbol = matches!(held.shape, Shape::Within(_) | Shape::Unknown);
                self.values.set(value, held);
                if had_no_symbol && is_tracked(self.kernel.type_of(value).scalar) {
                    // Later reads then share what is learnt about this one.
                    self.assign(variable, self.values.get(value).clone());
                }
            }
            Operation::Load { memory, index, .. } => {
                self.access(memory, index, value, AccessKind::Load);
                let mut varies = self.anything();
                if !self.written.contains(&memory) {
                    varies.loops = self.values.get(index).varies.loops;
                }
                self.values.set(value, Abstract::unknown(varies));
            }
            Operation::Atomic { memory, index, .. } => {
                self.access(memory, index, value, AccessKind::Atomic);
                self.values.set(value, Abstract::unknown(self.anything()));
            }
            Operation::Builtin(_) | Operation::ShuffleXor { .. } => {
                self.values.set(value, Abstract::unknown(self.anything()));
            }
            _ => self.values.evaluate(value),
        }
        self.note_width(value);
        self.note_growth(value);
        if self.runs.limits.is_some() && !self.loops.is_empty() {
            interior::note(self.kernel, &self.values, value, &mut self.facts);
        }
    }

    fn note_terms(&mut self, check: Value, terms: [Value; 2]) {
        let scalar = self.kernel.type_of(terms[0]).scalar;
        if scalar.is_signed()
            && is_tracked(scalar)
            && self.values.get(check).truth() != Truth::Known(true)
        {
            let most = terms.map(|term| {
                let Interval { low, high } = self.values.range_of(term);
                (low >= 0).then(|| high.saturating_mul(self.most_executions))
            });
            self.facts.most_added.insert(check, most);
        }
    }

    fn note_growth(&mut self, value: Value) {
        if let Some(term) = self.sums.term(value)
            && is_tracked(self.kernel.type_of(value).scalar)
        {
            let operand = self.values.range_of(term.step.operand);
            let change = match term.step.op {
                BinaryOp::Sub => Interval::new(-operand.high, -operand.low),
                _ => operand,
            };
            self.growths.push(Growth {
                term,
                change,
                times: 1,
            });
        }
    }

    /// Proves the checks on each running sum of a loop that has too few terms to overflow.
    fn bound_sums(&mut self, label: Label, starts: Vec<(Variable, Interval)>, first: usize) {
        for start @ (variable, _) in starts {
            let whole = Interval::of(self.kernel.variables[variable].scalar);
            if let Some((range, checks)) = overflow::reach(start, label, &self.growths[first..])
                && whole.contains(range)
            {
                self.facts.unproved.retain(|own| !checks.contains(&own.0));
                let (shape, varies) = (Shape::Within(range), self.anything());
                self.assign(variable, Abstract { shape, varies });
            }
        }
    }

    fn note_width(&mut self, value: Value) {
        let half = match self.kernel.type_of(value).scalar {
            Scalar::U64 => Scalar::U32,
            Scalar::I64 => Scalar::I32,
            _ => return,
        };
        if !self.values.fits(value, Interval::of(half)) {
            self.facts.wide.insert(value);
        }
    }

    fn access(&mut self, memory: Memory, index: Value, value: Value, kind: AccessKind) {
        if !self.runs.trusts_checks {
            let (own, scalar) = (
                self.values.range_of(index),
                self.kernel.type_of(value).scalar,
            );
            let reach = self
                .facts
                .reach
                .entry((memory, index, scalar))
                .or_insert(own);
            *reach = reach.hull(own);
        }
        if matches!(self.kernel.memories[memory].space, Space::Private { .. }) {
            return;
        }
        let anywhere = (Interval::of(Scalar::U64), self.anything());
        let form = self.values.exact(index);
        let symbols = &mut self.values.symbols;
        let form = form.unwrap_or_else(|| Linear::symbol(symbols.opaque(anywhere.0, anywhere.1)));
        let outermost = self.loops.first().copied().flatten();
        let inner_offsets = outermost
            .filter(|_| self.written.contains(&memory))
            .and_then(|counter| symbols.bounds(&form.only(|symbol| symbol != counter)));
        self.facts.accesses.push(Access {
            memory,
            index,
            value,
            scalar: self.kernel.type_of(value).scalar,
            kind,
            form,
            inner_offsets,
            path: symbols.path(),
            obscured: self.obscured,
            is_conditional: self.is_conditional,
            executions: self.executions,
        });
    }

    fn check(&mut self, condition: Value, site: SiteId) -> bool {
        if !self.runs.trusts_checks {
            return true;
        }
        let truth = self.values.get(condition).truth();
        let known = truth.decide(&self.values.symbols);
        if known != Some(true) {
            self.facts.unproved.insert((condition, site));
            let is_panic = self.kernel.as_constant(condition).is_some();
            self.facts.likely_fault |= !is_panic && truth.is_affine(&self.values.symbols);
            truth.assume(true, &mut self.values.symbols);
        }
        known != Some(false)
    }

    fn assign(&mut self, variable: Variable, contents: Abstract) {
        let before = std::mem::replace(&mut self.variables[variable.index()], contents);
        self.trail.push((variable, before));
    }

    fn mark(&self) -> Mark {
        Mark {
            path: self.values.symbols.path(),
            trail: self.trail.len(),
            obscured: self.obscured,
            is_conditional: self.is_conditional,
        }
    }

    fn restore(&mut self, mark: Mark) {
        self.values.symbols.restore(mark.path);
        (self.obscured, self.is_conditional) = (mark.obscured, mark.is_conditional);
        for (variable, before) in self.trail.drain(mark.trail..).rev() {
            self.variables[variable.index()] = before;
        }
    }

    fn enter(&mut self, truth: &Truth, taken: bool) {
        let symbols = &mut self.values.symbols;
        let is_captured = truth.assume(taken, symbols) && truth.is_affine(symbols);
        self.is_conditional = true;
        self.obscured |= !is_captured && !truth.is_about_data(symbols);
    }

    fn branch(&mut self, condition: Value, [then, otherwise]: [&Block; 2]) -> bool {
        let truth = self.values.get(condition).truth();
        let block_of = |taken| if taken { then } else { otherwise };
        if let Some(taken) = truth.decide(&self.values.symbols) {
            return self.block(block_of(taken));
        }
        // The side that leaves goes first, so that what the other side learns can stay.
        let first = !structure::leaves(self.kernel, otherwise);
        let (mark, jumps) = (self.mark(), self.jumps.len());
        self.enter(&truth, first);
        let first_outcome = self.block(block_of(first)).then(|| self.outcome(mark));
        self.restore(mark);
        self.enter(&truth, !first);
        let second_ends = self.block(block_of(!first));
        let Some(first_outcome) = first_outcome else {
            return second_ends;
        };
        let second_outcome = self.outcome(mark);
        self.restore(mark);
        let mut outcomes = [first_outcome, second_outcome];
        if !first {
            outcomes.reverse();
        }
        self.join(&truth, self.values.get(condition).varies, outcomes);
        self.is_conditional |= self.jumps.len() > jumps;
        self.obscured |= self.jumps.len() > jumps && !truth.is_about_data(&self.values.symbols);
        true
    }

    fn contents(&self, variable: Variable) -> (Abstract, Option<Interval>) {
        let held = &self.variables[variable.index()];
        let scalar = self.kernel.variables[variable].scalar;
        let range = is_tracked(scalar).then(|| self.values.range(&held.shape, scalar));
        (held.clone(), range)
    }

    fn outcome(&self, since: Mark) -> Outcome {
        let changed = self.trail[since.trail..].iter();
        changed
            .map(|(variable, _)| (*variable, self.contents(*variable)))
            .collect()
    }

    fn join(&mut self, truth: &Truth, varies: Varies, mut outcomes: [Outcome; 2]) {
        let changed: BTreeSet<Variable> =
            outcomes.iter().flat_map(Outcome::keys).copied().collect();
        for (outcome, taken) in outcomes.iter_mut().zip([true, false]) {
            let path = self.values.symbols.path();
            truth.assume(taken, &mut self.values.symbols);
            for variable in &changed {
                let untouched = || self.contents(*variable);
                outcome.entry(*variable).or_insert_with(untouched);
            }
            self.values.symbols.restore(path);
        }
        let [then, otherwise] = outcomes;
        for ((variable, (then, one)), (otherwise, other)) in
            then.into_iter().zip(otherwise.into_values())
        {
            let varies = varies | then.varies | otherwise.varies;
            let shape = match (one, other) {
                _ if matches!(then.shape, Shape::Integer(_)) && then.shape == otherwise.shape => {
                    then.shape
                }
                (Some(one), Some(other)) => Shape::Within(one.hull(other)),
                _ if self.kernel.variables[variable].scalar == Scalar::Bool => {
                    let merged = truth.clone().select(then.truth(), otherwise.truth());
                    merged.map_or(Shape::Unknown, Shape::Condition)
                }
                _ => Shape::Unknown,
            };
            self.assign(variable, Abstract { shape, varies });
        }
    }

    fn forget(&mut self, variables: &BTreeSet<Variable>) {
        for variable in variables {
            self.assign(*variable, Abstract::unknown(self.anything()));
        }
    }

    fn scope(&mut self, label: Label, body: &Block) -> bool {
        let (mark, jumps) = (self.mark(), self.jumps.len());
        // A `Break` at the very end skips nothing.
        let body = body
            .strip_suffix(&[Statement::Break(label)])
            .unwrap_or(body);
        let ends = self.block(body);
        if !self.jumps[jumps..].contains(&label) {
            return ends;
        }
        self.restore(mark);
        self.forget(&structure::outer_assignments(body));
        self.drop_jumps(label, jumps);
        true
    }

    fn drop_jumps(&mut self, label: Label, since: usize) {
        let mut inside = self.jumps.split_off(since);
        inside.retain(|target| *target != label);
        self.jumps.append(&mut inside);
    }

    /// Runs a loop's body once, for all of its iterations.
    fn repeat(
        &mut self,
        label: Label,
        body: &Block,
        counter: Option<Symbol>,
        (trips, most_trips): (f64, i128),
        begin: impl FnOnce(&mut Self),
    ) {
        let (mark, executions, jumps) = (self.mark(), self.executions, self.jumps.len());
        let assigned = structure::outer_assignments(body);
        let start = |variable: &Variable| Some((*variable, self.contents(*variable).1?));
        let has_checks = self.sums.terms.iter().any(|own| own.step.check.is_some());
        let checked = assigned.iter().filter(|_| has_checks);
        let starts = checked.filter_map(start).collect();
        let (most_executions, first_growth) = (self.most_executions, self.growths.len());
        self.most_executions = overflow::repeated(most_executions, most_trips);
        self.loops.push(counter);
        self.executions *= trips;
        self.forget(&assigned);
        begin(self);
        self.block(body);
        self.loops.pop();
        (self.executions, self.most_executions) = (executions, most_executions);
        self.restore(mark);
        self.forget(&assigned);
        for growth in &mut self.growths[first_growth..] {
            growth.times = overflow::repeated(growth.times, most_trips);
        }
        self.bound_sums(label, starts, first_growth);
        self.drop_jumps(label, jumps);
    }

    fn counted_loop(&mut self, range: &For) {
        let mut bound = |value| self.values.exact(value).expect("loop bounds are integers");
        let (start, end) = (bound(range.start), bound(range.end));
        let own = Varies {
            loops: Varies::loop_bit(self.loops.len()),
            data: false,
        };
        let symbols = &mut self.values.symbols;
        let last = end.minus(&start).and_then(|count| count.plus(-1));
        let longest = i128::from(u64::MAX) - 1;
        let most = last.as_ref().and_then(|last| symbols.upper(last));
        let most = most.map_or(longest, |most| most.min(longest));
        if most < 0 {
            return;
        }
        let counter = symbols.opaque(Interval::new(0, most), own);
        last.iter()
            .for_each(|last| symbols.define(counter, -1, last));
        if !structure::breaks_out(range) {
            symbols.mark_exact(counter);
        }
        let is_known = most < 1 << 16 || last.as_ref().is_some_and(|last| symbols.is_affine(last));
        let trips = if is_known {
            (most + 1) as f64
        } else {
            TYPICAL_TRIPS
        };
        let form = start.plus_times(&Linear::symbol(counter), 1);
        let index = Abstract {
            shape: form.map_or(Shape::Unknown, Shape::Integer),
            varies: own | self.values.get(range.start).varies,
        };
        let (first_access, work) = (self.facts.accesses.len(), self.facts.work);
        self.repeat(
            range.label,
            &range.body,
            Some(counter),
            (trips, most + 1),
            |flow| {
                let limits = flow.runs.limits.into_iter().flatten();
                for (_, limits) in limits.filter(|own| own.0 == range.label) {
                    interior::confine(&mut flow.values, counter, *limits);
                }
                flow.values.set(range.index, index);
                flow.note_width(range.index);
            },
        );
        let facts = LoopFacts {
            counter,
            depth: self.loops.len(),
            most_trips: (most + 1) as u64,
            is_known,
            is_uniform: start.terms.is_empty() && end.terms.is_empty(),
            has_fixed_trips: last.is_some_and(|last| last.terms.is_empty()),
            bounds: [start, end],
            accesses: first_access..self.facts.accesses.len(),
            runs: self.executions,
            work: (self.facts.work - work) / (self.executions * trips),
        };
        self.facts.loops.insert(range.label, facts);
    }
}
