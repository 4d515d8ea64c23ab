//! `glam`'s vectors. Whatever needs no `sin` or its like has the host's bits.

use glam::*;
use omp_offload::prelude::*;

/// Two rows of four numbers and one more.
fn ordinary() -> impl Iterator<Item = ([f64; 4], [f64; 4], f64)> {
    let mut next = super::numbers(1);
    (0..60).map(move |_| {
        (
            std::array::from_fn(|_| next()),
            std::array::from_fn(|_| next()),
            next(),
        )
    })
}

fn awkward() -> impl Iterator<Item = ([f64; 4], [f64; 4], f64)> {
    ordinary().chain([
        ([0.0; 4], [-0.0; 4], 0.0),
        ([-0.0; 4], [1.0, 0.0, 0.0, 0.0], 1.0),
        ([-0.25, 0.5, -2.5, 1e20], [-0.25, 1.5, 2.5, -0.0], -0.5),
        ([1.0, 1.0, 0.0, 0.0], [1.0, 1.0, 0.0, 0.0], 0.5),
        (
            [f64::NAN, 1.0, 2.0, f64::INFINITY],
            [3.0, f64::NAN, 2.0, 1.0],
            2.0,
        ),
    ])
}

macro_rules! floats {
    ($($module:ident: $vector:ident of $float:ident;)*) => {$(
        mod $module {
            use super::*;

            fn made(inputs: impl Iterator<Item = ([f64; 4], [f64; 4], f64)>) -> Vec<($vector, $vector, $float)> {
                let make = |lanes: [f64; 4]| $vector::from_slice(&lanes.map(|lane| lane as $float));
                inputs.map(|(a, b, s)| (make(a), make(b), s as $float)).collect()
            }

            agree! {
                fn operators_and_lanes((a, b, s) in made(awkward())) {
                    let mut c = a;
                    c += b;
                    c *= s;
                    c -= &a;
                    c /= 2.0;
                    c[(s > 0.0) as usize] = b[(s < 1.0) as usize];
                    c.y += a.x;
                    (
                        [a + b, a - s, s - a, &a * &b, 2.0 * a, a / b, s / &a, -a, a % b, c],
                        [a.min(b), a.max(b), a.abs(), a.signum(), a.copysign(b), a.floor(), a.ceil(), a.round(), a.trunc()],
                        [a.fract(), a.fract_gl(), a.recip(), a.sqrt(), a.mul_add(b, a), a.step(b), a.saturate(), a.map(|x| x * s)],
                        [a.clamp($vector::NEG_ONE, $vector::splat(2.0)), a.with_x(s), a.with_y(s), $vector::default()],
                        [a.min_element(), a.max_element(), a.element_sum(), a.element_product(), a.dot(b)],
                        [a.min_position(), a.max_position()],
                        [a.cmpeq(b), a.cmpne(b), a.cmplt(b), a.cmple(b), a.cmpgt(b), a.cmpge(b), a.is_nan_mask(), a.is_finite_mask()],
                        [a.is_nan(), a.is_finite(), a == b, a.abs_diff_eq(b, 3.0), a.is_normalized()],
                        (a.is_negative_mask(), a.is_negative_bitmask(), $vector::select(a.cmplt(b) & !a.is_nan_mask(), a, b)),
                        ([a, b].iter().sum::<$vector>(), [a, b].into_iter().product::<$vector>()),
                        ($vector::from_array(a.to_array()), $vector::from(b.to_array()), a.yx(), a.xyy(), a.yxxy()),
                    )
                }

                fn geometry((a, b, s) in made(awkward())) {
                    let mut out = [s; 5];
                    a.write_to_slice(&mut out[1..]);
                    let unit = b.normalize_or_zero();
                    (
                        [a.length(), a.length_squared(), a.length_recip(), a.distance(b), a.distance_squared(b)],
                        [a.normalize(), a.normalize_or(b), unit, a.dot_into_vec(b), a.midpoint(b), $vector::from_slice(&out)],
                        [a.project_onto(b), a.reject_from(b), a.project_onto_normalized(unit), a.reject_from_normalized(unit)],
                        [a.lerp(b, s), a.lerp_monotonic(b, s), a.move_towards(b, s), a.smoothstep($vector::NEG_ONE, $vector::ONE)],
                        [a.clamp_length(2.0, 4.0), a.clamp_length_max(3.0), a.clamp_length_min(3.0)],
                        [a.reflect(unit), a.normalize().refract(unit, s), a.div_euclid(b), a.rem_euclid(b)],
                        (a.try_normalize(), a.normalize_and_length()),
                    )
                }
            }

            nearly_agree! { 1e-5;
                fn functions((a, _, s) in made(ordinary())) {
                    ([a.exp(), a.exp2(), a.abs().ln(), a.abs().log2(), a.abs().powf(s), a.sin(), a.cos()], a.sin_cos())
                }
            }
        }
    )*};
}

