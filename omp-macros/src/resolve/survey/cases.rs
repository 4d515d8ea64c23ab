//! What kind of item a name is. Rust's naming conventions say, unless the crate's source shows otherwise.

use proc_macro2::Ident;

use super::{Definition, Kind, survey};
use crate::parse::syntax::{is_capitalised, name_of};

#[derive(Clone, Copy, PartialEq)]
pub enum Value {
    Function,
    /// A constant, a static, a struct or a variant.
    Data,
}

/// Whether the segment before a path's last is a type, as opposed to a module.
pub fn is_type(name: &Ident) -> bool {
    let (survey, text) = (survey(), name_of(name));
    let is_defined = || survey.has(&text, Kind::Type) || survey.has(&text, Kind::Alias);
    match is_capitalised(name) {
        true => !survey.has(&text, Kind::Module) || is_defined(),
        false => is_defined() && !survey.has(&text, Kind::Module),
    }
}

/// What a path in an expression means.
pub fn value_of(path: &syn::Path) -> Value {
    let mut segments = path.segments.iter().map(|own| &own.ident);
    let (last, parent) = (
        segments.next_back().expect("a path has a segment"),
        segments.next_back(),
    );
    let (survey, name) = (survey(), name_of(last));
    let is_function = || {
        survey.has(&name, Kind::Function) || (parent.is_some() && survey.has(&name, Kind::Method))
    };
    let owner = parent
        .filter(|own| is_type(own) && *own != "Self")
        .map(name_of);
    let is_constructor = || survey.is_constructor(&name, owner.as_deref());
    let is_data = || is_constructor() || survey.has(&name, Kind::Constant);
    let may_differ = match is_capitalised(last) {
        true => is_function(),
        false => {
            let may_be_variant = owner
                .as_ref()
                .is_some_and(|own| survey.has_lower_variant(own, &name));
            (may_be_variant || survey.has(&name, Kind::Type) || survey.has(&name, Kind::Constant))
                && is_data()
        }
    };
    if !may_differ {
        return if is_capitalised(last) {
            Value::Data
        } else {
            Value::Function
        };
    }
    // Where the crate has both, the one in the name's own file is the likelier.
    let file = last.span().local_file().and_then(|path| survey.file(&path));
    let here = file
        .iter()
        .flat_map(|own| &own.outline().definitions)
        .filter(|own| own.name == name);
    let kinds = Vec::from_iter(
        here.filter(|own| owner.is_none() || own.owner == owner)
            .map(|own| own.kind),
    );
    let has = |wanted: [Kind; 2]| wanted.iter().any(|kind| kinds.contains(kind));
    let is_data = match (
        has([Kind::Constant, Kind::Constructor]),
        has([Kind::Function, Kind::Method]),
    ) {
        (false, true) => false,
        (true, false) => true,
        _ if is_capitalised(last) => is_data(),
        _ => !is_function(),
    };
    if is_data {
        Value::Data
    } else {
        Value::Function
    }
}

/// Whether a bare name in a pattern that may fail is a constant or a variant, and so binds nothing.
pub fn is_matched(name: &Ident) -> bool {
    let (survey, text, file) = (survey(), name_of(name), name.span().local_file());
    match is_capitalised(name) {
        true => text == "None" || !file.is_some_and(|path| survey.is_unknown_in(&text, &path)),
        false => is_constant(name),
    }
}

/// Whether the name's own file has a constant of that name, and no variant.
pub fn is_constant(name: &Ident) -> bool {
    let (survey, text) = (survey(), name_of(name));
    let is_here = |path: &std::path::Path| {
        name.span()
            .local_file()
            .and_then(|own| survey.file(&own))
            .is_some_and(|own| own.path == path)
    };
    survey
        .located(&text, Kind::Constant)
        .any(|(file, _)| is_here(&file.path))
        && !survey.is_constructor(&text, None)
}

/// Whether the source has a free function of this name.
pub fn is_function(ident: &Ident) -> bool {
    let all = survey().defined(&name_of(ident), Kind::Function);
    all.iter().any(|own| own.owner.is_none() && own.line > 0)
}

/// Whether it is a static that holds atomics, which a region captures as it does a variable.
pub fn is_atomic(ident: &Ident) -> bool {
    let all = survey().defined(&name_of(ident), Kind::Constant);
    let has_atomics = |own: &Definition| {
        own.mentions
            .iter()
            .any(|own| own.name.starts_with("Atomic"))
    };
    !all.is_empty() && all.iter().all(has_atomics)
}
