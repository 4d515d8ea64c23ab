//! What differs from one card to another.

use std::time::Duration;

use omp_compiler::{Code, FpModel, Module};
use omp_offload::prelude::*;
use omp_offload::profile::{self, Activity};
use omp_offload::{Error, devices};
use omp_rt::device::{Device, select};

use crate::{case, child, controls, increment, increment_later, on_cards, printed};

const CARDS: &[&str] = &["tgllp", "dg2", "pvc"];

fn device() -> &'static Device {
    select(None).unwrap().device().unwrap()
}

#[track_caller]
fn assert_fails<T>(outcome: Result<T, Error>, parts: &[&str]) {
    let message = outcome.err().expect("it should fail").to_string();
    assert!(parts.iter().all(|part| message.contains(part)), "{message}");
}

#[test]
#[offload]
fn the_limits_are_the_cards_own() {
    on_cards(CARDS, |card| {
        let [found] = &devices()[..] else {
            panic!("{}", devices())
        };
        let expected = match card {
            "tgllp" => (6, 512, 63, 3, false),
            "dg2" => (32, 1024, 63, 16, false),
            _ => (56, 1024, 128, 48, true),
        };
        let limits = (
            found.compute_units,
            found.max_team_size,
            found.local_memory_bytes >> 10,
            found.max_allocation_bytes >> 30,
            found.has_f64,
        );
        assert_eq!(limits, expected);
        assert!(found.is_gpu && found.plugin == "LEVEL0" && found.name.ends_with(card));
        let mut x = 1.5f64;
        let outcome = #[target(fallible)]
        {
            x *= x;
        };
        match found.has_f64 {
            true => assert_eq!((outcome, x), (Ok(()), 2.25)),
            false => assert_fails(outcome, &["`f64`", "lacks"]),
        }
    });
}

#[test]
fn each_tile_is_a_device_and_opencl_does_not_list_the_card_again() {
    if case().is_none() {
        let mut child = child("");
        child.env("OMPX_TEST_CARD", "two-tiles");
        child.env("LIBOMPTARGET_DEVICETYPE", "ALL");
        printed(child.env_remove("LIBOMPTARGET_PLUGIN"), 0);
        return;
    }
    let found = devices();
    let tiles = found.iter().filter(|device| device.plugin == "LEVEL0");
    let tiles = Vec::from_iter(tiles.inspect(|tile| assert_eq!(tile.compute_units, 56)));
    assert_eq!(tiles.len(), 2, "{found}");
    let objection = format!("is already device {}, through LEVEL0", tiles[0].number);
    let mut absences = found.absences().iter();
    assert!(
        absences.any(|absence| absence.plugin == "OPENCL" && absence.reason.contains(&objection)),
        "{found}"
    );
    let mut a = [1, 2];
    for tile in [0, 1, 1] {
        omp_set_default_device(tiles[tile].number);
        increment(&mut a).unwrap();
    }
    assert_eq!(a, [4, 5]);
    assert_eq!((controls().census)().tally.launches, [1, 2]);
}

#[test]
fn times_are_exact_in_both_conventions_and_across_a_wrap() {
    on_cards(CARDS, |card| {
        // The first command wraps every clock, and a 32-bit one wraps again in every third.
        (controls().set_command_ticks)(1_500_000_000);
        let each = Duration::from_millis(if card == "tgllp" { 120_000 } else { 78_125 });
        profile::enable();
        let mut a = Mapped::from(vec![0; 10]);
        target_enter_data!(map(to = a));
        for _ in 0..3 {
            increment(&mut a).unwrap();
            increment_later(&mut a);
        }
        taskwait!();
        // Three chunks each way.
        let mut large = vec![0u8; 5 << 20];
        let buffer = device().allocate(large.len()).unwrap();
        device().write(&buffer, 0, &large).unwrap();
        device().read(&buffer, 0, &mut large).unwrap();
        let mut launches = 0;
        for row in profile::rows() {
            let commands = match row.activity {
                Activity::DataRead | Activity::DataWrite => row.count + 2,
                Activity::Kernel | Activity::DataZero => row.count,
                _ => continue,
            };
            launches += u64::from(row.activity == Activity::Kernel) * row.count;
            assert_eq!(row.device_time, each * commands as u32, "{row:?}");
        }
        assert_eq!(launches, 6);
    });
}

#[test]
fn large_copies_use_the_copy_engine_of_a_discrete_card() {
    on_cards(&["tgllp", "dg2"], |card| {
        let copied = || (controls().census)().tally.copy_engine_bytes;
        increment(&mut [0; 100]).unwrap();
        assert_eq!(copied(), 0);
        // More chunks than the plugin has room to stage.
        let mut a = Vec::from_iter(0..5 << 19);
        increment(&mut a).unwrap();
        assert!(a.iter().copied().eq(1..=5 << 19));
        assert_eq!(copied(), if card == "dg2" { 20 << 20 } else { 0 });
    });
}

#[offload]
fn swap(bytes: &mut DeviceBuffer<u8>, places: [usize; 2]) {
    #[target(is_device_ptr(bytes))]
    {
        bytes.swap(places[0], places[1]);
    }
}