floats! {
    two: Vec2 of f32;
    three: Vec3 of f32;
    aligned: Vec3A of f32;
    four: Vec4 of f32;
    double_four: DVec4 of f64;
}

macro_rules! spaces {
    ($($module:ident: $vector:ident of $float:ident;)*) => {$(
        mod $module {
            use super::*;

            fn made() -> Vec<($vector, $vector, $float)> {
                let make = |lanes: [f64; 4]| $vector::from_slice(&lanes.map(|lane| lane as $float));
                let parallel = [1.0, -1.0].map(|sign| ([1.0, 2.0, 2.0, 0.0], [2.0 * sign, 4.0 * sign, 4.0 * sign, 0.0], 0.25));
                ordinary().chain(parallel).map(|(a, b, s)| (make(a), make(b), s as $float)).collect()
            }

            agree! {
                fn exact((a, b, s) in made()) {
                    let (x, y, z) = a.into();
                    (
                        [a.cross(b), a.any_orthogonal_vector(), a.normalize().any_orthonormal_vector(), $vector::new(z, x, y)],
                        [a.zxy(), a.with_zx(b.truncate()), a.with_z(s), (b.xy(), s).into(), $vector::from_homogeneous(a.extend(s))],
                        (a.normalize().any_orthonormal_pair(), a.to_homogeneous(), a.as_ivec3(), a.abs().as_uvec3()),
                    )
                }
            }

            nearly_agree! { 2e-5;
                fn turned((a, b, s) in made()) {
                    let axis = b.normalize();
                    (
                        [a.rotate_x(s), a.rotate_y(s), a.rotate_z(s), a.rotate_axis(axis, s), a.rotate_towards(b, s), a.slerp(b, s.abs() / 4.0)],
                        [a.angle_between(b), a.angle_to(b.yzx(), axis)],
                    )
                }
            }
        }
    )*};
}

spaces! {
    space: Vec3 of f32;
    aligned_space: Vec3A of f32;
    double_space: DVec3 of f64;
}

nearly_agree! { 2e-5;
    fn the_plane((a, b, s) in ordinary()) {
        let (a, b, s) = (dvec2(a[0], a[1]).as_vec2(), vec2(b[0] as f32, b[1] as f32), s as f32);
        (
            [Vec2::from_angle(s), a.perp(), a.rotate(b), a.rotate_angle(s), a.rotate_towards(b, s)],
            [a.to_angle(), a.angle_to(b), a.perp_dot(b)],
            a.as_dvec2().angle_to(b.as_dvec2()),
        )
    }
}

