//! Gives a generic function that holds a region, or calls one that does, the bounds that the region needs.

use std::collections::HashSet;

use proc_macro2::TokenStream;
use quote::{ToTokens, quote};
use syn::punctuated::Punctuated;
use syn::{Attribute, Block, Expr, FnArg, Generics, ItemImpl, Signature, Type, WherePredicate};

use super::bounds::{self, Bounds};
use super::held;
use crate::parse::syntax::{has_word, is_named, name_of};
use crate::parse::visitors::visit::{self, Visit};
use crate::resolve::macros::identifiers;
use crate::resolve::survey::{Marking, Role, is_target_chain, survey};

/// The `impl` or the trait that a function is in.
#[derive(Clone, Default)]
pub struct Surroundings {
    pub generics: Generics,
    pub self_type: Option<Type>,
    /// Whether its methods are a trait's, which must keep the bounds that the trait gives them.
    pub is_of_trait: bool,
}

impl Surroundings {
    pub fn of(block: &ItemImpl) -> Self {
        Self {
            generics: block.generics.clone(),
            self_type: Some((*block.self_ty).clone()),
            is_of_trait: block.trait_.is_some(),
        }
    }
}

/// `None` if the source doesn't show the function.
pub fn surroundings(signature: &Signature) -> Option<Surroundings> {
    let (survey, name) = (survey(), name_of(&signature.ident));
    let file = survey.file(&signature.ident.span().local_file()?)?;
    let line = signature.ident.span().start().line;
    let own = file
        .outline()
        .definitions
        .iter()
        .find(|own| own.name == name && own.line == line)?;
    let header = syn::parse_str::<syn::ItemImpl>(&own.text);
    Some(Surroundings {
        is_of_trait: own.of_trait.is_some(),
        ..header.map(|own| Surroundings::of(&own)).unwrap_or_default()
    })
}

#[derive(Default)]
struct Finder {
    /// The regions, and the calls of generic functions that have some.
    device_code: TokenStream,
    /// The words of those functions.
    in_callees: TokenStream,
    /// The names that each `let` or loop binds, with the code that their values come from.
    bindings: Vec<(TokenStream, TokenStream)>,
}

fn is_region(attributes: &[Attribute]) -> bool {
    attributes
        .iter()
        .any(|own| is_named(own, "target") || is_named(own, "declare_target"))
}

