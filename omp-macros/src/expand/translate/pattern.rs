//! Patterns, and the left sides of destructuring assignments.

use omp_syntax::{Binding, Expr as Tree, NumberType, Pattern, Variant};
use quote::{ToTokens, quote};
use syn::{Error, Expr, Pat, Path, RangeLimits, Result, Type, parse_quote};

use super::Translator;
use super::variant::{is_variant, may_be_imported};
use crate::parse::syntax::{member_name, position, start_of, unwrapped_mut};
use crate::resolve::{Meaning, Names};

/// Whether it is `..` or `name @ ..`.
pub fn is_rest(pattern: &Pat) -> bool {
    match pattern {
        Pat::Ident(name) => (name.subpat.as_ref()).is_some_and(|(_, inner)| is_rest(inner)),
        other => matches!(other, Pat::Rest(_)),
    }
}

/// The patterns before `..`, the one that holds it, and those after.
type Split = (Vec<Pattern>, Option<Box<Pattern>>, Vec<Pattern>);

fn split_at_rest(mut patterns: Vec<Pattern>, rest: Option<usize>) -> Split {
    let Some(rest) = rest else {
        return (patterns, None, Vec::new());
    };
    let last = patterns.split_off(rest + 1);
    let rest = patterns.pop().map(Box::new);
    (patterns, rest, last)
}

