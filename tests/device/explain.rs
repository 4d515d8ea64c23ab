//! What a whole program learns from the runtime, and how it starts and stops, on every plugin.

#[path = "../../src/bin/omp-info/listing.rs"]
mod listing;
#[path = "../../src/bin/omp-info/self_test.rs"]
mod self_test;

use std::time::Duration;
use std::{fs, process, thread};

use omp_offload::prelude::*;
use omp_offload::profile::{self, Activity};

use crate::data_support::{add, by_memory, is_checked};
use crate::process::{assert_contains, child, finish, in_child, printed_by};

const TABLE: (&str, &str) = ("LIBOMPTARGET_PROFILE", "T");
const REGION: &str = "_größe_l";
const LINE: u32 = line!() + 5;

// The trace must name this function as it is spelt.
#[offload]
fn größe(input: &[u32], output: &mut [u32]) {
    #[target(teams, distribute, parallel_for, map(to = input), map(tofrom = output))]
    for i in 0..input.len() {
        output[i] = output[i].wrapping_add(input[i]);
    }
}

fn program() {
    let mut output = vec![1; 1000];
    größe(&[2; 1000], &mut output);
    assert_eq!(output, [3; 1000]);
}

fn has_device() -> bool {
    omp_get_num_devices() > 0
}

#[test]
fn the_logs_name_the_variables_the_line_and_the_schedule() {
    let variables = [("LIBOMPTARGET_INFO", "-1"), ("LIBOMPTARGET_DEBUG", "1")];
    let log = printed_by(&variables, program).stderr;
    let on_device = [
        "--> found device 0",
        &format!("Entering OpenMP kernel at tests/device/explain.rs:{LINE}:"),
        "to(`input`)[4000]",
        "from device to host, Size=4000, Name=`output`",
        "Launching kernel __omp_offloading_",
        &format!("{REGION}{LINE}"),
        " schedule: ",
    ];
    let on_host = [
        "--> OPENCL found no device: ",
        &format!("explain.rs:{LINE}:7 runs on the host, because there is no device"),
    ];
    assert_contains(&log, by_memory(&on_device, &on_host));
}

#[test]
#[offload]
fn the_log_says_why_a_region_stays_on_the_host() {
    let log = printed_by(&[("LIBOMPTARGET_INFO", "16")], || {
        for (wanted, number) in [(false, 0), (true, omp_get_num_devices())] {
            #[target(if(wanted), device(number))]
            {}
        }
    });
    let second = by_memory("its device number is the host's", "there is no device");
    assert_contains(&log.stderr, &["because its `if` clause is false", second]);
}

#[test]
fn a_region_in_a_loop_builds_and_allocates_only_once() {
    printed_by(&[], || {
        program();
        profile::enable();
        (0..5).for_each(|_| program());
        let rows = profile::rows();
        let summary = rows.iter().map(|row| (row.activity, row.count, row.bytes));
        let expected = vec![
            (Activity::DataRead, 5, 20_000),
            (Activity::DataWrite, 10, 40_000),
            (Activity::Kernel, 5, 0),
        ];
        assert_eq!(Vec::from_iter(summary), by_memory(expected, vec![]));
    });
}

