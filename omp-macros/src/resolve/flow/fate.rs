//! Follows a borrow through variables and calls, to all that is done with it.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::ops::Range;

use super::sections::Section;
use super::updates::{Event, Part, Role};
use super::{
    Access, Call, FunctionId, Kind, MentionId, Otherwise, Program, Step, Use, VariableId, Writes,
};

/// A way to data that is longer than this has gone round a cycle.
const LONGEST_PATH: usize = 8;
/// A borrow is followed out of this many functions that return it.
const MOST_CALLERS: usize = 2;
/// The sections that a summary tells apart.
const MOST_PARTS: usize = 32;

/// How much of the data.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Reach {
    #[default]
    None,
    /// A part of a part.
    Piece,
    Part,
    Whole,
}

/// All that may happen to some data through one borrow.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Fate {
    /// On the host, with no update that asks for it.
    pub reads: Reach,
    pub writes: Reach,
    /// Whether each of those writes replaces all of it.
    pub(super) fills: bool,
    /// Updates that no host code here needs, and so serve the caller's.
    pub pulls: Reach,
    pub(super) pushes: Reach,
    /// Whether there is an update to the device that no write on the host explains.
    pub(super) has_stray_push: bool,
    /// Whether there is host code that asks for its own updates.
    pub is_trusted: bool,
    /// Whether any construct names it, and whether a region does.
    pub constructs: bool,
    pub(super) launches: bool,
    pub device_writes: Writes,
    /// It, or a struct that it is in, is used as a value or swapped.
    pub is_copied: bool,
    pub is_swapped: bool,
    /// Whether the borrow is sure to be mutable.
    pub is_mutable: bool,
    /// Whether the borrow may outlive its statement.
    pub lasts: bool,
}

impl Fate {
    pub fn is_on_host(&self) -> bool {
        self.reads != Reach::None || self.writes != Reach::None
    }

    pub fn or(self, other: Self) -> Self {
        let only_fills = |own: Self| own.fills || own.writes == Reach::None;
        Self {
            reads: self.reads.max(other.reads),
            writes: self.writes.max(other.writes),
            fills: (self.fills || other.fills) && only_fills(self) && only_fills(other),
            pulls: self.pulls.max(other.pulls),
            pushes: self.pushes.max(other.pushes),
            is_trusted: self.is_trusted || other.is_trusted,
            constructs: self.constructs || other.constructs,
            launches: self.launches || other.launches,
            has_stray_push: self.has_stray_push || other.has_stray_push,
            device_writes: self.device_writes.max(other.device_writes),
            is_copied: self.is_copied || other.is_copied,
            is_swapped: self.is_swapped || other.is_swapped,
            is_mutable: self.is_mutable || other.is_mutable,
            lasts: self.lasts || other.lasts,
        }
    }

    /// Through a shared reference.
    fn shared(self) -> Self {
        Self {
            reads: self.reads.max(self.writes),
            constructs: self.constructs,
            launches: self.launches,
            is_copied: self.is_copied,
            lasts: self.lasts,
            ..Self::default()
        }
    }
}

/// Where the data is, seen from some value.
#[derive(Clone, PartialEq, Eq, Hash)]
struct Trail {
    path: Vec<Step>,
    /// Whether the path ends at an element of the data, or inside one.
    is_inside: bool,
    reach: Reach,
    is_shared: bool,
}

#[derive(Clone, Default, PartialEq)]
struct Summary {
    fate: Fate,
    parts: Vec<Part>,
    returned: Vec<Trail>,
    fields: BTreeSet<String>,
}

type Key = (FunctionId, usize, Trail);

/// What functions do with their parameters. Recursion makes it a fixed point, found in rounds.
#[derive(Default)]
pub(super) struct Summaries {
    known: HashMap<Key, Summary>,
    settled: HashSet<Key>,
    round: HashSet<Key>,
    has_changed: bool,
}

impl Summaries {
    pub fn reopen(&mut self) {
        self.settled.clear();
    }
}

/// The walk through one function.
struct Walk<'a> {
    program: &'a Program,
    summaries: &'a mut Summaries,
    function: Option<FunctionId>,
    /// Variables that are not followed into, since they are watched for themselves.
    watched: &'a dyn Fn(VariableId, &[Step]) -> bool,
    seen: HashSet<(VariableId, Trail)>,
    /// Which of the data's elements the borrow in hand has, if indices show that.
    section: Option<Section>,
    /// The branch in which it was made.
    branch: Option<usize>,
    events: Vec<Event>,
    returned: Vec<Trail>,
    /// The fields that are selected from the data itself.
    fields: BTreeSet<String>,
    /// How many functions the borrow has been returned from.
    callers: usize,
}

