//! [`Step::Privatize`](super::Step::Privatize), and when threads may then share an inner loop.
//!
//! A *row* is one iteration of all the parallel loops. Each of its threads runs the statements between
//! its shared loops, and the first runs what follows the last.

use std::slice;

use super::LoopNest;
use crate::analysis::nest::{root_position, root_reductions};
use crate::analysis::parts::flatten;
use crate::analysis::recurrence::folds::{Fold, Search};
use crate::ir::structure::{self, any, find_loop, outer_assignments, touched};
use crate::ir::{For, Kernel, Label, Memory, Operation, Statement};
use crate::plan::obstacle::{Obstacle, require};
use crate::plan::unroll::Stretch;

/// An inner loop that the threads of a row share.
pub struct SharedLoop {
    pub label: Label,
    /// The loop in the row's body that is this one or holds it, and its position there.
    pub outermost: Label,
    at: usize,
    pub fold: Fold,
}

/// The one loop in a body that otherwise only computes values.
pub fn only_loop(range: &For) -> Option<&For> {
    let is_effect = |one: &&Statement| !matches!(one, Statement::Let(_) | Statement::Check { .. });
    match Vec::from_iter(range.body.iter().filter(is_effect))[..] {
        [Statement::For(inner)] => Some(inner),
        _ => None,
    }
}

fn holds(block: &[Statement], label: Label) -> bool {
    any(
        block,
        |one| matches!(one, Statement::For(own) if own.label == label),
    )
}

