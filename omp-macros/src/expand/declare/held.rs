//! Which generic types a function's device code holds values of, and so need a bound such as `DeviceValue`.
//!
//! Every caller must meet a bound, so a type gets one only where the syntax leads from device code to it.
//! If that misses one, rustc asks the user for the bound.

use std::collections::HashMap;

use proc_macro2::{Ident, TokenStream, TokenTree};
use quote::{ToTokens, format_ident, quote};
use syn::{
    Attribute, Block, Expr, FnArg, Generics, ReturnType, Signature, Stmt, Type, parse_quote,
};

use super::bounds::{self, Bounds};
use crate::parse::paths::private;
use crate::parse::syntax::{arguments_of, has_word, is_named, name_of, unwrapped};
use crate::parse::visitors::visit::{self, Visit};
use crate::parse::visitors::visit_mut::{self, VisitMut};
use crate::resolve::survey::{Definition, Kind, Marking, is_in_library, is_target_chain, survey};
use crate::resolve::type_flow::{self, Variables, keeps_elements, macro_arguments};

/// With these, device code makes an `Option` or a `Vec` of its elements, which takes their type.
const CONTAINING: &str = "Vec vec to_vec collect Some get get_mut get_unchecked get_unchecked_mut \
    first last split_first split_last find rfind reduce next peekable min_by max_by min_by_key \
    max_by_key then then_some";

#[derive(Clone, Copy)]
pub struct Function<'a> {
    /// The generics and the type of its `impl`.
    pub outer: Option<&'a Generics>,
    pub self_type: Option<&'a Type>,
    pub attributes: &'a [Attribute],
    pub signature: &'a Signature,
    pub body: &'a Block,
    /// Whether the bounds are for its sibling, as opposed to the regions in it.
    pub is_declared: bool,
}

/// A parameter, a type of one such as `K::Input`, or an `impl Trait`, with a bound that it lacks.
#[derive(Clone)]
pub struct Need {
    subject: Type,
    bound: &'static str,
}

/// How a value is held.
#[derive(Clone, Copy, Default)]
struct Hold {
    is_plain: bool,
    /// Whether the host's threads share it, and whether one may take it from another.
    is_shared: bool,
    is_sent: bool,
    /// Whether it is in something more than references.
    is_element: bool,
}

struct Finder<'a> {
    function: Function<'a>,
    bounds: Bounds,
    variables: Variables<'a>,
    needs: Vec<Need>,
    /// Inside a region: whether threads share its work.
    region: Option<bool>,
    /// Whether a declared function may put its values in an `Option` or a `Vec`.
    contains: bool,
    /// What each callee needs. One that is still being searched needs nothing.
    callees: &'a mut HashMap<(*const Definition, bool), Vec<(usize, Need)>>,
}

fn text(ty: &Type) -> String {
    ty.to_token_stream().to_string()
}

/// For a directive among these that makes device code: whether threads share its work.
fn region_of(attributes: &[Attribute]) -> Option<bool> {
    let names = ["target", "omp", "declare_target"];
    let mut all = attributes.iter();
    let own = all.find(|own| names.iter().any(|name| is_named(own, name)))?;
    let is_parallel = |word: &str| word.starts_with("parallel") || word == "teams";
    Some(is_named(own, "declare_target") || has_word(arguments_of(own), &is_parallel))
}

