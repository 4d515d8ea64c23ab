//! Reductions among groups whose sizes leave each step of a collective ragged.

use super::*;
use crate::snapshots::teams::team_reduction;

fn wide_gpu(sub_group_size: Option<u32>) -> Target {
    tiny_gpu(sub_group_size).with(|it| it.max_group_size = 256)
}

#[test]
fn a_team_of_any_size_reduces() {
    let words =
        |bytes: &[u8]| Vec::from_iter(bytes.as_chunks().0.iter().copied().map(u32::from_le_bytes));
    let [a, out] = [0, 1].map(|at| words(&team_reduction().buffers[at]));
    let squares = a.chunks(100).map(|row| row.iter().sum::<u32>().pow(2));
    let wanted = squares.fold(out[0], u32::wrapping_add);
    for threads in [1, 3, 4, 16, 17, 40, 132] {
        for sub_group_size in [None, Some(4)] {
            let (mut case, target) = (team_reduction(), wide_gpu(sub_group_size));
            case.limits.thread_limit = Some(threads);
            let launch = case.plan(&target).unwrap();
            let (_, geometry) = launch.program.launches().next().unwrap();
            assert_eq!(geometry.group_size[0] as usize, threads);
            let (run, races) = run_launch(&case, launch, target, Treatment::Watched);
            assert!(races.is_empty(), "{races:?} with {threads} threads");
            assert_eq!(words(&run.buffers[1]), [wanted], "{threads} threads");
        }
    }
}

#[test]
fn large_groups_reduce_rows_columns_and_whole_loops() {
    let along = |[rows, columns]: [u64; 2], is_transposed: bool| {
        case(|| {
            let (a, y) = (input(U32, rows * columns), output(U32, rows));
            let (m, n) = (size(rows), size(columns));
            let at = |i: V, j: V| if is_transposed { j * m + i } else { i * n + j };
            shared(1, m, |i| y.set(i, total(U32, n, |j| a.at(at(i, j)))));
        })
    };
    let whole = case(|| {
        let (a, out) = (input(U64, 3000), output(U64, 2));
        let [sum, least] = [0, 1].map(|at| local(out.at(at)));
        range(
            Some(reducing(&[(sum, Add), (least, Min)])),
            0,
            size(3000),
            |i, _| {
                sum.set(sum.get() + a.at(i));
                least.set(least.get().apply(Min, a.at(i) + 1));
            },
        );
        out.set(0, sum.get());
        out.set(1, least.get());
    });
    for (case, schedule) in [
        (along([11, 300], false), "32 threads share"),
        (along([3, 700], true), "64 threads share"),
        (whole, "reduction"),
    ] {
        for sub_group_size in [None, Some(4), Some(32)] {
            agrees_on(&case, wide_gpu(sub_group_size), schedule);
        }
    }
}
