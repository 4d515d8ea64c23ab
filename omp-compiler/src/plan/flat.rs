//! Plans a flat loop as the two loops that it stands for.

use super::guards::Progress;
use super::{Launch, Planner, Problem};
use crate::analysis::Facts;
use crate::analysis::unflatten::unflatten;
use crate::ir::Label;
use crate::ir::structure::{any, find_loop, is_loop};
use crate::transform::parameters::Schedule;
use crate::{DeviceClass, Region};

/// A flat loop with shorter rows stays flat, unless it is a contraction.
const LEAST_TILED_WIDTH: u64 = 16;

#[derive(Debug)]
pub struct Cut {
    pub planner: Box<Planner>,
    /// The inner one has the flat loop's label.
    outer: Label,
    inner: Label,
    is_simpler: bool,
}

impl Cut {
    /// `cuts` is how many have made `region`.
    pub fn new(region: &Region, cuts: usize) -> Option<Self> {
        unflatten(region, cuts).map(|cut| Self {
            planner: Box::new(Planner::after_cuts(cut.region, cuts + 1)),
            outer: cut.outer,
            inner: cut.inner,
            is_simpler: cut.is_simpler,
        })
    }

    /// A launch that is better than the flat loop's, or why the schedules for the two loops declined.
    /// `None` if they were not tried.
    pub fn plan(
        &self,
        flat: &Problem,
        buffer_bytes: &[usize],
        progress: &Progress,
    ) -> Option<Result<Launch, Vec<String>>> {
        let (levels, planner) = (&flat.nest.levels, &self.planner);
        let depth = (levels.iter()).position(|own| own.label == self.inner && own.is_parallel)?;
        let mut may_tile = self.is_simpler && depth == 0 && flat.target.class == DeviceClass::Gpu;
        let body = &find_loop(&flat.region.kernel.body, self.inner).body;
        let may_contract = depth + 1 == levels.len() && any(body, is_loop);
        (may_tile || may_contract).then_some(())?;
        let facts = planner.analyser.facts(&planner.region.kernel, flat.scalars);
        let trips = |facts: &Facts, label| {
            let range = facts.loops.get(&label).filter(|range| range.is_uniform)?;
            Some(range.most_trips)
        };
        let (rows, width) = (trips(&facts, self.outer)?, trips(&facts, self.inner)?);
        may_tile &= width >= LEAST_TILED_WIDTH;
        (may_tile || may_contract).then_some(())?;
        if rows.checked_mul(width) != Some(trips(flat.facts, self.inner)?) {
            let reason =
                "not run as two loops, because its iterations make no whole number of rows";
            return Some(Err(vec![reason.into()]));
        }
        // What keeps the flat loop right keeps these two right.
        let progress = Progress {
            needs_guards: false,
            ..progress.clone()
        };
        let launch = planner.plan_from(
            flat.target,
            flat.scalars,
            buffer_bytes,
            flat.limits,
            &progress,
        );
        let mut launch = launch.ok()?;
        launch.plan.cuts += 1;
        let is_better = matches!(&launch.plan.schedule, Schedule::Plain(plain)
            if plain.is_contraction() || may_tile && plain.is_unrolled());
        Some(if is_better {
            Ok(launch)
        } else {
            Err(launch.declined)
        })
    }
}
