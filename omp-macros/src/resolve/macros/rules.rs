//! Matches a call against a `macro_rules!`, and writes out the rule's body.

use std::collections::HashMap;
use std::rc::Rc;

use proc_macro2::{Delimiter, Group, Ident, Spacing, TokenStream, TokenTree};
use quote::ToTokens;
use syn::parse::{ParseStream, Parser};
use syn::{Error, Result, Token};

use super::hygiene::untagged;

#[derive(Clone)]
enum Part {
    Token(TokenTree),
    /// The group is there for its delimiter and its span.
    Group(Group, Vec<Part>),
    /// `$name`, with its kind in a matcher.
    Variable(Ident, Option<String>),
    Repeat {
        parts: Vec<Part>,
        separator: Vec<TokenTree>,
        count: char,
    },
}

#[derive(Clone)]
enum Matched {
    One(TokenStream),
    Many(Vec<Matched>),
}

type Bindings = HashMap<String, Rc<Matched>>;

pub struct Rules(Vec<(Vec<Part>, Vec<Part>)>);

fn is_mark(token: Option<&TokenTree>, marks: &str) -> bool {
    matches!(token, Some(TokenTree::Punct(own)) if marks.contains(own.as_char()))
}

/// How many of these make the one token that rustc sees, such as `=>` or `'a`.
fn width(tokens: &[TokenTree]) -> usize {
    const JOINED: &[&str] = &[
        "<<=", ">>=", "...", "..=", "::", "->", "=>", "<-", "==", "!=", "<=", ">=", "&&", "||",
        "<<", ">>", "..", "+=", "-=", "*=", "/=", "%=", "^=", "&=", "|=",
    ];
    let mut text = String::new();
    for token in tokens {
        let TokenTree::Punct(own) = token else { break };
        text.push(own.as_char());
        if own.spacing() == Spacing::Alone {
            break;
        }
    }
    let joined = JOINED.iter().find(|own| text.starts_with(**own));
    joined
        .map_or(1 + usize::from(text.starts_with('\'')), |own| own.len())
        .min(tokens.len())
}

fn parts(tokens: TokenStream, is_matcher: bool) -> Vec<Part> {
    let (tokens, mut found) = (Vec::from_iter(tokens), Vec::new());
    let mut rest = &tokens[..];
    while let [first, after @ ..] = rest {
        let is_dollar = is_mark(Some(first), "$");
        let (part, taken) = match (first, after) {
            (_, [TokenTree::Ident(name), _, TokenTree::Ident(kind), ..])
                if is_dollar && is_matcher =>
            {
                (Part::Variable(name.clone(), Some(kind.to_string())), 4)
            }
            (_, [TokenTree::Ident(name), ..]) if is_dollar => {
                (Part::Variable(name.clone(), None), 2)
            }
            (_, [TokenTree::Group(group), tail @ ..]) if is_dollar && !tail.is_empty() => {
                let has_separator = !is_mark(tail.first(), "*+?") || width(tail) > 1;
                let length = if has_separator { width(tail) } else { 0 };
                let count = tail
                    .get(length)
                    .and_then(|own| own.to_string().chars().next())
                    .unwrap_or('*');
                let (parts, separator) =
                    (parts(group.stream(), is_matcher), tail[..length].to_vec());
                (
                    Part::Repeat {
                        parts,
                        separator,
                        count,
                    },
                    3 + length,
                )
            }
            (TokenTree::Group(group), _) => (
                Part::Group(group.clone(), parts(group.stream(), is_matcher)),
                1,
            ),
            (other, _) => (Part::Token(other.clone()), 1),
        };
        found.push(part);
        rest = rest.get(taken..).unwrap_or_default();
    }
    found
}

fn names(parts: &[Part]) -> Vec<String> {
    let of = |part: &Part| match part {
        Part::Token(_) => Vec::new(),
        Part::Variable(name, _) => vec![name.to_string()],
        Part::Group(_, parts) | Part::Repeat { parts, .. } => names(parts),
    };
    parts.iter().flat_map(of).collect()
}

fn is_same(expected: &TokenTree, given: &TokenTree) -> bool {
    match (expected, given) {
        (TokenTree::Ident(expected), TokenTree::Ident(given)) => *expected == untagged(given),
        (TokenTree::Group(_), _) | (_, TokenTree::Group(_)) => false,
        _ => expected.to_string() == given.to_string(),
    }
}

