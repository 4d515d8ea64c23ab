//! Lennard-Jones forces from neighbour lists, all-pairs gravity, and a particle-in-cell deposit.

use omp_offload::prelude::*;

use crate::support::{
    NO_GOAL, Workload, close, noise, print_checksum, random, samples, size, time,
};

pub const WORKLOADS: &[Workload] = &[
    ("lj", NO_GOAL, lj),
    ("nbody", NO_GOAL, || nbody(accelerate)),
    ("nbody_rsqrt", NO_GOAL, || nbody(accelerate_rsqrt)),
    ("pic", NO_GOAL, pic),
];

// lj: forces and energy of a million atoms of a jittered fcc crystal, full lists of up to 78, f64.

#[offload]
fn lj_forces(
    most: usize,
    cutoff2: f64,
    position: &[[f64; 3]],
    count: &[u32],
    neighbours: &[u32],
    force: &mut [[f64; 3]],
) -> f64 {
    let mut energy = 0.0;
    #[target(teams, distribute, parallel_for, reduction(+: energy))]
    for i in 0..position.len() {
        let p = position[i];
        let mut f = [0.0; 3];
        for k in 0..count[i] as usize {
            let q = position[neighbours[i * most + k] as usize];
            let d = [p[0] - q[0], p[1] - q[1], p[2] - q[2]];
            let r2 = d[0] * d[0] + d[1] * d[1] + d[2] * d[2];
            if r2 < cutoff2 {
                let s2 = 1.0 / r2;
                let s6 = s2 * s2 * s2;
                let strength = 48.0 * s6 * (s6 - 0.5) * s2;
                for axis in 0..3 {
                    f[axis] += strength * d[axis];
                }
                energy += 2.0 * s6 * (s6 - 1.0);
            }
        }
        force[i] = f;
    }
    energy
}

#[offload]
fn lj() -> f64 {
    // Sites are the points of a grid of half cells whose coordinates have an even sum.
    let (side, most, half) = (size(10i32, 128), 80, 0.8398);
    let n = (side * side * side / 2) as usize;
    let site = |i: usize| {
        let (y, z) = (2 * i as i32 / side % side, 2 * i as i32 / side / side);
        [2 * i as i32 % side + (y + z) % 2, y, z]
    };
    let position =
        Vec::from_iter((0..n).map(|i| {
            [0, 1, 2].map(|d| half * site(i)[d] as f64 + 0.05 * random(1, 3 * i + d) as f64)
        }));
    let offsets = Vec::from_iter(
        (0..343)
            .map(|k| [k % 7 - 3, k / 7 % 7 - 3, k / 49 - 3])
            .filter(|[x, y, z]| {
                (x + y + z) % 2 == 0 && (1..=10).contains(&(x * x + y * y + z * z))
            }),
    );
    let (mut count, mut neighbours) = (vec![0u32; n], vec![0u32; n * most]);
    for i in 0..n {
        let s = site(i);
        for [x, y, z] in offsets
            .iter()
            .map(|o: &[i32; 3]| [s[0] + o[0], s[1] + o[1], s[2] + o[2]])
            .filter(|s| s.iter().all(|c| (0..side).contains(c)))
        {
            neighbours[i * most + count[i] as usize] = (((z * side + y) * side + x) / 2) as u32;
            count[i] += 1;
        }
    }
    let (mut force, mut energy) = (vec![[0.0; 3]; n], 0.0);
    let seconds = #[target_data(map(to = position, count, neighbours), map(from = force))]
    {
        time(|| energy = lj_forces(most, 6.25, &position, &count, &neighbours, &mut force))
    };
    let mut total = 0.0;
    for i in samples(n, 30) {
        let mut want = [0.0; 3];
        for q in &position {
            let r = (0..3)
                .map(|d| (position[i][d] - q[d]).powi(2))
                .sum::<f64>()
                .sqrt();
            if r > 0.0 && r < 2.5 {
                (0..3).for_each(|d| {
                    want[d] += (48.0 * r.powi(-14) - 24.0 * r.powi(-8)) * (position[i][d] - q[d])
                });
                total += 2.0 * (r.powi(-12) - r.powi(-6));
            }
        }
        (0..3).for_each(|d| close(i, force[i][d], want[d], 1e-9));
    }
    close(
        0,
        energy,
        size(total, -6.5 * n as f64),
        size(1e-8, 0.4 * n as f64),
    );
    print_checksum(force.as_flattened());
    seconds
}

// nbody: accelerations of 65,536 bodies, f32. `nbody_rsqrt` is the same loop as someone who knows
// GPUs would spell it.

#[derive(Clone, Copy, DeviceCopy)]
struct Body {
    x: f32,
    y: f32,
    z: f32,
    mass: f32,
}

