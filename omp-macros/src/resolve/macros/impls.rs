//! Puts an attribute on each `impl` that a `macro_rules!` writes.

use proc_macro2::{Delimiter, Group, TokenStream, TokenTree};

use crate::parse::syntax::has_word;

fn is_mark(token: &TokenTree, marks: &str) -> bool {
    matches!(token, TokenTree::Punct(own) if marks.contains(own.as_char()))
}

fn is_group(token: &TokenTree, delimiter: Delimiter) -> bool {
    matches!(token, TokenTree::Group(own) if own.delimiter() == delimiter)
}

fn marked_inside(group: &Group, attribute: &TokenStream) -> TokenTree {
    let mut inner = Group::new(group.delimiter(), marked(group.stream(), attribute));
    inner.set_span(group.span());
    inner.into()
}

/// Whether an item may start after these tokens, and has no `#[declare_target]` yet.
fn starts_unmarked_item(before: &[TokenTree]) -> bool {
    match before {
        [] => true,
        [rest @ .., hash, TokenTree::Group(attribute)] if is_mark(hash, "#") => {
            !has_word(attribute.stream(), &|word| word == "declare_target")
                && starts_unmarked_item(rest)
        }
        [.., dollar, TokenTree::Group(_), count]
            if is_mark(dollar, "$") && is_mark(count, "*+?") =>
        {
            true
        }
        [.., last] => is_mark(last, ";") || is_group(last, Delimiter::Brace),
    }
}

fn marked(tokens: TokenStream, attribute: &TokenStream) -> TokenStream {
    let (tokens, mut output) = (Vec::from_iter(tokens), TokenStream::new());
    for (at, token) in tokens.iter().enumerate() {
        let (before, rest) = tokens.split_at(at);
        // The type `impl Trait` has no braces after it.
        if matches!(token, TokenTree::Ident(word) if word == "impl")
            && starts_unmarked_item(before)
            && rest.iter().any(|own| is_group(own, Delimiter::Brace))
        {
            output.extend(attribute.clone());
        }
        output.extend([match token {
            TokenTree::Group(repeated) if before.last().is_some_and(|own| is_mark(own, "$")) => {
                marked_inside(repeated, attribute)
            }
            other => other.clone(),
        }]);
    }
    output
}

/// Changes the right side of each rule.
pub fn marked_in_rules(rules: TokenStream, attribute: &TokenStream) -> TokenStream {
    let mut is_after_arrow = false;
    let each = rules.into_iter().map(|token| {
        match (
            std::mem::replace(&mut is_after_arrow, is_mark(&token, ">")),
            token,
        ) {
            (true, TokenTree::Group(written)) => marked_inside(&written, attribute),
            (_, other) => other,
        }
    });
    each.collect()
}
