//! Builds kernels from SPIR-V or from a driver's binary, and launches them.

use std::ffi::CString;
use std::ptr::null_mut;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use level_zero_sys::*;
use omp_compiler::{Code, FpModel, Geometry, Module};

use super::Gpu;
use super::driver::{Owned, text};
use super::memory::pointer;
use super::stream::Place;
use crate::base::dump::code_bytes;
use crate::base::error::{Error, Result};
use crate::base::log;
use crate::hal::{Argument, with_build_log};

/// Without this option, a kernel may reach its buffers through offsets of 32 bits, which is faster.
const WIDE_OFFSETS: &str = "-ze-opt-greater-than-4GB-buffer-required";
/// The pool rounds a buffer up, so the option starts well below 4 GB.
const WIDE_FROM: usize = 1 << 31;

pub fn options(gpu: &Gpu, module: &Module) -> String {
    match gpu.hardware.has_exact_f32_division && module.fp_model != FpModel::Relaxed {
        true => "-ze-fp32-correctly-rounded-divide-sqrt".to_owned(),
        false => String::new(),
    }
}

pub struct ZeKernel {
    narrow: Arc<Built>,
    /// Built for the first launch that has a very large buffer.
    wide: OnceLock<Arc<Built>>,
    source: Module,
}

impl ZeKernel {
    pub fn compile(gpu: &Arc<Gpu>, module: &Module) -> Result<(Self, Option<Vec<u8>>)> {
        let built = Built::compile(gpu, module, &options(gpu, module))?;
        let binary = built.binary().inspect_err(|error| {
            log::debug(|| format!("the driver gives no binary to cache: {error}"))
        });
        let binary = binary.ok().filter(|binary| !binary.is_empty());
        Ok((Self::new(built, module), binary))
    }

    /// # Safety
    /// `binary` is what `compile` gave for `module`, with this device and driver.
    pub unsafe fn load(gpu: &Arc<Gpu>, module: &Module, binary: &[u8]) -> Result<Self> {
        let options = options(gpu, module);
        let built = Built::new(gpu, ZE_MODULE_FORMAT_NATIVE, binary, &options, module)?;
        Ok(Self::new(built, module))
    }

    fn new(narrow: Built, source: &Module) -> Self {
        Self {
            narrow: Arc::new(narrow),
            wide: OnceLock::new(),
            source: source.clone(),
        }
    }

    /// The build that a launch with these arguments takes.
    pub fn for_arguments(&self, arguments: &[Argument<'_>]) -> Result<&Arc<Built>> {
        let is_large = |argument: &Argument<'_>| match argument {
            Argument::Buffer(buffer) => buffer.bytes >= WIDE_FROM,
            Argument::Scalar(_) => false,
        };
        if !arguments.iter().any(is_large) {
            return Ok(&self.narrow);
        }
        if let Some(wide) = self.wide.get() {
            return Ok(wide);
        }
        let gpu = &self.narrow.gpu;
        let options = format!("{WIDE_OFFSETS} {}", options(gpu, &self.source));
        let wide = Built::compile(gpu, &self.source, &options)?;
        Ok(self.wide.get_or_init(|| Arc::new(wide)))
    }
}

fn set_argument(
    kernel: &Owned<ze_kernel_handle_t>,
    index: u32,
    argument: &Argument<'_>,
) -> Result<()> {
    let address;
    let (size, value) = match argument {
        Argument::Buffer(buffer) => {
            address = pointer(buffer.memory, 0);
            (size_of_val(&address), (&raw const address).cast())
        }
        Argument::Scalar(bytes) => (bytes.len(), bytes.as_ptr().cast()),
    };
    // SAFETY: the caller holds the kernel's lock, and the value has that size.
    unsafe { call!(zeKernelSetArgumentValue(kernel.get(), index, size, value)) }
}

pub struct Built {
    /// Arguments are state of the kernel, so the lock is held from the first one to the launch.
    kernel: Mutex<Owned<ze_kernel_handle_t>>,
    module: Owned<ze_module_handle_t>,
    gpu: Arc<Gpu>,
}