#[offload]
fn accelerate(bodies: &[Body], out: &mut [[f32; 3]]) {
    #[target(teams, distribute, parallel_for)]
    for i in 0..bodies.len() {
        let me = bodies[i];
        let (mut ax, mut ay, mut az) = (0.0, 0.0, 0.0);
        for other in bodies {
            let (dx, dy, dz) = (other.x - me.x, other.y - me.y, other.z - me.z);
            let inverse = 1.0 / (dx * dx + dy * dy + dz * dz + 0.01).sqrt();
            let pull = other.mass * inverse * inverse * inverse;
            ax += pull * dx;
            ay += pull * dy;
            az += pull * dz;
        }
        out[i] = [ax, ay, az];
    }
}

#[offload]
fn accelerate_rsqrt(bodies: &[Body], out: &mut [[f32; 3]]) {
    #[target(teams, distribute, parallel_for, fp_model(relaxed))]
    for i in 0..bodies.len() {
        let me = bodies[i];
        let (mut ax, mut ay, mut az) = (0.0, 0.0, 0.0);
        for other in bodies {
            let (dx, dy, dz) = (other.x - me.x, other.y - me.y, other.z - me.z);
            let inverse = omp_offload::math::rsqrt(dx * dx + dy * dy + dz * dz + 0.01);
            let pull = other.mass * inverse * inverse * inverse;
            ax += pull * dx;
            ay += pull * dy;
            az += pull * dz;
        }
        out[i] = [ax, ay, az];
    }
}

#[offload]
#[allow(clippy::needless_range_loop)]
fn nbody(kernel: fn(&[Body], &mut [[f32; 3]])) -> f64 {
    let n = size(331, 65536);
    let bodies = Vec::from_iter((0..n).map(|i| Body {
        x: random(1, 4 * i),
        y: random(1, 4 * i + 1),
        z: random(1, 4 * i + 2),
        mass: random(1, 4 * i + 3).abs(),
    }));
    let mut out = vec![[0.0f32; 3]; n];
    let seconds = #[target_data(map(to = bodies), map(from = out))]
    {
        time(|| kernel(&bodies, &mut out))
    };
    for i in samples(n, 50) {
        let apart =
            |b: &Body| [b.x - bodies[i].x, b.y - bodies[i].y, b.z - bodies[i].z].map(f64::from);
        for d in 0..3 {
            let want = bodies
                .iter()
                .map(|b| {
                    b.mass as f64
                        * apart(b)[d]
                        * (apart(b).iter().map(|d| d * d).sum::<f64>() + 0.01).powf(-1.5)
                })
                .sum();
            close(i, out[i][d] as f64, want, 2e-5 * n as f64);
        }
    }
    print_checksum(out.as_flattened());
    seconds
}

// pic: cloud-in-cell deposit of 2^25 particles on a periodic 1024² grid. They were sorted by cell,
// and have drifted by up to 2.

#[offload]
fn deposit(n: usize, x: &[f32], y: &[f32], charge: &[f32], rho: &mut [f32]) {
    #[target(teams, distribute, parallel_for)]
    for cell in 0..n * n {
        rho[cell] = 0.0;
    }
    #[target(teams, distribute, parallel_for)]
    for p in 0..x.len() {
        let (i, j) = (x[p] as usize, y[p] as usize);
        let (fx, fy, q) = (x[p] - i as f32, y[p] - j as f32, charge[p]);
        let (i1, j1) = ((i + 1) % n, (j + 1) % n);
        #[omp(atomic)]
        rho[j * n + i] += q * (1.0 - fx) * (1.0 - fy);
        #[omp(atomic)]
        rho[j * n + i1] += q * fx * (1.0 - fy);
        #[omp(atomic)]
        rho[j1 * n + i] += q * (1.0 - fx) * fy;
        #[omp(atomic)]
        rho[j1 * n + i1] += q * fx * fy;
    }
}

#[offload]
fn pic() -> f64 {
    let (n, each) = size((23, 7), (1024, 32));
    let count = n * n * each;
    let place = |cell: usize, r: f32| ((cell + n) as f32 + 0.5 + 2.0 * r) % n as f32;
    let x = Vec::from_iter((0..count).map(|p| place(p / each % n, random(1, p))));
    let y = Vec::from_iter((0..count).map(|p| place(p / each / n, random(2, p))));
    let charge = noise(3, count, |r| 1.0 + 0.5 * r);
    let mut rho = vec![0.0f32; n * n];
    let seconds = #[target_data(map(to = x, y, charge), map(from = rho))]
    {
        time(|| deposit(n, &x, &y, &charge, &mut rho))
    };
    let mut want = vec![0.0; n * n];
    for p in 0..count {
        for (i, j) in
            [(0, 0), (1, 0), (0, 1), (1, 1)].map(|(i, j)| (x[p] as usize + i, y[p] as usize + j))
        {
            let wrap = |c: usize| if c == n { 0 } else { c };
            want[wrap(j) * n + wrap(i)] += charge[p] as f64
                * (1.0 - (x[p] as f64 - i as f64).abs())
                * (1.0 - (y[p] as f64 - j as f64).abs());
        }
    }
    (0..n * n).for_each(|cell| close(cell, rho[cell] as f64, want[cell], 1e-3));
    print_checksum(&rho);
    seconds
}
