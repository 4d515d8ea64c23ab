//! A path tracer that was written for rayon, with `glam`, `rand`, recursion and trait objects.
//!
//! Without its attributes it is that program. It needs the features `glam`, `rand_pcg` and `rayon`.

use std::sync::Arc;

use glam::{Vec3, vec3};
use omp_offload::prelude::*;
use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg32;
use rayon::prelude::*;

const BOUNCES: u32 = 8;

#[declare_target]
pub struct Ray {
    origin: Vec3,
    direction: Vec3,
}

#[declare_target]
pub struct Hit<'a> {
    distance: f32,
    point: Vec3,
    normal: Vec3,
    material: &'a dyn Material,
}

#[declare_target]
pub trait Material: Send + Sync {
    /// What the surface keeps of the light, and where that comes from.
    fn scatter(&self, ray: &Ray, hit: &Hit<'_>, rng: &mut Pcg32) -> Option<(Vec3, Vec3)>;
}

#[declare_target]
pub trait Shape: Send + Sync {
    fn hit(&self, ray: &Ray, limit: f32) -> Option<Hit<'_>>;
}

#[declare_target]
fn random_direction(rng: &mut Pcg32) -> Vec3 {
    loop {
        let point = 2.0 * vec3(rng.random(), rng.random(), rng.random()) - 1.0;
        if (1e-6..1.0).contains(&point.length_squared()) {
            return point.normalize();
        }
    }
}

#[declare_target]
struct Matte(Vec3);

#[declare_target]
impl Material for Matte {
    fn scatter(&self, _: &Ray, hit: &Hit<'_>, rng: &mut Pcg32) -> Option<(Vec3, Vec3)> {
        Some((self.0, hit.normal + 0.999 * random_direction(rng)))
    }
}

#[declare_target]
struct Metal {
    colour: Vec3,
    roughness: f32,
}

#[declare_target]
impl Material for Metal {
    fn scatter(&self, ray: &Ray, hit: &Hit<'_>, rng: &mut Pcg32) -> Option<(Vec3, Vec3)> {
        let direction = ray.direction.reflect(hit.normal) + self.roughness * random_direction(rng);
        (direction.dot(hit.normal) > 0.0).then_some((self.colour, direction))
    }
}

#[declare_target]
struct Glass(f32);

#[declare_target]
impl Material for Glass {
    fn scatter(&self, ray: &Ray, hit: &Hit<'_>, rng: &mut Pcg32) -> Option<(Vec3, Vec3)> {
        let (normal, ratio) = match ray.direction.dot(hit.normal) < 0.0 {
            true => (hit.normal, 1.0 / self.0),
            false => (-hit.normal, self.0),
        };
        let slant = 1.0 + ray.direction.dot(normal);
        let mirrored = 0.04 + 0.96 * slant * slant * slant * slant * slant;
        let refracted = ray.direction.refract(normal, ratio);
        match rng.random::<f32>() < mirrored || refracted == Vec3::ZERO {
            true => Some((Vec3::ONE, ray.direction.reflect(normal))),
            false => Some((Vec3::ONE, refracted)),
        }
    }
}

#[declare_target]
struct Sphere {
    centre: Vec3,
    radius: f32,
    material: Arc<dyn Material>,
}

#[declare_target]
impl Shape for Sphere {
    fn hit(&self, ray: &Ray, limit: f32) -> Option<Hit<'_>> {
        let offset = self.centre - ray.origin;
        let middle = offset.dot(ray.direction);
        let square = middle * middle - offset.length_squared() + self.radius * self.radius;
        if square < 0.0 {
            return None;
        }
        let half = square.sqrt();
        let distance = [middle - half, middle + half]
            .into_iter()
            .find(|own| (1e-3..limit).contains(own))?;
        let point = ray.origin + distance * ray.direction;
        Some(Hit {
            distance,
            point,
            normal: (point - self.centre) / self.radius,
            material: &*self.material,
        })
    }
}

#[declare_target]
struct Floor(Arc<dyn Material>);

#[declare_target]
impl Shape for Floor {
    fn hit(&self, ray: &Ray, limit: f32) -> Option<Hit<'_>> {
        let distance = -ray.origin.y / ray.direction.y;
        (1e-3..limit).contains(&distance).then(|| Hit {
            distance,
            point: ray.origin + distance * ray.direction,
            normal: Vec3::Y,
            material: &*self.0,
        })
    }
}

