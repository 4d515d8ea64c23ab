//! The code that reduces a variable on the host, and that witnesses its operator.

use omp_syntax::ReductionOperator as Operator;
use proc_macro2::{Ident, TokenStream};
use quote::{quote, quote_spanned};
use syn::Expr;

use crate::parse::paths::private_at;
use crate::parse::reduction::{Combiner, Reduction};

impl Reduction {
    /// The path of the runtime's support.
    pub fn runtime(&self) -> TokenStream {
        let private = private_at(self.span());
        quote_spanned!(self.span()=> #private::host::reduce)
    }

    /// The slice of the values in `whole` that are combined one by one.
    pub fn elements(&self, whole: &impl quote::ToTokens) -> TokenStream {
        match self.combiner {
            Combiner::Operator(_) => quote_spanned!(self.span()=> #whole.omp_elements()),
            Combiner::Function(_) => quote_spanned!(self.span()=> #whole.omp_holding()),
            Combiner::Private { .. } => {
                quote_spanned!(self.span()=> ::core::slice::from_mut(#whole))
            }
        }
    }

    /// For an operator that has a trait: whichever of its two forms the elements of `whole` declare.
    pub fn operator_form(&self, whole: &Expr) -> Option<TokenStream> {
        let name = match self.combiner {
            Combiner::Operator(Operator::Add) => "Add",
            Combiner::Operator(Operator::Mul) => "Mul",
            Combiner::Operator(Operator::And) => "BitAnd",
            Combiner::Operator(Operator::Or) => "BitOr",
            Combiner::Operator(Operator::Xor) => "BitXor",
            _ => return None,
        };
        let span = self.span();
        let (private, name, elements) = (
            private_at(span),
            Ident::new(name, span),
            self.elements(whole),
        );
        Some(
            quote_spanned!(span=> (&#private::host::reduce::forms(#private::operators::#name, #elements)).omp_form()),
        )
    }

    /// The host's total for `whole`, which its tasks copy and merge.
    pub fn total(&self, whole: &Expr) -> TokenStream {
        let (span, runtime) = (self.span(), self.runtime());
        let merge = match &self.combiner {
            Combiner::Function(path) => quote!(#runtime::Function(#path)),
            Combiner::Private { .. } => quote_spanned!(span=> #runtime::Function(|_, late| late)),
            Combiner::Operator(Operator::Min) => quote_spanned!(span=> #runtime::Min),
            Combiner::Operator(Operator::Max) => quote_spanned!(span=> #runtime::Max),
            Combiner::Operator(_) => self.operator_form(whole).expect("the others have traits"),
        };
        let identity = match (&self.identity, &self.combiner) {
            (Some(given), _) => quote_spanned!(span=> #runtime::always(#given)),
            (_, Combiner::Operator(Operator::Add | Operator::Xor)) => {
                quote_spanned!(span=> #runtime::zero)
            }
            (_, Combiner::Operator(Operator::Mul)) => quote_spanned!(span=> #runtime::one),
            _ => quote_spanned!(span=> ::core::convert::identity),
        };
        let own = Ident::new("own", span);
        let elements = self.elements(&own);
        quote_spanned!(span=> #runtime::Partial::new(#identity, #merge, #whole.omp_whole(), |#own| #elements))
    }
}
