//! Sorts a contraction's accesses into operands and cells.

use std::collections::BTreeMap;

use super::Contracted;
use super::axes::{Loop, Loops};
use crate::analysis::{Access, AccessKind, Footprint, Interval, Linear, Symbol};
use crate::ir::{Memory, Scalar};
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

/// The reduction loop's loads that move with it through read-only memory, by address.
pub fn find<'a>(
    problem: &Problem<'a>,
    parallel: &Loops,
    reduction: &Loops,
) -> Vec<Vec<&'a Access>> {
    let loops = [&parallel.0[..], &reduction.0].concat();
    let inside = &problem.facts.accesses[reduction.0[0].1.accesses.clone()];
    by_address(inside.iter().filter(|access| {
        !problem.analyser.is_written(access.memory)
            && reduction.moves(access)
            && length(problem, access) > 0
            && reach(&access.form, &loops).is_some()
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
            is_aligned: self.aligns(access, along, GROUP_WIDTH),
        }
    }

    pub(super) fn cells(
        &self,
        accesses: &[Access],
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
        for (memory, all) in written {
            if all.len() > 4 * MAX_CELLS || !self.is_owned(&all) {
                if early.iter().any(|access| access.memory == memory) {
                    return Err("its results are not each in a place of their own".into());
                }
                continue;
            }
            cells.extend(by_address(all.into_iter()).iter().map(|same| {
                Cell {
                    stream: self.stream(same, draft),
                    is_loaded: same.iter().any(|access| !access.writes()),
                    is_stored: same.iter().any(|access| access.writes()),
                    is_early: early
                        .iter()
                        .any(|access| address(access) == address(same[0])),
                    is_aligned: self.aligns(same[0], COLUMNS, GROUP_WIDTH),
                }
            }));
        }
        Ok(cells)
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
        accesses.iter().all(is_regular) && Footprint::disjoint_in_box(accesses, results)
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
