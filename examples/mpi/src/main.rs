//! Jacobi's method on a grid whose rows are shared among MPI ranks. Each rank keeps its rows on a
//! device, and only the two at its edges travel in each step. Rank 0 checks the answer.

use std::mem::swap;
use std::ops::Range;

use mpi::collective::SystemOperation;
use mpi::point_to_point::send_receive_into;
use mpi::topology::SimpleCommunicator;
use mpi::traits::*;
use omp_offload::prelude::*;

/// The grid's side, with its fixed boundary.
const N: usize = 66;
const TOLERANCE: f32 = 1e-3;

/// These rows as they start: the boundary is warm at the top and on the left, and the rest is cold.
fn initial(rows: Range<usize>) -> Vec<f32> {
    Vec::from_iter((rows.start * N..rows.end * N).map(|at| f32::from(at < N || at % N == 0)))
}

/// The inner rows that a rank computes.
fn rows_of(rank: i32, ranks: i32) -> Range<usize> {
    let first = |rank: i32| 1 + (N - 2) * rank as usize / ranks as usize;
    first(rank)..first(rank + 1)
}

/// One sweep over all but the edges. It gives the largest change.
#[offload]
fn sweep(old: &[f32], new: &mut [f32]) -> f32 {
    let mut change = 0.0f32;
    #[target(teams, distribute, parallel_for, collapse(2), reduction(max: change), fp_model(precise))]
    for i in 1..old.len() / N - 1 {
        for j in 1..N - 1 {
            let at = i * N + j;
            new[at] = 0.25 * (old[at - N] + old[at - 1] + old[at + 1] + old[at + N]);
            change = change.max((new[at] - old[at]).abs());
        }
    }
    change
}

/// The first and the last row of `u` are copies of the neighbours' rows, or else the boundary.
fn exchange_halos(world: &SimpleCommunicator, u: &mut [f32]) {
    let (rank, last) = (world.rank(), u.len() - N);
    for (neighbour, edge, halo) in [(rank - 1, N, 0), (rank + 1, last - N, last)] {
        if (0..world.size()).contains(&neighbour) {
            let neighbour = world.process_at_rank(neighbour);
            target_update!(from = u[edge..edge + N]);
            let sent = u[edge..edge + N].to_vec();
            send_receive_into(&sent[..], &neighbour, &mut u[halo..halo + N], &neighbour);
            target_update!(to = u[halo..halo + N]);
        }
    }
}

/// This rank's rows, between their halos, and the number of steps.
#[offload]
fn solve(world: &SimpleCommunicator) -> (Vec<f32>, usize) {
    let rows = rows_of(world.rank(), world.size());
    let mut old = initial(rows.start - 1..rows.end + 1);
    let mut new = old.clone();
    let (mut steps, mut change) = (0, f32::INFINITY);
    #[target_data(map(tofrom = old, new))]
    while change > TOLERANCE {
        let own_change = sweep(&old, &mut new);
        swap(&mut old, &mut new);
        exchange_halos(world, &mut old);
        world.all_reduce_into(&own_change, &mut change, SystemOperation::max());
        steps += 1;
    }
    (old, steps)
}

fn solve_serially() -> (Vec<f32>, usize) {
    let (mut old, mut new) = (initial(0..N), initial(0..N));
    let mut steps = 0;
    while steps == 0 || old.iter().zip(&new).any(|(a, b)| (a - b).abs() > TOLERANCE) {
        for at in (1..N - 1).flat_map(|i| i * N + 1..(i + 1) * N - 1) {
            new[at] = 0.25 * (old[at - N] + old[at - 1] + old[at + 1] + old[at + N]);
        }
        swap(&mut old, &mut new);
        steps += 1;
    }
    (old, steps)
}

fn main() {
    let (universe, _) =
        mpi::initialize_with_threading(mpi::Threading::Funneled).expect("MPI starts once");
    let world = universe.world();
    let (rank, ranks) = (world.rank(), world.size());
    assert!(ranks as usize <= N - 2, "each rank needs a row");

    // The ranks of one machine take its devices in turn. With no device, 0 is the host's number.
    let local_rank = world.split_shared(rank).rank() as usize;
    let device = local_rank % omp_get_num_devices().max(1);
    omp_set_default_device(device);
    match omp_offload::devices().get(device) {
        Some(found) => println!("rank {rank} is on device {device}: {found}"),
        None => println!("rank {rank} is on the host"),
    }

    let (u, steps) = solve(&world);
    let own_rows = &u[N..u.len() - N];
    if rank != 0 {
        return world.process_at_rank(0).send(own_rows);
    }
    let others = (1..ranks).flat_map(|other| world.process_at_rank(other).receive_vec().0);
    let gathered: Vec<f32> = own_rows.iter().copied().chain(others).collect();
    let (serial, serial_steps) = solve_serially();
    assert_eq!(steps, serial_steps);
    assert!(gathered == serial[N..(N - 1) * N]);
    println!("{steps} steps on {ranks} ranks equal the serial run bit for bit: PASSED");
}
