//! Replays a chain of launches from a regular command list, which is one submission.
//!
//! A closed list keeps its arguments and its events, and must not be submitted while it runs. So a
//! chain is recorded when it comes again with the same arguments, and may have several lists.

use std::convert::Infallible;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use level_zero_sys::*;

use super::driver::Owned;
use super::event::Signal;
use super::program::{Built, ZeKernel};
use super::stream::{List, Place, Stream, queue_on};
use crate::base::error::Result;
use crate::base::memo::Memo;
use crate::hal::{Launch, downcast};

const MOST_LISTS: usize = 32;
const REMEMBERED: usize = 1024;

/// Those of one stream, which lasts as long as the process.
pub struct Recordings {
    /// The one that was used longest ago is first.
    lists: Vec<Recording>,
    /// Made for the first list, on the stream's engine.
    queue: Option<Owned<ze_command_queue_handle_t>>,
    seen: Memo<Vec<u64>, ()>,
}

struct Recording {
    key: Vec<u64>,
    list: List,
    /// Only this tells when the device has left the list.
    fence: Owned<ze_fence_handle_t>,
    is_fenced: bool,
    /// The list waits for the first, and signals the second.
    events: [Arc<Signal>; 2],
    _kernels: Vec<Arc<Built>>,
}

impl Recordings {
    pub fn new() -> Self {
        Self {
            lists: Vec::new(),
            queue: None,
            seen: Memo::new(REMEMBERED),
        }
    }

    /// Gives the end of the launches, if it has started them. After an error, none has started.
    ///
    /// # Safety
    /// As for each launch in [`Queue::submit`](crate::hal::Queue::submit).
    pub unsafe fn replay(
        &mut self,
        stream: &Stream,
        launches: &[Launch<'_>],
    ) -> Result<Option<Arc<Signal>>> {
        let (mut key, mut kernels) = (vec![stream.gpu.frees.load(Ordering::SeqCst)], Vec::new());
        for launch in launches {
            let built = downcast::<ZeKernel>(launch.kernel).for_arguments(launch.arguments)?;
            let sizes = (launch.geometry.groups.into_iter()).chain(launch.geometry.group_size);
            // A list keeps its kernels, so no others can have their addresses.
            key.push(Arc::as_ptr(built).addr() as u64);
            key.extend(sizes.map(u64::from).chain(launch.words()));
            kernels.push(built);
        }
        if self.seen.get(&key).is_none() {
            let Ok(_) = self.seen.get_or_make(key, || Ok::<_, Infallible>(()));
            return Ok(None);
        }
        stream.retire_ended();
        let (queue, lists) = (self.queue(stream)?, &mut self.lists);
        let recording = match (lists.iter()).position(|own| own.key == key && own.has_ended()) {
            Some(at) => lists.remove(at),
            None => {
                if lists.len() == MOST_LISTS {
                    // With all of them running, the device is not waiting for the host.
                    let Some(at) = lists.iter().position(Recording::has_ended) else {
                        return Ok(None);
                    };
                    lists[at].pass_fence()?;
                    lists.remove(at);
                }
                // SAFETY: the caller's promise, and the list runs only for launches with this key.
                unsafe { Recording::new(stream, queue, key, &kernels, launches) }?
            }
        };
        // SAFETY: the list has ended or is new, and has these launches.
        unsafe { lists.push_mut(recording).submit(stream, queue) }.map(Some)
    }

    fn queue(&mut self, stream: &Stream) -> Result<ze_command_queue_handle_t> {
        if let Some(queue) = &self.queue {
            return Ok(queue.get());
        }
        let (context, hardware) = (stream.gpu.context.get(), stream.gpu.hardware);
        let about = queue_on(hardware.compute, stream.number);
        // SAFETY: the engine is the device's, and the queue is dropped after its lists.
        let queue = unsafe {
            Owned::new(|queue| {
                call!(zeCommandQueueCreate(
                    context,
                    hardware.device,
                    &about,
                    queue
                ))
            })
        }?;
        Ok(self.queue.insert(queue).get())
    }
}

impl Recording {
    /// # Safety
    /// As for each launch, whenever the list is submitted. `kernels` are their builds.
    unsafe fn new(
        stream: &Stream,
        queue: ze_command_queue_handle_t,
        key: Vec<u64>,
        kernels: &[&Arc<Built>],
        launches: &[Launch<'_>],
    ) -> Result<Self> {
        let (context, hardware) = (stream.gpu.context.get(), stream.gpu.hardware);
        let about = ze_command_list_desc_t {
            commandQueueGroupOrdinal: hardware.compute.ordinal,
            ..Default::default()
        };
        let events = [stream.signals.take(false)?, stream.signals.take(false)?];
        let [mut gate, end] = events.each_ref().map(|event| event.get());
        // SAFETY: the list is open and no other thread has it. It is dropped before its events and
        // kernels, and only once its fence has been passed.
        unsafe {
            let list = Owned::new(|list| {
                call!(zeCommandListCreate(context, hardware.device, &about, list))
            })?;
            let mut before = Place {
                count: 1,
                waits: &raw mut gate,
                ..Place::end_of(&list)
            };
            for (kernel, launch) in kernels.iter().zip(launches) {
                // A list only starts its commands in order.
                before.barrier()?;
                kernel.append(Place::end_of(&list), launch.arguments, launch.geometry)?;
                before = Place::end_of(&list);
            }
            Place {
                signal: end,
                ..before
            }
            .barrier()?;
            call!(zeCommandListClose(list.get()))?;
            Ok(Self {
                fence: Owned::new(|fence| call!(zeFenceCreate(queue, &Default::default(), fence)))?,
                is_fenced: false,
                _kernels: kernels.iter().copied().cloned().collect(),
                key,
                list,
                events,
            })
        }
    }

    /// Whether its last run has ended, and no command or task still refers to its events.
    fn has_ended(&self) -> bool {
        (self.events.iter()).all(|event| Arc::strong_count(event) == 1)
    }

    /// The list has signalled its end, so the wait is short.
    fn pass_fence(&mut self) -> Result<()> {
        if self.is_fenced {
            // SAFETY: the fence is live, and has been submitted since it was reset.
            unsafe {
                call!(zeFenceHostSynchronize(self.fence.get(), u64::MAX))?;
                call!(zeFenceReset(self.fence.get()))?;
            }
            self.is_fenced = false;
        }
        Ok(())
    }

    /// # Safety
    /// It has ended, and its launches are as [`Queue::submit`](crate::hal::Queue::submit) requires.
    unsafe fn submit(
        &mut self,
        stream: &Stream,
        queue: ze_command_queue_handle_t,
    ) -> Result<Arc<Signal>> {
        self.pass_fence()?;
        let (mut list, fence) = (self.list.get(), self.fence.get());
        // SAFETY: the caller's promise. The list is closed, and made for this queue's engines.
        unsafe {
            self.events.iter().try_for_each(|event| event.reset())?;
            stream.make_way(&self.events, || {
                call!(zeCommandQueueExecuteCommandLists(
                    queue, 1, &mut list, fence
                ))
            })?;
        }
        self.is_fenced = true;
        Ok(Arc::clone(&self.events[1]))
    }
}
