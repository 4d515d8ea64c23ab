//! Plans reductions with overflow checks, which must fail just where the serial loop's do.
//!
//! Each thread takes a run of iterations. A first kernel finds what each run adds, with no effects.
//! The second starts each run from the total of those before it, so its checks see the serial values.

use std::collections::HashSet;

use super::plain::Shared;
use super::unroll::floor_power;
use super::{Draft, Problem};
use crate::analysis::nest::{self, Nest};
use crate::analysis::overflow::{Carried, carried, only_rises};
use crate::analysis::recurrence::Storage;
use crate::analysis::{Facts, teams};
use crate::ir::structure::{self, walk};
use crate::ir::{BinaryOp, For, Kernel, Memory, Operation, Reduction, Statement};
use crate::transform::parameters::Purpose;
use crate::transform::parameters::plain::{Axis, Division, Spread};
use crate::transform::parameters::prefixes::Prefixes;
use crate::transform::report::ORDINALS;
use crate::{DeviceClass, Region};

const GPU_GROUP_SIZE: u32 = 64;
const GROUPS_PER_UNIT: u64 = 4;
/// The most stores that the first kernel keeps in variables, for the loads that follow.
const MOST_HELD_STORES: usize = 32;

fn root(kernel: &Kernel) -> Option<&For> {
    match &kernel.body[nest::root_position(kernel)?] {
        Statement::For(range) => Some(range),
        _ => None,
    }
}

/// The overflow checks that stay on one of the root loop's reductions.
pub fn checks_on(kernel: &Kernel, facts: &Facts, storage: Storage) -> Vec<Carried> {
    root(kernel).map_or(Vec::new(), |root| {
        carried(kernel, facts, &root.body, storage)
    })
}

/// For threads that each start from zero: whether their sums need a check as they are added up.
/// `None` if that would not fail just when the serial loop does.
pub fn checks_partial_sums(region: &Region, facts: &Facts) -> Option<bool> {
    let kernel = &region.kernel;
    let variables = reductions(root(kernel)).map(|own| {
        let is_integer = kernel.variables[own.variable].scalar.is_integer();
        (
            Storage::Variable(own.variable),
            is_integer.then_some(own.op),
        )
    });
    let merges = (region.merges.iter()).map(|own| (Storage::Memory(own.memory), own.integer_op));
    let mut are_checked = Vec::new();
    for (storage, op) in variables.chain(merges) {
        let checks = checks_on(kernel, facts, storage);
        only_rises(kernel, facts, &checks).then_some(())?;
        are_checked.extend((op == Some(BinaryOp::Add)).then_some(!checks.is_empty()));
    }
    are_checked.dedup();
    (are_checked.len() <= 1).then(|| are_checked == [true])
}

fn reductions(range: Option<&For>) -> impl Iterator<Item = &Reduction> {
    (range.into_iter().flat_map(|range| &range.sharing)).flat_map(|sharing| &sharing.reductions)
}

/// Whether an overflow check stays on the reduction of any loop.
pub fn any_stays(region: &Region, facts: &Facts) -> bool {
    let merges = region.teamwork.merges.values().flatten();
    let merges = merges.map(|own| &own.merge).chain(&region.merges);
    let merged = Vec::from_iter(merges.map(|own| Storage::Memory(own.memory)));
    (teams::shared_loops(&region.kernel.body).into_iter()).any(|range| {
        let variables = reductions(Some(range)).map(|own| Storage::Variable(own.variable));
        (variables.chain(merged.iter().copied()))
            .any(|storage| !carried(&region.kernel, facts, &range.body, storage).is_empty())
    })
}

