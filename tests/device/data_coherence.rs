//! Host code and regions see each other's writes to resident data, however the host reaches it.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher, RandomState};
use std::mem;
use std::ops::{Index, Shl};
use std::sync::mpsc::channel;

use omp_offload::prelude::*;

use crate::data_support::*;

fn total(values: &[i32]) -> i32 {
    values.iter().sum()
}

#[test]
#[offload]
fn every_form_of_read_sees_the_last_region() {
    macro_rules! first {
        ($values:expr) => {
            $values[0]
        };
    }
    let (mut a, mut log) = (vec![0, 10, 20], Vec::new());
    #[target_data(map(tofrom = a))]
    {
        add(&mut a, 1);
        assert_eq!(a[1], 11);
        assert_eq!(a[..2], [1, 11]);
        add(&mut a, 1);
        assert_eq!(format!("{a:?}"), "[2, 12, 22]");
        add(&mut a, 1);
        assert_eq!(first!(a), 3);
        add(&mut a, 1);
        for x in &a {
            log.push(x + a[0]);
        }
        add(&mut a, 1);
        let (low, high) = (&a[..1], &a[2..]);
        let middle = a[1];
        log.extend([low[0], middle, high[0]]);
        add(&mut a, 1);
        let at = |i: usize| a[i];
        log.push(at(0) + a[2]);
        add(&mut a, 1);
        match a.iter().max() {
            Some(most) if a[0] > 0 => log.push(most - a[1]),
            _ => {}
        }
        add(&mut a, 1);
        let mut rows = Vec::new();
        for i in 0..2 {
            rows.push(&a[i..=i]);
        }
        log.extend(rows.concat());
        while total(&a) < 60 && a[0] < 100 {
            add(&mut a, 1);
        }
        while let Some(&(..12)) = a.first() {
            add(&mut a, 1);
        }
        log.push(add_and_count(&mut a) + a[0]);
        log.extend(Some(-1).map(|amount| {
            add(&mut a, amount);
            a[0]
        }));
        assert_eq!(a[1], 22);
    }
    assert_eq!(log, [8, 18, 28, 5, 15, 25, 32, 10, 8, 18, 16, 12]);
    assert_eq!(a, [12, 22, 32]);
}

fn add_and_count(values: &mut [i32]) -> i32 {
    add(values, 1);
    values.len() as i32
}

#[test]
#[offload]
fn every_form_of_write_reaches_the_next_region() {
    let (mut a, mut i) = (vec![0; 4], 0);
    #[target_data(map(tofrom = a))]
    {
        add(&mut a, 1);
        a[0] = 10;
        a[1] += a[0];
        add(&mut a, 1);
        a[2..].fill(7);
        assert_eq!(seen(&a), [11, 12, 7, 7]);
        add(&mut a, 1);
        a.reverse();
        add(&mut a, 1);
        for x in a.iter_mut().skip(3) {
            *x = -*x;
        }
        add(&mut a, 1);
        (0..2).for_each(|i| a[i] *= 2);
        a[2] = add_and_count(&mut a);
        a[i] += {
            i += 3;
            100
        };
        let (low, high) = a.split_at_mut(2);
        add(low, 1);
        high[0] += low[0];
        add(high, 1);
        low[1] = high[1];
    }
    assert_eq!(a, [22, 90, 27, 90]);
}

#[test]
#[offload]
fn an_update_never_copies_stale_elements_over_current_ones() {
    let mut a = vec![1; 3];
    #[target_data(map(tofrom = a))]
    {
        add(&mut a, 1);
        a[0] = 7;
        target_update!(to = a);
        a[1] = 8;
        target_update!(from = a);
        assert_eq!(seen(&a), [7, 8, 2]);
    }
    assert_eq!(a, [7, 8, 2]);
}

#[derive(Clone, Copy, DeviceCopy)]
struct Clock {
    steps: i32,
    is_odd: bool,
}

