//! The loops that memory limits, at sizes that fill the device, beside the host's build of the same
//! loop. Floats hold small whole numbers, so the order of a sum does not show.

use omp_offload::prelude::*;

/// The rows of an aligned and of a ragged array, and their columns.
fn shapes() -> [[usize; 2]; 2] {
    let units = omp_offload::devices()
        .get(omp_get_default_device())
        .map_or(1, |device| device.compute_units);
    let rows = 40 * units.max(2);
    [[rows, 512], [rows + 3, 515]]
}

fn numbers<T: From<u8>>(length: usize, seed: u64) -> Vec<T> {
    let mut random = fastrand::Rng::with_seed(seed);
    (0..length).map(|_| random.u8(..100).into()).collect()
}

#[track_caller]
fn agrees<T: PartialEq>(shapes: &[[usize; 2]], run: impl Fn([usize; 2], bool) -> T) {
    for shape in shapes {
        assert!(run(*shape, true) == run(*shape, false), "at {shape:?}");
    }
}

#[declare_target]
fn grey(pixel: &[u8]) -> u16 {
    if pixel[0] > 90 {
        return 0;
    }
    u16::from(pixel[0]) * 2 + u16::from(pixel[1]) * 5 + u16::from(pixel[2])
}

#[test]
#[offload]
fn a_map_of_mixed_types_with_a_reduction() {
    agrees(&shapes()[1..], |[rows, columns], offloads| {
        let (rgb, gains) = (
            numbers::<u8>(3 * rows * columns, 1),
            numbers::<f32>(rows * columns, 2),
        );
        let (mut out, mut brightest) = (vec![f16::ONE; rows * columns], 0);
        #[target(teams, distribute, parallel_for, reduction(max: brightest), if(offloads))]
        for ((out, pixel), gain) in out.iter_mut().zip(rgb.chunks_exact(3)).zip(&gains) {
            brightest = brightest.max(grey(pixel));
            *out += f16::from_f32(gain + f32::from(pixel[1]));
        }
        (out, brightest)
    });
}

#[test]
#[offload]
fn stencils_with_each_kind_of_boundary() {
    agrees(&shapes()[1..], |[m, n], offloads| {
        let u = numbers::<f32>(m * n, 3);
        let (mut next, mut flux) = (vec![0.0; m * n], vec![0.0; m * n]);
        #[target(teams, distribute, parallel_for, fp_model(precise), if(offloads))]
        for i in 0..m {
            for j in 0..n {
                let mut sum = 0.0;
                for row in i.saturating_sub(1)..(i + 2).min(m) {
                    sum += 0.1 * u[row * n + (j + n - 1) % n] + 0.3 * u[row * n + (j + 1) % n];
                }
                next[i * n + j] = sum;
                if i > 0 && j + 2 < n {
                    flux[i * n + j] = u[(i - 1) * n + j + 2] - u[i * n + j];
                }
            }
        }
        (next, flux)
    });
    agrees(&shapes()[..1], |[m, n], offloads| {
        let (m, image) = (4 * m, numbers::<u8>(4 * m * n, 4));
        let mut eroded = vec![0; m * n];
        #[target(teams, distribute, parallel_for, collapse(2), if(offloads))]
        for y in 1..m - 1 {
            for x in 1..n - 1 {
                let rows = (y - 1..=y + 1).map(|y| &image[y * n + x - 1..][..3]);
                eroded[y * n + x] =
                    rows.fold(255, |least, row| row[0].min(row[1]).min(row[2]).min(least));
            }
        }
        eroded
    });
}

#[test]
#[offload]
fn a_batched_transpose() {
    agrees(&shapes()[1..], |[m, n], offloads| {
        let (a, mut t) = (numbers::<i32>(2 * m * n, 5), numbers::<i32>(2 * m * n, 6));
        #[target(teams, distribute, parallel_for, collapse(3), if(offloads))]
        for batch in 0..2 {
            for i in 0..m {
                for j in 0..n {
                    t[(j * 2 + batch) * m + i] -= 3 * a[(batch * m + i) * n + j];
                }
            }
        }
        t
    });
}

