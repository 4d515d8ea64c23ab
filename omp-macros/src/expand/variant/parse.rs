//! The arguments of `#[declare_variant(..)]`.

use proc_macro2::TokenStream;
use syn::ext::IdentExt;
use syn::parse::{ParseStream, Parser};
use syn::{Error, Expr, ExprPath, Ident, Result, Signature, Token, braced, parenthesized, token};

use super::check_parameter;

/// The selectors of `device = {..}`, and what each can name.
const DEVICE_TRAITS: &[(&str, &[&str])] = &[
    ("kind", &["any", "host", "nohost", "cpu", "gpu"]),
    ("vendor", &["amd", "intel", "nvidia"]),
    ("plugin", &["cuda", "level0", "opencl"]),
];
/// What device code knows about where it runs.
const KNOWN_ANYWHERE: &[&str] = &["any", "host", "nohost"];

pub struct Variant {
    pub callee: ExprPath,
    pub needs_dispatch: bool,
    /// All that the device must be.
    pub traits: Vec<Ident>,
    pub condition: Option<Expr>,
    pub device_pointers: Vec<Ident>,
    pub takes_interop: bool,
}

/// Calls `each` with every word of a list, to parse what follows it.
pub fn words(
    input: ParseStream<'_>,
    mut each: impl FnMut(Ident, ParseStream<'_>) -> Result<()>,
) -> Result<()> {
    while !input.is_empty() {
        each(Ident::parse_any(input)?, input)?;
        if !input.is_empty() {
            input.parse::<Token![,]>()?;
        }
    }
    Ok(())
}

pub fn in_parentheses<T>(
    input: ParseStream<'_>,
    parse: impl FnOnce(ParseStream<'_>) -> Result<T>,
) -> Result<T> {
    let content;
    parenthesized!(content in input);
    parse(&content)
}

pub fn unknown(word: &Ident, choices: &[&str]) -> Error {
    let choices = choices.join("`, `");
    Error::new(
        word.span(),
        format!("unknown word `{word}`: use one of `{choices}`"),
    )
}

fn expect(word: &Ident, choices: &[&str]) -> Result<()> {
    match choices.iter().any(|choice| word == choice) {
        true => Ok(()),
        false => Err(unknown(word, choices)),
    }
}

impl Variant {
    pub fn parse(arguments: TokenStream, signature: &Signature) -> Result<Self> {
        let parse = |input: ParseStream<'_>| {
            let mut variant = Self {
                callee: input.parse()?,
                needs_dispatch: false,
                traits: Vec::new(),
                condition: None,
                device_pointers: Vec::new(),
                takes_interop: false,
            };
            input.parse::<Option<Token![,]>>()?;
            words(input, |word, input| {
                expect(&word, &["match", "adjust_args", "append_args"])?;
                in_parentheses(input, |input| variant.parse_clause(&word, input))
            })?;
            Ok(variant)
        };
        let variant = parse.parse2(arguments)?;
        variant.check(signature).map(|()| variant)
    }

    pub fn selectors(&self) -> usize {
        usize::from(self.needs_dispatch) + self.traits.len() + usize::from(self.condition.is_some())
    }

    fn parse_clause(&mut self, clause: &Ident, input: ParseStream<'_>) -> Result<()> {
        if clause == "match" {
            return words(input, |set, input| self.parse_set(&set, input));
        }
        let word = Ident::parse_any(input)?;
        if clause == "append_args" {
            expect(&word, &["interop"])?;
            self.takes_interop = true;
            return in_parentheses(input, |input| {
                words(input, |kind, _| expect(&kind, &["target", "targetsync"]))
            });
        }
        expect(&word, &["need_device_ptr", "nothing"])?;
        if input.parse::<Token![=]>().is_err() {
            input.parse::<Token![:]>()?;
        }
        words(input, |name, _| {
            self.device_pointers
                .extend((word != "nothing").then_some(name));
            Ok(())
        })
    }

    /// `set = {selector, ..}`. One selector needs no braces.
    fn parse_set(&mut self, set: &Ident, input: ParseStream<'_>) -> Result<()> {
        expect(set, &["construct", "device", "target_device", "user"])?;
        input.parse::<Token![=]>()?;
        if !input.peek(token::Brace) {
            return self.parse_selector(set, Ident::parse_any(input)?, input);
        }
        let content;
        braced!(content in input);
        words(&content, |selector, input| {
            self.parse_selector(set, selector, input)
        })
    }

    fn parse_selector(
        &mut self,
        set: &Ident,
        selector: Ident,
        input: ParseStream<'_>,
    ) -> Result<()> {
        if set == "construct" {
            self.needs_dispatch = true;
            return expect(&selector, &["dispatch", "target_variant_dispatch"]);
        }
        if set == "user" {
            expect(&selector, &["condition"])?;
            return match self
                .condition
                .replace(in_parentheses(input, |input| input.parse())?)
            {
                Some(_) => Err(Error::new(
                    selector.span(),
                    "`condition` is given twice: join the two with `&&`",
                )),
                None => Ok(()),
            };
        }
        let Some((_, choices)) = DEVICE_TRAITS.iter().find(|(name, _)| selector == name) else {
            return Err(unknown(
                &selector,
                &Vec::from_iter(DEVICE_TRAITS.iter().map(|(name, _)| *name)),
            ));
        };
        in_parentheses(input, |input| {
            words(input, |word, _| {
                expect(&word, choices).map(|()| self.traits.push(word))
            })
        })
    }

    fn check(&self, signature: &Signature) -> Result<()> {
        let refuse = |message| Err(Error::new_spanned(&self.callee, message));
        if self.selectors() == 0 {
            return refuse(
                "a variant needs a `match` clause, such as `match(construct = {dispatch})`",
            );
        }
        let is_known = |word: &Ident| KNOWN_ANYWHERE.iter().any(|known| word == known);
        let needs_device = self.takes_interop
            || !self.device_pointers.is_empty()
            || !self.traits.iter().all(is_known);
        if needs_device && !self.needs_dispatch {
            return refuse(
                "without a dispatch, a variant can depend only on `kind(host)`, `kind(nohost)` and \
                 `condition`, and takes the same arguments: add `construct = {dispatch}` to `match`",
            );
        }
        let mut names = self.device_pointers.iter();
        names.try_for_each(|name| check_parameter(name, signature))
    }
}
