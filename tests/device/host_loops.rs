//! Host loops that a GPU runs in one launch. Each is compared with its own run on the host.

use std::fmt::Debug;
use std::mem::swap;

use omp_offload::prelude::*;

use crate::data_support::{by_speed, is_checked, panic_of};
use crate::process::{assert_contains, printed_by};

const PERSISTENT: &str = "persistent schedule";

/// Whether the device gets a GPU's schedules, and its driver takes their barriers.
fn is_gpu() -> bool {
    let is_own = |device: &omp_offload::DeviceInfo| device.is_gpu;
    omp_offload::devices().iter().next().is_some_and(is_own)
}

fn on_host<T>(program: impl FnOnce() -> T) -> T {
    let before = omp_get_default_device();
    omp_set_default_device(omp_get_num_devices());
    let result = program();
    omp_set_default_device(before);
    result
}

/// Gives the log of a run that has the host's result.
#[track_caller]
fn agrees<T: PartialEq + Debug>(program: impl Fn() -> T) -> String {
    let compare = || assert_eq!(program(), on_host(&program));
    printed_by(&[("LIBOMPTARGET_INFO", "16")], compare).stderr
}

/// The same, and a GPU must run it in no more than `most` launches.
#[track_caller]
fn runs_on_device<T: PartialEq + Debug>(most: usize, program: impl Fn() -> T) -> String {
    let log = agrees(program);
    let launches = log.matches("Launching kernel").count();
    assert_eq!(log.contains(PERSISTENT), is_gpu(), "{log}");
    assert!(launches <= most || !is_gpu(), "{launches} launches:\n{log}");
    log
}

#[track_caller]
fn stays_on_host<T: PartialEq + Debug>(reason: &str, program: impl Fn() -> T) {
    let log = agrees(program);
    assert!(!log.contains(PERSISTENT), "{log}");
    if is_gpu() {
        assert_contains(&log, &[reason]);
    }
}

fn numbers(count: usize) -> Vec<u32> {
    Vec::from_iter((0..count as u32).map(|at| at.wrapping_mul(2_654_435_761) >> 20))
}

#[offload]
fn relax(n: usize, tolerance: f64) -> (usize, f64, Vec<f64>) {
    let mut old = Vec::from_iter((0..n * n).map(|at| f64::from(at < n)));
    let (mut new, mut last) = (old.clone(), (0, 0.0));
    #[target_data(map(tofrom = old, new))]
    for sweep in 1.. {
        let mut change = 0.0f64;
        #[target(teams, distribute, parallel_for, reduction(max: change))]
        for j in 1..n - 1 {
            for i in 1..n - 1 {
                let at = j * n + i;
                new[at] = 0.25 * (old[at - 1] + old[at + 1] + old[at - n] + old[at + n]);
                change = change.max((new[at] - old[at]).abs());
            }
        }
        swap(&mut old, &mut new);
        if change < tolerance {
            last = (sweep, change);
            break;
        }
    }
    (last.0, last.1, old)
}

#[test]
fn a_loop_with_a_swap_ends_at_the_serial_sweep() {
    // The two end after an odd and an even number of sweeps.
    runs_on_device(20, || [5e-3, 5.1e-3].map(|own| relax(19, own)));
}

#[test]
fn a_larger_one_runs_on_every_compute_unit() {
    let has_grid = omp_offload::devices()
        .iter()
        .any(|own| own.plugin == "CUDA");
    let log = agrees(|| relax(if has_grid { 301 } else { 23 }, 5e-3));
    assert_eq!(log.contains("threads run every loop"), has_grid, "{log}");
}

#[test]
fn scalars_made_from_reductions_feed_later_regions() {
    #[offload]
    fn mix(n: usize, r: &[u32], y: &mut [u32], z: &mut [u32]) -> (u32, f64, bool) {
        let (mut alpha, mut beta, mut total, mut any_odd) = (3u32, 1.0f64, 0u32, false);
        for k in 1..n {
            beta *= 1.0 - 1.0 / (alpha as f64 + 2.0).sqrt() * 0.125;
            let mut top = 0u32;
            #[target(teams, distribute, parallel_for, reduction(max: top), reduction(^: total), reduction(||: any_odd))]
            for i in 0..k {
                top = top.max(r[k - i - 1] ^ y[i]);
                total ^= y[i];
                any_odd = any_odd || y[i] % 2 == 1;
            }
            alpha = if top.is_multiple_of(3) && k > 4 {
                top / 3
            } else {
                (r[k] + top) % 1000
            };
            #[target(teams, distribute, parallel_for, nowait)]
            for i in 0..k {
                z[i] = (y[i] + alpha * y[k - i - 1] + (beta * 64.0) as u32) % 4096;
            }
            #[target(nowait)]
            {
                z[k] = alpha;
            }
            #[target(teams, distribute, parallel_for, nowait)]
            for i in 0..=k {
                y[i] = z[i] % 4096;
            }
        }
        (total, beta, any_odd)
    }
    #[offload]
    fn run(n: usize) -> ((u32, f64, bool), Vec<u32>) {
        let (r, mut y, mut z) = (numbers(n), vec![2; n], vec![0; n]);
        let result = #[target_data(map(to = r), map(tofrom = y), map(alloc = z))]
        {
            mix(n, &r, &mut y, &mut z)
        };
        (result, y)
    }
    runs_on_device(8, || run(77));
}

