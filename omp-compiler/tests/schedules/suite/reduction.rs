use omp_compiler::ir::BinaryOp::{self, Add, And, Max, Min, Mul, Or, Xor};
use omp_compiler::ir::CompareOp::{Gt, Lt};
use omp_compiler::ir::Scalar::{self, F32, F64, I8, I64, U8, U32};
use omp_compiler::plan::Limits;

use super::runs;
use super::writer::*;

fn fold(scalar: Scalar, op: BinaryOp, length: u64, count: u64) -> Case {
    case(|| {
        let (a, out) = (input(scalar, length), output(scalar, 1));
        let total = local(out.at(0));
        range(Some(reducing(&[(total, op)])), 0, size(count), |i, _| {
            total.set(total.get().apply(op, a.at(i)));
        });
        out.set(0, total.get());
    })
}

#[test]
fn each_operator_counts_the_initial_value_once() {
    let operators = [
        (I64, Add),
        (U32, Mul),
        (U8, Xor),
        (U32, And),
        (U32, Or),
        (I8, Min),
        (F64, Max),
    ];
    for (scalar, op) in operators {
        for count in [3, 1000] {
            fold(scalar, op, count, count).agrees(&["reduction schedule"]);
        }
    }
    fold(I64, Add, 0, 0).agrees(&[]);
}

#[test]
fn threads_and_groups_take_many_iterations() {
    let mut case = fold(I64, Add, 3000, 3000);
    for (teams, threads) in [(3, 64), (50, 4), (1, 1)] {
        case.limits = Limits {
            num_teams: Some(teams),
            thread_limit: Some(threads),
        };
        case.agrees(&["reduction schedule"]);
    }
}

#[test]
fn several_variables_reduce_over_two_loops() {
    case(|| {
        let (a, sum_out, all_out) = (input(U32, 1500), output(U32, 1), output(U8, 2));
        let (sum, all) = (local(sum_out.at(0)), local(all_out.at(0).is(Lt, 200)));
        let any = local(all_out.at(1).is(Gt, 200));
        range(
            Some(reducing(&[(sum, Add), (all, And), (any, Or)])),
            0,
            size(30),
            |i, _| {
                each(size(50), |j| {
                    let x = a.at(i * 50 + j);
                    sum.set(sum.get() + x);
                    all.set(all.get() & x.is(Gt, 0));
                    any.set(any.get() | x.is(Gt, 98));
                });
            },
        );
        sum_out.set(0, sum.get());
        all_out.set(0, all.get().to(U8));
        all_out.set(1, any.get().to(U8));
    })
    .agrees(&["reduction schedule: threads share 2 loops"]);
}

#[test]
fn a_float_sum_is_close_and_the_same_on_every_run() {
    let case = fold(F32, Add, 2000, 2000);
    let value = |buffers: &[Vec<u8>]| f32::from_le_bytes(buffers[1][..].try_into().unwrap());
    let serial = value(&case.serial().0);
    for (first, second) in runs(&case).iter().zip(runs(&case)) {
        assert_eq!(first.buffers, second.buffers);
        assert!((value(&first.buffers) - serial).abs() < 1e-5 * serial.abs());
    }
}

#[test]
fn a_fault_stores_nothing() {
    let case = fold(I64, Add, 700, 1000);
    for run in case.agrees(&["reduction schedule"]) {
        assert_eq!(run.buffers, case.buffers);
    }
}
