//! What becomes of a directive whose loop may or may not carry a dependence.
//!
//! Updates whose order doesn't matter become atomic, and marks need nothing. Otherwise each iteration
//! claims the elements that it uses, as it runs. Where neither gives the serial result, the loop runs in order.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use super::dependence::{Question, Verdict};
use super::marks::{Marks, is_fixed};
use super::nest::{Nest, Ordered};
use super::recurrence::{Graph, Key, Step, Update};
use super::symbols::Varies;
use super::teams::{covered_loops, parallel_depth, shared_loops};
use super::{Access, AccessKind, Analyser, Arguments, Facts};
use crate::ir::structure::{backward_slice, inputs, walk, writes};
use crate::ir::team::Role;
use crate::ir::{
    BinaryOp, For, Handle, Kernel, Label, Memory, Operation, Statement, UnaryOp, Value,
};
use crate::{FpModel, Region};

/// The most pairs of accesses that the solver is asked about. The rest are taken to meet.
const MOST_PAIRS: usize = 4096;

#[derive(Debug, Default)]
pub struct Undecided {
    /// The load of each update that must be atomic.
    pub updates: BTreeSet<Key>,
    /// Each loop with a directive, and a memory that it only marks.
    pub marks: BTreeSet<(Label, Memory)>,
    /// The accesses that must be claimed, each with whether it stores.
    pub claims: BTreeSet<(Key, bool)>,
    /// The outermost loops of the nest, whose iterations make the claims.
    pub levels: Vec<Label>,
    pub ordered: Vec<Ordered>,
}

pub struct Search<'a> {
    pub region: &'a Region,
    pub analyser: &'a Analyser,
    pub facts: &'a Facts,
    pub nest: &'a Nest,
    pub scalars: Arguments<'a>,
    /// Whether real teams may share loops that are not in the nest.
    pub has_teams: bool,
    /// The bytes of the widest atomic.
    pub widest: u32,
}

/// The accesses to one memory that may meet in different iterations of one loop.
#[derive(Default)]
struct Meetings {
    /// Positions in [`Facts::accesses`].
    accesses: BTreeSet<usize>,
    /// Whether some pair is not two updates of one kind.
    has_conflict: bool,
    /// Whether the order of some pair decides if an overflow check fails.
    may_overflow: bool,
}

/// What is needed only once something is undecided.
struct Details<'a> {
    graph: Graph<'a>,
    updates: Vec<Update>,
    /// The position of the update that each access is part of, by whether it stores too.
    parts: HashMap<(Key, bool), usize>,
    /// By value. A copy of a struct loads fields that nothing uses.
    is_live: Vec<bool>,
}

fn key(access: &Access) -> (Key, bool) {
    ((access.memory, access.index, access.value), access.writes())
}

impl<'a> Details<'a> {
    fn new(region: &'a Region) -> Self {
        let (kernel, graph, mut roots) = (&region.kernel, Graph::of_region(region), Vec::new());
        let updates = Vec::from_iter(kernel.buffers().flat_map(|own| graph.updates(own)));
        walk(&kernel.body, |statement| match statement {
            Statement::Let(value) => roots.extend(writes(kernel, statement).map(|_| *value)),
            Statement::Set(..) => {}
            _ => roots.extend(inputs(statement)),
        });
        let parts = (updates.iter().enumerate())
            .flat_map(|(at, own)| [((own.load, false), at), ((own.store, true), at)]);
        Self {
            parts: parts.collect(),
            is_live: backward_slice(kernel, roots, |_| true),
            graph,
            updates,
        }
    }

    fn update(&self, access: &Access) -> Option<&Update> {
        Some(&self.updates[*self.parts.get(&key(access))?])
    }

    fn are_equal(&self, one: Value, other: Value) -> bool {
        self.graph.number(one) == self.graph.number(other)
    }

