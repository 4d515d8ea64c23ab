//! NVRTC, which turns CUDA C into a cubin.
//!
//! It is loaded here because the choice of library matters: a driver refuses the cubins of a later
//! major version, and `cudarc` takes the first library that it finds.

use std::env;
use std::ffi::{CStr, CString, c_char, c_int, c_void};
use std::fmt;
use std::path::{Path, PathBuf};
use std::ptr::{null, null_mut};

use libloading::Library;
use omp_compiler::{FpModel, Module};

use super::c_string;
use crate::base::error::{Error, Result};
use crate::hal::{call_failed, with_build_log};

type Program = *mut c_void;
type Text = *const c_char;

/// Calls `$function` of `$nvrtc`, whose parameters have the given types. Use it inside `unsafe`.
macro_rules! nvrtc_call {
    ($nvrtc:expr, $function:expr, $($argument:expr => $type:ty),+) => {
        match $nvrtc.library.get::<unsafe extern "C" fn($($type),+) -> c_int>($function) {
            Ok(function) => $nvrtc.check($function, function($($argument),+)),
            Err(error) => Err(Error::new(format!("NVRTC has no {}: {error}", $function))),
        }
    };
}

pub struct Nvrtc {
    library: Library,
    version: (c_int, c_int),
    /// NVRTC opens this by its bare name, which fails off the search path unless it is loaded already.
    _builtins: Option<Library>,
}

pub fn options(module: &Module, (major, minor): (u32, u32)) -> String {
    // The suffix unlocks instructions that only this very architecture has.
    let suffix = if major >= 9 { "a" } else { "" };
    // By default `ptxas` optimises a kernel and all that it calls as one unit, in more than linear time.
    let apart = if module.has_cuda_functions() {
        " --ptxas-options=--cloning=no"
    } else {
        ""
    };
    let fp_model = module.fp_model;
    let (fuse, exact) = (fp_model.contracts(), fp_model != FpModel::Relaxed);
    format!(
        "--gpu-architecture=sm_{major}{minor}{suffix} --ftz=false --fmad={fuse} --prec-div={exact} --prec-sqrt={exact}{apart}"
    )
}

impl Nvrtc {
    /// The latest NVRTC that can build for the card, and that a driver for CUDA `driver_major` takes.
    pub fn for_card(driver_major: i32, capability: (u32, u32)) -> Result<Self> {
        let serves = |nvrtc: &Self| nvrtc.supports(capability).unwrap_or(false);
        Self::first_that(driver_major, serves).ok_or_else(|| {
            let (major, minor) = capability;
            let lack = match Self::first_that(driver_major, |_| true) {
                Some(other) => {
                    format!("{other} cannot build for compute capability {major}.{minor}")
                }
                None => format!("NVRTC for compute capability {major}.{minor} is not installed"),
            };
            // CUDA 13 dropped the cards before Turing.
            let toolkit = if capability < (7, 5) {
                12
            } else {
                driver_major
            };
            Error::new(format!(
                "{lack}: install NVRTC from the latest CUDA {toolkit} toolkit, \
                 and set CUDA_HOME if that is not in /usr/local/cuda"
            ))
        })
    }

    fn first_that(driver_major: i32, serves: impl Fn(&Self) -> bool) -> Option<Self> {
        let toolkits = ["CUDA_HOME", "CUDA_PATH"]
            .map(env::var_os)
            .into_iter()
            .flatten()
            .map(PathBuf::from);
        let toolkits = toolkits.chain(["/usr/local/cuda".into(), "/opt/cuda".into()]);
        let folders = toolkits
            .flat_map(|root| ["lib64", "lib", "bin", "bin/x64"].map(|folder| root.join(folder)));
        // The empty folder stands for the system's own search path.
        let folders: Vec<_> = std::iter::once(PathBuf::new()).chain(folders).collect();
        let names = (12..=driver_major).rev().map(|major| match cfg!(windows) {
            true => format!("nvrtc64_{major}0_0.dll"),
            false => format!("libnvrtc.so.{major}"),
        });
        let mut paths = names.flat_map(|name| folders.iter().map(move |folder| folder.join(&name)));
        paths.find_map(|path| Self::load(&path).filter(&serves))
    }

