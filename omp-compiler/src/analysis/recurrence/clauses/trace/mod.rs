//! Runs one iteration on terms, to see all that it does with the state.
//!
//! Whenever it loses sight of an element, that must be its first value combined with something that
//! does not depend on the state. Nothing else that outlasts the iteration may depend on the state.

mod storage;

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use super::law::Law;
use super::terms::{Linear, Node, Term, Terms};
use super::{Obstacle, Place, is_overflow_check};
use crate::ir::structure::{self, any, outer_assignments, walk};
use crate::ir::{
    BinaryOp, Constant, For, Kernel, Label, Memory, Operation, Scalar, SiteId, Statement, Value,
    Variable,
};

const MAX_STATEMENTS: usize = 1 << 20;
/// A constant loop of up to this many steps over a private array is followed step by step.
const SHORT_LOOP: i128 = 16;
/// The same in the code that combines two elements.
const LONG_LOOP: i128 = 4096;

type Outcome<T = ()> = Result<T, Obstacle>;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Holder {
    Variable(Variable),
    /// At this byte of an array of the iteration's own.
    Private(Memory, i128),
    /// An element's number, and a field.
    State(usize, usize),
}

/// What is known at one point of the code.
#[derive(Clone, Default)]
pub struct Point {
    pub held: BTreeMap<Holder, Term>,
    /// The conditions under which it is reached.
    path: Vec<Term>,
    /// Whether an element that is not in `held` may have been updated.
    has_stored: bool,
}

pub struct Tracer<'a> {
    pub kernel: &'a Kernel,
    pub terms: &'a mut Terms,
    /// Absent in the code that combines two elements.
    pub state: Option<(Place, &'a Law)>,
    values: HashMap<Value, Term>,
    declared: HashSet<Variable>,
    pub reserved: HashSet<Memory>,
    versions: HashMap<Memory, usize>,
    /// Where each element that has been seen starts.
    elements: Vec<Linear>,
    /// Each `Break` and `Continue` whose target has not been reached.
    jumps: Vec<(Statement, Point)>,
    /// The conditions that have been checked on the way here.
    passed: Vec<Term>,
    /// The checks that the state decides whether to make.
    pub guarded: Vec<SiteId>,
    statements: usize,
}

