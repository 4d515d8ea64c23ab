//! Whether two iterations of a loop can touch the same bytes.

use std::collections::{BTreeMap, HashSet};

use super::linear::{Linear, Symbol};
use super::solver::{self, Row};
use super::{Access, AccessKind, Facts, Footprint, LoopFacts};
use crate::ir::{Memory, Scalar, SiteId};

/// The most pairs of accesses that one question about one memory gives the solver.
const MAX_PAIRS: usize = 512;
/// The most assumptions of one access, and the most unknowns, in a system.
const MAX_ASSUMPTIONS: usize = 16;
const MAX_UNKNOWNS: usize = 40;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Dependence {
    None,
    /// It depends on data, or on arithmetic that the analysis does not follow.
    Unknown,
    /// The indices are affine, but too hard for the solver.
    Undecided,
    /// Two iterations do meet, and the store at `site` is in one of them.
    Visible {
        memory: Memory,
        site: Option<SiteId>,
    },
}

/// Compares different iterations of `range`, with the loops in `equal` at the same iteration and
/// every other loop anywhere.
pub struct Question<'a> {
    pub facts: &'a Facts,
    pub range: &'a LoopFacts,
    pub equal: u64,
}

impl Question<'_> {
    /// The worst dependence between the loop's iterations. One on `harmless` is never visible.
    pub fn carried(&self, harmless: &[Memory]) -> Dependence {
        if self.range.most_trips < 2 {
            return Dependence::None;
        }
        let groups = by_memory(&self.facts.accesses[self.range.accesses.clone()]);
        let each = groups.iter().map(|((memory, _), group)| {
            let found = self.among(group);
            if harmless.contains(memory) {
                found.min(Dependence::Unknown)
            } else {
                found
            }
        });
        each.max().unwrap_or(Dependence::None)
    }

    /// The same on one memory.
    pub fn carried_by(&self, memory: Memory) -> Dependence {
        let groups = by_memory(&self.facts.accesses[self.range.accesses.clone()]);
        let own = groups
            .iter()
            .filter(|(key, _)| key.0 == memory && self.range.most_trips > 1);
        own.map(|(_, group)| self.among(group))
            .max()
            .unwrap_or(Dependence::None)
    }

    /// Whether the loop is proved to write nothing that `outside` accesses.
    pub fn spares(&self, outside: &[Access]) -> bool {
        let inside = by_memory(&self.facts.accesses[self.range.accesses.clone()]);
        by_memory(outside).iter().all(|(key, reads)| {
            let group = inside.get(key).map_or(&[][..], Vec::as_slice);
            let writes = group.iter().filter(|access| access.writes());
            writes.clone().count() * reads.len() <= MAX_PAIRS
                && writes.into_iter().all(|write| {
                    let misses = |read: &&Access| self.meet(write, read, None).0 == Some(false);
                    reads.iter().all(misses)
                })
        })
    }

    fn is_shared(&self, symbol: Symbol) -> bool {
        self.facts.symbols[symbol].varies.fixed_by(self.equal)
    }

    fn among(&self, group: &[&Access]) -> Dependence {
        if !group.iter().any(|access| access.writes()) || self.has_windows(group) {
            return Dependence::None;
        }
        let writes = group.iter().enumerate().filter(|(_, one)| one.writes());
        let mut pairs = writes.flat_map(|(at, write)| {
            let others = group.iter().enumerate();
            let unseen = others.filter(move |(other, access)| *other >= at || !access.writes());
            unseen.map(move |(_, other)| (*write, *other))
        });
        let mut worst = Dependence::None;
        for (write, other) in pairs.by_ref().take(MAX_PAIRS) {
            worst = worst.max(self.between(write, other));
            if worst > Dependence::Undecided {
                return worst;
            }
        }
        pairs
            .next()
            .map_or(worst, |_| worst.max(Dependence::Unknown))
    }

    /// The common case, which needs no solver: each iteration stays in a window of its own.
    fn has_windows(&self, group: &[&Access]) -> bool {
        let is_shared = |symbol| self.is_shared(symbol);
        let of = |access: &&Access| Footprint::of(self.facts, access, self.range, is_shared);
        Footprint::disjoint(group.iter().map(of)).is_some()
    }

    /// The dependence between one access that writes and another.
    pub fn between(&self, write: &Access, other: &Access) -> Dependence {
        if let (AccessKind::Store { varies, .. }, AccessKind::Store { .. }) =
            (write.kind, other.kind)
            && write.value == other.value
            && varies.fixed_by(self.equal)
        {
            return Dependence::None;
        }
        let answers = [1, -1].map(|order| self.meet(write, other, Some(order)));
        if answers.iter().all(|answer| answer.0 == Some(false)) {
            return Dependence::None;
        }
        let is_one_place = write.form == other.form
            && other.kind == AccessKind::Load
            && write.form.symbols().all(|symbol| self.is_shared(symbol));
        let is_sure = answers.contains(&(Some(true), true))
            && (is_one_place || !(write.obscured || other.obscured));
        match write.kind {
            AccessKind::Store { site, .. } if is_sure && other.kind != AccessKind::Atomic => {
                Dependence::Visible {
                    memory: write.memory,
                    site,
                }
            }
            _ if answers.contains(&(None, true)) => Dependence::Undecided,
            _ => Dependence::Unknown,
        }
    }

    /// Whether the accesses can have one index, with `other` in a later (1) or earlier (-1)
    /// iteration, and whether a solution would be a real pair of iterations.
    fn meet(&self, one: &Access, other: &Access, order: Option<i128>) -> (Option<bool>, bool) {
        let mut system = System {
            question: self,
            unknowns: Vec::new(),
            rows: Vec::new(),
        };
        let (first, second) = (system.place(&one.form, 0), system.place(&other.form, 1));
        let Some(equation) = first.minus(&second) else {
            return (None, false);
        };
        let is_exact = |symbol: Symbol| self.facts.symbols[symbol].exact;
        let mut is_real = equation.symbols().all(|at| is_exact(system.unknowns[at].0));
        system.define_from(0);
        let mut used = system.unknowns.iter();
        is_real &= used.all(|(symbol, _)| is_exact(*symbol) || self.is_shared(*symbol));
        let defined = system.unknowns.len();
        if let Some(order) = order {
            let counter = Linear::symbol(self.range.counter);
            let distance = system.place(&counter, 1).minus(&system.place(&counter, 0));
            let apart = distance.and_then(|distance| distance.times(order)?.plus(-1));
            system.rows.extend(apart);
        }
        for (side, access) in [one, other].into_iter().enumerate() {
            let assumed = self.facts.symbols.assumed_on(access.path);
            let mut assumed = assumed.take(16 * MAX_ASSUMPTIONS).filter(|form| {
                let is_about = |symbol| is_exact(symbol) || access.form.coefficient(symbol) != 0;
                form.symbols().any(is_about)
            });
            for form in assumed.by_ref().take(MAX_ASSUMPTIONS) {
                let row = system.place(form, side);
                system.rows.push(row);
            }
            is_real &= assumed.next().is_none();
        }
        system.define_from(defined);
        (system.solve(&equation), is_real)
    }
}