#[test]
fn every_kind_of_header_gives_the_serial_counters() {
    #[offload]
    fn run() -> (Vec<i64>, u8) {
        let (mut a, mut left) = (vec![1i64; 40], 200u8);
        #[target_data(map(tofrom = a))]
        {
            for k in (-50..71i32).step_by(3).rev() {
                #[target(teams, distribute, parallel_for)]
                for i in 0..a.len() {
                    a[i] = (a[i] * 3 + k as i64) % 1009;
                }
            }
            for k in 200..=255u8 {
                #[target(teams, distribute, parallel_for, nowait)]
                for x in a.iter_mut() {
                    *x = (*x * 5 + k as i64) % 1009;
                }
            }
            while left > 7 {
                left -= 2;
                let (from, to) = (left as usize % 9, 40usize.saturating_sub(left as usize / 8));
                #[target(teams, distribute, parallel_for)]
                for i in from..to.max(from + 1) {
                    a[i] = (a[i] * 7 + 1) % 1009;
                }
            }
        }
        (a, left)
    }
    runs_on_device(16, run);
}

#[test]
fn three_buffers_of_different_lengths_rotate() {
    #[offload]
    fn rotate(steps: usize, a: &mut [u32], b: &mut [u32], c: &mut [u32]) {
        let (mut old, mut now, mut new) = (a, b, c);
        for _ in 0..steps {
            #[target(teams, distribute, parallel_for)]
            for i in 1..new.len() - 3 {
                new[i] = (now[i - 1] + now[i + 1] + 3 * old[i]) % 4093;
            }
            (old, now, new) = (now, new, old);
        }
    }
    #[offload]
    fn run(steps: usize) -> [Vec<u32>; 3] {
        let [mut a, mut b, mut c] = [50, 51, 52].map(numbers);
        #[target_data(map(tofrom = a, b, c))]
        {
            rotate(steps, &mut a, &mut b, &mut c);
        }
        [a, b, c]
    }
    runs_on_device(18, || [60, 61, 62].map(run));
}

#[test]
fn other_code_runs_on_the_host_in_its_turn() {
    #[offload]
    fn run() -> (Vec<u32>, Vec<(usize, u32)>) {
        let (mut a, mut seen, mut step) = (numbers(33), Vec::new(), 1);
        #[target_data(map(tofrom = a))]
        for k in 0..200 {
            #[target(teams, distribute, parallel_for)]
            for i in 0..33 {
                a[i] = (a[i] * 3 + step) % 4093;
            }
            if k % 7 == 3 {
                #[target(teams, distribute, parallel_for)]
                for i in 0..33 {
                    a[i] ^= 5;
                }
            } else if k % 64 == 63 {
                seen.push((k, a[1]));
                a[2] += 1;
                step += 1;
            }
        }
        (a, seen)
    }
    runs_on_device(100, run);
}

#[test]
fn inner_loops_round_regions_run_in_the_same_launch() {
    #[offload]
    fn run(n: usize, stages: i32) -> (Vec<f64>, u32, i32) {
        let mut u = Vec::from_iter(numbers(n * n).into_iter().map(f64::from));
        let (mut sweeps, mut digest) = (0, 0);
        #[target_data(map(tofrom = u))]
        loop {
            let mut change = 0.0f64;
            for colour in 0..2 {
                #[target(teams, distribute, parallel_for, reduction(max: change))]
                for i in 1..n - 1 {
                    for j in 1..n - 1 {
                        if (i + j) % 2 == colour {
                            let at = i * n + j;
                            let mean = 0.25 * (u[at - 1] + u[at + 1] + u[at - n] + u[at + n]);
                            change = change.max((mean - u[at]).abs());
                            u[at] = mean;
                        }
                    }
                }
            }
            for stage in (-1..=stages - sweeps as i32 % 3).rev() {
                for _ in 0..2 {
                    digest = (digest * 3 + stage) % 1009;
                    if digest % 2 == 0 {
                        #[target(teams, distribute, parallel_for)]
                        for j in 0..n {
                            u[j] += digest as f64 / 1024.0;
                        }
                    }
                }
            }
            sweeps += 1;
            if change < 1e-9 || sweeps == 70 {
                break;
            }
        }
        (u, sweeps, digest)
    }
    runs_on_device(120, || [run(9, 2), run(14, 0)]);
}

