//! `glam`'s quaternions, matrices and affine transforms.

use glam::*;
use omp_offload::prelude::*;

macro_rules! precisions {
    ($($module:ident: $float:ident $vec2:ident $vec3:ident $vec4:ident $quat:ident $mat2:ident $mat3:ident $mat4:ident
        $affine2:ident $affine3:ident;)*) => {$(
        mod $module {
            use super::*;

            fn rotations() -> Vec<($quat, $quat, $vec3, $float)> {
                let mut next = super::super::numbers(2);
                let mut lanes = || $vec4::from_array(std::array::from_fn(|_| next() as $float));
                let mut make = |at: usize| {
                    let [p, q] = [lanes(), lanes()].map(|own| $quat::from_vec4(own).normalize());
                    (p, if at == 0 { p } else { q }, lanes().xyz(), lanes().x)
                };
                (0..60).map(&mut make).collect()
            }

            fn matrices() -> Vec<($mat4, $mat4, $vec4)> {
                let mut next = super::super::numbers(3);
                let mut matrix = || $mat4::from_cols_array(&std::array::from_fn(|_| next() as $float));
                let some = (0..40).map(|_| (matrix(), matrix(), matrix().x_axis));
                some.chain([($mat4::ZERO, $mat4::IDENTITY, $vec4::ONE)]).collect()
            }

            agree! {
                fn quaternions((p, q, v, s) in rotations()) {
                    let mut r = p;
                    r *= q;
                    (
                        [p * q, r, p + q, p - q, p * s, p / s, -p, p.conjugate(), p.inverse(), (p * s).normalize(), p.lerp(q, s)],
                        [$quat::from_xyzw(s, p.x, q.y, 1.0), $quat::from_array(p.to_array()), $quat::from_slice(&q.to_array()), $quat::default()],
                        [$quat::from_mat3(&$mat3::from_quat(p)), $quat::from_mat4(&$mat4::from_quat(q)), p.mul_quat(q)],
                        [$quat::from_rotation_arc(v.normalize(), p.xyz().normalize()), $quat::from_rotation_axes(p * $vec3::X, p * $vec3::Y, p * $vec3::Z)],
                        [p * v, p.mul_vec3(v)],
                        [p.dot(q), p.length(), p.length_squared(), p.length_recip()],
                        [p.is_finite(), p.is_nan(), p.is_normalized(), p.abs_diff_eq(q, 0.5), p == q],
                    )
                }

                fn four_by_four((a, b, v) in matrices()) {
                    let mut c = a;
                    c *= b;
                    c += a;
                    *c.col_mut((v.x > 0.0) as usize) = v;
                    c.w_axis.y = 7.0;
                    (
                        [a * b, a + b, a - b, -a, a * v.x, v.y * a, a / v.z, c, a.transpose(), a.inverse(), a.inverse_or_zero()],
                        [a.abs(), a.recip(), a.mul_scalar(2.0), a.div_scalar(3.0), a.mul_mat4(&b), $mat4::from_diagonal(v), $mat4::default()],
                        [$mat4::from_cols(v, a.x_axis, v, b.row(2)), $mat4::from_cols_array_2d(&a.to_cols_array_2d()), $mat4::from_cols_slice(&b.to_cols_array())],
                        [a * v, a.mul_vec4(v), a.col(v.y.abs() as usize), a.row(v.z.abs() as usize), a.diagonal()],
                        [a.transform_point3(v.xyz()), a.transform_vector3(v.xyz()), a.project_point3(v.xyz())],
                        (a.determinant(), a.try_inverse(), a.is_finite(), a.inverse().is_nan(), a.abs_diff_eq(b, 7.0), a == b),
                    )
                }

                fn smaller_matrices((a, b, v) in matrices()) {
                    let (a, b) = ($mat3::from_mat4(a), $mat3::from_mat4(b));
                    let (c, d) = ($mat2::from_mat3(a), $mat2::from_mat3(b));
                    (
                        [a * b, a.mul_mat3(&b), a.inverse(), a.transpose(), $mat3::from_diagonal(v.xyz()), $mat3::from_mat2(c), $mat3::from_scale(v.xy()), $mat3::from_translation(v.zw())],
                        [c * d, c.mul_mat2(&d), c.inverse(), c.transpose(), c + d, $mat2::from_diagonal(v.xy()), $mat2::from_cols(v.xy(), v.zw())],
                        [a * v.xyz(), a.mul_vec3(v.xyz())],
                        [c * v.xy(), c.mul_vec2(v.xy()), a.transform_point2(v.xy()), a.transform_vector2(v.xy())],
                        [a.determinant(), c.determinant()],
                    )
                }

                fn transforms((p, q, v, s) in rotations()) {
                    let (scale, linear) = (v.yzx() + s, $mat3::from_quat(q));
                    let (a, b) = ($affine3::from_scale_rotation_translation(scale, p, v), $affine3::from_mat3_translation(linear, scale));
                    let whole = $mat4::from_scale_rotation_translation(scale, p, v);
                    let flat = $affine2::from_cols(v.xy(), p.xyz().xy(), v.zx());
                    (
                        [a * b, a.inverse(), $affine3::from_scale(v), $affine3::from_translation(v), $affine3::from_quat(p), $affine3::from_mat3(linear), $affine3::default()],
                        [whole, $mat4::from(a), whole * b, b * whole, $mat4::from_rotation_translation(p, v), $mat4::from_scale(v), $mat4::from_translation(v), $mat4::from_mat3(linear)],
                        [a.transform_point3(v), a.transform_vector3(v)],
                        [a.to_scale_rotation_translation(), whole.to_scale_rotation_translation()],
                        ([flat * flat, flat.inverse(), $affine2::from_scale(v.xy()), $affine2::from_translation(v.yz())], $mat3::from(flat), flat.transform_point2(v.zy())),
                        (a.translation, a.matrix3, a.to_cols_array(), a.is_finite()),
                    )
                }
            }

            nearly_agree! { 2e-5;
                fn angles((p, q, v, s) in rotations()) {
                    let (axis, share) = (v.normalize(), s.abs() / 4.0);
                    (
                        [$quat::from_axis_angle(axis, s), $quat::from_scaled_axis(v), $quat::from_rotation_x(s), $quat::from_rotation_y(s), $quat::from_rotation_z(s)],
                        [p.slerp(q, share), p.slerp_long(q, share), $quat::from_rotation_arc(axis, -axis).normalize() * (s > 9.0) as u8 as $float],
                        (p.to_axis_angle(), p.to_scaled_axis(), p.angle_between(q * q)),
                        [$mat3::from_axis_angle(axis, s), $mat3::from_rotation_x(s), $mat3::from_angle(s), $mat3::from_scale_angle_translation(v.xy(), s, v.yz())],
                        [$mat4::from_axis_angle(axis, s), $mat4::from_rotation_y(s), $mat4::from_rotation_z(s)],
                        [$mat2::from_angle(s), $mat2::from_scale_angle(v.xy(), s)],
                        ($affine3::from_rotation_y(s), $affine2::from_scale_angle_translation(v.xy(), s, v.yz())),
                    )
                }
            }
        }
    )*};
}

