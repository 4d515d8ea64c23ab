//! Products that tensor cores take where there are any, and others that are no plain box.
//! The inputs are small whole numbers, whose sums are exact in any order and in every type.

use omp_offload::prelude::*;

use crate::data_support::is_checked;
use crate::process::printed_by;

/// Rows, columns and depth.
type Shape = [usize; 3];

/// Whether the device is one of those that have tensor cores for all of these types.
fn is_hopper() -> bool {
    let devices = omp_offload::devices();
    let device = devices.get(omp_get_default_device());
    device.is_some_and(|device| {
        device.plugin == "CUDA"
            && ["H100", "H200"]
                .iter()
                .any(|card| device.name.contains(card))
    })
}

/// Aligned but ragged, unaligned, and deep. Only tensor cores need more than one small shape.
fn shapes() -> Vec<Shape> {
    match is_hopper() {
        true => vec![
            [1240, 2104, 208],
            [517, 395, 301],
            [72, 88, 20_000],
            [40, 24, 16],
        ],
        false => vec![[19, 27, 21]],
    }
}

fn number(index: usize) -> f32 {
    (index * index % 1009 % 5) as f32 - 2.0
}

/// Compares about a thousand results, the last among them, with `wanted` of a row and a column.
#[track_caller]
fn check<T: Copy + Into<f64>>(c: &[T], [_, n, _]: Shape, wanted: impl Fn(usize, usize) -> f32) {
    let step = (c.len() / 1000) | 1;
    for at in (0..c.len()).rev().step_by(step) {
        let wanted = f64::from(wanted(at / n, at % n));
        assert_eq!(c[at].into(), wanted, "at {at} of {}", c.len());
    }
}

/// The steps of `a` along its rows and the depth, then those of `b` along its columns and the depth.
type Steps = [[usize; 2]; 2];

fn layouts([m, n, k]: Shape) -> Vec<Steps> {
    let all = [[[k, 1], [1, n]], [[1, m], [k, 1]]];
    all[..if is_hopper() { 2 } else { 1 }].to_vec()
}

fn dot([_, _, k]: Shape, [a, b]: Steps, i: usize, j: usize) -> f32 {
    (0..k)
        .map(|p| number(i * a[0] + p * a[1]) * number(j * b[0] + p * b[1] + 7))
        .sum()
}

fn inputs<T>([m, n, k]: Shape, make: fn(f32) -> T) -> [Vec<T>; 2] {
    [0..m * k, 7..k * n + 7].map(|indices| indices.map(|at| make(number(at))).collect())
}

#[offload]
fn generic<T: DeviceFloat>([m, n, k]: Shape, steps: Steps, a: &[T], b: &[T], c: &mut [T]) {
    let [[a_row, a_depth], [b_column, b_depth]] = steps;
    #[target(teams, distribute, parallel_for, fp_model(relaxed))]
    for i in 0..m {
        for p in 0..k {
            for j in 0..n {
                c[i * n + j] -= a[i * a_row + p * a_depth] * b[j * b_column + p * b_depth];
            }
        }
    }
}

fn subtracts<T: DeviceFloat + Into<f64>>(make: fn(f32) -> T) {
    // Halves hold only small sums exactly.
    for shape in shapes()
        .into_iter()
        .filter(|shape| size_of::<T>() > 2 || shape[2] < 400)
    {
        for steps in layouts(shape) {
            let ([a, b], mut c) = (inputs(shape, make), vec![make(3.0); shape[0] * shape[1]]);
            generic(shape, steps, &a, &b, &mut c);
            check(&c, shape, |i, j| 3.0 - dot(shape, steps, i, j));
        }
    }
}

#[offload]
fn scores([m, n, k]: Shape, a: &[bf16], b: &[bf16], c: &mut [f32]) {
    #[target(teams, distribute, parallel_for)]
    for i in 0..m {
        for j in 0..n {
            c[i * n + j] = if j <= i {
                let pairs = a[i * k..][..k].iter().zip(&b[j * k..][..k]);
                0.5 * pairs.map(|(x, y)| x.to_f32() * y.to_f32()).sum::<f32>()
            } else {
                f32::NEG_INFINITY
            };
        }
    }
}

#[declare_target]
fn term(x: u8, y: i8) -> i32 {
    i32::from(x) * i32::from(y)
}

#[offload]
fn quantised([m, n, k]: Shape, a: &[u8], b: &[i8], c: &mut [i32]) {
    #[target(teams, distribute, parallel_for)]
    for t in 0..m * n {
        c[t] = (0..k).fold(1, |sum, p| sum + term(a[t / n * k + p], b[p * n + t % n]));
    }
}

