//! Inner loops that use their running totals.

use super::*;

const SCANNED: &str = "scan";

/// `step` gets the input, the output, the element's index, and two variables that start as 7.
fn rows(shape: [u64; 2], schedule: &str, step: impl Fn([Slice; 2], V, [Local; 2])) {
    let case = case(|| {
        let [m, n] = shape;
        let (a, out, ends) = (input(U32, m * n), output(U32, m * n), output(U32, m));
        let n = size(n);
        shared(1, size(m), |i| {
            let totals = [(); 2].map(|()| local(number(U32, 7)));
            each(n, |j| step([a, out], i * n + j, totals));
            ends.set(i, totals[0].get() + totals[1].get());
        });
    });
    for sub_group_size in [None, Some(8)] {
        agrees_on(&case, tiny_gpu(sub_group_size), schedule);
    }
}

#[test]
fn prefix_sums_are_shared_at_any_shape() {
    for shape in [[37, 64], [9, 100], [5, 333], [2, 2052], [70, 67], [3, 1024]] {
        rows(shape, SCANNED, |[a, out], at, [sum, _]| {
            sum.set(sum.get() + a.at(at));
            out.set(at, sum.get());
        });
        rows(shape, SCANNED, |[a, out], at, [sum, most]| {
            out.set(at, sum.get() * most.get());
            when(a.at(at).is(Gt, 30), || sum.set(sum.get() - a.at(at)));
            most.set(most.get().apply(Max, a.at(at) + at.to(U32)));
        });
    }
}

#[test]
fn a_scan_may_be_in_place() {
    rows([5, 300], SCANNED, |[_, out], at, [sum, _]| {
        sum.set(sum.get() + out.at(at) + 1);
        out.set(at, sum.get());
    });
}

#[test]
fn a_total_that_feeds_what_the_loop_carries_keeps_its_order() {
    type Step = fn([Slice; 2], V, [Local; 2]);
    let steps: [Step; 4] = [
        |[a, out], at, [sum, twice]| {
            sum.set(sum.get() + a.at(at));
            twice.set(twice.get() + sum.get());
            out.set(at, twice.get());
        },
        |[a, out], at, [sum, _]| {
            when(sum.get().is(Lt, 900), || sum.set(sum.get() + a.at(at)));
            out.set(at, sum.get());
        },
        |[a, out], at, [sum, _]| {
            out.set(at, sum.get() % 5 + a.at(at));
            sum.set(sum.get() + out.at(at));
        },
        |[a, out], at, [sum, _]| {
            sum.set(sum.get() * 3 + a.at(at));
            out.set(at, sum.get());
        },
    ];
    for step in steps {
        rows([70, 100], "threads share 1 loop", step);
    }
}

#[test]
fn rows_may_differ_in_length_and_have_other_loops() {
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
    for sub_group_size in [None, Some(8)] {
        agrees_on(&case, tiny_gpu(sub_group_size), SCANNED);
    }
}
