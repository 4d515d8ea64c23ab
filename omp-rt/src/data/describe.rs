//! Builds the compiler's `DataType` for records and enums.

use std::sync::Arc;

use omp_compiler::data_type::{DataType, Enum, Field, Impls, Record, Variant};
use omp_compiler::ir::Scalar;

use super::shape::Sequence;
use super::{DeviceCopy, Shape};

type Fields = Vec<(&'static str, DataType)>;

fn place(sequence: &mut Sequence, fields: Fields) -> Vec<Field> {
    let place = |(name, ty): (_, DataType)| Field {
        name,
        offset: sequence.push(ty.layout()),
        ty,
    };
    fields.into_iter().map(place).collect()
}

pub fn record(name: &'static str, fields: Fields) -> DataType {
    DataType::Record(Arc::new(Record::in_order(name, fields)))
}

pub(super) fn tuple(fields: Fields) -> DataType {
    record("", fields)
}

/// An `enumeration` whose tag has the type `Tag`.
pub fn tagged<Tag: DeviceCopy + num_traits::PrimInt>(
    name: &'static str,
    variants: impl IntoIterator<Item = (&'static str, i128, Fields)>,
) -> DataType {
    let DataType::Scalar(tag) = Tag::data_type() else {
        unreachable!("an integer is a scalar");
    };
    enumeration(name, tag, variants)
}

/// Each variant is its name, its discriminant and its fields.
pub(super) fn enumeration(
    name: &'static str,
    tag: Scalar,
    variants: impl IntoIterator<Item = (&'static str, i128, Fields)>,
) -> DataType {
    let mut sequence = Sequence::EMPTY;
    sequence.push(DataType::Scalar(tag).layout());
    let variant = |(name, discriminant, fields)| Variant {
        name,
        discriminant,
        fields: place(&mut sequence, fields),
    };
    DataType::Enum(Arc::new(Enum {
        name,
        tag,
        variants: variants.into_iter().map(variant).collect(),
        layout: sequence.layout(),
        impls: Impls::default(),
    }))
}

impl Shape {
    /// The type of a struct with this shape.
    pub fn describe_struct(&self, name: &'static str, fields: &[&'static str]) -> DataType {
        let fields = self.members.iter().zip(fields).map(|(member, name)| Field {
            name,
            offset: member.offset,
            ty: (member.shape.data_type)(),
        });
        DataType::Record(Arc::new(Record {
            name,
            fields: fields.collect(),
            layout: self.layout,
            impls: Impls::default(),
        }))
    }

    /// The type of an enum with this shape, from each variant's name, discriminant and field names.
    pub fn describe_enum(
        &self,
        name: &'static str,
        variants: &[(&'static str, i128, &[&'static str])],
    ) -> DataType {
        let mut types = self.members.iter().map(|member| (member.shape.data_type)());
        let Some(DataType::Scalar(tag)) = types.next() else {
            unreachable!("an enum's first member is its tag");
        };
        let variants = variants.iter().map(|&(name, discriminant, fields)| {
            let fields = fields.iter().copied().zip(&mut types).collect();
            (name, discriminant, fields)
        });
        enumeration(name, tag, variants)
    }
}
