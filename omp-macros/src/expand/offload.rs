//! `#[offload]`: finds the directives in a function, an `impl` or a module.

use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, quote};
use syn::punctuated::Punctuated;
use syn::spanned::Spanned;
use syn::{Attribute, Block, Error, Expr, Item, Result, Signature, Stmt, Token};

use crate::expand::declare::generic_host::Surroundings;
use crate::expand::declare::{
    coverage, declare_argument, declare_closure, generic_host, prepare_body,
};
use crate::expand::host_loop::{self, Member};
use crate::expand::region::{self, Context, OnHost};
use crate::parse::atomic;
use crate::parse::syntax::{
    arguments_of, attributes_mut, is_named, may_mention, name_of, take_attribute,
};
use crate::parse::visitors::visit_mut::{self, VisitMut};
use crate::resolve::known::Known;
use crate::resolve::scan::without_scans;
use crate::resolve::scope::{Scoped, Scopes};
use crate::resolve::survey::Marking;

pub fn expand_offload(arguments: TokenStream, tokens: TokenStream) -> Result<TokenStream> {
    if !arguments.is_empty() {
        return Err(Error::new_spanned(
            arguments,
            "`#[offload]` takes no arguments: clauses go on `#[target(..)]`",
        ));
    }
    crate::resolve::flow::note_offloaded(&tokens);
    match syn::parse2(without_scans(tokens))? {
        mut item @ (Item::Fn(_) | Item::Impl(_) | Item::Trait(_) | Item::Mod(_)) => {
            coverage::cover(&mut item, Marking::Implied);
            Ok(expand_item(item))
        }
        _ => Err(Error::new(
            Span::call_site(),
            "`#[offload]` goes on a function, an `impl` or an inline module",
        )),
    }
}

