//! Maps whose loads wait for checks that are not proved.

use omp_compiler::ir::CompareOp::Ne;

use super::*;

/// Its data are below 100, so it has no fault with 100 `rows`.
fn gathered_rows(rows: u64, width: u64) -> Case {
    case(|| {
        let (chosen, table) = (input(U32, 301), input(F32, rows * width));
        let (out, width) = (output(F32, 301 * width), size(width));
        shared(1, size(301), |i| {
            each(width, |j| {
                out.set(i * width + j, table.at(chosen.at(i).to(U64) * width + j))
            })
        });
    })
}

#[test]
fn rows_are_gathered_as_vectors_and_keep_their_first_fault() {
    for (rows, width) in [(100, 256), (100, 60), (100, 44), (97, 256), (50, 60)] {
        agrees_on(&gathered_rows(rows, width), tiny_gpu(Some(8)), "map");
    }
}

#[test]
fn a_thread_gathers_several_vectors_of_a_short_row() {
    for rows in [100, 97] {
        agrees_on(&gathered_rows(rows, 128), tiny_gpu(Some(8)), "a thread 1×8");
    }
}

#[test]
fn a_check_that_needs_another_stays_in_its_place() {
    for [first, second, refused] in [
        [100, 100, 200],
        [99, 100, 200],
        [100, 98, 200],
        [100, 100, 7],
    ] {
        agrees("map", || {
            let (places, links, table) = (input(U32, 9001), input(U32, first), input(U32, second));
            let out = output(U32, 9001);
            shared(1, size(9001), |i| {
                let (place, refused) = (places.at(i), refused as i32);
                check((place - refused).is(Ne, 0), "{} at {}", &[place, i]);
                let share = number(U32, 1000) / (place - refused);
                out.set(i, table.at(links.at(place)) + share);
            });
        });
    }
}
