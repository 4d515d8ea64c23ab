//! The user's Rust types, and how they lie in device memory.

use std::sync::Arc;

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
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Variant {
    pub name: &'static str,
    /// What `as` gives.
    pub discriminant: i128,
    pub fields: Vec<Field>,
}

impl DataType {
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
            Self::Reference(_) | Self::Slice(_) => Layout { size: 0, align: 1 },
        }
    }
}
