//! The macros behind `omp-offload`.
//!
//! This crate is internal to `omp-offload`, and any release may change it. Depend on that one.

#![warn(missing_docs)]

mod check;
mod expand;
mod parse;
mod resolve;

use proc_macro::TokenStream;

/// Enables `#[target]`, `#[target_data]` and `#[omp]` on statements inside a function, an `impl` or
/// an inline module. Stable Rust allows attributes on statements only inside a macro.
#[proc_macro_attribute]
pub fn offload(arguments: TokenStream, item: TokenStream) -> TokenStream {
    with_plain_code("offload", arguments, item, |arguments, item| {
        with_item(
            &item.clone().into(),
            expand::offload::expand_offload(arguments, item),
        )
    })
}

/// Runs a loop, a block, a `for_each` closure or a function on a device:
/// `#[target(teams, distribute, parallel_for, map(to = a), map(tofrom = c))]`.
///
/// Anywhere but on a function, it needs `#[offload]` on the enclosing function.
///
/// The constructs are `teams`, `distribute`, `parallel`, `parallel_for`, `simd` and `loop`, combined
/// as in OpenMP. With none, one thread runs the region.
///
/// | Clause | Meaning |
/// |---|---|
/// | `map(to = a, b[lo..hi])` | What is copied: `to`, `from`, `tofrom` or `alloc`. With no clause, what is only read is `to`, and what is written is `tofrom`. |
/// | `reduction(+: sum)` | Combines all iterations' updates. Also `*`, the bitwise and logical operators, `min`, `max`, and `reduction(merge, identity = ZERO: x)`. |
/// | `private(x)`, `firstprivate(x)`, `lastprivate(x)` | Each iteration has a copy, where that is proved to give the serial result. |
/// | `collapse(2)` | The directive covers that many nested loops. |
/// | `independent(x)` | Iterations don't disturb each other through `x`, so nothing is checked. |
/// | `device(e)`, `if(e)` | Where it runs. |
/// | `num_teams(e)`, `thread_limit(e)`, `num_threads(e)`, `schedule(..)`, `dist_schedule(..)`, `simdlen(n)` | How threads share it, as in OpenMP. |
/// | `nowait`, `depend(in: a, out: b)` | Returns without waiting, if its data is resident. |
/// | `is_device_ptr(buffer)` | Uses a `DeviceBuffer` in place. |
/// | `fp_model(precise)` | Gives the serial loop's bits, even for a loop's running sum, which may otherwise be reordered and fused. `fast` may fuse any multiply and add, and `relaxed` may also approximate. |
/// | `fallible` | The region gives a `Result` in place of a panic. |
///
/// # Panics
/// As the serial code would, on an index out of range or a failed `assert!`. Also if its iterations
/// visibly race, or a driver fails.
#[proc_macro_attribute]
pub fn target(arguments: TokenStream, item: TokenStream) -> TokenStream {
    with_plain_code("target", arguments, item, |arguments, item| {
        expand::offload::expand_target(arguments, item).into()
    })
}

