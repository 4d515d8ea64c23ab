//! What a region costs besides its kernel: the launch, and the copies. The host's clock times both.

use omp_offload::prelude::*;

use crate::cuda::Cuda;
use crate::frame::{Bench, Result, Row, Work, check, wall_time};

#[offload]
fn increment(x: &mut [f32]) {
    #[target(teams, distribute, parallel_for, map(tofrom = x))]
    for i in 0..x.len() {
        x[i] += 1.0;
    }
}

pub fn run(bench: &mut Bench) -> Result<()> {
    let Some(cuda) = bench.cuda.clone() else {
        return Ok(());
    };
    tiny_region(bench, cuda.clone())?;
    round_trip(bench, cuda)
}

#[offload]
fn tiny_region(bench: &mut Bench, cuda: Cuda) -> Result<()> {
    let row = Row {
        name: "tiny region, launch and wait".into(),
        size: "256".into(),
        work: Work::Call,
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
