//! Turns a region and a plan into the kernels that an emitter prints.
//!
//! It sees the plan's choices (`parameters/`) and no sizes. The passes are listed in `PASSES`.
//!
//! May import: `ir`, `target`, `analysis`, `collective`.

mod arguments;
pub(crate) mod arrays;
mod contraction;
mod fuse;
pub(crate) mod guards;
mod histogram;
pub(crate) mod merge;
mod narrow;
mod notes;
pub(crate) mod parameters;
mod persistent;
mod plain;
mod prefixes;
mod prune;
mod records;
mod reduction;
pub(crate) mod registers;
pub mod report;
mod rows;
mod screen;
pub(crate) mod team;
mod tiles;
mod transpose;
mod unroll;
mod window;

use std::borrow::Cow;
use std::collections::HashMap;

use crate::ir::{
    self, Arena, Builder, Kernel, Label, Memory, MemoryInfo, Operation, Scalar, SiteId, Space,
    Value, Variable,
};
use crate::{Language, Refusal, Region, Site, Target};
use parameters::polls::Poll;
use parameters::{Plan, Purpose, Schedule, ScratchType, Slot};
use report::{Layout, Watch, polls};

/// The kernels of one plan. All take the same arguments: the region's buffers, the scratch buffers,
/// the report if there is one, and then the region's parameters and the launch's extras.
#[derive(Clone, Debug)]
pub struct Program {
    pub kernels: Vec<Kernel>,
    pub report: Option<Layout>,
    /// Whether the scalars come in one last buffer instead, 8 bytes to each.
    pub is_packed: bool,
    /// Those that the report refers to: the region's, and any that the plan adds.
    pub sites: Arena<SiteId, Site>,
}

/// A kernel on its way through the passes.
struct Stage {
    kernel: Kernel,
    /// Where its threads stop on a fault, once it is scheduled.
    watch: Option<Watch>,
}

/// What the passes read.
struct Context<'a> {
    region: &'a Region,
    plan: &'a Plan,
    target: &'a Target,
    /// That of the kernel in hand.
    purpose: Purpose,
    report: Option<Layout>,
    /// The plan's polls, each with its flag.
    polls: Vec<(Variable, Poll)>,
    /// The words of this thread's fault. The first is `u64::MAX` until there is one.
    fault: Vec<Variable>,
}

type Pass = fn(Stage, &Context) -> Stage;

const PASSES: [(&str, Pass); 10] = [
    ("reduce through atomics", |stage, context| {
        stage.map(|kernel| merge::use_atomics(kernel, context))
    }),
    ("remove proved checks", |stage, context| {
        stage.map(|kernel| prune::run(kernel, context.plan))
    }),
    ("unroll loops over arrays", |stage, context| {
        stage.map(|kernel| registers::run(kernel, context.target))
    }),
    ("fuse running sums", |stage, context| {
        stage.map(|kernel| fuse::run(kernel, &context.plan.fused))
    }),
    ("narrow integers", |stage, context| {
        stage.map(|kernel| narrow::run(kernel, context.plan.wide.as_deref()))
    }),
    ("insert polls", |stage, context| {
        stage.map(|kernel| polls::insert(kernel, &context.polls))
    }),
    ("schedule", |Stage { kernel, .. }, context| {
        let epilogue =
            (context.plan.epilogue.as_ref()).filter(|_| context.purpose == Purpose::Epilogue);
        let stage = match &context.plan.schedule {
            _ if let Some(plan) = epilogue => reduction::epilogue(kernel, plan, context),
            _ if let Purpose::Ranges(step) = context.purpose => {
                guards::ranges::check(kernel, step, context)
            }
            Schedule::Serial | Schedule::Checked(_) => plain::serial(kernel, context),
            Schedule::Plain(plain) => plain::run(kernel, plain, context),
            Schedule::Persistent(plan) => persistent::run(kernel, plan, context),
            Schedule::Team(plan) => team::run(kernel, plan, context),
        };
        stage.map(|kernel| report::declare(kernel, &context.fault))
    }),
    ("write reports", report::run),
    ("remove dead code", |mut stage, _| {
        ir::remove_dead_code(&mut stage.kernel);
        stage
    }),
    ("pack arguments", |stage, context| {
        stage.map(|kernel| arguments::pack(kernel, context.target))
    }),
];

impl Stage {
    fn map(self, pass: impl FnOnce(Kernel) -> Kernel) -> Self {
        Self {
            kernel: pass(self.kernel),
            watch: self.watch,
        }
    }
}

