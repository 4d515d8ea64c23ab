//! `nalgebra`'s fixed vectors, matrices and points as values.

use nalgebra::{
    Matrix2, Matrix2x3, Matrix3, Matrix4, Point2, Point3, RowVector3, SMatrix, SVector,
};
use nalgebra::{Unit, Vector2, Vector3, Vector4, Vector6};
use omp_offload::prelude::*;

type V3 = Vector3<f32>;

fn samples() -> Vec<(V3, V3, Matrix3<f32>)> {
    let mut random = fastrand::Rng::with_seed(3);
    let mut number = || match random.u8(..12) {
        0 => 0.0,
        1 => -0.0,
        2 => 1.0,
        _ => random.f32() * 6.0 - 3.0,
    };
    let sample = |_| {
        let [v, w] = [0; 2].map(|_| V3::from_fn(|_, _| number()));
        (v, w, Matrix3::from_fn(|_, _| number()))
    };
    let zeros = (V3::zeros(), -V3::zeros(), Matrix3::zeros());
    (0..100).map(sample).chain([zeros]).collect()
}

/// Each result must have the host's bits, which `Debug` shows but for the payload of a NaN.
macro_rules! agrees {
    ($name:ident: |$v:ident, $w:ident, $m:ident| [$($result:expr),* $(,)?]) => {
        #[test]
        #[offload]
        #[allow(clippy::op_ref, unused_variables)]
        fn $name() {
            let samples = samples();
            let wanted = Vec::from_iter(samples.iter().map(|&($v, $w, $m)| [$($result),*]));
            let mut got = vec![wanted[0]; samples.len()];
            #[target(teams, distribute, parallel_for, fp_model(precise))]
            for (results, &($v, $w, $m)) in got.iter_mut().zip(&samples) {
                *results = [$($result),*];
            }
            for (got, wanted) in got.iter().zip(wanted) {
                for (position, (got, wanted)) in got.iter().zip(wanted).enumerate() {
                    assert_eq!(format!("{got:?}"), format!("{wanted:?}"), "result {position}");
                }
            }
        }
    };
}

const UP: V3 = V3::new(0.0, 1.0, 0.5);

agrees!(operators_give_the_hosts_bits: |v, w, m| [
    v + w, &v - w, v - &UP, &v + &w, -v, -&w, v * 2.0, &v / w.x, w.y * v, 0.5 * &v, m * v, &m * &m * w,
    { let mut v = v; v += w; v -= &UP; v *= 3.0; v /= w.z; v.y = v.x; v[2] += 1.0; v },
    { let mut m = m; m *= m; m.m12 = v.x; m[(2, 0)] = m.m31 + m[4]; m * v },
    { let mut v = v; v[w.x.abs() as usize % 3] = w[v.y.abs() as usize % 3]; v },
    [v, w, UP].iter().sum(), if v == w || v != v.abs() { v } else { w },
    (v.transpose() * m).transpose(), v * w.transpose() * v, m.column(1) + m.row(2).transpose(),
]);

agrees!(vector_methods_give_the_hosts_bits: |v, w, m| [
    v.cross(&w), v.normalize(), v.try_normalize(2.0).unwrap_or(w), v.cap_magnitude(2.0),
    v.component_mul(&w), v.component_div(&w), v.scale(w.x), v.unscale(w.y), v.add_scalar(w.z),
    v.inf(&w), v.sup(&w), v.lerp(&w, w.x), v.map(|x| x * x), v.zip_map(&w, |x, y| x - 2.0 * y),
    V3::new(v.dot(&w), v.norm(), v.xy().perp(&w.xy())),
    V3::new(v.push(w.x).dot(&w.to_homogeneous().add_scalar(0.3)), v.xy().norm_squared(), m.norm()),
    v.xy().to_homogeneous() + w.push(1.0).xyz().clone_owned(),
    V3::new(v.max(), w.amin(), m.sum()), v.map(|x| x as i32 * 3).cast::<f32>(),
]);

agrees!(constructors_give_the_hosts_values: |v, w, m| [
    V3::zeros(), V3::x() + V3::y() * 2.0 - V3::z(), V3::repeat(v.x), V3::from_element(v.y),
    V3::ith(1, w.x), V3::from_fn(|i, _| i as f32 * v.z), V3::default(), V3::from([v.z, v.y, w.x]),
    { let [x, y, z]: [f32; 3] = v.into(); [z, x, y].into() },
    V3::from_column_slice(&m.as_slice()[2..5]), Vector4::new(v.x, 1.0, 2.0, w.x).fixed_rows::<3>(1).into_owned(),
    { let all = Vector6::new(v.x, v.y, v.z, w.x, w.y, w.z); V3::new(all.w, all.a, all.b) },
    RowVector3::new(w.z, 1.0, v.x).transpose(),
    Unit::new_normalize(v).into_inner() + *V3::x_axis() + V3::y_axis().as_ref() * V3::z_axis().z,
    (-Unit::new_unchecked(v)).cross(&V3::y_axis()),
]);

