use super::emit;
use crate::ir::Scalar::{F32, F64, I32, U32, U64};
use crate::ir::{
    AtomicOp, BinaryOp, Builder, Builtin, Kernel, Memory, MemoryInfo, Operation, Scalar, Space,
    Statement,
};
use crate::target::check_support;
use crate::{Code, FpModel, Language, Refusal, Target, Vendor};

fn memory(builder: &mut Builder, space: Space, scalar: Scalar) -> Memory {
    builder.kernel.memories.push(MemoryInfo {
        name: "*/ user's text".to_owned(),
        space,
        element: Some(scalar),
    })
}

/// Copies vectors from one buffer to another, through `local_bytes` of local memory.
fn staged_copy(local_bytes: u32) -> Kernel {
    let mut builder = Builder::new(Kernel {
        name: "copy".to_owned(),
        group_size: Some([64, 1, 1]),
        groups_per_unit: Some(2),
        ..Kernel::default()
    });
    let [from, to] =
        [false, true].map(|writable| memory(&mut builder, Space::Global { writable }, F32));
    let tile = memory(&mut builder, Space::Local { bytes: local_bytes }, F32);
    let thread = builder.compute(U32, Operation::Builtin(Builtin::ThreadInGroup(0)));
    let index = builder.binary_with(BinaryOp::Mul, thread, 4);
    let loaded = builder.load(F32.vector(4), from, index);
    builder.store(tile, index, loaded);
    builder.push(Statement::Barrier);
    let staged = builder.load(F32.vector(4), tile, index);
    builder.store(to, index, staged);
    builder.finish()
}

fn source(kernel: &Kernel, target: &Target) -> String {
    match emit(kernel, target).unwrap().code {
        Code::OpenClC(source) | Code::CudaC(source) => source,
        Code::SpirV(words) => {
            use rspirv::binary::Disassemble;
            rspirv::dr::load_words(words).unwrap().disassemble()
        }
        Code::Ir(program) => program.0.kernel().to_string(),
    }
}

#[test]
fn opencl_c_has_whole_vectors_and_qualified_buffers() {
    let expected = "#pragma OPENCL FP_CONTRACT OFF

__kernel __attribute__((reqd_work_group_size(64, 1, 1))) void omp_copy(
    __global const float* restrict m0,
    __global float* m1)
{
  __local __attribute__((aligned(16))) float m2[256];
  uint v0 = (uint)get_local_id(0);
  uint v2 = v0 * 4u;
  float4 v3 = *(__global const float4*)&m0[v2];
  *(__local float4*)&m2[v2] = v3;
  barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
  float4 v4 = *(__local float4*)&m2[v2];
  *(__global float4*)&m1[v2] = v4;
}
";
    let target = Target::example_gpu(Language::OpenClC);
    assert_eq!(source(&staged_copy(1024), &target), expected);
}

#[test]
fn cuda_c_takes_large_local_memory_at_launch() {
    let target = Target::example_gpu(Language::CudaC).with(|it| it.local_memory_bytes = 100 << 10);
    for (bytes, dynamic, declaration) in [
        (48 << 10, 0, "__shared__ __align__(16) f32 m2[12288];"),
        (
            64 << 10,
            64 << 10,
            "f32* const m2 = (f32*)(local_memory + 0);",
        ),
    ] {
        let (kernel, bounds) = (staged_copy(bytes), "__launch_bounds__(64, 2)");
        let source = source(&kernel, &target);
        assert!(
            source.contains(declaration) && source.contains(bounds),
            "{source}"
        );
        assert_eq!(emit(&kernel, &target).unwrap().dynamic_local_bytes, dynamic);
    }
}

#[test]
fn spirv_has_the_lowest_version_and_only_the_capabilities_that_it_uses() {
    let text = source(&staged_copy(1024), &Target::example_gpu(Language::SpirV));
    let capabilities: Vec<_> = (text.lines())
        .filter_map(|line| line.strip_prefix("OpCapability "))
        .collect();
    assert_eq!(capabilities, ["Addresses", "Kernel", "Int64"]);
    assert!(
        text.contains("Version: 1.0") && text.contains("LocalSize 64 1 1"),
        "{text}"
    );
}

#[test]
fn a_long_kernel_needs_no_deep_stack() {
    let mut builder = Builder::new(Kernel::default());
    let output = memory(&mut builder, Space::Global { writable: true }, I32);
    let mut value = builder.parameter(I32);
    for step in 1..=20_000 {
        value = builder.binary_with(BinaryOp::Add, value, step);
    }
    builder.store(output, value, value);
    let source = source(&builder.finish(), &Target::example_gpu(Language::OpenClC));
    assert!(source.lines().count() > 20_000);
}

