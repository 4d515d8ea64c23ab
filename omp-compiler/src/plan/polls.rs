//! Finds the loops that could keep a thread busy long after an earlier iteration has faulted.
//!
//! The serial loop never starts the iterations after its fault, so they may run on nonsense and never
//! end. In such a loop a thread polls the report now and then, and stops if it has been overtaken.

use std::slice;

use crate::analysis::nest::Level;
use crate::analysis::{Facts, LoopFacts};
use crate::ir::structure::any;
use crate::ir::{For, Kernel, Operation, Statement, Value};
use crate::transform::parameters::polls::Poll;

/// A loop polls if one thread would take this many steps in it, or all of them that many.
const LONG_FOR_A_THREAD: u64 = 1 << 28;
const LONG_FOR_ALL: u64 = 1 << 38;
/// No thread gets through a loop of this length.
const ENDLESS: u64 = 1 << 40;
/// What a loop counts for if data gives its bounds, but the end of a buffer would stop it.
const TRIPS_ALONG_A_BUFFER: u64 = 1024;
/// An iteration with this many steps of loops inside it counts as heavy.
const HEAVY: u64 = 1024;

/// How the threads run a counted loop.
#[derive(Clone, Copy, PartialEq)]
pub enum Runs {
    Alone,
    Shared,
    /// It only stands for the teams or for the threads.
    Once,
}

struct Finder<'a> {
    kernel: &'a Kernel,
    facts: &'a Facts,
    runs: &'a dyn Fn(&For) -> Runs,
    polls: Vec<Poll>,
}

/// There are none unless a check is unproved.
pub fn find(
    kernel: &Kernel,
    block: &[Statement],
    facts: &Facts,
    runs: &dyn Fn(&For) -> Runs,
) -> Vec<Poll> {
    let mut finder = Finder {
        kernel,
        facts,
        runs,
        polls: Vec::new(),
    };
    if !facts.unproved.is_empty() {
        finder.block(block, false);
    }
    finder.polls.dedup_by_key(|poll| poll.label);
    finder.polls
}

/// Those of `code`, whose threads share the `levels`.
pub fn in_nest(kernel: &Kernel, code: &[Statement], facts: &Facts, levels: &[Level]) -> Vec<Poll> {
    let runs = |range: &For| match levels.iter().any(|level| level.label == range.label) {
        true => Runs::Shared,
        false => Runs::Alone,
    };
    find(kernel, code, facts, &runs)
}

impl Finder<'_> {
    /// Gives the steps of the loops in `block` that don't poll.
    fn block(&mut self, block: &[Statement], is_ordered: bool) -> u64 {
        let steps = block.iter().map(|statement| match statement {
            Statement::For(range) => self.counted(range, is_ordered),
            Statement::Loop { label, body } => {
                let is_heavy = self.block(body, is_ordered) >= HEAVY;
                self.polls.push(Poll {
                    label: *label,
                    is_heavy,
                    is_open_ended: true,
                    is_ordered,
                });
                0
            }
            _ => (statement.blocks())
                .map(|inner| self.block(inner, is_ordered))
                .fold(0, u64::saturating_add),
        });
        steps.fold(0, u64::saturating_add)
    }

    fn counted(&mut self, range: &For, is_ordered: bool) -> u64 {
        let Some(facts) = self.facts.loops.get(&range.label) else {
            return 0;
        };
        let runs = (self.runs)(range);
        let is_ordered = is_ordered || runs == Runs::Shared;
        let inside = self.block(&range.body, is_ordered);
        let (sometimes_walks, always_walks) = self.walks_a_buffer(range, facts);
        let trips = match always_walks && !facts.is_known {
            true => TRIPS_ALONG_A_BUFFER,
            false => facts.most_trips,
        };
        let steps = trips.saturating_mul(inside.max(1));
        let is_shared = |one: &Statement| matches!(one, Statement::For(own) if (self.runs)(own) == Runs::Shared);
        let shares = runs == Runs::Shared || any(&range.body, is_shared);
        match runs {
            Runs::Once => return inside,
            _ if shares && steps < LONG_FOR_ALL || steps < LONG_FOR_A_THREAD => return steps,
            _ => {}
        }
        // A poll between two shared loops would keep them from being collapsed.
        let mut innermost = range;
        while let Some(last @ Statement::For(inner)) = innermost.body.last()
            && is_shared(last)
        {
            innermost = inner;
        }
        let is_irregular = !facts.is_uniform && !sometimes_walks;
        self.polls.push(Poll {
            label: innermost.label,
            is_heavy: inside >= HEAVY && innermost.label == range.label,
            is_open_ended: !shares && (is_irregular || facts.is_known && trips >= ENDLESS),
            is_ordered: is_ordered || innermost.label != range.label,
        });
        0
    }

    /// Whether an access moves along a buffer with the loop, and whether every iteration has one.
    fn walks_a_buffer(&self, range: &For, facts: &LoopFacts) -> (bool, bool) {
        let accesses = self.facts.accesses[facts.accesses.clone()].iter();
        let moving = accesses.filter(|own| self.facts.stride(own, facts).is_some_and(|by| by != 0));
        let moving = Vec::from_iter(moving.map(|access| access.index));
        let always = self.always_accesses(range, &moving);
        (!moving.is_empty(), always)
    }

    /// Whether an access at one of `indices` comes before any `continue`.
    fn always_accesses(&self, range: &For, indices: &[Value]) -> bool {
        for statement in &range.body {
            let accesses = match statement {
                Statement::Store { index, .. } => indices.contains(index),
                Statement::Let(value) => matches!(self.kernel.operation(*value),
                    Operation::Load { index, .. } | Operation::Atomic { index, .. } if indices.contains(index)),
                _ => false,
            };
            if accesses {
                return true;
            }
            if any(slice::from_ref(statement), |one| {
                *one == Statement::Continue(range.label)
            }) {
                break;
            }
        }
        false
    }
}
