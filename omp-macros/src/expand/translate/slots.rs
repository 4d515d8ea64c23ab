//! Declares a body's slots, and reads them into the table.
//!
//! A slot in live code costs rustc a borrow check and machine code, and a generic call round an
//! operand costs ten times what the operator does. So a long body keeps its slots inside the dead
//! copy, assigns operands straight to them, and hands them all out through one live slot.

use std::collections::BTreeMap;

use omp_syntax::Slot;
use proc_macro2::{Ident, Span, TokenStream};
use quote::{quote, quote_spanned};

use crate::parse::paths::local;
use crate::resolve::survey::survey;

/// The length of the longest tuple of slots that the runtime takes.
const GROUP: usize = 16;
/// A body that mentions its variables more often than this is long.
const SHORT_BODY: usize = 64;

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Holds {
    /// A type, a length, a constant or a formatter.
    Fact,
    Operator,
    /// It is never in a group, so that a long chain of calls doesn't nest the table's methods
    /// past rustc's recursion limit.
    Function,
    /// What depends on whether a type has an impl. It is never in a group either.
    Optional,
    /// A value, whose type this marker of the runtime reads. Only a long body has these.
    Value(String),
}

pub struct Slots {
    slots: Vec<(Ident, Holds)>,
    /// The slots of each operator, by its trait.
    operators: BTreeMap<String, Vec<Slot>>,
    pub is_long: bool,
}

pub struct SlotCode {
    /// Declares the live slots.
    pub live: TokenStream,
    /// Declares the others, in dead code before the copy.
    pub dead: TokenStream,
    /// Ties those to the live slot for them all, in the same dead code.
    pub ties: TokenStream,
    /// Fills `__omp_table`.
    pub entries: TokenStream,
    /// Where each slot's witness is then.
    pub positions: Vec<u32>,
}

impl Slots {
    pub fn new(mentions: usize) -> Self {
        Self {
            slots: Vec::new(),
            operators: BTreeMap::new(),
            is_long: mentions > SHORT_BODY,
        }
    }

    pub fn next(&self) -> Slot {
        self.slots.len() as Slot
    }

    pub fn push(&mut self, span: Span, holds: Holds) -> (Slot, Ident) {
        // rustc points at a slot in a call only if the two have one hygiene.
        let hygiene = self.slots.first().map_or(span, |(first, _)| first.span());
        let slot = self.next();
        let ident = Ident::new(&format!("__omp_slot_{slot}"), span.resolved_at(hygiene));
        self.slots.push((ident.clone(), holds));
        (slot, ident)
    }

    pub fn note_operator(&mut self, name: &str, slot: Slot) {
        self.operators
            .entry(name.to_owned())
            .or_default()
            .push(slot);
    }

    /// Where an impl of an operator lacks its attribute, puts the errors of its many uses at `whole`,
    /// so that rustc prints one.
    pub fn merge_errors(&mut self, whole: Span) {
        let repeated = self
            .operators
            .iter()
            .filter(|(name, slots)| slots.len() > 3 && survey().has_undeclared_impl(name));
        for slot in repeated.flat_map(|(_, slots)| slots) {
            let ident = &mut self.slots[*slot as usize].0;
            ident.set_span(ident.span().located_at(whole));
        }
    }

    pub fn code(&self) -> SlotCode {
        let (mut single, mut by_marker) = (Vec::new(), BTreeMap::<_, Vec<_>>::new());
        for (slot, (_, holds)) in self.slots.iter().enumerate() {
            match holds {
                Holds::Value(marker) => by_marker.entry(marker.as_str()).or_default().push(slot),
                Holds::Fact | Holds::Operator if self.is_long => {
                    by_marker.entry("Held").or_default().push(slot);
                }
                _ => single.push(slot),
            }
        }
        let grouped = Vec::from_iter(by_marker.values().flatten().copied());
        let mut positions = vec![0; self.slots.len()];
        for (position, slot) in single.iter().chain(&grouped).enumerate() {
            positions[*slot] = position as u32;
        }
        let (live, table) = (self.idents(&single), local("table"));
        let span = self
            .slots
            .first()
            .map_or(table.span(), |(first, _)| first.span());
        let entries = single.iter().map(|&slot| self.entry(slot));
        let mut code = SlotCode {
            live: quote!(#(let #live = __omp::slot();)*),
            dead: TokenStream::new(),
            ties: TokenStream::new(),
            // All of an entry has its slot's span, so that an unmet bound gives one error.
            entries: quote_spanned!(span=> let __omp_entries = &mut *#table; #(#entries)*),
            positions,
        };
        if !grouped.is_empty() {
            let all = local("slots");
            let groups = by_marker.iter().flat_map(|(marker, slots)| {
                let marker = Ident::new(marker, span);
                slots.chunks(GROUP).map(move |slots| {
                    let slots = self.idents(slots);
                    quote_spanned!(span=> (__omp::operators::#marker, (#(#slots,)*)))
                })
            });
            let (groups, dead) = (nest(&Vec::from_iter(groups), span), self.idents(&grouped));
            code.live.extend(quote!(let #all = __omp::slot();));
            code.dead = quote!(let (#(#dead,)*););
            code.ties = quote_spanned!(span=> __omp::check(#groups).tie(#all););
            code.entries.extend(quote!(#table.add_group(#all);));
        }
        code
    }

    fn idents(&self, slots: &[usize]) -> Vec<&Ident> {
        slots.iter().map(|&slot| &self.slots[slot].0).collect()
    }

    fn entry(&self, slot: usize) -> TokenStream {
        let (slot, holds) = &self.slots[slot];
        let span = slot.span();
        match holds {
            Holds::Fact => quote_spanned!(span=> __omp_entries.add(#slot);),
            Holds::Optional => quote_spanned!(span=> __omp_entries.push((&&&#slot).omp_witness());),
            _ => quote_spanned!(span=> __omp_entries.open(#slot)(__omp_entries);),
        }
    }
}

/// A tree of the groups, balanced to stay far from rustc's recursion limit.
fn nest(groups: &[TokenStream], span: Span) -> TokenStream {
    if let [only] = groups {
        return only.clone();
    }
    let (first, second) = groups.split_at(groups.len() / 2);
    let (first, second) = (nest(first, span), nest(second, span));
    quote_spanned!(span=> (#first, #second, ()))
}