impl Finder<'_> {
    fn need(&mut self, subject: &Type, bound: &'static str) {
        let is_same = |own: &Need| own.bound == bound && text(&own.subject) == text(subject);
        if self.bounds.lacks(subject, bound) && !self.needs.iter().any(is_same) {
            let subject = subject.clone();
            self.needs.push(Need { subject, bound });
        }
    }

    /// The generic types that are part of a value of type `ty`.
    fn parts(&self, ty: &Type, hold: Hold) -> Vec<(Type, Hold)> {
        if self.variables.is_generic(ty) {
            return vec![(ty.clone(), hold)];
        }
        let (inner, is_plain) = self.variables.contents(ty);
        let is_reference = matches!(ty, Type::Reference(_) | Type::Paren(_) | Type::Group(_));
        let hold = Hold {
            is_plain: is_plain.unwrap_or(hold.is_plain),
            is_sent: match ty {
                Type::Reference(own) => own.mutability.is_some(),
                _ => hold.is_sent,
            },
            is_element: hold.is_element || !is_reference,
            ..hold
        };
        (inner.iter().flat_map(|own| self.parts(own, hold))).collect()
    }

    fn hold(&mut self, ty: &Type, hold: Hold) {
        for (subject, hold) in self.parts(ty, hold) {
            // Method lookup takes the bounds of a parameter, but not those of its own types.
            let is_associated =
                matches!(&subject, Type::Path(own) if own.path.get_ident().is_none());
            let bound = match () {
                () if hold.is_plain => "DeviceCopy",
                () if is_associated && !hold.is_element && self.region.is_some() => "Capturable",
                () => "DeviceValue",
            };
            self.need(&subject, bound);
            if hold.is_shared {
                self.need(&subject, "Sync");
            }
            if hold.is_shared && (hold.is_sent || !self.bounds.lacks(&subject, "Copy")) {
                self.need(&subject, "Send");
            }
        }
    }

    fn hold_value(&mut self, value: &Expr) {
        let hold = Hold {
            is_shared: self.region == Some(true),
            is_sent: self.variables.is_mutable(value),
            ..Hold::default()
        };
        for ty in self.variables.types_of(value) {
            self.hold(&ty, hold);
        }
    }

    /// A type that device code makes values of.
    fn hold_made(&mut self, ty: &Type) {
        for (subject, hold) in self.parts(ty, Hold::default()) {
            if hold.is_element && !matches!(ty, Type::Reference(_) | Type::ImplTrait(_)) {
                self.hold(&subject, hold);
            }
        }
    }

    /// The type that is expected of `value`, if that is a chain whose result comes from a device.
    fn hold_result(&mut self, ty: &Type, value: &Expr) {
        if matches!(unwrapped(value), Expr::MethodCall(own) if own.method == "collect")
            && is_target_chain(value)
        {
            let hold = Hold {
                is_plain: true,
                ..Hold::default()
            };
            self.hold(ty, hold);
        }
    }

    /// The variables and fields that a data directive names.
    fn hold_mapped(&mut self, clauses: TokenStream) {
        let mut place = TokenStream::new();
        for token in clauses.into_iter().chain(quote!(,)) {
            match token {
                TokenTree::Punct(dot) if dot.as_char() == '.' => place.extend([dot]),
                TokenTree::Ident(_) | TokenTree::Literal(_) => place.extend([token]),
                other => {
                    if let Ok(place) = syn::parse2(std::mem::take(&mut place)) {
                        self.hold_value(&place);
                    }
                    if let TokenTree::Group(group) = other {
                        self.hold_mapped(group.stream());
                    }
                }
            }
        }
    }

    fn in_region(&mut self, is_shared: bool, visit: impl FnOnce(&mut Self)) {
        let outer = self.region.replace(is_shared || self.region == Some(true));
        visit(self);
        self.region = outer;
    }

    fn scoped(&mut self, visit: impl FnOnce(&mut Self)) {
        let depth = self.variables.depth();
        visit(self);
        self.variables.truncate(depth);
    }

    /// What a region runs over. The host works out its ranges, and whatever else gives it its data.
    fn visit_source(&mut self, source: &Expr) {
        let is_closure = |own: &Expr| matches!(unwrapped(own), Expr::Closure(_));
        match unwrapped(source) {
            Expr::Closure(_) => self.visit_expr(source),
            Expr::MethodCall(call)
                if keeps_elements(&call.method)
                    || call.args.iter().any(is_closure)
                    || is_target_chain(source) =>
            {
                self.visit_source(&call.receiver);
                call.args.iter().for_each(|own| self.visit_source(own));
                for ty in type_flow::turbofish(call) {
                    self.hold_result(ty, source);
                }
            }
            Expr::Macro(own) => {
                (macro_arguments(&own.mac).iter()).for_each(|own| self.visit_source(own))
            }
            _ => self.hold_value(source),
        }
    }

    /// What a function of the source needs of each of its parameters' types.
    fn needs_of(&mut self, callee: &Definition, is_declared: bool) -> Vec<(usize, Need)> {
        let key = (std::ptr::from_ref(callee), is_declared);
        if let Some(known) = self.callees.get(&key) {
            return known.clone();
        }
        self.callees.insert(key, Vec::new());
        let Ok(item) = syn::parse_str::<syn::ItemFn>(&callee.source) else {
            return Vec::new();
        };
        let block = syn::parse_str::<syn::ItemImpl>(&callee.text).ok();
        let function = Function {
            outer: block.as_ref().map(|own| &own.generics),
            self_type: block.as_ref().map(|own| &*own.self_ty),
            attributes: &item.attrs,
            signature: &item.sig,
            body: &item.block,
            is_declared,
        };
        let (finder, mut found) = (function.search(self.callees), Vec::new());
        for (position, input) in item.sig.inputs.iter().enumerate() {
            let parts = finder.parts(type_of(input), Hold::default());
            let is_part =
                |need: &&Need| parts.iter().any(|own| text(&own.0) == text(&need.subject));
            let needs = finder.needs.iter().filter(is_part);
            found.extend(needs.map(|need| (position, need.clone())));
        }
        self.callees.insert(key, found.clone());
        found
    }

    /// Whether a call may mean this function. `path` is that of the callee, unless it is a method.
    fn may_call(&self, callee: &Definition, path: Option<&syn::Path>, arguments: &[&Expr]) -> bool {
        let is_owner = |word: &str| callee.owner.as_deref() == Some(word);
        let is_own_impl = || has_word(self.function.self_type.to_token_stream(), &is_owner);
        let names_owner = |tokens| {
            has_word(tokens, &|word| {
                is_owner(word) || (word == "Self" && is_own_impl())
            })
        };
        match path.map(|own| own.segments.iter().nth_back(1)) {
            Some(Some(parent)) if callee.owner.is_some() => {
                names_owner(parent.ident.to_token_stream())
            }
            Some(_) => callee.owner.is_none(),
            None => {
                let types = self.variables.types_of(arguments[0]);
                callee.kind == Kind::Method
                    && (names_owner(quote!(#(#types)*))
                        || is_in_library(&callee.name) != Some(true))
            }
        }
    }

    /// Gives the arguments' types the bounds that the callee gets.
    fn visit_call(&mut self, name: &Ident, path: Option<&syn::Path>, arguments: &[&Expr]) {
        let (survey, name) = (survey(), name_of(name));
        let is_declared = self.function.is_declared;
        for callee in survey.functions(&name) {
            let gets_bounds = match is_declared {
                true => callee.marking != Marking::None && callee.of_trait.is_none(),
                false => callee.marking != Marking::Own,
            };
            if callee.source.is_empty() || !gets_bounds || !self.may_call(callee, path, arguments) {
                continue;
            }
            for (position, need) in self.needs_of(callee, is_declared) {
                let given = arguments.get(position).into_iter();
                let types = Vec::from_iter(given.flat_map(|own| self.variables.types_of(own)));
                // A call on a bare parameter means the trait's method, and not that of an impl.
                let is_of_impl = position == 0 && callee.kind == Kind::Method;
                let parts = types
                    .iter()
                    .flat_map(|own| self.parts(own, Hold::default()));
                let mut parts = Vec::from_iter(parts.filter(|own| own.1.is_element || !is_of_impl));
                let is_namesake = |own: &(Type, Hold)| text(&own.0) == text(&need.subject);
                if parts.iter().any(is_namesake) {
                    parts.retain(is_namesake);
                }
                self.contains |= types.is_empty();
                parts.iter().for_each(|own| self.need(&own.0, need.bound));
            }
        }
    }
}

fn type_of(input: &FnArg) -> &Type {
    let (FnArg::Receiver(syn::Receiver { ty, .. }) | FnArg::Typed(syn::PatType { ty, .. })) = input;
    ty
}

impl Visit for Finder<'_> {
    fn visit_expr(&mut self, expr: &Expr) {
        match expr {
            Expr::Path(_) | Expr::Field(_)
                if self.region.is_some() && type_flow::is_place(expr) =>
            {
                self.hold_value(expr);
            }
            Expr::ForLoop(own) => {
                own.attrs.iter().for_each(|own| self.visit_attribute(own));
                let visit_body = |this: &mut Self| {
                    this.scoped(|this| {
                        this.variables.bind_to(&own.pat, Some(&own.expr));
                        this.visit_block(&own.body);
                    });
                };
                match region_of(&own.attrs).filter(|_| !self.function.is_declared) {
                    Some(is_shared) => self.in_region(is_shared, |this| {
                        this.visit_source(&own.expr);
                        visit_body(this);
                    }),
                    None => {
                        self.visit_expr(&own.expr);
                        visit_body(self);
                    }
                }
            }
            Expr::Block(syn::ExprBlock { attrs, .. })
            | Expr::Closure(syn::ExprClosure { attrs, .. })
                if let Some(is_shared) =
                    region_of(attrs).filter(|_| !self.function.is_declared) =>
            {
                self.in_region(is_shared, |this| visit::visit_expr(this, expr));
            }
            _ if is_target_chain(expr) => self.in_region(true, |this| this.visit_source(expr)),
            Expr::MethodCall(call) if self.region.is_none() => {
                let arguments = [&*call.receiver].into_iter().chain(&call.args);
                self.visit_call(&call.method, None, &Vec::from_iter(arguments));
                visit::visit_expr(self, expr);
            }
            Expr::Call(call)
                if let (Expr::Path(path), None) = (&*call.func, self.region)
                    && let Some(last) = path.path.segments.last() =>
            {
                self.visit_call(&last.ident, Some(&path.path), &Vec::from_iter(&call.args));
                visit::visit_expr(self, expr);
            }
            _ => visit::visit_expr(self, expr),
        }
    }

    fn visit_expr_closure(&mut self, closure: &syn::ExprClosure) {
        self.scoped(|this| {
            (closure.inputs.iter()).for_each(|own| this.variables.bind_to(own, None));
            this.visit_expr(&closure.body);
        });
    }

    fn visit_block(&mut self, block: &Block) {
        self.scoped(|this| visit::visit_block(this, block));
    }

    fn visit_local(&mut self, local: &syn::Local) {
        let value = local.init.as_ref().map(|own| &*own.expr);
        match region_of(&local.attrs).filter(|_| !self.function.is_declared) {
            Some(is_shared) => self.in_region(is_shared, |this| visit::visit_local(this, local)),
            None => visit::visit_local(self, local),
        }
        if let syn::Pat::Type(typed) = &local.pat {
            value.inspect(|value| self.hold_result(&typed.ty, value));
            if self.region.is_some() || self.function.is_declared {
                self.hold_made(&typed.ty);
            }
        }
        self.variables.bind_to(&local.pat, value);
    }

    fn visit_attribute(&mut self, attribute: &Attribute) {
        if is_named(attribute, "target_data") {
            self.hold_mapped(arguments_of(attribute));
        }
    }

    fn visit_macro(&mut self, call: &syn::Macro) {
        match call.path.segments.last() {
            Some(last) if last.ident == "target_update" => self.hold_mapped(call.tokens.clone()),
            _ => (macro_arguments(call).iter()).for_each(|own| self.visit_expr(own)),
        }
    }

    fn visit_item(&mut self, _: &syn::Item) {}
}

