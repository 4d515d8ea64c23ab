//! What comes into a region from the host: captures and constants.

use std::rc::Rc;

use omp_syntax::Slot;

use super::memory::{Address, Window};
use super::object::Object;
use super::sequence::{Backing, LISTED_ARRAY, Slice};
use super::{Flow, Lowerer, USIZE};
use crate::ir::{BinaryOp, CompareOp, Constant, Memory, Scalar, Space, Value};
use crate::source::data_type::DataType;
use crate::source::{Capture, Passing, Witness};
use crate::{BufferSource, ParameterSource};

impl Lowerer {
    pub(super) fn parameter(&mut self, source: ParameterSource, scalar: Scalar) -> Value {
        self.parameters.push(source);
        self.ir.parameter(scalar)
    }

    pub(super) fn bind_captures(&mut self, captures: &[Capture]) -> Flow<()> {
        for (position, capture) in captures.iter().enumerate() {
            let (place, mutable) = match capture.passing {
                Passing::Value => (self.passed_value(position, &capture.ty, 0)?, false),
                Passing::Buffer { writable, windowed } => (
                    self.passed_buffer(position, capture, writable, windowed),
                    writable,
                ),
            };
            self.captures.push(if capture.is_reference {
                place.borrowed(mutable)
            } else {
                place
            });
        }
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

    fn passed_buffer(
        &mut self,
        position: usize,
        capture: &Capture,
        writable: bool,
        windowed: bool,
    ) -> Object {
        let memory = self.new_memory(capture.name, Space::Global { writable }, &capture.ty);
        self.buffers.push(BufferSource::Capture(position));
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
        match &self.peel(place)? {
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
            Witness::Fields(ty, fields) => {
                let mut fields = fields.iter();
                Object::assemble(ty, |_, _| {
                    self.baked(fields.next().expect("each field has one"))
                })
            }
            Witness::Constant { ty, bytes } => self.decode(ty, bytes),
            Witness::Variant(ty, name) => match self.zero(ty)? {
                Object::Enum(zero) => self.variant(&zero, name, &[]),
                other => self.unexpected("an enum", &other),
            },
            Witness::Unavailable(problem) => self.unsupported(problem),
            other => unreachable!("the macro asked for a constant, and got {other:?}"),
        }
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
