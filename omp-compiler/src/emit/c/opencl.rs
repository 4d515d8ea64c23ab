//! OpenCL C 1.2. A vector of `Bool` is a vector of `int`, with all ones for true.

use super::dialect::Dialect;
use crate::emit::Job;
use crate::ir::structure::any;
use crate::ir::{
    AtomicOp, BinaryOp, Builtin, Memory, Operation, Scalar, Space, Statement, Type, UnaryOp,
};
use crate::target::Shuffles;

pub struct OpenCl;

/// What ends the name of a vector's type or function.
fn width(ty: Type) -> String {
    if ty.lanes == 1 {
        String::new()
    } else {
        ty.lanes.to_string()
    }
}

fn has_operation(job: Job, is_wanted: impl Fn(Type, &Operation) -> bool) -> bool {
    (job.kernel.values.iter()).any(|(_, value)| is_wanted(value.ty, &value.operation))
}

fn has_shuffle(job: Job) -> bool {
    has_operation(job, |_, operation| {
        matches!(operation, Operation::ShuffleXor { .. })
    })
}

/// Loads and stores of `half` convert it with no need of `cl_khr_fp16`.
fn half_conversions(width: &str) -> String {
    format!(
        "float{width} from_f16x{width}(ushort{width} bits) {{ \
         return vload_half{width}(0, (const half*)&bits); }}\n\
         ushort{width} to_f16x{width}(float{width} x) {{ \
         ushort{width} bits; vstore_half{width}_rte(x, 0, (half*)&bits); return bits; }}\n"
    )
}

const PTX_SHUFFLE: &str = r#"uint shuffle_xor(uint x, uint mask) {
  asm volatile("shfl.sync.bfly.b32 %0, %0, %1, 31, -1;" : "+r"(x) : "r"(mask));
  return x;
}
"#;

/// On a GPU, `mem_fence` reaches no further than the group. Only a CPU is given no later standard.
const DEVICE_FENCE: &str = "void device_fence(void) {
#if __OPENCL_C_VERSION__ >= 200
  atomic_work_item_fence(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE, memory_order_acq_rel, memory_scope_device);
#else
  mem_fence(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
#endif
}
";

impl Dialect for OpenCl {
    fn preamble(&self, job: Job, types: &[Type]) -> String {
        let contract = if job.kernel.fp_model.contracts() {
            "ON"
        } else {
            "OFF"
        };
        let mut text = format!("#pragma OPENCL FP_CONTRACT {contract}\n");
        let mut enable = |name| text += &format!("#pragma OPENCL EXTENSION {name} : enable\n");
        if job.target.has_f64 && types.iter().any(|ty| ty.scalar == Scalar::F64) {
            enable("cl_khr_fp64");
        }
        let is_long_atomic = |ty: Type, operation: &Operation| {
            matches!(operation, Operation::Atomic { .. }) && ty.bytes() == 8
        };
        if has_operation(job, is_long_atomic) {
            enable("cl_khr_int64_base_atomics");
            enable("cl_khr_int64_extended_atomics");
        }
        for ty in types.iter().filter(|ty| ty.scalar == Scalar::F16) {
            text += &half_conversions(&width(*ty));
        }
        if job.target.opencl_shuffles() == Shuffles::InlinePtx && has_shuffle(job) {
            text += PTX_SHUFFLE;
        }
        if !job.target.quirks.lacks_scoped_fences
            && any(&job.kernel.body, |one| *one == Statement::Fence)
        {
            text += DEVICE_FENCE;
        }
        text
    }

    fn head(&self, job: Job) -> String {
        let mut head = "__kernel".to_owned();
        if job.claims_vectors() {
            head += " __attribute__((vec_type_hint(float4)))";
        }
        if let Some([x, y, z]) = job.kernel.group_size {
            head += &format!(" __attribute__((reqd_work_group_size({x}, {y}, {z})))");
        }
        if let (Shuffles::IntelSubGroups, Some(size)) =
            (job.target.opencl_shuffles(), job.target.sub_group_size)
            && has_shuffle(job)
        {
            head += &format!(" __attribute__((intel_reqd_sub_group_size({size})))");
        }
        head
    }

