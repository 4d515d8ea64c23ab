//! A region's captures.

use super::*;

fn window(start: usize, end: usize, shift: isize) -> Option<Window> {
    let shift = shift.cast_unsigned();
    Some(Window { start, end, shift })
}

#[test]
fn each_kind_copies_in_and_back_by_its_rule() {
    let bench = Bench::new();
    for (map, seen, after) in [
        (TO, 2, [1, 2]),
        (FROM, 2, [9, 2]),
        (TOFROM, 2, [9, 2]),
        (ALLOC, 0, [1, 2]),
    ] {
        let mut a = [1, 2];
        let data = bench.region(whole(map, a.omp_view_mut())).unwrap();
        assert_eq!((data.window(0), data.is_resident(0)), (None, false));
        assert_eq!(bench.load::<i32>(&data, 1), seen, "{map:?}");
        bench.store(&data, 0, 9);
        data.finish().unwrap();
        assert_eq!(a, after, "{map:?}");
    }
}

#[test]
fn an_abandoned_region_copies_nothing_back() {
    let (bench, mut a) = (Bench::new(), [1, 2]);
    let data = bench.region(whole(TOFROM, a.omp_view_mut())).unwrap();
    bench.store(&data, 0, 9);
    drop(data);
    assert_eq!(a, [1, 2]);
}

#[test]
fn resident_data_moves_only_with_always() {
    let (bench, mut a) = (Bench::new(), [1, 2]);
    let _scope = bench.enter(whole(TO, a.omp_view()));
    a[1] = 5;
    let commands = bench.mock.state().commands;
    let data = bench.region(whole(TOFROM, a.omp_view_mut())).unwrap();
    data.finish().unwrap();
    assert_eq!(bench.mock.state().commands, commands);

    let always = Map {
        always_to: true,
        always_from: true,
        ..TOFROM
    };
    let data = bench.region(whole(always, a.omp_view_mut())).unwrap();
    bench.store(&data, 0, 9);
    data.finish().unwrap();
    assert_eq!(a, [9, 5]);
}

#[test]
fn a_window_keeps_the_indices_of_the_whole() {
    let (bench, a) = (Bench::new(), [0_u32, 1, 2, 3, 4, 5]);
    let section = bench.region(part(TO, a.omp_view(), 2..5)).unwrap();
    assert_eq!(
        (section.window(0), section.buffer(0).bytes()),
        (window(8, 20, -8), 12)
    );
    assert_eq!(bench.load::<u32>(&section, 4), 4);

    let _scope = bench.enter(part(TO, a.omp_view(), 1..5));
    let window_of = |view| bench.region(Item::implicit("a", view)).unwrap().window(0);
    assert_eq!(window_of(a[1..3].omp_view()), None);
    assert_eq!(window_of(a[2..4].omp_view()), window(0, 8, 4));
    assert_eq!(window_of(a.omp_view()), window(4, 20, -4));
    assert_eq!(window_of(a[3..].omp_view()), window(0, 8, 8));
}

#[test]
fn a_bad_section_or_an_extension_names_the_variable_and_the_line() {
    let (bench, a) = (Bench::new(), [0_u8; 8]);
    let outcome = |item| bench.region(item).map(drop);
    assert_says(
        outcome(part(TO, a.omp_view(), 2..9)),
        &["solver.rs:12", "`a[2..9]`", "length 8"],
    );
    assert_says(
        outcome(part(TO, a.omp_view(), Range { start: 5, end: 3 })),
        &["`a[5..3]`", "`start..end`"],
    );
    assert_says(outcome(part(TO, a[0].omp_view(), 0..1)), &["not a slice"]);
    assert_says(
        outcome(whole(PRESENT, a.omp_view())),
        &["solver.rs:12", "`a`", "`present`"],
    );
    let _low = bench.enter(part(TO, a.omp_view(), 0..2));
    assert_says(outcome(whole(TO, a.omp_view())), &["`a` extends `a[0..2]`"]);
    let _high = bench.enter(part(TO, a.omp_view(), 6..8));
    assert_says(
        outcome(Item::implicit("a", a.omp_view())),
        &["`a[0..2]`", "`a[6..8]`"],
    );
}

