//! Random sequences of directives, against a plain model of OpenMP 5.1's rules for separate copies.

use std::cmp::Reverse;
use std::time::Instant;

use super::*;

const LENGTH: usize = 8;
const STRUCTURED: &[MapKind] = &[MapKind::To, MapKind::From, MapKind::ToFrom, MapKind::Alloc];

#[derive(Clone, Default)]
struct Model {
    host: [u32; LENGTH],
    device: [u32; LENGTH],
    /// Each mapping and its count.
    mappings: Vec<(Range<usize>, usize)>,
}

/// A directive that OpenMP makes an error.
struct Refused;

type Clause = (Map, Range<usize>);
type Checked<T> = std::result::Result<T, Refused>;

impl Model {
    /// The position of the mapping that holds the item.
    fn find(&self, (map, section): &Clause) -> Checked<Option<usize>> {
        let touches =
            |(mapped, _): &(Range<usize>, usize)| section.clone().any(|i| mapped.contains(&i));
        match self.mappings.iter().position(touches) {
            Some(found) if !section.clone().all(|i| self.mappings[found].0.contains(&i)) => {
                Err(Refused)
            }
            None if map.present && !section.is_empty() => Err(Refused),
            found => Ok(found),
        }
    }

    fn is_resident(&self, index: usize) -> bool {
        self.mappings
            .iter()
            .any(|(mapped, _)| mapped.contains(&index))
    }

    /// One directive counts each mapping once. If it is refused, it changes nothing.
    fn enter(&mut self, items: &[Clause]) -> Checked<()> {
        let (mut next, old) = (self.clone(), self.mappings.len());
        let mut required = items.iter().filter(|(map, _)| map.present);
        required.try_for_each(|item| self.find(item).map(drop))?;
        let mut largest_first = Vec::from_iter(items.iter().filter(|item| !item.1.is_empty()));
        largest_first.sort_by_key(|item| Reverse(item.1.len()));
        for item @ (map, section) in largest_first {
            let found = next.find(item)?.unwrap_or_else(|| {
                next.mappings.push((section.clone(), 1));
                next.device[section.clone()].fill(0);
                next.mappings.len() - 1
            });
            if found < old {
                next.mappings[found].1 = self.mappings[found].1 + 1;
            }
            if map.copies_in() && (found >= old || map.always_to) {
                next.update(TO, section.clone());
            }
        }
        *self = next;
        Ok(())
    }

    /// It passes over the items that no one mapping holds.
    fn exit(&mut self, items: &[Clause]) {
        let before = self.clone();
        let found = items
            .iter()
            .filter_map(|item| Some((item, before.find(item).ok()??)));
        for ((map, _), found) in found.clone() {
            let count = &mut self.mappings[found].1;
            let left = if map.kind == MapKind::Delete {
                0
            } else {
                before.mappings[found].1 - 1
            };
            *count = left.min(*count);
        }
        for ((map, section), found) in found {
            if map.copies_out() && (self.mappings[found].1 == 0 || map.always_from) {
                self.update(FROM, section.clone());
            }
        }
        self.mappings.retain(|(_, count)| *count > 0);
    }

    fn update(&mut self, map: Map, section: Range<usize>) {
        for index in section {
            match map.kind {
                MapKind::To => self.device[index] = self.host[index],
                _ if self.is_resident(index) => self.host[index] = self.device[index],
                _ => {}
            }
        }
    }

    /// A region with this clause, which assigns one element of its section.
    fn region(&mut self, item: &Clause, index: usize, value: u32) -> Checked<()> {
        let (map, section) = item.clone();
        if self.find(item)?.is_some() {
            self.enter(std::slice::from_ref(item))?;
            self.device[index] = value;
            self.exit(std::slice::from_ref(item));
        } else if map.copies_out() && !section.is_empty() {
            self.host[index] = value;
        }
        Ok(())
    }
}

/// The same steps on the runtime and on the model. `wrap` makes the elements raw or encoded.
struct Trial<'a, T> {
    bench: &'a Bench,
    model: Model,
    a: [T; LENGTH],
    /// The `target_data` blocks that are open, in any threads.
    blocks: Vec<(Scope, Vec<Clause>)>,
    wrap: fn(u32) -> T,
    random: fastrand::Rng,
}

fn items<'a, T: DeviceCopy>(a: &'a [T; LENGTH], clauses: &[Clause]) -> Vec<Item<'a>> {
    let item = |(map, section): &Clause| part(*map, a.omp_view(), section.clone());
    clauses.iter().map(item).collect()
}

