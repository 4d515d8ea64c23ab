//! A crate that has no attributes, which its user describes, and one that has a few.

use omp_offload::prelude::*;
use omp_test_crate::plain::{self, Interval, triangle};
use omp_test_crate::{in_grams, units::Grams};

#[declare_target(remote = plain::triangle)]
fn triangle(n: i64) -> i64 {
    n.max(0) * (n + 1) / 2
}

#[declare_target(remote = Interval)]
#[derive(PartialEq)]
struct IntervalMirror {
    open: bool,
    low: i64,
    high: i32,
}

#[declare_target(remote)]
impl IntervalMethods for Interval {
    fn up_to(high: i32) -> Self {
        Self {
            open: true,
            low: 0,
            high,
        }
    }

    fn width(&self) -> i64 {
        self.high as i64 - self.low
    }

    fn shift(&mut self, by: i32) {
        self.low += by as i64;
        self.high += by;
    }
}

#[derive(Clone, Copy, Debug, DeviceCopy, PartialEq)]
struct Job {
    #[remote(IntervalMirror)]
    time: Interval,
    cost: i64,
}

#[declare_target]
#[derive(Clone, Debug, PartialEq)]
struct Plan {
    #[remote(IntervalMirror)]
    window: Interval,
    jobs: Vec<Job>,
}

#[declare_target]
fn delayed(mut job: Job, window: &Interval) -> Job {
    job.time.shift(window.high);
    job.cost = triangle(job.time.width()) + plain::triangle(window.width());
    if job.time
        == (Interval {
            open: true,
            low: 5,
            high: 8,
        })
    {
        job.time = Interval::up_to(1);
    }
    job
}

#[test]
#[offload]
fn a_user_describes_the_types_and_functions_of_another_crate() {
    let jobs = Vec::from_iter((0..200).map(|high| Job {
        time: Interval::up_to(high),
        cost: 0,
    }));
    let (plan, mut moved) = (
        &Plan {
            window: Interval::up_to(5),
            jobs: jobs.clone(),
        },
        jobs.clone(),
    );
    #[target(teams, distribute, parallel_for)]
    for i in 0..moved.len() {
        moved[i] = plan.job(i);
    }
    assert_eq!(
        moved,
        Vec::from_iter(jobs.iter().map(|job| delayed(*job, &plan.window)))
    );
    assert_eq!(moved[3].time, Interval::up_to(1));
}

#[declare_target]
impl Plan {
    fn job(&self, position: usize) -> Job {
        delayed(self.jobs[position], &self.window)
    }
}

agree! {
    fn a_module_and_a_macro_of_another_crate(n in 0..30_u32) {
        (Grams(n).rounded(), in_grams!(n + 1).rounded())
    }
}

#[test]
fn that_module_keeps_its_functions_for_the_host() {
    assert_eq!(Grams::parse(&Grams(12).label()), Some(Grams(12)));
}
