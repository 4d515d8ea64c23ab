//! A user's program, which `scripts/test-release` builds outside the checkout.

#![forbid(unsafe_code)]
#![deny(warnings, clippy::pedantic, clippy::nursery)]

use omp_offload::prelude::*;
use user::{Point, Shape};

#[offload]
fn matmul(size: usize, a: &[f32], b: &[f32], c: &mut [f32]) {
    #[target(teams, distribute, parallel_for, map(to = a, b), map(tofrom = c))]
    for i in 0..size {
        for j in 0..size {
            let mut sum = 0.0;
            for k in 0..size {
                sum += a[i * size + k] * b[k * size + j];
            }
            c[i * size + j] = sum;
        }
    }
}

fn main() {
    let mut product = vec![0.0; 4];
    matmul(
        2,
        &[1.0, 2.0, 3.0, 4.0],
        &[5.0, 6.0, 7.0, 8.0],
        &mut product,
    );
    assert_eq!(product, [19.0, 22.0, 43.0, 50.0]);

    let shapes = [
        Shape::Empty,
        Shape::Square(3),
        Shape::Box {
            corner: Point { x: 2, y: 5 },
        },
    ];
    assert_eq!(user::total_area(&shapes), Ok(19));
    assert_eq!(user::dot(&[1, 2, 3], &[4, 5, 6]), 32);
    assert_eq!(
        user::farthest(&[Point { x: 1, y: 9 }, Point { x: 4, y: 2 }]),
        Point { x: 4, y: 9 }
    );
    assert_eq!(user::count_digits(&[1, 11, 2, 21])[..3], [0, 3, 1]);
    assert_eq!(
        user::reverse_blocks(&[1, 2, 3, 4, 5, 6, 7, 8]),
        (vec![4, 3, 2, 1, 8, 7, 6, 5], 2)
    );
    assert_eq!(
        user::diffuse(vec![0, 8, 0, 0, 0], 2),
        Some(vec![0, 2, 0, 2, 0])
    );
    assert_eq!(user::resident(vec![1, 2, 3]), [12, 14, 16]);
    assert_eq!(user::on_host_threads(100), (4950, 99));
    assert_eq!(user::dispatched(3), -3);
    assert_eq!(user::Grid { cells: vec![1, 2] }.scaled(3), 9);
    assert_eq!(user::module::last_square(5), 16);
    println!("PASSED");
}