#[test]
fn inner_loops_that_fill_the_log_or_grow_long_go_on() {
    #[offload]
    fn run([first, growth]: [usize; 2]) -> (Vec<u32>, u32) {
        let (mut a, mut digest) = (numbers(11), 0);
        #[target_data(map(tofrom = a))]
        for k in 0..40 {
            for _ in 0..first + growth * k {
                let mut top = 0;
                #[target(teams, distribute, parallel_for, reduction(max: top))]
                for i in 0..11 {
                    a[i] = (a[i] * 3 + digest) % 4093;
                    top = top.max(a[i]);
                }
                digest = (digest * 5 + top) % 1009;
            }
        }
        (a, digest)
    }
    let log = agrees(|| [[13, 0], [1, 1], [50, 0]].map(run));
    assert_eq!(log.contains(PERSISTENT), is_gpu(), "{log}");
    let is_told = log.contains("an inner loop is long enough to run by itself");
    assert_eq!(is_told, omp_get_num_devices() > 0, "{log}");
}

#[test]
fn assertions_prints_and_records_leave_the_loop_on_the_device() {
    #[offload]
    fn decay(a: &mut [f64], (history, pairs): (&mut [f64], &mut Vec<(usize, f64)>), least: f64) {
        for step in 0..60 {
            let mut top = 0.0f64;
            #[target(teams, distribute, parallel_for, reduction(max: top))]
            for i in 0..a.len() {
                a[i] *= 0.75;
                top = top.max(a[i]);
            }
            assert!(top.is_finite() && top > least, "{top} at step {step}");
            debug_assert_ne!(step, 100);
            history[step] = top.ln();
            pairs.push((2 * step, top));
            eprintln!("<{step} {:.3}>", top.sqrt())
        }
    }
    #[offload]
    fn run((length, least): (usize, f64)) -> impl PartialEq + Debug {
        let mut a = Vec::from_iter(numbers(30).into_iter().map(f64::from));
        let (mut history, mut pairs) = (vec![0.0; length], Vec::new());
        let message = #[target_data(map(tofrom = a))]
        {
            panic_of(|| decay(&mut a, (&mut history, &mut pairs), least))
        };
        (message, a, history, pairs)
    }
    // The second fails its assertion, and the third its store.
    let log = runs_on_device(9, || [(60, 0.0), (60, 0.01), (33, 0.0)].map(run));
    assert_eq!(log.matches("<59 ").count(), 2, "{log}");
}

#[test]
fn the_log_says_what_keeps_a_loop_on_the_host() {
    #[offload]
    fn run() -> (Vec<u32>, u32) {
        macro_rules! assert_ne {
            ($count:expr, $step:expr) => {
                $count += $step
            };
        }
        let (mut a, mut extra, mut table) = (numbers(10), 0, std::collections::VecDeque::from([0]));
        #[target_data(map(tofrom = a))]
        {
            for k in 0..20u32 {
                let ones = k.count_ones();
                #[target(teams, distribute, parallel_for)]
                for i in 0..10 {
                    a[i] += ones;
                }
            }
            for k in 0..20 {
                #[target(teams, distribute, parallel_for)]
                for i in 0..10 {
                    a[i] += a.len() as u32;
                }
                a[3] = k;
            }
            for _ in 0..20 {
                assert_ne!(extra, 2);
                #[target(teams, distribute, parallel_for)]
                for i in 0..10 {
                    a[i] += extra;
                }
            }
            for k in 0..20 {
                table[0] = k;
                #[target(teams, distribute, parallel_for)]
                for i in 0..10 {
                    a[i] += 1;
                }
            }
        }
        (a, table[0])
    }
    let log = agrees(run);
    let lines = include_str!("host_loops.rs").lines();
    let line = 1 + lines.take_while(|own| !own.contains("count_ones")).count();
    let call = format!("because line {line} has a call");
    if omp_get_num_devices() > 0 {
        let others = [
            "hands mapped data to host code",
            "has a macro",
            "is no slice",
        ];
        assert_contains(&log, &[&[&call[..]], &others[..]].concat());
    }
    assert!(!log.contains(PERSISTENT), "{log}");
}

