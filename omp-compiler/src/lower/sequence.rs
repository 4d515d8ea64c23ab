//! Arrays and slices: making them, indexing them and cutting them.

use std::rc::Rc;

use super::deref::derefs;
use super::memory::Address;
use super::object::{Object, Record};
use super::parts::{Member, PartId};
use super::storage::SMALL_ARRAY;
use super::{Flow, Lowerer, Stop};
use crate::ir::{BinaryOp, CompareOp, Value};
use crate::source::data_type::DataType;

/// A written-out or constant array of up to this many scalars stays out of memory. Indexing it is
/// then a chain of selections, which vanishes when the driver unrolls the loop around it.
pub const LISTED_ARRAY: usize = 64;

pub struct Slice {
    pub backing: Backing,
    pub length: Value,
}

#[derive(Clone)]
pub enum Backing {
    Memory {
        address: Address,
        element: DataType,
    },
    Values {
        items: Rc<[Object]>,
        first: Value,
    },
    /// Elements of a pool that are more than plain data.
    Members {
        id: PartId,
        first: Value,
    },
    /// Those of the slice at position `selector`, from `first` on.
    Chosen {
        selector: Value,
        options: Rc<[Rc<Slice>]>,
        first: Value,
    },
}

impl Lowerer {
    /// An array or a slice, through any references, as a slice.
    pub(super) fn slice(&mut self, object: &Object) -> Flow<Rc<Slice>> {
        let (backing, length) = match self.peel(object)? {
            Object::Slice(slice) => return Ok(slice),
            Object::Stored(address, DataType::Array(element, length)) => (
                Backing::Memory {
                    address,
                    element: (*element).clone(),
                },
                length,
            ),
            Object::Array(items) => {
                let length = items.len();
                (
                    Backing::Values {
                        items,
                        first: self.usize(0),
                    },
                    length,
                )
            }
            Object::Choice { selector, options } => return self.chosen_slice(selector, &options),
            other if derefs(&other) => {
                let (_, borrow) = self.follow(object)?;
                let target = self.dereferenced(&other, borrow == Some(true))?;
                return self.slice(&target);
            }
            other => return self.unexpected("an array or a slice", &other),
        };
        Ok(Rc::new(Slice {
            backing,
            length: self.usize(length),
        }))
    }

    pub(super) fn chosen_slice(&mut self, selector: Value, options: &[Object]) -> Flow<Rc<Slice>> {
        let options = options.iter().map(|option| self.slice(option));
        let options: Rc<[_]> = options.collect::<Flow<_>>()?;
        let lengths = Vec::from_iter(options.iter().map(|own| Object::Value(own.length)));
        let length = self.read_choice(selector, &lengths)?;
        let (length, first) = (self.scalar(&length)?, self.usize(0));
        let backing = Backing::Chosen {
            selector,
            options,
            first,
        };
        Ok(Rc::new(Slice { backing, length }))
    }

    /// The place at `index`, which must be in range.
    pub(super) fn element(&mut self, slice: &Slice, index: Value) -> Flow<Object> {
        match &slice.backing {
            Backing::Memory { address, element } => Ok(Object::Stored(
                address.stepped(index, element.layout().size),
                element.clone(),
            )),
            Backing::Chosen {
                selector,
                options,
                first,
            } => {
                let index = self.ir.binary(BinaryOp::Add, *first, index);
                let places = options.iter().map(|option| self.element(option, index));
                Ok(Object::Choice {
                    selector: *selector,
                    options: places.collect::<Flow<_>>()?,
                })
            }
            Backing::Members { id, first } => {
                let index = self.ir.binary(BinaryOp::Add, *first, index);
                self.member(*id, index)
            }
            Backing::Values { items, first } => {
                let selector = self.ir.binary(BinaryOp::Add, *first, index);
                match self.ir.kernel.as_constant(selector) {
                    None if !items.is_empty() => Ok(Object::Choice {
                        selector,
                        options: Rc::clone(items),
                    }),
                    // Code that indexes past the end is behind a check that always fails.
                    known => known
                        .and_then(|position| items.get(position.bits() as usize))
                        .cloned()
                        .ok_or(Stop::Diverged),
                }
            }
        }
    }