#[test]
#[offload]
fn a_matvec_in_each_layout() {
    agrees(&[[70, 516], [3, 40_003]], |[m, n], offloads| {
        let (a, x, mut y) = (
            numbers::<f32>(m * n, 7),
            numbers::<u8>(n, 8),
            numbers::<f32>(m, 9),
        );
        #[target(teams, distribute, parallel_for, if(offloads))]
        for (y, row) in y.iter_mut().zip(a.chunks_exact(n)) {
            *y += row
                .iter()
                .zip(&x)
                .map(|(a, x)| a * f32::from(x % 3))
                .sum::<f32>();
        }
        y
    });
    agrees(&[[9001, 21]], |[m, n], offloads| {
        let (a, mut sums) = (numbers::<i64>(m * n, 10), numbers::<i64>(n, 11));
        #[target(teams, distribute, parallel_for, collapse(2), if(offloads))]
        for i in 0..m {
            for j in 0..n {
                sums[j] += a[i * n + j] * i as i64;
            }
        }
        sums
    });
}

#[test]
#[offload]
fn rows_with_several_passes() {
    agrees(&[[37, 1003]], |[m, n], offloads| {
        let a = numbers::<f32>(m * n, 12);
        let (mut out, mut places) = (vec![0.0; m * n], vec![0; m]);
        #[target(teams, distribute, parallel_for, if(offloads))]
        for i in 0..m {
            let row = &a[i * n..][..n];
            let (mut peak, mut place) = (f32::NEG_INFINITY, 0);
            for (j, &x) in row.iter().enumerate() {
                if x > peak {
                    (peak, place) = (x, j);
                }
            }
            let mut sum = 0.0;
            for j in 0..n {
                out[i * n + j] = peak - row[j];
                sum += out[i * n + j];
            }
            for j in 0..n {
                out[i * n + j] += sum;
            }
            places[i] = place + row.iter().filter(|x| **x < 9.0).count();
        }
        (out, places)
    });
}

#[test]
#[offload]
fn histograms_of_counts_and_of_weights() {
    agrees(&shapes()[1..], |[m, n], offloads| {
        let samples = numbers::<f32>(8 * m * n, 13);
        let (mut counts, mut weights) = (vec![1u32; 50], vec![0.5f32; 100]);
        #[target(teams, distribute, parallel_for, if(offloads))]
        for &sample in &samples {
            #[omp(atomic)]
            counts[(sample * 0.5) as usize] += 1;
            #[omp(atomic)]
            weights[sample as usize] -= sample % 4.0;
        }
        (counts, weights)
    });
}

#[test]
#[offload]
fn an_atomic_sum_keeps_subnormal_numbers() {
    let (mut sums, terms) = ([0.0f32; 2], [f32::from_bits(1), 1.0]);
    #[target(teams, distribute, parallel_for)]
    for i in 0..20 {
        #[omp(atomic)]
        sums[i % 2] += terms[i % 2];
    }
    assert_eq!(sums, [f32::from_bits(10), 10.0]);
}

/// These are large enough for the host's threads to share.
#[test]
#[offload]
fn loops_whose_iterations_own_no_part_of_their_output() {
    let (m, n) = (301, 403);
    let (a, mut t) = (numbers::<u32>(m * n, 14), vec![0; m * n]);
    #[target(teams, distribute, parallel_for)]
    for i in 0..m {
        let row = i * n;
        for j in 1..n {
            t[j * m + i] += a[row + j];
        }
    }
    let wanted = |at: usize| if at < m { 0 } else { a[at % m * n + at / m] };
    assert!(t.iter().copied().eq((0..m * n).map(wanted)));

    let (mut left, mut masks) = ([1 << 30; 3], [5u32; 3]);
    #[target(teams, distribute, parallel_for)]
    for i in 0..8 * a.len() {
        #[omp(atomic)]
        left[i % 3] -= a[i / 8];
        #[omp(atomic)]
        masks[i % 3] ^= a[i / 8];
    }
    for bin in 0..3 {
        let terms = || (bin..8 * a.len()).step_by(3).map(|i| a[i / 8]);
        assert_eq!(left[bin], (1 << 30) - terms().sum::<u32>());
        assert_eq!(masks[bin], terms().fold(5, |mask, term| mask ^ term));
    }
}

