//! A user's library with every macro in it. Its own code is clean, so any lint is about ours.

#![forbid(unsafe_code)]
#![deny(warnings, clippy::pedantic, clippy::nursery)]
#![deny(
    missing_docs,
    missing_debug_implementations,
    rust_2018_idioms,
    trivial_casts
)]
#![deny(
    trivial_numeric_casts,
    unreachable_pub,
    unused_qualifications,
    unused_lifetimes
)]

use std::ops::Add;

use omp_offload::prelude::*;

/// A struct.
#[derive(Clone, Copy, Debug, PartialEq, Eq, DeviceCopy)]
pub struct Point<T> {
    /// Across.
    pub x: T,
    /// Up.
    pub y: T,
}

/// An enum.
#[derive(Clone, Copy, Debug, DeviceCopy)]
pub enum Shape {
    /// No fields.
    Empty,
    /// An unnamed one.
    Square(i32),
    /// A named one.
    Box {
        /// Opposite the origin.
        corner: Point<i32>,
    },
}

/// A trait.
#[declare_target]
pub trait Area {
    /// A required method.
    fn area(&self) -> i32;

    /// A provided one.
    fn is_flat(&self) -> bool {
        self.area() == 0
    }
}

#[declare_target]
impl Area for Shape {
    fn area(&self) -> i32 {
        match *self {
            Self::Empty => 0,
            Self::Square(side) => side.pow(2),
            Self::Box { corner } => corner.x * corner.y,
        }
    }
}

#[declare_target]
impl Add for Point<i32> {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self {
            x: self.x + other.x,
            y: self.y + other.y,
        }
    }
}

#[declare_target]
struct Window<'a> {
    cells: &'a [i32],
}

#[declare_target]
impl Window<'_> {
    const fn mean_of_ends(&self) -> i32 {
        (self.cells[0] + self.cells[2]) >> 1
    }
}

#[declare_target]
static ORIGIN: Point<i32> = Point { x: 0, y: 0 };

/// A function.
#[declare_target]
#[must_use]
pub fn outermost(a: Point<i32>, b: Point<i32>) -> Point<i32> {
    ORIGIN
        + Point {
            x: a.x.max(b.x),
            y: a.y.max(b.y),
        }
}

/// # Errors
/// If an area is negative.
#[offload]
pub fn total_area(shapes: &[Shape]) -> Result<i32, omp_offload::Error> {
    let mut total = 0;
    let outcome = #[target(teams, distribute, parallel_for, reduction(+: total), fallible)]
    for shape in shapes {
        if shape.is_flat() {
            continue;
        }
        debug_assert!(shape.area() > 0, "{shape:?} is inside out");
        total += shape.area();
    };
    outcome.map(|()| total)
}

/// A generic function that is a region.
#[must_use]
#[target(teams, loop, reduction(+: sum), fp_model(precise))]
pub fn dot<T: DeviceNum>(a: &[T], b: &[T]) -> T {
    let mut sum = T::zero();
    for (a, b) in a.iter().zip(b) {
        sum += *a * *b;
    }
    sum
}

/// A reduction of the user's own.
#[must_use]
#[offload]
pub fn farthest(points: &[Point<i32>]) -> Point<i32> {
    let mut corner = ORIGIN;
    #[target(teams, distribute, parallel_for, reduction(outermost, identity = ORIGIN: corner))]
    for &point in points {
        corner = outermost(corner, point);
    }
    corner
}

/// Closures and atomics.
#[must_use]
#[offload]
pub fn count_digits(numbers: &[usize]) -> [u32; 10] {
    let mut counts = [0; 10];
    #[declare_target]
    let last_digit = |number: usize| number % 10;
    (0..numbers.len()).for_each(
        #[target(teams, distribute, parallel_for, if(numbers.len() > 1), device(omp_get_default_device()))]
        |i| {
            #[omp(atomic)]
            counts[last_digit(numbers[i])] += 1;
        },
    );
    counts
}

