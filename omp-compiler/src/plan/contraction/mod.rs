//! Finds contractions: nests in which a row of results reads one stream, and a column another.
//!
//! A result is one iteration of all the parallel loops, and the depth loop runs in order inside it.
//! Only the addresses are looked at. What is computed from them is copied, whatever it is.

mod flat;
mod tile;

use std::collections::BTreeMap;

pub use tile::{CpuTile, GROUP_WIDTH, GpuTile, Tile};

use super::{Draft, Problem, Slot};
use crate::analysis::parts::Parts;
use crate::analysis::structure::{find_loop, walk};
use crate::analysis::{Access, AccessKind, Interval, Linear, LoopFacts, Symbol};
use crate::ir::{Label, Memory, Scalar, Statement, Value};

/// Shorter sides and depths gain nothing from tiles.
const MIN_SIDE: u64 = 8;
const MIN_DEPTH: u64 = 16;
const MAX_OPERANDS: usize = 16;
const MAX_CELLS: usize = 16;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Contraction {
    pub rows: Extent,
    pub columns: Extent,
    pub depth: Extent,
    /// The other parallel loops.
    pub batches: Vec<Extent>,
    pub operands: Vec<Operand>,
    pub cells: Vec<Cell>,
    /// `U32` if every index fits, or else `U64`.
    pub index_type: Scalar,
    pub tile: Tile,
    /// Set if two of the parallel loops are really one.
    pub flat: Option<flat::Flat>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Extent {
    pub label: Label,
    pub count: Slot,
}

/// Scalars at an index that is linear in the nest's counters, and inside the buffer for all of them.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Stream {
    pub memory: Memory,
    pub scalar: Scalar,
    /// The index of each of the region's accesses to it.
    pub indices: Vec<Value>,
    pub base: Slot,
    /// For each loop that moves it.
    pub strides: Vec<(Label, Stride)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Stride {
    One,
    Other(Slot),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Side {
    Rows,
    Columns,
}

/// What the depth loop reads for a whole row, or a whole column, of results.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Operand {
    pub stream: Stream,
    pub side: Side,
    /// Whether its neighbours in memory lie along the depth, and not along its side.
    pub runs_along_depth: bool,
    /// Whether [`GROUP_WIDTH`] neighbours always make an aligned vector.
    pub is_aligned: bool,
}

/// A scalar of written memory that one result owns, and keeps in a register.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Cell {
    pub stream: Stream,
    pub is_stored: bool,
    /// Whether it is needed before the depth loop has ended.
    pub is_early: bool,
    /// Whether [`GROUP_WIDTH`] neighbouring columns always make an aligned vector.
    pub is_aligned: bool,
}

type Loop<'a> = (Label, &'a LoopFacts);
type Obstacle = &'static str;

struct Finder<'a> {
    problem: &'a Problem<'a>,
    axes: Vec<Loop<'a>>,
    depth: Loop<'a>,
}

/// Gives no obstacle if the nest does not look like a contraction at all.
pub fn plan(problem: &Problem, draft: &mut Draft) -> Result<Contraction, Option<Obstacle>> {
    plan_nest(problem, draft).or_else(|obstacle| match obstacle {
        None => flat::plan(problem, draft),
        Some(_) => Err(obstacle),
    })
}

fn plan_nest(problem: &Problem, draft: &mut Draft) -> Result<Contraction, Option<Obstacle>> {
    let finder = Finder::new(problem).ok_or(None)?;
    let streams = finder.streams();
    let [rows, columns] = finder.sides(&streams).ok_or(None)?;
    finder.build(&streams, rows, columns, draft).map_err(Some)
}

impl<'a> Finder<'a> {
    fn new(problem: &'a Problem<'a>) -> Option<Self> {
        let with_facts = |label: Label| Some((label, problem.facts.loops.get(&label)?));
        let levels = |is_parallel: bool| {
            let levels = problem.nest.levels.iter();
            let chosen = levels.filter(move |level| level.is_parallel == is_parallel);
            Vec::from_iter(chosen.filter_map(|level| with_facts(level.label)))
        };
        let (axes, mut ordered) = (levels(true), levels(false));
        let (innermost, facts) = *axes
            .last()
            .filter(|_| axes.len() > 1 && ordered.len() < 2)?;
        if ordered.is_empty() {
            walk(
                &find_loop(&problem.region.kernel.body, innermost).body,
                |statement| {
                    if let Statement::For(range) = statement {
                        ordered.extend(
                            with_facts(range.label)
                                .filter(|inner| inner.1.depth == facts.depth + 1),
                        );
                    }
                },
            );
        }
        let work = |(_, range): &Loop| (range.work * range.most_trips as f64) as u128;
        let depth = ordered.into_iter().max_by_key(work)?;
        Some(Self {
            problem,
            axes,
            depth,
        })
    }

