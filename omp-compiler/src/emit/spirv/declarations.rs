//! Types, constants and variables, each declared once with the capability that it needs.

use rspirv::dr::{Instruction, Operand};
use rspirv::spirv::{BuiltIn, Capability, Decoration, Op, StorageClass, Word};

use super::Writer;
use crate::ir::{Constant, Scalar, Type};

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Declared {
    Type(Type),
    Constant(Constant),
    Zero(Type),
    Input(BuiltIn),
    /// A variable through which halves with this many lanes are converted.
    HalfBuffer(u32),
    Pointer(StorageClass, Word),
    Array(Word, u32),
}

/// Integers have no sign in SPIR-V, and a half is kept as its bits.
pub fn representation(ty: Type) -> Type {
    if ty.scalar.is_integer() || ty.scalar.is_half() {
        ty.scalar.unsigned().vector(ty.lanes)
    } else {
        ty
    }
}

impl Writer<'_> {
    pub(super) fn once(&mut self, what: Declared, declare: impl FnOnce(&mut Self) -> Word) -> Word {
        if let Some(id) = self.declared.get(&what) {
            return *id;
        }
        let id = declare(self);
        self.declared.insert(what, id);
        id
    }

    /// Appends to the module's declarations. rspirv's own methods search them all each time.
    pub(super) fn global(&mut self, op: Op, type_id: Option<Word>, operands: Vec<Operand>) -> Word {
        let id = self.module.id();
        let instruction = Instruction::new(op, type_id, Some(id), operands);
        self.module
            .module_mut()
            .types_global_values
            .push(instruction);
        id
    }

    pub(super) fn type_id(&mut self, ty: impl Into<Type>) -> Word {
        let ty = representation(ty.into());
        self.once(Declared::Type(ty), |writer| {
            let capability = match (ty.scalar, ty.lanes) {
                (_, 8..) => Capability::Vector16,
                (Scalar::U8, _) => Capability::Int8,
                (Scalar::U16, _) => Capability::Int16,
                (Scalar::U64, _) => Capability::Int64,
                (Scalar::F64, _) => Capability::Float64,
                _ => Capability::Kernel,
            };
            writer.require(capability);
            let [bits, lanes, unsigned] =
                [ty.scalar.bits(), ty.lanes, 0].map(Operand::LiteralBit32);
            let (op, operands) = match ty.scalar {
                scalar if ty.lanes > 1 => (
                    Op::TypeVector,
                    vec![Operand::IdRef(writer.type_id(scalar)), lanes],
                ),
                Scalar::Bool => (Op::TypeBool, vec![]),
                Scalar::F32 | Scalar::F64 => (Op::TypeFloat, vec![bits]),
                _ => (Op::TypeInt, vec![bits, unsigned]),
            };
            writer.global(op, None, operands)
        })
    }

    /// The real 16-bit float, which may only be pointed to.
    pub(super) fn half_type(&mut self) -> Word {
        self.once(Declared::Type(Scalar::F16.into()), |writer| {
            writer.require(Capability::Float16Buffer);
            writer.global(Op::TypeFloat, None, vec![Operand::LiteralBit32(16)])
        })
    }

    pub(super) fn pointer_type(&mut self, class: StorageClass, pointee: Word) -> Word {
        self.once(Declared::Pointer(class, pointee), |writer| {
            writer.global(
                Op::TypePointer,
                None,
                vec![class.into(), Operand::IdRef(pointee)],
            )
        })
    }

    pub(super) fn pointer_to(&mut self, class: StorageClass, ty: impl Into<Type>) -> Word {
        let pointee = self.type_id(ty);
        self.pointer_type(class, pointee)
    }

    pub(super) fn array_type(&mut self, element: Scalar, length: u32) -> Word {
        let element = self.type_id(element);
        self.once(Declared::Array(element, length), |writer| {
            let length = writer.number(Scalar::U32, length);
            writer.global(Op::TypeArray, None, super::ids(&[element, length]))
        })
    }

    pub(super) fn constant(&mut self, constant: Constant) -> Word {
        let (scalar, bits) = (constant.scalar(), constant.bits());
        self.once(Declared::Constant(constant), |writer| {
            let (op, operands) = match scalar.bits() {
                1 if constant.as_bool() => (Op::ConstantTrue, vec![]),
                1 => (Op::ConstantFalse, vec![]),
                64 => (Op::Constant, vec![Operand::LiteralBit64(bits as u64)]),
                _ => (Op::Constant, vec![Operand::LiteralBit32(bits as u32)]),
            };
            let type_id = writer.type_id(scalar);
            writer.global(op, Some(type_id), operands)
        })
    }

    pub(super) fn zero(&mut self, ty: Type) -> Word {
        self.once(Declared::Zero(ty), |writer| {
            let type_id = writer.type_id(ty);
            writer.global(Op::ConstantNull, Some(type_id), vec![])
        })
    }

    /// A private variable. They all go in the function's first block, which holds nothing else.
    pub(super) fn variable_behind(&mut self, pointer: Word) -> Word {
        let (class, id) = (StorageClass::Function, self.module.id());
        let variable = Instruction::new(Op::Variable, Some(pointer), Some(id), vec![class.into()]);
        let function = self.module.selected_function().expect(super::IN_ORDER);
        self.module.module_mut().functions[function].blocks[0]
            .instructions
            .push(variable);
        id
    }

    pub(super) fn variable(&mut self, ty: Type) -> Word {
        let pointer = self.pointer_to(StorageClass::Function, ty);
        self.variable_behind(pointer)
    }

    /// The variable of three `U64` that the driver fills.
    pub(super) fn input(&mut self, builtin: BuiltIn) -> Word {
        self.once(Declared::Input(builtin), |writer| {
            let class = StorageClass::Input;
            let pointer = writer.pointer_to(class, Scalar::U64.vector(3));
            let id = writer.global(Op::Variable, Some(pointer), vec![class.into()]);
            writer
                .module
                .decorate(id, Decoration::BuiltIn, [builtin.into()]);
            writer.module.decorate(id, Decoration::Constant, []);
            writer.inputs.push(id);
            id
        })
    }
}
