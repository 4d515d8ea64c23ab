//! Neural-network layers: attention, a 3×3 convolution, and layer norm.

use half::f16;
use omp_offload::prelude::*;

use crate::support::{NO_GOAL, Workload, close, noise, print_checksum, samples, size, time};

pub const WORKLOADS: &[Workload] = &[
    ("attention", NO_GOAL, || attention(false)),
    ("attention_causal", NO_GOAL, || attention(true)),
    ("conv_f32", NO_GOAL, conv_f32),
    ("conv_f16", 0.60, conv_f16),
    ("layernorm", NO_GOAL, layernorm),
];

// attention: 32 heads, 2,048 tokens, 128 dimensions, f16 with f32 scores.

#[offload]
#[allow(clippy::too_many_arguments)]
fn attend(
    heads: usize,
    n: usize,
    d: usize,
    q: &[f16],
    k: &[f16],
    v: &[f16],
    s: &mut [f32],
    p: &mut [f16],
    out: &mut [f16],
) {
    let scale = 1.0 / (d as f32).sqrt();
    #[target(teams, distribute, parallel_for)]
    for h in 0..heads {
        for i in 0..n {
            for j in 0..n {
                let mut sum = 0.0;
                for c in 0..d {
                    sum += q[(h * n + i) * d + c].to_f32() * k[(h * n + j) * d + c].to_f32();
                }
                s[(h * n + i) * n + j] = sum * scale;
            }
        }
    }
    #[target(teams, distribute, parallel_for)]
    for row in 0..heads * n {
        let mut top = f32::NEG_INFINITY;
        for j in 0..n {
            top = top.max(s[row * n + j]);
        }
        let mut sum = 0.0;
        for j in 0..n {
            sum += (s[row * n + j] - top).exp();
        }
        for j in 0..n {
            p[row * n + j] = f16::from_f32((s[row * n + j] - top).exp() / sum);
        }
    }
    #[target(teams, distribute, parallel_for)]
    for h in 0..heads {
        for i in 0..n {
            for c in 0..d {
                let mut sum = 0.0;
                for j in 0..n {
                    sum += p[(h * n + i) * n + j].to_f32() * v[(h * n + j) * d + c].to_f32();
                }
                out[(h * n + i) * d + c] = f16::from_f32(sum);
            }
        }
    }
}

#[offload]
#[allow(clippy::too_many_arguments)]
fn attend_causal(
    heads: usize,
    n: usize,
    d: usize,
    q: &[f16],
    k: &[f16],
    v: &[f16],
    s: &mut [f32],
    p: &mut [f16],
    out: &mut [f16],
) {
    let scale = 1.0 / (d as f32).sqrt();
    #[target(teams, distribute, parallel_for)]
    for h in 0..heads {
        for i in 0..n {
            for j in 0..=i {
                let mut sum = 0.0;
                for c in 0..d {
                    sum += q[(h * n + i) * d + c].to_f32() * k[(h * n + j) * d + c].to_f32();
                }
                s[(h * n + i) * n + j] = sum * scale;
            }
        }
    }
    #[target(teams, distribute, parallel_for)]
    for h in 0..heads {
        for i in 0..n {
            let row = (h * n + i) * n;
            let mut top = f32::NEG_INFINITY;
            for j in 0..=i {
                top = top.max(s[row + j]);
            }
            let mut sum = 0.0;
            for j in 0..=i {
                sum += (s[row + j] - top).exp();
            }
            for j in 0..=i {
                p[row + j] = f16::from_f32((s[row + j] - top).exp() / sum);
            }
        }
    }
    #[target(teams, distribute, parallel_for)]
    for h in 0..heads {
        for i in 0..n {
            for c in 0..d {
                let mut sum = 0.0;
                for j in 0..=i {
                    sum += p[(h * n + i) * n + j].to_f32() * v[(h * n + j) * d + c].to_f32();
                }
                out[(h * n + i) * d + c] = f16::from_f32(sum);
            }
        }
    }
}

