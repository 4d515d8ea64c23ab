//! What a region takes from outside, and how each part is mapped.

use std::collections::HashMap;

use proc_macro2::TokenStream;
use quote::quote;
use syn::{Error, Expr, Result, parse_quote};

use crate::parse::directive::Directive;
use crate::parse::map_clause::{Kind, MapItem, view_tokens};
use crate::parse::paths::{local, private};
use crate::parse::reduction::Reduction;
use crate::parse::syntax::{as_ident, member_name};
use crate::resolve::known::Known;
use crate::resolve::{Access, Captured, Meaning, Names, Part};

pub struct Capture {
    pub name: String,
    pub place: Expr,
    /// The variable's binding, if it is all of one that the macro has seen.
    pub binding: Option<u32>,
    clause: Option<MapItem>,
    /// Whether the region may write it.
    pub is_written: bool,
    may_be_wrapper: bool,
    is_function: bool,
    pub in_header: bool,
    pub in_body: bool,
    /// Whether the body only indexes it, or asks for its shape.
    pub is_only_indexed: bool,
    pub asks_length: bool,
    /// The region's own `reduction` on it.
    pub reduction: Option<Reduction>,
}

pub struct Captures {
    pub list: Vec<Capture>,
    /// For each use: the capture that it is in, and the fields below that.
    pub by_use: HashMap<usize, (u32, Vec<String>)>,
}

/// A variable and fields of it.
type Path = (String, Option<u32>, Vec<String>);

fn path_of(captured: &Captured) -> Path {
    (
        captured.root.to_string(),
        captured.binding,
        captured.fields.iter().map(member_name).collect(),
    )
}

fn holds(outer: &Path, inner: &Path) -> bool {
    (&outer.0, outer.1) == (&inner.0, inner.1) && inner.2.starts_with(&outer.2)
}

impl Capture {
    fn new(captured: &Captured, depth: usize) -> Self {
        let (root, fields) = (&captured.root, &captured.fields[..depth]);
        let name = fields
            .iter()
            .fold(captured.root_name.clone(), |name, field| {
                format!("{name}.{}", member_name(field))
            });
        let place = parse_quote!(#root #(.#fields)*);
        Self {
            name,
            place,
            binding: captured.binding.filter(|_| depth == 0),
            clause: None,
            is_written: false,
            may_be_wrapper: false,
            is_function: false,
            in_header: false,
            in_body: false,
            is_only_indexed: true,
            asks_length: false,
            reduction: None,
        }
    }

    fn is_mutable(&self) -> bool {
        self.is_written
            || self
                .clause
                .as_ref()
                .is_some_and(|clause| clause.kind.copies_out())
    }
}

impl Captures {
    /// `mapped` has the marker of each item of the directive's `map` clauses.
    pub fn collect(names: &Names, directive: &Directive, mapped: &[Expr]) -> Result<Self> {
        let position_of = |marker| as_ident(marker).and_then(Names::position);
        let clause_uses: Vec<_> = mapped.iter().map(position_of).collect();
        let uses = names
            .uses
            .iter()
            .enumerate()
            .filter_map(|(position, found)| match &found.meaning {
                Meaning::Captured(captured) => Some((position, captured, path_of(captured))),
                _ => None,
            });
        let (in_clauses, in_code): (Vec<_>, Vec<_>) =
            uses.partition(|(position, ..)| clause_uses.contains(&Some(*position)));

        let mut distinct: Vec<&Path> = in_code.iter().map(|(.., path)| path).collect();
        distinct.sort();
        distinct.dedup_by(|inner, outer| holds(outer, inner));
        let (mut captures, mut paths) = (
            Self {
                list: Vec::new(),
                by_use: HashMap::new(),
            },
            Vec::<Path>::new(),
        );
        for (position, captured, path) in &in_code {
            let outermost = *distinct
                .iter()
                .find(|outer| holds(outer, path))
                .expect("a path holds itself");
            let number = paths
                .iter()
                .position(|known| known == outermost)
                .unwrap_or_else(|| {
                    paths.push(outermost.clone());
                    captures
                        .list
                        .push(Capture::new(captured, outermost.2.len()));
                    paths.len() - 1
                });
            captures.by_use.insert(
                *position,
                (number as u32, path.2[outermost.2.len()..].to_vec()),
            );
        }

        for (item, position) in directive.maps.items.iter().zip(clause_uses) {
            // A constant or a static is in every kernel that names it.
            let Some((_, captured, path)) =
                in_clauses.iter().find(|(own, ..)| Some(*own) == position)
            else {
                continue;
            };
            if let Some(whole) = paths
                .iter()
                .position(|outer| holds(outer, path) && outer != path)
            {
                let whole = &captures.list[whole].name;
                return Err(Error::new_spanned(
                    &item.place,
                    format!(
                        "the region uses all of `{whole}`, so it can't map a part: map `{whole}`"
                    ),
                ));
            }
            if !paths.iter().any(|inner| holds(path, inner)) {
                paths.push(path.clone());
                captures.list.push(Capture::new(captured, path.2.len()));
            }
            // A clause on a struct applies to each field that the region names.
            for (capture, _) in captures
                .list
                .iter_mut()
                .zip(&paths)
                .filter(|(_, inner)| holds(path, inner))
            {
                capture.clause = Some(MapItem {
                    place: capture.place.clone(),
                    ..item.clone()
                });
            }
        }
        for (position, captured, _) in &in_code {
            captures.note(*position, captured, &names.uses[*position].known);
        }
        for reduction @ Reduction { place, .. } in &directive.reductions {
            let name = crate::parse::map_clause::place_name(place);
            let Some(capture) = captures
                .list
                .iter_mut()
                .find(|capture| Some(&capture.name) == name.as_ref())
            else {
                return Err(Error::new_spanned(
                    place,
                    "a `reduction` takes a `mut` variable, or a field of a struct that the region doesn't use whole",
                ));
            };
            capture.reduction = Some(reduction.clone());
        }
        Ok(captures)
    }

