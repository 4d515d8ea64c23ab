//! Loops that use their running values.

use omp_compiler::ir::Constant;
use omp_compiler::{Language, Vendor};

use super::*;

const SCANNED: &str = "scan";

/// Without shuffles, with them, and with teams that may wait for each other too.
fn gpus() -> [Target; 3] {
    let waiting = tiny_gpu(Some(8)).with(|it| it.vendor = Vendor::Nvidia { capability: (9, 0) });
    [tiny_gpu(None), tiny_gpu(Some(8)), waiting]
}

#[track_caller]
pub(super) fn on_gpus(case: &Case, schedule: &str) {
    gpus()
        .into_iter()
        .for_each(|target| agrees_on(case, target, schedule));
}

#[track_caller]
pub(super) fn everywhere(case: &Case, schedule: &str) {
    on_gpus(case, schedule);
    agrees_on(case, Target::example_cpu(Language::SpirV), schedule);
}

fn fill(case: &mut Case, buffer: usize, scalar: Scalar, value: impl Fn(usize) -> f64) {
    for (at, bytes) in case.buffers[buffer]
        .chunks_mut(scalar.bytes() as usize)
        .enumerate()
    {
        let bits = Constant::from_float(scalar, value(at)).bits();
        bytes.copy_from_slice(&bits.to_le_bytes()[..bytes.len()]);
    }
}

/// It gets the input, the output, the element's index, and variables that start as 7.
pub(super) type Step = fn([Slice; 2], V, [Local; 3]);

/// The loop runs along each row of a matrix, or down each column.
fn lines(scalar: Scalar, [m, n]: [u64; 2], is_across: bool, step: Step) -> Case {
    case(|| {
        let (a, out, ends) = (
            input(scalar, m * n),
            output(scalar, m * n),
            output(scalar, m),
        );
        let (m, n) = (size(m), size(n));
        shared(1, m, |i| {
            let totals = [(); 3].map(|()| local(number(scalar, 7)));
            each(n, |j| {
                step(
                    [a, out],
                    if is_across { j * m + i } else { i * n + j },
                    totals,
                )
            });
            ends.set(i, totals[0].get() + totals[1].get() + totals[2].get());
        });
    })
}

pub(super) fn rows(shape: [u64; 2], schedule: &str, step: Step) {
    on_gpus(&lines(U32, shape, false, step), schedule);
}

const PREFIX_SUM: Step = |[a, out], at, [sum, ..]| {
    sum.set(sum.get() + a.at(at));
    out.set(at, sum.get());
};

#[test]
fn prefix_sums_are_shared_at_any_shape() {
    for shape in [[37, 64], [9, 100], [5, 333], [2, 2052], [70, 67], [3, 1024]] {
        rows(shape, SCANNED, PREFIX_SUM);
        rows(shape, SCANNED, |[a, out], at, [sum, most, _]| {
            out.set(at, sum.get() * most.get());
            when(a.at(at).is(Gt, 30), || sum.set(sum.get() - a.at(at)));
            most.set(most.get().apply(Max, a.at(at) + at.to(U32)));
        });
    }
}

#[test]
fn few_rows_or_columns_are_shared_among_teams() {
    rows([2, 4700], "teams share", PREFIX_SUM);
    on_gpus(&lines(U32, [3, 1500], true, PREFIX_SUM), "teams share");
    on_gpus(&lines(U32, [29, 259], true, PREFIX_SUM), SCANNED);
}

#[test]
fn a_scan_may_be_in_place() {
    for (shape, is_across) in [([5, 300], false), ([1, 5001], false), ([19, 300], true)] {
        let case = lines(U32, shape, is_across, |[_, out], at, [sum, ..]| {
            sum.set(sum.get() + out.at(at) + 1);
            out.set(at, sum.get());
        });
        on_gpus(&case, SCANNED);
    }
}

#[test]
fn a_running_extreme_keeps_the_serial_choice_among_equals() {
    let steps: [Step; 2] = [
        |[a, out], at, [best, place, _]| {
            when(a.at(at).is(Gt, best.get()), || {
                best.set(a.at(at));
                place.set(at.to(U32));
            });
            out.set(at, place.get());
        },
        |[a, out], at, [best, place, _]| {
            out.set(at, place.get() + best.get());
            when(a.at(at).is(Le, best.get()), || {
                best.set(a.at(at));
                place.set(at.to(U32));
            });
        },
    ];
    for step in steps {
        rows([9, 333], SCANNED, step);
        rows([1, 4700], "teams share", step);
    }
}