pub fn generate(region: &Region, plan: &Plan, target: &Target) -> Result<Program, Refusal> {
    let mut region = Cow::Borrowed(region);
    for guard in &plan.guards {
        region = Cow::Owned(guards::apply(&region, guard));
    }
    if matches!(plan.schedule, Schedule::Persistent(_)) {
        region = Cow::Owned(region.with_every_directive());
    }
    // A fault names the index of the loop that the user wrote.
    if !plan.reshapes.is_empty() {
        prune::add_indices(&mut region.to_mut().kernel.body);
    }
    for (at, reshape) in plan.reshapes.iter().enumerate() {
        let reshaped = reshape.apply(&region, at == 0);
        region = Cow::Owned(reshaped.expect("the planner reshaped it").region);
    }
    let region = &*region;
    let mut kernel = match &plan.schedule {
        Schedule::Team(plan) => team::start(region, plan)?,
        _ => region.kernel.clone(),
    };
    if plan.reshapes.is_empty() && region.teamwork.carrier.is_none() {
        prune::add_indices(&mut kernel.body);
    }
    add_scratch(&mut kernel, &plan.scratch);
    let report = plan.reports().then(|| Layout::new(region, plan, target));
    let mut context = Context {
        region,
        plan,
        target,
        purpose: Purpose::Main,
        report,
        fault: report.map_or(Vec::new(), |layout| layout.add_words(&mut kernel)),
        polls: polls::flags(&mut kernel, &plan.polls),
    };
    kernel.parameters.extend(vec![Scalar::U64; plan.extras]);
    if target.language == Language::Ir {
        kernel.notes = notes::gather(region, plan);
    }
    let kernels = Vec::from_iter(plan.kernels.iter().map(|entry| {
        context.purpose = entry.purpose;
        let mut stage = Stage {
            kernel: guards::select_run(kernel.clone(), &plan.guards, entry.only_claims),
            watch: None,
        };
        for (name, pass) in PASSES {
            stage = pass(stage, &context);
            if cfg!(debug_assertions)
                && let Err(error) = ir::verify(&stage.kernel)
            {
                panic!(
                    "the pass \"{name}\" broke the kernel: {error}\n{}",
                    stage.kernel
                );
            }
        }
        stage.kernel
    }));
    (kernels.iter()).try_for_each(|own| arguments::check(own, target))?;
    Ok(Program {
        is_packed: (kernels.iter()).any(|own| own.parameters.len() < kernel.parameters.len()),
        kernels,
        report: context.report,
        sites: region.sites.clone(),
    })
}

impl Context<'_> {
    /// Gives each twin what `by_loop` has for the loop that it goes with.
    fn add_twins<T: Copy>(&self, mut by_loop: HashMap<Label, T>) -> HashMap<Label, T> {
        for (twin, main) in &self.plan.twins {
            by_loop.extend(by_loop.get(main).map(|entry| (*twin, *entry)));
        }
        by_loop
    }

    /// An extra argument, cut to `scalar`.
    fn extra(&self, builder: &mut Builder, slot: Slot, scalar: Scalar) -> Value {
        let position = self.region.kernel.parameters.len() + slot.0;
        let value = builder.compute(Scalar::U64, Operation::Parameter(position));
        builder.cast(value, scalar)
    }
}

pub(crate) fn add_memory(
    kernel: &mut Kernel,
    name: &str,
    space: Space,
    element: Option<Scalar>,
) -> Memory {
    kernel.memories.push(MemoryInfo {
        name: name.into(),
        space,
        element,
    })
}

fn add_scratch(kernel: &mut Kernel, scratch: &[ScratchType]) {
    for own in scratch {
        add_memory(
            kernel,
            own.name,
            Space::Global { writable: true },
            own.element,
        );
    }
}

/// Makes `value` stand for `replacement` from here on, so that its users need not change.
fn redefine(builder: &mut Builder, value: Value, replacement: Value) {
    builder.kernel.values[value].operation = match builder.scalar_of(value).is_half() {
        true => Operation::Bitcast(builder.bitcast(replacement, Scalar::U16)),
        false => Operation::Cast(replacement),
    };
    builder.push(ir::Statement::Let(value));
}

/// Pushes `statement` with each block inside it passed through `rewrite`.
pub(crate) fn push_rewritten(
    builder: &mut Builder,
    mut statement: ir::Statement,
    mut rewrite: impl FnMut(&mut Builder, ir::Block),
) {
    for block in statement.blocks_mut() {
        let old = std::mem::take(block);
        *block = builder.block(|builder| rewrite(builder, old));
    }
    builder.push(statement);
}

/// A builder for a new body, and the old one.
fn reopen(mut kernel: Kernel) -> (Builder, ir::Block) {
    let body = std::mem::take(&mut kernel.body);
    (Builder::new(kernel), body)
}
