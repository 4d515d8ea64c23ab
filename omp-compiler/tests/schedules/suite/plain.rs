use omp_compiler::ir::CompareOp::{Eq, Gt, Lt};
use omp_compiler::ir::Scalar::{F32, I8, I32, U8, U32, U64};
use omp_compiler::ir::Statement;
use omp_compiler::plan::Limits;

use super::writer::*;

const PROVED: &str = "every check is proved";

fn grid(rows: u64, columns: u64) -> Case {
    case(|| {
        let (a, out) = (input(F32, rows * columns), output(F32, rows * columns));
        let (rows, columns) = (size(rows), size(columns));
        shared(1, rows, |i| {
            each(columns, |j| out.add(i * columns + j, a.at(j * rows + i)))
        });
    })
}

#[test]
fn an_independent_inner_loop_becomes_parallel() {
    for (rows, columns) in [(1, 1), (3, 300), (70, 65), (300, 2)] {
        grid(rows, columns).agrees(&["plain schedule: threads share 2 loops", PROVED]);
    }
    grid(0, 5).agrees(&["no kernel"]);
    grid(5, 0).agrees(&["no kernel"]);
}

#[test]
fn limits_are_kept() {
    for (teams, threads) in [(1, 1), (3, 7), (2, 100_000)] {
        let mut case = grid(37, 41);
        case.limits = Limits {
            num_teams: Some(teams),
            thread_limit: Some(threads),
        };
        for run in case.agrees(&["plain"]) {
            let program = case.plan(&run.target).unwrap().program;
            let (_, geometry) = program.launches().next().unwrap();
            let group: u32 = geometry.group_size.iter().product();
            assert!(geometry.groups[0] as usize <= teams && group as usize <= threads);
        }
    }
}

#[test]
fn a_narrow_signed_index_runs_over_its_whole_type() {
    case(|| {
        let (out, start, end) = (output(I32, 255), parameter(I8, -128), parameter(I8, 127));
        range(Some(directive(1)), start, end, |i, _| {
            out.set(i.to(I32) + 128, i.to(I32))
        });
    })
    .agrees(&["plain", PROVED]);
}

#[test]
fn indices_past_32_bits_keep_their_width() {
    case(|| {
        let (out, start) = (output(U64, 20), size(u64::MAX - 20));
        range(Some(directive(1)), start, start + 20, |i, _| {
            out.set(i - start, i / 3 + (i - start) * i)
        });
    })
    .agrees(&["plain", PROVED]);
}

#[test]
fn guards_prove_a_stencil() {
    case(|| {
        let (a, out, n) = (input(F32, 900), output(F32, 900), size(30));
        shared(2, n, |i| {
            range(None, 0, n, |j, label| {
                when(i.is(Eq, 0) | i.is(Eq, n - 1), || {
                    push(Statement::Continue(label))
                });
                let inside = local(j.is(Gt, 0));
                when(inside.get(), || inside.set((j + 1).is(Lt, n)));
                when(inside.get(), || {
                    let at = i * n + j;
                    out.set(
                        at,
                        a.at(at - n) + a.at(at + n) + a.at(at - 1) + a.at(at + 1),
                    );
                });
            });
        });
    })
    .agrees(&["share 2 loops", PROVED]);
}

#[test]
fn a_triangle_mirrors_in_place() {
    case(|| {
        let (out, n) = (output(F32, 1600), size(40));
        shared(1, n, |i| {
            range(None, i + 1, n, |j, _| out.set(j * n + i, out.at(i * n + j)))
        });
    })
    .agrees(&["share 2 loops", PROVED]);
}

#[test]
fn quotients_masks_and_bytes_are_bounded() {
    case(|| {
        let (bytes, table, out) = (input(U8, 600), input(U32, 256), output(U32, 600));
        let (rows, columns) = (size(20), size(30));
        shared(1, rows * columns, |t| {
            let looked_up = table.at(bytes.at(t)) + table.at(table.at(t % 256) & 255);
            out.set(t % columns * rows + t / columns, looked_up);
        });
    })
    .agrees(&["plain", PROVED]);
}

