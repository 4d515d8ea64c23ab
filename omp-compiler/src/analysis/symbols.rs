//! What is known about each symbol at one point of a kernel, and the bounds that follow.

use std::collections::HashMap;
use std::ops::BitOr;

use super::linear::{Interval, Linear, Symbol, gcd};

/// How many relations one bound may try, which keeps the analysis linear.
const FUEL: u32 = 48;
/// How many of a symbol's latest assumptions a bound looks at.
const RECENT: usize = 4;

/// What a value may change with.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Varies {
    /// A bit for each enclosing loop, by depth. The last bit stands for all deeper ones too.
    pub loops: u64,
    /// Whether it comes from memory.
    pub data: bool,
}

impl Varies {
    pub fn loop_bit(depth: usize) -> u64 {
        1 << depth.min(63)
    }

    /// The bits of the loops around one at `depth`.
    pub fn loops_above(depth: usize) -> u64 {
        u64::MAX.checked_shr(64 - depth.min(64) as u32).unwrap_or(0)
    }

    /// Whether it is the same wherever the loops in `equal` are at the same iteration.
    pub fn fixed_by(self, equal: u64) -> bool {
        self.loops & !(equal & (u64::MAX >> 1)) == 0
    }
}

impl BitOr for Varies {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self {
            loops: self.loops | other.loops,
            data: self.data | other.data,
        }
    }
}

#[derive(Clone, Debug)]
pub struct SymbolInfo {
    /// Holds wherever the symbol is visible.
    pub range: Interval,
    pub varies: Varies,
    /// Forms that are never negative, over this symbol and earlier ones.
    pub definition: Vec<Linear>,
    /// Whether it really takes every value that its range and definition allow.
    pub exact: bool,
    /// The range under the current assumptions.
    current: Interval,
    /// The assumptions in which this is the latest symbol.
    assumed: Vec<usize>,
}

/// Names the assumptions that held at some point.
pub type Path = Option<usize>;

#[derive(Clone, Debug)]
struct Assumption {
    /// Never negative.
    form: Linear,
    earlier: Path,
    /// The range that the form's latest symbol had before.
    previous: Interval,
}

#[derive(Clone, Debug, Default)]
pub struct Symbols {
    table: Vec<SymbolInfo>,
    assumptions: Vec<Assumption>,
    path: Path,
    quotients: HashMap<(Linear, i128), Symbol>,
}

impl std::ops::Index<Symbol> for Symbols {
    type Output = SymbolInfo;

    fn index(&self, symbol: Symbol) -> &SymbolInfo {
        &self.table[symbol]
    }
}

impl Symbols {
    /// A symbol of which only a range is known.
    pub fn opaque(&mut self, range: Interval, varies: Varies) -> Symbol {
        self.table.push(SymbolInfo {
            range,
            varies,
            definition: Vec::new(),
            exact: false,
            current: range,
            assumed: Vec::new(),
        });
        self.table.len() - 1
    }

    /// Records that `sign × (symbol - bound)` is never negative.
    pub fn define(&mut self, symbol: Symbol, sign: i128, bound: &Linear) {
        if !bound.terms.is_empty() {
            let form = Linear::symbol(symbol).minus(bound);
            let form = form.and_then(|form| form.times(sign));
            self.table[symbol].definition.extend(form);
        }
    }

    pub fn mark_exact(&mut self, symbol: Symbol) {
        self.table[symbol].exact = true;
    }

    /// `dividend / divisor`, rounded down. Equal divisions share a symbol, so that
    /// `t / n * n + t % n` is `t` again.
    pub fn quotient(&mut self, dividend: &Linear, divisor: i128) -> Option<Linear> {
        let divides = |symbol: Symbol| dividend.coefficient(symbol) % divisor == 0;
        let rest = dividend.only(|symbol| !divides(symbol));
        let rest = rest.over(|symbol| self[symbol].range)?;
        if rest.low.div_euclid(divisor) == rest.high.div_euclid(divisor) {
            let mut whole = dividend.only(divides);
            whole.terms.iter_mut().for_each(|term| term.1 /= divisor);
            whole.constant = rest.low.div_euclid(divisor);
            return Some(whole);
        }
        let key = (dividend.clone(), divisor);
        if let Some(symbol) = self.quotients.get(&key) {
            return Some(Linear::symbol(*symbol));
        }
        let Interval { low, high } = dividend.over(|symbol| self[symbol].range)?;
        let quotient = Linear::symbol(self.table.len());
        let remainder = dividend.plus_times(&quotient, -divisor)?;
        let room = Linear::number(divisor - 1).minus(&remainder)?;
        let range = Interval::new(low.div_euclid(divisor), high.div_euclid(divisor));
        let symbol = self.opaque(range, self.varies(dividend));
        self.table[symbol].definition = vec![remainder, room];
        self.mark_exact(symbol);
        self.quotients.insert(key, symbol);
        Some(quotient)
    }

