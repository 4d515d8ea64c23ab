//! `return`, `break` and `?` leave a parallel loop where they leave the serial one.

use omp_offload::prelude::*;

use super::numbers;
use crate::data_support::{assert_refused, by_speed};

as_written! {
    for $region;

    fn return_gives_the_first_find(seen) {
        let a = numbers(3000);
        for wanted in [a[0], a[2222], 777] {
            let find = || {
                #[$region]
                for (i, &x) in a.iter().enumerate() {
                    if i % 2 == 1 {
                        continue;
                    }
                    if x == wanted {
                        return format!("{x} at {i}");
                    }
                }
                String::new()
            };
            seen.add(find());
        }
    }

    fn break_may_keep_what_it_has_found(seen) {
        let a = numbers(3000);
        for limit in [-600, 495, 600] {
            let mut found = None;
            #[$region]
            for i in 0..a.len() {
                let twice = a[i] * 2;
                if twice > limit * 2 {
                    found = Some((i, twice));
                    break;
                }
            }
            seen.add(found);
            seen.add('search: {
                #[$region]
                for r in 0..50 {
                    for c in 0..60 {
                        if a[r * 60 + c] < 0 {
                            break;
                        }
                        if a[r * 60 + c] > limit {
                            break 'search Some((r, c));
                        }
                    }
                }
                None
            });
        }
    }

    fn a_question_mark_gives_the_first_failure(seen) {
        let a = numbers(3000);
        for scale in [1, 5_000_000] {
            let check = || -> Result<(), Box<dyn std::error::Error>> {
                #[$region]
                for &x in &a {
                    let wide = i64::from(x) * scale;
                    i32::try_from(wide)?;
                }
                Ok(())
            };
            seen.add(check());
            let check = || {
                #[$region]
                for pair in a.chunks_exact(2) {
                    pair[0].checked_mul(scale as i32)?.checked_add(pair[1])?;
                }
                Some(())
            };
            seen.add(check());
        }
    }

    fn a_search_of_a_huge_range_ends(seen) {
        let bits = by_speed(20, 12);
        #[$region]
        for nonce in 1..u64::MAX {
            if nonce.wrapping_mul(0x9e37_79b9_7f4a_7c15).leading_zeros() >= bits {
                return seen.add(nonce);
            }
        }
    }

    fn an_iteration_after_the_exit_does_not_panic(seen) {
        let a = numbers(1000);
        #[$region]
        for i in 0..50_000 {
            if a[i] == a[990] && i > 900 {
                seen.add(i);
                break;
            }
        }
    }
}

#[test]
#[offload]
fn an_iteration_before_the_exit_panics() {
    let a = numbers(1000);
    assert_refused(&["the len is 1000 but the index is 1000"], || {
        #[target(teams, distribute, parallel_for)]
        for i in 0..5000 {
            if i == 3000 || a[i] > 500 {
                break;
            }
        }
    });
}

#[test]
fn a_collapsed_nest_is_left_at_its_first_find() {
    #[offload]
    fn place_of(wanted: usize) -> Option<(usize, usize)> {
        #[target(teams, distribute, parallel_for, collapse(2))]
        for row in 0..40 {
            for column in 0..50 {
                if row * column == wanted {
                    return Some((row, column));
                }
            }
        }
        None
    }
    assert_eq!([120, 53].map(place_of), [Some((3, 40)), None]);
}
