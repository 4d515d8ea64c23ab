//! Loops from numerical programs. The host's run of the same loop is the wanted result.

mod kernels;

use omp_offload::prelude::*;

use crate::frame::{NO_GOAL, Result, random};
use crate::streams::{Case, Input, Output, Pass};
use crate::variations::row;
use kernels::{Particle, Pattern};

/// For the few rows here that have one.
const GOAL: f64 = 0.75;

impl Input for Particle {
    fn from_uniform(number: f64) -> Self {
        let part = |scale: f64| f32::from_uniform((number * scale).fract());
        Self {
            position: [1.0, 3.0, 5.0].map(part),
            velocity: [7.0, 9.0, 11.0].map(part),
            mass: number as f32,
        }
    }
}

impl From<Particle> for f64 {
    fn from(particle: Particle) -> Self {
        let fields = particle.position.into_iter().chain(particle.velocity);
        let fields = fields.chain([particle.mass]);
        (1..)
            .zip(fields)
            .map(|(at, x)| Self::from(x / at as f32))
            .sum()
    }
}

fn case(name: &str, size: String, lengths: [usize; 3]) -> Case {
    Case {
        tolerance: 1e-4,
        ..crate::streams::case(name, size, lengths, NO_GOAL)
    }
}

/// For a loop with one input.
fn lone<I: Input, O: Output>(
    pass: &mut Pass,
    case: Case,
    kernel: impl Fn(bool, &[I], &mut [O]),
) -> Result<()> {
    row(pass, case, |on, a, _, out| kernel(on, a, out))
}

/// Each has about `n × n / 2` elements.
pub fn run(pass: &mut Pass, n: usize) -> Result<()> {
    let all = n * n / 2;
    rows_and_columns(pass, all)?;
    elements(pass, all)?;
    stencils(pass, all)?;
    for entries in [7, 100] {
        sparse_matvec(pass, all / 2 / entries, entries)?;
    }
    gather_rows(pass, all / 256, 256)?;
    pairs(pass, n)
}

fn rows_and_columns(pass: &mut Pass, all: usize) -> Result<()> {
    let table = |name, width: usize, [other, results]: [usize; 2]| {
        let size = format!("{} × {width}", all / width);
        case(name, size, [all / width * width, other, results])
    };
    for width in [768, 8192] {
        let norm = table("layer norm", width, [2 * width, all / width * width]);
        row(pass, norm, kernels::layer_norm)?;
    }
    let statistics = table("column mean and deviation f64", 100, [0, 200]);
    lone(pass, statistics, kernels::column_statistics)?;
    let size = format!("{} × 512", all / 2048);
    let centred = Case {
        least: GOAL,
        ..case("centring columns", size, [all / 4, 0, all / 4])
    };
    lone(pass, centred, |on, a, out| {
        kernels::centre_columns(on, 512, a, out)
    })?;
    let search = table("row argmax", 1000, [0, all / 1000]);
    lone(pass, search, kernels::row_argmax)?;
    let sums = Case {
        tolerance: 1e-3,
        least: GOAL,
        ..table("running sums of rows", 1024, [0, all])
    };
    lone(pass, sums, |on, a, out| {
        kernels::running_sums(on, 1024, a, out)
    })?;
    let size = format!("{} of 16 × 16", all / 256);
    let batch = case("small matvecs", size, [all, all / 16, all / 16]);
    row(pass, batch, |on, a, x, y| {
        kernels::small_matvecs(on, 16, a, x, y)
    })
}

fn elements(pass: &mut Pass, all: usize) -> Result<()> {
    let count = all / 8;
    let particles = case("particles as structs", count.to_string(), [count, 0, count]);
    lone(pass, particles, kernels::push)?;
    let in_place = Case {
        other_bytes: 4 * 6 * count,
        ..case("particles in place", count.to_string(), [0, 0, 6 * count])
    };
    lone(pass, in_place, |on, _: &[f32], all| kernels::drift(on, all))?;
    let pixels = case("RGB to grey", all.to_string(), [3 * all, 0, all]);
    lone(pass, pixels, kernels::grey)
}

