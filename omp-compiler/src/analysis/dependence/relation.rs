//! The pairs of iterations in which two accesses meet, as linear constraints.

use super::Question;
use super::solver::{self, Row};
use crate::analysis::linear::{Interval, Linear, Symbol};
use crate::analysis::{Access, LoopFacts};

/// The most assumptions of one access, and the most unknowns, in a system.
const MAX_ASSUMPTIONS: usize = 16;
const MAX_UNKNOWNS: usize = 40;

/// Whose iteration a symbol is taken in.
const SOURCE: usize = 0;
const SINK: usize = 1;

/// The pairs of iterations in which a source and a sink have one index. Its forms are over positions
/// in `unknowns`.
#[derive(Clone)]
pub struct Dependence<'a> {
    question: &'a Question<'a>,
    /// A symbol, and which of the two iterations it belongs to.
    unknowns: Vec<(Symbol, usize)>,
    /// The difference of the indices, which is zero. `None` if it overflows.
    equation: Option<Linear>,
    /// Never negative.
    rows: Vec<Linear>,
    /// Whether each solution is a real pair of iterations. Every real pair is always a solution.
    pub is_exact: bool,
}

impl<'a> Dependence<'a> {
    /// With a `carrier`, the sink is in a later iteration of that loop than the source.
    pub fn new(
        question: &'a Question<'a>,
        [source, sink]: [&Access; 2],
        carrier: Option<&LoopFacts>,
    ) -> Self {
        let mut own = Self {
            question,
            unknowns: Vec::new(),
            equation: None,
            rows: Vec::new(),
            is_exact: false,
        };
        let symbols = &question.facts.symbols;
        own.equation = (own.place(&source.form, SOURCE)).minus(&own.place(&sink.form, SINK));
        let is_exact = |symbol: Symbol| symbols[symbol].exact;
        own.is_exact = (own.equation.as_ref())
            .is_some_and(|form| form.symbols().all(|at| is_exact(own.unknowns[at].0)));
        own.define_from(0);
        let mut used = own.unknowns.iter();
        own.is_exact &= used.all(|(symbol, _)| is_exact(*symbol) || question.is_shared(*symbol));
        let defined = own.unknowns.len();
        let later = carrier.and_then(|range| own.advance(range)?.plus(-1));
        own.rows.extend(later);
        for (side, access) in [(SOURCE, source), (SINK, sink)] {
            let assumed = symbols.assumed_on(access.path);
            let mut assumed = assumed.take(16 * MAX_ASSUMPTIONS).filter(|form| {
                let is_about = |symbol| is_exact(symbol) || access.form.coefficient(symbol) != 0;
                form.symbols().any(is_about)
            });
            for form in assumed.by_ref().take(MAX_ASSUMPTIONS) {
                let row = own.place(form, side);
                own.rows.push(row);
            }
            own.is_exact &= assumed.next().is_none();
        }
        own.define_from(defined);
        own
    }

    /// Whether it has any pair, or `None` if that is too hard to tell.
    pub fn exists(&self) -> Option<bool> {
        self.exists_with(None)
    }

    /// Holds every number of iterations of `along` by which the sink follows the source.
    pub fn distance(&self, along: &LoopFacts) -> Interval {
        let (mut own, most) = (self.clone(), i128::from(along.most_trips) - 1);
        let advance = own.advance(along);
        own.define_from(self.unknowns.len());
        // The least that `sign × advance` can be, by bisection. A doubt counts as a pair.
        let least = |sign: i128| {
            let (mut low, mut high) = (-most, most);
            while low < high {
                let middle = low + (high - low) / 2;
                let bound = (advance.as_ref()).and_then(|own| own.times(-sign)?.plus(middle));
                match own.exists_with(bound.as_ref()) {
                    Some(false) => low = middle + 1,
                    _ => high = middle,
                }
            }
            low
        };
        Interval::new(least(1), -least(-1))
    }

    /// The sink's iteration of the loop, less the source's.
    fn advance(&mut self, range: &LoopFacts) -> Option<Linear> {
        let counter = Linear::symbol(range.counter);
        (self.place(&counter, SINK)).minus(&self.place(&counter, SOURCE))
    }

    fn place(&mut self, form: &Linear, side: usize) -> Linear {
        let mut placed = form.clone();
        for term in &mut placed.terms {
            let is_shared = self.question.is_shared(term.0);
            let unknown = (term.0, if is_shared { SOURCE } else { side });
            let known = self.unknowns.iter().position(|other| *other == unknown);
            term.0 = known.unwrap_or_else(|| {
                self.unknowns.push(unknown);
                self.unknowns.len() - 1
            });
        }
        placed.terms.sort_unstable();
        placed
    }

    /// Adds the ranges and definitions of the unknowns from `next` on, and of those they bring in.
    fn define_from(&mut self, mut next: usize) {
        while let Some(&(symbol, side)) = self.unknowns.get(next).filter(|_| next <= MAX_UNKNOWNS) {
            let (info, unknown) = (&self.question.facts.symbols[symbol], Linear::symbol(next));
            let Interval { low, high } = info.range;
            self.rows.extend(Linear::number(high).minus(&unknown));
            self.rows.extend(unknown.minus(&Linear::number(low)));
            for form in &info.definition {
                let row = self.place(form, side);
                self.rows.push(row);
            }
            next += 1;
        }
    }

    /// `row` is one more form that is never negative.
    fn exists_with(&self, row: Option<&Linear>) -> Option<bool> {
        let count = Some(self.unknowns.len()).filter(|count| *count <= MAX_UNKNOWNS)?;
        let dense = |form: &Linear| -> Row {
            let factors = (0..count).map(|at| form.coefficient(at));
            factors.chain([form.constant]).collect()
        };
        let rows = self.rows.iter().chain(row).map(dense);
        solver::is_solvable(dense(self.equation.as_ref()?), rows.collect())
    }
}
