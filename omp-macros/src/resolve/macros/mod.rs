//! Expands the user's own `macro_rules!` in device code.
//!
//! rustc expands a macro only after the attribute round it, so the rules are applied here. Those of a
//! macro from outside the function come from the survey, and rustc confirms that they are the right ones.

mod hygiene;
mod impls;
mod rules;

use std::collections::{BTreeMap, HashMap};
use std::hash::{DefaultHasher, Hasher};
use std::rc::Rc;

use proc_macro2::{Group, Ident, Literal, Span, TokenStream, TokenTree};
use quote::{ToTokens, quote, quote_spanned};
use syn::parse::Parser;
use syn::{Block, Error, Expr, Item, ItemMacro, Macro, Result, Signature, Stmt, parse_quote};

use self::hygiene::{Bound, Untagger, tag_of, tagged, untagged};
use self::rules::Rules;
use crate::parse::precedence::Brackets;
use crate::parse::syntax::{attributes_mut, is_named, name_of, take_attribute};
use crate::parse::visitors::visit::Visit;
use crate::parse::visitors::visit_mut::{self, VisitMut};
use crate::resolve::known::Known;
use crate::resolve::scope::{Scoped, Scopes};
use crate::resolve::std_macros::{self, macro_name};
use crate::resolve::survey::{Kind, Marking, is_target_chain, survey};

/// As deep as rustc goes by default.
const MAX_DEPTH: usize = 128;

/// The same for the same rules, however they are spaced.
fn fingerprint(rules: &TokenStream) -> Literal {
    let mut hasher = DefaultHasher::new();
    (rules.to_string().bytes().filter(u8::is_ascii_alphanumeric))
        .for_each(|byte| hasher.write_u8(byte));
    Literal::u64_unsuffixed(hasher.finish() >> 33)
}