/// How many tokens a fragment of this kind takes from the start of `input`.
fn fragment(kind: &str, input: &[TokenTree]) -> Option<usize> {
    let is_word =
        |wanted: &str| matches!(input.first(), Some(TokenTree::Ident(word)) if word == wanted);
    let parse = |stream: ParseStream<'_>| {
        match kind {
            "expr" | "expr_2021" => drop(stream.parse::<syn::Expr>()?),
            "literal" => drop((
                stream.parse::<Option<Token![-]>>()?,
                stream.parse::<syn::Lit>()?,
            )),
            "ty" => drop(stream.parse::<syn::Type>()?),
            "pat" => drop(syn::Pat::parse_multi_with_leading_vert(stream)?),
            "pat_param" => drop(syn::Pat::parse_single(stream)?),
            "path" => drop(stream.parse::<syn::Path>()?),
            "block" => drop(stream.parse::<syn::Block>()?),
            "item" => drop(stream.parse::<syn::Item>()?),
            "meta" => drop(stream.parse::<syn::Meta>()?),
            "vis" => drop(stream.parse::<syn::Visibility>()?),
            _ => drop(stream.parse::<syn::Lifetime>()?),
        }
        Ok(input.len() - stream.parse::<TokenStream>()?.into_iter().count())
    };
    match kind {
        "tt" => Some(width(input)).filter(|length| *length > 0),
        "ident" => {
            (matches!(input.first(), Some(TokenTree::Ident(_))) && !is_word("_")).then_some(1)
        }
        // Only `,`, `;` and `=>` may follow one.
        "stmt" => {
            let ends = |at: &usize| {
                is_mark(input.get(*at), ",;")
                    || (is_mark(input.get(*at), "=") && is_mark(input.get(at + 1), ">"))
            };
            Some((0..input.len()).find(ends).unwrap_or(input.len())).filter(|length| *length > 0)
        }
        "expr" | "expr_2021" if is_word("let") => None,
        _ => parse.parse2(input.iter().cloned().collect()).ok(),
    }
}

/// Each way in which `parts` match the start of `input`, with the number of tokens that it takes.
fn prefixes(parts: &[Part], input: &[TokenTree]) -> Vec<(usize, Bindings)> {
    let mut ways = vec![(0, Bindings::new())];
    for part in parts {
        let extended = ways.iter().flat_map(|(at, known)| {
            let each = matches(part, &input[*at..]).into_iter();
            each.map(move |(length, more)| {
                (at + length, known.clone().into_iter().chain(more).collect())
            })
        });
        ways = extended.collect();
    }
    ways
}

fn whole(parts: &[Part], input: TokenStream) -> Option<Bindings> {
    let input = Vec::from_iter(input);
    let mut ways = prefixes(parts, &input).into_iter();
    ways.find(|(length, _)| *length == input.len())
        .map(|(_, bindings)| bindings)
}

fn matches(part: &Part, input: &[TokenTree]) -> Vec<(usize, Bindings)> {
    match (part, input.first()) {
        (Part::Token(expected), Some(given)) if is_same(expected, given) => {
            vec![(1, Bindings::new())]
        }
        (Part::Group(expected, parts), Some(TokenTree::Group(given)))
            if expected.delimiter() == given.delimiter() =>
        {
            Vec::from_iter(whole(parts, given.stream()).map(|bindings| (1, bindings)))
        }
        (Part::Variable(name, Some(kind)), _) => {
            Vec::from_iter(fragment(kind, input).map(|length| {
                let mut tokens = TokenStream::from_iter(input[..length].iter().cloned());
                // It stays one piece, which another macro can't match token by token.
                if !["tt", "ident", "lifetime", "stmt", "vis"].contains(&kind.as_str()) {
                    let mut group = Group::new(Delimiter::None, tokens);
                    group.set_span(input[0].span());
                    tokens = group.into_token_stream();
                }
                (
                    length,
                    Bindings::from([(name.to_string(), Rc::new(Matched::One(tokens)))]),
                )
            }))
        }
        (
            Part::Repeat {
                parts,
                separator,
                count,
            },
            _,
        ) => {
            let (names, mut ways) = (names(parts), Vec::new());
            let mut waiting = vec![(0, Vec::<Bindings>::new())];
            while let Some((at, rounds)) = waiting.pop() {
                let gap = if rounds.is_empty() {
                    &[][..]
                } else {
                    separator
                };
                let is_parted = input[at..].len() >= gap.len()
                    && gap
                        .iter()
                        .zip(&input[at..])
                        .all(|(own, given)| is_same(own, given));
                if is_parted && (*count != '?' || rounds.is_empty()) {
                    let next = prefixes(parts, &input[at + gap.len()..])
                        .into_iter()
                        .filter(|(length, _)| *length > 0);
                    waiting.extend(next.map(|(length, round)| {
                        (at + gap.len() + length, [&rounds[..], &[round]].concat())
                    }));
                }
                if *count != '+' || !rounds.is_empty() {
                    let column = |name: &String| {
                        Matched::Many(rounds.iter().map(|round| (*round[name]).clone()).collect())
                    };
                    ways.push((
                        at,
                        names
                            .iter()
                            .map(|name| (name.clone(), Rc::new(column(name))))
                            .collect(),
                    ));
                }
            }
            ways
        }
        _ => Vec::new(),
    }
}

