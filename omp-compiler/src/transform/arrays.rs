//! Turns an iteration's small arrays into variables, where short loops alone index them.
//!
//! `for axis in 0..3 { sum[axis] += .. }` then has accumulators that the analysis can see.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::slice;

use super::parameters::unroll::Shortcuts;
use super::unroll::Copier;
use super::{push_rewritten, reopen};
use crate::Region;
use crate::analysis::nest::root_position;
use crate::analysis::recurrence::Place;
use crate::analysis::teams::covered_loops;
use crate::ir::structure::{any, jumps_out, walk};
use crate::ir::team::Role;
use crate::ir::walk::splice;
use crate::ir::{
    Block, Builder, Kernel, Label, Memory, Operation, Statement, Type, Value, Variable,
};

const MOST_TRIPS: i128 = 32;
/// The most statements that unrolling may add, unless half of the region's own is more.
const MOST_GROWTH: u64 = 2000;

type Trips = BTreeMap<Label, u32>;
/// The variable for each index of each array.
type Elements = HashMap<Memory, BTreeMap<u128, Variable>>;

pub(crate) fn scalarize(mut region: Region) -> Region {
    let teamwork = &region.teamwork;
    // Teams place arrays and deal out loops by name.
    let is_league = |role: &Role| match role {
        Role::Work(work) => work.opens_teams,
        _ => false,
    };
    let is_simple = !teamwork.is_observed
        && teamwork.withheld.is_empty()
        && teamwork.roles.len() <= 1
        && teamwork.roles.values().all(is_league);
    let Some(root) = root_position(&region.kernel).filter(|_| is_simple) else {
        return region;
    };
    let merges = teamwork.merges.values().flatten();
    let merges = merges.map(|own| &own.merge).chain(&region.merges);
    let merged = HashSet::from_iter(merges.flat_map(|own| [own.memory, own.early, own.late]));
    let kernel = &region.kernel;
    let unrolled = indexing_loops(kernel, root, &merged);
    let [before, after] = [&Trips::new(), &unrolled].map(|trips| size(&kernel.body, trips));
    if !unrolled.is_empty() && after <= before + MOST_GROWTH.max(before / 2) {
        let shortcuts = Shortcuts {
            unrolled: Vec::from_iter(unrolled),
            ..Shortcuts::default()
        };
        let (mut builder, body) = reopen(region.kernel);
        unroll(&mut builder, body, &shortcuts);
        region.kernel = builder.finish();
    }
    promote(&mut region.kernel, root, &merged);
    region
}

/// The index and type of each access to each array that the nest reserves.
fn arrays(
    kernel: &Kernel,
    root: usize,
    merged: &HashSet<Memory>,
) -> BTreeMap<Memory, Vec<(Value, Type)>> {
    let mut found = BTreeMap::<_, Vec<_>>::new();
    walk(&kernel.body[root..=root], |statement| {
        match (statement, Place::touched(kernel, statement)) {
            (&Statement::Reserve(memory), _) if !merged.contains(&memory) => {
                drop(found.insert(memory, Vec::new()))
            }
            (Statement::Let(_), Some((Place::Element(memory, ..), _, true))) => {
                drop(found.remove(&memory))
            }
            (_, Some((Place::Element(memory, index, _), value, _)))
                if let Some(all) = found.get_mut(&memory) =>
            {
                all.push((index, kernel.type_of(value)))
            }
            _ => {}
        }
    });
    found.retain(|_, all| all.iter().all(|own| own.1 == all[0].1 && own.1.lanes == 1));
    found
}

/// The loops that may be unrolled.
fn short_loops(kernel: &Kernel, nest: &[Statement]) -> Trips {
    let (mut found, mut directed) = (Trips::new(), HashSet::new());
    let is_directed = |one: &Statement| matches!(one, Statement::For(own) if own.sharing.is_some());
    walk(nest, |statement| {
        let (Statement::For(range), alone) = (statement, slice::from_ref(statement)) else {
            return;
        };
        directed.extend(covered_loops(range).iter().map(|own| own.label));
        if let [Some(start), Some(end)] = [range.start, range.end].map(|at| kernel.as_constant(at))
            && let trips @ 1..=MOST_TRIPS = end.as_integer() - start.as_integer()
            && !directed.contains(&range.label)
            && !any(alone, is_directed)
            && !jumps_out(alone, None)
        {
            found.insert(range.label, trips as u32);
        }
    });
    found
}

