//! Plans a region whose own loop carries a running total, a compaction, an extreme with its place or a
//! linear recurrence. As the inner loop of one row, it can be shared as any such loop can.

use std::collections::BTreeMap;

use super::Progress;
use crate::Refusal;
use crate::analysis::Analyser;
use crate::analysis::nest::root_position;
use crate::analysis::recurrence::Place;
use crate::analysis::recurrence::folds::Search;
use crate::analysis::teams::shared_loops;
use crate::ir::Statement;
use crate::ir::structure::{find_loop, touched, walk};
use crate::plan::checked::is_checking;
use crate::plan::{Draft, Launch, Planner, Problem};
use crate::transform::guards::apply;
use crate::transform::guards::respell::inner_loop;
use crate::transform::parameters::Schedule;
use crate::transform::parameters::guards::{Guard, OneRow};

/// One thread runs a shorter loop as fast as several would.
const LEAST_TRIPS: u64 = 32;
/// A shorter inner loop is unrolled, which spares the divisions of one loop for two.
const LEAST_COLUMNS: u64 = 17;

impl OneRow {
    /// `None` unless the region has one loop with a directive, which runs in order as it stands.
    fn find(problem: &Problem) -> Option<Self> {
        let (region, kernel) = (problem.region, &problem.region.kernel);
        let is_stuck = problem.nest.levels.is_empty() && !region.teamwork.is_observed;
        (is_stuck && region.merges.is_empty()).then_some(())?;
        let carrier = match (
            &region.teamwork.clauses.overruled,
            &shared_loops(&kernel.body)[..],
        ) {
            (Some((label, _)), []) => find_loop(&kernel.body, *label),
            (None, [only]) if kernel.body[root_position(kernel)?].label() == Some(only.label) => {
                only
            }
            _ => return None,
        };
        problem.facts.loops.get(&carrier.label)?;

        // A captured variable is a buffer that only constants index.
        let [_, written] = touched(kernel, &carrier.body);
        let mut cells = BTreeMap::from_iter(written.into_iter().map(|own| (own, Vec::new())));
        walk(&kernel.body, |statement| {
            if let Some((Place::Element(memory, index, scalar), _, writes)) =
                Place::touched(kernel, statement)
                && let Some(own) = cells.get_mut(&memory)
            {
                let length = problem.buffer_bytes(memory) as u128 / u128::from(scalar.bytes());
                let is_atomic = writes && matches!(statement, Statement::Let(_));
                match kernel.as_constant(index).map(|own| own.bits()) {
                    Some(at) if at < length && !is_atomic => own.push((memory, at as u64, scalar)),
                    _ => drop(cells.remove(&memory)),
                }
            }
        });
        Some(Self {
            carrier: carrier.label,
            cells: cells.into_values().flatten().collect(),
            collapses: false,
            is_respelt: false,
        })
    }

    /// The same with one loop for two, if the inner one is never empty.
    fn collapsed(&self, problem: &Problem) -> Option<Self> {
        let kernel = &problem.region.kernel;
        let outer = kernel.body.iter().find_map(|statement| match statement {
            Statement::For(own) if own.label == self.carrier => Some(own),
            _ => None,
        })?;
        let inner = inner_loop(kernel, outer)?.label;
        let trips = |label| problem.facts.loops.get(&label).map(|own| own.most_trips);
        trips(inner)?.checked_mul(trips(self.carrier)?)?;
        (problem.least_trips(inner) >= LEAST_COLUMNS).then(|| Self {
            collapses: true,
            ..self.clone()
        })
    }

    /// If threads can scan the loop, how long it is and how many checks stay.
    fn try_out(&self, problem: &Problem) -> Option<(u64, usize)> {
        let kernel = &apply(problem.region, &Guard::OneRow(self.clone())).kernel;
        let facts = &Analyser::new(kernel).facts(kernel, problem.scalars);
        let trips = facts.loops.get(&self.carrier)?.most_trips;
        let axes = &[];
        Search {
            kernel,
            facts,
            axes,
        }
        .scan(find_loop(&kernel.body, self.carrier))?;
        Some((trips, facts.unproved.len()))
    }
}

impl Planner {
    /// `None` if the region's loop is not of that kind.
    pub(super) fn plan_one_row(
        &self,
        problem: &Problem,
        buffer_bytes: &[usize],
        progress: &Progress,
    ) -> Option<Result<Launch, Refusal>> {
        let row = OneRow::find(problem).filter(|_| progress.may_scan)?;
        let shapes = Vec::from_iter(row.collapsed(problem).into_iter().chain([row]));
        let ((trips, _), row) = [false, true].into_iter().find_map(|is_respelt| {
            let rows = shapes.iter().map(|own| OneRow {
                is_respelt,
                ..own.clone()
            });
            let tried = rows.filter_map(|own| Some((own.try_out(problem)?, own)));
            tried.min_by_key(|own| own.0.1)
        })?;
        let (is_long, guard) = (trips >= LEAST_TRIPS, Guard::OneRow(row));

        let mut declined = None;
        if is_long && !is_checking(problem.target) {
            let (draft, last) = (Draft::new(&self.region.kernel), Progress::last());
            let launch = self
                .plan_with((guard, draft), problem, buffer_bytes, &last)
                .ok()?;
            if matches!(&launch.plan.schedule, Schedule::Plain(own) if own.shares_inner_loops()) {
                return Some(Ok(launch));
            }
            declined = Some(launch.declined);
        }
        let next = Progress {
            may_scan: false,
            ..progress.clone()
        };
        let launch = self.plan_from(
            problem.target,
            problem.scalars,
            buffer_bytes,
            problem.limits,
            &next,
        );
        Some(launch.map(|mut launch| {
            match declined {
                Some(reasons) => launch.declined.extend(reasons),
                None => launch.warnings.clear(),
            }
            launch
        }))
    }
}
