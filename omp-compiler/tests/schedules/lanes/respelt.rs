//! Searches and compactions that threads share only once they are respelt.

use super::scans::{Step, everywhere, on_gpus, own_loop, rows};
use super::*;

const ONLY_ROW: &str = "only row";
const LENGTHS: [u64; 4] = [33, 515, 4096, 9001];

/// `then` or `otherwise`, through a variable, as `&&` and `||` are lowered.
fn choose(condition: V, then: impl FnOnce() -> V, otherwise: impl FnOnce() -> V) -> V {
    let chosen = Local(with(|builder| {
        builder.kernel.variables.push(Scalar::Bool.into())
    }));
    push(Statement::Declare(chosen.0));
    push(Statement::If {
        condition: condition.0,
        then: block(|| chosen.set(then())),
        otherwise: block(|| chosen.set(otherwise())),
    });
    chosen.get()
}

fn boolean(value: bool) -> V {
    V(with(|builder| builder.boolean(value)))
}

/// The region's loop keeps only a place, which starts at `first`.
fn least_place(length: u64, first: u64) -> Case {
    case(|| {
        let (a, out, place) = (input(U32, length), output(U64, 1), local(size(first)));
        shared(1, size(length), |i| {
            let (new, old) = (a.at(i) % 53, a.at(place.get()) % 53);
            when(new.is(Le, old), || place.set(i));
        });
        out.set(0, place.get());
    })
}

#[test]
fn a_search_may_keep_only_its_place() {
    for length in LENGTHS {
        // The last is out of bounds.
        for first in [0, length - 1, length] {
            everywhere(&least_place(length, first), ONLY_ROW);
        }
    }
    for [m, n] in [[37, 64], [5, 333], [2, 2052]] {
        let case = case(|| {
            let (a, out, n) = (input(U32, m * n), output(U64, m), size(n));
            shared(1, size(m), |i| {
                let place = local(number(U64, 0));
                range(None, 1, n, |j, _| {
                    when(a.at(i * n + j).is(Gt, a.at(i * n + place.get())), || {
                        place.set(j)
                    });
                });
                out.set(i, place.get());
            });
        });
        on_gpus(&case, "share the inner loop");
    }
}

#[test]
fn a_place_that_anything_else_reads_stays_in_order() {
    let case = case(|| {
        let (a, out, place) = (input(U32, 500), output(U32, 500), local(size(0)));
        shared(1, size(500), |i| {
            let old = a.at(place.get());
            when(a.at(i).is(Gt, old), || place.set(i));
            out.set(i, old);
        });
    });
    agrees_on(&case, tiny_gpu(None), "serial");
}

#[test]
fn a_search_may_have_a_filter() {
    let step: Step = |[a, _], at, [best, place, _]| {
        let beats = || a.at(at).is(Ge, best.get());
        when(
            choose(a.at(at).is(Lt, 77), beats, || boolean(false)),
            || {
                best.set(a.at(at));
                place.set(at.to(U32));
            },
        );
    };
    for length in LENGTHS {
        everywhere(&own_loop(length, length, step), ONLY_ROW);
    }
    rows([9, 333], "share the inner loop", step);
}

#[test]
fn a_best_value_may_be_absent_at_first() {
    // It is found at once, late, and never.
    for (length, from) in LENGTHS
        .into_iter()
        .flat_map(|n| [0, n / 2, n].map(|from| (n, from)))
    {
        for is_running in [false, true] {
            let case = case(|| {
                let (a, out, from) = (input(F32, length), output(U64, length), size(from));
                let [tag, best, place] = [U8, F32, U64].map(|own| local(number(own, 0)));
                shared(1, size(length), |i| {
                    when(i.is(Ge, from), || {
                        let beats = || a.at(i).is(Lt, best.get());
                        when(choose(tag.get().is(Eq, 1), beats, || boolean(true)), || {
                            tag.set(number(U8, 1));
                            best.set(a.at(i));
                            place.set(i);
                        });
                    });
                    if is_running {
                        out.set(i, place.get());
                    }
                });
                out.set(0, place.get() * 2 + tag.get().to(U64));
            });
            everywhere(&case, ONLY_ROW);
        }
    }
}

#[test]
fn a_search_may_take_two_loops() {
    for ([m, n], is_triangle) in [
        ([3, 700], false),
        ([67, 19], false),
        ([40, 5], false),
        ([70, 70], true),
    ] {
        // The second faults in the last row.
        for length in [m * n, m * n - n + 2] {
            let case = case(|| {
                let (a, out, n) = (input(U32, length), output(U64, 2), size(n));
                let [best, row, column] = [U32, U64, U64].map(|own| local(number(own, 0)));
                shared(1, size(m), |i| {
                    range(None, 1, if is_triangle { i } else { n }, |j, _| {
                        when(a.at(i * n + j).is(Ge, best.get()), || {
                            best.set(a.at(i * n + j));
                            row.set(i);
                            column.set(j);
                        });
                    });
                });
                out.set(0, row.get());
                out.set(1, column.get());
            });
            everywhere(&case, ONLY_ROW);
        }
    }
}

#[test]
fn a_count_may_add_a_bool() {
    let steps: [Step; 2] = [
        |[a, out], i, [kept, ..]| {
            out.set(kept.get(), a.at(i) + 1);
            kept.set(kept.get() + a.at(i).is(Gt, 40).to(U32));
        },
        |[a, out], i, [kept, ..]| {
            let keeps = a.at(i).is(Gt, 40);
            when(keeps, || out.set(kept.get(), a.at(i)));
            kept.set(kept.get() + keeps.to(U32));
        },
    ];
    // Neighbouring lengths end with kept and with dropped elements, and a short output faults.
    for (length, room) in [
        (33, 40),
        (34, 40),
        (35, 40),
        (4096, 4096),
        (9001, 9001),
        (9001, 3000),
    ] {
        for step in steps {
            everywhere(&own_loop(length, room, step), ONLY_ROW);
        }
    }
}
