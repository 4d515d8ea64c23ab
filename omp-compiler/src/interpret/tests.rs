use super::{InterpretError, Report, run, run_serial};
use crate::Geometry;
use crate::ir::{
    AtomicOp, BinaryOp, Builder, Builtin, CompareOp, Constant, Handle, Kernel, Memory, MemoryInfo,
    Operation, Scalar::U32, SiteId, Space, Statement, Value,
};

fn memory(builder: &mut Builder, space: Space) -> Memory {
    builder.kernel.memories.push(MemoryInfo {
        name: "data".to_owned(),
        space,
        element: Some(U32),
    })
}

/// Runs two groups of four threads on four zeroed words. `fill` gets those and the thread's number.
fn words(fill: impl FnOnce(&mut Builder, Memory, Value)) -> Result<Vec<u32>, InterpretError> {
    let mut builder = Builder::new(Kernel::default());
    let out = memory(&mut builder, Space::Global { writable: true });
    let thread = builder.compute(U32, Operation::Builtin(Builtin::ThreadInGroup(0)));
    fill(&mut builder, out, thread);
    let geometry = Geometry {
        groups: [1, 2, 1],
        group_size: [4, 1, 1],
    };
    let mut buffers = [[0; 16]];
    run(&builder.finish(), geometry, &mut buffers, &[])?;
    let (words, _) = buffers[0].as_chunks();
    Ok(words.iter().copied().map(u32::from_le_bytes).collect())
}

#[track_caller]
fn assert_fails(problem: &str, fill: impl FnOnce(&mut Builder, Memory, Value)) {
    let error = words(fill).expect_err("the kernel is undefined");
    assert!(error.0.contains(problem), "{error}");
}

#[test]
fn threads_meet_at_barriers_and_shuffles() {
    let result = words(|builder, out, thread| {
        let local = memory(builder, Space::Local { bytes: 16 });
        builder.store(local, thread, thread);
        builder.push(Statement::Barrier);
        let opposite = builder.binary_with(BinaryOp::Xor, thread, 3);
        let value = builder.load(U32, local, opposite);
        let swapped = builder.compute(U32, Operation::ShuffleXor { value, mask: 1 });
        builder.store(out, thread, swapped);
    });
    assert_eq!(result, Ok(vec![2, 3, 0, 1]));
}

#[test]
fn loops_break_and_continue_from_any_depth() {
    let result = words(|builder, memory, thread| {
        let [zero, value, ten] = [0, 1, 10].map(|number| builder.number(U32, number));
        let mut outer = builder.empty_loop(zero, ten);
        outer.body = builder.block(|builder| {
            let done = builder.compare(CompareOp::Eq, outer.index, thread);
            builder.for_range(zero, ten, |builder, _| {
                builder.if_then(done, |builder| builder.push(Statement::Break(outer.label)));
                let (op, index) = (AtomicOp::Add, thread);
                builder.compute(
                    U32,
                    Operation::Atomic {
                        op,
                        memory,
                        index,
                        value,
                    },
                );
                builder.push(Statement::Continue(outer.label));
            });
        });
        builder.push(Statement::For(outer));
    });
    assert_eq!(result, Ok(vec![0, 2, 4, 6]));
}

#[test]
fn undefined_behaviour_is_an_error() {
    assert_fails(
        "index 4 is out of range for \"data\"",
        |builder, out, thread| {
            let next = builder.binary_with(BinaryOp::Add, thread, 1);
            builder.store(out, next, thread);
        },
    );
    assert_fails("misaligned", |builder, out, thread| {
        builder.load(U32.vector(2), out, thread);
    });
    assert_fails("Div of 0u32 and 0u32", |builder, _, thread| {
        builder.binary(BinaryOp::Div, thread, thread);
    });
    assert_fails("Shl of 0u32 and 32u32", |builder, _, thread| {
        builder.binary_with(BinaryOp::Shl, thread, 32);
    });
    assert_fails("divergent barrier", |builder, _, thread| {
        let some = builder.compare_with(CompareOp::Lt, thread, 2);
        builder.if_then(some, |builder| builder.push(Statement::Barrier));
    });
    assert_fails("partner", |builder, _, value| {
        builder.compute(U32, Operation::ShuffleXor { value, mask: 4 });
    });
}

#[test]
fn a_region_prints_until_its_first_fault() {
    let site = SiteId::from_index(0);
    let mut builder = Builder::new(Kernel::default());
    let (start, end) = (builder.number(U32, 0), builder.parameter(U32));
    builder.for_range(start, end, |builder, index| {
        let (condition, operands) = (builder.compare_with(CompareOp::Lt, index, 2), vec![index]);
        builder.push(Statement::Check {
            condition,
            site,
            operands,
        });
        builder.push(Statement::Print {
            site,
            operands: vec![index],
        });
    });
    let number = |value| Constant::from_integer(U32, value);
    let report = |value| Report {
        site,
        operands: vec![number(value)],
    };
    let outcome = run_serial(&builder.finish(), &mut [[0; 0]; 0], &[number(9)]).unwrap();
    assert_eq!(outcome.prints, [report(0), report(1)]);
    assert_eq!(outcome.fault, Some(report(2)));
}
