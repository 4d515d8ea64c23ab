//! Command lists, whose commands run as late as they may.

use std::collections::BTreeSet;

use level_zero_sys::*;

use crate::cards::{MAX_FILL_PATTERN, TILE_HANDLES};
use crate::control::broken;
use crate::events::Phase;
use crate::memory::{fill, pointer};
use crate::opencl::Launch;
use crate::properties::{COMPUTE_GROUP, all_groups};
use crate::queues::Recording;
use crate::state::*;

pub struct List {
    pub home: Home,
    pub can_compute: bool,
    /// The number of its last barrier.
    pub barrier: Option<u64>,
    /// An immediate list has none.
    pub recording: Option<Recording>,
}

/// A command as it is appended.
#[derive(Clone)]
pub struct Entry {
    pub work: Work,
    pub signal: Option<Handle>,
    pub waits: Vec<Handle>,
    /// The handles and allocations that must last until it has run.
    pub uses: Vec<usize>,
}

/// One that has been submitted.
pub struct Command {
    entry: Entry,
    /// Or the immediate list that stands for one.
    queue: Handle,
    /// The call that submitted it.
    call: u64,
    /// The numbers of the commands that it follows.
    after: Vec<u64>,
}

/// Addresses are those of storage.
#[derive(Clone)]
pub enum Work {
    Barrier,
    /// The end of a submission, at which the device leaves its lists.
    Fence,
    Copy {
        to: usize,
        from: usize,
        bytes: usize,
    },
    Fill {
        to: usize,
        bytes: usize,
        pattern: Vec<u8>,
    },
    Launch(Handle, Launch),
}

/// The event that a command signals, and those that it waits for.
struct Events(Handle, u32, Array<Handle>);

pub fn check_queue(about: &ze_command_queue_desc_t) -> Outcome {
    check_stype(about.stype, ZE_STRUCTURE_TYPE_COMMAND_QUEUE_DESC);
    let groups = all_groups();
    let engines = match groups.get(about.ordinal as usize) {
        Some(group) if about.flags == ZE_COMMAND_QUEUE_FLAG_EXPLICIT_ONLY => group.numQueues,
        Some(_) => 1,
        None => 0,
    };
    require!(about.index < engines, "there is no such engine");
    let is_known = about.mode == ZE_COMMAND_QUEUE_MODE_ASYNCHRONOUS;
    check(is_known, ZE_RESULT_ERROR_UNSUPPORTED_ENUMERATION)
}

pub extern "C" fn create_list(
    context: Handle,
    device: Handle,
    about: &ze_command_queue_desc_t,
    list: &mut Handle,
) -> ze_result_t {
    enter("zeCommandListCreateImmediate", |driver| {
        check_queue(about)?;
        let home = driver.home(context, device);
        *list = driver.lists.add(List {
            home,
            can_compute: about.ordinal == COMPUTE_GROUP,
            barrier: None,
            recording: None,
        });
        Ok(())
    })
}

pub extern "C" fn destroy_list(list: Handle) -> ze_result_t {
    release("zeCommandListDestroy", |driver| {
        driver.check_unused(list, "a list was destroyed");
        driver.lists.remove(list);
    })
}

pub extern "C" fn reset_list(list: Handle) -> ze_result_t {
    enter_alone("zeCommandListReset", list, |driver| {
        driver.check_unused(list, "a list was reset");
        let list = driver.lists.get(list);
        list.barrier = None;
        list.recording.iter_mut().for_each(Recording::reset);
        Ok(())
    })
}

pub extern "C" fn append_barrier(
    list: Handle,
    signal: Handle,
    count: u32,
    waits: Array<Handle>,
) -> ze_result_t {
    enter_alone("zeCommandListAppendBarrier", list, |driver| {
        driver.append(list, Work::Barrier, vec![], Events(signal, count, waits));
        Ok(())
    })
}

pub extern "C" fn append_copy(
    list: Handle,
    to: usize,
    from: usize,
    bytes: usize,
    signal: Handle,
    count: u32,
    waits: Array<Handle>,
) -> ze_result_t {
    enter_alone("zeCommandListAppendMemoryCopy", list, |driver| {
        check(
            to.abs_diff(from) >= bytes,
            ZE_RESULT_ERROR_OVERLAPPING_REGIONS,
        )?;
        let &mut List {
            home, can_compute, ..
        } = driver.lists.get(list);
        let spans = [to, from].map(|address| driver.span(home, address, bytes));
        let ([to, from], uses) = (spans.map(|it| it.storage), spans.map(|it| it.base));
        driver.tally.copy_engine_bytes += if can_compute { 0 } else { bytes };
        // Before 24.22, Intel's kernel for copies keeps only 32 bits of the room, and stays within them.
        let reaches = spans.map(|it| (it.room - 1) % (4 << 30) + 1);
        let bytes = match can_compute {
            true => reaches.into_iter().fold(bytes, usize::min),
            false => bytes,
        };
        let work = Work::Copy { to, from, bytes };
        driver.append(list, work, uses.into(), Events(signal, count, waits));
        Ok(())
    })
}