    fn note(&mut self, position: usize, captured: &Captured, known: &Known) {
        let (number, below) = &self.by_use[&position];
        let capture = &mut self.list[*number as usize];
        let clause_allows_writes = capture
            .clause
            .as_ref()
            .is_some_and(|clause| clause.kind != Kind::To);
        capture.is_written |= captured.access == Access::Write
            || (captured.access == Access::Unseen && clause_allows_writes);
        capture.may_be_wrapper |= known.is_open();
        capture.is_function |= *known == Known::Function && below.is_empty();
        capture.in_header |= captured.part == Part::Header;
        if captured.part == Part::Body {
            capture.in_body = true;
            capture.asks_length |= captured.asks_length;
            capture.is_only_indexed &= captured.is_indexed && below.is_empty();
        }
    }

    /// The capture that a marker is in, if it is all of one.
    pub fn whole(&self, marker: &Expr) -> Option<&Capture> {
        let (number, below) = self.by_use.get(&Names::position(as_ident(marker)?)?)?;
        below.is_empty().then(|| &self.list[*number as usize])
    }

    /// The runtime's form of each capture, and the statements that must come before them.
    pub fn items(&self) -> (TokenStream, Vec<TokenStream>) {
        let (private, mut sections) = (private(), TokenStream::new());
        let item = |(number, capture): (usize, &Capture)| {
            let (name, place, view) = (
                &capture.name,
                &capture.place,
                view_tokens(&capture.place, capture.is_mutable()),
            );
            let view = match capture.is_function {
                true => quote!(#private::functions::view(&#place)),
                false => view,
            };
            if capture.is_written && capture.may_be_wrapper {
                let read = view_tokens(place, false);
                sections.extend(
                    quote!(#private::require_one_target(#name, #view.address(), #read.address());),
                );
            }
            let item = match &capture.clause {
                Some(clause) => {
                    let (section, value) =
                        (local(&format!("section_{number}")), clause.section_tokens());
                    sections.extend(quote!(let #section = #value;));
                    clause.item_tokens(&view, &section)
                }
                None => quote!(#private::mapping::Item::implicit(#name, #view)),
            };
            quote!(#private::Captured { is_reference: (&#private::slot_of(&#place)).is_reference(), item: #item })
        };
        let items = self.list.iter().enumerate().map(item).collect();
        (sections, items)
    }
}
