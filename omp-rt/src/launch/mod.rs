//! Runs a region on a device: plans the launch, builds its kernels once, and reads their report.
//!
//! May import: `base`, `device`.

mod blame;
mod nowait;
mod plans;

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use omp_compiler::ir::{Arena, Memory, SiteId, Space, Statement};
pub use omp_compiler::plan::{HostPlan, Limits, Window};
use omp_compiler::plan::{Plan, Planner, Repeats};
use omp_compiler::transform::{self, report::Layout};
use omp_compiler::{BufferSource, Location, Refusal, Region, Site, emit};
use smallvec::SmallVec;

use crate::base::dump;
use crate::base::error::Error;
use crate::base::log::{self, Info};
use crate::base::memo::Memo;
use crate::device::stack::with_room;
use crate::device::tasks::{self, Access};
use crate::device::{Argument, Buffer, Chain, Device, Kernel};
pub(crate) use nowait::{Bound, Explain, Ready};
use plans::{Plans, Prepared};

/// How many sets of arguments, and how many plans, one region remembers.
pub(crate) const REMEMBERED: usize = 4096;
/// Our passes and the drivers' compilers recurse on nested statements, and on chains of values.
const LEAST_STACK: usize = 1 << 20;
const STACK_PER_LEVEL: usize = 32 << 10;
const STACK_PER_VALUE: usize = 1 << 10;

/// A region, and the kernels that have been built for it. Any thread may run it.
pub struct Executable {
    planner: Planner,
    stack_bytes: usize,
    plans: Plans,
    /// By device number.
    variants: Memo<(usize, Plan), Variant>,
    tables: Memo<usize, Vec<Buffer>>,
}

/// Why a region did not finish.
#[derive(Clone, Debug, PartialEq)]
pub enum Failure {
    /// Nothing ran.
    Refused(Refusal),
    /// The panic that the serial loop would hit first.
    Fault {
        location: Location,
        message: String,
        /// The index of each shared loop around it, outermost first.
        indices: Vec<i128>,
    },
    /// A chain has ended early, with a result in these bytes.
    Exit(Vec<u8>),
    Driver(Error),
}

impl From<Refusal> for Failure {
    fn from(refusal: Refusal) -> Self {
        Self::Refused(refusal)
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self::Driver(error)
    }
}

/// One plan's kernels, on one device.
#[derive(Default)]
struct Variant {
    kernels: Vec<Kernel>,
    report: Option<Layout>,
    is_packed: bool,
    sites: Arena<SiteId, Site>,
}

/// One run, with all that its kernels need besides the captures.
struct Staged {
    prepared: Arc<Prepared>,
    scalars: SmallVec<[[u8; 8]; 24]>,
    /// The scratch, then any report, then any packed scalars.
    own: Vec<Buffer>,
}

impl Staged {
    fn scratch(&self, memory: Memory) -> &Buffer {
        &self.own[self.prepared.program.scratch.range(..memory).count()]
    }

    fn report(&self) -> Option<(Layout, &Buffer)> {
        let layout = self.prepared.variant.report?;
        Some((layout, &self.own[self.prepared.program.scratch.len()]))
    }
}

impl Executable {
    pub fn new(region: Region) -> Self {
        let name = region.kernel.name.clone();
        Self {
            stack_bytes: LEAST_STACK
                + STACK_PER_LEVEL * depth(&region.kernel.body)
                + STACK_PER_VALUE * region.kernel.values.len(),
            planner: log::timed(&name, "analyse", || Planner::new(region)),
            plans: Plans::new(),
            variants: Memo::new(REMEMBERED),
            tables: Memo::new(usize::MAX),
        }
    }

    pub fn region(&self) -> &Region {
        self.planner.region()
    }

    fn name(&self) -> &str {
        &self.region().kernel.name
    }

    /// Enough to plan the region and build its kernels.
    pub(crate) fn stack_bytes(&self) -> usize {
        self.stack_bytes
    }

    /// For each capture that is in a buffer, whether the region may write it.
    pub(crate) fn writable_captures(&self) -> impl Iterator<Item = bool> {
        let (kernel, sources) = (&self.region().kernel, &self.region().buffers);
        let captures =
            (kernel.buffers().zip(sources)).filter(|own| matches!(own.1, BufferSource::Capture(_)));
        captures.map(|own| kernel.memories[own.0].space == Space::Global { writable: true })
    }

    /// Whether a run with these arguments may fault or print.
    pub(crate) fn reports(
        &self,
        device: &'static Device,
        scalars: &[u64],
        buffers: &[&Buffer],
        limits: Limits,
    ) -> Result<bool, Failure> {
        Ok(self
            .prepare(device, scalars, buffers, limits)?
            .variant
            .report
            .is_some())
    }