#[test]
fn a_store_in_what_a_region_reads_keeps_the_loop_on_the_host() {
    #[offload]
    fn run() -> Vec<u32> {
        let (mut a, mut gains) = (numbers(10), [0; 2]);
        #[target_data(map(tofrom = a))]
        for k in 0..40 {
            gains[k % 2] = k as u32;
            #[target(teams, distribute, parallel_for)]
            for i in 0..10 {
                a[i] += gains[i % 2];
            }
        }
        a
    }
    stays_on_host("the host changes data that a region uses", run);
}

#[test]
fn a_regions_fault_is_the_serial_one_and_stops_the_loop() {
    #[offload]
    fn walk(next: &[usize], at: &mut [usize], rounds: &mut usize) {
        for round in 0..100 {
            *rounds = round;
            #[target(teams, distribute, parallel_for)]
            for i in 0..at.len() {
                at[i] = next[at[i]];
            }
        }
    }
    #[offload]
    fn run() -> (String, usize) {
        let next = Vec::from_iter((0..90).map(|at| if at == 89 { 1000 } else { at + 1 }));
        let (mut at, mut rounds) = (Vec::from_iter((0..50).map(|i| i % 20)), 0);
        let message = #[target_data(map(to = next, at))]
        {
            panic_of(|| walk(&next, &mut at, &mut rounds)).unwrap()
        };
        (message.lines().next().unwrap().to_owned(), rounds)
    }
    runs_on_device(3, run);
}

#[test]
fn the_hosts_own_panic_comes_after_the_regions_before_it() {
    #[offload]
    fn divide(a: &mut [u32]) {
        for k in 0..100u32 {
            let share = 1000 / k.saturating_sub(100).max(60 - k.min(60));
            #[target(teams, distribute, parallel_for)]
            for i in 0..a.len() {
                a[i] += share;
            }
        }
    }
    #[offload]
    fn run() -> (Option<String>, Vec<u32>) {
        let mut a = numbers(9);
        let message = #[target_data(map(tofrom = a))]
        {
            panic_of(|| divide(&mut a))
        };
        (message, a)
    }
    runs_on_device(2, run);
}

#[test]
fn names_that_are_not_what_they_look_like_keep_their_meaning() {
    #[derive(Clone, Copy, Debug, PartialEq)]
    struct Odd(u32);
    impl std::ops::AddAssign<u32> for Odd {
        fn add_assign(&mut self, other: u32) {
            self.0 += 2 * other;
        }
    }
    mod own {
        pub fn swap(one: &mut u32, other: &mut u32) {
            (*one, *other) = (*other, *one + 1);
        }
    }
    #[offload]
    fn run() -> (Vec<u32>, Odd) {
        let (mut a, mut odd, mut x, mut y) = (numbers(20), Odd(0), 1, 2);
        #[target_data(map(tofrom = a))]
        {
            for _ in 0..40 {
                odd += 1;
                #[target(teams, distribute, parallel_for)]
                for i in 0..20 {
                    a[i] += 1;
                }
            }
            for _ in 0..40 {
                #[target(teams, distribute, parallel_for)]
                for i in 0..20 {
                    a[i] += x;
                }
                own::swap(&mut x, &mut y);
            }
        }
        (a, odd)
    }
    stays_on_host("a value that is no primitive number", run);
}

#[test]
fn a_function_that_a_device_rounds_differently_stays_on_the_host() {
    #[offload]
    fn run() -> Vec<f64> {
        let mut a = vec![0.0; 10];
        #[target_data(map(tofrom = a))]
        for k in 0..40 {
            let source = (k as f64 * 0.37).sin();
            #[target(teams, distribute, parallel_for)]
            for i in 0..10 {
                a[i] += source;
            }
        }
        a
    }
    stays_on_host("might not compute its numbers as the host does", run);
}

#[test]
fn a_resident_value_that_a_region_changes_is_read_anew() {
    #[offload]
    fn run() -> Vec<u32> {
        let (mut a, mut gain) = (numbers(10), [1u32; 2]);
        #[target_data(map(tofrom = a, gain))]
        for _ in 0..40 {
            #[target]
            {
                gain[0] += 1;
            }
            #[target(teams, distribute, parallel_for)]
            for i in 0..10 {
                a[i] += gain[0];
            }
        }
        a
    }
    stays_on_host("takes as a value what another writes", run);
}

