//! The products on the host path, beside the same loops on rayon and on one thread.

use omp_offload::prelude::*;

use super::peers::Element;
use super::{BIAS_AND_RELU, Case, Kernel, MIN_PLUS, case, kernels, measure, square};
use crate::frame::{Bench, Result, wall_time};
use crate::host::Host;

pub fn run(bench: &mut Bench) -> Result<()> {
    // At the smaller size, a serial loop takes about 50 µs.
    for (n, host) in [(400, Host::Rayon), (56, Host::Serial)] {
        let named = |name| case(name, square(n), host.least());
        let dot = move |a: &[f32], b: &[f32], [i, j]: [usize; 2]| {
            (0..n).map(|p| a[i * n + p] * b[p * n + j]).sum::<f32>()
        };
        let mut rows = Rows { bench, host };
        rows.row(named("matmul f32"), kernels::single, dot)?;
        let turned = named("matmul f32, a transposed").turned([true, false]);
        rows.row(turned, kernels::a_turned, |a, b, [i, j]| {
            (0..n).map(|p| a[p * n + i] * b[p * n + j]).sum()
        })?;
        let turned = named("matmul f32, b transposed").turned([false, true]);
        rows.row(turned, kernels::b_turned, |a, b, [i, j]| {
            (0..n).map(|p| a[i * n + p] * b[j * n + p]).sum()
        })?;
        let fused = named("matmul f32, bias and ReLU").wanting(BIAS_AND_RELU);
        rows.row(fused, kernels::bias_and_relu, |a, b, at| {
            (0.5 * dot(a, b, at) + b[at[1]]).max(0.0)
        })?;
        let side = n / 2;
        let batched = case("matmul f32, batched", [8, side, side, side], host.least());
        rows.row(batched, kernels::batched, |a, b, [i, j]| {
            let first = i / side * side;
            let terms = (0..side).map(|p| a[i * side + p] * b[(first + p) * side + j]);
            terms.sum()
        })?;
        let min_plus = named("min-plus product f32").wanting(MIN_PLUS);
        rows.row(min_plus, kernels::min_plus, |a, b, [i, j]| {
            (0..n).fold(f32::INFINITY, |best, p| {
                best.min(a[i * n + p] + b[p * n + j])
            })
        })?;
        rows.row(named("matmul f16"), kernels::half, widened::<f16, f32>(n))?;
        rows.row(
            named("matmul bf16"),
            kernels::brain,
            widened::<bf16, f32>(n),
        )?;
        rows.row(named("matmul f64"), kernels::double, widened::<f64, f64>(n))?;
    }
    Ok(())
}

fn widened<I: Copy, O: DeviceFloat + From<I>>(n: usize) -> impl Fn(&[I], &[I], [usize; 2]) -> O {
    move |a, b, [i, j]| {
        let term = |p: usize| Into::<O>::into(a[i * n + p]) * b[p * n + j].into();
        (0..n).fold(O::zero(), |sum, p| sum + term(p))
    }
}

struct Rows<'a> {
    bench: &'a mut Bench,
    host: Host,
}

impl Rows<'_> {
    /// `element` gives the result in a row and a column. Rows count on through the batches.
    fn row<I: Element, O: Element>(
        &mut self,
        case: Case,
        kernel: Kernel<I, O>,
        element: impl Fn(&[I], &[I], [usize; 2]) -> O + Sync,
    ) -> Result<()> {
        let (host, [batches, m, n, _]) = (self.host, case.sizes);
        let peer = |inputs: [&[I]; 2]| {
            let [a, b] = inputs.map(<[I]>::to_vec);
            let mut c = vec![O::nearest(0.0); batches * m * n];
            Ok(move || {
                let row = |i, row: &mut [O]| {
                    for (j, result) in row.iter_mut().enumerate() {
                        *result = element(&a, &b, [i, j]);
                    }
                };
                Ok(wall_time(|| host.rows(&mut c, n, row)))
            })
        };
        measure(self.bench, case, kernel, (host.name(), peer))
    }
}
