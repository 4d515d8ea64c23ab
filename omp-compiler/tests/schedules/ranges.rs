//! Plans that hold for a range of a parameter.

use omp_compiler::ir::BinaryOp::{Add, Min};
use omp_compiler::ir::CompareOp::Gt;
use omp_compiler::ir::Scalar::{F32, U32};
use omp_compiler::plan::{Domain, Launch, Planner};
use omp_compiler::{Language, Target};

use crate::suite::writer::*;
use crate::{Treatment, run_launch};

/// Plans `points` in turn as the runtime does, and compares one in `every` with the serial run.
/// Gives how many were planned, and the explanations of the ranges.
pub fn sweep(
    case: &Case,
    target: &Target,
    points: impl Iterator<Item = Vec<u64>>,
    every: usize,
) -> (usize, String) {
    let planner = Planner::new(case.region.clone());
    let sizes = Vec::from_iter(case.buffers.iter().map(Vec::len));
    let (mut planned, mut ranges) = (Vec::new(), Vec::<(Domain, Launch)>::new());
    for (number, scalars) in points.enumerate() {
        let find = |ranges: &[(Domain, Launch)]| {
            let found = ranges.iter().find(|own| own.0.contains(&scalars));
            found.map(|own| own.1.clone())
        };
        let is_new = find(&ranges).is_none();
        if is_new && let Ok(exact) = planner.plan(target, &scalars, &sizes, case.limits) {
            planned.push(scalars.clone());
            let recent = planned.last_chunk::<3>().map_or(&[][..], |own| own);
            let earlier = ranges.last().map(|own| &own.0);
            let range = planner.plan_range(target, (recent, &exact), &sizes, case.limits, earlier);
            ranges.extend(range);
        }
        if let Some(launch) = find(&ranges).filter(|_| is_new || number % every == 0) {
            let case = Case {
                scalars,
                ..case.clone()
            };
            let (run, _) = run_launch(&case, launch, target.clone(), Treatment::AsScheduled);
            case.agrees_in(vec![run], &[]);
        }
    }
    let explanations = ranges.iter().map(|own| own.1.explanation.clone() + "\n");
    (planned.len(), explanations.collect())
}

/// Sweeps the last parameters of `case` over `values`, and expects few plans of this schedule.
#[track_caller]
fn holds(case: &Case, values: impl Iterator<Item = Vec<u64>>, schedule: &str) {
    let values = Vec::from_iter(values);
    let target = Target::example_gpu(Language::CudaC).with(|it| it.compute_units = 1);
    let fixed = &case.scalars[..case.scalars.len() - values[0].len()];
    let points = values.iter().map(|own| [fixed, own].concat());
    let (planned, explanations) = sweep(case, &target, points, values.len() / 7);
    assert!(planned <= 16 + values.len() / 16, "{planned} plans");
    assert!(explanations.contains(schedule), "{explanations}");
}

#[test]
fn a_trailing_matrix_keeps_its_tiles() {
    let case = case(|| {
        let (a, n, k) = (output(F32, 171 * 171), size(171), size(0));
        range(Some(directive(2)), k + 1, n, |i, _| {
            range(None, k + 1, n, |j, _| {
                a.add(i * n + j, a.at(i * n + k) * a.at(k * n + j));
            });
        });
    });
    holds(&case, (0..171).map(|k| vec![k]), "map schedule");
}

#[test]
fn rows_that_get_fewer_and_longer_are_still_shared() {
    let case = case(|| {
        let (a, n, j) = (output(U32, 200 * 200), size(200), size(0));
        range(Some(directive(1)), j, n, |i, _| {
            let sum = local(number(U32, 0));
            each(j, |k| {
                sum.set(sum.get() + a.at(i * n + k) * a.at(j * n + k))
            });
            a.add(i * n + j, sum.get());
        });
    });
    holds(&case, (0..200).map(|j| vec![j]), "row schedule");
}

#[test]
fn a_stencil_keeps_its_edges_as_it_grows_and_shrinks() {
    let case = case(|| {
        let (a, out) = (input(U32, 300 * 70), output(U32, 300 * 70));
        let (width, rows) = (size(70), size(0));
        shared(2, rows, |i| {
            each(width, |j| {
                let sum = local(a.at(i * width + j));
                when(i.is(Gt, 0), || {
                    sum.set(sum.get() + a.at((i - 1) * width + j))
                });
                out.set(i * width + j, sum.get());
            });
        });
    });
    let rows = (0..=300).chain((0..300).rev());
    holds(&case, rows.map(|rows| vec![rows]), "stencil schedule");
}

#[test]
fn parameters_that_move_together_keep_their_proofs() {
    let case = case(|| {
        let (a, total) = (input(U32, 3000), output(U32, 1));
        let (start, left) = (size(0), size(0));
        let sum = local(total.at(0));
        range(Some(reducing(&[(sum, Add)])), 0, left, |i, _| {
            sum.set(sum.get() + a.at(start + i));
        });
        total.set(0, sum.get());
    });
    let values = (0..=1000).map(|k| vec![3 * k, 3000 - 3 * k]);
    holds(&case, values, "every check is proved");
}

#[test]
fn a_range_ends_where_a_fault_begins() {
    let case = case(|| {
        let (out, start) = (output(U32, 500), size(0));
        shared(1, (start / 2).apply(Min, 40), |i| out.add(start + i, 1));
    });
    holds(&case, (0..600).map(|k| vec![k]), "every check is proved");
}

#[test]
fn a_range_ends_where_a_race_begins() {
    let case = case(|| {
        let (a, n, distance) = (output(U32, 2000), size(100), size(0));
        shared(1, n, |i| a.set(i + distance, a.at(i) + 1));
    });
    let points = (0..1000).rev().map(|k| vec![2000, 100, k]);
    let (planned, _) = sweep(&case, &crate::gpu(), points, 1);
    assert!(planned < 20, "{planned}");
}
