//! Variables that hold references.
//!
//! The IR has no addresses. A variable that holds a reference keeps a list of all that it has been
//! pointed at, and a selector says which is current when the region runs.

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use super::foresight::{Foreseen, Key};
use super::memory::Address;
use super::object::Object;
use super::parts::PartId;
use super::sequence::{Backing, Slice};
use super::storage::Anchor;
use super::{Flow, Lowerer, USIZE};
use crate::ir::{Handle, Memory, Value, Variable};
use crate::source::Witness;
use crate::source::data_type::DataType;

/// What a pointer was found to reach only after a loop had read it.
#[derive(Clone)]
pub enum Place {
    Memory(Vec<Foreseen>, DataType),
    Members(PartId, bool),
    Copy(DataType),
    Function(Object),
}

pub struct Pointer {
    key: Key,
    anchor: Anchor,
    /// A position in `targets`.
    pub selector: Variable,
    /// For a target in memory: the handle's index, the offset in units of alignment, and a slice's length.
    /// For one in a pool, `offset` is its index.
    memory: Variable,
    offset: Variable,
    length: Variable,
    targets: RefCell<Vec<Target>>,
    /// Its type, if it has been set to a reference that points nowhere.
    absent: RefCell<Option<DataType>>,
    mutable: Cell<bool>,
    /// Whether it has been set to an empty sequence, so that no array's type gives its length.
    may_be_empty: Cell<bool>,
    /// Once a loop has read it, new targets would be missing from that read on later passes.
    read_in_loop: Cell<bool>,
}

#[derive(Clone)]
enum Target {
    /// `ty` is a [`DataType::Slice`] for a slice.
    Memory { memories: Vec<Memory>, ty: DataType },
    /// A part that is more than plain data, or a slice of those.
    Members { id: PartId, is_slice: bool },
    /// What a shared reference points at can't change, so a copy serves.
    Copy(Object, Option<DataType>),
    /// What a `fn` pointer has been set to.
    Function(Object),
    /// Variables that are borrowed mutably.
    Variables(Object),
}

impl Pointer {
    pub fn is_mutable(&self) -> bool {
        self.mutable.get()
    }

    fn find(&self, test: impl Fn(&Target) -> bool) -> Option<usize> {
        self.targets.borrow().iter().position(test)
    }
}

fn is_same_place(left: &Object, right: &Object) -> bool {
    match (left, right) {
        (Object::Variable(left), Object::Variable(right)) => left == right,
        (Object::Record(left), Object::Record(right)) => Rc::ptr_eq(left, right),
        (Object::Enum(left), Object::Enum(right)) => Rc::ptr_eq(left, right),
        (Object::Vector(left), Object::Vector(right)) => Rc::ptr_eq(left, right),
        (Object::Function(name, left), Object::Function(other, right)) => match (&**left, &**right)
        {
            (Witness::Function(left), Witness::Function(right)) => left.instance == right.instance,
            (Witness::Builtin, Witness::Builtin) => name == other,
            _ => Rc::ptr_eq(left, right),
        },
        _ => false,
    }
}

const MOVING: &str = "a loop points this reference at other data than it began with: keep an index or a flag in the variable, and take the reference inside the loop";

/// The type that covers both: a slice, if rustc has coerced arrays to one.
fn common_type(left: &DataType, right: &DataType) -> Option<DataType> {
    match (left, right) {
        _ if left == right => Some(left.clone()),
        (
            DataType::Array(left, _) | DataType::Slice(left),
            DataType::Array(right, _) | DataType::Slice(right),
        ) if left == right => Some(DataType::Slice(left.clone())),
        _ => None,
    }
}

fn alignment(ty: &DataType) -> usize {
    match ty {
        DataType::Slice(element) => element.layout().align,
        _ => ty.layout().align,
    }
}

