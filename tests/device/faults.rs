//! Panics, refusals and messages.

use omp_offload::prelude::*;

use crate::process::printed_by;

fn panic_of<T>(run: impl FnOnce() -> T) -> String {
    crate::data_support::panic_of(|| drop(run())).expect("it panics")
}

#[track_caller]
fn assert_says(message: &str, parts: &[&str]) {
    assert!(
        parts.iter().all(|part| message.contains(part)),
        "{parts:?} are not all in: {message}"
    );
}

const COPY_LINE: u32 = line!() + 5;
#[offload]
fn copy(n: usize, from: &[f32], to: &mut [f32]) {
    #[target(teams, distribute, parallel_for)]
    for i in 0..n {
        to[i] = from[i];
    }
}

#[test]
fn a_short_slice_panics_and_the_next_region_works() {
    let (from, mut to) = (vec![1.0; 400_000], vec![0.0; 500_000]);
    let message = panic_of(|| copy(500_000, &from, &mut to));
    assert!(
        message.starts_with("index out of bounds: the len is 400000 but the index is 400000\n"),
        "{message}"
    );
    assert_says(&message, &[&format!("faults.rs:{COPY_LINE}:17")]);
    if omp_get_num_devices() > 0 {
        assert_says(&message, &["iteration 400000 "]);
        assert!(
            to.iter().all(|value| *value == 0.0),
            "a faulting region copied back"
        );
    }
    assert_says(
        &panic_of(|| copy(9, &from, &mut to[..5])),
        &[
            "the len is 5 but the index is 5",
            &format!("faults.rs:{COPY_LINE}:"),
        ],
    );
    copy(400_000, &from, &mut to);
    assert_eq!(to[399_999..400_001], [1.0, 0.0]);
}

#[test]
#[offload]
fn the_lowest_faulting_iteration_is_the_one_reported() {
    let indices = Vec::from_iter((0..600_000).map(|i| if i % 100_000 == 77_777 { i } else { 0 }));
    let (table, mut results) = (vec![1], vec![0; 600_000]);
    let outcome = #[target(teams, distribute, parallel_for, fallible)]
    for i in 0..indices.len() {
        results[i] = table[indices[i]];
    };
    assert_says(
        &outcome.unwrap_err().to_string(),
        &["the len is 1 but the index is 77777\n"],
    );
    let outcome = #[target(teams, distribute, parallel_for, fallible)]
    for i in 0..77_777 {
        results[i] = table[indices[i]];
    };
    assert_eq!((outcome, results[77_776]), (Ok(()), 1));
}

#[derive(Clone, Copy, Debug, PartialEq, DeviceCopy)]
enum Reading {
    Missing,
    Valid { value: f32, flags: [bool; 2] },
}

const CASES: usize = 27;

#[declare_target]
fn misbehave(case: usize, zero: i32, values: &mut [i32]) -> i32 {
    let (none, far) = (zero.checked_div(zero), values.len() + 4);
    let reading = if zero == 0 {
        Reading::Valid {
            value: 0.25,
            flags: [true, false],
        }
    } else {
        Reading::Missing
    };
    match case {
        0 => 1 / zero,
        1 => 1 % zero,
        2 => i32::MIN / (zero - 1),
        3 => i32::MIN % (zero - 1),
        4 => [1, 2][far],
        5 => values[far..][0],
        6 => values[..far][0],
        7 => values[2..zero as usize][0],
        8 => values[1..=far][0],
        9 => values[..=values.len()][0],
        10 => none.unwrap(),
        11 => none.expect("no {} here"),
        12 => none.ok_or(reading).unwrap(),
        13 => values.chunks(zero as usize).len() as i32,
        14 => values.windows(zero as usize).len() as i32,
        15 => values.iter().step_by(zero as usize).len() as i32,
        16 => values.split_at(far).1[0],
        17 => (zero as f32).clamp(1.0, f32::NAN) as i32,
        18 => zero.ilog2() as i32,
        19 => panic!("{case:>5} {:+.2} {reading:?} {{}} {0} {far:#x}", 1.0 / 3.0),
        20 => unreachable!("case {}", case as u128 * u64::MAX as u128),
        21 => todo!(),
        _ => {
            assert!(case != 22 || zero > 1);
            assert!(case != 23, "{} is {}", "this", 'ü');
            assert_eq!((case == 24, reading), (false, reading), "with {far}");
            assert_ne!(case, 25);
            values.copy_from_slice(&[1]);
            0
        }
    }
}

#[test]
#[offload]
fn panics_have_rusts_own_messages() {
    let mut values = vec![1, 2, 3];
    for case in 0..CASES {
        let expected = panic_of(|| misbehave(case, 0, &mut values));
        let zero = 0;
        let outcome = #[target(fallible)]
        {
            misbehave(case, zero, &mut values)
        };
        let message = outcome.unwrap_err().to_string();
        assert_eq!(
            message.split_once("\n  at ").unwrap().0,
            expected,
            "case {case}"
        );
        assert!(
            omp_get_num_devices() == 0 || message.contains("faults.rs:"),
            "{message}"
        );
    }
}