/// Each is exact on whole floats too, since no coefficient is over 1.
const LINEAR: [Step; 4] = [
    |[a, out], at, [y, ..]| {
        y.set(a.at(at).apply(Min, 1).apply(Max, 0) * y.get() + a.at(at) + 3);
        out.set(at, y.get());
    },
    |[a, out], at, [sum, ..]| {
        when(a.at(at).is(Eq, 2), || sum.set(a.at(at)));
        sum.set(sum.get() + a.at(at) * a.at(at));
        out.set(at, sum.get());
    },
    |[a, out], at, [x1, y1, y2]| {
        let y = a.at(at) + x1.get() * 2 + y1.get() - y2.get();
        out.set(at, y);
        y2.set(y1.get());
        y1.set(y);
        x1.set(a.at(at));
    },
    |[a, out], at, [x1, x2, last]| {
        out.set(at, x1.get() + x2.get() * last.get());
        x2.set(x1.get());
        x1.set(a.at(at));
        when(a.at(at).is(Gt, 1), || last.set(a.at(at)));
    },
];

#[test]
fn linear_recurrences_are_scanned_where_rows_are_few() {
    for step in LINEAR {
        for (shape, is_across) in [
            ([15, 261], false),
            ([3, 700], false),
            ([1, 4700], false),
            ([11, 261], true),
            ([2, 2100], true),
        ] {
            on_gpus(&lines(U32, shape, is_across, step), SCANNED);
            on_gpus(&lines(F32, shape, is_across, step).reordered(), SCANNED);
        }
        agrees_on(
            &lines(U64, [130, 256], false, step),
            tiny_gpu(None),
            "threads share 1 loop",
        );
    }
    rows([3, 700], SCANNED, |[a, out], at, [sum, twice, hash]| {
        sum.set(sum.get() + a.at(at));
        twice.set(twice.get() + sum.get());
        hash.set(hash.get() * 31 + twice.get());
        out.set(at, hash.get());
    });
}

#[test]
fn floats_keep_their_bits_where_they_must() {
    on_gpus(
        &lines(F32, [3, 700], false, LINEAR[0]),
        "threads share 1 loop",
    );
    on_gpus(&lines(F32, [3, 700], false, LINEAR[3]), SCANNED);
    let mut kahan = lines(F32, [3, 700], false, |[a, out], at, [sum, lost, _]| {
        let (term, old) = (a.at(at) - lost.get(), sum.get());
        sum.set(old + term);
        lost.set(sum.get() - old - term);
        out.set(at, sum.get());
    });
    kahan.region.kernel.fp_model = FpModel::Standard;
    on_gpus(&kahan, "threads share 1 loop");
}

#[test]
fn products_that_leave_the_range_of_floats_do_not_change_a_result() {
    // The state stays 7 while the products overflow.
    let fixed: Step = |[a, out], at, [y, ..]| {
        y.set(a.at(at) * y.get() - (a.at(at) - 1) * 7);
        out.set(at, y.get());
    };
    let product: Step = |[a, out], at, [y, ..]| {
        y.set(a.at(at) * y.get());
        out.set(at, y.get());
    };
    type Input = fn(usize) -> f64;
    let inputs: [(Step, Input); 4] = [
        (fixed, |_| 4.0),
        // It rises slowly, falls by more than a float can hold, and comes back.
        (product, |at| match at % 4700 {
            ..1600 if at % 16 == 0 => 2.0,
            2050..2058 => 2f64.powi(-25),
            2400..4000 if at % 16 == 0 => 2.0,
            _ => 1.0,
        }),
        (product, |at| if at == 900 { f64::INFINITY } else { 1.0 }),
        (LINEAR[1], |at| [f64::INFINITY, 1.0, 2.0][(at % 900).min(2)]),
    ];
    for (step, input) in inputs {
        for (shape, is_across) in [([1, 4700], false), ([17, 300], false), ([5, 940], true)] {
            let mut case = lines(F32, shape, is_across, step).reordered();
            fill(&mut case, 0, F32, input);
            on_gpus(&case, SCANNED);
        }
    }
}

