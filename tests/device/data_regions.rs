//! The `map` clause on a region, and what a region does with resident data.

use std::mem;

use omp_offload::prelude::*;

use crate::data_support::*;

#[test]
#[offload]
fn each_kind_copies_in_and_back_by_its_rule() {
    let [mut to, mut from, mut tofrom, mut alloc, mut read] = [[1, 2, 3]; 5].map(Vec::from);
    #[target(teams, distribute, parallel_for, map(to = to), map(from = from), map(tofrom: tofrom), map(alloc = alloc))]
    for i in 0..2 {
        to[i] += 10;
        from[i] = to[i];
        tofrom[i] += 10;
        alloc[i] += 10;
        read[i] = alloc[i];
    }
    assert_eq!([from, tofrom], [[11, 12, 3]; 2]);
    assert_eq!([to, alloc], [by_memory([1, 2, 3], [11, 12, 3]); 2]);
    assert_eq!(read, by_memory([10, 10, 3], [11, 12, 3]));
}

#[test]
#[offload]
fn to_and_from_make_tofrom_in_either_order() {
    let (mut x, mut y) = (vec![1, 2], vec![1, 2]);
    #[target(teams, distribute, parallel_for, map(to = x), map(from = x, y), map(to = y))]
    for i in 0..2 {
        x[i] += 1;
        y[i] += 1;
    }
    assert_eq!([x, y], [[2, 3]; 2]);
}

#[test]
#[offload]
fn resident_data_moves_only_with_always() {
    let mut a = vec![1];
    #[target_data(map(close, to = a))]
    {
        a[0] = 2;
        #[target(map(tofrom = a))]
        {
            a[0] += 10;
        }
        assert_eq!((a[0], seen(&a)[0]), by_memory((2, 11), (12, 12)));
        #[target(map(always, tofrom = a))]
        {
            a[0] += 100;
        }
        assert_eq!(a, by_memory([102], [112]));
    }
}

#[test]
#[offload]
fn a_resident_scalar_is_read_and_written_on_the_device() {
    let (mut total, mut read) = (1, 0);
    #[target_data(map(close, tofrom = total))]
    {
        #[target]
        {
            total += 10;
        }
        assert_eq!(total, by_memory(1, 11));
        #[target]
        {
            read = total;
        }
    }
    assert_eq!((total, read), (11, 11));
}

#[test]
#[offload]
fn indices_keep_their_meaning_in_a_section() {
    let (a, mut b) = (Vec::from_iter(0..8), vec![0; 8]);
    #[target(teams, distribute, parallel_for, map(to = a[2..a.len() - 1]), map(from = b[3..=5]))]
    for i in 3..6 {
        b[i] = a[i - 1] * a[i + 1];
    }
    assert_eq!(b, [0, 0, 0, 8, 15, 24, 0, 0]);
}

#[offload]
fn negate(a: &mut [i32], start: usize, end: usize) {
    #[target(teams, distribute, parallel_for)]
    for i in start..end {
        a[i] = -a[i];
    }
}

#[test]
#[offload]
fn a_region_reaches_only_the_part_that_is_mapped() {
    let mut a = vec![1, 2, 3, 4];
    #[target_data(map(close, tofrom = a[1..3]))]
    {
        negate(&mut a, 1, 3);
        assert_eq!(a, by_memory([1, 2, 3, 4], [1, -2, -3, 4]));
        assert_refused_on_device(&["`a`", file!()], || negate(&mut a, 3, 4));
    }
    assert_eq!(a, [1, -2, -3, by_memory(4, -4)]);
}

#[test]
#[offload]
fn bad_clauses_name_the_variable() {
    let mut a = vec![1; 4];
    assert_refused(&["`a[0..5]`", "length 4", file!()], || {
        #[target(map(tofrom = a[..5]))]
        {
            a[0] = 2;
        }
    });
    assert_eq!(a, [1; 4]);
    assert_refused_on_device(&["`a`", "`present`"], || {
        #[target(map(present, tofrom = a))]
        {
            a[0] = 2;
        }
    });
    #[target_data(map(to = a[..2]))]
    {
        assert_refused_on_device(&["`a` extends `a[0..2]`"], || drop(seen(&a)));
    }
}

#[offload]
fn products(a: &[i32], b: &[i32]) -> Vec<i32> {
    let n = a.len();
    let mut c = vec![0; n];
    #[target(teams, distribute, parallel_for, map(to = a, b))]
    for i in 0..n {
        c[i] = a[i] * b[i];
    }
    c
}

#[test]
fn readers_may_overlap_on_any_threads() {
    let a = [1, 2, 3, 4];
    std::thread::scope(|threads| {
        for _ in 0..8 {
            threads.spawn(|| {
                assert_eq!(products(&a, &a), [1, 4, 9, 16]);
                assert_eq!(products(&a[..3], &a[1..]), [2, 6, 12]);
            });
        }
    });
}

#[test]
#[offload]
fn two_halves_of_one_mapping_are_written_by_one_region() {
    let mut a = vec![1, 2, 3, 4];
    #[target_data(map(tofrom = a))]
    {
        let (low, high) = a.split_at_mut(2);
        #[target(teams, distribute, parallel_for)]
        for i in 0..2 {
            low[i] += 10;
            high[i] += low[i];
        }
    }
    assert_eq!(a, [11, 12, 14, 16]);
}

#[test]
#[offload]
fn a_swapping_stencil_gives_the_serial_answer() {
    let (mut old, mut new) = (vec![0, 0, 1, 0, 0], vec![0; 5]);
    #[target_data(map(tofrom = old, new))]
    {
        for _ in 0..3 {
            #[target(teams, distribute, parallel_for)]
            for i in 1..4 {
                new[i] = old[i - 1] + old[i] + old[i + 1];
            }
            mem::swap(&mut old, &mut new);
        }
    }
    assert_eq!(old, [0, 5, 7, 5, 0]);
}

#[derive(Clone, Copy, Debug, PartialEq, DeviceCopy)]
struct Particle {
    charged: bool,
    position: [f32; 2],
    steps: u8,
}

#[test]
#[offload]
fn encoded_elements_are_changed_field_by_field() {
    let particle = |charged, x, steps| Particle {
        charged,
        position: [x, 1.0],
        steps,
    };
    let mut all = vec![
        particle(true, 0.0, 1),
        particle(false, 2.0, 3),
        particle(true, 4.0, 5),
    ];
    #[target(teams, distribute, parallel_for, map(tofrom = all[1..]))]
    for i in 1..3 {
        all[i].charged = !all[i].charged;
        all[i].position[0] += all[i].steps as f32;
    }
    assert_eq!(
        all,
        [
            particle(true, 0.0, 1),
            particle(true, 5.0, 3),
            particle(false, 9.0, 5)
        ]
    );
}