/// The words of the functions of this name that get bounds for a region, and of those that lead to one.
fn words_of_holders(name: &str, seen: &mut HashSet<String>) -> TokenStream {
    let (survey, mut found) = (survey(), TokenStream::new());
    if !seen.insert(name.to_owned()) {
        return found;
    }
    for own in survey.functions(name).filter(|own| {
        own.marking != Marking::Own && (own.of_trait.is_none() || !own.text.is_empty())
    }) {
        let generics = [
            syn::parse_str::<syn::ItemImpl>(&own.text).map(|own| own.generics),
            syn::parse_str::<Signature>(&own.signature).map(|own| own.generics),
        ];
        if generics.iter().all(Result::is_err) {
            continue;
        }
        let names = own
            .mentions
            .iter()
            .filter_map(|own| syn::parse_str::<syn::Ident>(&own.name).ok());
        let code = quote!(#(#names)*);
        if Bounds::of(generics.iter().flatten())
            .predicates(&code, false)
            .is_empty()
            && !own.signature.contains("impl ")
        {
            continue;
        }
        found.extend(own.holds_region.then_some(code));
        let calls = own
            .mentions
            .iter()
            .filter(|own| matches!(own.role, Role::Call | Role::Method));
        found.extend(calls.map(|call| words_of_holders(&call.name, seen)));
    }
    found
}

impl Finder {
    fn visit_call(&mut self, callee: &syn::Ident, call: &Expr) {
        let words = words_of_holders(&name_of(callee), &mut HashSet::new());
        if !words.is_empty() {
            self.in_callees.extend(words);
            call.to_tokens(&mut self.device_code);
        }
        visit::visit_expr(self, call);
    }
}

impl Visit for Finder {
    fn visit_expr(&mut self, expr: &Expr) {
        match expr {
            Expr::ForLoop(syn::ExprForLoop { attrs, .. })
            | Expr::Block(syn::ExprBlock { attrs, .. })
                if is_region(attrs) =>
            {
                expr.to_tokens(&mut self.device_code)
            }
            Expr::ForLoop(own) => {
                self.bindings
                    .push((own.pat.to_token_stream(), own.expr.to_token_stream()));
                visit::visit_expr(self, expr);
            }
            _ if is_target_chain(expr) => expr.to_tokens(&mut self.device_code),
            Expr::MethodCall(call) => self.visit_call(&call.method, expr),
            Expr::Call(call)
                if let Expr::Path(path) = &*call.func
                    && let Some(last) = path.path.segments.last() =>
            {
                self.visit_call(&last.ident, expr)
            }
            _ => visit::visit_expr(self, expr),
        }
    }

    fn visit_local(&mut self, local: &syn::Local) {
        self.bindings
            .push((local.pat.to_token_stream(), local.to_token_stream()));
        match is_region(&local.attrs) {
            true => local.to_tokens(&mut self.device_code),
            false => visit::visit_local(self, local),
        }
    }

    fn visit_macro(&mut self, call: &syn::Macro) {
        let arguments = call.parse_body_with(Punctuated::<Expr, syn::Token![,]>::parse_terminated);
        arguments
            .iter()
            .flatten()
            .for_each(|own| self.visit_expr(own));
    }

    fn visit_item(&mut self, _: &syn::Item) {}
}

fn words(tokens: TokenStream) -> HashSet<String> {
    identifiers(tokens).iter().map(name_of).collect()
}

fn extend(generics: &mut Generics, predicates: Vec<WherePredicate>) {
    if !predicates.is_empty() {
        generics.make_where_clause().predicates.extend(predicates);
    }
}

/// `outer` is its `impl` or trait, if the macro can see that.
pub fn add_bounds(
    attributes: &[Attribute],
    signature: &mut Signature,
    body: &Block,
    outer: Option<&Surroundings>,
) {
    let is_method = signature.receiver().is_some()
        || has_word(signature.to_token_stream(), &|word| word == "Self");
    if outer.is_none_or(|own| own.generics.params.is_empty())
        && !is_method
        && !super::sibling::is_generic(signature)
    {
        return;
    }
    let outer = (outer.cloned())
        .or_else(|| surroundings(signature))
        .or((!is_method).then(Default::default));
    if let Some(outer) = outer.filter(|own| !own.is_of_trait) {
        let predicates = bounds_for(attributes, signature, body, &outer);
        extend(&mut signature.generics, predicates);
    }
}

/// The methods of a trait can't get bounds, so its impl gets those that are on its own parameters.
pub fn add_bounds_to_impl(block: &mut ItemImpl) {
    if block.trait_.is_none() || block.generics.type_params().next().is_none() {
        return;
    }
    let outer = Surroundings::of(block);
    for item in &block.items {
        if let syn::ImplItem::Fn(own) = item {
            let (mut signature, mut body) = (own.sig.clone(), own.block.clone());
            // The method itself reports any error.
            let _ = super::prepare_body(&signature, &mut body, false);
            let mut predicates = bounds_for(&own.attrs, &mut signature, &body, &outer);
            let is_of_method = |word: &str| {
                signature
                    .generics
                    .type_params()
                    .any(|own| own.ident == word)
            };
            predicates.retain(|own| !has_word(own.to_token_stream(), &is_of_method));
            extend(&mut block.generics, predicates);
        }
    }
}

/// Only the types that device code may meet get bounds, since every caller must then have them. An
/// `impl Trait` gets its own in place.
fn bounds_for(
    attributes: &[Attribute],
    signature: &mut Signature,
    body: &Block,
    outer: &Surroundings,
) -> Vec<WherePredicate> {
    let function = held::Function {
        outer: Some(&outer.generics),
        self_type: outer.self_type.as_ref(),
        attributes,
        signature,
        body,
        is_declared: false,
    };
    let (needs, outer) = (function.needs(), &outer.generics);
    let mut finder = Finder::default();
    finder.visit_block(body);
    let code = if is_region(attributes) {
        body.to_token_stream()
    } else {
        finder.device_code
    };
    let parameters = signature.inputs.iter().map(|input| match input {
        FnArg::Typed(own) => (own.pat.to_token_stream(), own.ty.to_token_stream()),
        FnArg::Receiver(_) => (quote!(self), quote!(Self)),
    });
    let parameters =
        Vec::from_iter(parameters.chain([(quote!(Self), outer.params.to_token_stream())]));
    let sources = |bindings: &mut dyn Iterator<Item = &(TokenStream, TokenStream)>| {
        let mut met = words(code.clone());
        for (names, source) in bindings {
            if has_word(names.clone(), &|word| word != "mut" && met.contains(word)) {
                met.extend(words(source.clone()));
            }
        }
        met
    };
    let (named, derived) = (
        sources(&mut parameters.iter()),
        sources(&mut finder.bindings.iter().rev().chain(&parameters)),
    );
    let mut bounds = Bounds::of([outer, &signature.generics]);
    // A generator often only seeds the others, on the host.
    bounds.retain(|subject, is_generator| {
        has_word(subject.to_token_stream(), &|word| {
            if is_generator { &named } else { &derived }.contains(word)
        })
    });
    let in_callees = finder.in_callees;
    let mut predicates = bounds.predicates(&quote!(#code #in_callees), true);
    predicates.extend(needs.iter().filter_map(held::Need::predicate));
    held::add_to_parameters(&needs, signature);
    let used = words(code.clone());
    for input in &mut signature.inputs {
        if matches!(input, FnArg::Typed(own) if has_word(own.pat.to_token_stream(), &|word| used.contains(word)))
        {
            bounds::add_to_parameter(input, &code);
        }
    }
    predicates
}
