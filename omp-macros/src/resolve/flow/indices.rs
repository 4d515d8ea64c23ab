//! Indices as polynomials, and the sections that they select.

use syn::{BinOp, Expr, Lit, Pat, RangeLimits, Stmt};

use super::lower::Lowerer;
use super::sections::{Atom, Polynomial, Section};
use super::{Origin, Step, Value, VariableId};
use crate::parse::syntax::{as_ident, member_name, name_of, unwrapped};

/// A polynomial with more factors in all than this is not followed.
const MOST_ATOMS: usize = 24;

/// The variable of a loop over a range.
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
            Expr::Lit(own) if let Lit::Int(digits) = &own.lit => {
                number(digits.base10_parse::<u32>().ok()?.into())
            }
            Expr::Binary(own) => {
                let (left, right) = (self.polynomial(&own.left)?, self.polynomial(&own.right)?);
                match own.op {
                    BinOp::Add(_) => left.add(1.0, &right),
                    BinOp::Sub(_) => left.add(-1.0, &right),
                    BinOp::Mul(_) => left.times(&right),
                    BinOp::Div(_) if left == Atom::Length.into() && right == number(2.0) => {
                        left.times(&number(0.5))
                    }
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
            _ if self.counters.iter().any(|own| own.variable == id) => {
                Some(Atom::Variable(id).into())
            }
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

    /// Binds the items of `source` for a loop's body, and gives how many counters to keep after that.
    pub fn bind_items(&mut self, pattern: &Pat, source: &Expr, items: Value) -> usize {
        let source = match unwrapped(source) {
            Expr::MethodCall(own) if own.method == "rev" => unwrapped(&own.receiver),
            other => other,
        };
        let is_counted = matches!(pattern, Pat::Ident(_))
            && matches!(source, Expr::Range(own) if own.end.is_some());
        let (depth, range) = (
            self.counters.len(),
            self.bounds(source).filter(|_| is_counted),
        );
        self.counters.extend(range.map(|range| Counter {
            variable: self.program.variables.len(),
            range,
            guards: (self.branch, self.program.jumps.len()),
        }));
        self.bind(pattern, items);
        depth
    }

    /// The counter of `while k < n { ..; k += 1 }`, whose start is not known.
    pub fn counter_of(&mut self, repeat: &syn::ExprWhile) -> Option<Counter> {
        let (Expr::Binary(test), Some(Stmt::Expr(Expr::Binary(step), _))) =
            (&*repeat.cond, repeat.body.stmts.last())
        else {
            return None;
        };
        let name = as_ident(&test.left).filter(|own| as_ident(&step.left) == Some(own))?;
        let is_counted = matches!((test.op, step.op), (BinOp::Lt(_), BinOp::AddAssign(_)))
            && self.polynomial(&step.right) == Some(number(1.0));
        let end = self.polynomial(&test.right).filter(|_| is_counted)?;
        let start = Atom::Variable(self.program.add_variable(Origin::Local));
        Some(Counter {
            variable: self.variable(&name_of(name))?,
            range: [start.into(), end],
            guards: self.guards(),
        })
    }

    /// What a method of slices or of their iterators selects. `stem` is its name without `_mut`.
    pub fn selection(&mut self, stem: &str, call: &syn::ExprMethodCall) -> Option<Section> {
        let (zero, length) = (Polynomial::default(), Polynomial::from(Atom::Length));
        let is_in_order = matches!(unwrapped(&call.receiver),
            Expr::MethodCall(own) if own.method == "iter" || own.method == "iter_mut");
        let count = call.args.first().and_then(|own| self.polynomial(own));
        self.section(match (stem, call.args.len()) {
            ("first", 0) => Some([zero, number(1.0)]),
            ("last", 0) if !matches!(unwrapped(&call.receiver), Expr::MethodCall(_)) => {
                Some([length.clone().plus(-1.0), length])
            }
            ("get", 1) => self.bounds(&call.args[0]),
            ("skip", 1) if is_in_order => Some([count?, length]),
            ("take", 1) if is_in_order => Some([zero, count?]),
            ("chunks" | "chunks_exact", 1) => {
                let (size, variable) = (count?, self.program.add_variable(Origin::Local));
                let start = Polynomial::from(Atom::Variable(variable));
                let mut section = self.section(Some([start.clone(), start.add(1.0, &size)]))?;
                (section.counters).push((variable, [zero, length.add(-1.0, &size).plus(1.0)]));
                return Some(section);
            }
            _ => None,
        })
    }

    /// One of the two parts that `split_at` gives.
    pub fn half(&self, position: usize, call: &syn::ExprMethodCall) -> Option<Section> {
        let middle = self.polynomial(call.args.first().filter(|_| call.args.len() == 1)?)?;
        let ends = [Polynomial::default(), middle, Atom::Length.into()];
        self.section(ends[position.min(2)..].first_chunk().cloned())
    }

    /// The elements that `zip` takes, which are as many as the shorter side has.
    pub fn zipped(&mut self) -> Option<Section> {
        let count = Atom::Variable(self.program.add_variable(Origin::Local));
        self.section(Some([Polynomial::default(), count.into()]))
    }
}

fn number(value: f64) -> Polynomial {
    Polynomial::default().plus(value)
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
