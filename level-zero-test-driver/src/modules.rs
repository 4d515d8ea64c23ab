//! Modules, their logs and their kernels.

use std::ffi::{CStr, c_char};

use level_zero_sys::*;
use opencl3::program::Program;

use crate::cards::CARD;
use crate::control::broken;
use crate::memory::Kind;
use crate::opencl::{self, Launch, Value};
use crate::spirv::{self, Parameter, Signature};
use crate::state::*;

/// A native binary is this, whether it is wide, the length of its SPIR-V, that, and OpenCL's binary.
const NATIVE: &[u8] = b"level-zero-test-driver 1";

pub struct Module {
    pub home: Home,
    program: Program,
    spirv: Vec<u8>,
    signature: Signature,
    /// Whether it can reach all of a buffer of over 4 GB.
    is_wide: bool,
}

pub struct Kernel {
    module: Handle,
    pub native: opencl3::kernel::Kernel,
    arguments: Vec<Option<Vec<u8>>>,
    group_size: Option<[u32; 3]>,
}

/// # Safety
/// `text` is null, or ends with a zero.
unsafe fn string(text: *const c_char) -> String {
    // SAFETY: the caller's promise.
    let text = (!text.is_null()).then(|| unsafe { CStr::from_ptr(text) });
    text.unwrap_or_default().to_string_lossy().into_owned()
}

/// An error comes with its log.
fn build(home: Home, about: &ze_module_desc_t) -> Result<Module, (ze_result_t, String)> {
    // SAFETY: the API has the description's pointers last for the call.
    let (code, flags) = unsafe {
        let code = std::slice::from_raw_parts(about.pInputModule, about.inputSize);
        (code, string(about.pBuildFlags))
    };
    let failure = |log| (ZE_RESULT_ERROR_MODULE_BUILD_FAILURE, log);
    let (mut is_wide, mut options) = (false, "");
    for flag in flags.split_whitespace() {
        match flag {
            "-ze-opt-greater-than-4GB-buffer-required" => is_wide = true,
            "-ze-fp32-correctly-rounded-divide-sqrt" => {
                options = "-cl-fp32-correctly-rounded-divide-sqrt"
            }
            _ => return Err(failure(format!("there is no option {flag}"))),
        }
    }
    let (mut spirv, mut binary) = (code, None);
    if about.format == ZE_MODULE_FORMAT_NATIVE {
        let invalid = (ZE_RESULT_ERROR_INVALID_NATIVE_BINARY, String::new());
        let parts = unpack(code).ok_or(invalid)?;
        (is_wide, spirv, binary) = (parts.0, parts.1, Some(parts.2));
    }
    let signature = spirv::read(spirv).map_err(failure)?;
    let for_cpu = spirv::for_the_cpu(spirv, options.is_empty() && !CARD.has_f64);
    Ok(Module {
        home,
        program: opencl::build(&for_cpu, binary, options, signature.lock_bytes).map_err(failure)?,
        signature,
        spirv: spirv.to_vec(),
        is_wide,
    })
}

fn unpack(native: &[u8]) -> Option<(bool, &[u8], &[u8])> {
    let (is_wide, rest) = native.strip_prefix(NATIVE)?.split_first()?;
    let (length, rest) = rest.split_first_chunk()?;
    let (spirv, binary) = rest.split_at_checked(usize::from_ne_bytes(*length))?;
    Some((*is_wide != 0, spirv, binary))
}

pub extern "C" fn create(
    context: Handle,
    device: Handle,
    about: &ze_module_desc_t,
    module: &mut Handle,
    log: Option<&mut Handle>,
) -> ze_result_t {
    check_stype(about.stype, ZE_STRUCTURE_TYPE_MODULE_DESC);
    // Outside the lock, so that other threads go on meanwhile.
    let built = build(Home { context, device }, about);
    enter("zeModuleCreate", |driver| {
        driver.home(context, device);
        if let Some(log) = log {
            let text = built.as_ref().err().map(|(_, text)| text.clone());
            *log = driver.logs.add(text.unwrap_or_default());
        }
        let built = built.map_err(|(result, _)| result)?;
        driver.tally.wide_modules += usize::from(built.is_wide);
        driver.tally.locking_modules += usize::from(built.signature.lock_bytes > 0);
        *module = driver.modules.add(built);
        Ok(())
    })
}

pub extern "C" fn destroy(module: Handle) -> ze_result_t {
    release("zeModuleDestroy", |driver| {
        let is_in_use = driver.kernels.any(|kernel| kernel.module == module);
        require!(!is_in_use, "a module was destroyed before its kernel");
        driver.modules.remove(module);
    })
}

pub extern "C" fn binary(module: Handle, size: &mut usize, mut bytes: Array<u8>) -> ze_result_t {
    enter("zeModuleGetNativeBinary", |driver| {
        let module = driver.modules.get(module);
        let parts = [
            NATIVE,
            &[module.is_wide.into()],
            &module.spirv.len().to_ne_bytes(),
            &module.spirv,
            &module.program.get_binaries().unwrap()[0],
        ];
        *size = bytes.answer(*size, &parts.concat());
        Ok(())
    })
}

