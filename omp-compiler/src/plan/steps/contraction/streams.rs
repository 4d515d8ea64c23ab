//! Sorts a contraction's accesses into operands and cells.

use std::collections::BTreeMap;

use super::Contracted;
use super::axes::{Loop, Loops};
use crate::analysis::{Access, AccessKind, Facts, Footprint, Interval, Linear, Symbol};
use crate::ir::structure::{any, writes};
use crate::ir::{Memory, Scalar, Statement};
use crate::plan::obstacle::Obstacle;
use crate::plan::{Draft, Problem};
use crate::transform::parameters::contraction::{
    BATCH, COLUMNS, Cell, GROUP_WIDTH, Operand, REDUCTION, ROWS, Stream,
};

pub const MAX_OPERANDS: usize = 16;
pub const MAX_CELLS: usize = 16;

/// The indices that `form` takes over the whole nest, if only its counters are in it.
fn reach(form: &Linear, loops: &[Loop]) -> Option<Interval> {
    let range_of = |symbol: Symbol| loops.iter().find(|(_, range)| range.counter == symbol);
    if form.symbols().any(|symbol| range_of(symbol).is_none()) {
        return None;
    }
    let trips = |symbol| range_of(symbol).map_or(1, |(_, range)| range.most_trips);
    form.over(|symbol| Interval::new(0, i128::from(trips(symbol)) - 1))
}

fn length(problem: &Problem, access: &Access) -> u64 {
    problem.buffer_bytes(access.memory) as u64 / u64::from(access.scalar.bytes())
}

/// Whether the nest writes nothing that any access by this index reads, as where it updates one block
/// of a buffer from others.
fn is_input(problem: &Problem, access: &Access) -> bool {
    let facts = problem.facts;
    let same = (facts.accesses.iter())
        .filter(|own| (own.memory, own.index) == (access.memory, access.index));
    !problem.analyser.is_written(access.memory)
        || !same.clone().any(Access::writes)
            && facts.spares(problem.nest.levels[0].label, &Vec::from_iter(same.cloned()))
}

/// The reduction loop's loads that move with it through its inputs, by address.
pub fn find<'a>(
    problem: &Problem,
    squared: &'a Facts,
    parallel: &Loops,
    reduction: &Loops,
) -> Vec<Vec<&'a Access>> {
    let loops = [&parallel.0[..], &reduction.0].concat();
    let inside = &squared.accesses[reduction.0[0].1.accesses.clone()];
    by_address(inside.iter().filter(|access| {
        reduction.moves(access)
            && length(problem, access) > 0
            && reach(&access.form, &loops).is_some()
            && is_input(problem, access)
    }))
}

