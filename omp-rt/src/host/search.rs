//! A loop that may end early. Threads take its blocks in order, so they never get far past the end.

use std::ops::ControlFlow;
use std::sync::Mutex;

use super::locks::lock;
use super::polls::{Construct, Position};
use super::{Host, LEAST_TASK_WORK, Source, fault, max_threads, work_with};

/// A block is this share of what each thread has done so far, which bounds the work that is wasted.
const BLOCKS_PER_DOUBLING: usize = 8;
/// The iterations of the first block, if nothing is known of their work.
const FIRST_BLOCK: usize = 1024;

/// The iterations that no thread has taken, and the position of the first.
struct Rest<S> {
    source: Option<S>,
    first: usize,
}

impl Host {
    /// Runs `task` on blocks of the loop. Gives each block's first position and result, in order, up
    /// to the first that breaks. A panic in a later block doesn't count.
    pub(super) fn search<S: Source, R: Send>(
        &self,
        source: S,
        task: impl Fn(S) -> ControlFlow<R, R> + Sync,
    ) -> Vec<(usize, R)> {
        let plan = (self.plan.as_deref()).filter(|plan| plan.is_parallel && !plan.prints);
        let threads = plan.map_or(1, |_| {
            max_threads().min(self.thread_limit.unwrap_or(usize::MAX))
        });
        let least = plan.map_or(FIRST_BLOCK, |plan| {
            LEAST_TASK_WORK.div_ceil(plan.work.max(1)) as usize
        });
        let (source, construct) = (Some(source), Construct::new());
        let (rest, done) = (
            Mutex::new(Rest { source, first: 0 }),
            Mutex::new(Vec::new()),
        );
        let run_block = || {
            let mut own = lock(&rest);
            let (source, first) = (own.source.take()?, own.first);
            let count = least.max(first / (BLOCKS_PER_DOUBLING * threads));
            let count = count.min(source.omp_len());
            let (block, later) = source.omp_split_at(count);
            (own.source, own.first) = (Some(later).filter(|own| own.omp_len() > 0), first + count);
            drop(own);
            let start = Position::START.next_loop().at(first);
            let outcome = construct.run(start, || {
                fault::resume(fault::catch(self.location, || task(block)))
            });
            if !matches!(outcome, Ok(ControlFlow::Continue(_))) {
                lock(&rest).source = None;
                // A poll stops its thread by unwinding.
                if cfg!(panic = "unwind") && outcome.is_ok() {
                    construct.end_at(start);
                }
            }
            lock(&done).push((first, outcome));
            Some(())
        };
        fault::not_catching(|| {
            // Many searches end before another thread could wake.
            run_block();
            if lock(&rest).source.is_some() {
                work_with(threads - 1, &|| while run_block().is_some() {});
            }
        });
        let (mut done, mut results) = (std::mem::take(&mut *lock(&done)), Vec::new());
        done.sort_unstable_by_key(|(first, _)| *first);
        for (first, outcome) in done {
            match outcome {
                Ok(ControlFlow::Continue(result)) => results.push((first, result)),
                Ok(ControlFlow::Break(result)) => {
                    results.push((first, result));
                    break;
                }
                Err(panic) => {
                    std::panic::resume_unwind(panic.expect("only an earlier block stops one").1)
                }
            }
        }
        results
    }
}
