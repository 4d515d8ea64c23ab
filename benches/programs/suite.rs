//! The suites and their goals. The report in `benches/loops` reads this too.

use crate::record::Record;

pub struct Suite {
    /// On the command line, and as a record's size.
    pub name: &'static str,
    pub title: &'static str,
    /// The goal for the geometric mean of its ratios.
    pub least: f64,
}

pub const MINIAPPS: Suite = Suite {
    name: "miniapps",
    title: "Mini-apps",
    least: 0.50,
};

pub const POLYBENCH: Suite = Suite {
    name: "polybench",
    title: "PolyBench",
    least: 0.25,
};

pub const PORTED: Suite = Suite {
    name: "ported",
    title: "Ported from rayon",
    least: 0.70,
};

pub fn geometric_mean<'a>(rows: impl ExactSizeIterator<Item = &'a Record>) -> f64 {
    let count = rows.len() as f64;
    (rows.map(|row| row.ratio.ln()).sum::<f64>() / count).exp()
}

/// Four significant digits, or more before the point.
pub fn rate(per_second: f64) -> String {
    let decimals = (3.0 - per_second.log10().floor()).clamp(0.0, 6.0) as usize;
    format!("{per_second:.decimals$}")
}
