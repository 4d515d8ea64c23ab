//! Events and their pools.

use level_zero_sys::*;

use crate::control::broken;
use crate::state::*;

/// A program that only polls sees a command end after this many calls.
const PATIENCE: u64 = 200;

pub struct Pool {
    pub home: Home,
    flags: u32,
    count: u32,
}

pub struct Event {
    pub home: Home,
    pool: Handle,
    index: u32,
    /// Whether what came before it is visible outside its own list.
    pub is_flushed: bool,
    pub phase: Phase,
}

#[derive(Clone, Copy)]
pub enum Phase {
    Reset,
    /// The pending command with this number will signal it.
    Promised(u64),
    Signalled(ze_kernel_timestamp_data_t),
}

pub extern "C" fn create_pool(
    context: Handle,
    about: &ze_event_pool_desc_t,
    count: u32,
    mut devices: Array<Handle>,
    pool: &mut Handle,
) -> ze_result_t {
    check_stype(about.stype, ZE_STRUCTURE_TYPE_EVENT_POOL_DESC);
    let &mut [device] = devices.items(count as usize) else {
        return ZE_RESULT_ERROR_UNSUPPORTED_FEATURE;
    };
    enter("zeEventPoolCreate", |driver| {
        let (home, flags, count) = (driver.home(context, device), about.flags, about.count);
        *pool = driver.pools.add(Pool { home, flags, count });
        Ok(())
    })
}

pub extern "C" fn destroy_pool(pool: Handle) -> ze_result_t {
    release("zeEventPoolDestroy", |driver| {
        let is_in_use = driver.events.any(|event| event.pool == pool);
        require!(!is_in_use, "a pool was destroyed before its events");
        driver.pools.remove(pool);
    })
}

pub extern "C" fn create(pool: Handle, about: &ze_event_desc_t, event: &mut Handle) -> ze_result_t {
    check_stype(about.stype, ZE_STRUCTURE_TYPE_EVENT_DESC);
    enter_alone("zeEventCreate", pool, |driver| {
        let (&mut Pool { home, count, .. }, index) = (driver.pools.get(pool), about.index);
        let is_taken = driver.events.any(|it| (it.pool, it.index) == (pool, index));
        require!(index < count && !is_taken, "place {index} is not free");
        *event = driver.events.add(Event {
            home,
            pool,
            index,
            is_flushed: about.signal & ZE_EVENT_SCOPE_FLAG_HOST != 0,
            phase: Phase::Reset,
        });
        Ok(())
    })
}

pub extern "C" fn destroy(event: Handle) -> ze_result_t {
    release("zeEventDestroy", |driver| {
        driver.forget(event, "an event was destroyed");
        driver.events.remove(event);
    })
}

pub extern "C" fn reset(event: Handle) -> ze_result_t {
    enter("zeEventHostReset", |driver| {
        driver.check_unused(event, "an event was reset");
        driver.events.get(event).phase = Phase::Reset;
        Ok(())
    })
}

pub extern "C" fn wait(event: Handle, timeout: u64) -> ze_result_t {
    enter("zeEventHostSynchronize", |driver| {
        match driver.phase_for_host(event, 0) {
            Phase::Reset if timeout == u64::MAX => broken("nothing will signal the event"),
            Phase::Promised(number) if timeout > 0 => driver.run_through(number),
            _ => driver.poll(event)?,
        }
        Ok(())
    })
}

pub extern "C" fn status(event: Handle) -> ze_result_t {
    enter("zeEventQueryStatus", |driver| driver.poll(event))
}

pub extern "C" fn timestamps(
    event: Handle,
    answer: &mut ze_kernel_timestamp_result_t,
) -> ze_result_t {
    enter("zeEventQueryKernelTimestamp", |driver| {
        let phase = driver.phase_for_host(event, ZE_EVENT_POOL_FLAG_KERNEL_TIMESTAMP);
        let Phase::Signalled(ticks) = phase else {
            return Err(ZE_RESULT_NOT_READY);
        };
        (answer.global, answer.context) = (ticks, ticks);
        Ok(())
    })
}

impl Driver {
    fn phase_for_host(&mut self, event: Handle, further_flags: u32) -> Phase {
        let event = self.events.get(event);
        let needed = ZE_EVENT_POOL_FLAG_HOST_VISIBLE | further_flags;
        require!(
            event.is_flushed && self.pools.get(event.pool).flags & needed == needed,
            "the event or its pool lacks a flag for what the host does with it"
        );
        event.phase
    }

    fn poll(&mut self, event: Handle) -> Outcome {
        match self.phase_for_host(event, 0) {
            Phase::Promised(number) if self.age_of(number) > PATIENCE => self.run_through(number),
            Phase::Signalled(_) => {}
            _ => return Err(ZE_RESULT_NOT_READY),
        }
        Ok(())
    }
}
