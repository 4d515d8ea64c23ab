//! One attribute on an `impl` or a module that also has code for the host, and helpers with none.

use std::collections::HashMap;
use std::fmt;

use omp_offload::prelude::*;

#[derive(Clone, Copy, Debug, DeviceCopy, PartialEq)]
struct Colour(u8, u8, u8);

fn unmarked(x: u8) -> u8 {
    x / 2
}

#[offload]
#[declare_target]
impl Colour {
    fn inverse(self) -> Colour {
        Colour(!self.0, !self.1, self.blue())
    }

    fn blue(&self) -> u8 {
        self.2
    }

    fn hex(&self) -> String {
        format!("#{:02x}{:02x}{:02x}", self.0, self.1, self.2)
    }

    fn parse(text: &str) -> Result<Colour, std::num::ParseIntError> {
        let part = |at| u8::from_str_radix(&text[at..at + 2], 16);
        Ok(Colour(part(1)?, part(3)?, part(5)?))
    }

    fn census(colours: &[Colour]) -> HashMap<u8, usize> {
        let mut counts = HashMap::new();
        colours
            .iter()
            .for_each(|own| *counts.entry(own.blue()).or_default() += 1);
        counts
    }

    /// Regions call methods of this name, on other types.
    fn len(&self) -> usize {
        self.hex().len()
    }

    fn min(self) -> u8 {
        unmarked(self.0)
    }

    async fn later(self) -> Colour {
        self
    }

    fn invert_all(colours: &mut [Colour]) {
        #[target(teams, distribute, parallel_for)]
        for i in 0..colours.len() {
            colours[i] = colours[i.min(colours.len())].inverse();
        }
    }
}

#[test]
fn an_impl_may_have_methods_for_the_host() {
    let start = Vec::from_iter((0..200).map(|i| Colour(i, i / 2, i % 4)));
    let mut colours = start.clone();
    Colour::invert_all(&mut colours);
    assert_eq!(
        colours,
        Vec::from_iter(start.iter().map(|own| own.inverse()))
    );
    assert_eq!(Colour::parse(&colours[9].hex()), Ok(colours[9]));
    assert_eq!(
        (
            Colour::census(&colours)[&3],
            colours[0].len(),
            colours[0].min()
        ),
        (50, 7, 127)
    );
    drop(colours[0].later());
}

#[offload]
mod scene {
    use std::collections::BTreeMap;
    use std::fmt;
    use std::ops::{Add, Mul};

    use omp_offload::prelude::*;

    macro_rules! square {
        ($x:expr) => {
            $x * $x
        };
    }

    #[derive(Clone, Copy, Debug, Default, PartialEq)]
    pub struct Point {
        pub x: i64,
        pub y: i64,
    }

    impl Add for Point {
        type Output = Point;

        fn add(self, other: Point) -> Point {
            Point {
                x: self.x + other.x,
                y: self.y + other.y,
            }
        }
    }

    impl Mul<i64> for Point {
        type Output = Point;

        fn mul(self, by: i64) -> Point {
            Point {
                x: self.x * by,
                y: self.y * by,
            }
        }
    }

    impl fmt::Display for Point {
        fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
            write!(out, "({}, {})", self.x, self.y)
        }
    }

    impl From<&str> for Point {
        fn from(text: &str) -> Point {
            Point {
                x: text.parse().unwrap(),
                y: 0,
            }
        }
    }

    pub trait Shape {
        fn area(&self) -> i64;

        fn label(&self) -> String {
            format!("a shape of {}", self.area())
        }

        fn double_area(&self) -> i64 {
            2 * self.area()
        }
    }

    #[derive(Clone, Copy)]
    pub enum Tile {
        Square(Point),
        Empty,
    }

    impl Shape for Tile {
        fn area(&self) -> i64 {
            match self {
                Tile::Square(corner) => geometry::norm(*corner + *corner * 2),
                Tile::Empty => 0,
            }
        }
    }

    mod geometry {
        pub fn norm(point: super::Point) -> i64 {
            square!(point.x - 1) + square!(point.y)
        }
    }

    #[derive(Default)]
    pub struct Registry {
        names: BTreeMap<String, usize>,
    }

    impl Registry {
        pub fn add(&mut self, name: &str) {
            self.names.insert(name.to_uppercase(), name.len());
        }

        pub fn len(&self) -> usize {
            self.names.len()
        }
    }

    impl Drop for Registry {
        fn drop(&mut self) {
            self.names.clear();
        }
    }

    pub fn tiles(count: i64) -> Vec<Tile> {
        (0..count)
            .map(|x| {
                if x % 3 == 0 {
                    Tile::Empty
                } else {
                    Tile::Square(Point { x, y: 2 })
                }
            })
            .collect()
    }

    pub fn areas(count: i64, registry: &mut Registry) -> Vec<i64> {
        let tiles = tiles(count);
        registry.add(&tiles[1].label());
        let mut areas = vec![0; tiles.len()];
        #[target(teams, distribute, parallel_for)]
        for i in 0..tiles.len() {
            areas[i] = tiles[i].double_area() + tiles.len() as i64;
        }
        areas
    }

    /// The host's threads run it, as they would with no region in the module.
    pub fn on_the_host(values: &mut [i64]) {
        #[omp(parallel_for)]
        for i in 0..values.len() {
            values[i] += 1;
        }
    }
}