agrees!(matrix_methods_give_the_hosts_bits: |v, w, m| [
    m * m.transpose(), m.tr_mul(&m), m.try_inverse().unwrap_or(Matrix3::identity()),
    Matrix3::from_diagonal(&m.diagonal()) * m.determinant(), Matrix3::from_columns(&[v, w, UP]),
    Matrix3::new(v.x, v.y, v.z, w.x, w.y, w.z, 7.0, 8.0, m.trace()),
    { let (mut m, small) = (m, Matrix2::new(v.x, v.y, w.x, w.y));
      m.fixed_view_mut::<2, 2>(1, 0).copy_from(&small.try_inverse().unwrap_or(small));
      m.set_column(2, &(v * small.determinant()));
      m },
    { let wide = Matrix2x3::from_row_slice(&[v.x, v.y, v.z, w.x, w.y, w.z]); wide.transpose() * wide },
    (Matrix4::from_fn(|i, j| m[(i % 3, j % 3)]) * Matrix4::repeat(v.x)).fixed_view::<3, 3>(1, 0).into_owned(),
]);

agrees!(points_give_the_hosts_bits: |v, w, m| [
    Point3::from(v) + w, &Point3::new(w.x, 1.0, v.y) - &v, m * Point3::from(w), -Point3::from(v) * 2.0 / w.x,
    { let mut frame = Matrix4::from_fn(|i, j| m[(i % 3, j % 3)]);
      frame.row_mut(3).scale_mut(w.x.floor());
      frame.transform_point(&v.into()) + frame.transform_vector(&w) },
    Point3::origin() + (Point3::from(v) - Point3::from([1.0, 2.0, w.z])),
    { let mut p = Point3::from(v); p += w; p.x = p[1]; p.coords *= p.len() as f32; p.map(|x| x + p.z) },
    Point3::from(v).lerp(&w.into(), w.y).inf(&UP.into()).sup(&Point3::from(-UP)),
    Point3::from(Point2::new(v.x, v.y).to_homogeneous() * Point3::from(w).to_homogeneous().w),
]);

agrees!(long_vectors_give_the_hosts_bits: |v, w, m| [{
    let long = SVector::<f32, 21>::from_fn(|i, _| m[i % 9] + v[i % 3]);
    let mut wide = SMatrix::<f32, 5, 21>::from_fn(|i, j| w[(i + j) % 3]);
    wide += wide * v.x;
    Vector2::new(long.dot(&long.map(|x| x - w.x)), (wide * long).norm())
}]);

#[derive(Clone, Copy, Debug, PartialEq, DeviceCopy)]
struct Body {
    position: Point3<f64>,
    velocity: Vector3<f64>,
    is_pinned: bool,
}

#[declare_target]
fn pull(from: &Point3<f64>, to: &Point3<f64>) -> Vector3<f64> {
    let gap = to - from;
    gap / (gap.norm_squared() + 0.01)
}

twins! {
    fn kick(others: &[Body], frame: &Matrix3<f64>, bodies: &mut [Body]), fp_model(precise) {
        for i in 0..bodies.len() {
            let mut force = Vector3::zeros();
            for other in others {
                force += pull(&others[i].position, &other.position);
            }
            if !bodies[i].is_pinned {
                bodies[i].velocity += frame * force * frame.m11;
                bodies[i].position.y -= force.x;
            }
        }
    }
}

#[test]
fn vectors_are_fields_of_a_buffers_elements() {
    let bodies = Vec::from_iter(samples().into_iter().map(|(v, w, m)| Body {
        position: v.cast().into(),
        velocity: w.cast(),
        is_pinned: m.m11 > 2.0,
    }));
    let (others, frame) = (bodies.clone(), samples()[0].2.cast());
    assert_twins!(kick, bodies => (&others, &frame, &mut bodies));
}

#[test]
#[offload]
fn vectors_are_reduced() {
    let points = Vec::from_iter((0..1000).map(|i| Vector3::new(i, 1, i % 7)));
    let (mut sum, mut moments, mut angle) = (Vector3::new(1, 2, 3), Matrix3::zeros(), 0.0_f32);
    #[target(teams, distribute, parallel_for, reduction(+: sum, moments), reduction(max: angle))]
    for point in &points {
        sum += point;
        moments += point * point.transpose();
        angle = angle.max(point.cast::<f32>().angle(&V3::x()));
    }
    assert_eq!(
        sum,
        Vector3::new(1, 2, 3) + points.iter().sum::<Vector3<i32>>()
    );
    assert_eq!(
        moments,
        points
            .iter()
            .map(|p| p * p.transpose())
            .sum::<Matrix3<i32>>()
    );
    assert!((angle - std::f32::consts::FRAC_PI_2).abs() < 1e-5);
}