/// Teams and threads.
#[must_use]
#[offload]
pub fn reverse_blocks(input: &[i32]) -> (Vec<i32>, u32) {
    let (mut output, mut blocks) = (vec![0; input.len()], 0);
    #[target(teams, distribute, num_teams(2), thread_limit(4))]
    for block in 0..input.len() / 4 {
        #[omp(allocate(omp_pteam_mem_alloc))]
        let mut tile = [0; 4];
        let mut last = 0;
        #[omp(parallel)]
        {
            #[omp(for, nowait, schedule(static, 2))]
            for i in 0..4 {
                tile[i] = input[block * 4 + i];
            }
            barrier!();
            #[omp(for, firstprivate(last), lastprivate(last))]
            for i in 0..4 {
                last += tile[3 - i] - last;
                output[block * 4 + i] = last;
            }
            #[omp(single)]
            {
                #[omp(atomic)]
                blocks += u32::from(last == tile[0]);
            }
        }
    }
    (output, blocks)
}

/// A data block that is left early.
#[must_use]
#[offload]
pub fn diffuse(mut old: Vec<i32>, steps: usize) -> Option<Vec<i32>> {
    let mut new = vec![0; old.len()];
    #[target_data(map(tofrom = old, new))]
    for _ in 0..steps {
        let end = old.len().checked_sub(1)?;
        #[target(teams, distribute, parallel_for, simd)]
        for i in 1..end {
            new[i] = Window {
                cells: &old[i - 1..],
            }
            .mean_of_ends();
        }
        std::mem::swap(&mut old, &mut new);
    }
    Some(old)
}

#[declare_target]
#[declare_variant(doubled_on_device, match(device = {kind(nohost)}))]
#[declare_variant(negated, match(construct = {dispatch}))]
#[declare_simd(simdlen(4))]
fn doubled(x: i32) -> i32 {
    2 * x
}

#[declare_target]
const fn doubled_on_device(x: i32) -> i32 {
    x << 1
}

const fn negated(x: i32) -> i32 {
    -x
}

/// A variant.
#[must_use]
#[offload]
pub fn dispatched(x: i32) -> i32 {
    #[omp(dispatch)]
    doubled(x)
}

/// The data directives that stand alone.
#[must_use]
#[offload]
pub fn resident(values: Vec<i32>) -> Vec<i32> {
    let mut values = Mapped::from(values);
    target_enter_data!(map(to = values));
    for value in &mut values {
        *value += 5;
    }
    target_update!(to = values[0..3]);
    #[target(teams, distribute, parallel_for, nowait, depend(inout: values))]
    for i in 0..3 {
        values[i] = doubled(values[i]);
    }
    taskwait!();
    target_exit_data!(map(from = values));
    values.into_vec()
}

/// Constructs outside a region.
#[must_use]
#[offload]
pub fn on_host_threads(count: usize) -> (usize, usize) {
    let (mut sum, mut largest) = (0, 0);
    #[omp(parallel_for, reduction(+: sum))]
    for i in 0..count {
        sum += i;
    }
    #[omp(parallel, num_threads(2))]
    {
        #[omp(for, schedule(dynamic))]
        for i in 0..count {
            #[omp(critical)]
            {
                largest = i.max(largest);
            }
        }
        barrier!();
    }
    (sum, largest)
}

/// What a device can't hold whole.
#[derive(Debug)]
pub struct Grid {
    /// What it can.
    pub cells: Vec<i32>,
}

#[offload]
impl Grid {
    /// A block that gives a value.
    pub fn scaled(&mut self, factor: i32) -> i32 {
        #[target(map(tofrom = self.cells))]
        {
            for cell in &mut self.cells {
                *cell *= factor;
            }
            self.cells.iter().sum::<i32>()
        }
    }
}

/// A module.
#[offload]
pub mod module {
    use omp_offload::prelude::*;

    /// A private variable.
    #[must_use]
    pub fn last_square(count: u32) -> u32 {
        let mut square = 0;
        #[target(teams, distribute, parallel_for, collapse(2), lastprivate(square))]
        for i in 0..count {
            for j in 0..count {
                square = i * j;
            }
        }
        square
    }
}
