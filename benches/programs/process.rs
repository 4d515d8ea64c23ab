//! Runs a child process under a time limit.

use std::io::{self, BufRead, BufReader};
use std::process::{Command, ExitStatus, Stdio};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::{Duration, Instant};

pub struct Outcome {
    /// What it printed, even if it then failed.
    pub lines: Vec<String>,
    /// `None` if it was stopped at the limit.
    pub status: Option<ExitStatus>,
}

impl Outcome {
    pub fn failure(&self) -> Option<String> {
        match self.status {
            Some(status) if status.success() => None,
            Some(status) => Some(status.to_string()),
            None => Some("stopped at the time limit".into()),
        }
    }
}

pub fn run(command: &mut Command, limit: Duration) -> io::Result<Outcome> {
    let mut child = command.stdout(Stdio::piped()).spawn()?;
    let output = BufReader::new(child.stdout.take().expect("it is piped"));
    let (sender, receiver) = mpsc::channel();
    thread::spawn(move || (output.lines().map_while(Result::ok)).try_for_each(|l| sender.send(l)));
    let (start, mut lines) = (Instant::now(), Vec::new());
    let status = loop {
        match receiver.recv_timeout(limit.saturating_sub(start.elapsed())) {
            Ok(line) => lines.push(line),
            Err(RecvTimeoutError::Disconnected) => break Some(child.wait()?),
            Err(RecvTimeoutError::Timeout) => {
                child.kill()?;
                child.wait()?;
                break None;
            }
        }
    };
    Ok(Outcome { lines, status })
}
