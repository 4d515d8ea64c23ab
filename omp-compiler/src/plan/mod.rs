//! Decides, for one launch, which code runs and on how many threads.
//!
//! A [`Plan`] holds only what changes the generated code. Sizes and strides reach the kernels as
//! extra arguments, so that a thousand sizes share a handful of plans.
//!
//! May import: `ir`, `target`, `analysis`, `collective`, `transform`.

mod alone;
mod checked;
mod domain;
mod epilogue;
mod faults;
mod formula;
mod guards;
mod histogram;
mod host;
mod merge;
mod obstacle;
mod persistent;
mod plain;
mod polls;
mod prefixes;
mod program;
mod recipes;
mod reshape;
mod steps;
mod team;
mod unroll;

use std::collections::{BTreeSet, HashMap};

pub use crate::analysis::repeats::Repeats;
use crate::analysis::{Analyser, Arguments, Facts, Interval, Scope, league, nest};
use crate::ir::structure::{any, find_loop};
use crate::ir::{Label, Memory, Statement};
pub use crate::transform::parameters::Plan;
use crate::transform::parameters::guards::Guard;
use crate::transform::parameters::{Purpose, Schedule};
use crate::{DeviceClass, Geometry, Refusal, Region, Target, target, transform};
pub use domain::Domain;
use formula::Trips;
use guards::Progress;
pub use host::{HostPlan, Window};
use obstacle::Obstacle;
use persistent::Rival;
use program::Draft;
pub use program::{LaunchProgram, Phase, Scratch};
use reshape::Alternative;

/// The `num_teams` and `thread_limit` clauses.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Limits {
    pub num_teams: Option<usize>,
    pub thread_limit: Option<usize>,
}

/// Everything about one launch but its data.
#[derive(Clone, Debug)]
pub struct Launch {
    pub plan: Plan,
    pub program: LaunchProgram,
    /// Roughly how many statements its threads run together, and whether data could make it far more.
    work: f64,
    is_open_ended: bool,
    /// When one launch with no fault lets [`Planner::plan_unchecked`] plan the next.
    pub repeats: Repeats,
    /// The scratch buffer that is no longer zero if the launch has shared an element.
    pub sharing: Option<Memory>,
    /// A sentence on which schedule this is.
    pub explanation: String,
    /// One for each faster schedule that is for loops of this kind, on why it is not used.
    pub declined: Vec<String>,
    /// One for each directive that is not followed, so that the result is the serial one.
    pub warnings: Vec<String>,
}

impl Launch {
    /// A rough guess at how long it runs, which is infinite if only the data can tell.
    pub fn microseconds(&self, target: &Target) -> f64 {
        let threads = |(_, own): (_, &Geometry)| {
            let sides = own.groups.into_iter().chain(own.group_size);
            sides.map(f64::from).product()
        };
        let threads = self.program.launches().map(threads).fold(1.0, f64::max);
        match self.is_open_ended {
            true => f64::INFINITY,
            false => target.microseconds(self.work, threads),
        }
    }

    /// `facts` are those of the kernel that `schedule` starts from.
    fn new(problem: &Problem, facts: &Facts, schedule: Schedule, draft: Draft) -> Self {
        // 64-bit indices cost a CPU nothing, and its vectoriser prefers them.
        let narrows = problem.target.class == DeviceClass::Gpu
            && !matches!(&schedule, Schedule::Plain(plain) if plain.counts_wide());
        let (kernel, sums) = (&problem.region.kernel, &problem.analyser.sums);
        Self {
            plan: Plan {
                checks: facts.unproved.iter().copied().collect(),
                prints: facts.prints,
                polls: draft.polls,
                faults: draft.faults,
                wide: narrows
                    .then(|| Vec::from_iter(draft.wide.unwrap_or_else(|| facts.wide.clone()))),
                fused: sums.fused(kernel, problem.facts, problem.target),
                // Real teams deal out each loop by itself.
                twins: match schedule {
                    Schedule::Team(_) => Vec::new(),
                    _ => problem.nest.twins.clone(),
                },
                schedule,
                epilogue: draft.epilogue,
                kernels: draft.kernels,
                scratch: draft.memories,
                extras: draft.program.extras.len(),
                reshapes: Vec::new(),
                guards: Vec::new(),
            },
            program: draft.program,
            work: problem.facts.work,
            is_open_ended: facts.loops.values().any(|own| !own.is_known)
                || any(&kernel.body, |one| matches!(one, Statement::Loop { .. })),
            repeats: Repeats::Never,
            sharing: None,
            explanation: match facts.unproved.len() {
                0 => format!("{}; every check is proved", draft.explanation),
                count => format!(
                    "{}; checks that stay in the kernel: {count}",
                    draft.explanation
                ),
            },
            declined: draft.declined,
            warnings: problem.nest.warnings.clone(),
        }
    }
}