#[test]
#[offload]
fn values_and_loop_bounds_are_current() {
    let (mut count, mut got, mut other) = ([0usize], [0; 4], [5; 4]);
    let (mut scale, mut clock) = (
        1,
        Clock {
            steps: 0,
            is_odd: false,
        },
    );
    #[target_data(map(tofrom = count, got, other, scale, clock))]
    {
        #[target]
        {
            count[0] = 3;
            scale += 1;
            clock.steps += 1;
        }
        let before = scale;
        scale *= 10;
        clock.is_odd = clock.steps % 2 == 1;
        #[target(teams, distribute, parallel_for)]
        for i in 0..count[0] {
            got[i] = scale + before + clock.is_odd as i32;
        }
        mem::swap(&mut got, &mut other);
        add(&mut got, 1);
    }
    assert_eq!((got, other), ([6; 4], [23, 23, 23, 0]));
}

#[test]
#[offload]
fn from_keeps_what_nothing_writes_and_gets_the_buffer_that_it_holds() {
    let (mut now, mut next) = (vec![1; 3], vec![9; 3]);
    #[target_data(map(from = now), map(alloc = next))]
    for _ in 0..3 {
        #[target(teams, distribute, parallel_for)]
        for i in 0..3 {
            next[i] = 2 * now[i];
        }
        mem::swap(&mut now, &mut next);
    }
    #[target_data(map(from = now))]
    {
        add(&mut now[1..2], 1);
    }
    assert_eq!(now, [8, 9, 8]);
}

#[offload]
fn scale_if(is_large: bool, source: &[i32], target: &mut [i32]) {
    #[target(teams, distribute, parallel_for, if(is_large))]
    for i in 0..source.len() {
        target[i] += 10 * source[i];
    }
}

#[test]
#[offload]
fn regions_on_the_host_and_on_other_devices_share_the_data() {
    let (mut a, mut b, last) = (
        vec![0; 2],
        vec![0; 2],
        omp_get_num_devices().saturating_sub(1),
    );
    #[target_data(map(tofrom = a, b), device(0))]
    {
        add(&mut a, 1);
        add(&mut b, 1);
        scale_if(false, &[1, 2], &mut b);
        scale_if(false, &a, &mut b);
        add(&mut a, 1);
        #[omp(parallel_for)]
        for i in 0..2 {
            b[i] += a[i];
        }
        add(&mut a, 1);
        #[target(teams, distribute, parallel_for, device(last))]
        for i in 0..2 {
            b[i] += a[i];
        }
        #[target_data(map(tofrom = a, b), device(last))]
        for device in [last, 0, last] {
            #[target(teams, distribute, parallel_for, device(device))]
            for i in 0..2 {
                a[i] += 1;
                b[i] += a[i];
            }
        }
    }
    assert_eq!([a, b], [[6, 6], [41, 51]]);
}

/// It has no macro, and reads the data in only some of its calls.
fn step_and_save(values: &mut [i32], step: i32, saved: &mut Vec<i32>) {
    add(values, 1);
    if step % 10 == 0 {
        saved.push(total(values));
    }
}

/// Its update comes too early.
fn save_too_late(values: &mut [i32], saved: &mut Vec<i32>) {
    target_update!(from = values);
    add(values, 1);
    saved.push(values[0]);
}

/// Only its first read follows its update.
fn update_once(values: &mut [i32], saved: &mut Vec<i32>) {
    target_update!(from = values[..1]);
    for _ in 0..2 {
        saved.push(values[0]);
        add(values, 1);
    }
}

#[offload]
fn step_in_a_block(values: &mut [i32]) -> i32 {
    values[0] += 100;
    #[target_data(map(to = values))]
    {
        add(values, 1);
    }
    add(values, 1);
    values[1]
}

fn apply(operation: impl Fn(&mut [i32]), values: &mut [i32]) {
    operation(values);
}

