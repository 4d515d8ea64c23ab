//! `is_device_ptr`: the region sees each variable as the slice that it stands for.

use proc_macro2::TokenStream;
use quote::{quote, quote_spanned};
use syn::{Error, Result};

use super::captures::Captures;
use crate::directive::Directive;
use crate::map_clause::place_name;
use crate::paths::{generated_at, private};
use crate::syntax::as_ident;

/// The statements that come before the region, and the call that tells the runtime.
pub fn expand(
    directive: &Directive,
    captures: &Captures,
) -> Result<(TokenStream, Option<TokenStream>)> {
    let (private, mut statements, mut names) = (private(), TokenStream::new(), Vec::new());
    for place in &directive.device_pointers {
        let name = place_name(place).unwrap_or_default();
        let Some(variable) = as_ident(place) else {
            let message = format!(
                "`is_device_ptr` takes a variable: bind it first, as in `let buffer = &mut {name};`"
            );
            return Err(Error::new_spanned(place, message));
        };
        if directive.maps.items.iter().any(|item| item.name() == name) {
            let message =
                format!("`{name}` is in both `map` and `is_device_ptr`: keep one of them");
            return Err(Error::new_spanned(place, message));
        }
        let Some(capture) = captures.list.iter().find(|capture| capture.name == name) else {
            continue;
        };
        let span = generated_at(variable.span());
        let slice = match capture.is_written {
            true => quote_spanned!(span=> #variable.omp_device_slice_mut()),
            false => quote_spanned!(span=> #variable.omp_device_slice()),
        };
        statements.extend(quote! {
            let #variable = { use #private::routines::DeviceSlice as _; #slice };
        });
        names.push(name);
    }
    let call = (!names.is_empty()).then(|| quote!(.device_pointers(&[#(#names),*])));
    Ok((statements, call))
}
