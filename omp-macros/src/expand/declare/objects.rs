//! What lets a region use `dyn Trait`. The runtime's `objects` says how a call gets to an impl.

use proc_macro2::{Ident, TokenStream};
use quote::{ToTokens, format_ident, quote};
use syn::{
    FnArg, GenericParam, ItemImpl, ItemTrait, Path, Signature, TraitItem, Type, TypeParamBound,
    Visibility, parse_quote,
};

use super::sibling::{Owner, Sibling};
use super::sibling_name;
use crate::expand::translate::allow_all;
use crate::parse::paths::private;
use crate::parse::syntax::{has_word, name_of};
use crate::parse::visitors::visit_mut::{self, VisitMut};
use crate::resolve::survey::{Kind, Marking, survey};

/// Supertraits that every object may have, and some that none may.
const HARMLESS: &[&str] = &["Send", "Sync", "Debug", "Display", "Any", "Unpin"];
const SIZED: &[&str] = &[
    "Sized",
    "Clone",
    "Copy",
    "Default",
    "PartialEq",
    "DeviceCopy",
];

fn supertraits(definition: &ItemTrait) -> impl Iterator<Item = (String, &Path)> {
    definition.supertraits.iter().filter_map(|own| match own {
        TypeParamBound::Trait(own) => Some((name_of(&own.path.segments.last()?.ident), &own.path)),
        _ => None,
    })
}

fn needs_size(generics: &syn::Generics) -> bool {
    let clause = generics.where_clause.to_token_stream().to_string();
    clause.contains("Self : Sized")
}

/// `Self::Item` becomes a parameter of the proxy.
struct Associated;

fn parameter_for(name: &Ident) -> Ident {
    format_ident!("__Omp{}", name_of(name))
}

