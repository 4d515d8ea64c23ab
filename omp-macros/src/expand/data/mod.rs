//! The data directives: `#[target_data]`, `target_update!`, `target_enter_data!` and `target_exit_data!`.

mod announce;
mod clauses;
mod fields;
mod hooks;
mod jumps;
mod operand;
mod owners;
mod replacements;
mod sites;
#[cfg(test)]
mod tests;

use proc_macro2::{Span, TokenStream};
use quote::{quote, quote_spanned};
use syn::spanned::Spanned;
use syn::{Block, Result};

use crate::check::undeclared::refuse_mapped;
use crate::parse::map_clause::{Kind, import_views, view_tokens};
use crate::parse::paths::{generated_at, local, private, private_at};
use crate::resolve::flow::with_program;
use crate::resolve::scope::Scopes;
pub use announce::{announces, only_announces_reads};
use clauses::Clauses;
use jumps::Jumps;

/// `#[target_data(arguments)] block`, as a block expression. Inner directives are left in it.
pub fn expand_target_data(
    arguments: TokenStream,
    mut block: Block,
    scopes: &Scopes,
) -> Result<TokenStream> {
    let span = arguments.clone().into_iter().next();
    let span = span.map_or(block.brace_token.span.open(), |token| token.span());
    let clauses = Clauses::parse("target_data", Kind::STRUCTURED, arguments, span)?;
    if !clauses.task.is_empty() {
        let message = "`target_data` takes no `nowait` or `depend`: put them on the regions inside, \
                       or use `target_enter_data!` and `target_exit_data!`";
        return Err(syn::Error::new(
            clauses.task.nowait.unwrap_or(span),
            message,
        ));
    }
    (clauses.maps.items.iter()).try_for_each(|own| refuse_mapped(&own.place, scopes))?;
    let offers = owners::offers(&clauses.maps, &clauses.places, Some(&block));
    let jumps = Jumps::reroute(&mut block)?;
    replacements::watch(&mut block, &clauses, &jumps.scope);
    let announce::Announced { before, after } =
        with_program(|program| announce::announce(program, &mut block, &clauses));
    let (private, views, entered) = (private(), import_views(), entered(&clauses));
    let (prologue, enter) = (clauses.prologue(), clauses.call("enter"));
    let (scope, outcome, exit) = (&jumps.scope, local("outcome"), local("exit"));
    let (declare_flow, run) = (jumps.declare(), jumps.run(&block));
    let resume = jumps.resume(&quote!(#private::mapping::conclude(#exit, #outcome)));
    Ok(quote!({
        #views
        #[allow(unused_imports)]
        use #private::mapping::host::{AnyPart as _, MappedPart as _, SlicePart as _};
        #declare_flow
        #prologue
        let #scope = #enter;
        #entered
        #before
        let #outcome = #run;
        let mut #exit = #scope.exit();
        #offers
        #after
        #resume
    }))
}

/// `#[offload]` takes the attribute off wherever it works, so this one is misplaced.
pub fn misplaced_target_data(item: TokenStream) -> TokenStream {
    let message = "`#[target_data]` goes on a block, inside a function that has `#[offload]`: \
                   put `#[offload]` on the enclosing function, `impl` or module";
    crate::expand::offload::misplaced(message, item)
}

pub fn expand_update(arguments: TokenStream) -> Result<TokenStream> {
    let clauses = Clauses::parse_motion(arguments)?;
    let (private, construct) = (private(), local("construct"));
    // One at a time, because two sections of a variable can't both be borrowed mutably.
    let updates = (0..clauses.places.len()).map(|index| {
        let item = clauses.item(index, clauses.maps.items[index].kind.copies_out());
        quote!(#private::mapping::raise(#construct.update(#item));)
    });
    let (views, prologue) = (import_views(), clauses.prologue());
    Ok(quote!({ #views #prologue #(#updates)* }))
}

pub fn expand_enter_data(arguments: TokenStream) -> Result<TokenStream> {
    let kinds = &[Kind::To, Kind::Alloc];
    let clauses = Clauses::parse("target_enter_data!", kinds, arguments, Span::call_site())?;
    let (enter, entered) = (clauses.call("enter"), entered(&clauses));
    Ok(unstructured(&clauses, &quote!(#enter.keep(); #entered)))
}

pub fn expand_exit_data(arguments: TokenStream) -> Result<TokenStream> {
    let kinds = &[Kind::From, Kind::Release, Kind::Delete];
    let clauses = Clauses::parse("target_exit_data!", kinds, arguments, Span::call_site())?;
    let (private, exit, begin) = (private(), local("exit"), clauses.call("exit"));
    let offers = owners::offers(&clauses.maps, &clauses.places, None);
    let body = quote! {
        let mut #exit = #begin;
        #offers
        #private::mapping::raise(#exit.finish());
    };
    Ok(unstructured(&clauses, &body))
}

/// Lets each `Mapped` find its new mapping, and tells the runtime where it is dereferenced.
fn entered(clauses: &Clauses) -> TokenStream {
    let views = clauses.places.iter().map(|place| view_tokens(place, false));
    let sites = sites::register();
    quote!(#(#views;)* #sites)
}

/// Only a `Mapped` leaves its devices before its memory is freed.
fn unstructured(clauses: &Clauses, body: &TokenStream) -> TokenStream {
    let checks = clauses.places.iter().map(|place| {
        let span = generated_at(place.span());
        let private = private_at(span);
        quote_spanned!(span=> #private::mapping::require_mapped(&#place);)
    });
    let (views, prologue) = (import_views(), clauses.prologue());
    quote!({ #views #prologue #(#checks)* #body })
}
