//! Refuses a capture whose written type the source shows that no device has. rustc would give an error
//! for each use, in hidden names.

use syn::{Error, Expr, Result, Type};

use crate::resolve::scope::Scopes;
use crate::resolve::survey::undeclared_type;
use crate::resolve::{Meaning, Names, written};

fn problem(ty: Option<&Type>) -> Option<String> {
    undeclared_type(&written::innermost_name(ty?)?)
}

/// `is_whole` says whether a use is all of its capture. A declared type may have any field.
pub fn refuse_captures(
    names: &Names,
    is_whole: impl Fn(usize, &[syn::Member]) -> bool,
) -> Result<()> {
    for (position, own) in names.uses.iter().enumerate() {
        if let Meaning::Captured(captured) = &own.meaning
            && is_whole(position, &captured.fields)
            && let Some(problem) = problem(own.written.as_ref())
        {
            return Err(Error::new_spanned(&own.original, problem));
        }
    }
    Ok(())
}

/// For a place that a data directive maps.
pub fn refuse_mapped(place: &Expr, scopes: &Scopes) -> Result<()> {
    problem(scopes.written(place).as_ref())
        .map_or(Ok(()), |problem| Err(Error::new_spanned(place, problem)))
}
