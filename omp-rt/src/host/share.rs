//! Deals a loop out to the threads of a `parallel` block outside a region.

use std::iter::Peekable;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use super::polls::{Position, poll};
use super::threads::{loop_counter, position};

/// The `schedule` clause, with its chunk size or 0.
#[derive(Clone, Copy)]
pub enum Schedule {
    Blocks,
    Chunks(usize),
    Dynamic(usize),
    Guided(usize),
}

impl Schedule {
    /// Threads take iterations as they become free only if no reduction would show which did.
    pub fn provided(self, is_exact: bool) -> Self {
        match self {
            Self::Dynamic(chunk) | Self::Guided(chunk) if !is_exact => Self::Chunks(chunk),
            _ => self,
        }
    }
}

/// This thread's iterations of a `for` loop.
pub struct Share<I: Iterator> {
    items: Peekable<I>,
    /// How many items there are at most, have been passed, and are left in this run.
    count: usize,
    passed: usize,
    left: usize,
    chunk: usize,
    threads: usize,
    next: Next,
    /// The loop's place in the serial order, unless this thread has all of it.
    position: Option<Position>,
}

/// Where the thread's next run starts.
enum Next {
    Fixed(usize),
    /// At the first iteration that no thread has taken.
    Free {
        taken: Arc<AtomicUsize>,
        shrinks: bool,
    },
}

pub fn share<I: IntoIterator>(items: I, schedule: Schedule) -> Share<I::IntoIter> {
    let ((thread, threads), items) = (position(), items.into_iter());
    let count = items.size_hint().1.unwrap_or(0);
    let chunk = match schedule {
        Schedule::Blocks => count.div_ceil(threads),
        Schedule::Chunks(chunk) | Schedule::Dynamic(chunk) | Schedule::Guided(chunk) => chunk,
    };
    let chunk = chunk.max(1);
    let next = match schedule {
        Schedule::Blocks | Schedule::Chunks(_) => Next::Fixed(chunk.saturating_mul(thread)),
        _ => Next::Free {
            taken: loop_counter(),
            shrinks: matches!(schedule, Schedule::Guided(_)),
        },
    };
    Share {
        items: items.peekable(),
        count,
        passed: 0,
        left: 0,
        chunk,
        threads,
        next,
        position: (threads > 1).then(|| Position::current().next_loop()),
    }
}

impl<I: Iterator> Share<I> {
    /// Pairs each item with whether it is the whole loop's last.
    pub fn marking_last(mut self) -> impl Iterator<Item = (bool, I::Item)> {
        std::iter::from_fn(move || {
            let item = self.next()?;
            Some((self.items.peek().is_none(), item))
        })
    }

    /// The start and the length of the thread's next run.
    fn take_run(&mut self) -> (usize, usize) {
        match &mut self.next {
            Next::Fixed(start) => {
                let later = start.saturating_add(self.chunk.saturating_mul(self.threads));
                (std::mem::replace(start, later), self.chunk)
            }
            Next::Free { taken, shrinks } => {
                let length = |start: usize| match *shrinks {
                    true => {
                        (self.count.saturating_sub(start).div_ceil(self.threads)).max(self.chunk)
                    }
                    false => self.chunk,
                };
                let start = taken.update(Relaxed, Relaxed, |start| {
                    start.saturating_add(length(start))
                });
                (start, length(start))
            }
        }
    }
}

impl<I: Iterator> Iterator for Share<I> {
    type Item = I::Item;

    #[inline]
    fn next(&mut self) -> Option<I::Item> {
        if self.left > 0 {
            self.left -= 1;
            return self.items.next();
        }
        let (start, length) = self.take_run();
        if let Some(position) = self.position {
            position.at(start).make_current();
            poll();
        }
        let skipped = start - self.passed;
        (self.passed, self.left) = (start.saturating_add(length), length - 1);
        (start < usize::MAX).then(|| self.items.nth(skipped))?
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        (0, self.items.size_hint().1)
    }
}

impl<I: Iterator> Drop for Share<I> {
    fn drop(&mut self) {
        if let Some(position) = self.position.filter(|_| !std::thread::panicking()) {
            position.after_loop().make_current();
        }
    }
}
