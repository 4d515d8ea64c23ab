//! What becomes of a directive whose loop visibly carries a dependence.

use std::collections::BTreeSet;

use super::dependence::{Question, Store, Verdict};
use super::recurrence::clauses::{self, Place};
use super::symbols::Varies;
use super::teams::shared_loops;
use super::{Access, AccessKind, Facts};
use crate::ir::structure::{self, walk};
use crate::ir::{BinaryOp, For, Kernel, Label, Memory, Operation, Sharing, Statement, Variable};
use crate::{Refusal, Region};

/// What one iteration leaves for another.
#[derive(Clone, Copy)]
enum Carrier {
    Buffer(Memory, Store),
    Variable(Variable),
}

/// Refuses a directive under which every loop visibly carries a dependence, unless that is on a
/// running value. Such a loop runs in order, and adds a warning.
pub fn judge(
    region: &Region,
    facts: &Facts,
    block: &[Statement],
    warnings: &mut Vec<String>,
) -> Result<(), Refusal> {
    for statement in block {
        if let Statement::For(range) = statement
            && let Some(sharing) = range.sharing.as_ref().filter(|own| !own.is_simd())
        {
            let carriers = carriers(region, facts, range, sharing);
            if !carriers.is_empty()
                && !has_parallel_loop(region, facts, &range.body, sharing, sharing.collapse - 1)
            {
                warnings.push(verdict(region, facts, (range, sharing), &carriers)?);
            }
            continue;
        }
        for inner in statement.blocks() {
            judge(region, facts, inner, warnings)?;
        }
    }
    Ok(())
}

/// The loops that their clauses or their variables keep in order here, each with its warning.
pub fn loops_that_may_race(region: &Region, facts: &Facts) -> Vec<(Label, String)> {
    let each = shared_loops(&region.kernel.body)
        .into_iter()
        .filter_map(|range| {
            let mut guarded = region.teamwork.clauses.guarded.iter();
            let failing = guarded.find(|(label, check, _)| {
                *label == range.label && facts.unproved.iter().any(|(_, site)| site == check)
            });
            let warning = failing.map(|(.., warning)| warning.clone());
            Some((
                range.label,
                warning.or_else(|| contested(region, facts, range))?,
            ))
        });
    each.collect()
}

/// A directive vouches for elements that it can't be shown to share, but not for a variable that
/// several iterations may assign: the last of them must win.
fn contested(region: &Region, facts: &Facts, range: &For) -> Option<String> {
    let (own, sharing) = (facts.loops.get(&range.label)?, range.sharing.as_ref()?);
    let question = Question {
        facts,
        range: own,
        equal: Varies::loops_above(own.depth),
    };
    let inside = &facts.accesses[own.accesses.clone()];
    let memory = region.kernel.buffers().find(|memory| {
        is_variable(region, inside, *memory)
            && !sharing.independent.contains(memory)
            && !(inside.iter()).any(|own| own.memory == *memory && own.kind == AccessKind::Atomic)
            && question.carried_by(*memory) == Verdict::Unknown
    })?;
    Some(format!(
        "the loop at {} runs in order, because several iterations may assign `{}`",
        region.sites[sharing.site].location, region.kernel.memories[memory].name
    ))
}

/// Whether these accesses use a capture as a variable, and not as an array that they index.
fn is_variable(region: &Region, accesses: &[Access], memory: Memory) -> bool {
    region.teamwork.clauses.variables.contains(&memory)
        && (accesses.iter()).all(|own| own.memory != memory || own.form.terms.is_empty())
}

/// Whether a loop with a directive, or one of the next `collapsed` levels, is free of races.
fn has_parallel_loop(
    region: &Region,
    facts: &Facts,
    block: &[Statement],
    sharing: &Sharing,
    collapsed: usize,
) -> bool {
    block.iter().any(|statement| {
        let Statement::For(range) = statement else {
            let mut blocks = statement.blocks();
            return blocks.any(|inner| has_parallel_loop(region, facts, inner, sharing, collapsed));
        };
        let own = range.sharing.as_ref();
        let collapsed = own.map_or(collapsed, |own| own.collapse.max(collapsed));
        let sharing = own.unwrap_or(sharing);
        collapsed > 0 && carriers(region, facts, range, sharing).is_empty()
            || has_parallel_loop(
                region,
                facts,
                &range.body,
                sharing,
                collapsed.saturating_sub(1),
            )
    })
}

