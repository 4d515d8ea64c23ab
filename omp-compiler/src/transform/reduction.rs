//! Reductions: each thread accumulates alone, each group stores a total, and the epilogue adds those.

use super::parameters::plain::Plain;
use super::plain::{builtin, thread_in_group};
use crate::Target;
use crate::collective::{self, Clauses, Group, Partials};
use crate::ir::{Builder, Builtin, Kernel, Reduction, Scalar, Statement, Value, Variable};

pub(super) struct Reducer<'a> {
    /// Those whose results the epilogue needs.
    reductions: Vec<Reduction>,
    partials: Partials,
    group_size: [u32; 3],
    target: &'a Target,
}

impl<'a> Reducer<'a> {
    /// For the top-level loop at `root`.
    pub fn new(kernel: &Kernel, root: usize, plain: &Plain, target: &'a Target) -> Self {
        let sharing = match &kernel.body[root] {
            Statement::For(range) if !plain.partials.is_empty() => range.sharing.clone(),
            _ => None,
        };
        Self {
            reductions: sharing.map_or(Vec::new(), |sharing| sharing.reductions),
            partials: Partials::stored_in(kernel, &plain.partials),
            group_size: plain.group_size,
            target,
        }
    }

    pub fn clauses(&self) -> Clauses<'_> {
        Clauses(&self.reductions)
    }

    /// How many threads combine the groups' results.
    pub fn threads(&self) -> u32 {
        if self.reductions.is_empty() {
            return 1;
        }
        self.group_size.iter().product()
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
        let thread = thread_in_group(builder, self.group_size);
        let mut group = Group::new(thread, self.threads(), self.target);
        let own = collective::get(builder, results);
        group.reduce_in_first(builder, &self.clauses(), own, |builder, totals| {
            let index = builtin(builder, Builtin::Group(0));
            self.partials.store(builder, index, &totals);
        });
    }

    /// Has the first thread run `then` with the total of `count` partial results.
    pub fn combine_partials(
        &self,
        builder: &mut Builder,
        count: Value,
        then: impl FnOnce(&mut Builder, Vec<Value>),
    ) {
        let thread = builtin(builder, Builtin::ThreadInGroup(0));
        let share = [thread, count, builder.number(Scalar::U32, self.threads())];
        let (clauses, nothing) = (self.clauses(), self.clauses().identities(builder));
        let own = (self.partials).fold(builder, (&clauses, nothing), share, |_, nth| nth);
        Group::new(thread, self.threads(), self.target)
            .reduce_in_first(builder, &clauses, own, then);
    }
}
