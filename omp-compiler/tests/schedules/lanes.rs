//! The schedules in which a thread runs several iterations at once, on a GPU so small that the
//! interpreter can fill it.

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
    Target {
        compute_units: 1,
        max_group_size: 32,
        sub_group_size,
        ..gpu()
    }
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

/// With and without shuffles.
#[track_caller]
fn rows_agree(schedule: &str, write: impl FnOnce()) {
    let case = case(write);
    for sub_group_size in [None, Some(8)] {
        agrees_on(&case, tiny_gpu(sub_group_size), schedule);
    }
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

#[test]
fn maps_use_vectors_where_every_access_is_aligned() {
    for (scalar, n) in [(F32, 1030), (F64, 517), (U8, 2100)] {
        for (start, apart, wanted) in [(0, 0, "vector"), (3, 0, "vector"), (0, 1, "map")] {
            agrees(wanted, || {
                let (a, out) = (input(scalar, n + 1), output(scalar, n));
                range(Some(directive(1)), start, size(n), |i, _| {
                    out.add(i, a.at(i + apart))
                });
            });
        }
    }
    agrees("vector", || {
        let (a, out, n) = (input(U8, 3 * 1100), output(U16, 2 * 1100), size(1100));
        shared(1, n, |i| {
            let pixel = (n - 1 - i) * 3;
            out.set(i * 2, a.at(pixel).to(U16) + a.at(pixel + 2).to(U16));
            out.set(i * 2 + 1, a.at(pixel + 1).to(U16));
        });
    });
}

#[test]
fn maps_keep_their_conditions_and_the_order_of_their_stores() {
    agrees("map", || {
        let (a, out) = (input(U32, 1100), output(U32, 2200));
        range(Some(directive(1)), 0, size(1100), |i, label| {
            let x = a.at(i);
            out.set(i * 2, 1);
            when(x.is(Gt, 70), || push(Statement::Continue(label)));
            out.set(i * 2 + (x & 1).to(U64), x + out.at(i * 2));
        });
    });
    agrees("map", || {
        let (a, out) = (input(U32, 1100), output(U32, 2200));
        shared(1, size(1100), |i| {
            let x = a.at(i);
            out.set(i * 2 + (x & 1).to(U64), x);
            out.set(i * 2, x + 1);
        });
    });
}

#[test]
fn a_load_leaves_its_condition_only_if_it_stays_in_its_buffer() {
    for (length, wanted) in [(2100, "thread 16, with vector"), (2000, "reduction")] {
        agrees(wanted, || {
            let (mask, a, out) = (input(U32, 2100), input(U32, length), output(U32, 1));
            let sum = local(out.at(0));
            range(Some(reducing(&[(sum, Add)])), 0, size(2100), |i, _| {
                let is_chosen = mask.at(i).is(Gt, 50) & i.is(Lt, size(length));
                when(is_chosen, || sum.set(sum.get() + a.at(i)));
            });
            out.set(0, sum.get());
        });
    }
}

#[test]
fn a_flat_loop_is_the_nest_that_it_stands_for() {
    for (count, wanted) in [(70 * 45, "transpose"), (70 * 45 - 1, "map")] {
        agrees(wanted, || {
            let (a, out, n) = (input(F32, 70 * 45), output(F32, 70 * 45), size(45));
            shared(1, size(count), |t| out.set(t, a.at(t % n * 70 + t / n)));
        });
    }
    agrees("stencil", || {
        let (u, out, n) = (input(U32, 8000), output(U32, 8000), size(20));
        shared(1, size(8000), |t| {
            let [i, j, k] = [t / (n * n), t / n % n, t % n];
            let is_inside = i.is(Gt, 0) & j.is(Lt, n - 1) & k.is(Gt, 0);
            when(is_inside, || {
                out.set(t, u.at(t - n * n) + u.at(t + n) * u.at(t - 1))
            });
        });
    });
}

#[test]
fn rows_of_any_width_and_triangles_are_tiled() {
    for shape @ [rows, columns] in [[70, 36], [67, 37], [300, 3], [2, 2100]] {
        agrees("map", || {
            let (a, bias, out) = (
                input(U32, rows * columns),
                input(U32, columns),
                output(U32, rows * columns),
            );
            let n = size(columns);
            grid(shape, |i, j| {
                out.set(i * n + j, a.at(i * n + j) * bias.at(j))
            });
        });
    }
    agrees("map", || {
        let (a, out, n) = (input(U32, 4900), output(U32, 4900), size(70));
        shared(2, n, |i| {
            range(None, i, n, |j, _| out.add(i * n + j, a.at(i * n + j)))
        });
    });
}

#[test]
fn reductions_and_limited_teams_take_many_tiles() {
    let mut case = case(|| {
        let (a, out) = (input(U16, 30_011), output(U64, 1));
        let sum = local(out.at(0));
        range(Some(reducing(&[(sum, Add)])), 5, size(30_011), |i, _| {
            sum.set(sum.get() + a.at(i).to(U64) * i);
        });
        out.set(0, sum.get());
    });
    for teams in [None, Some(3)] {
        case.limits.num_teams = teams;
        agrees_on(&case, tiny_gpu(None), "reduction schedule: a team takes");
    }
}

#[test]
fn the_first_fault_wins_among_lanes() {
    agrees("map", || {
        let (a, table, out) = (input(U32, 2000), input(U32, 97), output(U32, 2000));
        shared(1, size(2000), |i| out.set(i, table.at(a.at(i))));
    });
    agrees("map", || {
        let (a, out) = (input(U32, 2003), output(U32, 2100));
        grid([3, 700], |i, j| out.set(i * 700 + j, a.at(i * 700 + j)));
    });
}

type Neighbour = fn(V, i32, V) -> V;

#[test]
fn stencils_have_any_boundary() {
    let clamped: Neighbour = |at, by, n| {
        (at.to(I64) + by)
            .apply(Max, 0)
            .apply(Min, n.to(I64) - 1)
            .to(U64)
    };
    let periodic: Neighbour = |at, by, n| (at + n + by) % n;
    for (scalar, rows, columns) in [(F32, 41, 37), (U8, 43, 128)] {
        for near in [clamped, periodic] {
            agrees("stencil", || {
                let (u, out) = (
                    input(scalar, rows * columns),
                    output(scalar, rows * columns),
                );
                let (m, n) = (size(rows), size(columns));
                grid([rows, columns], |i, j| {
                    let at = |di, dj| u.at(near(i, di, m) * n + near(j, dj, n));
                    out.set(
                        i * n + j,
                        at(-2, 0) + at(1, 0) - at(0, -1) * at(0, 2) + at(0, 0),
                    );
                });
            });
        }
    }
    agrees("stencil", || {
        let (u, out, flux, n) = (
            input(F32, 1600),
            output(F32, 1600),
            output(F32, 1600),
            size(40),
        );
        shared(2, n, |i| {
            range(None, 0, n, |j, label| {
                let at = i * n + j;
                let is_edge = i.is(Eq, 0) | j.is(Eq, 0) | i.is(Ge, n - 1) | j.is(Ge, n - 1);
                when(is_edge, || {
                    out.set(at, u.at(at));
                    push(Statement::Continue(label));
                });
                out.set(at, u.at(at - n) + u.at(at + n) + u.at(at - 1));
                flux.set(at, u.at(at + 1) - u.at(at));
            });
        });
    });
}

#[test]
fn convolutions_and_volumes_keep_the_serial_bits() {
    agrees("stencil", || {
        let (image, weights, out) = (input(F32, 45 * 39), input(F32, 9), output(F32, 45 * 39));
        let (n, k) = (size(39), size(3));
        grid([43, 37], |y, x| {
            let sum = local(number(F32, 0));
            each(k, |dy| {
                range(None, 0, k, |dx, label| {
                    when(weights.at(dy * k + dx).is(Lt, 0), || {
                        push(Statement::Break(label))
                    });
                    sum.set(sum.get() + weights.at(dy * k + dx) * image.at((y + dy) * n + x + dx));
                });
            });
            out.set((y + 1) * n + x + 1, sum.get());
        });
    });
    agrees("stencil", || {
        let (u, out, n) = (
            input(F64, 19 * 19 * 19),
            output(F64, 19 * 19 * 19),
            size(19),
        );
        range(Some(directive(3)), 1, n - 1, |i, _| {
            range(None, 1, n - 1, |j, _| {
                range(None, 1, n - 1, |k, _| {
                    let at = (i * n + j) * n + k;
                    out.set(
                        at,
                        u.at(at - n * n) + u.at(at + n * n) - u.at(at - n) * u.at(at + n)
                            + u.at(at + 1),
                    );
                });
            });
        });
    });
}

#[test]
fn permutations_go_through_local_memory() {
    for (scalar, [rows, columns]) in [(F32, [70, 45]), (F64, [12, 270]), (U32, [290, 9])] {
        agrees("transpose", || {
            let (a, b, out) = (
                input(scalar, rows * columns),
                input(scalar, rows * columns),
                output(scalar, rows * columns),
            );
            let (m, n) = (size(rows), size(columns));
            grid([rows, columns], |i, j| {
                out.add(j * m + i, a.at(i * n + j) * b.at(j * m + i))
            });
        });
    }
    let mut case = case(|| {
        let (a, out, n) = (input(U32, 3 * 1600), output(U32, 3 * 1600), size(40));
        shared(3, n, |i| {
            each(size(3), |batch| {
                each(i + 1, |j| {
                    out.set((j * 3 + batch) * n + i, a.at((batch * n + i) * n + j))
                })
            });
        });
    });
    for teams in [None, Some(2)] {
        case.limits.num_teams = teams;
        agrees_on(&case, tiny_gpu(None), "transpose");
    }
}

#[test]
fn histograms_count_in_local_memory() {
    for (scalar, op, bins) in [
        (U32, AtomicOp::Add, 100),
        (I32, AtomicOp::Min, 100),
        (F32, AtomicOp::Add, 100),
        (U32, AtomicOp::Add, 99),
    ] {
        let mut case = case(|| {
            let (keys, out) = (input(U8, 5003), output(scalar, bins));
            shared(1, size(5003), |i| {
                let (index, value) = (out.checked(keys.at(i)), (i & 3).to(scalar).0);
                let memory = out.memory;
                with(|builder| {
                    builder.compute(
                        scalar,
                        Operation::Atomic {
                            op,
                            memory,
                            index,
                            value,
                        },
                    )
                });
            });
        });
        // Small whole numbers have the same sum in any order.
        case.buffers[1].fill(0);
        case.region.kernel.fp_model = FpModel::Fast;
        agrees_on(&case, tiny_gpu(None), "histogram schedule: a team takes");
    }
}

#[test]
fn sums_along_either_axis_are_shared_at_any_shape() {
    for [rows, columns] in [
        [37, 20],
        [9, 100],
        [5, 333],
        [2, 9001],
        [700, 18],
        [3, 4100],
    ] {
        for is_transposed in [false, true] {
            rows_agree("row schedule", || {
                let (a, x, y) = (
                    input(U32, rows * columns),
                    input(U32, columns),
                    output(U32, rows),
                );
                let (m, n) = (size(rows), size(columns));
                shared(1, m, |i| {
                    let at = |j: V| if is_transposed { j * m + i } else { i * n + j };
                    let old = y.at(i);
                    y.set(i, total(U32, n, |j| a.at(at(j)) * x.at(j)) * 2 + old);
                });
            });
        }
    }
}

#[test]
fn a_sum_may_be_in_memory_or_around_the_parallel_loop() {
    for [rows, columns] in [[21, 50], [2, 3001]] {
        rows_agree("row schedule", || {
            let (a, y, n) = (input(I64, rows * columns), output(I64, rows), size(columns));
            shared(1, size(rows), |i| {
                y.set(i, 7);
                each(n, |j| y.add(i, a.at(i * n + j)));
                y.set(i, y.at(i) * 3);
            });
        });
        rows_agree("row schedule", || {
            let (a, y, m) = (input(U32, rows * columns), output(U32, rows), size(rows));
            grid([columns, rows], |j, i| {
                y.set(i, y.at(i).apply(Max, a.at(j * m + i) + j.to(U32)))
            });
        });
    }
}

#[test]
fn rows_may_be_triangular_nested_or_reduced() {
    rows_agree("row schedule", || {
        let (a, y, n) = (input(U32, 4900), output(U32, 70), size(70));
        shared(1, n, |i| {
            let (sum, mask) = (local(number(U32, 0)), local(number(U32, 5)));
            range(None, i + 1, n, |j, label| {
                let x = a.at(i * n + j);
                when(x.is(Lt, 20), || push(Statement::Continue(label)));
                sum.set(sum.get() - x);
                mask.set(x.apply(Xor, mask.get()));
            });
            y.set(i, sum.get() + mask.get());
        });
    });
    rows_agree("row schedule", || {
        let (a, y) = (input(U32, 4 * 3 * 500), output(U32, 3));
        shared(1, size(3), |channel| {
            let sum = local(number(U32, 1));
            each(size(4), |image| {
                each(size(500), |at| {
                    sum.set(sum.get() + a.at((image * 3 + channel) * 500 + at))
                })
            });
            y.set(channel, sum.get());
        });
    });
    rows_agree("row schedule", || {
        let (a, out) = (input(U32, 35 * 40), output(U32, 1));
        let norm = local(out.at(0));
        range(Some(reducing(&[(norm, Add)])), 0, size(35), |i, _| {
            let row = total(U32, size(40), |j| a.at(i * 40 + j));
            norm.set(norm.get() + row * row);
        });
        out.set(0, norm.get());
    });
}

#[test]
fn a_row_may_take_several_passes() {
    rows_agree("row schedule", || {
        let (out, n) = (output(U32, 900), size(30));
        shared(1, n, |i| {
            let first = out.at(i * n);
            each(n, |j| out.add(i * n + j, first));
        });
    });
    rows_agree("row schedule", || {
        let (a, out, peaks, n) = (
            input(U32, 13 * 150),
            output(U32, 13 * 150),
            output(U32, 13),
            size(150),
        );
        shared(1, size(13), |i| {
            let peak = local(number(U32, 0));
            each(n, |j| peak.set(peak.get().apply(Max, a.at(i * n + j))));
            peaks.set(i, peak.get());
            let sum = total(U32, n, |j| {
                out.set(i * n + j, peaks.at(i) - a.at(i * n + j));
                out.at(i * n + j)
            });
            each(n, |j| out.add(i * n + n - 1 - j, sum * j.to(U32)));
        });
    });
}

#[test]
fn a_search_finds_the_serial_place_among_equals() {
    for (beats, columns) in [(Gt, 400), (Ge, 400), (Lt, 5000), (Le, 5000)] {
        rows_agree("row schedule", || {
            let (a, places, n) = (input(F32, 3 * columns), output(U64, 3), size(columns));
            shared(1, size(3), |i| {
                let (best, place) = (local(a.at(i * n)), local(number(U64, 0)));
                each(n, |j| {
                    when(a.at(i * n + j).is(beats, best.get()), || {
                        best.set(a.at(i * n + j));
                        place.set(j);
                    });
                });
                places.set(i, place.get());
            });
        });
    }
}

#[test]
fn a_maximum_may_be_spelt_as_a_choice() {
    for is_swapped in [false, true] {
        rows_agree("row schedule", || {
            let (a, out) = (input(I32, 1000), output(I32, 5));
            shared(1, size(5), |i| {
                let best = local(number(I32, 5000));
                each(size(200), |j| {
                    let (x, old) = (a.at(i * 200 + j) * j.to(I32), best.get());
                    let [then, otherwise] = if is_swapped { [old, x] } else { [x, old] };
                    let condition = x.is(Gt, old).0;
                    best.set(V(with(|builder| {
                        builder.select(condition, then.0, otherwise.0)
                    })));
                });
                out.set(i, best.get());
            });
        });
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

#[test]
fn an_order_that_shows_is_kept() {
    type Step = fn(Local, V, Slice, V);
    let steps: [(Scalar, Step); 5] = [
        (F32, |sum, x, _, _| sum.set(sum.get() + x)),
        (U32, |sum, x, _, _| sum.set(sum.get() * 3 + x)),
        (U32, |sum, x, _, _| sum.set(x - sum.get())),
        (U32, |sum, x, _, _| {
            when(sum.get().is(Lt, 900), || sum.set(sum.get() + x))
        }),
        (U32, |sum, x, scan, at| {
            sum.set(sum.get() + x);
            scan.set(at, sum.get());
        }),
    ];
    for (scalar, step) in steps {
        agrees("plain schedule", || {
            let (a, y, scan) = (input(scalar, 500), output(scalar, 5), output(scalar, 500));
            shared(1, size(5), |i| {
                let sum = local(number(scalar, 0));
                each(size(100), |j| {
                    step(sum, a.at(i * 100 + j), scan, i * 100 + j)
                });
                y.set(i, sum.get());
            });
        });
    }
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
