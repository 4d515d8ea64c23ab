//! What the planner decides, where running the kernels would not show it.

use std::collections::HashSet;

use omp_compiler::Refusal;
use omp_compiler::ir::CompareOp::{Eq, Gt, Ne};
use omp_compiler::ir::Scalar::{F32, U8, U32, U64};
use omp_compiler::ir::Sharing;
use omp_compiler::plan::{HostPlan, Planner, Window};

use crate::gpu;
use crate::suite::contraction::matmul;
use crate::suite::writer::*;

fn host_plan(case: &Case) -> Result<HostPlan, Refusal> {
    Planner::new(case.region.clone()).host_plan(&case.scalars)
}

/// A loop over `1..50` with an input and an output of 2500.
fn one_loop(body: impl FnOnce(V, Slice, Slice)) -> Case {
    case(|| {
        let (a, out) = (input(U32, 2500), output(U32, 2500));
        range(Some(directive(1)), 1, size(50), |i, _| body(i, a, out));
    })
}

fn refusal(case: &Case) -> Option<String> {
    let refusal = case.plan(&gpu()).err();
    assert_eq!(refusal, host_plan(case).err());
    refusal.map(|refusal| match refusal {
        Refusal::Invalid(message) => message,
        Refusal::Unsupported(message) => panic!("{message}"),
    })
}

type Body = fn(V, Slice, Slice);

#[test]
fn visible_races_are_refused() {
    let races: [Body; 8] = [
        |i, _, out| out.set(i, out.at(i - 1)),
        |i, a, out| out.add(0, a.at(i)),
        |i, a, out| out.set(0, a.at(i)),
        |i, a, out| out.add(i / 2, a.at(i)),
        |i, a, out| when(a.at(i).is(Gt, 5), || out.add(0, 1)),
        |i, _, out| when(i.is(Ne, 7), || out.add(0, 1)),
        |i, _, out| each(size(11), |j| out.set(i * 10 + j, j.to(U32))),
        |i, _, out| each(size(50), |j| out.set(i * 50 + j, out.at(j * 50 + i))),
    ];
    for (at, body) in races.into_iter().enumerate() {
        let message =
            refusal(&one_loop(body)).unwrap_or_else(|| panic!("race {at} was let through"));
        let cure = match at {
            1 | 3..=5 => "Add `reduction(+: out)`",
            _ => "Remove the directive",
        };
        for part in ["`out`", "loop at case.rs:1:1", "writes at case.rs:", cure] {
            assert!(message.contains(part), "{message}");
        }
    }
}

#[test]
fn what_is_harmless_or_unknown_runs_in_parallel() {
    let loops: [Body; 8] = [
        |i, _, out| out.set(i * 2, out.at(i * 2 - 1)),
        |i, _, out| out.set(i, out.at(i + 49)),
        |i, a, out| out.add(a.at(i), 1),
        |i, a, out| when(a.at(i).is(Gt, 5), || out.set(0, 1)),
        |i, a, out| when(i.is(Eq, 7), || out.add(0, a.at(i))),
        |i, _, out| {
            when((i % 2).is(Eq, 0), || {
                out.set(i, out.at(i - 1) + out.at(i + 1))
            })
        },
        |i, _, out| when(i.is(Ne, 7), || out.add(i, out.at(7))),
        |i, a, out| {
            range(None, a.at(i).to(U64), a.at(i + 1).to(U64), |j, _| {
                out.add(j, 1)
            })
        },
    ];
    for (at, body) in loops.into_iter().enumerate() {
        let case = one_loop(body);
        assert_eq!(refusal(&case), None, "loop {at}");
        assert!(host_plan(&case).unwrap().is_parallel, "loop {at}");
    }
}

#[test]
fn independent_lifts_a_refusal() {
    let case = case(|| {
        let out = output(U32, 50);
        let sharing = Sharing {
            independent: vec![out.memory],
            ..directive(1)
        };
        range(Some(sharing), 0, size(50), |i, _| out.add(i, out.at(3)));
    });
    assert!(case.plan(&gpu()).unwrap().explanation.starts_with("plain"));
}

#[test]
fn a_sum_into_an_outer_variable_needs_a_clause() {
    let case = case(|| {
        let (out, total) = (output(U64, 1), local(number(U64, 0)));
        shared(1, size(50), |i| total.set(total.get() + i));
        out.set(0, total.get());
    });
    assert!(refusal(&case).unwrap().contains("`reduction` clause"));
}

