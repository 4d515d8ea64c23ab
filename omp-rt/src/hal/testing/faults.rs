//! Wraps any plugin, to count its calls and its memory and to make calls fail. It is for this
//! project's tests, which ask for it with `OMPX_TEST_TARGET=faults`.

use std::collections::BTreeMap;
use std::ptr::NonNull;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use omp_compiler::Module;

use crate::base::error::Result;
use crate::hal::{
    Adapter, AsyncQueue, Command, Context, Description, Event, Launch, Memory, NativeKernel,
    Natives, Queue, Unified, call_failed,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fault {
    /// One call fails.
    Error,
    /// From that call on, every allocation fails.
    OutOfMemory,
    /// From that call on, every call fails.
    DeviceLost,
}

/// What has happened on all devices together.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Counts {
    /// The calls that have failed since the last [`inject`].
    pub failed: Vec<&'static str>,
    pub allocations: u64,
    pub live_bytes: usize,
}

struct State {
    /// The fault, and how many calls succeed before it.
    plan: Option<(Fault, usize)>,
    failed: Vec<&'static str>,
    allocations: u64,
    live: BTreeMap<u64, usize>,
}

fn state() -> MutexGuard<'static, State> {
    static STATE: Mutex<State> = Mutex::new(State {
        plan: None,
        failed: Vec::new(),
        allocations: 0,
        live: BTreeMap::new(),
    });
    STATE.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Plans a fault that follows this many calls, or with `None` mends the device.
pub fn inject(plan: Option<(Fault, usize)>) {
    let mut state = state();
    state.plan = plan;
    state.failed.clear();
}

pub fn counts() -> Counts {
    let state = state();
    Counts {
        failed: state.failed.clone(),
        allocations: state.allocations,
        live_bytes: state.live.values().sum(),
    }
}

fn call(name: &'static str) -> Result<()> {
    let state = &mut *state();
    let fault = match &mut state.plan {
        Some((_, grace @ 1..)) => {
            *grace -= 1;
            return Ok(());
        }
        Some((Fault::OutOfMemory, _)) if name != "allocate" => return Ok(()),
        Some((fault, _)) => *fault,
        None => return Ok(()),
    };
    state.plan.take_if(|_| fault == Fault::Error);
    state.failed.push(name);
    let error = call_failed(name, &format!("Injected{fault:?}"), -1);
    Err(error.out_of_memory_if(fault == Fault::OutOfMemory))
}

fn submission(command: &Command<'_>) -> Result<()> {
    call(match command {
        Command::Write { .. } => "write",
        Command::Read { .. } => "read",
        Command::Launch(_) => "launch",
        _ => "fill",
    })
}

pub(crate) struct Faulty<T: ?Sized>(pub Box<T>);

impl Adapter for Faulty<dyn Adapter> {
    fn description(&self) -> &Description {
        self.0.description()
    }

    fn open(&self) -> Result<Box<dyn Context>> {
        call("open")?;
        Ok(Box::new(Faulty(self.0.open()?)))
    }
}

impl Context for Faulty<dyn Context> {
    fn create_queue(&self) -> Result<Box<dyn Queue>> {
        call("create_queue")?;
        Ok(Box::new(Faulty(self.0.create_queue()?)))
    }

    fn allocate(&self, bytes: usize) -> Result<Memory> {
        call("allocate")?;
        let (memory, mut state) = (self.0.allocate(bytes)?, state());
        state.allocations += 1;
        state.live.insert(memory.0, bytes);
        Ok(memory)
    }

    unsafe fn free(&self, memory: Memory) -> Result<()> {
        assert!(state().live.remove(&memory.0).is_some(), "a double free");
        // SAFETY: the caller's promise.
        unsafe { self.0.free(memory) }.and(call("free"))
    }

    fn allocate_unified(&self, bytes: usize, kind: Unified) -> Result<(Memory, NonNull<u8>)> {
        call("allocate").and_then(|()| self.0.allocate_unified(bytes, kind))
    }

    unsafe fn free_unified(&self, memory: Memory, at: NonNull<u8>, kind: Unified) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { self.0.free_unified(memory, at, kind) }
    }

    fn create_async_queue(&self) -> Result<Box<dyn AsyncQueue>> {
        call("create_async_queue")?;
        Ok(Box::new(Faulty(self.0.create_async_queue()?)))
    }

    fn options(&self, module: &Module) -> String {
        self.0.options(module)
    }

    fn compile(&self, module: &Module) -> Result<(NativeKernel, Option<Vec<u8>>)> {
        call("compile").and_then(|()| self.0.compile(module))
    }

    unsafe fn load(&self, module: &Module, binary: &[u8]) -> Result<NativeKernel> {
        // SAFETY: the caller's promise.
        call("load").and_then(|()| unsafe { self.0.load(module, binary) })
    }
}

impl Queue for Faulty<dyn Queue> {
    unsafe fn submit(&self, command: Command<'_>) -> Result<()> {
        // SAFETY: the caller's promise.
        submission(&command).and_then(|()| unsafe { self.0.submit(command) })
    }

    unsafe fn time(&self, command: Command<'_>) -> Result<Duration> {
        // SAFETY: the caller's promise.
        submission(&command).and_then(|()| unsafe { self.0.time(command) })
    }

    /// It really waits, as a driver has stopped its work by the time that it reports a failure.
    fn wait(&self) -> Result<()> {
        self.0.wait().and(call("wait"))
    }

    fn mark(&self) -> Result<Box<dyn Event>> {
        call("mark")?;
        Ok(FaultyEvent::wrap(self.0.mark()?, Ok(())))
    }

    fn natives(&self) -> Result<Natives> {
        self.0.natives()
    }
}

impl AsyncQueue for Faulty<dyn AsyncQueue> {
    fn follow(&self, event: &dyn Event) -> Result<()> {
        let event: Option<&FaultyEvent> = (event as &dyn std::any::Any).downcast_ref();
        call("follow").and_then(|()| self.0.follow(&*event.expect("it was wrapped").inner))
    }

    unsafe fn start(&self, command: Command<'_>, is_timed: bool) -> Result<Box<dyn Event>> {
        submission(&command)?;
        // SAFETY: the caller's promise.
        let event = unsafe { self.0.start(command, is_timed) }?;
        Ok(FaultyEvent::wrap(event, call("event")))
    }

    unsafe fn replay(&self, launches: &[Launch<'_>]) -> Result<Option<Box<dyn Event>>> {
        call("launch")?;
        // SAFETY: the caller's promise.
        let event = unsafe { self.0.replay(launches) }?;
        Ok(event.map(|event| FaultyEvent::wrap(event, call("event"))))
    }
}

/// Like a driver's, it gives the same outcome however often it is asked.
struct FaultyEvent {
    inner: Box<dyn Event>,
    outcome: Result<()>,
}

impl FaultyEvent {
    fn wrap(inner: Box<dyn Event>, outcome: Result<()>) -> Box<dyn Event> {
        Box::new(Self { inner, outcome })
    }
}

impl Event for FaultyEvent {
    fn has_ended(&self) -> bool {
        self.inner.has_ended()
    }

    fn wait(&self) -> Result<()> {
        self.inner.wait().and(self.outcome.clone())
    }

    fn span(&self) -> Result<std::ops::Range<Duration>> {
        self.inner.span()
    }
}
