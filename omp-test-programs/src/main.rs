//! `random-program SEED KINDS FOLDER RUSTC..` writes a random program in the folder, and builds it there
//! with that command. KINDS is a list such as `code,meaning`. Every case is there twice, with and
//! without its attributes. `scripts/test-programs` runs it.

mod catalog;
mod clauses;
mod compile;
mod data;
mod expression;
mod meaning;
mod nest;
mod statement;
mod types;

use std::path::Path;
use std::process::ExitCode;

use fastrand::Rng;

/// The source of a function named `case`, and of what it calls.
struct Case {
    text: String,
    /// How many of the trial's sizes it uses.
    loops: usize,
    /// A refusal must name one of these. With none, the case must run.
    causes: Vec<String>,
}

/// It is told whether the build checks for overflow.
type Generator = fn(Rng, bool) -> Case;

/// Only the `doubtful` kinds hold something that may be refused, or draw a warning.
const KINDS: &[(&str, u64, Generator)] = &[
    ("code", 12, statement::case),
    ("nest", 12, nest::case),
    ("meaning", 8, meaning::supported),
    ("doubtful_meaning", 8, meaning::doubtful),
    ("clauses", 4, clauses::right),
    ("doubtful_clauses", 6, clauses::wrong),
    ("data", 6, data::case),
];

fn pick<T: Clone>(random: &mut Rng, choices: &[T]) -> T {
    choices[random.usize(..choices.len())].clone()
}

fn main() -> std::io::Result<ExitCode> {
    const USAGE: &str = "usage: random-program SEED KINDS FOLDER RUSTC..";
    let arguments = Vec::from_iter(std::env::args().skip(1));
    let [seed, kinds, folder, rustc, flags @ ..] = &arguments[..] else {
        panic!("{USAGE}");
    };
    let seed: u64 = seed.parse().expect(USAGE);
    let kinds = Vec::from_iter(kinds.split(','));
    if let Some(unknown) = kinds
        .iter()
        .find(|name| KINDS.iter().all(|kind| kind.0 != **name))
    {
        eprintln!("no kind of case is named `{unknown}`");
        return Ok(ExitCode::FAILURE);
    }
    let checks_overflow = seed % 2 == 1;
    let mut cases = Vec::new();
    for (place, &(kind, count, write)) in (0_u64..).zip(KINDS) {
        if !kinds.contains(&kind.trim_start_matches("doubtful_")) {
            continue;
        }
        // Seeds that the docs and CI name stand for cases of the first two kinds, which share a stream.
        let stream = seed << 16 | place.saturating_sub(1) << 8;
        let earlier: u64 = KINDS[..place as usize].iter().map(|kind| kind.1).sum();
        cases.extend((0..count).map(|number| compile::Named {
            name: format!("{kind}{number}"),
            number: earlier + number,
            case: write(Rng::with_seed(stream | number), checks_overflow),
        }));
    }
    let build = compile::Build {
        seed,
        checks_overflow,
        folder: Path::new(folder),
        rustc,
        flags,
    };
    Ok(match build.run(&cases)? {
        true => ExitCode::SUCCESS,
        false => ExitCode::FAILURE,
    })
}