/// What a schedule is chosen from.
#[derive(Clone, Copy)]
pub(crate) struct Problem<'a> {
    region: &'a Region,
    analyser: &'a Analyser,
    facts: &'a Facts,
    nest: &'a nest::Nest,
    target: &'a Target,
    limits: Limits,
    scalars: Arguments<'a>,
    buffer_bytes: &'a HashMap<Memory, usize>,
    /// Set if threads go on after a fault, so that `facts` rely on no check.
    deferral: Option<&'a faults::Deferral>,
}

impl Problem<'_> {
    fn facts_within(&self, limits: &[(Label, Interval)]) -> Facts {
        let scope = Scope {
            limits: Some(limits),
            trusts_checks: self.deferral.is_none(),
        };
        (self.analyser).facts_within(&self.region.kernel, self.scalars, scope)
    }

    fn buffer_bytes(&self, memory: Memory) -> usize {
        self.buffer_bytes.get(&memory).copied().unwrap_or(0)
    }

    /// Whether each of these loops has one length all through a launch, which is known at its start.
    fn is_rectangular(&self, labels: &[Label]) -> bool {
        let is_uniform = |label: &Label| self.facts.loops[label].is_uniform;
        labels.iter().all(is_uniform) || labels.iter().all(|own| self.trips(*own).is_some())
    }

    /// The length of a loop that is never empty, as a formula.
    fn trips(&self, label: Label) -> Option<Trips> {
        let kernel = &self.region.kernel;
        (self.least_trips(label) > 0).then(|| Trips::of(kernel, find_loop(&kernel.body, label)))?
    }

    fn least_trips(&self, label: Label) -> u64 {
        let [start, end] = &self.facts.loops[&label].bounds;
        let least = end
            .minus(start)
            .and_then(|own| self.facts.symbols.lower(&own));
        least.map_or(0, |least| least.max(0) as u64)
    }

    /// The target's, in the type of a stride.
    fn sector(&self) -> i128 {
        self.target.tuning.sector_bytes.into()
    }

    fn max_group_size(&self) -> u32 {
        let limit = self.limits.thread_limit.unwrap_or(usize::MAX);
        let room = target::max_group_size(&self.region.kernel, self.target);
        limit.clamp(1, room as usize) as u32
    }

    fn max_groups(&self) -> u64 {
        let limit = self.limits.num_teams.unwrap_or(usize::MAX) as u64;
        limit.clamp(1, self.target.max_groups[0].min(i32::MAX as u32).into())
    }
}

/// Plans the launches of one region.
#[derive(Debug)]
pub struct Planner {
    region: Region,
    analyser: Analyser,
    teams: Option<team::TeamPlanner>,
    steering: Vec<usize>,
    alternatives: Vec<Alternative>,
}

impl Planner {
    pub fn new(region: Region) -> Self {
        Self::of(region, true)
    }

    /// `is_first` says that the nest has not been reshaped.
    fn of(region: Region, is_first: bool) -> Self {
        let (analyser, teams) = (
            Analyser::new(&region.kernel),
            team::TeamPlanner::new(&region),
        );
        let mut steering = BTreeSet::from_iter(analyser.steering().iter().copied());
        steering.extend(teams.iter().flat_map(team::TeamPlanner::steering));
        let alternatives = match teams {
            Some(_) => Vec::new(),
            None if region.launch_overhead.is_some() => Vec::new(),
            None => Alternative::all(&region, is_first),
        };
        steering.extend(alternatives.iter().flat_map(|own| own.planner.steering()));
        Self {
            alternatives,
            region,
            analyser,
            teams,
            steering: steering.into_iter().collect(),
        }
    }

