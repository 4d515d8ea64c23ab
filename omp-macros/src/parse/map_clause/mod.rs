//! The `map` clause: parsing, merging, and the runtime's form of its items.

use proc_macro2::{Span, TokenStream, TokenTree};
use quote::{ToTokens, format_ident, quote, quote_spanned};
use syn::parse::ParseStream;
use syn::spanned::Spanned;
use syn::{Error, Expr, ExprRange, Ident, Result, Token, UnOp};

use crate::parse::paths::{generated_at, private};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    To,
    From,
    ToFrom,
    Alloc,
    Release,
    Delete,
}

impl Kind {
    /// The kinds that a region or `target_data` takes.
    pub const STRUCTURED: &[Self] = &[Self::To, Self::From, Self::ToFrom, Self::Alloc];

    pub fn copies_in(self) -> bool {
        matches!(self, Self::To | Self::ToFrom)
    }

    pub fn copies_out(self) -> bool {
        matches!(self, Self::From | Self::ToFrom)
    }

    fn word(self) -> String {
        format!("{self:?}").to_lowercase()
    }
}

/// One variable of a clause.
#[derive(Clone)]
pub struct MapItem {
    /// A variable, followed by any fields and indices. The section is not part of it.
    pub place: Expr,
    pub section: Option<ExprRange>,
    pub kind: Kind,
    pub always_to: bool,
    pub always_from: bool,
    pub present: bool,
    pub close: bool,
}

/// The items of all of one directive's clauses.
pub struct MapList {
    pub items: Vec<MapItem>,
    directive: &'static str,
    kinds: &'static [Kind],
}

#[derive(Clone, Copy, Default, PartialEq)]
struct Modifiers {
    always: bool,
    present: bool,
    close: bool,
}

impl MapList {
    /// For a directive that takes `kinds`. Items with no kind get `tofrom`, or else the first.
    pub fn new(directive: &'static str, kinds: &'static [Kind]) -> Self {
        Self {
            items: Vec::new(),
            directive,
            kinds,
        }
    }

    /// Adds what is between the parentheses of one `map(..)`.
    pub fn parse_clause(&mut self, input: ParseStream<'_>) -> Result<()> {
        let modifiers = parse_modifiers(input)?.unwrap_or_default();
        let mut kind = match self.parse_kind(input)? {
            Some(kind) => kind,
            None if self.kinds.contains(&Kind::ToFrom) => Kind::ToFrom,
            None => self.kinds[0],
        };
        loop {
            self.add(MapItem::parse(input, kind, modifiers)?)?;
            if !input.is_empty() {
                input.parse::<Token![,]>()?;
            }
            if input.is_empty() {
                return Ok(());
            }
            let span = input.span();
            if parse_modifiers(input)?.is_some()
                || (at_kind(input) && modifiers != Modifiers::default())
            {
                let message = "it is unclear which variables `always`, `close` or `present` applies to: \
                               give each kind a clause of its own";
                return Err(Error::new(span, message));
            }
            kind = self.parse_kind(input)?.unwrap_or(kind);
        }
    }

    fn parse_kind(&self, input: ParseStream<'_>) -> Result<Option<Kind>> {
        if !at_kind(input) {
            return Ok(None);
        }
        let word: Ident = input.parse()?;
        input.parse::<TokenTree>()?;
        let kind = self.kinds.iter().find(|kind| word == kind.word());
        kind.copied().map(Some).ok_or_else(|| {
            let words: Vec<_> = self.kinds.iter().map(|kind| kind.word()).collect();
            let (directive, words) = (self.directive, words.join("`, `"));
            let message = format!("`{directive}` has no kind `{word}`: use one of `{words}`");
            Error::new(word.span(), message)
        })
    }

