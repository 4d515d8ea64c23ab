//! The user's own `macro_rules!` in device code. Each result is that of rustc's own expansion.

use omp_offload::prelude::*;

#[declare_target]
macro_rules! at {
    ($row:expr, $column:expr, $width:expr) => {
        $row * $width + $column
    };
}

#[declare_target]
macro_rules! exchange {
    ($a:expr, $b:expr) => {
        let t = $a;
        $a = $b;
        $b = t;
    };
}

#[declare_target]
macro_rules! largest {
    ($only:expr $(,)?) => { $only };
    ($first:expr, $($rest:expr),+ $(,)?) => {{
        let (t, other) = ($first, largest!($($rest),+));
        if t > other { t } else { other }
    }};
}

#[declare_target]
macro_rules! rounds {
    ($state:ident: $($by:literal => [$($at:tt)*]);*) => {
        $($($state[$at] = $state[$at].rotate_left($by) ^ $state[($at + 1) % 3];)*)*
    };
}

#[declare_target]
macro_rules! scaled {
    ($x:expr) => {
        scale($x) + $crate::ordinary::marking::macros::OFFSET
    };
}

#[declare_target]
macro_rules! repeat {
    ($counter:ident in $count:expr, $body:block) => {
        'outer: for i in 0..$count {
            let $counter = i * 2;
            if i == 5 {
                break 'outer;
            }
            $body
        }
    };
}

#[declare_target]
macro_rules! apply {
    (neg $x:expr) => { -$x };
    ($x:tt $op:tt $y:tt as $ty:ty) => { ($x $op $y) as $ty };
}

#[derive(Clone, Copy, Debug, DeviceCopy)]
struct Pair {
    t: i32,
    other: i32,
}

#[declare_target]
macro_rules! flipped {
    ($pair:expr) => {{
        let Pair { t, other } = $pair;
        assert!(t != largest!(other, 1000), "{} is too large", t);
        let (t, other) = (other, t);
        Pair { t, other }
    }};
}

pub const OFFSET: i32 = 100;

#[declare_target]
fn scale(x: i32) -> i32 {
    x * 3
}

mod elsewhere {
    #[omp_offload::declare_target]
    macro_rules! cell {
        ($grid:expr, $i:expr) => {
            $grid[$i % 2][$i / 2 % 2]
        };
    }

    pub(super) use cell;
}

#[declare_target]
fn stirred(seed: u32) -> [u32; 3] {
    let mut state = [seed, 1, !seed];
    rounds!(state: 7 => [0 1]; 13 => [2 0 1]);
    state
}

agree! {
    fn arguments_keep_their_precedence(x in -9..9_i32) {
        (at!(x + 1, x - 2, x + 3), 2 * at!(x, 1, 4), apply!(neg x + 1), apply!(x << 2 as i64), stirred(x as u32))
    }

    fn variables_and_labels_keep_apart(x in -9..9_i32) {
        let (mut t, mut other, scale, mut sum) = (x, 4, 11, 0);
        exchange!(t, other);
        'outer: for i in 0..3 {
            repeat!(step in 9, {
                if step > x {
                    continue 'outer;
                }
                sum += i + step;
            });
            sum += 1000;
        }
        (t, other, largest!(t, other * 2, -3,), scaled!(scale), sum, flipped!(Pair { t, other: 7 }))
    }

    fn a_macro_of_another_module_names_a_place(i in 0..8_usize) {
        let mut grid = [[1, 2], [3, 4]];
        elsewhere::cell!(grid, i) += 10;
        assert!(at!(i, 0, 1) < 8);
        grid
    }
}

#[test]
#[offload]
fn a_macro_in_the_function_sees_its_variables() {
    let (width, height) = (9, 7);
    let input = Vec::from_iter(0..width * height);
    let mut output = vec![0; width * height];
    macro_rules! pixel {
        ($row:expr, $column:expr) => {
            input[at!($row, $column, width)]
        };
    }
    let near = |row: usize, column: usize| pixel!(row, column.saturating_sub(1));
    #[target(teams, distribute, parallel_for)]
    for row in 0..height {
        for column in 0..width {
            output[at!(row, column, width)] = pixel!(height - 1 - row, column) + near(row, column);
        }
    }
    let expected = (0..width * height)
        .map(|i| pixel!(height - 1 - i / width, i % width) + near(i / width, i % width));
    assert_eq!(output, Vec::from_iter(expected));
}

#[derive(Clone, Copy, Debug, DeviceCopy, PartialEq)]
struct Metres(i32);

#[declare_target]
macro_rules! operators {
    ($ty:ty: $($name:ident $method:ident $sign:tt),*) => {
        $(impl std::ops::$name for $ty {
            type Output = Self;

            fn $method(self, other: Self) -> Self {
                Self(self.0 $sign other.0).clamped()
            }
        })*

        /// Its attributes may come first.
        impl $ty {
            fn clamped(self) -> Self {
                Self(self.0.min(20))
            }
        }

        impl std::fmt::Display for $ty {
            fn fmt(&self, text: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                write!(text, "{} m", self.0)
            }
        }
    };
}

operators!(Metres: Add add +, Mul mul *);

agree! {
    fn a_macro_declares_the_impls_that_it_writes(x in 0..8) {
        (Metres(x) * Metres(x) + Metres(-3), Metres(x * 5).clamped())
    }
}

#[offload]
mod in_a_module {
    use std::ops::Sub;

    #[derive(Clone, Copy, Debug, PartialEq)]
    struct Seconds(i32);

    #[derive(Debug, PartialEq)]
    struct Names(std::collections::BTreeSet<String>);

    fn difference(left: i32, right: i32) -> i32 {
        (left - right).abs()
    }

    macro_rules! subtraction {
        ($($ty:ident, |$left:ident, $right:ident| $value:expr;)*) => {$(
            impl Sub for $ty {
                type Output = $ty;

                fn sub(self, $ty($right): $ty) -> $ty {
                    let $ty($left) = self;
                    $ty($value)
                }
            }
        )*};
    }

    subtraction! {
        Seconds, |left, right| difference(left, right);
        Names, |left, right| &left - &right;
    }

    #[test]
    fn a_region_uses_an_impl_that_a_macro_writes() {
        let mut times = Vec::from_iter((0..9).map(Seconds));
        #[target(teams, distribute, parallel_for)]
        for time in &mut times {
            *time = *time - Seconds(4);
        }
        assert_eq!(times, [4, 3, 2, 1, 0, 1, 2, 3, 4].map(Seconds));
    }

    #[test]
    fn the_host_keeps_the_others() {
        let names = || Names(["a".to_owned()].into());
        assert_eq!(names() - names(), Names([].into()));
    }
}
