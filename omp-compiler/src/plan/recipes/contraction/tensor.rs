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

/// The fastest shape, and its slices.
pub fn choose(contracted: &Contracted) -> Result<(Shape, u64), Obstacle> {
    let (problem, size) = (contracted.problem, contracted.size());
    problem.target.matrix_unit(Scalar::F16).ok_or(Unsuited)?;
    let product = contracted.product()?;
    let (elements, passes) = (product.elements?, product.terms.len() as f64);
    let (unit, sum) = (problem.target.matrix_unit(elements[0]))
        .zip(Matrix::sum_of(elements))
        .ok_or("those of this device do not take its type")?;
    require(
        size.sides[0] * size.sides[1] >= MIN_RESULTS,
        "it has too few results",
    )?;
    let tuning = &problem.target.tuning;
    // The results for which a compute unit takes a slab in each cycle.
    let (candidates, rate) = match unit {
        MatrixUnit::Slabs => (tuning.slab_tiles, 64),
        MatrixUnit::Fragments => (
            tuning.fragment_tiles,
            if sum == Scalar::F64 { 8 } else { 32 },
        ),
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
                work: passes * area * 100.0 / f64::from(rate * speed),
                // A second group hides the wait for a slab as well as one more stage does.
                latency: passes
                    * if shape.ahead() * resident > 1 {
                        100.0
                    } else {
                        600.0
                    },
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
