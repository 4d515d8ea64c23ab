//! Turns resolved Rust into the compiler's syntax tree, and into a copy that witnesses its types.
//!
//! The copy is the same code with calls such as `typed(slot, 0.0)` round what the tree needs a type
//! for. It is type-checked but never run, and rustc's inference fills in the type of each slot.

mod atomic;
mod call;
mod captured;
mod control;
mod expression;
pub mod foreign;
mod literal;
mod lookup;
mod operator;
mod output;
mod pattern;
mod reduction;
mod slots;
mod team;
mod variant;

use std::collections::{BTreeSet, HashMap, HashSet};

use omp_syntax::{Body, Closure, Expr as Tree, Pattern, Position, Receiver, Slot};
use proc_macro2::{Ident, Literal, Span, TokenStream};
use quote::{ToTokens, quote, quote_spanned};
use syn::Expr;

pub use self::call::MAX_TIED_ARITY;
use self::control::Target;
use self::lookup::StandIns;
use self::slots::{Holds, SlotCode, Slots};
use crate::parse::paths::private;
use crate::parse::syntax::position;
use crate::resolve::Names;

/// The copy's names for the runtime. They take the user's spans, so they can't be paths from
/// [`crate::parse::paths`].
pub fn imports() -> TokenStream {
    let private = private();
    quote!(use #private::{self as __omp, Shown as _, library::methods::*, optional::{Best as _, Last as _, Second as _}};)
}

/// Silences what lints would say of the copy.
pub fn allow_all() -> TokenStream {
    quote!(#[allow(warnings, unused, unused_qualifications, overflowing_literals, clippy::all, clippy::pedantic, clippy::nursery, clippy::restriction)])
}

pub struct Translator<'a> {
    names: &'a Names,
    /// For each use of a capture: the capture, and the fields below it.
    captures: &'a HashMap<usize, (u32, Vec<String>)>,
    is_library: bool,
    /// For the library, which otherwise wraps: whether its caller's overflow checks apply.
    pub inherits_overflow_checks: bool,
    /// Whether `Self` is a type of another crate.
    pub is_remote: bool,
    slots: Slots,
    /// For a region whose loop the host's threads split: the methods that they replace.
    pub is_replaced: Option<fn(&str) -> bool>,
    stand_ins: StandIns,
    resolved: Resolved,
    confirmations: Vec<(Slot, Position)>,
    /// Witnesses that go first in the current block.
    hoisted: Vec<syn::Stmt>,
    closures: Vec<Closure>,
    /// The variables that each enclosing closure uses and binds.
    closure_locals: Vec<(BTreeSet<u32>, BTreeSet<u32>)>,
    targets: Vec<Target>,
    labels: u32,
}

/// What rustc has been asked already, by spelling. It holds until a block declares an item.
#[derive(Default)]
struct Resolved {
    /// Constants and variants.
    slots: HashMap<String, Slot>,
    checks: HashSet<String>,
}

/// What the copy's surroundings need.
pub struct Translation {
    /// Declares the slots.
    pub slots: TokenStream,
    /// Goes in dead code, before the copy.
    pub dead: TokenStream,
    /// Goes in the same dead code. rustc is quickest if it follows the copy.
    pub ties: TokenStream,
    /// Statements that fill `__omp_table` from the slots, and finish it with the tree.
    pub description: TokenStream,
}

impl<'a> Translator<'a> {
    pub fn new(
        names: &'a Names,
        captures: &'a HashMap<usize, (u32, Vec<String>)>,
        is_library: bool,
    ) -> Self {
        Self {
            names,
            captures,
            is_library,
            inherits_overflow_checks: false,
            is_remote: false,
            slots: Slots::new(names.uses.len()),
            is_replaced: None,
            stand_ins: StandIns::default(),
            resolved: Resolved::default(),
            confirmations: Vec::new(),
            hoisted: Vec::new(),
            closures: Vec::new(),
            closure_locals: Vec::new(),
            targets: Vec::new(),
            labels: 0,
        }
    }

    /// Each parameter comes with a slot of its type.
    pub fn finish(
        mut self,
        name: String,
        span: Span,
        receiver: Receiver,
        parameters: Vec<(Pattern, TokenStream)>,
        value: Tree,
    ) -> Translation {
        let (parameters, mut types): (Vec<_>, Vec<_>) = parameters.into_iter().unzip();
        types.retain(|_| !self.is_library);
        self.slots.merge_errors(span);
        let SlotCode {
            live,
            dead,
            ties,
            entries,
            positions,
        } = self.slots.code();
        let body = Body {
            name,
            at: position(span),
            receiver,
            is_library: self.is_library,
            parameters,
            value,
            closures: self.closures,
            confirmations: self.confirmations,
            slots: positions,
        };
        let (syntax, table) = (
            Literal::byte_string(&body.to_bytes()),
            crate::parse::paths::local("table"),
        );
        let (stand_ins, macros) = (
            self.stand_ins.code(),
            lookup::std_macros(&self.names.macros),
        );
        let file = quote_spanned!(span=> ::core::file!());
        let checks = match self.is_library {
            true => self.inherits_overflow_checks.into_token_stream(),
            false => crate::expand::overflow::checks_overflow(),
        };
        Translation {
            slots: quote!(#stand_ins #macros #live),
            dead,
            ties,
            description: quote!(if #table.begin() { #(#table.parameter(#types);)* #entries #table.end(#syntax, #file, #checks); }),
        }
    }

    /// Whether the copy can assign values to slots here. In a closure that would change its kind.
    fn assigns_slots(&self) -> bool {
        self.slots.is_long && self.closure_locals.is_empty()
    }

    /// Replaces `expr` with `witness(slot, expr)`, in a new slot.
    fn witness(&mut self, witness: &str, expr: &mut Expr, span: Span) -> Slot {
        let (slot, ident) = self.slots.push(
            span,
            if witness == "call" {
                Holds::Function
            } else {
                Holds::Fact
            },
        );
        wrap(witness, &ident, expr, span);
        slot
    }

    /// Puts a statement first in the current block of the copy.
    fn hoist(&mut self, statement: TokenStream) {
        let statement = syn::Stmt::Expr(Expr::Verbatim(statement), Some(Default::default()));
        self.hoisted.push(statement);
    }

    /// Whether user's code has yet to make this check.
    fn is_unchecked(&mut self, check: String) -> bool {
        !self.is_library && self.resolved.checks.insert(check)
    }

    /// A slot whose witness may say that only the host can run this body.
    fn confirmation(&mut self, span: Span) -> Ident {
        let (slot, ident) = self.slots.push(span, Holds::Optional);
        self.confirmations.push((slot, position(span)));
        ident
    }

    /// Has the host work out `expr`, once for each instance of the code.
    fn constant(&mut self, expr: &mut Expr, span: Span) -> Tree {
        let (slot, ident) = self.slots.push(span, Holds::Fact);
        *expr =
            Expr::Verbatim(quote_spanned!(span=> __omp::constant(#ident, || __omp::bake(&#expr))));
        insulate(expr, span);
        Tree::Constant(slot)
    }

    /// The same for a constant whose spelling settles its type, which needs only one slot.
    fn named_constant(&mut self, path: &mut Expr, span: Span) -> Tree {
        let spelling = path.to_token_stream().to_string();
        if let Some(slot) = self.resolved.slots.get(&spelling) {
            return Tree::Constant(*slot);
        }
        self.resolved.slots.insert(spelling, self.slots.next());
        self.constant(path, span)
    }
}

fn wrap(witness: &str, slot: &Ident, expr: &mut Expr, span: Span) {
    let witness = Ident::new(witness, span);
    *expr = Expr::Verbatim(quote_spanned!(span=> __omp::#witness(#slot, #expr)));
}

/// Keeps the type that the surroundings expect from reaching into a witness, where rustc would
/// demand it instead of coercing to it.
fn insulate(witnessed: &mut Expr, span: Span) {
    *witnessed = Expr::Verbatim(quote_spanned!(span=> (#witnessed,).0));
}
