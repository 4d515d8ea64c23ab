//! Regular command lists, the queues that run them, and fences.

use level_zero_sys::*;

use crate::commands::{Entry, List, Work, check_queue};
use crate::control::broken;
use crate::properties::{COMPUTE_GROUP, all_groups};
use crate::state::*;

pub struct Queue {
    home: Home,
    ordinal: u32,
}

pub struct Fence {
    queue: Handle,
    /// The commands that signal it, if it has been submitted since it was reset.
    ends: Vec<u64>,
}

/// What a regular list holds.
#[derive(Default)]
pub struct Recording {
    ordinal: u32,
    entries: Vec<Entry>,
    is_closed: bool,
    /// Whether something that it uses has been destroyed, even if the address is in use again.
    is_stale: bool,
}

impl Recording {
    pub fn push(&mut self, entry: Entry) {
        require!(!self.is_closed, "a command was appended to a closed list");
        self.entries.push(entry);
    }

    pub fn reset(&mut self) {
        *self = Self {
            ordinal: self.ordinal,
            ..Self::default()
        };
    }

    pub fn lose(&mut self, object: usize) {
        self.is_stale |= self.entries.iter().any(|own| own.uses.contains(&object));
    }
}

pub extern "C" fn create(
    context: Handle,
    device: Handle,
    about: &ze_command_queue_desc_t,
    queue: &mut Handle,
) -> ze_result_t {
    enter("zeCommandQueueCreate", |driver| {
        check_queue(about)?;
        let (home, ordinal) = (driver.home(context, device), about.ordinal);
        *queue = driver.queues.add(Queue { home, ordinal });
        Ok(())
    })
}

pub extern "C" fn destroy(queue: Handle) -> ze_result_t {
    release("zeCommandQueueDestroy", |driver| {
        let has_fences = driver.fences.any(|fence| fence.queue == queue);
        require!(!has_fences, "a queue was destroyed before its fences");
        driver.check_unused(queue, "a queue was destroyed");
        driver.queues.remove(queue);
    })
}

pub extern "C" fn create_list(
    context: Handle,
    device: Handle,
    about: &ze_command_list_desc_t,
    list: &mut Handle,
) -> ze_result_t {
    check_stype(about.stype, ZE_STRUCTURE_TYPE_COMMAND_LIST_DESC);
    let ordinal = about.commandQueueGroupOrdinal;
    require!(
        (ordinal as usize) < all_groups().len(),
        "there is no such engine"
    );
    enter("zeCommandListCreate", |driver| {
        let home = driver.home(context, device);
        *list = driver.lists.add(List {
            home,
            can_compute: ordinal == COMPUTE_GROUP,
            barrier: None,
            recording: Some(Recording {
                ordinal,
                ..Recording::default()
            }),
        });
        Ok(())
    })
}

pub extern "C" fn close_list(list: Handle) -> ze_result_t {
    enter_alone("zeCommandListClose", list, |driver| {
        driver.recording(list)?.is_closed = true;
        driver.tally.recordings += 1;
        Ok(())
    })
}

pub extern "C" fn execute(
    queue: Handle,
    count: u32,
    mut lists: Array<Handle>,
    fence: Handle,
) -> ze_result_t {
    enter("zeCommandQueueExecuteCommandLists", |driver| {
        let &mut Queue { home, ordinal } = driver.queues.get(queue);
        let mut ends = Vec::new();
        for &mut list in lists.items(count as usize) {
            driver.check_unused(list, "a list was submitted again");
            let is_own = driver.lists.get(list).home == home;
            let own = driver.recording(list)?;
            require!(
                is_own && own.ordinal == ordinal,
                "a list is for other engines"
            );
            require!(own.is_closed, "a list was submitted while open");
            require!(
                !own.is_stale,
                "a list uses something that has been destroyed"
            );
            let mut entries = own.entries.clone();
            entries.push(Entry {
                work: Work::Fence,
                signal: None,
                waits: Vec::new(),
                uses: vec![fence],
            });
            driver.lists.get(list).barrier = None;
            let numbers = entries
                .into_iter()
                .map(|own| driver.submit(queue, list, own));
            ends.extend(numbers.max());
            driver.tally.replays += 1;
        }
        if fence != 0 {
            let fence = driver.fences.get(fence);
            require!(fence.queue == queue, "a fence is of another queue");
            require!(fence.ends.is_empty(), "a fence was not reset");
            fence.ends = ends;
        }
        Ok(())
    })
}

pub extern "C" fn create_fence(
    queue: Handle,
    about: &ze_fence_desc_t,
    fence: &mut Handle,
) -> ze_result_t {
    check_stype(about.stype, ZE_STRUCTURE_TYPE_FENCE_DESC);
    enter("zeFenceCreate", |driver| {
        check(about.flags == 0, ZE_RESULT_ERROR_UNSUPPORTED_ENUMERATION)?;
        driver.queues.get(queue);
        let ends = Vec::new();
        *fence = driver.fences.add(Fence { queue, ends });
        Ok(())
    })
}

pub extern "C" fn destroy_fence(fence: Handle) -> ze_result_t {
    release("zeFenceDestroy", |driver| {
        driver.check_unused(fence, "a fence was destroyed");
        driver.fences.remove(fence);
    })
}

pub extern "C" fn wait_for_fence(fence: Handle, timeout: u64) -> ze_result_t {
    enter("zeFenceHostSynchronize", |driver| {
        let ends = driver.fences.get(fence).ends.clone();
        match timeout {
            u64::MAX if ends.is_empty() => broken("nothing will signal the fence"),
            0 => {}
            _ => ends.iter().for_each(|end| driver.run_through(*end)),
        }
        let is_running = ends.iter().any(|end| driver.pending.contains_key(end));
        check(!ends.is_empty() && !is_running, ZE_RESULT_NOT_READY)
    })
}

pub extern "C" fn reset_fence(fence: Handle) -> ze_result_t {
    enter("zeFenceReset", |driver| {
        driver.check_unused(fence, "a fence was reset");
        driver.fences.get(fence).ends.clear();
        Ok(())
    })
}

impl Driver {
    fn recording(&mut self, list: Handle) -> Outcome<&mut Recording> {
        let recording = self.lists.get(list).recording.as_mut();
        recording.ok_or(ZE_RESULT_ERROR_INVALID_COMMAND_LIST_TYPE)
    }
}
