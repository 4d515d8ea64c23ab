//! Patterns and assignments, which put borrows into variables.

use syn::{Expr, Pat, UnOp};

use super::lower::{Binding, Lowerer, access_of};
use super::{Access, Kind, Origin, Step, Value, VariableId};
use crate::parse::syntax::{as_ident, is_capitalised, member_name, name_of, unwrapped};
use crate::parse::visitors::visit::{self, Visit};

/// Variants that are taken for what they hold.
pub(super) const TRANSPARENT: &[&str] = &["Some", "Ok"];

pub(super) fn is_place(expr: &Expr) -> bool {
    match unwrapped(expr) {
        Expr::Unary(own) => matches!(own.op, UnOp::Deref(_)),
        other => matches!(other, Expr::Path(_) | Expr::Field(_) | Expr::Index(_)),
    }
}

impl Lowerer<'_> {
    /// What `patterns` are matched with. One with `ref` borrows a place.
    pub fn matched<'p>(
        &mut self,
        expr: &Expr,
        patterns: impl IntoIterator<Item = &'p Pat>,
    ) -> Value {
        struct Finder(bool);
        impl Visit for Finder {
            fn visit_pat_ident(&mut self, name: &syn::PatIdent) {
                self.0 |= name.by_ref.is_some();
                visit::visit_pat_ident(self, name);
            }
        }
        let mut borrows = Finder(false);
        patterns.into_iter().for_each(|own| borrows.visit_pat(own));
        if !borrows.0 {
            return self.value(expr);
        }
        let value = self.place(expr);
        self.record(value.clone(), Kind::Test);
        value
    }

    pub fn bind(&mut self, pattern: &Pat, value: Value) {
        match pattern {
            Pat::Ident(own) if is_capitalised(&own.ident) => self.record(value, Kind::Test),
            Pat::Ident(own) => {
                let variable = self.program.add_variable(Origin::Local);
                self.program.variables[variable].is_mutable = own.mutability.is_some();
                self.names.push((name_of(&own.ident), variable));
                let access =
                    (own.by_ref).map_or(Access::Unknown, |_| access_of(own.mutability.is_some()));
                self.record(value.clone().through(access), Kind::Bind(variable));
                own.subpat
                    .iter()
                    .for_each(|(_, inner)| self.bind(inner, value.clone()));
            }
            Pat::Type(own) => {
                let access = match &*own.ty {
                    syn::Type::Reference(own) => access_of(own.mutability.is_some()),
                    _ => Access::Unknown,
                };
                self.bind(&own.pat, value.through(access));
            }
            Pat::Paren(own) => self.bind(&own.pat, value),
            Pat::Reference(own) => self.bind(&own.pat, value.project(Step::Value)),
            Pat::Or(own) => {
                let first = self.names.len();
                own.cases
                    .iter()
                    .for_each(|case| self.bind(case, value.clone()));
                self.join_alternatives(first);
            }
            Pat::Tuple(own) => self.bind_fields(&Vec::from_iter(&own.elems), value),
            Pat::TupleStruct(own) => {
                self.record(value.clone(), Kind::Test);
                match TRANSPARENT.iter().any(|name| own.path.is_ident(name)) {
                    true => own
                        .elems
                        .iter()
                        .for_each(|inner| self.bind(inner, value.clone())),
                    false => self.bind_fields(&Vec::from_iter(&own.elems), value),
                }
            }
            Pat::Struct(own) => {
                self.record(value.clone(), Kind::Test);
                for field in &own.fields {
                    let step = Step::Field(member_name(&field.member));
                    self.bind(&field.pat, value.clone().project(step));
                }
            }
            Pat::Slice(slice) => {
                for element in &slice.elems {
                    let is_rest = matches!(element, Pat::Ident(own) if own.subpat.as_ref().is_some_and(|own| matches!(*own.1, Pat::Rest(_))));
                    let step = if is_rest { Step::Part } else { Step::Element };
                    self.bind(element, value.clone().project(step));
                }
            }
            Pat::Wild(_) | Pat::Rest(_) => {}
            Pat::Lit(_) | Pat::Range(_) | Pat::Path(_) | Pat::Const(_) => {
                self.record(value, Kind::Test)
            }
            _ => self.record(value, Kind::Write),
        }
    }

    fn bind_fields(&mut self, fields: &[&Pat], value: Value) {
        let rest = fields.iter().position(|own| matches!(own, Pat::Rest(_)));
        for (position, field) in fields.iter().enumerate() {
            let step = match rest.is_some_and(|rest| rest < position) {
                true => Step::Unknown,
                false => Step::Field(position.to_string()),
            };
            self.bind(field, value.clone().project(step));
        }
    }

    /// Each alternative has made its own variable of a name, and code sees the last.
    fn join_alternatives(&mut self, first: usize) {
        let names = self.names[first..].to_vec();
        for (name, variable) in names {
            if let Some(last) = self.variable(&name).filter(|last| *last != variable) {
                let value = self.mention(variable);
                self.record(value, Kind::Bind(last));
            }
        }
    }

    /// `whole` is the assignment, if `target` is all of its left side.
    pub fn assign(&mut self, target: &Expr, value: Value, whole: Option<&Expr>) {
        if let Expr::Tuple(tuple) = unwrapped(target) {
            for (position, own) in tuple.elems.iter().enumerate() {
                self.assign(
                    own,
                    value.clone().project(Step::Field(position.to_string())),
                    None,
                );
            }
            return;
        }
        if let Expr::Array(array) = unwrapped(target) {
            return (array.elems.iter())
                .for_each(|own| self.assign(own, value.clone().project(Step::Each), None));
        }
        let place = self.place(target).through(Access::Mutable);
        let Some(mention) = self.mention_of(target, &place) else {
            self.record(value, Kind::Write);
            return self.record(place, Kind::Write);
        };
        let own = &self.program.mentions[mention];
        let (variable, steps) = (own.variable, own.steps.clone());
        let is_put_back = self.emptied.contains(&(variable, steps.clone()))
            && matches!(whole, Some(Expr::Assign(own)) if self.is_taken(&own.right));
        let only_refers = as_ident(target).is_some()
            && self.program.variables[variable].origin != Origin::Outer
            && self.region.is_none();
        if is_put_back {
            self.record(place, Kind::Swap);
        } else if !only_refers {
            self.record(place, Kind::Write);
        }
        self.spend_from(mention);
        if let (Some(whole), Some(Step::Element), Expr::Index(_)) =
            (whole, steps.last(), unwrapped(target))
        {
            self.note_overwritten(mention, whole);
        }
        if !is_put_back && as_ident(target).is_none() && self.may_be_callers(variable) {
            self.record(value.clone(), Kind::Write);
        }
        self.store(value, variable, &steps);
        self.edit_unit(|unit| unit.binding = Binding::Outer);
    }

    /// Whether what is stored through a variable may reach the caller, where it can't be followed.
    fn may_be_callers(&self, variable: VariableId) -> bool {
        let is_outer = self.program.variables[variable].origin == Origin::Outer;
        self.region.is_none() && !is_outer && !self.is_fresh(variable, 0)
    }

    fn is_taken(&mut self, expr: &Expr) -> bool {
        let variable = as_ident(expr).and_then(|name| self.variable(&name_of(name)));
        super::calls::is_take(expr) || variable.is_some_and(|own| self.taken.contains(&own))
    }

    /// Puts `value` at `steps` in a variable.
    pub fn store(&mut self, value: Value, variable: VariableId, steps: &[Step]) {
        let wrapped = steps.iter().rev().fold(value, |value, step| match step {
            Step::Field(_) => value.wrap(step.clone()),
            Step::Element => value.wrap(Step::Each),
            _ => value,
        });
        self.record(wrapped, Kind::Bind(variable));
    }
}
