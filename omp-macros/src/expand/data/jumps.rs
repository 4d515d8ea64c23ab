//! Carries `return`, `?`, `break` and `continue` out of the closure that runs a `target_data` block.
//!
//! The closure ends with `Ok(value)`, or with `Err(Ok(x))` for the first jump,
//! `Err(Err(Ok(x)))` for the second, and so on. Each jump is made again after the exit.

use proc_macro2::{Span, TokenStream, TokenTree};
use quote::{ToTokens, quote, quote_spanned};
use syn::punctuated::Punctuated;
use syn::spanned::Spanned;
use syn::{Attribute, Block, Error, Expr, Ident, Lifetime, Result, Token, parse_quote};

use super::operand::{Declared, Operand};
use crate::parse::exits::first_exit;
use crate::parse::paths::{generated_at, local, private};
use crate::parse::visitors::visit::{self, Visit};
use crate::parse::visitors::visit_mut::{self, VisitMut};

/// Macros that are known to hide a `return Err(..)`.
const FAILING_MACROS: &[&str] = &["bail", "ensure"];

/// A jump, as it is made again after the exit.
struct Jump {
    pattern: TokenStream,
    action: TokenStream,
}

pub struct Jumps {
    /// The variable for the runtime's `Scope`.
    pub scope: Ident,
    /// The variable that holds the runtime's `Flow`.
    flow: Ident,
    /// A `?` in the block, which then returns from the closure unchanged.
    tries: Option<Span>,
    /// Whether the closure needs to know the function's return type.
    returns: bool,
    declared: Declared,
    found: Vec<Jump>,
    /// The labels and the number of loops around the expression being visited, inside the block.
    labels: Vec<Lifetime>,
    loops: usize,
}

impl Jumps {
    /// Makes each jump out of `block` a return from its closure.
    pub fn reroute(block: &mut Block) -> Result<Self> {
        let mut survey = Survey::default();
        survey.visit_block(block);
        if let Some(error) = survey.error {
            return Err(error);
        }
        let mut declared = Declared::default();
        declared.visit_block(block);
        let mut jumps = Self {
            // An inner block's variables must not hide these, which code in there uses too.
            scope: local(&format!("scope_{}", survey.inner_blocks)),
            flow: local(&format!("flow_{}", survey.inner_blocks)),
            tries: survey.tries,
            returns: survey.tries.is_some(),
            declared,
            found: Vec::new(),
            labels: Vec::new(),
            loops: 0,
        };
        jumps.visit_block_mut(block);
        Ok(jumps)
    }

    pub fn declare(&self) -> TokenStream {
        let (private, flow) = (private(), &self.flow);
        if self.returns {
            quote!(let #flow = #private::mapping::Flow::NEW; if false { return #flow.never(); })
        } else {
            quote!(let #flow = #private::mapping::Flow::<(), _>::NEW;)
        }
    }

    /// Runs the block, and catches its panic.
    pub fn run(&self, block: &Block) -> TokenStream {
        let (flow, value, statements) = (&self.flow, local("value"), &block.stmts);
        let catch = match self.tries {
            Some(span) => Ident::new("catch_carried", generated_at(span)),
            None => parse_quote!(catch),
        };
        let ending = self.ending(0, &value);
        quote!(#flow.#catch(|| {
            let #value = { #(#statements)* };
            #[allow(unreachable_code)]
            #ending
        }))
    }

