//! Puts a poll in each loop of the host's code that might never end, so that an earlier iteration's
//! panic on another thread can stop it.
//!
//! A poll changes no result, so going by spelling is safe here. It keeps a loop from being vectorised,
//! so one that walks along a buffer gets none: the buffer's end stops it.

use std::collections::HashSet;

use proc_macro2::{Delimiter, Group, Ident, TokenStream, TokenTree};
use quote::{ToTokens, quote, quote_spanned};
use syn::{BinOp, Block, Expr, ExprCall, ExprClosure, ExprRange, Lit, Pat, Stmt, parse_quote};

use crate::parse::paths::{generated_at, local, private, private_at};
use crate::parse::syntax::{
    attributes_mut, is_named, may_mention, start_of, unwrapped, unwrapped_mut,
};
use crate::parse::visitors::visit::{self, Visit};
use crate::parse::visitors::visit_mut::{self, VisitMut};

/// A loop up to a smaller number than this gets no poll.
const LONG: u128 = 1 << 16;

/// For the code of a `parallel` block, or a declared closure.
pub fn in_code(tokens: TokenStream) -> TokenStream {
    edited(tokens, Poller::visit_block_mut)
}

/// For statements that end with a region's own loop, which the runtime cuts into tasks instead.
pub fn in_task(tokens: TokenStream) -> TokenStream {
    edited(tokens, |poller, statements| {
        if let Some(Stmt::Expr(Expr::ForLoop(outermost), _)) = statements.stmts.last_mut() {
            poller.visit_block_mut(&mut outermost.body);
        }
    })
}

/// For the functions among declared items. It works on tokens, so as not to parse the siblings.
pub fn in_items(tokens: TokenStream) -> TokenStream {
    let (mut tokens, mut kept) = (tokens.into_iter().peekable(), Vec::new());
    let (mut name, mut may_unwind) = (None::<String>, true);
    while let Some(mut token) = tokens.next() {
        let is_in_signature =
            matches!(tokens.peek(), Some(TokenTree::Punct(next)) if ">,".contains(next.as_char()));
        match (&token, tokens.peek()) {
            (TokenTree::Ident(word), Some(TokenTree::Ident(next))) if word == "fn" => {
                name = Some(next.to_string())
            }
            (TokenTree::Ident(word), _)
                if name.is_none() && (word == "const" || word == "extern") =>
            {
                may_unwind = false
            }
            (TokenTree::Punct(end), _) if end.as_char() == ';' => (name, may_unwind) = (None, true),
            (TokenTree::Group(group), _)
                if group.delimiter() == Delimiter::Brace && !is_in_signature =>
            {
                let inside = match (name.take(), std::mem::replace(&mut may_unwind, true)) {
                    (None, _) => Some(in_items(group.stream())),
                    (Some(name), true) if !name.starts_with("declare_target") => {
                        Some(in_function(&name, group.stream()))
                    }
                    _ => None,
                };
                // A group that is made afresh has one span for both of its delimiters.
                if let Some(inside) = inside.filter(|inside| may_mention(inside, "polls")) {
                    let mut changed = Group::new(Delimiter::Brace, inside);
                    changed.set_span(group.span());
                    token = changed.into();
                }
            }
            _ => {}
        }
        kept.push(token);
    }
    kept.into_iter().collect()
}

fn in_function(name: &str, body: TokenStream) -> TokenStream {
    edited(body, |poller, statements| {
        poller.visit_block_mut(statements);
        // A hand-written iterator may be endless, and `std`'s loops over it have no poll.
        if name == "next" {
            poller.start_with_poll(statements);
        }
    })
}

