//! The variables of a `reduction` clause.

use omp_syntax::{Combiner as TreeCombiner, Expr as Tree, ReductionOperator};
use proc_macro2::TokenStream;
use quote::quote_spanned;
use syn::Result;

use super::Translator;
use super::slots::Holds;
use crate::parse::reduction::{Combiner, Reduction};

impl Translator<'_> {
    /// Adds to `copy` the statements that witness the clause's types.
    pub(super) fn reduction(
        &mut self,
        clause: &Reduction,
        copy: &mut TokenStream,
    ) -> Result<omp_syntax::Reduction> {
        let (span, runtime) = (clause.span(), clause.runtime());
        let place = self.expr(&mut clause.place.clone())?;
        let name = clause.name.clone();
        let is_number = clause.identity.is_none() && self.names.known(&clause.place).is_primitive();
        let unwitnessed = match clause.combiner {
            Combiner::Operator(operator) if is_number => {
                Some(TreeCombiner::Operator(operator, None))
            }
            Combiner::Private { is_read_later } => Some(TreeCombiner::Private { is_read_later }),
            _ => None,
        };
        if let Some(combiner) = unwitnessed {
            return Ok(omp_syntax::Reduction {
                name,
                place,
                section: None,
                element: None,
                combiner,
                identity: None,
            });
        }
        let (element, ty) = self.slots.push(span, Holds::Fact);
        let (mut identity, mut section, mut witnesses) = (None, None, TokenStream::new());
        if let Some(mut given) = clause.identity.clone() {
            identity = Some(self.expr(&mut given)?);
            witnesses.extend(quote_spanned!(span=> __omp::typed(#ty, #given);));
        } else if matches!(clause.combiner, Combiner::Operator(ReductionOperator::Mul)) {
            let (slot, one) = self.slots.push(span, Holds::Fact);
            identity = Some(Tree::Constant(slot));
            witnesses.extend(quote_spanned!(span=> __omp::one(#one, #ty);));
        }
        if let Some(mut range) = clause.section.clone() {
            section = Some(self.expr(&mut range)?);
            let whole = &clause.place;
            witnesses.extend(quote_spanned!(span=> &#whole[#range];));
        }
        let elements = clause.elements(&clause.place);
        witnesses.extend(quote_spanned!(span=> __omp::typed(#ty, #elements[0]);));
        let combiner = match (clause.combiner.clone(), clause.operator_form(&clause.place)) {
            (Combiner::Function(mut path), _) => {
                let function = self.argument(&mut path)?;
                witnesses.extend(quote_spanned!(span=> __omp::merges(#ty, #path);));
                TreeCombiner::Function(function)
            }
            (Combiner::Private { .. }, _) => unreachable!("it needs no witness"),
            (Combiner::Operator(operator), Some(form)) => {
                let (slot, callee) = self.slots.push(span, Holds::Function);
                witnesses.extend(quote_spanned!(span=> __omp::reduces(#callee, #ty, #form);));
                TreeCombiner::Operator(operator, Some(slot))
            }
            (Combiner::Operator(operator), None) => {
                witnesses.extend(quote_spanned!(span=> __omp::ordered(#ty);));
                TreeCombiner::Operator(operator, None)
            }
        };
        copy.extend(quote_spanned!(span=> { use #runtime::methods::*; #witnesses }));
        Ok(omp_syntax::Reduction {
            name,
            place,
            section,
            element: Some(element),
            combiner,
            identity,
        })
    }
}