#[test]
fn every_type_and_spelling_gets_tensor_cores_where_there_are_any() {
    let printed = printed_by(&[("LIBOMPTARGET_INFO", "16")], || {
        subtracts(f16::from_f32);
        subtracts(f64::from);
        if is_hopper() {
            subtracts(f32::from);
        }
        for shape @ [m, n, k] in shapes() {
            let ([a, b], mut c) = (inputs(shape, bf16::from_f32), vec![0.0; m * n]);
            scores(shape, &a, &b, &mut c);
            check(&c, shape, |i, j| match j <= i {
                true => 0.5 * dot(shape, [[k, 1]; 2], i, j),
                false => f32::NEG_INFINITY,
            });
            let ([a, _], [_, b]) = (
                inputs(shape, |x| (x + 200.0) as u8),
                inputs(shape, |x| x as i8),
            );
            let mut c = vec![0; m * n];
            quantised(shape, &a, &b, &mut c);
            let term = |i, j, p| i32::from(a[i * k + p]) * i32::from(b[p * n + j]);
            check(&c, shape, |i, j| {
                (0..k).fold(1, |sum, p| sum + term(i, j, p)) as f32
            });
        }
    });
    let lines = Vec::from_iter(
        printed
            .stderr
            .lines()
            .filter(|line| line.contains(" schedule")),
    );
    assert_eq!(lines.is_empty(), omp_get_num_devices() == 0);
    assert!(
        is_checked() || lines.iter().all(|line| line.contains("contraction")),
        "{lines:#?}"
    );
    // The smallest shape is not worth packing for: as bytes, and as `f32` in either layout. Other
    // devices get a shape that would leave any tile of a matrix unit almost empty.
    let wanted = if is_hopper() { lines.len() - 3 } else { 0 };
    let on_cores = lines.iter().filter(|line| line.contains("tensor cores"));
    assert_eq!(on_cores.count(), wanted, "{lines:#?}");
}

#[offload]
fn widened<T: DeviceFloat>(n: usize, a: &[T], b: &[T], c: &mut [f32]) {
    #[target(teams, distribute, parallel_for)]
    for i in 0..n {
        for j in 0..n {
            let to_f32 = |x: T| x.to_f32().unwrap_or(0.0);
            c[i * n + j] = (0..n)
                .map(|p| to_f32(a[i * n + p]) * to_f32(b[j * n + p]))
                .sum();
        }
    }
}

fn keeps_special_values<T: DeviceFloat + Into<f32>>(make: fn(f32) -> T, tiny: f32) {
    let n = 40;
    let specials = [
        f32::NAN,
        f32::INFINITY,
        f32::NEG_INFINITY,
        tiny,
        0.0,
        1.0,
        2f32.powi(-14),
    ];
    // Only the last term of each sum is not zero.
    let element = |at: usize| {
        if at % n == n - 1 {
            specials[at / n % 7]
        } else {
            0.0
        }
    };
    let (a, mut c) = (
        Vec::from_iter((0..n * n).map(element).map(make)),
        vec![5.0; n * n],
    );
    widened(n, &a, &a, &mut c);
    for (at, found) in c.into_iter().enumerate() {
        let wanted = specials[at / n % 7] * specials[at % n % 7];
        assert!(
            found == wanted || found.is_nan() && wanted.is_nan(),
            "{found:e}, not {wanted:e}"
        );
    }
}

#[test]
fn products_of_halves_keep_nan_infinity_and_subnormals() {
    keeps_special_values(f16::from_f32, f16::MIN_POSITIVE_SUBNORMAL.to_f32());
    keeps_special_values(bf16::from_f32, bf16::MIN_POSITIVE_SUBNORMAL.to_f32());
}

#[offload]
fn upper(n: usize, a: &[f32], b: &[f32], c: &mut [f32]) {
    #[target(teams, distribute, parallel_for)]
    for i in 0..n {
        for j in i..n {
            c[i * n + j] = (i..=j).map(|p| a[i * n + p] * b[p * n + j]).sum();
        }
    }
}

#[test]
fn a_product_of_triangles_is_tiled_and_uses_neither_other_half() {
    let printed = printed_by(&[("LIBOMPTARGET_INFO", "16")], || {
        let n = if is_hopper() { 1500 } else { 150 };
        let element = |at: usize| {
            if at / n <= at % n {
                number(at)
            } else {
                f32::NAN
            }
        };
        let (a, mut c) = (Vec::from_iter((0..n * n).map(element)), vec![9.0; n * n]);
        upper(n, &a, &a, &mut c);
        check(&c, [n; 3], |i, j| match i <= j {
            true => (i..=j).map(|p| a[i * n + p] * a[p * n + j]).sum(),
            false => 9.0,
        });
    });
    let is_tiled = printed.stderr.contains("contraction schedule");
    let has_tiles = omp_get_num_devices() > 0 && !is_checked();
    assert_eq!(is_tiled, has_tiles, "{}", printed.stderr);
}

/// Runs `regions`, each of which must be a contraction, on tensor cores where there are any.
fn all_are_tiled(count: usize, regions: impl FnOnce()) {
    let printed = printed_by(&[("LIBOMPTARGET_INFO", "16")], regions);
    let wanted = if is_hopper() {
        "results on tensor cores"
    } else {
        "contraction schedule"
    };
    let has_tiles = omp_get_num_devices() > 0 && !is_checked();
    let found = printed.stderr.matches(wanted).count();
    assert_eq!(
        found,
        if has_tiles { count } else { 0 },
        "{}",
        printed.stderr
    );
}

