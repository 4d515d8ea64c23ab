//! Which variant a path names. A `use` can rename one, so unless the path goes through its enum, a
//! witness gives the variant's own name.

use omp_syntax::{Slot, Variant};
use proc_macro2::{Ident, TokenStream};
use quote::{ToTokens, quote, quote_spanned};
use syn::punctuated::Punctuated;
use syn::spanned::Spanned;
use syn::{Expr, Pat, Path, Token};

use super::Translator;
use super::call::MAX_TIED_ARITY;
use super::slots::Holds;
use crate::parse::syntax::name_of;
use crate::resolve::Names;
use crate::resolve::survey::{cases, survey};

pub fn last_name(path: &Path) -> String {
    name_of(&path.segments.last().expect("a path has a segment").ident)
}

/// A constant, and any name all in capitals, is matched by its value instead.
pub fn is_variant(path: &Path) -> bool {
    let last = &path.segments.last().expect("a path has a segment").ident;
    name_of(last).contains(char::is_lowercase) && !cases::is_constant(last)
}

pub fn may_be_imported(path: &Path) -> bool {
    let parent = path.segments.iter().nth_back(1);
    !path.is_ident("Self") && parent.is_none_or(|parent| !cases::is_type(&parent.ident))
}

fn key(path: &Path) -> String {
    format!("variant {}", path.to_token_stream())
}

/// A path in a pattern, with the number of its fields if it has parentheses.
type Mention = (Path, Option<usize>);

