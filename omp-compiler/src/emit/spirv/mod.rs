//! Writes a legal kernel as SPIR-V for OpenCL and Level Zero: version 1.0, unless it sets the
//! width of its sub-groups.

mod control;
mod declarations;
mod function;
mod library;
mod memory;
mod operation;

use std::collections::HashMap;

use rspirv::binary::Assemble;
use rspirv::dr::{Builder, InsertPoint, Instruction, Operand};
use rspirv::spirv::{
    AddressingModel, Capability, Decoration, ExecutionMode, ExecutionModel, FunctionControl,
    FunctionParameterAttribute, MemoryAccess, MemoryModel, Op, Word,
};

use super::Job;
use crate::ir::{Constant, Handle, Operation, Space, Type, Value};
use control::Flow;
use declarations::Declared;

/// rspirv's builder fails only when it is called outside a function or a block.
const IN_ORDER: &str = "instructions are written inside a block of a function";

pub(super) fn write(job: Job) -> Vec<u32> {
    let mut writer = Writer::new(job);
    let function = writer.begin_kernel();
    writer.body(|writer| writer.statements(&job.kernel.body));
    for (name, function) in job.kernel.functions.iter() {
        writer.define_function(name, function);
    }
    writer.declare_entry(function);
    writer.module.module().assemble()
}

struct Writer<'a> {
    job: Job<'a>,
    module: Builder,
    /// The `OpenCL.std` instructions.
    library: Word,
    declared: HashMap<Declared, Word>,
    /// The built-in variables that are read.
    inputs: Vec<Word>,
    has_shuffle: bool,
    flow: Flow,
    /// The id of each of the kernel's names. Those of variables and memories are pointers.
    functions: Vec<Word>,
    parameters: Vec<Word>,
    values: Vec<Word>,
    variables: Vec<Word>,
    memories: Vec<Word>,
}

impl<'a> Writer<'a> {
    fn new(job: Job<'a>) -> Self {
        let mut module = Builder::new();
        module.set_version(1, 0);
        module.capability(Capability::Addresses);
        module.capability(Capability::Kernel);
        module.memory_model(AddressingModel::Physical64, MemoryModel::OpenCL);
        Self {
            job,
            library: module.ext_inst_import("OpenCL.std"),
            functions: Vec::from_iter(job.kernel.functions.iter().map(|_| module.id())),
            module,
            declared: HashMap::new(),
            inputs: Vec::new(),
            has_shuffle: false,
            flow: Flow::default(),
            parameters: Vec::new(),
            values: vec![0; job.kernel.values.len()],
            variables: vec![0; job.kernel.variables.len()],
            memories: vec![0; job.kernel.memories.len()],
        }
    }

    /// Gives the ids of the function's parameters.
    fn begin_function(
        &mut self,
        id: Word,
        control: FunctionControl,
        types: Vec<Word>,
    ) -> Vec<Word> {
        let void = self.module.type_void();
        let signature = self.module.type_function(void, types.clone());
        (self
            .module
            .begin_function(void, Some(id), control, signature))
        .expect(IN_ORDER);
        let parameter = |ty| self.module.function_parameter(ty).expect(IN_ORDER);
        types.into_iter().map(parameter).collect()
    }

    fn begin_kernel(&mut self) -> Word {
        let Job { kernel, usage, .. } = self.job;
        let mut types = Vec::from_iter(kernel.buffers().map(|memory| self.memory_pointer(memory)));
        types.extend(kernel.parameters.iter().map(|scalar| self.type_id(*scalar)));
        let function = self.module.id();
        let mut arguments =
            (self.begin_function(function, FunctionControl::NONE, types)).into_iter();
        for (memory, argument) in kernel.buffers().zip(&mut arguments) {
            self.memories[memory.index()] = argument;
            if usage.is_restrict(memory) {
                self.promise(argument, FunctionParameterAttribute::NoAlias);
            }
            if !usage.memories[memory].is_written {
                self.promise(argument, FunctionParameterAttribute::NoWrite);
            }
        }
        self.parameters = arguments.collect();
        for (memory, info) in kernel.memories.iter() {
            if matches!(info.space, Space::Local { .. }) {
                self.declare_array(memory);
            }
        }
        function
    }

    fn promise(&mut self, argument: Word, attribute: FunctionParameterAttribute) {
        (self.module).decorate(argument, Decoration::FuncParamAttr, [attribute.into()]);
    }

    fn declare_entry(&mut self, function: Word) {
        let Job { kernel, target, .. } = self.job;
        (self.module).entry_point(
            ExecutionModel::Kernel,
            function,
            self.job.entry,
            &self.inputs,
        );
        if !kernel.fp_model.contracts() {
            (self.module).execution_mode(function, ExecutionMode::ContractionOff, []);
        }
        if self.job.claims_vectors() {
            const FLOAT4: u32 = 4 << 16 | 5;
            (self.module).execution_mode(function, ExecutionMode::VecTypeHint, [FLOAT4]);
        }
        if let Some(size) = kernel.group_size {
            (self.module).execution_mode(function, ExecutionMode::LocalSize, size);
        }
        if let (true, Some(size)) = (self.has_shuffle, target.sub_group_size) {
            self.module.set_version(1, 3);
            self.require(Capability::GroupNonUniformShuffle);
            self.require_sub_group_size(function, size);
        } else if let (Some(1), Some(size)) = (kernel.groups_per_unit, target.narrowest_sub_group) {
            self.module.set_version(1, 1);
            self.require_sub_group_size(function, size);
        }
    }

    fn require_sub_group_size(&mut self, function: Word, size: u32) {
        self.require(Capability::SubgroupDispatch);
        (self.module).execution_mode(function, ExecutionMode::SubgroupSize, [size]);
    }

    fn require(&mut self, capability: Capability) {
        let mut present = self.module.module_ref().capabilities.iter();
        if !present.any(|instruction| instruction.operands == [capability.into()]) {
            self.module.capability(capability);
        }
    }

    fn operand(&mut self, value: Value) -> Word {
        match *self.job.kernel.operation(value) {
            Operation::Constant(constant) => self.constant(constant),
            Operation::Parameter(position) => self.parameters[position],
            _ => self.values[value.index()],
        }
    }

    fn number(&mut self, scalar: crate::ir::Scalar, number: u32) -> Word {
        self.constant(Constant::from_bits(scalar, number.into()))
    }

    /// Appends an instruction whose result has the type with this id.
    fn instruction(&mut self, op: Op, type_id: Word, operands: Vec<Operand>) -> Word {
        let id = self.module.id();
        let instruction = Instruction::new(op, Some(type_id), Some(id), operands);
        (self.module.insert_into_block(InsertPoint::End, instruction)).expect(IN_ORDER);
        id
    }

    fn compute(&mut self, op: Op, ty: impl Into<Type>, operands: &[Word]) -> Word {
        let type_id = self.type_id(ty);
        self.instruction(op, type_id, ids(operands))
    }

    fn read_variable(&mut self, ty: Type, variable: Word, is_volatile: bool) -> Word {
        let (type_id, access) = (
            self.type_id(ty),
            is_volatile.then_some(MemoryAccess::VOLATILE),
        );
        (self.module.load(type_id, None, variable, access, [])).expect(IN_ORDER)
    }

    fn assign(&mut self, variable: Word, value: Word) {
        self.module
            .store(variable, value, None, [])
            .expect(IN_ORDER);
    }
}

fn ids(words: &[Word]) -> Vec<Operand> {
    words.iter().copied().map(Operand::IdRef).collect()
}