    /// A place with the type of the elements. It must not be read.
    pub(super) fn first_element(&self, slice: &Slice) -> Option<Object> {
        match &slice.backing {
            Backing::Memory { address, element } => {
                Some(Object::Stored(address.clone(), element.clone()))
            }
            Backing::Members { id, first } => Some(Object::Member(Member {
                id: *id,
                index: *first,
                ty: self.part(*id).ty.clone(),
            })),
            Backing::Chosen { options, .. } => self.first_element(&options[0]),
            Backing::Values { items, .. } => items.first().cloned(),
        }
    }

    /// The first `count` places of an array or a slice.
    pub(super) fn elements(&mut self, sequence: &Object, count: usize) -> Flow<Vec<Object>> {
        let slice = self.slice(sequence)?;
        self.places(&slice, count)
    }

    fn places(&mut self, slice: &Slice, count: usize) -> Flow<Vec<Object>> {
        let element = |index| {
            let index = self.usize(index);
            self.element(slice, index)
        };
        (0..count).map(element).collect()
    }

    /// `slice[start..start + length]`, which must be in range.
    pub(super) fn subslice(&mut self, slice: &Slice, start: Value, length: Value) -> Object {
        let backing = match &slice.backing {
            Backing::Memory { address, element } => Backing::Memory {
                address: address.stepped(start, element.layout().size),
                element: element.clone(),
            },
            Backing::Chosen {
                selector,
                options,
                first,
            } => Backing::Chosen {
                selector: *selector,
                options: Rc::clone(options),
                first: self.ir.binary(BinaryOp::Add, *first, start),
            },
            Backing::Members { id, first } => Backing::Members {
                id: *id,
                first: self.ir.binary(BinaryOp::Add, *first, start),
            },
            Backing::Values { items, first } => Backing::Values {
                items: Rc::clone(items),
                first: self.ir.binary(BinaryOp::Add, *first, start),
            },
        };
        Object::Slice(Rc::new(Slice { backing, length }))
    }

    /// `base[index]`, with Rust's checks.
    pub(super) fn index(&mut self, base: &Object, index: &Object) -> Flow<Object> {
        let base = self.peel(base)?;
        if let Some(array) = self.strided(&base)? {
            return self.index_strided(&array, index);
        }
        let slice = self.slice(&base)?;
        if index.is_own_type() {
            return self.unsupported(format!(
                "a device can't index a slice by {}: index it by a `usize`",
                index.description()
            ));
        }
        if let Object::Record(range) = index {
            return self.index_by_range(&slice, range);
        }
        let index = self.scalar(index)?;
        let in_range = self.ir.compare(CompareOp::Lt, index, slice.length);
        self.check(
            in_range,
            "index out of bounds: the len is {} but the index is {}",
            &[slice.length, index],
        )?;
        self.element(&slice, index)
    }

    fn index_by_range(&mut self, slice: &Slice, range: &Record) -> Flow<Object> {
        let [start, end] = ["start", "end"].map(|name| {
            range
                .field(name)
                .map(|bound| self.scalar(bound))
                .transpose()
        });
        let start = start?.unwrap_or_else(|| self.usize(0));
        let mut end = end?.unwrap_or(slice.length);

        let starts_inside = self.ir.compare(CompareOp::Le, start, slice.length);
        self.check(
            starts_inside,
            "range start index {} out of range for slice of length {}",
            &[start, slice.length],
        )?;
        let inclusive = range.name.ends_with("Inclusive");
        let ends_inside = self.ir.compare(
            if inclusive {
                CompareOp::Lt
            } else {
                CompareOp::Le
            },
            end,
            slice.length,
        );
        self.check(
            ends_inside,
            "range end index {} out of range for slice of length {}",
            &[end, slice.length],
        )?;
        if inclusive {
            end = self.ir.binary_with(BinaryOp::Add, end, 1);
        }
        let ordered = self.ir.compare(CompareOp::Le, start, end);
        self.check(
            ordered,
            "slice index starts at {} but ends at {}",
            &[start, end],
        )?;

        let length = self.ir.binary(BinaryOp::Sub, end, start);
        Ok(self.subslice(slice, start, length))
    }

    /// `[a, b, c]`.
    pub(super) fn array(&mut self, items: Vec<Object>) -> Flow<Object> {
        let array = Object::Array(items.into());
        if self
            .storable_type(&array)
            .is_none_or(|ty| ty.scalar_count() <= LISTED_ARRAY)
        {
            return Ok(array);
        }
        let stored = self.mutable(array)?;
        Ok(self.freeze(stored))
    }