impl<'a> Tracer<'a> {
    pub fn new(kernel: &'a Kernel, terms: &'a mut Terms, state: Option<(Place, &'a Law)>) -> Self {
        Self {
            kernel,
            terms,
            state,
            values: HashMap::new(),
            declared: HashSet::new(),
            reserved: HashSet::new(),
            versions: HashMap::new(),
            elements: Vec::new(),
            jumps: Vec::new(),
            passed: Vec::new(),
            guarded: Vec::new(),
            statements: 0,
        }
    }

    pub fn iteration(&mut self, range: &For) -> Outcome {
        let end = self.turn(range.label, &range.body, Point::default())?;
        let exits = std::mem::take(&mut self.jumps).into_iter();
        for mut point in end.into_iter().chain(exits.map(|jump| jump.1)) {
            self.forget(&mut point, |_, _| true)?;
        }
        Ok(())
    }

    pub fn term(&mut self, value: Value) -> Term {
        if let Some(term) = self.values.get(&value) {
            return *term;
        }
        let term = self.compute(value);
        self.values.insert(value, term);
        term
    }

    fn compute(&mut self, value: Value) -> Term {
        let (operation, scalar) = (
            self.kernel.operation(value),
            self.kernel.type_of(value).scalar,
        );
        let operands = operation.operands();
        match operation {
            Operation::Constant(constant) => self.terms.constant(*constant),
            _ if operands.is_empty() || !operation.is_pure() => self.terms.input(scalar),
            _ => {
                let operands = operands.into_iter().map(|own| self.term(own)).collect();
                self.terms.apply(operation.clone(), operands, scalar)
            }
        }
    }

    fn has_state(&self, terms: &[Term]) -> bool {
        terms.iter().any(|term| self.terms.has_state(*term))
    }

    /// Something that outlasts the iteration.
    fn effect(&self, point: &Point, terms: &[Term], site: Option<SiteId>) -> Outcome {
        match (self.has_state(terms), self.has_state(&point.path)) {
            (true, _) => Err(Obstacle::Read(site)),
            (_, true) => Err(Obstacle::Condition(site)),
            _ => Ok(()),
        }
    }

    /// The point at its end, unless nothing gets there.
    pub fn block(&mut self, block: &[Statement], mut point: Point) -> Outcome<Option<Point>> {
        let passed = self.passed.len();
        for statement in block {
            self.statements += 1;
            if self.statements > MAX_STATEMENTS {
                return Err(Obstacle::Update);
            }
            let Some(next) = self.statement(statement, point)? else {
                self.passed.truncate(passed);
                return Ok(None);
            };
            point = next;
        }
        self.passed.truncate(passed);
        for statement in block {
            if let Statement::Declare(variable) = statement {
                point.held.remove(&Holder::Variable(*variable));
            }
        }
        Ok(Some(point))
    }

    fn statement(&mut self, statement: &Statement, mut point: Point) -> Outcome<Option<Point>> {
        let inputs = structure::inputs(statement).into_iter();
        let inputs = Vec::from_iter(inputs.map(|value| self.term(value)));
        let (depth, jumps) = (point.path.len(), self.jumps.len());
        match statement {
            Statement::Let(value) => {
                let term = self.evaluate(*value, &mut point)?;
                self.values.insert(*value, term);
            }
            Statement::Declare(variable) => {
                let zero = self
                    .terms
                    .number(self.kernel.variables[*variable].scalar, 0);
                self.declared.insert(*variable);
                point.held.insert(Holder::Variable(*variable), zero);
            }
            Statement::Reserve(memory) => {
                self.reserved.insert(*memory);
                self.overwrite(*memory, &mut point);
            }
            Statement::Set(variable, _) if self.is_state(*variable) => {
                self.update((0, 0), inputs[0], &mut point)?
            }
            Statement::Set(variable, _) => {
                if !self.declared.contains(variable) {
                    self.effect(&point, &inputs, None)?;
                }
                point.held.insert(Holder::Variable(*variable), inputs[0]);
            }
            Statement::Store { memory, site, .. } => {
                self.store(*memory, [inputs[0], inputs[1]], *site, &mut point)?
            }
            Statement::If {
                then, otherwise, ..
            } => {
                if let Some(known) = self.terms.as_constant(inputs[0]) {
                    return self.block(if known.as_bool() { then } else { otherwise }, point);
                }
                let mut ends = Vec::new();
                for (side, holds) in [(then, inputs[0]), (otherwise, self.terms.not(inputs[0]))] {
                    let mut start = point.clone();
                    start.path.push(holds);
                    ends.extend(self.block(side, start)?);
                }
                return Ok(self.join(ends, depth, jumps));
            }
            Statement::Scope { label, body } => {
                let mut ends = Vec::from_iter(self.block(body, point)?);
                ends.extend(self.arrivals(&Statement::Break(*label)));
                return Ok(self.join(ends, depth, jumps));
            }
            Statement::For(range) => return self.counted(range, [inputs[0], inputs[1]], point),
            Statement::Loop { label, body } => return self.repeated(*label, body, false, point),
            Statement::Break(_) | Statement::Continue(_) => {
                self.jumps.push((statement.clone(), point));
                return Ok(None);
            }
            Statement::Check {
                condition, site, ..
            } => {
                let known = self.terms.as_constant(inputs[0]).map(Constant::as_bool);
                if self.has_state(&inputs[..1]) && !is_overflow_check(self.kernel, *condition) {
                    return Err(Obstacle::Condition(Some(*site)));
                }
                if known != Some(true)
                    && !self.has_state(&inputs[..1])
                    && !self.passed.contains(&inputs[0])
                {
                    if self.has_state(&inputs[1..]) {
                        return Err(Obstacle::Read(Some(*site)));
                    }
                    if self.has_state(&point.path) {
                        self.guarded.push(*site);
                    }
                    self.passed.push(inputs[0]);
                }
                if known == Some(false) {
                    return Ok(None);
                }
            }
            Statement::Print { site, .. } => self.effect(&point, &inputs, Some(*site))?,
            Statement::Call(_) => unreachable!("a region has no functions"),
            Statement::Barrier | Statement::Fence | Statement::Matrix(_) => {
                self.effect(&point, &inputs, None)?
            }
        }
        Ok(Some(point))
    }

    fn evaluate(&mut self, value: Value, point: &mut Point) -> Outcome<Term> {
        let scalar = self.kernel.type_of(value).scalar;
        match *self.kernel.operation(value) {
            Operation::Get(variable) if self.is_state(variable) => self.fetch((0, 0), point),
            Operation::Get(variable) => Ok(self.held(Holder::Variable(variable), scalar, point)),
            Operation::Load { memory, index, .. } => {
                let index = self.term(index);
                self.load(memory, index, scalar, point)
            }
            Operation::Atomic {
                op,
                memory,
                index,
                value: operand,
            } => {
                let (index, operand) = (self.term(index), self.term(operand));
                let old = self.load(memory, index, scalar, point)?;
                let new = match op.binary() {
                    Some(op) => self.terms.binary(op, old, operand),
                    None => {
                        let operands = self.kernel.operation(value).operands().into_iter();
                        let all = Vec::from_iter(operands.map(|own| self.term(own)).chain([old]));
                        self.effect(point, &all, None)?;
                        self.terms.input(scalar)
                    }
                };
                self.store(memory, [index, new], None, point)?;
                Ok(old)
            }
            _ => Ok(self.compute(value)),
        }
    }

    fn arrivals(&mut self, jump: &Statement) -> Vec<Point> {
        let own = self.jumps.extract_if(.., |(to, _)| to == jump);
        own.map(|(_, point)| point).collect()
    }

    /// Where `ends` meet. They parted with `depth` conditions on their path and `jumps` pending.
    fn join(&mut self, mut ends: Vec<Point>, depth: usize, jumps: usize) -> Option<Point> {
        let each = ends.iter_mut().map(|end| end.path.split_off(depth));
        let ways = Vec::from_iter(each.map(|way| self.terms.joined(BinaryOp::And, &way)));
        let mut joined = ends.pop()?;
        for (mut end, way) in ends.into_iter().zip(&ways) {
            let holders = BTreeSet::from_iter(end.held.keys().chain(joined.held.keys()).copied());
            let mut held = BTreeMap::new();
            for holder in holders {
                let known = end.held.get(&holder).or(joined.held.get(&holder));
                let scalar = self.terms.scalar(*known.expect("one of them has it"));
                let [then, otherwise] =
                    [&mut end, &mut joined].map(|side| self.held(holder, scalar, side));
                held.insert(holder, self.terms.select(*way, then, otherwise));
            }
            joined.held = held;
            joined.has_stored |= end.has_stored;
        }
        if self.jumps.len() > jumps {
            joined.path.push(self.terms.joined(BinaryOp::Or, &ways));
        }
        self.tidy(&mut joined);
        Some(joined)
    }

    /// One iteration of a loop, up to where the next begins.
    fn turn(&mut self, label: Label, body: &[Statement], point: Point) -> Outcome<Option<Point>> {
        let (depth, jumps) = (point.path.len(), self.jumps.len());
        let mut ends = Vec::from_iter(self.block(body, point)?);
        ends.extend(self.arrivals(&Statement::Continue(label)));
        Ok(self.join(ends, depth, jumps))
    }

    fn counted(&mut self, range: &For, bounds: [Term; 2], point: Point) -> Outcome<Option<Point>> {
        if self.has_state(&bounds) {
            return Err(Obstacle::Condition(None));
        }
        let scalar = self.terms.scalar(bounds[0]);
        let has_fields = |memory: &Memory| {
            self.reserved.contains(memory)
                || matches!(self.state, Some((Place::Memory(own, _), law)) if own == *memory && law.fields.len() > 1)
        };
        let indexes_fields = |statement: &Statement| match statement {
            Statement::Store { memory, .. } => has_fields(memory),
            Statement::Let(value) => {
                matches!(self.kernel.operation(*value), Operation::Load { memory, .. } if has_fields(memory))
            }
            _ => false,
        };
        let most = self.state.map_or(LONG_LOOP, |_| SHORT_LOOP);
        let steps = match bounds.map(|own| self.terms.as_constant(own).map(Constant::as_integer)) {
            [Some(start), Some(end)] if end - start <= most && any(&range.body, indexes_fields) => {
                start..end
            }
            _ => {
                let index = self.terms.input(scalar);
                self.values.insert(range.index, index);
                return self.repeated(range.label, &range.body, true, point);
            }
        };
        let (depth, jumps, mut next) = (point.path.len(), self.jumps.len(), Some(point));
        for step in steps {
            let Some(point) = next else { break };
            let index = self.terms.constant(Constant::from_integer(scalar, step));
            self.values.insert(range.index, index);
            next = self.turn(range.label, &range.body, point)?;
        }
        let mut ends = Vec::from_iter(next);
        ends.extend(self.arrivals(&Statement::Break(range.label)));
        Ok(self.join(ends, depth, jumps))
    }

    /// A loop of any length, by induction. One that `runs_out` also ends with no `Break`.
    fn repeated(
        &mut self,
        label: Label,
        body: &[Statement],
        runs_out: bool,
        mut point: Point,
    ) -> Outcome<Option<Point>> {
        let (variables, mut memories) = (outer_assignments(body), BTreeSet::new());
        walk(body, |one| {
            memories.extend(structure::writes(self.kernel, one))
        });
        let updates_state = self.state.is_some_and(|(place, _)| match place {
            Place::Variable(own) => variables.contains(&own),
            Place::Memory(own, _) => memories.contains(&own),
        });
        if updates_state {
            self.forget(&mut point, |_, _| true)?;
        }
        let changes = |holder: &Holder| match holder {
            Holder::Variable(own) => variables.contains(own),
            Holder::Private(own, _) => memories.contains(own),
            Holder::State(..) => false,
        };
        let (depth, jumps) = (point.path.len(), self.jumps.len());
        let mut lost = BTreeMap::new();
        loop {
            let mut head = point.clone();
            for (_, term) in head.held.iter_mut().filter(|own| changes(own.0)) {
                *term = self.generalised(*term);
            }
            head.held.extend(&lost);
            (memories.iter()).for_each(|own| *self.versions.entry(*own).or_default() += 1);
            let (mut start, is_entered) = (head.clone(), self.terms.input(Scalar::Bool));
            start.path.push(is_entered);
            let mut end = self.turn(label, body, start)?.unwrap_or_default();
            if (self.jumps[jumps..].iter()).any(|exit| self.has_state(&exit.1.path[depth..])) {
                return Err(Obstacle::Condition(None));
            }
            if updates_state {
                self.forget(&mut end, |_, _| true)?;
            }
            let before = lost.len();
            for (holder, term) in end.held.into_iter().filter(|own| changes(&own.0)) {
                if !self.is_instance(term, head.held.get(&holder).copied()) {
                    lost.insert(holder, self.terms.add(Node::Lost, self.terms.scalar(term)));
                }
            }
            if lost.len() == before {
                (memories.iter()).for_each(|own| *self.versions.entry(*own).or_default() += 1);
                head.path.push(self.terms.not(is_entered));
                let mut ends = self.arrivals(&Statement::Break(label));
                ends.extend(runs_out.then_some(head));
                return Ok(self.join(ends, depth, jumps));
            }
            self.jumps.truncate(jumps);
        }
    }

    /// The one field whose fold `term` is, as when a sum goes on in a variable of the iteration's own.
    fn folded_field(&mut self, term: Term) -> Option<(usize, usize)> {
        let (law, source) = (self.state?.1, self.terms.sources(term).pop_first()?);
        let Node::State { element, field } = *self.terms.node(source) else {
            return None;
        };
        let group = law.group_of(field);
        (group.fields.len() == 1
            && self.terms.scalar(term) == self.terms.scalar(source)
            && law.is_fold(self.terms, group, element, &[term]))
        .then_some((element, field))
    }

    /// What a holder that enters a loop with `term` is taken to have at the start of every turn.
    fn generalised(&mut self, term: Term) -> Term {
        let scalar = self.terms.scalar(term);
        match (self.folded_field(term), self.state) {
            (Some((element, field)), Some((_, law))) => {
                law.advanced(self.terms, law.group_of(field), element)[0]
            }
            _ if self.terms.has_state(term) => self.terms.add(Node::Lost, scalar),
            _ => self.terms.input(scalar),
        }
    }

    fn is_instance(&mut self, term: Term, general: Option<Term>) -> bool {
        match general.filter(|general| self.terms.has_state(*general)) {
            None => !self.terms.has_state(term),
            Some(general) => {
                let wanted = self.folded_field(general);
                wanted.is_none() || self.folded_field(term) == wanted
            }
        }
    }
}