    /// The team planner, if the region observes threads or its arrays fit only in a team's memory.
    fn required_teams(&self, target: &Target) -> Option<&team::TeamPlanner> {
        let fits_threads = || target::check_support(&self.region.kernel, target).is_ok();
        (self.teams.as_ref()).filter(|teams| {
            self.region.teamwork.is_observed
                || !fits_threads() && teams.check_support(target).is_ok()
        })
    }

    /// Whether the device has the types, the arithmetic and the memory that the region needs.
    pub fn check_support(&self, target: &Target) -> Result<(), Refusal> {
        match self.required_teams(target) {
            Some(teams) => teams.check_support(target),
            None => target::check_support(&self.region.kernel, target),
        }
    }

    /// Also refuses a region with a visible race.
    fn nest(&self, facts: &Facts, ordered: &[nest::Ordered]) -> Result<nest::Nest, Refusal> {
        let teams = self
            .teams
            .as_ref()
            .filter(|_| self.region.teamwork.is_observed);
        nest::find(
            teams.map_or(&self.region, |teams| &teams.excused),
            facts,
            ordered,
        )
    }

    pub fn region(&self) -> &Region {
        &self.region
    }

    /// The positions of the only parameters that plans depend on.
    pub fn steering(&self) -> &[usize] {
        &self.steering
    }

    /// `scalars` has the bits of each parameter, and `buffer_bytes` the size of each buffer.
    pub fn plan(
        &self,
        target: &Target,
        scalars: &[u64],
        buffer_bytes: &[usize],
        limits: Limits,
    ) -> Result<Launch, Refusal> {
        let scalars = Arguments::exactly(scalars);
        self.plan_from(target, scalars, buffer_bytes, limits, &Progress::new(true))
    }

    /// The same with no check for races, for a launch that is known to have none.
    pub fn plan_unchecked(
        &self,
        target: &Target,
        scalars: &[u64],
        buffer_bytes: &[usize],
        limits: Limits,
    ) -> Result<Launch, Refusal> {
        let scalars = Arguments::exactly(scalars);
        self.plan_from(target, scalars, buffer_bytes, limits, &Progress::new(false))
    }

    fn plan_from(
        &self,
        target: &Target,
        scalars: Arguments,
        buffer_bytes: &[usize],
        limits: Limits,
        progress: &Progress,
    ) -> Result<Launch, Refusal> {
        let mut facts = self.analyser.facts(&self.region.kernel, scalars);
        merge::keep_checks(&self.region, &mut facts);
        let nest = match self.region.launch_overhead {
            Some(_) => nest::Nest::default(),
            None => self.nest(&facts, &progress.ordered)?,
        };
        let required_teams = self.required_teams(target);
        // Real teams deal out each loop by itself.
        for (twin, main) in nest.twins.iter().filter(|_| required_teams.is_none()) {
            facts.merge_counters(*twin, *main);
        }
        let problem = Problem {
            region: &self.region,
            facts: &facts,
            nest: &nest,
            target,
            limits,
            scalars,
            analyser: &self.analyser,
            buffer_bytes: &(self
                .region
                .kernel
                .buffers()
                .zip(buffer_bytes.iter().copied()))
            .collect(),
            deferral: None,
        };
        if let Some(overhead) = self.region.launch_overhead {
            return persistent::plan(&problem, Rival::Launches(overhead)).map_err(|obstacle| {
                Refusal::Unsupported(match obstacle {
                    Obstacle::Because(reason) => reason.into(),
                    Obstacle::Unsuited => "the device is no GPU".into(),
                })
            });
        }
        if let Some(launch) = self.plan_guarded(&problem, buffer_bytes, progress) {
            return launch;
        }
        let mut draft = Draft::new(&self.region.kernel);
        let plan_teams = |teams: &team::TeamPlanner| {
            let mut launch = teams.plan(&problem)?;
            if let Some(persistent) = self.on_all_teams(&problem, &launch) {
                return Ok(persistent);
            }
            let alone = alone::warnings(&problem, &launch.plan.schedule, None);
            launch.warnings.extend(alone);
            Ok(launch)
        };
        if let Some(teams) = required_teams {
            return plan_teams(teams);
        }
        let schedule = choose(&problem, &mut draft);
        if matches!(schedule, Schedule::Plain(_)) {
            epilogue::plan(&problem, &mut draft);
        }
        if let Some(teams) = &self.teams
            && !matches!(&schedule, Schedule::Plain(plain) if plain.shares_inner_loops())
            && !draft.kernels.is_empty()
            && teams.pays(&problem)
        {
            return plan_teams(teams);
        }
        for alternative in &self.alternatives {
            match alternative.plan((&problem, &schedule), buffer_bytes, progress) {
                Some(Ok(launch)) => return Ok(launch),
                Some(Err(declined)) => {
                    draft.declined.retain(|own| !declined.contains(own));
                    draft.declined.splice(..0, declined);
                }
                None => {}
            }
        }
        let alone = match draft.kernels.is_empty() {
            true => Vec::new(),
            false => alone::warnings(&problem, &schedule, draft.obstacle),
        };
        let mut launch = Launch::new(&problem, &facts, schedule, draft);
        launch.warnings.extend(alone);
        Ok(launch)
    }

