//! Which of `std`'s traits a type derives.
//!
//! rustc shows a macro neither the `#[derive]` that it is in nor those before it, so those are read
//! from the source file. What can't be read there counts as not derived.

use proc_macro2::{Span, TokenStream, TokenTree};
use quote::quote;
use syn::parse::{ParseStream, Parser};
use syn::{Attribute, DeriveInput, ItemUse, Meta, Path, Token, Visibility};

use crate::resolve::imported;

pub struct Derives {
    /// Each with the conditions of any `cfg_attr` round it.
    paths: Vec<(Path, Vec<TokenStream>)>,
    file: String,
}

/// The parts between commas. In a `macro_rules!`, some may be no Rust yet.
fn parts(list: &syn::MetaList) -> Vec<TokenStream> {
    let tokens = Vec::from_iter(list.tokens.clone());
    let parts =
        tokens.split(|token| matches!(token, TokenTree::Punct(mark) if mark.as_char() == ','));
    parts.map(|part| part.iter().cloned().collect()).collect()
}

/// The text of a span's file, and where the span is in it. `is_expected` judges the span's own text,
/// since another macro may have written the token, and a doctest's lines are not the file's.
fn source(span: Span, is_expected: impl Fn(&str) -> bool) -> Option<(String, usize)> {
    let own = span.source_text().filter(|own| is_expected(own))?;
    let text = std::fs::read_to_string(span.local_file()?).ok()?;
    let text = text.trim_start_matches('\u{feff}').replace("\r\n", "\n");
    let lines = text
        .split_inclusive('\n')
        .take(span.start().line.checked_sub(1)?);
    let line: usize = lines.map(str::len).sum();
    let offset = line + text[line..].char_indices().nth(span.start().column)?.0;
    text[offset..].starts_with(&own).then_some((text, offset))
}

/// The end of the attribute that stands before a type's name, and before any keywords of the type.
fn attribute_before(text: &str, name: usize) -> Option<usize> {
    let end = text[..name].rfind(']')?;
    let keywords = |input: ParseStream<'_>| {
        input.parse::<Visibility>()?;
        input.parse::<Option<Token![struct]>>()?;
        input.parse::<Option<Token![enum]>>()
    };
    keywords
        .parse_str(&text[end + 1..name])
        .is_ok()
        .then_some(end)
}

/// The attribute that `offset` is in, and those directly before it.
fn attributes_up_to(text: &str, offset: usize) -> Option<Vec<Attribute>> {
    let parse = |text: &str| Attribute::parse_outer.parse_str(text).ok();
    let is_commented = |at: usize| {
        text[..at]
            .rsplit('\n')
            .next()
            .is_some_and(|line| line.contains("//"))
    };
    let mut starts =
        (text[..=offset].rmatch_indices('#').map(|(at, _)| at)).filter(|at| !is_commented(*at));
    let start = starts.next()?;
    let ends = text[offset..]
        .match_indices(']')
        .take(8)
        .map(|(at, _)| offset + at + 1);
    let (own, end) = ends
        .into_iter()
        .find_map(|end| Some((parse(&text[start..end])?, end)))?;
    Some(
        starts
            .map_while(|start| parse(&text[start..end]))
            .last()
            .unwrap_or(own),
    )
}

impl Derives {
    pub fn of(item: &DeriveInput) -> Self {
        let is_macro = |own: &str| own.ends_with("DeviceCopy") || own.ends_with("declare_target]");
        // A `macro_rules!` may have put the type together from two places.
        let at_name = source(item.ident.span(), |own| item.ident == own)
            .and_then(|(text, name)| attribute_before(&text, name).map(|end| (text, end)));
        let places = [source(Span::call_site(), is_macro), at_name];
        let places = Vec::from_iter(places.into_iter().flatten());
        let written = Vec::from_iter(
            places
                .iter()
                .filter_map(|(text, offset)| attributes_up_to(text, *offset)),
        );
        let mut derives = Self {
            paths: Vec::new(),
            file: places.into_iter().next().unwrap_or_default().0,
        };
        for attribute in written.iter().flatten().chain(&item.attrs) {
            derives.add(&attribute.meta, &[]);
        }
        derives
    }

