//! The variables of such a loop, and the places that it swaps.

use proc_macro2::{Ident, TokenStream};
use quote::{ToTokens, format_ident, quote};
use syn::{Expr, UnOp};

use super::LONGEST_PERIOD;
use crate::parse::syntax::{hygiene, member_name, name_of, unwrapped};
use crate::resolve::captures::Capture;

#[derive(Clone, Copy, Debug)]
pub enum Kind {
    Outer,
    Local,
    Length,
}

/// A name, and fields of it. `*` stands for a dereference.
#[derive(Clone, PartialEq)]
pub struct Place {
    root: String,
    hygiene: String,
    fields: Vec<String>,
}

impl Place {
    pub fn of(expr: &Expr) -> Option<Self> {
        let (base, field) = match unwrapped(expr) {
            Expr::Field(own) => (&own.base, member_name(&own.member)),
            Expr::Unary(own) if matches!(own.op, UnOp::Deref(_)) => (&own.expr, "*".to_owned()),
            Expr::Path(own) if own.qself.is_none() => {
                let first = &own.path.segments.first()?.ident;
                let (name, is_alone) = (name_of(first), own.path.get_ident().is_some());
                // A variant or an associated constant may get its type from where it stands.
                let has_type = match is_alone {
                    true => {
                        !name.starts_with(char::is_uppercase) || !name.contains(char::is_lowercase)
                    }
                    false => {
                        name.starts_with(char::is_lowercase)
                            && own
                                .path
                                .segments
                                .last()?
                                .ident
                                .to_string()
                                .chars()
                                .all(|own| !own.is_lowercase())
                    }
                };
                return has_type.then(|| Self {
                    root: if is_alone {
                        name
                    } else {
                        own.to_token_stream().to_string()
                    },
                    hygiene: hygiene(first),
                    fields: Vec::new(),
                });
            }
            _ => return None,
        };
        let mut place = Self::of(base)?;
        place.fields.push(field);
        Some(place)
    }

    /// With whether the place is borrowed, and so swapped itself and not what it refers to.
    pub fn swapped(expr: &Expr) -> Option<(Self, bool)> {
        match unwrapped(expr) {
            Expr::Reference(own) => Some((Self::of(&own.expr)?, true)),
            other => Some((Self::of(other)?, false)),
        }
    }

    pub fn is_whole(&self) -> bool {
        self.fields.is_empty()
    }

    /// The variable of its root, if that is one of `locals`.
    pub fn local(&self, locals: &[(Ident, usize)]) -> Option<usize> {
        let is_root =
            |own: &&(Ident, usize)| name_of(&own.0) == self.root && hygiene(&own.0) == self.hygiene;
        locals.iter().rfind(is_root).map(|own| own.1)
    }

    /// Fields are reached through dereferences too, and names of another hygiene may be the same.
    fn may_overlap(&self, other: &Self) -> bool {
        let [own, others] =
            [self, other].map(|place| place.fields.iter().filter(|own| *own != "*"));
        self.root == other.root && own.zip(others).all(|(own, other)| own == other)
    }
}

#[derive(Default)]
pub struct Variables {
    /// Each with its place if it is declared outside the loop, and whether the loop assigns it.
    all: Vec<(Kind, Option<Place>, bool)>,
    /// Each swapped place, and the position of the one whose value it has after an iteration.
    swapped: Vec<((Place, bool), usize)>,
    /// What only the host stores in, and whether that makes it longer.
    records: Vec<(Place, bool)>,
    /// What the loop takes the `len` of.
    measured: Vec<Place>,
}

impl Variables {
    pub fn add(&mut self, kind: Kind) -> usize {
        self.all.push((kind, None, false));
        self.all.len() - 1
    }

    pub fn outer(&mut self, place: Place) -> usize {
        let known = self
            .all
            .iter()
            .position(|own| own.1.as_ref() == Some(&place));
        known.unwrap_or_else(|| {
            self.all.push((Kind::Outer, Some(place), false));
            self.all.len() - 1
        })
    }

