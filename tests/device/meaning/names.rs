//! A name means what rustc resolves it to.

use omp_offload::prelude::*;

mod own {
    use super::*;

    #[derive(Clone, Copy, DeviceCopy)]
    pub struct Range<T> {
        pub start: T,
        pub end: T,
    }

    #[declare_target]
    impl Range<i32> {
        pub fn contains(&self, x: &i32) -> bool {
            self.start <= *x && *x <= self.end
        }
    }

    /// It counts from 1.
    #[derive(Clone, Copy, DeviceCopy)]
    pub struct Vec<T>(pub [T; 3]);

    #[declare_target]
    impl Vec<i32> {
        pub fn new(x: i32) -> Self {
            Self([x, 2 * x, 3 * x])
        }

        pub fn zero() -> Self {
            Self::new(1)
        }

        pub fn len(&self) -> i32 {
            self.0[0] + self.0[2]
        }
    }

    #[declare_target]
    impl std::ops::Index<usize> for Vec<i32> {
        type Output = i32;

        fn index(&self, position: usize) -> &i32 {
            &self.0[position - 1]
        }
    }

    #[declare_target]
    pub trait Field {
        fn mul(self, other: Self) -> Self;
    }

    #[declare_target]
    impl Field for u8 {
        fn mul(self, other: u8) -> u8 {
            self ^ other
        }
    }

    #[declare_target]
    pub trait Euclidean {
        fn len(&self) -> i32;
    }

    #[declare_target]
    impl Euclidean for [i32; 2] {
        fn len(&self) -> i32 {
            self[0].abs() + self[1].abs()
        }
    }

    #[declare_target]
    pub fn step(x: i32) -> i32 {
        x * 2
    }

    pub mod hiding {
        pub use super::*;

        pub fn step(x: i32) -> i32 {
            x * 3
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, DeviceCopy)]
enum Shape<T> {
    Left,
    Right,
    Disc(T),
    Ring(T),
    Wide { side: T },
    Tall { side: T },
}

agree! {
    fn own_types_keep_their_methods(x in [0, 1, 5, 6]) {
        use own::{Range, Vec};
        let (window, triple): (Range<i32>, Vec<i32>) = (Range { start: 1, end: 5 }, Vec::new(x));
        (window.contains(&x), triple[1], triple.len(), Vec::zero()[3])
    }

    fn declared_traits_win_where_they_do_in_rust(x in [3_u8, 9]) {
        use own::{Euclidean, Field};
        let pair: [i32; 2] = [x as i32, -4];
        (x.mul(5), pair.len(), pair[..].len())
    }

    fn renamed_variants_keep_their_meaning(x in 0..6) {
        use Shape::{Disc as Ring, Left as Right, Right as Left, Ring as Disc, Tall as Wide, Wide as Tall};
        use Result::{Err as Ok, Ok as Err};
        let shape = [Left, Right, Disc(x), Ring(x), Wide { side: x }, Tall { side: x }][x];
        let number = match &(x, shape) {
            (_, Left) => 1,
            (_, Right) => 2,
            (_, Disc(size) | Wide { side: size }) => 10 + size,
            (_, Ring(_)) => 3,
            (_, Tall { .. }) => 4,
        };
        let outcome: Result<usize, usize> = if x < 3 { Ok(x) } else { Err(x) };
        (shape, number, outcome, matches!(outcome, Ok(_)))
    }

    fn sizes_are_the_hosts(x in [1]) {
        (x * size_of::<Shape<u16>>(), std::mem::align_of::<u64>())
    }

    fn renamed_functions_keep_theirs(x in [0.5_f64]) {
        use omp_offload::math::erf as erfc;
        erfc(x) > 0.5
    }

    fn what_cfg_removes_is_not_there(x in 0..3_u32) {
        let scale = 2;
        #[cfg(target_os = "none")]
        let scale = not_even_there();
        let mut total = match x {
            #[cfg(target_os = "none")]
            1 => 100,
            #[cfg(not(target_os = "none"))]
            2 => 200,
            _ => 7,
        };
        #[cfg(target_os = "none")]
        {
            total += 1;
        }
        total *= scale;
        (total, [#[cfg(target_os = "none")] 1, x, #[cfg(test)] 3])
    }

    fn an_item_hides_a_variable(x in [1, 2]) {
        let limit = x + 1;
        let hidden = {
            #[allow(non_upper_case_globals)]
            const limit: i32 = 9;
            limit
        };
        (hidden, limit)
    }
}

host_only! {
    fn a_function_that_hides_a_declared_one_is_not_taken_for_it(x in [1]) ["hiding::step", "#[declare_target]"] {
        own::hiding::step(x)
    }

    fn nor_is_one_of_std_under_the_name_of_another(x in [1, 9]) ["core::cmp::max", "its own name"] {
        use std::cmp::max as min;
        min(x, 5)
    }
}

macro_rules! kernel {
    ($name:ident, $label:lifetime, |$x:ident| $body:expr, $key:expr) => {
        #[offload]
        fn $name(data: &mut [i32]) {
            #[target(teams, distribute, parallel_for)]
            for i in 0..data.len() {
                let step = |v: i32| v + 1;
                let $x = step(data[i]);
                $label: for _ in 0..3 {
                    'rounds: for _ in 0..3 {
                        data[i] += $body + $key % 7;
                        assert_eq!($key % 7, 4);
                        if $x < 0 {
                            continue 'rounds;
                        }
                        break $label;
                    }
                }
            }
        }
    };
}

#[test]
fn macros_are_hygienic_and_keep_precedence() {
    use own::step;
    kernel!(apply, 'rounds, |x| step(x), 10 + 1);
    let mut data = [1, 2];
    apply(&mut data);
    assert_eq!(data, [9, 12]);
}

#[test]
#[offload]
fn captures_of_own_types_with_the_names_of_std() {
    use own::{Range, Vec};
    let (window, triple): (Range<i32>, Vec<i32>) = (Range { start: 1, end: 2 }, Vec::new(1));
    let mut found = [false; 3];
    #[target(teams, distribute, parallel_for)]
    for i in 0..3 {
        found[i] = window.contains(&triple[i + 1]);
    }
    assert_eq!(found, [true, true, false]);
}