impl Translator<'_> {
    /// A pattern in which a lower-case constant could pass for a variable. The copy writes each
    /// variable as `name @ _`, which rustc refuses for a constant.
    pub(super) fn refutable_pattern(&mut self, pattern: &mut Pat) -> Result<Pattern> {
        struct Pin;
        impl crate::parse::visitors::visit_mut::VisitMut for Pin {
            fn visit_pat_ident_mut(&mut self, name: &mut syn::PatIdent) {
                crate::parse::visitors::visit_mut::visit_pat_ident_mut(self, name);
                if Names::position(&name.ident).is_some() {
                    name.subpat
                        .get_or_insert_with(|| (Default::default(), parse_quote!(_)));
                }
            }
        }
        let tree = self.pattern(pattern)?;
        crate::parse::visitors::visit_mut::VisitMut::visit_pat_mut(&mut Pin, pattern);
        Ok(tree)
    }

    pub fn pattern(&mut self, pattern: &mut Pat) -> Result<Pattern> {
        Ok(match pattern {
            Pat::Wild(_) | Pat::Rest(_) => Pattern::Wild,
            Pat::Paren(inner) => self.pattern(&mut inner.pat)?,
            Pat::Type(typed) => self.typed_pattern(&mut typed.pat, &typed.ty)?,
            Pat::Reference(reference) => {
                Pattern::Reference(Box::new(self.pattern(&mut reference.pat)?))
            }
            Pat::Ident(name) => match Names::position(&name.ident)
                .map(|position| &self.names.uses[position].meaning)
            {
                Some(Meaning::Local(local)) => self.binding(*local, name)?,
                _ => self.path_pattern(name.ident.clone().into(), None),
            },
            Pat::Path(path) => {
                let tree = self.path_pattern(path.path.clone(), path.qself.clone());
                // With braces, rustc refuses a constant that has a variant's name.
                if matches!(tree, Pattern::Named { .. })
                    && path.qself.is_none()
                    && !may_be_imported(&path.path)
                {
                    *pattern = Pat::Verbatim(quote!(#path {}));
                }
                tree
            }
            Pat::Lit(literal) => Pattern::Equals(self.pattern_value(Expr::Lit(literal.clone()))?),
            Pat::Range(range) => {
                let mut bound = |bound: &Option<Box<Expr>>| {
                    bound
                        .as_ref()
                        .map(|bound| self.pattern_value((**bound).clone()))
                        .transpose()
                };
                Pattern::Range {
                    start: bound(&range.start)?,
                    end: bound(&range.end)?,
                    inclusive: matches!(range.limits, RangeLimits::Closed(_)),
                }
            }
            Pat::Or(alternatives) => Pattern::Or(
                alternatives
                    .cases
                    .iter_mut()
                    .map(|case| self.pattern(case))
                    .collect::<Result<_>>()?,
            ),
            Pat::Struct(record) => {
                let fields = record
                    .fields
                    .iter_mut()
                    .map(|field| Ok((member_name(&field.member), self.pattern(&mut field.pat)?)));
                Pattern::Named {
                    fields: fields.collect::<Result<_>>()?,
                    variant: self.variant(&record.path),
                }
            }
            Pat::Tuple(tuple) => positional(
                Variant::default(),
                self.sequence_pattern(tuple.elems.iter_mut())?,
            ),
            Pat::TupleStruct(tuple) => positional(
                self.variant(&tuple.path),
                self.sequence_pattern(tuple.elems.iter_mut())?,
            ),
            Pat::Slice(slice) => {
                let (first, rest, last) = self.sequence_pattern(slice.elems.iter_mut())?;
                Pattern::Slice { first, rest, last }
            }
            _ => {
                return Err(Error::new_spanned(
                    pattern,
                    "device code doesn't support this kind of pattern: write out what it stands for",
                ));
            }
        })
    }

    pub fn typed_pattern(&mut self, pattern: &mut Pat, ty: &Type) -> Result<Pattern> {
        let inner = self.pattern(pattern)?;
        Ok(match ty {
            // In the library, `&T` may well be a reference to a reference.
            Type::Reference(reference)
                if !matches!(*reference.elem, Type::Reference(_)) && !self.is_library =>
            {
                Pattern::Coerced {
                    to_slice: matches!(*reference.elem, Type::Slice(_)),
                    inner: Box::new(inner),
                }
            }
            _ => inner,
        })
    }

    fn binding(&mut self, local: u32, name: &mut syn::PatIdent) -> Result<Pattern> {
        if let Some((_, bound)) = self.closure_locals.last_mut() {
            bound.insert(local);
        }
        let binding = match (name.by_ref.is_some(), name.mutability.is_some()) {
            (false, false) => Binding::Value,
            (false, true) => Binding::Mut,
            (true, false) => Binding::Ref,
            (true, true) => Binding::RefMut,
        };
        let inner = name
            .subpat
            .as_mut()
            .map_or(Ok(Pattern::Wild), |(_, inner)| self.pattern(inner))?;
        Ok(Pattern::Bind {
            local,
            binding,
            inner: Box::new(inner),
        })
    }

    /// A variant is found by its name, and a constant by its value.
    fn path_pattern(&mut self, path: Path, qself: Option<syn::QSelf>) -> Pattern {
        if is_variant(&path) {
            return Pattern::Named {
                variant: Variant {
                    may_be_constant: !path.is_ident("Self"),
                    ..self.variant(&path)
                },
                fields: Vec::new(),
            };
        }
        Pattern::Equals(self.hoisted_constant(Expr::Path(syn::ExprPath {
            attrs: Vec::new(),
            qself,
            path,
        })))
    }

    fn pattern_value(&mut self, mut value: Expr) -> Result<Tree> {
        match &value {
            Expr::Path(_)
            | Expr::Lit(syn::ExprLit {
                lit: syn::Lit::ByteStr(_),
                ..
            }) => Ok(self.hoisted_constant(value)),
            _ => self.expr_typed(&mut value, NumberType::OfPeer),
        }
    }

    /// A pattern has no room for a witness, so this one goes first in the enclosing block.
    fn hoisted_constant(&mut self, mut value: Expr) -> Tree {
        let span = start_of(&value);
        let tree = self.constant(&mut value, span);
        self.hoist(value.into_token_stream());
        tree
    }

    fn sequence_pattern<'p>(
        &mut self,
        patterns: impl Iterator<Item = &'p mut Pat>,
    ) -> Result<Split> {
        let (mut trees, mut rest) = (Vec::new(), None);
        for pattern in patterns {
            if is_rest(pattern) {
                rest = Some(trees.len());
            }
            trees.push(self.pattern(pattern)?);
        }
        Ok(split_at_rest(trees, rest))
    }

    pub(super) fn assignee(&mut self, assignee: &mut Expr) -> Result<Pattern> {
        Ok(match unwrapped_mut(assignee) {
            Expr::Infer(_) | Expr::Range(_) => Pattern::Wild,
            Expr::Tuple(syn::ExprTuple { elems, .. })
            | Expr::Call(syn::ExprCall { args: elems, .. }) => {
                positional(Variant::default(), self.assignees(elems.iter_mut())?)
            }
            Expr::Array(array) => {
                let (first, rest, last) = self.assignees(array.elems.iter_mut())?;
                Pattern::Slice { first, rest, last }
            }
            Expr::Struct(record) => {
                let fields = record
                    .fields
                    .iter_mut()
                    .map(|field| Ok((member_name(&field.member), self.assignee(&mut field.expr)?)));
                Pattern::Named {
                    fields: fields.collect::<Result<_>>()?,
                    variant: self.variant(&record.path),
                }
            }
            place => Pattern::Assign {
                at: position(start_of(place)),
                place: self.expr(place)?,
            },
        })
    }

    fn assignees<'e>(&mut self, parts: impl Iterator<Item = &'e mut Expr>) -> Result<Split> {
        let parts: Vec<_> = parts.collect();
        let rest = parts.iter().position(|part| matches!(part, Expr::Range(_)));
        Ok(split_at_rest(
            parts
                .into_iter()
                .map(|part| self.assignee(part))
                .collect::<Result<_>>()?,
            rest,
        ))
    }
}

fn positional(variant: Variant, (first, _, last): Split) -> Pattern {
    Pattern::Positional {
        variant,
        first,
        last,
    }
}
