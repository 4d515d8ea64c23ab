//! The rows that memory limits. A device's peer is a copy that moves as many bytes, and the host
//! path's is the same loop on rayon, or on one thread.

use std::cell::RefCell;
use std::ops::Range;
use std::time::Duration;

use omp_offload::prelude::*;

use crate::frame::{Bench, Result, Row, Work, check, random, wall_time};
use crate::host::{Host, PIECE};
use crate::{applications, kernels, products, serial, variations};

pub fn run(bench: &mut Bench) -> Result<()> {
    let passes: &[(usize, Host)] = match &bench.device {
        Some(device) if device.is_gpu && device.compute_units >= 8 => &[(16384, Host::Rayon)],
        Some(_) => &[(1024, Host::Rayon)],
        // At the smaller size, the fastest of the serial loops takes 50 to 60 µs.
        None => &[(4096, Host::Rayon), (640, Host::Serial)],
    };
    for &(n, host) in passes {
        let mut pass = Pass { bench, n, host };
        pass.vectors::<f32>()?;
        pass.vectors::<f64>()?;
        pass.matvecs()?;
        pass.sums()?;
        pass.stencils()?;
        pass.convolution::<3>("convolution 3 × 3", n, 0.65)?;
        pass.convolution::<5>("convolution 5 × 5", n, 0.65)?;
        pass.clamped_blur()?;
        pass.transpose()?;
        pass.histogram()?;
        if pass.bench.device.is_some() {
            pass.odd_sizes()?;
            variations::run(&mut pass, n)?;
            applications::run(&mut pass, n)?;
        }
    }
    Ok(())
}

/// Every row at one size: the bytes of `n × n` `f32`s.
pub struct Pass<'a> {
    bench: &'a mut Bench,
    n: usize,
    /// Computes the wanted result.
    host: Host,
}

/// A loop from two inputs to an output.
pub struct Case {
    pub name: String,
    pub size: String,
    /// Of the inputs, then the output.
    pub lengths: [usize; 3],
    /// How many elements of the first input the loop leaves alone.
    pub unread: usize,
    /// What else it reads.
    pub other_bytes: usize,
    /// Set if arithmetic limits it.
    pub operations: Option<f64>,
    /// On a device.
    pub least: f64,
    pub tolerance: f64,
}

pub fn case(name: &str, size: String, lengths: [usize; 3], least: f64) -> Case {
    Case {
        name: name.into(),
        size,
        lengths,
        unread: 0,
        other_bytes: 0,
        operations: None,
        least,
        // Each input is in `-1..1`, and an output's rounding grows with its terms.
        tolerance: 1e-5 + 2e-7 * (lengths[0] / lengths[2]) as f64,
    }
}

fn count(length: usize) -> String {
    match length.is_power_of_two() {
        true => format!("2^{}", length.ilog2()),
        false => length.to_string(),
    }
}

pub trait Output: DeviceCopy + Default + Into<f64> {}

impl<T: DeviceCopy + Default + Into<f64>> Output for T {}

pub trait Input: DeviceCopy {
    fn from_uniform(number: f64) -> Self;
}

impl Input for f32 {
    fn from_uniform(number: f64) -> Self {
        f64::from_uniform(number) as f32
    }
}

impl Input for f64 {
    fn from_uniform(number: f64) -> Self {
        2.0 * number - 1.0
    }
}

impl Input for u8 {
    fn from_uniform(number: f64) -> Self {
        (number * 256.0) as u8
    }
}

#[offload]
impl Pass<'_> {
    pub fn row<I: Input, O: Output>(
        &mut self,
        case: Case,
        region: impl Fn(&[I], &[I], &mut [O]),
        reference: impl Fn(Host, &[I], &[I], &mut [O]),
    ) -> Result<()> {
        if !self.wants(&case.name) {
            return Ok(());
        }
        let [a, b] = [0, 1].map(|at| random(case.lengths[at], at as u64 + 1, I::from_uniform));
        let blank = || random(case.lengths[2], 0, |_| O::default());
        let (mut found, mut wanted) = (blank(), blank());
        reference(self.host, &a, &b, &mut wanted);
        let bytes = size_of_val(&a[case.unread..]) + size_of_val(&b[..]) + size_of_val(&found[..]);
        let bytes = bytes + case.other_bytes;
        // A lone result is a variable, which the region returns to the host itself.
        let resident = if found.len() == 1 { 0 } else { found.len() };
        let (stopwatch, host) = (self.bench.stopwatch()?, self.host);
        #[target_data(map(close, to = a, b))]
        {
            region(&a, &b, &mut found);
            check(&case.name, &found, &wanted, case.tolerance)?;
            #[target_data(map(close, to = found[..resident]))]
            {
                // Where a buffer lies in the caches shows in the time, so the host's peer writes this one too.
                let found = RefCell::new(&mut found[..]);
                let (peer, least, time_peer): (_, _, Box<dyn FnMut() -> Result<Duration>>) =
                    match (self.bench.cuda.clone(), case.operations) {
                        (Some(cuda), Some(operations)) => (
                            "cuBLAS's rate",
                            case.least,
                            Box::new(products::cublas_pace(cuda, operations)?),
                        ),
                        (Some(cuda), None) => (
                            "device copy",
                            case.least,
                            Box::new(cuda.device_copy(bytes)?),
                        ),
                        (None, _) => {
                            let time = || {
                                Ok(wall_time(|| {
                                    reference(host, &a, &b, &mut found.borrow_mut())
                                }))
                            };
                            (host.name(), host.least(), Box::new(time))
                        }
                    };
                let row = Row {
                    name: case.name,
                    size: case.size,
                    work: case.operations.map_or(Work::Bytes(bytes), Work::Operations),
                    peer,
                    least,
                };
                let ours = || stopwatch(&mut || region(&a, &b, &mut found.borrow_mut()));
                let record = self.bench.measure(row, ours, time_peer)?;
                self.bench.accept(&record);
            }
        }
        Ok(())
    }
}

