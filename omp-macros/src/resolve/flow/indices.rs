//! Indices as polynomials, and the sections that they select.

use syn::{BinOp, Expr, Lit, Pat, RangeLimits};

use super::lower::Lowerer;
use super::sections::{Atom, Polynomial, Section};
use super::{Origin, Step, Value, VariableId};
use crate::parse::syntax::{as_ident, member_name, name_of, unwrapped};

/// A polynomial with more factors in all than this is not followed.
const MOST_ATOMS: usize = 24;

/// The variable of a `for` loop over a range.
pub(super) struct Counter {
    variable: VariableId,
    range: [Polynomial; 2],
    /// The branch that the loop is in, and how many jumps come before it.
    guards: (Option<usize>, usize),
}

impl Value {
    /// Projects to a part or an element, which is `section` if that is known.
    pub fn select(mut self, step: Step, section: Option<Section>) -> Self {
        for own in self.0.iter_mut().filter(|own| own.within.is_empty()) {
            let position = own.steps.len();
            (own.sections).extend(section.clone().map(|section| (position, section)));
        }
        self.project(step)
    }
}

impl Lowerer<'_> {
    pub fn polynomial(&self, expr: &Expr) -> Option<Polynomial> {
        let found = match unwrapped(expr) {
            Expr::Lit(own) if let Lit::Int(number) = &own.lit => {
                Polynomial::default().plus(number.base10_parse::<u32>().ok()?.into())
            }
            Expr::Binary(own) => {
                let (left, right) = (self.polynomial(&own.left)?, self.polynomial(&own.right)?);
                match own.op {
                    BinOp::Add(_) => left.add(1.0, &right),
                    BinOp::Sub(_) => left.add(-1.0, &right),
                    BinOp::Mul(_) => left.times(&right),
                    _ => return None,
                }
            }
            Expr::Cast(own) => self.polynomial(&own.expr)?,
            Expr::MethodCall(own) if own.method == "len" => Atom::Length.into(),
            Expr::Field(_) => Atom::Named(dotted(expr)?).into(),
            other => {
                let name = name_of(as_ident(other)?);
                match self.names.iter().rfind(|own| own.0 == name) {
                    Some((_, variable)) => self.value_of(*variable)?,
                    None if name.starts_with(char::is_uppercase) => Atom::Named(name).into(),
                    None => return None,
                }
            }
        };
        (found.atoms().count() <= MOST_ATOMS).then_some(found)
    }

    fn value_of(&self, id: VariableId) -> Option<Polynomial> {
        let variable = &self.program.variables[id];
        match (&variable.value, &variable.origin) {
            _ if variable.is_mutable => None,
            (Some(value), _) => Some(value.clone()),
            (None, Origin::Parameter(..)) => Some(Atom::Parameter(id).into()),
            (None, _) => Some(Atom::Variable(id).into()),
        }
    }

    /// The start and the end of a range, or of one index.
    pub fn bounds(&self, index: &Expr) -> Option<[Polynomial; 2]> {
        let Expr::Range(range) = unwrapped(index) else {
            return self
                .polynomial(index)
                .map(|own| [own.clone(), own.plus(1.0)]);
        };
        let start = match &range.start {
            Some(start) => self.polynomial(start)?,
            None => Polynomial::default(),
        };
        let end = match (&range.end, range.limits) {
            (Some(end), RangeLimits::Closed(_)) => self.polynomial(end)?.plus(1.0),
            (Some(end), RangeLimits::HalfOpen(_)) => self.polynomial(end)?,
            (None, _) => Atom::Length.into(),
        };
        Some([start, end])
    }

    fn guards(&self) -> (Option<usize>, usize) {
        (self.branch, self.program.jumps.len())
    }

    /// The elements between `bounds`, in each iteration of the loops that are sure to get here.
    pub fn section(&self, bounds: Option<[Polynomial; 2]>) -> Option<Section> {
        let mut section = Section {
            bounds: bounds.filter(|_| self.region.is_none())?,
            counters: Vec::new(),
        };
        for own in self.counters.iter().rev() {
            let atom = Atom::Variable(own.variable);
            if own.guards == self.guards() && section.atoms().any(|used| *used == atom) {
                section
                    .counters
                    .insert(0, (own.variable, own.range.clone()));
            }
        }
        Some(section)
    }

    /// For a loop whose variable is the next to be made.
    pub fn counter(&self, range: &syn::ExprForLoop) -> Option<Counter> {
        let is_counted = matches!(&*range.pat, Pat::Ident(_))
            && matches!(unwrapped(&range.expr), Expr::Range(own) if own.end.is_some());
        Some(Counter {
            variable: self.program.variables.len(),
            range: self.bounds(&range.expr).filter(|_| is_counted)?,
            guards: self.guards(),
        })
    }
}

/// `self.grid.nx`
fn dotted(expr: &Expr) -> Option<String> {
    match unwrapped(expr) {
        Expr::Field(own) => Some(format!(
            "{}.{}",
            dotted(&own.base)?,
            member_name(&own.member)
        )),
        other => as_ident(other).map(name_of),
    }
}
