//! What is copied when the host uses some fields of a resident struct.

use omp_offload::prelude::*;
use omp_offload::profile::{self, Activity};

use crate::data_support::by_memory;
use crate::process::printed_by;

const CELLS: usize = 5000;
const STEPS: usize = 10;

#[declare_target]
#[derive(Clone, Debug, PartialEq)]
struct Level {
    gain: u32,
    cells: Vec<u32>,
}

#[declare_target]
#[derive(Clone, Debug, PartialEq)]
struct Rod {
    time: u32,
    old: Vec<u32>,
    new: Vec<u32>,
    levels: Vec<Level>,
    log: Vec<u32>,
}

#[offload]
impl Level {
    fn absorb(&mut self, from: &[u32], on_device: bool) {
        let gain = self.gain % 5;
        #[target(teams, distribute, parallel_for, if(on_device))]
        for i in 0..self.cells.len() {
            self.cells[i] += gain * from[i];
        }
    }
}

#[offload]
impl Rod {
    fn new() -> Self {
        let cells = Vec::from_iter(0..CELLS as u32);
        let level = |gain| Level {
            gain,
            cells: cells.clone(),
        };
        Self {
            time: 0,
            levels: vec![level(1), level(2)],
            old: cells.clone(),
            new: cells,
            log: Vec::new(),
        }
    }

    fn step(&mut self, on_device: bool) {
        let push = self.time % 3;
        #[target(teams, distribute, parallel_for, if(on_device))]
        for i in 1..CELLS {
            self.new[i] = (self.old[i] + self.old[i - 1]) / 2 + push;
        }
        std::mem::swap(&mut self.old, &mut self.new);
        for level in &mut self.levels {
            level.absorb(&self.old, on_device);
            level.gain += 1;
        }
        self.time += 1;
    }

    fn disturb(&mut self) {
        self.log
            .push(self.old.iter().sum::<u32>() + self.levels[1].cells[70]);
        self.old[9] += 1000;
    }

    fn step_and_disturb(&mut self, on_device: bool) {
        self.step(on_device);
        self.disturb();
        self.step(on_device);
    }
}

#[test]
fn the_hosts_use_of_one_field_copies_no_other() {
    #[offload]
    fn run(mut rod: Rod, on_device: bool) -> Rod {
        #[target_data(map(tofrom = rod), if(on_device))]
        for _ in 0..STEPS {
            rod.step(on_device);
            rod.log.push(rod.time);
        }
        rod
    }
    printed_by(&[], || {
        profile::enable();
        assert_eq!(run(Rod::new(), true), run(Rod::new(), false));
        let reads = profile::rows()
            .into_iter()
            .filter(|row| row.activity == Activity::DataRead);
        let bytes: u64 = reads.map(|row| row.bytes).sum();
        assert_eq!(bytes as usize / (CELLS * 4), by_memory(4, 0));
    });
}

#[test]
fn fields_that_the_host_does_use_stay_current() {
    #[offload]
    fn run(mut rod: Rod, on_device: bool) -> Rod {
        #[target_data(map(tofrom = rod), if(on_device))]
        for _ in 0..3 {
            rod.step(on_device);
            rod.disturb();
            rod.step_and_disturb(on_device);
            rod.levels[0].cells[3] = rod.new[17];
            let Rod { old, levels, .. } = &mut rod;
            std::mem::swap(old, &mut levels[1].cells);
        }
        rod
    }
    assert_eq!(run(Rod::new(), true), run(Rod::new(), false));
}
