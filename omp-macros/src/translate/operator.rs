//! Operators, indexing and assignment.

use omp_syntax::{
    BinaryOperator, Comparison, Expr as Tree, NumberType, Primitive, Slot, Statement, UnaryOperator,
};
use proc_macro2::{Ident, Span};
use quote::quote_spanned;
use syn::spanned::Spanned;
use syn::{BinOp, Error, Expr, Result, UnOp};

use super::slots::Holds;
use super::{Translator, wrap};
use crate::syntax::{as_ident, position, start_of, unwrapped};

pub enum Operator {
    Arithmetic(BinaryOperator),
    Update(BinaryOperator),
    Compare(Comparison),
    And,
    Or,
}

pub fn operator_of(op: &BinOp) -> Option<Operator> {
    macro_rules! table {
        ($($plain:ident $update:ident)*; $($comparison:ident)*) => {
            match op {
                $(BinOp::$plain(_) => Some(Operator::Arithmetic(BinaryOperator::$plain)),)*
                $(BinOp::$update(_) => Some(Operator::Update(BinaryOperator::$plain)),)*
                $(BinOp::$comparison(_) => Some(Operator::Compare(Comparison::$comparison)),)*
                BinOp::And(_) => Some(Operator::And),
                BinOp::Or(_) => Some(Operator::Or),
                _ => None,
            }
        };
    }
    table!(Add AddAssign Sub SubAssign Mul MulAssign Div DivAssign Rem RemAssign BitAnd BitAndAssign BitOr BitOrAssign
        BitXor BitXorAssign Shl ShlAssign Shr ShrAssign; Eq Ne Lt Le Gt Ge)
}

pub fn is_update(op: &BinOp) -> bool {
    matches!(operator_of(op), Some(Operator::Update(_)))
}

/// The type of a literal that can have any: an amount to shift by.
const ANY_INTEGER: NumberType = NumberType::Written(Primitive::Unsigned(32));

impl Translator<'_> {
    /// Has rustc find the impl of `trait_name` for these operands. With `borrows`, the left one
    /// stays a place.
    fn overload(
        &mut self,
        trait_name: &str,
        left: &mut Expr,
        right: Option<&mut Expr>,
        borrows: bool,
        span: Span,
    ) -> Slot {
        let (slot, ident) = self.slots.push(span, Holds::Operator);
        let (marker, left_span) = (Ident::new(trait_name, span), start_of(left));
        let marker = quote_spanned!(span=> __omp::operators::#marker);
        *left = Expr::Verbatim(match (&right, borrows) {
            (None, _) => quote_spanned!(left_span=> (__omp::only(#ident, #marker, #left),).0),
            (_, false) => quote_spanned!(left_span=> __omp::left(#ident, #marker, #left)),
            (_, true) => quote_spanned!(left_span=> (*__omp::place(#ident, #marker, &#left))),
        });
        if let Some(right) = right {
            wrap("right", &ident, right, start_of(right));
        }
        slot
    }

    pub(super) fn unary(&mut self, unary: &mut syn::ExprUnary) -> Result<Tree> {
        let (span, is_builtin) = (
            unary.op.span(),
            self.names.known(&unary.expr).is_primitive(),
        );
        let operand = Box::new(self.expr(&mut unary.expr)?);
        let operator = match unary.op {
            UnOp::Neg(_) => UnaryOperator::Neg,
            UnOp::Not(_) => UnaryOperator::Not,
            _ => return Ok(Tree::Deref(operand)),
        };
        let overload = (!is_builtin)
            .then(|| self.overload(&format!("{operator:?}"), &mut unary.expr, None, false, span));
        Ok(Tree::Unary {
            operator,
            operand,
            overload,
            at: position(span),
        })
    }

    pub(super) fn binary(&mut self, binary: &mut syn::ExprBinary) -> Result<Tree> {
        let syn::ExprBinary {
            left, op, right, ..
        } = binary;
        let (at, span) = (position(start_of(left)), op.span());
        let kind = operator_of(op)
            .ok_or_else(|| Error::new(span, "device code doesn't have this operator"))?;
        let (operator, is_update) = match kind {
            Operator::Arithmetic(operator) => (operator, false),
            Operator::Update(operator) => (operator, true),
            Operator::Compare(comparison) => {
                let (left, right) = self.peers(left, right)?;
                return Ok(Tree::Compare {
                    comparison,
                    left,
                    right,
                    at,
                });
            }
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
        let (first, second) = match operator {
            BinaryOperator::Shl | BinaryOperator::Shr => (
                Box::new(self.expr(left)?),
                Box::new(self.expr_typed(right, ANY_INTEGER)?),
            ),
            _ => self.peers(left, right)?,
        };
        let trait_name = format!("{operator:?}{}", if is_update { "Assign" } else { "" });
        let overload =
            (!is_builtin).then(|| self.overload(&trait_name, left, Some(right), is_update, span));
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

    pub(super) fn index(&mut self, expr: &mut syn::ExprIndex) -> Result<Tree> {
        let at = position(start_of(&expr.expr));
        let is_builtin = self.names.known(&expr.expr).is_sequence();
        let base = Box::new(self.expr(&mut expr.expr)?);
        let index = if is_builtin {
            self.expr_typed(&mut expr.index, NumberType::Written(Primitive::Usize))?
        } else {
            self.expr(&mut expr.index)?
        };
        let span = expr.bracket_token.span.join();
        let overload = (!is_builtin)
            .then(|| self.overload("Index", &mut expr.expr, Some(&mut expr.index), true, span));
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
