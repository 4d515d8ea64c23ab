//! `parallel` outside a region, on the host's threads.

use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use omp_offload::prelude::*;

use super::position;
use crate::data_support::assert_refused;

#[test]
#[offload]
fn a_parallel_block_outside_a_region_has_host_threads() {
    let identities = std::sync::Mutex::new(std::collections::HashSet::new());
    let (mut owners, mut count, mut sum, mut once) = (vec![9; 10], 0, 5, 0);
    #[omp(parallel, num_threads(3), reduction(+: sum))]
    {
        identities
            .lock()
            .unwrap()
            .insert(std::thread::current().id());
        barrier!();
        assert_eq!(identities.lock().unwrap().len(), 3);
        assert!(omp_in_parallel());
        #[omp(for, schedule(static, 2))]
        for i in 0..10 {
            owners[i] = omp_get_thread_num();
            sum += i;
        }
        #[omp(critical)]
        {
            count += omp_get_num_threads();
        }
        #[omp(single)]
        once += 1;
    }
    assert_eq!(
        (owners, count, sum, once),
        (vec![0, 0, 1, 1, 2, 2, 0, 0, 1, 1], 9, 50, 1)
    );
    assert_eq!((position(), omp_in_parallel()), ([0, 1, 0, 1], false));
    assert_refused(&["only some"], || {
        #[omp(parallel, num_threads(2))]
        {
            if omp_get_thread_num() == 1 {
                barrier!();
            }
        }
    });
    assert_refused(&["thread 2 failed"], || {
        #[omp(parallel, num_threads(3))]
        {
            assert!(omp_get_thread_num() != 2, "thread 2 failed");
            barrier!();
        }
    });
}

fn wait_for(counter: &AtomicUsize, value: usize) {
    while counter.load(SeqCst) < value {
        std::thread::yield_now();
    }
}

struct Tally {
    total: u64,
    names: Vec<String>,
    scale: u64,
}

#[offload]
impl Tally {
    fn run(&mut self, a: &mut [u64], flag: &mut bool) -> (u64, Vec<u64>, usize) {
        let (mut size, mut b, mut last, mut next) = (0, vec![0; a.len()], 0, 0);
        #[omp(parallel, num_threads(3))]
        {
            #[omp(single)]
            size = a.len();
            assert_eq!(size, 20, "{size}");
            #[omp(for)]
            for i in 0..size {
                a[i] = i as u64 * self.scale;
            }
            #[omp(for, lastprivate(last), reduction(+: self.total))]
            for (i, slot) in b.iter_mut().enumerate() {
                *slot = a[(i + 1) % a.len()];
                last = *slot + 1;
                self.total += a[i];
            }
            let ticket;
            #[omp(atomic, capture)]
            {
                ticket = next;
                next += 1;
            }
            #[omp(critical)]
            self.names.push(format!("{ticket} of {size}"));
            #[omp(sections)]
            {
                #[omp(section)]
                b.reverse();
                #[omp(section)]
                {
                    let early = &mut a[..2];
                    early.fill(9);
                    *flag = true;
                }
            }
            if b.iter().any(|value| *value > 100) {
                unreachable!();
            }
        }
        (last, b, next)
    }
}

#[test]
fn threads_read_and_change_shared_variables() {
    let mut tally = Tally {
        total: 5,
        names: Vec::new(),
        scale: 2,
    };
    let (mut a, mut flag) = ([0; 20], false);
    let (last, b, next) = tally.run(&mut a, &mut flag);
    tally.names.sort();
    assert_eq!(tally.names, ["0 of 20", "1 of 20", "2 of 20"]);
    assert_eq!((tally.total, last, next, flag), (385, 1, 3, true));
    assert_eq!((&a[..3], &b[..3]), (&[9, 9, 4][..], &[0, 38, 36][..]));
}

