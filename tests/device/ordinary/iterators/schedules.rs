//! A chain gets the schedule of the loop that one would write by hand, and copies no more.

use ndarray::{Array2, Zip};
use omp_offload::prelude::*;
use rayon::prelude::*;

use super::numbers;
use crate::data_support::{by_speed, is_checked};
use crate::process::{assert_contains, printed_by};

/// The name of each region's schedule, in order.
fn schedules(program: fn()) -> Vec<String> {
    let log = printed_by(&[("LIBOMPTARGET_INFO", "16")], program).stderr;
    let before = log
        .lines()
        .filter_map(|line| line.split_once(" schedule: "));
    Vec::from_iter(before.map(|(before, _)| before.rsplit(' ').next().unwrap().to_owned()))
}

#[offload]
fn each_chain_and_its_loop() {
    let (n, a) = (by_speed(100_000, 100), numbers(by_speed(100_000, 100)));
    let mut out = vec![0; n];
    let thirds: Vec<_> = a
        .par_iter()
        .map(
            #[target(teams, distribute, parallel_for)]
            |x| x / 3,
        )
        .collect();
    #[target(teams, distribute, parallel_for)]
    for i in 0..n {
        out[i] = a[i] / 3;
    }
    assert_eq!(thirds, out);

    let (sum, mut total) = (
        a.iter()
            .map(
                #[target(teams, distribute, parallel_for)]
                |x| *x as f64,
            )
            .sum::<f64>(),
        0.0,
    );
    #[target(teams, distribute, parallel_for, reduction(+: total))]
    for i in 0..n {
        total += a[i] as f64;
    }
    assert_eq!(sum, total);

    let large: Vec<_> = a
        .iter()
        .copied()
        .filter(
            #[target(teams, distribute, parallel_for)]
            |x| *x > 400,
        )
        .collect();
    let mut kept = 0;
    #[target(teams, distribute, parallel_for)]
    for i in 0..n {
        if a[i] > 400 {
            out[kept] = a[i];
            kept += 1;
        }
    }
    assert_eq!(large, out[..kept]);

    let least = (0..n).min_by_key(
        #[target(teams, distribute, parallel_for)]
        |&i| a[i],
    );
    let (mut value, mut place) = (i32::MAX, 0);
    #[target(teams, distribute, parallel_for)]
    for i in 0..n {
        if a[i] < value {
            (value, place) = (a[i], i);
        }
    }
    assert_eq!((least, value), (Some(place), a[place]));

    let u = Array2::from_shape_vec((n / 100, 100), a).unwrap();
    let [mut zipped, mut indexed] = [u.clone(), u.clone()];
    Zip::from(&mut zipped).and(&u).for_each(
        #[target(teams, distribute, parallel_for)]
        |z, u| *z ^= u / 2,
    );
    #[target(teams, distribute, parallel_for)]
    for r in 0..u.nrows() {
        for c in 0..u.ncols() {
            indexed[[r, c]] ^= u[[r, c]] / 2;
        }
    }
    assert_eq!(zipped, indexed);
}

#[test]
fn a_chain_has_the_schedule_of_its_loop() {
    let names = schedules(each_chain_and_its_loop);
    if omp_get_num_devices() > 0 {
        assert_eq!(names.len(), 10, "{names:?}");
    }
    for pair in names.chunks(2).filter(|_| !is_checked()) {
        assert_eq!(pair[0], pair[1], "{names:?}");
    }
}

#[test]
#[offload]
fn a_collect_uploads_none_of_its_output_and_fetches_only_what_it_keeps() {
    let log = printed_by(&[("LIBOMPTARGET_INFO", "32")], || {
        let all: Vec<_> = (0..1000_u32)
            .map(
                #[target(teams, distribute, parallel_for)]
                |i| i * 2,
            )
            .collect();
        let few: Vec<_> = (0..1000_u32)
            .filter(
                #[target(teams, distribute, parallel_for)]
                |i| i % 100 == 0,
            )
            .collect();
        assert_eq!((all[999], few.len()), (1998, 10));
    });
    let copies = Vec::from_iter(
        log.stderr
            .lines()
            .filter(|line| line.contains("`the items`")),
    );
    if omp_get_num_devices() > 0 {
        assert_contains(
            &copies.join("\n"),
            &[
                "from device to host, Size=4000,",
                "from device to host, Size=40,",
            ],
        );
    }
    assert!(
        !copies.iter().any(|line| line.contains("to device")),
        "{copies:?}"
    );
}
