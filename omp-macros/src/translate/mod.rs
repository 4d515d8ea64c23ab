//! Turns resolved Rust into the compiler's syntax tree, and into a copy that witnesses its types.
//!
//! The copy is the same code with calls such as `typed(slot, 0.0)` round what the tree needs a type
//! for. It is type-checked but never run, and rustc's inference fills in the type of each slot.

mod atomic;
mod call;
mod control;
mod expression;
mod literal;
mod operator;
mod output;
mod pattern;
mod reduction;
mod slots;
mod team;

use std::collections::{BTreeSet, HashMap};

use omp_syntax::{Body, Closure, Expr as Tree, Pattern, Receiver, Slot};
use proc_macro2::{Ident, Literal, Span, TokenStream};
use quote::{ToTokens, quote, quote_spanned};
use syn::Expr;

pub use operator::{Operator, is_update, operator_of};

use self::control::Target;
use self::slots::{Holds, SlotCode, Slots};
use crate::paths::private;
use crate::resolve::Names;
use crate::syntax::position;

pub const NO_ALLOCATION: &str =
    "device code can't allocate: use an array, or make the buffer before the region and capture it";

/// The copy's names for the runtime. They take the user's spans, so they can't be paths from
/// [`crate::paths`].
pub fn imports() -> TokenStream {
    let private = private();
    quote!(use #private::{self as __omp, Shown as _, library::methods::*};)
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
    slots: Slots,
    /// The siblings that the copy calls by name.
    methods: BTreeSet<String>,
    /// Constants by their spelling.
    constants: HashMap<String, Slot>,
    /// Witnesses that go first in the current block.
    hoisted: Vec<syn::Stmt>,
    closures: Vec<Closure>,
    /// The variables that each enclosing closure uses and binds.
    closure_locals: Vec<(BTreeSet<u32>, BTreeSet<u32>)>,
    targets: Vec<Target>,
    labels: u32,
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
            slots: Slots::new(names.uses.len()),
            methods: BTreeSet::new(),
            constants: HashMap::new(),
            hoisted: Vec::new(),
            closures: Vec::new(),
            closure_locals: Vec::new(),
            targets: Vec::new(),
            labels: 0,
        }
    }

    pub fn finish(
        self,
        name: String,
        span: Span,
        receiver: Receiver,
        parameters: Vec<Pattern>,
        value: Tree,
    ) -> Translation {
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
            slots: positions,
        };
        let (syntax, table) = (
            Literal::byte_string(&body.to_bytes()),
            crate::paths::local("table"),
        );
        // No type has these methods, but rustc names the unmet bound when it finds no others.
        // Only with `&mut self` does it also give the bound's own message for a reference.
        let methods = self
            .methods
            .iter()
            .map(|name| Ident::new(name, Span::call_site()));
        let fallback = (!self.methods.is_empty()).then(|| {
            quote! {
                trait __OmpUndeclared { #(fn #methods(&mut self) {})* }
                impl<T: __omp::Declared + ?Sized> __OmpUndeclared for T {}
            }
        });
        let file = quote_spanned!(span=> ::core::file!());
        let checks = match self.is_library {
            true => self.inherits_overflow_checks.into_token_stream(),
            false => crate::overflow::checks_overflow(),
        };
        Translation {
            slots: quote!(#fallback #live),
            dead,
            ties,
            description: quote!(if #table.begin() { #entries #table.end(#syntax, #file, #checks); }),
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
        if let Some(slot) = self.constants.get(&spelling) {
            return Tree::Constant(*slot);
        }
        self.constants.insert(spelling, self.slots.next());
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