/// The short loops that, once unrolled, leave an array with constant indices only.
fn indexing_loops(kernel: &Kernel, root: usize, merged: &HashSet<Memory>) -> Trips {
    let short = short_loops(kernel, &kernel.body[root..=root]);
    let needs = |accesses: Vec<(Value, Type)>| {
        let mut pending = Vec::from_iter(accesses.into_iter().map(|own| own.0));
        let (mut seen, mut loops) = (HashSet::new(), Trips::new());
        while let Some(value) = pending.pop() {
            match kernel.operation(value) {
                _ if !seen.insert(value) => {}
                Operation::LoopIndex(label) => _ = loops.insert(*label, *short.get(label)?),
                Operation::Constant(_) => {}
                own @ (Operation::Binary(..) | Operation::Cast(_)) => {
                    pending.extend(own.operands())
                }
                _ => return None,
            }
        }
        Some(loops)
    };
    let all = arrays(kernel, root, merged).into_values();
    all.filter_map(needs).flatten().collect()
}

/// How many statements `block` has once these loops are unrolled.
fn size(block: &[Statement], unrolled: &Trips) -> u64 {
    let each = block.iter().map(|statement| {
        let copies = match statement {
            Statement::For(range) => unrolled.get(&range.label).copied().unwrap_or(1),
            _ => 1,
        };
        let inner = statement.blocks().map(|inner| size(inner, unrolled));
        inner
            .fold(1, u64::saturating_add)
            .saturating_mul(copies.into())
    });
    each.fold(0, u64::saturating_add)
}

fn unroll(builder: &mut Builder, block: Block, shortcuts: &Shortcuts) {
    for statement in block {
        match &statement {
            Statement::For(range) if shortcuts.unrolled.iter().any(|own| own.0 == range.label) => {
                Copier::new(Some(shortcuts), []).copy(builder, &[statement]);
            }
            _ => push_rewritten(builder, statement, |builder, inner| {
                unroll(builder, inner, shortcuts)
            }),
        }
    }
}

/// Gives each array that has only constant indices a variable for each.
fn promote(kernel: &mut Kernel, root: usize, merged: &HashSet<Memory>) {
    let mut elements = Elements::new();
    for (memory, accesses) in arrays(kernel, root, merged) {
        let indices = accesses.iter().map(|own| kernel.as_constant(own.0));
        let indices: Option<BTreeSet<_>> = indices.map(|own| Some(own?.bits())).collect();
        let Some(indices) = indices else {
            continue;
        };
        let variable = |index| (index, kernel.variables.push(accesses[0].1));
        elements.insert(memory, indices.into_iter().map(variable).collect());
    }
    if !elements.is_empty() {
        let mut body = std::mem::take(&mut kernel.body);
        replace(kernel, &mut body, &elements);
        kernel.body = body;
    }
}

fn replace(kernel: &mut Kernel, block: &mut Block, elements: &Elements) {
    splice(block, &mut |mut statement, replaced| {
        if let Statement::Reserve(memory) = statement
            && let Some(variables) = elements.get(&memory)
        {
            return replaced.extend(variables.values().map(|own| Statement::Declare(*own)));
        }
        if let Some((Place::Element(memory, index, _), value, writes)) =
            Place::touched(kernel, &statement)
            && let Some((variables, index)) = elements.get(&memory).zip(kernel.as_constant(index))
        {
            match writes {
                true => statement = Statement::Set(variables[&index.bits()], value),
                false => kernel.values[value].operation = Operation::Get(variables[&index.bits()]),
            }
        }
        replaced.push(statement);
    });
}