impl<'a> Function<'a> {
    fn search(
        self,
        callees: &'a mut HashMap<(*const Definition, bool), Vec<(usize, Need)>>,
    ) -> Finder<'a> {
        let generics = Vec::from_iter(self.outer.into_iter().chain([&self.signature.generics]));
        let mut finder = Finder {
            function: self,
            bounds: Bounds::of(generics.iter().copied()),
            variables: Variables::new(&generics, self.self_type, self.signature),
            needs: Vec::new(),
            region: None,
            contains: false,
            callees,
        };
        match (region_of(self.attributes), self.body.stmts.last()) {
            (Some(is_shared), last) if !self.is_declared => {
                finder.in_region(is_shared, |finder| match last {
                    Some(Stmt::Expr(Expr::ForLoop(own), _)) if self.body.stmts.len() == 1 => {
                        finder.visit_source(&own.expr);
                        finder.variables.bind_to(&own.pat, None);
                        finder.visit_block(&own.body);
                    }
                    _ => finder.visit_block(self.body),
                });
            }
            _ => finder.visit_block(self.body),
        }
        if let ReturnType::Type(_, ty) = &self.signature.output {
            match self.body.stmts.last() {
                _ if self.is_declared => finder.hold_made(ty),
                Some(Stmt::Expr(value, None)) => finder.hold_result(ty, value),
                _ => {}
            }
        }
        let is_containing = |word: &str| CONTAINING.split(' ').any(|own| own == word);
        if self.is_declared {
            let contains = finder.contains || has_word(self.body.to_token_stream(), &is_containing);
            let compares = has_word(self.body.to_token_stream(), &|word| {
                word == "min" || word == "max"
            });
            for input in &self.signature.inputs {
                for (subject, hold) in finder.parts(type_of(input), Hold::default()) {
                    let is_ordered = !finder.bounds.lacks(&subject, "Ord");
                    // The impl of a trait may pass on a value that has only that trait.
                    if (contains && !finder.bounds.has_own_trait(&subject))
                        || (compares && is_ordered && hold.is_element)
                    {
                        finder.hold(&subject, hold);
                    }
                }
            }
        }
        finder
    }

    pub fn needs(self) -> Vec<Need> {
        let has_types = |own: &Generics| own.type_params().next().is_some();
        match self.outer.is_some_and(has_types) || super::sibling::is_generic(self.signature) {
            true => self.search(&mut HashMap::new()).needs,
            false => Vec::new(),
        }
    }
}