pub extern "C" fn log_text(log: Handle, size: &mut usize, mut bytes: Array<u8>) -> ze_result_t {
    enter("zeModuleBuildLogGetString", |driver| {
        *size = bytes.answer(*size, format!("{}\0", driver.logs.get(log)).as_bytes());
        Ok(())
    })
}

pub extern "C" fn destroy_log(log: Handle) -> ze_result_t {
    release("zeModuleBuildLogDestroy", |driver| {
        driver.logs.remove(log);
    })
}

pub extern "C" fn create_kernel(
    module: Handle,
    about: &ze_kernel_desc_t,
    kernel: &mut Handle,
) -> ze_result_t {
    check_stype(about.stype, ZE_STRUCTURE_TYPE_KERNEL_DESC);
    // SAFETY: the API has the name end with a zero.
    let name = unsafe { string(about.pKernelName) };
    enter("zeKernelCreate", |driver| {
        let Module {
            program, signature, ..
        } = driver.modules.get(module);
        check(name == signature.name, ZE_RESULT_ERROR_INVALID_KERNEL_NAME)?;
        *kernel = driver.kernels.add(Kernel {
            module,
            native: opencl3::kernel::Kernel::create(program, &name).unwrap(),
            arguments: vec![None; signature.parameters.len()],
            group_size: None,
        });
        Ok(())
    })
}

pub extern "C" fn destroy_kernel(kernel: Handle) -> ze_result_t {
    release("zeKernelDestroy", |driver| {
        driver.forget(kernel, "a kernel was destroyed");
        driver.kernels.remove(kernel);
    })
}

pub extern "C" fn set_group_size(kernel: Handle, x: u32, y: u32, z: u32) -> ze_result_t {
    enter_alone("zeKernelSetGroupSize", kernel, |driver| {
        let kernel = driver.kernels.get(kernel);
        let required = driver.modules.get(kernel.module).signature.group_size;
        let threads = x.saturating_mul(y).saturating_mul(z);
        check(
            (1..=CARD.max_group_size).contains(&threads)
                && required.is_none_or(|size| size == [x, y, z]),
            ZE_RESULT_ERROR_INVALID_GROUP_SIZE_DIMENSION,
        )?;
        kernel.group_size = Some([x, y, z]);
        Ok(())
    })
}

pub extern "C" fn set_argument(
    kernel: Handle,
    index: u32,
    size: usize,
    mut value: Array<u8>,
) -> ze_result_t {
    enter_alone("zeKernelSetArgumentValue", kernel, |driver| {
        let kernel = driver.kernels.get(kernel);
        let parameters = &driver.modules.get(kernel.module).signature.parameters;
        let parameter = parameters.get(index as usize);
        let parameter = parameter.ok_or(ZE_RESULT_ERROR_INVALID_KERNEL_ARGUMENT_INDEX)?;
        let error = ZE_RESULT_ERROR_INVALID_KERNEL_ARGUMENT_SIZE;
        check(size == parameter.bytes(), error)?;
        kernel.arguments[index as usize] = Some(value.items(size).to_vec());
        Ok(())
    })
}

impl Driver {
    /// A launch of the kernel as it is now, and all that it uses.
    pub fn prepare(
        &mut self,
        home: Home,
        handle: Handle,
        groups: [u32; 3],
    ) -> (Launch, Vec<usize>) {
        let kernel = self.kernels.get(handle);
        let (values, group_size) = (kernel.arguments.clone(), kernel.group_size);
        let module = &self.modules.0[&kernel.module];
        require!(module.home == home, "a kernel is of another device");
        require!(!groups.contains(&0), "a launch has no groups");
        let (mut arguments, mut uses) = (Vec::new(), vec![handle]);
        for (parameter, value) in module.signature.parameters.iter().zip(values) {
            let value = value.unwrap_or_else(|| broken("an argument is not set"));
            if *parameter != Parameter::Pointer {
                arguments.push(Value::Bytes(value));
                continue;
            }
            let span = self.span(home, usize::from_ne_bytes(value.try_into().unwrap()), 0);
            let allocation = &self.memory[&span.base];
            require!(
                module.is_wide || u32::try_from(allocation.bytes).is_ok(),
                "a kernel with 32-bit offsets was given a buffer of over 4 GB"
            );
            require!(
                allocation.kind != Kind::Host
                    || CARD.has_host_atomics
                    || !module.signature.has_atomics,
                "a kernel with atomics was given host memory that has none"
            );
            arguments.push(Value::Storage(span.storage));
            uses.push(span.base);
        }
        let launch = Launch {
            arguments,
            groups,
            group_size: group_size.unwrap_or_else(|| broken("the group size is not set")),
        };
        (launch, uses)
    }
}
