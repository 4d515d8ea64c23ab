//! Operators, indexing and assignment.

use omp_syntax::{
    BinaryOperator, Comparison, Expr as Tree, NumberType, Primitive, Slot, Statement, UnaryOperator,
};
use proc_macro2::{Ident, Span, TokenStream};
use quote::{ToTokens, quote, quote_spanned};
use syn::spanned::Spanned;
use syn::{Error, Expr, Result, UnOp};

use super::Translator;
use super::slots::Holds;
use crate::parse::operators::{Operator, operator_of};
use crate::parse::syntax::{as_ident, end_of, position, start_of, unwrapped};
use crate::resolve::survey;

/// The type of a literal that can have any: an amount to shift by.
const ANY_INTEGER: NumberType = NumberType::Written(Primitive::Unsigned(32));

/// An operator whose impl rustc is to find.
struct Overload<'a> {
    trait_name: &'a str,
    at: Span,
    left: Operand<'a>,
    right: Option<Operand<'a>>,
    /// Whether the left operand stays a place.
    borrows: bool,
}

struct Operand<'a> {
    copy: &'a Expr,
    extent: Extent,
}

/// The first and last tokens of an operand as the user wrote it.
#[derive(Clone, Copy)]
struct Extent(Span, Span);

impl Extent {
    fn of(expr: &Expr) -> Self {
        Self(start_of(expr), end_of(expr))
    }

