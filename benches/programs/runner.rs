//! Runs a suite's workloads and then their peers, and prints how they compare.

use std::collections::HashMap;
use std::process::Command;
use std::time::Duration;

use omp_offload::DeviceInfo;

use crate::experts::{self, Peer};
use crate::options::Options;
use crate::record::{Program, Record};
use crate::suite::{Suite, geometric_mean, rate};
use crate::support::{NO_GOAL, Workload};
use crate::{Result, origin, process};

pub struct Runner {
    plugin: &'static str,
    machine: String,
    is_large: bool,
    has_peers: bool,
    limit: Duration,
    passed: usize,
    failed: Vec<String>,
    /// Printed last, where no child's output comes between its lines.
    summary: String,
}

impl Runner {
    pub fn new(options: &Options) -> Self {
        let device = omp_offload::devices()
            .get(omp_offload::omp_get_default_device())
            .cloned();
        let is_gpu = |device: &DeviceInfo| device.is_gpu && device.compute_units >= 8;
        let has_gpu = device.as_ref().is_some_and(is_gpu);
        let is_large = options.is_large.unwrap_or(has_gpu);
        let (plugin, machine) = device.map_or(("HOST", "the host".into()), |device| {
            (device.plugin, device.name)
        });
        let task = match (is_large, options.skips_peers) {
            (true, false) => "Timing the large sizes",
            (true, true) => "Timing the large sizes, without peers,",
            (false, _) if options.is_large.is_none() => "No GPU: only checking the small sizes",
            (false, _) => "Only checking the small sizes",
        };
        println!("{task} on {machine} ({plugin}).");
        let seconds = if is_large && has_gpu { 30 } else { 300 };
        Self {
            plugin,
            machine,
            is_large,
            has_peers: is_large && !options.skips_peers,
            limit: options.limit.unwrap_or(Duration::from_secs(seconds)),
            passed: 0,
            failed: Vec::new(),
            summary: String::new(),
        }
    }

    /// `is_whole` says that these are all of the suite's workloads.
    pub fn suite(&mut self, suite: &Suite, workloads: &[&Workload], is_whole: bool) -> Result<()> {
        let mut timed = Vec::new();
        for &workload in workloads {
            timed.extend(self.ours(workload.0)?.map(|rate| (workload, rate)));
        }
        let names = Vec::from_iter(timed.iter().map(|(workload, _)| workload.0));
        if !self.has_peers || names.is_empty() {
            return Ok(());
        }
        let Some(peers) = experts::time(suite.name, &names, self.limit)? else {
            self.has_peers = false;
            self.summary +=
                "No peers were timed: they need python3 with torch and CuPy, and an NVIDIA GPU.\n";
            return Ok(());
        };
        let records = self.compare(suite, &timed, peers);
        if records.len() < 2 {
            return Ok(());
        }
        let (mean, count) = (geometric_mean(records.iter()), records.len());
        let verdict = match is_whole && count == workloads.len() {
            true => verdict(mean, suite.least),
            false => " (only part of the suite)".into(),
        };
        let title = suite.title;
        self.summary += &format!("{title}: the geometric mean of {count} is {mean:.3}{verdict}\n");
        Ok(())
    }

    /// Runs a second, or `None` if it failed.
    fn ours(&mut self, name: &str) -> Result<Option<f64>> {
        let mut child = Command::new(std::env::current_exe()?);
        child.arg(format!("--child={name}"));
        child.arg(if self.is_large { "--large" } else { "--small" });
        let outcome = process::run(&mut child, self.limit)?;
        let seconds = outcome.lines.last().and_then(|line| line.parse().ok());
        let rate_of_run = match (outcome.failure(), seconds) {
            (None, Some(seconds)) => f64::recip(seconds),
            (failure, _) => {
                let failure = failure.unwrap_or("it printed no time".into());
                println!("{name:<18} FAILED: {failure}");
                self.failed.push(name.into());
                return Ok(None);
            }
        };
        match self.is_large {
            true => println!("{name:<18} {:>8} runs/s", rate(rate_of_run)),
            false => println!("{name:<18} ok"),
        }
        self.passed += 1;
        Ok(Some(rate_of_run))
    }

    fn compare(
        &mut self,
        suite: &Suite,
        timed: &[(&Workload, f64)],
        mut peers: HashMap<String, Peer>,
    ) -> Vec<Record> {
        let (commit, mut records) = (origin::commit(), Vec::new());
        for &(&(name, least, _), ours) in timed {
            let Some(peer) = peers.remove(name) else {
                self.failed.push(format!("the peer of {name}"));
                continue;
            };
            let ratio = ours / peer.rate;
            self.summary += &format!(
                "{name:<18} {:>8} against {:>8} runs/s  {ratio:.3}{}\n",
                rate(ours),
                rate(peer.rate),
                verdict(ratio, least)
            );
            let record = Record {
                name: name.into(),
                size: suite.name.into(),
                runner: self.plugin.into(),
                machine: self.machine.clone(),
                figure: ours,
                unit: "runs/s".into(),
                peer: peer.description,
                ratio,
                least,
                program: Some(Program {
                    peer_figure: peer.rate,
                    commit: commit.clone(),
                }),
            };
            println!("{record}");
            records.push(record);
        }
        records
    }

    pub fn finish(self) -> Result<()> {
        let (summary, passed, failed) = (self.summary, self.passed, self.failed);
        println!("{summary}{passed} passed, {} failed", failed.len());
        match failed.is_empty() {
            true => Ok(()),
            false => Err(format!("failed: {}", failed.join(", ")).into()),
        }
    }
}

fn verdict(ratio: f64, least: f64) -> String {
    match least {
        NO_GOAL => String::new(),
        _ if ratio < least => format!(", SHORT of its goal of {least:.2}"),
        _ => format!(", which meets its goal of {least:.2}"),
    }
}
