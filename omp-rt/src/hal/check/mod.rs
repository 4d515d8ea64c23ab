//! The `CHECK` plugin: the IR's interpreter as a device, which warns of mistakes in the program.
//!
//! Every command has ended by the time that it is submitted.

mod heap;
mod ledger;

use std::ops::Range;
use std::ptr::NonNull;
use std::time::{Duration, Instant};

use omp_compiler::ir::Constant;
use omp_compiler::{Code, DeviceClass, Geometry, Interpreted, Language, Module, Target};

pub(crate) use self::heap::with_ledger;
use self::heap::{MEMORY_BYTES, heap};
pub(crate) use self::ledger::Ledger;
use super::{
    Adapter, Adapters, Argument, AsyncQueue, Command, Context, Description, Event, Launch, Memory,
    NativeKernel, Plugin, Queue, Unified, downcast,
};
use crate::base::error::{Error, Result};
use crate::base::log;
use crate::base::settings::{PluginChoice, Settings};

pub const PLUGIN: Plugin = Plugin {
    name: "CHECK",
    choice: PluginChoice::Check,
    discover,
};

fn discover(_: &Settings) -> Result<Adapters> {
    Ok(vec![Box::new(CheckAdapter(Description {
        name: "the checking interpreter".into(),
        barrier_cure: None,
        driver: format!("omp-offload {}", env!("CARGO_PKG_VERSION")),
        uuid: None,
        is_integrated: false,
        memory_bytes: MEMORY_BYTES,
        max_allocation_bytes: MEMORY_BYTES,
        target: Target::example_gpu(Language::Ir).with(|it| {
            it.class = DeviceClass::Cpu;
            it.compute_units = 4;
            it.local_memory_bytes = 256 << 10;
        }),
    }))])
}

struct CheckAdapter(Description);

impl Adapter for CheckAdapter {
    fn description(&self) -> &Description {
        &self.0
    }

    fn open(&self) -> Result<Box<dyn Context>> {
        Ok(Box::new(Interpreter))
    }
}

struct Interpreter;

impl Context for Interpreter {
    fn create_queue(&self) -> Result<Box<dyn Queue>> {
        Ok(Box::new(Self))
    }

    fn allocate(&self, bytes: usize) -> Result<Memory> {
        Ok(heap().allocate(bytes, false)?.0)
    }

    unsafe fn free(&self, memory: Memory) -> Result<()> {
        heap().free(memory);
        Ok(())
    }

    fn allocate_unified(&self, bytes: usize, _: Unified) -> Result<(Memory, NonNull<u8>)> {
        heap().allocate(bytes, true)
    }

    unsafe fn free_unified(&self, memory: Memory, _: NonNull<u8>, _: Unified) -> Result<()> {
        heap().free(memory);
        Ok(())
    }

    fn create_async_queue(&self) -> Result<Box<dyn AsyncQueue>> {
        Ok(Box::new(Self))
    }

    fn options(&self, _: &Module) -> String {
        String::new()
    }

    fn compile(&self, module: &Module) -> Result<(NativeKernel, Option<Vec<u8>>)> {
        match &module.code {
            Code::Ir(program) => Ok((Box::new(program.clone()), None)),
            _ => Err(Error::new("the interpreter takes only IR")),
        }
    }

    unsafe fn load(&self, _: &Module, _: &[u8]) -> Result<NativeKernel> {
        Err(Error::new("the interpreter has no binaries"))
    }
}

impl Queue for Interpreter {
    unsafe fn submit(&self, command: Command<'_>) -> Result<()> {
        match command {
            Command::Write {
                memory,
                offset,
                data,
            } => heap().write(memory, offset, data.len(), Some(data)),
            Command::Zero {
                memory,
                offset,
                bytes,
            } => heap().write(memory, offset, bytes, None),
            Command::Read {
                memory,
                offset,
                data,
            } => heap().read(memory, offset, data),
            Command::Launch(Launch {
                kernel,
                arguments,
                geometry,
            }) => return launch(downcast(kernel), arguments, geometry),
        }
        Ok(())
    }

    unsafe fn time(&self, command: Command<'_>) -> Result<Duration> {
        let start = Instant::now();
        // SAFETY: the caller vouches for the command.
        unsafe { self.submit(command) }.map(|()| start.elapsed())
    }

    fn wait(&self) -> Result<()> {
        Ok(())
    }

    fn mark(&self) -> Result<Box<dyn Event>> {
        Ok(Box::new(Ended(Duration::ZERO)))
    }
}

impl AsyncQueue for Interpreter {
    fn follow(&self, _: &dyn Event) -> Result<()> {
        Ok(())
    }

    unsafe fn start(&self, command: Command<'_>, _: bool) -> Result<Box<dyn Event>> {
        // SAFETY: the caller vouches for the command.
        Ok(Box::new(Ended(unsafe { self.time(command) }?)))
    }
}

/// With the time that its command took.
struct Ended(Duration);

impl Event for Ended {
    fn has_ended(&self) -> bool {
        true
    }

    fn wait(&self) -> Result<()> {
        Ok(())
    }

    fn span(&self) -> Result<Range<Duration>> {
        Ok(Duration::ZERO..self.0)
    }
}

fn launch(kernel: &Interpreted, arguments: &[Argument<'_>], geometry: Geometry) -> Result<()> {
    let Interpreted(program) = kernel;
    let (mut buffers, mut parameters) = (Vec::new(), Vec::new());
    let mut types = program.kernel().parameters.iter();
    for argument in arguments {
        match argument {
            Argument::Buffer(buffer) => buffers.push(*buffer),
            Argument::Scalar(bytes) => {
                parameters.extend((types.next()).map(|scalar| Constant::from_bytes(*scalar, bytes)))
            }
        }
    }
    let outcome = heap().lend(&buffers, |storages, places| {
        program.run(geometry, storages, places, &parameters)
    });
    let outcome = outcome.map_err(|error| {
        Error::new(format!(
            "omp-offload compiled the region wrongly, which is worth reporting: {error}"
        ))
    })?;
    for warning in outcome.warnings {
        log::warn_once_about(&warning.topic, &warning.text);
    }
    Ok(())
}