/// Waits for all threads of the innermost `parallel` block, each of which must reach it.
#[proc_macro]
pub fn barrier(arguments: TokenStream) -> TokenStream {
    let runtime = parse::paths::team_runtime();
    let nothing = syn::parse::<syn::parse::Nothing>(arguments);
    or_error(nothing.map(|_| quote::quote!(#runtime::barrier())))
}

/// Any other directive, on a statement: `#[omp(atomic)] hist[bin] += 1;`.
///
/// In a region it takes `teams`, `distribute`, `parallel`, `parallel_for`, `for`, `loop`, `simd`,
/// `sections`, `section`, `single`, `master`, `critical`, `atomic`, `allocate` and `unroll`, with
/// OpenMP's clauses.
///
/// Outside one, `parallel` and `parallel_for` run on the host's threads, and `dispatch` calls a
/// function's [variant](macro@declare_variant).
#[proc_macro_attribute]
pub fn omp(_: TokenStream, item: TokenStream) -> TokenStream {
    let message =
        "`#[omp]` goes on a statement, inside a function that has `#[offload]` or `#[target]`";
    expand::offload::misplaced(message, item.into()).into()
}

/// Lets regions in any crate use a function, an `impl`, a trait, a type, a `static`, a `macro_rules!`
/// or all of an inline module. The host can still use it.
///
/// In an `impl`, a trait or a module, a function that a device can't run is an error only if a region
/// calls it. On a struct or an enum, it lets regions use a type that owns or borrows data.
///
/// | Argument | Meaning |
/// |---|---|
/// | `device_type(host)` | Leaves one function out of its `impl` or module. |
/// | `remote = other::name`, `remote` | Describes a function, a struct or the methods of another crate. |
#[proc_macro_attribute]
pub fn declare_target(arguments: TokenStream, item: TokenStream) -> TokenStream {
    if let Some(reordered) = expand::variant::reordered(item.clone().into()) {
        return reordered.into();
    }
    with_plain_code("declare_target", arguments, item, |arguments, item| {
        let expansion = expand::declare::expand(arguments, item.clone());
        with_item(&item.into(), expansion)
    })
}

/// Names a function that is called in place of this one where `match` holds:
/// `#[declare_variant(fast, match(construct = {dispatch}, device = {plugin(cuda)}))]`.
///
/// With `adjust_args(need_device_ptr: a, b)` the variant takes a `DevicePtr` for each, and with
/// `append_args(interop(targetsync))` an `&Interop` after the rest. Call with `#[omp(dispatch)]`.
#[proc_macro_attribute]
pub fn declare_variant(arguments: TokenStream, item: TokenStream) -> TokenStream {
    with_item(
        &item,
        expand::variant::expand(arguments.into(), item.clone().into()),
    )
}

/// Lets a loop that calls this function be vectorised, by inlining it. On a device, `simdlen` asks a
/// `simd` loop around the call for that many lanes. The clauses `uniform`, `linear`, `aligned`,
/// `inbranch` and `notinbranch` are checked, and inlining already shows all that they say.
#[proc_macro_attribute]
pub fn declare_simd(arguments: TokenStream, item: TokenStream) -> TokenStream {
    with_item(
        &item,
        expand::variant::expand_simd(arguments.into(), item.clone().into()),
    )
}

#[doc(hidden)]
#[proc_macro_attribute]
pub fn device_library(_: TokenStream, item: TokenStream) -> TokenStream {
    or_error(expand::declare::library::expand(item.into()))
}

/// Lets regions use a struct or an enum whose fields are all `DeviceCopy`. It must be `Copy` too.
#[proc_macro_derive(DeviceCopy, attributes(remote))]
pub fn derive_device_copy(item: TokenStream) -> TokenStream {
    or_error(syn::parse(item).and_then(|item| expand::derive::expand(&item)))
}

/// Keeps data on a device for a block: `#[target_data(map(to = a), map(from = b))] { .. }`.
///
/// It takes `map`, `device` and `if` clauses, and needs `#[offload]` on the enclosing function.
#[proc_macro_attribute]
pub fn target_data(_: TokenStream, item: TokenStream) -> TokenStream {
    expand::data::misplaced_target_data(item.into()).into()
}

/// Copies mapped data now: `target_update!(to = a[lo..hi])` or `target_update!(from = c)`.
///
/// It takes `device`, `if`, `nowait` and `depend` clauses, and `present` before `to` or `from`.
#[proc_macro]
pub fn target_update(clauses: TokenStream) -> TokenStream {
    or_error(expand::data::expand_update(clauses.into()))
}

/// Puts `Mapped` buffers on a device until `target_exit_data!`: `target_enter_data!(map(to = u))`.
///
/// It takes `map` clauses of the kinds `to` and `alloc`, and `device`, `if`, `nowait` and `depend`.
#[proc_macro]
pub fn target_enter_data(clauses: TokenStream) -> TokenStream {
    or_error(expand::data::expand_enter_data(clauses.into()))
}

/// Undoes one `target_enter_data!`: `target_exit_data!(map(from = u))`.
///
/// It takes `map` clauses of the kinds `from`, `release` and `delete`, and `device`, `if`, `nowait`
/// and `depend`.
#[proc_macro]
pub fn target_exit_data(clauses: TokenStream) -> TokenStream {
    or_error(expand::data::expand_exit_data(clauses.into()))
}

/// Waits for this thread's `nowait` work, and panics with its faults.
///
/// With `depend(..)` clauses, it waits only for the work that a region with them would follow.
#[proc_macro]
pub fn taskwait(clauses: TokenStream) -> TokenStream {
    or_error(parse::task_clauses::expand_taskwait(clauses.into()))
}

/// Runs the attribute of this name on code whose conditions are settled and whose brackets are real.
fn with_plain_code(
    name: &str,
    arguments: TokenStream,
    item: TokenStream,
    expand: fn(proc_macro2::TokenStream, proc_macro2::TokenStream) -> TokenStream,
) -> TokenStream {
    let arguments = parse::precedence::keep_in_arguments(arguments.into());
    let item = parse::precedence::keep_in_item(item.into());
    parse::conditions::split(name, &arguments, &item)
        .map_or_else(|| expand(arguments, item), Into::into)
}

fn or_error(expansion: syn::Result<proc_macro2::TokenStream>) -> TokenStream {
    expansion
        .unwrap_or_else(syn::Error::into_compile_error)
        .into()
}

/// Keeps the item beside an error, so that code that uses it gets no errors of its own.
fn with_item(item: &TokenStream, expansion: syn::Result<proc_macro2::TokenStream>) -> TokenStream {
    expansion.map_or_else(
        |error| {
            [
                error.into_compile_error().into(),
                TokenStream::from(expand::declare::without_directives(item.clone().into())),
            ]
            .into_iter()
            .collect()
        },
        TokenStream::from,
    )
}
