//! Level Zero's events, which are made in pools and used again and again.

use std::ops::Range;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use level_zero_sys::*;

use super::Gpu;
use super::driver::{Owned, api};
use crate::base::error::Result;

const POOL_EVENTS: u32 = 64;

/// The events of one context. Timestamps slow a command, so only some events have them.
#[derive(Clone)]
pub struct Signals {
    plain: Arc<Stock>,
    timed: Arc<Stock>,
}

impl Signals {
    pub fn new(gpu: &Arc<Gpu>) -> Self {
        let stock = |flags| {
            Arc::new(Stock {
                shelf: Mutex::default(),
                flags: flags | ZE_EVENT_POOL_FLAG_HOST_VISIBLE,
                gpu: Arc::clone(gpu),
            })
        };
        Self {
            plain: stock(0),
            timed: stock(ZE_EVENT_POOL_FLAG_KERNEL_TIMESTAMP),
        }
    }

    /// An event that is not signalled.
    pub fn take(&self, is_timed: bool) -> Result<Arc<Signal>> {
        let stock = if is_timed { &self.timed } else { &self.plain };
        let used = stock.shelf().idle.pop();
        let signal = Signal {
            event: used.map_or_else(|| stock.create(), Ok)?,
            stock: Arc::clone(stock),
        };
        if used.is_some() {
            // SAFETY: no command refers to an idle event.
            unsafe { signal.reset() }?;
        }
        Ok(Arc::new(signal))
    }
}

struct Stock {
    shelf: Mutex<Shelf>,
    flags: u32,
    gpu: Arc<Gpu>,
}

#[derive(Default)]
struct Shelf {
    idle: Vec<ze_event_handle_t>,
    /// In the order of their places in the pools.
    events: Vec<Owned<ze_event_handle_t>>,
    pools: Vec<Owned<ze_event_pool_handle_t>>,
}

impl Stock {
    fn shelf(&self) -> MutexGuard<'_, Shelf> {
        self.shelf.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn create(&self) -> Result<ze_event_handle_t> {
        let mut shelf = self.shelf();
        let number = shelf.events.len() as u32;
        let pool = (number / POOL_EVENTS) as usize;
        if pool == shelf.pools.len() {
            shelf.pools.push(self.create_pool()?);
        }
        let pool = shelf.pools[pool].get();
        // These scopes make a command's writes visible to the host and to the other engines.
        let about = ze_event_desc_t {
            index: number % POOL_EVENTS,
            signal: ZE_EVENT_SCOPE_FLAG_HOST,
            wait: ZE_EVENT_SCOPE_FLAG_HOST,
            ..Default::default()
        };
        // SAFETY: the place is free, and the lock keeps other threads out of the pool. Every
        // `Signal` holds the stock, which drops its events before their pools.
        let event = unsafe { Owned::new(|event| call!(zeEventCreate(pool, &about, event))) }?;
        let handle = event.get();
        shelf.events.push(event);
        Ok(handle)
    }

    fn create_pool(&self) -> Result<Owned<ze_event_pool_handle_t>> {
        let (context, mut device) = (self.gpu.context.get(), self.gpu.hardware.device);
        let about = ze_event_pool_desc_t {
            flags: self.flags,
            count: POOL_EVENTS,
            ..Default::default()
        };
        // SAFETY: the list has one device, and the stock holds the context.
        unsafe {
            Owned::new(|pool| call!(zeEventPoolCreate(context, &about, 1, &mut device, pool)))
        }
    }
}

/// An event in use. Each command that signals it or waits for it holds it until that command ends.
pub struct Signal {
    event: ze_event_handle_t,
    stock: Arc<Stock>,
}

impl Signal {
    pub fn get(&self) -> ze_event_handle_t {
        self.event
    }

    /// # Safety
    /// No command that has been started still refers to it.
    pub unsafe fn reset(&self) -> Result<()> {
        // SAFETY: the event is live, and the caller vouches for the rest.
        unsafe { call!(zeEventHostReset(self.event)) }
    }

    /// Success, `ZE_RESULT_NOT_READY` or an error.
    pub fn status(&self) -> ze_result_t {
        // SAFETY: the event is live, and visible to the host.
        unsafe { (api().zeEventQueryStatus)(self.event) }
    }

    pub fn wait(&self) -> Result<()> {
        // SAFETY: the same.
        unsafe { call!(zeEventHostSynchronize(self.event, u64::MAX)) }
    }

    /// The ticks at which a timed command started and ended. It has ended.
    pub fn timestamps(&self) -> Result<Range<u64>> {
        let mut stamps = ze_kernel_timestamp_result_t::default();
        // SAFETY: the event is live, and the result is writable.
        unsafe { call!(zeEventQueryKernelTimestamp(self.event, &mut stamps)) }?;
        Ok(stamps.global.kernelStart..stamps.global.kernelEnd)
    }

    pub fn duration(&self) -> Result<Duration> {
        let (clock, ticks) = (self.stock.gpu.hardware.clock, self.timestamps()?);
        Ok(clock.between(ticks.start, ticks.end))
    }
}

impl Drop for Signal {
    fn drop(&mut self) {
        self.stock.shelf().idle.push(self.event);
    }
}
