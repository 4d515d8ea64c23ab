//! Calls of functions, methods and macros.
//!
//! The lists give the meaning that a name has in `std`, `ndarray` and `nalgebra`. A method of the
//! same name in the source is followed as well.

use std::collections::HashSet;

use syn::parse::ParseStream;
use syn::{Expr, Token};

use super::lower::{Binding, Lowerer};
use super::patterns::TRANSPARENT;
use super::source::{add_words, format_names};
use super::{Access, Call, Callee, Kind, Origin, Otherwise, Receiver, Step, Value, VariableId};
use crate::parse::syntax::{as_ident, is_capitalised, member_name, name_of, unwrapped};
use crate::resolve::known::FLOAT_BUILTINS;

/// Methods that use no element.
const SHAPES: &str = "len is_empty capacity dim raw_dim ndim shape strides len_of nrows ncols \
    is_square is_standard_layout is_some is_none is_ok is_err omp_view";
/// Methods whose value stands for their receiver, whatever that is.
const UNWRAPPERS: &str = "unwrap expect as_ref as_deref ok ok_or ok_or_else map_err by_ref";
/// The rest are listed without `_mut`. These give all of the elements again.
const WHOLES: &str = "iter into_iter as_slice as_flattened view t reversed_axes permuted_axes rev \
    reborrow deref";
const PARTS: &str = "slice slice_move slice_axis row column index_axis diag skip take step_by";
const ELEMENTS: &str = "first last get next";
const PIECES: &str = "chunks chunks_exact rchunks windows outer_iter axis_iter axis_chunks_iter \
    row_iter column_iter rows columns";
const HALVES: &str = "split_at split_at_checked multi_slice";
const FILLS: &str = "fill copy_from_slice clone_from_slice";
/// Methods that read all that they write.
const REORDERS: &str = "reverse rotate_left rotate_right swap_with_slice sort sort_by sort_by_key \
    sort_unstable sort_unstable_by sort_unstable_by_key";
/// Methods that only read, and whose value borrows nothing.
const READS: &str = "to_vec to_owned clone contains sum product count any all position eq ne dot \
    norm mean mapv concat is_sorted binary_search partition_point starts_with ends_with abs sqrt \
    is_nan is_finite to_string";
/// Methods that only read their arguments.
const READS_ARGUMENTS: &str =
    "copy_from_slice clone_from_slice extend_from_slice assign write_all dot eq ne";
/// Methods that keep their arguments in their receiver.
const KEEPS: &str = "push push_back push_front insert extend";
const FORMATS: &str = "print println eprint eprintln format format_args write writeln panic dbg \
    assert assert_eq assert_ne debug_assert debug_assert_eq debug_assert_ne unreachable todo \
    unimplemented matches bail ensure anyhow trace debug info warn error";
/// Functions that need no more than the address and the length.
const LOCATORS: &str =
    "omp_target_is_present omp_target_is_accessible omp_get_mapped_ptr size_of_val";

/// More methods that libraries have, and that take buffers.
const OTHERS: &str = "write write_fmt read read_exact send append swap_with_slice chain cmp \
    partial_cmp add sub mul div axpy gemv gemm scaled_add zip_mut_with copy_from mul_to set";

/// Whether the name is that of a method which slices, numbers or arrays have, and which only reads.
pub fn is_of_library(name: &str) -> bool {
    let lists = [
        SHAPES, UNWRAPPERS, WHOLES, PARTS, ELEMENTS, PIECES, HALVES, READS,
    ];
    name != "next" && (lists.iter().any(|list| is_in(list, name)) || FLOAT_BUILTINS.contains(&name))
}

/// Whether a method of this name may well be a library's, whatever the source defines.
pub(super) fn is_common(name: &str) -> bool {
    [FILLS, READS, READS_ARGUMENTS, KEEPS, OTHERS]
        .iter()
        .any(|list| is_in(list, name))
}

fn is_in(list: &str, name: &str) -> bool {
    list.split(' ').any(|own| own == name)
}

fn segments(path: &syn::Path) -> Vec<String> {
    path.segments
        .iter()
        .map(|own| name_of(&own.ident))
        .collect()
}