    pub fn varies(&self, form: &Linear) -> Varies {
        let each = form.symbols().map(|symbol| self[symbol].varies);
        each.fold(Varies::default(), Varies::bitor)
    }

    /// Whether the form is made of loop counters and their quotients alone.
    pub fn is_affine(&self, form: &Linear) -> bool {
        form.symbols()
            .all(|symbol| self[symbol].exact && !self[symbol].varies.data)
    }

    pub fn path(&self) -> Path {
        self.path
    }

    /// The forms that are never negative on `path`, latest first.
    pub fn assumed_on(&self, path: Path) -> impl Iterator<Item = &Linear> {
        std::iter::successors(path, |at| self.assumptions[*at].earlier)
            .map(|at| &self.assumptions[at].form)
    }

    /// Takes `form >= 0` as true until [`Self::restore`].
    pub fn assume(&mut self, form: Linear) {
        let Some(&(symbol, factor)) = form.terms.last() else {
            return;
        };
        if self.lower(&form).is_some_and(|low| low >= 0) {
            return;
        }
        let rest = self.upper(&form.only(|other| other != symbol));
        let at = self.assumptions.len();
        let info = &mut self.table[symbol];
        let previous = info.current;
        match rest.map(|rest| rest.div_euclid(factor.abs())) {
            Some(limit) if factor > 0 => info.current.low = previous.low.max(-limit),
            Some(limit) => info.current.high = previous.high.min(limit),
            None => {}
        }
        if form.terms.len() > 1 {
            info.assumed.push(at);
        }
        self.assumptions.push(Assumption {
            form,
            earlier: self.path.replace(at),
            previous,
        });
    }

    /// Forgets what was assumed since `path`.
    pub fn restore(&mut self, path: Path) {
        while let Some(at) = self.path.filter(|at| Some(*at) != path) {
            let assumption = &self.assumptions[at];
            let terms = &assumption.form.terms;
            let info = &mut self.table[terms[terms.len() - 1].0];
            info.current = assumption.previous;
            info.assumed.pop_if(|last| *last == at);
            self.path = assumption.earlier;
        }
    }

    /// Bounds from the symbols' ranges alone, which is quick.
    pub fn rough_bounds(&self, form: &Linear) -> Option<Interval> {
        form.over(|symbol| self[symbol].current)
    }

    pub fn bounds(&self, form: &Linear) -> Option<Interval> {
        Some(Interval::new(self.lower(form)?, self.upper(form)?))
    }

    pub fn lower(&self, form: &Linear) -> Option<i128> {
        self.upper(&form.times(-1)?)?.checked_neg()
    }

    pub fn upper(&self, form: &Linear) -> Option<i128> {
        self.upper_of_terms(&form.terms, &mut { FUEL })?
            .checked_add(form.constant)
    }

    /// Removes the latest symbol by its range and by each relation, and keeps the best result.
    fn upper_of_terms(&self, terms: &[(Symbol, i128)], fuel: &mut u32) -> Option<i128> {
        let Some((&(symbol, factor), rest)) = terms.split_last() else {
            return Some(0);
        };
        let info = &self[symbol];
        let recent = info.assumed.iter().rev().take(RECENT);
        let assumed = recent.map(|at| &self.assumptions[*at].form);
        let by_relation = assumed
            .chain(&info.definition)
            .filter_map(|relation| self.upper_by(terms, relation, fuel))
            .min();
        let Interval { low, high } = info.current;
        let by_range = factor
            .checked_mul(if factor > 0 { high } else { low })
            .and_then(|term| term.checked_add(self.upper_of_terms(rest, fuel)?));
        by_relation.into_iter().chain(by_range).min()
    }

    fn upper_by(
        &self,
        terms: &[(Symbol, i128)],
        relation: &Linear,
        fuel: &mut u32,
    ) -> Option<i128> {
        let (ours, theirs) = (terms.last()?.1, relation.terms.last()?.1);
        if (ours > 0) == (theirs > 0) {
            return None;
        }
        *fuel = fuel.checked_sub(1)?;
        let common = gcd(ours, theirs);
        let scale = theirs.checked_abs()? / common;
        let form = Linear {
            constant: 0,
            terms: terms.to_vec(),
        };
        let sum = form
            .times(scale)?
            .plus_times(relation, ours.checked_abs()? / common)?;
        let bound = self.upper_of_terms(&sum.terms, fuel)?;
        Some(bound.checked_add(sum.constant)?.div_euclid(scale))
    }
}