#[test]
#[offload]
fn callees_may_mix_regions_and_host_code() {
    let (mut a, mut saved) = (vec![0; 2], Vec::new());
    #[target_data(map(tofrom = a))]
    {
        for step in 1..=20 {
            step_and_save(&mut a, step, &mut saved);
        }
        save_too_late(&mut a, &mut saved);
        saved.push(step_in_a_block(&mut a));
        update_once(&mut a, &mut saved);
        let both = |values: &mut [i32]| {
            add(values, 1);
            values[1] *= 2;
            add(values, 1);
        };
        apply(both, &mut a);
    }
    assert_eq!((saved, a), (vec![20, 40, 21, 23, 123, 124], vec![127, 53]));
}

fn fetch_first(u: &mut [i32]) {
    target_update!(from = u[..1]);
}

fn last(u: &[i32]) -> i32 {
    u[u.len() - 1]
}

fn read_past_a_callees_update(u: &mut [i32]) {
    fetch_first(u);
    u[0] = last(u);
    target_update!(to = u[..1]);
}

fn forget_the_second_halo(u: &mut [i32], nx: usize, ny: usize) {
    target_update!(from = u[nx..2 * nx]);
    for i in 0..nx {
        u[(ny - 1) * nx + i] = u[nx + i];
        u[i] = u[(ny - 2) * nx + i];
    }
    target_update!(to = u[..nx], u[(ny - 1) * nx..]);
}

fn send_too_little(u: &mut [i32]) {
    u[..2].fill(50);
    target_update!(to = u[..1]);
}

fn send_too_much(u: &mut [i32]) {
    u[0] = 60;
    target_update!(to = u[..3]);
}

fn reverse_unfetched(u: &mut [i32]) {
    u[1..3].reverse();
    target_update!(to = u[1..3]);
}

#[test]
#[offload]
fn an_update_of_the_wrong_section_leaves_nothing_stale() {
    let mut a = Vec::from_iter(0..10);
    #[target_data(map(tofrom = a))]
    {
        add(&mut a, 1);
        read_past_a_callees_update(&mut a);
        add(&mut a, 1);
        assert_eq!(seen(&a), [11, 3, 4, 5, 6, 7, 8, 9, 10, 11]);
        forget_the_second_halo(&mut a, 2, 5);
        add(&mut a, 1);
        assert_eq!(seen(&a), [9, 10, 5, 6, 7, 8, 9, 10, 5, 6]);
        send_too_little(&mut a);
        add(&mut a, 1);
        send_too_much(&mut a);
        add(&mut a, 1);
        assert_eq!(seen(&a[..3]), [61, 52, 7]);
        reverse_unfetched(&mut a);
    }
    assert_eq!(a[..3], [61, 7, 52]);
}

fn read_rows(u: &mut [i32]) -> i32 {
    target_update!(from = u[..2]);
    u.chunks(2).map(|row| row[1]).sum()
}

fn read_tail(u: &mut [i32]) -> i32 {
    target_update!(from = u[..2]);
    u.iter().skip(1).sum()
}

fn read_half(u: &mut [i32]) -> i32 {
    target_update!(from = u[..2]);
    let (_, rest) = u.split_at(2);
    rest[0]
}

fn read_while(u: &mut [i32]) -> i32 {
    target_update!(from = u[..2]);
    let (mut at, mut sum) = (0, 0);
    while at < u.len() {
        sum += u[at];
        at += 1;
    }
    sum
}

fn read_backwards(u: &mut [i32]) -> i32 {
    target_update!(from = u[..2]);
    (0..u.len()).rev().map(|at| u[at]).sum()
}

#[test]
#[offload]
fn loops_and_methods_that_reach_past_an_update_see_current_elements() {
    let mut a = vec![0; 6];
    #[target_data(map(tofrom = a))]
    {
        add(&mut a, 1);
        assert_eq!(read_rows(&mut a), 3);
        add(&mut a, 1);
        assert_eq!(read_tail(&mut a), 10);
        add(&mut a, 1);
        assert_eq!(read_half(&mut a), 3);
        add(&mut a, 1);
        assert_eq!(read_backwards(&mut a), 24);
        add(&mut a, 1);
        assert_eq!(read_while(&mut a), 30);
    }
}

