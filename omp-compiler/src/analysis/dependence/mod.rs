//! Which iterations of a loop touch the same bytes.
//!
//! Most loops are cleared by their [`Footprint`]. For the rest, each two accesses give a
//! [`Dependence`]: the pairs of iterations in which they meet.

mod footprint;
mod relation;
mod solver;

use std::collections::{BTreeMap, HashSet};

pub use footprint::Footprint;
pub use relation::Dependence;

use super::linear::Symbol;
use super::{Access, AccessKind, Facts, LoopFacts};
use crate::ir::{Label, Memory, Scalar, SiteId};

/// The most pairs of accesses that one question about one memory gives the solver.
const MAX_PAIRS: usize = 512;

/// What is known of the dependences that a loop carries, from best to worst.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Verdict {
    None,
    /// It depends on data, or on arithmetic that the analysis does not follow.
    Unknown,
    /// The indices are affine, but too hard for the solver.
    Undecided,
    /// Two iterations do meet in this memory.
    Visible(Memory),
}

/// A store to what another iteration uses.
#[derive(Clone, Copy)]
pub struct Store {
    pub site: Option<SiteId>,
    /// How much later the nearest such iteration comes. It is negative for an earlier one.
    pub distance: i128,
    pub is_read: bool,
}

/// Compares different iterations of `range`, with the loops in `equal` at the same iteration and
/// every other loop anywhere.
pub struct Question<'a> {
    pub facts: &'a Facts,
    pub range: &'a LoopFacts,
    pub equal: u64,
}

impl Question<'_> {
    /// The worst verdict on the loop's iterations. One on `harmless` is never visible.
    pub fn carried(&self, harmless: &[Memory]) -> Verdict {
        if self.range.most_trips < 2 {
            return Verdict::None;
        }
        let groups = by_memory(&self.facts.accesses[self.range.accesses.clone()]);
        let each = groups.iter().map(|((memory, _), group)| {
            let found = self.among(group);
            if harmless.contains(memory) {
                found.min(Verdict::Unknown)
            } else {
                found
            }
        });
        each.max().unwrap_or(Verdict::None)
    }

    /// The same on one memory.
    pub fn carried_by(&self, memory: Memory) -> Verdict {
        let groups = by_memory(&self.facts.accesses[self.range.accesses.clone()]);
        let own = groups
            .iter()
            .filter(|(key, _)| key.0 == memory && self.range.most_trips > 1);
        own.map(|(_, group)| self.among(group))
            .max()
            .unwrap_or(Verdict::None)
    }

    /// The first store that makes the verdict on `memory` visible.
    pub fn visible_store(&self, memory: Memory) -> Option<Store> {
        let groups = by_memory(&self.facts.accesses[self.range.accesses.clone()]);
        let own = groups.iter().filter(|(key, _)| key.0 == memory);
        let mut all = own.flat_map(|(_, group)| pairs(group).take(MAX_PAIRS));
        let (write, other) =
            all.find(|own| self.between(own.0, own.1) == Verdict::Visible(memory))?;
        let AccessKind::Store { site, .. } = write.kind else {
            return None;
        };
        let mut ways = self.both_ways(write, other).into_iter().zip([1, -1]);
        let (dependence, sign) = ways.find(|own| own.0.exists() == Some(true))?;
        Some(Store {
            site,
            distance: sign * dependence.distance(self.range).low,
            is_read: !other.writes(),
        })
    }

    /// Whether the loop is proved to write nothing that `outside` accesses.
    pub fn spares(&self, outside: &[Access]) -> bool {
        let inside = by_memory(&self.facts.accesses[self.range.accesses.clone()]);
        by_memory(outside).iter().all(|(key, reads)| {
            let group = inside.get(key).map_or(&[][..], Vec::as_slice);
            let writes = group.iter().filter(|access| access.writes());
            writes.clone().count() * reads.len() <= MAX_PAIRS
                && writes.into_iter().all(|write| {
                    let misses = |read: &&Access| {
                        Dependence::new(self, [write, read], None).exists() == Some(false)
                    };
                    reads.iter().all(misses)
                })
        })
    }

    fn is_shared(&self, symbol: Symbol) -> bool {
        self.facts.symbols[symbol].varies.fixed_by(self.equal)
    }

    /// With `other` in a later iteration, and in an earlier one.
    fn both_ways(&self, one: &Access, other: &Access) -> [Dependence<'_>; 2] {
        [[one, other], [other, one]].map(|own| Dependence::new(self, own, Some(self.range)))
    }

    fn among(&self, group: &[&Access]) -> Verdict {
        if !group.iter().any(|access| access.writes()) || self.has_windows(group) {
            return Verdict::None;
        }
        let mut pairs = pairs(group);
        let mut worst = Verdict::None;
        for (write, other) in pairs.by_ref().take(MAX_PAIRS) {
            worst = worst.max(self.between(write, other));
            if worst > Verdict::Undecided {
                return worst;
            }
        }
        pairs.next().map_or(worst, |_| worst.max(Verdict::Unknown))
    }

    /// The common case, which needs no solver: each iteration stays in a window of its own.
    fn has_windows(&self, group: &[&Access]) -> bool {
        let is_shared = |symbol| self.is_shared(symbol);
        let of = |access: &&Access| Footprint::of(self.facts, access, self.range, is_shared);
        Footprint::disjoint(group.iter().map(of)).is_some()
    }

    /// The verdict on one access that writes and another.
    pub fn between(&self, write: &Access, other: &Access) -> Verdict {
        if let (AccessKind::Store { varies, .. }, AccessKind::Store { .. }) =
            (write.kind, other.kind)
            && write.value == other.value
            && varies.fixed_by(self.equal)
        {
            return Verdict::None;
        }
        let answers = (self.both_ways(write, other)).map(|own| (own.exists(), own.is_exact));
        if answers.iter().all(|answer| answer.0 == Some(false)) {
            return Verdict::None;
        }
        let is_one_place = write.form == other.form
            && other.kind == AccessKind::Load
            && write.form.symbols().all(|symbol| self.is_shared(symbol));
        let is_sure = answers.contains(&(Some(true), true))
            && (is_one_place || !(write.obscured || other.obscured));
        match write.kind {
            AccessKind::Store { .. } if is_sure && other.kind != AccessKind::Atomic => {
                Verdict::Visible(write.memory)
            }
            _ if answers.contains(&(None, true)) => Verdict::Undecided,
            _ => Verdict::Unknown,
        }
    }
}

impl Facts {
    /// Whether the loop is proved never to write what any run of these accesses reads.
    pub fn spares(&self, label: Label, reads: &[Access]) -> bool {
        let question = Question {
            facts: self,
            range: &self.loops[&label],
            equal: 0,
        };
        question.spares(reads)
    }
}

/// Each access that writes, with itself and with each other one.
fn pairs<'a>(group: &[&'a Access]) -> impl Iterator<Item = (&'a Access, &'a Access)> {
    let writes = group.iter().enumerate().filter(|(_, one)| one.writes());
    writes.flat_map(move |(at, write)| {
        let others = group.iter().enumerate();
        let unseen = others.filter(move |(other, access)| *other >= at || !access.writes());
        unseen.map(move |(_, other)| (*write, *other))
    })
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