/// Each path in `pattern`, with a pattern that binds `found` there and ignores all else.
fn mentions(pattern: &Pat, found: &Ident) -> Vec<(Mention, TokenStream)> {
    let own = |path: &Path, fields| vec![((path.clone(), fields), quote!(#found @ #path { .. }))];
    let unit = |path: &Path| match is_variant(path) {
        true => own(path, None),
        false => Vec::new(),
    };
    let within = |inner: &Pat, round: &dyn Fn(TokenStream) -> TokenStream| {
        let inner = mentions(inner, found).into_iter();
        Vec::from_iter(inner.map(|(mention, skeleton)| (mention, round(skeleton))))
    };
    let listed = |parts: &Punctuated<Pat, Token![,]>,
                  round: &dyn Fn(TokenStream) -> TokenStream| {
        let blank = |part: &Pat| {
            if super::pattern::is_rest(part) {
                quote!(..)
            } else {
                quote!(_)
            }
        };
        let at = |(position, part)| {
            within(part, &|skeleton| {
                let before = parts.iter().take(position).map(blank);
                let after = parts.iter().skip(position + 1).map(blank);
                round(quote!(#(#before,)* #skeleton, #(#after,)*))
            })
        };
        Vec::from_iter(parts.iter().enumerate().flat_map(at))
    };
    match pattern {
        Pat::Ident(name) if let Some((_, inner)) = &name.subpat => mentions(inner, found),
        Pat::Ident(name) if Names::position(&name.ident).is_none() => {
            unit(&name.ident.clone().into())
        }
        Pat::Path(path) if path.qself.is_none() => unit(&path.path),
        Pat::Paren(inner) => mentions(&inner.pat, found),
        Pat::Or(or) => or
            .cases
            .iter()
            .flat_map(|case| mentions(case, found))
            .collect(),
        Pat::Reference(syn::PatReference {
            mutability, pat, ..
        }) => within(pat, &|skeleton| quote!(&#mutability (#skeleton))),
        Pat::Tuple(tuple) => listed(&tuple.elems, &|parts| quote!((#parts))),
        Pat::Slice(slice) => listed(&slice.elems, &|parts| quote!([#parts])),
        Pat::TupleStruct(syn::PatTupleStruct { path, elems, .. }) => [
            own(path, Some(elems.len())),
            listed(elems, &|parts| quote!(#path(#parts))),
        ]
        .concat(),
        Pat::Struct(syn::PatStruct { path, fields, .. }) => {
            let in_field = |syn::FieldPat { member, pat, .. }: &syn::FieldPat| {
                within(pat, &|skeleton| quote!(#path { #member: #skeleton, .. }))
            };
            [own(path, None), fields.iter().flat_map(in_field).collect()].concat()
        }
        _ => Vec::new(),
    }
}

impl Translator<'_> {
    /// The variant for a path that has been witnessed, if it needs to be.
    pub(super) fn variant(&self, path: &Path) -> Variant {
        Variant {
            name: last_name(path),
            witness: self.resolved.slots.get(&key(path)).copied(),
            may_be_constant: false,
        }
    }

    /// The block that witnesses a path, unless it needs none. `tie` settles the generic arguments of
    /// the variable that it is given.
    fn witness_variant(
        &mut self,
        (path, fields): &Mention,
        tie: impl FnOnce(&Ident) -> TokenStream,
    ) -> Option<TokenStream> {
        if self.is_library || !may_be_imported(path) || self.resolved.slots.contains_key(&key(path))
        {
            return None;
        }
        let span = path.span();
        let ((slot, ident), value) = (
            self.slots.push(span, Holds::Optional),
            Ident::new("__omp_variant", span),
        );
        self.resolved.slots.insert(key(path), slot);
        let witness = match fields {
            Some(..=MAX_TIED_ARITY) => quote_spanned!(span=> constructor(#ident, &#value, #path)),
            _ => {
                quote_spanned!(span=> test(#ident, &#value, |#value| match *#value { #path { .. } => true, _ => false }))
            }
        };
        let tie = tie(&value);
        Some(quote_spanned! {span=> {
            let #value = __omp::any();
            match #value { #path { .. } => (), _ => () }
            __omp::optional::#witness;
            #tie;
        }})
    }

    /// Witnesses the type and the variant of the copy of a struct or a variant.
    pub(super) fn constructed(&mut self, copy: &mut Expr, mention: &Mention) -> (Slot, Variant) {
        let span = mention
            .0
            .segments
            .last()
            .expect("a path has a segment")
            .ident
            .span();
        let (ty, ident) = self.slots.push(span, Holds::Fact);
        let is_remote = self.is_remote && mention.0.is_ident("Self")
            || survey().is_remote(&last_name(&mention.0));
        if is_remote {
            super::wrap("mirrored", &ident, copy, span);
            return (ty, self.variant(&mention.0));
        }
        super::wrap("typed", &ident, copy, span);
        let tie = |value: &Ident| quote_spanned!(span=> __omp::typed(#ident, #value));
        if let Some(witness) = self.witness_variant(mention, tie) {
            self.hoist(witness);
        }
        (ty, self.variant(&mention.0))
    }

    /// Translates what `patterns` are matched against, and witnesses their variants in its copy.
    pub(super) fn scrutinee<'p>(
        &mut self,
        scrutinee: &mut Expr,
        patterns: impl IntoIterator<Item = &'p Pat>,
    ) -> syn::Result<omp_syntax::Expr> {
        let (span, address) = (
            crate::parse::syntax::start_of(scrutinee),
            self.address_of(scrutinee),
        );
        let tree = self.expr(scrutinee)?;
        let [found, whole] = ["__omp_found", "__omp_whole"].map(|name| Ident::new(name, span));
        let mut witnesses = TokenStream::new();
        for (mention, skeleton) in patterns
            .into_iter()
            .flat_map(|pattern| mentions(pattern, &found))
        {
            let tie =
                |value: &Ident| quote_spanned!(span=> __omp::optional::refers_to(#found, &#value));
            if let Some(witness) = self.witness_variant(&mention, tie) {
                witnesses.extend(quote_spanned!(span=> if let #skeleton = *#whole #witness));
            }
        }
        if !witnesses.is_empty() {
            *scrutinee = Expr::Verbatim(quote_spanned! {span=> (*{
                let #whole = __omp::lookup::place(__omp::slot(), #address (#scrutinee));
                #witnesses
                #whole
            })});
        }
        Ok(tree)
    }
}
