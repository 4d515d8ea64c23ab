//! What lets a thread run copies of the body for several iterations as one stretch of code with no
//! branches.

use std::collections::{BTreeMap, BTreeSet};

use super::Problem;
use crate::analysis::{Access, Facts, Interval, LoopFacts, Symbol};
use crate::ir::structure::walk;
use crate::ir::{For, Kernel, Label, Scalar, Statement};
use crate::transform::parameters::unroll::{Alignment, Shortcuts, Site};
use crate::transform::registers::{MOST_UNROLLED, walks_array};

/// Whether a thread's copy of the body has all the iterations of this inner loop.
pub fn is_unrolled(kernel: &Kernel, range: &For, facts: &LoopFacts) -> bool {
    facts.has_fixed_trips
        && (facts.most_trips <= MOST_UNROLLED || range.unroll || walks_array(kernel, range))
}

fn site(access: &Access) -> Site {
    (access.memory, access.index, access.scalar)
}

/// The code that one copy runs.
#[derive(Clone)]
pub struct Stretch<'a> {
    problem: &'a Problem<'a>,
    facts: &'a Facts,
    /// The loop along which neighbouring threads lie.
    pub along: Label,
    pub accesses: &'a [Access],
    pub unrolled: Vec<(Label, u32)>,
    pub strips: Vec<(Label, u32)>,
    /// The counted loops in it that are too long to unroll.
    pub long_loops: Vec<Label>,
    /// How much later the fastest loop starts with each iteration of another.
    pub skews: Vec<(Label, u32)>,
}

/// Accesses whose indices differ only by constants, once short loops are unrolled.
pub struct Stream<'a> {
    pub first: &'a Access,
    /// The terms that its indices share.
    terms: Vec<(Symbol, i128)>,
    /// The range of the rest.
    pub offsets: Interval,
}

impl<'a> Stretch<'a> {
    /// `body` has the accesses of `range`. The loops in `bound` are at one iteration.
    pub fn new(
        problem: &'a Problem<'a>,
        facts: &'a Facts,
        (range, body): (&LoopFacts, &[Statement]),
        along: Label,
        bound: &[Label],
    ) -> Self {
        let (mut unrolled, mut long_loops) = (Vec::new(), Vec::new());
        walk(body, |statement| {
            if let Statement::For(inner) = statement
                && !bound.contains(&inner.label)
                && let Some(own) = facts.loops.get(&inner.label)
            {
                match is_unrolled(&problem.region.kernel, inner, own) {
                    true => unrolled.push((inner.label, own.most_trips as u32)),
                    false => long_loops.push(inner.label),
                }
            }
        });
        Self {
            problem,
            facts,
            along,
            accesses: &facts.accesses[range.accesses.clone()],
            unrolled,
            strips: Vec::new(),
            long_loops,
            skews: Vec::new(),
        }
    }

    pub fn stride(&self, access: &Access) -> Option<i128> {
        self.facts.stride(access, &self.facts.loops[&self.along])
    }

    /// The loops of which it has several iterations side by side.
    fn spread_loops(&self) -> impl Iterator<Item = Label> {
        self.unrolled.iter().chain(&self.strips).map(|own| own.0)
    }

    fn is_unrolled(&self, symbol: Symbol) -> bool {
        (self.spread_loops()).any(|label| self.facts.loops[&label].counter == symbol)
    }