impl Contracted<'_> {
    /// Tiles run accesses that a condition might have skipped, so this goes by the buffer's size.
    fn is_inside_buffer(&self, access: &Access) -> bool {
        let buffer = Interval::new(0, i128::from(length(self.problem, access)) - 1);
        reach(&access.form, &Vec::from_iter(self.loops().cloned()))
            .is_some_and(|reach| buffer.contains(reach))
    }

    /// Whether `width` neighbours along the axis always make an aligned vector in the buffer.
    pub fn aligns(&self, access: &Access, axis: usize, width: u32) -> bool {
        self.axes[axis].aligns(access, width) && self.is_inside_buffer(access)
    }

    /// The same, but a vector may also lie wholly outside the buffer.
    pub(super) fn has_chunks(&self, access: &Access, axis: usize, width: u32) -> bool {
        let is_whole = length(self.problem, access).is_multiple_of(width.into());
        self.axes[axis].aligns(access, width) && (is_whole || self.is_inside_buffer(access))
    }

    fn stream(&self, accesses: &[&Access], draft: &mut Draft) -> Stream {
        let access = accesses[0];
        Stream {
            memory: access.memory,
            scalar: access.scalar,
            indices: accesses.iter().map(|access| access.index).collect(),
            base: draft.extra(access.form.constant as u64),
            strides: self.axes.each_ref().map(|axis| axis.strides(access, draft)),
            last: (!self.is_inside_buffer(access))
                .then(|| draft.extra(length(self.problem, access) - 1)),
        }
    }

    pub(super) fn operand(&self, accesses: &[&Access], draft: &mut Draft) -> Operand {
        let access = accesses[0];
        let side = match self.axes[COLUMNS].moves(access) {
            true => COLUMNS,
            false => ROWS,
        };
        let distance = |axis: usize| self.axes[axis].step(access).abs();
        let runs_along_k = distance(side) == 0 || distance(REDUCTION) < distance(side);
        let along = if runs_along_k { REDUCTION } else { side };
        Operand {
            stream: self.stream(accesses, draft),
            side,
            runs_along_k,
            mask: Vec::new(),
            is_aligned: self.aligns(access, along, GROUP_WIDTH),
        }
    }

    pub(super) fn cells(
        &self,
        accesses: &[Access],
        step: &[Statement],
        draft: &mut Draft,
    ) -> Result<Vec<Cell>, Obstacle> {
        let mut written: BTreeMap<Memory, Vec<&Access>> = BTreeMap::new();
        for access in accesses
            .iter()
            .filter(|access| self.problem.analyser.is_written(access.memory))
        {
            written.entry(access.memory).or_default().push(access);
        }
        let inside = &accesses[self.problem.facts.loops[&self.problem.nest.levels[0].label]
            .accesses
            .clone()];
        written.retain(|memory, _| inside.iter().any(|access| access.memory == *memory));
        let early = &accesses[..self.axes[REDUCTION].0[0].1.accesses.end];
        let mut cells = Vec::new();
        for (memory, mut all) in written {
            let is_early = |own: &Access| early.iter().any(|one| address(one) == address(own));
            if !self.is_owned(&all) && early.iter().any(|access| access.memory == memory) {
                all.retain(|access| !is_input(self.problem, access));
            }
            let is_aliased = !self.is_owned(&all);
            if is_aliased {
                all.retain(|access| is_early(access));
                if !(all.is_empty() || self.is_owned(&all) && self.is_sure(step, memory)) {
                    return Err("its results are not each in a place of their own".into());
                }
            }
            cells.extend(by_address(all.into_iter()).iter().map(|same| Cell {
                stream: self.stream(same, draft),
                is_loaded: same.iter().any(|access| !access.writes()),
                is_stored: !is_aliased && same.iter().any(|access| access.writes()),
                is_early: is_early(same[0]),
                is_aligned: !is_aliased && self.aligns(same[0], COLUMNS, GROUP_WIDTH),
                is_aliased,
            }));
        }
        Ok(cells)
    }

    /// Whether the reduction loop writes `memory` in each iteration, or else never. A result that
    /// writes nothing must not touch its cell, which may be another's to write.
    fn is_sure(&self, step: &[Statement], memory: Memory) -> bool {
        let (kernel, loops) = (&self.problem.region.kernel, &self.problem.facts.loops);
        let may_skip = |statement: &Statement| match statement {
            Statement::For(range) => {
                let is_only =
                    matches!(self.axes[REDUCTION].0[..], [(own, _)] if own == range.label);
                !is_only && !loops.get(&range.label).is_some_and(|own| own.is_uniform)
            }
            _ => matches!(statement, Statement::If { .. } | Statement::Loop { .. }),
        };
        !any(step, may_skip) || !any(step, |one| writes(kernel, one) == Some(memory))
    }

    /// Whether each result has a few bytes to itself, which hold all of its accesses.
    fn is_owned(&self, accesses: &[&Access]) -> bool {
        let is_regular = |access: &&Access| {
            access.kind != AccessKind::Atomic
                && !self.axes[REDUCTION].moves(access)
                && self.is_inside_buffer(access)
        };
        let results = [ROWS, COLUMNS, BATCH].map(|axis| &self.axes[axis].0);
        let results = results.into_iter().flatten().map(|own| &own.1);
        (1..=4 * MAX_CELLS).contains(&accesses.len())
            && accesses.iter().all(is_regular)
            && Footprint::disjoint_in_box(accesses, results)
    }
}

fn address(access: &Access) -> (Memory, Scalar, i128, &[(Symbol, i128)]) {
    (
        access.memory,
        access.scalar,
        access.form.constant,
        &access.form.terms,
    )
}

/// Groups come in program order, so that the sizes don't change the plan.
fn by_address<'a>(accesses: impl Iterator<Item = &'a Access>) -> Vec<Vec<&'a Access>> {
    let (mut positions, mut groups) = (BTreeMap::new(), Vec::<Vec<_>>::new());
    for access in accesses {
        let at = *positions.entry(address(access)).or_insert(groups.len());
        groups.resize(groups.len().max(at + 1), Vec::new());
        groups[at].push(access);
    }
    groups
}
