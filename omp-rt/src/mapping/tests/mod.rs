//! The data environment on a mock device, whose "kernels" are reads and writes of its buffers.

mod coherent_model;
mod directives;
mod model;
mod regions;

use std::ops::Range;

use omp_compiler::Location;

use super::*;
use crate::base::error::assert_says;
use crate::base::error::{Error, Result};
use crate::data::{DeviceCopy, Section, View, Viewable, decode, encode};
use crate::device::Device;
use crate::device::tests::fixture;
use crate::hal::mock::Mock;

const HERE: Location = Location {
    file: "solver.rs",
    line: 12,
    column: 5,
};
const TO: Map = close(MapKind::To);
const FROM: Map = close(MapKind::From);
const TOFROM: Map = close(MapKind::ToFrom);
const ALLOC: Map = close(MapKind::Alloc);
const PRESENT: Map = Map {
    present: true,
    ..ALLOC
};

/// Separate copies show what each directive moves.
const fn close(kind: MapKind) -> Map {
    Map {
        close: true,
        ..Map::plain(kind)
    }
}

fn whole(map: Map, view: View<'_>) -> Item<'_> {
    Item {
        map: Some(map),
        ..Item::implicit("a", view)
    }
}

fn part(map: Map, view: View<'_>, section: Range<usize>) -> Item<'_> {
    Item {
        section: Some(Section::new(section)),
        ..whole(map, view)
    }
}

struct Bench {
    mock: Mock,
    device: &'static Device,
    construct: Construct,
}

impl Bench {
    fn new() -> Self {
        let (mock, device, _) = fixture();
        let construct = Construct::on(Some(device), HERE);
        Self {
            mock,
            device,
            construct,
        }
    }

    fn enter(&self, item: Item<'_>) -> Scope {
        self.construct.enter(&[item]).unwrap()
    }

    fn region<'a>(&self, item: Item<'a>) -> Result<RegionData<'a>> {
        RegionData::map(self.device, HERE, [item])
    }

    /// What a kernel reads at `index` of its first capture, a slice or array of `T`.
    fn load<T: DeviceCopy>(&self, data: &RegionData<'_>, index: usize) -> T {
        let mut bytes = vec![0; T::OMP_SHAPE.layout.size];
        let offset = offset_in_buffer(data, index * bytes.len());
        self.device
            .read(data.buffer(0), offset, &mut bytes)
            .unwrap();
        decode(&bytes)
    }

    fn store<T: DeviceCopy>(&self, data: &RegionData<'_>, index: usize, value: T) {
        let bytes = encode(&value);
        let offset = offset_in_buffer(data, index * bytes.len());
        self.device.write(data.buffer(0), offset, &bytes).unwrap();
    }

    /// Runs a region that does `view[index] = value`.
    fn assign<T: DeviceCopy>(&self, view: View<'_>, index: usize, value: T) {
        let data = self.region(Item::implicit("a", view)).unwrap();
        self.store(&data, index, value);
        data.finish().unwrap();
    }

    /// Runs a region that reads `view[index]`.
    fn fetch<T: DeviceCopy>(&self, view: View<'_>, index: usize) -> T {
        self.load(&self.region(Item::implicit("a", view)).unwrap(), index)
    }

    fn is_empty(&self) -> bool {
        let entries = table::Table::of(self.device).read();
        entries.touching(0..usize::MAX).next().is_none()
    }
}

fn offset_in_buffer(data: &RegionData<'_>, offset: usize) -> usize {
    data.window(0).map_or(offset, |window| {
        assert!((window.start..window.end).contains(&offset), "{window:?}");
        offset.wrapping_add(window.shift)
    })
}

fn leave(scope: Scope, view: View<'_>) -> Result<()> {
    let mut exit = scope.exit();
    exit.offer("a", view);
    exit.finish()
}