    /// A faster launch for a region that can't tell, where `launch` has only one team.
    fn on_all_teams(&self, problem: &Problem, launch: &Launch) -> Option<Launch> {
        let teamwork = &self.region.teamwork;
        let is_free = launch.program.launches().all(|own| own.1.groups == [1; 3])
            && problem.target.has_grid_barriers
            && teamwork.has_serial_meaning()
            && teamwork
                .merges
                .values()
                .flatten()
                .chain(&teamwork.team_merges)
                .next()
                .is_none()
            && teamwork.aliases.is_empty()
            && self.region.merges.is_empty()
            && problem.nest.ordered.is_empty()
            && problem.nest.warnings.is_empty();
        let problem = Problem {
            region: &is_free.then(|| self.region.with_every_directive())?,
            nest: &nest::Nest::default(),
            ..*problem
        };
        persistent::plan(&problem, Rival::OneTeam).ok()
    }

    /// How host threads can share a loop region with these parameters.
    pub fn host_plan(&self, scalars: &[u64]) -> Result<HostPlan, Refusal> {
        self.host_plan_from(Arguments::exactly(scalars))
    }

    fn host_plan_from(&self, scalars: Arguments) -> Result<HostPlan, Refusal> {
        let facts = self.analyser.facts(&self.region.kernel, scalars);
        let nest = self.nest(&facts, &[])?;
        let updates = self
            .undecided(&facts, &nest, scalars, u64::BITS / 8)
            .updates;
        let atomic = (!updates.is_empty())
            .then(|| transform::guards::apply(&self.region, &Guard::Atomics(updates)));
        let regions = [&self.region, atomic.as_ref().unwrap_or(&self.region)];
        let mut plan = host::plan(regions, &self.analyser, &facts, &nest);
        let alone =
            (self.teams.as_ref()).and_then(|teams| league::obstacle(&teams.excused, &facts));
        plan.has_one_team |= alone.is_some();
        plan.warnings.extend(alone);
        Ok(plan)
    }
}

fn choose(problem: &Problem, draft: &mut Draft) -> Schedule {
    let facts = problem.facts;
    if !facts.reports() && !facts.accesses.iter().any(|access| access.writes()) {
        draft.explanation = "no kernel, because these arguments leave nothing to do".into();
        return Schedule::Serial;
    }
    if let Some(checked) = checked::plan(problem, draft) {
        return checked;
    }
    let prefixes = prefixes::find(problem);
    let overflows = prefixes.as_ref().err().copied();
    if let Some(plain) = prefixes
        .ok()
        .and_then(|own| plain::plan(problem, own, draft))
    {
        return Schedule::Plain(Box::new(plain));
    }
    draft.launch(Purpose::Main, 1, [1; 3]);
    let obstacle = overflows.or(problem.nest.obstacle);
    let obstacle = obstacle.unwrap_or("its faults or prints could not be put in order");
    draft.explanation = format!("serial schedule: one thread runs the region, because {obstacle}");
    draft.obstacle = Some(obstacle);
    Schedule::Serial
}
