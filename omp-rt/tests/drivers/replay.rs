//! A failure in a child process, replayed in this one from the file that it leaves.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;
use std::{env, fs};

use omp_macros::{offload, target_update, taskwait};
use omp_rt::device::replay::Replay;
use omp_rt::testing::faults::{Fault, inject};

use crate::process::{is_child, spawn};
use crate::{assert_contains, device};

#[offload]
fn scale(values: &mut [u32], factor: u32) -> u32 {
    let mut sum = 0;
    #[target(teams, distribute, parallel_for, reduction(+: sum))]
    for value in values.iter_mut() {
        *value *= factor;
        sum += *value;
    }
    sum
}

#[offload]
fn increment(values: &mut [u32]) {
    #[target(teams, distribute, parallel_for, nowait)]
    for value in values.iter_mut() {
        *value = value.wrapping_add(1);
    }
}

/// Has each call of `program` fail in turn, and prints the errors.
fn fail_everywhere(fault: Fault, mut program: impl FnMut()) {
    for grace in 0.. {
        inject(Some((fault, grace)));
        let has_failed = catch_unwind(AssertUnwindSafe(&mut program)).is_err();
        let _ = catch_unwind(|| taskwait!());
        inject(None);
        if !has_failed {
            return;
        }
    }
}

/// The replays that the child's errors name, in order.
fn replays(folder: &Path) -> Vec<Replay> {
    let targets = env::var("OMPX_TEST_TARGET").unwrap_or_default() + ",faults";
    let variables = [
        ("OMPX_TEST_TARGET", targets.trim_start_matches(',')),
        ("OMPX_DUMP_DIR", folder.to_str().unwrap()),
        ("OMPX_CACHE_DIR", folder.to_str().unwrap()),
        ("RUST_BACKTRACE", "0"),
    ];
    let stderr = spawn(&variables, 0);
    let paths = stderr.split("omp-info --replay \"").skip(1);
    let load = |rest: &str| Replay::load(Path::new(rest.split_once('"').unwrap().0)).unwrap();
    paths.map(load).collect()
}

/// What a replay's buffers hold in the end, as far as they are whole words.
fn outcome(replay: &Replay) -> Vec<Vec<u32>> {
    // SAFETY: the runtime wrote the file.
    let buffers = unsafe { replay.run(device()) }.unwrap();
    let words = |bytes: &Vec<u8>| {
        Vec::from_iter(bytes.as_chunks().0.iter().copied().map(u32::from_ne_bytes))
    };
    buffers.iter().map(words).collect()
}

#[test]
fn a_lost_device_leaves_the_launches_and_their_data() {
    let program = || {
        device().wait().unwrap();
        fail_everywhere(Fault::DeviceLost, || {
            assert_eq!(scale(&mut [1, 2, 3], 7), 42)
        });
        fail_everywhere(Fault::DeviceLost, || {
            assert_eq!(scale(&mut [1, 2, 3], 7), 42)
        });
    };
    if is_child(program) {
        return;
    }
    let folder = tempfile::tempdir().unwrap();
    let replays = replays(folder.path());
    let build = replays
        .iter()
        .find(|own| own.error.contains("cannot build"));
    assert_eq!(outcome(build.unwrap()), [[0; 0]; 0]);
    let last = replays.last().unwrap();
    let parts = [
        "_scale_l",
        "InjectedDeviceLost",
        device().name(),
        "as the first launch found",
    ];
    assert_contains(&last.to_string(), &parts);
    let buffers = outcome(last);
    assert!(
        buffers.contains(&vec![7, 14, 21]) && buffers.contains(&vec![42]),
        "{buffers:?}"
    );
}

#[test]
#[offload]
fn a_nowait_failure_leaves_resident_data_as_the_device_has_it() {
    let program = || {
        let mut values = vec![10; 4];
        #[target_data(map(to = values))]
        {
            increment(&mut values);
            fail_everywhere(Fault::Error, || {
                increment(&mut values);
                taskwait!();
            });
            target_update!(from = values);
        }
    };
    if is_child(program) {
        return;
    }
    let folder = tempfile::tempdir().unwrap();
    let replays = replays(folder.path());
    let last = replays.last().unwrap();
    assert_contains(
        &last.to_string(),
        &["_increment_l", "event failed", "after the failure"],
    );
    // The first launch, the one whose end was reported as a failure, and the replay's.
    assert_eq!(outcome(last), [[13; 4]]);
}

#[test]
fn a_module_that_the_driver_refuses_is_refused_again_with_its_log() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("broken.replay");
    let source = "kernel void k() { no_such_name; }";
    let language = if device().plugin() == "CUDA" {
        "cu"
    } else {
        "cl"
    };
    let module = format!("module {language} k fast 0 {}\n{source}", source.len());
    let file = format!("omp-offload replay 1\nregion 6\nbroken\n{module}\nend 0\n\n");
    fs::write(&path, file).unwrap();
    // SAFETY: it launches nothing.
    let error = unsafe { Replay::load(&path).unwrap().run(device()) }.unwrap_err();
    let parts: &[&str] = match device().plugin() {
        "LEVEL0" => &["set LIBOMPTARGET_PLUGIN to OPENCL"],
        _ => &["cannot build broken", "failed with", "Build log:"],
    };
    assert_contains(&error.to_string(), parts);
}
