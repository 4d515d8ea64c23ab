//! Chains of `nowait` regions, from regular command lists.

use omp_offload::prelude::*;

use crate::{controls, on_cards, scale_later};

/// Resident numbers, with what the serial program has in them.
struct Numbers(Mapped<u32>, u32);

impl Numbers {
    fn new() -> Self {
        let data = Mapped::from(vec![1; 100]);
        target_enter_data!(map(to = data));
        Self(data, 1)
    }

    fn chain(&mut self, length: u32, term: u32) {
        for step in 0..length {
            scale_later(&mut self.0, 3 + 2 * step, term);
            self.1 = self.1.wrapping_mul(3 + 2 * step).wrapping_add(term);
        }
    }

    #[track_caller]
    fn check(&self) {
        assert_eq!(self.0[..], [self.1; 100]);
    }
}

fn recordings_and_replays() -> [usize; 2] {
    let tally = (controls().census)().tally;
    [tally.recordings, tally.replays]
}

#[test]
fn a_chain_that_comes_again_is_recorded_once() {
    on_cards(&["pvc", "tgllp"], |_| {
        let mut numbers = Numbers::new();
        for _ in 0..10 {
            numbers.chain(5, 7);
            taskwait!();
        }
        assert_eq!(recordings_and_replays(), [1, 9]);
        numbers.check();
    });
}

#[test]
fn lists_keep_their_order_among_launches_while_the_host_runs_ahead() {
    on_cards(&["pvc"], |_| {
        let mut numbers = Numbers::new();
        for round in 0..1200 {
            // A batch with arguments of its own is launched. It holds one of these rounds, or six.
            numbers.chain(6, if round % 24 == 0 { round } else { 1 });
        }
        numbers.check();
        let [recordings, replays] = recordings_and_replays();
        assert!(recordings <= 32 && replays > 100, "{recordings}, {replays}");
    });
}

#[test]
fn more_chains_than_lists_are_recorded_anew() {
    on_cards(&["pvc"], |_| {
        let mut numbers = Numbers::new();
        for term in (0..50).cycle().take(150) {
            numbers.chain(2, term);
            taskwait!();
        }
        numbers.check();
        assert_eq!(recordings_and_replays(), [100, 100]);
        assert_eq!((controls().census)().live.regular_lists, 32);
    });
}

#[test]
fn a_list_is_not_trusted_after_memory_is_freed() {
    on_cards(&["pvc"], |_| {
        let mut numbers = Numbers::new();
        for _ in 0..3 {
            for _ in 0..3 {
                numbers.chain(2, 1);
                taskwait!();
            }
            drop(omp_target_alloc_shared::<u32>(1, 0).unwrap());
        }
        numbers.check();
        assert_eq!(recordings_and_replays(), [3, 6]);
    });
}
