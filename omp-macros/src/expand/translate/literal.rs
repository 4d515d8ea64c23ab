//! Literals and casts.

use omp_syntax::{Expr as Tree, Number, NumberType, Primitive, UnaryOperator};
use syn::{Error, Expr, Lit, Result, Stmt, UnOp};

use super::Translator;
use crate::parse::syntax::{position, start_of, unwrapped};
use crate::resolve::known::primitive_named;

/// A numeric literal's digits and suffix, with any minus sign.
fn number(expr: &Expr) -> Option<(String, Option<Primitive>)> {
    match unwrapped(expr) {
        Expr::Lit(literal) => match &literal.lit {
            Lit::Int(number) => Some((
                number.base10_digits().to_owned(),
                primitive_named(number.suffix()),
            )),
            Lit::Float(number) => Some((
                number.base10_digits().to_owned(),
                primitive_named(number.suffix()),
            )),
            Lit::Byte(byte) => Some((byte.value().to_string(), Some(Primitive::Unsigned(8)))),
            Lit::Char(letter) => Some((
                u32::from(letter.value()).to_string(),
                Some(Primitive::Unsigned(32)),
            )),
            _ => None,
        },
        Expr::Unary(unary) if matches!(unary.op, UnOp::Neg(_)) => {
            let (digits, suffix) =
                number(&unary.expr).filter(|(digits, _)| !digits.starts_with('-'))?;
            Some((format!("-{digits}"), suffix))
        }
        _ => None,
    }
}

pub fn is_number(expr: &Expr) -> bool {
    number(expr).is_some()
}

/// Whether it is a literal whose type comes from its surroundings.
pub fn is_untyped(expr: &Expr) -> bool {
    number(expr).is_some_and(|(_, suffix)| suffix.is_none())
}

impl Translator<'_> {
    pub(super) fn literal(&mut self, expr: &mut Expr) -> Result<Tree> {
        let span = start_of(expr);
        if let Some((digits, suffix)) = number(expr) {
            let ty = suffix.map_or_else(
                || NumberType::Witnessed(self.witness("typed", expr, span)),
                NumberType::Written,
            );
            return Ok(Tree::Number(Number { digits, ty }));
        }
        match unwrapped(expr) {
            Expr::Lit(literal) if let Lit::Bool(truth) = &literal.lit => {
                Ok(Tree::Bool(truth.value))
            }
            Expr::Lit(literal) if matches!(literal.lit, Lit::ByteStr(_) | Lit::Str(_)) => {
                Ok(self.constant(expr, span))
            }
            _ => Err(Error::new(
                span,
                "device code has no C strings: use a string, or a byte string",
            )),
        }
    }

    /// Where the type of a bare literal is plain, so that it needs no witness.
    pub(super) fn expr_typed(&mut self, expr: &mut Expr, ty: NumberType) -> Result<Tree> {
        match number(expr) {
            Some((digits, None)) => Ok(Tree::Number(Number { digits, ty })),
            _ => self.expr(expr),
        }
    }

    /// Two operands that have one type. `other` translates one that is no bare literal.
    pub(super) fn peers(
        &mut self,
        left: &mut Expr,
        right: &mut Expr,
        other: fn(&mut Self, &mut Expr) -> Result<Tree>,
    ) -> Result<(Box<Tree>, Box<Tree>)> {
        let takes_type = [is_untyped(left) && !is_untyped(right), is_untyped(right)];
        let mut side = |expr, takes_type| match takes_type {
            true => self.expr_typed(expr, NumberType::OfPeer).map(Box::new),
            false => other(self, expr).map(Box::new),
        };
        Ok((side(left, takes_type[0])?, side(right, takes_type[1])?))
    }

    pub(super) fn cast(&mut self, expr: &mut Expr) -> Result<Tree> {
        let Expr::Cast(cast) = expr else {
            unreachable!()
        };
        // These only coerce, and a device tells what a reference or a function is from its value.
        if matches!(*cast.ty, syn::Type::Reference(_) | syn::Type::BareFn(_)) {
            return self.argument(&mut cast.expr);
        }
        let (span, written) = (cast.as_token.span, self.written_primitive(&cast.ty));
        // The slot that the cast is about to take, if nothing inside it takes one first.
        let own = written.map_or(
            NumberType::Witnessed(self.slots.next()),
            NumberType::Written,
        );
        let operand = match cast_literal(&cast.expr, own) {
            Some(literal) => literal,
            None => self.expr(&mut cast.expr)?,
        };
        let to = written.map_or_else(
            || NumberType::Witnessed(self.witness("typed", expr, span)),
            NumberType::Written,
        );
        Ok(Tree::Cast {
            operand: Box::new(operand),
            to,
        })
    }
}

/// rustc gives a bare literal under a cast the cast's type, and a witness would hide the cast from it.
fn cast_literal(operand: &Expr, to: NumberType) -> Option<Tree> {
    match unwrapped(operand) {
        Expr::Block(block) if let [Stmt::Expr(value, None)] = &block.block.stmts[..] => {
            cast_literal(value, to)
        }
        Expr::Unary(unary)
            if matches!(unary.op, UnOp::Not(_))
                && !matches!(to, NumberType::Written(Primitive::Float(_))) =>
        {
            let inner = Tree::Cast {
                operand: Box::new(cast_literal(&unary.expr, to)?),
                to,
            };
            Some(Tree::Unary {
                operator: UnaryOperator::Not,
                operand: Box::new(inner),
                overload: None,
                at: position(start_of(operand)),
            })
        }
        _ => match number(operand)? {
            (digits, None) => Some(Tree::Number(Number {
                digits,
                ty: NumberType::OfPeer,
            })),
            _ => None,
        },
    }
}
