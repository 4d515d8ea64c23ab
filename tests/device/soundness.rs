//! Safe code that tries to get at memory that is not its own, or at a value that is not valid.

use std::cell::Cell;
use std::ops::{Deref, DerefMut};
use std::{fmt, mem, thread};

use omp_offload::prelude::*;

use crate::data_support::*;

#[test]
#[offload]
fn memory_lasts_as_long_as_a_mapping_needs_it() {
    let device = omp_get_default_device();
    let (mut a, mut buffer) = (
        Mapped::from(vec![1; 64]),
        omp_target_alloc(64, device).unwrap(),
    );
    omp_target_memcpy(&mut buffer, &[5; 64], 64, 0, 0).unwrap();
    let is_associated = omp_target_associate_ptr(&a, &buffer, 0).is_ok();
    drop(buffer);
    // The pool would give the buffer's block to one of these, if it were free.
    let others = [(); 4].map(|()| omp_target_alloc::<i32>(64, device).unwrap());
    add(&mut a, 1);
    assert_eq!(
        (seen(&a), is_associated),
        (vec![by_memory(6, 2); 64], by_memory(true, false))
    );

    mem::forget((a, others));
    let mut fresh = vec![0; 64];
    add(&mut fresh, 3);
    assert_eq!(fresh, [3; 64]);
}

#[test]
#[offload]
fn a_task_never_changes_what_a_region_reads_under_another_name() {
    let (n, device) = (by_speed(1 << 20, 64), omp_get_default_device());
    let buffer = omp_target_alloc::<i32>(n, device).unwrap();
    let [mut written, read] = [(); 2].map(|()| Mapped::from(vec![0; n]));
    for name in [&written, &read] {
        let is_associated = omp_target_associate_ptr(name, &buffer, 0).is_ok();
        assert_eq!(is_associated, by_memory(true, false));
    }
    let mut tasks = 0;
    thread::scope(|scope| {
        let reader = scope.spawn(|| {
            for _ in 0..8 {
                let all = seen(&read);
                assert!(all.iter().all(|one| *one == all[0]), "it saw half a task");
            }
        });
        while !reader.is_finished() {
            #[target(teams, distribute, parallel_for, nowait)]
            for i in 0..n {
                written[i] += 1;
            }
            tasks += 1;
            if tasks % 8 == 0 {
                taskwait!();
            }
        }
    });
    assert_eq!(seen(&read), vec![by_memory(tasks, 0); n]);
}

#[test]
#[offload]
fn a_buffer_that_grows_in_place_is_not_used_past_its_mapping() {
    let mut a = Vec::with_capacity(100_000);
    a.push(1);
    #[target_data(map(tofrom = a))]
    {
        a.resize(100_000, 2);
        assert_refused_on_device(
            &["element 1 of `a`", "outside the section that is mapped"],
            || add(&mut a, 0),
        );
        a.truncate(1);
    }
    assert_eq!(a, [1]);
}

#[test]
#[offload]
fn an_address_that_comes_back_with_another_type_gets_none_of_the_old_bytes() {
    let (mut numbers, mut letters) = (vec![0xd800_u32; 64], Vec::new());
    let address = numbers.as_ptr().addr();
    assert_refused(&["`numbers` was reallocated"], || {
        #[target_data(map(tofrom = numbers))]
        {
            // `collect` uses the allocation again.
            letters = mem::take(&mut numbers).into_iter().map(|_| 'a').collect();
            assert_eq!(letters.as_ptr().addr(), address);
            assert_refused_on_device(&["shares host memory", "not its layout"], || {
                target_update!(from = letters)
            });
        }
    });
    assert_eq!(letters, ['a'; 64]);
}

/// Gives a shorter slice each time that it is asked.
struct Shrinking(Vec<u32>, Cell<usize>);

impl Deref for Shrinking {
    type Target = [u32];

    fn deref(&self) -> &[u32] {
        &self.0[..self.1.replace(self.1.get() / 2)]
    }
}

impl DerefMut for Shrinking {
    fn deref_mut(&mut self) -> &mut [u32] {
        &mut self.0[..self.1.replace(self.1.get() / 2)]
    }
}

