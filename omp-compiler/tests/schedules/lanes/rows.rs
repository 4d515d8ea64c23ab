//! Inner loops that several threads share.

use super::*;

/// With and without shuffles.
#[track_caller]
fn rows_agree(schedule: &str, write: impl FnOnce()) {
    let case = case(write);
    for sub_group_size in [None, Some(8)] {
        agrees_on(&case, tiny_gpu(sub_group_size), schedule);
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
fn an_order_that_shows_is_kept() {
    type Step = fn(Local, V, Slice, V);
    let steps: [(Scalar, Step); 5] = [
        (F32, |sum, x, _, _| sum.set(sum.get() + x)),
        (U32, |sum, x, _, _| sum.set(sum.get() * 3 + x)),
        (U32, |sum, x, _, _| sum.set(x - sum.get())),
        (U32, |sum, x, _, _| {
            when(sum.get().is(Lt, 900), || sum.set(sum.get() + x))
        }),
        (F32, |sum, x, scan, at| {
            sum.set(sum.get() + x);
            scan.set(at, sum.get());
        }),
    ];
    for (scalar, step) in steps {
        agrees("strip schedule", || {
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

#[test]
fn few_long_rows_take_a_kernel_for_each_pass() {
    for is_transposed in [false, true] {
        rows_agree("teams share", || {
            let (a, out, peaks) = (input(U32, 8402), output(U32, 8402), output(U32, 2));
            let n = size(4201);
            shared(1, size(2), |i| {
                let at = |j: V| if is_transposed { j * 2 + i } else { i * n + j };
                let (peak, place) = (local(number(U32, 7)), local(number(U32, 0)));
                each(n, |j| {
                    let x = a.at(at(j));
                    when(x.is(Gt, peak.get()), || {
                        peak.set(x);
                        place.set(j.to(U32));
                    });
                });
                peaks.set(i, peak.get());
                let sum = total(U32, n, |j| {
                    let below = peak.get() - a.at(at(j));
                    out.add(at(j), below);
                    below
                });
                each(n, |j| out.add(at(n - 1 - j), sum + place.get()));
            });
        });
    }
}

/// Rows with bounds, columns and divisors from memory. `spoil` may change those three.
fn sparse_rows(is_in_memory: bool, spoil: impl FnOnce([&mut [u32]; 3])) -> Case {
    let mut case = case(|| {
        let (starts, columns, divisors) = (input(U32, 12), input(U32, 700), input(U32, 700));
        let (x, y) = (input(U32, 100), output(U32, 11));
        shared(1, size(11), |i| {
            let sum = local(number(U32, 5));
            y.set(i, 1);
            range(
                None,
                starts.at(i).to(U64),
                starts.at(i + 1).to(U64),
                |at, _| {
                    let (element, by) = (x.at(columns.at(at)), divisors.at(at));
                    check(by.is(Gt, 0), "entry {} divides by zero", &[at]);
                    match is_in_memory {
                        true => y.add(i, element / by),
                        false => sum.set(sum.get() + element / by),
                    }
                },
            );
            y.add(i, sum.get());
        });
    });
    let mut starts = [0, 0, 3, 90, 91, 300, 290, 330, 400, 555, 600, 700];
    let mut columns = Vec::from_iter((0..700).map(|at| at * 7 % 100));
    let mut divisors = Vec::from_iter((0..700).map(|at| at % 5 + 1));
    spoil([&mut starts, &mut columns, &mut divisors]);
    for (buffer, words) in case
        .buffers
        .iter_mut()
        .zip([&starts[..], &columns, &divisors])
    {
        *buffer = words.iter().flat_map(|word| word.to_le_bytes()).collect();
    }
    case
}

#[test]
fn sparse_rows_are_shared_and_report_the_serial_fault() {
    let spoilers: [fn([&mut [u32]; 3]); 5] = [
        |_| {},
        |[_, columns, _]| (columns[170], columns[165], columns[500]) = (100, 4000, 101),
        |[_, columns, divisors]| (divisors[97], columns[98]) = (0, 100),
        |[starts, ..]| starts[9] = u32::MAX,
        |[starts, ..]| starts[11] = 701,
    ];
    for (nth, spoil) in spoilers.into_iter().enumerate() {
        for is_in_memory in [false, true] {
            let case = sparse_rows(is_in_memory, spoil);
            assert_eq!(case.serial().1.fault.is_some(), nth > 0);
            for sub_group_size in [None, Some(8)] {
                agrees_on(&case, tiny_gpu(sub_group_size), "row schedule");
            }
        }
    }
}

#[test]
fn short_sparse_rows_take_a_thread_each() {
    // The second has a column out of bounds.
    for width in [100, 97] {
        let mut case = case(|| {
            let (starts, columns, a) = (input(U32, 71), input(U32, 350), input(F32, 350));
            let (x, y, places) = (input(U32, width), output(U32, 70), output(U64, 70));
            shared(1, size(70), |i| {
                let (sum, best) = (local(number(U32, 1)), local(number(F32, -9)));
                let (place, [start, end]) = (
                    local(number(U64, 0)),
                    [i, i + 1].map(|own| starts.at(own).to(U64)),
                );
                range(None, start, end, |at, _| {
                    sum.set(sum.get() + x.at(columns.at(at)));
                    when(a.at(at).is(Ge, best.get()), || {
                        best.set(a.at(at));
                        place.set(at);
                    });
                });
                y.set(i, sum.get());
                places.set(i, place.get());
            });
        });
        let starts = (0..71u32).map(|row| (5 * row + row * row % 9).min(350));
        case.buffers[0] = starts.flat_map(u32::to_le_bytes).collect();
        assert_eq!(case.serial().1.fault.is_some(), width < 100);
        agrees_on(&case, tiny_gpu(Some(8)), "a thread runs the inner loops");
    }
}

#[test]
fn a_row_that_ends_with_its_stores_takes_no_kernel_after_them() {
    for has_tail in [false, true] {
        let case = case(|| {
            let (a, out, sums) = (input(U32, 3 * 6150), output(U32, 3 * 6150), output(U32, 3));
            let (m, n) = (size(6150), size(3));
            shared(1, n, |j| {
                let sum = total(U32, m, |i| a.at(i * n + j));
                each(m, |i| out.set(i * n + j, a.at(i * n + j) - sum));
                if has_tail {
                    sums.set(j, sum);
                }
            });
        });
        agrees_on(&case, tiny_gpu(Some(8)), "teams share");
        let launch = case.plan(&tiny_gpu(Some(8))).unwrap();
        assert_eq!(launch.program.launches().count(), 3 + usize::from(has_tail));
    }
}

#[test]
fn a_long_row_that_is_read_again_gets_a_larger_team() {
    let case = case(|| {
        let (a, out, n) = (input(U32, 3 * 6150), output(U32, 3 * 6150), size(6150));
        shared(1, size(3), |i| {
            let sum = total(U32, n, |j| a.at(i * n + j));
            each(n, |j| out.set(i * n + j, a.at(i * n + j) + sum));
        });
    });
    let target = gpu().with(|it| (it.compute_units, it.max_group_size) = (1, 1024));
    agrees_on(&case, target, "512 threads share");
}

#[test]
fn a_constant_loop_over_a_private_array_is_unrolled() {
    let case = crate::suite::plain::through_private_array();
    agrees_on(&case, tiny_gpu(Some(8)), "map schedule");
}