#[test]
fn a_buffer_may_pass_4_gb_where_the_driver_allows() {
    on_cards(&["tgllp", "dg2"], |card| {
        let (length, far) = (5 << 30, (4 << 30) + 1);
        if card == "tgllp" {
            let refusal = omp_target_alloc::<u8>(length, 0);
            return assert_fails(refusal, &["UNSUPPORTED_SIZE", "at most 4294959100 bytes"]);
        }
        let wide_modules = || (controls().census)().tally.wide_modules;
        swap(&mut omp_target_alloc(2, 0).unwrap(), [0, 1]);
        assert_eq!(wide_modules(), 0);
        let (mut large, mut found) = (omp_target_alloc::<u8>(length, 0).unwrap(), [9; 3]);
        omp_target_memcpy(&mut large, &[7], 1, far, 0).unwrap();
        swap(&mut large, [far, 2]);
        swap(&mut large, [2, length - 1]);
        for (nth, place) in [1, far, length - 1].into_iter().enumerate() {
            omp_target_memcpy(&mut found, &large, 1, nth, place).unwrap();
        }
        assert_eq!((found, wide_modules() > 0), ([0, 0, 7], true));
    });
}

#[test]
fn a_full_card_gives_its_pool_back_and_then_says_that_it_is_full() {
    on_cards(&["dg2"], |_| {
        let allocate = |gib: usize| device().allocate(gib << 30);
        let kept = allocate(8).unwrap();
        let idle = allocate(6).unwrap();
        // A command still needs this block when the pool gives it back.
        device().zero(&idle, 0, 4).unwrap();
        drop(idle);
        let other = allocate(7).unwrap();
        let before = (controls().census)().live;
        assert_fails(allocate(2), &["ZE_RESULT_ERROR_OUT_OF_DEVICE_MEMORY"]);
        assert_eq!((controls().census)().live, before);
        drop((kept, other));
    });
}

#[test]
#[offload]
fn atomics_work_on_host_memory_even_where_the_card_has_none() {
    on_cards(&["dg2", "pvc"], |_| {
        let mut counts = omp_target_alloc_host::<u32>(2, 0).unwrap();
        #[target(teams, distribute, parallel_for, is_device_ptr(counts))]
        for i in 0..1001 {
            #[omp(atomic)]
            counts[i % 2] += 1;
        }
        assert_eq!(counts[..], [501, 500]);
    });
}

#[test]
fn a_failed_build_gives_the_log_and_leaves_nothing() {
    if case().is_none() {
        // The loader's check of handles doesn't know the log of a build that failed.
        let mut child = child("");
        child.env_remove("ZE_ENABLE_HANDLE_LIFETIME");
        printed(child.env("OMPX_TEST_CARD", "dg2"), 0);
        return;
    }
    // A header, and `OpCapability Float64`.
    let words = vec![0x0723_0203, 1 << 16, 0, 1, 0, 2 << 16 | 17, 10];
    let module = Module {
        entry: "k".into(),
        code: Code::SpirV(words),
        fp_model: FpModel::Fast,
        dynamic_local_bytes: 0,
    };
    let parts = [
        "my_region",
        "zeModuleCreate failed with ZE_RESULT_ERROR_MODULE_BUILD_FAILURE",
        "Build log:\nthe device lacks capability 10",
    ];
    assert_fails(device().build(&module, "my_region"), &parts);
    let live = (controls().census)().live;
    assert_eq!([live.modules, live.logs], [0, 0]);
}

#[test]
fn a_loop_of_regions_holds_no_more_than_its_first_pass() {
    on_cards(&["pvc"], |_| {
        let mut a = Mapped::from(vec![0; 100]);
        let mut pass = || {
            increment(&mut a).unwrap();
            target_enter_data!(map(to = a));
            (0..3).for_each(|_| increment_later(&mut a));
            target_exit_data!(map(from = a));
            drop(omp_target_alloc_shared::<u8>(1, 0).unwrap());
            let census = (controls().census)();
            (census.live, census.events)
        };
        let first = pass();
        let last = (0..200).map(|_| pass()).last().unwrap();
        assert_eq!(first.0, last.0);
        assert!(last.1 <= 2 * first.1, "{first:?} {last:?}");
        assert_eq!(a[..], [804; 100]);
    });
}

#[test]
fn with_no_driver_the_report_says_what_to_install() {
    if case().is_some() {
        return println!("{}", devices());
    }
    let text = printed(child("").env("ZE_ENABLE_ALT_DRIVERS", "/no/driver.so"), 0);
    assert!(text.contains("LEVEL0: no Level Zero driver"), "{text}");
}

#[test]
#[offload]
fn faults_need_no_64_bit_atomics() {
    on_cards(&["narrow"], |_| {
        // Every iteration from this one on fails, on many threads at once.
        let mut a = Vec::from_iter((0..100_000).map(|i| if i < 41_234 { 0 } else { u32::MAX }));
        assert_fails(increment(&mut a), &["`None`", "iteration 41234 "]);
        let mut steps = vec![0_u32; a.len()];
        let outcome = #[target(teams, distribute, parallel_for, fallible)]
        for i in 0..a.len() {
            assert!(i != 41_234, "{} at {i}", a[i]);
            while steps[i] | 1 < a[i] {
                steps[i] ^= 1;
            }
        };
        assert_fails(outcome, &["4294967295 at 41234"]);
    });
}
