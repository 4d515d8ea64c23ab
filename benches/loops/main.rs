//! Times plain loops beside their peers, on the device that the environment selects, or on the host.
//!
//! - `cargo bench --bench loops [-- WORD...]` runs the rows whose names have one of the words.
//! - `cargo bench --bench loops -- report [LOG...]` puts the results in those logs into the docs.
//!   It takes the logs of `benches/programs` too.
//!
//! `docs/benchmarks.md` has the method.

mod applications;
mod chart;
mod cuda;
mod frame;
mod host;
mod kernels;
mod overheads;
mod products;
mod programs;
mod record;
mod report;
mod scaling;
mod serial;
mod streams;
#[path = "../programs/suite.rs"]
mod suite;
mod variations;

use frame::{Bench, Result};

fn main() -> Result<()> {
    let is_flag = |word: &String| word.starts_with("--");
    let words: Vec<String> = std::env::args().skip(1).filter(|w| !is_flag(w)).collect();
    if words.first().is_some_and(|word| word == "report") {
        return report::write(&words[1..]);
    }
    let mut bench = Bench::new(words)?;
    // These go first: the others turn the profiler on, which slows launches and copies.
    scaling::run(&mut bench)?;
    overheads::run(&mut bench)?;
    streams::run(&mut bench)?;
    products::run(&mut bench)?;
    bench.finish()
}
