//! Tuples, arrays, structs, enums and constants.

use std::cmp::Ordering;

use omp_offload::prelude::*;

use super::{pairs, rows};

#[derive(Clone, Copy, Debug, Default, PartialEq, PartialOrd, DeviceCopy)]
struct Particle {
    position: [f32; 3],
    charge: i8,
    alive: bool,
    mass: f64,
}

impl Particle {
    const ORIGIN: Self = Self {
        position: [0.0; 3],
        charge: -1,
        alive: true,
        mass: 0.5,
    };
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, DeviceCopy)]
struct Pair(u8, i64);

#[derive(Clone, Copy, Debug, PartialEq, PartialOrd, DeviceCopy)]
enum Shape {
    Point,
    Circle(f32),
    Box { width: f32, height: u16 },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, DeviceCopy)]
enum Level {
    High = 40,
    Low = -2,
    Middle,
}

/// Equal when the same to one decimal place.
#[derive(Clone, Copy, Debug, DeviceCopy)]
struct Rounded(f32);

#[declare_target]
impl PartialEq for Rounded {
    fn eq(&self, other: &Self) -> bool {
        (self.0 * 10.0).round() == (other.0 * 10.0).round()
    }
}

const SHAPES: [Shape; 5] = [
    Shape::Point,
    Shape::Circle(1.5),
    Shape::Circle(f32::NAN),
    Shape::Box {
        width: 2.0,
        height: 3,
    },
    Shape::Box {
        width: 2.0,
        height: 9,
    },
];
const WEIGHTS: &[f32] = &[0.25, 0.5, 0.25];
const STEPS: [[i32; 2]; 5] = [[0, 0], [1, 0], [0, 1], [-1, 0], [0, -1]];

#[declare_target]
static SQUARES: [u16; 200] = {
    let (mut squares, mut n) = ([0; 200], 0);
    while n < 200 {
        squares[n] = (n * n) as u16;
        n += 1;
    }
    squares
};