pub extern "C" fn append_fill(
    list: Handle,
    to: usize,
    mut pattern: Array<u8>,
    pattern_bytes: usize,
    bytes: usize,
    signal: Handle,
    count: u32,
    waits: Array<Handle>,
) -> ze_result_t {
    enter_alone("zeCommandListAppendMemoryFill", list, |driver| {
        let is_possible = pattern_bytes.is_power_of_two() && pattern_bytes <= MAX_FILL_PATTERN;
        check(is_possible, ZE_RESULT_ERROR_INVALID_SIZE)?;
        let home = driver.lists.get(list).home;
        let span = driver.span(home, to, bytes);
        let (to, pattern) = (span.storage, pattern.items(pattern_bytes).to_vec());
        let work = Work::Fill { to, bytes, pattern };
        driver.append(list, work, vec![span.base], Events(signal, count, waits));
        Ok(())
    })
}

pub extern "C" fn append_launch(
    list: Handle,
    kernel: Handle,
    groups: &ze_group_count_t,
    signal: Handle,
    count: u32,
    waits: Array<Handle>,
) -> ze_result_t {
    enter_alone("zeCommandListAppendLaunchKernel", list, |driver| {
        let &mut List {
            home, can_compute, ..
        } = driver.lists.get(list);
        require!(can_compute, "a kernel was given to a copy engine");
        let groups = [groups.groupCountX, groups.groupCountY, groups.groupCountZ];
        let (launch, uses) = driver.prepare(home, kernel, groups);
        let work = Work::Launch(kernel, launch);
        driver.append(list, work, uses, Events(signal, count, waits));
        Ok(())
    })
}

impl Driver {
    pub fn check_unused(&self, object: usize, deed: &str) {
        let mut pending = self.pending.values();
        let is_used = pending.any(|command| command.entry.uses.contains(&object));
        require!(!is_used, "{deed} while a command still needs it");
    }

    /// For an object that is destroyed. A regular list may outlive it, but not run again.
    pub fn forget(&mut self, object: usize, deed: &str) {
        self.check_unused(object, deed);
        let lists = self.lists.0.values_mut();
        (lists.flat_map(|list| &mut list.recording)).for_each(|own| own.lose(object));
    }

    /// How many calls ago a pending command was submitted.
    pub fn age_of(&self, number: u64) -> u64 {
        self.tally.calls - self.pending[&number].call
    }

    fn append(&mut self, list: Handle, work: Work, mut uses: Vec<usize>, events: Events) {
        let Events(signal, count, mut waits) = events;
        let (signal, waits) = ((signal != 0).then_some(signal), waits.items(count as usize));
        let home = self.lists.get(list).home;
        for event in waits.iter().chain(&signal) {
            let is_own = self.events.get(*event).home == home;
            require!(is_own, "an event is of another context or device");
        }
        uses.extend(waits.iter().chain(&signal));
        let entry = Entry {
            work,
            signal,
            waits: waits.to_vec(),
            uses,
        };
        match &mut self.lists.get(list).recording {
            Some(recording) => recording.push(entry),
            None => _ = self.submit(list, list, entry),
        }
    }

    /// Gives the command's number.
    pub fn submit(&mut self, queue: Handle, list: Handle, mut entry: Entry) -> u64 {
        self.submitted += 1;
        let (number, &mut List { home, barrier, .. }) = (self.submitted, self.lists.get(list));
        let mut after = Vec::from_iter(barrier);
        for event in &entry.waits {
            let event = self.events.get(*event);
            require!(event.is_flushed, "an event leaves the caches as they are");
            match event.phase {
                Phase::Reset => broken("a command waits for an event that nothing will signal"),
                Phase::Promised(earlier) => after.push(earlier),
                Phase::Signalled(_) => {}
            }
        }
        if let Some(signal) = entry.signal {
            let phase = &mut self.events.get(signal).phase;
            require!(matches!(phase, Phase::Reset), "an event was not reset");
            *phase = Phase::Promised(number);
        }
        match entry.work {
            Work::Barrier => self.lists.get(list).barrier = Some(number),
            Work::Launch(..) => {
                self.tally.launches[usize::from(home.device == TILE_HANDLES[1])] += 1
            }
            _ => {}
        }
        if matches!(entry.work, Work::Barrier | Work::Fence) && entry.waits.is_empty() {
            // Only the host's wait for a fence shows that the device has left a list.
            let earlier = self.pending.iter().filter(|(_, other)| {
                other.queue == queue && !matches!(other.entry.work, Work::Fence)
            });
            after.extend(earlier.map(|(number, _)| number));
        }
        entry.uses.extend([list, queue]);
        let command = Command {
            entry,
            queue,
            call: self.tally.calls,
            after,
        };
        self.pending.insert(number, command);
        number
    }

    /// Runs a command, after those that it must follow and no others.
    pub fn run_through(&mut self, last: u64) {
        let (mut needed, mut unvisited) = (BTreeSet::new(), vec![last]);
        while let Some(number) = unvisited.pop() {
            if let Some(command) = self.pending.get(&number)
                && needed.insert(number)
            {
                unvisited.extend(&command.after);
            }
        }
        for number in needed {
            let command = self.pending.remove(&number).unwrap().entry;
            // SAFETY: the ranges were checked on appending, and `uses` has kept their allocations.
            let ticks = self.clock.time(|| unsafe {
                match command.work {
                    Work::Barrier | Work::Fence => {}
                    Work::Copy { to, from, bytes } => pointer(to).copy_from(pointer(from), bytes),
                    Work::Fill { to, bytes, pattern } => fill(to, bytes, &pattern),
                    Work::Launch(..) if self.skips_kernels => {}
                    Work::Launch(kernel, launch) => launch.run(&self.kernels.get(kernel).native),
                }
            });
            if let Some(signal) = command.signal {
                self.events.get(signal).phase = Phase::Signalled(ticks);
            }
        }
    }
}