#[test]
fn a_total_that_decides_its_own_terms_keeps_its_order() {
    let steps: [Step; 4] = [
        |[a, out], at, [sum, ..]| {
            when(sum.get().is(Lt, 900), || sum.set(sum.get() + a.at(at)));
            out.set(at, sum.get());
        },
        |[a, out], at, [sum, ..]| {
            out.set(at, sum.get() % 5 + a.at(at));
            sum.set(sum.get() + out.at(at));
        },
        |[a, out], at, [sum, other, _]| {
            sum.set(sum.get() * other.get() + a.at(at));
            other.set(other.get() + a.at(at));
            out.set(at, sum.get());
        },
        |[a, out], at, [sum, most, _]| {
            sum.set(sum.get() + a.at(at));
            most.set(most.get().apply(Max, sum.get()));
            out.set(at, most.get());
        },
    ];
    for step in steps {
        rows([7, 300], "threads share 1 loop", step);
    }
}

#[test]
pub(super) fn rows_may_differ_in_length_and_have_other_loops() {
    let case = case(|| {
        let (a, out, n) = (input(U32, 150 * 150), output(U32, 150 * 150), size(150));
        shared(1, size(150), |i| {
            let (whole, sum) = (total(U32, n, |j| a.at(i * n + j)), local(number(U32, 0)));
            each(i, |j| {
                sum.set(sum.get() + a.at(i * n + j));
                out.set(i * n + j, whole - sum.get());
            });
        });
    });
    on_gpus(&case, SCANNED);
}

#[test]
fn teams_share_a_scan_between_other_loops() {
    let case = case(|| {
        let (a, out, ends, n) = (
            input(U32, 9002),
            output(U32, 9002),
            output(U32, 2),
            size(4501),
        );
        shared(1, size(2), |i| {
            let (whole, sum) = (total(U32, n, |j| a.at(i * n + j)), local(number(U32, 0)));
            each(n, |j| {
                sum.set(sum.get() + a.at(i * n + j));
                out.set(i * n + j, whole - sum.get());
            });
            let last = sum.get();
            ends.set(i, total(U32, n, |j| out.at(i * n + j) * last));
        });
    });
    on_gpus(&case, "teams share");
}

/// A sweep forwards whose pivots are the same in every row, and one backwards, both through memory.
#[test]
fn a_recurrence_may_go_through_memory() {
    for (modulus, length) in [(1000, 300), (1, 257), (7, 411)] {
        let case = case(|| {
            let [a, p, q, x] = [input, output, output, output].map(|make| make(U32, 5 * length));
            let (n, modulus) = (size(length), parameter(U32, modulus));
            shared(1, size(5), |i| {
                p.set(i * n, 3);
                range(None, 1, n, |j, _| {
                    let (at, pivot) = (i * n + j, p.at(i * n + j - 1));
                    p.set(at, (pivot * pivot + 1) % modulus);
                    q.set(at, a.at(at) - pivot * q.at(at - 1));
                });
                each(n - 2, |back| {
                    let at = i * n + n - 3 - back;
                    x.set(at, p.at(at) * x.at(at + 1) + q.at(at) - x.at(at + 2));
                });
            });
        });
        agrees_on(&case, tiny_gpu(None), "in variables");
        agrees_on(&case, tiny_gpu(Some(8)), SCANNED);
    }
}

/// The region's own loop, with variables from outside it.
pub(super) fn own_loop(
    length: u64,
    room: u64,
    step: impl FnOnce([Slice; 2], V, [Local; 3]),
) -> Case {
    case(|| {
        let (a, out, ends) = (input(U32, length), output(U32, room), output(U32, 3));
        let variables = [3, 0, 5].map(|own| local(number(U32, own)));
        shared(1, size(length), |i| step([a, out], i, variables));
        (0..)
            .zip(variables)
            .for_each(|(at, own)| ends.set(at, own.get()));
    })
}

const KEEP_LARGE: Step = |[a, out], i, [kept, ..]| {
    when(a.at(i).is(Gt, 40), || {
        out.set(kept.get(), a.at(i));
        kept.set(kept.get() + 1);
    });
};

#[test]
fn the_loop_of_a_region_may_carry_variables() {
    let search: Step = |[a, _], i, [best, place, _]| {
        when(a.at(i).is(Ge, best.get()), || {
            best.set(a.at(i));
            place.set(i.to(U32));
        });
    };
    for length in [32, 515, 4096, 17_011] {
        for step in [PREFIX_SUM, KEEP_LARGE, search, LINEAR[0]] {
            let case = own_loop(length, length, step);
            everywhere(&case, "only row");
            assert_eq!(case.plan(&gpu()).unwrap().warnings, [""; 0]);
        }
    }
}

