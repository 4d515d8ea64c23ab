//! Random sequences of directives, against a plain model of OpenMP 5.1's rules.

use super::*;

const LENGTH: usize = 8;

#[derive(Default)]
struct Model {
    host: [u32; LENGTH],
    device: [u32; LENGTH],
    /// Each mapping and its count.
    mappings: Vec<(Range<usize>, usize)>,
}

/// A directive that OpenMP makes an error.
struct Refused;

impl Model {
    fn find(
        &self,
        map: Map,
        section: &Range<usize>,
    ) -> std::result::Result<Option<usize>, Refused> {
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

    fn enter(&mut self, map: Map, section: Range<usize>, found: Option<usize>) {
        match found {
            Some(found) => self.mappings[found].1 += 1,
            None => {
                self.mappings.push((section.clone(), 1));
                self.device[section.clone()].fill(0);
            }
        }
        if map.kind == MapKind::To && (found.is_none() || map.always_to) {
            self.update(map, section);
        }
    }

    fn exit(&mut self, map: Map, section: Range<usize>, found: usize) {
        let is_last = self.mappings[found].1 == 1 || map.kind == MapKind::Delete;
        if map.kind == MapKind::From && (is_last || map.always_from) {
            self.update(map, section);
        }
        self.mappings[found].1 -= 1;
        if is_last {
            self.mappings.remove(found);
        }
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
}

/// The same steps on the runtime and on the model. `wrap` makes the elements raw or encoded.
struct Trial<T> {
    bench: Bench,
    model: Model,
    a: [T; LENGTH],
    wrap: fn(u32) -> T,
    random: fastrand::Rng,
}

impl<T: DeviceCopy + PartialEq + std::fmt::Debug> Trial<T> {
    fn item(&mut self, kinds: &[MapKind]) -> (Map, Range<usize>) {
        let (kind, always) = (
            *self.random.choice(kinds).unwrap(),
            self.random.u8(..4) == 0,
        );
        let map = Map {
            kind,
            always_to: always && kind == MapKind::To,
            always_from: always && kind == MapKind::From,
            present: self.random.u8(..8) == 0,
        };
        let start = self.random.usize(..=LENGTH);
        (map, start..self.random.usize(start..=LENGTH))
    }

    fn enter(&mut self) {
        let (map, section) = self.item(&[MapKind::To, MapKind::Alloc]);
        let item = part(map, self.a.omp_view(), section.clone());
        let outcome = self.bench.construct.enter(&[item]).map(Scope::keep);
        let found = self.model.find(map, &section);
        assert_eq!(outcome.is_ok(), found.is_ok(), "{outcome:?}");
        if let Ok(found) = found {
            self.model.enter(map, section, found);
        }
    }

    fn exit(&mut self) {
        let (map, section) = self.item(&[MapKind::From, MapKind::Release, MapKind::Delete]);
        let exit = self
            .bench
            .construct
            .exit(&[part(map, self.a.omp_view(), section.clone())]);
        let found = self.model.find(map, &section);
        assert_eq!(exit.is_ok(), found.is_ok());
        if let Ok(mut exit) = exit {
            exit.offer("a", self.a.omp_view_mut());
            exit.finish().unwrap();
        }
        if let Ok(Some(found)) = found {
            self.model.exit(map, section, found);
        }
    }

    fn update(&mut self) {
        let (map, section) = self.item(&[MapKind::To, MapKind::From]);
        let outcome =
            self.bench
                .construct
                .update(part(map, self.a.omp_view_mut(), section.clone()));
        assert_eq!(
            outcome.is_err(),
            map.present && self.model.find(map, &section).is_err()
        );
        if outcome.is_ok() {
            self.model.update(map, section);
        }
    }

    fn step(&mut self) {
        let (index, value) = (self.random.usize(..LENGTH), self.random.u32(..));
        match self.random.u8(..6) {
            0 => self.enter(),
            1 | 2 => self.exit(),
            3 => self.update(),
            4 => (self.a[index], self.model.host[index]) = ((self.wrap)(value), value),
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
    for seed in 0..30 {
        let mut trial = Trial {
            bench: Bench::new(),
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