#[test]
#[offload]
fn small_arrays_that_short_loops_index() {
    agrees(&[[70, 300]], |[m, n], offloads| {
        let (here, there) = (numbers::<i32>(3 * m, 1), numbers::<i32>(3 * n, 2));
        let mut out = vec![[[0; 3]; 2]; m];
        #[target(teams, distribute, parallel_for, if(offloads))]
        for i in 0..m {
            let (mut sums, mut counts) = ([[0; 3]; 2], [0; 4]);
            for j in 0..n {
                for axis in 0..3 {
                    let apart = there[3 * j + axis] - here[3 * i + axis];
                    if apart == 0 {
                        continue;
                    } else if apart > 90 {
                        break;
                    }
                    for power in 0..2 {
                        sums[power][axis] += apart.pow(power as u32 + 1);
                    }
                }
            }
            for axis in 0..3 {
                counts[(sums[0][axis] & 3) as usize] += 1;
            }
            sums[1][2] += counts[1];
            out[i] = sums;
        }
        out
    });
}

#[derive(Clone, Copy, PartialEq, DeviceCopy)]
struct Particle {
    position: [f32; 3],
    bounces: u32,
    velocity: [f32; 3],
}

#[test]
#[offload]
fn an_array_of_structs_changes_in_place() {
    agrees(&shapes()[1..], |[m, n], offloads| {
        let particle = |&[x, y, z]: &[f32; 3]| Particle {
            position: [x, y, z],
            bounces: x as u32,
            velocity: [z, x, y],
        };
        let mut all = Vec::from_iter(numbers(m * n, 1).as_chunks().0.iter().map(particle));
        #[target(teams, distribute, parallel_for, if(offloads))]
        for particle in all.iter_mut() {
            for axis in 0..3 {
                particle.position[axis] += particle.velocity[axis];
                if particle.position[axis] > 150.0 {
                    particle.bounces += 1;
                }
            }
        }
        all
    });
}

#[test]
#[offload]
fn a_sparse_matvec_and_a_filter_with_edges() {
    agrees(&[[shapes()[0][0] * 16, 40]], |[m, entries], offloads| {
        let lengths = numbers::<usize>(m, 1).into_iter().map(|x| x * entries / 50);
        let starts = [0].into_iter().chain(lengths).scan(0, |sum, length| {
            *sum += length;
            Some(*sum)
        });
        let starts = Vec::from_iter(starts);
        let (a, columns) = (numbers::<f32>(starts[m], 2), numbers::<u32>(starts[m], 3));
        let (x, mut y, mut smooth) = (numbers::<f32>(100, 4), vec![0.0; m], vec![0; m]);
        #[target(teams, distribute, parallel_for, if(offloads))]
        for i in 0..m {
            for at in starts[i]..starts[i + 1] {
                y[i] += a[at] * x[columns[at] as usize] / 64.0;
            }
        }
        let taps = numbers::<u32>(21, 5);
        #[target(teams, distribute, parallel_for, if(offloads))]
        for (i, smooth) in smooth.iter_mut().enumerate() {
            let near = |k: usize| columns[(i + k).saturating_sub(10).min(m - 1)];
            *smooth = (0..taps.len()).map(|k| taps[k] * near(k)).sum::<u32>();
        }
        (y, smooth)
    });
}