impl Built {
    /// Appends a launch, which takes the arguments as they are now.
    ///
    /// # Safety
    /// As for a launch in [`crate::hal::Queue::submit`], whenever the list runs it. The kernel lasts
    /// until then.
    pub unsafe fn append(
        &self,
        at: Place,
        arguments: &[Argument<'_>],
        geometry: Geometry,
    ) -> Result<()> {
        let locked = self.kernel.lock().unwrap_or_else(PoisonError::into_inner);
        let (kernel, [x, y, z]) = (locked.get(), geometry.group_size);
        // SAFETY: the kernel is live and locked.
        unsafe { call!(zeKernelSetGroupSize(kernel, x, y, z)) }?;
        for (index, argument) in (0..).zip(arguments) {
            set_argument(&locked, index, argument)
                .map_err(|error| error.context(format_args!("argument {index}")))?;
        }
        let groups = ze_group_count_t {
            groupCountX: geometry.groups[0],
            groupCountY: geometry.groups[1],
            groupCountZ: geometry.groups[2],
        };
        // SAFETY: the caller's promise.
        unsafe {
            call!(zeCommandListAppendLaunchKernel(
                at.list, kernel, &groups, at.signal, at.count, at.waits
            ))
        }
    }

    fn compile(gpu: &Arc<Gpu>, source: &Module, options: &str) -> Result<Self> {
        if !matches!(source.code, Code::SpirV(_)) {
            return Err(Error::new("Level Zero builds only SPIR-V"));
        }
        let code = code_bytes(&source.code);
        Self::new(gpu, ZE_MODULE_FORMAT_IL_SPIRV, &code, options, source)
    }

    fn new(
        gpu: &Arc<Gpu>,
        format: u32,
        code: &[u8],
        options: &str,
        source: &Module,
    ) -> Result<Self> {
        let [options, entry] = [options, &source.entry]
            .map(|text| CString::new(text).expect("options and entries are plain ASCII"));
        let about = ze_module_desc_t {
            format,
            inputSize: code.len(),
            pInputModule: code.as_ptr(),
            pBuildFlags: options.as_ptr(),
            ..Default::default()
        };
        let (context, device) = (gpu.context.get(), gpu.hardware.device);
        let mut log = ze_module_build_log_handle_t::default();
        // SAFETY: the description's pointers outlive the call, which may leave a log even if it
        // fails. The log goes before the module, and `Built` drops its fields in the right order.
        let (module, log) = unsafe {
            let module = Owned::new(|module| {
                call!(zeModuleCreate(context, device, &about, module, &mut log))
            });
            (module, take_log(log))
        };
        let module = module.map_err(|error| with_build_log(error, &log))?;
        if !log.is_empty() {
            log::debug(|| format!("build log of {}: {log}", source.entry));
        }
        let about = ze_kernel_desc_t {
            pKernelName: entry.as_ptr(),
            ..Default::default()
        };
        // SAFETY: the module is live, and the name outlives the call.
        let kernel =
            unsafe { Owned::new(|kernel| call!(zeKernelCreate(module.get(), &about, kernel))) };
        let explain = |error: Error| with_build_log(error.context(&source.entry), &log);
        Ok(Self {
            kernel: Mutex::new(kernel.map_err(explain)?),
            module,
            gpu: Arc::clone(gpu),
        })
    }

    fn binary(&self) -> Result<Vec<u8>> {
        let module = self.module.get();
        // SAFETY: the module is live, and `sized` gives null or room for `size` bytes.
        sized(|size, bytes| unsafe { call!(zeModuleGetNativeBinary(module, size, bytes)) })
    }
}

/// # Safety
/// `handle` is null, or a live log that has no other owner.
unsafe fn take_log(handle: ze_module_build_log_handle_t) -> String {
    // SAFETY: the caller's promise.
    let log = unsafe { Owned::adopt(handle) };
    if handle.0.is_null() {
        return String::new();
    }
    // SAFETY: the log is live, and `sized` gives null or room for `size` bytes.
    let bytes = sized(|size, bytes| unsafe {
        call!(zeModuleBuildLogGetString(log.get(), size, bytes.cast()))
    });
    bytes.map_or_else(|error| error.to_string(), |bytes| text(&bytes))
}

/// The bytes of a call that gives first their number and then them.
fn sized(fill: impl Fn(&mut usize, *mut u8) -> Result<()>) -> Result<Vec<u8>> {
    let mut size = 0;
    fill(&mut size, null_mut())?;
    let mut bytes = vec![0; size];
    if size > 0 {
        fill(&mut size, bytes.as_mut_ptr())?;
    }
    Ok(bytes)
}
