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
use crate::transform::parameters::Schedule;
use crate::transform::parameters::guards::{Guard, OneRow};

/// One thread runs a shorter loop as fast as several would.
const LEAST_TRIPS: u64 = 32;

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
        })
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
        let (carrier, guard) = (row.carrier, Guard::OneRow(row));
        let kernel = &apply(&self.region, &guard).kernel;
        let facts = &Analyser::new(kernel).facts(kernel, problem.scalars);
        let is_long = facts.loops.get(&carrier)?.most_trips >= LEAST_TRIPS;
        let axes = &[];
        Search {
            kernel,
            facts,
            axes,
        }
        .scan(find_loop(&kernel.body, carrier))?;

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
