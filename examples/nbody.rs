//! Gravity among a few hundred stars, stepped by leapfrog. Energy and momentum must be conserved.

use std::ops::{Add, AddAssign, Mul, Sub};

use omp_offload::prelude::*;

const SOFTENING: f64 = 0.1;

#[derive(Clone, Copy, Debug, Default, PartialEq, DeviceCopy)]
struct Vec3 {
    x: f64,
    y: f64,
    z: f64,
}

#[declare_target]
impl Vec3 {
    const ZERO: Self = Self::new(0.0, 0.0, 0.0);

    const fn new(x: f64, y: f64, z: f64) -> Self {
        Self { x, y, z }
    }

    fn dot(self, other: Self) -> f64 {
        self.x * other.x + self.y * other.y + self.z * other.z
    }
}

#[declare_target]
impl Add for Vec3 {
    type Output = Self;

    fn add(self, other: Self) -> Self::Output {
        Self::new(self.x + other.x, self.y + other.y, self.z + other.z)
    }
}

#[declare_target]
impl AddAssign for Vec3 {
    fn add_assign(&mut self, other: Self) {
        *self = *self + other;
    }
}

#[declare_target]
impl Sub for Vec3 {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        self + -1.0 * other
    }
}

#[declare_target]
impl Mul<Vec3> for f64 {
    type Output = Vec3;

    fn mul(self, Vec3 { x, y, z }: Vec3) -> Vec3 {
        Vec3::new(self * x, self * y, self * z)
    }
}

#[declare_target]
impl std::iter::Sum for Vec3 {
    fn sum<I: Iterator<Item = Self>>(terms: I) -> Self {
        terms.fold(Self::ZERO, Add::add)
    }
}

#[derive(Clone, Copy, DeviceCopy)]
struct Star {
    position: Vec3,
    velocity: Vec3,
    mass: f64,
}

#[declare_target]
impl Star {
    fn distance_to(&self, other: &Star) -> f64 {
        let apart = other.position - self.position;
        (apart.dot(apart) + SOFTENING.powi(2)).sqrt()
    }

    fn pull_of(&self, other: &Star) -> Vec3 {
        other.mass / self.distance_to(other).powi(3) * (other.position - self.position)
    }

    fn drift(&mut self, dt: f64) {
        self.position += dt * self.velocity;
    }
}

#[offload]
fn step(stars: &mut [Star], accelerations: &mut [Vec3], dt: f64) {
    #[target(teams, distribute, parallel_for)]
    for star in stars.iter_mut() {
        star.drift(0.5 * dt);
    }
    #[target(teams, distribute, parallel_for)]
    for (acceleration, star) in accelerations.iter_mut().zip(stars.iter()) {
        *acceleration = stars.iter().map(|other| star.pull_of(other)).sum();
    }
    #[target(teams, distribute, parallel_for)]
    for (star, &acceleration) in stars.iter_mut().zip(accelerations.iter()) {
        star.velocity += dt * acceleration;
        star.drift(0.5 * dt);
    }
}

#[offload]
fn energy(stars: &[Star]) -> f64 {
    let mut total = 0.0;
    #[target(teams, distribute, parallel_for, reduction(+: total))]
    for (i, star) in stars.iter().enumerate() {
        total += 0.5 * star.mass * star.velocity.dot(star.velocity);
        for other in &stars[i + 1..] {
            total -= star.mass * other.mass / star.distance_to(other);
        }
    }
    total
}

fn momentum(stars: &[Star]) -> Vec3 {
    stars.iter().map(|star| star.mass * star.velocity).sum()
}

fn disc(count: usize) -> Vec<Star> {
    let star = |i: usize| {
        let radius = ((i + 1) as f64 / count as f64).sqrt();
        let (sin, cos) = (2.4 * i as f64).sin_cos();
        Star {
            position: Vec3::new(radius * cos, radius * sin, 0.05 * (i as f64).sin()),
            velocity: radius * Vec3::new(-sin, cos, 0.0),
            mass: 1.0 / count as f64,
        }
    };
    (0..count).map(star).collect()
}

pub fn main() {
    let mut stars = disc(128);
    let mut accelerations = vec![Vec3::ZERO; stars.len()];
    let (start, energy_before, momentum_before) =
        (stars[100].position, energy(&stars), momentum(&stars));
    for _ in 0..20 {
        step(&mut stars, &mut accelerations, 0.01);
    }
    let drift = (energy(&stars) / energy_before - 1.0).abs();
    let kick = momentum(&stars) - momentum_before;
    let moved = stars[100].position - start;
    println!("energy:          {energy_before:.6}");
    println!("relative drift:  {drift:.1e}");
    assert!(moved.dot(moved) > 0.01, "the stars did not move");
    assert!(drift < 1e-4, "energy is not conserved");
    assert!(kick.dot(kick) < 1e-24, "momentum is not conserved");
    println!("PASSED");
}
