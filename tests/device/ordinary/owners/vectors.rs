//! `Vec`s that device code makes, and private ones.

use std::hint::black_box;

use omp_offload::prelude::*;

use crate::data_support::assert_refused_on_device;

#[declare_target]
fn digest(all: &[usize]) -> usize {
    all.iter()
        .fold(all.len(), |sum, own| (sum * 31 + own) % 1_000_003)
}

#[declare_target]
fn divisors(n: usize) -> Vec<usize> {
    if n == 0 {
        return vec![];
    }
    (1..=n).filter(|own| n % own == 0).collect()
}

#[declare_target]
fn add_twice(all: &mut Vec<usize>, item: usize) {
    all.push(item);
    all.push(item);
}

#[declare_target]
#[derive(Clone, Default)]
struct Stack {
    items: Vec<(u8, usize)>,
    pushes: usize,
}

#[declare_target]
impl Stack {
    fn add(&mut self, item: usize) {
        self.items.push((item as u8, item));
        self.pushes += 1;
    }
}

agree! {
    fn a_vec_is_returned_and_lent(n in 0..70_usize) {
        let mut all = divisors(n);
        add_twice(&mut all, n / 2);
        all.sort();
        all.dedup();
        digest(&all)
    }

    fn every_way_to_change_the_length_agrees(n in 0..70_usize) {
        let mut all = vec![n, 2, 3];
        all.extend(0..n % 9);
        all.extend([7, 8].iter());
        all.extend_from_slice(&[n + 1; 2]);
        all.insert(n % 4, 99);
        let removed = all.remove(2) + all.swap_remove(1) + all.pop().unwrap();
        let mut rest = all.split_off(n % 3);
        rest.retain(|own| own % 3 != 0);
        rest.truncate(6);
        all.resize(n % 5, 4);
        all.append(&mut rest);
        [digest(&all), removed, rest.len(), usize::from(rest.pop().is_none())]
    }

    fn rows_are_swapped_assigned_and_cloned(n in 0..70_usize) {
        let (mut old, mut new) = (vec![1; n % 6 + 1], vec![0; n % 6 + 1]);
        let mut best = Vec::new();
        for step in 0..n % 5 {
            for at in 0..old.len() {
                new[at] = old[at] + old[(at + 1) % old.len()] * (at + step);
            }
            std::mem::swap(&mut old, &mut new);
            if step % 2 == 0 {
                best = old.clone();
            }
        }
        (digest(&old), digest(&new), digest(&best))
    }

    fn a_moved_vec_keeps_its_elements_when_its_variable_is_assigned(n in 0..70_usize) {
        let (mut level, mut total) = (vec![n], 0);
        for _ in 0..3 {
            let before = level;
            level = Vec::with_capacity(8);
            for item in &before {
                level.push(item / 2);
                level.push(item + 1);
            }
            total += digest(&before);
        }
        let chosen = if n % 2 == 0 { level } else { level[..2].to_vec() };
        total + chosen.into_iter().sum::<usize>()
    }

    fn a_struct_holds_one(n in 0..70_usize) {
        let mut stack = Stack::default();
        (0..n % 7).for_each(|item| stack.add(item * n));
        let copy = stack.clone();
        stack.add(1);
        let sum: usize = copy.items.iter().map(|own| own.1).sum();
        (sum, stack.pushes, copy.items == stack.items)
    }
}

#[offload]
fn reverse_columns(field: &mut [u32], levels: usize, room: usize) -> Vec<u32> {
    let mut work = vec![7; room];
    #[target(teams, distribute, parallel_for, private(work))]
    for column in 0..field.len() / levels {
        for z in 0..levels {
            work[z] = field[column * levels + z];
        }
        for z in 0..levels {
            field[column * levels + z] = work[room - 1 - z];
        }
    }
    work
}

#[test]
fn a_private_vec_has_the_length_that_the_host_gave_it() {
    for (levels, room) in [(5, 5), (2000, 2000)] {
        let mut field = Vec::from_iter(0..levels as u32 * 20);
        let (mut expected, mut work) = (field.clone(), vec![7; room]);
        for column in expected.chunks_mut(levels) {
            work[..levels].copy_from_slice(column);
            (0..levels).for_each(|z| column[z] = work[room - 1 - z]);
        }
        assert_eq!(reverse_columns(&mut field, levels, room), work);
        assert_eq!(field, expected);
    }
}

#[test]
#[offload]
fn a_private_vec_may_be_cleared_and_filled() {
    let (mut found, mut out) = (Vec::new(), vec![0; 300]);
    #[target(teams, distribute, parallel_for, private(found))]
    for n in 0..300 {
        found.clear();
        for divisor in 1..=n {
            if n % divisor == 0 {
                found.push(divisor);
            }
        }
        out[n] = digest(&found);
    }
    assert_eq!(out, Vec::from_iter((0..300).map(|n| digest(&divisors(n)))));
}

#[test]
#[offload]
fn a_length_that_the_launch_shows_gets_its_room() {
    let (k, mut out) = (black_box(1499), [0; 8]);
    #[target(teams, distribute, parallel_for)]
    for at in 0..8 {
        let mut counts = vec![1_u8; k + 1];
        counts[k - at] = 2;
        out[at] = counts.iter().position(|count| *count == 2).unwrap();
    }
    assert_eq!(out, std::array::from_fn(|at| k - at));
}

#[test]
#[offload]
fn past_the_limit_a_device_says_so() {
    let mut out = [0; 4];
    assert_refused_on_device(
        &["at most 1024 elements", "OMPX_VEC_LIMIT", "iteration 3"],
        || {
            #[target(teams, distribute, parallel_for)]
            for at in 0..4 {
                let all: Vec<u8> = (0..at * 500).map(|own| own as u8).collect();
                out[at] = all.len();
            }
        },
    );
}
