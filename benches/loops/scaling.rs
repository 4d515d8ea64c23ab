//! What ten times the data costs: a Jacobi sweep with its copies, beside the same at a tenth.

use std::time::Duration;

use crate::frame::{Bench, Result, Row, Work, wall_time};
use crate::kernels::jacobi;
use crate::record::Record;

const NAME: &str = "Jacobi with copies, ten times the size";
/// The second has ten times as many cells.
const SIDES: [usize; 2] = [4096, 12_952];

struct Grids {
    n: usize,
    u: Vec<f32>,
    next: Vec<f32>,
}

impl Grids {
    fn new(n: usize) -> Self {
        // A sweep leaves a slope as it is.
        let u = Vec::from_iter((0..n * n).map(|at| (at / n + at % n) as f32));
        let next = vec![-1.0; n * n];
        Self { n, u, next }
    }

    fn sweep(&mut self) -> Duration {
        wall_time(|| jacobi(self.n, &self.u, &mut self.next))
    }

    fn bytes(&self) -> usize {
        2 * size_of_val(&self.u[..])
    }

    fn is_right(&self) -> bool {
        let inside = |i: usize| i * self.n + 1..(i + 1) * self.n - 1;
        (1..self.n - 1).all(|i| self.u[inside(i)] == self.next[inside(i)])
    }
}

/// The most memory that the process has had so far, less the grids', in MiB.
fn spare_memory(data_bytes: usize) -> Result<f64> {
    let status = std::fs::read_to_string("/proc/self/status")?;
    let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:"));
    let kib: usize = (peak.ok_or("the system does not tell the peak memory")?)
        .trim_end_matches("kB")
        .trim()
        .parse()?;
    Ok((kib - (data_bytes >> 10)) as f64 / 1024.0)
}

/// It must come before any other row, whose memory would count.
pub fn run(bench: &mut Bench) -> Result<()> {
    // A CPU device's memory is the host's.
    let is_apart = bench.device.as_ref().is_none_or(|device| device.is_gpu);
    if !bench.wants(NAME) || !is_apart || !cfg!(target_os = "linux") {
        return Ok(());
    }
    let mut small = Grids::new(SIDES[0]);
    small.sweep();
    let before = spare_memory(small.bytes())?;
    let mut large = Grids::new(SIDES[1]);
    let growth = large.bytes() as f64 / small.bytes() as f64;
    let row = Row {
        name: NAME.into(),
        size: format!("{}²", large.n),
        work: Work::Bytes(large.bytes()),
        peer: "a tenth of the size",
        least: 0.8,
    };
    let time = bench.measure(row, || large.sweep(), || Ok(small.sweep().mul_f64(growth)))?;
    if !(small.is_right() && large.is_right()) {
        return Err(format!("{NAME}: the sweep is wrong").into());
    }
    let after = spare_memory(small.bytes() + large.bytes())?;
    bench.accept(&time);
    bench.accept(&Record {
        name: "the same, host memory besides the data".into(),
        figure: after,
        unit: "MiB".into(),
        ratio: before / after,
        ..time
    });
    Ok(())
}
