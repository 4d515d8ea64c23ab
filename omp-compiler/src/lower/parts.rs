//! Values that own or borrow data, and come from the host. Their structure is brought out a level at
//! a time, so a field that the region never touches costs nothing, and may be anything.

use std::collections::HashSet;
use std::rc::Rc;

use super::object::{Enum, Object};
use super::sequence::{Backing, Slice};
use super::{Flow, Lowerer};
use crate::ir::{BinaryOp, Value};
use crate::source::data_type::DataType;
use crate::source::parts::{Kind, Part, Parts, Spans, Tag, Target};

/// The parts of one value, and the place of each of its pieces.
pub struct Owner {
    parts: Vec<Part>,
    pieces: Vec<Object>,
}

/// One part of one of the lowering's owners.
#[derive(Clone, Copy, PartialEq)]
pub struct PartId {
    pub owner: usize,
    part: usize,
}

/// What a part is for the element at `index` of its pool.
#[derive(Clone)]
pub struct Member {
    pub id: PartId,
    pub index: Value,
    pub ty: DataType,
}

impl PartId {
    pub fn beside(self, part: usize) -> Self {
        Self { part, ..self }
    }
}

impl Lowerer {
    pub(super) fn owner(&mut self, parts: &Parts, pieces: Vec<Object>) -> Flow<Object> {
        let id = PartId {
            owner: self.owners.len(),
            part: parts.root,
        };
        let parts = parts.all.clone();
        self.owners.push(Rc::new(Owner { parts, pieces }));
        let index = self.usize(0);
        self.member(id, index)
    }

    pub(super) fn part(&self, id: PartId) -> &Part {
        &self.owners[id.owner].parts[id.part]
    }

    fn piece(&self, id: PartId, piece: usize) -> Object {
        self.owners[id.owner].pieces[piece].clone()
    }

    fn element_of_piece(&mut self, id: PartId, piece: usize, index: Value) -> Flow<Object> {
        let pool = self.slice(&self.piece(id, piece))?;
        self.element(&pool, index)
    }

    pub(super) fn member(&mut self, id: PartId, index: Value) -> Flow<Object> {
        let ty = self.part(id).ty.clone();
        match self.part(id).kind {
            Kind::Piece(piece) => Ok(self.piece(id, piece)),
            Kind::Field { pool, offset } => match self.element_of_piece(id, pool, index)? {
                Object::Stored(address, _) => Ok(Object::Stored(address.plus(offset), ty)),
                _ => unreachable!("a pool is in memory"),
            },
            _ => Ok(Object::Member(Member { id, index, ty })),
        }
    }

    /// `length` elements of a pool, from `first`.
    pub(super) fn members(&mut self, id: PartId, first: Value, length: Value) -> Flow<Object> {
        let backing = match self.member(id, first)? {
            Object::Stored(address, element) => Backing::Memory { address, element },
            _ => Backing::Members { id, first },
        };
        Ok(Object::Slice(Rc::new(Slice { backing, length })))
    }

    pub(super) fn expand_member(&mut self, member: &Member) -> Flow<Object> {
        let (owner, Member { id, index, ty }) = (Rc::clone(&self.owners[member.id.owner]), member);
        let Part { name, kind, .. } = &owner.parts[id.part];
        match (kind, ty) {
            (Kind::Compound(items), DataType::Array(..)) => {
                let items = items.iter().map(|own| self.member(id.beside(*own), *index));
                Ok(Object::Array(items.collect::<Flow<_>>()?))
            }
            (Kind::Compound(fields), _) => {
                let mut fields = fields.iter().map(|own| id.beside(*own));
                Object::assemble(ty, |_, _| {
                    self.member(fields.next().expect("each field has a part"), *index)
                })
            }
            (Kind::Enum { tag, fields }, DataType::Enum(choice)) => {
                let (mut fields, mut payloads) = (fields.iter(), Vec::new());
                for variant in &choice.variants {
                    let payload = variant.fields.iter().zip(&mut fields).map(|(field, part)| {
                        let place = match part {
                            Some(part) => self.member(id.beside(*part), *index)?,
                            None => self.zero(&field.ty)?,
                        };
                        Ok((field.name, place))
                    });
                    payloads.push(Object::record(variant.name, payload.collect::<Flow<_>>()?));
                }
                let tag = match *tag {
                    Tag::Known(tag) => Object::Value(self.ir.number(choice.tag, tag as u64)),
                    Tag::Part(part) => self.member(id.beside(part), *index)?,
                };
                let ty = choice.clone();
                Ok(Object::Enum(Rc::new(Enum { ty, tag, payloads })))
            }
            (Kind::Link { borrow, target }, _) => {
                let place = self.target(member, *target)?;
                match borrow {
                    Some(mutable) => Ok(place.borrowed(*mutable)),
                    None => self.expand(&place),
                }
            }
            (Kind::Opaque(problem), _) => self.unsupported(format!("`{name}` {problem}")),
            _ => Ok(Object::Member(member.clone())),
        }
    }

