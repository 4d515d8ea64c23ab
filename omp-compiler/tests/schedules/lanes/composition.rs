//! A schedule holds with a reduction and with checks that are not proved, and says why if it doesn't.

use super::*;
use crate::suite::composition::{Keyed, NESTS, cases};

#[test]
fn every_schedule_takes_a_reduction_and_reports_the_serial_fault() {
    for (name, schedule, nest) in NESTS {
        let mut faults = Vec::new();
        for case in cases(nest, 48) {
            let launch = case.plan(&tiny_gpu(None)).unwrap();
            let context = format!("{name}: {}: {:?}", launch.explanation, launch.declined);
            assert!(launch.explanation.starts_with(schedule), "{context}");
            assert!(launch.plan.reports(), "{context}");
            agrees_on(&case, tiny_gpu(None), schedule);
            faults.push(case.serial().1.fault.is_some());
        }
        assert!(!faults[0] && faults[2], "{name}");
    }
}

#[test]
fn a_fault_in_a_flat_loop_names_its_one_index() {
    let case = cases(NESTS[1].2, 44).last().unwrap();
    let [flat, serial] =
        [tiny_gpu(None), gpu()].map(|target| crate::run(&case, target).fault.unwrap());
    assert_eq!((flat.1.len(), &flat), (1, &serial));
}

#[test]
fn teams_that_share_a_row_report_its_first_fault() {
    for case in cases(
        |k, n| {
            k.shared(1, (0, size(2)), |i| {
                let (half, sum) = (n * n / 2, local(number(U32, 0)));
                each(half, |j| {
                    sum.set(sum.get() + k.weight(i * half + half - 1 - j))
                });
                each(half, |j| k.out.set(i * half + j, k.weight(j) + sum.get()));
                k.count(sum.get());
            })
        },
        70,
    ) {
        agrees_on(&case, tiny_gpu(Some(8)), "teams share");
    }
}

#[test]
fn each_schedule_that_is_declined_says_why() {
    type Body = fn(Slice, Slice, [V; 3]);
    let bodies: [(u64, Body, &[&str]); 5] = [
        (
            80,
            |a, out, [i, j, n]| out.set(i * n + j, a.at(i * n + j)),
            &[],
        ),
        (
            9,
            |a, out, [i, j, n]| out.set(i * n + j, a.at(i * n + j) + a.at(i * n + j + n)),
            &["not run as a stencil, because it has too few iterations to fill the device"],
        ),
        (
            80,
            |a, out, [i, j, n]| {
                print("{}\n", &[i]);
                out.set(i * n + j, a.at(i * n + j) + a.at(i * n + j + n))
            },
            &[
                "not run as a stencil, because it prints",
                "not run as a map, because it prints",
            ],
        ),
        (
            80,
            |a, out, [i, j, n]| {
                when(out.at(j * n + i).is(Gt, 9), || {
                    out.set(j * n + i, a.at(i * n + j))
                })
            },
            &[
                "not run as a transpose, because it reads across its rows under a condition, or in an inner loop",
            ],
        ),
        (
            5,
            |a, out, [i, j, n]| {
                let hash = local(number(U32, 0));
                each(n * n, |k| hash.set(hash.get() * hash.get() + a.at(k)));
                out.set(i * n + j, hash.get())
            },
            &[
                "not run with several threads to a row, because its inner loop ends early, or passes on more than sums, extremes and searches",
            ],
        ),
    ];
    for (n, body, wanted) in bodies {
        let case = case(|| {
            let (a, out) = (input(U32, n * n + n), output(U32, n * n));
            grid([n, n], |i, j| body(a, out, [i, j, size(n)]));
        });
        assert_eq!(case.plan(&tiny_gpu(None)).unwrap().declined, wanted);
    }
}

#[test]
fn a_transpose_makes_each_atomic_update_once() {
    agrees("transpose", || {
        let (a, out, bins) = (input(U32, 2304), output(U32, 2304), output(U32, 40_000));
        grid([48, 48], |i, j| {
            let x = a.at(i * 48 + j);
            out.set(j * 48 + i, x);
            let operation = Operation::Atomic {
                op: AtomicOp::Add,
                memory: bins.memory,
                index: bins.checked(x * 400),
                value: x.0,
            };
            with(|builder| builder.compute(U32, operation));
        });
    });
}

#[test]
fn a_store_that_a_check_confines_stays_in_its_buffer() {
    type Place = fn(V, V) -> V;
    // A bad key moves the store out of the buffer, or onto an earlier iteration's element.
    let places: [Place; 2] = [|at, bad| at + bad * 100_000, |at, bad| at - bad * (at / 2)];
    for place in places {
        let nest = |k: &Keyed, n: V| {
            k.shared(2, (0, n - 1), |i| {
                each(n, |j| {
                    let at = i * n + j;
                    let sum = k.weight(at) + k.a.at(at) + k.a.at(at + n);
                    let at = place(at, k.keys.at(at).is(Ge, 100).to(U64));
                    k.out.add(at, sum);
                    check(k.out.at(at).is(Lt, 400), "{} is too much", &[at]);
                })
            })
        };
        for case in cases(nest, 48) {
            let run = crate::run(&case, tiny_gpu(None));
            case.agrees_in(vec![run], &["stencil"]);
        }
    }
}
