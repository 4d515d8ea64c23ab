//! The function beside a declared one, which has its signature and describes its body.

use std::collections::HashMap;

use omp_syntax::{Expr as Tree, Pattern, Receiver};
use proc_macro2::{Ident, Span, TokenStream, TokenTree};
use quote::{ToTokens, format_ident, quote};
use syn::spanned::Spanned;
use syn::{
    Block, Error, FnArg, GenericArgument, GenericParam, Pat, PathArguments, Result, ReturnType,
    Signature, Type, TypeParamBound, Visibility, parse_quote,
};

use super::bounds::{self, Bounds};
use super::held;
use crate::expand::translate::{Translation, Translator, allow_all, imports};
use crate::parse::paths::{local, private};
use crate::parse::syntax::name_of;
use crate::parse::visitors::visit::Visit;
use crate::parse::visitors::visit_mut::VisitMut;
use crate::resolve::Resolver;
use crate::resolve::known::Known;
use crate::resolve::scope::{Scoped, Scopes};

/// The `impl` or trait that a method is in.
#[derive(Clone, Copy, Default)]
pub struct Owner<'a> {
    pub self_type: Option<&'a Type>,
    pub trait_path: Option<&'a syn::Path>,
    pub is_trait: bool,
    pub is_library: bool,
    pub inherits_overflow_checks: bool,
    /// A function that gives the inherent method, if any, that hides this one of a trait.
    pub hidden_by: Option<&'a Ident>,
    /// The generics of an `impl`.
    pub generics: Option<&'a syn::Generics>,
    /// The names of the types in the impl of a trait.
    pub associated_types: &'a [String],
    /// The trait itself, for one of its own methods.
    pub definition: Option<&'a syn::ItemTrait>,
}

pub struct Sibling<'a> {
    signature: &'a Signature,
    body: Option<&'a Block>,
    /// `None` for a free function.
    owner: Option<Owner<'a>>,
    pub is_library: bool,
    /// For a function of the library with no body: the call on the table that describes it.
    pub description: Option<TokenStream>,
    /// Whose function it describes, as a path in the runtime.
    pub origin: TokenStream,
    /// The function of another crate that it describes.
    pub remote: Option<TokenStream>,
    /// For a closure: the slot of its result's type, which its body alone may not settle.
    pub result_slot: Option<Ident>,
}

pub fn holds_impl(ty: &Type) -> bool {
    struct Finder(bool);
    impl Visit for Finder {
        fn visit_type_impl_trait(&mut self, _: &syn::TypeImplTrait) {
            self.0 = true;
        }
    }
    let mut finder = Finder(false);
    finder.visit_type(ty);
    finder.0
}

pub fn is_generic(signature: &Signature) -> bool {
    let takes_impl = |input: &FnArg| matches!(input, FnArg::Typed(typed) if holds_impl(&typed.ty));
    !signature.generics.params.is_empty() || signature.inputs.iter().any(takes_impl)
}

impl<'a> Sibling<'a> {
    pub fn function(signature: &'a Signature, body: Option<&'a Block>) -> Self {
        Self {
            signature,
            body,
            owner: None,
            is_library: false,
            description: None,
            origin: quote!(lookup::Own),
            remote: None,
            result_slot: None,
        }
    }

    pub fn method(signature: &'a Signature, body: Option<&'a Block>, owner: Owner<'a>) -> Self {
        Self {
            owner: Some(owner),
            is_library: owner.is_library,
            ..Self::function(signature, body)
        }
    }

    fn result_type(&self) -> Type {
        match &self.signature.output {
            ReturnType::Type(_, ty) if matches!(**ty, Type::Never(_)) => parse_quote!(()),
            ReturnType::Type(_, ty) => (**ty).clone(),
            ReturnType::Default => parse_quote!(()),
        }
    }

    fn argument(&self, position: usize) -> TokenStream {
        match &self.signature.inputs[position] {
            FnArg::Receiver(own) => own.self_token.to_token_stream(),
            FnArg::Typed(typed) => {
                Ident::new(&format!("__omp_argument_{position}"), typed.pat.span())
                    .to_token_stream()
            }
        }
    }

