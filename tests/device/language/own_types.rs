//! Types that borrow or are not `Copy`, and users' impls of `std`'s traits.

use std::iter::Product;
use std::ops::{Index, Mul, Shl};

use omp_offload::prelude::*;

#[declare_target]
struct View<'a, T> {
    data: &'a [T],
    columns: usize,
}

#[declare_target]
impl<T> Index<(usize, usize)> for View<'_, T> {
    type Output = T;

    fn index(&self, (row, column): (usize, usize)) -> &T {
        &self.data[row * self.columns + column]
    }
}

#[declare_target]
struct Writer<'a>(&'a mut [i32], usize);

#[declare_target]
impl Writer<'_> {
    fn write(&mut self, value: i32) {
        self.0[self.1] = value;
        self.1 += 1;
    }
}

#[declare_target]
enum Token<'a> {
    Run(&'a [i32]),
    End,
    One { value: &'a i32 },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, DeviceCopy)]
struct Wide(i64);

#[declare_target]
impl Mul for Wide {
    type Output = Wide;

    fn mul(self, other: Wide) -> Wide {
        Wide(self.0 * other.0)
    }
}

#[declare_target]
impl Mul<Wide> for u64 {
    type Output = u64;

    fn mul(self, other: Wide) -> u64 {
        self.wrapping_mul(other.0 as u64)
    }
}

#[declare_target]
impl Shl<u8> for Wide {
    type Output = i64;

    fn shl(self, amount: u8) -> i64 {
        self.0 << amount.wrapping_add(250)
    }
}

#[declare_target]
impl<'a> Product<&'a Wide> for Wide {
    fn product<I>(factors: I) -> Self
    where
        I: Iterator<Item = &'a Wide>,
    {
        factors.copied().fold(Wide(-1), Mul::mul)
    }
}

agree! {
    fn a_struct_holds_references(row in super::rows()) {
        let view = View { data: &row, columns: 2 };
        let mut written = [0; 3];
        let mut writer = Writer(&mut written, 0);
        for line in (0..3).filter(|&line| view[(line, 0)] > 0) {
            writer.write(view[(line, 1)]);
        }
        (writer.1, written)
    }

    fn an_enum_holds_references(row in super::rows()) {
        let token = match row[0] % 3 {
            0 => Token::Run(&row[2..]),
            1 => Token::One { value: &row[1] },
            _ => Token::End,
        };
        match token {
            Token::Run(run) => run.iter().sum(),
            Token::One { value } => *value,
            Token::End => 99,
        }
    }

    fn a_users_operator_types_its_literal(x in -3..4) {
        (5_000_000_000 * Wide(x), Wide(x) << 9)
    }

    fn a_users_product_and_order_are_used(row in super::rows()) {
        let wide = row.map(i64::from).map(|x| Wide(x));
        (wide.iter().product::<Wide>(), std::cmp::max(wide[0], wide[1]), *(&row[0]).min(&row[1]))
    }
}

#[declare_target]
#[derive(Clone, Default)]
struct Moments<T> {
    count: u32,
    sums: [T; 2],
}

#[declare_target]
#[derive(Clone, Copy)]
struct Weights<'a>(&'a [i32], &'a [i32]);

#[declare_target]
struct Filter {
    weights: Weights<'static>,
    seen: Moments<i32>,
}

#[declare_target]
impl Default for Filter {
    fn default() -> Self {
        let (weights, seen) = (SMOOTH, Moments::default());
        Self { weights, seen }
    }
}

const SMOOTH: Weights = Weights(&[1, 2, 1], &[-1, 1]);

agree! {
    fn declared_types_have_clones_defaults_and_constants(row in super::rows()) {
        let (mut filter, weights) = (Filter::default(), SMOOTH.clone());
        let mut half = filter.seen.clone();
        for (at, value) in row.into_iter().enumerate() {
            filter.seen.count += 1;
            filter.seen.sums[at % 2] += value * filter.weights.0[at % 3] * weights.1[at % 2];
            if at == 3 {
                half = filter.seen.clone();
            }
        }
        let rest = Moments::<i32> { count: 9, ..Default::default() };
        (filter.seen.sums, half.sums, half.count + rest.count, rest.sums[0] == row[0])
    }
}