/// `own` gives each token that the body itself has, and `$crate`.
fn written(
    parts: &[Part],
    bindings: &HashMap<&str, &Matched>,
    own: &mut dyn FnMut(&TokenTree, bool) -> TokenStream,
) -> Option<TokenStream> {
    let mut tokens = TokenStream::new();
    for part in parts {
        match part {
            Part::Token(token) => tokens.extend(own(token, false)),
            Part::Variable(name, _) => match bindings.get(name.to_string().as_str()) {
                Some(Matched::One(given)) => tokens.extend(given.clone()),
                None if name == "crate" => tokens.extend(own(&name.clone().into(), true)),
                _ => return None,
            },
            Part::Group(group, parts) => {
                let mut inner = Group::new(group.delimiter(), written(parts, bindings, own)?);
                inner.set_span(group.span());
                tokens.extend(own(&inner.into(), false));
            }
            Part::Repeat {
                parts, separator, ..
            } => {
                let names = names(parts);
                let repeated =
                    Vec::from_iter(bindings.iter().filter_map(|(name, matched)| match matched {
                        Matched::Many(rounds) if names.iter().any(|own| own == name) => {
                            Some((*name, rounds))
                        }
                        _ => None,
                    }));
                let count = repeated.first()?.1.len();
                repeated
                    .iter()
                    .all(|(_, rounds)| rounds.len() == count)
                    .then_some(())?;
                for round in 0..count {
                    tokens.extend(
                        separator
                            .iter()
                            .filter(|_| round > 0)
                            .map(|token| own(token, false)),
                    );
                    let mut inner = bindings.clone();
                    inner.extend(
                        repeated
                            .iter()
                            .map(|(name, rounds)| (*name, &rounds[round])),
                    );
                    tokens.extend(written(parts, &inner, own)?);
                }
            }
        }
    }
    Some(tokens)
}

impl Rules {
    pub fn parse(definition: TokenStream) -> Self {
        let groups = definition.into_iter().filter_map(|token| match token {
            TokenTree::Group(group) => Some(group.stream()),
            _ => None,
        });
        let groups = Vec::from_iter(groups);
        let rule = |[matcher, body]: &[TokenStream; 2]| {
            (parts(matcher.clone(), true), parts(body.clone(), false))
        };
        Self(groups.as_chunks().0.iter().map(rule).collect())
    }

    /// The body of the first rule that takes the call. `own` gives each token that is not the caller's.
    pub fn expand(
        &self,
        call: &syn::Macro,
        own: &mut dyn FnMut(&TokenTree, bool) -> TokenStream,
    ) -> Result<TokenStream> {
        let name = call.path.to_token_stream().to_string();
        let refuse = |problem: &str| Error::new_spanned(&call.path, format!("`{name}!` {problem}"));
        let mut taken = self
            .0
            .iter()
            .filter_map(|(matcher, body)| Some((whole(matcher, call.tokens.clone())?, body)));
        let (bindings, body) = taken
            .next()
            .ok_or_else(|| refuse("has no rule for these arguments"))?;
        let bindings = HashMap::from_iter(
            bindings
                .iter()
                .map(|(name, matched)| (name.as_str(), &**matched)),
        );
        written(body, &bindings, own)
            .ok_or_else(|| refuse("repeats its variables in a way that their matches don't allow"))
    }
}
