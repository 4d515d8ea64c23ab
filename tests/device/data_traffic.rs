//! What coherence copies: nothing for a program that asks for its own updates.

use std::mem;

use omp_offload::prelude::*;
use omp_offload::profile::{self, Activity};

use crate::data_support::*;
use crate::process::{assert_contains, printed_by};

const N: usize = 64;

/// Checks how many elements have gone to the host and to the device since the last call, and that
/// clauses asked for all of them.
#[track_caller]
fn assert_moved(elements: [usize; 2]) {
    let rows = profile::rows();
    let bytes = |activity| {
        let own = rows.iter().filter(|row| row.activity == activity);
        own.map(|row| row.bytes as usize).sum::<usize>()
    };
    assert_eq!(bytes(Activity::Coherence), 0, "{rows:#?}");
    let moved = [Activity::DataRead, Activity::DataWrite].map(bytes);
    assert_eq!(moved, by_memory(elements.map(|count| 4 * count), [0; 2]));
    profile::reset();
}

/// Runs `body` in a process of its own, so that the profiler sees no other test.
fn profiled(body: impl FnOnce()) {
    printed_by(&[], || {
        profile::enable();
        body();
    });
}

macro_rules! kernel {
    ($name:ident, $bits:literal) => {
        #[offload]
        fn $name(old: &[i32], new: &mut [i32]) {
            #[target(teams, distribute, parallel_for)]
            for (new, &old) in new.iter_mut().zip(old) {
                *new = old | $bits;
            }
        }
    };
}

kernel!(make_odd, 1);

fn wrapper(old: &[i32], new: &mut [i32]) {
    assert_eq!(old.len(), new.len());
    for (number, part) in new.chunks_mut(N / 2).enumerate() {
        make_odd(&old[number * N / 2..][..N / 2], part);
    }
}

fn repeat(times: usize, kernel: fn(&[i32], &mut [i32]), old: &[i32], new: &mut [i32]) {
    if times > 0 {
        kernel(old, new);
        repeat(times - 1, kernel, old, new);
    }
}

fn exchange_halos(u: &mut [i32]) {
    for (edge, halo) in [(2, N - 2), (N - 4, 0)] {
        target_update!(from = u[edge..edge + 2]);
        let sent = u[edge..edge + 2].to_vec();
        u[halo..halo + 2].copy_from_slice(&sent);
        target_update!(to = u[halo..halo + 2]);
    }
}

fn step_and_checkpoint(old: &[i32], new: &mut [i32], step: usize) -> Option<i32> {
    wrapper(old, new);
    if step == 2 {
        target_update!(from = new);
        return Some(new.iter().sum());
    }
    None
}

#[test]
#[offload]
fn a_block_with_its_own_updates_moves_only_those() {
    profiled(|| {
        let (mut old, mut new) = (Vec::from_iter(0..N as i32), vec![0; N]);
        #[target_data(map(tofrom = old), map(from = new))]
        {
            assert_moved([0, N]);
            for step in 0..3 {
                wrapper(&old, &mut new);
                repeat(2, wrapper, &old, &mut new);
                mem::swap(&mut old, &mut new);
                assert_moved([0, 0]);

                exchange_halos(&mut old);
                assert_moved([4, 4]);

                let sum = step_and_checkpoint(&old, &mut new, step);
                assert_moved([sum.map_or(0, |_| N), 0]);

                make_odd(&old, &mut new);
                target_update!(from = new[..2]);
                for i in 0..2 {
                    new[N - 1 - i] = new[i];
                }
                target_update!(to = new[N - 2..]);
                assert!(step > 0 && new[0] < 0 || new[1] > 0);
                assert_moved([2, 2]);

                make_odd(&old, &mut new);
                new.fill(3);
                target_update!(to = new);
                make_odd(&new, &mut old);
                assert_moved([0, N]);
            }
        }
        assert_eq!([old, new], [[3; N]; 2]);
    });
}

const HALO: usize = 2;

struct Grid {
    nx: usize,
    ny: usize,
}

impl Grid {
    fn at(&self, i: usize, j: usize) -> usize {
        j * self.nx + i
    }

    fn wrap_rows(&self, u: &mut [i32]) {
        let (nx, top) = (self.nx, (self.ny - 1) * self.nx);
        target_update!(from = u[nx..2 * nx], u[top - self.nx..top]);
        for i in 0..self.nx {
            u[i] = u[(self.ny - 2) * self.nx + i];
            u[self.at(i, self.ny - 1)] = u[nx + i];
        }
        target_update!(to = u[..self.nx], u[top..]);
    }
}

fn wrap_columns(u: &mut [i32], nx: usize, ny: usize) {
    for j in 0..ny {
        target_update!(from = u[j * nx + 1..=j * nx + 1]);
    }
    for j in 0..ny {
        u[j * nx + nx - 1] = u[j * nx + 1];
        target_update!(to = u[(j + 1) * nx - 1..(j + 1) * nx]);
    }
}

fn fetch(u: &mut [i32], start: usize) {
    target_update!(from = u[start..start + HALO]);
}