impl Program {
    /// The fate of the data at `path` from the mention's variable.
    pub fn fate(
        &mut self,
        mention: MentionId,
        path: &[Step],
        watched: &dyn Fn(VariableId, &[Step]) -> bool,
    ) -> Fate {
        self.fate_and_fields(mention, path, watched).0
    }

    /// Also gives all the fields that are selected from that data.
    pub fn fate_and_fields(
        &mut self,
        mention: MentionId,
        path: &[Step],
        watched: &dyn Fn(VariableId, &[Step]) -> bool,
    ) -> (Fate, BTreeSet<String>) {
        let mut summaries = std::mem::take(&mut self.summaries);
        let trail = Trail {
            path: path.to_vec(),
            is_inside: false,
            reach: Reach::Whole,
            is_shared: false,
        };
        loop {
            let mut walk = Walk::new(self, &mut summaries, None, watched);
            walk.mention(mention, &trail);
            let (found, round) = (walk.finish(), std::mem::take(&mut summaries.round));
            if !std::mem::take(&mut summaries.has_changed) {
                summaries.settled.extend(round);
                self.summaries = summaries;
                return (found.fate, found.fields);
            }
        }
    }

    /// Whether a use may be skipped by code that gets to the branch `outer`, which comes before those inside it.
    fn is_guarded(&self, own: &Use, outer: Option<usize>) -> bool {
        let repeat = own.repeat.map(|own| &self.repeats[own].times);
        let skips = |times: &Range<usize>| {
            self.jumps
                .iter()
                .any(|at| (times.start..own.time).contains(at))
        };
        own.branch > outer || repeat.is_some_and(skips)
    }

    /// Whether the base function `name` may use a parameter on the host, if a `dispatch` has lent
    /// it as it would to a variant.
    pub fn base_uses_host(&mut self, name: &str, position: usize) -> bool {
        let functions = self.functions_by_name.get(name).into_iter().flatten();
        let lent = functions
            .map(|own| &self.functions[*own])
            .filter_map(|own| {
                (own.parameters.get(position))
                    .filter(|variable| own.device_parameters.contains(variable))
            });
        let mentions = Vec::from_iter(lent.flat_map(|own| self.variables[*own].mentions.clone()));
        mentions
            .into_iter()
            .any(|own| self.fate(own, &[], &|_, _| false).is_on_host())
    }
}

impl<'a> Walk<'a> {
    fn new(
        program: &'a Program,
        summaries: &'a mut Summaries,
        function: Option<FunctionId>,
        watched: &'a dyn Fn(VariableId, &[Step]) -> bool,
    ) -> Self {
        Self {
            program,
            summaries,
            function,
            watched,
            seen: HashSet::new(),
            section: Some(Section::whole()),
            branch: None,
            events: Vec::new(),
            returned: Vec::new(),
            fields: BTreeSet::new(),
            callers: 0,
        }
    }

    fn variable(&mut self, variable: VariableId, trail: Trail) {
        if !(self.watched)(variable, &trail.path) && self.seen.insert((variable, trail.clone())) {
            let mentions = &self.program.variables[variable].mentions;
            mentions.iter().for_each(|own| self.mention(*own, &trail));
        }
    }

    fn mention(&mut self, mention: MentionId, trail: &Trail) {
        for own in &self.program.mentions[mention].uses {
            let mut trail = trail.clone();
            trail.is_shared |= own.borrow.access == Access::Shared;
            let (outer, mut parts) = (self.section.clone(), Vec::new());
            let branch = std::mem::replace(&mut self.branch, own.branch);
            if self.program.is_guarded(own, branch) {
                self.forget_loops();
            }
            let fate = self.follow(own, &mut trail, &mut parts);
            self.branch = branch;
            if trail.path.contains(&Step::Each) && trail.reach != Reach::Whole {
                self.forget_loops();
            }
            let fate = if trail.is_shared { fate.shared() } else { fate };
            let section = std::mem::replace(&mut self.section, outer);
            for role in Role::ALL {
                if role.reach(&fate) != Reach::None && parts.iter().all(|own| own.0 != role) {
                    parts.push((role, section.clone()));
                }
            }
            self.events.push(Event {
                fate,
                parts,
                time: own.time,
                branch: own.branch,
                repeat: own.repeat,
            });
        }
    }

    /// `inner` is what the step selects, if it is one into the data.
    fn narrow(&mut self, step: &Step, inner: Option<&Section>, trail: &Trail) {
        let selects = matches!(step, Step::Field(_) | Step::Element | Step::Part);
        match trail.path.first() {
            None if !trail.is_inside && (selects || inner.is_some()) => {
                let both = self.section.as_ref().zip(inner);
                self.section = both.map(|(outer, inner)| outer.select(inner));
            }
            // Only some of the chunks are taken.
            Some(Step::Each) if selects && trail.reach != Reach::Whole => self.forget_loops(),
            _ => {}
        }
    }

