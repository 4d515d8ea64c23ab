//! Building kernels, through the cache, and launching them.

use std::ops::Range;
use std::sync::Arc;

use omp_compiler::{Geometry, Module};
use smallvec::SmallVec;

use super::{Argument, Device, exit};
use crate::base::dump;
use crate::base::error::{Error, Result};
use crate::base::log::{self, Info};
use crate::device::cache::Key;
use crate::device::profile::Activity;
use crate::device::profile::recorder::Sample;
use crate::device::replay::Journal;
use crate::hal::{Command, Context, Launch, NativeKernel};

/// A built kernel, for the device that built it.
#[derive(Debug)]
pub struct Kernel {
    device: usize,
    pub(super) region: Arc<str>,
    native: NativeKernel,
    /// Kept for a replay, if dumping is on.
    module: Option<Arc<Module>>,
}

impl Drop for Kernel {
    fn drop(&mut self) {
        exit::release(std::mem::replace(&mut self.native, Box::new(())));
    }
}

/// Launches that run in turn.
#[derive(Default)]
pub struct Chain<'a> {
    /// Each with the positions of its arguments. All have threads.
    launches: SmallVec<[(&'a Kernel, Geometry, Range<usize>); 4]>,
    arguments: SmallVec<[Argument<'a>; 32]>,
}

fn has_threads(Geometry { groups, group_size }: Geometry) -> bool {
    !groups.contains(&0) && !group_size.contains(&0)
}

fn for_plugin<'a>(arguments: &[Argument<'a>]) -> SmallVec<[crate::hal::Argument<'a>; 32]> {
    SmallVec::from_iter(arguments.iter().map(|argument| match *argument {
        Argument::Buffer(buffer) => crate::hal::Argument::Buffer(buffer.allocation()),
        Argument::Scalar(bytes) => crate::hal::Argument::Scalar(bytes),
    }))
}

impl<'a> Chain<'a> {
    /// Adds launches that take the same arguments.
    pub fn add(
        &mut self,
        launches: impl Iterator<Item = (&'a Kernel, Geometry)>,
        arguments: impl Iterator<Item = Argument<'a>>,
    ) {
        let first = self.arguments.len();
        arguments.for_each(|argument| self.arguments.push(argument));
        for (kernel, geometry) in launches.filter(|own| has_threads(own.1)) {
            (self.launches).push((kernel, geometry, first..self.arguments.len()));
        }
    }

    /// The name of each of its regions.
    pub(super) fn regions(&self) -> Vec<Arc<str>> {
        let mut names = Vec::new();
        for (kernel, ..) in &self.launches {
            if !names.contains(&kernel.region) {
                names.push(Arc::clone(&kernel.region));
            }
        }
        names
    }

    pub(super) fn launches(
        &self,
    ) -> impl ExactSizeIterator<Item = (&'a Kernel, &[Argument<'a>], Geometry)> {
        (self.launches.iter()).map(|own| (own.0, &self.arguments[own.2.clone()], own.1))
    }
}

impl Device {
    /// Builds `module`. `region` names it in errors, logs, dumps and the profile.
    pub fn build(&self, module: &Module, region: &str) -> Result<Kernel> {
        self.build_with(module, region, |context| {
            self.load_or_compile(context, module, region)
        })
    }

    /// The same, but the driver always compiles it.
    pub(crate) fn build_afresh(&self, module: &Module, region: &str) -> Result<Kernel> {
        self.build_with(module, region, |context| Ok(context.compile(module)?.0))
    }

    fn build_with(
        &self,
        module: &Module,
        region: &str,
        build: impl Fn(&dyn Context) -> Result<NativeKernel>,
    ) -> Result<Kernel> {
        dump::module(region, module);
        let kept = dump::is_on().then(|| Arc::new(module.clone()));
        kept.iter().for_each(Journal::note_build);
        let native = self.with_driver(|open| {
            let sample = Sample::start(Activity::Compiling, region, 0);
            let native = self.with_all_memory(open, || build(&*open.context));
            exit::go_first();
            sample.finish(self);
            native
        });
        let native = native
            .map_err(|error| error.context(format_args!("cannot build {region} for {self}")))?;
        Ok(Kernel {
            device: self.number,
            region: region.into(),
            module: kept,
            native,
        })
    }

