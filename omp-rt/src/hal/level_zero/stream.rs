//! Commands in order, on immediate command lists.
//!
//! A list only starts its commands in order, and the copy engine has a list of its own. So each
//! command signals an event, and the next one waits for it.

use std::any::Any;
use std::collections::VecDeque;
use std::ptr::null_mut;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use level_zero_sys::*;

use super::Gpu;
use super::discover::Engines;
use super::driver::Owned;
use super::event::{Signal, Signals};
use crate::base::error::Result;

pub type List = Owned<ze_command_list_handle_t>;
/// Something that must outlive a command.
type Kept = Arc<dyn Any + Send + Sync>;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Engine {
    Compute,
    /// The compute engine stands in if there is none.
    Copy,
}

/// The arguments that every appending call takes. The list is locked.
pub struct Place {
    pub list: ze_command_list_handle_t,
    pub signal: ze_event_handle_t,
    pub count: u32,
    pub waits: *mut ze_event_handle_t,
}

impl Place {
    /// At the end of a list, with no events.
    pub fn end_of(list: &List) -> Self {
        Self {
            list: list.get(),
            signal: ze_event_handle_t::default(),
            count: 0,
            waits: null_mut(),
        }
    }

    /// Appends a barrier. One that waits for no event waits for all earlier commands.
    ///
    /// # Safety
    /// The list is open, and the events last until the barrier has passed.
    pub unsafe fn barrier(self) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe {
            call!(zeCommandListAppendBarrier(
                self.list,
                self.signal,
                self.count,
                self.waits
            ))
        }
    }
}

pub struct Stream {
    state: Mutex<State>,
    compute: List,
    copy: Option<List>,
    /// Which compute engine it has.
    pub number: u32,
    pub signals: Signals,
    pub gpu: Arc<Gpu>,
}

#[derive(Default)]
struct State {
    /// The commands that are not known to have ended, oldest first.
    pending: VecDeque<Pending>,
    /// Other streams' events that the next command waits for.
    followed: Vec<Arc<Signal>>,
    /// What only the commands so far may still use.
    discarded: Vec<Kept>,
    /// Whether interop has the compute list, so that it may hold commands with no event.
    is_lent: bool,
}

struct Pending {
    end: Arc<Signal>,
    kept: Vec<Kept>,
}

impl Stream {
    pub fn with_copy_engine(gpu: &Arc<Gpu>, signals: &Signals) -> Result<Arc<Self>> {
        Self::new(gpu, signals, 0, gpu.hardware.copy)
    }

    /// Streams with different numbers get different compute engines, as far as those go.
    pub fn on_engine(gpu: &Arc<Gpu>, signals: &Signals, number: u32) -> Result<Arc<Self>> {
        Self::new(gpu, signals, number, None)
    }