#[offload]
fn attention(causal: bool) -> f64 {
    let (heads, n, d) = size((3, 71, 21), (32, 2048, 128));
    let [q, k, v] = [1, 2, 3].map(|seed| noise(seed, heads * n * d, |r| f16::from_f32(2.0 * r)));
    let (mut s, mut p, mut out) = (
        vec![0.0f32; heads * n * n],
        vec![f16::ZERO; heads * n * n],
        vec![f16::ZERO; heads * n * d],
    );
    let kernel = if causal { attend_causal } else { attend };
    let seconds = #[target_data(map(to = q, k, v), map(alloc = s, p), map(from = out))]
    {
        time(|| kernel(heads, n, d, &q, &k, &v, &mut s, &mut p, &mut out))
    };
    for row in samples(heads * n, 40) {
        let seen = row / n * n..if causal { row + 1 } else { row / n * n + n };
        let weights = Vec::from_iter(seen.clone().map(|j| {
            ((0..d)
                .map(|c| q[row * d + c].to_f64() * k[j * d + c].to_f64())
                .sum::<f64>()
                / (d as f64).sqrt())
            .exp()
        }));
        let total: f64 = weights.iter().sum();
        for c in 0..d {
            let want = seen
                .clone()
                .zip(&weights)
                .map(|(j, w)| w * v[j * d + c].to_f64())
                .sum::<f64>()
                / total;
            close(row * d + c, out[row * d + c].to_f64(), want, 2e-3);
        }
    }
    print_checksum(&out);
    seconds
}

// conv: 64 images of 56 × 56, 128 channels in and out, padded, with bias and ReLU. f32 is NCHW and
// f16 is NHWC.

#[offload]
#[allow(clippy::too_many_arguments)]
fn convolve_nchw(
    images: usize,
    ins: usize,
    outs: usize,
    h: usize,
    w: usize,
    input: &[f32],
    weight: &[f32],
    bias: &[f32],
    out: &mut [f32],
) {
    #[target(teams, distribute, parallel_for)]
    for b in 0..images {
        for o in 0..outs {
            for y in 0..h {
                for x in 0..w {
                    let mut sum = bias[o];
                    for c in 0..ins {
                        for dy in 0..3 {
                            for dx in 0..3 {
                                if y + dy >= 1 && y + dy <= h && x + dx >= 1 && x + dx <= w {
                                    sum += input[((b * ins + c) * h + y + dy - 1) * w + x + dx - 1]
                                        * weight[((o * ins + c) * 3 + dy) * 3 + dx];
                                }
                            }
                        }
                    }
                    out[((b * outs + o) * h + y) * w + x] = sum.max(0.0);
                }
            }
        }
    }
}

#[offload]
#[allow(clippy::too_many_arguments)]
fn convolve_nhwc(
    images: usize,
    ins: usize,
    outs: usize,
    h: usize,
    w: usize,
    input: &[f16],
    weight: &[f16],
    bias: &[f16],
    out: &mut [f16],
) {
    #[target(teams, distribute, parallel_for)]
    for b in 0..images {
        for y in 0..h {
            for x in 0..w {
                for o in 0..outs {
                    let mut sum = bias[o].to_f32();
                    for dy in 0..3 {
                        for dx in 0..3 {
                            if y + dy >= 1 && y + dy <= h && x + dx >= 1 && x + dx <= w {
                                for c in 0..ins {
                                    sum += input[((b * h + y + dy - 1) * w + x + dx - 1) * ins + c]
                                        .to_f32()
                                        * weight[((o * 3 + dy) * 3 + dx) * ins + c].to_f32();
                                }
                            }
                        }
                    }
                    out[((b * h + y) * w + x) * outs + o] = f16::from_f32(sum.max(0.0));
                }
            }
        }
    }
}

fn conv_shape() -> (usize, usize, usize, usize, usize) {
    size((2, 5, 19, 9, 11), (64, 128, 128, 56, 56))
}

/// One result, from `input(channel, y, x)` and `weight(channel, tap)`.
fn conv_want(
    y: usize,
    x: usize,
    bias: f64,
    input: impl Fn(usize, usize, usize) -> f64,
    weight: impl Fn(usize, usize) -> f64,
) -> f64 {
    let (_, ins, _, h, w) = conv_shape();
    let taps = (0..9)
        .map(|t| (t, (y + t / 3).wrapping_sub(1), (x + t % 3).wrapping_sub(1)))
        .filter(|&(_, y, x)| y < h && x < w);
    (bias
        + taps
            .map(|(t, y, x)| (0..ins).map(|c| input(c, y, x) * weight(c, t)).sum::<f64>())
            .sum::<f64>())
    .max(0.0)
}