    /// `[element; length]`.
    pub(super) fn repeat(&mut self, element: Object, length: usize) -> Flow<Object> {
        self.copying(|this| this.generate(length, &mut |_, _| Ok(element.clone())))
    }

    /// An array of what `make` gives for each index in turn.
    pub(super) fn generate(
        &mut self,
        length: usize,
        make: &mut dyn FnMut(&mut Self, Value) -> Flow<Object>,
    ) -> Flow<Object> {
        if length <= SMALL_ARRAY {
            let item = |index| {
                let index = self.usize(index);
                make(self, index)
            };
            let items = (0..length).map(item).collect::<Flow<_>>()?;
            return self.array(items);
        }
        let (anchor, count) = (self.anchor(), self.usize(length));
        let mut array = None;
        self.count_to(count, &mut |this, index| {
            let item = make(this, index)?;
            let Some(ty) = this.storable_type(&item) else {
                return this.unsupported(format!(
                    "a device can't keep over {SMALL_ARRAY} references in an array: keep indices"
                ));
            };
            let stored =
                array.insert(this.private_memory(&DataType::Array(ty.into(), length), anchor)?);
            let slice = this.slice(stored)?;
            let place = this.element(&slice, index)?;
            this.assign(&place, &item)
        })?;
        Ok(self.freeze(array.ok_or(Stop::Diverged)?))
    }

    /// `[[T; N]]` as `[T]`.
    pub(super) fn flatten(&mut self, slice: &Slice) -> Flow<Object> {
        let Backing::Memory {
            address,
            element: DataType::Array(element, width),
        } = &slice.backing
        else {
            return self
                .unsupported("a device can't flatten an array that is this small: index it twice");
        };
        let backing = Backing::Memory {
            address: address.clone(),
            element: (**element).clone(),
        };
        let length = self
            .ir
            .binary_with(BinaryOp::Mul, slice.length, *width as u64);
        Ok(Object::Slice(Rc::new(Slice { backing, length })))
    }

    /// `[T]` as `[[T; width]]`, less the elements that are left over.
    pub(super) fn group(&mut self, slice: &Slice, width: usize) -> Flow<Object> {
        if width == 0 {
            return self.unsupported("a device can't cut a slice into empty arrays");
        }
        let backing = match &slice.backing {
            Backing::Memory { address, element } => Backing::Memory {
                address: address.clone(),
                element: DataType::Array(element.clone().into(), width),
            },
            Backing::Members { .. } | Backing::Chosen { .. } => {
                return self.unsupported(
                    "a device can't take these elements as arrays: use `chunks_exact`",
                );
            }
            Backing::Values { items, first } => {
                let skipped = self.ir.kernel.as_constant(*first);
                let left = items
                    .len()
                    .saturating_sub(skipped.map_or(0, |known| known.bits() as usize));
                let places = self.places(slice, left)?;
                let groups = places.chunks_exact(width);
                Backing::Values {
                    items: groups.map(|group| Object::Array(group.into())).collect(),
                    first: self.usize(0),
                }
            }
        };
        let length = self
            .ir
            .binary_with(BinaryOp::Div, slice.length, width as u64);
        Ok(Object::Slice(Rc::new(Slice { backing, length })))
    }

    /// On the host an iteration may only index its own window of a buffer, even where it goes on to
    /// use less. Rewriting both ends of `place` shows the analysis that reach.
    pub(super) fn touch(&mut self, place: &Object) -> Flow<()> {
        match place {
            Object::Stored(address, ty) if !self.is_frozen(address) => {
                match ty.scalars().into_iter().min_by_key(|(offset, _)| *offset) {
                    Some((offset, scalar)) => {
                        let value = self.load(&address.plus(offset), scalar)?;
                        self.store(&address.plus(offset), value)
                    }
                    None => Ok(()),
                }
            }
            Object::Member(member) => match self.pooled(member)? {
                Some(element) => self.touch(&element),
                None => Ok(()),
            },
            Object::Slice(slice) => self.count_to(slice.length, &mut |this, index| {
                let element = this.element(slice, index)?;
                this.touch(&element)
            }),
            _ => Ok(()),
        }
    }
}
