//! The user's Rust types, and how they lie in device memory.

use std::any::TypeId;
use std::sync::Arc;

use super::Witness;
use crate::ir::Scalar;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum DataType {
    /// A `bool` is one byte in memory, and a `char` is a `U32`.
    Scalar(Scalar),
    Array(Arc<DataType>, usize),
    /// A struct or a tuple.
    Record(Arc<Record>),
    Enum(Arc<Enum>),
    /// References and slices type a region's own values, and are never in device memory.
    Reference(Arc<DataType>),
    Slice(Arc<DataType>),
    /// A `Vec` or a `String`.
    Vector(Arc<DataType>),
    /// A type that is not described: a device can't hold it, or it is met inside itself.
    Opaque,
}

/// The name of the record for `nalgebra`'s fixed matrices, and for points. Its one field is a
/// record whose one field is the array of columns. No type of the user's can have such a name.
pub const FIXED_MATRIX: &str = "nalgebra::SMatrix";

/// A crate whose arrays a region can use.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Library {
    Ndarray,
    Nalgebra,
}

impl Library {
    /// The name of the record for its views, and for arrays whose elements are elsewhere.
    pub fn view_name(self) -> &'static str {
        match self {
            Self::Ndarray => "ndarray::ArrayView",
            Self::Nalgebra => "nalgebra::MatrixView",
        }
    }

    pub fn of_view(name: &str) -> Option<Self> {
        let mut all = [Self::Ndarray, Self::Nalgebra].into_iter();
        all.find(|library| library.view_name() == name)
    }

    /// `axes` is a tuple with a `usize` for each axis.
    pub fn view_type(self, element: DataType, usize: DataType, axes: DataType) -> DataType {
        let elements = DataType::Reference(DataType::Slice(element.into()).into());
        let fields = vec![
            ("elements", elements),
            ("origin", usize),
            ("lengths", axes.clone()),
            ("strides", axes),
        ];
        DataType::Record(Record::in_order(self.view_name(), fields).into())
    }
}

/// Size and alignment in device memory. The size is a multiple of the alignment.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Layout {
    pub size: usize,
    pub align: usize,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Record {
    /// Without path or generic arguments. Empty for a tuple.
    pub name: &'static str,
    /// In the order of declaration.
    pub fields: Vec<Field>,
    pub layout: Layout,
    pub impls: Impls,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Field {
    /// `"0"`, `"1"` and so on where the source has no name. Raw identifiers lose their `r#`.
    pub name: &'static str,
    /// From the start of the record or enum, and aligned for `ty`.
    pub offset: usize,
    pub ty: DataType,
}

/// The variant's position in `variants` is at offset 0. Payloads lie side by side and never
/// overlap, so that a race can't read one variant's bytes as another's.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Enum {
    pub name: &'static str,
    /// An unsigned integer.
    pub tag: Scalar,
    pub variants: Vec<Variant>,
    pub layout: Layout,
    pub impls: Impls,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Variant {
    pub name: &'static str,
    /// What `as` gives.
    pub discriminant: i128,
    pub fields: Vec<Field>,
}

/// The traits of `std` whose impls the lowering finds from a value's type.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Trait {
    PartialEq,
    PartialOrd,
    Ord,
    Clone,
    Default,
    Deref,
    DerefMut,
}

/// Describes the method of this name, if the impl has one.
pub type Methods = fn(&str) -> Option<Witness>;

#[derive(Clone, Copy, Debug, Default)]
pub enum Impl {
    /// Field by field, as `std`'s derive does.
    #[default]
    Derived,
    /// It has `#[declare_target]`.
    Declared(Methods),
    /// There is none, or only the host can run it.
    Unknown,
}

/// What a type does besides hold its fields.
#[derive(Clone, Copy, Debug, Default)]
pub struct Impls {
    /// For a type of the user's: the ids of `T`, `&T` and `&mut T`.
    pub ids: Option<[TypeId; 3]>,
    /// In the order of [`Trait`].
    pub traits: [Impl; 7],
    /// The position of the variant that a derived `Default` gives.
    pub default_variant: usize,
    pub derefs: bool,
    /// Whether it has an impl of `Drop`.
    pub drops: bool,
    /// The methods of those traits that lose to inherent ones with no `#[declare_target]`.
    pub hidden: [Option<&'static str>; 3],
    pub iteration: Iteration,
}

/// The impls with `#[declare_target]` that let a loop run over a type.
#[derive(Clone, Copy, Debug, Default)]
pub struct Iteration {
    pub next: Option<Methods>,
    pub next_back: Option<Methods>,
    /// For `T`, `&T` and `&mut T`.
    pub into_iter: [Option<Methods>; 3],
}

/// The rest follows from the ids, and addresses of functions are not reliably equal.
impl PartialEq for Impls {
    fn eq(&self, other: &Self) -> bool {
        self.ids == other.ids
    }
}

impl Eq for Impls {}

impl Impls {
    pub fn of(&self, wanted: Trait) -> Impl {
        self.traits[wanted as usize]
    }
}

impl Record {
    /// A record with its fields end to end, each aligned.
    pub fn in_order(name: &'static str, fields: Vec<(&'static str, DataType)>) -> Self {
        let mut layout = Layout { size: 0, align: 1 };
        let place = |(name, ty): (_, DataType)| {
            let Layout { size, align } = ty.layout();
            let offset = layout.size.next_multiple_of(align);
            layout = Layout {
                size: offset + size,
                align: layout.align.max(align),
            };
            Field { name, offset, ty }
        };
        let fields = fields.into_iter().map(place).collect();
        layout.size = layout.size.next_multiple_of(layout.align);
        Self {
            name,
            fields,
            layout,
            impls: Impls::default(),
        }
    }
}