impl Pass<'_> {
    pub fn wants(&self, name: &str) -> bool {
        self.bench.wants(name)
    }

    fn square(&self, name: &str, lengths: [usize; 3], least: f64) -> Case {
        case(name, format!("{}²", self.n), lengths, least)
    }

    fn vectors<T: DeviceFloat + Input + Output>(&mut self) -> Result<()> {
        let length = self.n * self.n * 4 / size_of::<T>();
        let named = |name: &str, results| {
            let name = format!("{name} {}", std::any::type_name::<T>());
            let size = count(length);
            case(&name, size, [length, length, results], 0.9)
        };
        let scale = T::from_uniform(0.7);
        self.row(
            named("triad", length),
            |b: &[T], c, a| kernels::triad(scale, b, c, a),
            |host, b, c, a| {
                host.rows(a, PIECE, |piece, a| {
                    let inputs = b[piece * PIECE..].iter().zip(&c[piece * PIECE..]);
                    for (a, (b, c)) in a.iter_mut().zip(inputs) {
                        *a = *b + scale * *c;
                    }
                });
            },
        )?;
        let tolerance = 1e3 * T::epsilon().into() * (length as f64).sqrt();
        self.row(
            Case {
                tolerance,
                ..named("dot", 1)
            },
            |x: &[T], y, sum| sum[0] = kernels::dot(x, y),
            |host, x, y, sum| {
                let part = |at: Range<usize>| at.fold(T::zero(), |sum, i| sum + x[i] * y[i]);
                sum[0] = host.reduce(length, part, |left, right| left + right);
            },
        )
    }

    fn matvecs(&mut self) -> Result<()> {
        let n = self.n;
        self.row(
            self.square("matvec", [n * n, n, n], 0.9),
            |a, x, y| kernels::matvec(n, a, x, y),
            |host, a, x, y| {
                host.rows(y, 1, |i, y| {
                    y[0] = (0..n).map(|j| a[i * n + j] * x[j]).sum()
                })
            },
        )?;
        self.row(
            self.square("matvec, transposed", [n * n, n, n], 0.9),
            |a, x, y| kernels::matvec_transposed(n, a, x, y),
            |host, a, x, y| {
                host.rows(y, 1, |j, y| {
                    y[0] = (0..n).map(|i| a[i * n + j] * x[i]).sum()
                })
            },
        )
    }

    fn sums(&mut self) -> Result<()> {
        let (n, all) = (self.n, self.n * self.n);
        for (name, rows) in [("", n), (", short rows", all / 32), (", few rows", 16)] {
            let columns = all / rows;
            let size = format!("{rows} × {columns}");
            self.row(
                case(&format!("row sums{name}"), size, [all, 0, rows], 0.9),
                |a, _, sums| kernels::row_sums(columns, a, sums),
                |host, a, _, sums| {
                    host.rows(sums, 1, |i, sum| {
                        sum[0] = a[i * columns..][..columns].iter().sum()
                    });
                },
            )?;
        }
        for (name, shape) in [
            ("column sums", [1, n, n]),
            ("column sums, few columns", [1, all / 16, 16]),
            ("middle-axis sums", [n / 16, 64, n / 4]),
        ] {
            self.axis_sums(name, shape)?;
        }
        Ok(())
    }

    fn axis_sums(&mut self, name: &str, shape: [usize; 3]) -> Result<()> {
        let [outer, middle, inner] = shape;
        let size = format!("{outer} × {middle} × {inner}");
        self.row(
            case(name, size, [outer * middle * inner, 0, outer * inner], 0.9),
            |a, _, sums| kernels::axis_sums(shape, a, sums),
            |host, a, _, sums| {
                host.rows(sums, 1, |at, sum| {
                    let (i, k) = (at / inner, at % inner);
                    sum[0] = (0..middle).map(|j| a[(i * middle + j) * inner + k]).sum();
                });
            },
        )
    }

    fn stencils(&mut self) -> Result<()> {
        let n = self.n;
        self.row(
            self.square("2-D Jacobi", [n * n, 0, n * n], 0.85),
            |u, _, next| kernels::jacobi(n, u, next),
            |host, u, _, next| {
                if let Host::Serial = host {
                    return serial::jacobi(n, u, next);
                }
                host.rows(&mut next[n..n * (n - 1)], n, |above, next| {
                    for (at, next) in ((above + 1) * n + 1..).zip(&mut next[1..n - 1]) {
                        *next = 0.25 * (u[at - n] + u[at + n] + u[at - 1] + u[at + 1]);
                    }
                });
            },
        )?;
        self.seven_points("3-D stencil, 7 points", self.cube_side(), 0.65)
    }

    fn cube_side(&self) -> usize {
        (((self.n * self.n) as f64).cbrt().round() as usize) / 32 * 32
    }

    /// Few of their rows start at an aligned address.
    fn odd_sizes(&mut self) -> Result<()> {
        let (n, side) = (self.n - 1, self.cube_side() - 1);
        self.axis_sums("column sums, tall, odd size", [1, (n * n / 257) | 1, 257])?;
        self.convolution::<5>("convolution 5 × 5, odd size", n, 0.8)?;
        self.seven_points("3-D stencil, 7 points, odd size", side, 0.8)
    }

    fn seven_points(&mut self, name: &str, n: usize, least: f64) -> Result<()> {
        let plane = n * n;
        self.row(
            case(name, format!("{n}³"), [n * plane, 0, n * plane], least),
            |u, _, next| kernels::seven_points(n, u, next),
            |host, u, _, next| {
                if let Host::Serial = host {
                    return serial::seven_points(n, u, next);
                }
                host.rows(&mut next[plane..plane * (n - 1)], plane, |before, next| {
                    for j in 1..n - 1 {
                        for k in 1..n - 1 {
                            let at = (before + 1) * plane + j * n + k;
                            let around = u[at - 1] + u[at + 1] + u[at - n] + u[at + n];
                            let around = around + u[at - plane] + u[at + plane];
                            next[j * n + k] = 0.4 * u[at] + 0.1 * around;
                        }
                    }
                });
            },
        )
    }

    fn convolution<const K: usize>(&mut self, name: &str, n: usize, least: f64) -> Result<()> {
        let edge = K / 2;
        self.row(
            case(name, format!("{n}²"), [n * n, K * K, n * n], least),
            |image, weights, out| kernels::convolve::<K>(n, image, weights, out),
            |host, image, weights, out| {
                host.rows(&mut out[edge * n..(n - edge) * n], n, |top, out| {
                    for x in edge..n - edge {
                        let mut sum = 0.0;
                        for dy in 0..K {
                            for dx in 0..K {
                                sum += weights[dy * K + dx] * image[(top + dy) * n + x + dx - edge];
                            }
                        }
                        out[x] = sum;
                    }
                });
            },
        )
    }

    #[allow(clippy::needless_range_loop)]
    fn clamped_blur(&mut self) -> Result<()> {
        let n = self.n;
        let last = n as i32 - 1;
        self.row(
            self.square("blur 3 × 3, clamped", [n * n, 0, n * n], 0.65),
            |image, _, out| kernels::clamped_blur(n, image, out),
            |host, image, _, out| {
                host.rows(out, n, |y, out| {
                    for x in 0..n {
                        let mut sum = 0.0;
                        for dy in -1..=1 {
                            for dx in -1..=1 {
                                let row = (y as i32 + dy).clamp(0, last) as usize;
                                let column = (x as i32 + dx).clamp(0, last) as usize;
                                sum += image[row * n + column];
                            }
                        }
                        out[x] = sum * (1.0 / 9.0);
                    }
                });
            },
        )
    }

    fn transpose(&mut self) -> Result<()> {
        let n = self.n;
        self.row(
            self.square("transpose", [n * n, 0, n * n], 0.85),
            |a, _, t| kernels::transpose(n, a, t),
            |host, a, _, t| {
                if let Host::Serial = host {
                    return serial::transpose(n, a, t);
                }
                host.rows(t, n, |j, t| {
                    for (i, t) in t.iter_mut().enumerate() {
                        *t = a[i * n + j];
                    }
                });
            },
        )
    }

    fn histogram(&mut self) -> Result<()> {
        let length = self.n * self.n;
        let size = count(length);
        self.row(
            Case {
                tolerance: 0.0,
                ..case("byte histogram", size, [length, 0, 256], 0.4)
            },
            |bytes, _, bins| kernels::histogram(bytes, bins),
            |host, bytes: &[u8], _, bins| {
                if let Host::Serial = host {
                    return serial::histogram(bytes, bins);
                }
                let part = |at: Range<usize>| {
                    let mut counts = vec![0; bins.len()];
                    serial::histogram(&bytes[at], &mut counts);
                    counts
                };
                let merge = |x: Vec<u32>, y| x.iter().zip(y).map(|(x, y)| x + y).collect();
                bins.copy_from_slice(&host.reduce(length, part, merge));
            },
        )
    }
}
