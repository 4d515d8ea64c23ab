//! Rewrites `std`'s macros into plain code and the few that the translation knows.

pub mod iterators;

use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, quote, quote_spanned};
use syn::parse::{ParseStream, Parser};
use syn::punctuated::Punctuated;
use syn::{
    Error, Expr, ExprLit, Ident, Lit, LitStr, Macro, Pat, Result, Token, parse_quote_spanned,
};

use crate::parse::paths::{local, private_at};
use crate::parse::syntax::{as_ident, unwrapped};

pub const NO_ALLOCATION: &str = "device code can allocate nothing but a `Vec` of plain data: use one, or make this before the region";

pub const OUTPUTS: &[&str] = &[
    "panic",
    "print",
    "println",
    "eprint",
    "eprintln",
    "omp_format",
];
/// They give the same value wherever they run.
pub const CONSTANTS: &[&str] = &[
    "cfg",
    "line",
    "column",
    "file",
    "concat",
    "stringify",
    "module_path",
    "env",
];

pub fn macro_name(call: &Macro) -> &Ident {
    &call
        .path
        .segments
        .last()
        .expect("a path has a segment")
        .ident
}

pub fn arguments(call: &Macro) -> Result<Vec<Expr>> {
    Ok(Vec::from_iter(call.parse_body_with(
        Punctuated::<Expr, Token![,]>::parse_terminated,
    )?))
}

/// The value of a format argument, which may be `name = value`.
pub fn argument_value(argument: &mut Expr) -> &mut Expr {
    match argument {
        Expr::Assign(named) => &mut named.right,
        _ => argument,
    }
}

