//! Declares a body's slots, and reads them into the table.
//!
//! A slot in live code costs rustc a borrow check and machine code. So a long body keeps most of
//! its slots inside the dead copy, and hands them all out through one live slot.

use omp_syntax::Slot;
use proc_macro2::{Ident, Span, TokenStream};
use quote::{quote, quote_spanned};

use crate::paths::local;

/// The length of the tuples of slots that the runtime takes.
const GROUP: usize = 16;

#[derive(Clone, Copy, PartialEq)]
pub enum Holds {
    /// A type, a length, a constant or a formatter.
    Fact,
    Operator,
    /// It is never in a group, so that a long chain of calls doesn't nest the table's methods
    /// past rustc's recursion limit.
    Function,
}

#[derive(Default)]
pub struct Slots(Vec<(Ident, Holds)>);

pub struct SlotCode {
    /// Declares the live slots.
    pub live: TokenStream,
    /// Declares the others, in dead code before the copy.
    pub dead: TokenStream,
    /// Ties those to the live slot for them all, in the same dead code.
    pub ties: TokenStream,
    /// Fills `__omp_table`, in the order of the slots.
    pub entries: TokenStream,
}

impl Slots {
    pub fn next(&self) -> Slot {
        self.0.len() as Slot
    }

    pub fn push(&mut self, span: Span, holds: Holds) -> (Slot, Ident) {
        let (slot, span) = (self.next(), Span::mixed_site().located_at(span));
        let ident = Ident::new(&format!("__omp_slot_{slot}"), span);
        self.0.push((ident.clone(), holds));
        (slot, ident)
    }

    pub fn code(&self) -> SlotCode {
        let mut grouped =
            Vec::from_iter((0..self.0.len()).filter(|&slot| self.0[slot].1 != Holds::Function));
        grouped.truncate(grouped.len() / GROUP * GROUP);
        let single = (0..self.0.len()).filter(|slot| grouped.binary_search(slot).is_err());
        let single = Vec::from_iter(single);
        let (all, table) = (local("slots"), local("table"));
        let ident = |slot: &usize| &self.0[*slot].0;
        let (live, dead) = (
            single.iter().map(ident),
            Vec::from_iter(grouped.iter().map(ident)),
        );
        let entries = single.iter().map(|&slot| self.entry(slot));
        let mut code = SlotCode {
            live: quote!(#(let #live = __omp::slot();)*),
            dead: quote!(#(let #dead;)*),
            ties: TokenStream::new(),
            entries: entries.collect(),
        };
        if !dead.is_empty() {
            let groups = groups(&dead);
            code.live.extend(quote!(let #all = __omp::slot();));
            // rustc points at a slot in the call only if the two have one hygiene.
            code.ties = quote_spanned!(Span::mixed_site()=> __omp::tie(#all, move |#table| #table.add_between(#groups, &[#(#single),*])););
            code.entries.extend(quote!(#table.open(#all)(#table);));
        }
        code
    }

    fn entry(&self, slot: usize) -> TokenStream {
        let (slot, holds) = &self.0[slot];
        let table = Ident::new(&local("table").to_string(), slot.span());
        match holds {
            Holds::Fact => quote_spanned!(slot.span()=> #table.add(#slot);),
            _ => quote_spanned!(slot.span()=> #table.open(#slot)(#table);),
        }
    }
}

/// Nested pairs of groups, balanced to stay far from rustc's recursion limit.
fn groups(slots: &[&Ident]) -> TokenStream {
    if slots.len() == GROUP {
        return quote_spanned!(Span::mixed_site()=> (#(#slots),*));
    }
    let (first, second) = slots.split_at(slots.len() / GROUP / 2 * GROUP);
    let (first, second) = (groups(first), groups(second));
    quote_spanned!(Span::mixed_site()=> (#first, #second))
}