impl Need {
    fn path(&self) -> syn::TypeParamBound {
        let (private, name) = (private(), format_ident!("{}", self.bound));
        match self.bound {
            "Send" | "Sync" => parse_quote!(::core::marker::#name),
            _ => parse_quote!(#private::data::#name),
        }
    }

    /// `None` for an `impl Trait`, which has no name.
    pub fn predicate(&self) -> Option<syn::WherePredicate> {
        let (subject, bound) = (&self.subject, self.path());
        (!matches!(subject, Type::ImplTrait(_))).then(|| parse_quote!(#subject: #bound))
    }
}

/// Gives each `impl Trait` among the parameters what it needs.
pub fn add_to_parameters(needs: &[Need], signature: &mut Signature) {
    struct Adder<'a>(&'a [Need]);
    impl VisitMut for Adder<'_> {
        fn visit_type_mut(&mut self, ty: &mut Type) {
            let written = text(ty);
            if let Type::ImplTrait(own) = ty {
                let needs = self.0.iter().filter(|need| text(&need.subject) == written);
                own.bounds.extend(needs.map(Need::path));
            }
            visit_mut::visit_type_mut(self, ty);
            bounds::parenthesise(ty);
        }
    }
    if needs.iter().any(|own| own.predicate().is_none()) {
        (signature.inputs.iter_mut()).for_each(|own| Adder(needs).visit_fn_arg_mut(own));
    }
}