#[track_caller]
fn assert_same<T: Copy + Into<f64>>(found: &[T], wanted: &[T]) {
    for (at, (found, wanted)) in found.iter().zip(wanted).enumerate() {
        let (found, wanted): (f64, f64) = ((*found).into(), (*wanted).into());
        assert!(
            found == wanted || found.is_nan() && wanted.is_nan(),
            "{found}, not {wanted}, at {at}"
        );
    }
}

/// Runs the loop as a region, and on a copy of `out` as it is, and compares the two.
macro_rules! compare {
    ($out:ident, [$($name:ident: $ty:ty),*], $($nest:tt)*) => {{
        #[offload]
        fn region($out: &mut [f64], $($name: $ty),*) {
            #[target(teams, distribute, parallel_for)]
            $($nest)*
        }
        let mut wanted = $out.clone();
        region(&mut $out, $($name),*);
        {
            let $out = &mut wanted;
            $($nest)*
        }
        assert_same(&$out, &wanted);
    }};
}

/// Small numbers, but for an infinity and a NaN.
fn poisoned<T>(length: usize, make: fn(f32) -> T) -> Vec<T> {
    let special = |at| {
        [(3, f32::INFINITY), (length - 5, f32::NAN)]
            .into_iter()
            .find(|own| own.0 == at)
    };
    Vec::from_iter((0..length).map(|at| make(special(at).map_or(number(at), |own| own.1))))
}

#[test]
fn padding_skips_even_an_infinite_weight() {
    all_are_tiled(2, || {
        let [h, w, ins, outs] = if is_hopper() {
            [37, 29, 40, 72]
        } else {
            [5, 7, 16, 9]
        };
        let (image, weights) = (
            poisoned(h * w * ins, f16::from_f32),
            poisoned(outs * 9 * ins, f16::from_f32),
        );
        let (image, weights, mut out) = (&image[..], &weights[..], vec![0.0; h * w * outs]);
        compare! {
            out, [h: usize, w: usize, ins: usize, outs: usize, image: &[f16], weights: &[f16]],
            for y in 0..h {
                for x in 0..w {
                    for o in 0..outs {
                        let mut sum = 0.0;
                        for dy in 0..3 {
                            for dx in 0..3 {
                                if y + dy >= 1 && y + dy <= h && x + dx >= 1 && x + dx <= w {
                                    let (pixel, tap) = ((y + dy - 1) * w + x + dx - 1, o * 9 + dy * 3 + dx);
                                    for c in 0..ins {
                                        sum += image[pixel * ins + c].to_f32() * weights[tap * ins + c].to_f32();
                                    }
                                }
                            }
                        }
                        out[(y * w + x) * outs + o] = f64::from(sum);
                    }
                }
            }
        }
        compare! {
            out, [h: usize, w: usize, ins: usize, outs: usize, image: &[f16], weights: &[f16]],
            for t in 0..h * w {
                for o in 0..outs {
                    let mut sum = 0.0;
                    for tap in 0..9 {
                        let pixel = (t + tap).wrapping_sub(4);
                        if pixel < h * w {
                            let left = &image[pixel * ins..][..ins];
                            let pairs = left.iter().zip(&weights[(o * 9 + tap) * ins..][..ins]);
                            sum += pairs.map(|(x, y)| x.to_f32() * y.to_f32()).sum::<f32>();
                        }
                    }
                    out[t * outs + o] = f64::from(sum);
                }
            }
        }
    });
}

#[test]
fn triangles_bands_and_several_products_keep_their_tiles() {
    all_are_tiled(4, || {
        let n = if is_hopper() { 328 } else { 40 };
        let (halves, a) = (poisoned(n * n, f16::from_f32), poisoned(n * n, f64::from));
        let (halves, a, mut c) = (&halves[..], &a[..], vec![1.0; n * n]);
        compare! {
            c, [n: usize, halves: &[f16]],
            for i in 0..n {
                for j in 0..n {
                    let window = i.saturating_sub(n / 2)..=i;
                    let terms = window.map(|p| halves[i * n + p].to_f32() * halves[p * n + j].to_f32());
                    c[i * n + j] = f64::from(terms.sum::<f32>());
                }
            }
        }
        compare! {
            c, [n: usize, a: &[f64]],
            for i in 0..n {
                c[i * n + i] = 1.0;
                for j in i + 1..n {
                    c[i * n + j] = 0.0;
                    for p in 0..n {
                        c[i * n + j] += a[i * n + p] * a[p * n + j] - a[p * n + i] * a[j * n + p];
                    }
                    c[j * n + i] = -c[i * n + j];
                }
            }
        }
        compare! {
            c, [n: usize, a: &[f64]],
            for i in 0..n {
                for j in 0..n {
                    c[i * n + j] = (i + 1..n).map(|p| a[p * n + i] * a[p * n + j]).sum();
                }
            }
        }
        let panel = 16;
        compare! {
            c, [n: usize, panel: usize],
            for i in panel..n {
                for j in panel..n {
                    for p in 0..panel {
                        c[i * n + j] -= c[i * n + p] * c[p * n + j];
                    }
                }
            }
        }
    });
}