    fn add(&mut self, meta: &Meta, conditions: &[TokenStream]) {
        let Meta::List(list) = meta else { return };
        let mut parts = parts(list).into_iter();
        if list.path.is_ident("derive") {
            let paths = parts.filter_map(|part| syn::parse2(part).ok());
            self.paths
                .extend(paths.map(|path| (path, conditions.to_vec())));
        } else if list.path.is_ident("cfg_attr")
            && let Some(condition) = parts.next().filter(|own| !own.to_string().contains('$'))
        {
            let conditions = [conditions, &[condition]].concat();
            let inner = parts.filter_map(|part| syn::parse2::<Meta>(part).ok());
            inner.for_each(|meta| self.add(&meta, &conditions));
        }
    }

    /// Whether the file imports another crate's derive under this name.
    fn is_replaced(&self, name: &str) -> bool {
        let statements = self.file.match_indices("use ").filter_map(|(at, _)| {
            self.file[at..]
                .split_inclusive(';')
                .next()
                .filter(|text| text.contains(name))
        });
        let mut imports = statements.filter_map(|text| syn::parse_str::<ItemUse>(text).ok());
        imports.any(|import| {
            let mut names = imported(&import.tree, None).into_iter();
            names.any(|(own, is_std)| own == name && !is_std)
        })
    }

    /// Whether a derive of this name is listed, with no condition.
    pub fn names(&self, name: &str) -> bool {
        let is_named = |path: &Path| path.segments.last().is_some_and(|own| own.ident == name);
        (self.paths.iter()).any(|(path, conditions)| is_named(path) && conditions.is_empty())
    }

    /// A `bool` expression for whether `std`'s derive of this name applies.
    pub fn has(&self, name: &str) -> TokenStream {
        let is_std = |path: &Path| match Vec::from_iter(&path.segments)[..] {
            [only] => only.ident == name && !self.is_replaced(name),
            [root, .., last] => last.ident == name && (root.ident == "std" || root.ident == "core"),
            [] => false,
        };
        let found = self.paths.iter().filter(|(path, _)| is_std(path));
        let conditions = found.map(|(_, conditions)| quote!(all(#(#conditions),*)));
        quote!(::core::cfg!(any(#(#conditions),*)))
    }
}

#[test]
fn only_the_attributes_of_the_item_itself_are_read() {
    let listed = |text: &str| {
        let mut derives = Derives {
            paths: Vec::new(),
            file: text.to_owned(),
        };
        let attributes = attributes_up_to(text, text.find("DeviceCopy").unwrap()).unwrap();
        attributes
            .iter()
            .for_each(|own| derives.add(&own.meta, &[]));
        derives
            .has("Ord")
            .to_string()
            .replace(' ', "")
            .replace("::core::cfg!", "")
    };
    for derived in [
        "#[derive(Ord, DeviceCopy)] struct A;",
        "#[derive(\n  DeviceCopy, // ]\n  std::cmp::Ord,\n)]",
        "#[derive(Ord)]\n/// Number #1.\n#[repr(C)]\n#[cfg_attr(unix, derive(DeviceCopy))]",
        "($name:ident) => { #[derive($($more,)* Copy, Ord, DeviceCopy)] struct $name; }",
    ] {
        assert_eq!(listed(derived), "(any(all()))", "{derived}");
    }
    for not_derived in [
        "#[derive(Ord)] struct A;\n#[derive(DeviceCopy)]",
        "// #[derive(Ord)]\n#[derive(DeviceCopy)]",
        "/* #[derive(Ord)] */ #[derive(/* Ord, */ DeviceCopy)]",
        "#[derive(other::Ord, DeviceCopy)]",
        "use other::{Ord, Debug};\n#[derive(Ord, DeviceCopy)]",
    ] {
        assert_eq!(listed(not_derived), "(any())", "{not_derived}");
    }
    assert_eq!(
        listed("#[cfg_attr(test, derive(Ord))] #[derive(DeviceCopy)]"),
        "(any(all(test)))"
    );
}