#[test]
fn an_offloaded_module_declares_what_its_regions_use() {
    use scene::Shape;
    let mut registry = scene::Registry::default();
    let mut areas = scene::areas(50, &mut registry);
    scene::on_the_host(&mut areas);
    assert_eq!(
        areas,
        Vec::from_iter(scene::tiles(50).iter().map(|tile| tile.double_area() + 51))
    );
    assert_eq!(
        (registry.len(), scene::Point::from("7").to_string()),
        (1, "(7, 0)".to_owned())
    );
}

#[declare_target]
mod hashing {
    pub const SEED: u32 = 17;

    #[derive(Clone, Copy)]
    pub struct State(pub u32);

    impl State {
        pub fn new() -> State {
            State(SEED)
        }

        pub fn absorb(&mut self, word: u32) {
            self.0 = scramble(self.0 ^ word);
        }

        pub fn of_file(path: &std::path::Path) -> std::io::Result<State> {
            std::fs::read(path).map(|bytes| State(bytes.len() as u32))
        }
    }

    fn scramble(x: u32) -> u32 {
        x.wrapping_mul(0x9e37_79b9).rotate_left(5)
    }

    pub fn digest(words: &[u32]) -> u32 {
        let mut state = State::new();
        words.iter().for_each(|word| state.absorb(*word));
        state.0
    }

    #[omp_offload::declare_target(device_type(host))]
    pub fn sum(words: &[u32]) -> u128 {
        words
            .iter()
            .map(|word| std::time::Duration::from_secs((*word).into()))
            .sum::<std::time::Duration>()
            .as_millis()
    }
}

use hashing::digest as renamed;

agree! {
    fn a_declared_module_serves_regions_outside_it(x in 0..50_u32) {
        (hashing::digest(&[x, 2, 3]), renamed(&[x]), [x, 1].iter().sum::<u32>())
    }
}

#[test]
fn its_other_functions_stay_the_hosts() {
    assert!(hashing::State::of_file("".as_ref()).is_err());
    assert_eq!(hashing::sum(&[1, 2]), 3000);
}

impl fmt::Display for Colour {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&self.hex())
    }
}

#[declare_target]
fn collatz(start: u64) -> u32 {
    fn next(n: u64) -> u64 {
        if is_even(n) { n / 2 } else { 3 * n + 1 }
    }
    fn is_even(n: u64) -> bool {
        n & 1 == 0
    }
    std::iter::successors(Some(start), |n| (*n > 1).then(|| next(*n))).count() as u32
}

#[test]
#[offload]
fn closures_and_nested_functions_need_no_attribute() {
    fn cube(x: usize) -> usize {
        x * x * x
    }
    fn report(x: usize) -> String {
        format!("{x}")
    }
    let (width, weights) = (7, vec![3, 5, 7]);
    let at = |row: usize, column: usize| row * width + column;
    let weighted = |row: usize| at(row, 1) * weights[row % 3];
    let rows = |text: &str| text.parse::<usize>().unwrap();
    let mut log = Vec::new();
    let mut note = |x: usize| log.push(report(x));
    let mut out = vec![0; 40];
    #[target(teams, distribute, parallel_for)]
    for i in 0..rows("40") {
        fn halve(x: usize) -> usize {
            x / 2
        }
        let note = halve(i);
        out[i] = weighted(i) + cube(note) + collatz(i as u64 + 1) as usize;
    }
    note(out[3]);
    assert_eq!(
        out,
        Vec::from_iter((0..40).map(|i| weighted(i) + cube(i / 2) + collatz(i as u64 + 1) as usize))
    );
    assert_eq!(log, [out[3].to_string()]);
}
