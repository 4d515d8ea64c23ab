//! `omp_target_alloc` and its kin, `is_device_ptr`, and unified memory.

use omp_offload::prelude::*;
use omp_offload::profile::{self, Activity};

use crate::data_support::*;
use crate::process::printed_by;

fn contents(buffer: &DeviceBuffer<i32>) -> Vec<i32> {
    let mut copy = vec![-1; buffer.len()];
    omp_target_memcpy(&mut copy, buffer, buffer.len(), 0, 0).unwrap();
    copy
}

fn holding(elements: &[i32], device: usize) -> DeviceBuffer<i32> {
    let mut buffer = omp_target_alloc(elements.len(), device).unwrap();
    omp_target_memcpy(&mut buffer, elements, elements.len(), 0, 0).unwrap();
    buffer
}

#[offload]
fn double(from: &DeviceBuffer<i32>, into: &mut DeviceBuffer<i32>, device: usize) {
    #[target(
        teams,
        distribute,
        parallel_for,
        is_device_ptr(from, into),
        device(device),
        nowait
    )]
    for i in 0..from.len() {
        into[i] = 2 * from[i];
    }
}

#[track_caller]
fn assert_fails<T: std::fmt::Debug>(outcome: Result<T, omp_offload::Error>, parts: &[&str]) {
    assert_refused(parts, || _ = outcome.unwrap());
}

#[test]
fn memory_starts_as_zeros_and_copies_go_between_any_two_places() {
    for first in 0..=omp_get_num_devices() {
        omp_target_free(holding(&[7; 5], first));
        for second in 0..=omp_get_num_devices() {
            let source = holding(&[1, 2, 3, 4], first);
            let mut target = omp_target_alloc_device(5, second).unwrap();
            omp_target_memcpy(&mut target, &source, 2, 1, 2).unwrap();
            assert_eq!(
                (contents(&target), target.device()),
                (vec![0, 3, 4, 0, 0], second)
            );
        }
    }
}

#[test]
fn a_box_is_copied_between_arrays_of_other_shapes() {
    let source = holding(&Vec::from_iter(0..24), 0);
    let mut target = omp_target_alloc(12, 0).unwrap();
    omp_target_memcpy_rect(
        &mut target,
        &source,
        [2, 1, 2],
        [0, 1, 1],
        [0, 2, 1],
        [2, 2, 3],
        [2, 3, 4],
    )
    .unwrap();
    assert_eq!(contents(&target), [0, 0, 0, 0, 9, 10, 0, 0, 0, 0, 21, 22]);
    let mut rows = [0; 12];
    omp_target_memcpy_rect(&mut rows, &source, [2, 4], [1, 0], [3, 0], [3, 4], [6, 4]).unwrap();
    assert_eq!(rows, [0, 0, 0, 0, 12, 13, 14, 15, 16, 17, 18, 19]);
}

#[test]
fn bad_requests_say_why_and_copy_nothing() {
    let mut buffer = holding(&[1, 2, 3, 4], 0);
    assert_fails(
        omp_target_memcpy(&mut buffer, &[9; 9], 3, 2, 0),
        &["device_memory.rs", "destination", "has 4"],
    );
    assert_fails(
        omp_target_memcpy(&mut buffer, &[9; 9], 2, 0, usize::MAX),
        &["source"],
    );
    assert_fails(
        omp_target_memcpy_rect(&mut buffer, &[9; 9], [2, 2], [0, 1], [0, 0], [2, 2], [3, 3]),
        &["dimension 1", "destination"],
    );
    assert_fails(
        omp_target_memcpy_rect(&mut buffer, &[9; 8], [2, 2], [0, 0], [0, 0], [2, 2], [3, 3]),
        &["source has 8", "[3, 3]"],
    );
    assert_eq!(contents(&buffer), [1, 2, 3, 4]);
    assert_fails(omp_target_alloc::<bool>(1, 0), &["`bool`", "Mapped"]);
    assert_fails(omp_target_alloc::<u64>(usize::MAX, 0), &["no room"]);
    assert!(omp_target_alloc::<i32>(0, 0).unwrap().is_empty());
    if omp_get_num_devices() > 0 {
        assert_fails(
            omp_target_alloc::<i32>(1, 99),
            &["omp_target_alloc asks for device 99"],
        );
    }
}

#[test]
fn a_region_uses_device_memory_only_where_it_is() {
    for device in 0..=omp_get_num_devices() {
        let (from, mut into) = (holding(&[1, 2, 3], device), holding(&[0; 3], device));
        double(&from, &mut into, device);
        assert_eq!(contents(&into), [2, 4, 6]);
        for other in (0..=omp_get_num_devices()).filter(|other| *other != device) {
            assert_refused(&["`into`", "memory", "the construct runs on"], || {
                double(&from, &mut into, other)
            });
        }
    }
}

