//! The four forms of `#[target]`, each brought to a loop or a block.

use proc_macro2::TokenStream;
use quote::quote;
use syn::spanned::Spanned;
use syn::{
    Attribute, Block, Error, Expr, Lifetime, Result, ReturnType, Signature, Stmt, parse_quote,
};

use super::{Context, Region};
use crate::expand::team::threads;
use crate::parse::directive::Directive;
use crate::parse::paths::local;
use crate::parse::syntax::{
    arguments_of, as_for_loop, attributes_mut, take_attribute, unwrapped_mut,
};
use crate::parse::visitors::visit_mut::{self, VisitMut};
use crate::resolve::carried::leave_to_compiler;
use crate::resolve::private::privatise;

pub(super) fn parse(attribute: &Attribute) -> Result<Directive> {
    Directive::parse_target(arguments_of(attribute), attribute.path().span())
}

/// A loop or a block.
pub fn expand(attribute: &Attribute, code: &Expr, context: Context<'_>) -> Result<TokenStream> {
    region(parse(attribute)?, code.clone())?.expand(context)
}

pub enum OnHost {
    Region(TokenStream),
    /// Code that may still have regions in it.
    Plain(Box<Expr>),
}

/// `#[omp(..)]` outside a region.
pub fn expand_on_host(attribute: &Attribute, code: &Expr, context: Context<'_>) -> Result<OnHost> {
    let directive = Directive::parse_inner(arguments_of(attribute), attribute.path().span())?;
    if let Some(word) = ["teams", "distribute"]
        .iter()
        .find_map(|name| directive.word(name))
    {
        return Err(Error::new(
            word.span(),
            format!("`{word}` is for a device: write `#[target(..)]` in place of `#[omp(..)]`"),
        ));
    }
    if let Some(word) = directive.solitary_construct().or(directive.word("nowait")) {
        let message = format!("`{word}` goes inside a region, or inside a `parallel` block");
        return Err(Error::new(word.span(), message));
    }
    let mut region = region(directive, code.clone())?;
    let (directive, code) = (&mut region.directive, &mut region.code);
    if threads::is_wanted(directive, code) {
        return threads::expand(directive, region.code, context.scopes)
            .map(|code| OnHost::Plain(code.into()));
    }
    if directive.is_only_simd() {
        leave_to_compiler(directive, code, context.scopes)?;
        let before = privatise(directive, code, context.scopes)?;
        let code = crate::expand::team::host::in_order(parse_quote!({ #before #code }));
        return Ok(OnHost::Plain(code.into()));
    }
    region.stays_on_host = true;
    region.expand(context).map(OnHost::Region)
}

/// The loop that `source.for_each(closure)` stands for.
pub(super) fn for_each(source: &Expr, closure: &syn::ExprClosure, span: proc_macro2::Span) -> Expr {
    let label = Lifetime::new("'__omp_iteration", proc_macro2::Span::mixed_site());
    let mut body = (*closure.body).clone();
    ReturnToContinue(&label).visit_expr_mut(&mut body);
    let (item, typed) = match &closure.inputs[0] {
        syn::Pat::Type(typed) => (
            syn::Pat::Verbatim(quote::ToTokens::into_token_stream(local("item"))),
            Some(typed),
        ),
        plain => (plain.clone(), None),
    };
    let binding = typed.map(|typed| quote!(let #typed = #item;));
    let statements = match body {
        Expr::Block(plain) if plain.label.is_none() => plain.block.stmts,
        other => vec![Stmt::Expr(other, Some(Default::default()))],
    };
    let keyword = syn::Token![for](span);
    parse_quote!(#label: #keyword #item in #source { #binding #(#statements)* })
}

struct ReturnToContinue<'a>(&'a Lifetime);

impl VisitMut for ReturnToContinue<'_> {
    fn visit_expr_mut(&mut self, expr: &mut Expr) {
        if matches!(expr, Expr::Closure(_)) {
            return;
        }
        visit_mut::visit_expr_mut(self, expr);
        if let Expr::Return(syn::ExprReturn { expr: value, .. }) = expr {
            let (value, label) = (value.iter(), self.0);
            *expr = parse_quote!({ #(#value;)* continue #label });
        }
    }

    fn visit_item_mut(&mut self, _: &mut syn::Item) {}
}

/// Moves a function's `#[target(..)]` to its one loop, or to its whole body.
pub fn move_into_body(attribute: Attribute, signature: &Signature, body: &mut Block) -> Result<()> {
    let Some(construct) = parse(&attribute)?.loop_construct().cloned() else {
        *body = match &signature.output {
            ReturnType::Type(_, ty) => parse_quote!({ #attribute { (|| -> #ty #body)() } }),
            ReturnType::Default if returns(body) => parse_quote!({ #attribute { (|| #body)(); } }),
            ReturnType::Default => parse_quote!({ #attribute #body }),
        };
        return Ok(());
    };
    let mut loops = body
        .stmts
        .iter_mut()
        .filter(|statement| as_for_loop(statement).is_some());
    match (loops.next(), loops.next()) {
        (Some(Stmt::Expr(only, _)), None) => {
            attributes_mut(unwrapped_mut(only))
                .expect("a loop has attributes")
                .insert(0, attribute);
            Ok(())
        }
        (None, _) => Err(Error::new(
            construct.span(),
            format!("`{construct}` needs a `for` loop at the top level of the function's body"),
        )),
        (_, second) => {
            let keyword = second
                .and_then(|second| as_for_loop(second))
                .map(|second| second.for_token);
            Err(Error::new_spanned(
                keyword,
                "this is a second top-level loop, so it is unclear which one is the region: put `#[offload]` on the function, and `#[target(..)]` on the loop",
            ))
        }
    }
}

fn returns(body: &Block) -> bool {
    struct Finder(bool);
    impl crate::parse::visitors::visit::Visit for Finder {
        fn visit_expr_return(&mut self, _: &syn::ExprReturn) {
            self.0 = true;
        }
    }
    let mut finder = Finder(false);
    crate::parse::visitors::visit::Visit::visit_block(&mut finder, body);
    finder.0
}

pub(super) const MISPLACED: &str =
    "`#[target]` goes on a `for` loop, a block, a function, or a closure of an iterator chain";

pub(super) fn region(mut directive: Directive, mut code: Expr) -> Result<Region> {
    directive.check_repeats(&code)?;
    // A block round one loop, as in `#[target(teams)] { #[omp(distribute)] for .. }`, is that loop.
    while directive.loop_construct().is_none() {
        match &mut code {
            Expr::Block(block)
                if let [Stmt::Expr(only @ (Expr::ForLoop(_) | Expr::Block(_)), _)] =
                    &block.block.stmts[..]
                    && block.label.is_none()
                    && block.attrs.is_empty() =>
            {
                code = only.clone()
            }
            other if crate::parse::atomic::take(&mut other.clone()).is_some() => {
                code = parse_quote!({ #other; });
                break;
            }
            other => {
                let inner =
                    attributes_mut(&mut other.clone()).and_then(|all| take_attribute(all, "omp"));
                let Some(inner) = inner else { break };
                let span = inner.path().span();
                if !directive.combines_with(&Directive::parse_inner(arguments_of(&inner), span)?) {
                    code = parse_quote!({ #other; });
                    break;
                }
                attributes_mut(other).and_then(|all| take_attribute(all, "omp"));
                directive.add(arguments_of(&inner), false)?;
            }
        }
    }
    directive.check_constructs()?;
    if let (Some(word), None) = (directive.word("for"), directive.word("parallel")) {
        let message = "`for` needs a team of threads: write `parallel_for`";
        return Err(Error::new(word.span(), message));
    }
    let (mut prologue, mut result) = (TokenStream::new(), None);
    match (&mut code, directive.loop_construct()) {
        (code, _) if let Some(construct) = directive.block_construct() => {
            crate::check::misplaced::refuse_value(code, construct)?;
        }
        (Expr::ForLoop(outermost), _) => directive.check_nest(outermost)?,
        (_, Some(construct)) => {
            let message = format!(
                "`{construct}` goes on a `for` loop: move the directive to the loop, or count the iterations with a `for`"
            );
            return Err(Error::new(construct.span(), message));
        }
        (Expr::Block(block), None) if has_value(&block.block) => {
            let name = local("result");
            prologue = quote!(let mut #name = ::core::option::Option::None;);
            code = parse_quote!({ #name = ::core::option::Option::Some(#code); });
            result = Some(name);
        }
        (Expr::Block(_) | Expr::While(_) | Expr::Loop(_), None) => {}
        _ => {
            return Err(Error::new(directive.span, MISPLACED));
        }
    }
    Ok(Region {
        prologue,
        result,
        ..Region::new(directive, code)
    })
}

/// Whether the block's value may be something other than `()`.
fn has_value(block: &Block) -> bool {
    match block.stmts.last() {
        Some(Stmt::Expr(tail, None)) => match tail {
            Expr::ForLoop(_) | Expr::While(_) | Expr::Assign(_) => false,
            Expr::Binary(binary) => !crate::parse::operators::is_update(&binary.op),
            Expr::If(branch) => branch.else_branch.is_some() && has_value(&branch.then_branch),
            Expr::Block(inner) => has_value(&inner.block),
            _ => true,
        },
        _ => false,
    }
}
