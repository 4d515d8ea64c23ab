//! A driver's failure as a file, and that file run again without the program that it came from.

mod format;
mod journal;

use std::fmt;
use std::path::Path;

use omp_compiler::{Code, Language};

pub use self::format::Replay;
use self::format::{Fidelity, Operand};
pub(crate) use self::journal::{Journal, Mirror};
use crate::base::error::{Error, Result};
use crate::device::{Argument, Buffer, Device};

impl Replay {
    pub fn load(path: &Path) -> Result<Self> {
        let file = std::fs::read(path).map_err(|error| Error::new(error.to_string()));
        file.and_then(|file| Self::decode(&file))
            .map_err(|error| error.context(format_args!("cannot replay {path:?}")))
    }

    /// Builds the kernels, with no cache, and launches them. Gives what the buffers then hold.
    ///
    /// # Safety
    /// The file is one that this runtime wrote. Any other is code, which a driver will run.
    pub unsafe fn run(&self, device: &'static Device) -> Result<Vec<Vec<u8>>> {
        self.check_language(device)?;
        let build = |module| device.build_afresh(module, &self.region);
        let kernels = self.modules.iter().map(build).collect::<Result<Vec<_>>>()?;
        let buffers = self.buffers.iter().map(|contents| {
            let buffer = device.allocate(contents.size)?;
            device.zero(&buffer, 0, contents.size)?;
            device.write(&buffer, 0, &contents.start).map(|()| buffer)
        });
        let buffers = buffers.collect::<Result<Vec<_>>>()?;
        for launch in &self.launches {
            let arguments = Vec::from_iter(launch.arguments.iter().map(|operand| match operand {
                Operand::Buffer(buffer) => Argument::Buffer(&buffers[*buffer]),
                Operand::Scalar(bytes) => Argument::Scalar(bytes),
            }));
            // SAFETY: the runtime made this launch with these sizes and scalars, and its kernels
            // stay in bounds whatever their buffers hold.
            unsafe { device.launch(&kernels[launch.module], &arguments, launch.geometry) }?;
        }
        device.wait()?;
        let download = |buffer: &Buffer| {
            let mut bytes = vec![0; buffer.bytes()];
            device.read(buffer, 0, &mut bytes).map(|()| bytes)
        };
        buffers.iter().map(download).collect()
    }

    fn check_language(&self, device: &Device) -> Result<()> {
        let plugins = match (
            self.modules.first().map(|own| &own.code),
            device.target().language,
        ) {
            (Some(Code::CudaC(_)), Language::CudaC) | (Some(Code::SpirV(_)), Language::SpirV) => {
                return Ok(());
            }
            (Some(Code::OpenClC(_)), _) if device.plugin() == "OPENCL" => return Ok(()),
            (Some(Code::CudaC(_)), _) => "CUDA",
            (Some(Code::SpirV(_)), _) => "LEVEL0, or OPENCL with a driver that takes SPIR-V",
            _ => "OPENCL",
        };
        Err(Error::new(format!(
            "{device} can't build these kernels: set LIBOMPTARGET_PLUGIN to {plugins}"
        )))
    }
}

impl fmt::Display for Replay {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(
            f,
            "{} failed on {}:\n  {}",
            self.region, self.device, self.error
        )?;
        for launch in &self.launches {
            let (entry, geometry) = (&self.modules[launch.module].entry, launch.geometry);
            let (teams, threads) = (geometry.groups, geometry.group_size);
            writeln!(
                f,
                "launch of {entry}: {teams:?} teams of {threads:?} threads"
            )?;
        }
        for (number, buffer) in self.buffers.iter().enumerate() {
            let when = match buffer.fidelity {
                Fidelity::Exact => "as the first launch found them",
                Fidelity::Later => "as they were after the failure",
                Fidelity::Earlier => "as the host last sent them, which kernels may have changed",
            };
            writeln!(f, "buffer {number}: {} bytes, {when}", buffer.size)?;
        }
        Ok(())
    }
}
