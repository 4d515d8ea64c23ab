//! What a large kernel costs to build: rustc's time, our own passes', and the driver's. It also times a run.
//!
//! `scripts/with-device intel cargo bench --bench large_kernel [-- FUNCTIONS...]`

mod generate;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};

/// As the runtime's debug log names them.
const OWN_PASSES: [&str; 5] = ["describe", "lower", "analyse", "schedule", "emit"];
const DRIVER: &str = "driver build";
const RUN: &str = "a later run";
const PROFILES: [&str; 2] = ["dev", "release"];

/// A package outside our workspace, so it has cargo's default profiles, as a user's has.
struct Package(PathBuf);

fn succeed(command: &mut Command) -> Output {
    let output = command.output().expect("the command should start");
    let errors = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.success(), "{command:?} failed:\n{errors}");
    output
}

/// Processor time, which unlike the clock's depends little on the number of cores or on other work.
fn seconds_of_children() -> f64 {
    let stat = fs::read_to_string("/proc/self/stat").expect("this benchmark needs Linux");
    let (_, after_name) = stat.rsplit_once(')').unwrap();
    // `cutime` and `cstime`, in hundredths.
    let times = after_name.split_whitespace().skip(13).take(2);
    times
        .map(|ticks| ticks.parse::<f64>().unwrap() / 100.0)
        .sum()
}

impl Package {
    /// Also builds the dependencies, so that no measurement includes them.
    fn new() -> Self {
        let ours = Path::new(env!("CARGO_MANIFEST_DIR"));
        let package = Self(Path::new(env!("CARGO_TARGET_TMPDIR")).join("large_kernel"));
        let manifest = format!(
            "[workspace]\n[package]\nname = \"large\"\nedition = \"2024\"\n\
             [dependencies]\nomp-offload.path = {ours:?}\n"
        );
        fs::create_dir_all(package.0.join("src")).unwrap();
        fs::write(package.0.join("Cargo.toml"), manifest).unwrap();
        fs::copy(ours.join("Cargo.lock"), package.0.join("Cargo.lock")).unwrap();
        for profile in PROFILES {
            package.build("fn main() {}", profile);
        }
        package
    }

    /// The seconds of processor time that it took.
    fn build(&self, source: &str, profile: &str) -> f64 {
        fs::write(self.0.join("src/main.rs"), source).unwrap();
        let start = seconds_of_children();
        succeed(
            Command::new(env!("CARGO"))
                .args(["build", "--target-dir", "target", "--profile", profile])
                .env("CARGO_INCREMENTAL", "0")
                .current_dir(&self.0),
        );
        seconds_of_children() - start
    }

    /// Runs the last release build on the device, with an empty kernel cache.
    fn run(&self) -> Output {
        let cache = tempfile::tempdir().unwrap();
        succeed(
            Command::new(self.0.join("target/release/large"))
                .env("OMP_TARGET_OFFLOAD", "MANDATORY")
                .env("LIBOMPTARGET_DEBUG", "1")
                .env("OMPX_CACHE_DIR", cache.path()),
        )
    }
}

fn seconds_in(log: &str, pass: &str) -> f64 {
    let before = format!(": {pass} took ");
    let lines = log.lines().filter_map(|line| line.split_once(&before));
    let seconds = lines.map(|(_, time)| time.trim_end_matches(" s").parse::<f64>().unwrap());
    seconds
        .reduce(|sum, time| sum + time)
        .unwrap_or_else(|| panic!("the log has no time for `{pass}`:\n{log}"))
}

/// Each figure's name and value.
fn measure(package: &Package, functions: usize) -> Vec<(String, f64)> {
    let offloaded = generate::program(functions);
    let serial = generate::without_attributes(&offloaded);
    let [(plain_times, expected), (times, output)] = [serial, offloaded].map(|source| {
        let times = PROFILES.map(|profile| package.build(&source, profile));
        (times, package.run())
    });
    let [expected, answer, log] = [&expected.stdout, &output.stdout, &output.stderr]
        .map(|text| String::from_utf8_lossy(text));
    assert!(!expected.contains("NaN"), "NaN would hide any difference");
    assert_eq!(
        answer, expected,
        "the device's answer is not the serial one"
    );

    let mut figures = Vec::new();
    for ((profile, plain), time) in PROFILES.iter().zip(plain_times).zip(times) {
        figures.push((format!("{profile} build, no attributes (s)"), plain));
        figures.push((format!("{profile} build (s)"), time));
        figures.push((format!("{profile} build, ratio"), time / plain));
    }
    let passes = OWN_PASSES.map(|pass| (format!("{pass} (s)"), seconds_in(&log, pass)));
    let total = passes.iter().map(|(_, seconds)| seconds).sum();
    figures.extend(passes);
    figures.push(("our passes in all (s)".to_owned(), total));
    figures.extend([DRIVER, RUN].map(|step| (format!("{step} (s)"), seconds_in(&log, step))));
    figures
}

fn main() {
    let arguments = std::env::args().skip(1).filter(|word| word != "--bench");
    let mut sizes = Vec::from_iter(arguments.map(|word| {
        let size = word.parse().ok().filter(|size| size % 8 == 0 && *size > 0);
        size.expect("each argument is a number of functions, which is a multiple of 8")
    }));
    if sizes.is_empty() {
        sizes = vec![160, 1600];
    }
    let (package, mut first) = (Package::new(), None);
    for &functions in &sizes {
        let figures = measure(&package, functions);
        let lines = functions * generate::LINES;
        println!("{functions} functions, {lines} lines: the answer is the serial one");
        let first = first.get_or_insert_with(|| figures.clone());
        for ((name, value), (_, base)) in figures.iter().zip(first) {
            let growth = value / *base;
            println!("  {name:36}{value:9.3}{growth:8.1} x that of {}", sizes[0]);
        }
    }
}
