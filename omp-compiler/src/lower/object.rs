//! Rust values and places, as the lowering sees them, and the paths into them.

use std::cell::OnceCell;
use std::rc::Rc;
use std::sync::Arc;

use super::call::Closure;
use super::iterator::Iter;
use super::memory::Address;
use super::parts::Member;
use super::pointer::Pointer;
use super::sequence::Slice;
use super::storage::Anchor;
use super::vector::Vector;
use super::{Flow, Lowerer};
use crate::ir::{Value, Variable};
use crate::source::Witness;
use crate::source::data_type::{self, DataType, Field, Impls};

/// A place, or, once it has been read and nothing in it can change, a value.
#[derive(Clone)]
pub enum Object {
    Value(Value),
    Variable(Variable),
    Stored(Address, DataType),
    Record(Rc<Record>),
    Enum(Rc<Enum>),
    /// An array that is not in memory.
    Array(Rc<[Object]>),
    /// A part of what the host owns that is more than plain data.
    Member(Member),
    /// A `Vec` that device code has made.
    Vector(Rc<Vector>),
    /// The unsized place `[T]`.
    Slice(Rc<Slice>),
    Reference {
        mutable: bool,
        target: Rc<Object>,
    },
    /// A variable that holds a reference.
    Pointer(Rc<Pointer>),
    /// Whichever of `options` is at position `selector` when the region runs.
    Choice {
        selector: Value,
        options: Rc<[Object]>,
    },
    /// A variable that takes its shape from its first assignment.
    Late(Rc<Late>),
    /// The target of a reference in the payload of a variant that is not the active one.
    Absent(DataType),
    Iterator(Iter),
    Closure(Rc<Closure>),
    Function(Rc<str>, Rc<Witness>),
    Text(Rc<str>),
}

/// A struct, a tuple, a range, or a variant's payload.
pub struct Record {
    pub name: &'static str,
    /// Absent for tuples, ranges and payloads, which need no witness.
    pub ty: Option<Arc<data_type::Record>>,
    pub fields: Vec<(&'static str, Object)>,
}

pub struct Enum {
    pub ty: Arc<data_type::Enum>,
    pub tag: Object,
    /// One record for every variant, active or not.
    pub payloads: Vec<Object>,
}

pub struct Late {
    pub anchor: Anchor,
    pub storage: OnceCell<Object>,
}

pub const TUPLE_FIELDS: [&str; 24] = [
    "0", "1", "2", "3", "4", "5", "6", "7", "8", "9", "10", "11", "12", "13", "14", "15", "16",
    "17", "18", "19", "20", "21", "22", "23",
];

impl Object {
    pub fn unit() -> Self {
        Self::tuple([])
    }

    pub fn tuple(items: impl IntoIterator<Item = Object>) -> Self {
        Self::record("", TUPLE_FIELDS.into_iter().zip(items).collect())
    }

    pub fn record(name: &'static str, fields: Vec<(&'static str, Object)>) -> Self {
        Self::Record(Rc::new(Record {
            name,
            ty: None,
            fields,
        }))
    }

    pub fn borrowed(self, mutable: bool) -> Self {
        Self::Reference {
            mutable,
            target: Rc::new(self),
        }
    }

    /// A record or an enum of type `ty`, with each field made by `make`.
    pub fn assemble(
        ty: &DataType,
        mut make: impl FnMut(&DataType, usize) -> Flow<Object>,
    ) -> Flow<Self> {
        let mut fields_of = |fields: &[Field]| -> Flow<Vec<_>> {
            fields
                .iter()
                .map(|field| Ok((field.name, make(&field.ty, field.offset)?)))
                .collect()
        };
        match ty {
            DataType::Record(ty) => {
                let fields = fields_of(&ty.fields)?;
                Ok(Self::Record(Rc::new(Record {
                    name: ty.name,
                    ty: Some(Arc::clone(ty)),
                    fields,
                })))
            }
            DataType::Enum(ty) => {
                let payloads = ty
                    .variants
                    .iter()
                    .map(|variant| Ok(Self::record(variant.name, fields_of(&variant.fields)?)));
                let payloads = payloads.collect::<Flow<_>>()?;
                let tag = make(&DataType::Scalar(ty.tag), 0)?;
                Ok(Self::Enum(Rc::new(Enum {
                    ty: Arc::clone(ty),
                    tag,
                    payloads,
                })))
            }
            _ => unreachable!("only records and enums have fields"),
        }
    }