    fn forget_loops(&mut self) {
        self.section.iter_mut().for_each(|own| own.counters.clear());
    }

    /// `parts` gets what callees do with which elements.
    fn follow(&mut self, own: &Use, trail: &mut Trail, parts: &mut Vec<Part>) -> Fate {
        let is_construct = matches!(own.kind, Kind::Construct(_) | Kind::Directive);
        let mut fate = Fate::default();
        for (position, step) in own.borrow.steps.iter().enumerate() {
            let inner = own.borrow.sections.iter().find(|own| own.0 == position);
            self.narrow(step, inner.map(|own| &own.1), trail);
            if let (Step::Field(name), None, false) = (step, trail.path.first(), trail.is_inside) {
                self.fields.insert(name.clone());
            }
            match (step, trail.path.first()) {
                (Step::Value, _) if is_construct => {}
                (Step::Value, None) if trail.is_inside => {
                    return Fate {
                        reads: trail.reach,
                        ..fate
                    };
                }
                (Step::Value, _) => fate.is_copied = true,
                (Step::Field(_) | Step::Element | Step::Part, None) if trail.is_inside => {
                    trail.reach = trail.reach.min(Reach::Part);
                }
                (Step::Field(_) | Step::Element, None) => {
                    (trail.is_inside, trail.reach) = (true, Reach::Part.of(trail.reach));
                }
                (Step::Each, None) => trail.is_inside = true,
                (Step::Part, None) => trail.reach = Reach::Part.of(trail.reach),
                (Step::Builtin, None | Some(Step::Each)) | (Step::Part, Some(Step::Each)) => {}
                (Step::Field(own), Some(Step::Field(other))) if own != other => {
                    return Fate::default();
                }
                (Step::Builtin, Some(_)) if !is_construct => return Fate::default(),
                (Step::Field(_), Some(Step::Field(_)))
                | (Step::Element | Step::Each, Some(Step::Each)) => {
                    trail.path.remove(0);
                }
                _ if is_construct => {}
                // A struct's own `Index`, `Deref` or `IntoIterator`.
                _ => return anything(Reach::Whole),
            }
        }
        trail.path.splice(..0, own.borrow.within.iter().cloned());
        if trail.path.len() > LONGEST_PATH {
            return anything(Reach::Whole);
        }
        fate.is_mutable = own.borrow.access == Access::Mutable;
        let (reach, is_element) = (trail.reach, trail.is_inside && trail.path.is_empty());
        match &own.kind {
            Kind::Construct(writes) => {
                (fate.constructs, fate.launches, fate.device_writes) = (true, true, *writes);
            }
            Kind::Directive => fate.constructs = true,
            Kind::Pull => fate.pulls = reach,
            Kind::Push => fate.pushes = reach,
            Kind::Read => fate.reads = reach,
            Kind::Test if is_element => fate.reads = reach,
            Kind::Test => fate.is_copied = true,
            Kind::Fill => (fate.writes, fate.fills) = (reach, reach == Reach::Whole),
            Kind::Swap if is_element => (fate.reads, fate.writes) = (reach, reach),
            Kind::Swap => fate.is_swapped = true,
            Kind::Return(function) if self.function == Some(*function) => {
                self.returned.push(trail.clone())
            }
            Kind::Return(function)
                if self.function.is_none()
                    && self.callers < MOST_CALLERS
                    && let Some(results) = self.program.results_of(*function) =>
            {
                return (results.into_iter())
                    .fold(fate, |all, result| all.or(self.in_caller(result, trail)));
            }
            Kind::Write | Kind::Return(_) => return fate.or(anything(reach)),
            Kind::Bind(variable) => {
                fate.lasts = true;
                self.variable(*variable, trail.clone());
            }
            Kind::Argument(call, position) => {
                return self.call(own, call, *position, trail, fate, parts);
            }
        }
        fate
    }

    /// The fate of what an accessor returns. A caller's updates provide for nothing outside it.
    fn in_caller(&mut self, result: VariableId, trail: &Trail) -> Fate {
        let mut walk = Walk::new(self.program, self.summaries, None, &|_, _| false);
        walk.callers = self.callers + 1;
        walk.variable(result, trail.clone());
        let Summary { fate, fields, .. } = walk.finish();
        self.fields.extend(fields);
        Fate {
            pulls: Reach::None,
            pushes: Reach::None,
            has_stray_push: fate.has_stray_push || fate.pushes != Reach::None,
            ..fate
        }
    }

