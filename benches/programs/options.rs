//! The command line.

use std::time::Duration;

use crate::Result;

const USAGE: &str =
    "usage: programs [--small | --large] [--no-peers] [--limit=SECONDS] [SUITE | WORKLOAD]...";

#[derive(Default)]
pub struct Options {
    /// `None` leaves the size to the device.
    pub is_large: Option<bool>,
    pub skips_peers: bool,
    /// For each workload.
    pub limit: Option<Duration>,
    /// Runs this workload in this process, and prints its seconds.
    pub child: Option<String>,
    pub names: Vec<String>,
}

impl Options {
    pub fn parse() -> Result<Self> {
        let mut options = Self::default();
        for word in std::env::args().skip(1) {
            match word.split_once('=').unwrap_or((&word, "")) {
                // Cargo passes these.
                ("--bench" | "--quiet", "") => {}
                ("--small", "") => options.is_large = Some(false),
                ("--large", "") => options.is_large = Some(true),
                ("--no-peers", "") => options.skips_peers = true,
                ("--limit", seconds) => {
                    let seconds: u32 = seconds.parse().map_err(|_| USAGE)?;
                    options.limit = Some(Duration::from_secs(seconds.into()));
                }
                ("--child", name) => options.child = Some(name.into()),
                _ if word.starts_with('-') => return Err(USAGE.into()),
                _ => options.names.push(word),
            }
        }
        Ok(options)
    }
}