/// Plain code for the macro, or `None` if it is one of [`OUTPUTS`] or [`CONSTANTS`].
pub fn desugar(call: &Macro) -> Result<Option<Expr>> {
    let (name, span) = (macro_name(call).to_string(), macro_name(call).span());
    let tokens = &call.tokens;
    let may_be_std = match Vec::from_iter(&call.path.segments)[..] {
        [root, _] => root.ident == "std" || root.ident == "core",
        ref segments => segments.len() == 1,
    };
    Ok(Some(match name.as_str() {
        "target_update" | "target_enter_data" | "target_exit_data" => {
            return Err(Error::new_spanned(
                &call.path,
                "a data directive runs on the host: move it out of the region",
            ));
        }
        "s" if is_in(call, "ndarray") => {
            (|input: ParseStream<'_>| slicing(input, span)).parse2(tokens.clone())?
        }
        _ if is_in(call, "itertools")
            && let Some(method) = iterators::pairing(macro_name(call)) =>
        {
            iterators::paired(call, arguments(call)?, &method)?
        }
        "omp_format" => return Ok(None),
        _ if !may_be_std => return Err(Error::new_spanned(&call.path, opaque(&name))),
        _ if OUTPUTS.contains(&name.as_str()) || CONSTANTS.contains(&name.as_str()) => {
            return Ok(None);
        }
        "unreachable" => panic_with(
            "internal error: entered unreachable code",
            &arguments(call)?,
            "",
            &[],
            span,
        )?,
        "todo" => panic_with("not yet implemented", &arguments(call)?, "", &[], span)?,
        "unimplemented" => panic_with("not implemented", &arguments(call)?, "", &[], span)?,
        "assert" => assertion(call, span)?,
        "assert_eq" => comparison(call, "==", span)?,
        "assert_ne" => comparison(call, "!=", span)?,
        "debug_assert" | "debug_assert_eq" | "debug_assert_ne" => {
            let plain = Ident::new(&name["debug_".len()..], span);
            parse_quote_spanned!(span=> if ::core::cfg!(debug_assertions) { ::core::#plain!(#tokens) })
        }
        "matches" => matching.parse2(tokens.clone())?,
        "dbg" => debug(call, span)?,
        "vec" => (|input: ParseStream<'_>| vector(input, span)).parse2(tokens.clone())?,
        "format" => {
            return Err(Error::new_spanned(&call.path, NO_ALLOCATION));
        }
        _ => return Err(Error::new_spanned(&call.path, opaque(&name))),
    }))
}

/// Whether the macro's path may lead into this crate.
fn is_in(call: &Macro, package: &str) -> bool {
    call.path.segments.len() == 1 || call.path.segments[0].ident == package
}

/// The message for a macro that is none of these.
pub fn opaque(name: &str) -> String {
    let cure = match name {
        "vector" | "point" | "matrix" => "call the type's `new`, as in `Vector3::new`",
        _ => "write out what it expands to, or make it a `#[declare_target]` function",
    };
    format!("device code can't see inside `{name}!`: {cure}")
}

fn string_literal(expr: &Expr) -> Option<&LitStr> {
    match unwrapped(expr) {
        Expr::Lit(ExprLit {
            lit: Lit::Str(text),
            ..
        }) => Some(text),
        _ => None,
    }
}

/// Adds `name = name` for each variable that the format string captures by itself.
pub fn name_captured_arguments(arguments: &mut Vec<Expr>) {
    let Some(format) = arguments.first().and_then(string_literal).cloned() else {
        return;
    };
    for name in captured_names(&format.value()) {
        let is_given = |argument: &Expr| matches!(argument, Expr::Assign(named) if as_ident(&named.left).is_some_and(|given| *given == name));
        if let Ok(mut name) =
            syn::parse::Parser::parse_str(<Ident as syn::ext::IdentExt>::parse_any, &name)
            && !arguments.iter().any(is_given)
        {
            name.set_span(format.span());
            arguments.push(parse_quote_spanned!(format.span()=> #name = #name));
        }
    }
}

/// The names in `{name}`, `{:width$}` and `{:.precision$}`, with positions among them.
fn captured_names(format: &str) -> Vec<String> {
    let format = format.replace("{{", "");
    let mut names = Vec::new();
    for (inside, _) in format
        .split('{')
        .skip(1)
        .filter_map(|rest| rest.split_once('}'))
    {
        let (argument, options) = inside.split_once(':').unwrap_or((inside, ""));
        names.push(argument.trim().to_owned());
        for before in options
            .split_inclusive('$')
            .filter_map(|piece| piece.strip_suffix('$'))
        {
            let word = before
                .rsplit(|letter: char| !letter.is_alphanumeric() && letter != '_')
                .next()
                .unwrap_or_default();
            names.push(word.trim_start_matches('0').to_owned());
        }
    }
    names
}

/// `panic!("{before}: {message}{after}", .., extra)`.
fn panic_with(
    before: &str,
    message: &[Expr],
    after: &str,
    extra: &[TokenStream],
    span: Span,
) -> Result<Expr> {
    let (text, text_span, rest) = match message {
        [] => (String::new(), span, message),
        [format, rest @ ..] => {
            let format = string_literal(format)
                .ok_or_else(|| Error::new_spanned(format, "expected a format string in quotes"))?;
            (format!(": {}", format.value()), format.span(), rest)
        }
    };
    let format = LitStr::new(&format!("{before}{text}{after}"), text_span);
    Ok(parse_quote_spanned!(span=> ::core::panic!(#format #(, #rest)* #(, #extra)*)))
}

fn assertion(call: &Macro, span: Span) -> Result<Expr> {
    let (arguments, tokens) = (arguments(call)?, &call.tokens);
    let failure = match &arguments[..] {
        [] => return Err(Error::new(span, "`assert!` needs a condition")),
        [_] => quote_spanned!(span=> "assertion failed: {}", ::core::stringify!(#tokens)),
        [_, message @ ..] => quote!(#(#message),*),
    };
    let condition = &arguments[0];
    Ok(parse_quote_spanned!(span=> if (#condition) {} else { ::core::panic!(#failure) }))
}

fn comparison(call: &Macro, operator: &str, span: Span) -> Result<Expr> {
    let arguments = arguments(call)?;
    let [first, second, message @ ..] = &arguments[..] else {
        return Err(Error::new(span, "expected two values to compare"));
    };
    let (left, right) = (local("left"), local("right"));
    let shown = [quote!(#left = #left), quote!(#right = #right)];
    let after = format!("\n  left: {{{left}:?}}\n right: {{{right}:?}}");
    let failure = panic_with(
        &format!("assertion `left {operator} right` failed"),
        message,
        &after,
        &shown,
        span,
    )?;
    let holds = if operator == "==" {
        quote_spanned!(span=> *#left == *#right)
    } else {
        quote_spanned!(span=> *#left != *#right)
    };
    Ok(
        parse_quote_spanned!(span=> match (&(#first), &(#second)) { (#left, #right) => if #holds {} else { #failure } }),
    )
}

fn vector(input: ParseStream<'_>, span: Span) -> Result<Expr> {
    let (private, tokens) = (private_at(span), input.parse::<TokenStream>()?);
    Ok(match syn::parse2(quote_spanned!(span=> [#tokens]))? {
        Expr::Repeat(syn::ExprRepeat { expr, len, .. }) => {
            parse_quote_spanned!(span=> #private::library::vector::omp_filled(#expr, #len))
        }
        items => parse_quote_spanned!(span=> #private::library::vector::omp_listed(#items)),
    })
}

fn slicing(input: ParseStream<'_>, span: Span) -> Result<Expr> {
    let (private, mut all, mut count) = (private_at(span), quote!(()), 0_usize);
    while !input.is_empty() {
        let mut cut = input.parse::<Expr>()?.into_token_stream();
        if input.parse::<Option<Token![;]>>()?.is_some() {
            let step = input.parse::<Expr>()?;
            cut = quote_spanned!(span=> #private::library::methods::omp_stepped(#cut, (#step) as isize));
        }
        (all, count) = (quote!((#all, #cut)), count + 1);
        if !input.is_empty() {
            input.parse::<Token![,]>()?;
        }
    }
    Ok(parse_quote_spanned!(span=> #private::library::methods::omp_cuts::<_, #count>(#all)))
}

fn matching(input: ParseStream<'_>) -> Result<Expr> {
    let (span, value) = (input.span(), input.parse::<Expr>()?);
    input.parse::<Token![,]>()?;
    let pattern = Pat::parse_multi_with_leading_vert(input)?;
    let guard = input
        .parse::<Option<Token![if]>>()?
        .map(|keyword| input.parse::<Expr>().map(|guard| quote!(#keyword #guard)))
        .transpose()?;
    input.parse::<Option<Token![,]>>()?;
    Ok(parse_quote_spanned!(span=> (match (#value) { #pattern #guard => true, _ => false })))
}

fn debug(call: &Macro, span: Span) -> Result<Expr> {
    let place = quote_spanned!(span=> ::core::file!(), ::core::line!(), ::core::column!());
    let value = local("shown");
    let show = |expr: &Expr, text: &dyn ToTokens| -> Expr {
        parse_quote_spanned!(span=> (match (#expr) { #value => {
            ::std::eprintln!("[{}:{}:{}] {} = {:#?}", #place, ::core::stringify!(#text), #value);
            #value
        }}))
    };
    Ok(match &arguments(call)?[..] {
        [] => parse_quote_spanned!(span=> ::std::eprintln!("[{}:{}:{}]", #place)),
        [only] => show(only, &call.tokens),
        several => {
            let shown = several.iter().map(|expr| show(expr, expr));
            parse_quote_spanned!(span=> (#(#shown),*))
        }
    })
}

#[cfg(test)]
mod tests {
    use super::captured_names;

    #[test]
    fn finds_every_name_that_a_format_string_captures() {
        let names = captured_names("{{skipped}} {x} {y:>0width$.digits$e} {{{z:?}}}");
        assert_eq!(names, ["x", "y", "width", "digits", "z"]);
    }
}