agree! {
    fn structs_are_built_changed_and_taken_apart(n in -3..4_i8) {
        let charge = n;
        let mut particle = Particle { charge, position: [1.0, 2.0, n as f32], ..Particle::ORIGIN };
        particle.position[n.unsigned_abs() as usize % 3] *= 4.0;
        particle.alive = n > 0;
        let before = particle;
        particle.mass += 1.0;
        let Particle { position: [x, .., z], mass: heavy, .. } = particle;
        let Pair(small, large) = Pair(n as u8, -(n as i64));
        (before, particle, x + z, heavy, small, large, Particle::default())
    }

    fn enums_carry_payloads((shape, other) in pairs(&SHAPES)) {
        let area = match shape {
            Shape::Point => 0.0,
            Shape::Circle(radius) if radius > 0.0 => radius * radius,
            Shape::Circle(_) => -1.0,
            Shape::Box { width, height: height @ ..5 } => width * height as f32,
            Shape::Box { width, .. } => width,
        };
        let mut grown = other;
        match &mut grown {
            Shape::Circle(size) | Shape::Box { width: size, .. } => *size += 1.0,
            point => *point = Shape::Box { width: area, height: 1 },
        }
        (area, grown, shape == other, shape < other, shape.partial_cmp(&other))
    }

    fn plain_enums_compare_and_cast((a, b) in pairs(&[Level::High, Level::Low, Level::Middle])) {
        use Level::*;
        (a as i32, a as u8, a == b, a != Low, a < b, a.cmp(&b), std::cmp::max(a, b), matches!(a, High | Middle))
    }

    fn compound_values_compare_in_order((a, b) in pairs(&[[1, 2], [1, 3], [0, 9], [2, -1]])) {
        let (left, right) = (Pair(a[0] as u8, a[1]), Pair(b[0] as u8, b[1]));
        let order = a[0].cmp(&b[0]).then(a[1].cmp(&b[1]).reverse()).then_with(|| Ordering::Equal);
        let tests = [order.is_lt(), order.is_le(), order.is_eq(), order.is_ne(), order.is_ge(), order.is_gt()];
        let long = ([a[0]; 20] == [b[0]; 20], a[..] < b[..1 + (b[1] > 2) as usize]);
        (a == b, a < b, (a[1], a[0]) >= (b[1], b[0]), left.cmp(&right), Some(left) == Some(right), None < Some(a), tests, long)
    }

    fn a_declared_comparison_is_the_one_used((a, b) in pairs(&[0.51, 0.54, 0.56])) {
        (Rounded(a) == Rounded(b), (1, Rounded(a)) != (1, Rounded(b)))
    }

    fn constants_and_statics_are_indexed(n in 0..25_usize) {
        const OFFSET: usize = 3;
        let [dx, dy] = STEPS[n % STEPS.len()];
        let smooth: f32 = WEIGHTS.iter().zip(&SQUARES[n..]).map(|(weight, &square)| weight * square as f32).sum();
        (dx, dy, STEPS[n % 5][1], SQUARES[n * 7 + OFFSET], smooth, b"ACGT"[n % 4], SHAPES[n % 5], std::f64::consts::PI, size_of::<Pair>(), const { OFFSET * 2 })
    }

    fn arrays_are_values(row in rows()) {
        let mut grid = [[0; 7]; 9];
        for (i, line) in grid.iter_mut().enumerate() {
            *line = row.map(|value| value * i as i32);
        }
        let snapshot = grid;
        grid[3][row[0].unsigned_abs() as usize % 7] = 99;
        grid.swap(0, 3);
        let table: [i64; 40] = std::array::from_fn(|i| i as i64 * row[i % 7] as i64);
        let chosen = if row[1] > 0 { snapshot } else { grid };
        (snapshot[3], grid[0], chosen[3], table[row[2].unsigned_abs() as usize], grid.as_flattened().iter().sum::<i32>(), [0_u8; 0].len())
    }

    fn arrays_hold_structs_and_enums(row in rows()) {
        let mut particles = [Particle::ORIGIN; 7];
        let mut slots = [None; 7];
        for (i, &value) in row.iter().enumerate() {
            let place = value.rem_euclid(7) as usize;
            particles[place].charge += i as i8;
            particles[place].position[i % 3] = value as f32;
            slots[place] = Some((i as u8, SHAPES[i % 5]));
        }
        (particles, slots)
    }

    fn slice_patterns_match_lengths(row in rows()) {
        let [first, middle @ .., last] = row;
        let summary = match &row[..row[0].unsigned_abs() as usize % 5] {
            [] => 0,
            [only] => *only,
            [a, b] if a < b => a + b,
            [a, rest @ .., z] => a * z + rest.len() as i32,
        };
        (first, middle, last, summary)
    }

    fn options_have_their_methods((a, b) in pairs(&[None, Some(-4), Some(0), Some(9)])) {
        let mut slot = a;
        let (taken, replaced) = (slot.take(), slot.replace(5));
        if let Some(inner) = slot.as_mut() {
            *inner += 1;
        }
        let tests = [a.is_some(), a.is_none(), a.is_some_and(|n| n > 0), a.is_none_or(|n| n > 0)];
        let values = [a.unwrap_or(1), a.unwrap_or_else(|| 2), a.unwrap_or_default(), a.map_or(3, |n| n * 2), a.map_or_else(|| 4, |n| n + 1), slot.unwrap(), slot.expect("just set")];
        let options = [a.map(|n| n - 1), a.and_then(|n| 36_i32.checked_div(n)), a.filter(|n| *n < 0), a.or(b), a.or_else(|| b.map(|n| n + 1)), a.as_ref().copied(), b.as_ref().cloned()];
        let result = a.ok_or(7_u8).and_then(|n| if n == 0 { Err(8) } else { Ok(n) });
        let results = (result.is_ok(), result.is_err(), result.ok(), result.err(), result.map(|n| n as f32).map_err(|code| code + 1), result.unwrap_or(0), result.unwrap_or_else(|code| code.into()));
        (taken, replaced, tests, values, options, a.zip(b), results, (a < b).then_some(1.5))
    }
}

macro_rules! with_a_hundred {
    ($($name:ident)*) => {
        #[test]
        #[offload]
        fn a_hundred_captures_pass_the_argument_limit() {
            let mut count = 0_u32;
            $(count += 1; let $name = (vec![count as f64; 4], [count as f64; 8]);)*
            let mut totals = [0.0; 4];
            #[target(teams, distribute, parallel_for)]
            for i in 0..4 {
                $(totals[i] += $name.0[i] + $name.1[i];)*
            }
            assert_eq!(totals, [10_100.0; 4]);
        }
    };
}

with_a_hundred! {
    a0 a1 a2 a3 a4 a5 a6 a7 a8 a9 b0 b1 b2 b3 b4 b5 b6 b7 b8 b9 c0 c1 c2 c3 c4 c5 c6 c7 c8 c9 d0 d1 d2 d3 d4 d5 d6 d7 d8 d9
    e0 e1 e2 e3 e4 e5 e6 e7 e8 e9 f0 f1 f2 f3 f4 f5 f6 f7 f8 f9 g0 g1 g2 g3 g4 g5 g6 g7 g8 g9 h0 h1 h2 h3 h4 h5 h6 h7 h8 h9
    i0 i1 i2 i3 i4 i5 i6 i7 i9 j0 j1 j2 j3 j4 j5 j6 j7 j8 j9 k0
}
