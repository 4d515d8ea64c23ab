//! Estimates which tile, and how many slices of the reduction loop, will end first on a GPU.

use crate::plan::Problem;
use crate::plan::steps::Size;
use crate::transform::parameters::contraction::GATHERERS;

const MAX_SLICES: u64 = 512;
/// The most totals that all slices may leave behind.
const MAX_TOTALS: u64 = 1 << 24;

/// The most slices that are worth trying. A square product takes none, so it has few plans.
pub fn most_slices(problem: &Problem, size: Size, may_split: bool) -> u64 {
    let gathering = size.results().div_ceil(GATHERERS.into());
    let pays = size.reduction >= 4 * size.sides[0].min(size.sides[1])
        && gathering <= problem.max_groups()
        && GATHERERS <= problem.max_group_size();
    match may_split && pays {
        true => (MAX_TOTALS / size.results()).clamp(1, MAX_SLICES),
        false => 1,
    }
}

/// How fast a tile is.
#[derive(Clone, Copy)]
pub struct Pace {
    pub results: [u32; 2],
    /// The iterations of one step.
    pub k: u32,
    /// The cycles that a step keeps a compute unit busy, and those in which it waits.
    pub work: f64,
    pub latency: f64,
    /// The cycles that a group takes to start and to store its results.
    pub overhead: f64,
    /// How many groups share a compute unit, and so wait together.
    pub resident: u32,
}

impl Pace {
    /// The cycles and the slices of the best launch, if any has few enough groups.
    pub fn best(self, problem: &Problem, size: Size, may_split: bool) -> Option<(u64, u64)> {
        let units = u64::from(problem.target.compute_units.max(1));
        let tiles = size.tiles(self.results);
        let most = most_slices(problem, size, may_split);
        let wanted = [0, 1, 2, 4, 8].map(|each| (units * each / tiles).clamp(1, most));
        let launches = wanted.into_iter().filter_map(|wanted| {
            let (slices, length) = size.sliced(wanted);
            let groups = tiles.checked_mul(slices)?;
            let steps = length.min(size.reduction).div_ceil(self.k.into()) as f64;
            let each = groups.div_ceil(units);
            let rounds = each.div_ceil(self.resident.max(1).into()) as f64;
            let mut cycles =
                each as f64 * steps * self.work + rounds * (steps * self.latency + self.overhead);
            if slices > 1 {
                let totals = (size.results() * slices) as f64 / units as f64;
                cycles +=
                    f64::from(problem.target.tuning.launch_cycles) + totals + 30.0 * slices as f64;
            }
            (groups <= problem.max_groups()).then_some((cycles as u64, wanted))
        });
        launches.min()
    }
}
