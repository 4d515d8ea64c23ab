//! The little that a macro can tell of types from syntax alone.
//!
//! An operator on numbers needs no witness, which saves rustc time and keeps its errors plain. Only
//! the language's own syntax and the names of its primitive types count as knowledge. Where a type
//! is other than it seemed, the lowering finds something that is no number and refuses the region.

use omp_syntax::Primitive;
use syn::{BinOp, Expr, Generics, Ident, Lit, Pat, Type, TypeParamBound};

use crate::parse::syntax::{has_let, unwrapped};

/// References count as what they point at, and iterators as sequences.
#[derive(Clone, Debug, Default, PartialEq)]
pub enum Known {
    #[default]
    Unknown,
    Integer,
    Float,
    /// `bool` or `char`.
    OtherPrimitive,
    Sequence(Box<Known>),
    /// `start..end`.
    Range,
    Tuple(Vec<Known>),
    /// Spelt as a `Vec` or a `Mapped` is, which may be a type of the user's. This and the next
    /// decide how a variable is borrowed, and never what code means.
    LikeVec,
    LikeRange,
    /// It is called, or is spelt as a function's type is.
    Function,
}

/// The methods of `f32` and `f64` that the lowering has built in. They are inherent, so no trait
/// can take their place.
pub const FLOAT_BUILTINS: &[&str] = &[
    "abs",
    "acos",
    "acosh",
    "asin",
    "asinh",
    "atan",
    "atan2",
    "atanh",
    "cbrt",
    "ceil",
    "copysign",
    "cos",
    "cosh",
    "exp",
    "exp2",
    "exp_m1",
    "floor",
    "hypot",
    "ln",
    "ln_1p",
    "log10",
    "log2",
    "max",
    "min",
    "mul_add",
    "powf",
    "powi",
    "round",
    "round_ties_even",
    "sin",
    "sinh",
    "sqrt",
    "tan",
    "tanh",
    "trunc",
];

pub fn primitive_named(name: &str) -> Option<Primitive> {
    let (kind, width) = name.split_at_checked(1)?;
    match (kind, width, width.parse()) {
        ("i", "size", _) => Some(Primitive::Isize),
        ("u", "size", _) => Some(Primitive::Usize),
        ("i", _, Ok(bits @ (8 | 16 | 32 | 64 | 128))) => Some(Primitive::Signed(bits)),
        ("u", _, Ok(bits @ (8 | 16 | 32 | 64 | 128))) => Some(Primitive::Unsigned(bits)),
        ("f", _, Ok(bits @ (32 | 64))) => Some(Primitive::Float(bits)),
        _ => None,
    }
}

pub fn primitive_type(ty: &Type) -> Option<Primitive> {
    match ty {
        Type::Group(group) => primitive_type(&group.elem),
        Type::Path(path) => primitive_named(&path.path.get_ident()?.to_string()),
        _ => None,
    }
}

fn is_call_bound(bound: &TypeParamBound) -> bool {
    let TypeParamBound::Trait(bound) = bound else {
        return false;
    };
    let mut segments = bound.path.segments.iter();
    segments.any(|own| matches!(own.arguments, syn::PathArguments::Parenthesized(_)))
}

/// Whether the type is, or refers to, a parameter that has a bound such as `Fn(f64) -> f64`.
pub fn is_callable(ty: &Type, generics: &Generics) -> bool {
    let name = match ty {
        Type::Reference(reference) => return is_callable(&reference.elem, generics),
        Type::Path(path) => path.path.get_ident(),
        _ => None,
    };
    let inline = generics
        .type_params()
        .filter(|own| Some(&own.ident) == name);
    let predicates = generics.where_clause.iter().flat_map(|own| &own.predicates);
    let later = predicates.filter_map(|own| match own {
        syn::WherePredicate::Type(own) if matches!(&own.bounded_ty, Type::Path(path) if path.path.get_ident() == name && name.is_some()) => Some(&own.bounds),
        _ => None,
    });
    inline
        .map(|own| &own.bounds)
        .chain(later)
        .flatten()
        .any(is_call_bound)
}

impl Known {
    pub fn is_primitive(&self) -> bool {
        matches!(self, Self::Integer | Self::Float | Self::OtherPrimitive)
    }

    pub fn is_sequence(&self) -> bool {
        matches!(self, Self::Sequence(_) | Self::Range)
    }

    pub fn may_be_sequence(&self) -> bool {
        self.is_sequence() || *self == Self::LikeVec
    }

    pub fn may_be_range(&self) -> bool {
        matches!(self, Self::Range | Self::LikeRange)
    }

    /// Whether the type may be anything at all.
    pub fn is_open(&self) -> bool {
        matches!(self, Self::Unknown | Self::LikeVec | Self::LikeRange)
    }

    /// A reference to a range is an iterator of its own.
    fn borrowed(self) -> Self {
        Some(self)
            .filter(|known| !known.may_be_range())
            .unwrap_or_default()
    }

    fn sequence(self) -> Self {
        Self::Sequence(Box::new(self))
    }

    fn into_items(self) -> Self {
        if self == Self::Range {
            Self::Integer.sequence()
        } else {
            self
        }
    }

    pub fn element(self) -> Self {
        match self {
            Self::Sequence(element) => *element,
            Self::Range => Self::Integer,
            _ => Self::Unknown,
        }
    }

    fn of_primitive(primitive: Primitive) -> Self {
        if matches!(primitive, Primitive::Float(_)) {
            Self::Float
        } else {
            Self::Integer
        }
    }