#[test]
#[offload]
fn prints_come_in_serial_order_with_rusts_formatting() {
    let printed = printed_by(&[], || {
        let (values, width) = ([1.5_f32, -0.25, f32::INFINITY], 7);
        #[target(teams, distribute, parallel_for)]
        for (i, value) in values.iter().enumerate() {
            print!("{i}:");
            println!(
                "{value:>width$.2} {:?}",
                (i > 0).then_some(Reading::Missing)
            );
            if dbg!(i * 2) == 4 {
                eprintln!();
            }
        }
    });
    assert_eq!(
        printed.stdout,
        "0:   1.50 None\n1:  -0.25 Some(Missing)\n2:    inf Some(Missing)\n"
    );
    let lines = Vec::from_iter(
        printed
            .stderr
            .lines()
            .map(|line| line.split_once("] ").map_or(line, |(_, shown)| shown)),
    );
    assert_eq!(lines, ["i * 2 = 0", "i * 2 = 2", "i * 2 = 4", ""]);
    assert_says(&printed.stderr, &["faults.rs:"]);
}

#[offload]
fn shift(distance: usize, values: &mut [i32]) {
    #[target(teams, distribute, parallel_for)]
    for i in 0..4 {
        values[i + distance] = values[i] + 1;
    }
}

#[test]
fn a_dependence_that_only_the_sizes_show_is_refused_when_it_is_there() {
    let mut values = [0; 8];
    assert_says(
        &panic_of(|| shift(2, &mut values)),
        &["`values`", "faults.rs:"],
    );
    shift(4, &mut values);
    shift(0, &mut values);
    assert_eq!(values, [1; 8]);
}

#[test]
#[offload]
fn a_collapsed_loop_that_carries_a_dependence_runs_in_order() {
    let mut grid = vec![[1_u32; 50]; 20];
    #[target(teams, distribute, parallel_for, collapse(2))]
    for row in 1..20 {
        for column in 0..50 {
            grid[row][column] = 2 * grid[row - 1][column];
        }
    }
    assert_eq!(grid[19], [1 << 19; 50]);
}

#[derive(Clone, Copy, Debug, DeviceCopy)]
struct Loose(f32);

impl PartialEq for Loose {
    fn eq(&self, other: &Self) -> bool {
        (self.0 - other.0).abs() < 0.5
    }
}

#[offload]
fn beyond_a_device(n: u32) -> [Result<bool, omp_offload::Error>; 2] {
    let near = Loose(0.1);
    let compared = #[target(fallible)]
    {
        near == Loose(0.0)
    };
    let nested = #[target(fallible)]
    {
        vec![vec![n; 2]; 3].len() == 3
    };
    [compared, nested]
}

#[test]
fn what_a_device_cannot_run_goes_to_the_host_with_one_warning() {
    let has_device = omp_get_num_devices() > 0;
    let printed = printed_by(
        &[(
            "OMP_TARGET_OFFLOAD",
            if has_device { "DEFAULT" } else { "DISABLED" },
        )],
        || {
            assert_eq!(
                [beyond_a_device(4), beyond_a_device(6)],
                [[Ok(true), Ok(true)], [Ok(true), Ok(true)]]
            );
        },
    );
    assert_eq!(
        printed.stderr.lines().count(),
        if has_device { 2 } else { 0 },
        "{}",
        printed.stderr
    );
    if has_device {
        assert_says(
            &printed.stderr,
            &[
                "`PartialEq` of `Loose`",
                "only plain data",
                "runs on the host",
            ],
        );
    }
}

#[test]
fn mandatory_offload_forbids_the_host() {
    let printed = printed_by(
        &[
            ("OMP_TARGET_OFFLOAD", "MANDATORY"),
            ("LIBOMPTARGET_PLUGIN", "OPENCL"),
        ],
        || {
            beyond_a_device(4)
                .into_iter()
                .for_each(|outcome| println!("{}", outcome.unwrap_err()));
        },
    );
    assert_eq!(
        printed.stdout.matches("MANDATORY").count(),
        2,
        "{}",
        printed.stdout
    );
}

#[declare_target]
trait Scale: Copy {
    fn scaled(self) -> i32 {
        1
    }
}

impl Scale for i32 {
    fn scaled(self) -> i32 {
        self * 2
    }
}

fn min(a: i32, b: i32) -> i32 {
    a - b
}

#[test]
#[offload]
fn undeclared_code_is_never_taken_for_something_else() {
    let n = 5_i32;
    let through_a_trait = #[target(fallible)]
    {
        n.scaled()
    };
    assert_says(
        &through_a_trait.unwrap_err().to_string(),
        &["`i32`'s impl of `Scale`", "#[declare_target]"],
    );
    let named_as_in_std = #[target(fallible)]
    {
        min(n, 1)
    };
    match omp_get_num_devices() {
        0 => assert_eq!(named_as_in_std.unwrap(), 4),
        _ => assert_says(
            &named_as_in_std.unwrap_err().to_string(),
            &["faults::min", "#[declare_target]"],
        ),
    }
}

#[test]
#[offload]
fn a_negative_count_is_an_error() {
    let mut values = [0; 2];
    let outcome = #[target(teams, distribute, parallel_for, num_teams(-1), fallible)]
    for i in 0..2 {
        values[i] = 1;
    };
    assert_says(
        &outcome.unwrap_err().to_string(),
        &["`num_teams`", "negative"],
    );
}