#[track_caller]
fn assert_refuses(reason: &str, result: Result<(), Refusal>) {
    assert!(
        matches!(&result, Err(Refusal::Unsupported(text)) if text.contains(reason)),
        "{result:?}"
    );
}

#[test]
fn a_missing_feature_is_refused_before_any_schedule() {
    let able = Target::example_gpu(Language::SpirV);
    let unable = able.with(|it| {
        it.has_f64 = false;
        it.has_64_bit_atomics = false;
        it.has_f32_subnormals = false;
        it.has_exact_f32_division = false;
    });
    let cases = [
        ("`f64`", F64, Some(BinaryOp::Add)),
        ("correctly rounded", F32, Some(BinaryOp::Div)),
        ("subnormal", F32, Some(BinaryOp::Mul)),
        ("64-bit number atomically", U64, None),
    ];
    for (reason, scalar, op) in cases {
        let mut builder = Builder::new(Kernel::default());
        builder.kernel.fp_model = FpModel::Precise;
        let memory = memory(&mut builder, Space::Global { writable: true }, scalar);
        let index = builder.number(U32, 0);
        let value = builder.load(scalar, memory, index);
        let atomic = Operation::Atomic {
            op: AtomicOp::Add,
            memory,
            index,
            value,
        };
        builder.compute(
            scalar,
            op.map_or(atomic, |op| Operation::Binary(op, value, value)),
        );
        let kernel = builder.finish();
        assert_eq!(check_support(&kernel, &able), Ok(()));
        assert_refuses(reason, check_support(&kernel, &unable));
    }
}

#[test]
fn a_fence_reaches_the_whole_device_or_is_refused() {
    let kernel = Kernel {
        body: vec![Statement::Fence],
        ..Kernel::default()
    };
    let on = |vendor, has_device_fence| {
        Target::example_gpu(Language::OpenClC).with(|it| {
            it.vendor = vendor;
            it.has_device_fence = has_device_fence;
        })
    };
    let nvidia = Vendor::Nvidia { capability: (6, 1) };
    assert!(source(&kernel, &on(Vendor::Amd, true)).contains("memory_scope_device"));
    assert!(source(&kernel, &on(nvidia, true)).contains("membar.gl"));
    let refusal = emit(&kernel, &on(Vendor::Amd, false));
    assert_refuses("`critical` needs a fence", refusal.map(drop));
}

#[test]
fn a_thread_of_an_amd_gpu_has_less_private_memory() {
    let mut builder = Builder::new(Kernel::default());
    memory(&mut builder, Space::Private { bytes: 128 << 10 }, U32);
    let (kernel, mut target) = (builder.finish(), Target::example_gpu(Language::OpenClC));
    assert_eq!(check_support(&kernel, &target), Ok(()));
    target = target.with(|it| it.vendor = Vendor::Amd);
    assert_refuses("allows 98304", check_support(&kernel, &target));
}

#[test]
fn private_memory_bounds_a_group_on_a_cpu() {
    let mut builder = Builder::new(staged_copy(1024));
    memory(&mut builder, Space::Private { bytes: 32 << 10 }, U32);
    let (kernel, cpu) = (builder.finish(), Target::example_cpu(Language::SpirV));
    assert_eq!(crate::target::max_group_size(&kernel, &cpu), 32);
    assert_refuses("room for 32", emit(&kernel, &cpu).map(drop));
}

#[test]
fn a_kernel_past_the_device_s_limits_is_refused() {
    let target = Target::example_gpu(Language::OpenClC);
    let refusal = |change: fn(&mut Builder)| {
        let mut builder = Builder::new(staged_copy(1024));
        change(&mut builder);
        emit(&builder.finish(), &target).map(drop)
    };
    assert_refuses(
        "49156 bytes of local",
        emit(&staged_copy(49156), &target).map(drop),
    );
    assert_refuses(
        "2048 threads",
        refusal(|builder| builder.kernel.group_size = Some([64, 32, 1])),
    );
    assert_refuses(
        "arguments take 4816",
        refusal(|builder| builder.kernel.parameters = vec![U64; 600]),
    );
    assert_refuses(
        "own arrays",
        refusal(|builder| {
            memory(builder, Space::Private { bytes: u32::MAX }, U32);
        }),
    );
}

#[test]
fn only_a_long_kernel_has_functions() {
    let target = Target::example_gpu(Language::CudaC);
    let has_functions = |steps| {
        let mut builder = Builder::new(Kernel::default());
        let buffer = memory(&mut builder, Space::Global { writable: true }, U32);
        let zero = builder.number(U32, 0);
        let mut state = builder.load(U32, buffer, zero);
        for _ in 0..steps {
            state = builder.binary(BinaryOp::Mul, state, state);
        }
        builder.store(buffer, zero, state);
        (emit(&builder.finish(), &target).unwrap()).has_cuda_functions()
    };
    assert_eq!([7998, 7999].map(has_functions), [false, true]);
}