/// Accesses of different sizes never share a byte, but an atomic sees a float as an integer.
/// Repeated accesses are listed once.
fn by_memory(accesses: &[Access]) -> BTreeMap<(Memory, Scalar), Vec<&Access>> {
    let mut seen = HashSet::new();
    let mut groups: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for access in accesses {
        let key = (access.memory, access.scalar.unsigned());
        let stored = access.writes().then_some(access.value);
        if seen.insert((key, &access.form, access.path, stored)) {
            groups.entry(key).or_default().push(access);
        }
    }
    groups
}

/// Constraints on two iterations. Its forms are over positions in `unknowns`.
struct System<'a> {
    question: &'a Question<'a>,
    /// A symbol, and which of the two iterations it belongs to.
    unknowns: Vec<(Symbol, usize)>,
    /// Never negative.
    rows: Vec<Linear>,
}

impl System<'_> {
    fn place(&mut self, form: &Linear, side: usize) -> Linear {
        let mut placed = form.clone();
        for term in &mut placed.terms {
            let unknown = (
                term.0,
                if self.question.is_shared(term.0) {
                    0
                } else {
                    side
                },
            );
            let known = self.unknowns.iter().position(|other| *other == unknown);
            term.0 = known.unwrap_or_else(|| {
                self.unknowns.push(unknown);
                self.unknowns.len() - 1
            });
        }
        placed.terms.sort_unstable();
        placed
    }

    /// Adds the ranges and definitions of the unknowns from `next` on, and of those they bring in.
    fn define_from(&mut self, mut next: usize) {
        while let Some(&(symbol, side)) = self.unknowns.get(next).filter(|_| next <= MAX_UNKNOWNS) {
            let info = &self.question.facts.symbols[symbol];
            let unknown = Linear::symbol(next);
            self.rows
                .extend(Linear::number(info.range.high).minus(&unknown));
            self.rows
                .extend(unknown.minus(&Linear::number(info.range.low)));
            for form in &info.definition {
                let row = self.place(form, side);
                self.rows.push(row);
            }
            next += 1;
        }
    }

    fn solve(&self, equation: &Linear) -> Option<bool> {
        let count = self.unknowns.len();
        if count > MAX_UNKNOWNS {
            return None;
        }
        let dense = |form: &Linear| -> Row {
            let factors = (0..count).map(|at| form.coefficient(at));
            factors.chain([form.constant]).collect()
        };
        solver::is_solvable(dense(equation), self.rows.iter().map(dense).collect())
    }
}