    /// Whether the device has the types and the arithmetic that the region needs.
    pub fn supports(&self, device: &Device) -> Result<(), Refusal> {
        with_room(self.stack_bytes, || {
            self.planner.check_support(device.target())
        })?
    }

    /// The parameters that a plan depends on.
    pub(crate) fn steering(&self, scalars: &[u64]) -> impl Iterator<Item = u64> {
        self.planner.steering().iter().map(|at| scalars[*at])
    }

    /// Runs the region and waits for it. `scalars` has the bits of each parameter, and `buffers` has
    /// one buffer for each [`BufferSource::Capture`].
    ///
    /// # Safety
    /// Run serially on these arguments, the region's kernel stays inside its buffers.
    pub unsafe fn run(
        &self,
        device: &'static Device,
        scalars: &[u64],
        buffers: &[&Buffer],
        limits: Limits,
    ) -> Result<(), Failure> {
        // SAFETY: the caller's promise.
        unsafe { self.run_alone(device, scalars, buffers, limits, &[]) }
    }

    /// The same, where another thread could start a task that conflicts with `aliased`.
    ///
    /// # Safety
    /// As for [`Self::run`].
    pub(crate) unsafe fn run_alone(
        &self,
        device: &'static Device,
        scalars: &[u64],
        buffers: &[&Buffer],
        limits: Limits,
        aliased: &[Access],
    ) -> Result<(), Failure> {
        let staged = self.stage(device, scalars, buffers, limits)?;
        let mut chain = Chain::default();
        self.record(&staged, buffers.iter().copied(), &mut chain);
        // SAFETY: the arguments are laid out as `Program` says. The plan was made for these
        // parameters and sizes, so its kernels stay in bounds if the serial one does.
        let launch = || unsafe { device.launch_all(&chain) };
        let launched = match aliased {
            [] => launch(),
            _ => tasks::submit_alone(aliased, launch),
        };
        // After a failure, an earlier kernel may still be using the host's unified memory.
        launched.inspect_err(|_| drop(device.wait()))?;
        drop(chain);
        match staged.report() {
            Some(report) => self.conclude(device, &staged, report),
            None => Ok(device.wait()?),
        }
    }

    fn stage(
        &self,
        device: &'static Device,
        scalars: &[u64],
        buffers: &[&Buffer],
        limits: Limits,
    ) -> Result<Staged, Failure> {
        let prepared = self.prepare(device, scalars, buffers, limits)?;
        for line in [&prepared.explanation]
            .into_iter()
            .chain(&prepared.declined)
        {
            log::info(Info::Kernel, device.number(), || {
                format!("{}: {line}", self.name())
            });
        }
        let all = scalars
            .iter()
            .copied()
            .chain(prepared.program.extras(scalars));
        let scalars = SmallVec::from_iter(all.map(u64::to_le_bytes));
        Ok(Staged {
            own: prepared.allocate(device, &scalars)?,
            scalars,
            prepared,
        })
    }