#[test]
#[offload]
fn a_busy_thread_leaves_a_dynamic_loop_to_the_others() {
    let (done, mut counts, mut owners) = (AtomicUsize::new(0), vec![0; 2], [0; 40]);
    #[omp(parallel, num_threads(2))]
    {
        #[omp(for, schedule(dynamic), reduction(+: counts))]
        for i in 0..40 {
            wait_for(&done, if i == 0 { 39 } else { 0 });
            done.fetch_add(1, SeqCst);
            counts[omp_get_thread_num()] += 1;
        }
        #[omp(for, schedule(guided))]
        for i in 0..40 {
            wait_for(&done, if i == 0 { 60 } else { 0 });
            done.fetch_add(1, SeqCst);
            owners[i] = omp_get_thread_num();
        }
    }
    counts.sort();
    assert_eq!(counts, [1, 39]);
    assert_eq!(owners, std::array::from_fn(|i| owners[0] ^ (i / 20)));
}

#[test]
#[offload]
fn nowait_and_master_let_a_thread_go_ahead() {
    let passed = AtomicUsize::new(0);
    #[omp(parallel, num_threads(2))]
    {
        #[omp(single, nowait)]
        wait_for(&passed, 1);
        #[omp(master)]
        wait_for(&passed, 1);
        #[omp(for, nowait)]
        for i in 0..2 {
            wait_for(&passed, 1 - i);
        }
        passed.fetch_add(1, SeqCst);
    }
    assert_eq!(passed.into_inner(), 2);
}

#[test]
#[offload]
fn each_name_of_critical_has_a_lock_of_its_own() {
    let (inside, mut count) = (AtomicUsize::new(0), 0);
    #[omp(parallel, sections, num_threads(2))]
    {
        #[omp(section)]
        #[omp(critical(left))]
        {
            inside.fetch_add(1, SeqCst);
            wait_for(&inside, 2);
        }
        #[omp(section)]
        #[omp(critical(right))]
        {
            inside.fetch_add(1, SeqCst);
            wait_for(&inside, 2);
        }
    }
    #[omp(parallel, num_threads(4))]
    {
        for _ in 0..500 {
            #[omp(critical(left))]
            #[omp(critical(right))]
            {
                let seen = count;
                count = seen + 1;
            }
            #[omp(critical(right))]
            #[omp(critical(left))]
            count += 1;
        }
    }
    assert_eq!(count, 4000);
}

#[declare_target]
fn shared_sum(values: &[usize]) -> usize {
    let mut sum = 0;
    #[omp(for)]
    for value in values {
        sum += value;
    }
    sum
}

#[test]
#[offload]
fn a_loop_knows_its_threads_and_may_hold_regions() {
    let (mut owners, mut sizes, mut sum, mut data) = ([9; 6], [0; 4], 0.0, vec![1; 12]);
    #[omp(parallel_for, num_threads(3), reduction(+: sum))]
    for i in 0..6 {
        owners[i] = omp_get_thread_num();
        sum += omp_get_num_threads() as f32;
        #[omp(parallel)]
        {
            sizes = [0, 1, 2, 3].map(omp_get_team_size);
        }
        #[target(teams, distribute, parallel_for, map(tofrom = data[2 * i..2 * i + 2]))]
        for j in 2 * i..2 * i + 2 {
            data[j] += i;
        }
    }
    assert_eq!(
        (owners, sizes, sum),
        ([0, 0, 1, 1, 2, 2], [1, 3, 1, 0], 18.0)
    );
    assert_eq!(data, Vec::from_iter((0..12).map(|j| 1 + j / 2)));

    let (mut threads, mut last) = (0, 0);
    omp_set_default_device(77);
    for is_wanted in [false, true] {
        #[omp(parallel, num_threads(3), if(is_wanted), reduction(+: threads))]
        {
            threads += omp_get_default_device() / 77;
        }
    }
    #[omp(simd, lastprivate(last))]
    for i in 0..11 {
        last = i.to_string().len();
    }
    assert_eq!((threads, last, shared_sum(&[1, 2])), (4, 2, 3));
    assert_refused(&["move them into the `parallel` block"], || {
        #[omp(parallel, num_threads(2))]
        {
            shared_sum(&[1, 2]);
        }
    });
}
