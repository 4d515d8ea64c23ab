//! What a region costs besides its own work: the launch, the copies, and the check for races. The host's
//! clock times them.

use std::time::Duration;

use omp_offload::prelude::*;

use crate::cuda::Cuda;
use crate::frame::{Bench, NO_GOAL, Result, Row, Work, check, wall_time};

#[offload]
fn increment(x: &mut [f32]) {
    #[target(teams, distribute, parallel_for, map(tofrom = x))]
    for i in 0..x.len() {
        x[i] += 1.0;
    }
}

pub fn run(bench: &mut Bench) -> Result<()> {
    if let Some(cuda) = bench.cuda.clone() {
        tiny_region(bench, cuda.clone())?;
        round_trip(bench, cuda)?;
    }
    let Some(device) = &bench.device else {
        return Ok(());
    };
    let (bits, least) = if device.is_gpu {
        (26, 1.0)
    } else {
        (22, NO_GOAL)
    };
    chain(bench, least)?;
    let mut places = Vec::from_iter(0..1_u32 << bits);
    checked_scatter(bench, "in order", &places)?;
    fastrand::Rng::with_seed(1).shuffle(&mut places);
    checked_scatter(bench, "at random", &places)
}

#[offload]
fn checked_scatter(bench: &mut Bench, order: &str, places: &[u32]) -> Result<()> {
    let n = places.len();
    let row = Row {
        name: format!("scatter {order}, checked for races"),
        size: format!("2^{}", n.ilog2()),
        work: Work::Bytes(2 * size_of_val(places)),
        peer: "the loop with `independent`",
        least: 0.33,
    };
    if !bench.wants(&row.name) {
        return Ok(());
    }
    let (mut checked, mut trusted, mut wanted) = (vec![0; n], vec![0; n], vec![0; n]);
    let record = #[target_data(map(close, to = places), map(close, from = checked, trusted))]
    {
        let ours = || wall_time(|| invert(places, &mut checked));
        let peer = || Ok(wall_time(|| invert_unchecked(places, &mut trusted)));
        bench.measure(row, ours, peer)?
    };
    (0..n).for_each(|i| wanted[places[i] as usize] = i as u32);
    check(&record.name, &checked, &wanted, 0.0)?;
    bench.accept(&record);
    Ok(())
}

#[offload]
fn invert(places: &[u32], out: &mut [u32]) {
    #[target(teams, distribute, parallel_for)]
    for i in 0..places.len() {
        out[places[i] as usize] = i as u32;
    }
}

#[offload]
fn invert_unchecked(places: &[u32], out: &mut [u32]) {
    #[target(teams, distribute, parallel_for, independent(out))]
    for i in 0..places.len() {
        out[places[i] as usize] = i as u32;
    }
}

#[offload]
fn tiny_region(bench: &mut Bench, cuda: Cuda) -> Result<()> {
    let row = Row {
        name: "tiny region, launch and wait".into(),
        size: "256".into(),
        work: Work::Regions(1),
        peer: "raw driver launch",
        least: 0.8,
    };
    if !bench.wants(&row.name) {
        return Ok(());
    }
    let (mut x, mut calls) = (vec![0.0; 256], 0.0);
    let record = #[target_data(map(tofrom = x))]
    {
        let ours = || {
            calls += 1.0;
            wall_time(|| increment(&mut x))
        };
        bench.measure(row, ours, cuda.launch_and_wait(256)?)?
    };
    check(&record.name, &x, &[calls; 256], 0.0)?;
    bench.accept(&record);
    Ok(())
}

#[offload]
fn advance(from: &[u32], to: &mut [u32]) {
    #[target(teams, distribute, parallel_for, nowait)]
    for i in 0..to.len() {
        to[i] = from[i] + 1;
    }
}

#[offload]
fn reverse(from: &[u32], to: &mut [u32]) {
    let n = to.len();
    #[target(teams, distribute, parallel_for, nowait)]
    for i in 0..n {
        to[i] = from[n - 1 - i];
    }
}

/// Each region reads what the last one wrote. The goal is a time, which stands in the peer's place.
#[offload]
fn chain(bench: &mut Bench, least: f64) -> Result<()> {
    const REGIONS: u32 = 2000;
    const ALLOWED: Duration = Duration::from_micros(3);
    let row = Row {
        name: "small `nowait` region in a chain of calls".into(),
        size: format!("{REGIONS} of 256"),
        work: Work::Regions(REGIONS),
        peer: "a limit of 3 µs",
        least,
    };
    if !bench.wants(&row.name) {
        return Ok(());
    }
    let (mut x, mut y, mut steps) = (Vec::from_iter(0..256), vec![0; 256], 0);
    let record = #[target_data(map(tofrom = x), map(alloc = y))]
    {
        let ours = || {
            steps += REGIONS / 2;
            wall_time(|| {
                for _ in 0..REGIONS / 2 {
                    advance(&x, &mut y);
                    reverse(&y, &mut x);
                }
                taskwait!();
            })
        };
        bench.measure(row, ours, || Ok(ALLOWED * REGIONS))?
    };
    // An even number of reversals leaves the order as it was.
    check(&record.name, &x, &Vec::from_iter(steps..steps + 256), 0.0)?;
    bench.accept(&record);
    Ok(())
}

fn round_trip(bench: &mut Bench, cuda: Cuda) -> Result<()> {
    const BYTES: usize = 256 << 20;
    let row = Row {
        name: "map(tofrom) of a Vec".into(),
        size: "256 MiB".into(),
        work: Work::Bytes(2 * BYTES),
        peer: "pinned copies",
        least: 0.7,
    };
    if !bench.wants(&row.name) {
        return Ok(());
    }
    let after = |calls: usize| -> Vec<f32> {
        let element = |at: usize| (at % 1021 + calls) as f32;
        (0..BYTES / 4).map(element).collect()
    };
    let (mut x, mut calls) = (after(0), 0);
    let ours = || {
        calls += 1;
        wall_time(|| increment(&mut x))
    };
    let record = bench.measure(row, ours, cuda.pinned_round_trip(BYTES)?)?;
    check(&record.name, &x, &after(calls), 0.0)?;
    bench.accept(&record);
    Ok(())
}
