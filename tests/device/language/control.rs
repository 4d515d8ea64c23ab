//! Control flow.

use omp_offload::prelude::*;

use super::{pairs, rows};

#[declare_target]
fn first_factor(n: u32) -> Option<u32> {
    if n < 2 {
        return None;
    }
    for factor in 2..n {
        if n.is_multiple_of(factor) {
            return Some(factor);
        }
    }
    Some(n)
}

#[declare_target]
fn second_factor(n: u32) -> Option<(u32, f32)> {
    let first = first_factor(n)?;
    Some((first_factor(n / first)?, first as f32))
}

#[derive(Clone, Copy, Debug, DeviceCopy)]
enum Problem {
    Negative(i32),
    TooLarge,
}

#[declare_target]
fn digit(n: i32) -> Result<u8, Problem> {
    match n {
        ..0 => Err(Problem::Negative(n)),
        0..=9 => Ok(n as u8),
        _ => Err(Problem::TooLarge),
    }
}

#[declare_target]
fn two_digits(high: i32, low: i32) -> Result<u32, Problem> {
    Ok(u32::from(digit(high)?) * 10 + digit(low)? as u32)
}

const LUCKY: i32 = 7;

agree! {
    fn while_loops_diverge_freely(start in 1..200_u64) {
        let (mut n, mut steps) = (start, 0);
        while n != 1 {
            n = if n % 2 == 0 { n / 2 } else { 3 * n + 1 };
            steps += 1;
        }
        steps
    }

    fn labels_reach_outer_loops(n in 0..60) {
        let mut visited = 0;
        let found = 'search: loop {
            'rows: for a in 1.. {
                for b in 1..=a {
                    visited += 1;
                    if b > 6 {
                        continue 'rows;
                    }
                    if a * b == n {
                        break 'search (a, b);
                    }
                }
                if a > n {
                    break;
                }
            }
            if visited > 0 {
                break (0, 0);
            }
        };
        let kind = 'kind: {
            if n % 3 == 0 {
                break 'kind 3.5;
            }
            1.25
        };
        (found, visited, kind)
    }

    fn callees_return_early(n in 0..70) {
        (first_factor(n), second_factor(n))
    }

    fn question_mark_passes_errors_on((high, low) in pairs(&[-3, 0, 4, 9, 10])) {
        two_digits(high, low)
    }

    fn match_takes_guards_ranges_and_alternatives((a, b) in pairs(&[i32::MIN, -5, -1, 0, 1, 7, 12, 99, i32::MAX])) {
        let plain = match a {
            i32::MIN | i32::MAX => 0,
            LUCKY => 1,
            n @ -9..=-1 if n == b => n,
            -9..0 => 3,
            n if n > b => 4,
            _ => 5,
        };
        let paired = match (a, b) {
            (0, other) | (other, 0) => other,
            (wanted, _) | (_, wanted) if wanted == 12 => -wanted,
            (1.., 1..) => 100,
            (..=-1, _) if a < b => 200,
            _ => 300,
        };
        (plain, paired, matches!(a, 1 | 7 | 12 if b > 0))
    }

    fn let_forms_bind_and_diverge(row in rows()) {
        let mut total = 0;
        for value in row {
            let Some(factor) = first_factor(value.unsigned_abs()) else { continue };
            if let Some((second, _)) = second_factor(value.unsigned_abs()) {
                total += second * 100;
            } else if let Ok(small) = digit(value) && small > 2 && let Some(own) = first_factor(small.into()) {
                total += own * 10;
            } else {
                total += factor;
            }
        }
        let mut rest = row[0].unsigned_abs() * 12;
        while let Some(factor) = first_factor(rest) {
            rest /= factor;
            total += 1000;
        }
        total
    }

    fn logical_operators_stop_early((a, b) in pairs(&[0, 1, 5, 9])) {
        let table = [3, 1, 4, 1, 5];
        let mut calls = 0;
        let mut count = |answer: bool| {
            calls += 1;
            answer
        };
        let both = count(a > 0) && count(b > 0) || count(a == b);
        (both, a < table.len() && table[a] > 2, b == 0 || a / b > 1, calls, (a > 0) ^ (b > 0), !both & (a < b))
    }

    fn variables_shadow_and_start_late(n in -3..4) {
        let value = n * 2;
        let value = value as f32 / 4.0;
        let late;
        let (low, high);
        if n > 0 {
            late = [value, 1.0];
            (low, high) = (0, n);
        } else {
            let value = 9.0;
            late = [value; 2];
            (low, high) = (n, 0);
        }
        (value, late, low, high)
    }

    fn assignment_takes_values_apart(n in 0..20) {
        let (mut a, mut b) = (0_u64, 1);
        for _ in 0..n {
            (a, b) = (b, a + b);
        }
        let mut cells = [a, b, 7];
        [cells[2], cells[0], _] = cells;
        let pair = (a, b);
        (b, ..) = pair;
        (cells, a, b)
    }
}