#[test]
#[offload]
fn checks_are_proved_for_the_slice_that_the_kernel_gets() {
    let mut a = Shrinking(vec![0; 1 << 16], Cell::new(1 << 16));
    assert_refused(&["out of bounds"], || {
        #[target(teams, distribute, parallel_for)]
        for i in 0..a.len() {
            a[i] = 1;
        }
    });
    assert!(a.0[1 << 15..].iter().all(|value| *value == 0));
}

#[test]
#[offload]
fn a_reduction_that_is_only_read_keeps_its_value() {
    let (table, mut out) = ([7, 8], [0; 40]);
    #[target(teams, distribute, thread_limit(4))]
    for row in 0..2 {
        let mut at = 0;
        at += row;
        #[omp(parallel_for, reduction(min: at))]
        for j in 0..20 {
            out[row * 20 + j] = table[at] + omp_get_thread_num() / 4;
        }
    }
    assert_eq!(out, std::array::from_fn(|i| 7 + i / 20));
}

#[derive(Clone, Copy, Debug, PartialEq, DeviceCopy)]
#[repr(u8)]
enum Cellular {
    Letter(char) = 7,
    Flags([bool; 4]) = 90,
    Far(usize) = 200,
}

#[test]
#[offload]
fn a_race_gives_only_valid_values_and_checked_indices() {
    let (mut raced, mut untouched) = ([Cellular::Letter('x')], [Cellular::Far(1)]);
    #[target_data(map(close, from = untouched))]
    {}
    assert_eq!(
        untouched,
        [by_memory(Cellular::Letter('\0'), Cellular::Far(1))]
    );

    let (slots, mut guarded) = (vec![0; 4096], vec![0u8; 8192]);
    let small = &mut guarded[..4];
    #[target(teams, distribute, parallel_for, independent(raced, small))]
    for (i, &slot) in slots.iter().enumerate() {
        raced[slot] = match i % 3 {
            0 => Cellular::Letter('\u{10ffff}'),
            1 => Cellular::Flags([true; 4]),
            _ => Cellular::Far(i),
        };
        if let Cellular::Far(at) = raced[slots[4095 - i]]
            && let Some(byte) = small.get_mut(at)
        {
            *byte = 1;
        }
    }
    let is_valid = match raced[0] {
        Cellular::Letter(letter) => char::from_u32(letter.into()).is_some(),
        Cellular::Flags(flags) => flags.iter().all(|flag| u8::from(*flag) <= 1),
        Cellular::Far(at) => at < 4096,
    };
    assert!(
        is_valid && guarded[4..].iter().all(|byte| *byte == 0),
        "{raced:?}"
    );
}

#[derive(Clone, Copy, DeviceCopy)]
struct Unprintable(i32);

impl fmt::Display for Unprintable {
    fn fmt(&self, _: &mut fmt::Formatter<'_>) -> fmt::Result {
        panic!("{} can't be shown", self.0)
    }
}

#[test]
#[offload]
fn a_panic_part_way_through_a_directive_leaves_nothing_mapped() {
    let (mut a, b, device) = (vec![1; 8], vec![2; 8], omp_get_default_device());
    let end = || -> usize { panic!("no end") };
    assert_refused(&["no end"], || {
        #[target_data(map(tofrom = a), map(to = b[..end()]))]
        {}
    });
    assert_refused(&["1 can't be shown"], || {
        #[target_data(map(tofrom = a))]
        {
            #[target(map(to = b))]
            {
                a[1] = b[0];
                println!("{}", Unprintable(a[0]));
            }
        }
    });
    let present = [&a, &b].map(|data| omp_target_is_present(data, device));
    assert_eq!(
        (present, &a[..3]),
        ([by_memory(false, true); 2], &[1, 2, 1][..])
    );
    add(&mut a, 1);
    assert_eq!(a[..3], [2, 3, 2]);
}

#[derive(Clone, Copy, DeviceCopy)]
enum Only {
    One,
}

#[test]
#[offload]
fn elements_with_no_size_on_the_host_never_overflow_a_length() {
    // Each takes two bytes on a device, which makes exactly 2 to the 64th.
    let (endless, mut found) = (&[(Only::One, Only::One); 1 << 63][..], 0);
    let outcome = #[target(fallible)]
    {
        let (Only::One, Only::One) = endless[endless.len() - 1];
        found = endless.len();
    };
    let is_refused = outcome.is_err_and(|error| error.to_string().contains("cannot allocate"));
    assert_eq!((is_refused, found), by_memory((true, 0), (false, 1 << 63)));
}
