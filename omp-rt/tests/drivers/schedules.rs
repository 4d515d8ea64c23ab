//! The compiler's suite of schedules, on the driver.

#[path = "../../../omp-compiler/tests/schedules/suite/mod.rs"]
pub mod suite;

use omp_compiler::ir::BinaryOp;
use omp_compiler::ir::Scalar::U64;
use omp_rt::launch::{Executable, Failure};
use suite::Run;
use suite::writer::*;

use crate::{device, download_bytes};

fn runs(case: &Case) -> Vec<Run> {
    let upload = |bytes: &Vec<u8>| {
        let buffer = device().allocate(bytes.len()).unwrap();
        device().write(&buffer, 0, bytes).unwrap();
        buffer
    };
    let buffers: Vec<_> = case.buffers.iter().map(upload).collect();
    let executable = Executable::new(case.region.clone());
    // SAFETY: the suite checks every index against the length of its buffer, or a smaller one.
    let outcome = unsafe {
        executable.run(
            device(),
            &case.scalars,
            &Vec::from_iter(&buffers),
            case.limits,
        )
    };
    let fault = outcome.err().map(|failure| match failure {
        Failure::Fault {
            message, indices, ..
        } => (message, indices),
        other => panic!("{other:?}"),
    });
    vec![Run {
        target: device().target().clone(),
        buffers: buffers.iter().map(download_bytes).collect(),
        fault,
        printed: None,
    }]
}

#[test]
fn a_reduction_counts_past_32_bits() {
    let count = (1 << 32) + 5;
    let case = case(|| {
        let (out, total) = (output(U64, 1), local(number(U64, 0)));
        let sharing = reducing(&[(total, BinaryOp::Add)]);
        range(Some(sharing), 0, size(count), |_, _| {
            total.set(total.get() + 1)
        });
        out.set(0, total.get());
    });
    assert_eq!(runs(&case)[0].buffers[0], count.to_le_bytes());
}

#[test]
fn a_contraction_of_many_tiles_gives_the_serial_bits() {
    for [m, n, k] in [[1500, 1412, 20], [1031, 1029, 19]] {
        let case = suite::contraction::matmul([m, n, k].map(|size| size as u64), [false; 2]);
        let floats = |bytes: &[u8]| {
            Vec::from_iter(
                bytes
                    .as_chunks()
                    .0
                    .iter()
                    .map(|one| f32::from_le_bytes(*one)),
            )
        };
        let [a, b] = [0, 1].map(|at| floats(&case.buffers[at]));
        let serial = (0..m * n)
            .map(|at| (0..k).fold(0.0, |sum, p| sum + a[at / n * k + p] * b[p * n + at % n]));
        assert!(serial.eq(floats(&runs(&case)[0].buffers[2])), "{m}×{n}×{k}");
    }
}