#[declare_target]
fn radiance(ray: &Ray, scene: &[Box<dyn Shape>], bounces: u32, rng: &mut Pcg32) -> Vec3 {
    if bounces == 0 {
        return Vec3::ZERO;
    }
    let mut nearest: Option<Hit<'_>> = None;
    for shape in scene {
        let limit = nearest.as_ref().map_or(f32::MAX, |hit| hit.distance);
        if let Some(hit) = shape.hit(ray, limit) {
            nearest = Some(hit);
        }
    }
    let Some(hit) = nearest else {
        return Vec3::ONE.lerp(vec3(0.5, 0.7, 1.0), 0.5 * (ray.direction.y + 1.0));
    };
    match hit.material.scatter(ray, &hit, rng) {
        Some((colour, direction)) => {
            let next = Ray {
                origin: hit.point,
                direction: direction.normalize(),
            };
            colour * radiance(&next, scene, bounces - 1, rng)
        }
        None => Vec3::ZERO,
    }
}

#[derive(Clone, Copy, DeviceCopy)]
pub struct Camera {
    pub width: usize,
    pub height: usize,
    pub samples: u32,
}

#[declare_target]
impl Camera {
    pub fn pixel(&self, scene: &[Box<dyn Shape>], at: usize) -> Vec3 {
        let mut rng = Pcg32::seed_from_u64(at as u64);
        let mut sum = Vec3::ZERO;
        for _ in 0..self.samples {
            let x = ((at % self.width) as f32 + rng.random::<f32>()) / self.width as f32;
            let y = ((at / self.width) as f32 + rng.random::<f32>()) / self.height as f32;
            let ray = Ray {
                origin: vec3(0.0, 2.5, -8.0),
                direction: vec3(1.2 * (x - 0.5), 0.05 - 0.675 * y, 1.0).normalize(),
            };
            sum += radiance(&ray, scene, BOUNCES, &mut rng);
        }
        sum / self.samples as f32
    }
}

#[offload]
pub fn render(camera: Camera, scene: &[Box<dyn Shape>]) -> Vec<Vec3> {
    (0..camera.width * camera.height)
        .into_par_iter()
        .map(
            #[target(teams, distribute, parallel_for)]
            |at| camera.pixel(scene, at),
        )
        .collect()
}

/// Each ball's centre, radius and colour. They are matte, metal and glass in turn.
fn balls() -> impl Iterator<Item = (Vec3, f32, Vec3)> {
    let mut rng = Pcg32::seed_from_u64(1);
    (0..48).map(move |at| {
        let radius = rng.random_range(0.2..0.55);
        let centre = vec3(
            (at % 8) as f32 * 1.2 - 4.2,
            radius,
            (at / 8) as f32 * 1.2 - 3.0,
        );
        (
            centre,
            radius,
            vec3(rng.random(), rng.random(), rng.random()),
        )
    })
}

pub fn scene() -> Vec<Box<dyn Shape>> {
    let mut shapes: Vec<Box<dyn Shape>> = vec![Box::new(Floor(Arc::new(Matte(Vec3::splat(0.5)))))];
    for (at, (centre, radius, colour)) in balls().enumerate() {
        let material: Arc<dyn Material> = match at % 3 {
            0 => Arc::new(Matte(colour)),
            1 => Arc::new(Metal {
                colour,
                roughness: 0.2,
            }),
            _ => Arc::new(Glass(1.5)),
        };
        shapes.push(Box::new(Sphere {
            centre,
            radius,
            material,
        }));
    }
    shapes
}

pub fn main() {
    let (camera, scene) = (
        Camera {
            width: 72,
            height: 20,
            samples: 8,
        },
        scene(),
    );
    let image = render(camera, &scene);
    for line in image.chunks(camera.width) {
        let shade = |pixel: &Vec3| b" .:-=+*#%@"[(pixel.element_sum() * 3.3) as usize] as char;
        println!("{}", String::from_iter(line.iter().map(shade)));
    }
    for (at, pixel) in image.iter().enumerate() {
        assert!(
            pixel.abs_diff_eq(camera.pixel(&scene, at), 1e-5),
            "pixel {at} differs"
        );
    }
    println!("PASSED");
}