#[offload]
fn conv_f32() -> f64 {
    let (images, ins, outs, h, w) = conv_shape();
    let (input, weight, bias) = (
        noise(1, images * ins * h * w, |r| r),
        noise(2, outs * ins * 9, |r| r / 16.0),
        noise(3, outs, |r| r),
    );
    let mut out = vec![0.0; images * outs * h * w];
    let seconds = #[target_data(map(to = input, weight, bias), map(from = out))]
    {
        time(|| convolve_nchw(images, ins, outs, h, w, &input, &weight, &bias, &mut out))
    };
    for a in samples(out.len(), 2000) {
        let (b, o) = (a / w / h / outs, a / w / h % outs);
        let want = conv_want(
            a / w % h,
            a % w,
            bias[o] as f64,
            |c, y, x| input[((b * ins + c) * h + y) * w + x] as f64,
            |c, t| weight[(o * ins + c) * 9 + t] as f64,
        );
        close(a, out[a] as f64, want, 5e-5);
    }
    print_checksum(&out);
    seconds
}

#[offload]
fn conv_f16() -> f64 {
    let (images, ins, outs, h, w) = conv_shape();
    let (input, weight, bias) = (
        noise(1, images * ins * h * w, f16::from_f32),
        noise(2, outs * ins * 9, |r| f16::from_f32(r / 16.0)),
        noise(3, outs, f16::from_f32),
    );
    let mut out = vec![f16::ZERO; images * outs * h * w];
    let seconds = #[target_data(map(to = input, weight, bias), map(from = out))]
    {
        time(|| convolve_nhwc(images, ins, outs, h, w, &input, &weight, &bias, &mut out))
    };
    for a in samples(out.len(), 2000) {
        let (b, o) = (a / outs / w / h, a % outs);
        let want = conv_want(
            a / outs / w % h,
            a / outs % w,
            bias[o].to_f64(),
            |c, y, x| input[((b * h + y) * w + x) * ins + c].to_f64(),
            |c, t| weight[(o * 9 + t) * ins + c].to_f64(),
        );
        close(a, out[a].to_f64(), want, 3e-3);
    }
    print_checksum(&out);
    seconds
}

// layernorm: 32,768 tokens of 4,096, f16 with f32 statistics.

#[offload]
fn normalise(x: &[f16], gain: &[f16], bias: &[f16], out: &mut [f16]) {
    let d = gain.len();
    #[target(teams, distribute, parallel_for)]
    for (x, out) in x.chunks_exact(d).zip(out.chunks_exact_mut(d)) {
        let mean = x.iter().map(|x| x.to_f32()).sum::<f32>() / d as f32;
        let variance = x.iter().map(|x| (x.to_f32() - mean).powi(2)).sum::<f32>() / d as f32;
        let scale = 1.0 / (variance + 1e-5).sqrt();
        for j in 0..d {
            out[j] =
                f16::from_f32((x[j].to_f32() - mean) * scale * gain[j].to_f32() + bias[j].to_f32());
        }
    }
}

#[offload]
fn layernorm() -> f64 {
    let (rows, d) = size((37, 301), (32768, 4096));
    let (x, gain, bias) = (
        noise(1, rows * d, f16::from_f32),
        noise(2, d, f16::from_f32),
        noise(3, d, f16::from_f32),
    );
    let mut out = vec![f16::ZERO; rows * d];
    let seconds = #[target_data(map(to = x, gain, bias), map(from = out))]
    {
        time(|| normalise(&x, &gain, &bias, &mut out))
    };
    for row in samples(rows, 50) {
        let moment = |power: i32| {
            (0..d)
                .map(|j| x[row * d + j].to_f64().powi(power))
                .sum::<f64>()
                / d as f64
        };
        let (mean, deviation) = (moment(1), (moment(2) - moment(1).powi(2) + 1e-5).sqrt());
        (0..d).for_each(|j| {
            close(
                row * d + j,
                out[row * d + j].to_f64(),
                (x[row * d + j].to_f64() - mean) / deviation * gain[j].to_f64() + bias[j].to_f64(),
                2e-3,
            )
        });
    }
    print_checksum(&out);
    seconds
}
