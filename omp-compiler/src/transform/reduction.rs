//! Reductions: each thread accumulates alone, each group stores a total, and the epilogue adds those.

use super::parameters::Epilogue;
use super::plain::{builtin, drop_directives, finish, thread_in_group, watch};
use super::{Context, Stage, reopen};
use crate::analysis::nest::{root_position, root_reductions};
use crate::collective::{self, Clauses, Group, Partials};
use crate::ir::{Builder, Builtin, Kernel, Reduction, Scalar, Statement, Variable};

/// What a kernel of the nest does about them, whatever its schedule.
pub(super) struct Reducer<'a> {
    /// There are none unless the epilogue follows this kernel.
    reductions: Vec<Reduction>,
    partials: Partials,
    context: &'a Context<'a>,
}

impl<'a> Reducer<'a> {
    pub fn new(kernel: &Kernel, context: &'a Context<'a>) -> Self {
        let epilogue =
            (context.plan.epilogue.as_ref()).filter(|own| own.follows == context.purpose);
        Self {
            reductions: epilogue.map_or(Vec::new(), |_| root_reductions(kernel).to_vec()),
            partials: Partials::stored_in(kernel, epilogue.map_or(&[], |own| &own.partials)),
            context,
        }
    }

    pub fn clauses(&self) -> Clauses<'_> {
        Clauses(&self.reductions)
    }

    /// Variables for this thread's results that outlive the scope which a fault leaves.
    pub fn declare_results(&self, builder: &mut Builder) -> Vec<Variable> {
        let identities = self.clauses().identities(builder).into_iter();
        identities.map(|own| builder.variable(own)).collect()
    }

    pub fn keep(&self, builder: &mut Builder, results: &[Variable]) {
        let values = self.clauses().get(builder);
        collective::set(builder, results, &values);
    }

    pub fn store_partials(&self, builder: &mut Builder, results: &[Variable]) {
        if self.reductions.is_empty() {
            return;
        }
        let group_size = builder.kernel.group_size.expect("the schedule has set it");
        let thread = thread_in_group(builder, group_size);
        let mut group = Group::new(thread, group_size.iter().product(), self.context.target);
        let own = collective::get(builder, results);
        group.reduce_in_first(builder, &self.clauses(), own, |builder, totals| {
            let index = builtin(builder, Builtin::Group(0));
            self.partials.store(builder, index, &totals);
        });
    }
}

/// The kernel that combines the partial results, and has one thread run the prologue and the epilogue.
pub(super) fn epilogue(mut kernel: Kernel, plan: &Epilogue, context: &Context) -> Stage {
    let root = root_position(&kernel).expect("an epilogue follows a shared loop");
    let (reductions, partials) = (
        root_reductions(&kernel).to_vec(),
        Partials::stored_in(&kernel, &plan.partials),
    );
    drop_directives(&mut kernel.body);
    let (mut written, mut prologue) = reopen(kernel);
    let builder = &mut written;
    builder.kernel.name += "_epilogue";
    builder.kernel.group_size = Some([plan.threads, 1, 1]);
    let rest = prologue.split_off(root + 1);
    prologue.pop();
    let watch = watch(builder, true, context);
    let count = context.extra(builder, plan.groups, Scalar::U32);
    let thread = builtin(builder, Builtin::ThreadInGroup(0));
    let (share, clauses) = (
        [thread, count, builder.number(Scalar::U32, plan.threads)],
        Clauses(&reductions),
    );
    let nothing = clauses.identities(builder);
    let own = partials.fold(builder, (&clauses, nothing), share, |_, nth| nth);
    let mut group = Group::new(thread, plan.threads, context.target);
    group.reduce_in_first(builder, &clauses, own, |builder, totals| {
        let taking = builder.block(|builder| clauses.take_in(builder, &totals));
        builder.push(Statement::Scope {
            label: watch.scope,
            body: [prologue, taking, rest].concat(),
        });
    });
    finish(written, watch)
}
