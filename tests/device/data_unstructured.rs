//! `Mapped`, `target_enter_data!` and `target_exit_data!`. `close` shows what each one copies.

use omp_offload::prelude::*;

use crate::data_support::*;

#[test]
fn only_the_first_entry_and_the_last_exit_copy() {
    let mut u = Mapped::from(vec![1]);
    target_enter_data!(map(close, to = u));
    u[0] = 2;
    target_enter_data!(map(close, to = u));
    add(&mut u, 10);
    target_exit_data!(map(from = u));
    assert_eq!(u, by_memory([2], [12]));
    target_exit_data!(map(from = u));
    assert_eq!(u, by_memory([11], [12]));
    u[0] = 3;
    target_exit_data!(map(from = u));
    target_update!(from = u);
    assert_eq!(u, [3]);
}

#[test]
fn always_copies_whatever_the_count() {
    let mut u = Mapped::from(vec![1]);
    target_enter_data!(map(close, alloc = u));
    assert_eq!(seen(&u), by_memory([0], [1]));
    target_enter_data!(map(close, always, to = u));
    add(&mut u, 10);
    target_exit_data!(map(always, from = u));
    assert_eq!(u, [11]);
}

#[test]
fn release_takes_one_reference_and_delete_takes_all() {
    let mut u = Mapped::from(vec![1]);
    for _ in 0..4 {
        target_enter_data!(map(close, to = u));
    }
    u[0] = 2;
    target_exit_data!(map(release = u));
    assert_eq!(seen(&u), by_memory([1], [2]));
    target_exit_data!(map(delete = u));
    assert_eq!(u, [2]);
    assert_eq!(seen(&u), [2]);
    assert_refused_on_device(&["`u`", "`present`"], || {
        target_exit_data!(map(present, release = u));
    });
}

#[test]
fn a_section_shares_the_count_of_its_mapping() {
    let mut u = Mapped::from(vec![1; 4]);
    target_enter_data!(map(close, to = u));
    target_enter_data!(map(close, present, alloc = u[1..2]));
    add(&mut u, 10);
    target_exit_data!(map(release = u));
    target_exit_data!(map(from = u[..1], u[3..]));
    assert_eq!(u, by_memory([11, 1, 1, 11], [11; 4]));
}

#[test]
fn if_and_device_choose_whether_anything_happens() {
    let mut u = Mapped::from(vec![1]);
    target_enter_data!(map(close, alloc = u), if(false));
    target_enter_data!(map(close, alloc = u), device(omp_get_num_devices()));
    assert_eq!(seen(&u), [1]);
    target_enter_data!(map(close, alloc = u), device(0));
    target_exit_data!(map(from = u), if(false));
    target_exit_data!(map(from = u), device(omp_get_num_devices()));
    assert_eq!(u, [1]);
    target_exit_data!(map(from = u), device(0));
    assert_eq!(u, by_memory([0], [1]));
}

#[test]
fn an_unwrapped_buffer_is_off_the_device() {
    let u = Mapped::from(vec![1]);
    target_enter_data!(map(close, alloc = u));
    assert_eq!(seen(&u.clone()), [1]);
    assert_eq!(seen(&u.into_vec()), [1]);
}

#[test]
fn a_mapping_follows_its_buffer_into_a_struct() {
    struct Grid {
        u: Mapped<i32>,
    }
    fn upload(u: &Mapped<i32>) {
        target_enter_data!(map(close, to = u));
    }
    let u = Mapped::from(vec![1]);
    upload(&u);
    let mut grid = Box::new(Grid { u });
    add(&mut grid.u, 10);
    assert_eq!(grid.u, by_memory([1], [11]));
    target_exit_data!(map(from = grid.u));
    assert_eq!(grid.u, [11]);
}

#[test]
#[offload]
fn a_block_and_the_directives_share_one_count() {
    let mut u = Mapped::from(vec![1]);
    #[target_data(map(close, tofrom = u))]
    {
        target_enter_data!(map(close, to = u));
        add(&mut u, 10);
    }
    assert_eq!(u, by_memory([1], [11]));
    #[target_data(map(close, from = u))]
    {
        target_exit_data!(map(delete = u));
        u[0] = 5;
    }
    assert_eq!(u, [5]);
}
