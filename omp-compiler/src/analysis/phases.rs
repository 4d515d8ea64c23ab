//! Finds the *phases* of a region: the nests of parallel loops among its sequential code.

use std::collections::BTreeSet;

use super::dependence::{Question, Verdict};
use super::recurrence::Storage;
use super::symbols::Varies;
use super::{AccessKind, Facts, overflow};
use crate::ir::structure::{
    any, breaks_out, is_loop, outer_assignments, touched, writes_outer_private,
};
use crate::ir::{For, Kernel, Operation, Sharing, Statement};

/// For each phase that can run, its loops that threads may share, outermost first.
pub fn find<'a>(
    kernel: &Kernel,
    facts: &Facts,
    block: &'a [Statement],
    found: &mut Vec<Vec<&'a For>>,
) -> Result<(), &'static str> {
    for statement in block {
        match statement {
            Statement::For(range) if !facts.loops.contains_key(&range.label) => {}
            Statement::For(
                range @ For {
                    sharing: Some(sharing),
                    ..
                },
            ) if !sharing.is_simd() => {
                found.push(levels(kernel, facts, range, sharing)?);
            }
            Statement::Let(value)
                if matches!(kernel.operation(*value), Operation::Atomic { .. }) =>
            {
                return Err("it has an atomic outside its parallel loops");
            }
            _ => (statement.blocks()).try_for_each(|inner| find(kernel, facts, inner, found))?,
        }
    }
    Ok(())
}

fn levels<'a>(
    kernel: &Kernel,
    facts: &Facts,
    outermost: &'a For,
    sharing: &Sharing,
) -> Result<Vec<&'a For>, &'static str> {
    let reduced = BTreeSet::from_iter(sharing.reductions.iter().map(|own| own.variable));
    for variable in &outer_assignments(&outermost.body) & &reduced {
        let storage = Storage::Variable(variable);
        let is_total = kernel.variables[variable].bytes() <= 8
            && overflow::carried(kernel, facts, &outermost.body, storage).is_empty();
        is_total
            .then_some(())
            .ok_or("the order of a reduction's terms matters")?;
    }
    let [_, written] = touched(kernel, &outermost.body);
    let is_parallel = |(depth, range): &(usize, &For)| {
        let Some(own) = facts.loops.get(&range.label) else {
            return false;
        };
        let question = Question {
            facts,
            range: own,
            equal: Varies::loops_above(own.depth),
        };
        let is_free = |memory: &_| {
            let mut uses = facts.accesses[own.accesses.clone()]
                .iter()
                .filter(|own| own.memory == *memory);
            let is_vouched = sharing.independent.contains(memory)
                || uses.all(|own| own.kind == AccessKind::Atomic);
            *depth < sharing.collapse && is_vouched || question.carried_by(*memory) == Verdict::None
        };
        own.is_known
            && !breaks_out(range)
            && outer_assignments(&range.body).is_subset(&reduced)
            && !writes_outer_private(kernel, &range.body)
            && BTreeSet::from_iter(&written).into_iter().all(is_free)
    };
    // Every thread of an inner loop runs the statements before it.
    let inner = |outer: &&'a For| {
        let (Statement::For(inner), before) = outer.body.split_last()? else {
            return None;
        };
        let [loaded, stored] = touched(kernel, before);
        let is_harmless = stored.is_empty()
            && loaded.iter().all(|own| !written.contains(own))
            && outer_assignments(before).is_empty()
            && !any(before, is_loop);
        is_harmless.then_some(inner)
    };
    let nest = std::iter::successors(Some(outermost), inner).enumerate();
    let levels = Vec::from_iter(nest.take_while(is_parallel).map(|own| own.1));
    (!levels.is_empty() && !any(&outermost.body, |one| *one == Statement::Fence))
        .then_some(levels)
        .ok_or("the iterations of a loop are not proved independent")
}
