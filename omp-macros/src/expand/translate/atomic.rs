//! `#[omp(atomic)]`.

use omp_syntax::{Atomic, Expr as Tree, NumberType};
use proc_macro2::Span;
use quote::quote_spanned;
use syn::{Error, Expr, Result};

use super::Translator;
use crate::parse::atomic::Kind;
use crate::parse::syntax::{position, start_of};
use crate::resolve::atomic_forms::Matcher;

impl Translator<'_> {
    /// The copy is the user's statement, with witnesses only in the parts that the device works out.
    pub(super) fn atomic(&mut self, kind: Kind, statement: &mut Expr, span: Span) -> Result<Tree> {
        let form = Matcher(self.names).form(kind, statement);
        let form = form.ok_or_else(|| Error::new(span, kind.forms()))?;
        let (plain, span) = (form.place.clone(), start_of(form.place));
        let operands = form.operands.into_iter();
        let operands = operands.map(|operand| self.expr_typed(operand, NumberType::OfPeer));
        let operands = operands.collect::<Result<_>>()?;
        let captures = form.captures.into_iter();
        let captures = captures.map(|(outcome, place)| Ok((outcome, self.expr(place)?)));
        let atomic = Atomic {
            operands,
            captures: captures.collect::<Result<_>>()?,
            place: self.expr(form.place)?,
            action: form.action,
            at: position(span),
        };
        *statement = Expr::Verbatim(quote_spanned!(span=> { __omp::atomic(&#plain); #statement }));
        let atomic = Tree::Atomic(Box::new(atomic));
        Ok(match kind {
            Kind::Load => atomic,
            _ => Tree::Block {
                label: None,
                statements: vec![omp_syntax::Statement::Expr {
                    value: atomic,
                    at: position(span),
                }],
                value: Box::new(Tree::unit()),
            },
        })
    }
}
