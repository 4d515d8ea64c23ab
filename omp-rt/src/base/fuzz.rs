//! Seeded mutations of valid inputs, for testing the parsers.

use std::time::{Duration, Instant};

/// What parsers tend to trip over.
const TOKENS: [&[u8]; 12] = [
    b"0",
    b"-1",
    b"0x",
    b"4294967296",
    b"18446744073709551615",
    b"99999999999999999999999",
    b",",
    b" ",
    b"\n",
    b"\xff",
    "İ\u{a0}".as_bytes(),
    b"%n",
];

/// Gives `test` `count` mutations of the samples, and more until `OMPX_TEST_SECONDS` have passed.
pub fn mutations(samples: &[&[u8]], count: u64, mut test: impl FnMut(&[u8])) {
    let seconds = std::env::var("OMPX_TEST_SECONDS").map_or(0, |text| text.parse().unwrap());
    let end = Instant::now() + Duration::from_secs(seconds);
    for seed in (0..).take_while(|seed| *seed < count || Instant::now() < end) {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut input = random.choice(samples).unwrap().to_vec();
        for _ in 0..random.usize(1..4) {
            let start = random.usize(..=input.len());
            let end = input.len().min(start + random.usize(..4).pow(3));
            let piece = match random.u8(..4) {
                0 => Vec::new(),
                1 => vec![random.u8(..)],
                2 => random.choice(TOKENS).unwrap().to_vec(),
                _ => input[random.usize(..=start)..end].to_vec(),
            };
            input.splice(start..end, piece);
        }
        let run = std::panic::AssertUnwindSafe(|| test(&input));
        let outcome = std::panic::catch_unwind(run);
        assert!(outcome.is_ok(), "seed {seed}: {}", input.escape_ascii());
    }
}
