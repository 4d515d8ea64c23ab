//! `Vec`s whose elements own data, or are not `Copy`.

use std::sync::{Arc, LazyLock};

use omp_offload::prelude::*;

use crate::data_support::assert_refused;

pub fn ragged(rows: usize) -> Vec<Vec<u32>> {
    let row = |r: usize| Vec::from_iter((0..r * 7 % 5).map(|c| ((r * 31 + c * 17) % 23) as u32));
    (0..rows).map(row).collect()
}

#[test]
#[offload]
fn a_grid_of_rows_is_read_and_written() {
    let grid = Vec::from_iter((0..40).map(|r| Vec::from_iter((0..30).map(|c| r * c % 11))));
    let mut next = vec![vec![-1; 30]; 40];
    #[target(teams, distribute, parallel_for)]
    for r in 1..39 {
        for c in 1..next[r].len() - 1 {
            next[r][c] = grid[r - 1][c] + grid[r + 1][c] + grid[r][c - 1] + grid[r][c + 1];
        }
    }
    for (r, c) in (0..1200).map(|at| (at / 30, at % 30)) {
        let is_inner = (1..39).contains(&r) && (1..29).contains(&c);
        let sum = || grid[r - 1][c] + grid[r + 1][c] + grid[r][c - 1] + grid[r][c + 1];
        assert_eq!(next[r][c], if is_inner { sum() } else { -1 });
    }
}

#[test]
#[offload]
fn ragged_rows_are_sorted_in_place() {
    let mut rows = ragged(200);
    #[target(teams, distribute, parallel_for)]
    for row in rows.iter_mut() {
        row.sort_unstable();
    }
    let mut expected = ragged(200);
    expected.iter_mut().for_each(|row| row.sort_unstable());
    assert_eq!(rows, expected);
}

#[offload]
fn totals(cube: &[Vec<Vec<u32>>]) -> Vec<u32> {
    let mut out = vec![0; cube.len()];
    #[target(teams, distribute, parallel_for)]
    for (total, plane) in out.iter_mut().zip(cube) {
        *total = plane.iter().flatten().sum::<u32>() + 1000 * plane.len() as u32;
    }
    out
}

#[test]
fn one_region_takes_even_ragged_and_empty_nests() {
    let even = vec![vec![vec![3; 4]; 2]; 6];
    let uneven = Vec::from_iter((0..20).map(ragged));
    for cube in [
        even,
        uneven,
        vec![vec![]; 3],
        vec![vec![vec![]; 2]; 2],
        vec![],
    ] {
        let total =
            |plane: &Vec<Vec<u32>>| plane.concat().iter().sum::<u32>() + 1000 * plane.len() as u32;
        assert_eq!(totals(&cube), Vec::from_iter(cube.iter().map(total)));
    }
}

#[test]
#[offload]
fn an_index_past_its_own_row_panics_though_the_next_row_follows() {
    let (rows, mut out) = (vec![vec![1, 2, 3], vec![4], vec![5, 6, 7]], [0; 3]);
    assert_refused(&["the len is 1 but the index is 2"], || {
        #[target(teams, distribute, parallel_for)]
        for r in 0..3 {
            out[r] = rows[r][2];
        }
    });
}

#[declare_target]
#[derive(Clone, Debug, PartialEq)]
enum Phase {
    Resting,
    Moving { speed: i32 },
}

#[declare_target]
#[derive(Clone, Debug, PartialEq)]
struct Particle {
    label: String,
    position: [i32; 2],
    phase: Phase,
    near: Vec<usize>,
    born: std::time::Duration,
}

#[declare_target]
impl Particle {
    fn advance(&mut self) {
        self.phase = match self.phase {
            Phase::Resting => Phase::Moving {
                speed: self.near.len() as i32,
            },
            Phase::Moving { speed } => {
                self.position[1] += speed;
                Phase::Resting
            }
        };
        self.near
            .iter_mut()
            .for_each(|other| *other += self.label.len());
    }
}

#[test]
#[offload]
fn elements_keep_the_fields_that_a_device_lacks() {
    let make = |at: usize| Particle {
        label: format!("p{at}"),
        position: [at as i32, 0],
        phase: if at % 3 == 0 {
            Phase::Resting
        } else {
            Phase::Moving { speed: 5 }
        },
        near: (0..at % 4).collect(),
        born: std::time::Duration::from_secs(at as u64),
    };
    let mut particles = Vec::from_iter((0..150).map(make));
    let mut expected = particles.clone();
    for _ in 0..2 {
        #[target(teams, distribute, parallel_for)]
        for at in 0..150 {
            particles[at].advance();
        }
        expected.iter_mut().for_each(Particle::advance);
    }
    assert_eq!(particles, expected);
}