#[test]
#[offload]
fn a_tuple_rotates_variables_and_fields() {
    let (mut old, mut pair) = (vec![1], (vec![10], vec![100]));
    #[target_data(map(tofrom = old, pair.0, pair.1))]
    for _ in 0..2 {
        add(&mut old, 1);
        (old, pair.0, pair.1) = (pair.0, pair.1, old);
        pair.1[0] *= 2;
    }
    assert_eq!([old, pair.0, pair.1], [[100], [4], [22]]);
}

trait Observer {
    fn observe(&self, _: &[i32]) -> i32 {
        0
    }
}

impl Observer for () {}

macro_rules! observer {
    ($ty:ty) => {
        impl Observer for $ty {
            fn observe(&self, values: &[i32]) -> i32 {
                values[0]
            }
        }
    };
}

observer!(u8);

/// Its method has the name of one of `Vec`'s, and ignores the data.
struct Counter(usize);

impl Counter {
    fn extend_from_slice(&mut self, values: &[i32]) {
        self.0 += values.len();
    }

    fn hash_one(&self, values: &[i32]) -> usize {
        self.0 + values.len()
    }
}

fn hasher() -> impl BuildHasher {
    BuildHasherDefault::<DefaultHasher>::new()
}

#[test]
#[offload]
fn a_callee_is_not_taken_for_another_of_its_name() {
    let (mut a, mut saved, mut counter) = (vec![0], Vec::new(), Counter(0));
    #[target_data(map(tofrom = a))]
    for observer in [&() as &dyn Observer, &0u8] {
        add(&mut a, 1);
        saved.push(observer.observe(&a));
        add(&mut a, 1);
        counter.extend_from_slice(&a);
        saved.extend_from_slice(&a);
    }
    assert_eq!((saved, counter.0), (vec![0, 2, 3, 4], 2));
    let (first, second) = (hasher(), RandomState::new().clone());
    #[target_data(map(tofrom = a))]
    {
        add(&mut a, 1);
        assert_eq!(first.hash_one(&a), first.hash_one([5]));
        add(&mut a, 1);
        assert_eq!(second.hash_one(&a), second.hash_one([6]));
        add(&mut a, 1);
        assert_eq!(hasher().hash_one(&a), first.hash_one([7]));
        assert_eq!(counter.hash_one(&a), 3);
    }
}

#[derive(Debug)]
struct Field {
    now: Vec<i32>,
    next: Vec<i32>,
}

impl Index<usize> for Field {
    type Output = i32;

    fn index(&self, at: usize) -> &i32 {
        &self.now[at]
    }
}

#[offload]
impl Field {
    fn advance(&mut self) {
        #[target(teams, distribute, parallel_for)]
        for i in 0..self.now.len() {
            self.next[i] = self.now[i] + 1;
        }
        mem::swap(&mut self.now, &mut self.next);
    }

    fn cells(&self) -> &[i32] {
        &self.now
    }

    fn advance_and_probe(&mut self) -> i32 {
        self.advance();
        self.cells()[0]
    }
}

#[test]
#[offload]
fn a_struct_that_holds_the_data_is_current() {
    let mut field = Field {
        now: vec![0],
        next: vec![0],
    };
    #[target_data(map(tofrom = field.now), map(alloc = field.next))]
    {
        field.advance();
        assert_eq!(field[0], 1);
        field.advance();
        assert_eq!(field.advance_and_probe(), 3);
        field.advance();
        assert_eq!(format!("{field:?}"), "Field { now: [4], next: [3] }");
        field.advance();
    }
    assert_eq!(field.now, [5]);
}

impl Shl<i32> for &mut Field {
    type Output = ();

    fn shl(self, first: i32) {
        self.now[0] = first;
    }
}

