//! Updates of a buffer that is too large for local memory.

use super::*;

fn update(op: AtomicOp, into: Slice, index: V, value: V) {
    let (memory, index, value) = (into.memory, into.checked(index), value.0);
    let operation = Operation::Atomic {
        op,
        memory,
        index,
        value,
    };
    with(|builder| builder.compute(builder.scalar_of(value), operation));
}

/// `place` gets the iteration, and a number below 100 from the data.
fn scatter(scalar: Scalar, op: AtomicOp, count: u64, place: fn(V, V) -> V) -> Case {
    let case = case(|| {
        let (keys, terms, out) = (
            input(U32, count),
            input(scalar, count),
            output(scalar, 1501),
        );
        shared(1, size(count), |i| {
            let at = place(i, keys.at(i).to(U64));
            update(op, out, at, terms.at(i));
            when(at.is(Ge, 40), || update(op, out, at - 40, terms.at(i) + 1));
        });
    });
    case.reordered()
}

#[test]
fn a_team_gathers_its_updates_in_a_window() {
    let target = tiny_gpu(Some(8)).with(|it| it.local_memory_bytes = 4096);
    let places: [fn(V, V) -> V; 3] = [
        |i, key| (i / 4 + key % 5) % 1501,
        |i, key| (i * 389 + key) % 1501,
        // The last iterations fault.
        |i, key| i / 3 + key / 10,
    ];
    for place in places {
        for (scalar, op) in [
            (F32, AtomicOp::Add),
            (I64, AtomicOp::Min),
            (U32, AtomicOp::Xor),
        ] {
            agrees_on(
                &scatter(scalar, op, 6007, place),
                target.clone(),
                "a window of `out`",
            );
        }
    }
    let rows = case(|| {
        let (keys, terms, out) = (input(U32, 501), input(U32, 501 * 19), output(U32, 100 * 19));
        let width = size(19);
        shared(1, size(501), |i| {
            let row = keys.at(i).to(U64) % 3 * width;
            each(width, |j| {
                update(AtomicOp::Add, out, row + j, terms.at(i * width + j))
            });
        });
    });
    agrees_on(&rows, tiny_gpu(None), "a thread 8×1");
    let sparse = scatter(U32, AtomicOp::Add, 2000, places[0]);
    assert!(!sparse.plan(&target).unwrap().explanation.contains("window"));
}