#[test]
fn a_collapsed_loop_with_a_dependence_runs_in_order() {
    for sum_is_outermost in [false, true] {
        case(|| {
            let (a, out, n) = (input(F32, 900), output(F32, 30), size(30));
            shared(2, n, |x| {
                each(n, |y| {
                    out.add(if sum_is_outermost { y } else { x }, a.at(x * n + y))
                });
            });
        })
        .agrees(&["share 1 loop", "depend on each other"]);
    }
}

#[test]
fn steps_in_time_stay_in_order() {
    case(|| {
        let (out, n) = (output(F32, 420), size(20));
        shared(2, n, |t| {
            range(None, 1, n - 1, |i, _| {
                out.set(
                    (t + 1) * n + i,
                    out.at(t * n + i - 1) + out.at(t * n + i + 1),
                )
            });
        });
    })
    .agrees(&["serial"]);
}

#[test]
fn an_inner_loop_without_a_proof_runs_in_order() {
    case(|| {
        let (bins, out, n) = (input(U8, 900), output(U32, 30 * 256), size(30));
        shared(1, n, |i| {
            each(n, |j| out.add(i * 256 + bins.at(i * n + j).to(U64), 1))
        });
    })
    .agrees(&["share 1 loop", "not proved independent", PROVED]);
}

#[test]
fn a_load_between_the_loops_is_not_overtaken() {
    case(|| {
        let (out, n) = (output(F32, 900), size(16));
        shared(1, n, |i| {
            let first = out.at(i * n);
            each(n, |j| out.add(i * n + j, first));
        });
    })
    .agrees(&["share 1 loop", "statements around it read"]);
}

#[test]
fn a_block_runs_its_other_statements_once() {
    case(|| output(U32, 1).add(0, 1)).agrees(&["serial"]);
    case(|| {
        let (count, out) = (input(U8, 1), output(U32, 300));
        shared(1, count.at(0).to(U64), |i| out.add(i, 1));
        out.add(299, out.at(0));
    })
    .agrees(&["plain"]);
}

#[test]
fn scalars_past_the_argument_limit_are_packed() {
    // The first is past only SPIR-V's limit, which `spirv-val` holds the module to.
    [255, 700].into_iter().for_each(sum_of_scalars_agrees);
}

fn sum_of_scalars_agrees(count: usize) {
    case(|| {
        let out = output(U32, 10);
        let terms: Vec<V> = (0..count)
            .map(|at| parameter([U8, U32][at % 2], at as u8))
            .collect();
        shared(1, size(10), |i| {
            out.set(
                i,
                terms
                    .iter()
                    .fold(i.to(U32), |sum, term| sum * 3 + term.to(U32)),
            )
        });
    })
    .agrees(&["plain"]);
}

#[test]
fn loops_side_by_side_share_threads_only_if_they_keep_in_step() {
    for (shift, sharing) in [(0, "share 2 loops"), (1, "share 1 loop")] {
        case(|| {
            let (first, second, n) = (output(U32, 930), output(U32, 900), size(16));
            shared(1, n, |i| {
                each(n, |j| first.add(i * 31 + j, j.to(U32)));
                each(n, |j| second.add(i * n + j, first.at(i * 31 + j + shift)));
            });
        })
        .agrees(&[sharing]);
    }
}

pub fn through_private_array() -> Case {
    case(|| {
        let (a, out, n) = (input(U32, 19 * 700), output(U32, 19 * 700), size(700));
        shared(1, n, |i| {
            let (kept, terms) = (private(U32, 19), number(U64, 19));
            let sum = local(number(U32, 0));
            each(terms, |q| {
                kept.set(q, a.at(q * n + i));
                sum.set(sum.get() + kept.at(q));
            });
            each(terms, |q| out.set(q * n + i, kept.at(q) + sum.get()));
        });
    })
}

#[test]
fn a_thread_keeps_an_array_between_two_loops() {
    through_private_array().agrees(&["every check is proved"]);
}
