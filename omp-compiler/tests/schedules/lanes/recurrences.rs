//! Spellings of an update, and lookalikes that must keep their order.

use super::*;

/// Changes a running value by a term.
type Update = fn(Local, V);

fn select(condition: V, then: V, otherwise: V) -> V {
    V(with(|builder| {
        builder.select(condition.0, then.0, otherwise.0)
    }))
}

const RECURRENCES: [Update; 5] = [
    |s, x| s.set(select(x.is(Lt, 50), s.get() + x, s.get() - 2)),
    |s, x| {
        let copy = local(s.get());
        when(x.is(Lt, 50), || copy.set(copy.get() + x));
        s.set(copy.get() + 1);
    },
    |s, x| {
        let inner = local(s.get());
        each(number(U32, 3), |k| inner.set(inner.get() + x * k));
        s.set(inner.get());
    },
    // The first assignment is lost, in any order.
    |s, x| {
        let old = s.get();
        s.set(old + 5);
        s.set(old + x);
    },
    |s, x| s.set(select(s.get().is(Lt, x), x, s.get())),
];

const LOOKALIKES: [Update; 8] = [
    |s, x| s.set(s.get() + s.get() + x),
    |s, x| s.set(x - s.get()),
    |s, x| s.set((s.get() + x) * 3),
    |s, x| s.set(select(x.is(Lt, 90), s.get() + x, x)),
    |s, x| s.set(select(s.get().is(Lt, 500), s.get() + x, s.get())),
    |s, x| {
        let copy = local(x);
        when(x.is(Lt, 90), || copy.set(s.get() + x));
        s.set(copy.get());
    },
    |s, x| {
        let old = s.get();
        s.set(old + 1);
        when(old.is(Lt, x), || s.set(x));
    },
    |s, x| when(s.get().is(Lt, x), || s.set(x + 1)),
];

#[test]
fn only_a_recurrence_lets_threads_share_a_row() {
    let each_kind = [(&RECURRENCES[..], true), (&LOOKALIKES[..], false)];
    for (updates, is_shared) in each_kind {
        for (at, update) in updates.iter().enumerate() {
            let case = case(|| {
                let (a, y, n) = (input(U32, 5 * 90), output(U32, 5), size(90));
                shared(1, size(5), |i| {
                    let state = local(number(U32, 3));
                    each(n, |j| update(state, a.at(i * n + j)));
                    y.set(i, state.get());
                });
            });
            let explanation = case.plan(&tiny_gpu(None)).unwrap().explanation;
            assert_eq!(
                explanation.contains("row"),
                is_shared,
                "{at}: {explanation}"
            );
            agrees_on(&case, tiny_gpu(None), "");
        }
    }
}

#[test]
fn only_an_update_of_one_element_becomes_atomic() {
    type Scatter = fn(Slice, V, V);
    let updates: [(Scatter, bool); 5] = [
        // The host's form of a region stores back each element that it indexes.
        (
            |y, k, x| {
                let indexed = || y.set(k, y.at(k));
                indexed();
                when(y.at(k).is(Lt, x), || {
                    indexed();
                    y.set(k, x);
                });
            },
            true,
        ),
        (|y, k, x| y.set(k, x + y.at(k) - 1), true),
        (|y, k, x| when(y.at(k).is(Lt, x), || y.set(k, x)), true),
        (|y, k, _| y.set(k, y.at(k) + y.at(k)), false),
        (
            |y, k, x| {
                let old = y.at(k);
                y.add(x, 1);
                y.set(k, old + 1);
            },
            false,
        ),
    ];
    for (at, (update, is_atomic)) in updates.into_iter().enumerate() {
        let case = case(|| {
            let (a, y) = (input(U32, 400), output(U32, 100));
            shared(1, size(200), |i| update(y, a.at(i), a.at(i + 200)));
        });
        let explanation = case.plan(&tiny_gpu(None)).unwrap().explanation;
        assert_eq!(
            explanation.contains("atomic"),
            is_atomic,
            "{at}: {explanation}"
        );
        if is_atomic {
            agrees_on(&case, tiny_gpu(None), "atomic");
        }
    }
}
