//! `#[cfg]` and `#[cfg_attr]` inside a function, which rustc leaves in an attribute macro's input.
//!
//! The item is written out twice, as it is if one condition holds and if it doesn't, each under
//! that condition and with the macro on it again. rustc expands only one of them.

use proc_macro2::TokenStream;
use quote::{ToTokens, quote};
use syn::parse::{Parse, ParseStream, Parser};
use syn::punctuated::Punctuated;
use syn::{Attribute, Item, Meta, Token};

use crate::parse::syntax::may_mention;
use crate::parse::visitors::visit::Visit;
use crate::parse::visitors::visit_mut::{self, VisitMut};

/// The condition of what has been settled as false, but not removed.
const NEVER: &str = "any(false)";

/// The condition of a `cfg` or a `cfg_attr`, and the attributes that the second stands for.
fn condition(attribute: &Attribute) -> Option<(TokenStream, Vec<Meta>)> {
    let is_conditional = attribute.path().is_ident("cfg") || attribute.path().is_ident("cfg_attr");
    let parse = |input: ParseStream<'_>| {
        let mut condition = TokenStream::new();
        while !input.is_empty() && input.parse::<Option<Token![,]>>()?.is_none() {
            condition.extend([input.parse::<proc_macro2::TokenTree>()?]);
        }
        let rest = Punctuated::<Meta, Token![,]>::parse_terminated(input)?;
        Ok((condition, Vec::from_iter(rest)))
    };
    is_conditional.then(|| attribute.parse_args_with(parse).ok())?
}

/// The first condition in the body or the parameters of a function.
#[derive(Default)]
struct Finder {
    depth: usize,
    found: Option<TokenStream>,
}

impl Visit for Finder {
    fn visit_block(&mut self, block: &syn::Block) {
        self.depth += 1;
        crate::parse::visitors::visit::visit_block(self, block);
        self.depth -= 1;
    }

    fn visit_fn_arg(&mut self, parameter: &syn::FnArg) {
        self.depth += 1;
        crate::parse::visitors::visit::visit_fn_arg(self, parameter);
        self.depth -= 1;
    }

    fn visit_attribute(&mut self, attribute: &Attribute) {
        if self.depth > 0
            && self.found.is_none()
            && matches!(attribute.style, syn::AttrStyle::Outer)
        {
            let found = condition(attribute).map(|(condition, _)| condition);
            self.found = found.filter(|condition| condition.to_string() != NEVER);
        }
    }

    /// Its fields and variants are no concern of a region's.
    fn visit_stmt(&mut self, statement: &syn::Stmt) {
        if matches!(statement, syn::Stmt::Item(Item::Fn(_) | Item::Impl(_)))
            || !matches!(statement, syn::Stmt::Item(_))
        {
            crate::parse::visitors::visit::visit_stmt(self, statement);
        }
    }
}

struct Assume {
    condition: String,
    holds: bool,
}

impl Assume {
    fn settles(&self, attribute: &Attribute) -> Option<Vec<Meta>> {
        let (own, attributes) = condition(attribute)?;
        (own.to_string() == self.condition).then_some(attributes)
    }

    /// syn may have given a node's attributes to its first part, so they are found in its tokens.
    fn keeps(&self, node: &impl ToTokens) -> bool {
        let leading = |input: ParseStream<'_>| {
            let attributes = Attribute::parse_outer(input);
            TokenStream::parse(input).and(attributes)
        };
        let removes = |own: &Attribute| own.path().is_ident("cfg") && self.settles(own).is_some();
        self.holds
            || !leading
                .parse2(node.to_token_stream())
                .is_ok_and(|all| all.iter().any(removes))
    }

    fn filter<T: ToTokens>(&self, list: &mut Punctuated<T, Token![,]>) {
        let pairs = std::mem::take(list).into_pairs();
        *list = pairs.filter(|pair| self.keeps(pair.value())).collect();
    }
}

macro_rules! lists {
    ($($visit:ident($node:ident.$list:ident);)*) => {$(
        fn $visit(&mut self, node: &mut syn::$node) {
            self.filter(&mut node.$list);
            visit_mut::$visit(self, node);
        }
    )*};
}

impl VisitMut for Assume {
    lists! {
        visit_expr_array_mut(ExprArray.elems);
        visit_expr_tuple_mut(ExprTuple.elems);
        visit_expr_call_mut(ExprCall.args);
        visit_expr_method_call_mut(ExprMethodCall.args);
        visit_expr_struct_mut(ExprStruct.fields);
        visit_expr_closure_mut(ExprClosure.inputs);
        visit_pat_struct_mut(PatStruct.fields);
        visit_signature_mut(Signature.inputs);
    }

    fn visit_block_mut(&mut self, block: &mut syn::Block) {
        block.stmts.retain(|statement| self.keeps(statement));
        visit_mut::visit_block_mut(self, block);
    }

    fn visit_expr_match_mut(&mut self, choice: &mut syn::ExprMatch) {
        choice.arms.retain(|arm| self.keeps(arm));
        visit_mut::visit_expr_match_mut(self, choice);
    }

    fn visit_attributes_mut(&mut self, attributes: &mut Vec<Attribute>) {
        for attribute in std::mem::take(attributes) {
            let inner = match self.settles(&attribute) {
                Some(inner) if self.holds => inner,
                // What is left is of a kind that rustc removes itself. It is no longer found.
                Some(_) if attribute.path().is_ident("cfg") => {
                    vec![syn::parse_quote!(cfg(any(false)))]
                }
                Some(_) => Vec::new(),
                None => vec![attribute.meta.clone()],
            };
            attributes.extend(inner.into_iter().map(|meta| Attribute {
                meta,
                ..attribute.clone()
            }));
        }
    }
}

/// What replaces an item that has a condition inside. `name` and `arguments` are the macro's own.
pub fn split(name: &str, arguments: &TokenStream, tokens: &TokenStream) -> Option<TokenStream> {
    let item: Item = may_mention(tokens, "cfg").then(|| syn::parse2(tokens.clone()).ok())??;
    let mut finder = Finder::default();
    finder.visit_item(&item);
    let (condition, site) = (finder.found?, proc_macro2::Span::call_site());
    let [with, without] = [true, false].map(|holds| {
        let (mut item, condition) = (item.clone(), condition.to_string());
        Assume { condition, holds }.visit_item_mut(&mut item);
        item
    });
    let (root, name) = (
        crate::parse::paths::root_at(site),
        syn::Ident::new(name, site),
    );
    Some(quote! {
        #[cfg(#condition)] #[#root::#name(#arguments)] #with
        #[cfg(not(#condition))] #[#root::#name(#arguments)] #without
    })
}
