//! Small kernels written by hand, so that these tests do not depend on the compiler.

use std::fs;
use std::process::Command;

use omp_compiler::{Code, FpModel, Geometry, Language, Module};
use omp_rt::device::{Argument, Buffer, Kernel};
use rspirv::binary::Assemble;
use rspirv::dr::{Builder, Operand};
use rspirv::spirv::{
    AddressingModel, BuiltIn, Capability, Decoration, ExecutionModel, FunctionControl, MemoryModel,
    StorageClass,
};

use crate::device;

/// Just enough of OpenCL C for CUDA to build the same text.
const CUDA_PRELUDE: &str = r#"
#define kernel extern "C" __global__
#define uint unsigned
#define ulong unsigned long long
#define AXIS(v, d) (d == 0 ? v.x : d == 1 ? v.y : v.z)
#define get_local_id(d) AXIS(threadIdx, d)
#define get_global_id(d) (AXIS(blockIdx, d) * AXIS(blockDim, d) + AXIS(threadIdx, d))
#define get_global_size(d) (AXIS(gridDim, d) * AXIS(blockDim, d))
#define barrier(flags) __syncthreads()
#define LOCAL_WORDS(name, count) extern __shared__ uint name[]
"#;
const OPENCL_PRELUDE: &str = "#define LOCAL_WORDS(name, count) local uint name[count]\n";

/// `source` defines the kernel `k`. Every OpenCL driver takes source, even if it prefers SPIR-V.
pub fn from_source(source: &str) -> Module {
    match device().plugin() {
        "LEVEL0" => module(Code::SpirV(spirv_of(source))),
        _ => as_text(source),
    }
}

/// The source as it is, even for a plugin that refuses any.
pub fn as_text(source: &str) -> Module {
    module(match device().target().language {
        Language::CudaC => Code::CudaC(CUDA_PRELUDE.to_owned() + &source.replace("global ", "")),
        _ => Code::OpenClC(format!("{OPENCL_PRELUDE}{source}")),
    })
}

/// Level Zero takes no source, so the front end of Intel's compiler translates it.
fn spirv_of(source: &str) -> Vec<u32> {
    let folder = tempfile::tempdir().unwrap();
    let source = format!("#pragma OPENCL FP_CONTRACT OFF\n{OPENCL_PRELUDE}{source}");
    fs::write(folder.path().join("k.cl"), source).unwrap();
    let arguments = "compile -file k.cl -device pvc -spv_only -output k -output_no_suffix";
    let mut ocloc = Command::new("ocloc");
    let output = ocloc
        .args(arguments.split(' '))
        .current_dir(&folder)
        .output();
    let output = output.expect("these tests need ocloc, from intel-opencl-icd or intel-ocloc");
    assert!(output.status.success(), "{output:?}");
    let bytes = fs::read(folder.path().join("k.spv")).unwrap();
    let words = bytes.as_chunks().0.iter();
    words.map(|word| u32::from_ne_bytes(*word)).collect()
}

/// `x[i] += n`, in the device's own language.
pub fn add() -> Module {
    match device().target().language {
        Language::SpirV => module(Code::SpirV(add_in_spirv().unwrap())),
        _ => from_source("kernel void k(global uint *x, uint n) { x[get_global_id(0)] += n; }"),
    }
}

pub fn launch_add(kernel: &Kernel, words: &Buffer, n: u32) {
    let n = n.to_ne_bytes();
    let arguments = [Argument::Buffer(words), Argument::Scalar(&n)];
    // SAFETY: there is one thread for each word.
    unsafe { device().launch(kernel, &arguments, line(words.bytes() as u32 / 4, 1)) }.unwrap();
}

pub fn line(groups: u32, group_size: u32) -> Geometry {
    Geometry {
        groups: [groups, 1, 1],
        group_size: [group_size, 1, 1],
    }
}

fn module(code: Code) -> Module {
    Module {
        entry: "k".into(),
        code,
        fp_model: FpModel::Fast,
        dynamic_local_bytes: 0,
    }
}

fn add_in_spirv() -> Result<Vec<u32>, rspirv::dr::Error> {
    let mut b = Builder::new();
    b.set_version(1, 0);
    for capability in [Capability::Addresses, Capability::Kernel, Capability::Int64] {
        b.capability(capability);
    }
    b.memory_model(AddressingModel::Physical64, MemoryModel::OpenCL);
    let (void, word, long) = (b.type_void(), b.type_int(32, 0), b.type_int(64, 0));
    let triple = b.type_vector(long, 3);
    let input = b.type_pointer(None, StorageClass::Input, triple);
    let pointer = b.type_pointer(None, StorageClass::CrossWorkgroup, word);
    let global_id = b.variable(input, None, StorageClass::Input, None);
    b.decorate(
        global_id,
        Decoration::BuiltIn,
        [Operand::BuiltIn(BuiltIn::GlobalInvocationId)],
    );

    let signature = b.type_function(void, [pointer, word]);
    let function = b.begin_function(void, None, FunctionControl::NONE, signature)?;
    let (x, n) = (b.function_parameter(pointer)?, b.function_parameter(word)?);
    b.begin_block(None)?;
    let id = b.load(triple, None, global_id, None, [])?;
    let i = b.composite_extract(long, None, id, [0])?;
    let element = b.in_bounds_ptr_access_chain(pointer, None, x, i, [])?;
    let old = b.load(word, None, element, None, [])?;
    let new = b.i_add(word, None, old, n)?;
    b.store(element, new, None, [])?;
    b.ret()?;
    b.end_function()?;
    b.entry_point(ExecutionModel::Kernel, function, "k", [global_id]);
    Ok(b.module().assemble())
}
