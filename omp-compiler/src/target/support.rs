//! Refuses what a device can't run.

use crate::ir::structure::walk;
use crate::ir::{BinaryOp, Kernel, MathFn, Operation, Scalar, Space, Statement, Value};
use crate::{DeviceClass, Language, Refusal, Target};

/// The most private memory for one thread of a GPU. NVIDIA's limit is twice this, spills included.
const GPU_THREAD_BYTES: u64 = 256 << 10;
/// The most for a whole group on a CPU. Its runtimes put all of it on one stack, which may be that
/// of the thread that waits for the kernel, and Rust gives a thread 2 MiB.
const CPU_GROUP_BYTES: u64 = 1 << 20;

/// The interpreter has a GPU's limits.
fn shares_a_stack(target: &Target) -> bool {
    target.class == DeviceClass::Cpu && target.language != Language::Ir
}

pub fn refuse_if(lacks: bool, reason: impl FnOnce() -> String) -> Result<(), Refusal> {
    if lacks {
        Err(Refusal::Unsupported(reason()))
    } else {
        Ok(())
    }
}

/// Whether the device has the features that the kernel needs under any schedule. It takes one walk
/// over the kernel, which may be a region's own.
pub fn check_support(kernel: &Kernel, target: &Target) -> Result<(), Refusal> {
    let mut lack = None;
    let has_f64 = |value: &Value| kernel.type_of(*value).scalar == Scalar::F64;
    let mut uses_f64 = kernel.parameters.contains(&Scalar::F64);
    walk(&kernel.body, |statement| match *statement {
        Statement::Let(value) => {
            lack = lack.or_else(|| missing_feature(kernel, value, target));
            uses_f64 |= has_f64(&value);
        }
        Statement::Store { value, .. } => uses_f64 |= has_f64(&value),
        Statement::Declare(variable) => {
            uses_f64 |= kernel.variables[variable].scalar == Scalar::F64;
        }
        Statement::Fence if !target.has_device_fence => lack = Some(NO_FENCE),
        _ => {}
    });
    if uses_f64 && !target.has_f64 {
        lack = Some(NO_F64);
    }
    lack.map_or(Ok(()), |reason| {
        Err(Refusal::Unsupported(reason.to_owned()))
    })?;
    let needed = private_bytes(kernel);
    let limit = match shares_a_stack(target) {
        false => target
            .quirks
            .private_bytes_limit
            .unwrap_or(GPU_THREAD_BYTES),
        true => CPU_GROUP_BYTES,
    };
    let limit = limit.min(target.memory_per_thread.unwrap_or(limit));
    refuse_if(needed > limit, || {
        format!(
            "each thread needs {needed} bytes for its own arrays, and this device allows {limit}; \
             keep large arrays in a slice that the region captures. For `Vec`s and recursion, lower \
             OMPX_VEC_LIMIT or OMPX_RECURSION_LIMIT"
        )
    })
}

/// The most threads in a group that runs `kernel`, whose private memory may leave room for fewer
/// than the device allows.
pub fn max_group_size(kernel: &Kernel, target: &Target) -> u32 {
    let room = match shares_a_stack(target) {
        false => u32::MAX,
        true => (CPU_GROUP_BYTES / private_bytes(kernel).max(1)) as u32,
    };
    target.max_group_size.min(room.max(1))
}

const NO_F64: &str = "the region uses `f64`, which this device lacks; use `f32` (a float literal \
                      with no suffix may be an `f64`), or choose another device";

const NO_FENCE: &str = "`critical` needs a fence between teams, which this device's driver lacks; \
                        use `atomic` or a `reduction`";

fn missing_feature(kernel: &Kernel, value: Value, target: &Target) -> Option<&'static str> {
    let (scalar, operation) = (kernel.type_of(value).scalar, kernel.operation(value));
    let takes = |wanted| {
        let mut operands = operation.operands().into_iter();
        operands.any(|operand| kernel.type_of(operand).scalar == wanted)
    };
    let is_exact = !kernel.fp_model.contracts();
    match *operation {
        _ if !target.has_f64 && takes(Scalar::F64) => Some(NO_F64),
        Operation::Atomic { memory, .. }
            if scalar.bits() == 64
                && !target.has_64_bit_atomics
                && !matches!(kernel.memories[memory].space, Space::Private { .. }) =>
        {
            Some(
                "the region updates a 64-bit number atomically, which this device can't; use a \
                 32-bit number or a `reduction`",
            )
        }
        Operation::Binary(BinaryOp::Div, ..) | Operation::Math(MathFn::Sqrt, _)
            if is_exact
                && scalar == Scalar::F32
                && !(target.has_exact_f32_division || target.has_f64) =>
        {
            Some(
                "Rust's results need correctly rounded `f32` division and square roots, \
                 which this device lacks; use `fp_model(fast)`",
            )
        }
        Operation::Binary(..) | Operation::Math(..) | Operation::Compare(..)
            if is_exact && !target.has_f32_subnormals && takes(Scalar::F32) =>
        {
            Some(
                "Rust's results need subnormal `f32` numbers, which this device flushes to \
                 zero; use `fp_model(fast)`",
            )
        }
        Operation::ShuffleXor { mask, .. }
            if target.sub_group_size.is_none_or(|size| mask >= size) =>
        {
            Some("the kernel shuffles across more threads than this device's sub-groups promise")
        }
        _ => None,
    }
}

fn private_bytes(kernel: &Kernel) -> u64 {
    let sizes = kernel.memories.iter().map(|(_, info)| match info.space {
        Space::Private { bytes } => bytes.into(),
        _ => 0,
    });
    sizes.sum()
}