#[test]
fn the_trace_names_the_function() {
    in_child(program);
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("trace.json");
    finish(
        child(&[("LIBOMPTARGET_PROFILE", path.to_str().unwrap())]),
        0,
    );
    let trace = fs::read_to_string(path).unwrap();
    assert!(trace.starts_with(r#"{"traceEvents":["#) && trace.ends_with("]}\n"));
    let parts = [
        REGION,
        r#""Kernels""#,
        r#""Host to Device""#,
        r#""Device to Host""#,
    ];
    assert_eq!(parts.map(|part| trace.contains(part)), [has_device(); 4]);
}

#[test]
fn a_misspelt_setting_and_a_missing_device_are_errors_of_the_first_region() {
    in_child(program);
    let misspelt = finish(child(&[("LIBOMPTARGET_PLUGIN", "LEVELO")]), 101).stderr;
    assert_contains(
        &misspelt,
        &["LIBOMPTARGET_PLUGIN=\"LEVELO\"", "OPENCL, CUDA"],
    );
    let absent = [
        ("OMP_TARGET_OFFLOAD", "MANDATORY"),
        ("LIBOMPTARGET_PLUGIN", "CUDA"),
        ("LIBOMPTARGET_DEVICETYPE", "CPU"),
    ];
    let parts = [
        &format!("explain.rs:{LINE}:"),
        "MANDATORY",
        "\n  CUDA: ",
        "\n  OPENCL: not tried",
    ];
    assert_contains(&finish(child(&absent), 101).stderr, &parts);
}

#[test]
#[offload]
fn exit_is_clean_with_nowait_work_and_other_threads_still_running() {
    in_child(|| {
        program();
        thread::spawn(|| {
            loop {
                add(&mut [0; 100], 1)
            }
        });
        let mut noise = Mapped::from(vec![1u32; 64]);
        target_enter_data!(map(to = noise));
        for _ in 0..20 {
            #[target(teams, distribute, parallel_for, nowait)]
            for x in noise.iter_mut() {
                for _ in 0..500 {
                    *x = x.wrapping_mul(*x) ^ 2;
                }
            }
        }
        match &*std::env::var("ENDING").unwrap() {
            "exit" => process::exit(3),
            ending => {
                std::mem::forget(noise);
                thread::sleep(Duration::from_millis(10));
                assert_eq!(ending, "return", "on purpose");
            }
        }
    });
    for (ending, status) in [("return", 0), ("exit", 3), ("panic", 101)] {
        let stderr = finish(child(&[TABLE, ("ENDING", ending)]), status).stderr;
        let table = [REGION, "GB/s", "-- Kernel 1 ", "-- Total"];
        assert_contains(&stderr, by_memory(&table, &["nothing ran on a device"]));
        assert!(!stderr.contains("omptarget"), "{stderr}");
    }
}

#[declare_target]
trait Helper {
    fn help(x: i32) -> i32;
}

struct Before;
struct After;

#[declare_target]
impl Helper for Before {
    fn help(x: i32) -> i32 {
        x + 3
    }
}

#[declare_target]
impl Helper for After {
    fn help(x: i32) -> i32 {
        x + 4
    }
}

/// Both instances have the same name, line and text, as a region has after an edit of its helper.
#[offload]
fn helped<H: Helper>() -> i32 {
    let mut values = vec![1; 8];
    #[target(teams, distribute, parallel_for)]
    for x in values.iter_mut() {
        *x = H::help(*x);
    }
    values[7]
}

#[test]
fn a_second_run_builds_nothing_unless_a_helper_has_changed() {
    in_child(|| match &*std::env::var("HELPER").unwrap() {
        "before" => assert_eq!(helped::<Before>(), 4),
        _ => assert_eq!(helped::<After>(), 5),
    });
    let cache = tempfile::tempdir().unwrap();
    let compiles = |helper| {
        let cache = ("OMPX_CACHE_DIR", cache.path().to_str().unwrap());
        let variables = [cache, ("LIBOMPTARGET_DEBUG", "1"), ("HELPER", helper)];
        finish(child(&variables), 0)
            .stderr
            .contains("--> compiling")
    };
    // The interpreter has nothing to cache.
    let expected = [has_device(), is_checked(), has_device()];
    assert_eq!(["before", "before", "after"].map(compiles), expected);
}

#[test]
fn omp_info_lists_and_tests_every_device() {
    let report = printed_by(&[], || {
        println!("{}", listing::report());
        assert!(self_test::run_everywhere(&mut std::io::stdout()).unwrap());
    });
    let devices = omp_offload::devices();
    for device in &devices {
        let parts = [
            &*device.name,
            &device.driver,
            "threads in a team",
            "largest buffer",
        ];
        assert_contains(&report.stdout, &parts);
    }
    for absence in devices.absences() {
        assert_contains(&report.stdout, &[&absence.to_string()]);
    }
    let verdict = by_memory("Regions run on device 0 (", "Regions run on the host.");
    assert_contains(&report.stdout, &[verdict]);
    assert!(report.stdout.matches(" ok (").count() >= 5 * devices.len().max(1));
    assert_eq!(report.stderr, "");
}