#[test]
fn the_host_gets_windows_that_are_proved() {
    let window = |body: Body| host_plan(&one_loop(body)).unwrap().windows;
    let owns = |first, stride| [(1, Some(Window { first, stride }))];
    assert_eq!(window(|i, a, out| out.set(i, a.at(i))), owns(4, 4));
    assert_eq!(
        window(|i, _, out| range(None, 1, i, |j, _| out.add(i * 50 + j, 1))),
        owns(200, 200)
    );
    assert_eq!(
        window(|i, _, out| each(size(50), |j| out.add(j * 50 + i, 1))),
        [(1, None)]
    );
    assert_eq!(window(|i, a, out| out.add(a.at(i), 1)), [(1, None)]);
}

#[test]
fn the_host_may_share_the_inner_loop_of_a_transpose() {
    let transpose = one_loop(|i, a, out| each(size(50), |j| out.set(j * 50 + i, a.at(i))));
    let (inner, count) = *host_plan(&transpose).unwrap().inner.unwrap();
    let (first, stride) = (0, 200);
    assert_eq!(inner.windows, [(1, Some(Window { first, stride }))]);
    assert_eq!(count, 50);
}

#[test]
fn the_host_learns_of_likely_faults_and_of_work() {
    let plan = |body: Body| host_plan(&one_loop(body)).unwrap();
    assert!(plan(|i, a, out| out.set(i, a.at(i * 60))).likely_fault);
    assert!(!plan(|i, a, out| out.set(i, a.at(a.at(i)))).likely_fault);
    let work = plan(|i, _, out| each(size(1000), |_| out.add(i, 1))).work;
    assert!((1000..20_000).contains(&work), "{work}");
}

#[test]
fn a_thousand_sizes_need_a_handful_of_plans() {
    let case = matmul([20; 3], [false; 2]);
    let planner = Planner::new(case.region);
    let plans = (100..1100).map(|n: u64| {
        let (scalars, bytes) = ([n * n, n * n, n * n, n, n, n], [4 * (n * n) as usize; 3]);
        planner
            .plan(&gpu(), &scalars, &bytes, case.limits)
            .unwrap()
            .plan
    });
    assert!(plans.collect::<HashSet<_>>().len() <= 8);
}

#[test]
fn buffers_past_the_argument_limit_are_refused() {
    let generate = |count: usize| {
        let case = case(|| {
            let (inputs, out) = (
                Vec::from_iter((1..count).map(|_| input(U32, 2))),
                output(U32, 2),
            );
            shared(1, size(2), |i| {
                out.set(i, inputs[0].at(i) + inputs[count - 2].at(i))
            });
        });
        let plan = case.plan(&gpu()).unwrap().plan;
        omp_compiler::transform::generate(&case.region, &plan, &gpu()).err()
    };
    assert_eq!(generate(254), None);
    let Some(Refusal::Unsupported(reason)) = generate(600) else {
        panic!("600 buffers were taken");
    };
    assert!(
        reason.contains("601 buffers, and the device takes 255"),
        "{reason}"
    );
}

#[test]
fn values_that_steer_nothing_are_not_planned_for() {
    let case = case(|| {
        let (out, _, offset) = (output(U8, 9), parameter(F32, 1), parameter(U8, 3));
        shared(1, size(9), |i| out.add(i, offset));
    });
    assert_eq!(Planner::new(case.region).steering(), [0, 3]);
}

#[test]
fn every_gpu_tile_gives_the_serial_bits() {
    let mut tiles = HashSet::new();
    for (shape, compute_units) in [
        ([125, 127, 17], 1),
        ([124, 60, 20], 1),
        ([60, 124, 20], 1),
        ([61, 63, 33], 1),
        ([33, 9, 16], 9),
    ] {
        let case = matmul(shape, [shape[2] == 20, false]);
        let run = crate::run(&case, gpu().with(|it| it.compute_units = compute_units));
        assert!(run.buffers == case.serial().0, "{shape:?}");
        tiles.insert(case.plan(&run.target).unwrap().explanation);
    }
    assert_eq!(tiles.len(), 5, "{tiles:?}");
}
