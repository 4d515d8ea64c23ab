//! CUDA C for NVRTC, with no headers. Types have the IR's names, and a vector is a struct.

use super::dialect::Dialect;
use crate::FpModel;
use crate::emit::{Job, Usage};
use crate::ir::structure::any;
use crate::ir::{
    AtomicOp, BinaryOp, Builtin, Matrix, Memory, Scalar, Space, Statement, Type, UnaryOp,
};

pub struct Cuda;

/// The most shared memory that a kernel can declare. More is given to it at launch.
const STATIC_LOCAL_LIMIT: u64 = 48 << 10;

pub fn dynamic_local_bytes(usage: &Usage) -> u32 {
    match usage.local_bytes {
        ..=STATIC_LOCAL_LIMIT if !usage.has_slabs => 0,
        bytes => u32::try_from(bytes).expect("it fits the device's local memory"),
    }
}

pub const FUNCTION_HEAD: &str = "static __device__ __noinline__";
/// Comes before a kernel that needs a cooperative launch.
pub const COOPERATIVE: &str = "// Its blocks wait for each other.\n";

/// Waits for the kernel before, and lets the next one start. The compiler takes read-only loads to be
/// free of order, so an exit that is never taken keeps them below the wait.
pub const WAIT: &str = r#"{ u64 now; asm volatile("griddepcontrol.wait; griddepcontrol.launch_dependents; mov.u64 %0, %%clock64;" : "=l"(now) :: "memory"); if (now == ~0ull) return; }"#;
/// A longer kernel gains too little from an early start to risk its register allocation.
const MOST_OVERLAPPED_VALUES: usize = 2000;

const PRELUDE: &str = "typedef signed char i8; typedef short i16; typedef int i32; typedef long long i64;
typedef unsigned char u8; typedef unsigned short u16; typedef unsigned u32; typedef unsigned long long u64;
typedef u16 f16; typedef u16 bf16; typedef float f32; typedef double f64;
template <class To, class From> __device__ __forceinline__ To bit_cast(From from) {
  To to; memcpy(&to, &from, sizeof to); return to;
}
";

const F16_CONVERSIONS: &str = r#"__device__ __forceinline__ f32 f16_to_f32(f16 x) {
  f32 y; asm("cvt.f32.f16 %0, %1;" : "=f"(y) : "h"(x)); return y;
}
__device__ __forceinline__ f16 f32_to_f16(f32 x) {
  f16 y; asm("cvt.rn.f16.f32 %0, %1;" : "=h"(y) : "f"(x)); return y;
}
"#;

const BF16_CONVERSION: &str = r#"__device__ __forceinline__ bf16 f32_to_bf16(f32 x) {
  bf16 y; asm("cvt.rn.bf16.f32 %0, %1;" : "=h"(y) : "f"(x)); return y;
}
"#;

/// For `Quirks::diverges_in_loops_that_wait`.
const POLLS: &str = r#"__device__ __forceinline__ u64 peek(u64* p) {
  u64 x; asm volatile("ld.global.L1::no_allocate.u64 %0, [%1];" : "=l"(x) : "l"(p) : "memory"); return x;
}
__device__ __noinline__ u64 read_apart(u64* p) { return *(volatile u64*)p; }
__device__ __noinline__ u64 max_apart(u64* p, u64 x) { return atomicMax(p, x); }
"#;

/// The widest access is of 16 bytes.
fn vector_struct(ty: Type) -> String {
    let fields: Vec<String> = (0..ty.lanes).map(|lane| format!("s{lane:x}")).collect();
    let (alignment, scalar, fields) = (ty.bytes().min(16), ty.scalar, fields.join(", "));
    format!("struct __align__({alignment}) {ty} {{ {scalar} {fields}; }};\n")
}

impl Dialect for Cuda {
    fn preamble(&self, job: Job, types: &[Type]) -> String {
        let mut text = PRELUDE.to_owned();
        for ty in types {
            match ty.scalar {
                _ if ty.lanes > 1 => text += &vector_struct(*ty),
                Scalar::F16 => text += F16_CONVERSIONS,
                Scalar::BF16 => text += BF16_CONVERSION,
                _ => {}
            }
        }
        if job.kernel.polled.is_some() {
            text += POLLS;
        }
        if dynamic_local_bytes(job.usage) > 0 {
            let alignment = Matrix::SLAB_ALIGNMENT;
            text += &format!("extern __shared__ __align__({alignment}) u8 local_memory[];\n");
        }
        text
    }