    /// Yields the block's value, or makes its jump.
    pub fn resume(&self, outcome: &TokenStream) -> TokenStream {
        let value = local("value");
        let finish = Jump {
            pattern: quote!(#value),
            action: quote!(#value),
        };
        let endings = [&finish].into_iter().chain(&self.found);
        let arms = endings
            .enumerate()
            .map(|(depth, Jump { pattern, action })| {
                let pattern = nest(depth, quote!(::core::result::Result::Ok(#pattern)));
                quote!(#pattern => #action)
            });
        let impossible = nest(self.found.len() + 1, quote!(#value));
        let ending = match self.tries.is_some() {
            true => quote!(match #outcome {
                ::core::ops::ControlFlow::Continue(#value) => #value,
                ::core::ops::ControlFlow::Break(#value) => return #value,
            }),
            false => outcome.clone(),
        };
        quote!(match #ending {
            #(#arms,)*
            #impossible => match ::core::convert::identity::<::core::convert::Infallible>(#value) {},
        })
    }

    /// What the closure returns to end with `value` at `depth`.
    fn ending(&self, depth: usize, value: &impl ToTokens) -> TokenStream {
        let (flow, ending) = (
            &self.flow,
            nest(depth, quote!(::core::result::Result::Ok(#value))),
        );
        match self.tries {
            Some(span) => quote_spanned!(generated_at(span)=> #flow.carry(#ending)),
            None => ending,
        }
    }

    /// The jump that `expr` makes out of the block, and what the closure returns for it.
    fn jump_of(&mut self, expr: &Expr) -> Option<(Jump, TokenStream)> {
        let leaves = |label: &Option<Lifetime>| match label {
            Some(label) => !self.labels.contains(label),
            None => self.loops == 0,
        };
        let (keyword, operand) = match expr {
            Expr::Return(jump) => (jump.return_token.to_token_stream(), jump.expr.as_deref()),
            Expr::Break(syn::ExprBreak {
                break_token,
                label,
                expr,
                ..
            }) if leaves(label) => (quote!(#break_token #label), expr.as_deref()),
            Expr::Continue(jump) if leaves(&jump.label) => (quote!(#jump), None),
            _ => return None,
        };
        let Operand {
            carried,
            pattern,
            rebuilt,
        } = match operand {
            None => Operand::none(),
            Some(operand) => Operand::split(operand, &self.declared).unwrap_or_else(|| {
                let (flow, is_return) = (&self.flow, matches!(expr, Expr::Return(_)));
                self.returns |= is_return;
                Operand::whole(match is_return {
                    true => quote!(#flow.returning(#operand)),
                    false => quote!(#operand),
                })
            }),
        };
        let action = quote!(#keyword #rebuilt);
        Some((Jump { pattern, action }, carried))
    }

    fn visit_body(&mut self, label: Option<&syn::Label>, loops: usize, body: &mut Block) {
        let labels = self.labels.len();
        self.labels.extend(label.map(|label| label.name.clone()));
        self.loops += loops;
        self.visit_block_mut(body);
        self.loops -= loops;
        self.labels.truncate(labels);
    }
}

impl VisitMut for Jumps {
    fn visit_expr_mut(&mut self, expr: &mut Expr) {
        match expr {
            _ if is_barrier(expr) => {}
            Expr::Block(block) => self.visit_body(block.label.as_ref(), 0, &mut block.block),
            Expr::Loop(repeat) => self.visit_body(repeat.label.as_ref(), 1, &mut repeat.body),
            Expr::ForLoop(repeat) => {
                self.visit_expr_mut(&mut repeat.expr);
                self.visit_body(repeat.label.as_ref(), 1, &mut repeat.body);
            }
            Expr::While(repeat) => {
                self.visit_expr_mut(&mut repeat.cond);
                self.visit_body(repeat.label.as_ref(), 1, &mut repeat.body);
            }
            _ => visit_mut::visit_expr_mut(self, expr),
        }
        if let Some((jump, value)) = self.jump_of(expr) {
            self.found.push(jump);
            let ending = self.ending(self.found.len(), &value);
            *expr = parse_quote!(return #ending);
        }
    }

    fn visit_macro_mut(&mut self, call: &mut syn::Macro) {
        let Ok(mut arguments) = call.parse_body_with(Arguments::parse_terminated) else {
            return;
        };
        let before = self.found.len();
        arguments
            .iter_mut()
            .for_each(|argument| self.visit_expr_mut(argument));
        if self.found.len() > before {
            call.tokens = arguments.into_token_stream();
        }
    }

    fn visit_item_mut(&mut self, _: &mut syn::Item) {}
}

type Arguments = Punctuated<Expr, Token![,]>;

fn nest(depth: usize, inner: TokenStream) -> TokenStream {
    (0..depth).fold(
        inner,
        |inner, _| quote!(::core::result::Result::Err(#inner)),
    )
}

/// Whether no jump leaves `expr`. A block that is a region refuses them with a message of its own.
pub fn is_barrier(expr: &Expr) -> bool {
    let is_region = |attributes: &[Attribute]| {
        attributes
            .iter()
            .any(|attribute| is_named(attribute.path(), &["target", "omp"]))
    };
    match expr {
        Expr::Async(_) | Expr::Closure(_) | Expr::Const(_) => true,
        Expr::Block(block) => is_region(&block.attrs),
        Expr::ForLoop(repeat) => is_region(&repeat.attrs) && first_exit(repeat).is_none(),
        _ => false,
    }
}

fn is_named(path: &syn::Path, names: &[&str]) -> bool {
    let last = path.segments.last();
    last.is_some_and(|last| names.iter().any(|name| last.ident == name))
}

/// What must be known about the whole block before its first jump is rerouted.
#[derive(Default)]
struct Survey {
    tries: Option<Span>,
    inner_blocks: usize,
    error: Option<Error>,
}

impl Visit for Survey {
    fn visit_expr(&mut self, expr: &Expr) {
        match expr {
            _ if is_barrier(expr) => return,
            Expr::Try(attempt) => self.tries = Some(attempt.question_token.span),
            Expr::Await(wait) => {
                let message = "`.await` can't be used inside `target_data`, because the future could \
                               be dropped with its data on the device: await outside the block, or \
                               use `Mapped` with `target_enter_data!`";
                self.error
                    .get_or_insert(Error::new_spanned(wait.await_token, message));
            }
            _ => {}
        }
        visit::visit_expr(self, expr);
    }

    fn visit_attribute(&mut self, attribute: &Attribute) {
        self.inner_blocks += usize::from(is_named(attribute.path(), &["target_data"]));
    }

    fn visit_macro(&mut self, call: &syn::Macro) {
        let arguments = call.parse_body_with(Arguments::parse_terminated);
        if is_named(&call.path, FAILING_MACROS)
            || (arguments.is_err() && has_question_mark(call.tokens.clone()))
        {
            self.tries = Some(call.path.span());
        }
        for argument in arguments.iter().flatten() {
            self.visit_expr(argument);
        }
    }

    fn visit_item(&mut self, _: &syn::Item) {}
}

fn has_question_mark(tokens: TokenStream) -> bool {
    tokens.into_iter().any(|token| match token {
        TokenTree::Group(group) => has_question_mark(group.stream()),
        TokenTree::Punct(punct) => punct.as_char() == '?',
        _ => false,
    })
}
