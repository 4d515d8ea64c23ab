//! `#[target_data]` and `target_update!`: what each clause moves, and when. `close` makes it show.

use std::mem;

use omp_offload::prelude::*;

use crate::data_support::*;

#[test]
#[offload]
fn each_kind_copies_in_and_back_by_its_rule() {
    let [mut to, mut from, mut tofrom, mut alloc] = [[1, 2]; 4].map(Vec::from);
    #[target_data(map(close, to = to), map(close, from: from), map(close, tofrom = tofrom), map(close, alloc = alloc))]
    {
        for (a, start) in [
            (&mut to, [1, 2]),
            (&mut from, [0, 0]),
            (&mut tofrom, [1, 2]),
            (&mut alloc, [0, 0]),
        ] {
            assert_eq!(seen(a), by_memory(start, [1, 2]));
            add(a, 10);
            assert_eq!(*a, by_memory([1, 2], [11, 12]));
        }
    }
    let separate = [[1, 2], [10, 10], [11, 12], [1, 2]];
    assert_eq!(
        [to, from, tofrom, alloc],
        by_memory(separate, [[11, 12]; 4])
    );
}

#[test]
#[offload]
fn to_and_from_make_tofrom_in_either_order() {
    let (mut x, mut y) = (vec![1, 2], vec![1, 2]);
    #[target_data(map(to = x), map(from = x, y), map(to = y))]
    {
        add(&mut x, 1);
        add(&mut y, 1);
    }
    assert_eq!([x, y], [[2, 3]; 2]);
}

#[test]
#[offload]
fn an_inner_block_copies_only_with_always() {
    let mut a = [1];
    #[target_data(map(close, to = a))]
    {
        a[0] = 2;
        #[target_data(map(close, tofrom = a))]
        {
            add(&mut a, 10);
        }
        assert_eq!((a[0], seen(&a)[0]), by_memory((2, 11), (12, 12)));
        #[target_data(map(close, always, to = a), map(close, from = a))]
        {
            add(&mut a, 100);
        }
        assert_eq!(a, by_memory([2], [112]));
        #[target_data(map(close, always, from = a))]
        {}
    }
    assert_eq!(a, by_memory([102], [112]));
}

#[test]
#[offload]
fn updates_copy_only_their_sections() {
    let mut a = vec![0; 6];
    #[target_data(map(close, to = a))]
    {
        a.fill(1);
        target_update!(to = a[1..3], a[a.len() - 1..]);
        assert_eq!(seen(&a), by_memory([0, 1, 1, 0, 0, 1], [1; 6]));
        add(&mut a, 10);
        target_update!(from = a[..=1], a[4..5], if(a[0] > 0));
        target_update!(from = a, if(false));
    }
    assert_eq!(a, by_memory([10, 11, 1, 1, 10, 1], [11; 6]));
}

#[test]
#[offload]
fn a_section_maps_only_its_elements() {
    let (mut a, mut end) = (vec![1; 6], 4);
    #[target_data(map(close, from = a[2..end]))]
    {
        end = 6;
        add(&mut a[3..4], 5);
        add(&mut a[4..end], 5);
    }
    assert_eq!(a, by_memory([1, 1, 0, 5, 6, 6], [1, 1, 1, 6, 6, 6]));
}

#[test]
#[offload]
fn a_false_condition_or_the_hosts_number_maps_nothing() {
    let (mut a, mut b, mut c) = ([7], [7], [7]);
    #[target_data(map(close, from = a), if(a[0] < 0))]
    {}
    #[target_data(device(omp_get_num_devices()), map(close, from = b))]
    {}
    #[target_data(map(close, from = c), device(0), if(true))]
    {}
    assert_eq!([a, b, c], [[7], [7], by_memory([0], [7])]);
}

#[test]
#[offload]
fn swapped_buffers_keep_their_own_kinds() {
    let (mut old, mut new) = (vec![1], vec![2]);
    #[target_data(map(close, to = old), map(close, tofrom = new))]
    {
        add(&mut old, 10);
        add(&mut new, 10);
        mem::swap(&mut old, &mut new);
    }
    assert_eq!([old, new], [[12], by_memory([1], [11])]);
}

#[test]
#[offload]
fn buffers_swap_through_references_too() {
    fn run<'a>(old: &mut Vec<i32>, new: &mut Vec<i32>, mut left: &'a [i32], mut right: &'a [i32]) {
        #[target_data(map(close, to = old, left, right), map(close, tofrom = new))]
        {
            add(new, 10);
            mem::swap(old, new);
            (left, right) = (right, left);
        }
    }
    let (mut old, mut new) = (vec![1], vec![2]);
    run(&mut old, &mut new, &[3], &[4]);
    assert_eq!([old, new], [[12], [1]]);
}