#[test]
fn a_window_of_teams_hands_on_its_total() {
    let [.., waiting] = gpus();
    let case = own_loop(40_003, 40_003, KEEP_LARGE);
    let launch = case.plan(&waiting).unwrap();
    let groups = Vec::from_iter(launch.program.launches().map(|own| own.1.groups[0]));
    assert!(matches!(groups[..], [parts, 1] if parts > 64), "{groups:?}");
    agrees_on(&case, waiting, SCANNED);
}

#[test]
fn a_scan_has_the_first_fault_of_the_serial_loop() {
    for room in [9, 3000, 5310] {
        everywhere(&own_loop(9001, room, KEEP_LARGE), SCANNED);
    }
    for limit in [100, 200_000, 446_000, 1 << 30] {
        let case = own_loop(9001, 9001, |[a, out], i, [total, ..]| {
            total.set(total.get() + a.at(a.at(i) * 90));
            check(total.get().is(Lt, limit), "{} at {}", &[total.get(), i]);
            out.set(i, total.get());
        });
        everywhere(&case, SCANNED);
    }
    let mut gather = own_loop(9001, 9001, |[a, out], i, [total, ..]| {
        total.set(total.get() + a.at(a.at(i)));
        out.set(i, total.get());
    });
    fill(&mut gather, 0, U32, |at| {
        if at % 4000 == 3999 {
            9000.0 + at as f64
        } else {
            5.0
        }
    });
    everywhere(&gather, SCANNED);
}

/// Each row keeps its even numbers, as pairs, from a place that a buffer gives.
fn chunks(starts: impl Fn(usize) -> usize) -> Case {
    let mut case = case(|| {
        let (a, offsets, out) = (input(U32, 9 * 100), input(U32, 9), output(U32, 1000));
        shared(1, size(9), |chunk| {
            let at = local(offsets.at(chunk).to(U64));
            each(size(100), |j| {
                let value = a.at(chunk * 100 + j);
                when((value % 2).is(Eq, 0), || {
                    out.set(at.get() * 2, value);
                    out.set(at.get() * 2 + 1, j.to(U32));
                    at.set(at.get() + 1);
                });
            });
        });
    });
    // Each has 50, but for one that has none.
    fill(&mut case, 0, U32, |at| {
        if at / 100 == 4 { 1.0 } else { at as f64 }
    });
    fill(&mut case, 1, U32, |at| starts(at) as f64);
    case
}

#[test]
pub(super) fn rows_that_fill_ranges_claim_those() {
    let ascending = chunks(|at| 50 * at);
    on_gpus(&ascending, SCANNED);
    everywhere(&ascending, "the ranges of `out`");
    everywhere(
        &chunks(|at| if at == 4 { 1 << 31 } else { at * 4 % 9 * 50 }),
        "the ranges",
    );
    everywhere(&chunks(|at| 60 * at), "the ranges");
    for (case, rivals) in [
        (
            chunks(|at| 50 * at - usize::from(at == 7)),
            "iterations 6 and 7",
        ),
        (
            chunks(|at| if at == 8 { 50 } else { 50 * at }),
            "iterations 1 and 8",
        ),
    ] {
        for target in gpus() {
            let (message, _) = crate::run(&case, target).fault.expect("two ranges overlap");
            assert!(
                message.starts_with("data race on `out`") && message.contains(rivals),
                "{message}"
            );
        }
    }
}

#[test]
fn a_running_index_that_may_store_twice_keeps_its_order() {
    let steps: [Step; 3] = [
        |[a, out], i, [kept, ..]| {
            out.set(kept.get(), a.at(i));
            kept.set(kept.get() + a.at(i) % 2);
        },
        |[a, out], i, [kept, ..]| {
            out.set(kept.get(), a.at(i));
            out.set(kept.get() + 1, i.to(U32));
            kept.set(kept.get() + 1);
        },
        |[a, out], i, [kept, ..]| {
            out.set(kept.get().to(U8), a.at(i));
            kept.set(kept.get() + 1);
        },
    ];
    for step in steps {
        everywhere(&own_loop(900, 1000, step), "serial");
    }
}