/// They are empty if no variable needs them. An error says why the loop must run in order.
pub fn find(problem: &Problem) -> Result<Prefixes, &'static str> {
    let (kernel, facts, nest) = (&problem.region.kernel, problem.facts, problem.nest);
    let Some(root) = root(kernel).filter(|_| !nest.levels.is_empty()) else {
        return Ok(Prefixes::default());
    };
    for merge in &problem.region.merges {
        let checks = checks_on(kernel, facts, Storage::Memory(merge.memory));
        if !only_rises(kernel, facts, &checks) {
            return Err("whether its `reduction` overflows depends on the order of the terms");
        }
    }
    let mut prefixes = Prefixes::default();
    for reduction in reductions(Some(root)) {
        let checks = checks_on(kernel, facts, Storage::Variable(reduction.variable));
        (prefixes.reductions).extend((!checks.is_empty()).then(|| reduction.clone()));
        prefixes.checks.extend(checks.iter().map(|own| own.check));
    }
    if prefixes.checks.is_empty() {
        return Ok(prefixes);
    }
    let has_runs = nest.has_epilogue
        && nest.levels[0].is_parallel
        && facts.loops[&root.label].most_trips <= ORDINALS;
    match has_runs && needs_no_effects(problem.region, nest, root) {
        true => Ok(prefixes),
        false => Err("its `reduction` has overflow checks, and needs what the loop writes"),
    }
}

/// Whether an iteration computes the same if its stores go to variables, and its atomics nowhere.
fn needs_no_effects(region: &Region, nest: &Nest, root: &For) -> bool {
    let kernel = &region.kernel;
    let [loaded, _] = structure::touched(kernel, &root.body);
    let is_merged = |memory: &Memory| region.merges.iter().any(|own| own.memory == *memory);
    let reread = HashSet::<_>::from_iter(loaded.into_iter().filter(|own| !is_merged(own)));
    let is_reread = |statement: &Statement| {
        structure::writes(kernel, statement).is_some_and(|memory| reread.contains(&memory))
    };
    let is_parallel = |range: &For| {
        (nest.levels.iter()).any(|level| level.label == range.label && level.is_parallel)
    };
    let (uses, mut held) = (structure::uses(kernel, &root.body), 0);
    walk(&root.body, |one| held += usize::from(is_reread(one)));
    held <= MOST_HELD_STORES
        && !structure::any(&root.body, |statement| match statement {
            Statement::Let(value) => {
                matches!(kernel.operation(*value), Operation::Atomic { .. })
                    && (uses.contains_key(value) || is_reread(statement))
            }
            Statement::For(range) if is_parallel(range) => false,
            Statement::For(For { body, .. }) | Statement::Loop { body, .. } => {
                structure::any(body, is_reread)
            }
            other => matches!(other, Statement::Fence | Statement::Barrier),
        })
}

/// Divides the outermost loop into runs. Each thread reads the totals of all before it, so they are few.
pub(super) fn divide(problem: &Problem, most_threads: u64, draft: &mut Draft) -> Shared {
    let label = problem.nest.levels[0].label;
    let trips = problem.facts.loops[&label].most_trips;
    let most_threads = most_threads.min(problem.facts.work.sqrt() as u64).max(1);
    let side = match problem.target.class {
        DeviceClass::Gpu => floor_power(most_threads.min(problem.max_group_size().into())),
        DeviceClass::Cpu => 1,
    };
    let side = side.min(GPU_GROUP_SIZE);
    let groups = (u64::from(problem.target.compute_units.max(1)) * GROUPS_PER_UNIT)
        .min(problem.max_groups())
        .min(most_threads / u64::from(side))
        .min(trips.div_ceil(side.into()));
    let axis = Axis {
        label,
        groups: draft.extra(groups),
    };
    draft.launch(Purpose::Totals, groups, [side, 1, 1]);
    draft.launch(Purpose::Main, groups, [side, 1, 1]);
    Shared {
        division: Division::Iterations(vec![axis], Spread::Chunked),
        group_size: [side, 1, 1],
        groups,
        explanation: "reduction schedule: threads share 1 loop, and run it twice so that its \
                      overflow checks see the serial totals"
            .into(),
    }
}
