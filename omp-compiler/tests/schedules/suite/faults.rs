use omp_compiler::ir::CompareOp::{Eq, Lt, Ne};
use omp_compiler::ir::Scalar::{F64, I32, I128, U32, U64};
use omp_compiler::ir::Statement;

use super::writer::*;

#[track_caller]
fn faults_at(case: &Case, indices: &[i128]) {
    for run in case.agrees(&["checks that stay"]) {
        assert_eq!(run.fault.unwrap().1, indices);
    }
}

#[test]
fn the_first_index_out_of_range_is_reported() {
    let case = case(|| {
        let (a, out, n) = (input(U32, 1234), output(U32, 2500), size(50));
        shared(2, n, |i| each(n, |j| out.set(j * n + i, a.at(j * n + i))));
    });
    faults_at(&case, &[0, 25]);
}

#[test]
fn an_ordered_outer_loop_decides_what_is_first() {
    let case = case(|| {
        let (out, n) = (output(U32, 40), size(40));
        shared(2, n, |k| {
            each(n, |i| {
                check((k + i).is(Lt, 45), "{} and {}", &[k, i]);
                out.add(i, 1);
            });
        });
    });
    faults_at(&case, &[6, 39]);
}

#[test]
fn a_check_between_the_loops_runs_when_the_inner_one_is_empty() {
    let case = case(|| {
        let (out, n) = (output(U32, 400), size(20));
        shared(1, n, |i| {
            check(i.is(Ne, 0), "no row", &[]);
            each(i, |j| out.set(i * n + j, 1));
        });
    });
    faults_at(&case, &[0]);
}

#[test]
fn operands_and_signed_indices_come_back_whole() {
    let case = case(|| {
        range(Some(directive(1)), -300, parameter(I32, 300), |i, _| {
            check(
                i.is(Lt, -7),
                "{} {} {}",
                &[i.to(F64) / 3, i.to(I128), i.is(Eq, -7)],
            );
        });
    });
    faults_at(&case, &[-7]);
}

#[test]
fn the_longest_loop_stops_at_its_fault() {
    let case = case(|| {
        let out = output(U32, 100);
        shared(1, size(u64::MAX), |i| out.set(i, 1));
    });
    faults_at(&case, &[100]);
}

#[test]
fn an_index_that_wraps_is_not_proved() {
    let case = case(|| {
        let (a, out) = (input(U32, 100), output(U32, 100));
        shared(1, parameter(I32, 100), |i| out.set(i, a.at(i - 1)));
    });
    faults_at(&case, &[0]);
}

#[test]
fn a_check_that_holds_reports_nothing() {
    case(|| {
        let (index, a, out) = (input(U32, 500), input(U32, 100), output(U32, 500));
        shared(1, size(500), |i| out.set(i, a.at(index.at(i))));
    })
    .agrees(&["checks that stay in the kernel: 1"]);
}

#[test]
fn prints_come_in_order_up_to_the_fault() {
    for limit in [4, 100] {
        case(|| {
            shared(2, size(3), |i| {
                each(size(2), |j| {
                    print("at {} {}\n", &[i, j]);
                    check((i * 2 + j).is(Lt, parameter(U64, limit)), "too far", &[]);
                    print("passed\n", &[]);
                });
            });
        })
        .agrees(&["share 2 loops"]);
    }
}

/// Counts to `end`, with a loop whose length the analysis can't see.
fn count_to(end: V) -> V {
    let (count, label) = (local(number(U64, 0)), with(|builder| builder.label()));
    let body = block(|| {
        when(count.get().is(Eq, end), || push(Statement::Break(label)));
        count.set(count.get() + 1);
    });
    push(Statement::Loop { label, body });
    count.get()
}

#[test]
fn a_fault_stops_the_endless_iterations_after_it() {
    for collapse in [1, 2] {
        let case = case(|| {
            let out = output(U64, 3 * 300);
            shared(collapse, size(3), |i| {
                each(size(300), |j| {
                    let number = i * 300 + j;
                    check(number.is(Ne, 290), "stop", &[]);
                    out.set(j * 3 + i, count_to(number / 291 * (1 << 30) * (1 << 30)));
                });
            });
        });
        case.agrees(&["checks that stay"]);
    }
}

#[test]
fn a_long_iteration_before_a_fault_goes_on_to_its_own() {
    let case = case(|| {
        shared(1, size(40), |i| {
            let count = count_to(i.is(Eq, 3).to(U64) * 6000);
            check(count.is(Eq, 0), "slow", &[]);
            check(i.is(Lt, 20), "quick", &[]);
        });
    });
    faults_at(&case, &[3]);
}
