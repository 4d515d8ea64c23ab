//! `omp-info`: the devices that omp-offload finds, a test of each, and replays of failures.

mod listing;
mod self_test;

use std::ffi::OsString;
use std::io::{self, Write};
use std::path::Path;
use std::process::ExitCode;

use omp_rt::device::replay::Replay;
use omp_rt::device::select;

const USAGE: &str = "\
Usage: omp-info                 list the devices and test each of them
       omp-info --list          only list them
       omp-info --replay FILE   repeat a driver's failure, from a file that it left in OMPX_DUMP_DIR
       omp-info --help | --version

It heeds the variables that a program does, such as LIBOMPTARGET_PLUGIN and OMP_DEFAULT_DEVICE.
A replay file holds code, so replay only what you would run.
The exit status is 1 if a test or a replay fails, and 2 for wrong usage.";

type Outcome = Result<bool, Box<dyn std::error::Error>>;

fn main() -> ExitCode {
    let arguments = Vec::from_iter(std::env::args_os().skip(1));
    let words = Vec::from_iter(arguments.iter().map(|own| own.to_str().unwrap_or_default()));
    let out = &mut io::stdout();
    let outcome = match words[..] {
        [] => list(out).and_then(|_| Ok(self_test::run_everywhere(out)?)),
        ["--list"] => list(out),
        ["--replay", _] => replay(&arguments[1], out),
        ["--help" | "-h"] => say(USAGE, out),
        ["--version" | "-V"] => say(concat!("omp-info ", env!("CARGO_PKG_VERSION")), out),
        _ => {
            eprintln!("omp-info: cannot make sense of {arguments:?}\n{USAGE}");
            return ExitCode::from(2);
        }
    };
    match outcome {
        Ok(true) => ExitCode::SUCCESS,
        Ok(false) => ExitCode::FAILURE,
        Err(error) => {
            eprintln!("omp-info: {error}");
            ExitCode::FAILURE
        }
    }
}

fn say(text: &str, out: &mut impl Write) -> Outcome {
    writeln!(out, "{text}")?;
    Ok(true)
}

fn list(out: &mut impl Write) -> Outcome {
    omp_rt::base::settings::settings()?;
    say(&listing::report(), out)
}

fn replay(path: &OsString, out: &mut impl Write) -> Outcome {
    let replay = Replay::load(Path::new(path))?;
    write!(out, "{replay}")?;
    let device = select(None)?.device();
    let device =
        device.ok_or_else(|| format!("a replay needs a device\n{}", omp_offload::devices()))?;
    writeln!(out, "replaying on {device}")?;
    // SAFETY: the user asked for the file's code to be run.
    unsafe { replay.run(device) }?;
    say("the failure did not happen again", out)
}