#[test]
fn an_empty_slice_is_never_looked_up() {
    let (bench, a) = (Bench::new(), [1, 2, 3]);
    let _scope = bench.enter(whole(TO, a.omp_view()));
    let data = bench.region(whole(PRESENT, a[1..1].omp_view())).unwrap();
    assert_eq!(
        (data.buffer(0).bytes(), data.window(0), data.is_resident(0)),
        (0, None, false)
    );
    assert!(resident_device(&a[1..1].omp_view()).is_none());
    assert!(resident_device(&a[1..2].omp_view()).is_some());
}

#[test]
fn readers_may_overlap_on_any_threads() {
    let (bench, a) = (Bench::new(), Vec::from_iter(0..64_u32));
    let read = |start: usize| {
        let views = [
            a[start..].omp_view(),
            a[..63].omp_view(),
            a[start..].omp_view(),
        ];
        let data = RegionData::map(bench.device, HERE, views.map(|view| whole(TO, view))).unwrap();
        assert!(std::ptr::eq(data.buffer(0), data.buffer(2)));
        assert_eq!(bench.load::<u32>(&data, 1), a[start + 1]);
    };
    std::thread::scope(|threads| {
        for start in 0..8 {
            threads.spawn(move || (0..100).for_each(|_| read(start)));
        }
    });
}

#[test]
fn an_array_its_rows_and_its_slices_share_one_mapping() {
    let (bench, mut a) = (Bench::new(), [[Some(1_u16); 3]; 2]);
    let scope = bench.enter(whole(TOFROM, a.omp_view()));
    bench.assign(a[1][1..].omp_view_mut(), 1, None::<u16>);
    bench.assign(a.as_flattened_mut().omp_view_mut(), 0, Some(7_u16));
    assert_eq!(a, [[Some(1); 3]; 2]);
    leave(scope, a.omp_view_mut()).unwrap();
    assert_eq!(a, [[Some(7), Some(1), Some(1)], [Some(1), Some(1), None]]);
}

#[test]
fn a_field_is_found_inside_an_encoded_record() {
    let (bench, mut a) = (Bench::new(), [(true, [1.0_f64, 2.0], 3_u8); 2]);
    let scope = bench.enter(whole(TOFROM, a.omp_view()));
    bench.assign(a[1].1.omp_view_mut(), 1, 9.0_f64);
    bench.assign(a[0].0.omp_view_mut(), 0, false);
    leave(scope, a.omp_view_mut()).unwrap();
    assert_eq!(a, [(false, [1.0, 2.0], 3), (true, [1.0, 9.0], 3)]);
}

#[test]
fn an_enums_payload_is_refused_rather_than_misread() {
    let (bench, a) = (Bench::new(), Some([1_u32, 2]));
    let _scope = bench.enter(whole(TO, a.omp_view()));
    let payload = Item::implicit("inner", a.as_ref().unwrap().omp_view());
    assert_says(
        bench.region(payload).map(drop),
        &["`inner`", "`a`", "layout"],
    );
}

#[test]
fn a_value_has_the_devices_bytes_where_it_is_resident() {
    let (bench, mut a) = (Bench::new(), (1_u8, 2_u64, 3_u16));
    let current = |a: &(u8, u64, u16)| {
        let (item, mut bytes) = (Item::implicit("a", a.omp_view()), [0; 24]);
        current_bytes(bench.device, HERE, &item, &mut bytes).unwrap();
        decode::<(u8, u64, u16)>(&bytes)
    };
    assert_eq!(current(&a), (1, 2, 3));
    let _scopes = [a.0.omp_view(), a.2.omp_view()].map(|view| bench.enter(whole(TO, view)));
    a = (7, 8, 9);
    assert_eq!(current(&a), (1, 8, 3));
    bench
        .construct
        .update(whole(FROM, a.omp_view_mut()))
        .unwrap();
    assert_eq!(a, (1, 8, 3));
}

#[test]
fn bytes_that_a_race_left_come_back_as_valid_values() {
    let (bench, mut a) = (Bench::new(), [(false, 'a')]);
    bench.assign(a.omp_view_mut(), 0, u64::MAX);
    assert_eq!(a, [(true, char::REPLACEMENT_CHARACTER)]);
}