/// `#[declare_target]` on a `macro_rules!`. It gains a rule that shows which macro a name means, and
/// each `impl` that it writes gets `of_impls`.
pub fn declare(mut definition: ItemMacro, of_impls: &TokenStream) -> TokenStream {
    let (mut rules, fingerprint) = (
        definition.mac.tokens.clone(),
        fingerprint(&definition.mac.tokens),
    );
    // Another crate that calls it may not have this one.
    if !definition
        .attrs
        .iter()
        .any(|own| is_named(own, "macro_export"))
    {
        rules = impls::marked_in_rules(rules, of_impls);
    }
    definition.mac.tokens = quote!((@ __omp_which) => { [(); #fingerprint] }; #rules);
    definition.into_token_stream()
}

struct Definition {
    rules: Rules,
    /// For a macro in the function: the variable that each name in it means.
    variables: Option<HashMap<String, Option<u32>>>,
    /// What `$crate` is.
    root: TokenStream,
}

struct Expander {
    scopes: Scopes,
    is_in_device_code: bool,
    /// The function's own macros that are in scope.
    local: Vec<(String, Rc<Definition>)>,
    /// The others, with a check of each, by their paths.
    outer: BTreeMap<String, (Rc<Definition>, TokenStream)>,
    /// The macro of each tag, and the strings that it has written.
    expansions: Vec<(Rc<Definition>, Vec<String>)>,
    depth: usize,
    error: Option<Error>,
}

/// Expands the calls in the function's regions and declared closures, or with `is_device_code` in all of it.
pub fn expand_macros(signature: &Signature, body: &mut Block, is_device_code: bool) -> Result<()> {
    let mut expander = Expander {
        scopes: Scopes::default(),
        is_in_device_code: is_device_code,
        local: Vec::new(),
        outer: BTreeMap::new(),
        expansions: Vec::new(),
        depth: 0,
        error: None,
    };
    expander.bind_parameters(&mut signature.clone(), Known::Unknown);
    expander.visit_block_mut(body);
    let checks = expander
        .outer
        .into_values()
        .map(|(_, check)| Stmt::Item(Item::Verbatim(check)));
    body.stmts.splice(..0, checks);
    expander.error.map_or(Ok(()), Err)
}

pub fn identifiers(tokens: TokenStream) -> Vec<Ident> {
    let each = tokens.into_iter().flat_map(|token| match token {
        TokenTree::Ident(word) => vec![word],
        TokenTree::Group(group) => identifiers(group.stream()),
        _ => Vec::new(),
    });
    each.collect()
}

impl Expander {
    fn define(&mut self, item: &mut ItemMacro) {
        let Some(name) = item.ident.as_ref().map(|name| name_of(&untagged(name))) else {
            return;
        };
        take_attribute(&mut item.attrs, "declare_target");
        item.attrs.push(parse_quote!(#[allow(unused_macros)]));
        let variable = |word: Ident| (name_of(&word), self.scopes.find(&word).map(|own| own.id));
        let variables = Some(
            identifiers(item.mac.tokens.clone())
                .into_iter()
                .map(variable)
                .collect(),
        );
        let rules = Rules::parse(item.mac.tokens.clone());
        self.local.push((
            name,
            Rc::new(Definition {
                rules,
                variables,
                root: quote!(crate),
            }),
        ));
    }

    /// `None` for a macro that is not the user's.
    fn definition(&mut self, call: &Macro) -> Result<Option<Rc<Definition>>> {
        let mut path = call.path.clone();
        (path.segments.iter_mut()).for_each(|own| own.ident = untagged(&own.ident));
        let call = Macro {
            path,
            ..call.clone()
        };
        let (name, key, span) = (
            name_of(macro_name(&call)),
            call.path.to_token_stream().to_string(),
            macro_name(&call).span(),
        );
        let local = self
            .local
            .iter()
            .rfind(|(own, _)| *own == key)
            .map(|(_, own)| own);
        if let Some(known) = local.or(self.outer.get(&key).map(|(own, _)| own)) {
            return Ok(Some(Rc::clone(known)));
        }
        let survey = survey();
        let original = survey
            .defined(&name, Kind::Import)
            .into_iter()
            .find_map(|own| own.owner)
            .unwrap_or(name.clone());
        let here = span.local_file().and_then(|path| survey.file(&path));
        // The nearest before the call hides the others.
        let nearest = survey
            .located(&original, Kind::Macro)
            .filter(|(_, own)| own.marking != Marking::None && !own.is_nested)
            .max_by_key(|(file, own)| {
                let is_here = here.is_some_and(|here| std::ptr::eq(here, *file));
                (
                    is_here && own.line <= span.start().line,
                    file.dependency.is_none(),
                    own.line,
                )
            });
        let seen = survey.defined(&original, Kind::Macro);
        let (dependency, text) = match (nearest, seen.last()) {
            (Some((file, own)), _) => (file.dependency.as_deref(), &own.text),
            (None, Some(own)) if own.marking == Marking::Own => (None, &own.text),
            (None, Some(own)) if !own.is_nested && std_macros::desugar(&call).is_err() => {
                let message = format!(
                    "device code can't see inside `{name}!`: put `#[declare_target]` on its `macro_rules!`"
                );
                return Err(Error::new(span, message));
            }
            _ => return Ok(None),
        };
        let rules: TokenStream = text.parse()?;
        let (path, fingerprint) = (&call.path, fingerprint(&rules));
        let check = quote_spanned!(span=> const _: [(); #fingerprint] = #path!(@ __omp_which););
        let root = dependency
            .map(|name| Ident::new(name, span))
            .map_or(quote!(crate), |name| quote!(::#name));
        let definition = Rc::new(Definition {
            rules: Rules::parse(rules),
            variables: None,
            root,
        });
        self.outer.insert(key, (Rc::clone(&definition), check));
        Ok(Some(definition))
    }

    /// The statements that a call stands for, with no call of the user's macros left in them.
    fn expand(&mut self, call: &Macro) -> Result<Option<Block>> {
        let Some(definition) = self.definition(call)? else {
            return Ok(None);
        };
        let (span, tag, mut strings) = (macro_name(call).span(), self.expansions.len(), Vec::new());
        if self.depth == MAX_DEPTH {
            return Err(Error::new(
                span,
                format!("this macro calls itself more than {MAX_DEPTH} times"),
            ));
        }
        // As in Rust, a panic inside it has the line of the call.
        let place = |own: Span| {
            if definition.variables.is_some() {
                own.located_at(span)
            } else {
                span
            }
        };
        let tokens = definition.rules.expand(call, &mut |token, is_root| {
            let mut token = match token {
                _ if is_root => return definition.root.clone(),
                TokenTree::Ident(name) => tagged(name, tag).into(),
                TokenTree::Group(group) => {
                    let mut inner = Group::new(group.delimiter(), group.stream());
                    inner.set_span(group.span());
                    inner.into()
                }
                other => other.clone(),
            };
            strings.extend(matches!(token, TokenTree::Literal(_)).then(|| token.to_string()));
            token.set_span(place(token.span()));
            token.into()
        })?;
        self.expansions.push((definition, strings));
        let stmts = Block::parse_within.parse2(tokens)?;
        let mut block = Block {
            brace_token: syn::token::Brace(span),
            stmts,
        };
        self.depth += 1;
        // Its variables have tags still, so they stay out of the scopes.
        let scopes = std::mem::take(&mut self.scopes);
        self.visit_statements(&mut block.stmts);
        (self.scopes, self.depth) = (scopes, self.depth - 1);
        if self.depth == 0 {
            self.untag(&mut block, span, tag)?;
            Brackets.visit_block_mut(&mut block);
        }
        Ok(Some(block))
    }

    /// For the outermost call, whose expansions start at the tag `first`.
    fn untag(&mut self, block: &mut Block, span: Span, first: usize) -> Result<()> {
        let mut bound = Bound::default();
        bound.visit_block(block);
        let mut problem = None;
        for (tag, (definition, strings)) in self.expansions.iter().enumerate().skip(first) {
            let mut shown = strings.iter().flat_map(|text| text.split('{').skip(1));
            let is_variable = |rest: &str| {
                let name = rest
                    .split(|own: char| !own.is_alphanumeric() && own != '_')
                    .next()
                    .unwrap_or_default();
                syn::parse_str::<Ident>(name).is_ok_and(|name| {
                    bound.names.contains(&tagged(&name, tag).to_string())
                        || (definition.variables.is_none() && self.scopes.find(&name).is_some())
                })
            };
            if shown.any(is_variable) {
                problem = Some("a string in this macro names a variable: pass that as an argument of the format".to_owned());
            }
        }
        let mut is_hidden = |name: &Ident| {
            let (plain, tag) = (untagged(name), tag_of(name).expect("it has a tag"));
            let (now, is_bound_here) = (
                self.scopes.find(&plain).map(|own| own.id),
                bound.names.contains(&plain.to_string()),
            );
            let then = self.expansions[tag]
                .0
                .variables
                .as_ref()
                .and_then(|all| *all.get(&name_of(&plain))?);
            if then.is_some() && (then != now || is_bound_here) {
                problem = Some(format!(
                    "another `{plain}` hides the one that this macro uses: rename one of them"
                ));
            }
            then.is_none() && (now.is_some() || is_bound_here)
        };
        Untagger {
            bound: &bound.names,
            is_hidden: &mut is_hidden,
        }
        .visit_block_mut(block);
        problem.map_or(Ok(()), |problem| Err(Error::new(span, problem)))
    }

    fn attempt(&mut self, call: &mut Macro) -> Option<Block> {
        let expanded = self.is_in_device_code.then(|| self.expand(call))?;
        let expanded = expanded
            .map_err(|error| self.error.get_or_insert(error).span())
            .ok()?;
        if expanded.is_none() {
            self.visit_arguments(call);
        }
        expanded
    }

    /// The arguments of `std`'s macros may call the user's.
    fn visit_arguments(&mut self, call: &mut Macro) {
        let (before, mut tokens) = (self.expansions.len(), TokenStream::new());
        let mut each = |input: syn::parse::ParseStream<'_>| {
            while !input.is_empty()
                && let Ok(mut argument) = input.fork().parse::<Expr>()
            {
                input.parse::<Expr>()?;
                self.visit_expr_mut(&mut argument);
                argument.to_tokens(&mut tokens);
                match input.parse::<Option<proc_macro2::Punct>>()? {
                    Some(mark) => mark.to_tokens(&mut tokens),
                    None => break,
                }
            }
            input.parse::<TokenStream>()
        };
        if let Ok(rest) = (&mut each).parse2(call.tokens.clone())
            && self.expansions.len() > before
        {
            call.tokens = quote!(#tokens #rest);
        }
    }

    fn visit_statements(&mut self, statements: &mut Vec<Stmt>) {
        for mut statement in std::mem::take(statements) {
            let Stmt::Macro(own) = &mut statement else {
                self.visit_stmt_mut(&mut statement);
                statements.push(statement);
                continue;
            };
            let Some(Block { mut stmts, .. }) = own
                .attrs
                .is_empty()
                .then(|| self.attempt(&mut own.mac))
                .flatten()
            else {
                statements.push(statement);
                continue;
            };
            if let Some(
                Stmt::Expr(_, end)
                | Stmt::Macro(syn::StmtMacro {
                    semi_token: end, ..
                }),
            ) = stmts.last_mut()
            {
                *end = end.or(own.semi_token);
            }
            for added in &mut stmts {
                if let Stmt::Local(local) = added {
                    self.bind_pattern(&mut local.pat, Known::Unknown, false);
                }
            }
            statements.extend(stmts);
        }
    }

    fn visit_device_code(&mut self, is_device_code: bool, visit: impl FnOnce(&mut Self)) {
        let outer = self.is_in_device_code;
        self.is_in_device_code |= is_device_code;
        visit(self);
        self.is_in_device_code = outer;
    }
}

impl Scoped for Expander {
    fn scopes(&mut self) -> &mut Scopes {
        &mut self.scopes
    }

    fn known(&mut self, _: &Expr) -> Known {
        Known::Unknown
    }
}

impl VisitMut for Expander {
    fn visit_expr_mut(&mut self, expr: &mut Expr) {
        let Expr::Macro(own) = expr else {
            let has_directive = |all: &mut Vec<syn::Attribute>| {
                all.iter()
                    .any(|own| is_named(own, "target") || is_named(own, "declare_target"))
            };
            let is_region = !self.is_in_device_code
                && (attributes_mut(expr).is_some_and(has_directive) || is_target_chain(expr));
            return self.visit_device_code(is_region, |this| this.walk_expr(expr));
        };
        let Some(mut block) = self.attempt(&mut own.mac) else {
            return;
        };
        let attrs = std::mem::take(&mut own.attrs);
        *expr = match &mut block.stmts[..] {
            [Stmt::Expr(value, None)] if attrs.is_empty() => Expr::Paren(syn::ExprParen {
                attrs,
                paren_token: syn::token::Paren(crate::parse::paths::generated_at(
                    block.brace_token.span.join(),
                )),
                expr: Box::new(std::mem::replace(value, Expr::PLACEHOLDER)),
            }),
            _ => Expr::Block(syn::ExprBlock {
                attrs,
                label: None,
                block,
            }),
        };
    }

    fn visit_block_mut(&mut self, block: &mut Block) {
        let outer = self.local.len();
        self.scoped(|this| this.visit_statements(&mut block.stmts));
        self.local.truncate(outer);
    }

    fn visit_local_mut(&mut self, local: &mut syn::Local) {
        let is_declared = local
            .attrs
            .iter()
            .any(|own| is_named(own, "declare_target"));
        self.visit_device_code(is_declared, |this| this.walk_local(local));
    }

    fn visit_item_mut(&mut self, item: &mut Item) {
        match item {
            Item::Macro(own) => self.define(own),
            // Its own attribute would not see this function's macros.
            Item::Fn(own) if own.attrs.iter().any(|own| is_named(own, "declare_target")) => self
                .scoped(|this| {
                    this.bind_parameters(&mut own.sig, Known::Unknown);
                    this.visit_device_code(true, |this| visit_mut::visit_item_fn_mut(this, own));
                }),
            _ => {}
        }
    }
}
