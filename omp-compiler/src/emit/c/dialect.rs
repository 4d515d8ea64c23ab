//! What OpenCL C and CUDA C spell differently. Operands are already text.

use crate::emit::Job;
use crate::ir::{AtomicOp, BinaryOp, Builtin, MathFn, Memory, Scalar, Space, Type, UnaryOp};

pub(in crate::emit) trait Dialect {
    /// What comes before the kernel, which names these types.
    fn preamble(&self, job: Job, types: &[Type]) -> String;
    /// The kernel's qualifiers and attributes.
    fn head(&self, job: Job) -> String;
    /// What the kernel does first.
    fn prologue(&self, _: Job) -> Option<&'static str> {
        None
    }
    /// The qualifiers of a function that the driver is not to inline.
    fn function_head(&self) -> &'static str;
    /// A half is named as the integer of its bits.
    fn type_name(&self, ty: Type) -> String;
    /// What follows the digits of a 64-bit literal.
    fn long_suffix(&self) -> &'static str;
    fn restrict(&self) -> &'static str;
    fn aligned(&self, bytes: u32) -> String;
    fn address_space(&self, space: Space) -> &'static str;
    /// Declares a local memory, given its declaration as a plain `array`.
    fn local_memory(&self, job: Job, memory: Memory, array: &str) -> String;
    fn barrier(&self) -> &'static str;
    fn fence(&self, target: &crate::Target) -> &'static str;
    /// The head of a loop that is allowed never to end.
    fn endless_loop(&self) -> &'static str;
    fn builtin(&self, builtin: Builtin) -> String;
    fn compose(&self, ty: Type, lanes: &[String]) -> String;
    fn extract(&self, ty: Type, vector: &str, lane: u32) -> String;
    fn bitcast(&self, to: Type, value: &str) -> String;
    /// A cast to or from a half.
    fn convert_half(&self, from: Type, to: Type, value: &str) -> String;
    /// The function, if any, that must stand for an operator on floats.
    fn float_operator(&self, job: Job, op: BinaryOp, scalar: Scalar) -> Option<String>;
    /// The function for floats of this type, given its name in OpenCL C.
    fn float_function(&self, name: &str, scalar: Scalar) -> String;
    fn approximate_function(&self, name: &str) -> String;
    fn bit_count(&self, op: UnaryOp, scalar: Scalar) -> &'static str;
    fn high_product(&self, scalar: Scalar) -> &'static str;
    fn atomic(&self, op: AtomicOp, scalar: Scalar) -> String;
    fn shuffle_xor(&self, job: Job, value: &str, mask: u32) -> String;
}

pub fn function_name(function: MathFn) -> String {
    let name = match function {
        MathFn::Abs => "fabs",
        MathFn::RoundTiesEven => "rint",
        MathFn::Ln => "log",
        MathFn::Ln1p => "log1p",
        MathFn::Powf => "pow",
        MathFn::MulAdd => "fma",
        _ => return format!("{function:?}").to_lowercase(),
    };
    name.to_owned()
}