#[test]
#[offload]
fn presence_follows_the_mapping() {
    let (a, host) = (vec![0; 10], omp_get_initial_device());
    assert_eq!(omp_target_is_present(&a, 0), by_memory(false, true));
    assert_eq!(omp_get_mapped_ptr(&a, 0).is_some(), by_memory(false, true));
    #[target_data(map(to = a[2..8]))]
    {
        assert!(omp_target_is_present(&a[3..8], 0));
        assert_eq!(omp_target_is_present(&a[3..9], 0), by_memory(false, true));
        assert_eq!(
            omp_target_is_accessible(&a[3..8], 0),
            by_memory(false, true)
        );
        let [first, later] = [2, 5].map(|start| omp_get_mapped_ptr(&a[start..8], 0).unwrap());
        assert_eq!(
            (first.as_ptr::<i32>().wrapping_add(3), later.bytes),
            (later.as_ptr(), 12)
        );
        assert_eq!(
            first.as_ptr() == a[2..].as_ptr().cast_mut(),
            by_memory(false, true)
        );
    }
    assert!(omp_target_is_accessible(&a, host));
    assert_eq!(
        omp_get_mapped_ptr(&a, host).unwrap().as_ptr(),
        a.as_ptr().cast_mut()
    );
}

#[test]
#[offload]
fn an_association_outlasts_directives() {
    let (mut buffer, mut a) = (holding(&[1, 2, 3, 4], 0), Mapped::from([0, 0]));
    assert_fails(omp_target_associate_ptr(&a, &buffer, 3), &["out of range"]);
    assert_fails(omp_target_disassociate_ptr(&a, 0), &["not associated"]);
    if omp_get_num_devices() == 0 {
        return assert_fails(omp_target_associate_ptr(&a, &buffer, 1), &["on the host"]);
    }
    for _ in 0..2 {
        omp_target_associate_ptr(&a, &buffer, 1).unwrap();
    }
    assert_fails(
        omp_target_associate_ptr(&a, &buffer, 0),
        &["already on device 0"],
    );
    target_exit_data!(map(delete = a));
    add(&mut a, 10);
    assert_eq!(
        (&a[..], contents(&buffer)),
        (&[0, 0][..], vec![1, 12, 13, 4])
    );
    target_update!(from = a);
    assert_eq!(a, [12, 13]);
    let both = #[target(is_device_ptr(buffer), fallible)]
    {
        buffer[0] = a[0];
    };
    assert_fails(both, &["`a`", "`buffer`", "same memory"]);
    omp_target_disassociate_ptr(&a, 0).unwrap();
    assert!(!omp_target_is_present(&a, 0));
    omp_target_associate_ptr(&a, &buffer, 2).unwrap();
    drop(buffer);
    assert_eq!(seen(&a), [13, 4]);
}

#[test]
#[offload]
fn unified_memory_is_never_copied() {
    printed_by(&[], || {
        profile::enable();
        for allocate in [omp_target_alloc_shared::<i32>, omp_target_alloc_host] {
            let mut a = match allocate(1000, 0) {
                Ok(a) => a,
                lack => {
                    let device = &omp_offload::devices()[0];
                    assert!(
                        device.plugin == "OPENCL" && device.name.contains("NVIDIA"),
                        "{lack:?}"
                    );
                    return assert_fails(lack, &[&device.name, "no fine-grained", "`map`"]);
                }
            };
            assert!(omp_target_is_accessible(&a[5..], 0));
            a[999] = 5;
            add(&mut a[1..], 1);
            #[target(teams, distribute, parallel_for, is_device_ptr(a), nowait)]
            for i in 0..1000 {
                a[i] = a[i].wrapping_mul(3);
            }
            assert_eq!([a[0], a[1], a[999]], [0, 3, 18]);
            target_update!(to = a);
            omp_target_free(a);
        }
        let copies = [Activity::DataRead, Activity::DataWrite];
        let rows = profile::rows();
        assert!(
            !rows.iter().any(|row| copies.contains(&row.activity)),
            "{rows:?}"
        );
    });
}

struct Solver {
    state: DeviceBuffer<i32>,
    step: i32,
}

#[test]
#[offload]
fn is_device_ptr_takes_a_field() {
    let state = holding(&[1, 2, 3], omp_get_default_device());
    let mut solver = Solver { state, step: 10 };
    #[target(teams, loop, is_device_ptr(solver.state))]
    for i in 0..solver.state.len() {
        solver.state[i] += solver.step;
    }
    assert_eq!(contents(&solver.state), [11, 12, 13]);
}