    /// Whether two updates with steps of several kinds give the same in either order, overflow too:
    /// they are one function of the element, or they saturate at one end.
    fn commute_whole(&self, kernel: &Kernel, [one, other]: [&Update; 2]) -> bool {
        let is_same = |(one, other): (&Step, &Step)| {
            (one.op, one.factor, other.factor) == (other.op, None, None)
                && one.check.is_some() == other.check.is_some()
                && is_fixed(kernel, one.operand)
                && self.are_equal(one.operand, other.operand)
        };
        let is_mixed = one
            .steps
            .iter()
            .any(|own| own.kind() != one.steps[0].kind());
        let ends = [one, other].map(|own| self.saturation(kernel, own));
        kernel.type_of(one.load.2).scalar.is_integer()
            && is_mixed
            && (ends[0].is_some() && ends[0] == ends[1]
                || one.steps.len() == other.steps.len()
                    && one.steps.iter().zip(&other.steps).all(is_same))
    }

    /// The operator of `x.min(!v) + v` or `x.max(v) - v`, on unsigned integers.
    fn saturation(&self, kernel: &Kernel, update: &Update) -> Option<BinaryOp> {
        let [bound, step] = update.steps[..] else {
            return None;
        };
        let constants = kernel
            .as_constant(bound.operand)
            .zip(kernel.as_constant(step.operand));
        let fits = match (bound.op, step.op, kernel.operation(bound.operand)) {
            (BinaryOp::Max, BinaryOp::Sub, _) => self.are_equal(bound.operand, step.operand),
            (BinaryOp::Min, BinaryOp::Add, &Operation::Unary(UnaryOp::Not, own)) => {
                self.are_equal(own, step.operand)
            }
            (BinaryOp::Min, BinaryOp::Add, _) => {
                constants.is_some_and(|own| own.0 == own.1.unary(UnaryOp::Not))
            }
            _ => false,
        };
        (fits && kernel.type_of(update.load.2).scalar.is_unsigned()).then_some(step.op)
    }

    /// Whether the order of the two doesn't matter, once they are atomic, or is the user's affair.
    fn commute(&self, pair: [&Access; 2]) -> bool {
        let [one, other] = pair.map(|access| self.update(access));
        let is_idle = |own: Option<&Update>| own.is_some_and(|own| own.steps.is_empty());
        let are_alike = |(one, other): (&Update, &Update)| {
            (one.steps.iter().chain(&other.steps)).all(|step| step.kind() == one.steps[0].kind())
        };
        pair.iter().any(|access| access.kind == AccessKind::Atomic)
            || is_idle(one)
            || is_idle(other)
            || one.zip(other).is_some_and(are_alike)
    }
}

impl<'a> Search<'a> {
    pub fn run(&self) -> Undecided {
        let (mut found, mut details) = (Undecided::default(), None);
        if !self.nest.is_undecided && !self.has_teams {
            return found;
        }
        let mut inner = Vec::new();
        for outermost in shared_loops(&self.region.kernel.body) {
            if inner.contains(&outermost.label) {
                continue;
            }
            let directed = [vec![outermost], shared_loops(&outermost.body)].concat();
            inner.extend(directed.iter().map(|range| range.label));
            for memory in self.region.kernel.buffers() {
                if self.analyser.is_written(memory) {
                    self.decide(&directed, memory, &mut details, &mut found);
                }
            }
        }
        found
    }

