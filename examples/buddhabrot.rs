//! Renders the Buddhabrot: where the orbits that escape from the Mandelbrot set pass on their way.
//! The counts stay on the device for the whole run, and each pass moves a progress bar.
//!
//! `cargo run --release --example buddhabrot [FILE.png [PASSES]]`

use std::error::Error;
use std::fs::File;
use std::io::BufWriter;
use std::iter::successors;

use indicatif::{ProgressBar, ProgressStyle};
use omp_offload::prelude::*;

const SIDE: usize = 800;
const ORBITS_IN_A_PASS: u64 = 1 << 16;
/// The longest orbit that counts for red, for green and for blue.
const LIMITS: [usize; 3] = [1000, 200, 40];

/// A point that depends only on `number`, spread evenly over a square by the plastic ratio.
#[declare_target]
fn sample(number: u64) -> [f32; 2] {
    [0xc13f_a9a9_02a6_328f, 0x91e1_0da5_c79e_7b1d]
        .map(|step: u64| (number.wrapping_mul(step) >> 40) as f32 * (1.0 / 4_194_304.0) - 2.0)
}

/// Calls `visit` with the index of each pixel's colour that the orbit brightens.
#[declare_target]
fn trace(number: u64, mut visit: impl FnMut(usize)) {
    let [a, b] = sample(number);
    let next =
        |&[x, y]: &[f32; 2]| (x * x + y * y < 16.0).then_some([x * x - y * y + a, 2.0 * x * y + b]);
    let length = successors(Some([a, b]), next).take(LIMITS[0]).count();
    if length == LIMITS[0] {
        return;
    }
    for [x, y] in successors(Some([a, b]), next).skip(2) {
        let [row, column] = [x + 2.0, y + 1.6].map(|along| along * (SIDE as f32 / 3.2));
        if (0.0..SIDE as f32).contains(&row) && (0.0..SIDE as f32).contains(&column) {
            for (colour, &limit) in LIMITS.iter().enumerate() {
                if length < limit {
                    visit((row as usize * SIDE + column as usize) * 3 + colour);
                }
            }
        }
    }
}

#[offload]
fn add_pass(pass: u64, counts: &mut [u32]) {
    // Orbits are chaotic, so only the serial bits give the serial picture.
    #[target(teams, distribute, parallel_for, fp_model(precise))]
    for number in pass * ORBITS_IN_A_PASS..(pass + 1) * ORBITS_IN_A_PASS {
        trace(number, |at| {
            #[omp(atomic)]
            counts[at] += 1;
        });
    }
}

#[offload]
fn render(passes: u64, progress: &ProgressBar) -> Vec<u32> {
    let mut counts = vec![0; SIDE * SIDE * 3];
    #[target_data(map(from = counts))]
    for pass in 0..passes {
        add_pass(pass, &mut counts);
        progress.inc(1);
    }
    counts
}

/// Each colour is scaled to its own brightest pixel.
fn expose(counts: &[u32]) -> Vec<u8> {
    let brightest =
        [0, 1, 2].map(|colour| counts[colour..].iter().step_by(3).fold(1, |a, &b| b.max(a)));
    let shares = counts.iter().zip(brightest.iter().cycle());
    Vec::from_iter(shares.map(|(&count, &most)| (400.0 * count as f32 / most as f32) as u8))
}

fn main() -> Result<(), Box<dyn Error>> {
    let mut arguments = std::env::args().skip(1);
    let path = arguments.next().unwrap_or("buddhabrot.png".to_owned());
    let passes = arguments.next().map_or(Ok(400), |text| text.parse());
    let passes = passes.map_err(|_| "usage: buddhabrot [FILE.png [PASSES]]")?;

    let mut serial = vec![0; SIDE * SIDE * 3];
    (0..ORBITS_IN_A_PASS).for_each(|number| trace(number, |at| serial[at] += 1));
    assert!(render(1, &ProgressBar::hidden()) == serial);
    println!("the first pass equals the serial one: PASSED");

    let file = File::create(&path).map_err(|error| format!("can't write {path}: {error}"))?;
    let style = ProgressStyle::with_template("{wide_bar} {pos}/{len} passes, {eta} left")?;
    let progress = ProgressBar::new(passes).with_style(style);
    let counts = render(passes, &progress);
    progress.finish_and_clear();

    let mut encoder = png::Encoder::new(BufWriter::new(file), SIDE as u32, SIDE as u32);
    encoder.set_color(png::ColorType::Rgb);
    let mut writer = encoder.write_header()?;
    writer.write_image_data(&expose(&counts))?;
    writer.finish()?;
    println!("wrote {path}");
    Ok(())
}