agree! {
    fn conversions((a, b, s) in ordinary()) {
        let (wide, s) = (DVec4::from(a), s as f32);
        let (four, three) = (wide.as_vec4(), DVec4::from_array(b).truncate().as_vec3());
        let aligned: Vec3A = three.into();
        let lanes: [f32; 4] = four.into();
        (
            [Vec4::from((three, s)), Vec4::from((s, aligned)), Vec4::from((four.zw(), three.xy())), four.wzyx(), four.with_wxy(three)],
            [four.truncate(), four.project(), aligned.to_vec3(), Vec3::from(aligned), vec3(s, 1.0, 2.0), Vec3::from(three.cmpgt(Vec3::ZERO))],
            [three.to_vec3a(), Vec3A::from_vec4(four), glam::vec3a(s, s, 0.5), wide.xyz().as_vec3a()],
            (DVec3::from(three), three.as_dvec3(), four.as_dvec4(), four.as_ivec4(), four.as_uvec4(), lanes),
            (four.xy().as_ivec2(), four.xy().as_uvec2(), Vec3 { x: s, ..three }, four.xy().extend(s)),
        )
    }

    fn signed_integers((a, b, s) in ordinary()) {
        let a = (DVec3::from_slice(&a) * 1000.0).as_ivec3();
        let (b, s) = ((DVec3::from_slice(&b) * 9.0).as_ivec3() | 1, (s * 5.0) as i32);
        let huge = a * 400_000;
        (
            [a + b, a * s, a / b, a % b, -a, !a, a & b, a ^ s, a << 2, a >> 1_u32, s - a, a.cross(b)],
            [a.abs(), a.signum(), a.min(b), a.max(b), a.div_euclid(b), a.rem_euclid(b), ivec3(s, 1, 2)],
            [huge.wrapping_add(huge), huge.wrapping_sub(-huge), huge.wrapping_mul(b), huge.wrapping_div(b)],
            [huge.saturating_add(huge), huge.saturating_sub(-huge), huge.saturating_mul(b)],
            [huge.checked_add(huge), huge.checked_sub(-huge), huge.checked_mul(b % 2 * 2), a.checked_div(b - 1)],
            [a.dot(b), a.length_squared(), a.distance_squared(b), a.element_sum(), a.min_element(), a.xy().perp_dot(b.xy())],
            [a.manhattan_distance(b), huge.chebyshev_distance(-huge), a.is_negative_bitmask()],
            (a.xy().perp(), a.xy().rotate(b.yz()), a.as_vec3()),
        )
    }

    fn unsigned_integers_and_masks((a, b, s) in ordinary()) {
        let (a, b) = ((DVec4::from(a).abs() * 50.0).as_uvec4(), (DVec4::from(b).abs() * 50.0).as_uvec4());
        let mut mask = a.cmplt(b);
        mask.set((s > 0.0) as usize, true);
        mask ^= BVec4::new(true, false, false, s > 1.0);
        (
            [a + b, a / (b + 1), a.saturating_sub(b), a.wrapping_sub(b), UVec4::select(mask, a, b)],
            [a.manhattan_distance(b), a.xy().manhattan_distance(b.xy()), mask.bitmask(), a.max_element()],
            [mask.any(), mask.all(), mask.test(s.abs() as usize), mask == BVec4::TRUE],
            (mask | bvec4(false, true, false, false), BVec2::splat(s > 0.0), BVec3::from_array([true, s > 2.0, false])),
        )
    }
}

#[derive(Clone, Copy, Debug, Default, DeviceCopy, PartialEq)]
struct Body {
    position: Vec3,
    mass: f32,
    velocity: Vec3A,
    spin: Quat,
}

const GRAVITY: Vec3A = Vec3A::new(0.0, -9.8, 0.0);

#[declare_target]
impl std::ops::Mul<Body> for Vec3 {
    type Output = Vec3;

    fn mul(self, body: Body) -> Vec3 {
        self * body.mass
    }
}

#[test]
#[offload]
fn vectors_are_elements_fields_constants_and_reductions() {
    let body = |i: usize| Body {
        position: Vec3::splat(i as f32),
        mass: 2.0,
        ..Body::default()
    };
    let (mut bodies, mut pulls) = (Vec::from_iter((0..300).map(body)), vec![Vec3A::ONE; 300]);
    let (wind, mut moment) = (vec4(1.0, 2.0, 3.0, 0.5), Vec3::ZERO);
    #[target(teams, distribute, parallel_for, reduction(+: moment))]
    for (body, pull) in bodies.iter_mut().zip(&mut pulls) {
        body.velocity += GRAVITY * wind.w;
        body.spin = Body::default().spin * -1.0;
        pull.z = body.position.x + wind.y;
        moment += body.position * *body;
    }
    assert_eq!(moment, Vec3::splat(299.0 * 300.0));
    for i in 0..300 {
        assert_eq!(
            bodies[i],
            Body {
                velocity: GRAVITY * 0.5,
                spin: -Quat::IDENTITY,
                ..body(i)
            }
        );
        assert_eq!(pulls[i], vec3a(1.0, 1.0, i as f32 + 2.0));
    }
}

#[test]
#[offload]
#[should_panic(expected = "index out of bounds")]
fn a_lane_that_is_not_there_panics() {
    let mut out = vec![0.0; 4];
    #[target(teams, distribute, parallel_for)]
    for i in 0..4 {
        out[i] = Vec3::ONE[i];
    }
}