    fn loops(&self) -> impl Iterator<Item = Loop<'a>> {
        self.axes.iter().copied().chain([self.depth])
    }

    /// The indices that `form` takes over the whole nest, if only its counters are in it.
    fn reach(&self, form: &Linear) -> Option<Interval> {
        let range_of = |symbol: Symbol| self.loops().find(|(_, range)| range.counter == symbol);
        if form.symbols().any(|symbol| range_of(symbol).is_none()) {
            return None;
        }
        let trips = |symbol| range_of(symbol).map_or(1, |(_, range)| range.most_trips);
        form.over(|symbol| Interval::new(0, i128::from(trips(symbol)) - 1))
    }

    /// Tiles run accesses that a condition might have skipped, so this goes by the buffer's size.
    fn is_inside_buffer(&self, access: &Access) -> bool {
        let bytes = self.problem.buffer_bytes(access.memory);
        let buffer = Interval::new(0, (bytes / access.scalar.bytes() as usize) as i128 - 1);
        self.reach(&access.form)
            .is_some_and(|reach| buffer.contains(reach))
    }

    /// The depth loop's loads that move with it through read-only memory, by address.
    fn streams(&self) -> Vec<Vec<&'a Access>> {
        let inside = &self.problem.facts.accesses[self.depth.1.accesses.clone()];
        by_address(inside.iter().filter(|access| {
            !self.problem.analyser.is_written(access.memory)
                && access.form.coefficient(self.depth.1.counter) != 0
                && self.is_inside_buffer(access)
        }))
    }

    /// The two parallel loops with the most reuse. Columns lie closest together in the output.
    fn sides(&self, streams: &[Vec<&Access>]) -> Option<[Loop<'a>; 2]> {
        let has_own = |one: &Loop, other: &Loop| {
            streams
                .iter()
                .any(|stream| moves(stream[0], one) && !moves(stream[0], other))
        };
        let pairs = self
            .axes
            .iter()
            .flat_map(|one| self.axes.iter().map(move |other| [*one, *other]));
        let pairs = pairs.filter(|[one, other]| has_own(one, other) && has_own(other, one));
        let output_stride = |(_, range): &Loop| {
            let stores = self
                .problem
                .facts
                .accesses
                .iter()
                .filter(|access| access.writes());
            stores
                .map(|store| store.form.coefficient(range.counter).abs())
                .min()
        };
        pairs.max_by_key(|[rows, columns]| {
            let reuse = rows.1.most_trips.min(128) * columns.1.most_trips.min(128);
            (reuse, std::cmp::Reverse(output_stride(columns)))
        })
    }

    fn check(&self, rows: Loop, columns: Loop) -> Result<(), Obstacle> {
        let trips = |(_, range): Loop| range.most_trips;
        let obstacles = [
            (
                self.problem.facts.reports(),
                "it prints or has checks that are not proved",
            ),
            (
                self.problem.nest.has_epilogue,
                "it has a reduction or an epilogue",
            ),
            (
                self.loops().any(|(_, range)| !range.is_uniform),
                "its bounds vary",
            ),
            (
                trips(rows).min(trips(columns)) < MIN_SIDE || trips(self.depth) < MIN_DEPTH,
                "it is too small",
            ),
            (
                self.loops().any(|range| trips(range) >= 1 << 31),
                "it is too long",
            ),
        ];
        let found = obstacles.into_iter().find(|(applies, _)| *applies);
        found.map_or(Ok(()), |(_, obstacle)| Err(obstacle))
    }

    fn build(
        &self,
        streams: &[Vec<&Access>],
        rows: Loop,
        columns: Loop,
        draft: &mut Draft,
    ) -> Result<Contraction, Obstacle> {
        self.check(rows, columns)?;
        let parts = Parts::split(&self.problem.region.kernel, self.depth.0)
            .ok_or("a condition or a jump may skip its inner loop")?;
        let staged = streams
            .iter()
            .filter(|stream| !(moves(stream[0], &rows) && moves(stream[0], &columns)));
        let operands: Vec<_> = staged
            .map(|stream| self.operand(stream, rows, columns, draft))
            .collect();
        let cells = self.cells(columns, draft)?;
        if operands.len() > MAX_OPERANDS || cells.len() > MAX_CELLS {
            return Err("it reads or writes too many places");
        }
        let batches = self
            .axes
            .iter()
            .filter(|axis| axis.0 != rows.0 && axis.0 != columns.0);
        let size = tile::Size {
            rows: rows.1.most_trips,
            columns: columns.1.most_trips,
            batches: batches
                .clone()
                .map(|axis| axis.1.most_trips)
                .fold(1, u64::saturating_mul),
        };
        let tile = tile::choose(self.problem, &parts, &operands, &cells, size, draft)?;
        let streams = operands.iter().map(|operand| &operand.stream);
        let is_huge = |stream: &Stream| {
            self.problem.buffer_bytes(stream.memory) as u64 / u64::from(stream.scalar.bytes())
                > u32::MAX.into()
        };
        let is_wide = matches!(tile, Tile::Cpu(_))
            || streams
                .chain(cells.iter().map(|cell| &cell.stream))
                .any(is_huge);
        let mut extent = |(label, range): Loop| Extent {
            label,
            count: draft.extra(range.most_trips),
        };
        Ok(Contraction {
            rows: extent(rows),
            columns: extent(columns),
            depth: extent(self.depth),
            batches: batches.copied().map(extent).collect(),
            operands,
            cells,
            index_type: if is_wide { Scalar::U64 } else { Scalar::U32 },
            tile,
            flat: None,
        })
    }

    fn stream(&self, accesses: &[&Access], draft: &mut Draft) -> Stream {
        let Access {
            memory,
            scalar,
            form,
            ..
        } = accesses[0];
        let base = draft.extra(form.constant as u64);
        let strides =
            self.loops()
                .filter_map(|(label, range)| match form.coefficient(range.counter) {
                    0 => None,
                    1 => Some((label, Stride::One)),
                    stride => Some((label, Stride::Other(draft.extra(stride as u64)))),
                });
        Stream {
            memory: *memory,
            scalar: *scalar,
            indices: accesses.iter().map(|access| access.index).collect(),
            base,
            strides: strides.collect(),
        }
    }

    fn operand(
        &self,
        accesses: &[&Access],
        rows: Loop,
        columns: Loop,
        draft: &mut Draft,
    ) -> Operand {
        let access = accesses[0];
        let (side, own) = match moves(access, &columns) {
            true => (Side::Columns, columns),
            false => (Side::Rows, rows),
        };
        let distance = |(_, range): Loop| access.form.coefficient(range.counter).abs();
        let runs_along_depth = distance(own) == 0 || distance(self.depth) < distance(own);
        Operand {
            stream: self.stream(accesses, draft),
            side,
            runs_along_depth,
            is_aligned: is_aligned(access, if runs_along_depth { self.depth } else { own }),
        }
    }

    fn cells(&self, columns: Loop, draft: &mut Draft) -> Result<Vec<Cell>, Obstacle> {
        let mut written: BTreeMap<Memory, Vec<&Access>> = BTreeMap::new();
        let accesses = &self.problem.facts.accesses;
        for access in accesses
            .iter()
            .filter(|access| self.problem.analyser.is_written(access.memory))
        {
            written.entry(access.memory).or_default().push(access);
        }
        let early = &accesses[..self.depth.1.accesses.end];
        let mut cells = Vec::new();
        for (memory, all) in written {
            if all.len() > 4 * MAX_CELLS || !self.is_owned(&all) {
                if early.iter().any(|access| access.memory == memory) {
                    return Err("its results are not each in a place of their own");
                }
                continue;
            }
            cells.extend(by_address(all.into_iter()).iter().map(|same| {
                Cell {
                    stream: self.stream(same, draft),
                    is_stored: same.iter().any(|access| access.writes()),
                    is_early: early
                        .iter()
                        .any(|access| address(access) == address(same[0])),
                    is_aligned: is_aligned(same[0], columns),
                }
            }));
        }
        Ok(cells)
    }

    /// Whether each result has a few bytes to itself, which hold all of its accesses.
    fn is_owned(&self, accesses: &[&Access]) -> bool {
        let size = |access: &Access| i128::from(access.scalar.bytes());
        let stride = |access: &Access, (_, range): &Loop| {
            access.form.coefficient(range.counter) * size(access)
        };
        let is_regular = |access: &&Access| {
            access.kind != AccessKind::Atomic
                && !moves(access, &self.depth)
                && self.is_inside_buffer(access)
                && self
                    .axes
                    .iter()
                    .all(|axis| stride(access, axis) == stride(accesses[0], axis))
        };
        if !accesses.iter().all(is_regular) {
            return false;
        }
        let bytes = accesses.iter().map(|access| {
            let first = access.form.constant * size(access);
            Interval::new(first, first + size(access) - 1)
        });
        let mut span = bytes.reduce(Interval::hull).map_or(0, Interval::span);
        let axes = self.axes.iter().filter(|axis| axis.1.most_trips > 1);
        let mut steps: Vec<_> = axes
            .map(|axis| (stride(accesses[0], axis).abs(), axis.1.most_trips))
            .collect();
        steps.sort_unstable();
        steps.into_iter().all(|(stride, trips)| {
            let is_clear = stride > span;
            span += stride * i128::from(trips - 1);
            is_clear
        })
    }
}

fn moves(access: &Access, (_, range): &Loop) -> bool {
    access.form.coefficient(range.counter) != 0
}

fn is_aligned(access: &Access, (_, along): Loop) -> bool {
    let divides = |number: i128| number % i128::from(GROUP_WIDTH) == 0;
    let mut others = access
        .form
        .terms
        .iter()
        .filter(|term| term.0 != along.counter);
    access.form.coefficient(along.counter) == 1
        && divides(along.most_trips.into())
        && divides(access.form.constant)
        && others.all(|term| divides(term.1))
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
