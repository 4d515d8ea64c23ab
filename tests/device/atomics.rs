//! `#[omp(atomic)]`. Many iterations meet on few places, so a plain statement would lose updates.

use omp_offload::prelude::*;

use crate::data_support::panic_of;

const N: usize = 200_000;

/// Runs a loop as plain Rust and as a region, and compares the variables afterwards.
macro_rules! same_as_serial {
    ($name:ident, $index:ident, $($variable:ident = $start:expr),*; $(#[$directive:meta] $statement:expr;)*) => {
        #[test]
        #[offload]
        #[allow(clippy::assign_op_pattern)]
        fn $name() {
            $(let mut $variable = $start;)*
            for $index in 0..N {
                $($statement;)*
            }
            let expected = format!("{:?}", ($(&$variable,)*));
            $(let mut $variable = $start;)*
            #[target(teams, distribute, parallel_for)]
            for $index in 0..N {
                $(#[$directive] $statement;)*
            }
            assert_eq!(format!("{:?}", ($(&$variable,)*)), expected);
        }
    };
}

same_as_serial! {
    updates_integers_of_every_width, i,
    bytes = vec![0u8; 5], shorts = [3i16; 3], count = 7u32, long = 0i64, size = 0usize, odd = 1u32,
    low = i8::MAX, high = 0u64, bits = [0u16, u16::MAX, 0], sign = 5i32, any = false, all = true;
    #[omp(atomic)] bytes[i % 5] = bytes[i % 5].wrapping_add(3);
    #[omp(atomic)] shorts[i % 3] = shorts[i % 3].wrapping_sub(i as i16);
    #[omp(atomic, update)] count += 1;
    #[omp(atomic)] long -= (i as i64) << 20;
    #[omp(atomic)] size = i + size;
    #[omp(atomic)] odd = odd.wrapping_mul(i as u32 | 1);
    #[omp(atomic)] low = low.min((i % 200) as i8);
    #[omp(atomic)] high = ((i as u64) << 33).max(high);
    #[omp(atomic)] bits[0] |= 1 << (i % 11);
    #[omp(atomic)] bits[1] &= !(1 << (i % 7));
    #[omp(atomic)] bits[2] ^= (i * i / 3) as u16;
    #[omp(atomic)] sign = 17 - sign;
    #[omp(atomic)] any |= i == 77;
    #[omp(atomic)] all = all && i != 78;
}

same_as_serial! {
    updates_and_compares_floats, i,
    sums = vec![0.0f32; 3], pair = (1u8, 0.5f64), nan = f32::NAN, least = f32::NAN, most = -1.0f32,
    stuck = f64::NAN, half = f16::ZERO, zero = -0.0f32, top = i32::MIN, bottom = u64::MAX;
    #[omp(atomic)] sums[i % 3] += 1.0;
    #[omp(atomic)] pair.1 = pair.1 - 2.0;
    #[omp(atomic)] nan *= 2.0;
    #[omp(atomic)] least = least.min(1000.0 - i as f32);
    #[omp(atomic, compare)] if most < i as f32 { most = i as f32; };
    #[omp(atomic, compare)] if stuck > 1.0 { stuck = 1.0; };
    #[omp(atomic)] half += if i % 100 == 0 { f16::ONE } else { f16::ZERO };
    #[omp(atomic, compare)] if zero == 0.0 { zero = 4.0; };
    #[omp(atomic, compare)] top = if -(i as i32) > top { -(i as i32) } else { top };
    #[omp(atomic, compare)] if (i as u64 + 9) < bottom { bottom = i as u64 + 9; };
}

fn is_permutation(values: impl Iterator<Item = usize>) -> bool {
    let mut values = Vec::from_iter(values);
    values.sort_unstable();
    values.iter().copied().eq(0..values.len())
}

#[test]
#[offload]
fn a_capture_sees_each_value_once() {
    let (mut next, mut after, mut latest) = (0usize, 0.0f32, N as u32);
    let (mut slots, mut later, mut swapped) = (vec![0; N], vec![0.0f32; N], vec![0; N]);
    #[target(teams, distribute, parallel_for)]
    for i in 0..N {
        let slot;
        #[omp(atomic, capture)]
        {
            slot = next;
            next += 1;
        }
        slots[slot] = i;
        #[omp(atomic, capture)]
        {
            after += 1.0;
            later[i] = after;
        }
        #[omp(atomic, capture)]
        {
            swapped[i] = latest;
            latest = i as u32;
        }
    }
    assert_eq!((next, after), (N, N as f32));
    assert!(is_permutation(slots.into_iter()));
    assert!(is_permutation(
        later.into_iter().map(|count| count as usize - 1)
    ));
    assert!(is_permutation(
        swapped
            .into_iter()
            .chain([latest])
            .map(|value| value as usize)
    ));
}

#[test]
#[offload]
fn one_iteration_wins_each_comparison() {
    const UNSEEN: u32 = u32::MAX;
    let (mut level, mut owner, mut claimed, mut peak) =
        ([UNSEEN; 50], [UNSEEN; 50], [false; 50], 0);
    let mut seen = vec![(0, false, UNSEEN, false, 0); N];
    #[target(teams, distribute, parallel_for)]
    for i in 0..N {
        let (v, me) = (i % 50, i as u32);
        let (was, won, best);
        let (mut winner, mut lost) = (me, false);
        #[omp(atomic, compare, capture)]
        {
            was = level[v];
            if level[v] == UNSEEN {
                level[v] = me;
            }
        }
        #[omp(atomic, compare, capture)]
        {
            won = owner[v] == UNSEEN;
            if won {
                owner[v] = me;
            } else {
                winner = owner[v];
            }
        }
        let free = false;
        #[omp(atomic, compare, capture)]
        if claimed[v] == free {
            claimed[v] = true;
        } else {
            lost = claimed[v];
        }
        #[omp(atomic, compare, capture)]
        {
            if peak < me {
                peak = me;
            }
            best = peak;
        }
        seen[i] = (was, won, winner, lost, best);
    }
    for (i, &(was, won, winner, _, best)) in seen.iter().enumerate() {
        let (v, me) = (i % 50, i as u32);
        assert_eq!(was, if level[v] == me { UNSEEN } else { level[v] });
        assert_eq!((won, winner), (owner[v] == me, owner[v]));
        assert!(best >= me);
    }
    assert_eq!(seen.iter().filter(|each| !each.3).count(), 50);
    assert_eq!((claimed, peak), ([true; 50], N as u32 - 1));
}

#[derive(Clone, Copy, Debug, PartialEq, DeviceCopy)]
struct Tally {
    flag: u8,
    hits: u16,
    weight: f32,
}

#[declare_target]
impl Tally {
    fn add(&mut self, weight: &f32) {
        #[omp(atomic)]
        self.weight += weight;
    }
}

#[declare_target]
fn bump<T: DeviceNum>(count: &mut T) {
    #[omp(atomic)]
    *count += T::one();
}

#[test]
#[offload]
fn works_through_references_and_on_own_variables() {
    let mut tallies = vec![
        Tally {
            flag: 9,
            hits: 0,
            weight: 0.0
        };
        7
    ];
    let (mut total, mut word, mut torn, fixed) = (0u64, 0u64, 0u32, [5u64; 40]);
    #[declare_target]
    let twice = |count: &mut u64| {
        #[omp(atomic)]
        *count += 2;
    };
    #[target(teams, distribute, parallel_for)]
    for i in 0..N {
        let tally = &mut tallies[i % 7];
        tally.add(&0.5);
        bump(&mut tally.hits);
        let (mut own, mut array) = (0u64, [0u64; 20]);
        bump(&mut own);
        twice(&mut array[i % 20]);
        let five;
        #[omp(atomic, read)]
        five = fixed[i % 40];
        #[omp(atomic)]
        total += own + array[i % 20] + five;
        #[omp(atomic, write)]
        word = i as u64 * 0x1_0000_0001;
        #[omp(atomic, read)]
        let seen = word;
        if seen >> 32 != seen & 0xffff_ffff {
            bump(&mut torn);
        }
    }
    for (bin, tally) in tallies.into_iter().enumerate() {
        let hits = (N - bin).div_ceil(7) as u16;
        assert_eq!(
            tally,
            Tally {
                flag: 9,
                hits,
                weight: f32::from(hits) / 2.0
            }
        );
    }
    assert_eq!((total, torn), (8 * N as u64, 0));
    assert_eq!(word % 0x1_0000_0001, 0);
    bump(&mut torn);
    assert_eq!(torn, 1);
}

#[test]
#[offload]
fn a_division_by_zero_panics() {
    let (mut quotient, divisors) = (1000, [2, 0, 5]);
    let message = panic_of(|| {
        #[target(teams, distribute, parallel_for)]
        for i in 0..3 {
            #[omp(atomic)]
            quotient /= divisors[i];
        }
    });
    assert!(message.unwrap().contains("attempt to divide by zero"));
}

#[test]
#[offload]
fn an_index_may_use_its_slices_length() {
    let bins = &mut [0u32; 8][..];
    #[target(teams, distribute, parallel_for)]
    for i in 0..N {
        #[omp(atomic)]
        bins[i % bins.len()] += 1;
    }
    assert_eq!(bins, [N as u32 / 8; 8]);
}

#[test]
#[offload]
fn an_atomic_may_come_before_an_inner_loop_of_atomics() {
    for (n, d) in [(3000, 32), (700, 19), (50, 0)] {
        let points = Vec::from_iter((0..n * d).map(|at| (at % 7) as f32));
        let labels = Vec::from_iter((0..n).map(|i| (i * i % 11) as u8));
        let run = |offloads: bool| {
            let (mut seen, mut sums) = (vec![0.0_f32; 11], vec![0.0; 11 * d]);
            #[target(teams, distribute, parallel_for, if(offloads))]
            for i in 0..n {
                let label = labels[i] as usize;
                seen[label] += 1.0;
                for j in 0..d {
                    sums[label * d + j] += points[i * d + j];
                }
            }
            (seen, sums)
        };
        assert_eq!(run(true), run(false));
    }
}