    fn head(&self, job: Job) -> String {
        let threads = (job.kernel.group_size).map(|size| size.iter().product::<u32>());
        let bounds = match (threads, job.kernel.groups_per_unit) {
            (Some(threads), Some(groups)) => format!(" __launch_bounds__({threads}, {groups})"),
            (Some(threads), None) => format!(" __launch_bounds__({threads})"),
            (None, _) => String::new(),
        };
        let note = if job.kernel.is_cooperative {
            COOPERATIVE
        } else {
            ""
        };
        format!("{note}extern \"C\" __global__{bounds}")
    }

    fn prologue(&self, job: Job) -> Option<&'static str> {
        let kernel = job.kernel;
        let is_tuned = kernel.groups_per_unit.is_some()
            || kernel.values.len() > MOST_OVERLAPPED_VALUES
            || any(&kernel.body, |own| matches!(own, Statement::Matrix(_)));
        (job.target.overlaps_launches() && !is_tuned && !kernel.is_cooperative).then_some(WAIT)
    }

    fn function_head(&self) -> &'static str {
        FUNCTION_HEAD
    }

    fn type_name(&self, ty: Type) -> String {
        ty.to_string()
    }

    fn long_suffix(&self) -> &'static str {
        "ll"
    }

    fn restrict(&self) -> &'static str {
        " __restrict__"
    }

    fn aligned(&self, bytes: u32) -> String {
        format!("__align__({})", bytes.min(16))
    }

    fn address_space(&self, _: Space) -> &'static str {
        ""
    }

    fn local_memory(&self, job: Job, memory: Memory, array: &str) -> String {
        if dynamic_local_bytes(job.usage) == 0 {
            return format!("__shared__ {array};");
        }
        let usage = &job.usage.memories[memory];
        let (element, offset) = (usage.element, usage.local_offset);
        format!("{element}* const {memory} = ({element}*)(local_memory + {offset});")
    }

    fn barrier(&self) -> &'static str {
        "__syncthreads();"
    }

    fn fence(&self, _: &crate::Target) -> &'static str {
        "__threadfence();"
    }

    /// In C++ a loop with no effect may be assumed to end.
    fn endless_loop(&self) -> &'static str {
        "for (;;) { asm volatile(\"\");"
    }

    fn builtin(&self, builtin: Builtin) -> String {
        let (name, axis) = match builtin {
            Builtin::ThreadInGroup(axis) => ("threadIdx", axis),
            Builtin::Group(axis) => ("blockIdx", axis),
            Builtin::GroupCount(axis) => ("gridDim", axis),
        };
        format!("{name}.{}", ['x', 'y', 'z'][axis])
    }

    fn compose(&self, ty: Type, lanes: &[String]) -> String {
        format!("{ty}{{{}}}", lanes.join(", "))
    }

    fn extract(&self, _: Type, vector: &str, lane: u32) -> String {
        format!("{vector}.s{lane:x}")
    }

    fn bitcast(&self, to: Type, value: &str) -> String {
        format!("bit_cast<{to}>({value})")
    }

    fn convert_half(&self, from: Type, to: Type, value: &str) -> String {
        format!("{from}_to_{to}({value})")
    }

    /// These are never fused or approximated, whatever the compiler's options.
    fn float_operator(&self, job: Job, op: BinaryOp, scalar: Scalar) -> Option<String> {
        let letter = if scalar == Scalar::F32 { 'f' } else { 'd' };
        (job.kernel.fp_model == FpModel::Precise)
            .then(|| format!("__{letter}{op:?}_rn").to_lowercase())
    }

    fn float_function(&self, name: &str, scalar: Scalar) -> String {
        format!("{name}{}", if scalar == Scalar::F32 { "f" } else { "" })
    }

    fn approximate_function(&self, name: &str) -> String {
        format!("__{name}f")
    }

    fn bit_count(&self, op: UnaryOp, scalar: Scalar) -> &'static str {
        match (op, scalar.bits()) {
            (UnaryOp::CountOnes, 32) => "__popc",
            (UnaryOp::CountOnes, _) => "__popcll",
            (_, 32) => "__clz",
            _ => "__clzll",
        }
    }

    fn high_product(&self, scalar: Scalar) -> &'static str {
        match scalar {
            Scalar::I32 => "__mulhi",
            Scalar::U32 => "__umulhi",
            Scalar::I64 => "__mul64hi",
            _ => "__umul64hi",
        }
    }

    fn atomic(&self, op: AtomicOp, _: Scalar) -> String {
        match op {
            AtomicOp::Exchange => "atomicExch".to_owned(),
            AtomicOp::CompareExchange(_) => "atomicCAS".to_owned(),
            _ => format!("atomic{op:?}"),
        }
    }

    fn shuffle_xor(&self, _: Job, value: &str, mask: u32) -> String {
        format!("__shfl_xor_sync(0xffffffffu, {value}, {mask})")
    }
}