    /// `fate` is what has happened to the argument on its way there.
    fn call(
        &mut self,
        own: &Use,
        call: &Call,
        position: usize,
        trail: &Trail,
        mut fate: Fate,
        parts: &mut Vec<Part>,
    ) -> Fate {
        let is_receiver = position == 0 && matches!(call.callee, super::Callee::Method(..));
        let callees = self
            .program
            .callees(call, is_receiver.then_some(&trail.path));
        if callees.is_empty() {
            let is_struct = matches!(trail.path.first(), Some(Step::Field(_)));
            return match call.otherwise {
                Otherwise::Nothing => fate,
                Otherwise::View if !is_struct => fate,
                Otherwise::Read => Fate {
                    reads: trail.reach,
                    ..fate
                },
                Otherwise::View | Otherwise::Anything => fate.or(anything(trail.reach)),
            };
        }
        let accesses = callees.iter().map(|callee| {
            self.program.variables[self.program.functions[*callee].parameters[position]].access
        });
        let is_mutable = fate.is_mutable || accesses.clone().all(|own| own == Access::Mutable);
        if accesses.clone().all(|own| own != Access::Unknown)
            && own.borrow.steps.last() == Some(&Step::Value)
        {
            fate.is_copied = false;
        }
        let (mut pulls, mut pushes) = (Reach::Whole, Reach::Whole);
        for callee in callees {
            let function = &self.program.functions[callee];
            if call.is_dispatched
                && function
                    .device_parameters
                    .contains(&function.parameters[position])
            {
                let device_writes = if is_mutable { Writes::Yes } else { Writes::No };
                fate = fate.or(Fate {
                    constructs: true,
                    launches: true,
                    device_writes,
                    ..Fate::default()
                });
                (pulls, pushes) = (Reach::None, Reach::None);
                continue;
            }
            let summary = self.summary((
                callee,
                position,
                Trail {
                    reach: Reach::Whole,
                    ..trail.clone()
                },
            ));
            self.fields.extend(summary.fields);
            // What a callee does with a section counts as done with all of that.
            let narrow = |own: Reach| {
                if own == Reach::None || trail.reach == Reach::Whole {
                    own
                } else {
                    trail.reach
                }
            };
            (pulls, pushes) = (
                pulls.min(summary.fate.pulls.of(trail.reach)),
                pushes.min(summary.fate.pushes.of(trail.reach)),
            );
            let lasts = !summary.returned.is_empty()
                || (summary.fate.lasts && summary.fate.is_on_host() && !function.returns_owned);
            fate = fate.or(Fate {
                lasts,
                reads: narrow(summary.fate.reads),
                writes: narrow(summary.fate.writes),
                fills: summary.fate.fills && trail.reach == Reach::Whole,
                ..summary.fate
            });
            parts.extend(summary.parts.iter().map(|(role, inner)| {
                let both = self.section.as_ref().zip(inner.as_ref());
                (
                    *role,
                    both.map(|(outer, inner)| outer.select(&inner.in_caller())),
                )
            }));
            for returned in summary.returned {
                let (reach, outer) = (returned.reach.of(trail.reach), self.section.clone());
                self.section.take_if(|_| returned.reach != Reach::Whole);
                self.variable(call.result, Trail { reach, ..returned });
                self.section = outer;
            }
        }
        Fate {
            is_mutable,
            pulls,
            pushes,
            ..fate
        }
    }

    fn summary(&mut self, key: Key) -> Summary {
        let old = self.summaries.known.get(&key).cloned().unwrap_or_default();
        if self.summaries.settled.contains(&key) || !self.summaries.round.insert(key.clone()) {
            return old;
        }
        let (function, position, trail) = key.clone();
        let mut walk = Walk::new(self.program, self.summaries, Some(function), &|_, _| false);
        walk.variable(self.program.functions[function].parameters[position], trail);
        let (found, mut new) = (walk.finish(), old.clone());
        new.fate = new.fate.or(found.fate);
        new.fields.extend(found.fields);
        for (role, section) in found.parts {
            // A function that calls itself on a part would find new sections for ever.
            let part = (role, section.filter(|_| new.parts.len() < MOST_PARTS));
            if !new.parts.contains(&part) {
                new.parts.push(part);
            }
        }
        for trail in found.returned {
            if !new.returned.contains(&trail) {
                new.returned.push(trail);
            }
        }
        self.summaries.has_changed |= new != old;
        self.summaries.known.insert(key, new.clone());
        new
    }

    fn finish(self) -> Summary {
        let (fate, parts) = super::updates::combine(self.program, &self.events);
        Summary {
            fate,
            parts,
            returned: self.returned,
            fields: self.fields,
        }
    }
}

impl Reach {
    /// How much this is of all of the data, if it is counted in `outer` of it.
    fn of(self, outer: Self) -> Self {
        match (self, outer) {
            (Self::None, _) => Self::None,
            (own, Self::Whole) | (Self::Whole, own) => own,
            _ => Self::Piece,
        }
    }
}

/// The fate of a borrow that can't be followed. A write counts as a read of what it leaves.
fn anything(reach: Reach) -> Fate {
    Fate {
        writes: reach,
        lasts: true,
        ..Fate::default()
    }
}