    fn record<'a>(
        &'a self,
        staged: &'a Staged,
        buffers: impl Iterator<Item = &'a Buffer>,
        chain: &mut Chain<'a>,
    ) {
        let Prepared {
            variant,
            program,
            tables,
            ..
        } = &*staged.prepared;
        let buffers = self.with_tables(buffers, tables).chain(&staged.own);
        let types = self.region().kernel.parameters.iter();
        let sizes = types
            .map(|own| own.bytes() as usize)
            .chain(std::iter::repeat(8));
        let sized = staged
            .scalars
            .iter()
            .zip(sizes)
            .filter(|_| !variant.is_packed);
        let scalars = sized.map(|(bytes, size)| Argument::Scalar(&bytes[..size]));
        chain.add(
            (program.launches()).map(|(kernel, geometry)| (&variant.kernels[kernel], *geometry)),
            buffers.map(Argument::Buffer).chain(scalars),
        );
    }

    /// The region's buffers, in order.
    fn with_tables<'a>(
        &'a self,
        mut captures: impl Iterator<Item = &'a Buffer>,
        tables: &'a [Buffer],
    ) -> impl Iterator<Item = &'a Buffer> {
        let mut tables = tables.iter();
        self.region().buffers.iter().map(move |source| {
            let buffer = match source {
                BufferSource::Capture(_) => captures.next(),
                BufferSource::Table(_) => tables.next(),
            };
            buffer.expect("each capture has a buffer")
        })
    }

    fn build(&self, device: &Device, plan: &Plan) -> Result<Variant, Failure> {
        dump::text(self.name(), "ir", || {
            let calls = Vec::from_iter(self.region().library_calls.iter().map(String::as_str));
            format!(
                "// library calls: {}\n{}",
                calls.join(" "),
                self.region().kernel
            )
        });
        let program = log::timed(self.name(), "schedule", || {
            transform::generate(self.region(), plan, device.target())
        })?;
        let mut kernels = Vec::new();
        for kernel in &program.kernels {
            dump::text(self.name(), "scheduled.ir", || kernel.to_string());
            if let Some(cure) = device.barrier_cure()
                && has_conditional_barrier(&kernel.body, false)
            {
                let reason =
                    format!("its driver miscompiles a barrier that is inside an `if`: set {cure}");
                return Err(Refusal::Unsupported(reason).into());
            }
            let module = log::timed(self.name(), "emit", || emit::emit(kernel, device.target()))?;
            kernels.push(log::timed(self.name(), "driver build", || {
                device.build(&module, self.name())
            })?);
        }
        Ok(Variant {
            kernels,
            report: program.report,
            is_packed: program.is_packed,
            sites: program.sites,
        })
    }

    /// Reads the report of a run, and notes whether later ones need their check for races.
    fn conclude(
        &self,
        device: &Device,
        staged: &Staged,
        report: (Layout, &Buffer),
    ) -> Result<(), Failure> {
        let prepared = &staged.prepared;
        self.read_report(device, &prepared.variant.sites, report)?;
        let mut sharing = [0; 8];
        if let Some(memory) = prepared.sharing {
            let bytes = prepared.program.scratch[&memory].bytes;
            device.read(staged.scratch(memory), 0, &mut sharing[..bytes])?;
        }
        if prepared.repeats != Repeats::Never && sharing == [0; 8] {
            prepared.is_race_free.store(true, Relaxed);
        }
        Ok(())
    }

    /// Prints what the region printed, and gives its fault.
    fn read_report(
        &self,
        device: &Device,
        sites: &Arena<SiteId, Site>,
        (layout, report): (Layout, &Buffer),
    ) -> Result<(), Failure> {
        let mut header = vec![0; layout.header_bytes()];
        device.read(report, 0, &mut header)?;
        let (bytes, lost) = layout.printed(&header);
        let mut printed = vec![0; bytes];
        device.read(report, header.len(), &mut printed)?;
        let fault = layout.fault(sites, &header);
        let prints = layout.prints(sites, &printed, fault.as_ref());
        for (site, text) in &prints {
            // The macros, unlike a write to the stream, respect a test harness's capture.
            if sites[*site].to_stderr {
                eprint!("{text}");
            } else {
                print!("{text}");
            }
        }
        if lost > 0 {
            log::print(&format!(
                "omptarget warning: {} printed more than one launch has room for, and {lost} \
                 prints were lost. Print less, or split the loop\n",
                self.name()
            ));
        }
        fault.map_or(Ok(()), |fault| {
            Err(match fault.exit {
                Some(result) => Failure::Exit(result),
                None => Failure::Fault {
                    location: sites[fault.site].location,
                    message: fault.message,
                    indices: fault.indices,
                },
            })
        })
    }
}

impl Prepared {
    /// The buffers that follow the region's. They come from the pool, so launches may overlap.
    fn allocate(&self, device: &'static Device, scalars: &[[u8; 8]]) -> Result<Vec<Buffer>, Error> {
        let mut buffers = Vec::new();
        for scratch in self.program.scratch.values() {
            let buffer = device.allocate(scratch.bytes)?;
            if scratch.is_zeroed {
                device.zero(&buffer, 0, buffer.bytes())?;
            }
            buffers.push(buffer);
        }
        if let Some(layout) = self.variant.report {
            let report = device.allocate(layout.bytes())?;
            device.zero(&report, 0, layout.header_bytes())?;
            buffers.push(report);
        }
        if self.variant.is_packed {
            buffers.push(upload(device, scalars.as_flattened())?);
        }
        Ok(buffers)
    }
}

fn upload(device: &'static Device, bytes: &[u8]) -> Result<Buffer, Error> {
    let buffer = device.allocate(bytes.len())?;
    device.write(&buffer, 0, bytes)?;
    Ok(buffer)
}

fn depth(block: &[Statement]) -> usize {
    let inner = block.iter().flat_map(Statement::blocks);
    inner.map(|inner| 1 + depth(inner)).max().unwrap_or(0)
}

fn has_conditional_barrier(block: &[Statement], in_condition: bool) -> bool {
    block.iter().any(|statement| {
        let in_condition = in_condition || matches!(statement, Statement::If { .. });
        let mut inner = statement.blocks();
        (in_condition && *statement == Statement::Barrier)
            || inner.any(|block| has_conditional_barrier(block, in_condition))
    })
}