/// `#[target(..)]` where no `#[offload]` has taken it, which is only right on a function.
pub fn expand_target(arguments: TokenStream, tokens: TokenStream) -> TokenStream {
    let whole = quote!(#[target(#arguments)] #tokens);
    crate::resolve::flow::note_offloaded(&whole);
    match syn::parse2::<syn::ItemFn>(whole) {
        Ok(function) => expand_item(Item::Fn(function)),
        Err(_) => misplaced(
            "`#[target]` on a loop, a block or a closure needs `#[offload]` on the enclosing function, `impl` or module",
            tokens,
        ),
    }
}

pub fn misplaced(message: &str, tokens: TokenStream) -> TokenStream {
    let error = Error::new(Span::call_site(), message).into_compile_error();
    match syn::parse2::<Item>(tokens.clone()) {
        Ok(_) => quote!(#error #tokens),
        Err(_) => quote!({ #error #tokens }),
    }
}

fn expand_item(mut item: Item) -> TokenStream {
    Walker::default().visit_item_mut(&mut item);
    item.into_token_stream()
}

#[derive(Default)]
struct Walker {
    scopes: Scopes,
    function: String,
    /// The regions of its host loops.
    members: Vec<Member>,
    /// Whether one of its closures has an error, which its regions would only repeat.
    has_failed: bool,
    /// The `impl` or the trait that is being visited, with its attributes.
    owner: Option<(Vec<Attribute>, Surroundings)>,
}

impl Walker {
    fn visit_function(
        &mut self,
        attributes: &mut Vec<Attribute>,
        signature: &mut Signature,
        body: &mut Block,
    ) {
        // A declared function is device code, whose inner directives are its own macro's business.
        let marks = [&*attributes]
            .into_iter()
            .chain(self.owner.as_ref().map(|own| &own.0));
        if marks
            .into_iter()
            .any(|own| coverage::is_device_code(own, &signature.ident))
        {
            return;
        }
        let mut inner = Self {
            function: name_of(&signature.ident),
            ..Self::default()
        };
        take_attribute(attributes, "offload");
        let is_region = attributes.iter().any(|own| is_named(own, "target"));
        if is_region || may_mention(&body.to_token_stream(), "target") {
            let written = body.clone();
            if let Err(error) = prepare_body(signature, body, is_region) {
                let mut plain = Expr::Block(syn::parse_quote!(#written));
                give_up(&mut plain, error);
                *body = syn::parse_quote!({ #plain });
                return drop(take_attribute(attributes, "target"));
            }
        }
        let outer = self.owner.as_ref().map(|own| &own.1);
        generic_host::add_bounds(attributes, signature, body, outer);
        inner.scopes.function = Some(quote!(#(#attributes)* #signature #body));
        if let Some(attribute) = take_attribute(attributes, "target")
            && let Err(error) = region::move_into_body(attribute, signature, body)
        {
            let mut plain = Expr::Block(syn::parse_quote!(#body));
            give_up(&mut plain, error);
            *body = syn::parse_quote!({ #plain });
        }
        inner.bind_parameters(signature, Known::Unknown);
        if let Some(receiver) = signature.receiver() {
            let name = syn::Ident::new("self", receiver.self_token.span);
            (inner.scopes).set_written(&name, outer.and_then(|own| own.self_type.clone()));
        }
        inner.visit_block_mut(body);
    }

    /// What replaces `expr`, if it has a directive.
    fn expand_directive(&mut self, expr: &mut Expr) -> Option<Result<TokenStream>> {
        let context = Context {
            function: &self.function,
            scopes: &mut self.scopes,
            member: attributes_mut(expr).and_then(|all| Member::take(all, &self.members)),
        };
        if crate::parse::chain::is_region(expr) {
            return Some(region::expand_chain(expr, context));
        }
        if let Some(attribute) = atomic::take(expr) {
            return Some(Err(Error::new_spanned(attribute, atomic::MISPLACED)));
        }
        let attributes = crate::parse::syntax::leading_attributes(expr)?;
        let position = attributes.iter().position(|attribute| {
            ["target", "target_data", "omp"]
                .iter()
                .any(|name| is_named(attribute, name))
        })?;
        let attribute = attributes.remove(position);
        Some(if is_named(&attribute, "target") {
            region::expand(&attribute, expr, context)
        } else if is_named(&attribute, "omp") {
            region::expand_on_host(&attribute, expr, context).map(|expanded| match expanded {
                OnHost::Region(tokens) => tokens,
                OnHost::Plain(mut code) => {
                    self.visit_expr_mut(&mut code);
                    code.into_token_stream()
                }
            })
        } else {
            self.expand_target_data(&attribute, expr)
        })
    }

    fn expand_target_data(&mut self, attribute: &Attribute, expr: &Expr) -> Result<TokenStream> {
        let block = match expr {
            Expr::Block(plain) if plain.label.is_none() && plain.attrs.is_empty() => {
                plain.block.clone()
            }
            Expr::Block(_) | Expr::ForLoop(_) | Expr::While(_) | Expr::Loop(_) => {
                syn::parse_quote!({ #expr })
            }
            _ => {
                return Err(Error::new(
                    attribute.path().span(),
                    "`#[target_data]` goes on a block or a loop",
                ));
            }
        };
        let mut expanded = syn::parse2(crate::expand::data::expand_target_data(
            arguments_of(attribute),
            block,
            &self.scopes,
        )?)?;
        self.visit_expr_mut(&mut expanded);
        Ok(expanded.into_token_stream())
    }
}

/// Takes the directives off some code.
struct Strip;

impl VisitMut for Strip {
    fn visit_attributes_mut(&mut self, attributes: &mut Vec<Attribute>) {
        attributes.retain(|attribute| {
            !["target", "target_data", "omp"]
                .iter()
                .any(|name| is_named(attribute, name))
        });
    }

    fn visit_local_mut(&mut self, local: &mut syn::Local) {
        take_attribute(&mut local.attrs, "declare_target");
        visit_mut::visit_local_mut(self, local);
    }
}

/// Leaves the user's code, without its directives, so that one mistake gives one error.
fn give_up(expr: &mut Expr, error: Error) {
    Strip.visit_expr_mut(expr);
    let error = error.into_compile_error();
    *expr = Expr::Verbatim(quote!({ let _ = #expr; #error }));
}

impl Scoped for Walker {
    fn scopes(&mut self) -> &mut Scopes {
        &mut self.scopes
    }
}

impl VisitMut for Walker {
    fn visit_expr_mut(&mut self, expr: &mut Expr) {
        if self.has_failed {
            return Strip.visit_expr_mut(expr);
        }
        if let Err(error) = crate::expand::variant::expand_dispatch(expr) {
            return give_up(expr, error);
        }
        if let Expr::Closure(closure) = expr
            && take_attribute(&mut closure.attrs, "declare_target").is_some()
        {
            return match declare_argument(closure, &mut self.scopes) {
                Ok(declared) => *expr = declared,
                Err(error) => give_up(expr, error),
            };
        }
        match self.expand_directive(expr) {
            None => {
                host_loop::describe(expr, &self.scopes, &mut self.members);
                self.walk_expr(expr);
            }
            Some(Ok(expanded)) => *expr = Expr::Verbatim(expanded),
            Some(Err(error)) => give_up(expr, error),
        }
    }

    fn visit_block_mut(&mut self, block: &mut Block) {
        self.scoped(|this| {
            for mut statement in std::mem::take(&mut block.stmts) {
                if let Stmt::Local(local) = &mut statement
                    && let Some(attribute) = take_attribute(&mut local.attrs, "declare_target")
                {
                    match declare_closure(&attribute, local, &mut this.scopes) {
                        Ok(statements) => block.stmts.extend(statements),
                        Err(error) => {
                            this.has_failed = true;
                            block.stmts.extend([
                                Stmt::Item(Item::Verbatim(error.into_compile_error())),
                                statement,
                            ]);
                        }
                    }
                } else {
                    this.visit_stmt_mut(&mut statement);
                    block.stmts.push(statement);
                }
            }
        });
    }

    fn visit_local_mut(&mut self, local: &mut syn::Local) {
        self.walk_local(local);
    }

    /// An argument of `assert_eq!` or its like may have an attribute of ours.
    fn visit_macro_mut(&mut self, call: &mut syn::Macro) {
        let text = call.tokens.to_string().replace(' ', "");
        if (text.contains("#[target") || text.contains("#[declare_target"))
            && let Ok(mut arguments) =
                call.parse_body_with(Punctuated::<Expr, Token![,]>::parse_terminated)
        {
            (arguments.iter_mut()).for_each(|own| self.visit_expr_mut(own));
            call.tokens = arguments.into_token_stream();
        }
    }

    fn visit_item_use_mut(&mut self, import: &mut syn::ItemUse) {
        // The attributes that it brings in are gone by the time rustc looks for their uses.
        if matches!(&import.tree, syn::UseTree::Path(path) if path.ident == crate::parse::paths::crate_name())
        {
            import
                .attrs
                .push(syn::parse_quote!(#[allow(unused_imports)]));
        }
    }

    fn visit_item_fn_mut(&mut self, function: &mut syn::ItemFn) {
        self.visit_function(&mut function.attrs, &mut function.sig, &mut function.block);
    }

    fn visit_item_impl_mut(&mut self, block: &mut syn::ItemImpl) {
        generic_host::add_bounds_to_impl(block);
        self.owner = Some((block.attrs.clone(), Surroundings::of(block)));
        visit_mut::visit_item_impl_mut(self, block);
        self.owner = None;
    }

    fn visit_item_trait_mut(&mut self, definition: &mut syn::ItemTrait) {
        let surroundings = Surroundings {
            generics: definition.generics.clone(),
            self_type: None,
            is_of_trait: true,
        };
        self.owner = Some((definition.attrs.clone(), surroundings));
        visit_mut::visit_item_trait_mut(self, definition);
        self.owner = None;
    }

    fn visit_impl_item_fn_mut(&mut self, method: &mut syn::ImplItemFn) {
        self.visit_function(&mut method.attrs, &mut method.sig, &mut method.block);
    }

    fn visit_trait_item_fn_mut(&mut self, method: &mut syn::TraitItemFn) {
        if let Some(body) = &mut method.default {
            self.visit_function(&mut method.attrs, &mut method.sig, body);
        }
    }
}
