//! The schedules in which a thread runs several iterations at once, on a GPU so small that the
//! interpreter can fill it.

mod collectives;
mod composition;
mod gathers;
mod random_scans;
mod recurrences;
mod respelt;
mod rows;
mod scans;
mod scatters;
mod strips;
mod tiles;

use std::collections::HashSet;

use omp_compiler::ir::BinaryOp::{Add, Max, Min, Xor};
use omp_compiler::ir::CompareOp::{Eq, Ge, Gt, Le, Lt};
use omp_compiler::ir::Scalar::{self, F32, F64, I32, I64, U8, U16, U32, U64};
use omp_compiler::ir::{AtomicOp, Operation, Statement};
use omp_compiler::plan::Planner;
use omp_compiler::{FpModel, Target};

use crate::suite::writer::*;
use crate::{Treatment, gpu, run_as, run_launch};

fn tiny_gpu(sub_group_size: Option<u32>) -> Target {
    gpu().with(|it| {
        it.compute_units = 1;
        it.max_group_size = 32;
        it.sub_group_size = sub_group_size;
    })
}

#[track_caller]
fn agrees_on(case: &Case, target: Target, schedule: &str) {
    let explanation = case.plan(&target).unwrap().explanation;
    let context = format!("{:?}: {explanation}", case.scalars);
    assert!(explanation.contains(schedule), "{context}");
    let (buffers, outcome) = case.serial();
    let (run, races) = run_as(case, target, Treatment::Watched);
    assert!(races.is_empty(), "{races:?} on {context}");
    let wanted = outcome
        .fault
        .map(|own| case.region.sites[own.site].text(&own.operands));
    assert_eq!(run.fault.map(|fault| fault.0), wanted, "{context}");
    assert!(
        wanted.is_some() || run.buffers == buffers,
        "wrong results on {context}"
    );
}

#[track_caller]
fn agrees(schedule: &str, write: impl FnOnce()) {
    agrees_on(&case(write), tiny_gpu(None), schedule);
}

fn grid([rows, columns]: [u64; 2], body: impl FnOnce(V, V)) {
    shared(2, size(rows), |i| each(size(columns), |j| body(i, j)));
}

/// The sum of `term` over `0..count`.
fn total(scalar: Scalar, count: V, term: impl FnOnce(V) -> V) -> V {
    let sum = local(number(scalar, 3));
    each(count, |j| {
        let term = term(j);
        sum.set(sum.get() + term);
    });
    sum.get()
}

type Nest = fn(Slice, Slice, V);

/// From an input to an output, both of `n × n` elements.
const SQUARE_NESTS: [(&str, Nest); 5] = [
    ("map", |a, out, n| shared(1, n * n, |i| out.add(i, a.at(i)))),
    ("row", |a, out, n| {
        shared(1, n, |i| out.set(i, total(U32, n, |j| a.at(i * n + j))))
    }),
    ("row", |a, out, n| {
        shared(1, n, |i| out.set(i, total(U32, n, |j| a.at(j * n + i))))
    }),
    ("transpose", |a, out, n| {
        shared(2, n, |i| each(n, |j| out.set(j * n + i, a.at(i * n + j))))
    }),
    ("stencil", |a, out, n| {
        shared(2, n - 2, |i| {
            each(n - 1, |j| {
                out.set((i + 1) * n + j, a.at(i * n + j) + a.at((i + 2) * n + j + 1))
            })
        });
    }),
];

#[test]
fn a_thousand_sizes_need_a_handful_of_plans() {
    for (schedule, nest) in SQUARE_NESTS {
        let case = case(|| nest(input(U32, 1), output(U32, 1), size(1)));
        let planner = Planner::new(case.region);
        let plans = (100..1100).map(|step: u64| {
            let n = 3 * step;
            let launch = planner.plan(
                &gpu(),
                &[n * n, n * n, n],
                &[4 * (n * n) as usize; 2],
                case.limits,
            );
            launch.unwrap().plan
        });
        let count = plans.collect::<HashSet<_>>().len();
        assert!(count <= 8, "a {schedule} has {count} plans");
    }
}

#[test]
fn buffers_of_over_four_billion_elements_get_wide_indices() {
    for (schedule, nest) in SQUARE_NESTS {
        let case = case(|| nest(input(U32, 6400), output(U32, 6400), size(80)));
        let (target, planner) = (tiny_gpu(None), Planner::new(case.region.clone()));
        let launch = planner
            .plan(&target, &case.scalars, &[1 << 40; 2], case.limits)
            .unwrap();
        assert!(
            launch.explanation.starts_with(schedule),
            "{}",
            launch.explanation
        );
        assert!(
            run_launch(&case, launch, target, Treatment::Legalised)
                .0
                .buffers
                == case.serial().0,
            "{schedule}"
        );
    }
}
