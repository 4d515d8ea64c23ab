//! Builds the compiler's `DataType` for records and enums.

use std::any::TypeId;
use std::cell::RefCell;
use std::sync::Arc;

use omp_compiler::data_type::{DataType, Enum, Field, Impls, Record, Variant};
use omp_compiler::ir::Scalar;

use super::Shape;
use super::shape::Sequence;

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

/// What `describe` gives, unless `T` is met inside itself.
pub fn once_inside<T>(describe: impl FnOnce() -> DataType) -> DataType {
    thread_local!(static OPEN: RefCell<Vec<TypeId>> = const { RefCell::new(Vec::new()) });
    let id = typeid::of::<T>();
    if OPEN.with_borrow(|open| open.contains(&id)) {
        return DataType::Opaque;
    }
    OPEN.with_borrow_mut(|open| open.push(id));
    let ty = describe();
    OPEN.with_borrow_mut(Vec::pop);
    ty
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
        if !self.is_plain {
            let types = self.members.iter().map(|member| (member.shape.data_type)());
            return record(name, fields.iter().copied().zip(types).collect());
        }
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

    /// The type of the bytes that a device has of it, which leave out all but plain data.
    pub(crate) fn stored_type(&self) -> DataType {
        if self.is_plain {
            return (self.data_type)();
        }
        if let Some((item, length)) = self.array.filter(|_| self.layout.size > 0) {
            return DataType::Array(item.stored_type().into(), length);
        }
        let members = self.members.iter().filter(|own| own.shape.layout.size > 0);
        let fields = Vec::from_iter(members.map(|member| Field {
            name: "",
            offset: member.offset,
            ty: member.shape.stored_type(),
        }));
        // The host's plan needs a byte of each element, to see which ones an iteration reaches.
        if fields.is_empty() {
            return DataType::Scalar(Scalar::U8);
        }
        DataType::Record(Arc::new(Record {
            name: "",
            fields,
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