    fn add(&mut self, item: MapItem) -> Result<()> {
        let is_same = |other: &&mut MapItem| {
            other.name() == item.name() && text(&other.section) == text(&item.section)
        };
        let Some(earlier) = self.items.iter_mut().find(is_same) else {
            self.items.push(item);
            return Ok(());
        };
        if earlier.kind != item.kind {
            let copies = |kind: Kind| kind.copies_in() || kind.copies_out();
            if !(copies(earlier.kind) && copies(item.kind) && self.kinds.contains(&Kind::ToFrom)) {
                let (name, first, second) = (item.name(), earlier.kind.word(), item.kind.word());
                let message =
                    format!("`{name}` is both `{first}` and `{second}`: keep one of them");
                return Err(Error::new_spanned(&item.place, message));
            }
            earlier.kind = Kind::ToFrom;
        }
        earlier.always_to |= item.always_to;
        earlier.always_from |= item.always_from;
        earlier.present |= item.present;
        earlier.close |= item.close;
        Ok(())
    }

    /// A region has one buffer for each variable or field path, so its items must be distinct paths.
    pub fn check_for_region(&self) -> Result<()> {
        for (index, item) in self.items.iter().enumerate() {
            let name = item.name();
            if name.contains('[') {
                let message = "a region maps a variable or a field path, whole or as a section \
                               `a[lo..hi]`: bind this to a variable first";
                return Err(Error::new_spanned(&item.place, message));
            }
            let mut earlier = self.items[..index].iter().map(MapItem::name);
            if let Some(other) = earlier.find(|other| holds(other, &name) || holds(&name, other)) {
                let message = format!(
                    "`{name}` overlaps `{other}`, which this region already maps: \
                     name it once, with one section that covers all that the region uses"
                );
                return Err(Error::new_spanned(&item.place, message));
            }
        }
        Ok(())
    }
}

/// Whether the place named `inner` is `outer` or a part of it.
pub fn holds(outer: &str, inner: &str) -> bool {
    let rest = inner.strip_prefix(outer);
    rest.is_some_and(|rest| rest.is_empty() || rest.starts_with(['.', '[']))
}

fn at_kind(input: ParseStream<'_>) -> bool {
    input.peek(Ident)
        && (input.peek2(Token![=]) || input.peek2(Token![:]))
        && !input.peek2(Token![::])
}

/// `always`, `close` and `present` are modifiers only where a kind follows. Elsewhere they are variables.
fn parse_modifiers(input: ParseStream<'_>) -> Result<Option<Modifiers>> {
    let ahead = input.fork();
    let mut modifiers = Modifiers::default();
    while !at_kind(&ahead) {
        match ahead.parse::<Ident>() {
            Ok(word) if word == "always" => modifiers.always = true,
            Ok(word) if word == "present" => modifiers.present = true,
            Ok(word) if word == "close" => modifiers.close = true,
            _ => return Ok(None),
        }
        ahead.parse::<Option<Token![,]>>()?;
    }
    syn::parse::discouraged::Speculative::advance_to(input, &ahead);
    Ok((modifiers != Modifiers::default()).then_some(modifiers))
}

impl MapItem {
    fn parse(input: ParseStream<'_>, kind: Kind, modifiers: Modifiers) -> Result<Self> {
        if input.is_empty() {
            return Err(input.error("expected a variable, as in `to = a`"));
        }
        refuse_c_section(input)?;
        let written: Expr = input.parse()?;
        let (place, section) = match ungroup(&written) {
            Expr::Index(index) if let Expr::Range(range) = ungroup(&index.index) => {
                (ungroup(&index.expr), Some(range.clone()))
            }
            place => (place, None),
        };
        if place_name(place).is_none() {
            let message = "expected a variable such as `a`, a field path such as `self.grid.u`, \
                           or a section such as `a[lo..hi]`";
            return Err(Error::new_spanned(&written, message));
        }
        Ok(Self {
            place: place.clone(),
            section,
            kind,
            always_to: modifiers.always && kind.copies_in(),
            always_from: modifiers.always && kind.copies_out(),
            present: modifiers.present,
            close: modifiers.close,
        })
    }

