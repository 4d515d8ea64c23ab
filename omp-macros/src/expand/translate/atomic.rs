//! `#[omp(atomic)]`.

use omp_syntax::{Atomic, AtomicAction, Expr as Tree, NumberType};
use proc_macro2::Span;
use quote::quote_spanned;
use syn::{Error, Expr, Result};

use super::Translator;
use crate::parse::atomic::Kind;
use crate::parse::syntax::{position, start_of, unwrapped};
use crate::resolve::atomic_forms::Matcher;

fn as_statement(atomic: Atomic) -> Tree {
    let (at, value) = (atomic.at, Tree::Atomic(Box::new(atomic)));
    Tree::Block {
        label: None,
        statements: vec![omp_syntax::Statement::Expr { value, at }],
        value: Box::new(Tree::unit()),
    }
}

impl Translator<'_> {
    /// `place += value` and its kin, where the operator may be the user's.
    fn atomic_operator(&mut self, statement: &mut Expr, span: Span) -> Result<Tree> {
        let Tree::Update {
            operator,
            place,
            value,
            overload,
            ..
        } = self.expr(statement)?
        else {
            unreachable!("the form has matched")
        };
        Ok(as_statement(Atomic {
            place: *place,
            action: AtomicAction::Update(operator),
            overload,
            operands: vec![*value],
            captures: Vec::new(),
            at: position(span),
        }))
    }

    /// The copy is the user's statement, with witnesses only in the parts that the device works out.
    pub(super) fn atomic(&mut self, kind: Kind, statement: &mut Expr, span: Span) -> Result<Tree> {
        let form = Matcher(self.names).form(kind, statement);
        let form = form.ok_or_else(|| Error::new(span, kind.forms()))?;
        let (plain, span) = (form.place.clone(), start_of(form.place));
        if kind == Kind::Update
            && !self.names.known(&plain).is_primitive()
            && matches!(unwrapped(statement), Expr::Binary(_))
        {
            return self.atomic_operator(statement, span);
        }
        let form = Matcher(self.names)
            .form(kind, statement)
            .expect("it has matched");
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
            overload: None,
            at: position(span),
        };
        *statement = Expr::Verbatim(quote_spanned!(span=> { __omp::atomic(&#plain); #statement }));
        Ok(match kind {
            Kind::Load => Tree::Atomic(Box::new(atomic)),
            _ => as_statement(atomic),
        })
    }
}
