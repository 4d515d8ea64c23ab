use std::sync::OnceLock;

use omp_offload::prelude::*;

macro_rules! twice {
    ($value:expr) => {
        2.0 * $value
    };
}

static TABLE: OnceLock<Vec<f32>> = OnceLock::new();

#[offload]
fn refused(n: usize, a: &mut [f32], kept: &mut Vec<usize>) {
    #[target(teams, distribute, parallel_for)]
    for i in 0..n {
        a[i] = *Box::new(1.0);
    }
    #[target(teams, distribute, parallel_for)]
    for i in 0..n {
        a[i] = twice!(a[i]);
    }
    #[target(teams, distribute, parallel_for)]
    for i in 0..n {
        kept.push(i);
    }
    #[target(teams, distribute, parallel_for)]
    for i in 0..n {
        a[i] = TABLE.get_or_init(|| vec![0.0; n])[i];
    }
}

struct Settings {
    scale: f32,
}

#[declare_target]
fn scaled(settings: &Settings, x: f32) -> f32 {
    settings.scale * x
}

#[offload]
fn undeclared_capture(settings: &Settings, a: &mut [f32]) {
    #[target(teams, distribute, parallel_for)]
    for x in a.iter_mut() {
        *x = scaled(settings, *x);
    }
}

fn takes(_: impl Fn(f32) -> f32) {}

#[offload]
fn closure_with_an_undeclared_capture(settings: Settings) {
    takes(#[declare_target] |x: f32| scaled(&settings, x));
}

fn main() {}
