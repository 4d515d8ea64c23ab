//! What a whole process prints and leaves behind. Each test runs its program in a child.

use std::process::{self, Command};
use std::sync::mpsc;
use std::time::Duration;
use std::{env, fs, thread};

use omp_rt::device::profile::{self, Activity};

use crate::kernels::{add, as_text, from_source, launch_add};
use crate::{assert_contains, device, download, upload};

const CHILD: &str = "DRIVER_TEST_CHILD";
const REGION: &str = "__omp_offloading_\"é\\%n\n_l7";
const TABLE: (&str, &str) = ("LIBOMPTARGET_PLUGIN_PROFILE", "T");

/// In the child, runs `program` and gives `true`: the test then ends there.
pub fn is_child(program: impl FnOnce()) -> bool {
    env::var_os(CHILD).map(|_| program()).is_some()
}

/// Runs the current test again as a child, expects `status` of it, and returns its stderr.
pub fn spawn(variables: &[(&str, &str)], status: i32) -> String {
    let mut command = Command::new(env::current_exe().unwrap());
    for name in [
        TABLE.0,
        "LIBOMPTARGET_PROFILE",
        "LIBOMPTARGET_DEBUG",
        "LIBOMPTARGET_INFO",
    ] {
        command.env_remove(name);
    }
    command.args(["--exact", "--nocapture", thread::current().name().unwrap()]);
    let output = command
        .env(CHILD, "1")
        .envs(variables.iter().copied())
        .output()
        .unwrap();
    let [stdout, stderr] =
        [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    assert_eq!(
        output.status.code(),
        Some(status),
        "{}\n{stdout}{stderr}",
        output.status
    );
    assert_contains(&stdout, &["running 1 test"]);
    stderr
}

fn region() {
    let kernel = device().build(&add(), REGION).unwrap();
    let words = upload(&[1; 1000]);
    launch_add(&kernel, &words, 2);
    assert_eq!(download(&words), [3; 1000]);
}

fn assert_one_table(stderr: &str) {
    let device = device();
    let title = format!(
        "({}) for OMP DEVICE({}) {}, Thread 0\n",
        device.plugin(),
        device.number(),
        device.name()
    );
    assert_eq!(stderr.matches(&title).count(), 1, "{stderr}");
    assert_contains(
        stderr,
        &[REGION, "-- DataWrite (Host to Device):", "-- Total"],
    );
}

#[test]
fn with_nothing_set_nothing_is_printed() {
    let program = || {
        region();
        let draws_a_warning =
            "kernel void k(global uint *x) { uint unused; x[0] == 1; x[1] = 1.5f; }";
        device()
            .build(&from_source(draws_a_warning), "noisy")
            .unwrap();
    };
    if !is_child(program) {
        let cache = tempfile::tempdir().unwrap();
        let cache = cache.path().to_str().unwrap();
        assert_eq!(
            spawn(&[("OMPX_CACHE_DIR", cache), ("POCL_CACHE_DIR", cache)], 0),
            ""
        );
    }
}

#[test]
fn a_bad_setting_is_an_error() {
    if !is_child(region) {
        assert_contains(
            &spawn(&[("LIBOMPTARGET_DEVICETYPE", "gpus")], 101),
            &["LIBOMPTARGET_DEVICETYPE", "GPU, CPU, ALL"],
        );
    }
}

#[test]
fn the_logs_print_what_is_asked_for() {
    if !is_child(region) {
        assert_contains(
            &spawn(&[("LIBOMPTARGET_INFO", "16")], 0),
            &["info: Launching kernel", REGION],
        );
        assert_eq!(spawn(&[("LIBOMPTARGET_INFO", "8")], 0), "");
        assert_contains(
            &spawn(&[("LIBOMPTARGET_DEBUG", "1")], 0),
            &["--> found device", device().name()],
        );
    }
}

#[test]
fn the_table_is_printed_after_main_returns() {
    if !is_child(region) {
        assert_one_table(&spawn(&[TABLE], 0));
        assert_one_table(&spawn(&[("LIBOMPTARGET_PROFILE", "T")], 0));
    }
}

#[test]
fn the_table_is_printed_after_a_panic() {
    let program = || {
        region();
        panic!("on purpose");
    };
    if !is_child(program) {
        assert_one_table(&spawn(&[TABLE], 101));
    }
}

#[test]
fn the_table_says_when_no_device_was_used() {
    if !is_child(|| assert_eq!(omp_rt::omp_get_num_devices(), 0)) {
        assert_contains(
            &spawn(&[TABLE, ("OMP_TARGET_OFFLOAD", "DISABLED")], 0),
            &["nothing ran on a device"],
        );
    }
}

#[test]
fn exit_is_clean_while_other_threads_build_and_launch() {
    let program = || {
        region();
        let (running, is_running) = mpsc::channel();
        for running in vec![running; 3] {
            thread::spawn(move || {
                let (kernel, words) = (device().build(&add(), "busy").unwrap(), upload(&[0; 4096]));
                loop {
                    launch_add(&kernel, &words, 1);
                    region();
                    let _ = running.send(());
                }
            });
        }
        is_running.iter().take(4).for_each(drop);
        process::exit(3);
    };
    if !is_child(program) {
        assert_eq!(spawn(&[], 3), "");
        assert_one_table(&spawn(&[TABLE], 3));
    }
}

#[test]
fn exit_is_clean_while_another_thread_is_starting_the_driver() {
    let program = || {
        thread::spawn(|| {
            loop {
                region();
            }
        });
        let pause = env::var("PAUSE_MS").unwrap().parse().unwrap();
        thread::sleep(Duration::from_millis(pause));
    };
    if is_child(program) {
        return;
    }
    // Any moment must do. These tend to fall in discovery, in opening and in the first build.
    for pause in ["10", "40", "150"] {
        let cache = tempfile::tempdir().unwrap();
        assert_eq!(
            spawn(
                &[
                    ("PAUSE_MS", pause),
                    ("OMPX_CACHE_DIR", cache.path().to_str().unwrap())
                ],
                0
            ),
            ""
        );
    }
}

#[test]
fn a_program_reads_its_own_rows() {
    let program = || {
        region();
        assert_eq!(profile::rows(), []);
        profile::enable();
        (0..3).for_each(|_| region());
        let rows = profile::rows();
        let summary: Vec<_> = rows
            .iter()
            .map(|row| (row.activity, row.count, row.bytes))
            .collect();
        // There is no `DataAlloc`, because the first region's memory is pooled.
        let expected = [
            (Activity::Compiling, 3, 0),
            (Activity::DataRead, 3, 12_000),
            (Activity::DataWrite, 3, 12_000),
            (Activity::Kernel, 3, 0),
        ];
        assert_eq!(summary, expected);
        let kernel = &rows[3];
        assert_eq!(kernel.name, REGION);
        assert!(
            !kernel.device_time.is_zero() && kernel.device_time != kernel.host_time,
            "{kernel:?}"
        );
        thread::spawn(region).join().unwrap();
        assert_eq!(profile::rows().last().unwrap().thread, 1);
        profile::reset();
        assert_eq!(profile::rows(), []);
    };
    if !is_child(program) {
        assert_eq!(spawn(&[], 0), "");
    }
}

#[test]
fn the_trace_has_kernels_and_copies_on_their_own_tracks() {
    if is_child(region) {
        return;
    }
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("Trace.json");
    assert_eq!(
        spawn(&[("LIBOMPTARGET_PROFILE", path.to_str().unwrap())], 0),
        ""
    );
    let trace: serde_json::Value = serde_json::from_slice(&fs::read(&path).unwrap()).unwrap();
    let events = trace["traceEvents"].as_array().unwrap();
    let track_of = |name: &str| {
        let span = events.iter().find(|event| event["name"] == name).unwrap();
        let track = events
            .iter()
            .find(|event| event["name"] == "thread_name" && event["tid"] == span["tid"]);
        track.unwrap()["args"]["name"].as_str().unwrap()
    };
    assert_eq!(track_of(REGION), "Kernels");
    assert_eq!(track_of("DataWrite (Host to Device)"), "Host to Device");
    assert_eq!(track_of("Compiling"), "Host thread 0");
    let unwritable = path.join("below-a-file.json");
    assert_contains(
        &spawn(&[("LIBOMPTARGET_PROFILE", unwritable.to_str().unwrap())], 0),
        &["warning: cannot write"],
    );
}

#[test]
fn a_second_run_loads_from_the_cache_and_a_torn_entry_is_rebuilt() {
    if is_child(region) {
        return;
    }
    let cache = tempfile::tempdir().unwrap();
    let variables = [
        ("OMPX_CACHE_DIR", cache.path().to_str().unwrap()),
        ("LIBOMPTARGET_DEBUG", "1"),
    ];
    let compiles = || spawn(&variables, 0).contains("--> compiling");
    assert_eq!([compiles(), compiles()], [true, false]);
    let entry = fs::read_dir(&cache)
        .unwrap()
        .next()
        .unwrap()
        .unwrap()
        .path();
    fs::write(&entry, &fs::read(&entry).unwrap()[..100]).unwrap();
    assert_eq!([compiles(), compiles()], [true, false]);
}

#[test]
fn a_module_is_dumped_even_if_it_does_not_build() {
    let program = || {
        omp_rt::base::dump::text("broken", "ir", || "some IR".into());
        device()
            .build(&as_text("not a kernel"), "broken")
            .unwrap_err();
    };
    if is_child(program) {
        return;
    }
    let folder = tempfile::tempdir().unwrap();
    spawn(&[("OMPX_DUMP_DIR", folder.path().to_str().unwrap())], 0);
    let files = fs::read_dir(&folder)
        .unwrap()
        .map(|file| fs::read_to_string(file.unwrap().path()).unwrap());
    assert_contains(&files.collect::<String>(), &["some IR", "not a kernel"]);
}

#[cfg(unix)]
#[omp_macros::offload]
fn triple(a: &mut [u32]) -> Result<(), omp_rt::Error> {
    #[target(teams, distribute, parallel_for, fallible)]
    for i in 0..a.len() {
        a[i] *= 3;
    }
}

#[test]
#[cfg(unix)]
fn a_forked_child_runs_regions_on_the_host_or_says_why_not() {
    let program = || {
        let (mut plain, mut resident) = (
            vec![1; 2_000_000],
            omp_rt::mapping::Mapped::from(vec![1; 4]),
        );
        omp_macros::target_enter_data!(map(to = resident));
        triple(&mut plain).unwrap();
        let (kernel, words) = (device().build(&add(), REGION).unwrap(), upload(&[1; 4]));
        // SAFETY: the child runs only code that is meant to work after a fork.
        let child = unsafe { libc::fork() };
        if child == 0 {
            // SAFETY: it only sets a timer, which ends a child that hangs.
            unsafe { libc::alarm(60) };
            eprintln!("{:?}", triple(&mut plain).map(|()| plain[1_999_999]));
            eprintln!("{:?}", triple(&mut resident));
            drop((kernel, words, resident));
            process::exit(5);
        }
        let mut status = 0;
        // SAFETY: it only writes the status.
        unsafe { libc::waitpid(child, &raw mut status, 0) };
        assert_eq!(status, 5 << 8);
    };
    if !is_child(program) {
        let stderr = spawn(&[("OMP_TARGET_OFFLOAD", "DEFAULT")], 0);
        assert_contains(&stderr, &["Ok(9)", "`a`, which is resident", "`fork`"]);
        let stderr = spawn(&[("OMP_TARGET_OFFLOAD", "MANDATORY")], 0);
        assert_eq!(stderr.matches("made by `fork`").count(), 2, "{stderr}");
    }
}

#[cfg(target_os = "linux")]
#[omp_macros::offload]
fn start_churning(a: &mut [u32], steps: u32) {
    #[target(teams, distribute, parallel_for, nowait)]
    for i in 0..a.len() {
        for _ in 0..steps {
            a[i] = a[i].wrapping_mul(a[i] | 3) ^ 7;
        }
    }
}

#[test]
#[cfg(target_os = "linux")]
fn a_child_exits_though_its_parent_had_a_kernel_running() {
    let program = || {
        let mut words = omp_rt::mapping::Mapped::from(vec![1; 4096]);
        omp_macros::target_enter_data!(map(to = words));
        start_churning(&mut words, 1 << 16);
        // SAFETY: the child only exits.
        let child = unsafe { libc::fork() };
        if child == 0 {
            // SAFETY: it only sets a timer, which ends a child that hangs.
            unsafe { libc::alarm(60) };
            process::exit(5);
        }
        let mut status = 0;
        // SAFETY: it only writes the status.
        unsafe { libc::waitpid(child, &raw mut status, 0) };
        assert_eq!(status, 5 << 8);
        omp_macros::taskwait!();
    };
    if !is_child(program) {
        assert_eq!(spawn(&[], 0), "");
    }
}