precisions! {
    single: f32 Vec2 Vec3 Vec4 Quat Mat2 Mat3 Mat4 Affine2 Affine3A;
    double: f64 DVec2 DVec3 DVec4 DQuat DMat2 DMat3 DMat4 DAffine2 DAffine3;
}

fn rows() -> impl Iterator<Item = [f32; 16]> {
    let mut next = super::numbers(4);
    (0..40).map(move |_| std::array::from_fn(|_| next() as f32))
}

agree! {
    // `glam` takes these sines and arc cosines from polynomials.
    fn aligned_types(numbers in rows()) {
        let whole = Mat4::from_cols_array(&numbers);
        let (a, v) = (Mat3A::from_mat4(whole), Vec3A::from_vec4(whole.w_axis));
        let (p, q) = (Quat::from_vec4(whole.x_axis).normalize(), quat(v.x, v.y, v.z, 1.0).normalize());
        let transform = Affine3A::from_cols(a.x_axis, a.y_axis, a.z_axis, v);
        (
            [a * a, a.inverse(), Mat3A::from(Mat3::from(a)), mat3a(v, v, a.diagonal())],
            [a * v, a.mul_vec3a(v), p * v, p.mul_vec3a(v), whole.transform_point3a(v), whole.transform_vector3a(v), whole.project_point3a(v)],
            [transform.transform_point3a(v), v.slerp(a.x_axis, 0.3)],
            [p.slerp(q, 0.3), Quat::from_mat3a(&Mat3A::from_quat(p)), Quat::from_affine3a(&Affine3A::from_quat(q)), p.as_dquat().as_quat()],
            (a * v.to_vec3(), Mat4::from_mat3a(a), v.angle_between(a.y_axis), Affine3::from_quat(p).inverse()),
            (whole.as_dmat4().as_mat4(), a.as_dmat3().as_mat3(), mat2(v.xy(), v.yz()).as_dmat2().as_mat2()),
        )
    }
}

fn orders() -> Vec<EulerRot> {
    use EulerRot::*;
    let intrinsic = [ZYX, ZXY, YXZ, YZX, XYZ, XZY, ZYZ, ZXZ, YXY, YZY, XYX, XZX];
    let extrinsic = [
        ZYXEx, ZXYEx, YXZEx, YZXEx, XYZEx, XZYEx, ZYZEx, ZXZEx, YXYEx, YZYEx, XYXEx, XZXEx,
    ];
    [intrinsic, extrinsic].concat()
}

nearly_agree! { 1e-5;
    fn euler_angles(order in orders()) {
        (
            [Quat::from_euler(order, 0.3, -1.1, 2.5), Quat::from_euler(EulerRot::YXZ, 4.0, 0.2, 0.7)],
            (DQuat::from_euler(order, 0.3, 5.0, -0.4), Mat3::from_euler(order, 1.0, 2.0, 3.0)),
            (Mat4::from_euler(order, -0.6, 0.2, 0.9), Mat3A::from_euler(order, 0.1, 0.0, 2.0), order),
        )
    }
}