/// The statements stay as they are if they need no poll.
fn edited(tokens: TokenStream, edit: impl FnOnce(&mut Poller, &mut Block)) -> TokenStream {
    let mut poller = Poller::default();
    let Ok(mut block) = syn::parse2::<Block>(quote!({ #tokens })) else {
        return tokens;
    };
    edit(&mut poller, &mut block);
    let statements = &block.stmts;
    match poller.has_changed {
        true => quote!(#(#statements)*),
        false => tokens,
    }
}

#[derive(Default)]
struct Poller {
    /// The variables that hold an endless iterator.
    endless: HashSet<Ident>,
    has_changed: bool,
}

/// What an iterator's spelling says of its length.
#[derive(Clone, Copy, PartialEq)]
enum Length {
    Short,
    /// A range whose end could be any number.
    Counted,
    Endless,
    Unknown,
}

fn is_endless_source(call: &ExprCall) -> bool {
    let Expr::Path(path) = &*call.func else {
        return false;
    };
    match path
        .path
        .segments
        .last()
        .map(|last| last.ident.to_string())
        .as_deref()
    {
        Some("repeat" | "repeat_with" | "successors") => true,
        // With an index, it fills an array.
        Some("from_fn") => {
            matches!(call.args.first(), Some(Expr::Closure(own)) if own.inputs.is_empty())
        }
        _ => false,
    }
}

fn is_small(end: &Expr) -> bool {
    match unwrapped(end) {
        Expr::Lit(literal) => {
            matches!(&literal.lit, Lit::Int(number) if number.base10_parse().is_ok_and(|number: u128| number < LONG))
        }
        Expr::MethodCall(call) => call.method == "len",
        Expr::Binary(sum) if matches!(sum.op, BinOp::Add(_) | BinOp::Sub(_)) => {
            is_small(&sum.left) && is_small(&sum.right)
        }
        _ => false,
    }
}

impl Poller {
    fn length(&self, items: &Expr) -> Length {
        match unwrapped(items) {
            Expr::Range(ExprRange { end: Some(end), .. }) if is_small(end) => Length::Short,
            Expr::Range(ExprRange { end: Some(_), .. }) => Length::Counted,
            Expr::Range(_) => Length::Endless,
            Expr::Call(call) if is_endless_source(call) => Length::Endless,
            Expr::Path(path)
                if path
                    .path
                    .get_ident()
                    .is_some_and(|name| self.endless.contains(name)) =>
            {
                Length::Endless
            }
            Expr::Array(_) => Length::Short,
            Expr::MethodCall(call) => {
                let is_inner = matches!(&*call.receiver, Expr::Path(path) if path.path.is_ident(&local("inner")));
                match (&*call.method.to_string(), call.args.first()) {
                    (_, Some(range)) if is_inner => self.length(range),
                    ("cycle", _) => Length::Endless,
                    ("iter" | "iter_mut" | "chunks" | "chunks_exact" | "windows", _) => {
                        Length::Short
                    }
                    ("take", Some(count)) if is_small(count) => Length::Short,
                    ("zip", Some(other)) if self.length(other) == Length::Short => Length::Short,
                    _ => self.length(&call.receiver),
                }
            }
            _ => Length::Unknown,
        }
    }

    fn start_with_poll(&mut self, body: &mut Block) {
        let private = private();
        body.stmts
            .insert(0, parse_quote!(#private::host::polls::poll();));
        self.has_changed = true;
    }

    fn poll_in(&mut self, closure: &mut ExprClosure) {
        if !matches!(&*closure.body, Expr::Block(block) if block.label.is_none()) {
            let body = &closure.body;
            closure.body = parse_quote!({ #body });
        }
        if let Expr::Block(body) = &mut *closure.body {
            self.start_with_poll(&mut body.block);
        }
    }

    /// Has the items poll, if at run time they turn out to be many.
    fn wrap(&mut self, items: &mut Expr, wrapper: TokenStream) {
        let span = generated_at(start_of(&*items));
        let private = private_at(span);
        *items = Expr::Verbatim(quote_spanned!(span=> #private::host::polls::#wrapper(#items)));
        self.has_changed = true;
    }
}

fn closure_among<'a>(
    arguments: impl IntoIterator<Item = &'a mut Expr>,
) -> Option<&'a mut ExprClosure> {
    arguments
        .into_iter()
        .find_map(|argument| match unwrapped_mut(argument) {
            Expr::Closure(closure) => Some(closure),
            _ => None,
        })
}

/// Whether an earlier call of the chain takes a closure, which then has the poll.
fn has_closure(chain: &Expr) -> bool {
    let is_closure = |argument| matches!(unwrapped(argument), Expr::Closure(_));
    match unwrapped(chain) {
        Expr::MethodCall(call) => call.args.iter().any(is_closure) || has_closure(&call.receiver),
        Expr::Call(call) => call.args.iter().any(is_closure),
        _ => false,
    }
}

impl VisitMut for Poller {
    fn visit_expr_mut(&mut self, expr: &mut Expr) {
        let is_to_be_a_region = attributes_mut(expr)
            .into_iter()
            .flatten()
            .any(|attribute| is_named(attribute, "target") || is_named(attribute, "omp"));
        if is_to_be_a_region || matches!(expr, Expr::Const(_)) {
            return;
        }
        visit_mut::visit_expr_mut(self, expr);
        match expr {
            Expr::Loop(endless) => self.start_with_poll(&mut endless.body),
            Expr::While(repeated) if !steps_along_a_buffer(&repeated.cond, &repeated.body) => {
                self.start_with_poll(&mut repeated.body);
            }
            Expr::ForLoop(each) => match self.length(&each.expr) {
                Length::Short => {}
                Length::Unknown => self.wrap(&mut each.expr, quote!(unless_bounded)),
                _ if Walk::of(&each.pat, |walk| walk.visit_block(&each.body)) => {}
                Length::Counted => self.wrap(&mut each.expr, quote!(unless_short)),
                Length::Endless => self.start_with_poll(&mut each.body),
            },
            Expr::Call(call) if is_endless_source(call) => {
                if let Some(closure) = closure_among(&mut call.args) {
                    self.poll_in(closure);
                }
            }
            Expr::MethodCall(call) if !has_closure(&call.receiver) => {
                if let Length::Counted | Length::Endless = self.length(&call.receiver)
                    && let Some(closure) = closure_among(&mut call.args)
                    && let Some(item) = closure.inputs.last()
                    && !Walk::of(item, |walk| walk.visit_expr(&closure.body))
                {
                    self.poll_in(closure);
                }
            }
            _ => {}
        }
    }

    fn visit_local_mut(&mut self, local: &mut syn::Local) {
        // A declared closure gets its polls with its own attribute.
        if local
            .attrs
            .iter()
            .any(|own| is_named(own, "declare_target"))
        {
            return;
        }
        visit_mut::visit_local_mut(self, local);
        if let (Pat::Ident(name), Some(init)) = (&local.pat, &local.init)
            && self.length(&init.expr) == Length::Endless
            && !has_closure(&init.expr)
        {
            self.endless.insert(name.ident.clone());
        }
    }

    // These are other functions, or are evaluated at compile time.
    fn visit_item_mut(&mut self, _: &mut syn::Item) {}
    fn visit_type_mut(&mut self, _: &mut syn::Type) {}
    fn visit_generic_argument_mut(&mut self, _: &mut syn::GenericArgument) {}
    fn visit_expr_repeat_mut(&mut self, repeat: &mut syn::ExprRepeat) {
        self.visit_expr_mut(&mut repeat.expr);
    }
}

/// `while k < end { .. a[k] ..; k += 1; }`, where nothing else changes `k` or skips the step.
fn steps_along_a_buffer(condition: &Expr, body: &Block) -> bool {
    let (Expr::Binary(test), Some((Stmt::Expr(Expr::Binary(step), _), before))) =
        (unwrapped(condition), body.stmts.split_last())
    else {
        return false;
    };
    let (Expr::Path(counter), BinOp::Lt(_) | BinOp::Le(_), BinOp::AddAssign(_), Expr::Lit(_)) =
        (&*step.left, test.op, step.op, &*step.right)
    else {
        return false;
    };
    let mut walk = Walk {
        moving: counter.path.get_ident().into_iter().cloned().collect(),
        ..Walk::default()
    };
    before
        .iter()
        .for_each(|statement| walk.visit_stmt(statement));
    walk.moves(&test.left) && walk.indexes && !walk.may_stall
}

/// Finds whether a loop's variable, or one that is made from it, is an index.
#[derive(Default)]
struct Walk {
    moving: HashSet<Ident>,
    indexes: bool,
    /// Whether the code has a `continue`, or assigns to one of those variables.
    may_stall: bool,
}

impl Walk {
    fn of(item: &Pat, visit: impl FnOnce(&mut Self)) -> bool {
        let mut walk = Self::default();
        walk.bind(item.to_token_stream());
        visit(&mut walk);
        walk.indexes
    }

    fn bind(&mut self, pattern: TokenStream) {
        for token in pattern {
            match token {
                TokenTree::Ident(name) => drop(self.moving.insert(name)),
                TokenTree::Group(group) => self.bind(group.stream()),
                _ => {}
            }
        }
    }

    /// Whether it grows with the loop's variable. A remainder or a mask stays in range for ever.
    fn moves(&self, expr: &Expr) -> bool {
        match unwrapped(expr) {
            Expr::Path(path) => {
                (path.path.get_ident()).is_some_and(|name| self.moving.contains(name))
            }
            Expr::Binary(both)
                if matches!(both.op, BinOp::Add(_) | BinOp::Sub(_) | BinOp::Mul(_)) =>
            {
                self.moves(&both.left) || self.moves(&both.right)
            }
            Expr::Cast(syn::ExprCast { expr, .. }) | Expr::Unary(syn::ExprUnary { expr, .. }) => {
                self.moves(expr)
            }
            Expr::Array(syn::ExprArray { elems, .. })
            | Expr::Tuple(syn::ExprTuple { elems, .. })
            | Expr::Call(ExprCall { args: elems, .. }) => elems.iter().any(|part| self.moves(part)),
            Expr::Range(range) => range
                .start
                .iter()
                .chain(&range.end)
                .any(|end| self.moves(end)),
            _ => false,
        }
    }
}

impl Visit for Walk {
    fn visit_expr(&mut self, expr: &Expr) {
        match expr {
            Expr::Index(access) => self.indexes |= self.moves(&access.index),
            Expr::Continue(_) => self.may_stall = true,
            Expr::Assign(syn::ExprAssign { left, .. })
            | Expr::Binary(syn::ExprBinary {
                left,
                op: BinOp::SubAssign(_),
                ..
            }) => self.may_stall |= self.moves(left),
            _ => {}
        }
        visit::visit_expr(self, expr);
    }

    fn visit_local(&mut self, local: &syn::Local) {
        visit::visit_local(self, local);
        if local
            .init
            .as_ref()
            .is_some_and(|init| self.moves(&init.expr))
        {
            self.bind(local.pat.to_token_stream());
        }
    }
}
