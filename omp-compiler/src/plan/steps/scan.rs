//! [`Step::Scan`](super::Step::Scan), and when threads and teams may then share the loop.

use super::{LoopNest, SharedLoop};
use crate::analysis::recurrence::folds::{Fold, Search};
use crate::collective::LookBack;
use crate::ir::structure::{any, find_loop, is_loop, touched};
use crate::ir::{Label, Scalar, Statement};
use crate::plan::Draft;
use crate::plan::obstacle::{Obstacle, require};
use crate::plan::unroll::counter_type;
use crate::transform::parameters::rows::Chain;

impl LoopNest<'_> {
    /// What the loop carries, if it is one of the row's own body that threads could scan.
    pub fn scanned(&self, label: Label) -> Option<Fold> {
        self.row().iter().find_map(|one| match one {
            Statement::For(own) if own.label == label => self.search().scan(own),
            _ => None,
        })
    }

    pub(super) fn scan(&mut self, label: Label) -> Result<(), Obstacle> {
        let scan = self.scanned(label).and_then(|own| own.scan);
        let bits = scan.ok_or(Obstacle::Unsuited)?.cursor_bits;
        require(
            bits.is_none_or(|bits| bits >= counter_type(self.problem).bits()),
            "its running index could wrap round within the buffer",
        )?;
        self.privatize(label, Search::scan)
    }

    pub fn scans(&self) -> impl Iterator<Item = &SharedLoop> + Clone {
        self.shared.iter().filter(|own| own.fold.scan.is_some())
    }

    pub fn has_scan(&self) -> bool {
        self.scans().next().is_some()
    }

    /// Whether so many threads can scan each row together.
    pub(super) fn may_scan(&self, threads: u32) -> Result<(), Obstacle> {
        let (problem, team) = (self.problem, self.team_size());
        // The rows of a team can wait for each other only if they are as long.
        let keeps_step = |own: &SharedLoop| match self.is_across() {
            true => problem.facts.loops[&own.label].has_fixed_trips,
            false => threads >= team || problem.target.sub_group_size == Some(threads),
        };
        let is_flat = self.outer().len() == self.request.levels.len();
        require(
            self.scans().all(|own| is_flat && keeps_step(own)),
            Obstacle::Unsuited,
        )?;
        let scalars =
            (self.scans()).flat_map(|own| own.fold.scalars(self.kernel(), counter_type(problem)));
        require(
            scalars.map(Scalar::bytes).sum::<u32>() * team.max(threads)
                <= self.tuning().staging_bytes,
            "its inner loop passes on too many values for a team's local memory",
        )
    }

    /// If a float is in doubt, one team runs the whole loop again. So the first run must do no harm.
    pub(super) fn may_scan_among_teams(&self) -> Result<(), Obstacle> {
        self.scans().try_for_each(|own| {
            let body = &find_loop(self.row(), own.label).body;
            let [loaded, written] = touched(self.kernel(), body);
            let may_repeat = !self.request.has_checks
                && !any(body, is_loop)
                && !written.iter().any(|own| loaded.contains(own));
            let in_order = own.fold.scan.iter().flat_map(|own| &own.in_order);
            require(
                in_order.count() == 0 && (may_repeat || !own.fold.scales_floats()),
                "its recurrence could not be run again",
            )
        })
    }

    /// The full tiles of a scanned loop.
    pub fn tiles(&self, own: &SharedLoop) -> u64 {
        self.trips(own.label) / u64::from(self.side(own.label).extent())
    }

    /// `None` unless the loop is a scan that teams share.
    pub(super) fn chain(&self, own: &SharedLoop, draft: &mut Draft) -> Option<Chain> {
        (own.fold.scan.is_some() && self.teams > 1).then_some(())?;
        let scalars = own.fold.scalars(self.kernel(), counter_type(self.problem));
        let words =
            self.request.iterations * (self.teams + 1) * u64::from(LookBack::words(scalars));
        let looks_back = self.problem.target.lets_groups_wait()
            && self.tiles(own) <= self.teams
            && words < 1 << 31;
        let words = u64::from(Chain::SLOTS) + if looks_back { words } else { 0 };
        Some(Chain {
            board: draft.zeroed_scratch("board", Scalar::U64, words),
            looks_back,
        })
    }
}
