//! Programs that were written for rayon, and have gained nothing but attributes.

// Its `main` is the example's.
#[allow(dead_code)]
#[path = "../../examples/path_tracer.rs"]
mod path_tracer;

use path_tracer::{Camera, render, scene};

use crate::support::{Workload, close, print_checksum, samples, size, time};

pub const WORKLOADS: &[&[Workload]] = &[&[("path_tracer", 0.7, trace)]];

/// 49 shapes at 1280 × 720, with 128 paths a pixel and up to 8 bounces. The picture's copy to the host counts.
fn trace() -> f64 {
    let (width, height, paths) = size((37, 21, 4), (1280, 720, 128));
    let camera = Camera {
        width,
        height,
        samples: paths,
    };
    let (scene, mut image) = (scene(), Vec::new());
    let seconds = time(|| image = render(camera, &scene));
    for at in samples(image.len(), 200) {
        let error = (image[at] - camera.pixel(&scene, at)).length();
        close(at, error.into(), 0.0, 1e-4);
    }
    print_checksum(&Vec::from_iter(image.iter().flat_map(|own| own.to_array())));
    seconds
}
