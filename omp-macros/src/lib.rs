//! The macros behind `omp-offload`.

mod data;
mod derive;
mod map_clause;
mod paths;

use proc_macro::TokenStream;

/// Lets regions use a struct or an enum whose fields are all `DeviceCopy`. It must be `Copy` too.
#[proc_macro_derive(DeviceCopy)]
pub fn derive_device_copy(item: TokenStream) -> TokenStream {
    or_error(syn::parse(item).and_then(|item| derive::expand(&item)))
}

/// Keeps data on a device for a block: `#[target_data(map(to = a), map(from = b))] { .. }`.
///
/// It takes `map`, `device` and `if` clauses, and needs `#[offload]` on the enclosing function.
#[proc_macro_attribute]
pub fn target_data(_: TokenStream, item: TokenStream) -> TokenStream {
    data::misplaced_target_data(item.into()).into()
}

/// Copies mapped data now: `target_update!(to = a[lo..hi])` or `target_update!(from = c)`.
///
/// It takes `device` and `if` clauses, and `present` before `to` or `from`.
#[proc_macro]
pub fn target_update(clauses: TokenStream) -> TokenStream {
    or_error(data::expand_update(clauses.into()))
}

/// Puts `Mapped` buffers on a device until `target_exit_data!`: `target_enter_data!(map(to = u))`.
///
/// It takes `map` clauses of the kinds `to` and `alloc`, and `device` and `if`.
#[proc_macro]
pub fn target_enter_data(clauses: TokenStream) -> TokenStream {
    or_error(data::expand_enter_data(clauses.into()))
}

/// Undoes one `target_enter_data!`: `target_exit_data!(map(from = u))`.
///
/// It takes `map` clauses of the kinds `from`, `release` and `delete`, and `device` and `if`.
#[proc_macro]
pub fn target_exit_data(clauses: TokenStream) -> TokenStream {
    or_error(data::expand_exit_data(clauses.into()))
}

fn or_error(expansion: syn::Result<proc_macro2::TokenStream>) -> TokenStream {
    expansion
        .unwrap_or_else(syn::Error::into_compile_error)
        .into()
}