fn stencils(pass: &mut Pass, all: usize) -> Result<()> {
    for taps in [9, 63] {
        let name = format!("1-D filter, {taps} taps");
        let filter = case(&name, all.to_string(), [all + taps - 1, taps, all]);
        row(pass, filter, kernels::filter)?;
    }
    let n = all.isqrt() / 1000 * 1000 + 600;
    let pool = case("max pooling 2 × 2", format!("{n}²"), [n * n, 0, n * n / 4]);
    lone(pass, pool, |on, image, out| {
        kernels::max_pool(on, n, image, out)
    })?;
    let n = (all / 2).isqrt() + 2;
    let name = "9 points and residual f64";
    lone(
        pass,
        case(name, format!("{n}²"), [n * n, 0, n * n]),
        |on, u, next| kernels::nine_points(on, n, u, next),
    )?;
    let n = (all as f64).cbrt().round() as usize;
    let cube = case(
        "3-D stencil, 27 points",
        format!("{n}³"),
        [n.pow(3), 27, n.pow(3)],
    );
    row(pass, cube, |on, u, w, next| {
        kernels::twenty_seven_points(on, n, u, w, next)
    })
}

/// A row has from half to one and a half times `entries`, near the diagonal.
#[offload]
fn sparse_matvec(pass: &mut Pass, rows: usize, entries: usize) -> Result<()> {
    let name = format!("sparse matvec f64, {entries} a row");
    if !pass.wants(&name) {
        return Ok(());
    }
    let lengths = random(rows, 4, |x| ((0.5 + x) * entries as f64).round() as usize);
    let (mut starts, mut columns) = (vec![0], Vec::new());
    for (row, length) in lengths.into_iter().enumerate() {
        columns.extend((0..length).map(|at| ((row + at / 3 * 100 + at % 3) % rows) as u32));
        starts.push(columns.len() as u32);
    }
    let case = Case {
        other_bytes: 4 * (starts.len() + columns.len()),
        least: GOAL,
        ..case(&name, rows.to_string(), [columns.len(), rows, rows])
    };
    let pattern = Pattern { starts, columns };
    #[target_data(map(to = pattern.starts, pattern.columns))]
    {
        row(pass, case, |on, a, x, y| {
            kernels::sparse_matvec(on, &pattern, a, x, y)
        })
    }
}

#[offload]
fn gather_rows(pass: &mut Pass, rows: usize, width: usize) -> Result<()> {
    let (size, all) = (format!("{rows} × {width}"), rows * width);
    let chosen = random(rows, 4, |x| (x * rows as f64) as u32);
    let case = Case {
        least: GOAL,
        ..case("gathering rows", size, [all, 0, all])
    };
    #[target_data(map(to = chosen))]
    {
        lone(pass, case, |on, table, out| {
            kernels::gather_rows(on, &chosen, table, out)
        })
    }
}

fn pairs(pass: &mut Pass, n: usize) -> Result<()> {
    let counting = |operations: usize, case: Case| Case {
        operations: Some(operations as f64),
        ..case
    };
    let m = n / 2;
    for d in [3, 64] {
        let case = case(
            "pairwise distances",
            format!("{m}×{m}×{d}"),
            [m * d, m * d, m * m],
        );
        // In space, the stores limit it.
        let case = if d == 3 {
            case
        } else {
            counting(3 * m * m * d, case)
        };
        row(pass, case, |on, x, y, out| {
            kernels::distances(on, d, x, y, out)
        })?;
    }
    for [centres, d] in [[64, 8], [256, 64]] {
        let points = n * n / 4 / centres;
        let size = format!("{points}×{centres}×{d}");
        let case = case(
            "nearest centre",
            size,
            [points * d, centres * d, 2 * points],
        );
        row(
            pass,
            counting(3 * points * centres * d, case),
            kernels::nearest,
        )?;
    }
    let case = case("n-body forces", n.to_string(), [4 * n, 0, 3 * n]);
    lone(pass, counting(20 * n * n, case), kernels::gravity)
}