    /// As [`place_name`] gives it.
    pub fn name(&self) -> String {
        place_name(&self.place).unwrap_or_default()
    }

    /// An `Option<Section>`. Evaluate it before any variable is borrowed: it may use `a.len()`.
    pub fn section_tokens(&self) -> TokenStream {
        let private = private();
        match &self.section {
            Some(range) => {
                quote!(::core::option::Option::Some(#private::data::Section::new(#range)))
            }
            None => quote!(::core::option::Option::None),
        }
    }

    /// The runtime's `Item`, from a `View` of the place and the value of [`Self::section_tokens`].
    pub fn item_tokens(&self, view: &TokenStream, section: &impl ToTokens) -> TokenStream {
        let private = private();
        let (name, kind) = (self.name(), format_ident!("{}", format!("{:?}", self.kind)));
        let Self {
            always_to,
            always_from,
            present,
            close,
            ..
        } = self;
        quote! {
            #private::mapping::Item {
                name: #name,
                view: #view,
                section: #section,
                map: ::core::option::Option::Some(#private::mapping::Map {
                    kind: #private::mapping::MapKind::#kind,
                    always_to: #always_to,
                    always_from: #always_from,
                    present: #present,
                    close: #close,
                }),
            }
        }
    }
}

/// A `View` of `place`. [`import_views`] must be in scope.
pub fn view_tokens(place: &Expr, mutable: bool) -> TokenStream {
    let span = generated_at(place.span());
    let method = Ident::new(if mutable { "omp_view_mut" } else { "omp_view" }, span);
    match place {
        Expr::Unary(_) => quote_spanned!(span=> (#place).#method()),
        _ => quote_spanned!(span=> #place.#method()),
    }
}

pub fn import_views() -> TokenStream {
    let private = private();
    quote!(use #private::data::{Unviewable as _, Viewable as _};)
}

/// A place without its parentheses and `*`s, such as `self.grids[0].u`. `None` for any other expression.
pub fn place_name(place: &Expr) -> Option<String> {
    match ungroup(place) {
        Expr::Path(path) => Some(text(path)),
        Expr::Field(field) => Some(format!(
            "{}.{}",
            place_name(&field.base)?,
            text(&field.member)
        )),
        Expr::Index(index) => Some(format!(
            "{}[{}]",
            place_name(&index.expr)?,
            text(&index.index)
        )),
        Expr::Unary(unary) if matches!(unary.op, UnOp::Deref(_)) => place_name(&unary.expr),
        _ => None,
    }
}

fn text(tokens: &impl ToTokens) -> String {
    tokens.to_token_stream().to_string().replace(' ', "")
}

fn ungroup(expr: &Expr) -> &Expr {
    match expr {
        Expr::Group(group) => ungroup(&group.expr),
        Expr::Paren(paren) => ungroup(&paren.expr),
        _ => expr,
    }
}

/// C's `a[start:length]` and Fortran's `a(first:last)` would otherwise get a bare syntax error.
fn refuse_c_section(input: ParseStream<'_>) -> Result<()> {
    let ahead = input.fork();
    while !ahead.is_empty() && !ahead.peek(Token![,]) {
        if let TokenTree::Group(group) = ahead.parse()?
            && let Some(span) = lone_colon(group.stream())
        {
            let message = "a section is a Rust range: write `a[start..end]`";
            return Err(Error::new(span, message));
        }
    }
    Ok(())
}

fn lone_colon(tokens: TokenStream) -> Option<Span> {
    let tokens: Vec<_> = tokens.into_iter().collect();
    let is_colon = |token: &TokenTree| matches!(token, TokenTree::Punct(p) if p.as_char() == ':');
    let mut runs = tokens.split(|token| !is_colon(token));
    runs.find(|run| run.len() == 1).map(|run| run[0].span())
}

#[cfg(test)]
mod tests;
