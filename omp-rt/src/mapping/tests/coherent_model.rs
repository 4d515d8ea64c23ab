//! Random directives, regions and host uses on two devices, against the same steps on one array.

use std::time::Instant;

use super::super::host::{Use, announce, lend_to_host};
use super::*;

const LENGTH: usize = 12;

/// `wrap` makes the elements raw or encoded.
struct Trial<'a, T> {
    benches: &'a [Bench; 2],
    a: [T; LENGTH],
    /// What the program computes with its attributes deleted.
    serial: [T; LENGTH],
    /// The open blocks, which are nested.
    blocks: Vec<Scope>,
    /// The elements that host code has borrowed, and uses without a word.
    exposed: Range<usize>,
    wrap: fn(u32) -> T,
    random: fastrand::Rng,
}

impl<T: DeviceCopy + PartialEq + std::fmt::Debug> Trial<'_, T> {
    fn section(&mut self) -> Range<usize> {
        let start = self.random.usize(..LENGTH);
        start..self.random.usize(start + 1..=LENGTH)
    }

    fn map(&mut self, kinds: &[MapKind]) -> Map {
        let (plain, always) = (
            Map::plain(*self.random.choice(kinds).unwrap()),
            self.random.u8(..4) == 0,
        );
        Map {
            always_to: always && plain.copies_in(),
            always_from: always && plain.copies_out(),
            ..plain
        }
    }

    fn announce(&mut self, usage: Use, section: Range<usize>) {
        announce(
            usage,
            "a",
            self.a.omp_view_mut(),
            Some(Section::new(section)),
            HERE,
        )
        .unwrap();
    }

    fn end_exposure(&mut self) {
        self.announce(Use::Constructs, 0..LENGTH);
        self.exposed = 0..0;
    }

    fn write(&mut self, index: usize) {
        self.serial[index] = (self.wrap)(self.random.u32(..));
        self.a[index] = self.serial[index];
    }

    fn leave_block(&mut self) {
        if let Some(scope) = self.blocks.pop() {
            leave(scope, self.a.omp_view_mut()).unwrap();
        }
    }

    /// It reads all of its section, and may write one element.
    fn region(&mut self, bench: &Bench, section: Range<usize>, seed: u64) {
        let (writes, map) = (self.random.bool(), self.map(&[MapKind::ToFrom]));
        let item = match writes {
            true => part(map, self.a.omp_view_mut(), section.clone()),
            false => part(Map::plain(MapKind::To), self.a.omp_view(), section.clone()),
        };
        // A section that extends a mapping is refused.
        let Ok(data) = bench.region(item) else { return };
        let seen = Vec::from_iter(section.clone().map(|index| bench.load::<T>(&data, index)));
        assert_eq!(seen, self.serial[section.clone()], "seed {seed}");
        if writes {
            let index = self.random.usize(section);
            self.serial[index] = (self.wrap)(self.random.u32(..));
            bench.store(&data, index, self.serial[index]);
        }
        data.finish().unwrap();
    }

    fn step(&mut self, seed: u64) {
        let (bench, section) = (&self.benches[self.random.usize(..2)], self.section());
        let index = self.random.usize(section.clone());
        match self.random.u8(..16) {
            0 | 1 => {
                self.end_exposure();
                let map = self.map(&[MapKind::From, MapKind::ToFrom]);
                (self.blocks).extend(bench.construct.enter(&[part(
                    map,
                    self.a.omp_view(),
                    section,
                )]));
            }
            2 => self.leave_block(),
            3 => {
                let map = Map::plain(*self.random.choice(&[MapKind::To, MapKind::From]).unwrap());
                (bench
                    .construct
                    .update(part(map, self.a.omp_view_mut(), section)))
                .unwrap();
            }
            4..9 => self.region(bench, section, seed),
            9 => {
                let (item, mut bytes) = (Item::implicit("a", self.a.omp_view()), encode(&self.a));
                current_bytes(bench.device, HERE, &item, &mut bytes).unwrap();
                assert_eq!(decode::<[T; LENGTH]>(&bytes), self.serial, "seed {seed}");
            }
            10 => {
                self.announce(Use::Read, section.clone());
                assert_eq!(self.a[section.clone()], self.serial[section], "seed {seed}");
            }
            11 => {
                self.write(index);
                self.announce(Use::Overwritten, index..index + 1);
            }
            12 => {
                self.end_exposure();
                self.announce(Use::Exposed, section.clone());
                self.exposed = section;
            }
            13 => {
                let mut item = part(
                    Map::plain(MapKind::ToFrom),
                    self.a.omp_view_mut(),
                    section.clone(),
                );
                lend_to_host(&mut item, HERE).unwrap();
                assert_eq!(self.a[section.clone()], self.serial[section], "seed {seed}");
                self.write(index);
            }
            _ if self.exposed.contains(&index) => self.write(index),
            _ => self.end_exposure(),
        }
        let exposed = self.exposed.clone();
        assert_eq!(self.a[exposed.clone()], self.serial[exposed], "seed {seed}");
    }
}

fn agrees_with_one_array<T: DeviceCopy + PartialEq + std::fmt::Debug>(wrap: fn(u32) -> T) {
    let seconds = std::env::var("OMPX_TEST_SECONDS").map_or(0, |text| text.parse().unwrap());
    let (benches, start) = (&[Bench::new(), Bench::new()], Instant::now());
    for seed in (0..).take_while(|seed| *seed < 60 || start.elapsed().as_secs() < seconds) {
        let mut trial = Trial {
            benches,
            a: [wrap(0); LENGTH],
            serial: [wrap(0); LENGTH],
            blocks: Vec::new(),
            exposed: 0..0,
            wrap,
            random: fastrand::Rng::with_seed(seed),
        };
        (0..200).for_each(|_| trial.step(seed));
        (0..trial.blocks.len()).for_each(|_| trial.leave_block());
        assert_eq!(trial.a, trial.serial, "seed {seed}");
    }
}

#[test]
fn raw_elements_are_never_stale() {
    agrees_with_one_array(|value| value);
}

#[test]
fn encoded_elements_are_never_stale() {
    agrees_with_one_array(|value| (value % 2 == 1, value, value as u8));
}