impl<T: DeviceCopy + PartialEq + std::fmt::Debug> Trial<'_, T> {
    fn item(&mut self, kinds: &[MapKind]) -> Clause {
        let (plain, always) = (
            close(*self.random.choice(kinds).unwrap()),
            self.random.u8(..4) == 0,
        );
        let map = Map {
            always_to: always && plain.copies_in(),
            always_from: always && plain.copies_out(),
            present: self.random.u8(..8) == 0,
            ..plain
        };
        let start = self.random.usize(..=LENGTH);
        (map, start..self.random.usize(start..=LENGTH))
    }

    fn clauses(&mut self, kinds: &[MapKind]) -> Vec<Clause> {
        Vec::from_iter((0..self.random.usize(1..=3)).map(|_| self.item(kinds)))
    }

    fn enter(&mut self, kinds: &[MapKind]) -> Option<(Scope, Vec<Clause>)> {
        let clauses = self.clauses(kinds);
        let outcome = self.bench.construct.enter(&items(&self.a, &clauses));
        assert_eq!(
            outcome.is_ok(),
            self.model.enter(&clauses).is_ok(),
            "{clauses:?}"
        );
        outcome.ok().zip(Some(clauses))
    }

    fn finish(&mut self, mut exit: Exit, clauses: &[Clause]) {
        exit.offer("a", self.a.omp_view_mut());
        exit.finish().unwrap();
        self.model.exit(clauses);
    }

    fn exit(&mut self) {
        let clauses = self.clauses(&[MapKind::From, MapKind::Release, MapKind::Delete]);
        let exit = self.bench.construct.exit(&items(&self.a, &clauses));
        let is_valid = clauses.iter().all(|item| self.model.find(item).is_ok());
        assert_eq!(exit.is_ok(), is_valid, "{clauses:?}");
        if let Ok(exit) = exit {
            self.finish(exit, &clauses);
        }
    }

    fn update(&mut self) {
        let item @ (map, _) = &self.item(&[MapKind::To, MapKind::From]);
        let outcome =
            (self.bench.construct).update(part(*map, self.a.omp_view_mut(), item.1.clone()));
        assert_eq!(
            outcome.is_err(),
            map.present && self.model.find(item).is_err()
        );
        if outcome.is_ok() {
            self.model.update(*map, item.1.clone());
        }
    }

    fn region(&mut self, value: u32) {
        let item @ (map, section) = &self.item(STRUCTURED);
        let Some(index) = self.random.choice(section.clone()) else {
            return;
        };
        let data = self
            .bench
            .region(part(*map, self.a.omp_view_mut(), section.clone()));
        assert_eq!(data.is_ok(), self.model.region(item, index, value).is_ok());
        if let Ok(data) = data {
            self.bench.store(&data, index, (self.wrap)(value));
            data.finish().unwrap();
        }
    }

    fn step(&mut self) {
        let (index, value) = (self.random.usize(..LENGTH), self.random.u32(..));
        match self.random.u8(..11) {
            0 => (self.enter(&[MapKind::To, MapKind::Alloc]).into_iter())
                .for_each(|own| own.0.keep()),
            1 => {
                let block = self.enter(STRUCTURED);
                self.blocks.extend(block);
            }
            2 | 3 if !self.blocks.is_empty() => {
                let (scope, clauses) = self.blocks.remove(index % self.blocks.len());
                self.finish(scope.exit(), &clauses);
            }
            2..6 => self.exit(),
            6 => self.update(),
            7 => self.region(value),
            8 | 9 => (self.a[index], self.model.host[index]) = ((self.wrap)(value), value),
            _ => {
                self.bench
                    .assign(self.a[index].omp_view_mut(), 0, (self.wrap)(value));
                match self.model.is_resident(index) {
                    true => self.model.device[index] = value,
                    false => self.model.host[index] = value,
                }
            }
        }
    }

    fn compare(&self, seed: u64) {
        assert_eq!(self.a, self.model.host.map(self.wrap), "seed {seed}");
        for (index, element) in self.a.iter().enumerate() {
            let data = self.bench.region(whole(PRESENT, element.omp_view()));
            let found = data.ok().map(|data| self.bench.load::<T>(&data, 0));
            let expected = self
                .model
                .is_resident(index)
                .then(|| (self.wrap)(self.model.device[index]));
            assert_eq!(found, expected, "seed {seed}, element {index}");
        }
    }
}

fn agrees_with_the_model<T: DeviceCopy + PartialEq + std::fmt::Debug>(wrap: fn(u32) -> T) {
    let seconds = std::env::var("OMPX_TEST_SECONDS").map_or(0, |text| text.parse().unwrap());
    // Each bench has a device and a table that last for good, so the seeds share one.
    let (bench, start) = (&Bench::new(), Instant::now());
    for seed in (0..).take_while(|seed| *seed < 30 || start.elapsed().as_secs() < seconds) {
        let mut trial = Trial {
            bench,
            blocks: Vec::new(),
            model: Model::default(),
            a: [wrap(0); LENGTH],
            wrap,
            random: fastrand::Rng::with_seed(seed),
        };
        for _ in 0..300 {
            trial.step();
            trial.compare(seed);
        }
        let host = trial.a.as_ptr_range();
        forget(host.start.addr()..host.end.addr());
    }
}

#[test]
fn raw_elements_agree_with_the_model() {
    agrees_with_the_model(|value| value);
}

#[test]
fn encoded_elements_agree_with_the_model() {
    agrees_with_the_model(|value| (value % 2 == 1, value, value as u8));
}
