//! Estimates which tile, and how many slices of the reduction loop, will end first on a GPU.

use crate::plan::Problem;
use crate::transform::parameters::contraction::{GATHERERS, Tile};

/// A slice's length is a multiple of this, and so of every tile's `k`.
const SLICE_UNIT: u64 = 256;
const MAX_SLICES: u64 = 512;
/// The most totals that all slices may leave behind.
const MAX_TOTALS: u64 = 1 << 24;

#[derive(Clone, Copy)]
pub struct Size {
    pub sides: [u64; 2],
    pub reduction: u64,
    pub batches: u64,
}

impl Size {
    pub fn tiles(self, results: [u32; 2]) -> u64 {
        let [rows, columns] = [0, 1].map(|side| self.sides[side].div_ceil(results[side].into()));
        (rows * columns).saturating_mul(self.batches)
    }

    pub fn results(self) -> u64 {
        self.tiles([1, 1])
    }

    /// The number and the length of the slices, where at most `wanted` are.
    pub fn sliced(self, wanted: u64) -> (u64, u64) {
        let length = self.reduction.div_ceil(wanted).next_multiple_of(SLICE_UNIT);
        (self.reduction.div_ceil(length), length)
    }

    /// The most slices that are worth trying. A square product takes none, so it has few plans.
    pub fn most_slices(self, problem: &Problem) -> u64 {
        let gathering = self.results().div_ceil(GATHERERS.into());
        let may_split = self.reduction >= 4 * self.sides[0].min(self.sides[1])
            && gathering <= problem.max_groups()
            && GATHERERS <= problem.max_group_size();
        match may_split {
            true => (MAX_TOTALS / self.results()).clamp(1, MAX_SLICES),
            false => 1,
        }
    }
}

pub struct Choice {
    pub tile: Tile,
    pub results: [u32; 2],
    pub threads: u32,
    pub slices: u64,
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
        let most = if may_split {
            size.most_slices(problem)
        } else {
            1
        };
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