pub(super) fn is_take(expr: &Expr) -> bool {
    matches!(unwrapped(expr), Expr::Call(call) if call.args.len() == 1 && matches!(&*call.func,
        Expr::Path(own) if segments(&own.path).ends_with(&["mem".to_owned(), "take".to_owned()])))
}

/// The path of the function at the start of a chain such as `File::open(name)?.take(8)`.
pub(super) fn maker(expr: &Expr) -> Option<Vec<String>> {
    match unwrapped(expr) {
        Expr::Call(call) if let Expr::Path(own) = &*call.func => Some(segments(&own.path)),
        Expr::MethodCall(call) => maker(&call.receiver),
        Expr::Try(syn::ExprTry { expr, .. }) | Expr::Reference(syn::ExprReference { expr, .. }) => {
            maker(expr)
        }
        _ => None,
    }
}

impl Callee {
    pub(super) fn name(&self) -> Option<&str> {
        match self {
            Self::Path(path) => path.last().map(String::as_str),
            Self::Method(name, _) => Some(name),
            Self::Value(_) => None,
        }
    }
}

impl Lowerer<'_> {
    pub fn item_variable(&mut self, path: &syn::Path) -> VariableId {
        let path = segments(path);
        self.program.values.extend(path.last().cloned());
        self.program.add_variable(Origin::Item(path, self.scope))
    }

    /// Each argument comes with what happens to it if the callee is not in the source.
    fn pass(&mut self, callee: Callee, arguments: Vec<(Value, Otherwise)>) -> Value {
        let (arity, result) = (arguments.len(), self.program.add_variable(Origin::Result));
        for (position, (value, otherwise)) in arguments.into_iter().enumerate() {
            let call = Call {
                callee: callee.clone(),
                arity,
                scope: self.scope,
                result,
                is_dispatched: self.is_dispatched,
                otherwise,
            };
            self.record(value, Kind::Argument(call, position));
        }
        self.is_dispatched = false;
        self.mention(result)
    }

    pub fn call(&mut self, call: &syn::ExprCall) -> Value {
        let is_dispatched = std::mem::take(&mut self.is_dispatched);
        let variable = as_ident(&call.func).and_then(|name| self.variable(&name_of(name)));
        let callee = match (variable, unwrapped(&call.func)) {
            (None, Expr::Path(own)) => match self.known_call(&own.path, call) {
                Some(value) => return value,
                None => Callee::Path(segments(&own.path)),
            },
            (Some(variable), _) => Callee::Value(variable),
            (None, other) => {
                let (value, variable) =
                    (self.value(other), self.program.add_variable(Origin::Local));
                self.record(value, Kind::Bind(variable));
                Callee::Value(variable)
            }
        };
        let arguments = call
            .args
            .iter()
            .map(|own| (self.value(own), Otherwise::Anything));
        let arguments = arguments.collect();
        self.is_dispatched = is_dispatched;
        self.pass(callee, arguments)
    }

    fn known_call(&mut self, path: &syn::Path, call: &syn::ExprCall) -> Option<Value> {
        let (names, arguments) = (segments(path), Vec::from_iter(&call.args));
        let names = self.program.imported(&names, self.scope);
        let names = Vec::from_iter(names.iter().map(String::as_str));
        Some(match (&names[..], &arguments[..]) {
            ([.., "mem", "swap"], [first, second]) => self.swap(first, second),
            ([.., "mem", "take"], [place]) => {
                let value = self.place(place);
                if let [only] = &value.0[..] {
                    let own = &self.program.mentions[only.mention];
                    self.emptied.insert((own.variable, own.steps.clone()));
                }
                self.record(value.clone(), Kind::Swap);
                value
            }
            ([.., "Box", "new"] | [.., "hint", "black_box"], [inner]) => self.value(inner),
            ([name], [inner]) if TRANSPARENT.contains(name) => self.value(inner),
            ([.., name], [data, rest @ ..]) if is_in(LOCATORS, name) => self.spend(|this| {
                let value = this.place(data);
                this.record(value, Kind::Directive);
                rest.iter().for_each(|own| drop(this.read(own)));
            }),
            (
                [
                    ..,
                    "ArrayView" | "ArrayViewMut" | "ArrayView2" | "ArrayViewMut2" | "ArrayView3"
                    | "ArrayViewMut3",
                    "from_shape",
                ],
                [shape, data],
            ) => self.read(shape).and(self.value(data)),
            _ if is_capitalised(&path.segments.last()?.ident) => {
                let fields = arguments.iter().enumerate();
                let value = fields.fold(Value::default(), |all, (at, own)| {
                    all.and(self.value(own).field(at))
                });
                self.constructed(path, value)
            }
            _ => return None,
        })
    }

    pub fn struct_literal(&mut self, literal: &syn::ExprStruct) -> Value {
        let value = literal.fields.iter().fold(Value::default(), |all, field| {
            all.and(
                self.value(&field.expr)
                    .wrap(Step::Field(member_name(&field.member))),
            )
        });
        let rest = literal.rest.as_ref().map(|rest| self.value(rest));
        self.constructed(&literal.path, value.and(rest.unwrap_or_default()))
    }

    /// The type's `drop` gets it too.
    fn constructed(&mut self, ty: &syn::Path, value: Value) -> Value {
        let destructor = [segments(ty), vec!["drop".to_owned()]].concat();
        self.pass(
            Callee::Path(destructor),
            vec![(value.clone(), Otherwise::Nothing)],
        );
        value
    }

    fn swap(&mut self, first: &Expr, second: &Expr) -> Value {
        let values = [first, second].map(|own| self.place(own).through(Access::Mutable));
        for (value, other) in [(&values[0], &values[1]), (&values[1], &values[0])] {
            let place = match &other.0[..] {
                [only] => Some(&self.program.mentions[only.mention]),
                _ => None,
            };
            match place.filter(|own| !self.is_fresh(own.variable, 0)) {
                Some(place) => {
                    let (variable, steps) = (place.variable, place.steps.clone());
                    self.record(value.clone(), Kind::Swap);
                    self.store(value.clone(), variable, &steps);
                }
                None => self.record(value.clone(), Kind::Write),
            }
        }
        Value::default()
    }

    /// Whether a variable may own a buffer that was made here, and free the one that it is given.
    pub fn is_fresh(&self, variable: VariableId, depth: usize) -> bool {
        let own = &self.program.variables[variable];
        match own.origin {
            Origin::Parameter(..) | Origin::Outer => false,
            Origin::Local if depth < 8 => {
                (own.sources.first()).is_none_or(|source| self.is_fresh(*source, depth + 1))
            }
            _ => true,
        }
    }

    fn receiver(&self, expr: &Expr, value: &Value) -> Option<Receiver> {
        let Some(mention) = self.mention_of(expr, value) else {
            return Some(Receiver {
                root: None,
                maker: Some((maker(expr)?, self.scope)),
                fields: Vec::new(),
            });
        };
        let mention = &self.program.mentions[mention];
        let variable = &self.program.variables[mention.variable];
        let field = |step: &Step| match step {
            Step::Field(name) => Some(name.clone()),
            _ => None,
        };
        Some(Receiver {
            root: variable.type_name.clone(),
            maker: variable.maker.clone(),
            fields: mention.steps.iter().map(field).collect::<Option<_>>()?,
        })
    }

    pub fn method_call(&mut self, call: &syn::ExprMethodCall, whole: &Expr) -> Value {
        let is_dispatched = std::mem::take(&mut self.is_dispatched);
        let (name, first) = (name_of(&call.method), self.program.mentions.len());
        let receiver = self.place(&call.receiver);
        self.add_point(&call.receiver, &receiver, call.method.span(), false);
        let callee = Callee::Method(name.clone(), self.receiver(&call.receiver, &receiver));
        if let Some((view, otherwise, others)) = self.builtin(&name, call, receiver.clone()) {
            let others = others.into_iter().map(|own| {
                (
                    own,
                    if name == "zip" {
                        Otherwise::Nothing
                    } else {
                        Otherwise::Read
                    },
                )
            });
            let arguments = [(receiver, otherwise)].into_iter().chain(others).collect();
            if is_in(SHAPES, &name) {
                self.spend_from(first);
            }
            return view.and(self.pass(callee, arguments));
        }
        let otherwise = match () {
            () if is_in(READS, &name) => Otherwise::Read,
            () if is_in(FILLS, &name) => Otherwise::View,
            () => Otherwise::Anything,
        };
        let mut arguments = vec![(receiver.clone(), otherwise)];
        for argument in &call.args {
            arguments.push(match is_in(READS_ARGUMENTS, &name) {
                true => (self.value(argument), Otherwise::Read),
                false => (self.value(argument), Otherwise::Anything),
            });
        }
        if otherwise == Otherwise::View {
            // An element may be a struct with a method of this name.
            if let Some(mention) = self.mention_of(&call.receiver, &receiver)
                && (self.program.mentions[mention].steps.last() != Some(&Step::Element)
                    || !self.program.functions_by_name.contains_key(&name))
            {
                self.note_overwritten(mention, whole);
            }
            self.record(
                receiver.through(Access::Mutable).project(Step::Builtin),
                Kind::Fill,
            );
        }
        if is_in(REORDERS, &name) {
            let elements = arguments[0].0.clone().through(Access::Mutable);
            self.record(elements.project(Step::Builtin), Kind::Read);
        }
        if is_in(KEEPS, &name) {
            self.edit_unit(|unit| unit.binding = Binding::Outer);
        }
        if otherwise != Otherwise::Anything {
            self.spend_from(first);
        }
        self.is_dispatched = is_dispatched;
        self.pass(callee, arguments)
    }

    /// For a method that only gives another view of its receiver: that view, what the method does
    /// to a struct, and the arguments.
    fn builtin(
        &mut self,
        name: &str,
        call: &syn::ExprMethodCall,
        receiver: Value,
    ) -> Option<(Value, Otherwise, Vec<Value>)> {
        let stem = &name.replacen("_mut", "", 1)[..];
        let keeps_access = is_in(
            "into_iter rev skip take step_by next slice_move reborrow \
            reversed_axes permuted_axes",
            name,
        );
        let access = match (stem.len() < name.len(), keeps_access) {
            (true, _) => Access::Mutable,
            (false, true) => Access::Unknown,
            // `ndarray` splits a mutable view with it.
            (false, false) if name == "split_at" && call.args.len() == 2 => Access::Unknown,
            (false, false) => Access::Shared,
        };
        let inner = receiver.clone().project(Step::Builtin);
        let (view, items) = (inner.clone().through(access), || {
            inner.clone().project(Step::Each)
        });
        let arguments = Vec::from_iter(&call.args);
        let (view, otherwise) = match (name, &arguments[..]) {
            ("zip", [other]) => {
                let other = self.value(other);
                let section = self.zipped();
                let [own, others] =
                    [&inner, &other].map(|own| own.clone().select(Step::Each, section.clone()));
                let pairs = own.field(0).and(others.field(1));
                return Some((pairs.wrap(Step::Each), Otherwise::View, vec![other]));
            }
            ("for_each" | "try_for_each" | "map", [Expr::Closure(closure)])
                if closure.inputs.len() == 1 =>
            {
                let items = inner.clone().project(Step::Value).project(Step::Each);
                let mut depth = 0;
                let value = self.closure_body(closure, false, |this| {
                    depth = this.bind_items(&closure.inputs[0], &call.receiver, items);
                });
                self.counters.truncate(depth);
                return Some((
                    value.wrap(Step::Each),
                    Otherwise::View,
                    vec![Value::default()],
                ));
            }
            ("enumerate", []) => (items().field(1).wrap(Step::Each), Otherwise::View),
            ("copy_within" | "swap", [source, target]) => {
                let (source, target) = (self.bounds(source), self.polynomial(target));
                let target = source.as_ref().zip(target).map(|([start, end], target)| {
                    [target.clone(), target.add(1.0, &end.add(-1.0, start))]
                });
                let [source, target] = [source, target].map(|bounds| {
                    (inner.clone().through(Access::Mutable))
                        .select(Step::Part, self.section(bounds))
                });
                let both = source.clone().and(target.clone());
                let is_swap = name == "swap";
                self.record(if is_swap { both.clone() } else { source }, Kind::Read);
                self.record(if is_swap { both } else { target }, Kind::Write);
                (Value::default(), Otherwise::View)
            }
            _ if is_in(SHAPES, name) => (Value::default(), Otherwise::Nothing),
            _ if is_in(UNWRAPPERS, stem) || name == "as_mut" => (receiver, Otherwise::Nothing),
            ("into_iter", []) => (view.project(Step::Value), Otherwise::View),
            _ if is_in(WHOLES, stem) => (view, Otherwise::View),
            _ if is_in(PARTS, stem) => (
                view.select(Step::Part, self.selection(stem, call)),
                Otherwise::View,
            ),
            _ if is_in(ELEMENTS, stem) => (
                view.select(Step::Element, self.selection(stem, call)),
                Otherwise::View,
            ),
            _ if is_in(PIECES, stem) => (
                view.select(Step::Part, self.selection(stem, call))
                    .wrap(Step::Each),
                Otherwise::View,
            ),
            _ if is_in(HALVES, stem) => {
                let part = |at| view.clone().select(Step::Part, self.half(at, call));
                (
                    (0..4).fold(Value::default(), |all, at| all.and(part(at).field(at))),
                    Otherwise::View,
                )
            }
            _ if stem == "split_first" || stem == "split_last" => {
                let one = view.clone().project(Step::Element).field(0);
                (one.and(view.project(Step::Part).field(1)), Otherwise::View)
            }
            _ => return None,
        };
        // A struct's own method of this name may be given borrows.
        let others = arguments.iter().map(|own| match self.in_header {
            true => self.count(own),
            false => self.value(own),
        });
        Some((view, otherwise, others.collect()))
    }

    pub fn macro_call(&mut self, call: &syn::Macro) -> Value {
        let name = segments(&call.path).pop().unwrap_or_default();
        if self.directive_macro(&name, call) {
            return Value::default();
        }
        let own_words = self.program.words_by_macro.get(&name).cloned();
        let is_format = is_in(FORMATS, &name) && own_words.is_none();
        let (first, mut words) = (self.program.mentions.len(), own_words.unwrap_or_default());
        let kind = if is_format { Kind::Read } else { Kind::Write };
        let value = match call.parse_body_with(macro_arguments) {
            Ok(arguments) if name == "vec" => self.sealed(|this| this.elements(&arguments)),
            Ok(arguments) => {
                for (position, argument) in arguments.iter().enumerate() {
                    if let Expr::Lit(syn::ExprLit {
                        lit: syn::Lit::Str(text),
                        ..
                    }) = argument
                    {
                        self.use_words(format_names(&text.value()), Kind::Read);
                    }
                    // The message of an assertion is not evaluated while it holds.
                    let tested = if name.ends_with("_eq") || name.ends_with("_ne") {
                        2
                    } else {
                        1
                    };
                    let is_message =
                        (name.contains("assert") || name == "ensure") && position >= tested;
                    let value = match is_format && !is_message {
                        true => self.sealed(|this| this.value(argument)),
                        false => self.nested(|this| this.value(argument)),
                    };
                    self.record(value, kind.clone());
                }
                Value::default()
            }
            Err(_) => {
                add_words(call.tokens.clone(), &mut words);
                self.program.values.extend(words.iter().cloned());
                Value::default()
            }
        };
        self.use_words(Vec::from_iter::<HashSet<_>>(words), kind);
        if is_format {
            self.spend_from(first);
        }
        let result = self.program.add_variable(Origin::Result);
        if value.0.is_empty() {
            self.mention(result)
        } else {
            value
        }
    }

    fn use_words(&mut self, mut words: Vec<String>, kind: Kind) {
        words.sort();
        for word in words {
            if let Some(variable) = self.variable(&word) {
                let value = self.mention(variable);
                self.record(value, kind.clone());
            }
        }
    }
}

/// Expressions with commas or semicolons between them, and any `name =` left out.
fn macro_arguments(input: ParseStream<'_>) -> syn::Result<Vec<Expr>> {
    let mut arguments = Vec::new();
    while !input.is_empty() {
        arguments.push(match input.parse()? {
            Expr::Assign(named) if as_ident(&named.left).is_some() && !arguments.is_empty() => {
                *named.right
            }
            other => other,
        });
        if !input.is_empty() && input.parse::<Option<Token![;]>>()?.is_none() {
            input.parse::<Token![,]>()?;
        }
    }
    Ok(arguments)
}
