//! Data directives under failure, aliasing and threads.

use super::*;
use crate::mapping::Mapped;

#[test]
fn a_refused_directive_changes_no_count() {
    let (bench, a, b, c) = (Bench::new(), [1; 4], [2; 64], [3; 32]);
    let scopes =
        [part(TO, a.omp_view(), 0..2), whole(TO, b.omp_view())].map(|item| bench.enter(item));
    let items = [a.omp_view(), b.omp_view(), c.omp_view()].map(|view| whole(TO, view));
    assert_says(bench.construct.enter(&items).map(drop), &["extends"]);
    assert_says(bench.construct.exit(&items).map(drop), &["extends"]);
    assert!(bench.region(whole(PRESENT, b.omp_view())).is_ok());
    drop(scopes);
    assert!(bench.is_empty());
}

#[test]
fn a_failure_at_any_copy_leaves_the_table_and_the_host_sound() {
    for grace in 0..4 {
        let (bench, mut a, mut b) = (Bench::new(), [1, 2], [Some(3), None]);
        bench.mock.state().grace = grace;
        bench.mock.state().failure = Some(Error::new("device lost"));
        let scope = bench
            .construct
            .enter(&[whole(TOFROM, a.omp_view()), whole(TOFROM, b.omp_view())]);
        let outcome = scope.and_then(|scope| {
            let mut exit = scope.exit();
            exit.offer("a", a.omp_view_mut());
            exit.offer("b", b.omp_view_mut());
            exit.finish()
        });
        assert_says(outcome, &["solver.rs:12", "cannot copy `a`", "device lost"]);
        assert!(bench.is_empty());
        assert_eq!((a, b), ([1, 2], [Some(3), None]));
    }
}

#[test]
fn running_out_of_memory_names_the_variable() {
    let (bench, small, huge) = (Bench::new(), [1], vec![0_u8; 2 << 20]);
    let items = [whole(TO, small.omp_view()), whole(TO, huge.omp_view())];
    assert_says(
        bench.construct.enter(&items).map(drop),
        &["cannot map `a`", "2097152 bytes"],
    );
    assert!(bench.is_empty());
}

#[test]
fn items_of_one_directive_share_one_count() {
    let (bench, mut a) = (Bench::new(), [1, 2, 3]);
    let items = [part(TO, a.omp_view(), 1..2), whole(FROM, a.omp_view())];
    let scope = bench.construct.enter(&items).unwrap();
    leave(scope, a.omp_view_mut()).unwrap();
    assert_eq!(a, [0, 2, 0]);
    assert!(bench.is_empty());
}

#[test]
fn memory_that_is_gone_is_never_written() {
    let (bench, mut a) = (Bench::new(), vec![1, 2, 3]);
    let scope = bench.enter(whole(FROM, a.omp_view()));
    a.truncate(2);
    assert_says(
        leave(scope, a.omp_view_mut()),
        &["solver.rs:12", "`a` was reallocated"],
    );
    assert_eq!(a, [1, 2]);

    let scope = bench.enter(whole(FROM, a.omp_view()));
    assert_says(
        leave(scope, a.omp_view()),
        &["not borrowed mutably", "`tofrom`"],
    );
    assert_eq!(a, [1, 2]);
    assert!(bench.is_empty());
}

#[test]
fn an_address_reused_for_another_type_is_refused() {
    let (bench, mut a) = (Bench::new(), Ok::<[u8; 4], [bool; 4]>([7; 4]));
    let scope = bench.enter(whole(TOFROM, a.as_ref().unwrap().omp_view()));
    a = Err([false; 4]);
    let flags = a.as_mut().unwrap_err();
    assert_says(
        bench.region(whole(TOFROM, flags.omp_view_mut())).map(drop),
        &["layout"],
    );
    assert_says(leave(scope, flags.omp_view_mut()), &["replaced"]);
    assert_eq!(a, Err([false; 4]));
}

#[test]
fn a_mapped_buffer_leaves_every_device_with_its_owner() {
    let benches = [Bench::new(), Bench::new()];
    let releases: [fn(Mapped<i32>); 3] = [drop, |a| drop(a.into_vec()), |a| drop(a.into_iter())];
    for release in releases {
        let a = Mapped::from(vec![1, 2, 3]);
        for bench in &benches {
            for section in [0..1, 0..1, 2..3] {
                bench.enter(part(TO, a.omp_view(), section)).keep();
            }
            assert!(!bench.is_empty());
        }
        release(a);
        assert!(benches.iter().all(Bench::is_empty));
    }
}

#[test]
fn threads_that_share_data_wait_for_its_bytes() {
    let (bench, a, b) = (Bench::new(), vec![Some(7_u32); 512], vec![Some(7_u32); 512]);
    let run = |first: &[Option<u32>], second: &[Option<u32>]| {
        let items = [whole(TO, first.omp_view()), whole(TO, second.omp_view())];
        let scope = bench.construct.enter(&items).unwrap();
        assert_eq!(bench.fetch::<Option<u32>>(first.omp_view(), 511), Some(7));
        drop(scope);
        assert_eq!(bench.fetch::<Option<u32>>(second.omp_view(), 511), Some(7));
    };
    std::thread::scope(|threads| {
        for (first, second) in [(&a, &b), (&b, &a)].repeat(16) {
            threads.spawn(move || (0..50).for_each(|_| run(first, second)));
        }
    });
    assert!(bench.is_empty());
}