impl Lowerer {
    pub(super) fn new_pointer(&mut self, anchor: Anchor) -> Flow<Rc<Pointer>> {
        let [selector, memory, offset, length] = [(); 4].map(|()| self.new_variable(USIZE, anchor));
        let (key, mut targets) = (self.key("pointer"), Vec::new());
        let (foreseen, mutable) = self
            .foresight
            .targets
            .get(&key)
            .cloned()
            .unwrap_or_default();
        for place in foreseen {
            targets.push(match place {
                Place::Memory(all, ty) => {
                    let memories =
                        Vec::from_iter(all.iter().filter_map(|own| self.recall(own, anchor)));
                    if memories.is_empty() {
                        continue;
                    }
                    Target::Memory { memories, ty }
                }
                Place::Members(id, is_slice) if id.owner < self.owners.len() => {
                    Target::Members { id, is_slice }
                }
                Place::Copy(ty) => Target::Copy(self.storage_of(&ty, anchor)?, Some(ty)),
                Place::Function(own) => Target::Function(own),
                _ => continue,
            });
        }
        Ok(Rc::new(Pointer {
            key,
            anchor,
            selector,
            memory,
            offset,
            length,
            targets: RefCell::new(targets),
            absent: RefCell::default(),
            mutable: Cell::new(mutable),
            may_be_empty: Cell::new(false),
            read_in_loop: Cell::new(false),
        }))
    }

    /// What a chain of references ends at, and whether all of them are `&mut`.
    pub(super) fn referent(&mut self, reference: &Object) -> Flow<(Object, bool)> {
        let (mut target, mut mutable) = (reference.clone(), true);
        while let Object::Reference {
            mutable: borrow,
            target: inner,
        } = self.expand(&target)?
        {
            (target, mutable) = ((*inner).clone(), mutable && borrow);
        }
        Ok((target, mutable))
    }

    pub(super) fn assign_pointer(&mut self, pointer: &Pointer, reference: &Object) -> Flow<()> {
        if let Object::Reference { target, .. } = reference
            && let Object::Absent(ty) = &**target
        {
            pointer.absent.replace(Some(ty.clone()));
            return Ok(());
        }
        let (mut target, mutable) = self.referent(reference)?;
        // All that one pool holds is one target, whichever links lead there.
        while matches!(target, Object::Member(_)) && self.is_link(&target) {
            let reference = self.reference_to_target(&target)?;
            (target, _) = self.referent(&reference)?;
        }
        pointer.mutable.set(pointer.is_mutable() || mutable);
        if let Object::Slice(slice) = &target
            && let Backing::Chosen {
                selector,
                options,
                first,
            } = &slice.backing
        {
            let options = options
                .iter()
                .map(|own| self.subslice(own, *first, slice.length));
            target = Object::Choice {
                selector: *selector,
                options: options.collect(),
            };
        }
        if let Object::Choice { selector, options } = &target
            && options
                .iter()
                .any(|own| !matches!(own, Object::Value(_) | Object::Variable(_)))
            && (mutable
                || options.iter().any(|own| {
                    matches!(
                        own,
                        Object::Member(_)
                            | Object::Slice(_)
                            | Object::Vector(_)
                            | Object::Function(..)
                    ) || !own.may_share_type(&options[0])
                }))
        {
            let keys = Vec::from_iter(0..options.len());
            let assigned = self.switch(Some(*selector), &keys, &mut |this, position| {
                this.assign_pointer(pointer, &options[position].clone().borrowed(mutable))?;
                Ok(Object::unit())
            });
            return assigned.map(drop);
        }
        let place = match &target {
            Object::Member(_) => target.clone(),
            Object::Vector(_) if mutable => target.clone(),
            _ => self.expand(&target)?,
        };
        let is_sequence = matches!(
            place,
            Object::Slice(_) | Object::Array(_) | Object::Stored(_, DataType::Array(..))
        );
        let copies = pointer.find(|target| matches!(target, Target::Copy(..)));
        let position = match (&target, &place) {
            (_, Object::Slice(_)) => self.point_at_sequence(pointer, &place)?,
            (_, Object::Member(own)) => self.point_at_members(pointer, own.id, own.index, false),
            (_, Object::Function(..)) => {
                let is_same = |own: &Target| matches!(own, Target::Function(known) if is_same_place(known, &place));
                (pointer.find(is_same))
                    .unwrap_or_else(|| self.add_target(pointer, Target::Function(place.clone())))
            }
            _ if !mutable && (copies.is_some() || !is_sequence) => {
                self.point_at_copy(pointer, &place)?
            }
            _ if is_sequence => self.point_at_sequence(pointer, &place)?,
            (Object::Stored(address, ty), _) => self.point_at_memory(pointer, address, ty)?,
            _ => self.point_at_variables(pointer, place)?,
        };
        let position = self.usize(position);
        self.ir.set(pointer.selector, position);
        Ok(())
    }

    fn add_target(&mut self, pointer: &Pointer, target: Target) -> usize {
        pointer.targets.borrow_mut().push(target);
        self.note_growth(pointer);
        pointer.targets.borrow().len() - 1
    }