    fn load_or_compile(
        &self,
        context: &dyn Context,
        module: &Module,
        region: &str,
    ) -> Result<NativeKernel> {
        let (options, about) = (context.options(module), &self.description);
        let key = Key::new((
            self.plugin,
            &about.name,
            &about.driver,
            &about.target,
            &options,
            module,
        ));
        if let Some(binary) = self.cache.as_ref().and_then(|cache| cache.load(key)) {
            log::debug(|| format!("loading {region} from the cache"));
            // SAFETY: the entry's checksum ties it to this module, device and driver.
            match unsafe { context.load(module, &binary) } {
                Ok(native) => return Ok(native),
                Err(error) => {
                    log::debug(|| format!("the driver refused the cached binary: {error}"))
                }
            }
        }
        log::debug(|| format!("compiling {region} for {self} with options \"{options}\""));
        let (native, binary) = context.compile(module)?;
        if let (Some(cache), Some(binary)) = (&self.cache, binary) {
            cache.store(key, &binary);
        }
        Ok(native)
    }

    /// Starts `kernel` after everything already submitted. A geometry with no threads does nothing.
    ///
    /// The buffers may be dropped as soon as this returns. A fault may show only in [`Self::wait`].
    ///
    /// # Safety
    /// `arguments` match the kernel's parameters, and with `geometry` it stays inside its buffers.
    pub unsafe fn launch(
        &self,
        kernel: &Kernel,
        arguments: &[Argument<'_>],
        geometry: Geometry,
    ) -> Result<()> {
        // SAFETY: the kernel and the buffers are this device's, and the caller vouches for the rest.
        self.with_launch(kernel, arguments, geometry, |command, region| unsafe {
            self.submit(command, region)
        })
    }

    /// # Safety
    /// As for each of its launches in [`Self::launch`].
    pub unsafe fn launch_all(&self, chain: &Chain<'_>) -> Result<()> {
        // SAFETY: the caller's promise.
        (chain.launches()).try_for_each(|own| unsafe { self.launch(own.0, own.1, own.2) })
    }

    /// Checks and logs a launch, and gives `submit` its command and its region's name.
    pub(super) fn with_launch(
        &self,
        kernel: &Kernel,
        arguments: &[Argument<'_>],
        geometry: Geometry,
        submit: impl FnOnce(Command<'_>, &str) -> Result<()>,
    ) -> Result<()> {
        if !has_threads(geometry) {
            return Ok(());
        }
        self.log_launch(kernel, geometry);
        let command = Command::Launch(Launch {
            kernel: &kernel.native,
            arguments: &for_plugin(arguments),
            geometry,
        });
        self.check_launch(kernel, arguments)
            .and_then(|()| {
                if let Some(module) = &kernel.module {
                    Journal::note_launch(module, arguments, geometry);
                }
                submit(command, &kernel.region)
            })
            .map_err(|error| {
                let (region, shape) = (&kernel.region, shape(geometry));
                error.context(format_args!(
                    "cannot launch {region} on {self} with {shape}"
                ))
            })
    }

    /// The same for all of a chain at once, which `replay` may decline.
    pub(super) fn with_launches<T>(
        &self,
        chain: &Chain<'_>,
        replay: impl FnOnce(&[Launch<'_>]) -> Result<Option<T>>,
    ) -> Result<Option<T>> {
        (chain.launches()).try_for_each(|own| self.check_launch(own.0, own.1))?;
        let arguments = for_plugin(&chain.arguments);
        let launches = Vec::from_iter(chain.launches.iter().map(|own| Launch {
            kernel: &own.0.native,
            arguments: &arguments[own.2.clone()],
            geometry: own.1,
        }));
        Ok(replay(&launches)?.inspect(|_| {
            if log::info_enabled(Info::Kernel) {
                (chain.launches()).for_each(|own| self.log_launch(own.0, own.2));
                log::info(Info::Kernel, self.number, || {
                    format!("Those {} launches are replayed as one", launches.len())
                });
            }
        }))
    }

    fn log_launch(&self, kernel: &Kernel, geometry: Geometry) {
        log::info(Info::Kernel, self.number, || {
            format!(
                "Launching kernel {} with {}",
                kernel.region,
                shape(geometry)
            )
        });
    }

    fn check_launch(&self, kernel: &Kernel, arguments: &[Argument<'_>]) -> Result<()> {
        if kernel.device != self.number {
            return Err(Error::new(format!(
                "it was built for device {}",
                kernel.device
            )));
        }
        arguments.iter().try_for_each(|argument| match argument {
            Argument::Buffer(buffer) => self.check_owns(buffer),
            Argument::Scalar(_) => Ok(()),
        })
    }
}

fn shape(Geometry { groups, group_size }: Geometry) -> String {
    format!("{groups:?} teams of {group_size:?} threads")
}