impl VisitMut for Associated {
    fn visit_type_mut(&mut self, ty: &mut Type) {
        if let Type::Path(own) = ty
            && let [owner, name] = Vec::from_iter(&own.path.segments)[..]
            && owner.ident == "Self"
        {
            let parameter = parameter_for(&name.ident);
            *ty = parse_quote!(#parameter);
        }
        visit_mut::visit_type_mut(self, ty);
    }
}

/// The method's signature for the proxy, if rustc lets an object have it.
fn dispatched(signature: &Signature) -> Option<Signature> {
    let mut signature = signature.clone();
    Associated.visit_signature_mut(&mut signature);
    let others = signature.inputs.iter().filter_map(|input| match input {
        FnArg::Typed(typed) => Some(&typed.ty),
        FnArg::Receiver(_) => None,
    });
    let output = &signature.output;
    let types = quote!(#(#others)* #output);
    let is_lifetime = |own: &GenericParam| matches!(own, GenericParam::Lifetime(_));
    let is_allowed = signature.receiver().is_some()
        && signature.asyncness.is_none()
        && signature.generics.params.iter().all(is_lifetime)
        && !has_word(types, &|word| word == "impl" || word == "Self");
    is_allowed.then_some(signature)
}

/// Whether the source shows that `dyn` may be put before the trait, and that it can be.
fn is_object(definition: &ItemTrait) -> bool {
    let survey = survey();
    let is_used = survey.is_object(&name_of(&definition.ident));
    let is_exported = matches!(definition.vis, Visibility::Public(_)) && survey.is_library();
    let allows = |(name, _): (String, _)| match is_used {
        true => !SIZED.contains(&name.as_str()),
        false => HARMLESS.contains(&name.as_str()),
    };
    let is_allowed = |item: &TraitItem| match item {
        TraitItem::Fn(own) => needs_size(&own.sig.generics) || dispatched(&own.sig).is_some(),
        TraitItem::Type(own) => {
            own.generics.params.is_empty() && own.generics.where_clause.is_none()
        }
        _ => false,
    };
    (is_used || is_exported)
        && !has_word(definition.generics.to_token_stream(), &|word| {
            word == "Self"
        })
        && !has_word(
            definition.generics.where_clause.to_token_stream(),
            &|word| word == "Self",
        )
        && supertraits(definition).all(allows)
        && definition.items.iter().all(is_allowed)
}

/// The hidden items of a declared trait, and what goes beside it.
pub fn of_trait(definition: &ItemTrait, owner: Owner<'_>) -> (TokenStream, TokenStream) {
    let private = private();
    let (methods, beside) = match is_object(definition) {
        true => tables(definition, owner),
        false => (quote!(::core::option::Option::None), TokenStream::new()),
    };
    let allow = allow_all();
    let items = quote! {
        #[doc(hidden)]
        #[inline]
        #allow
        fn declare_target_impl() -> ::core::option::Option<#private::objects::Impl> where Self: Sized { #methods }

        #[doc(hidden)]
        #[inline]
        fn declare_target_object(&self) -> #private::data::Concrete { #private::objects::undeclared::<Self>() }
    };
    (items, beside)
}

/// The expression for an impl's methods, and the proxy with the impls for the object.
fn tables(definition: &ItemTrait, owner: Owner<'_>) -> (TokenStream, TokenStream) {
    let (private, allow, name) = (private(), allow_all(), &definition.ident);
    let path = owner.trait_path.expect("it is a trait");
    let is_declared = |(name, _): &(String, &Path)| {
        (survey().defined(name, Kind::Trait).iter()).any(|own| own.marking != Marking::None)
    };
    let parents = Vec::from_iter(supertraits(definition).filter(is_declared).map(|own| own.1));

    let (mut arms, mut siblings) = (Vec::new(), Vec::new());
    for item in &definition.items {
        let TraitItem::Fn(method) = item else {
            continue;
        };
        let by_reference =
            |own: &Signature| own.receiver().is_some_and(|own| own.reference.is_some());
        let Some(signature) = dispatched(&method.sig).filter(by_reference) else {
            continue;
        };
        let of_trait = Sibling::method(&method.sig, method.default.as_ref(), owner).signature();
        // The table can't call a sibling that has bounds besides `Self: Sized`.
        if needs_size(&method.sig.generics)
            || of_trait
                .generics
                .where_clause
                .iter()
                .any(|own| own.predicates.len() > 1)
        {
            continue;
        }
        let (text, sibling) = (name_of(&signature.ident), sibling_name(&signature.ident));
        let arguments = signature.inputs.iter().map(|_| quote!(#private::any()));
        let conditions = super::conditions(&method.attrs);
        arms.push(quote!(#conditions #text => {
            let slot = #private::slot();
            if false { #private::never(); #private::call(slot, <Self as #path>::#sibling(#(#arguments),*)); }
            ::core::option::Option::Some(#private::functions::described(slot))
        }));
        let mut own = Sibling::method(&signature, None, Owner::default());
        own.description = Some(quote!(routed::<__OmpRoute, Self>(#text)));
        siblings.extend(
            own.expand(&parse_quote!(pub))
                .map(|own| quote!(#conditions #own)),
        );
    }

    let mut generics = definition.generics.clone();
    let mut arguments = Vec::from_iter(generics.params.iter().map(|own| match own {
        GenericParam::Lifetime(own) => own.lifetime.to_token_stream(),
        GenericParam::Type(syn::TypeParam { ident, .. })
        | GenericParam::Const(syn::ConstParam { ident, .. }) => ident.to_token_stream(),
    }));
    let mut own_arguments = arguments.clone();
    for item in &definition.items {
        if let TraitItem::Type(syn::TraitItemType { ident, bounds, .. }) = item {
            let (parameter, mut bounds) = (parameter_for(ident), bounds.clone());
            (bounds.iter_mut()).for_each(|own| Associated.visit_type_param_bound_mut(own));
            generics.params.push(parse_quote!(#parameter: #bounds));
            arguments.push(quote!(#ident = #parameter));
            own_arguments.push(quote!(#ident = <Self as #path>::#ident));
        }
    }
    let methods = quote! {
        ::core::option::Option::Some(#private::objects::Impl::new::<dyn #name<#(#own_arguments),*>, Self>(|name| match name {
            #(#arms)*
            _ => ::core::option::Option::None #(.or_else(|| (<Self as #parents>::declare_target_impl()?.methods)(name)))*,
        }))
    };

    let (parameters, _, bounds) = generics.split_for_impl();
    let with = |parameter: GenericParam| {
        let mut all = generics.clone();
        all.params.push(parameter);
        all.split_for_impl().0.into_token_stream()
    };
    let with_route = with(parse_quote!(__OmpRoute: #private::routes::Route));
    let object = quote!(dyn #name<#(#arguments),*>);
    let proxy = quote!(__OmpProxy<#object + '_, __OmpRoute>);
    let deref = parents.first().map(|parent| {
        quote! {
            impl #with_route ::core::ops::Deref for #proxy #bounds {
                type Target = <dyn #parent as #private::routes::Routed>::Proxy<__OmpRoute>;

                fn deref(&self) -> &Self::Target { #private::never() }
            }
        }
    });
    let mut with_life = generics.clone();
    with_life.params.insert(0, parse_quote!('__omp));
    let mut with_pointer = with_life.clone();
    with_pointer.params.push(parse_quote!(__OmpPointer: #path));
    let mut with_both = with_life.clone();
    with_both.params.push(parse_quote!(__OmpRoute));
    let [with_life, with_pointer, with_both] =
        [&with_life, &with_pointer, &with_both].map(|own| own.split_for_impl().0);
    let pointers = [
        quote!(&Self::Object),
        quote!(&mut Self::Object),
        quote!(::std::boxed::Box<Self::Object>),
        quote!(::std::rc::Rc<Self::Object>),
        quote!(::std::sync::Arc<Self::Object>),
    ];
    let variants = [quote!(), quote!(+ Send), quote!(+ Sync), quote!(+ Send + Sync)].map(|more| {
        // A supertrait may ask for `'static`.
        let mut bounds = bounds.cloned().unwrap_or_else(|| parse_quote!(where));
        bounds.predicates.push(parse_quote!((#object #more + '__omp): #name<#(#arguments),*>));
        quote! {
            #private::objects::object! {
                [#with_life] [#object #more + '__omp] [#bounds] [__OmpProxy<#object + '__omp>] [<Self as #path>::declare_target_object]
            }

            impl #with_life #private::routes::Reaches<#object #more + '__omp> for #object #bounds {}
        }
    });
    let with_sized = with(parse_quote!(__OmpSized: #name<#(#arguments),*>));
    let beside = quote! {
        #allow
        const _: () = {
            pub struct __OmpProxy<T: ?Sized, Route = ()>(::core::marker::PhantomData<(Route, T)>);

            impl #with_route #proxy #bounds { #(#siblings)* }

            impl #parameters #private::routes::Routed for #object #bounds {
                type Proxy<__OmpRoute> = __OmpProxy<Self, __OmpRoute>;
            }

            impl #with_sized #private::routes::Reaches<__OmpSized> for #object #bounds {
                const IMPL: fn() -> ::core::option::Option<#private::objects::Impl> = <__OmpSized as #path>::declare_target_impl;
            }

            trait __OmpImplements<Object: ?Sized> {
                fn omp_implements(&self) -> bool { true }
            }

            impl #with_pointer __OmpImplements<#object + '__omp> for &#private::Slot<(__OmpPointer, ::core::marker::PhantomData<#object + '__omp>)> #bounds {}

            impl #with_both #private::objects::Proxy for __OmpProxy<#object + '__omp, __OmpRoute> #bounds {
                type Object = #object + 'static;

                fn has_rival() -> bool {
                    use #private::objects::{ImplementsNothing as _, probe};
                    #((&&probe::<#pointers, Self::Object>()).omp_implements())||*
                }
            }

            #deref
            #(#variants)*
        };
    };
    (methods, beside)
}

/// Whether the type of an impl surely has a size.
fn is_sized(ty: &Type, generics: &syn::Generics) -> bool {
    let bounds = &generics.where_clause;
    match ty {
        Type::Group(syn::TypeGroup { elem, .. }) | Type::Paren(syn::TypeParen { elem, .. }) => {
            is_sized(elem, generics)
        }
        Type::Path(own) if let Some(name) = own.path.get_ident() => {
            name != "str" && !quote!(#generics #bounds).to_string().contains("? Sized")
        }
        other => !matches!(other, Type::Slice(_) | Type::TraitObject(_)),
    }
}

/// The hidden item of a declared impl, and what goes beside it.
pub fn of_impl(block: &ItemImpl) -> Option<(TokenStream, TokenStream)> {
    let ((_, path, _), own, survey) = (block.trait_.as_ref()?, &block.self_ty, survey());
    let is_used = survey.is_object(&name_of(&path.segments.last()?.ident));
    ((is_used || survey.is_library()) && is_sized(own, &block.generics)).then_some(())?;
    let (private, allow) = (private(), allow_all());
    let item = quote! {
        #[inline]
        #allow
        fn declare_target_object(&self) -> #private::data::Concrete {
            use #private::data::OpaqueField as _;
            #private::objects::concrete::<Self>(<#private::data::Field<Self>>::OMP_FIELD, <Self as #path>::declare_target_impl())
        }
    };
    let is_concrete = is_used && block.generics.params.is_empty();
    let beside = is_concrete.then(|| quote! {
        #private::inventory::submit!(#private::objects::Registration(<#own as #path>::declare_target_impl));
    });
    Some((item, beside.unwrap_or_default()))
}
