//! Makes one loop of two, so that threads share every element of a matrix and not only its rows.

use crate::analysis::recurrence::Place;
use crate::ir::BinaryOp::{Add, Div, Mul, Rem};
use crate::ir::structure::{any, jumps_out, may_trap, replace_jump, touched};
use crate::ir::{Builder, For, Kernel, Operation, Scalar, Statement};
use crate::transform::guards::Recomputer;
use crate::transform::plain::trips;
use crate::transform::redefine;

/// The loop that ends the body, if what comes before it could run again in each of its iterations, and
/// its bounds could be computed before either loop.
pub fn inner_loop<'a>(kernel: &Kernel, outer: &'a For) -> Option<&'a For> {
    let (Statement::For(inner), before) = outer.body.split_last()? else {
        return None;
    };
    let [_, written] = touched(kernel, &outer.body);
    let may_repeat = |statement: &Statement| match Place::touched(kernel, statement) {
        Some((Place::Element(memory, ..), _, false)) => {
            !written.contains(&memory) && kernel.buffers().any(|own| own == memory)
        }
        Some(_) => false,
        None => matches!(statement, Statement::Let(_) | Statement::Check { .. }),
    };
    let mut pending = vec![inner.start, inner.end];
    while let Some(value) = pending.pop() {
        (value != outer.index).then_some(())?;
        if any(before, |own| *own == Statement::Let(value)) {
            (!may_trap(kernel, value)).then_some(())?;
            pending.extend(kernel.operation(value).operands());
        }
    }
    (before.iter().all(may_repeat) && !jumps_out(&inner.body, Some(inner.label))).then_some(inner)
}

/// The inner loop must never be empty, and the two together must be countable in 64 bits.
pub(super) fn collapse(builder: &mut Builder, range: &mut For) {
    let inner = inner_loop(&builder.kernel, range).expect("the planner found it");
    let (mut inner, mut early) = (inner.clone(), Recomputer::new(&range.body, []));
    let [start, end] = [inner.start, inner.end].map(|own| early.value(builder, own));
    let [rows, columns] = [(range.start, range.end), (start, end)].map(|(start, end)| {
        let count = trips(builder, start, end);
        builder.cast(count, Scalar::U64)
    });
    let flat = builder.compute(Scalar::U64, Operation::LoopIndex(range.label));
    let indices = [(Div, range.start, range.index), (Rem, start, inner.index)];
    let head = builder.block(|builder| {
        for (op, start, index) in indices {
            let steps = builder.binary(op, flat, columns);
            let steps = builder.cast(steps, builder.scalar_of(start));
            let own = builder.binary(Add, start, steps);
            redefine(builder, index, own);
        }
    });
    let next = [inner.label, range.label].map(Statement::Continue);
    replace_jump(&mut inner.body, &next[0], &next[1..]);
    range.body.pop();
    range.body = [head, std::mem::take(&mut range.body), inner.body].concat();
    range.start = builder.number(Scalar::U64, 0);
    (range.index, range.end) = (flat, builder.binary(Mul, rows, columns));
}
