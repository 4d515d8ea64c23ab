//! Plans a nest in another spelling, and takes that launch if it is better.

use std::cell::LazyCell;

use super::guards::Progress;
use super::plain::traffic;
use super::{Launch, Planner, Problem};
use crate::analysis::nest::Level;
use crate::analysis::reshape::{Reshape, Shape};
use crate::analysis::{Facts, Interval, LoopFacts};
use crate::ir::Label;
use crate::ir::structure::{any, find_loop, is_loop};
use crate::transform::parameters::Schedule;
use crate::{DeviceClass, Region};

/// With shorter rows, threads gain nothing by lying along them.
const LEAST_WIDTH: u64 = 16;

#[derive(Debug)]
pub struct Alternative {
    pub planner: Planner,
    reshape: Reshape,
    shape: Shape,
}

/// The least that the new nest's schedule must be, to beat the old one's.
#[derive(Clone, Copy, PartialEq)]
enum Goal {
    Anything,
    Tiles,
    Contraction,
}

/// A good outcome, or why each schedule declined. `None` if there is nothing to tell.
type Outcome<T> = Option<Result<T, Vec<String>>>;

fn trips(facts: &Facts, label: Label) -> Option<u64> {
    let range = facts.loops.get(&label).filter(|range| range.is_uniform)?;
    Some(range.most_trips)
}

impl Alternative {
    pub fn all(region: &Region, is_first: bool) -> Vec<Self> {
        use Reshape::{Absorb, Extend, Merge, Rebase, Sink, Unflatten};
        let each = [Unflatten, Sink, Extend, Rebase, Merge, Absorb].into_iter();
        Vec::from_iter(each.filter_map(|reshape| {
            let reshaped = reshape.apply(region, is_first)?;
            Some(Self {
                planner: Planner::of(reshaped.region, false),
                reshape,
                shape: reshaped.shape,
            })
        }))
    }

    pub fn plan(
        &self,
        (old, schedule): (&Problem, &Schedule),
        buffer_bytes: &[usize],
        progress: &Progress,
    ) -> Outcome<Launch> {
        let plain = match schedule {
            Schedule::Plain(plain) if !plain.is_contraction() => plain,
            _ => return None,
        };
        let goal = match self.shape {
            Shape::Cut {
                outer,
                inner,
                is_simpler,
            } => self.goal_of_cut(old, [outer, inner], is_simpler)?,
            Shape::Sunk { outer, inner } => {
                Ok(self.goal_of_sinking(old, [outer, inner], plain.shares_inner_loops())?)
            }
            Shape::Extended {
                outer,
                inner,
                at_start,
            } => {
                let is_legal =
                    may_extend(old, inner, at_start) && self.gains_level(old, [outer, inner]);
                Ok(is_legal.then_some(Goal::Contraction)?)
            }
            Shape::Absorbed {
                outer,
                inner,
                fused,
            } => {
                let [own, other] =
                    fused.map(|own| old.facts.loops.get(&own).map(|own| &own.bounds));
                let is_legal = own? == other?
                    && !old.facts.reports()
                    && trips(old.facts, inner)? >= LEAST_WIDTH
                    && self.gains_level(old, [outer, inner]);
                Ok(is_legal.then_some(Goal::Contraction)?)
            }
            Shape::Rebased => Ok(self.may_rebase(old).then_some(Goal::Contraction)?),
            Shape::Merged { inner, step } => {
                let (sums, model) = (&old.analyser.sums, old.region.kernel.fp_model);
                let is_legal =
                    sums.term(step).is_some() && sums.may_reorder(model, &[inner], old.facts);
                Ok(is_legal.then_some(Goal::Contraction)?)
            }
        };
        let goal = match goal {
            Ok(goal) => goal,
            Err(declined) => return Some(Err(declined)),
        };
        // What keeps the old nest right keeps the new one right.
        let progress = Progress {
            needs_guards: false,
            ..progress.clone()
        };
        let launch =
            (self.planner).plan_from(old.target, old.scalars, buffer_bytes, old.limits, &progress);
        let mut launch = launch.ok()?;
        launch.plan.reshapes.insert(0, self.reshape);
        let is_better = matches!(&launch.plan.schedule, Schedule::Plain(new) if match goal {
            Goal::Anything => true,
            Goal::Tiles => new.is_unrolled(),
            Goal::Contraction => new.is_contraction(),
        });
        Some(if is_better {
            Ok(launch)
        } else {
            Err(launch.declined)
        })
    }

    fn facts(&self, old: &Problem) -> Facts {
        (self.planner.analyser).facts(&self.planner.region.kernel, old.scalars)
    }