    fn load(path: &Path) -> Option<Self> {
        // SAFETY: loading NVRTC has no preconditions.
        let library = unsafe { Library::new(path.as_os_str()) }.ok()?;
        let nvrtc = Self {
            library,
            version: (0, 0),
            _builtins: None,
        };
        let (mut major, mut minor) = (0, 0);
        // SAFETY: the signature is the header's, and both numbers are writable.
        unsafe { nvrtc_call!(nvrtc, "nvrtcVersion", &raw mut major => *mut c_int, &raw mut minor => *mut c_int) }.ok()?;
        let builtins = path.with_file_name(match cfg!(windows) {
            true => format!("nvrtc-builtins64_{major}{minor}.dll"),
            false => format!("libnvrtc-builtins.so.{major}.{minor}"),
        });
        Some(Self {
            version: (major, minor),
            // SAFETY: loading NVRTC's own part has no preconditions.
            _builtins: unsafe { Library::new(builtins.as_os_str()) }.ok(),
            ..nvrtc
        })
    }

    fn supports(&self, (major, minor): (u32, u32)) -> Result<bool> {
        let mut count = 0;
        // SAFETY: the signature is the header's, and `count` is writable.
        unsafe { nvrtc_call!(self, "nvrtcGetNumSupportedArchs", &raw mut count => *mut c_int) }?;
        let mut architectures = vec![0; count as usize];
        // SAFETY: the signature is the header's, and there is room for `count` numbers.
        unsafe {
            nvrtc_call!(self, "nvrtcGetSupportedArchs", architectures.as_mut_ptr() => *mut c_int)
        }?;
        Ok(architectures.contains(&(major * 10 + minor).cast_signed()))
    }

    pub fn compile(&self, source: &str, options: &str) -> Result<Vec<u8>> {
        let source = c_string(source)?;
        let options: Vec<CString> = options.split(' ').map(c_string).collect::<Result<_>>()?;
        let options: Vec<Text> = options.iter().map(|option| option.as_ptr()).collect();
        let mut program = null_mut();
        // SAFETY: the signatures are the header's, every string ends with a zero and outlives its
        // call, and the program is used only between its creation and its destruction.
        unsafe {
            nvrtc_call!(self, "nvrtcCreateProgram", &raw mut program => *mut Program, source.as_ptr() => Text,
                c"kernel.cu".as_ptr() => Text, 0 => c_int, null() => *const Text, null() => *const Text)?;
            let built = nvrtc_call!(self, "nvrtcCompileProgram", program => Program,
                options.len() as c_int => c_int, options.as_ptr() => *const Text);
            let cubin = built
                .and_then(|()| self.output(program, "nvrtcGetCUBIN"))
                .map_err(|error| {
                    let log = self
                        .output(program, "nvrtcGetProgramLog")
                        .unwrap_or_default();
                    with_build_log(error, &String::from_utf8_lossy(&log))
                });
            nvrtc_call!(self, "nvrtcDestroyProgram", &raw mut program => *mut Program)?;
            cubin
        }
    }

    /// # Safety
    /// `program` is live, and `getter` is a function that fills as many bytes as `{getter}Size` says.
    unsafe fn output(&self, program: Program, getter: &str) -> Result<Vec<u8>> {
        let (mut size, size_getter) = (0, format!("{getter}Size"));
        // SAFETY: the caller vouches for the program and the names, and the buffer has `size` bytes.
        unsafe {
            nvrtc_call!(self, size_getter.as_str(), program => Program, &raw mut size => *mut usize)?;
            let mut bytes = vec![0; size];
            nvrtc_call!(self, getter, program => Program, bytes.as_mut_ptr() => *mut u8)?;
            Ok(bytes)
        }
    }

    fn check(&self, call: &str, status: c_int) -> Result<()> {
        if status == 0 {
            return Ok(());
        }
        // SAFETY: the signature is the header's, and it gives a static C string for every status.
        let name = unsafe {
            let name_of = self
                .library
                .get::<unsafe extern "C" fn(c_int) -> Text>("nvrtcGetErrorString");
            name_of.map_or(c"an unknown error", |name_of| {
                CStr::from_ptr(name_of(status))
            })
        };
        Err(call_failed(call, &name.to_string_lossy(), status.into()))
    }
}

impl fmt::Display for Nvrtc {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "NVRTC {}.{}", self.version.0, self.version.1)
    }
}