    fn is_too_late(&self, pointer: &Pointer) -> bool {
        pointer.read_in_loop.get() && self.loop_depth > pointer.anchor.loop_depth
    }

    /// If a read has missed a target, the next attempt has them all from the start.
    fn note_growth(&mut self, pointer: &Pointer) {
        if !self.is_too_late(pointer) {
            return;
        }
        let targets = pointer.targets.borrow().clone();
        let places = targets.into_iter().filter_map(|target| match target {
            Target::Memory { memories, ty } => Some(Place::Memory(
                memories.iter().map(|own| self.foresee(*own)).collect(),
                ty,
            )),
            Target::Members { id, is_slice } => Some(Place::Members(id, is_slice)),
            Target::Copy(_, ty) => ty.map(Place::Copy),
            Target::Function(own) => Some(Place::Function(own)),
            Target::Variables(_) => None,
        });
        let foreseen = (places.collect(), pointer.is_mutable());
        self.foresight.targets.insert(pointer.key, foreseen);
        self.try_again(MOVING);
    }

    fn point_at_members(
        &mut self,
        pointer: &Pointer,
        id: PartId,
        index: Value,
        is_slice: bool,
    ) -> usize {
        self.ir.set(pointer.offset, index);
        let wanted = (id, is_slice);
        let found = pointer.find(
            |own| matches!(*own, Target::Members { id, is_slice } if (id, is_slice) == wanted),
        );
        found.unwrap_or_else(|| self.add_target(pointer, Target::Members { id, is_slice }))
    }

    fn point_at_copy(&mut self, pointer: &Pointer, place: &Object) -> Flow<usize> {
        let value = self.read(place)?;
        let position = match pointer
            .find(|target| matches!(target, Target::Copy(own, _) if own.may_share_type(&value)))
        {
            Some(position) => position,
            None => {
                let storage = self.storage_like(&value, pointer.anchor)?;
                self.add_target(pointer, Target::Copy(storage, self.type_of(&value)))
            }
        };
        let Target::Copy(storage, _) = pointer.targets.borrow()[position].clone() else {
            unreachable!()
        };
        self.assign(&storage, &value)?;
        Ok(position)
    }

    fn point_at_variables(&mut self, pointer: &Pointer, place: Object) -> Flow<usize> {
        let stays_visible = |leaf: &Object| match leaf {
            Object::Variable(_) | Object::Pointer(_) | Object::Vector(_) => true,
            Object::Stored(address, _) => address.is_fixed(),
            _ => false,
        };
        if !place.all_leaves(&stays_visible) {
            return self.unsupported(
                "a device can't keep this `&mut` for later: assign through it where it is made",
            );
        }
        match pointer.find(
            |target| matches!(target, Target::Variables(known) if is_same_place(known, &place)),
        ) {
            Some(position) => Ok(position),
            None if self.is_too_late(pointer) => self.unsupported(MOVING),
            None => Ok(self.add_target(pointer, Target::Variables(place))),
        }
    }

    fn point_at_sequence(&mut self, pointer: &Pointer, place: &Object) -> Flow<usize> {
        let slice = self.slice(place)?;
        self.ir.set(pointer.length, slice.length);
        let (address, element) = match &slice.backing {
            Backing::Memory { address, element } => (address.clone(), element.clone()),
            Backing::Chosen { .. } => unreachable!("each of its options is assigned by itself"),
            Backing::Members { id, first } => {
                return Ok(self.point_at_members(pointer, *id, *first, true));
            }
            Backing::Values { items, .. } if items.is_empty() => {
                self.point_at_nothing(pointer);
                return Ok(0);
            }
            // A copy serves only for what can't change.
            Backing::Values { items, .. }
                if pointer.is_mutable() && self.is_variable(&items[0]) =>
            {
                return self.unsupported(
                    "a device can't keep this `&mut` for later: assign through it where it is made",
                );
            }
            Backing::Values { items, first } => {
                let value = self.read(&Object::Array(Rc::clone(items)))?;
                let storage = self.storage_like(&value, pointer.anchor)?;
                self.assign(&storage, &value)?;
                let Object::Stored(address, DataType::Array(element, _)) = storage else {
                    return self.unsupported("a device can't keep a reference to this array in a variable that changes: keep an index");
                };
                (
                    address.stepped(*first, element.layout().size),
                    (*element).clone(),
                )
            }
        };
        let ty = match place {
            _ if pointer.may_be_empty.get() => DataType::Slice(element.into()),
            Object::Stored(_, ty) => ty.clone(),
            Object::Array(items) => DataType::Array(element.into(), items.len()),
            _ => DataType::Slice(element.into()),
        };
        self.point_at_memory(pointer, &address, &ty)
    }

