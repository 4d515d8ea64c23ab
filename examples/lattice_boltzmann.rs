//! A D2Q9 lattice Boltzmann fluid. A shear wave must decay at the rate that its viscosity gives.

use std::f32::consts::TAU;

use omp_offload::prelude::*;

const Q: usize = 9;
const DIRECTIONS: [(isize, isize); Q] = [
    (0, 0),
    (1, 0),
    (0, 1),
    (-1, 0),
    (0, -1),
    (1, 1),
    (-1, 1),
    (-1, -1),
    (1, -1),
];
#[declare_target]
static WEIGHTS: [f32; 3] = [4.0 / 9.0, 1.0 / 9.0, 1.0 / 36.0];

type Cell = [f32; Q];

#[declare_target]
struct Moments {
    density: f32,
    velocity: [f32; 2],
}

#[declare_target]
impl From<&Cell> for Moments {
    fn from(cell: &Cell) -> Self {
        let density = cell.iter().sum::<f32>();
        let mut momentum = [0.0; 2];
        for (f, (dx, dy)) in cell.iter().zip(DIRECTIONS) {
            momentum[0] += f * dx as f32;
            momentum[1] += f * dy as f32;
        }
        let velocity = momentum.map(|part| part / density);
        Moments { density, velocity }
    }
}

#[declare_target]
impl Moments {
    fn equilibrium(&self) -> Cell {
        let [u, v] = self.velocity;
        DIRECTIONS.map(|(dx, dy)| {
            let along = 3.0 * (dx as f32 * u + dy as f32 * v);
            let weight = WEIGHTS[dx.unsigned_abs() + dy.unsigned_abs()];
            weight * self.density * (1.0 + along + 0.5 * along * along - 1.5 * (u * u + v * v))
        })
    }
}

#[declare_target]
fn upstream<const N: usize>(position: usize, direction: isize) -> usize {
    (position as isize - direction).rem_euclid(N as isize) as usize
}

#[target(teams, distribute, parallel_for, collapse(2))]
fn step<const W: usize, const H: usize>(from: &[[Cell; W]], to: &mut [[Cell; W]], tau: f32) {
    let omega = tau.recip();
    for y in 0..H {
        for x in 0..W {
            let mut cell: Cell = std::array::from_fn(|q| {
                let (dx, dy) = DIRECTIONS[q];
                from[upstream::<H>(y, dy)][upstream::<W>(x, dx)][q]
            });
            let settled = Moments::from(&cell).equilibrium();
            cell.iter_mut()
                .zip(settled)
                .for_each(|(f, settled)| *f += omega * (settled - *f));
            to[y][x] = cell;
        }
    }
}

#[offload]
pub fn main() {
    const W: usize = 4;
    const H: usize = 32;
    let (tau, amplitude, steps) = (1.0, 0.01, 60);
    let wavenumber = TAU / H as f32;
    let row = |y: usize| {
        let velocity = [amplitude * (wavenumber * y as f32).sin(), 0.0];
        let density = 1.0;
        [Moments { density, velocity }.equilibrium(); W]
    };
    let mut now: Vec<_> = (0..H).map(row).collect();
    let mut next = now.clone();

    #[target_data(map(tofrom = now), map(alloc = next))]
    for _ in 0..steps / 2 {
        step::<W, H>(&now, &mut next, tau);
        step::<W, H>(&next, &mut now, tau);
    }

    let crest = Moments::from(&now[H / 4][0]).velocity[0];
    let measured = (amplitude / crest).ln() / (wavenumber.powi(2) * steps as f32);
    let expected = (tau - 0.5) / 3.0;
    println!("viscosity: {measured:.5}, in theory {expected:.5}");
    assert!((measured / expected - 1.0).abs() < 0.01);
    println!("PASSED");
}