    /// The parts of a record, an enum or an array that is not in memory.
    pub fn parts(&self) -> Option<Vec<&Object>> {
        match self {
            Self::Record(record) => Some(record.fields.iter().map(|(_, field)| field).collect()),
            Self::Enum(choice) => Some(
                std::iter::once(&choice.tag)
                    .chain(&choice.payloads)
                    .collect(),
            ),
            Self::Array(items) => Some(items.iter().collect()),
            _ => None,
        }
    }

    /// The same shape with other [`parts`](Self::parts).
    pub fn with_parts(&self, mut parts: Vec<Object>) -> Self {
        match self {
            Self::Record(record) => {
                let fields = record
                    .fields
                    .iter()
                    .map(|(name, _)| *name)
                    .zip(parts)
                    .collect();
                Self::Record(Rc::new(Record {
                    name: record.name,
                    ty: record.ty.clone(),
                    fields,
                }))
            }
            Self::Enum(choice) => {
                let tag = parts.remove(0);
                Self::Enum(Rc::new(Enum {
                    ty: Arc::clone(&choice.ty),
                    tag,
                    payloads: parts,
                }))
            }
            _ => Self::Array(parts.into()),
        }
    }

    pub fn map_parts(&self, change: impl FnMut(&Object) -> Flow<Object>) -> Flow<Self> {
        let parts = self.parts().expect("it has parts");
        Ok(self.with_parts(parts.into_iter().map(change).collect::<Flow<_>>()?))
    }

    /// The parts of both, in pairs, if the two have one shape.
    pub fn paired_parts<'a>(&'a self, other: &'a Self) -> Option<Vec<(&'a Object, &'a Object)>> {
        let (left, right) = (self.parts()?, other.parts()?);
        let same_kind = match (self, other) {
            (Self::Record(left), Self::Record(right)) => left.name == right.name,
            (Self::Enum(left), Self::Enum(right)) => left.ty.name == right.ty.name,
            (Self::Array(_), Self::Array(_)) => true,
            _ => false,
        };
        (same_kind && self.may_share_type(other) && left.len() == right.len())
            .then(|| left.into_iter().zip(right).collect())
    }

    /// Two types of the user's meet only behind a trait object.
    pub fn may_share_type(&self, other: &Self) -> bool {
        let [left, right] = [self, other].map(|own| own.impls().and_then(|(_, impls)| impls.ids));
        left.zip(right).is_none_or(|(left, right)| left == right)
    }

    /// Whether `test` holds of everything that has no parts.
    pub fn all_leaves(&self, test: &impl Fn(&Object) -> bool) -> bool {
        match self.parts() {
            Some(parts) => parts.into_iter().all(|part| part.all_leaves(test)),
            None => test(self),
        }
    }

    /// The name and the impls of a record or an enum that has a type.
    pub fn impls(&self) -> Option<(&'static str, &Impls)> {
        match self {
            Self::Record(record) => record.ty.as_ref().map(|ty| (ty.name, &ty.impls)),
            Self::Enum(choice) => Some((choice.ty.name, &choice.ty.impls)),
            Self::Stored(_, ty) | Self::Member(Member { ty, .. }) => ty.impls(),
            _ => None,
        }
    }

    /// Whether its type is the user's, and so none of `std`'s, whatever its name.
    pub fn is_own_type(&self) -> bool {
        self.impls().is_some_and(|(_, impls)| impls.ids.is_some())
    }

    pub fn is_range(&self) -> bool {
        matches!(self, Self::Record(record) if record.name.starts_with("Range"))
            && !self.is_own_type()
    }

    pub fn description(&self) -> String {
        match self {
            Self::Value(_) | Self::Variable(_) | Self::Stored(_, DataType::Scalar(_)) => {
                "a scalar".into()
            }
            Self::Record(record) if record.name.is_empty() => "a tuple".into(),
            Self::Record(record) => format!("a `{}`", record.name),
            Self::Enum(choice) => format!("a `{}`", choice.ty.name),
            Self::Array(_) | Self::Stored(_, DataType::Array(..)) => "an array".into(),
            Self::Slice(_) => "a slice".into(),
            Self::Vector(_) => "a `Vec`".into(),
            _ if let Some((name, _)) = self.impls() => format!("a `{name}`"),
            Self::Reference { .. } | Self::Pointer(_) => "a reference".into(),
            Self::Iterator(_) => "an iterator".into(),
            Self::Closure(_) | Self::Function(..) => "a closure or a function".into(),
            Self::Text(_) => "a string".into(),
            Self::Stored(..)
            | Self::Member(_)
            | Self::Choice { .. }
            | Self::Late(_)
            | Self::Absent(_) => "another kind of value".into(),
        }
    }
}

