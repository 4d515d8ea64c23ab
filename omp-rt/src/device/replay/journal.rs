//! What a region has asked of its driver, kept while `OMPX_DUMP_DIR` is set in case the driver fails.
//!
//! Reading every buffer before every launch would slow a program many times over, and a lost device
//! can't be read afterwards. So the host keeps what it sends to each buffer.

use std::cell::RefCell;
use std::fmt;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use omp_compiler::{Geometry, Module};

use super::format::{Contents, Fidelity, Launch, Operand, Replay};
use crate::base::dump;
use crate::base::error::Error;
use crate::device::{Argument, Device};
use crate::hal::{Command, Memory};

thread_local!(static OPEN: RefCell<Option<Journal>> = const { RefCell::new(None) });

/// The host's record of one buffer.
pub struct Mirror(Mutex<Reflection>);

struct Reflection {
    /// `None` once the buffer has been dropped.
    memory: Option<Memory>,
    size: usize,
    /// As far as the last byte that was sent.
    sent: Vec<u8>,
    /// Whether the buffer may hold anything else.
    has_diverged: bool,
}

impl fmt::Debug for Mirror {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Mirror")
    }
}

impl Mirror {
    /// `None` unless dumping is on.
    pub fn new(memory: Memory, size: usize) -> Option<Arc<Self>> {
        let reflection = || Reflection {
            memory: Some(memory),
            size,
            sent: Vec::new(),
            has_diverged: false,
        };
        dump::is_on().then(|| Arc::new(Self(Mutex::new(reflection()))))
    }

    fn lock(&self) -> MutexGuard<'_, Reflection> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Notes a copy or a fill that lies inside the buffer.
    pub fn note(&self, command: &Command<'_>) {
        let own = &mut *self.lock();
        let (offset, bytes) = match *command {
            Command::Write { offset, data, .. } => (offset, data.len()),
            Command::Zero { offset, bytes, .. } => (offset, bytes),
            _ => return,
        };
        let missing = (offset + bytes).saturating_sub(own.sent.len());
        own.sent.append(&mut vec![0; missing]);
        match command {
            Command::Write { data, .. } => own.sent[offset..][..bytes].copy_from_slice(data),
            _ => own.sent[offset..][..bytes].fill(0),
        }
        own.has_diverged &= bytes < own.size;
    }

    /// Before the buffer's memory is given up.
    pub fn close(&self) {
        self.lock().memory = None;
    }

    fn contents(&self, device: &Device, is_exact: bool) -> Contents {
        let own = self.lock();
        let salvage = || {
            let mut bytes = vec![0; own.size];
            // SAFETY: the buffer has that size, and can't be dropped while its mirror is locked.
            let read = unsafe { device.salvage(own.memory?, &mut bytes) };
            read.ok().map(|()| (Fidelity::Later, bytes))
        };
        let (fidelity, start) = match is_exact {
            true => (Fidelity::Exact, own.sent.clone()),
            false => salvage().unwrap_or_else(|| (Fidelity::Earlier, own.sent.clone())),
        };
        Contents {
            size: own.size,
            fidelity,
            start,
        }
    }
}

#[derive(Default)]
pub struct Journal {
    modules: Vec<Arc<Module>>,
    /// Each with whether its mirror was exact at its first launch.
    buffers: Vec<(Arc<Mirror>, bool)>,
    launches: Vec<Launch>,
}

/// Where `new` is in `list`, at the end if it was not there.
fn position<T>(list: &mut Vec<T>, is_same: impl Fn(&T) -> bool, new: impl FnOnce() -> T) -> usize {
    list.iter().position(is_same).unwrap_or_else(|| {
        list.push(new());
        list.len() - 1
    })
}

impl Journal {
    /// Runs `work`, and gives the builds and launches that this thread asked for in it.
    #[inline]
    pub fn keep<T>(work: impl FnOnce() -> T) -> (T, Self) {
        if !dump::is_on() {
            return (work(), Self::default());
        }
        OPEN.set(Some(Self::default()));
        (work(), Self::take())
    }

    /// Takes over the journal that is being kept, for work that goes on after its call.
    pub fn take() -> Self {
        // A region may run while its thread's own variables are being dropped.
        OPEN.try_with(RefCell::take)
            .ok()
            .flatten()
            .unwrap_or_default()
    }

    /// Exchanges the journal that this thread keeps, if any, for `other`.
    pub fn swap(other: &mut Option<Self>) {
        let _ = OPEN.try_with(|open| std::mem::swap(&mut *open.borrow_mut(), other));
    }

    fn edit(edit: impl FnOnce(&mut Self)) {
        let _ = OPEN.try_with(|open| open.borrow_mut().as_mut().map(edit));
    }

    fn module(&mut self, module: &Arc<Module>) -> usize {
        let is_same = |own: &Arc<Module>| Arc::ptr_eq(own, module);
        position(&mut self.modules, is_same, || Arc::clone(module))
    }

    pub fn note_build(module: &Arc<Module>) {
        Self::edit(|journal| _ = journal.module(module));
    }

    pub fn note_launch(module: &Arc<Module>, arguments: &[Argument<'_>], geometry: Geometry) {
        Self::edit(|journal| {
            let launch = Launch {
                module: journal.module(module),
                geometry,
                arguments: Vec::from_iter(arguments.iter().map(|own| journal.operand(own))),
            };
            journal.launches.push(launch);
        });
    }

    fn operand(&mut self, argument: &Argument<'_>) -> Operand {
        let buffer = match argument {
            Argument::Scalar(bytes) => return Operand::Scalar(bytes.to_vec()),
            Argument::Buffer(buffer) => buffer,
        };
        let mirror = buffer.mirror().expect("dumping is on");
        let has_diverged = std::mem::replace(&mut mirror.lock().has_diverged, true);
        Operand::Buffer(position(
            &mut self.buffers,
            |(own, _)| Arc::ptr_eq(own, mirror),
            || (Arc::clone(mirror), !has_diverged && !buffer.is_unified()),
        ))
    }

    /// Has a driver's failure name its region, and leaves the file that replays it.
    #[cold]
    pub fn blame(&self, device: &Device, region: &str, mut error: Error) -> Error {
        let message = error.to_string();
        if !message.contains(&device.to_string()) {
            error = error.context(device);
        }
        if !message.contains(region) {
            error = error.context(format_args!("cannot run {region}"));
        }
        if device.is_checked() || error.is_out_of_memory() && self.launches.is_empty() {
            return error;
        }
        if !dump::is_on() {
            return error.with_note("Set OMPX_DUMP_DIR to a folder, for a file that replays this");
        }
        let buffers = self.buffers.iter();
        let replay = Replay {
            region: region.into(),
            device: device.to_string(),
            error: error.to_string(),
            modules: self.modules.iter().map(|own| Module::clone(own)).collect(),
            buffers: buffers
                .map(|(own, is_exact)| own.contents(device, *is_exact))
                .collect(),
            launches: self.launches.clone(),
        };
        let is_worth_it = !replay.modules.is_empty();
        match is_worth_it.then(|| dump::file(region, "replay", &replay.encode())) {
            Some(Some(path)) => {
                error.with_note(format_args!("To replay it: omp-info --replay {path:?}"))
            }
            _ => error,
        }
    }
}
