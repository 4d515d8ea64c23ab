//! Programs at and past each limit, and text that must stay text.

use std::process::Command;

use omp_offload::prelude::*;

use crate::data_support::{add, by_memory, panic_of};
use crate::process::{assert_contains, child, finish, in_child, printed_by};

/// Runs `body` with 2 GiB of data and a minute of processor time. Drivers reserve far more memory
/// than they use, so the device is the interpreter, whose limits are a GPU's.
#[cfg(unix)]
fn capped(body: impl FnOnce()) {
    in_child(body);
    let test = child(&[
        ("LIBOMPTARGET_PLUGIN", "CHECK"),
        ("OMP_TARGET_OFFLOAD", "MANDATORY"),
        ("RUST_BACKTRACE", "0"),
    ]);
    finish(limited("ulimit -d 2097152 && ulimit -t 60", &test), 0);
}

/// `test`, after a shell has set these limits.
#[cfg(unix)]
fn limited(limits: &str, test: &Command) -> Command {
    let mut shell = Command::new("sh");
    shell
        .args(["-c", &format!(r#"{limits} && exec "$@""#), "sh"])
        .arg(test.get_program())
        .args(test.get_args())
        .envs(
            test.get_envs()
                .flat_map(|(name, value)| Some((name, value?))),
        );
    shell
}

/// Each name's function calls the next one's twice.
macro_rules! doubling {
    ($last:ident) => {
        #[declare_target]
        fn $last(x: u64) -> u64 {
            x + 1
        }
    };
    ($name:ident $next:ident $($rest:ident)*) => {
        #[declare_target]
        fn $name(x: u64) -> u64 {
            $next($next(x))
        }
        doubling!($next $($rest)*);
    };
}
doubling!(a0 a1 a2 a3 a4 a5 a6 a7 a8 a9 b0 b1 b2 b3 b4 b5 b6 b7 b8 b9 c0 c1 c2 c3 c4 c5 c6 c7 c8 c9 d0);

#[test]
#[cfg(unix)]
#[offload]
fn a_billion_inlined_calls_are_refused_at_once() {
    capped(|| {
        let mut x = 0;
        let message = panic_of(|| {
            #[target]
            {
                x = a0(x);
            }
        });
        assert_contains(
            &message.unwrap(),
            &["limits.rs:", "over 2000000 calls", "from a loop"],
        );
        #[target]
        {
            x = c0(x);
        }
        assert_eq!(x, 1024);
    });
}

/// Each name's function calls the next one's from a loop, whose variable outlives it.
macro_rules! nested {
    ($last:ident) => {
        #[declare_target]
        fn $last(_: &[usize], at: usize) -> usize {
            at + 1
        }
    };
    ($name:ident $next:ident $($rest:ident)*) => {
        #[declare_target]
        fn $name(trips: &[usize], mut at: usize) -> usize {
            for _ in 0..trips[at % trips.len()] {
                at = $next(trips, at);
            }
            at
        }
        nested!($next $($rest)*);
    };
}
nested!(e0 e1 e2 e3 e4 e5 e6 e7 e8 e9 f0 f1 f2 f3 f4 f5 f6 f7 f8 f9 g0 g1 g2 g3 g4 g5 g6 g7 g8 g9
        h0 h1 h2 h3 h4 h5 h6 h7 h8 h9 j0 j1 j2 j3 j4 j5 j6 j7 j8 j9 k0 k1 k2 k3 k4 k5 k6 k7 k8 k9 l0);

#[test]
#[cfg(unix)]
#[offload]
fn sixty_nested_loops_and_calls_take_no_time() {
    capped(|| {
        let (trips, mut out) = (vec![1, 1, 0], vec![0; 4]);
        let expected = Vec::from_iter((0..4).map(|i| e0(&trips, i)));
        #[target(teams, distribute, parallel_for)]
        for i in 0..4 {
            out[i] = e0(&trips, i);
        }
        assert_eq!(out, expected);
    });
}

#[offload]
fn with_own_array<const N: usize>(keys: &[usize]) -> Result<Vec<u32>, omp_offload::Error> {
    let mut out = vec![0; keys.len()];
    let outcome = #[target(teams, distribute, parallel_for, fallible)]
    for i in 0..keys.len() {
        let mut own = [1; N];
        own[keys[i]] = 5;
        out[i] = own[N - 1] + own[i];
    };
    outcome.map(|()| out)
}

#[test]
#[cfg(unix)]
fn a_threads_own_arrays_may_take_256_kibibytes() {
    capped(|| {
        assert_eq!(with_own_array::<{ 64 << 10 }>(&[0, 7]), Ok(vec![6, 2]));
        let refusal = with_own_array::<{ (64 << 10) + 1 }>(&[0]).unwrap_err();
        assert_contains(
            &refusal.to_string(),
            &["262148 bytes", "allows 262144", "slice"],
        );
        let refusal = with_own_array::<{ 1 << 30 }>(&[0]).unwrap_err();
        assert_contains(
            &refusal.to_string(),
            &["4294967296 bytes", "capture a buffer"],
        );
    });
}

#[test]
#[offload]
fn prints_past_the_room_for_them_are_counted() {
    let printed = printed_by(&[], || {
        let (wide, never) = (vec![[0u64; 254]], vec![false]);
        // Every print takes the room of the widest, here 2 KiB, so 16384 fit.
        #[target(teams, distribute, parallel_for)]
        for _ in 0..16_400 {
            println!(".");
            if never[0] {
                println!("{:?}", wide[0]);
            }
        }
    });
    assert_eq!(printed.stdout.lines().count(), by_memory(16_384, 16_400));
    let warning = "16 prints were lost. Print less, or split the loop";
    assert_eq!(printed.stderr.contains(warning), by_memory(true, false));
}

#[derive(Clone, Copy, DeviceCopy)]
struct Keywords {
    double: f32,
    r#struct: u8,
    größe: i16,
}

#[declare_target]
fn kernel(int: &Keywords, r#return: f32) -> f32 {
    int.double + f32::from(int.r#struct) + f32::from(int.größe) + r#return
}

#[offload]
fn 合計(global: &[Keywords], __shared__: &mut [f32], printf: f32) {
    #[target(teams, distribute, parallel_for)]
    for switch in 0..global.len() {
        let (v0, float4, get_global_id) = (kernel(&global[switch], printf), 1.0, 2.0);
        __shared__[switch] = v0 * float4 * get_global_id;
        println!("\" %n %s */ /* \\ ??/ é {switch}\0");
        assert!(v0 < 100.0, "*/ \"); %n\n#error {v0}");
    }
}

#[test]
fn names_and_strings_stay_text() {
    const PRINT: &str = "\" %n %s */ /* \\ ??/ é 0\0\n";
    in_child(|| {
        let (double, r#struct, größe, mut out) = (0.5, 2, 3, [0.0]);
        let global = [Keywords {
            double,
            r#struct,
            größe,
        }];
        合計(&global, &mut out, 4.0);
        assert_eq!(out, [19.0]);
        let message = panic_of(|| 合計(&global, &mut out, 400.0));
        assert_contains(&message.unwrap(), &["*/ \"); %n\n#error 405.5"]);
    });
    let folder = tempfile::tempdir().unwrap();
    let [dumps, trace] =
        ["a \"dump\" %n é", "%n \"trace\".json"].map(|name| folder.path().join(name));
    let variables = [
        ("OMPX_DUMP_DIR", dumps.to_str().unwrap()),
        ("LIBOMPTARGET_PROFILE", trace.to_str().unwrap()),
    ];
    assert_eq!(finish(child(&variables), 0).stdout, PRINT.repeat(2));
    let trace = std::fs::read_to_string(trace).unwrap();
    assert_eq!(trace.contains("_合計_l"), by_memory(true, false));
    let files = Vec::from_iter(std::fs::read_dir(dumps).into_iter().flatten().flatten());
    assert_eq!(files.len() >= 2, by_memory(true, false));
    for file in files {
        let name = file.file_name().into_string().unwrap();
        assert!(
            name.is_ascii() && name.starts_with("__omp_offloading_"),
            "{name}"
        );
        let code = String::from_utf8_lossy(&std::fs::read(file.path()).unwrap()).into_owned();
        let is_clean =
            ["%n", "#error", "合計", "größe"].map(|text| code.contains(text)) == [false; 4];
        assert!(is_clean || name.ends_with(".ir"), "{name}:\n{code}");
    }
}

/// A `match` with ten arms for each number.
macro_rules! long_match {
    ($($tens:literal)*) => {
        long_match!(@tens [] $($tens)*);
    };
    (@tens [$($done:expr,)*] $next:literal $($rest:literal)*) => {
        long_match!(@tens [$($done,)* $next, $next + 1, $next + 2, $next + 3, $next + 4,
            $next + 5, $next + 6, $next + 7, $next + 8, $next + 9,] $($rest)*);
    };
    (@tens [$($key:expr,)*]) => {
        #[offload]
        fn decode(table: &[usize], got: &mut [usize]) {
            #[target(teams, distribute, parallel_for)]
            for i in 0..got.len() {
                got[i] = match i {
                    $(_ if i == $key => table[($key) % 7],)*
                    _ => 9,
                };
            }
        }
    };
}
long_match!(10 20 30 40 50 60 70 80 90 100 110 120 130 140 150 160 170 180 190 200);

#[test]
fn a_long_match_runs_from_a_thread_with_a_small_stack() {
    let mut got = vec![0; 220];
    std::thread::scope(|scope| {
        let small = std::thread::Builder::new().stack_size(256 << 10);
        small
            .spawn_scoped(scope, || decode(&[0, 1, 2, 3, 4, 5, 6], &mut got))
            .unwrap();
    });
    let expected = (0..220).map(|i| if (10..210).contains(&i) { i % 7 } else { 9 });
    assert_eq!(got, Vec::from_iter(expected));
}

#[test]
#[cfg(target_os = "linux")]
fn many_cores_fit_in_a_small_address_space() {
    in_child(|| {
        let mut a = vec![1; 4_000_000];
        add(&mut a, 2);
        assert!(a.iter().all(|element| *element == 3));
        assert!(omp_get_max_threads() < 8, "{}", omp_get_max_threads());
    });
    for asks in ["RAYON_NUM_THREADS", "OMP_NUM_THREADS"] {
        let test = child(&[("OMP_TARGET_OFFLOAD", "DISABLED"), (asks, "500")]);
        finish(limited("ulimit -v 500000", &test), 0);
    }
}