    pub fn streams(&self) -> Vec<Stream<'a>> {
        let mut streams: Vec<Stream> = Vec::new();
        for access in self.accesses {
            let terms = access.form.only(|symbol| !self.is_unrolled(symbol)).terms;
            let rest = access.form.only(|symbol| self.is_unrolled(symbol));
            let offsets = rest.over(|symbol| self.facts.symbols[symbol].range);
            let offsets = offsets.unwrap_or(Interval::new(0, 0));
            let kind = |one: &Access| (one.memory, one.scalar, one.writes());
            let is_same = |one: &&mut Stream| kind(one.first) == kind(access) && one.terms == terms;
            match streams.iter_mut().find(is_same) {
                Some(stream) => stream.offsets = stream.offsets.hull(offsets),
                None => streams.push(Stream {
                    first: access,
                    terms,
                    offsets,
                }),
            }
        }
        streams
    }

    /// Roughly how many elements a copy reads.
    pub fn loads(&self) -> u64 {
        let runs = self.accesses.iter().map(|access| access.executions);
        let [least, most] =
            [f64::min, f64::max].map(|pick| runs.clone().reduce(pick).unwrap_or(1.0));
        ((most / least) as u64).max(self.accesses.len() as u64)
    }

    /// Roughly the bytes that one more copy moves.
    pub fn bytes(&self) -> u32 {
        let streams = self.streams();
        let own = streams.iter().map(|stream| {
            let size = i128::from(stream.first.scalar.bytes());
            let stride = self.stride(stream.first).unwrap_or(1).abs();
            let is_atomic = stream.first.kind == crate::analysis::AccessKind::Atomic;
            i128::from(!is_atomic) * size * stride.min(stream.offsets.span().saturating_add(1))
        });
        own.map(|bytes| bytes.min(1 << 10) as u32).sum()
    }

    /// Whether it reads constant data, and stays inside its buffer even where it is skipped.
    fn is_harmless(&self, access: &Access) -> bool {
        let (problem, symbols) = (self.problem, &self.facts.symbols);
        let length = problem.buffer_bytes(access.memory) / access.scalar.bytes() as usize;
        let reach = access.form.over(|symbol| symbols[symbol].range);
        let is_counter = |symbol| self.facts.loops.values().any(|own| own.counter == symbol);
        access.is_conditional
            && !problem.analyser.is_written(access.memory)
            && counter_type(problem) == Scalar::U32
            && access.form.symbols().all(is_counter)
            && reach.is_some_and(|reach| Interval::new(0, length as i128 - 1).contains(reach))
    }

    fn always_runs(&self, access: &Access) -> bool {
        let is_same = |other: &Access| {
            !other.is_conditional && !access.writes() && site(other) == site(access)
        };
        !access.is_conditional || self.is_harmless(access) || self.accesses.iter().any(is_same)
    }

    /// How many adjacent iterations make whole, aligned vectors of every access that moves. With
    /// any other, neighbouring threads would no longer touch neighbouring memory.
    pub fn run(&self) -> u32 {
        let mut moving = Vec::new();
        for access in self.accesses {
            match self.stride(access) {
                Some(0) => {}
                None if self.facts.symbols.varies(&access.form).data => {}
                Some(stride)
                    if self.always_runs(access) && stride.abs() <= self.problem.sector() =>
                {
                    moving.push((access, stride.unsigned_abs() as u32 * access.scalar.bytes()));
                }
                _ => return 1,
            }
        }
        let widest = moving.iter().map(|(_, bytes)| *bytes).max();
        let fitting = widest.map_or(1, |bytes| self.problem.target.vector_bytes / bytes);
        let run = 1 << fitting.clamp(1, 16).ilog2();
        let is_aligned = |(access, _): &(&Access, u32)| self.alignment(access, run, 0).is_some();
        if moving.iter().all(is_aligned) {
            run
        } else {
            1
        }
    }

    /// A thread's first copy is `shift` short of a multiple of `run`.
    fn alignment(&self, access: &Access, run: u32, shift: u32) -> Option<Alignment> {
        let stride = self.stride(access)?;
        let is_near = |stride: i128| (1..=self.problem.sector()).contains(&stride.abs());
        let has_neighbours = is_near(stride)
            || (access.form.terms.iter()).any(|term| self.is_unrolled(term.0) && is_near(term.1));
        let longest = (self.problem.target.vector_bytes / access.scalar.bytes()).clamp(1, 16);
        let travel = stride.trailing_zeros() + run.ilog2();
        let modulus = 1 << travel.min(longest.ilog2());
        let reduced = |number: i128| number.rem_euclid(modulus) as u32;
        let labels = self.spread_loops();
        let counted = |label: Label| (label, self.facts.loops[&label].counter);
        let counters: Vec<_> = labels.chain([self.along]).map(counted).collect();
        let is_counted = |symbol: Symbol| counters.iter().any(|(_, own)| *own == symbol);
        let mut terms = BTreeMap::from_iter(access.form.terms.iter().copied());
        for (label, skew) in &self.skews {
            *terms.entry(self.facts.loops[label].counter).or_default() +=
                stride * i128::from(*skew);
        }
        let is_known =
            (terms.iter()).all(|(symbol, factor)| is_counted(*symbol) || reduced(*factor) == 0);
        let step = |&(label, symbol)| (label, reduced(access.form.coefficient(symbol)));
        (has_neighbours && modulus > 1 && is_known).then(|| Alignment {
            access: site(access),
            modulus: modulus as u32,
            residue: reduced(access.form.constant - stride * i128::from(shift)),
            steps: counters.iter().map(step).collect(),
        })
    }

    pub fn shortcuts(&self, run: u32, shift: u32) -> Shortcuts {
        let alignments = self.accesses.iter();
        Shortcuts {
            settled: Vec::from_iter(self.facts.settled.clone()),
            unrolled: self.unrolled.clone(),
            strips: self.strips.clone(),
            harmless: Vec::from_iter(
                self.accesses
                    .iter()
                    .filter(|own| self.is_harmless(own))
                    .map(site),
            ),
            alignments: Vec::from_iter(
                alignments.filter_map(|access| self.alignment(access, run, shift)),
            ),
        }
    }
}

/// A count below this leaves room in 32 bits for a tile more, and a sign.
const NARROW_LIMIT: u64 = (1 << 31) - (1 << 20);

pub fn has_short_buffers(problem: &Problem) -> bool {
    let kinds: BTreeSet<_> = (problem.facts.accesses.iter())
        .map(|access| (access.memory, access.scalar.bytes()))
        .collect();
    (kinds.into_iter())
        .all(|(memory, size)| problem.buffer_bytes(memory) as u64 / u64::from(size) < NARROW_LIMIT)
}

/// The type in which threads count iterations, and in which equal indices are sure to be equal.
pub fn counter_type(problem: &Problem) -> Scalar {
    let mut loops = problem.facts.loops.values();
    match has_short_buffers(problem) && loops.all(|range| range.most_trips < NARROW_LIMIT) {
        true => Scalar::U32,
        false => Scalar::U64,
    }
}

/// The greatest power of two that is at most `number`, or 1.
pub fn floor_power(number: u64) -> u32 {
    1 << number.clamp(1, 1 << 30).ilog2()
}
