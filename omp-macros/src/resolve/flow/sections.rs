//! Whether the elements that some code uses lie outside the sections that it updates.

use std::collections::{BTreeMap, BTreeSet};

use super::VariableId;

/// An index under more loops than this is not followed through them.
const MOST_COUNTERS: usize = 3;

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Atom {
    /// Of any slice. With no types, the data's can't be told from another's.
    Length,
    /// A constant or a field.
    Named(String),
    Parameter(VariableId),
    /// Nothing is known of its size.
    Variable(VariableId),
}

/// The coefficient of each sorted product. The middle of a range has halves.
#[derive(Clone, Default, PartialEq)]
pub(super) struct Polynomial(BTreeMap<Vec<Atom>, f64>);

impl From<Atom> for Polynomial {
    fn from(atom: Atom) -> Self {
        Self([(vec![atom], 1.0)].into())
    }
}

impl Polynomial {
    pub fn plus(self, constant: f64) -> Self {
        self.with(Vec::new(), constant)
    }

    fn with(mut self, product: Vec<Atom>, coefficient: f64) -> Self {
        *self.0.entry(product).or_default() += coefficient;
        self.0.retain(|_, own| *own != 0.0);
        self
    }

    /// `self + factor * other`
    pub fn add(&self, factor: f64, other: &Self) -> Self {
        (other.0.iter()).fold(self.clone(), |sum, (product, coefficient)| {
            sum.with(product.clone(), factor * coefficient)
        })
    }

    pub fn times(&self, other: &Self) -> Self {
        let pairs = (self.0.iter()).flat_map(|own| other.0.iter().map(move |other| (own, other)));
        pairs.fold(Self::default(), |sum, (own, other)| {
            let mut product = [&own.0[..], other.0].concat();
            product.sort();
            sum.with(product, own.1 * other.1)
        })
    }

    pub fn atoms(&self) -> impl Iterator<Item = &Atom> {
        self.0.keys().flatten()
    }

    fn replace(&self, value_of: &impl Fn(&Atom) -> Option<Self>) -> Self {
        let factor = |atom: &Atom| value_of(atom).unwrap_or_else(|| atom.clone().into());
        (self.0.iter()).fold(Self::default(), |sum, (product, coefficient)| {
            let one = Self::default().plus(1.0);
            let product = product.iter().fold(one, |all, own| all.times(&factor(own)));
            sum.add(*coefficient, &product)
        })
    }

    /// Whether it is negative once the `sizes` are large, whatever the other atoms are.
    fn is_negative(&self, sizes: &BTreeSet<Atom>) -> bool {
        let is_outgrown = |own: &Vec<Atom>| {
            let mut longer = self.0.keys().filter(|other| other.len() > own.len());
            longer.any(|other| own.iter().all(|atom| other.contains(atom)))
        };
        !self.0.is_empty()
            && self.atoms().all(|atom| sizes.contains(atom))
            && (self.0.iter()).all(|(own, coefficient)| *coefficient < 0.0 || is_outgrown(own))
    }
}

/// The first and the last index of a range, and its middle if it is long.
fn samples([start, end]: &[Polynomial; 2]) -> Vec<Polynomial> {
    let last = end.clone().plus(-1.0);
    let span = last.add(-1.0, start);
    let middle = span.atoms().next().map(|_| start.add(0.5, &span));
    [start.clone(), last].into_iter().chain(middle).collect()
}

/// The elements from one index up to another.
#[derive(Clone, PartialEq)]
pub(super) struct Section {
    pub bounds: [Polynomial; 2],
    /// The loops whose every iteration uses it, each with its range. The innermost is last.
    pub counters: Vec<(VariableId, [Polynomial; 2])>,
}

impl Section {
    pub fn whole() -> Self {
        Self {
            bounds: [Polynomial::default(), Atom::Length.into()],
            counters: Vec::new(),
        }
    }

    pub fn atoms(&self) -> impl Iterator<Item = &Atom> {
        let ranges = self.counters.iter().flat_map(|own| &own.1);
        (self.bounds.iter().chain(ranges)).flat_map(Polynomial::atoms)
    }

    fn replace(&self, value_of: &impl Fn(&Atom) -> Option<Polynomial>) -> Self {
        let both = |range: &[Polynomial; 2]| range.each_ref().map(|own| own.replace(value_of));
        Self {
            bounds: both(&self.bounds),
            counters: Vec::from_iter(self.counters.iter().map(|own| (own.0, both(&own.1)))),
        }
    }

    /// `inner` counts from this one's start.
    pub fn select(&self, inner: &Self) -> Self {
        let [start, end] = &self.bounds;
        let inner = inner.replace(&|atom| (*atom == Atom::Length).then(|| end.add(-1.0, start)));
        let mut counters = self.counters.clone();
        counters.retain(|own| inner.counters.iter().all(|other| other.0 != own.0));
        Self {
            bounds: inner.bounds.map(|own| own.add(1.0, start)),
            counters: [counters, inner.counters].concat(),
        }
    }

    /// As a caller sees it, which may pass anything.
    pub fn in_caller(&self) -> Self {
        self.replace(&|atom| match atom {
            Atom::Parameter(own) => Some(Atom::Variable(*own).into()),
            _ => None,
        })
    }

    fn at(&self, counter: VariableId, value: &Polynomial) -> Self {
        let mut section =
            self.replace(&|own| (*own == Atom::Variable(counter)).then(|| value.clone()));
        section.counters.retain(|own| own.0 != counter);
        section
    }

    /// Whether `test` holds of the bounds in each sampled iteration.
    fn always(&self, test: &impl Fn(&[Polynomial; 2]) -> bool) -> bool {
        match self.counters.last() {
            Some(_) if self.counters.len() > MOST_COUNTERS => false,
            Some((counter, range)) => {
                (samples(range).iter()).all(|value| self.at(*counter, value).always(test))
            }
            None => test(&self.bounds),
        }
    }

    fn misses(&self, index: &Polynomial, sizes: &BTreeSet<Atom>) -> bool {
        let is_before = |[start, _]: &[Polynomial; 2]| index.add(-1.0, start).is_negative(sizes);
        let is_after =
            |[_, end]: &[Polynomial; 2]| end.add(-1.0, index).plus(-0.5).is_negative(sizes);
        *self != Self::whole() && (self.always(&is_before) || self.always(&is_after))
    }

    /// Whether some element of it lies in none of the `others`, once the `sizes` are large.
    pub fn leaves(&self, others: &[Self], sizes: &BTreeSet<Atom>) -> bool {
        if let Some((counter, range)) = self.counters.last() {
            return self.counters.len() <= MOST_COUNTERS
                && samples(range).iter().any(|value| {
                    let others = Vec::from_iter(others.iter().map(|own| own.at(*counter, value)));
                    self.at(*counter, value).leaves(&others, sizes)
                });
        }
        let indices = samples(&self.bounds);
        others.iter().all(|own| own.bounds != self.bounds)
            && (indices.iter()).any(|index| others.iter().all(|own| own.misses(index, sizes)))
    }
}
