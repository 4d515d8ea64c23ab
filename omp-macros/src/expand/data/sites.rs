//! The places where a `Mapped` may be dereferenced with no copy.
//!
//! Such code needs no macro, so the directives that put one on a device bring the table for all of it.

use proc_macro2::TokenStream;
use quote::quote;

use crate::parse::paths::private;
use crate::resolve::flow::{MentionId, Program, Step, with_program};

/// The statement that gives the runtime the table.
pub fn register() -> TokenStream {
    with_program(|program| {
        if program.sites.is_none() && program.names_mapped {
            program.sites = Some(table(program));
        }
        let files = program.sites.iter().flatten();
        let files = Vec::from_iter(files.map(|(file, sites)| quote!((#file, #sites))));
        let private = private();
        match files.is_empty() {
            true => TokenStream::new(),
            false => quote!({
                static __OMP_SITES: #private::mapping::Sites = #private::mapping::Sites::new(&[#(#files),*]);
                __OMP_SITES.register();
            }),
        }
    })
}

/// Each file, with its sites as the runtime's `Sites` takes them.
fn table(program: &mut Program) -> Vec<(String, String)> {
    let mut files = vec![Vec::new(); program.files.len()];
    for mention in 0..program.mentions.len() {
        if let Some(file) = program.mentions[mention].file {
            let (points, letter) = proved(program, mention);
            files[file].extend(
                points
                    .iter()
                    .map(|(line, column)| format!("{line}:{column}:{letter}")),
            );
        }
    }
    let files = program
        .files
        .iter()
        .zip(files)
        .filter(|(name, sites)| !name.is_empty() && !sites.is_empty());
    files
        .map(|(name, sites)| (name.clone(), sites.join(" ")))
        .collect()
}

/// The points of a mention at which a `Mapped` needs no copy, and the letter of its use there.
fn proved(program: &mut Program, id: MentionId) -> (Vec<(usize, usize)>, char) {
    let mention = &program.mentions[id];
    let is_index = |step: &Step| matches!(step, Step::Element | Step::Part);
    if mention.is_overwritten {
        // Any earlier index may be the `Mapped`'s, and only some of that element is replaced.
        let points = match mention.steps.last() {
            Some(last) if is_index(last) => Vec::from_iter(mention.brackets.last().copied()),
            _ if mention.steps.iter().any(is_index) => Vec::new(),
            _ => mention.points.clone(),
        };
        return (points, 'O');
    }
    if mention.points.is_empty() || !program.is_lent(id) {
        return (Vec::new(), 'C');
    }
    // It is taken to be the last field, or what a later index selects from.
    let fields = mention
        .steps
        .iter()
        .rposition(|step| matches!(step, Step::Field(_)));
    let path = mention.steps[..fields.map_or(0, |last| last + 1)]
        .iter()
        .filter(|step| **step != Step::Part);
    let path = Vec::from_iter(path.map(|step| {
        if is_index(step) {
            Step::Each
        } else {
            step.clone()
        }
    }));
    let points = [&mention.points[..], &mention.brackets].concat();
    let is_in_element = path.contains(&Step::Each);
    let mut fate = program.fate(id, &path, &|_, _| false);
    if is_in_element {
        fate = fate.or(program.fate(id, &[], &|_, _| false));
    }
    let is_unused = !fate.constructs && !program.is_argument(id);
    match fate.is_on_host() || is_unused {
        true => (Vec::new(), 'C'),
        false => (points, if fate.is_trusted { 'T' } else { 'C' }),
    }
}