    /// `operands.position`, with this extent, so that a type error reads as the host's does.
    fn field(self, operands: &Ident, position: u32) -> TokenStream {
        let (mut operands, hygiene) = (operands.clone(), operands.span());
        operands.set_span(self.0.resolved_at(hygiene));
        let position = syn::Index {
            index: position,
            span: self.1.resolved_at(hygiene),
        };
        quote!(#operands.#position)
    }
}

fn operands(copies: [&Expr; 2], extents: [Extent; 2]) -> [Operand<'_>; 2] {
    std::array::from_fn(|side| Operand {
        copy: copies[side],
        extent: extents[side],
    })
}

impl Translator<'_> {
    /// Gives the operator's slot and its copy: a block that puts the operands in a tuple, whose
    /// type is the witness, and then has `apply` work on the tuple's fields.
    fn overload(
        &mut self,
        overload: Overload<'_>,
        apply: impl FnOnce(TokenStream, TokenStream) -> TokenStream,
    ) -> (Slot, TokenStream) {
        let Overload { at, left, .. } = &overload;
        let holds = match self.assigns_slots() {
            true => Holds::Value(overload.trait_name.to_owned()),
            false => Holds::Operator,
        };
        let (slot, ident) = self.slots.push(*at, holds);
        self.slots.note_operator(overload.trait_name, slot);
        let (first, second) = (left.copy, overload.right.as_ref());
        // A reference may be coerced to what the impl takes, so it is put in afterwards.
        let late = second.filter(|right| matches!(unwrapped(right.copy), Expr::Reference(_)));
        let early = match (second, late) {
            (Some(right), None) => right.copy.to_token_stream(),
            (Some(_), Some(_)) => quote!(__omp::any()),
            (None, _) => quote!(()),
        };
        let (operands, witness) = match overload.borrows {
            true => (
                quote_spanned!(*at=> (&#first, #early, ())),
                "applied_in_place",
            ),
            false => (quote_spanned!(*at=> (#first, #early)), "applied"),
        };
        let tuple = match self.assigns_slots() {
            true => ident.clone(),
            false => Ident::new("__omp_operands", ident.span()),
        };
        let right = second.map(|right| right.extent.field(&tuple, 1));
        let result = apply(left.extent.field(&tuple, 0), right.unwrap_or_default());
        let mut copy = match self.assigns_slots() {
            true => quote_spanned!(*at=> #tuple = #operands;),
            false => {
                let [witness, marker] =
                    [witness, overload.trait_name].map(|name| Ident::new(name, *at));
                quote_spanned! {*at=>
                    let #tuple = #operands;
                    __omp::#witness(#ident, __omp::operators::#marker, #tuple, #result);
                }
            }
        };
        copy.extend(match late {
            Some(Operand { copy, .. }) => quote_spanned!(*at=> (#result, #tuple.1 = #copy).0),
            None => result,
        });
        (slot, quote_spanned!(*at=> { #copy }))
    }

    /// Where the source shows that the impl has no attribute, one error can say so for all its uses.
    fn require_operator(&self, name: &str, left: &Expr, span: Span) -> Result<()> {
        let problem = self
            .names
            .written_name(left)
            .and_then(|ty| survey::undeclared_operator(name, &ty));
        problem.map_or(Ok(()), |problem| Err(Error::new(span, problem)))
    }

    pub(super) fn unary(&mut self, expr: &mut Expr) -> Result<Tree> {
        let Expr::Unary(unary) = expr else {
            unreachable!()
        };
        let (span, extent) = (unary.op.span(), Extent::of(&unary.expr));
        let is_builtin = self.names.known(&unary.expr).is_primitive();
        if let UnOp::Neg(_) = unary.op {
            self.require_operator("Neg", &unary.expr, span)?;
        }
        let operand = Box::new(self.expr(&mut unary.expr)?);
        let operator = match unary.op {
            UnOp::Neg(_) => UnaryOperator::Neg,
            UnOp::Not(_) => UnaryOperator::Not,
            _ => return Ok(Tree::Deref(operand)),
        };
        let mut overload = None;
        if !is_builtin {
            let (op, copy) = (unary.op, &*unary.expr);
            let wanted = Overload {
                trait_name: &format!("{operator:?}"),
                at: span,
                left: Operand { copy, extent },
                right: None,
                borrows: false,
            };
            let (slot, copy) = self.overload(wanted, |operand, _| quote!(#op #operand));
            (overload, *expr) = (Some(slot), Expr::Verbatim(quote_spanned!(span=> (#copy))));
        }
        Ok(Tree::Unary {
            operator,
            operand,
            overload,
            at: position(span),
        })
    }

    pub(super) fn binary(&mut self, expr: &mut Expr) -> Result<Tree> {
        let Expr::Binary(syn::ExprBinary {
            left, op, right, ..
        }) = expr
        else {
            unreachable!()
        };
        let (at, span) = (position(start_of(left)), op.span());
        let kind = operator_of(op)
            .ok_or_else(|| Error::new(span, "device code doesn't have this operator"))?;
        let (operator, is_update) = match kind {
            Operator::Arithmetic(operator) => (operator, false),
            Operator::Update(operator) => (operator, true),
            Operator::Compare(comparison) => return self.comparison(comparison, left, right, span),
            Operator::And | Operator::Or => {
                let (condition, rest) = (Box::new(self.expr(left)?), Box::new(self.expr(right)?));
                return Ok(match kind {
                    Operator::And => Tree::If {
                        condition,
                        then: rest,
                        otherwise: Box::new(Tree::Bool(false)),
                    },
                    _ => Tree::If {
                        condition,
                        then: Box::new(Tree::Bool(true)),
                        otherwise: rest,
                    },
                });
            }
        };
        let is_builtin =
            self.names.known(right).is_primitive() && self.names.known(left).is_primitive();
        let trait_name = format!("{operator:?}{}", if is_update { "Assign" } else { "" });
        self.require_operator(&trait_name, left, span)?;
        let extents = (!is_builtin).then(|| [Extent::of(left), Extent::of(right)]);
        let (first, second) = match operator {
            BinaryOperator::Shl | BinaryOperator::Shr => (
                Box::new(self.expr(left)?),
                Box::new(self.expr_typed(right, ANY_INTEGER)?),
            ),
            _ => self.peers(left, right, Self::operand)?,
        };
        let mut overload = None;
        if let Some(extents) = extents {
            let [left, right] = operands([left, right], extents);
            let wanted = Overload {
                trait_name: &trait_name,
                at: span,
                left,
                right: Some(right),
                borrows: is_update,
            };
            let star = is_update.then(|| quote_spanned!(extents[0].0=> *));
            let (slot, copy) = self.overload(wanted, |left, right| quote!(#star #left #op #right));
            (overload, *expr) = (Some(slot), Expr::Verbatim(quote_spanned!(span=> (#copy))));
        }
        Ok(match is_update {
            true => Tree::Update {
                operator,
                place: first,
                value: second,
                overload,
                at,
            },
            false => Tree::Binary {
                operator,
                left: first,
                right: second,
                overload,
                at,
            },
        })
    }

    fn comparison(
        &mut self,
        comparison: Comparison,
        left: &mut Expr,
        right: &mut Expr,
        span: Span,
    ) -> Result<Tree> {
        let (at, sides) = (position(start_of(left)), [&*left, &*right]);
        // The library compares values of one type, and finds the impl from that.
        let is_builtin = self.is_library
            || sides
                .iter()
                .all(|side| self.names.known(side).is_primitive());
        let [first, second] = sides.map(|side| (self.address_of(side), Extent::of(side)));
        let trees = self.peers(left, right, Self::expr)?;
        let overload = (!is_builtin).then(|| {
            let (slot, ident) = self.slots.push(span, Holds::Optional);
            let marker = match comparison {
                Comparison::Eq | Comparison::Ne => quote!(__omp::operators::PartialEq),
                _ => quote!(__omp::operators::PartialOrd),
            };
            for (side, (address, extent), tie) in
                [(left, first, quote!(left)), (right, second, quote!(right))]
            {
                let arguments = quote_spanned!(extent.1=> (#ident, #marker, #address (#side)));
                *side =
                    Expr::Verbatim(quote_spanned!(extent.0=> *__omp::optional::#tie #arguments));
            }
            slot
        });
        Ok(Tree::Compare {
            comparison,
            left: trees.0,
            right: trees.1,
            overload,
            at,
        })
    }

    pub(super) fn index(&mut self, whole: &mut Expr) -> Result<Tree> {
        let Expr::Index(expr) = whole else {
            unreachable!()
        };
        let at = position(start_of(&expr.expr));
        let is_builtin = self.names.known(&expr.expr).is_sequence();
        let extents = (!is_builtin).then(|| [Extent::of(&expr.expr), Extent::of(&expr.index)]);
        self.probe_indexed(&expr.expr);
        let base = Box::new(self.operand(&mut expr.expr)?);
        // Under a user's impl, a literal takes the type that the impl does.
        let index = self.expr_typed(&mut expr.index, NumberType::Written(Primitive::Usize))?;
        let mut overload = None;
        if let Some(extents) = extents {
            let (span, start) = (expr.bracket_token.span.join(), extents[0].0);
            let [left, right] = operands([&expr.expr, &expr.index], extents);
            let wanted = Overload {
                trait_name: "Index",
                at: span,
                left,
                right: Some(right),
                borrows: true,
            };
            let (slot, copy) = self.overload(wanted, |base, index| {
                let base = quote_spanned!(start=> (*#base));
                quote_spanned!(span=> &#base[#index])
            });
            let copy = quote_spanned!(start=> *#copy);
            (overload, *whole) = (Some(slot), Expr::Verbatim(quote_spanned!(span=> (#copy))));
        }
        Ok(Tree::Index {
            base,
            index: Box::new(index),
            overload,
            at,
        })
    }

    pub(super) fn assignment(&mut self, assignment: &mut syn::ExprAssign) -> Result<Tree> {
        let syn::ExprAssign { left, right, .. } = assignment;
        let at = position(start_of(left));
        if matches!(
            unwrapped(left),
            Expr::Tuple(_) | Expr::Array(_) | Expr::Call(_) | Expr::Struct(_) | Expr::Infer(_)
        ) {
            // In a block of its own, the right side is read whole before any part is assigned.
            let value = Tree::Block {
                label: None,
                statements: Vec::new(),
                value: Box::new(self.expr(right)?),
            };
            let statement = Statement::Let {
                pattern: self.assignee(left)?,
                value: Some(Box::new(value)),
                otherwise: None,
                at,
            };
            return Ok(Tree::Block {
                label: None,
                statements: vec![statement],
                value: Box::new(Tree::unit()),
            });
        }
        // A plain variable may not have been given a value, and so a type, yet.
        let value = if as_ident(left).is_some() {
            self.expr(right)?
        } else {
            self.expr_typed(right, NumberType::OfPeer)?
        };
        Ok(Tree::Assign {
            place: Box::new(self.expr(left)?),
            value: Box::new(value),
            at,
        })
    }
}
