//! Finds the loads that read what their loop stored a few iterations before, as in
//! `y[j] = a * y[j - 1] + x[j]`. Variables can carry those values in the place of memory.

use std::collections::HashSet;
use std::slice;

use super::scans::varying;
use crate::analysis::{Access, AccessKind, Facts};
use crate::ir::structure::{jumps_out, walk};
use crate::ir::{For, Kernel, Label, Statement, Value};

/// The most iterations that a value is kept for.
const LONGEST: i128 = 4;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Delay {
    pub along: Label,
    pub stored: Value,
    /// Those of what was stored one iteration before, two before, and so on.
    pub loads: Vec<Vec<Value>>,
}

/// Those of each loop that passes `test`.
pub fn find(kernel: &Kernel, facts: &Facts, test: impl Fn(Label) -> bool) -> Vec<Delay> {
    let mut found = Vec::new();
    walk(&kernel.body, |statement| {
        if let Statement::For(range) = statement
            && test(range.label)
            && let Some(own) = facts.loops.get(&range.label)
        {
            let inside = &facts.accesses[own.accesses.clone()];
            let stores = inside.iter().filter(|own| own.writes());
            let each = stores.filter_map(|store| of(kernel, facts, (statement, range), store));
            found.extend(each);
        }
    });
    found
}

fn of(
    kernel: &Kernel,
    facts: &Facts,
    (whole, range): (&Statement, &For),
    store: &Access,
) -> Option<Delay> {
    let own = &facts.loops[&range.label];
    let stride = facts.stride(store, own).filter(|own| *own != 0)?;
    let inside = facts.accesses[own.accesses.clone()].iter();
    let same = inside.filter(|own| own.memory == store.memory);
    let reads_back = |load: &&Access, distance: i128| {
        (load.kind, load.scalar) == (AccessKind::Load, store.scalar)
            && store.form.minus(&load.form).and_then(|own| own.as_number())
                == Some(distance * stride)
            && range.body.contains(&Statement::Let(load.value))
    };
    let loads = (1..=LONGEST).map_while(|distance| {
        let loads = same.clone().filter(|own| reads_back(own, distance));
        Some(Vec::from_iter(loads.map(|own| own.value))).filter(|own| !own.is_empty())
    });
    let loads = Some(Vec::from_iter(loads)).filter(|own| !own.is_empty())?;

    // The first iteration's loads move before the loop, so it must be sure to make them.
    let is_store =
        |one: &Statement| matches!(*one, Statement::Store { memory, .. } if memory == store.memory);
    let varying = varying(kernel, slice::from_ref(whole));
    let is_early =
        |own: &Vec<Value>| is_known_before(kernel, kernel.operation(own[0]).operands(), &varying);
    (same.filter(|own| own.writes()).count() == 1
        && range.body.iter().any(is_store)
        && !jumps_out(&range.body, None)
        && !facts.may_fault(&range.body)
        && loads.iter().all(is_early))
    .then_some(Delay {
        along: range.label,
        stored: store.value,
        loads,
    })
}

/// Whether these values need nothing that their loop changes, but for its index.
fn is_known_before(kernel: &Kernel, mut pending: Vec<Value>, varying: &HashSet<Value>) -> bool {
    let mut seen = HashSet::new();
    while let Some(value) = pending.pop() {
        if varying.contains(&value) && seen.insert(value) {
            if !kernel.operation(value).is_pure() {
                return false;
            }
            pending.extend(kernel.operation(value).operands());
        }
    }
    true
}