#[test]
fn a_field_that_the_host_reads_leaves_no_other_stale() {
    #[derive(Clone, Copy, DeviceCopy)]
    struct State {
        gain: u32,
        cells: [u32; 40],
    }
    #[offload]
    fn run() -> [u32; 40] {
        let mut state = State {
            gain: 3,
            cells: [1; 40],
        };
        #[target_data(map(tofrom = state))]
        {
            for _ in 0..50 {
                #[target(teams, distribute, parallel_for)]
                for i in 0..40 {
                    state.cells[i] += 2;
                }
                if state.gain > 5 {
                    break;
                }
            }
            state.cells
        }
    }
    assert_eq!(run(), [101; 40]);
}

#[test]
fn regions_that_print_or_copy_keep_the_loop_on_the_host() {
    #[offload]
    fn run() -> Vec<u32> {
        let mut a = numbers(10);
        for k in 0..20 {
            #[target(teams, distribute, parallel_for)]
            for i in 0..10 {
                a[i] += k;
            }
        }
        #[target_data(map(tofrom = a))]
        for k in 0..20 {
            #[target(teams, distribute, parallel_for)]
            for i in 0..2 {
                a[i] += 1;
                eprint!("<{k} {i}>");
            }
        }
        a
    }
    let log = printed_by(&[("LIBOMPTARGET_INFO", "16")], || drop(run())).stderr;
    let places = (0..20).map(|k| log.find(&format!("<{k} 1>")));
    assert!(places.clone().all(|own| own.is_some()) && places.is_sorted());
    if is_gpu() {
        assert_contains(
            &log,
            &["because its regions copy data", "because it prints"],
        );
    }
}

#[test]
fn a_loop_of_more_iterations_than_one_launch_takes_goes_on() {
    #[offload]
    fn run(steps: u64) -> (u64, u64) {
        let (mut a, mut digest, mut k) = (vec![1u64; 5], 0u64, 0);
        #[target_data(map(to = a))]
        loop {
            let mut all = 0;
            #[target(teams, distribute, parallel_for, reduction(^: all))]
            for i in 0..5 {
                a[i] = (a[i] * 31 + k + i as u64) % 65521;
                all ^= a[i];
            }
            digest = (digest * 7 + all) % 1_000_003;
            k += 1;
            if k == steps {
                break;
            }
        }
        (digest, k)
    }
    let steps = if is_gpu() { by_speed(9000, 4200) } else { 50 };
    runs_on_device(26, || run(steps));
}

#[test]
fn a_time_loop_inside_a_region_has_the_serial_result() {
    #[offload]
    fn run(n: usize) -> (Vec<u32>, u32) {
        let (mut x, mut y, mut last) = (numbers(n), numbers(n), 0);
        #[target]
        for _ in 0..9 {
            let mut top = 0;
            #[omp(parallel_for, reduction(max: top))]
            for i in 1..n - 1 {
                y[i] = (x[i - 1] + x[i + 1] + last) % 100_003;
                top = top.max(y[i] ^ i as u32);
            }
            y[0] = top % 7;
            last = top;
            #[omp(parallel_for)]
            for i in 1..n - 1 {
                x[i] = (y[i - 1] + y[i + 1]) % 100_003;
            }
        }
        #[target(teams)]
        for _ in 0..9 {
            #[omp(distribute, parallel_for)]
            for i in 1..n - 1 {
                y[i] = x[i - 1] ^ x[i + 1];
            }
            #[omp(distribute, parallel_for)]
            for i in 1..n - 1 {
                x[i] = y[i - 1] ^ (y[i + 1] >> 1);
            }
        }
        (x, last)
    }
    let has_grid = omp_offload::devices()
        .iter()
        .any(|own| own.plugin == "CUDA");
    let log = agrees(|| run(if is_checked() { 50 } else { 200_001 }));
    let wanted = if has_grid { 2 } else { 0 };
    assert_eq!(log.matches(PERSISTENT).count(), wanted, "{log}");
}

/// The docs promise the same bits on every run, and a device adds in another order in one launch.
#[test]
fn a_run_has_the_same_bits_whatever_ran_before() {
    #[offload]
    fn shrink(n: usize, steps: usize, is_resident: bool) -> Vec<f32> {
        let mut x = Vec::from_iter(numbers(n).iter().map(|own| 1.0 / (1 + own) as f32));
        #[target_data(map(tofrom = x), if(is_resident))]
        for _ in 0..steps {
            let mut sum = 0.0f32;
            #[target(teams, distribute, parallel_for, reduction(+: sum))]
            for i in 0..n {
                sum += x[i];
            }
            #[target(teams, distribute, parallel_for)]
            for i in 0..n {
                x[i] = x[i] / sum + 0.1;
            }
        }
        x
    }
    let n = by_speed(3000, 70);
    let first = shrink(n, 20, true);
    shrink(n, 60, false);
    assert_eq!(shrink(n, 20, true), first);
}
