//! Chooses tiles for a GPU's matrix units.

use super::cost::Pace;
use crate::ir::{Matrix, MatrixUnit, Scalar};
use crate::plan::epilogue;
use crate::plan::obstacle::Obstacle::{self, Unsuited};
use crate::plan::obstacle::require;
use crate::plan::steps::Contracted;
use crate::transform::parameters::tensor::Shape;

/// Fewer results than this, in a batch, leave a tile almost empty.
const MIN_RESULTS: u64 = 24 * 24;

/// The results of a group and of a warp, the stages, and the speed in hundredths of the unit's.
type Candidate = ([u32; 2], [u32; 2], u32, u32);

const SLAB_TILES: &[Candidate] = &[
    ([128, 256], [16, 256], 4, 90),
    ([128, 128], [16, 128], 4, 70),
    ([128, 128], [16, 128], 3, 60),
    ([64, 128], [16, 128], 4, 50),
    ([128, 64], [16, 64], 4, 48),
    ([64, 64], [16, 64], 4, 36),
];
const FRAGMENT_TILES: &[Candidate] = &[
    ([128, 128], [64, 32], 4, 90),
    ([64, 128], [32, 64], 3, 88),
    ([64, 64], [32, 32], 4, 80),
    ([32, 32], [16, 16], 4, 50),
];

/// The fastest shape, and its slices.
pub fn choose(contracted: &Contracted) -> Result<(Shape, u64), Obstacle> {
    let (problem, size) = (contracted.problem, contracted.size());
    problem.target.matrix_unit(Scalar::F16).ok_or(Unsuited)?;
    let factors = contracted.product()?.factors;
    let elements = factors.map(|factor| problem.region.kernel.type_of(factor).scalar);
    let (unit, sum) = (problem.target.matrix_unit(elements[0]))
        .zip(Matrix::sum_of(elements))
        .ok_or("those of this device do not take its type")?;
    require(
        size.sides[0] * size.sides[1] >= MIN_RESULTS,
        "it has too few results",
    )?;
    // The results for which a compute unit takes a slab in each cycle.
    let (candidates, rate) = match unit {
        MatrixUnit::Slabs => (SLAB_TILES, 64),
        MatrixUnit::Fragments => (FRAGMENT_TILES, if sum == Scalar::F64 { 8 } else { 32 }),
    };
    let spare = Matrix::SLAB_ALIGNMENT + epilogue::local_bytes(problem);
    let room = problem.target.local_memory_bytes.saturating_sub(spare);
    let timed = candidates
        .iter()
        .filter_map(|&(group, warp, stages, speed)| {
            let shape = Shape {
                unit,
                sum,
                group,
                warp,
                stages,
            };
            let (area, resident) = (f64::from(group[0] * group[1]), room / shape.local_bytes());
            let pace = Pace {
                results: group,
                k: Matrix::LINE_BYTES / elements[0].bytes(),
                work: area * 100.0 / f64::from(rate * speed),
                latency: if shape.ahead() > 1 { 100.0 } else { 600.0 },
                overhead: 3000.0 + area / 8.0,
                resident,
            };
            let (cycles, slices) = pace.best(problem, size, true)?;
            (resident > 0 && shape.threads() <= problem.max_group_size())
                .then_some((cycles, shape, slices))
        });
    let best = timed.min_by_key(|one| one.0);
    let best = best.ok_or("no tile fits the limits on teams and threads")?;
    Ok((best.1, best.2))
}