    fn new(
        gpu: &Arc<Gpu>,
        signals: &Signals,
        number: u32,
        copy: Option<Engines>,
    ) -> Result<Arc<Self>> {
        Ok(Arc::new(Self {
            state: Mutex::default(),
            compute: create_list(gpu, gpu.hardware.compute, number)?,
            copy: copy.map(|copy| create_list(gpu, copy, 0)).transpose()?,
            number,
            signals: signals.clone(),
            gpu: Arc::clone(gpu),
        }))
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Has `command` append itself after all that is in the stream, and gives its end.
    pub fn append(
        &self,
        engine: Engine,
        is_timed: bool,
        kept: Option<Kept>,
        command: impl FnOnce(Place) -> Result<()>,
    ) -> Result<Arc<Signal>> {
        let mut state = self.state();
        state.retire_ended();
        self.cover_foreign_work(&mut state)?;
        let list = match &self.copy {
            Some(copy) if engine == Engine::Copy => copy,
            _ => &self.compute,
        };
        let end = self.signals.take(is_timed)?;
        state.push(list, &end, kept, command)?;
        // After a failure the caller takes the command for absent, and may reuse its memory.
        // But it has run, so it must not be tried again.
        self.hold_foreign_work(&mut state)
            .inspect_err(|_| drop(end.wait()))
            .map_err(|error| error.out_of_memory_if(false))?;
        Ok(end)
    }

    /// Has the stream signal `gate` at its end, and go on after `end`. `submit` starts work outside
    /// the stream that waits for the one and signals the other.
    pub fn make_way(
        &self,
        [gate, end]: &[Arc<Signal>; 2],
        submit: impl FnOnce() -> Result<()>,
    ) -> Result<()> {
        let mut state = self.state();
        // SAFETY: the place is valid for the call.
        state.push(&self.compute, gate, None, |at| unsafe { at.barrier() })?;
        submit()?;
        let (end, kept) = (Arc::clone(end), vec![Arc::clone(gate) as Kept]);
        state.pending.push_back(Pending { end, kept });
        Ok(())
    }

    /// Lets go of what the commands that have ended kept.
    pub fn retire_ended(&self) {
        self.state().retire_ended();
    }

    /// Makes the stream's end come after whatever interop has put in the compute list.
    fn cover_foreign_work(&self, state: &mut State) -> Result<()> {
        if state.is_lent {
            // Only a barrier with no events waits for the list's earlier commands. Our own are
            // among them, or are behind the barrier that `hold_foreign_work` left there.
            let end = self.signals.take(false)?;
            let at = Place {
                signal: end.get(),
                ..Place::end_of(&self.compute)
            };
            // SAFETY: the list is locked, and the stream keeps the event until it is signalled.
            unsafe { at.barrier() }?;
            let kept = Vec::new();
            state.pending.push_back(Pending { end, kept });
        }
        Ok(())
    }

    /// Makes whatever interop puts in the compute list come after the stream's end.
    fn hold_foreign_work(&self, state: &mut State) -> Result<()> {
        if !state.is_lent || state.pending.is_empty() {
            return Ok(());
        }
        // SAFETY: the place is valid for the call.
        state.push(
            &self.compute,
            &self.signals.take(false)?,
            None,
            |at| unsafe { at.barrier() },
        )
    }

    /// The compute list, in which foreign work runs in order with the stream's.
    pub fn lend(&self) -> Result<ze_command_list_handle_t> {
        let mut state = self.state();
        if !std::mem::replace(&mut state.is_lent, true) {
            self.hold_foreign_work(&mut state)
                .inspect_err(|_| state.is_lent = false)?;
        }
        Ok(self.compute.get())
    }

    pub fn follow(&self, event: Arc<Signal>) {
        self.state().followed.push(event);
    }

    /// The end of all that is in the stream, unless it is known to have passed.
    pub fn mark(&self) -> Result<Option<Arc<Signal>>> {
        let mut state = self.state();
        self.cover_foreign_work(&mut state)?;
        let discarded = std::mem::take(&mut state.discarded);
        Ok(state.pending.back_mut().map(|last| {
            last.kept.extend(discarded);
            Arc::clone(&last.end)
        }))
    }

    pub fn wait(&self) -> Result<()> {
        self.mark()?.map_or(Ok(()), |end| self.wait_for(&end))
    }

    /// Waits for one of the stream's commands, and lets go of what it and the earlier ones kept.
    pub fn wait_for(&self, end: &Arc<Signal>) -> Result<()> {
        end.wait()?;
        let pending = &mut self.state().pending;
        if let Some(last) = pending.iter().position(|one| Arc::ptr_eq(&one.end, end)) {
            pending.drain(..=last);
        }
        Ok(())
    }

    /// Has the next `wait` that succeeds drop `kept`.
    pub fn discard(&self, kept: Kept) {
        self.state().discarded.push(kept);
    }
}

impl State {
    fn retire_ended(&mut self) {
        let has_ended = |first: &mut Pending| first.end.status() == ZE_RESULT_SUCCESS;
        while self.pending.pop_front_if(has_ended).is_some() {}
    }

    fn push(
        &mut self,
        list: &List,
        end: &Arc<Signal>,
        kept: Option<Kept>,
        command: impl FnOnce(Place) -> Result<()>,
    ) -> Result<()> {
        let last = self.pending.back().map(|last| &last.end);
        let earlier = || last.into_iter().chain(&self.followed);
        let mut waits = Vec::from_iter(earlier().map(|signal| signal.get()));
        command(Place {
            list: list.get(),
            signal: end.get(),
            count: waits.len() as u32,
            waits: match waits.is_empty() {
                true => null_mut(),
                false => waits.as_mut_ptr(),
            },
        })?;
        // An event that was reset before the command had seen it would hold that command for ever.
        let earlier = earlier().map(|signal| Arc::clone(signal) as Kept);
        let (end, kept) = (Arc::clone(end), earlier.chain(kept).collect());
        self.pending.push_back(Pending { end, kept });
        self.followed.clear();
        Ok(())
    }
}

/// Describes a queue on one of the engines.
pub fn queue_on(engines: Engines, number: u32) -> ze_command_queue_desc_t {
    let index = number % engines.count;
    ze_command_queue_desc_t {
        ordinal: engines.ordinal,
        index,
        flags: match index {
            0 => 0,
            _ => ZE_COMMAND_QUEUE_FLAG_EXPLICIT_ONLY,
        },
        mode: ZE_COMMAND_QUEUE_MODE_ASYNCHRONOUS,
        ..Default::default()
    }
}

/// Its owner is dropped only if opening the device fails, before anything has been appended.
fn create_list(gpu: &Gpu, engines: Engines, number: u32) -> Result<List> {
    let about = queue_on(engines, number);
    let (context, device) = (gpu.context.get(), gpu.hardware.device);
    // SAFETY: the engine is the device's, and the stream holds the context.
    let list = unsafe {
        Owned::new(|list| call!(zeCommandListCreateImmediate(context, device, &about, list)))
    }?;
    if crate::hal::quirks::takes_new_lists_for_closed() {
        // SAFETY: the list is live and empty.
        unsafe { call!(zeCommandListReset(list.get())) }?;
    }
    Ok(list)
}
