//! Has Intel's own compiler build the matrix products that each card is given.

use std::path::Path;
use std::process::Command;

use omp_offload::prelude::*;

use crate::{case, child, controls, printed};

#[offload]
fn matmul<T: DeviceFloat>(n: usize, a: &[T], b: &[T], c: &mut [T]) {
    #[target(teams, distribute, parallel_for)]
    for i in 0..n {
        for j in 0..n {
            let mut sum = T::zero();
            for k in 0..n {
                sum += a[i * n + k] * b[k * n + j];
            }
            c[i * n + j] = sum;
        }
    }
}

/// Small and large, in whole tiles and not.
fn build_products<T: DeviceFloat>() {
    for n in [200, 1024, 2048, 2049] {
        let zeros = vec![T::zero(); n * n];
        matmul(n, &zeros, &zeros, &mut zeros.clone());
    }
}

#[test]
fn no_matrix_product_spills_registers() {
    if let Some(card) = case() {
        (controls().skip_kernels)();
        build_products::<f32>();
        if card == "pvc" {
            build_products::<f64>();
        }
        return;
    }
    let script = Path::new(env!("CARGO_MANIFEST_DIR")).join("../scripts/compile-for-intel");
    for card in ["tgllp", "dg2", "pvc"] {
        let folder = tempfile::tempdir().unwrap();
        let mut child = child(card);
        child.envs([("OMPX_TEST_CARD", card), ("LIBOMPTARGET_INFO", "16")]);
        let log = printed(child.env("OMPX_DUMP_DIR", folder.path()), 0);
        assert!(log.matches("contraction schedule").count() >= 4, "{log}");
        let files = folder.path().read_dir().unwrap();
        let files = files.map(|file| file.unwrap().path());
        let modules = files.filter(|file| file.extension() == Some("spv".as_ref()));
        let mut script = Command::new(&script);
        script.envs([("CARDS", card), ("SPILLS", "fail")]);
        let output = script.args(modules).output().unwrap();
        let text = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
        assert!(
            output.status.success() && !text.contains("skipped"),
            "{text}"
        );
    }
}