    fn target(&mut self, link: &Member, target: Target) -> Flow<Object> {
        let (id, index) = (link.id.beside(target.part), link.index);
        let (first, length) = match target.spans {
            Spans::Aligned => return self.member(id, index),
            Spans::Even(length) => {
                let length = self.scalar(&self.piece(id, length))?;
                (self.ir.binary(BinaryOp::Mul, index, length), length)
            }
            Spans::Listed { table, longest } => {
                let span = self.element_of_piece(id, table, index)?;
                let span = self.elements(&span, 2)?;
                let length = match target.is_slice {
                    true => self.scalar(&span[1])?,
                    false => self.usize(1),
                };
                match longest.filter(|_| self.for_host) {
                    // The host has no pool, so its plan may see one that shows the rows to be apart.
                    Some(longest) => {
                        let longest = self.scalar(&self.piece(id, longest))?;
                        let first = self.ir.binary(BinaryOp::Mul, index, longest);
                        (first, self.ir.binary(BinaryOp::Min, length, longest))
                    }
                    None => (self.scalar(&span[0])?, length),
                }
            }
        };
        match target.is_slice {
            true => self.members(id, first, length),
            false => self.member(id, first),
        }
    }

    /// Whether it leads to data that lie elsewhere.
    pub(super) fn is_link(&self, place: &Object) -> bool {
        match place {
            Object::Member(own) => matches!(self.part(own.id).kind, Kind::Link { .. }),
            Object::Choice { options, .. } => options.iter().any(|own| self.is_link(own)),
            _ => false,
        }
    }

    /// A reference to what a link leads to, or to any other place itself.
    pub(super) fn reference_to_target(&mut self, place: &Object) -> Flow<Object> {
        match place {
            Object::Member(link) if let Kind::Link { borrow, target } = self.part(link.id).kind => {
                Ok(self.target(link, target)?.borrowed(borrow != Some(false)))
            }
            Object::Choice { .. } if self.is_link(place) => self.expand(place),
            Object::Reference { .. } => Ok(place.clone()),
            other => Ok(other.clone().borrowed(true)),
        }
    }

    /// What it owns stays where it is.
    pub(super) fn read_member(&mut self, member: &Member) -> Flow<Object> {
        match self.part(member.id).kind {
            Kind::Link { borrow: None, .. } | Kind::Dynamic(_) | Kind::Opaque(_) => {
                Ok(Object::Member(member.clone()))
            }
            _ => self.expand_member(member).and_then(|own| self.read(&own)),
        }
    }

    pub(super) fn assign_member(&mut self, member: &Member, value: &Object) -> Flow<()> {
        let Part { name, kind, .. } = self.part(member.id);
        if !matches!(kind, Kind::Compound(_)) {
            return self.unsupported(format!(
                "a device can't replace `{name}`, which is more than plain data: assign its fields or its elements"
            ));
        }
        self.require_no_drop(&member.ty)?;
        let place = self.expand_member(member)?;
        self.assign(&place, value)
    }

    /// The element of its pool that it is all of.
    pub(super) fn pooled(&mut self, member: &Member) -> Flow<Option<Object>> {
        let pool = self.part(member.id).pool;
        pool.map(|pool| self.element_of_piece(member.id, pool, member.index))
            .transpose()
    }

    /// The places of the pieces that hold any of a part's data.
    pub(super) fn pieces_under(&self, id: PartId) -> Vec<Object> {
        let (mut pending, mut seen, mut pieces) = (vec![id.part], HashSet::new(), Vec::new());
        while let Some(part) = pending.pop() {
            match &self.part(id.beside(part)).kind {
                _ if !seen.insert(part) => {}
                Kind::Piece(piece) | Kind::Field { pool: piece, .. } => {
                    pieces.push(self.piece(id, *piece));
                }
                Kind::Compound(fields) => pending.extend(fields),
                Kind::Enum { fields, .. } => pending.extend(fields.iter().flatten()),
                Kind::Link { target, .. } => pending.push(target.part),
                Kind::Dynamic(types) => pending.extend(types.iter().map(|(part, _)| part)),
                Kind::Opaque(_) => {}
            }
        }
        pieces
    }
}