#[declare_target]
enum Shape {
    Point,
    Polygon(Vec<(i32, i32)>),
    Scaled {
        by: i32,
        corners: Option<Box<[i32; 2]>>,
    },
}

#[declare_target]
struct Body<'a> {
    shape: Shape,
    material: Arc<Material>,
    window: &'a [i32],
}

#[declare_target]
struct Material {
    density: i32,
    layers: Vec<i32>,
}

#[declare_target]
fn mass(body: &Body<'_>) -> i32 {
    let size = match &body.shape {
        Shape::Point => 1,
        Shape::Polygon(points) => points.iter().map(|(x, y)| x * y).sum(),
        Shape::Scaled {
            by,
            corners: Some(corners),
        } => by * corners[1],
        Shape::Scaled { by, .. } => *by,
    };
    size * body.material.density + body.material.layers.len() as i32 + body.window[1]
}

#[declare_target]
fn heaviest<'a, 'b>(bodies: &'a [Body<'b>]) -> Option<&'a Body<'b>> {
    let mut best: Option<&Body<'_>> = None;
    for body in bodies {
        if best.is_none_or(|best| mass(body) > mass(best)) {
            best = Some(body);
        }
    }
    best
}

#[test]
#[offload]
fn enums_own_data_and_pointers_share_it() {
    let numbers = Vec::from_iter(0..100);
    let materials = [2, 3].map(|density| {
        Arc::new(Material {
            density,
            layers: vec![0; density as usize],
        })
    });
    let body = |at: i32| Body {
        shape: match at % 4 {
            0 => Shape::Point,
            1 => Shape::Polygon(vec![(at, 2); at as usize % 3]),
            _ => Shape::Scaled {
                by: at,
                corners: (at % 4 == 2).then(|| [0, 4].into()),
            },
        },
        material: Arc::clone(&materials[at as usize % 2]),
        window: &numbers[at as usize..][..5],
    };
    let (bodies, mut out) = (Vec::from_iter((0..60).map(body)), vec![None; 60]);
    #[target(teams, distribute, parallel_for)]
    for at in 0..60 {
        let lightest = bodies[at..].iter().min_by_key(|body| mass(body));
        out[at] = heaviest(&bodies[..at]).map(|body| (body.window[0], lightest.unwrap().window[0]));
    }
    for at in 0..60 {
        let lightest = bodies[at..].iter().min_by_key(|body| mass(body)).unwrap();
        let expected = heaviest(&bodies[..at]).map(|body| (body.window[0], lightest.window[0]));
        assert_eq!(out[at], expected);
    }
}

#[test]
#[offload]
fn mutable_slices_of_other_buffers_are_written_in_place() {
    let (mut first, mut second) = ([1; 6], vec![2; 3]);
    let (low, high) = first.split_at_mut(2);
    let mut rows = vec![high, &mut second, low];
    #[target(teams, distribute, parallel_for)]
    for (r, row) in rows.iter_mut().enumerate() {
        row.iter_mut().for_each(|cell| *cell += 10 * r);
    }
    assert_eq!((first, second), ([21, 21, 1, 1, 1, 1], vec![12; 3]));
}

const STENCILS: &[&[i32]] = &[&[1], &[1, -2, 1], &[], &[3, 4]];
static SQUARES: LazyLock<Vec<Vec<i32>>> =
    LazyLock::new(|| Vec::from_iter((0..5).map(|n| Vec::from_iter((0..=n).map(|k| k * k)))));
static WORDS: [&str; 3] = ["one", "three", "eleven"];

#[declare_target]
fn from_tables(at: usize) -> i32 {
    let stencil: i32 = STENCILS[at % 4].iter().map(|weight| weight.abs()).sum();
    stencil + SQUARES[at % 5].last().unwrap() * 10 + WORDS[at % 3].len() as i32 * 1000
}

#[test]
#[offload]
fn constants_may_be_slices_of_slices() {
    let mut out = vec![0; 60];
    #[target(teams, distribute, parallel_for)]
    for at in 0..60 {
        out[at] = from_tables(at);
    }
    assert_eq!(out, Vec::from_iter((0..60).map(from_tables)));
}