    fn question(&self, label: Label) -> Option<Question<'_>> {
        let range = self.facts.loops.get(&label)?;
        Some(Question {
            facts: self.facts,
            range,
            equal: Varies::loops_above(range.depth),
        })
    }

    /// The outermost loops of the nest, as far as they run once and in parallel.
    fn levels(&self) -> Vec<Label> {
        let teamwork = &self.region.teamwork;
        let parallel = self
            .nest
            .levels
            .iter()
            .take_while(|level| level.is_parallel);
        let is_teams = |label: &Label| matches!(teamwork.roles.get(label), Some(Role::Teams(_)));
        let mut levels = Vec::from_iter(parallel.map(|level| level.label).skip_while(is_teams));
        let role = levels.first().and_then(|label| teamwork.roles.get(label));
        if teamwork.is_observed && !matches!(role, Some(Role::Work(_))) {
            levels.clear();
        }
        levels
    }

    fn level(&self, label: Label) -> Option<usize> {
        self.levels().iter().position(|own| *own == label)
    }

    /// `directed` is an outermost loop with a directive, and those inside it.
    fn decide(
        &self,
        directed: &[&For],
        memory: Memory,
        details: &mut Option<Details<'a>>,
        found: &mut Undecided,
    ) {
        // Each loop with a dependence, the loop with its directive, and whether it runs in parallel.
        let mut loops = Vec::new();
        for range in directed {
            if (range.sharing.iter()).any(|sharing| sharing.independent.contains(&memory)) {
                continue;
            }
            for (depth, covered) in covered_loops(range).into_iter().enumerate() {
                let question = self.question(covered.label).filter(|question| {
                    let mut inside = self.facts.accesses[question.range.accesses.clone()].iter();
                    let stores = |own: &Access| matches!(own.kind, AccessKind::Store { .. });
                    inside.any(|own| own.memory == memory && stores(own))
                        && question.carried_by(memory) != Verdict::None
                });
                loops.extend(question.map(|question| {
                    let is_parallel = self.level(covered.label).is_some()
                        || self.has_teams
                            && !self.nest.ordered.contains(&range.label)
                            && depth < parallel_depth(&self.region.kernel, self.facts, range);
                    (question, covered.label, range.label, is_parallel)
                }));
            }
        }
        if !loops.iter().any(|own| own.3) {
            return;
        }
        let details = &*details.get_or_insert_with(|| Details::new(self.region));
        let meetings = |own: &(Question, _, _, _)| self.meetings(&own.0, memory, details);
        let all = Vec::from_iter(loops.iter().map(meetings));
        let parallel = loops.iter().zip(&all).filter(|(own, _)| own.3);
        let parallel = parallel.filter(|(_, meetings)| !meetings.accesses.is_empty());
        if parallel.clone().next().is_none() {
            return;
        }
        let accesses = |meetings: &Meetings| {
            Vec::from_iter(meetings.accesses.iter().map(|at| &self.facts.accesses[*at]))
        };
        if !all.iter().any(|meetings| meetings.has_conflict) {
            let updates = (all.iter().flat_map(accesses)).filter_map(|own| details.update(own));
            let updates = Vec::from_iter(updates);
            let overflow = all.iter().any(|own| own.may_overflow).then_some(
                "whether its updates of one element overflow depends on their order, and this \
                 build checks for that",
            );
            match self.objection(&updates).or(overflow) {
                None => found.updates.extend(updates.iter().map(|own| own.load)),
                Some(reason) => found.ordered.extend(parallel.map(|own| (own.0.2, reason))),
            }
            return;
        }
        if self.only_marks(directed[0], memory, details) {
            return (found.marks).extend(directed.iter().map(|own| (own.label, memory)));
        }
        for ((_, label, directed, _), meetings) in parallel {
            if let Some(level) = self.level(*label) {
                let plain = accesses(meetings).into_iter();
                let plain = plain.filter(|access| access.kind != AccessKind::Atomic);
                found.claims.extend(plain.map(key));
                found.levels = self.levels()[..found.levels.len().max(level + 1)].to_vec();
            } else if self.region.teamwork.has_serial_meaning() {
                let reason = "its iterations are not proved independent, which `independent` \
                              would vouch for";
                found.ordered.push((*directed, reason));
            }
        }
    }

    fn only_marks(&self, range: &For, memory: Memory, details: &Details) -> bool {
        let Some(own) = self.facts.loops.get(&range.label) else {
            return false;
        };
        let marks = Marks {
            kernel: &self.region.kernel,
            range,
            accesses: &self.facts.accesses[own.accesses.clone()],
            are_equal: &|one, other| details.are_equal(one, other),
            parameter: &|at| {
                self.analyser
                    .steering()
                    .contains(&at)
                    .then(|| self.scalars.fixed(at))?
            },
        };
        self.level(range.label).is_some() && marks.prove(memory).is_some()
    }

    fn meetings(&self, question: &Question, memory: Memory, details: &Details) -> Meetings {
        let mut groups = BTreeMap::<_, Vec<_>>::new();
        for at in question.range.accesses.clone() {
            let access = &self.facts.accesses[at];
            if access.memory == memory && (access.writes() || details.is_live[access.value.index()])
            {
                let group = groups.entry(access.scalar.unsigned()).or_default();
                group.push((at, access));
            }
        }
        let (mut meetings, mut asked) = (Meetings::default(), 0);
        for group in groups.values() {
            for &(at, write) in group.iter().filter(|own| own.1.writes()) {
                for &(other_at, other) in group.iter().filter(|own| own.0 >= at || !own.1.writes())
                {
                    asked += 1;
                    let stores_alike = details.graph.are_equal(write.value, other.value)
                        && other.writes()
                        && matches!(write.kind, AccessKind::Store { varies, .. } if varies.fixed_by(question.equal));
                    if stores_alike
                        || other_at == at && self.stores_what_its_index_decides(write, details)
                        || asked <= MOST_PAIRS && question.between(write, other) == Verdict::None
                    {
                        continue;
                    }
                    meetings.accesses.extend([at, other_at]);
                    let updates = [write, other].map(|own| details.update(own));
                    if let [Some(one), Some(other)] = updates
                        && details.commute_whole(&self.region.kernel, [one, other])
                    {
                        continue;
                    }
                    meetings.has_conflict |= !details.commute([write, other]);
                    let steps = updates.into_iter().flatten().flat_map(|own| &own.steps);
                    meetings.may_overflow |= !self.overflow_alike(steps);
                }
            }
        }
        meetings
    }

    /// Whether all iterations that store to one element here store the same, as in `x[k] = 2 * k`.
    fn stores_what_its_index_decides(&self, store: &Access, details: &Details) -> bool {
        let (kernel, mut index) = (&self.region.kernel, store.index);
        let size = |value| kernel.type_of(value).bytes();
        let mut given = vec![index];
        loop {
            index = match *kernel.operation(index) {
                Operation::Cast(from)
                    if size(from) <= size(index) && kernel.type_of(from).scalar.is_integer() =>
                {
                    from
                }
                Operation::Binary(BinaryOp::Add, from, by) if kernel.as_constant(by).is_some() => {
                    from
                }
                _ => break,
            };
            given.push(index);
        }
        let is_given = |value: Value| given.iter().any(|own| details.graph.are_equal(*own, value));
        let slice = backward_slice(kernel, vec![store.value], |value| !is_given(value));
        let mut sources = kernel.values.iter().filter(|own| slice[own.0.index()]);
        store.kind != AccessKind::Atomic
            && sources.all(|(value, definition)| match definition.operation {
                _ if is_given(value) => true,
                Operation::Load { memory, .. } => !self.analyser.is_written(memory),
                Operation::LoopIndex(_) | Operation::Builtin(_) => false,
                ref other => other.is_pure(),
            })
    }

    /// Why these updates can't run in any order.
    fn objection(&self, updates: &[&Update]) -> Option<&'static str> {
        let kernel = &self.region.kernel;
        let scalar = |update: &Update| kernel.type_of(update.load.2).scalar;
        let steps = || (updates.iter()).flat_map(|own| own.steps.iter().map(|s| (scalar(own), s)));
        if steps().any(|(scalar, _)| scalar.bytes() > self.widest) {
            return Some("iterations may update one element, which is too wide for an atomic");
        }
        let rounds = |step: &Step| !matches!(step.op, BinaryOp::Min | BinaryOp::Max);
        (kernel.fp_model == FpModel::Precise
            && steps().any(|(scalar, step)| scalar.is_float() && rounds(step)))
        .then_some("iterations may update one float, and `fp_model(precise)` keeps their order")
    }

    /// Whether these steps overflow an element in every order if they do in one.
    fn overflow_alike<'s>(&self, steps: impl Iterator<Item = &'s Step> + Clone) -> bool {
        let mut checks = steps.clone().filter_map(|step| step.check);
        let directions = BTreeSet::from_iter(steps.map(|step| self.rises(step)));
        !checks.any(|check| self.facts.unproved.contains(&check))
            || directions.len() == 1 && !directions.contains(&None)
    }

    /// Whether a checked step never lowers its element, or never raises it.
    fn rises(&self, step: &Step) -> Option<bool> {
        let (kernel, check) = (&self.region.kernel, step.check?.0);
        let Operation::Fits(BinaryOp::Add | BinaryOp::Sub, _, right) = *kernel.operation(check)
        else {
            return None;
        };
        let most = self.facts.most_added.get(&check);
        let is_natural = kernel.type_of(right).scalar.is_unsigned()
            || most.is_some_and(|most| most[usize::from(step.operand == right)].is_some());
        is_natural.then_some(step.op == BinaryOp::Add)
    }
}
