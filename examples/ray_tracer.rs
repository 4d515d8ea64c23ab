//! Traces spheres, mirrors and shadows over a chequered floor, and prints the picture as text.

use std::array::from_fn;
use std::ops::{Add, Mul, Sub};

use omp_offload::prelude::*;

const WIDTH: usize = 72;
const HEIGHT: usize = 20;
const SHADES: &[u8] = b" .:-=+*#%@";
const SUN: Vector = Vector([-0.48, 0.8, -0.36]);

#[derive(Clone, Copy, DeviceCopy)]
struct Vector([f32; 3]);

macro_rules! elementwise {
    ($operator:ident, $method:ident) => {
        #[declare_target]
        impl $operator for Vector {
            type Output = Vector;

            fn $method(self, other: Vector) -> Vector {
                Vector(from_fn(|axis| self.0[axis].$method(other.0[axis])))
            }
        }
    };
}

elementwise!(Add, add);
elementwise!(Sub, sub);

#[declare_target]
impl Mul<f32> for Vector {
    type Output = Vector;

    fn mul(self, factor: f32) -> Vector {
        Vector(self.0.map(|part| part * factor))
    }
}

#[declare_target]
impl Vector {
    fn dot(self, other: Self) -> f32 {
        self.0.iter().zip(other.0).map(|(a, b)| a * b).sum()
    }

    fn unit(self) -> Self {
        self * self.dot(self).sqrt().recip()
    }
}

#[derive(Clone, Copy, DeviceCopy)]
enum Material {
    Matte(f32),
    Chequered,
    Mirror { loss: f32 },
}

#[derive(Clone, Copy, DeviceCopy)]
enum Shape {
    Sphere { centre: Vector, radius: f32 },
    Floor(f32),
}

#[declare_target]
struct Ray {
    origin: Vector,
    direction: Vector,
}

#[declare_target]
struct Hit<'a> {
    distance: f32,
    normal: Vector,
    material: &'a Material,
}

#[declare_target]
trait Hittable {
    fn hit(&self, ray: &Ray) -> Option<Hit<'_>>;

    fn blocks(&self, ray: &Ray) -> bool {
        self.hit(ray).is_some()
    }
}

#[declare_target]
impl Hittable for (Shape, Material) {
    fn hit(&self, ray: &Ray) -> Option<Hit<'_>> {
        let (shape, material) = self;
        let (distance, normal) = match *shape {
            Shape::Floor(level) => {
                let distance = (level - ray.origin.0[1]) / ray.direction.0[1];
                (distance, Vector([0.0, 1.0, 0.0]))
            }
            Shape::Sphere { centre, radius } => {
                let offset = ray.origin - centre;
                let half = offset.dot(ray.direction);
                let discriminant = half * half - offset.dot(offset) + radius * radius;
                let distance = -half - (discriminant >= 0.0).then(|| discriminant.sqrt())?;
                (distance, (offset + ray.direction * distance).unit())
            }
        };
        (1e-3..40.0).contains(&distance).then_some(Hit {
            distance,
            normal,
            material,
        })
    }
}

#[declare_target]
impl<T: Hittable> Hittable for &[T] {
    fn hit(&self, ray: &Ray) -> Option<Hit<'_>> {
        self.iter()
            .filter_map(|object| object.hit(ray))
            .min_by(|a, b| a.distance.total_cmp(&b.distance))
    }
}

#[declare_target]
fn brightness(scene: &impl Hittable, mut ray: Ray) -> f32 {
    let mut strength = 1.0;
    for _bounce in 0..4 {
        let Some(hit) = scene.hit(&ray) else { break };
        let origin = ray.origin + ray.direction * hit.distance;
        let albedo = match hit.material {
            Material::Matte(albedo) => *albedo,
            Material::Chequered => match origin.0.map(f32::floor) {
                [x, _, z] if (x + z) as i32 % 2 == 0 => 0.7,
                _ => 0.3,
            },
            Material::Mirror { loss } => {
                strength *= 1.0 - loss;
                let direction = ray.direction - hit.normal * (2.0 * ray.direction.dot(hit.normal));
                ray = Ray { origin, direction };
                continue;
            }
        };
        let direction = SUN;
        let is_lit = !scene.blocks(&Ray { origin, direction });
        let sunlight = hit.normal.dot(SUN).max(0.0) * f32::from(u8::from(is_lit));
        return strength * albedo * (0.2 + sunlight);
    }
    0.0
}

#[declare_target]
fn shade(scene: &[(Shape, Material)], column: usize, row: usize) -> u8 {
    let x = (column as f32 + 0.5) / WIDTH as f32 - 0.5;
    let y = 0.5 - (row as f32 + 0.5) / HEIGHT as f32;
    let ray = Ray {
        origin: Vector([0.1, 0.3, -4.1]),
        direction: Vector([1.3 * x, 0.7 * y - 0.1, 1.0]).unit(),
    };
    let level = brightness(&scene, ray) * SHADES.len() as f32;
    SHADES[(level as usize).min(SHADES.len() - 1)]
}

#[offload]
pub fn main() {
    let sphere = |x, z| Shape::Sphere {
        centre: Vector([x, 0.0, z]),
        radius: 1.0,
    };
    let scene = vec![
        (Shape::Floor(-1.0), Material::Chequered),
        (sphere(-1.1, 0.0), Material::Matte(0.9)),
        (sphere(1.2, 0.5), Material::Mirror { loss: 0.1 }),
    ];
    let mut image = [[0; WIDTH]; HEIGHT];
    #[target(teams, distribute, parallel_for)]
    for (row, line) in image.iter_mut().enumerate() {
        for (column, pixel) in line.iter_mut().enumerate() {
            *pixel = shade(&scene, column, row);
        }
    }
    for line in &image {
        println!("{}", String::from_utf8_lossy(line));
    }
    // A fused multiply-add can tip a pixel that lies on an edge.
    let differs = |&i: &usize| image[i / WIDTH][i % WIDTH] != shade(&scene, i % WIDTH, i / WIDTH);
    let different = (0..WIDTH * HEIGHT).filter(differs).count();
    println!("pixels that differ from the serial run: {different}");
    assert!(different <= 3);
    println!("PASSED");
}
