//! Finds loops side by side that can share one axis of threads, as these two over `j` can:
//!
//! ```text
//! for j in 0..n { c[i][j] = 0.0 }
//! for k in 0..n { for j in 0..n { c[i][j] += a[i][k] * b[k][j] } }
//! ```

use std::collections::HashMap;

use super::{Access, AccessKind, Facts, Footprint, LoopFacts};
use crate::ir::structure;
use crate::ir::{For, Kernel, Label, Statement};

/// Loops of one length, in which only iterations with the same number touch the same places.
#[derive(Default)]
pub struct Twins {
    pub loops: Vec<Label>,
    /// A loop around some of them that runs in order.
    pub ordered: Option<Label>,
}

pub struct Search<'a> {
    pub kernel: &'a Kernel,
    pub facts: &'a Facts,
    /// The bits of the parallel loops around them.
    pub parallel: u64,
}

impl Search<'_> {
    /// The twins that hold every write in `parent`. The one that does the most work is last.
    pub fn inside(&self, parent: &For) -> Option<Twins> {
        let mut twins = Twins::default();
        self.collect(&parent.body, &mut twins)?;
        let facts = |label: &Label| &self.facts.loops[label];
        twins
            .loops
            .sort_by_key(|label| (facts(label).depth, facts(label).work as u64));
        let ranges: Vec<_> = twins.loops.iter().map(facts).collect();
        let first = ranges.first()?;
        let is_fixed = |bound| self.facts.symbols.varies(bound).fixed_by(self.parallel);
        let are_alike = ranges.iter().all(|range| {
            let has_same_bounds = range.bounds == first.bounds && range.is_known;
            range.most_trips == first.most_trips
                && (range.is_uniform && first.is_uniform
                    || has_same_bounds && range.bounds.iter().all(is_fixed))
        });
        (are_alike && self.keep_apart(&ranges, facts(&parent.label))).then_some(twins)
    }

    fn collect(&self, block: &[Statement], twins: &mut Twins) -> Option<()> {
        for statement in block {
            match statement {
                Statement::For(range) => self.add_loop(range, twins)?,
                Statement::Loop { .. } => return None,
                _ => statement
                    .blocks()
                    .try_for_each(|inner| self.collect(inner, twins))?,
            }
        }
        Some(())
    }

    fn add_loop(&self, range: &For, twins: &mut Twins) -> Option<()> {
        let Some(facts) = self.facts.loops.get(&range.label) else {
            return Some(());
        };
        let accesses = &self.facts.accesses[facts.accesses.clone()];
        let mut writes = accesses.iter().filter(|access| access.writes()).peekable();
        writes.peek()?;
        if writes.any(|write| write.form.coefficient(facts.counter) == 0) {
            return match twins.ordered.replace(range.label) {
                None => self.collect(&range.body, twins),
                Some(_) => None,
            };
        }
        twins.loops.push(range.label);
        let is_bound = structure::breaks_out(range)
            || !structure::outer_assignments(&range.body).is_empty()
            || structure::writes_outer_private(self.kernel, &range.body);
        (!is_bound).then_some(())
    }

    /// Whether all accesses to what `parent` writes are in a twin, and in its iteration's window.
    fn keep_apart(&self, twins: &[&LoopFacts], parent: &LoopFacts) -> bool {
        let all = &self.facts.accesses;
        let writes = all[parent.accesses.clone()]
            .iter()
            .filter(|access| access.writes());
        let mut written: HashMap<_, _> = writes.map(|write| (write.memory, Vec::new())).collect();
        for (at, access) in all.iter().enumerate() {
            if let Some(footprints) = written.get_mut(&access.memory) {
                let twin = twins.iter().find(|twin| twin.accesses.contains(&at));
                footprints.push(twin.and_then(|twin| self.footprint(access, twin)));
            }
        }
        (written.into_values()).all(|own| Footprint::disjoint(own).is_some())
    }

    /// Only for a plain access that no loop moves but its twin and the parallel ones.
    fn footprint(&self, access: &Access, twin: &LoopFacts) -> Option<Footprint> {
        let outer = access.form.only(|symbol| symbol != twin.counter);
        let is_fixed = self.facts.symbols.varies(&outer).fixed_by(self.parallel);
        Footprint::of(self.facts, access, twin, |_| true)
            .filter(|_| is_fixed && access.kind != AccessKind::Atomic)
    }
}
