//! Moves the effects before an inner loop into its first iteration, so that threads can share that loop.

use super::{Reshaped, Shape, nest_loops};
use crate::Region;
use crate::ir::structure::{any, is_private, jumps_out, operands, touched, writes};
use crate::ir::walk::first_loop;
use crate::ir::{Block, Builder, CompareOp, For, Kernel, Statement};

/// Does so for the nest's outermost loop that has any.
pub(super) fn sink(region: &Region) -> Option<Reshaped> {
    let (kernel, nest) = (&region.kernel, nest_loops(&region.kernel));
    let is_effect =
        |one: &Statement| writes(kernel, one).is_some_and(|own| !is_private(kernel, own));
    let (outer, inner, at) = nest.clone().zip(nest.skip(1)).find_map(|(outer, inner)| {
        let at = (outer.body.iter()).position(|one| one.label() == Some(inner.label))?;
        (outer.body[..at].iter().any(is_effect)).then_some((outer, inner, at))
    })?;
    let first = outer.body.iter().position(is_effect)?;
    let (effects, passed): (Block, Block) =
        outer.body[first..at].iter().cloned().partition(is_effect);
    may_pass(kernel, outer, &effects, &passed).then_some(())?;

    // At the end, they leave a contraction's reduction loop alone.
    let may_be_last = may_pass(kernel, outer, &effects, &inner.body);
    let place = if may_be_last { inner.body.len() } else { 0 };

    let mut region = region.clone();
    let mut body = std::mem::take(&mut region.kernel.body);
    let mut builder = Builder::new(region.kernel);
    let moved = builder.block(|builder| {
        let is_first = builder.compare(CompareOp::Eq, inner.index, inner.start);
        builder.if_then(is_first, |builder| {
            effects.into_iter().for_each(|one| builder.push(one))
        });
    });
    let (outer, inner) = (outer.label, inner.label);
    (first_loop(&mut body, &|own| own.label == outer)?.body).splice(first..at, passed);
    (first_loop(&mut body, &|own| own.label == inner)?.body).splice(place..place, moved);
    region.kernel = Kernel {
        body,
        ..builder.finish()
    };
    let shape = Shape::Sunk { outer, inner };
    Some(Reshaped { region, shape })
}

/// Whether nothing can tell that the `effects` come after the `passed` statements. A fault may, but
/// it leaves the outputs unspecified.
fn may_pass(kernel: &Kernel, outer: &For, effects: &[Statement], passed: &[Statement]) -> bool {
    let (used, [_, written]) = (touched(kernel, passed).concat(), touched(kernel, effects));
    let is_read = |effect: &Statement| {
        matches!(effect, Statement::Let(result)
            if any(&outer.body, |one| operands(kernel, one).contains(result)))
    };
    !effects.iter().any(is_read)
        && !written.iter().any(|memory| used.contains(memory))
        && !jumps_out(passed, None)
        && !any(passed, |one| {
            matches!(
                one,
                Statement::Fence | Statement::Barrier | Statement::Loop { .. }
            )
        })
}
