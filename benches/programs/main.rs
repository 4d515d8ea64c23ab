//! Checks whole programs, and on a GPU times them beside an expert's version of each.
//!
//! `cargo bench --bench programs [-- SUITE | WORKLOAD...]` runs them. `docs/benchmarks.md` has the
//! options and the method.

mod experts;
mod miniapps;
mod options;
mod origin;
mod polybench;
mod ported;
mod process;
// Only the report reads records back.
#[allow(dead_code)]
#[path = "../loops/record.rs"]
mod record;
mod runner;
mod suite;
mod support;

use std::process::ExitCode;

use options::Options;
use runner::Runner;
use suite::Suite;
use support::Workload;

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

const SUITES: [(Suite, &[&[Workload]]); 3] = [
    (suite::MINIAPPS, miniapps::WORKLOADS),
    (suite::POLYBENCH, polybench::WORKLOADS),
    (suite::PORTED, ported::WORKLOADS),
];

fn main() -> ExitCode {
    let Err(error) = run() else {
        return ExitCode::SUCCESS;
    };
    eprintln!("programs: {error}");
    ExitCode::FAILURE
}

fn run() -> Result<()> {
    let options = Options::parse()?;
    if let Some(name) = &options.child {
        support::set_large(options.is_large == Some(true));
        println!("{}", find(name)?.2());
        return Ok(());
    }
    for name in &options.names {
        if SUITES.iter().all(|(suite, _)| suite.name != name) {
            find(name)?;
        }
    }
    let wants = |name: &str| options.names.is_empty() || options.names.iter().any(|n| n == name);
    let mut runner = Runner::new(&options);
    for (suite, files) in SUITES {
        let all = files.concat();
        let chosen = Vec::from_iter(all.iter().filter(|own| wants(suite.name) || wants(own.0)));
        runner.suite(&suite, &chosen, chosen.len() == all.len())?;
    }
    runner.finish()
}

fn find(name: &str) -> Result<Workload> {
    let all = SUITES.map(|(_, files)| files.concat()).concat();
    let found = all.iter().find(|workload| workload.0 == name).copied();
    found.ok_or_else(|| {
        let suites = SUITES.map(|(suite, _)| suite.name).join(" ");
        let workloads = Vec::from_iter(all.iter().map(|workload| workload.0)).join(" ");
        format!("nothing is named {name}\nsuites: {suites}\nworkloads: {workloads}").into()
    })
}
