//! Times the peers, which are the Python package `peers`.

use std::collections::HashMap;
use std::io::ErrorKind;
use std::process::Command;
use std::time::Duration;

use crate::{Result, origin, process};

/// The package's exit status on a machine that lacks what it needs.
const UNAVAILABLE: i32 = 69;
/// For loading torch and building the kernels.
const START: Duration = Duration::from_secs(120);

pub struct Peer {
    pub description: String,
    pub rate: f64,
}

/// The fastest version of each workload that has one that ran, or `None` if this machine cannot run
/// peers. `limit` is for one workload.
pub fn time(suite: &str, names: &[&str], limit: Duration) -> Result<Option<HashMap<String, Peer>>> {
    let mut python = Command::new("python3");
    python.args(["-B", "-m", "peers", suite]).args(names);
    python.current_dir(origin::folder());
    let outcome = match process::run(&mut python, START + limit * names.len() as u32) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
        outcome => outcome?,
    };
    if outcome.status.and_then(|status| status.code()) == Some(UNAVAILABLE) {
        return Ok(None);
    }
    if let Some(failure) = outcome.failure() {
        println!("The peers of {suite} ended early: {failure}");
    }
    let mut peers = Vec::from_iter(outcome.lines.iter().filter_map(|line| parse(line)));
    // Of a workload's versions, the map keeps the last.
    peers.sort_by(|(_, left), (_, right)| left.rate.total_cmp(&right.rate));
    Ok(Some(peers.into_iter().collect()))
}

fn parse(line: &str) -> Option<(String, Peer)> {
    let [name, description, rate] = Vec::from_iter(line.split('\t'))[..] else {
        return None;
    };
    let (description, rate) = (description.into(), rate.parse().ok()?);
    Some((name.into(), Peer { description, rate }))
}