fn wrap_ends(u: &mut [i32], side: usize) -> i32 {
    let n = u.len();
    fetch(u, HALO);
    fetch(u, n - 2 * HALO);
    u.copy_within(HALO..2 * HALO, n - HALO);
    let far = u[n - 2 * HALO..][..HALO].to_vec();
    for (k, value) in far.into_iter().enumerate() {
        u[k] = value;
    }
    target_update!(to = u[..HALO], u[n - HALO..]);
    u[HALO + side]
}

#[allow(clippy::needless_range_loop)]
fn probe_ends(u: &mut [i32], side: usize) -> i32 {
    let (n, mut sum) = (u.len(), 0);
    target_update!(from = u[..2], u[n - 1..]);
    for i in 0..n {
        if i == 0 || i == n - 1 {
            sum += u[i];
        }
    }
    sum + u[side]
}

fn pack(from: &[i32], buffer: &mut [i32]) {
    (buffer.iter_mut().zip(from)).for_each(|(to, from)| *to = *from);
}

fn probe_second_row(u: &mut [i32], nx: usize) -> i32 {
    target_update!(from = u[nx..2 * nx]);
    let mut row = vec![0; nx];
    pack(&u[nx..], &mut row);
    let mut sum =
        row[0] + u.iter().skip(nx).take(nx).sum::<i32>() + u[nx..].iter().take(nx).sum::<i32>();
    for (j, row) in u.chunks(nx).enumerate() {
        if j == 1 {
            sum += row[0];
        }
    }
    for row in u.chunks(nx).skip(1).take(1) {
        sum += row[0];
    }
    sum + u.chunks(nx).nth(1).unwrap()[0] + u.split_at(nx).1.first().unwrap()
}

#[test]
#[offload]
fn sections_may_be_spelt_in_other_ways_than_their_uses() {
    profiled(|| {
        let (grid, mut u) = (Grid { nx: 8, ny: 8 }, vec![0; N]);
        #[target_data(map(tofrom = u))]
        {
            add(&mut u, 1);
            profile::reset();
            grid.wrap_rows(&mut u);
            add(&mut u, 1);
            assert_moved([16, 16]);
            wrap_columns(&mut u, 8, 8);
            add(&mut u, 1);
            assert_moved([8, 8]);
            assert_eq!(wrap_ends(&mut u, 1), 3);
            add(&mut u, 1);
            assert_moved([4, 4]);
            assert_eq!(probe_ends(&mut u, 1), 12);
            assert_moved([3, 0]);
            assert_eq!(probe_second_row(&mut u, 8), 21 * 4);
            assert_moved([8, 0]);
        }
    });
}

struct Solver {
    old: Mapped<i32>,
    new: Mapped<i32>,
    steps: usize,
}

impl Solver {
    fn new() -> Self {
        let (old, new) = (Mapped::from(vec![2; N]), Mapped::from(vec![0; N]));
        target_enter_data!(map(to = old), map(alloc = new));
        Self { old, new, steps: 0 }
    }

    fn grids(&mut self) -> (&[i32], &mut [i32]) {
        (&self.old, self.new.as_mut())
    }

    fn sweep(&mut self) {
        let (old, new) = self.grids();
        wrapper(old, new);
        make_odd(&self.new[..self.old.len()], &mut self.old[..]);
        self.sweep_in_place();
        mem::swap(&mut self.old, &mut self.new);
        self.steps += 1;
    }

    #[offload]
    fn sweep_in_place(&mut self) {
        #[target(teams, distribute, parallel_for)]
        for i in 0..self.old.len() {
            self.new[i] = self.old[i] | (self.old.len() / 16) as i32;
        }
    }

    fn probe(&mut self) -> i32 {
        self.old[0] = 1;
        self.old[1..3].copy_from_slice(&[2, 3]);
        target_update!(to = self.old[..3]);
        target_update!(from = self.old[5..6]);
        self.old[5]
    }
}

#[test]
fn methods_on_mapped_fields_move_only_their_updates() {
    profiled(|| {
        let mut solver = Solver::new();
        assert_moved([0, N]);
        for _ in 0..3 {
            solver.sweep();
            assert_moved([0, 0]);
            exchange_halos(&mut solver.old);
            assert_moved([4, 4]);
            solver.sweep();
            assert_eq!(solver.probe(), 7);
            assert_moved([1, 3]);
        }
        assert_eq!(solver.steps, 6);
    });
}

#[test]
#[offload]
fn each_copy_that_no_clause_asked_for_is_shown_with_its_line() {
    let environment = [
        ("LIBOMPTARGET_INFO", "32"),
        ("LIBOMPTARGET_PLUGIN_PROFILE", "T"),
    ];
    let read = format!("{}:{}:", file!(), line!() + 6);
    let printed = printed_by(&environment, || {
        let mut a = vec![0; N];
        #[target_data(map(tofrom = a))]
        {
            add(&mut a, 1);
            a[3] += 1;
            add(&mut a, 1);
        }
        assert_eq!(a[2..4], [2, 3]);
    });
    let parts = [
        &format!("from device to host, Size=4, Name=`a[3..4]`, for coherence at {read}"),
        "from host to device, Size=4, Name=`a`, for coherence at ",
        &format!("Coherence 0               : `a` from device to host at {read}"),
    ];
    assert_contains(
        &printed.stderr,
        by_memory(&parts[..], &["nothing ran on a device"]),
    );
}
