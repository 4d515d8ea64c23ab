//! Prove, then launch: what holds of a region once its parameters are known.
//!
//! One pass over the kernel gives each integer a linear form over loop counters and opaque symbols.
//! Bounds on those forms prove checks and widths, and a small integer solver finds dependences.
//!
//! May import: `ir`, `target`, `source`.

mod arguments;
pub mod counter;
mod dependence;
mod flow;
pub mod interior;
pub mod league;
mod linear;
mod marks;
pub mod nest;
pub mod overflow;
pub mod parts;
pub mod phases;
mod races;
pub mod recurrence;
pub mod repeats;
pub mod reshape;
pub mod scratch;
mod squared;
mod symbols;
pub mod teams;
mod truth;
mod twins;
pub mod undecided;
mod values;

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::ops::Range;

pub use arguments::{Arguments, Line};
pub use dependence::Footprint;
pub use linear::{Interval, Linear, Symbol, gcd};
use recurrence::Sums;
pub use squared::Anchor;
use symbols::{Path, Symbols, Varies};

use crate::ir::structure;
use crate::ir::{Kernel, Label, Memory, Scalar, SiteId, Statement, Value};

/// What the analysis of a kernel needs, whatever its parameters are.
#[derive(Clone, Debug)]
pub struct Analyser {
    written: HashSet<Memory>,
    steering: Vec<usize>,
    pub sums: Sums,
}

impl Analyser {
    pub fn new(kernel: &Kernel) -> Self {
        let mut written = HashSet::new();
        structure::walk(&kernel.body, |statement| {
            written.extend(structure::writes(kernel, statement));
        });
        Self {
            written,
            steering: structure::steering_parameters(kernel),
            sums: Sums::find(kernel),
        }
    }

    /// The positions of the only parameters that the facts depend on.
    pub fn steering(&self) -> &[usize] {
        &self.steering
    }

    /// Keeps the facts from depending on the parameters at these positions.
    pub fn hide(&mut self, hidden: &[usize]) {
        self.steering.retain(|at| !hidden.contains(at));
    }

    pub fn is_written(&self, memory: Memory) -> bool {
        self.written.contains(&memory)
    }

    pub fn facts(&self, kernel: &Kernel, scalars: Arguments) -> Facts {
        let scope = Scope {
            limits: None,
            trusts_checks: true,
        };
        self.facts_within(kernel, scalars, scope)
    }

    pub fn facts_within(&self, kernel: &Kernel, scalars: Arguments, scope: Scope) -> Facts {
        flow::run(
            kernel,
            (&self.written, &self.sums),
            (scalars, &self.steering),
            scope,
        )
    }
}

/// The runs of a kernel that facts are about.
#[derive(Clone, Copy)]
pub struct Scope<'a> {
    /// Ranges that the counters of some loops stay in. With these, the facts say what is settled.
    pub limits: Option<&'a [(Label, Interval)]>,
    /// Whether a check that fails ends the run.
    pub trusts_checks: bool,
}

/// Code that these parameters never reach adds nothing here.
#[derive(Clone, Debug, Default)]
pub struct Facts {
    pub symbols: Symbols,
    /// The condition and site of each check that may fail.
    pub unproved: BTreeSet<(Value, SiteId)>,
    /// Whether one of them depends on loop counters alone, and so most likely does fail.
    pub likely_fault: bool,
    pub prints: bool,
    /// For each overflow check on signed integers that may fail: the most that all runs of it get from
    /// each operand together, if that is never negative.
    most_added: HashMap<Value, [Option<i128>; 2]>,
    /// The 64-bit integers that may not fit in 32 bits.
    pub wide: BTreeSet<Value>,
    /// Those to memory that threads share, in program order.
    pub accesses: Vec<Access>,
    /// If checks are not trusted, the range of each access's index, by memory, index and type.
    pub reach: BTreeMap<(Memory, Value, Scalar), Interval>,
    pub loops: HashMap<Label, LoopFacts>,
    /// Of the values inside loops. They are looked for only within [`Scope::limits`].
    pub settled: BTreeMap<Value, interior::Settled>,
    /// How many more values there might have been settled.
    pub unsettled: usize,
    /// Roughly how many statements run.
    pub work: f64,
}

impl Facts {
    /// Whether `block` has a check that may fail.
    pub fn may_fault(&self, block: &[Statement]) -> bool {
        structure::any(block, |statement| {
            matches!(statement, Statement::Check { condition, site, .. }
                if self.unproved.contains(&(*condition, *site)))
        })
    }

    /// Writes the accesses of `twin` in terms of the counter of the loop that it goes with.
    pub fn merge_counters(&mut self, twin: Label, main: Label) {
        let (twin, main) = (&self.loops[&twin], self.loops[&main].counter);
        for Access { form, .. } in &mut self.accesses[twin.accesses.clone()] {
            let terms = form.terms.iter_mut();
            terms
                .filter(|term| term.0 == twin.counter)
                .for_each(|term| term.0 = main);
            form.terms.sort_unstable();
        }
    }

    /// The most that all runs of an overflow check on signed integers add, if that is never negative.
    pub fn most_added_by(&self, check: Value) -> Option<i128> {
        self.most_added.get(&check)?[1]
    }

    /// Whether the host must read a report after the launch.
    pub fn reports(&self) -> bool {
        self.prints || !self.unproved.is_empty()
    }

    /// How far the access moves, in scalars, from one iteration of `range` to the next.
    pub fn stride(&self, access: &Access, range: &LoopFacts) -> Option<i128> {
        let others = access.form.only(|symbol| symbol != range.counter);
        let is_linear = self.symbols.varies(&others).loops & Varies::loop_bit(range.depth) == 0;
        is_linear.then(|| access.form.coefficient(range.counter))
    }
}

#[derive(Clone, Debug)]
pub struct LoopFacts {
    /// Counts the iterations from 0.
    pub counter: Symbol,
    /// How many loops are around it.
    pub depth: usize,
    pub most_trips: u64,
    /// Whether `most_trips` is a fair measure of the loop, and not just of its type.
    pub is_known: bool,
    /// Whether its bounds are the same every time.
    pub is_uniform: bool,
    /// Whether it has `most_trips` iterations every time, unless it ends early.
    pub has_fixed_trips: bool,
    /// The start and the end.
    pub bounds: [Linear; 2],
    /// Positions in [`Facts::accesses`].
    pub accesses: Range<usize>,
    /// Roughly how often the whole loop runs.
    pub runs: f64,
    /// Roughly how many statements an iteration runs.
    pub work: f64,
}

#[derive(Clone, Debug)]
pub struct Access {
    pub memory: Memory,
    pub index: Value,
    /// What is loaded or stored.
    pub value: Value,
    pub scalar: Scalar,
    pub kind: AccessKind,
    /// Equals the index.
    pub form: Linear,
    /// For written memory, the range of the index less the outermost loop's term.
    pub inner_offsets: Option<Interval>,
    /// What is known to hold when it runs.
    path: Path,
    /// Whether a condition on loop counters guards it that `path` does not capture.
    obscured: bool,
    /// Whether any condition that is not decided guards it.
    pub is_conditional: bool,
    /// Roughly how often it runs.
    pub executions: f64,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum AccessKind {
    Load,
    Store {
        /// What the stored value changes with.
        varies: Varies,
        site: Option<SiteId>,
    },
    Atomic,
}

impl Access {
    pub fn writes(&self) -> bool {
        self.kind != AccessKind::Load
    }
}