impl<'a> LoopNest<'a> {
    pub(super) fn kernel(&self) -> &'a Kernel {
        &self.problem.region.kernel
    }

    /// The parallel loops that are around the whole of a row.
    pub fn outer(&self) -> Vec<Label> {
        let levels = self.request.levels.iter();
        Vec::from_iter(levels.map_while(|own| own.is_parallel.then_some(own.label)))
    }

    /// The statements of a row. There are none if a condition can skip some.
    pub fn row(&self) -> &[Statement] {
        let body = self.row.get_or_init(|| {
            let root = root_position(self.kernel())?;
            flatten(&self.kernel().body[root..=root], &self.outer())
        });
        body.as_deref().unwrap_or_default()
    }

    pub(super) fn search(&self) -> Search<'a> {
        Search {
            kernel: self.kernel(),
            facts: self.problem.facts,
            axes: self.request.axes,
        }
    }

    /// `carried` finds all that the loop carries.
    pub(super) fn privatize(
        &mut self,
        label: Label,
        carried: fn(&Search<'a>, &For) -> Option<Fold>,
    ) -> Result<(), Obstacle> {
        let (kernel, facts, axes) = (self.kernel(), self.problem.facts, self.request.axes);
        let at = self.row().chunks(1).position(|one| holds(one, label));
        let Some((at, Statement::For(outermost))) = at.map(|at| (at, &self.row()[at])) else {
            return Err("a condition or a jump can skip its inner loop".into());
        };
        let search = self.search();
        let fold = carried(&search, outermost).ok_or_else(|| match search.cells(outermost) {
            None => "the iterations of its inner loop are not proved independent",
            _ => "its inner loop ends early, or passes on more than sums, extremes and searches",
        })?;
        // Each thread then runs the loops around it, and adds to the same variables.
        let only_sums = !fold.has_cells()
            && !fold.has_selections()
            && !any(&outermost.body, |one| {
                structure::writes(kernel, one).is_some()
            });
        let mut range = outermost;
        while range.label != label {
            let inner = only_loop(range).filter(|own| only_sums && !axes.contains(&own.label));
            let inner = inner.filter(|own| search.fold(own).is_some_and(|own| own.is_like(&fold)));
            range = inner.ok_or("its long loop is inside another that does more than add")?;
        }
        let sums = &self.problem.analyser.sums;
        require(
            range.sharing.is_some()
                || !fold.adds_floats()
                || sums.may_reorder(kernel.fp_model, &[label], facts),
            super::contraction::ORDERED_FLOATS,
        )?;
        let outermost = outermost.label;
        self.order.push(label);
        self.shared.push(SharedLoop {
            label,
            outermost,
            at,
            fold,
        });
        Ok(())
    }

    /// Whether neighbouring threads take neighbouring rows, and not neighbouring parts of one.
    pub(super) fn is_across(&self) -> bool {
        self.request.axes.contains(&self.order[0])
    }

    /// The code of one iteration of a shared inner loop.
    pub fn stretch_of(&self, label: Label) -> Stretch<'_> {
        let facts = self.settled.get_or_init(|| self.problem.facts_within(&[]));
        let body = (&facts.loops[&label], &find_loop(self.row(), label).body[..]);
        Stretch::new(self.problem, facts, body, label, self.request.axes)
    }

    /// The statements up to the end of the last shared loop.
    fn head(&self) -> &[Statement] {
        &self.row()[..self.shared.last().map_or(0, |last| last.at + 1)]
    }

    /// Those of them that every thread runs whole.
    pub fn repeated(&self) -> impl Iterator<Item = &[Statement]> {
        let is_shared = |at: usize| self.shared.iter().any(|own| own.at == at);
        let others = self.head().iter().enumerate();
        others.filter_map(move |(at, one)| (!is_shared(at)).then_some(slice::from_ref(one)))
    }

    /// Whether the row is a sparse matrix's, and does little but wait for loads that depend on others.
    pub fn has_light_sparse_row(&self) -> bool {
        const MOST_STATEMENTS: f64 = 24.0;
        let range = &self.problem.facts.loops[&self.shared[0].label];
        self.speculates() && self.has_bounds_from_data(range) && range.work <= MOST_STATEMENTS
    }

    /// Whether the row does anything that shows, outside its shared loops.
    pub(super) fn has_other_effects(&self) -> bool {
        let (kernel, tail) = (self.kernel(), &self.row()[self.head().len()..]);
        let has_effect = |block| !touched(kernel, block)[1].is_empty();
        self.request.has_checks
            || !root_reductions(kernel).is_empty()
            || self.repeated().chain([tail]).any(has_effect)
    }

    /// Whether `block` loads from a buffer that the region writes, and whether it writes one.
    fn uses_outputs(&self, block: &[Statement]) -> [bool; 2] {
        let is_output = |memory: &Memory| self.problem.analyser.is_written(*memory);
        touched(self.kernel(), block).map(|memories| memories.iter().any(is_output))
    }

    /// Whether two parts of the row's body touch one buffer that the region writes.
    pub(super) fn shares_memory(&self) -> bool {
        let (head, tail) = self.row().split_at(self.head().len());
        let mut used = Vec::new();
        head.chunks(1).chain([tail]).any(|part| {
            let mut own = touched(self.kernel(), part).concat();
            own.retain(|memory| self.problem.analyser.is_written(*memory));
            let is_shared = own.iter().any(|memory| used.contains(memory));
            used.extend(own);
            is_shared
        })
    }

    pub(super) fn may_share(&self, threads: u32) -> Result<(), Obstacle> {
        let (problem, request, outer) = (self.problem, self.request, self.outer());
        self.may_copy()?;
        self.may_scan(threads)?;
        require(
            problem.region.merges.is_empty(),
            "it has a `reduction` on an array or a struct",
        )?;
        require(self.is_rectangular(), "the bounds of a parallel loop vary")?;
        require(request.iterations < 1 << 31, "it is too long")?;
        // Parallel loops inside an ordered one take their iteration from the shared loop's copies.
        let is_held = |label: &Label| {
            (self.shared.iter()).any(|own| holds(&find_loop(self.row(), own.label).body, *label))
        };
        let mut inner = request.axes.iter().filter(|own| !outer.contains(own));
        let ordered = request.levels.iter().filter(|own| !own.is_parallel);
        require(
            ordered.count() <= 1 && inner.all(is_held),
            "a parallel loop is inside one that must run in order",
        )?;
        require(
            outer_assignments(self.head()).is_empty(),
            "it updates its `reduction` before an inner loop has ended",
        )?;
        let is_repeatable = |statement: &[Statement]| {
            self.uses_outputs(statement) != [true; 2]
                && !any(statement, |inner| match inner {
                    Statement::Let(value) => {
                        matches!(self.kernel().operation(*value), Operation::Atomic { .. })
                    }
                    // A thread with no row has made-up data, on which a loop might never end.
                    other => matches!(other, Statement::Fence | Statement::Loop { .. }),
                })
        };
        require(
            self.repeated().all(is_repeatable),
            "an update, an atomic or a `while` comes before its last inner loop",
        )?;
        let Some(deferral) = problem.deferral else {
            return Ok(());
        };
        require(
            self.shared.iter().all(|own| own.fold.checked.is_empty()),
            "the sum in one of several inner loops has an overflow check",
        )?;
        // After a fault, the other threads of a row go on with wrong totals. Nothing may read what
        // they then store.
        let [loaded, _] = touched(self.kernel(), self.row());
        let has_cells = self.shared.iter().any(|own| own.fold.has_cells());
        require(
            (deferral.guarded.iter())
                .all(|own| self.has_scan() && !has_cells && !loaded.contains(own)),
            "where it writes depends on a check that is not proved",
        )
    }

    /// Whether the only shared loop stores nothing, and what comes before it can run again.
    pub fn is_one_sum(&self) -> bool {
        let [only] = &self.shared[..] else {
            return false;
        };
        let (before, own) = self.head().split_at(only.at);
        let [loads, stores] = self.uses_outputs(before);
        let [loaded, written] = touched(self.kernel(), own);
        let is_fed = |memory: &Memory| touched(self.kernel(), before)[1].contains(memory);
        (only.fold.has_cells() || written.is_empty())
            && (loaded.iter()).all(|memory| written.contains(memory) || !is_fed(memory))
            && !(loads && stores)
    }

    /// Each shared loop then has kernels of its own. Those all run the statements between the loops,
    /// and only the last kernel does their stores.
    pub(super) fn may_share_among_teams(&self) -> Result<(), Obstacle> {
        self.may_scan_among_teams()?;
        let [_, written] = touched(self.kernel(), self.head());
        let loops = self.shared.iter();
        let loops = loops.map(|own| touched(self.kernel(), &self.row()[own.at..=own.at]));
        let used = loops.flatten().collect::<Vec<_>>().concat();
        let is_apart = |statement: &[Statement]| {
            let [loaded, stored] = touched(self.kernel(), statement);
            loaded.iter().all(|own| !written.contains(own))
                && stored.iter().all(|own| !used.contains(own))
        };
        let has_cells = self.shared.iter().any(|own| own.fold.has_cells());
        require(
            self.is_one_sum() || !has_cells && self.repeated().all(is_apart),
            "the statements between its inner loops use what it writes",
        )?;
        require(!self.speculates(), "it has a check that is not proved")
    }

    /// Whether the threads run the row's one loop past a check that fails, and the first then runs
    /// it again. Unlike deferring the fault, that allows bounds from memory and checks on the sum.
    pub fn speculates(&self) -> bool {
        let (problem, [only]) = (self.problem, &self.shared[..]) else {
            return false;
        };
        let is_unbounded = |statement: &Statement| match statement {
            Statement::For(inner) => {
                (problem.facts.loops.get(&inner.label)).is_some_and(|own| !own.has_fixed_trips)
            }
            other => matches!(other, Statement::Loop { .. }),
        };
        let accesses = problem.facts.loops[&only.label].accesses.clone();
        let mut accesses = problem.facts.accesses[accesses].iter();
        self.request.has_checks
            && problem.deferral.is_none()
            && !self.has_scan()
            && self.is_one_sum()
            && only.outermost == only.label
            && self.outer().len() == self.request.levels.len()
            && !any(&find_loop(self.row(), only.label).body, is_unbounded)
            && accesses.all(|own| problem.buffer_bytes(own.memory) >= own.scalar.bytes() as usize)
    }
}
