//! The arrays of `ndarray` and the matrices of `nalgebra`, against the same code with no directive.

use ndarray::{Array, Dimension, ShapeBuilder, SliceInfo, SliceInfoElem};

/// A module for each loop, with it as a `region` and as `serial` code.
macro_rules! twins {
    ($(fn $name:ident $parameters:tt $(, $clause:meta)* { $($code:tt)* })*) => {$(
        #[allow(clippy::op_ref)]
        mod $name {
            use super::*;

            #[offload]
            pub fn region $parameters {
                #[target(teams, distribute, parallel_for $(, $clause)*)]
                $($code)*
            }

            pub fn serial $parameters {
                $($code)*
            }
        }
    )*};
}

/// Runs both twins, each on its own copy of the output, and compares those.
macro_rules! assert_twins {
    ($name:ident, $output:ident => $arguments:tt) => {{
        let [got, wanted] = [$name::region, $name::serial].map(|twin| {
            let mut $output = $output.clone();
            twin $arguments;
            $output
        });
        assert_eq!(got, wanted);
        assert_ne!(got, $output);
    }};
}

/// `ndarray`'s `s!` for ranges. That one has `unsafe` in it, which these tests forbid.
macro_rules! cut {
    ($($range:expr $(; $step:expr)?),*) => {
        super::ranges(vec![$(ndarray::Slice::from($range)$(.step_by($step))?.into()),*])
    };
}

fn ranges<D: Dimension>(all: Vec<SliceInfoElem>) -> SliceInfo<Vec<SliceInfoElem>, D, D> {
    all.try_into().unwrap()
}

mod mapping;
mod matrices;
mod ndarrays;
mod schedules;
mod vectors;

/// An array in which no two elements are equal.
fn counting<D: Dimension>(shape: impl ShapeBuilder<Dim = D>) -> Array<i32, D> {
    let mut numbers = 1..;
    Array::from_shape_simple_fn(shape, || numbers.next().unwrap())
}