    pub fn of_type(ty: &Type) -> Self {
        match ty {
            _ if let Some(primitive) = primitive_type(ty) => Self::of_primitive(primitive),
            Type::Group(group) => Self::of_type(&group.elem),
            Type::Reference(reference) => Self::of_type(&reference.elem).borrowed(),
            Type::Paren(inner) => Self::of_type(&inner.elem),
            Type::BareFn(_) => Self::Function,
            Type::ImplTrait(syn::TypeImplTrait { bounds, .. })
            | Type::TraitObject(syn::TypeTraitObject { bounds, .. })
                if bounds.iter().any(is_call_bound) =>
            {
                Self::Function
            }
            Type::Array(array) => Self::of_type(&array.elem).sequence(),
            Type::Slice(slice) => Self::of_type(&slice.elem).sequence(),
            Type::Tuple(tuple) => Self::Tuple(tuple.elems.iter().map(Self::of_type).collect()),
            Type::Path(path) if path.path.is_ident("bool") || path.path.is_ident("char") => {
                Self::OtherPrimitive
            }
            Type::Path(path) if let Some(last) = path.path.segments.last() => {
                match last.ident.to_string().as_str() {
                    "Range" => Self::LikeRange,
                    "Vec" | "Mapped" => Self::LikeVec,
                    _ => Self::Unknown,
                }
            }
            _ => Self::Unknown,
        }
    }

    pub fn of_expr(expr: &Expr, variable: &dyn Fn(&Ident) -> Self) -> Self {
        let of = |expr| Self::of_expr(expr, variable);
        match unwrapped(expr) {
            Expr::Lit(literal) => match &literal.lit {
                Lit::Int(number) => {
                    primitive_named(number.suffix()).map_or(Self::Integer, Self::of_primitive)
                }
                Lit::Float(_) => Self::Float,
                Lit::Byte(_) => Self::Integer,
                Lit::Bool(_) | Lit::Char(_) => Self::OtherPrimitive,
                _ => Self::Unknown,
            },
            Expr::Path(path) => path.path.get_ident().map(variable).unwrap_or_default(),
            Expr::Cast(cast) => Self::of_type(&cast.ty),
            Expr::Reference(reference) => of(&reference.expr).borrowed(),
            Expr::Unary(unary) => of(&unary.expr),
            Expr::Binary(binary) => match binary.op {
                BinOp::Eq(_)
                | BinOp::Ne(_)
                | BinOp::Lt(_)
                | BinOp::Le(_)
                | BinOp::Gt(_)
                | BinOp::Ge(_)
                | BinOp::And(_)
                | BinOp::Or(_) => Self::OtherPrimitive,
                _ if of(&binary.right).is_primitive() => Some(of(&binary.left))
                    .filter(Self::is_primitive)
                    .unwrap_or_default(),
                _ => Self::Unknown,
            },
            Expr::Range(syn::ExprRange {
                start: Some(_),
                end: Some(_),
                limits: syn::RangeLimits::HalfOpen(_),
                ..
            }) => Self::Range,
            Expr::Range(_) => Self::Integer.sequence(),
            Expr::Repeat(repeat) => of(&repeat.expr).sequence(),
            Expr::Array(array) => array.elems.first().map(of).unwrap_or_default().sequence(),
            Expr::Tuple(tuple) => Self::Tuple(tuple.elems.iter().map(of).collect()),
            Expr::Index(index) => match of(&index.index) {
                Self::Integer => of(&index.expr).element(),
                Self::Sequence(_) | Self::Range => Some(of(&index.expr))
                    .filter(Self::is_sequence)
                    .unwrap_or_default(),
                _ => Self::Unknown,
            },
            // A block with no statements binds no names, so its value means here what it does there.
            Expr::If(branch)
                if let [syn::Stmt::Expr(value, None)] = &branch.then_branch.stmts[..]
                    && (matches!(value, Expr::Lit(_)) || !has_let(&branch.cond)) =>
            {
                Some(of(value))
                    .filter(Self::is_primitive)
                    .unwrap_or_default()
            }
            Expr::Match(choice)
                if let Some(arm) = choice
                    .arms
                    .iter()
                    .find(|arm| matches!(arm.pat, Pat::Wild(_) | Pat::Lit(_))) =>
            {
                Some(of(&arm.body))
                    .filter(Self::is_primitive)
                    .unwrap_or_default()
            }
            Expr::MethodCall(call) => {
                match (
                    of(&call.receiver).into_items(),
                    call.method.to_string().as_str(),
                ) {
                    (Self::Float, name) if FLOAT_BUILTINS.contains(&name) => Self::Float,
                    (
                        Self::Integer,
                        "min" | "max" | "abs" | "pow" | "wrapping_add" | "wrapping_sub"
                        | "wrapping_mul" | "rotate_left",
                    )
                    | (Self::Sequence(_), "len") => Self::Integer,
                    (
                        items @ Self::Sequence(_),
                        "iter" | "iter_mut" | "into_iter" | "rev" | "step_by" | "take" | "skip"
                        | "copied",
                    ) => items,
                    (
                        items @ Self::Sequence(_),
                        "chunks" | "chunks_mut" | "chunks_exact" | "chunks_exact_mut" | "windows",
                    ) => items.sequence(),
                    (Self::Sequence(item), "enumerate") => {
                        Self::Tuple(vec![Self::Integer, *item]).sequence()
                    }
                    (Self::Sequence(item), "zip") => Self::Tuple(vec![
                        *item,
                        call.args.first().map(of).unwrap_or_default().element(),
                    ])
                    .sequence(),
                    _ => Self::Unknown,
                }
            }
            Expr::Macro(call) if call.mac.path.is_ident("vec") => Self::LikeVec,
            _ => Self::Unknown,
        }
    }
}
