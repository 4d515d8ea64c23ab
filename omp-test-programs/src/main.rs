//! `random-program SEED COUNT` prints a program with that many cases of each kind. Every case is
//! there twice, with and without its attributes. `scripts/test-programs` builds and runs it.

mod expression;
mod nest;
mod statement;
mod types;

use fastrand::Rng;

/// The source of a function named `case`, and of what it calls.
struct Case {
    text: String,
    /// How many of the trial's sizes it uses.
    loops: usize,
}

fn pick<T: Clone>(random: &mut Rng, choices: &[T]) -> T {
    choices[random.usize(..choices.len())].clone()
}

fn main() {
    let numbers = std::env::args().skip(1).map(|word| word.parse::<u64>());
    let Ok(&[seed, count]) = numbers.collect::<Result<Vec<_>, _>>().as_deref() else {
        panic!("usage: random-program SEED COUNT");
    };
    println!("{}", include_str!("../harness.rs.in"));
    let kinds = ["code", "nest"]
        .into_iter()
        .zip([statement::case, nest::case]);
    let mut rows = String::new();
    for (kind, write) in kinds {
        for number in 0..count {
            let Case { text, loops } = write(Rng::with_seed(seed << 16 | number));
            let is_plain = |line: &&str| !line.starts_with("#[");
            let serial = String::from_iter(text.split_inclusive('\n').filter(is_plain));
            let name = format!("{kind}{number}");
            println!("mod {name} {{\nuse super::*;\n{text}}}");
            println!("mod serial_{name} {{\nuse super::*;\n{serial}}}");
            rows += &format!("({name:?}, {loops}, serial_{name}::case, {name}::case),\n");
        }
    }
    println!("type Run = fn(&Trial) -> Vec<String>;\nconst SEED: usize = {seed};");
    println!("const CASES: &[(&str, usize, Run, Run)] = &[\n{rows}];");
}