    pub fn assign(&mut self, variable: usize) {
        self.all[variable].2 = true;
    }

    pub fn record(&mut self, place: Place, grows: bool) {
        match self.records.iter_mut().find(|own| own.0 == place) {
            Some(known) => known.1 |= grows,
            None => self.records.push((place, grows)),
        }
    }

    pub fn measure(&mut self, place: Place) {
        self.measured.push(place);
    }

    pub fn kinds(&self) -> TokenStream {
        let kinds = self
            .all
            .iter()
            .map(|own| format_ident!("{}", format!("{:?}", own.0)));
        quote!(#(Kind::#kinds),*)
    }

    /// Notes that each of `to` gets the value of one of `from`, if those are the same places.
    pub fn permute(&mut self, to: Vec<(Place, bool)>, from: Vec<(Place, bool)>) -> Option<()> {
        let is_once = |place| {
            [&to, &from]
                .iter()
                .all(|all| all.iter().filter(|own| *own == place).count() == 1)
        };
        to.iter().chain(&from).all(is_once).then_some(())?;
        let mut position = |place: (Place, bool)| {
            let known = self.swapped.iter().position(|own| own.0 == place);
            known.unwrap_or_else(|| {
                self.swapped.push((place, self.swapped.len()));
                self.swapped.len() - 1
            })
        };
        let [to, from] = [to, from].map(|all| Vec::from_iter(all.into_iter().map(&mut position)));
        let values = Vec::from_iter(from.into_iter().map(|at| self.swapped[at].1));
        (to.into_iter().zip(values)).for_each(|(at, value)| self.swapped[at].1 = value);
        Some(())
    }

    /// Each place that the loop names, and whether it changes.
    fn places(&self) -> impl Iterator<Item = (&Place, bool)> + Clone {
        let variables = self
            .all
            .iter()
            .filter_map(|own| Some((own.1.as_ref()?, own.2)));
        let changing = self.swapped.iter().map(|own| &own.0).chain(&self.records);
        variables.chain(changing.map(|own| (&own.0, true)))
    }

    pub fn period(&self) -> Result<usize, &'static str> {
        let places = self.places().enumerate();
        let clashes = |(at, (own, changes)): (usize, (&Place, bool))| {
            changes
                && (places.clone()).any(|(other, (place, _))| other != at && own.may_overlap(place))
        };
        let comes_back = |period: &usize| {
            (0..self.swapped.len())
                .all(|at| (0..*period).fold(at, |at, _| self.swapped[at].1) == at)
        };
        let is_measured = |(own, grows): &(Place, bool)| {
            *grows && self.measured.iter().any(|place| own.may_overlap(place))
        };
        if places.clone().any(clashes) || self.records.iter().any(is_measured) {
            return Err("it reads data that it also swaps or stores in");
        }
        let period = (1..=LONGEST_PERIOD).find(comes_back);
        period.ok_or("its swaps take too long to put the buffers back")
    }

    /// A variant of the runtime's `Link`.
    pub fn link(&self, capture: &Capture, locals: &[(Ident, usize)]) -> TokenStream {
        let Some(place) = Place::of(&capture.place) else {
            return quote!(Entangled);
        };
        let outer = || {
            self.all
                .iter()
                .position(|own| own.1.as_ref() == Some(&place))
        };
        let is_entangled = |(own, changes): (&Place, bool)| {
            (changes || capture.is_written) && own.may_overlap(&place)
        };
        match place
            .local(locals)
            .filter(|_| place.is_whole())
            .or_else(outer)
        {
            Some(variable) => quote!(Variable(#variable)),
            None if locals.iter().any(|own| name_of(&own.0) == place.root) => quote!(Entangled),
            None if self.swapped.iter().any(|own| own.0.0.may_overlap(&place))
                && !self
                    .all
                    .iter()
                    .flat_map(|own| &own.1)
                    .any(|own| own.may_overlap(&place)) =>
            {
                quote!(Swapped)
            }
            None if self.places().any(is_entangled) => quote!(Entangled),
            None => quote!(None),
        }
    }
}
