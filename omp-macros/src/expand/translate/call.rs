//! Paths and calls.
//!
//! Every function that device code can call has a sibling with the same signature, whose result's
//! type describes the function. The copy calls the sibling, so rustc picks it just as it picks the
//! function itself.

use omp_syntax::{Callee, Expr as Tree, Slot};
use proc_macro2::{Ident, Span, TokenStream};
use quote::{ToTokens, quote_spanned};
use syn::punctuated::Punctuated;
use syn::{Error, Expr, ExprPath, Lit, PathArguments, Result, Token};

use super::lookup::OPERATOR_METHODS;
use super::slots::Holds;
use super::{Translator, foreign, insulate, wrap};
use crate::expand::declare::sibling_name;
use crate::parse::syntax::{
    initialises_static, name_of, operator_named, position, start_of, unwrapped, unwrapped_mut,
};
use crate::resolve::known::{FLOAT_BUILTINS, Known, primitive_named};
use crate::resolve::std_macros::NO_ALLOCATION;
use crate::resolve::survey::cases::{self, Value};
use crate::resolve::survey::{self, ANY_TYPE, Mention, Role};

/// Functions of no arguments that `std` and `num_traits` have for constants.
const CONSTANT_FUNCTIONS: &[&str] = &[
    "default",
    "zero",
    "one",
    "i",
    "epsilon",
    "infinity",
    "neg_infinity",
    "nan",
    "neg_zero",
    "min_value",
    "max_value",
    "min_positive_value",
];
/// The traits that have those. They have no siblings.
const CONSTANT_TRAITS: &[&str] = &["Default", "Zero", "One", "Bounded", "Float", "FloatConst"];
/// The free functions of `std` that the device library has.
const STD_FUNCTIONS: &[&str] = &[
    "min",
    "max",
    "swap",
    "replace",
    "from_fn",
    "zip",
    "identity",
    "drop",
    "take",
    "once",
    "repeat",
    "repeat_n",
    "repeat_with",
    "successors",
    "size_of",
    "align_of",
];
const ALLOCATING_TYPES: &[&str] = &[
    "VecDeque",
    "Box",
    "String",
    "Rc",
    "Arc",
    "HashMap",
    "HashSet",
    "BTreeMap",
    "BTreeSet",
    "BinaryHeap",
    "Mapped",
];
const RESIZING_METHODS: &[&str] = &[
    "push",
    "pop",
    "insert",
    "remove",
    "extend",
    "extend_from_slice",
    "resize",
    "truncate",
    "clear",
];
/// The most arguments of a function that the runtime can tie to its sibling.
pub const MAX_TIED_ARITY: usize = 20;

fn last_ident(path: &ExprPath) -> &Ident {
    &path
        .path
        .segments
        .last()
        .expect("a path has a segment")
        .ident
}

fn parent_is(path: &ExprPath, test: impl FnOnce(&str) -> bool) -> bool {
    let parent = path.path.segments.iter().nth_back(1);
    parent.is_some_and(|parent| test(&parent.ident.to_string()))
}

/// Whether the path is `Type::function`.
fn is_associated(path: &ExprPath) -> bool {
    let is_type = |ident: &Ident| {
        let name = ident.to_string();
        primitive_named(&name).is_some()
            || ["bool", "char", "f16", "bf16"].contains(&name.as_str())
            || cases::is_type(ident)
    };
    path.qself.is_some()
        || path
            .path
            .segments
            .iter()
            .nth_back(1)
            .is_some_and(|parent| is_type(&parent.ident))
}

/// Whether it is `f32::sqrt` or its like, which no trait can replace, and so needs no witness.
fn is_float_builtin(path: &ExprPath) -> bool {
    matches!(Vec::from_iter(&path.path.segments)[..], [float, name]
        if (float.ident == "f32" || float.ident == "f64") && FLOAT_BUILTINS.iter().any(|builtin| name.ident == builtin))
}

/// Whether the method has the name of a number's, and so is no link in a long chain of calls.
fn ends_chain(call: &Expr) -> bool {
    let Expr::MethodCall(call) = call else {
        return false;
    };
    let name = call.method.to_string();
    let name = name.trim_start_matches("declare_target_");
    FLOAT_BUILTINS.contains(&name)
        || ["wrapping_", "saturating_", "checked_", "rotate_"]
            .iter()
            .any(|family| name.starts_with(family))
}