impl Record {
    pub fn field(&self, name: &str) -> Option<&Object> {
        self.fields
            .iter()
            .find(|(own, _)| *own == name)
            .map(|(_, field)| field)
    }
}

impl Enum {
    pub fn position(&self, variant: &str) -> Option<usize> {
        self.ty.variants.iter().position(|own| own.name == variant)
    }
}

impl Lowerer {
    /// Brings out one level of structure. Nothing is loaded from memory.
    pub(super) fn expand(&mut self, object: &Object) -> Flow<Object> {
        match object {
            Object::Stored(address, ty @ (DataType::Record(_) | DataType::Enum(_))) => {
                Object::assemble(ty, |ty, offset| {
                    Ok(Object::Stored(address.plus(offset), ty.clone()))
                })
            }
            Object::Late(late) => match late.storage.get() {
                Some(storage) => self.expand(storage),
                // rustc allows that only where every assignment has turned out to be dead code.
                None => Err(super::Stop::Diverged),
            },
            Object::Pointer(pointer) => self.read_pointer(pointer),
            // Nothing has been put there, so no code that gets here runs.
            Object::Absent(DataType::Opaque) => Err(super::Stop::Diverged),
            Object::Absent(DataType::Vector(element)) => {
                self.zero(&DataType::Slice(element.clone()))
            }
            Object::Absent(ty) => self.zero(ty),
            Object::Member(member) => self.expand_member(member),
            Object::Vector(vector) => Ok(Object::Slice(self.elements_of_vector(vector))),
            Object::Choice { selector, options } => self.expand_choice(*selector, options),
            _ => Ok(object.clone()),
        }
    }

    /// A choice among records is a record of choices, and so for enums and arrays.
    fn expand_choice(&mut self, selector: Value, options: &Rc<[Object]>) -> Flow<Object> {
        let choice = Object::Choice {
            selector,
            options: Rc::clone(options),
        };
        // Only the chosen one's lengths and starts may be loaded.
        if options.iter().any(|option| self.is_link(option)) {
            let keys = Vec::from_iter(0..options.len());
            return self.switch(Some(selector), &keys, &mut |this, position| {
                this.reference_to_target(&options[position])
            });
        }
        let holds_reference =
            |option: &Object| matches!(option, Object::Reference { .. } | Object::Pointer(_));
        if options.iter().any(holds_reference) {
            return self.read(&choice);
        }
        let options = options
            .iter()
            .map(|option| self.expand(option))
            .collect::<Flow<Vec<_>>>()?;
        if options.iter().all(|own| matches!(own, Object::Slice(_))) {
            return self.chosen_slice(selector, &options).map(Object::Slice);
        }
        if !options
            .iter()
            .all(|option| option.paired_parts(&options[0]).is_some())
        {
            return Ok(choice);
        }
        let rows: Vec<_> = options.iter().filter_map(Object::parts).collect();
        let column = |position: usize| Object::Choice {
            selector,
            options: rows.iter().map(|row| row[position].clone()).collect(),
        };
        Ok(options[0].with_parts((0..rows[0].len()).map(column).collect()))
    }

    /// `*object`. Coercions can leave fewer references than rustc sees, so it allows none.
    pub(super) fn deref(&mut self, object: &Object) -> Flow<Object> {
        Ok(match self.expand(object)? {
            Object::Reference { target, .. } => (*target).clone(),
            other => other,
        })
    }

    /// Follows every reference, as autoderef does. Also says how the last one borrowed.
    pub(super) fn follow(&mut self, object: &Object) -> Flow<(Object, Option<bool>)> {
        let (mut object, mut borrow) = (self.expand(object)?, None);
        while let Object::Reference { mutable, target } = object {
            borrow = Some(mutable && borrow != Some(false));
            object = self.expand(&target)?;
        }
        Ok((object, borrow))
    }

    pub(super) fn peel(&mut self, object: &Object) -> Flow<Object> {
        Ok(self.follow(object)?.0)
    }

    pub(super) fn field(&mut self, base: &Object, name: &str) -> Flow<Object> {
        let base = self.peel(base)?;
        match &base {
            Object::Record(record) if let Some(field) = record.field(name) => Ok(field.clone()),
            _ if let Some(element) = self.named_element(&base, name)? => Ok(element),
            _ => self.unexpected(&format!("something with a field `{name}`"), &base),
        }
    }

    /// The number or truth value in `object`, through any references.
    pub(super) fn scalar(&mut self, object: &Object) -> Flow<Value> {
        let place = self.peel(object)?;
        match self.read(&place)? {
            Object::Value(value) => Ok(value),
            other => self.unexpected("a number", &other),
        }
    }
}
