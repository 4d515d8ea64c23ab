//! The clauses that every data directive takes.

use proc_macro2::{Span, TokenStream, TokenTree};
use quote::{format_ident, quote};
use syn::ext::IdentExt;
use syn::parse::{ParseStream, Parser};
use syn::{Error, Expr, Ident, Result, Token, parenthesized, parse_quote, token};

use crate::parse::map_clause::{Kind, MapList, view_tokens};
use crate::parse::paths::{local, location, private};
use crate::parse::task_clauses::TaskClauses;

pub struct Clauses {
    pub maps: MapList,
    /// Each item's place, with its indices replaced by variables that the prologue sets.
    pub places: Vec<Expr>,
    indices: Vec<TokenStream>,
    device: Option<Expr>,
    condition: Option<Expr>,
    pub task: TaskClauses,
    pub span: Span,
}

impl Clauses {
    pub fn parse(
        directive: &'static str,
        kinds: &'static [Kind],
        arguments: TokenStream,
        span: Span,
    ) -> Result<Self> {
        let mut clauses = Self::new(MapList::new(directive, kinds), span);
        let expected = format!("`{directive}` takes `map(..)`, `device(..)` and `if(..)`");
        let parse = |input: ParseStream<'_>| {
            while !input.is_empty() {
                let span = input.span();
                if !clauses.parse_common(input)? {
                    if !at_clause(input, "map") {
                        return Err(Error::new(span, &expected));
                    }
                    let content;
                    input.parse::<Ident>()?;
                    parenthesized!(content in input);
                    clauses.maps.parse_clause(&content)?;
                }
                input.parse::<Option<Token![,]>>()?;
            }
            Ok(())
        };
        parse.parse2(arguments)?;
        clauses.finish(&format!("`{directive}` needs a `map` clause"))
    }

    /// For `target_update!`, whose kinds stand outside any `map`.
    pub fn parse_motion(arguments: TokenStream) -> Result<Self> {
        let expected = "`target_update!` takes `to = a` and `from = b`, `device(..)` and `if(..)`";
        let maps = MapList::new("target_update!", &[Kind::To, Kind::From]);
        let mut clauses = Self::new(maps, Span::call_site());
        let split = |input: ParseStream<'_>| {
            let mut motion = Vec::new();
            while !input.is_empty() {
                if clauses.parse_common(input)? {
                    input.parse::<Option<Token![,]>>()?;
                } else {
                    motion.push(input.parse::<TokenTree>()?);
                }
            }
            Ok(motion)
        };
        let motion = split.parse2(arguments)?;
        let is_word = |token: Option<&TokenTree>, words: &[&str]| {
            token.is_some_and(|token| words.contains(&token.to_string().as_str()))
        };
        if !is_word(motion.first(), &["present"]) && !is_word(motion.get(1), &["=", ":"]) {
            let span = motion.first().map_or(clauses.span, TokenTree::span);
            return Err(Error::new(span, expected));
        }
        let parse = |input: ParseStream<'_>| clauses.maps.parse_clause(input);
        parse.parse2(motion.into_iter().collect())?;
        clauses.finish(expected)
    }

    fn new(maps: MapList, span: Span) -> Self {
        Self {
            maps,
            places: Vec::new(),
            indices: Vec::new(),
            device: None,
            condition: None,
            task: TaskClauses::default(),
            span,
        }
    }

    /// Parses `device(..)`, `if(..)`, `depend(..)` or `nowait`, if one is next.
    fn parse_common(&mut self, input: ParseStream<'_>) -> Result<bool> {
        let slot = if at_clause(input, "device") {
            &mut self.device
        } else if at_clause(input, "if") {
            &mut self.condition
        } else {
            return self.task.parse_next(input);
        };
        let content;
        let word = Ident::parse_any(input)?;
        parenthesized!(content in input);
        match slot.replace(content.parse()?) {
            Some(_) => Err(Error::new(
                word.span(),
                format!("`{word}` is given twice: keep one"),
            )),
            None => Ok(true),
        }
    }

    fn finish(mut self, if_empty: &str) -> Result<Self> {
        if self.maps.items.is_empty() {
            return Err(Error::new(self.span, if_empty));
        }
        self.places = self
            .maps
            .items
            .iter()
            .map(|item| item.place.clone())
            .collect();
        for place in &mut self.places {
            hoist_indices(place, &mut self.indices);
        }
        Ok(self)
    }

    /// Evaluates each of the user's expressions, once, and makes the `Construct`.
    pub fn prologue(&self) -> TokenStream {
        let (private, construct, location) = (private(), local("construct"), location(self.span));
        let device = match &self.device {
            Some(device) => quote!(::core::option::Option::Some(#device)),
            None => quote!(::core::option::Option::None),
        };
        let condition = self.condition.clone().unwrap_or_else(|| parse_quote!(true));
        let sections = self.maps.items.iter().enumerate().map(|(index, item)| {
            let (variable, section) = (section_variable(index), item.section_tokens());
            quote!(let #variable = #section;)
        });
        let indices = &self.indices;
        let ordered = self
            .task
            .ordered()
            .map(|ordered| quote!(let #construct = #private::mapping::raise(#construct #ordered);));
        quote! {
            let #construct = #private::mapping::raise(
                #private::mapping::Construct::new(#location, #device, #condition),
            );
            #(#indices)*
            #(#sections)*
            #ordered
        }
    }

    pub fn item(&self, index: usize, mutable: bool) -> TokenStream {
        let view = view_tokens(&self.places[index], mutable);
        self.maps.items[index].item_tokens(&view, &section_variable(index))
    }

    /// Calls a method of the `Construct` with a shared view of every item.
    pub fn call(&self, method: &str) -> TokenStream {
        let (private, construct) = (private(), local("construct"));
        let method = format_ident!("{method}");
        let items = (0..self.places.len()).map(|index| self.item(index, false));
        quote!(#private::mapping::raise(#construct.#method(&[#(#items),*])))
    }
}

fn section_variable(index: usize) -> Ident {
    local(&format!("section_{index}"))
}

fn at_clause(input: ParseStream<'_>, name: &str) -> bool {
    let word = input.cursor().ident();
    word.is_some_and(|(word, _)| word == name) && input.peek2(token::Paren)
}

/// A place is borrowed more than once, and `grids[level]` must be the same grid each time.
fn hoist_indices(place: &mut Expr, bindings: &mut Vec<TokenStream>) {
    match place {
        Expr::Field(field) => hoist_indices(&mut field.base, bindings),
        Expr::Group(group) => hoist_indices(&mut group.expr, bindings),
        Expr::Paren(paren) => hoist_indices(&mut paren.expr, bindings),
        Expr::Unary(unary) => hoist_indices(&mut unary.expr, bindings),
        Expr::Index(syn::ExprIndex { expr, index, .. }) => {
            hoist_indices(expr, bindings);
            let variable = local(&format!("index_{}", bindings.len()));
            bindings.push(quote!(let #variable = ::core::clone::Clone::clone(&(#index));));
            **index = parse_quote!(::core::clone::Clone::clone(&#variable));
        }
        _ => {}
    }
}
