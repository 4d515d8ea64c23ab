//! Takes a group's threads through their barriers and shuffles together.

use super::program::Program;
use super::thread::{JUNK, Shared, Stop, Thread};
use super::watcher::Watcher;
use super::{InterpretError, Outcome, Storage, matrix};
use crate::Geometry;
use crate::ir::{Line, Statement};

pub struct Launch<'a> {
    program: &'a Program,
    shared: Shared<'a>,
    threads: Vec<Thread<'a>>,
}

/// Every place in a box, the first axis fastest.
fn places([width, height, depth]: [u32; 3]) -> impl Iterator<Item = [u32; 3]> {
    (0..depth).flat_map(move |z| (0..height).flat_map(move |y| (0..width).map(move |x| [x, y, z])))
}

impl<'a> Launch<'a> {
    pub fn new(
        program: &'a Program,
        geometry: Geometry,
        (storages, storage_of): (Vec<Storage<'a>>, &'a [usize]),
        parameters: &[u128],
    ) -> Self {
        let slots = program.initial_slots(parameters);
        let sizes = Box::from_iter(storage_of.iter().map(|own| storages[*own].bytes.len()));
        Self {
            program,
            shared: Shared {
                storages: storages.into(),
                places: storage_of,
                watcher: Watcher::new(program, geometry, storage_of, &sizes),
                sizes,
                local: vec![JUNK; program.local_bytes].into(),
                group: [0; 3],
                groups: geometry.groups,
                outcome: Outcome::default(),
            },
            threads: (places(geometry.group_size).zip(0..))
                .map(|(place, number)| Thread::new(program, number, place, slots.clone()))
                .collect(),
        }
    }

    pub fn run(mut self) -> Result<Outcome, InterpretError> {
        for (group, number) in places(self.shared.groups).zip(0..) {
            (self.shared.group, self.shared.watcher.group) = (group, number);
            self.shared.local.fill(JUNK);
            self.shared.watcher.renew(None);
            self.run_group()?;
            if self.shared.outcome.fault.is_some() {
                break;
            }
        }
        self.shared.outcome.warnings = self.shared.watcher.warnings;
        Ok(self.shared.outcome)
    }

    fn run_group(&mut self) -> Result<(), InterpretError> {
        self.threads.iter_mut().for_each(Thread::restart);
        loop {
            for number in 0..self.threads.len() {
                let result = self.threads[number].run(&mut self.shared);
                result.map_err(|problem| self.error(number, &problem))?;
                if self.shared.outcome.fault.is_some() {
                    return Ok(());
                }
            }
            if !self.resume()
                && !self.exchange_shuffles()?
                && !self.multiply_fragments()?
                && !self.pass_barrier()?
            {
                return Ok(());
            }
        }
    }

    /// Gives whether any thread had made way for the others.
    fn resume(&mut self) -> bool {
        let stops = self.threads.iter_mut().map(|thread| &mut thread.stop);
        let resumed = stops.filter_map(|stop| stop.take_if(|stop| *stop == Stop::Yield));
        resumed.count() > 0
    }

    /// Gives whether any thread was waiting at a shuffle.
    fn exchange_shuffles(&mut self) -> Result<bool, InterpretError> {
        let mut deliveries = Vec::new();
        for (number, thread) in self.threads.iter().enumerate() {
            if let Some(Stop::Shuffle { result, sent, mask }) = thread.stop {
                let partner = (self.threads.get(number ^ mask as usize))
                    .filter(|partner| partner.next_step == thread.next_step)
                    .filter(|partner| partner.stop == thread.stop)
                    .ok_or_else(|| self.error(number, "its partner did not reach the shuffle"))?;
                let lanes = partner.slots[self.program.slots.of(sent)].to_vec();
                deliveries.push((number, result, lanes));
            }
        }
        for (number, result, lanes) in &deliveries {
            let thread = &mut self.threads[*number];
            thread.slots[self.program.slots.of(*result)].copy_from_slice(lanes);
            thread.stop = None;
        }
        Ok(!deliveries.is_empty())
    }

    /// Gives whether any thread was waiting at a product of fragments.
    fn multiply_fragments(&mut self) -> Result<bool, InterpretError> {
        let waits = |thread: &Thread| thread.stop == Some(Stop::Fragments);
        let Some(first) = self.threads.iter().position(waits) else {
            return Ok(false);
        };
        let step = self.threads[first].next_step;
        let is_there = |thread: &Thread| waits(thread) && thread.next_step == step;
        match (
            self.threads.get_mut(first..first + 32),
            &self.program.statements[step - 1],
        ) {
            (Some(threads), Some(Statement::Matrix(product)))
                if first % 32 == 0 && threads.iter().all(is_there) =>
            {
                matrix::multiply_fragments(threads, product, &mut self.shared);
                Ok(true)
            }
            _ => Err(self.error(first, "its neighbours did not reach the product")),
        }
    }

    /// Gives whether any thread was waiting at a barrier.
    fn pass_barrier(&mut self) -> Result<bool, InterpretError> {
        let waits = |thread: &Thread| thread.stop == Some(Stop::Barrier);
        let Some(first) = self.threads.iter().position(waits) else {
            return Ok(false);
        };
        let step = self.threads[first].next_step;
        let mut threads = self.threads.iter();
        if let Some(absent) = threads.find(|thread| !waits(thread) || thread.next_step != step) {
            let problem = format!("divergent barrier: thread {:?} is not at it", absent.place);
            return Err(self.error(first, &problem));
        }
        for thread in &mut self.threads {
            (thread.stop, thread.party) = (None, 0);
        }
        self.shared.watcher.phase = self.shared.watcher.phase.wrapping_add(1);
        Ok(true)
    }

    fn error(&self, number: usize, problem: &str) -> InterpretError {
        let thread = &self.threads[number];
        let mut text = format!("thread {:?} of group {:?}", thread.place, self.shared.group);
        if let Some(statement) = &self.program.statements[thread.next_step - 1] {
            text += &format!(" at `{}`", Line(&self.program.kernel, statement));
        }
        InterpretError(format!("{text}: {problem}"))
    }
}
