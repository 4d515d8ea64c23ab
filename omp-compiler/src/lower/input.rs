//! What comes into a region from the host: captures and constants.

use std::rc::Rc;
use std::sync::Arc;

use omp_syntax::Slot;

use super::memory::{Address, Window};
use super::object::Object;
use super::sequence::{Backing, LISTED_ARRAY, Slice};
use super::{Flow, Lowerer, USIZE};
use crate::ir::{BinaryOp, CompareOp, Constant, Memory, Scalar, Space, Value};
use crate::source::data_type::DataType;
use crate::source::parts::Parts;
use crate::source::{Capture, Passing, Witness};
use crate::{BufferSource, ParameterSource};

impl Lowerer {
    pub(super) fn parameter(&mut self, source: ParameterSource, scalar: Scalar) -> Value {
        self.parameters.push(source);
        self.ir.parameter(scalar)
    }

    pub(super) fn bind_captures(&mut self, captures: &[Capture]) -> Flow<()> {
        let mut places = Vec::new();
        for (position, capture) in captures.iter().enumerate() {
            places.push(match capture.passing {
                Passing::Value => self.passed_value(position, &capture.ty, 0)?,
                _ => self.passed_buffer(position, capture),
            });
        }
        for (place, capture) in places.iter().zip(captures) {
            let (place, mutable) = match &capture.parts {
                Some((parts, pieces)) => {
                    let pieces = pieces.iter().map(|own| places[*own].clone());
                    (self.owner(parts, pieces.collect())?, true)
                }
                None => (
                    place.clone(),
                    matches!(capture.passing, Passing::Buffer { writable: true, .. }),
                ),
            };
            self.frame.captures.push(match capture.is_reference {
                true => place.borrowed(mutable),
                false => place,
            });
        }
        self.region_captures = self.frame.captures.clone();
        Ok(())
    }

    fn passed_value(&mut self, capture: usize, ty: &DataType, offset: usize) -> Flow<Object> {
        match ty {
            DataType::Scalar(scalar) => {
                Ok(Object::Value(self.passed_scalar(capture, *scalar, offset)))
            }
            DataType::Array(element, length) => {
                let item = |index| {
                    self.passed_value(capture, element, offset + index * element.layout().size)
                };
                Ok(Object::Array((0..*length).map(item).collect::<Flow<_>>()?))
            }
            _ => Object::assemble(ty, |ty, inner| {
                self.passed_value(capture, ty, offset + inner)
            }),
        }
    }

    /// Drivers take only the plain integers and floats as arguments.
    fn passed_scalar(&mut self, capture: usize, scalar: Scalar, offset: usize) -> Value {
        let mut field =
            |scalar, offset| self.parameter(ParameterSource::Field { capture, offset }, scalar);
        match scalar {
            Scalar::Bool => {
                let byte = field(Scalar::U8, offset);
                self.ir.compare_with(CompareOp::Ne, byte, 0)
            }
            Scalar::F16 | Scalar::BF16 => {
                let bits = field(Scalar::U16, offset);
                self.ir.bitcast(bits, scalar)
            }
            Scalar::I128 | Scalar::U128 => {
                let [low, high] = [field(Scalar::U64, offset), field(Scalar::U64, offset + 8)]
                    .map(|half| self.ir.cast(half, scalar));
                let high = self.ir.binary_with(BinaryOp::Shl, high, 64);
                self.ir.binary(BinaryOp::Or, high, low)
            }
            _ => field(scalar, offset),
        }
    }

