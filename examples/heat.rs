//! The heat equation on a plate with cold edges. Its lowest mode decays at a known rate.

use std::f64::consts::PI;

use omp_offload::prelude::*;

struct Grid {
    width: usize,
    height: usize,
}

struct Plate {
    name: String,
    grid: Grid,
    /// Diffusivity times the time step, over the square of the spacing.
    alpha: f64,
    now: Vec<f64>,
    next: Vec<f64>,
}

#[offload]
impl Plate {
    fn new(name: &str, width: usize, height: usize) -> Self {
        let wave = |i: usize, n: usize| (PI * i as f64 / (n - 1) as f64).sin();
        let now = (0..width * height).map(|i| wave(i % width, width) * wave(i / width, height));
        Self {
            name: name.to_owned(),
            grid: Grid { width, height },
            alpha: 0.2,
            now: now.collect(),
            next: vec![0.0; width * height],
        }
    }

    fn step(&mut self) {
        let Grid { width, height } = self.grid;
        #[declare_target]
        let at = |x: usize, y: usize| y * width + x;
        #[target(teams, distribute, parallel_for, collapse(2))]
        for y in 1..height - 1 {
            for x in 1..self.grid.width - 1 {
                let u = &self.now;
                let around = u[at(x - 1, y)] + u[at(x + 1, y)] + u[at(x, y - 1)] + u[at(x, y + 1)];
                self.next[at(x, y)] = u[at(x, y)] + self.alpha * (around - 4.0 * u[at(x, y)]);
            }
        }
        std::mem::swap(&mut self.now, &mut self.next);
    }

    fn hottest(&self) -> f64 {
        let mut hottest = f64::NEG_INFINITY;
        #[target(teams, distribute, parallel_for, reduction(max: hottest))]
        for &temperature in &self.now {
            hottest = hottest.max(temperature);
        }
        hottest
    }

    /// Steps until no point is hotter than `limit`, and gives the number of steps.
    fn cool_to(&mut self, limit: f64) -> i32 {
        let mut steps = 0;
        #[target_data(map(tofrom = self.now, self.next))]
        while self.hottest() > limit {
            self.step();
            steps += 1;
        }
        steps
    }

    fn decay_per_step(&self) -> f64 {
        let loss = |n: usize| 2.0 - 2.0 * (PI / (n - 1) as f64).cos();
        1.0 - self.alpha * (loss(self.grid.width) + loss(self.grid.height))
    }
}

pub fn main() {
    let mut plate = Plate::new("copper", 49, 33);
    let start = plate.now.clone();
    let steps = plate.cool_to(0.8);
    let decay = plate.decay_per_step().powi(steps);
    let errors = (plate.now.iter().zip(&start)).map(|(now, start)| (now - start * decay).abs());
    let error = errors.max_by(f64::total_cmp).unwrap();
    println!("{} cooled to {decay:.4} in {steps} steps", plate.name);
    println!("largest error: {error:.1e}");
    assert!(
        (0.79..=0.8).contains(&decay),
        "it stopped at the wrong step"
    );
    assert!(error < 1e-12, "the mode decays at the wrong rate");
    println!("PASSED");
}