/// Whether a float's expression gives the number itself, and no reference to it.
fn is_value(float: &Expr) -> bool {
    matches!(
        unwrapped(float),
        Expr::Binary(_) | Expr::Cast(_) | Expr::Lit(_) | Expr::MethodCall(_)
    )
}

/// The function's sibling. `fallback` stands in if a free function has none.
fn sibling(path: &ExprPath, fallback: &TokenStream) -> TokenStream {
    let mut path = path.clone();
    let is_associated = is_associated(&path);
    if let [number, method] = Vec::from_iter(&path.path.segments)[..]
        && primitive_named(&number.ident.to_string()).is_some()
        && OPERATOR_METHODS.iter().any(|name| method.ident == name)
    {
        let sibling = sibling_name(&method.ident);
        return quote_spanned!(sibling.span()=> <#number as __omp::library::GenericNumberMethods<_>>::#sibling);
    }
    if parent_is(&path, |parent| parent == "Float")
        && survey::survey()
            .defined("Float", survey::Kind::Trait)
            .is_empty()
    {
        let sibling = sibling_name(last_ident(&path));
        return quote_spanned!(sibling.span()=> __omp::library::bounds::FloatMethods::#sibling);
    }
    let last = path.path.segments.last_mut().expect("a path has a segment");
    let span = last.ident.span();
    if is_associated {
        last.ident = sibling_name(&last.ident);
        return quote_spanned!(span=> #path);
    }
    // The user's description of another crate's function is in scope by its bare name.
    if survey::survey().is_remote(&name_of(&last.ident)) {
        let syn::PathSegment { ident, arguments } = last;
        return quote_spanned!(span=> #ident::declare_target #arguments);
    }
    // Importing a declared function also imports the type of the same name, which hides the fallback.
    let arguments = std::mem::replace(&mut last.arguments, PathArguments::None);
    quote_spanned!(span=> ({
        use #fallback as __OmpCallee;
        {
            use #path as __OmpCallee;
            __OmpCallee::declare_target #arguments
        }
    }))
}

fn allocation() -> String {
    format!("{NO_ALLOCATION}; if this is a function of your own, give it another name")
}

/// Where the source shows that a call has no sibling, the error can be in the user's own words.
fn require_declared(role: Role, name: &Ident, qualifier: Option<String>) -> Result<()> {
    let call = Mention {
        role,
        name: name_of(name),
        qualifier,
        line: 0,
    };
    survey::unavailable(&call).map_or(Ok(()), |problem| Err(Error::new(name.span(), problem)))
}

fn takes_closure(arguments: &[Tree]) -> bool {
    (arguments.iter()).any(|argument| matches!(argument, Tree::Closure(_)))
}

impl Translator<'_> {
    /// A path that is no variable.
    pub(super) fn path(&mut self, expr: &mut Expr) -> Result<Tree> {
        let Expr::Path(path) = expr else {
            unreachable!()
        };
        let (last, span) = (last_ident(path).clone(), last_ident(path).span());
        let name = name_of(&last);
        if name == "None" {
            // Its type may hold references, so it can't be made on the host.
            let mention = (path.path.clone(), None);
            let (ty, variant) = self.constructed(expr, &mention);
            return Ok(Tree::Construct {
                ty,
                variant,
                fields: Vec::new(),
                rest: None,
            });
        }
        Ok(match cases::value_of(&path.path) == Value::Data {
            true if name.contains(char::is_lowercase) => self.constant(expr, span),
            true => self.named_constant(expr, span),
            false
                if path.qself.is_none()
                    && path
                        .path
                        .get_ident()
                        .is_some_and(|own| !cases::is_function(own)) =>
            {
                self.constant(expr, span)
            }
            false => self.function_item(expr),
        })
    }

    /// An argument, where a bare name that no variable has is a function.
    pub(super) fn argument(&mut self, argument: &mut Expr) -> Result<Tree> {
        if let Some(chain) = self.captured_chain(argument) {
            return Ok(self.whole_use(argument, &chain, true));
        }
        let is_variable = self.names.find(argument).is_some();
        match unwrapped_mut(argument) {
            Expr::Path(path) if !is_variable && cases::value_of(&path.path) == Value::Function => {
                Ok(self.function_item(unwrapped_mut(argument)))
            }
            _ => self.expr(argument),
        }
    }

    fn arguments(&mut self, arguments: &mut Punctuated<Expr, Token![,]>) -> Result<Vec<Tree>> {
        arguments
            .iter_mut()
            .map(|argument| self.argument(argument))
            .collect()
    }

    /// A function that is not called here. Its witness must see it before it is coerced to a pointer.
    fn function_item(&mut self, expr: &mut Expr) -> Tree {
        let (span, tree) = (start_of(expr), self.function_value(expr));
        insulate(expr, span);
        tree
    }

    fn function_value(&mut self, expr: &mut Expr) -> Tree {
        let Expr::Path(path) = expr else {
            unreachable!()
        };
        let (last, span) = (last_ident(path), last_ident(path).span());
        let name = name_of(last);
        if is_float_builtin(path) {
            let segments = &path.path.segments;
            self.require_same(
                &path.path,
                quote_spanned!(span=> ::core::primitive::#segments),
            );
            return Tree::Function(Callee {
                name,
                witness: None,
            });
        }
        let fallback = match STD_FUNCTIONS.contains(&name.as_str()) {
            true if name == "from_fn" && parent_is(path, |parent| parent == "iter") => {
                quote_spanned!(span=> __omp::library::functions::iter::#last)
            }
            true => quote_spanned!(span=> __omp::library::functions::#last),
            false if foreign::has_function(&name) => {
                quote_spanned!(span=> __omp::library::foreign::#last)
            }
            false => quote_spanned!(span=> __omp::Undeclared),
        };
        self.add_stand_in(path);
        let sibling = sibling(path, &fallback);
        self.tied_function(expr, name, &sibling, span)
    }

    fn add_stand_in(&mut self, path: &ExprPath) {
        if is_associated(path) {
            self.stand_ins.add_sibling(last_ident(path));
        }
    }

    fn tied_function(
        &mut self,
        path: &mut Expr,
        name: String,
        sibling: &TokenStream,
        span: Span,
    ) -> Tree {
        let (slot, ident) = self.slots.push(span, Holds::Function);
        *path = Expr::Verbatim(quote_spanned!(span=> __omp::function(#ident, #path, #sibling)));
        Tree::Function(Callee {
            name,
            witness: Some(slot),
        })
    }

    /// The callee of `T::zero()` or its like. One of the user's has a sibling as any other does.
    fn constant_function(&mut self, callee: &mut Expr, path: &ExprPath) -> Tree {
        let (last, span) = (last_ident(path), last_ident(path).span());
        if !parent_is(path, |parent| CONSTANT_TRAITS.contains(&parent)) {
            self.stand_ins.add_constant(last);
            return self.function_value(callee);
        }
        let maker = Ident::new(
            if last == "default" {
                "by_type"
            } else {
                "by_host"
            },
            span,
        );
        self.tied_function(
            callee,
            name_of(last),
            &quote_spanned!(span=> __omp::#maker),
            span,
        )
    }

    /// `Add::add(left, right)` is `left + right`.
    fn operator_call(&mut self, expr: &mut Expr, path: &ExprPath, op: syn::BinOp) -> Result<Tree> {
        let Expr::Call(call) = expr else {
            unreachable!()
        };
        let (mut bare, span) = (path.path.clone(), last_ident(path).span());
        (bare.segments.iter_mut()).for_each(|segment| segment.arguments = PathArguments::None);
        let [name, method] = [1, 0].map(|back| bare.segments.iter().nth_back(back));
        let standard = quote_spanned!(span=> <::core::primitive::u8 as ::core::ops::#name<::core::primitive::u8>>::#method);
        self.require_same(&bare, standard);
        let (left, right) = (&call.args[0], &call.args[1]);
        *expr = syn::parse_quote_spanned!(span=> ((#left) #op (#right)));
        self.expr(expr)
    }

    /// Whether the copy can call the function itself. The library's own have only their siblings.
    fn is_tied(&self, path: &ExprPath, arity: usize) -> bool {
        let is_std =
            !is_associated(path) && STD_FUNCTIONS.iter().any(|name| last_ident(path) == name);
        is_float_builtin(path) || ((is_std || !self.is_library) && arity <= MAX_TIED_ARITY)
    }

    /// A closure's parameters may get their types from the result that is expected, as in `fold`.
    fn witness_call(&mut self, call: &mut Expr, arguments: &[Tree], span: Span) -> (Slot, Ident) {
        let takes_closure = takes_closure(arguments);
        if !takes_closure && self.assigns_slots() && ends_chain(call) {
            let (slot, ident) = self.slots.push(span, Holds::Value("Called".to_owned()));
            *call = Expr::Verbatim(quote_spanned!(span=> ({ #ident = #call; #ident.0 })));
            return (slot, ident);
        }
        let (slot, ident) = self.slots.push(span, Holds::Function);
        wrap("call", &ident, call, span);
        if !takes_closure {
            insulate(call, span);
        }
        (slot, ident)
    }

    pub(super) fn call(&mut self, expr: &mut Expr) -> Result<Tree> {
        let Expr::Call(call) = expr else {
            unreachable!()
        };
        let at = position(start_of(&call.func));
        let path = match (self.names.find(&call.func), unwrapped(&call.func)) {
            (None, Expr::Path(path)) => path.clone(),
            _ => {
                return Ok(Tree::Call {
                    callee: self.boxed(&mut call.func)?,
                    arguments: self.arguments(&mut call.args)?,
                    at,
                });
            }
        };
        let (name, span) = (name_of(last_ident(&path)), last_ident(&path).span());
        let is_constructor = matches!(
            name.as_str(),
            "new" | "with_capacity" | "from" | "from_iter"
        );
        if is_constructor && parent_is(&path, |parent| ALLOCATING_TYPES.contains(&parent)) {
            return Err(Error::new_spanned(&path, allocation()));
        }
        if let Some(op) = operator_named(&path.path).filter(|_| call.args.len() == 2) {
            return self.operator_call(expr, &path, op);
        }
        // `num_traits` has constants such as `T::PI()`.
        let is_constant = call.args.is_empty()
            && is_associated(&path)
            && (CONSTANT_FUNCTIONS.contains(&name.as_str()) || !name.contains(char::is_lowercase));
        if is_constant && self.is_library && name != "default" {
            return Ok(self.constant(expr, span));
        }
        if is_constant {
            return Ok(Tree::Call {
                callee: Box::new(self.constant_function(unwrapped_mut(&mut call.func), &path)),
                arguments: Vec::new(),
                at,
            });
        }
        let arguments = self.arguments(&mut call.args)?;
        if cases::value_of(&path.path) == Value::Data {
            // As a struct literal, it can't be a function that happens to have a capital.
            let (positions, values) =
                ((0..call.args.len()).map(syn::Index::from), call.args.iter());
            *expr = Expr::Verbatim(quote_spanned!(span=> #path { #(#positions: #values),* }));
            let (ty, variant) = self.constructed(expr, &(path.path, Some(arguments.len())));
            let fields = (0..)
                .map(|position: usize| position.to_string())
                .zip(arguments)
                .collect();
            return Ok(Tree::Construct {
                ty,
                variant,
                fields,
                rest: None,
            });
        }
        let parent = path
            .path
            .segments
            .iter()
            .nth_back(1)
            .map(|own| name_of(&own.ident));
        let is_open = path.qself.is_some()
            || parent
                .as_ref()
                .is_some_and(|own| own == "Self" || own.len() == 1);
        require_declared(
            Role::Call,
            last_ident(&path),
            if is_open {
                Some(ANY_TYPE.to_owned())
            } else {
                parent
            },
        )?;
        let callee =
            if is_associated(&path) && call.args.len() == 1 && (name == "from" || name == "into") {
                let (slot, ident) = self.slots.push(span, Holds::Function);
                wrap("convert_from", &ident, &mut call.args[0], span);
                if !self.is_library {
                    let confirmation = self.confirmation(span);
                    *call.func = Expr::Verbatim(
                        quote_spanned!(span=> __omp::optional::conversion(#confirmation, #path)),
                    );
                }
                wrap("convert_into", &ident, expr, span);
                Tree::Function(Callee {
                    name,
                    witness: Some(slot),
                })
            } else if self.is_tied(&path, call.args.len()) {
                // The copy calls the function itself, so a wrong argument gives the same error twice, and rustc prints it once.
                self.function_value(unwrapped_mut(&mut call.func))
            } else {
                self.add_stand_in(&path);
                *call.func =
                    Expr::Verbatim(sibling(&path, &quote_spanned!(span=> __omp::Undeclared)));
                Tree::Function(Callee {
                    name,
                    witness: Some(self.witness_call(expr, &arguments, span).0),
                })
            };
        Ok(Tree::Call {
            callee: Box::new(callee),
            arguments,
            at,
        })
    }

    pub(super) fn method_call(&mut self, expr: &mut Expr) -> Result<Tree> {
        if initialises_static(expr) {
            return Ok(self.constant(expr, start_of(expr)));
        }
        let Expr::MethodCall(call) = expr else {
            unreachable!()
        };
        let (method, known) = (call.method.clone(), self.names.known(&call.receiver));
        let (name, span) = (name_of(&method), method.span());
        if name == "to_string" {
            return Err(Error::new(span, allocation()));
        }
        if known.may_be_sequence()
            && RESIZING_METHODS.contains(&name.as_str())
            && (self.names.find(&call.receiver)).is_some_and(|own| self.is_shared_capture(own))
        {
            let message = "a region can't change the length of a `Vec` from outside it: give it its length first and assign its elements, use `collect`, or make it `private`";
            return Err(Error::new(span, message));
        }
        let written = self
            .names
            .written_name(&call.receiver)
            .filter(|_| !self.is_library);
        let is_builtin = known == Known::Float && FLOAT_BUILTINS.contains(&name.as_str());
        let is_conversion = name == "into" && call.args.is_empty();
        // Nothing comes before an inherent method that takes its receiver as it is.
        let is_settled = is_conversion || (is_builtin && is_value(&call.receiver));
        let probe = (!is_settled)
            .then(|| self.plan_probe(&call.receiver, &method))
            .flatten();
        let address = self.address_of(&call.receiver);
        let receiver = Box::new(if is_conversion || name == "try_into" {
            self.expr(&mut call.receiver)?
        } else {
            self.probe_wrapper(&call.receiver, &method, call.args.len());
            self.operand(&mut call.receiver)?
        });
        (probe.iter()).for_each(|probe| probe.wrap_receiver(&address, &mut call.receiver));
        if known.is_open() && !self.is_library && survey::survey().is_of_object(&name) {
            let receiver = &call.receiver;
            *call.receiver = Expr::Verbatim(quote_spanned! {span=> (*{
                use __omp::objects::{ToItself as _, ToProxy as _};
                (&&__omp::objects::receiver(#address #receiver)).omp_receiver()
            })});
            if survey::survey().has_unsized_parameter() {
                let (receiver, own) = (&call.receiver, crate::parse::paths::local("own"));
                *call.receiver = Expr::Verbatim(quote_spanned! {span=> (*{
                    use __omp::routes::{Direct as _, Peels as _};
                    let #own = &#receiver;
                    (&&&__omp::objects::receiver(#own)).omp_peeled().omp_route(#own)
                })});
            }
        }
        let arguments = match call.args.first().map(unwrapped) {
            Some(Expr::Lit(syn::ExprLit {
                lit: Lit::Str(message),
                ..
            })) if name == "expect" => vec![Tree::Text(message.value())],
            _ => self.arguments(&mut call.args)?,
        };
        let (witness, origin) = if is_builtin {
            (None, quote_spanned!(span=> __omp::lookup::Probed))
        } else if is_conversion {
            let (slot, ident) = self.slots.push(span, Holds::Function);
            wrap("convert_from", &ident, &mut call.receiver, span);
            wrap("convert_into", &ident, expr, span);
            (Some(slot), TokenStream::new())
        } else {
            require_declared(Role::Method, &method, written)?;
            call.method = sibling_name(&method);
            self.stand_ins.add_sibling(&method);
            let (slot, ident) = self.witness_call(expr, &arguments, span);
            if self.closure_locals.is_empty() && self.is_replaced.is_some_and(|test| test(&name)) {
                self.hoist(quote_spanned!(span=> __omp::lookup::splittable(&#ident)));
            }
            (Some(slot), ident.into_token_stream())
        };
        if let Some(probe) = probe {
            self.add_probe(probe, expr, origin, is_builtin || takes_closure(&arguments));
        }
        Ok(Tree::MethodCall {
            method: Callee { name, witness },
            receiver,
            arguments,
            at: position(span),
        })
    }
}