    /// The sibling's own signature.
    pub fn signature(&self) -> Signature {
        let (mut signature, private, result) =
            (self.signature.clone(), private(), self.result_type());
        signature.ident = if self.owner.is_some() {
            super::sibling_name(&signature.ident)
        } else {
            format_ident!("declare_target")
        };
        (signature.constness, signature.abi) = (None, None);
        if !self.is_library {
            self.add_bounds(&mut signature);
        }
        let origin = &self.origin;
        signature.output = match self.owner {
            None if holds_impl(&result) => {
                parse_quote!(-> #private::Opaque<impl #private::Describe>)
            }
            _ => {
                parse_quote!(-> #private::Call<#result, impl #private::Describe, #private::#origin>)
            }
        };
        for (position, input) in signature.inputs.iter_mut().enumerate() {
            if let FnArg::Typed(typed) = input {
                *typed.pat = Pat::Verbatim(self.argument(position));
            }
        }
        if self.owner.is_some_and(|owner| owner.is_trait) {
            signature
                .generics
                .make_where_clause()
                .predicates
                .push(parse_quote!(Self: Sized));
        }
        signature
    }

    /// The impl of a trait may ask no more of its callers than the trait does.
    fn add_bounds(&self, signature: &mut Signature) {
        let owner = self.owner.unwrap_or_default();
        let is_in_impl_of_trait = owner.trait_path.is_some() && !owner.is_trait;
        let code = (self.body.filter(|_| !is_in_impl_of_trait)).to_token_stream();
        let mut bounds = match owner.definition.filter(|_| self.body.is_some()) {
            Some(definition) => Bounds::of_trait(definition),
            None => Bounds::of(owner.generics.filter(|_| !is_in_impl_of_trait)),
        };
        bounds.add_generics(&signature.generics, 0);
        let mut predicates = bounds.predicates(&code, true);
        if let (Some(body), None) = (self.body, owner.trait_path) {
            let function = held::Function {
                outer: owner.generics,
                self_type: owner.self_type,
                attributes: &[],
                signature: self.signature,
                body,
                is_declared: true,
            };
            let needs = function.needs();
            predicates.extend(needs.iter().filter_map(held::Need::predicate));
            held::add_to_parameters(&needs, signature);
        }
        if !predicates.is_empty() {
            signature
                .generics
                .make_where_clause()
                .predicates
                .extend(predicates);
        }
        (signature.inputs.iter_mut()).for_each(|input| bounds::add_to_parameter(input, &code));
    }

    /// The same sibling with no body, for a function that no device can run. A region that gets
    /// to it goes to the host.
    pub fn refusing(self, reason: &str) -> Self {
        let message = format!(
            "device code can't call `{}`: it {reason}",
            self.signature.ident
        );
        Self {
            body: None,
            description: Some(quote!(host_only(#message))),
            ..self
        }
    }

    pub fn expand(&self, visibility: &Visibility) -> Result<TokenStream> {
        if let Some(word) = self
            .signature
            .asyncness
            .map(|word| word.span)
            .or(self.signature.unsafety.map(|word| word.span))
        {
            return Err(Error::new(
                word,
                "device code is safe and synchronous: remove this, or the `#[declare_target]`",
            ));
        }
        let (signature, allow, imports) = (self.signature(), allow_all(), imports());
        let slots = (0..self.signature.inputs.len()).map(|position| {
            let (slot, argument) = (
                local(&format!("parameter_{position}")),
                self.argument(position),
            );
            quote!(let #slot = __omp::slot_of(&#argument);)
        });
        let describe =
            self.describer(|position| local(&format!("parameter_{position}")).into_token_stream())?;
        let call = match self.owner {
            _ if !holds_impl(&self.result_type()) => quote!(__omp::Call::new(#describe)),
            None => quote!(__omp::Opaque(#describe)),
            Some(owner) => {
                let original = self.call_of_original(owner);
                quote!(__omp::Call::like(#original, #describe))
            }
        };
        Ok(quote! {
            #[doc(hidden)]
            #[inline]
            #allow
            #visibility #signature { #imports #(#slots)* #call }
        })
    }

    /// Only a call of the original can give the sibling its `impl Trait` type.
    fn call_of_original(&self, owner: Owner<'_>) -> TokenStream {
        let name = &self.signature.ident;
        let path = owner
            .trait_path
            .map_or(quote!(Self::#name), |path| quote!(<Self as #path>::#name));
        let generics =
            self.signature
                .generics
                .params
                .iter()
                .filter_map(|parameter| match parameter {
                    GenericParam::Type(ty) => Some(&ty.ident),
                    GenericParam::Const(constant) => Some(&constant.ident),
                    GenericParam::Lifetime(_) => None,
                });
        let arguments = (0..self.signature.inputs.len()).map(|position| self.argument(position));
        quote!(#path::<#(#generics),*>(#(#arguments),*))
    }

    /// A method that compiles only if the type has the real one, with this signature.
    pub fn check_of_original(&self) -> TokenStream {
        let (mut signature, call) = (self.signature(), self.call_of_original(Owner::default()));
        (signature.ident, signature.output) = (
            format_ident!("__omp_real_{}", self.signature.ident),
            self.signature.output.clone(),
        );
        quote!(#signature { #call })
    }

    /// The closure that describes the function. `argument` gives a slot of each parameter's type.
    pub fn describer(&self, argument: impl Fn(usize) -> TokenStream) -> Result<TokenStream> {
        let table = local("table");
        let describe = match (self.body, &self.description) {
            (Some(body), _) if let Some(float) = self.unbounded_float() => {
                self.describe_each_float(body, &float, argument)?
            }
            (Some(body), _) => self.describe_body(body, argument)?,
            (None, Some(call)) => quote!(#table.#call),
            (None, None) if self.is_library => quote!(#table.builtin()),
            (None, None) => TokenStream::new(),
        };
        let describe = match self.owner {
            Some(Owner {
                is_trait: true,
                trait_path: Some(path),
                ..
            }) => {
                let name = path.to_token_stream().to_string();
                quote!(if <Self as #path>::declare_target() { #describe } else { #table.undeclared_impl::<Self>(#name) })
            }
            Some(Owner {
                hidden_by: Some(inherent),
                ..
            }) => quote!(#table.unless_hidden(#inherent()); #describe),
            _ if let Some(real) = &self.remote => {
                quote!(#table.unless_other(::core::any::type_name_of_val(&#real)); #describe)
            }
            _ => describe,
        };
        Ok(quote!(move |#table: &mut __omp::Table| { #describe }))
    }

    /// A parameter of a trait's impl that is a `Float`, which its siblings can't bound further.
    fn unbounded_float(&self) -> Option<Ident> {
        let owner = self
            .owner
            .filter(|own| own.trait_path.is_some() && !own.is_trait)?;
        Bounds::of(owner.generics).only_float()
    }

    /// Describes the body in a function that has the bounds, and calls that for `f32` or for `f64`.
    fn describe_each_float(
        &self,
        body: &Block,
        float: &Ident,
        argument: impl Fn(usize) -> TokenStream,
    ) -> Result<TokenStream> {
        let (owner, table) = (self.owner.unwrap_or_default(), local("table"));
        let mut own = owner.self_type.expect("it is in an impl").clone();
        if let Type::Path(path) = &mut own {
            for segment in &mut path.path.segments {
                if let PathArguments::AngleBracketed(arguments) = &mut segment.arguments {
                    arguments.colon2_token.get_or_insert_default();
                }
            }
        }
        let plain = |tokens: TokenStream| {
            bounds::without_self(tokens, &own, owner.trait_path, owner.associated_types)
        };
        let mut signature: Signature = syn::parse2(plain(self.signature.to_token_stream()))?;
        let (body, outer) = (
            syn::parse2(plain(body.to_token_stream()))?,
            owner.generics.expect("it has a float"),
        );
        let all = [outer, &signature.generics];
        let mut predicates = Bounds::of(all).predicates(&quote!(#body), true);
        predicates.extend(
            all.iter()
                .flat_map(|own| &own.where_clause)
                .flat_map(|own| own.predicates.clone()),
        );
        let mut parameters = Vec::from_iter(all.iter().flat_map(|own| own.params.clone()));
        parameters.sort_by_key(|own| !matches!(own, GenericParam::Lifetime(_)));
        let (mut slots, mut unnamed, mut given) = (Vec::new(), Vec::new(), Vec::new());
        for (position, input) in signature.inputs.iter_mut().enumerate() {
            bounds::add_to_parameter(input, &quote!(#body));
            let (FnArg::Receiver(syn::Receiver { ty, .. }) | FnArg::Typed(syn::PatType { ty, .. })) =
                input;
            let (ty, slot) = (
                if holds_impl(ty) {
                    Ok(ty)
                } else {
                    Err(plain(ty.to_token_stream()))
                },
                argument(position),
            );
            slots.push(match ty {
                Ok(ty) => {
                    unnamed.push(quote!(#slot: __omp::Slot<#ty>));
                    given.push(slot.clone());
                    slot
                }
                Err(ty) => quote!(__omp::slot::<#ty>()),
            });
        }
        let inner = Sibling::method(
            &signature,
            Some(&body),
            Owner {
                generics: None,
                ..owner
            },
        );
        let (describe, imports) = (
            inner.describe_body(&body, |position| slots[position].clone())?,
            imports(),
        );
        let calls = ["f32", "f64"].map(|name| {
            let number = format_ident!("{name}");
            let arguments = parameters.iter().filter_map(|own| match own {
                GenericParam::Type(own) if own.ident == *float => Some(&number),
                GenericParam::Type(syn::TypeParam { ident, .. }) | GenericParam::Const(syn::ConstParam { ident, .. }) => Some(ident),
                GenericParam::Lifetime(_) => None,
            });
            quote!(if __omp::is_same::<#float, #number>() { __omp_describe::<#(#arguments),*>(#table #(, #given)*) } else)
        });
        let refusal = format!(
            "a device has `{}` only where `{float}` is `f32` or `f64`",
            signature.ident
        );
        Ok(quote! {
            fn __omp_describe<#(#parameters),*>(#table: &mut __omp::Table #(, #unnamed)*) where #(#predicates),* { #imports #describe }
            #(#calls)* { #table.host_only(#refusal) }
        })
    }

    fn describe_body(
        &self,
        body: &Block,
        argument: impl Fn(usize) -> TokenStream,
    ) -> Result<TokenStream> {
        let (mut scopes, mut body, mut inputs) = (Scopes::default(), body.clone(), self.inputs());
        if !self.is_library {
            super::prepare_body(self.signature, &mut body, true)?;
        }
        let mut resolver = Resolver::of_function(&mut scopes, self.is_library);
        let own_type = self
            .owner
            .and_then(|owner| owner.self_type)
            .map(Known::of_type)
            .unwrap_or_default();
        for (position, (pattern, ty)) in inputs.iter_mut().enumerate() {
            let known = if position == 0 && self.signature.receiver().is_some() {
                own_type.clone()
            } else {
                Known::of_type(ty)
            };
            let is_self = position == 0 && self.signature.receiver().is_some();
            let written = self
                .owner
                .and_then(|own| own.self_type)
                .filter(|_| is_self)
                .unwrap_or(ty);
            resolver.bind_written(pattern, known, Some(written.clone()));
        }
        resolver.visit_block_mut(&mut body);
        let (names, captures) = (resolver.finish()?, HashMap::new());

        let mut translator = Translator::new(&names, &captures, self.is_library);
        translator.is_remote = self.origin.to_string() == "Remote";
        translator.inherits_overflow_checks =
            (self.owner).is_some_and(|owner| owner.inherits_overflow_checks);
        let parameters: Vec<(Pattern, TokenStream)> = (inputs.iter_mut().enumerate())
            .map(|(position, (pattern, ty))| {
                Ok((translator.typed_pattern(pattern, ty)?, argument(position)))
            })
            .collect::<Result<_>>()?;
        let value: Tree = translator.function_body(|translator| translator.block(&mut body))?;
        let name = &self.signature.ident;
        let Translation {
            slots,
            dead,
            ties,
            description,
        } = translator.finish(
            name_of(name),
            name.span(),
            self.receiver(),
            parameters,
            value,
        );

        let bindings = inputs.iter().enumerate().map(|(position, (pattern, _))| {
            let slot = argument(position);
            quote!(let #pattern = __omp::value_of(#slot);)
        });
        let own = |position: usize, span: Span| {
            let is_self = matches!(names.uses[position].original.clone().into_iter().next(), Some(TokenTree::Ident(ident)) if ident == "self");
            is_self
                .then(|| local("self").to_token_stream())
                .map(|ident| respanned(ident, span))
        };
        let body = names.restore(quote!(#(#bindings)* #body), &own);
        // An `if` would hide from a returned closure the signature that is expected of it.
        let body = if ties.is_empty() || holds_impl(&self.result_type()) {
            quote!(#ties #body)
        } else {
            quote!(if true { #body } else { #ties __omp::never() })
        };
        let copy = self.typed_closure(quote!(__omp::never(); #dead #body));
        Ok(quote!(#slots #copy; #description))
    }

    /// Each parameter's pattern and type, with `self` as a plain variable.
    fn inputs(&self) -> Vec<(Pat, Type)> {
        let input = |input: &FnArg| match input {
            FnArg::Typed(typed) => ((*typed.pat).clone(), (*typed.ty).clone()),
            FnArg::Receiver(own) => {
                let mutability = own.mutability.filter(|_| own.reference.is_none());
                let name = syn::PatIdent {
                    attrs: Vec::new(),
                    by_ref: None,
                    mutability,
                    ident: Ident::new("self", own.self_token.span),
                    subpat: None,
                };
                (Pat::Ident(name), parse_quote!(_))
            }
        };
        self.signature.inputs.iter().map(input).collect()
    }

    fn receiver(&self) -> Receiver {
        let own = self.signature.receiver().map(|own| &*own.ty);
        let is_reference = |ty: &&Type| matches!(ty, Type::Reference(_));
        match own
            .filter(is_reference)
            .or(self.owner.and_then(|owner| owner.self_type))
        {
            Some(Type::Reference(reference)) if reference.mutability.is_some() => Receiver::Mutable,
            Some(Type::Reference(_)) => Receiver::Shared,
            _ => Receiver::Value,
        }
    }

    /// A closure round the copy, whose result rustc infers just as it does the function's.
    fn typed_closure(&self, copy: TokenStream) -> TokenStream {
        let result = self.result_type();
        if !holds_impl(&result) {
            let slot = self.result_slot.iter();
            return quote!(let _ = || -> #result { #(if false { return __omp::value_of(#slot) })* #copy });
        }
        let bounds = match &result {
            Type::ImplTrait(opaque) => Vec::from_iter(&opaque.bounds),
            _ => Vec::new(),
        };
        let checked = bounds.into_iter().find_map(|bound| {
            let TypeParamBound::Trait(bound) = bound else {
                return None;
            };
            let last = bound.path.segments.last()?;
            match &last.arguments {
                PathArguments::AngleBracketed(arguments)
                    if let Some(GenericArgument::AssocType(item)) = arguments.args.first()
                        && item.ident == "Item" =>
                {
                    let item = &item.ty;
                    Some(quote!(__omp::yielding::<#item, _>(|| { #copy })))
                }
                PathArguments::Parenthesized(call) => {
                    let (name, inputs) = (&last.ident, call.inputs.iter());
                    let output = if let ReturnType::Type(_, ty) = &call.output {
                        quote!(#ty)
                    } else {
                        quote!(())
                    };
                    let parameters: Vec<_> = (0..call.inputs.len())
                        .map(|input| format_ident!("A{input}"))
                        .collect();
                    Some(quote!({
                        fn bound<#(#parameters,)* R, F: #name(#(#parameters),*) -> R>(_: F) {}
                        || bound::<#(#inputs,)* #output, _>({ #copy })
                    }))
                }
                _ => None,
            }
        });
        let closure = checked.unwrap_or_else(|| quote!(|| { #copy }));
        quote!(let _ = #closure)
    }
}

fn respanned(tokens: TokenStream, span: Span) -> TokenStream {
    let locate = |mut token: TokenTree| {
        token.set_span(token.span().located_at(span));
        token
    };
    tokens.into_iter().map(locate).collect()
}
