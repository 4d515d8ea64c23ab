//! Builds OpenCL kernels from SPIR-V, source or a driver's binary.

use std::sync::Mutex;

use omp_compiler::{Code, FpModel, Module, Target};
use opencl3::context::Context;
use opencl3::kernel::Kernel;
use opencl3::program::Program;

use super::During;
use super::held::Held;
use crate::base::dump::code_bytes;
use crate::base::error::{Error, Result};
use crate::hal::{NativeKernel, with_build_log};

/// Arguments are state of the kernel, so the lock is held from the first one to the launch.
pub type ClKernel = Mutex<Held<Kernel>>;

/// No model gets `-cl-mad-enable` or `-cl-fast-relaxed-math`: they give up subnormals and NaN.
pub fn options(module: &Module, target: &Target, standard: Option<&str>) -> String {
    let mut options = Vec::new();
    if let Code::OpenClC(source) = &module.code {
        // Drivers built on clang print a count of warnings on stderr.
        options.push("-w");
        // All other kernels keep to OpenCL C 1.2, which drivers are tested on most.
        options.extend(standard.filter(|_| source.contains("atomic_work_item_fence(")));
    }
    if target.has_exact_f32_division && module.fp_model != FpModel::Relaxed {
        options.push("-cl-fp32-correctly-rounded-divide-sqrt");
    }
    options.join(" ")
}

pub fn compile(
    context: &Context,
    module: &Module,
    options: &str,
) -> Result<(NativeKernel, Option<Vec<u8>>)> {
    let program = match &module.code {
        Code::SpirV(_) => Program::create_from_il(context, &code_bytes(&module.code))
            .during("clCreateProgramWithIL")?,
        Code::OpenClC(source) => {
            // No build option turns contraction off. SPIR-V carries its own execution mode for it.
            let prelude = match module.fp_model.contracts() {
                false => "#pragma OPENCL FP_CONTRACT OFF\n#line 1\n",
                true => "",
            };
            // A driver reads an empty source as one that ends with a zero byte.
            Program::create_from_source(context, &format!("{prelude}{source}\n"))
                .during("clCreateProgramWithSource")?
        }
        _ => return Err(Error::new("OpenCL builds only SPIR-V and OpenCL C")),
    };
    let mut program = Held::new(program);
    let kernel = build(context, &mut program, module, options)?;
    let binary = program.get_binaries().ok().and_then(|mut all| all.pop());
    Ok((kernel, binary.filter(|binary| !binary.is_empty())))
}

/// # Safety
/// `binary` is from `compile`, with this device and driver.
pub unsafe fn load(
    context: &Context,
    module: &Module,
    options: &str,
    binary: &[u8],
) -> Result<NativeKernel> {
    // SAFETY: the device is the context's own, and the caller vouches for the binary.
    let program = unsafe { Program::create_from_binary(context, context.devices(), &[binary]) };
    build(
        context,
        &mut Held::new(program.during("clCreateProgramWithBinary")?),
        module,
        options,
    )
}

fn build(
    context: &Context,
    program: &mut Held<Program>,
    module: &Module,
    options: &str,
) -> Result<NativeKernel> {
    let built = program
        .build(context.devices(), options)
        .during("clBuildProgram");
    let kernel =
        built.and_then(|()| Kernel::create(program, &module.entry).during("clCreateKernel"));
    match kernel {
        Ok(kernel) => Ok(Box::new(ClKernel::new(Held::new(kernel)))),
        Err(error) => {
            let log = program.get_build_log(context.default_device());
            Err(with_build_log(error, &log.unwrap_or_default()))
        }
    }
}

#[cfg(test)]
mod tests {
    use omp_compiler::Language;
    use omp_compiler::emit::emit;
    use omp_compiler::ir::{Kernel, Statement};

    use super::*;

    #[test]
    fn only_a_kernel_with_a_fence_gets_the_later_standard() {
        let target = Target::example_gpu(Language::OpenClC);
        let is_later = |statement| {
            let kernel = Kernel {
                body: vec![statement],
                ..Kernel::default()
            };
            let module = emit(&kernel, &target).unwrap();
            options(&module, &target, Some("-cl-std=CL2.0")).contains("-cl-std=CL2.0")
        };
        assert!(is_later(Statement::Fence) && !is_later(Statement::Barrier));
    }
}
