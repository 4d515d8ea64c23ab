//! Reductions: each thread accumulates alone, and fixed trees combine the threads and the groups.
//!
//! The order depends only on the launch's geometry, so every run gives the same bits.

use super::add_memory;
use super::parameters::plain::Plain;
use super::plain::{builtin, strided_trips, thread_in_group};
use super::team::exchange::carrier;
use crate::ir::{
    BinaryOp, Builder, Builtin, CompareOp, Constant, Kernel, Memory, Scalar, Space, Statement,
    Value, Variable,
};

pub(super) struct Reducer {
    items: Vec<Item>,
    group_size: [u32; 3],
}

struct Item {
    variable: Variable,
    op: BinaryOp,
    /// The type of partial results, which can be stored and computed with.
    carrier: Scalar,
    /// A partial result for each group.
    partials: Memory,
    /// One for each thread of a group.
    tree: Memory,
}

impl Item {
    /// The identity, unless the operator is one for which the initial value may count many times.
    fn identity(&self, scalar: Scalar) -> Option<Constant> {
        match self.op {
            BinaryOp::Add | BinaryOp::Xor => Some(Constant::from_float(scalar, -0.0)),
            BinaryOp::Mul => Some(Constant::from_float(scalar, 1.0)),
            _ => None,
        }
    }
}

impl Reducer {
    /// Adds the local memory for the reductions of the top-level loop at `root`.
    pub fn new(kernel: &mut Kernel, root: usize, plain: &Plain) -> Self {
        let sharing = match &kernel.body[root] {
            Statement::For(range) => range.sharing.clone(),
            _ => None,
        };
        let threads: u32 = plain.group_size.iter().product();
        let reductions = sharing.into_iter().flat_map(|sharing| sharing.reductions);
        let items = reductions
            .zip(&plain.partials)
            .map(|(reduction, &partials)| {
                let carrier = carrier(kernel.variables[reduction.variable].scalar);
                let bytes = threads * carrier.bytes();
                Item {
                    variable: reduction.variable,
                    op: reduction.op,
                    carrier,
                    partials,
                    tree: add_memory(kernel, "tree", Space::Local { bytes }, Some(carrier)),
                }
            });
        Self {
            items: items.collect(),
            group_size: plain.group_size,
        }
    }

    /// How many threads combine the groups' results.
    pub fn threads(&self) -> u32 {
        if self.items.is_empty() {
            return 1;
        }
        self.group_size.iter().product()
    }

    /// Variables for this thread's results that outlive the scope which a fault leaves.
    pub fn declare_results(&self, builder: &mut Builder) -> Vec<Variable> {
        let declare = |item: &Item| {
            let zero = builder.number(item.carrier, 0);
            builder.variable(zero)
        };
        self.items.iter().map(declare).collect()
    }

    pub fn start(&self, builder: &mut Builder) {
        for item in &self.items {
            if let Some(identity) = item.identity(builder.kernel.variables[item.variable].scalar) {
                let identity = builder.constant(identity);
                builder.set(item.variable, identity);
            }
        }
    }

    pub fn keep(&self, builder: &mut Builder, results: &[Variable]) {
        for (item, result) in self.items.iter().zip(results) {
            let value = builder.get(item.variable);
            let value = builder.cast(value, item.carrier);
            builder.set(*result, value);
        }
    }

    pub fn store_partials(&self, builder: &mut Builder, results: &[Variable]) {
        let thread = thread_in_group(builder, self.group_size);
        let threads = builder.number(Scalar::U32, self.threads());
        self.combine_threads(builder, results, thread, threads);
        let is_first = builder.compare_with(CompareOp::Eq, thread, 0);
        builder.if_then(is_first, |builder| {
            let group = builtin(builder, Builtin::Group(0));
            for (item, result) in self.items.iter().zip(results) {
                let value = builder.get(*result);
                builder.store(item.partials, group, value);
            }
        });
    }

    /// Leaves the total of `count` partial results in the first thread's variables.
    pub fn combine_partials(&self, builder: &mut Builder, count: Value) -> Vec<Variable> {
        let totals = self.declare_results(builder);
        let thread = builtin(builder, Builtin::ThreadInGroup(0));
        let [one, threads] = [1, self.threads()].map(|number| builder.number(Scalar::U32, number));
        let has_work = builder.compare(CompareOp::Lt, thread, count);
        builder.if_then(has_work, |builder| {
            for (item, total) in self.items.iter().zip(&totals) {
                let first = builder.load(item.carrier, item.partials, thread);
                builder.set(*total, first);
            }
            let trips = strided_trips(builder, count, thread, threads);
            builder.for_range(one, trips, |builder, trip| {
                let skipped = builder.binary(BinaryOp::Mul, trip, threads);
                let index = builder.binary(BinaryOp::Add, thread, skipped);
                self.accumulate(builder, &totals, |item| item.partials, index);
            });
        });
        self.combine_threads(builder, &totals, thread, count);
        totals
    }

    fn accumulate(
        &self,
        builder: &mut Builder,
        totals: &[Variable],
        memory: impl Fn(&Item) -> Memory,
        index: Value,
    ) {
        for (item, total) in self.items.iter().zip(totals) {
            let (sum, next) = (
                builder.get(*total),
                builder.load(item.carrier, memory(item), index),
            );
            let sum = builder.binary(item.op, sum, next);
            builder.set(*total, sum);
        }
    }

    /// Combines the variables of the first `count` threads into the first thread's.
    fn combine_threads(
        &self,
        builder: &mut Builder,
        totals: &[Variable],
        thread: Value,
        count: Value,
    ) {
        for half in (0..self.threads().ilog2()).rev().map(|power| 1u32 << power) {
            // The upper half hands over and retires, so no place is written twice.
            let place = builder.binary_with(BinaryOp::Sub, thread, half);
            let hands_over = builder.compare_with(CompareOp::Lt, place, half);
            builder.if_then(hands_over, |builder| {
                for (item, total) in self.items.iter().zip(totals) {
                    let value = builder.get(*total);
                    builder.store(item.tree, thread, value);
                }
            });
            builder.push(Statement::Barrier);
            let partner = builder.binary_with(BinaryOp::Add, thread, half);
            let stays = builder.compare_with(CompareOp::Lt, thread, half);
            let has_partner = builder.compare(CompareOp::Lt, partner, count);
            let takes = builder.binary(BinaryOp::And, stays, has_partner);
            builder.if_then(takes, |builder| {
                self.accumulate(builder, totals, |item| item.tree, partner);
            });
        }
    }

    /// Combines each total with its variable's initial value.
    pub fn add_totals(&self, builder: &mut Builder, totals: &[Variable]) {
        for (item, total) in self.items.iter().zip(totals) {
            let (initial, total) = (builder.get(item.variable), builder.get(*total));
            let scalar = builder.scalar_of(initial);
            let initial = builder.cast(initial, item.carrier);
            let result = builder.binary(item.op, initial, total);
            let result = match scalar {
                Scalar::Bool => builder.compare_with(CompareOp::Ne, result, 0),
                _ => builder.cast(result, scalar),
            };
            builder.set(item.variable, result);
        }
    }
}