#[test]
#[offload]
fn an_operator_may_write_through_a_borrow() {
    let (now, next) = (vec![1, 2], Vec::new());
    let mut field = Field { now, next };
    #[target_data(map(tofrom = field.now))]
    {
        add(&mut field.now, 1);
        &mut field << 7;
        add(&mut field.now, 1);
    }
    assert_eq!(field.now, [8, 4]);
}

#[test]
#[offload]
fn a_buffer_that_is_made_again_is_new_or_refused() {
    fn reload(batch: &mut Vec<i32>, value: i32) {
        drop(mem::take(batch));
        *batch = vec![value; 100];
    }
    let (mut batch, mut firsts) = (vec![0; 100], Vec::with_capacity(3));
    let refusal = panic_of(|| {
        #[target_data(map(to = batch))]
        for round in 1..4 {
            reload(&mut batch, round);
            firsts.push(seen(&batch)[0]);
        }
    });
    assert_eq!(firsts, [1, 2, 3]);
    assert!(refusal.is_none_or(|message| message.contains("`batch` was reallocated")));
}

#[test]
fn a_mapped_gives_current_elements_through_every_trait() {
    fn elements(a: &Mapped<i32>) -> &[i32] {
        a
    }
    let mut a = Mapped::from(Vec::from_iter(0..12));
    target_enter_data!(map(to = a));
    add(&mut a, 1);
    let (first, rest) = (&a[0], &a[1..3]);
    assert_eq!((0..12).map(|i| a[i]).sum::<i32>(), 78);
    assert_eq!((*first, rest), (1, &[2, 3][..]));
    add(&mut a, 1);
    assert_eq!(seen(elements(&a)), elements(&a));
    assert!(format!("{a:?}").starts_with("[2, 3,"));
    add(&mut a, 1);
    let prefix = Mapped::from([2]);
    assert!(a.clone() == a && a > prefix && total(&a) == 102);
    add(&mut a, 1);
    a[0] = 0;
    a[1] += 1;
    a[2..].fill(1);
    add(&mut a, 1);
    a.swap(0, 1);
    let mut saved = Vec::new();
    (9..=10).for_each(|step| step_and_save(&mut a, step, &mut saved));
    add(&mut a, 1);
    assert_eq!((saved, &a.into_vec()[..3]), (vec![52], &[10, 4, 5][..]));
}

#[offload]
fn window_total(window: &[i32], meanwhile: impl FnOnce()) -> i32 {
    let mut sum = 0;
    #[target_data(map(to = window))]
    {
        meanwhile();
        #[target(teams, distribute, parallel_for, reduction(+: sum))]
        for x in window {
            sum += x;
        }
    }
    sum
}

#[test]
fn threads_may_map_overlapping_parts_that_they_only_read() {
    let signal = &Vec::from_iter(0..6);
    let ((entered, has_entered), (done, is_done)) = (channel(), channel::<()>());
    std::thread::scope(move |scope| {
        let wait = move || _ = (entered.send(()), is_done.recv());
        let first = scope.spawn(move || window_total(&signal[..4], wait));
        has_entered.recv().unwrap();
        assert_eq!(window_total(&signal[2..], || ()), 14);
        drop(done);
        assert_eq!(first.join().unwrap(), 6);
    });
}

#[offload]
fn between_regions(operation: fn(&mut [i32])) -> Vec<i32> {
    let mut a = vec![0; 2];
    #[target_data(map(tofrom = a))]
    {
        add(&mut a, 1);
        operation(&mut a);
        add(&mut a, 1);
    }
    a
}

#[test]
fn a_call_in_a_constant_counts_among_a_functions_callers() {
    const CASES: [fn() -> Vec<i32>; 1] = [|| between_regions(|values| values[1] *= 10)];
    assert_eq!(between_regions(|values| add(values, 5)), [7, 7]);
    assert_eq!(CASES[0](), [2, 11]);
}