impl DataType {
    /// A record's fields, or those of all of an enum's variants.
    fn fields(&self) -> Vec<&Field> {
        match self {
            Self::Record(record) => record.fields.iter().collect(),
            Self::Enum(choice) => choice
                .variants
                .iter()
                .flat_map(|variant| &variant.fields)
                .collect(),
            _ => Vec::new(),
        }
    }

    /// A scalar itself, or an enum's tag.
    fn own_scalar(&self) -> Option<Scalar> {
        match self {
            Self::Scalar(scalar) => Some(*scalar),
            Self::Enum(choice) => Some(choice.tag),
            _ => None,
        }
    }

    /// Each scalar in a value, with its offset, in the order of declaration.
    pub fn scalars(&self) -> Vec<(usize, Scalar)> {
        let shifted = |ty: &Self, by: usize| {
            ty.scalars()
                .into_iter()
                .map(move |(offset, scalar)| (offset + by, scalar))
        };
        match self {
            Self::Array(element, length) => (0..*length)
                .flat_map(|index| shifted(element, index * element.layout().size))
                .collect(),
            _ => {
                let inner = self
                    .fields()
                    .into_iter()
                    .flat_map(|field| shifted(&field.ty, field.offset));
                self.own_scalar()
                    .map(|scalar| (0, scalar))
                    .into_iter()
                    .chain(inner)
                    .collect()
            }
        }
    }

    pub fn scalar_count(&self) -> usize {
        match self {
            Self::Array(element, length) => length * element.scalar_count(),
            _ => {
                usize::from(self.own_scalar().is_some())
                    + self
                        .fields()
                        .iter()
                        .map(|field| field.ty.scalar_count())
                        .sum::<usize>()
            }
        }
    }

    /// Whether `test` holds of the type or of any type inside it.
    pub fn contains(&self, test: &mut impl FnMut(&Self) -> bool) -> bool {
        test(self)
            || match self {
                Self::Array(element, _) => element.contains(test),
                _ => self.fields().iter().any(|field| field.ty.contains(test)),
            }
    }

    /// The same record or enum, with other impls.
    pub fn with_impls(mut self, impls: Impls) -> Self {
        match &mut self {
            Self::Record(record) => Arc::make_mut(record).impls = impls,
            Self::Enum(choice) => Arc::make_mut(choice).impls = impls,
            _ => {}
        }
        self
    }

    /// The name and the impls of a record or an enum.
    pub fn impls(&self) -> Option<(&'static str, &Impls)> {
        match self {
            Self::Record(record) => Some((record.name, &record.impls)),
            Self::Enum(choice) => Some((choice.name, &choice.impls)),
            _ => None,
        }
    }

    /// Whether it holds nothing but scalars, and so can be in memory.
    pub fn is_plain(&self) -> bool {
        !self.contains(&mut |ty| matches!(ty, Self::Reference(_) | Self::Vector(_) | Self::Opaque))
    }

    /// The type that all of its scalars have in memory, if they have the same one.
    pub fn only_scalar(&self) -> Option<Scalar> {
        let mut first = None;
        let mut differs = |ty: &Self| {
            ty.own_scalar().is_some_and(|scalar| {
                *first.get_or_insert(scalar.in_memory()) != scalar.in_memory()
            })
        };
        let is_mixed = self.contains(&mut differs);
        first.filter(|_| !is_mixed)
    }

    pub fn layout(&self) -> Layout {
        match self {
            Self::Scalar(scalar) => {
                let size = scalar.bytes() as usize;
                Layout { size, align: size }
            }
            Self::Array(element, length) => {
                let Layout { size, align } = element.layout();
                Layout {
                    size: size * length,
                    align,
                }
            }
            Self::Record(record) => record.layout,
            Self::Enum(choice) => choice.layout,
            Self::Reference(_) | Self::Slice(_) | Self::Vector(_) | Self::Opaque => {
                Layout { size: 0, align: 1 }
            }
        }
    }
}
