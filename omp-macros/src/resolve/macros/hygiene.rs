//! Keeps a macro's own variables and labels apart from its caller's.
//!
//! A procedural macro can't make a fresh hygiene context. So each name in a macro's body gets a *tag*,
//! which is the number of that expansion. Afterwards only the variables and labels that the body
//! binds keep theirs.

use std::collections::HashSet;

use proc_macro2::{Group, Ident, TokenStream, TokenTree};
use quote::{ToTokens, quote};
use syn::{Expr, Pat, parse_quote};

use crate::parse::syntax::{is_capitalised, name_of};
use crate::parse::visitors::visit::{self, Visit};
use crate::parse::visitors::visit_mut::{self, VisitMut};
use crate::resolve::std_macros;

const TAG: &str = "__omp_";

/// Keywords stay as they are, and so do the few names that are one only in some places.
pub fn tagged(name: &Ident, expansion: usize) -> Ident {
    let is_plain = syn::parse2::<Ident>(name.to_token_stream()).is_ok()
        && !["raw", "union", "macro_rules"]
            .iter()
            .any(|own| name == own);
    match is_plain && tag_of(name).is_none() && !name.to_string().starts_with("r#") {
        true => Ident::new(&format!("{name}{TAG}{expansion}"), name.span()),
        false => name.clone(),
    }
}

pub fn tag_of(name: &Ident) -> Option<usize> {
    let text = name.to_string();
    text.rsplit_once(TAG)
        .filter(|(own, _)| !own.is_empty())?
        .1
        .parse()
        .ok()
}

pub fn untagged(name: &Ident) -> Ident {
    match (tag_of(name), name.to_string().rsplit_once(TAG)) {
        (Some(_), Some((own, _))) => Ident::new(own, name.span()),
        _ => name.clone(),
    }
}

/// The variables and labels that some code binds.
#[derive(Default)]
pub struct Bound {
    pub names: HashSet<String>,
    is_refutable: bool,
}

impl Visit for Bound {
    fn visit_pat_ident(&mut self, own: &syn::PatIdent) {
        if !(self.is_refutable && is_capitalised(&own.ident)) {
            self.names.insert(own.ident.to_string());
        }
        visit::visit_pat_ident(self, own);
    }

    fn visit_label(&mut self, label: &syn::Label) {
        self.names.insert(label.name.to_string());
    }

    fn visit_arm(&mut self, arm: &syn::Arm) {
        self.refutable(&arm.pat);
        arm.guard
            .iter()
            .map(|(_, guard)| guard)
            .chain([&arm.body])
            .for_each(|own| self.visit_expr(own));
    }

    fn visit_expr_let(&mut self, own: &syn::ExprLet) {
        self.refutable(&own.pat);
        self.visit_expr(&own.expr);
    }

    fn visit_macro(&mut self, call: &syn::Macro) {
        std_macros::arguments(call)
            .iter()
            .flatten()
            .for_each(|own| self.visit_expr(own));
    }
}

impl Bound {
    fn refutable(&mut self, pattern: &Pat) {
        self.is_refutable = true;
        self.visit_pat(pattern);
        self.is_refutable = false;
    }
}

/// Takes the tags off all but what is bound.
pub struct Untagger<'a> {
    pub bound: &'a HashSet<String>,
    /// Whether a name that the body doesn't bind must be kept from a variable of the caller's.
    pub is_hidden: &'a mut dyn FnMut(&Ident) -> bool,
}

impl Untagger<'_> {
    fn is_bound(&self, name: &Ident) -> bool {
        self.bound.contains(&name.to_string())
    }

    /// For tokens that are no list of expressions. A name after `.` or `::` is no variable.
    fn in_tokens(&mut self, tokens: TokenStream) -> TokenStream {
        let (mut kept, mut before) = (TokenStream::new(), String::new());
        for token in tokens {
            let is_member =
                (before.ends_with('.') && !before.ends_with("..")) || before.ends_with("::");
            before = if let TokenTree::Punct(own) = &token {
                format!("{before}{own}")
            } else {
                String::new()
            };
            kept.extend(match token {
                TokenTree::Ident(name) if is_member => untagged(&name).into_token_stream(),
                TokenTree::Ident(name) if self.is_bound(&name) => name.into_token_stream(),
                TokenTree::Ident(name) if tag_of(&name).is_some() && (self.is_hidden)(&name) => {
                    self_path(&name).into_token_stream()
                }
                TokenTree::Ident(name) => untagged(&name).into_token_stream(),
                TokenTree::Group(group) => {
                    let mut inner = Group::new(group.delimiter(), self.in_tokens(group.stream()));
                    inner.set_span(group.span());
                    inner.into_token_stream()
                }
                other => other.into(),
            });
        }
        kept
    }
}

fn self_path(name: &Ident) -> Expr {
    let (module, name) = (Ident::new("self", name.span()), untagged(name));
    parse_quote!(#module::#name)
}

impl VisitMut for Untagger<'_> {
    fn visit_ident_mut(&mut self, name: &mut Ident) {
        *name = untagged(name);
    }

    fn visit_expr_mut(&mut self, expr: &mut Expr) {
        let name = if let Expr::Path(path) = expr {
            path.path.get_ident().filter(|own| tag_of(own).is_some())
        } else {
            None
        };
        match name {
            Some(name) if self.is_bound(name) => {}
            Some(name) if (self.is_hidden)(name) => *expr = self_path(name),
            _ => visit_mut::visit_expr_mut(self, expr),
        }
    }

    fn visit_pat_ident_mut(&mut self, own: &mut syn::PatIdent) {
        let name = own.ident.clone();
        visit_mut::visit_pat_ident_mut(self, own);
        if self.is_bound(&name) {
            own.ident = name;
        }
    }

    fn visit_lifetime_mut(&mut self, own: &mut syn::Lifetime) {
        if !self.bound.contains(&own.to_string()) {
            own.ident = untagged(&own.ident);
        }
    }

    fn visit_field_value_mut(&mut self, field: &mut syn::FieldValue) {
        visit_mut::visit_field_value_mut(self, field);
        let is_same = matches!((&field.member, &field.expr), (syn::Member::Named(name), Expr::Path(own)) if own.path.is_ident(&name_of(name)));
        field.colon_token = field.colon_token.or((!is_same).then(Default::default));
    }

    fn visit_field_pat_mut(&mut self, field: &mut syn::FieldPat) {
        visit_mut::visit_field_pat_mut(self, field);
        let is_renamed = matches!(&*field.pat, Pat::Ident(own) if tag_of(&own.ident).is_some());
        field.colon_token = field.colon_token.or(is_renamed.then(Default::default));
    }

    fn visit_macro_mut(&mut self, call: &mut syn::Macro) {
        self.visit_path_mut(&mut call.path);
        call.tokens = match std_macros::arguments(call) {
            Ok(mut arguments) => {
                arguments
                    .iter_mut()
                    .for_each(|own| self.visit_expr_mut(own));
                quote!(#(#arguments),*)
            }
            Err(_) => self.in_tokens(call.tokens.clone()),
        };
    }

    fn visit_token_stream_mut(&mut self, tokens: &mut TokenStream) {
        *tokens = self.in_tokens(std::mem::take(tokens));
    }
}