    fn goal_of_cut(
        &self,
        old: &Problem,
        [outer, inner]: [Label; 2],
        is_simpler: bool,
    ) -> Outcome<Goal> {
        let levels = &old.nest.levels;
        let depth = (levels.iter()).position(|own| own.label == inner && own.is_parallel)?;
        let may_tile = is_simpler && depth == 0 && old.target.class == DeviceClass::Gpu;
        let may_contract = depth + 1 == levels.len() && has_loop(old, inner);
        (may_tile || may_contract).then_some(())?;
        let facts = self.facts(old);
        let (rows, width) = (trips(&facts, outer)?, trips(&facts, inner)?);
        let goal = match may_tile && width >= LEAST_WIDTH {
            true => Goal::Tiles,
            false => may_contract.then_some(Goal::Contraction)?,
        };
        let ragged = "not run as two loops, because its iterations make no whole number of rows";
        Some(
            match rows.checked_mul(width) == Some(trips(old.facts, inner)?) {
                true => Ok(goal),
                false => Err(vec![ragged.into()]),
            },
        )
    }

    fn may_rebase(&self, old: &Problem) -> bool {
        let (kernel, new) = (
            &self.planner.region.kernel,
            LazyCell::new(|| self.facts(old)),
        );
        let has_room = |label: Label, range: &LoopFacts| {
            let own = find_loop(&kernel.body, label);
            if own.start == find_loop(&old.region.kernel.body, label).start {
                return Some(true);
            }
            let last_start = new.symbols.upper(&new.loops.get(&label)?.bounds[0])?;
            let whole = Interval::of(kernel.type_of(own.index).scalar);
            let fits = last_start + i128::from(range.most_trips) <= whole.high;
            Some(fits && old.facts.symbols.lower(&range.bounds[1])? >= 0)
        };
        let mut loops = old.facts.loops.iter();
        old.nest.levels.len() > 1
            && loops.clone().any(|own| !own.1.is_uniform)
            && loops.all(|(label, range)| has_room(*label, range) == Some(true))
            // No guard has looked at any other directive.
            && (self.planner.nest(&new, &old.nest.reasons)).is_ok_and(|own| own.levels == old.nest.levels)
    }

    /// `is_shared` says that the old schedule has threads share the inner loop already.
    fn goal_of_sinking(
        &self,
        old: &Problem,
        [outer, inner]: [Label; 2],
        is_shared: bool,
    ) -> Option<Goal> {
        (old.nest.levels.last()?.label == outer && trips(old.facts, inner)? >= LEAST_WIDTH)
            .then_some(())?;
        let [rows, columns] = [outer, inner].map(|label| traffic(old, &old.facts.loops[&label]));
        let goal = match old.target.class == DeviceClass::Gpu && !is_shared && columns < rows {
            true => Goal::Anything,
            false => has_loop(old, inner).then_some(Goal::Contraction)?,
        };
        self.gains_level(old, [outer, inner]).then_some(goal)
    }

    /// Whether the old nest ends with `outer`, and the new one goes on to `inner`.
    fn gains_level(&self, old: &Problem, [outer, inner]: [Label; 2]) -> bool {
        // A directive on the inner loop would be trusted, though no guard has looked at it.
        let is_proved = |own: &Level| own.label == inner && own.is_parallel && !own.is_directed;
        old.nest.levels.last().is_some_and(|own| own.label == outer)
            && (self.planner.nest(&self.facts(old), &old.nest.reasons)).is_ok_and(|nest| {
                nest.levels.starts_with(&old.nest.levels)
                    && nest.levels.last().is_some_and(is_proved)
            })
    }
}

/// Whether the loop always has exactly one more iteration once a bound has moved, and no fault
/// could tell where that is.
fn may_extend(problem: &Problem, label: Label, at_start: bool) -> bool {
    let (kernel, facts) = (&problem.region.kernel, problem.facts);
    let has_room = || {
        let [start, end] = &facts.loops.get(&label)?.bounds;
        let whole = Interval::of(kernel.type_of(find_loop(&kernel.body, label).index).scalar);
        let may_move = match at_start {
            true => facts.symbols.lower(start)? > whole.low,
            false => facts.symbols.upper(end)? < whole.high,
        };
        Some(may_move && facts.symbols.lower(&end.minus(start)?)? >= 0)
    };
    !facts.reports() && has_room() == Some(true)
}

fn has_loop(problem: &Problem, label: Label) -> bool {
    any(&find_loop(&problem.region.kernel.body, label).body, is_loop)
}
