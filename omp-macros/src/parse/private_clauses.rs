//! The clauses `private`, `firstprivate` and `lastprivate`.

use proc_macro2::Ident;
use syn::parse::ParseStream;
use syn::punctuated::Punctuated;
use syn::{Error, Expr, Result, Token};

use crate::parse::directive::Directive;
use crate::parse::map_clause::place_name;
use crate::parse::syntax::as_ident;

pub const CLAUSES: &[&str] = &["private", "firstprivate", "lastprivate"];

#[derive(Default)]
pub struct Privates {
    /// Each variable, once for each clause that names it.
    pub list: Vec<(Ident, String)>,
}

impl Privates {
    pub fn parse_clause(&mut self, clause: &str, input: ParseStream<'_>) -> Result<()> {
        for place in Punctuated::<Expr, Token![,]>::parse_separated_nonempty(input)? {
            let variable = as_ident(&place).filter(|variable| *variable != "self");
            let variable = variable.ok_or_else(|| {
                let message =
                    format!("`{clause}` takes variables: copy this into one before the directive");
                Error::new_spanned(&place, message)
            })?;
            for (_, earlier) in self.list.iter().filter(|(other, _)| other == variable) {
                if earlier == clause || earlier == "private" || clause == "private" {
                    return Err(conflict(variable, earlier, clause));
                }
            }
            self.list.push((variable.clone(), clause.to_owned()));
        }
        Ok(())
    }

    pub fn is_last(&self, variable: &Ident) -> bool {
        let mut clauses = self.list.iter().filter(|(own, _)| own == variable);
        clauses.any(|(_, clause)| clause == "lastprivate")
    }
}

fn conflict(variable: &Ident, first: &str, second: &str) -> Error {
    let message = match first == second {
        true => format!("`{variable}` is in `{first}` twice: name it once"),
        false => {
            format!("`{variable}` is in both `{first}` and `{second}`: remove it from one of them")
        }
    };
    Error::new(variable.span(), message)
}

pub fn refuse_conflicts(directive: &Directive) -> Result<()> {
    let reduced = directive
        .reductions
        .iter()
        .filter(|reduction| !reduction.is_private())
        .map(|reduction| (&reduction.place, "reduction"));
    let independent = directive
        .independent
        .iter()
        .map(|place| (place, "independent"));
    let mapped = directive.maps.items.iter().map(|item| (&item.place, "map"));
    for (place, other) in reduced.chain(independent).chain(mapped) {
        let name = place_name(place).unwrap_or_default();
        for (variable, clause) in &directive.privates.list {
            // The last value goes back through the variable's mapping.
            let is_allowed = other == "map" && directive.privates.is_last(variable);
            if name.split(['.', '[']).next() == Some(&variable.to_string()) && !is_allowed {
                return Err(conflict(variable, clause, other));
            }
        }
    }
    Ok(())
}
