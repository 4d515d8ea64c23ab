//! Moves the effects beside an inner loop into it, so that threads can share that loop.

use super::{Reshaped, Shape, nest_loops};
use crate::Region;
use crate::ir::structure::{
    any, is_loop, is_private, jumps_out, operands, outer_assignments, touched, writes,
};
use crate::ir::walk::first_loop;
use crate::ir::{BinaryOp, Block, Builder, CompareOp, For, Kernel, Statement};

/// The body of the nest's outermost loop that has effects beside the loop inside it.
struct Beside<'a> {
    outer: &'a For,
    inner: &'a For,
    /// What stays before the inner loop.
    kept: Block,
    /// The effects before it.
    head: Block,
    /// All that follows it, if any of that is an effect.
    tail: &'a [Statement],
}

/// Only a contraction gains from anything more than the effects before a loop of fixed length.
pub(super) fn may_contract(range: &For) -> bool {
    any(&range.body, is_loop) && outer_assignments(&range.body).is_empty()
}

/// The loads of what `block` also writes, as in `t[i] += x`, and what is computed from those.
fn updates(kernel: &Kernel, block: &[Statement]) -> Block {
    let ([_, written], mut found) = (touched(kernel, block), Block::new());
    for statement in block.iter().filter(|own| matches!(own, Statement::Let(_))) {
        let [loaded, _] = touched(kernel, std::slice::from_ref(statement));
        let mut used = operands(kernel, statement).into_iter();
        if loaded.iter().any(|own| written.contains(own))
            || used.any(|own| found.contains(&Statement::Let(own)))
        {
            found.push(statement.clone());
        }
    }
    found
}

impl<'a> Beside<'a> {
    fn find(kernel: &'a Kernel) -> Option<Self> {
        let is_effect =
            |one: &Statement| writes(kernel, one).is_some_and(|own| !is_private(kernel, own));
        let nest = nest_loops(kernel);
        let (outer, inner, before, tail) =
            nest.clone().zip(nest.skip(1)).find_map(|(outer, inner)| {
                let at = (outer.body.iter()).position(|one| one.label() == Some(inner.label))?;
                let (before, after) = (&outer.body[..at], &outer.body[at + 1..]);
                let tail = Some(after).filter(|own| any(own, is_effect) && may_contract(inner));
                (before.iter().any(is_effect) || tail.is_some())
                    .then_some((outer, inner, before, tail))
            })?;
        let updates = updates(kernel, before);
        let is_head = |one: &Statement| is_effect(one) || updates.contains(one);
        let first = before.iter().position(is_head).unwrap_or(before.len());
        let (head, passed): (Block, Block) = before[first..].iter().cloned().partition(is_head);
        let tail = tail.unwrap_or_default();
        (may_pass(kernel, outer, &head, &passed) && !jumps_out(tail, None)).then(|| Self {
            outer,
            inner,
            kept: [&before[..first], &passed].concat(),
            head,
            tail,
        })
    }

    /// The region with what `write` writes in the place of the inner loop.
    fn replace(&self, region: &Region, write: impl FnOnce(&mut Builder)) -> Option<Region> {
        let mut region = region.clone();
        let mut body = std::mem::take(&mut region.kernel.body);
        let mut builder = Builder::new(region.kernel);
        let new = [self.kept.clone(), builder.block(write)].concat();
        let old = self.kept.len() + self.head.len() + 1 + self.tail.len();
        (first_loop(&mut body, &|own| own.label == self.outer.label)?.body).splice(..old, new);
        region.kernel = Kernel {
            body,
            ..builder.finish()
        };
        Some(region)
    }
}

fn push_all(builder: &mut Builder, block: &[Statement]) {
    block.iter().for_each(|one| builder.push(one.clone()));
}

pub(super) fn sink(region: &Region) -> Option<Reshaped> {
    let beside = Beside::find(&region.kernel)?;
    let Beside {
        outer,
        inner,
        ref head,
        tail,
        ..
    } = beside;
    (tail.is_empty() || !jumps_out(&inner.body, None)).then_some(())?;
    // At the end, they leave a contraction's reduction loop alone.
    let may_be_last = may_pass(&region.kernel, outer, head, &inner.body);
    let region = beside.replace(region, |builder| {
        let mut only_at = |block: &[Statement], is_last: bool| {
            builder.block(|builder| {
                if !block.is_empty() {
                    let own = match is_last {
                        true => builder.binary_with(BinaryOp::Sub, inner.end, 1),
                        false => inner.start,
                    };
                    let is_there = builder.compare(CompareOp::Eq, inner.index, own);
                    builder.if_then(is_there, |builder| push_all(builder, block));
                }
            })
        };
        let mut parts = [
            only_at(head, false),
            inner.body.clone(),
            only_at(tail, true),
        ];
        if may_be_last {
            parts.swap(0, 1);
        }
        builder.push(Statement::For(For {
            body: parts.concat(),
            ..inner.clone()
        }));
    })?;
    let (outer, inner) = (outer.label, inner.label);
    let shape = Shape::Sunk { outer, inner };
    Some(Reshaped { region, shape })
}

/// The new iteration is the diagonal that a triangle leaves out. Where it comes makes no difference,
/// since the new nest is only used if its iterations are proved independent.
pub(super) fn extend(region: &Region) -> Option<Reshaped> {
    let beside = Beside::find(&region.kernel).filter(|own| may_contract(own.inner))?;
    let inner = beside.inner;
    let at_start = region.kernel.as_constant(inner.start).is_none();
    let region = beside.replace(region, |builder| {
        let mut range = inner.clone();
        let (op, bound) = if at_start {
            range.start = builder.binary_with(BinaryOp::Sub, inner.start, 1);
            (CompareOp::Ge, inner.start)
        } else {
            range.end = builder.binary_with(BinaryOp::Add, inner.end, 1);
            (CompareOp::Lt, inner.end)
        };
        range.body = builder.block(|builder| {
            let is_old = builder.compare(op, inner.index, bound);
            builder.if_else(
                is_old,
                |builder| push_all(builder, &inner.body),
                |builder| push_all(builder, &[&beside.head, beside.tail].concat()),
            );
        });
        builder.push(Statement::For(range));
    })?;
    let (outer, inner) = (beside.outer.label, inner.label);
    let shape = Shape::Extended {
        outer,
        inner,
        at_start,
    };
    Some(Reshaped { region, shape })
}

/// Whether nothing can tell that the `effects` come after the `passed` statements. A fault may, but
/// it leaves the outputs unspecified.
pub(super) fn may_pass(
    kernel: &Kernel,
    outer: &For,
    effects: &[Statement],
    passed: &[Statement],
) -> bool {
    let (used, [_, written]) = (touched(kernel, passed).concat(), touched(kernel, effects));
    let is_read = |effect: &Statement| {
        matches!(effect, Statement::Let(result)
            if any(&outer.body, |one| !effects.contains(one) && operands(kernel, one).contains(result)))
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
