//! The median time of a run, by the host's clock. The first run builds the kernels, so it counts
//! only if it is the only one.

use std::time::Instant;

use super::size;

/// How often [`time`] runs its work. A check of state that the runs carry on depends on it.
pub const RUNS: usize = 8;

pub fn time(mut work: impl FnMut()) -> f64 {
    let mut timer = Timer::default();
    for _ in 0..RUNS {
        timer.time(&mut work);
    }
    timer.median()
}

/// For work whose inputs are restored between runs.
#[derive(Default)]
pub struct Timer {
    seconds: Vec<f64>,
}

impl Timer {
    /// The small size has one run. The large one has a warm-up, then 15 runs or a second of them.
    pub fn again(&self) -> bool {
        let timed = self.seconds.get(1..).unwrap_or_default();
        let has_room = timed.len() < 15 && timed.iter().sum::<f64>() < 1.0;
        size(self.seconds.is_empty(), has_room)
    }

    pub fn time(&mut self, run: impl FnOnce()) {
        let start = Instant::now();
        run();
        self.seconds.push(start.elapsed().as_secs_f64());
    }

    pub fn median(mut self) -> f64 {
        if self.seconds.len() > 1 {
            self.seconds.remove(0);
        }
        self.seconds.sort_by(f64::total_cmp);
        self.seconds[(self.seconds.len() - 1) / 2]
    }
}