struct Solver<'a> {
    title: String,
    weights: &'a [i32],
    old: Vec<i32>,
    new: Vec<i32>,
    levels: Vec<Box<[i32]>>,
}

#[offload]
impl Solver<'_> {
    fn step(&mut self) {
        add(&mut self.new, self.weights[0]);
        mem::swap(&mut self.old, &mut self.new);
        self.title.push('.');
    }

    fn run(&mut self, mut level: usize) {
        #[target_data(map(close, to = self.old, self.weights), map(close, from = self.new, self.levels[level][1..]))]
        {
            level += 1;
            self.step();
        }
        assert_eq!(level, 1);
    }
}

#[test]
fn field_paths_are_mapped_whatever_else_the_struct_holds() {
    let mut solver = Solver {
        title: String::new(),
        weights: &[10],
        old: vec![1],
        new: vec![2],
        levels: vec![Box::new([3, 4]); 2],
    };
    solver.run(0);
    assert_eq!([solver.old, solver.new], [by_memory([10], [12]), [1]]);
    assert_eq!(
        solver.levels.concat(),
        by_memory([3, 0, 3, 4], [3, 4, 3, 4])
    );
}

#[test]
#[offload]
fn encoded_data_larger_than_a_chunk_makes_the_round_trip() {
    let element = |n: u32| (n % 3 == 1, (n % 5 != 1).then_some(f64::from(n)));
    let expected: Vec<_> = (0..400_000).map(element).collect();
    let mut a = expected.clone();
    #[target_data(map(close, tofrom = a))]
    {
        a[1..].fill(element(0));
    }
    assert!(a == by_memory(expected, vec![element(0); 400_000]));
}

#[test]
#[offload]
fn a_reallocated_buffer_is_an_error_and_the_others_come_back() {
    let (mut a, mut b) = (vec![1], vec![2]);
    let place = format!("{}:{}:", file!(), line!() + 2);
    assert_refused(&[&place, "`a` was reallocated"], || {
        #[target_data(map(tofrom = a, b))]
        {
            add(&mut b, 10);
            a = vec![5, 6];
        }
    });
    assert_eq!((seen(&a), seen(&b)), (vec![5, 6], vec![12]));
}

#[test]
#[offload]
fn a_replaced_buffer_is_an_error_even_if_its_address_returns() {
    for swaps in [false, true] {
        let (mut u, mut steps) = (vec![1; 100], 0);
        assert_refused(&["`u` was reallocated"], || {
            #[target_data(map(tofrom = u))]
            {
                while steps < 2 {
                    let mut next = seen(&u);
                    match swaps {
                        true => mem::swap(&mut next, &mut u),
                        false => u = next,
                    }
                    steps += 1;
                }
            }
        });
        assert_eq!(steps, 0);
    }
}

#[test]
#[offload]
fn mapped_variables_can_be_assigned_and_exchanged() {
    let (mut a, mut b, mut scale) = (vec![1], vec![2], [1]);
    #[target_data(map(close, tofrom = a), map(close, to = b, scale))]
    {
        scale = [scale[0] + 1];
        add(&mut a, 10);
        (a, b) = (b, a);
        #[target_data(map(close, to = b))]
        {
            let spare = mem::take(&mut a);
            a = spare;
        }
    }
    assert_eq!([a[0], b[0], scale[0]], [2, 11, 2]);
}

#[test]
#[offload]
fn bad_use_names_the_variable_and_leaves_the_table_sound() {
    let (mut a, b) = (vec![1; 4], vec![2]);
    assert_refused(&["`a[2..5]`", "length 4"], || {
        #[target_data(map(to = b, a[2..=4]))]
        {}
    });
    assert_refused(&["`a[9..4]`", "length 4"], || target_update!(to = a[9..]));
    assert_refused_on_device(&["`b`", "`present`"], || target_update!(present, to = b));
    assert_refused_on_device(&["device 99"], || {
        target_update!(to = b, device(by_memory(99, 0)));
    });
    #[target_data(map(tofrom = a[..2]))]
    {
        assert_refused_on_device(&["`a[1..3]` extends `a[0..2]`"], || {
            #[target_data(map(to = a[1..3]))]
            {}
        });
        add(&mut a[..2], 10);
    }
    assert_eq!(a, [11, 11, 1, 1]);
}

#[test]
#[offload]
fn empty_slices_and_aliases_are_mapped_without_complaint() {
    let (mut none, a) = (Vec::new(), vec![1, 2]);
    let (same, tail) = (&a[..], &a[1..]);
    #[target_data(map(present, tofrom = none), map(to = tail, a, same, a[1..1]))]
    {
        add(&mut none, 1);
        none.push(3);
        assert_eq!(seen(tail), [2]);
    }
    assert_eq!(none, [3]);
}
