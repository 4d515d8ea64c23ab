//! Refuses a capture whose written type the source shows that no device has. rustc would give an error
//! for each use, in hidden names.

use proc_macro2::Ident;
use syn::{Error, Result, Type};

use crate::resolve::scope::Scopes;
use crate::resolve::survey::undeclared_type;
use crate::resolve::{Meaning, Names, written};

fn refuse(variable: &Ident, ty: Option<&Type>) -> Result<()> {
    let problem = ty.and_then(written::innermost_name);
    (problem.and_then(|name| undeclared_type(&name)))
        .map_or(Ok(()), |problem| Err(Error::new(variable.span(), problem)))
}

/// For the variables that device code uses whole.
pub fn refuse_captures(names: &Names) -> Result<()> {
    names.uses.iter().try_for_each(|own| match &own.meaning {
        Meaning::Captured(captured) if captured.fields.is_empty() => {
            refuse(&captured.root, own.written.as_ref())
        }
        _ => Ok(()),
    })
}

/// For a variable that a data directive maps whole.
pub fn refuse_mapped(variable: &Ident, scopes: &Scopes) -> Result<()> {
    refuse(
        variable,
        scopes.find(variable).and_then(|own| own.written.as_ref()),
    )
}