fn carriers(region: &Region, facts: &Facts, range: &For, sharing: &Sharing) -> Vec<Carrier> {
    let Some(own) = facts
        .loops
        .get(&range.label)
        .filter(|own| own.most_trips > 1)
    else {
        return Vec::new();
    };
    let question = Question {
        facts,
        range: own,
        equal: Varies::loops_above(own.depth),
    };
    let variables = accumulators(&region.kernel, range, sharing).into_iter();
    let mut found = Vec::from_iter(variables.map(Carrier::Variable));
    let mut seen = sharing.independent.clone();
    while let Verdict::Visible(memory) = question.carried(&seen) {
        seen.push(memory);
        let store = question.visible_store(memory);
        found.extend(store.map(|store| Carrier::Buffer(memory, store)));
    }
    found
}

/// The variables with no `reduction` in which an iteration reads what an earlier one left.
fn accumulators(kernel: &Kernel, range: &For, sharing: &Sharing) -> BTreeSet<Variable> {
    let (mut stale, mut found) = (structure::outer_assignments(&range.body), BTreeSet::new());
    for reduction in &sharing.reductions {
        stale.remove(&reduction.variable);
    }
    walk(&range.body, |statement| match statement {
        Statement::Set(variable, _) => drop(stale.remove(variable)),
        Statement::Let(value) if let Operation::Get(read) = kernel.operation(*value) => {
            found.extend(stale.get(read));
        }
        _ => {}
    });
    found
}

fn symbol(op: BinaryOp) -> &'static str {
    match op {
        BinaryOp::Mul => "*",
        BinaryOp::And => "&",
        BinaryOp::Or => "|",
        BinaryOp::Xor => "^",
        BinaryOp::Min => "min",
        BinaryOp::Max => "max",
        _ => "+",
    }
}

/// The warning, or the refusal. A `reduction` is advised only where it is proved to be the cure.
fn verdict(
    region: &Region,
    facts: &Facts,
    (range, sharing): (&For, &Sharing),
    carriers: &[Carrier],
) -> Result<String, Refusal> {
    let (kernel, clauses) = (&region.kernel, &region.teamwork.clauses);
    let directive = region.sites[sharing.site].location;
    let name = |memory: Memory| &kernel.memories[memory].name;
    let subject = |carrier: Carrier| match carrier {
        Carrier::Buffer(memory, _) => format!("`{}`", name(memory)),
        Carrier::Variable(_) => "a variable that is declared outside it".to_owned(),
    };
    let operator = |state| clauses::operator(kernel, range, state).map(symbol);
    let cure = |carrier: Carrier| match carrier {
        Carrier::Buffer(memory, _) => {
            let stored = kernel.memories[memory].element;
            let scalar = *clauses.numbers.get(&memory).unwrap_or(&stored);
            let op = operator((Place::Memory(memory, None), scalar?))?;
            Some(format!("`reduction({op}: {})`", name(memory)))
        }
        Carrier::Variable(own) => {
            let op = operator((Place::Variable(own), kernel.variables[own].scalar))?;
            Some(format!(
                "a `reduction` clause with `{op}` for that variable"
            ))
        }
    };
    let is_running_value = |carrier: Carrier| match carrier {
        Carrier::Buffer(memory, _) => {
            let inside = &facts.accesses[facts.loops[&range.label].accesses.clone()];
            is_variable(region, inside, memory)
        }
        Carrier::Variable(_) => true,
    };
    let cures = Vec::from_iter(carriers.iter().map(|carrier| cure(*carrier)));
    let uncured = carriers.iter().zip(&cures).filter(|own| own.1.is_none());
    let uncured = Vec::from_iter(uncured.map(|(carrier, _)| *carrier));
    if let Some(running) = uncured.iter().find(|own| is_running_value(**own)) {
        return Ok(format!(
            "the loop at {directive} runs in order, because its iterations depend on each other \
             through {}",
            subject(*running)
        ));
    }
    let blamed = *uncured.first().unwrap_or(&carriers[0]);
    let mut message = format!(
        "the iterations of the parallel loop at {directive} depend on each other through {}",
        subject(blamed)
    );
    if let Carrier::Buffer(_, store) = blamed {
        let at = (store.site).map_or(directive, |site| region.sites[site].location);
        let other = match store.distance {
            1 => "the next".to_owned(),
            -1 => "the previous one".to_owned(),
            ..=0 => format!("the one {} before it", -store.distance),
            _ => format!("the one {} after it", store.distance),
        };
        let uses = if store.is_read { "reads" } else { "writes too" };
        message += &format!(": one writes at {at} what {other} {uses}");
    }
    message += &match blamed {
        Carrier::Buffer(memory, _) if !uncured.is_empty() => format!(
            ". Remove the directive, so that they run in order. `independent({})` would only turn \
             this check off, and the result may then differ",
            name(memory)
        ),
        _ => format!(
            ". Add {}",
            Vec::from_iter(cures.into_iter().flatten()).join(" and ")
        ),
    };
    Err(Refusal::Invalid(message))
}
