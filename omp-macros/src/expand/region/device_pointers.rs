//! `is_device_ptr`: the region sees each variable as the slice that it stands for.

use proc_macro2::TokenStream;
use quote::{quote, quote_spanned};
use syn::{Error, Result};

use crate::parse::directive::Directive;
use crate::parse::map_clause::place_name;
use crate::parse::paths::{generated_at, local, private};
use crate::parse::syntax::{as_ident, ident_expr, start_of};
use crate::resolve::Names;
use crate::resolve::captures::Captures;

/// The statements that come before the region, and the call that tells the runtime.
pub fn expand(
    directive: &Directive,
    captures: &mut Captures,
    uses: &mut Names,
) -> Result<(TokenStream, Option<TokenStream>)> {
    let (private, mut statements, mut names) = (private(), TokenStream::new(), Vec::new());
    for place in &directive.device_pointers {
        let name = place_name(place).unwrap_or_default();
        if directive.maps.items.iter().any(|item| item.name() == name) {
            let message =
                format!("`{name}` is in both `map` and `is_device_ptr`: keep one of them");
            return Err(Error::new_spanned(place, message));
        }
        let Some(number) = captures.list.iter().position(|own| own.name == name) else {
            continue;
        };
        let (capture, span) = (&mut captures.list[number], generated_at(start_of(place)));
        let owner = &capture.place;
        let slice = match capture.is_written {
            true => quote_spanned!(span=> #owner.omp_device_slice_mut()),
            false => quote_spanned!(span=> #owner.omp_device_slice()),
        };
        // A field can't be shadowed, so each use of it gets a new name.
        let variable = as_ident(owner)
            .cloned()
            .unwrap_or_else(|| local(&format!("device_{number}")));
        statements.extend(quote! {
            let #variable = { use #private::routines::DeviceSlice as _; #slice };
        });
        if as_ident(owner).is_none() {
            capture.place = ident_expr(variable.clone());
            let own = captures
                .by_use
                .iter()
                .filter(|(_, own)| own.0 as usize == number);
            own.for_each(|(position, _)| uses.uses[*position].original = quote!(#variable));
        }
        names.push(name);
    }
    let call = (!names.is_empty()).then(|| quote!(.device_pointers(&[#(#names),*])));
    Ok((statements, call))
}
