//! Tells apart the fields of a mapped value that owns its data.
//!
//! Host code that reads `self.steps` between regions has no need of `self.grid`. The macro can't name
//! those places, since they may be private, so it gives the runtime a table of paths.

use std::collections::BTreeSet;

use proc_macro2::TokenStream;
use quote::{format_ident, quote};

use super::hooks::{Usage, usages_of_all};
use crate::parse::paths::private;
use crate::resolve::flow::{Fate, MentionId, Program, Step, VariableId};

const MOST_DEPTH: usize = 6;
const MOST_FIELDS: usize = 128;

/// A way into a mapped variable, and the fate of what is there through each mention.
pub struct Field {
    path: Vec<Step>,
    fates: Vec<(MentionId, Fate)>,
}

/// It stands for every field that no code names.
fn any_other() -> Step {
    Step::Field(String::new())
}

/// The fields that the mentions lead to, below `root`. Each comes after those that hold it.
pub fn find(
    program: &mut Program,
    mentions: &[MentionId],
    root: &[Step],
    is_watched: &dyn Fn(VariableId, &[Step]) -> bool,
) -> Vec<Field> {
    let (mut found, mut waiting) = (Vec::<Field>::new(), vec![Vec::new()]);
    while let Some(path) = waiting.pop().filter(|_| found.len() < MOST_FIELDS) {
        let (whole, mut names) = ([root, &path].concat(), BTreeSet::new());
        let fates = mentions.iter().map(|own| {
            let (fate, selected) = program.fate_and_fields(*own, &whole, is_watched);
            names.extend(selected);
            (*own, fate)
        });
        let fates = Vec::from_iter(fates);
        let is_element = path.last() == Some(&Step::Each);
        let mut steps = Vec::from_iter(names.into_iter().map(Step::Field));
        match steps.is_empty() {
            _ if path.len() >= MOST_DEPTH || path.last() == Some(&any_other()) => steps.clear(),
            true if is_element => continue,
            true => steps.push(Step::Each),
            false => steps.insert(0, any_other()),
        }
        // The last that is found is the wildcard, so it is never there without all the names.
        waiting.extend(steps.into_iter().map(|step| [&path[..], &[step]].concat()));
        found.push(Field { path, fates });
    }
    // Where the borrows may be mutable is planned from the whole, which must show all that a part does.
    let is_hidden = |field: &Field| {
        let mut pairs = field.fates.iter().zip(&found[0].fates);
        pairs.any(|(own, whole)| own.1.device_writes > whole.1.device_writes)
    };
    if found.iter().any(is_hidden) {
        Vec::new()
    } else {
        found
    }
}

/// What a statement with these mentions does to each field, unless that is the same for all.
/// `outside` is the fate of what it swaps with other variables.
pub fn table(
    fields: &[Field],
    mentions: &[(MentionId, bool)],
    outside: Fate,
) -> Option<TokenStream> {
    let of_field = |field: &Field| {
        let own = field.fates.iter().filter_map(|(mention, fate)| {
            let (_, is_early) = mentions.iter().find(|own| own.0 == *mention)?;
            Some((*fate, *is_early))
        });
        Vec::from_iter(own)
    };
    let mut all = Vec::from_iter(fields.iter().map(of_field));
    // Buffers that are swapped may each meet what any of them does.
    let is_leaf = |at: &usize| {
        !fields.iter().any(|own| {
            own.path.len() > fields[*at].path.len() && own.path.starts_with(&fields[*at].path)
        })
    };
    let leaves = (0..fields.len()).filter(is_leaf).flat_map(|at| &all[at]);
    let swapped = leaves
        .filter(|own| own.0.is_swapped)
        .fold(outside, |all, own| all.or(own.0));
    for (fate, _) in all.iter_mut().flatten().filter(|own| own.0.is_swapped) {
        *fate = fate.or(swapped);
    }
    let usages = Vec::from_iter(all.iter().map(|own| usages_of_all(own)));
    usages.iter().any(|own| *own != usages[0]).then_some(())?;
    let private = private();
    let rows = fields.iter().zip(usages).map(|(field, usages)| {
        let path = field.path.iter().map(|step| match step {
            Step::Field(name) => name.as_str(),
            _ => "[]",
        });
        let usages = usages.into_iter().map(|usage| {
            let (usage, is_move) = match usage {
                Usage::Copied => (Usage::Read, true),
                Usage::Moved => (Usage::Exposed, true),
                other => (other, false),
            };
            let usage = format_ident!("{usage:?}");
            quote!((#private::mapping::host::Use::#usage, #is_move))
        });
        quote!((&[#(#path),*], &[#(#usages),*]))
    });
    Some(quote!(&[#(#rows),*]))
}
