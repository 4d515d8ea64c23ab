//! What becomes of a directive whose loop visibly carries a dependence.

use std::collections::BTreeSet;

use super::Facts;
use super::dependence::{Dependence, Question};
use super::recurrence::{self, Place};
use super::structure::{self, walk};
use super::symbols::Varies;
use crate::ir::{BinaryOp, For, Kernel, Memory, Operation, Sharing, SiteId, Statement, Variable};
use crate::{Refusal, Region};

/// What one iteration leaves for another.
#[derive(Clone, Copy)]
enum Carrier {
    /// With the store.
    Buffer(Memory, Option<SiteId>),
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
    while let Dependence::Visible { memory, site } = question.carried(&seen) {
        seen.push(memory);
        found.push(Carrier::Buffer(memory, site));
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
    let cure = |carrier: Carrier| {
        let (state, name) = match carrier {
            Carrier::Buffer(memory, _) => {
                let scalar = *clauses.numbers.get(&memory)?;
                ((Place::Memory(memory, None), scalar), &name(memory)[..])
            }
            Carrier::Variable(own) => {
                let scalar = kernel.variables[own].scalar;
                ((Place::Variable(own), scalar), "the variable")
            }
        };
        let op = recurrence::operator(kernel, range, state)?;
        Some(format!("`reduction({}: {name})`", symbol(op)))
    };
    let is_running_value = |carrier: Carrier| match carrier {
        Carrier::Buffer(memory, _) => {
            let mut inside = facts.accesses[facts.loops[&range.label].accesses.clone()].iter();
            clauses.variables.contains(&memory)
                && inside.all(|access| access.memory != memory || access.form.terms.is_empty())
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
    if let Carrier::Buffer(_, site) = blamed {
        let store = site.map_or(directive, |site| region.sites[site].location);
        message += &format!(": one writes at {store} what another reads or writes");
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