    fn function_head(&self) -> &'static str {
        "__attribute__((noinline))"
    }

    fn type_name(&self, ty: Type) -> String {
        let scalar = match ty.scalar {
            Scalar::Bool if ty.lanes == 1 => "bool",
            Scalar::I8 => "char",
            Scalar::I16 => "short",
            Scalar::I32 | Scalar::Bool => "int",
            Scalar::I64 => "long",
            Scalar::U8 => "uchar",
            Scalar::U16 | Scalar::F16 | Scalar::BF16 => "ushort",
            Scalar::U32 => "uint",
            Scalar::U64 => "ulong",
            Scalar::F32 => "float",
            Scalar::F64 => "double",
            Scalar::I128 | Scalar::U128 => unreachable!("128-bit integers are split into pairs"),
        };
        format!("{scalar}{}", width(ty))
    }

    fn long_suffix(&self) -> &'static str {
        "l"
    }

    fn restrict(&self) -> &'static str {
        " restrict"
    }

    fn aligned(&self, bytes: u32) -> String {
        format!("__attribute__((aligned({bytes})))")
    }

    fn address_space(&self, space: Space) -> &'static str {
        match space {
            Space::Global { .. } => "__global ",
            Space::Local { .. } => "__local ",
            Space::Private { .. } => "__private ",
        }
    }

    fn local_memory(&self, _: Job, _: Memory, array: &str) -> String {
        format!("__local {array};")
    }

    fn barrier(&self) -> &'static str {
        "barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);"
    }

    fn fence(&self, target: &crate::Target) -> &'static str {
        match target.quirks.lacks_scoped_fences {
            true => r#"asm volatile("membar.gl;" ::: "memory");"#,
            false => "device_fence();",
        }
    }

    fn endless_loop(&self) -> &'static str {
        "for (;;) {"
    }

    fn builtin(&self, builtin: Builtin) -> String {
        match builtin {
            Builtin::ThreadInGroup(axis) => format!("(uint)get_local_id({axis})"),
            Builtin::Group(axis) => format!("(uint)get_group_id({axis})"),
            Builtin::GroupCount(axis) => format!("(uint)get_num_groups({axis})"),
        }
    }

    fn compose(&self, ty: Type, lanes: &[String]) -> String {
        let (name, lanes) = (self.type_name(ty), lanes.join(", "));
        let sign = if ty.scalar == Scalar::Bool { "-" } else { "" };
        format!("{sign}({name})({lanes})")
    }

    fn extract(&self, ty: Type, vector: &str, lane: u32) -> String {
        let test = if ty.scalar == Scalar::Bool {
            " != 0"
        } else {
            ""
        };
        format!("{vector}.s{lane:x}{test}")
    }

    fn bitcast(&self, to: Type, value: &str) -> String {
        format!("as_{}({value})", self.type_name(to))
    }

    fn convert_half(&self, from: Type, to: Type, value: &str) -> String {
        let direction = if from.scalar.is_half() { "from" } else { "to" };
        format!("{direction}_f16x{}({value})", width(to))
    }

    fn float_operator(&self, _: Job, _: BinaryOp, _: Scalar) -> Option<String> {
        None
    }

    fn float_function(&self, name: &str, _: Scalar) -> String {
        name.to_owned()
    }

    fn approximate_function(&self, name: &str) -> String {
        format!("native_{name}")
    }

    fn bit_count(&self, op: UnaryOp, _: Scalar) -> &'static str {
        if op == UnaryOp::CountOnes {
            "popcount"
        } else {
            "clz"
        }
    }

    fn high_product(&self, _: Scalar) -> &'static str {
        "mul_hi"
    }

    fn atomic(&self, op: AtomicOp, scalar: Scalar) -> String {
        let family = if scalar.bits() == 64 {
            "atom"
        } else {
            "atomic"
        };
        match op {
            AtomicOp::Exchange => format!("{family}_xchg"),
            AtomicOp::CompareExchange(_) => format!("{family}_cmpxchg"),
            _ => format!("{family}_{op:?}").to_lowercase(),
        }
    }

    fn shuffle_xor(&self, job: Job, value: &str, mask: u32) -> String {
        let prefix = match job.target.opencl_shuffles() {
            Shuffles::InlinePtx => "",
            Shuffles::IntelSubGroups => "intel_sub_group_",
            Shuffles::Standard => "sub_group_",
        };
        format!("{prefix}shuffle_xor({value}, {mask}u)")
    }
}