    /// With a length of zero, any target serves.
    fn point_at_nothing(&mut self, pointer: &Pointer) {
        pointer.may_be_empty.set(true);
        let nothing = DataType::Slice(DataType::Opaque.into());
        pointer.absent.replace(Some(nothing));
        let mut grows = false;
        for target in pointer.targets.borrow_mut().iter_mut() {
            if let Target::Memory { ty, .. } = target
                && let DataType::Array(element, _) = ty
            {
                (*ty, grows) = (DataType::Slice(element.clone()), true);
            }
        }
        if grows {
            self.note_growth(pointer);
        }
    }

    fn point_at_memory(
        &mut self,
        pointer: &Pointer,
        address: &Address,
        ty: &DataType,
    ) -> Flow<usize> {
        for memory in address.memories.iter() {
            self.extend_reservation(*memory, pointer.anchor);
        }
        let offset = self.index_of(address, alignment(ty));
        self.ir.set(pointer.offset, offset);
        let memory = address
            .selector
            .unwrap_or_else(|| self.usize(address.memories[0].index()));
        self.ir.set(pointer.memory, memory);

        let found = pointer.find(|target| matches!(target, Target::Memory { .. }));
        let mut targets = pointer.targets.borrow_mut();
        let position = found.unwrap_or_else(|| {
            targets.push(Target::Memory {
                memories: Vec::new(),
                ty: ty.clone(),
            });
            targets.len() - 1
        });
        let Target::Memory {
            memories,
            ty: known,
        } = &mut targets[position]
        else {
            unreachable!()
        };
        let Some(common) = common_type(known, ty) else {
            return self.unsupported("a device can't point one variable at both of these arrays: use a variable for each");
        };
        let added: Vec<_> = address
            .memories
            .iter()
            .filter(|memory| !memories.contains(memory))
            .collect();
        let grows = !added.is_empty() || common != *known;
        memories.extend(added);
        *known = common;
        drop(targets);
        if grows {
            self.note_growth(pointer);
        }
        Ok(position)
    }

    pub(super) fn read_pointer(&mut self, pointer: &Pointer) -> Flow<Object> {
        let in_loop = self.loop_depth > pointer.anchor.loop_depth;
        pointer
            .read_in_loop
            .set(pointer.read_in_loop.get() || in_loop);
        if pointer.targets.borrow().is_empty() {
            let absent = pointer.absent.borrow().clone();
            return Ok(Object::Absent(absent.unwrap_or(DataType::Opaque)).borrowed(false));
        }
        let targets = pointer.targets.borrow().clone();
        let mut options = targets
            .iter()
            .map(|target| self.target_place(pointer, target))
            .collect::<Flow<Vec<_>>>()?;
        let target = match options.len() {
            1 => options.remove(0),
            _ => Object::Choice {
                selector: self.ir.get(pointer.selector),
                options: options.into(),
            },
        };
        Ok(target.borrowed(pointer.is_mutable()))
    }

    fn target_place(&mut self, pointer: &Pointer, target: &Target) -> Flow<Object> {
        match target {
            // The reference must keep its value when the variable is assigned again.
            Target::Copy(storage, _) => self.read(storage),
            Target::Variables(place) | Target::Function(place) => Ok(place.clone()),
            Target::Members { id, is_slice } => {
                let (index, length) = (self.ir.get(pointer.offset), self.ir.get(pointer.length));
                match is_slice {
                    true => self.members(*id, index, length),
                    false => self.member(*id, index),
                }
            }
            Target::Memory { memories, ty } => {
                let selector = (memories.len() > 1).then(|| self.ir.get(pointer.memory));
                let address = Address::start_of_one(memories.as_slice().into(), selector)
                    .stepped(self.ir.get(pointer.offset), alignment(ty));
                Ok(match ty {
                    DataType::Slice(element) => {
                        let backing = Backing::Memory {
                            address,
                            element: (**element).clone(),
                        };
                        Object::Slice(Rc::new(Slice {
                            backing,
                            length: self.ir.get(pointer.length),
                        }))
                    }
                    _ => Object::Stored(address, ty.clone()),
                })
            }
        }
    }
}