    fn passed_buffer(&mut self, position: usize, capture: &Capture) -> Object {
        let (memory, writable, windowed) = match capture.passing {
            Passing::Buffer { writable, windowed } => {
                self.buffers.push(BufferSource::Capture(position));
                let space = Space::Global { writable };
                (
                    self.new_memory(capture.name, space, &capture.ty),
                    writable,
                    windowed,
                )
            }
            _ => {
                let memory =
                    self.new_memory(capture.name, Space::Private { bytes: 1 }, &capture.ty);
                self.unused.insert(memory);
                (memory, false, false)
            }
        };
        if !writable {
            self.frozen.insert(memory);
        }
        if windowed {
            let element = match &capture.ty {
                DataType::Array(element, _) if !capture.is_slice => element,
                other => other,
            };
            let window = Window {
                start: self.parameter(ParameterSource::WindowStart { capture: position }, USIZE),
                end: self.parameter(ParameterSource::WindowEnd { capture: position }, USIZE),
                shift: self.parameter(
                    ParameterSource::WindowShift { capture: position },
                    Scalar::I64,
                ),
                element_bytes: element.layout().size,
                is_reduced: false,
            };
            self.windows.insert(memory, window);
        }
        let address = Address::start_of(memory);
        if !capture.is_slice {
            return Object::Stored(address, capture.ty.clone());
        }
        let length = self.parameter(ParameterSource::Length { capture: position }, USIZE);
        let slice = Rc::new(Slice {
            backing: Backing::Memory {
                address,
                element: capture.ty.clone(),
            },
            length,
        });
        match &capture.axes {
            Some(axes) => self.passed_array(position, slice, axes, writable),
            None => Object::Slice(slice),
        }
    }

    /// The memories that a place may be in.
    pub(super) fn memories_of(&mut self, place: &Object) -> Flow<Vec<Memory>> {
        let (place, _) = self.referent(place)?;
        if let Object::Member(member) = place {
            let pieces = self.pieces_under(member.id);
            let each = pieces.iter().map(|piece| self.memories_of(piece));
            return Ok(each.collect::<Flow<Vec<_>>>()?.concat());
        }
        match &self.peel(&place)? {
            Object::Stored(address, _) => Ok(address.memories.to_vec()),
            Object::Slice(slice) if let Backing::Memory { address, .. } = &slice.backing => {
                Ok(address.memories.to_vec())
            }
            other => other
                .parts()
                .unwrap_or_default()
                .first()
                .map_or(Ok(Vec::new()), |part| self.memories_of(part)),
        }
    }

    pub(super) fn constant(&mut self, slot: Slot) -> Flow<Object> {
        let function = Rc::clone(&self.frame.function);
        self.baked(function.witness(slot))
    }

    pub(super) fn baked(&mut self, witness: &Witness) -> Flow<Object> {
        match witness {
            Witness::Constant { ty, bytes } => self.decode(ty, bytes),
            Witness::Parts(parts, pieces) => {
                (self.constant_owner(parts, pieces)).and_then(|own| self.read(&own))
            }
            Witness::Unavailable(problem) | Witness::HostOnly(problem) => self.unsupported(problem),
            other => unreachable!("the macro asked for a constant, and got {other:?}"),
        }
    }

    /// Its pieces are in memory, so that each use of the constant sees the same places.
    fn constant_owner(&mut self, parts: &Arc<Parts>, pieces: &[Witness]) -> Flow<Object> {
        if let Some(known) = self.constant_owners.get(&Arc::as_ptr(parts)) {
            return Ok(known.clone());
        }
        let pieces = pieces.iter().map(|piece| match piece {
            Witness::Constant {
                ty: DataType::Slice(element),
                bytes,
            } => {
                let (length, bytes) = bytes.split_first_chunk().expect("the length comes first");
                let ty = DataType::Array(element.clone(), usize::from_ne_bytes(*length));
                let table = self.table(&ty, bytes);
                self.slice(&table).map(Object::Slice)
            }
            other => self.baked(other),
        });
        let pieces = pieces.collect::<Flow<_>>()?;
        let root = self.owner(parts, pieces)?;
        self.constant_owners
            .insert(Arc::as_ptr(parts), root.clone());
        Ok(root)
    }

    pub(super) fn decode(&mut self, ty: &DataType, bytes: &[u8]) -> Flow<Object> {
        match ty {
            DataType::Scalar(scalar) => Ok(Object::Value(
                self.ir.constant(Constant::from_bytes(*scalar, bytes)),
            )),
            DataType::Array(..) if ty.scalar_count() > LISTED_ARRAY => {
                Ok(self.table(ty, &bytes[..ty.layout().size]))
            }
            DataType::Array(element, length) => {
                let item = |index| self.decode(element, &bytes[index * element.layout().size..]);
                Ok(Object::Array((0..*length).map(item).collect::<Flow<_>>()?))
            }
            DataType::Reference(target) => Ok(self.decode(target, bytes)?.borrowed(false)),
            _ => Object::assemble(ty, |ty, offset| self.decode(ty, &bytes[offset..])),
        }
    }
}
