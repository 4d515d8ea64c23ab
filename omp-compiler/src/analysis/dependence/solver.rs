//! Decides whether a few linear constraints have a solution in integers.
//!
//! This is Pugh's Omega test, with bisection as its last resort: Euclid's algorithm removes the equation, and
//! Fourier–Motzkin elimination the inequalities, rounding each to whole numbers on the way. That
//! rounding is what splits `i * n + j` back into a row and a column.

use crate::analysis::linear::gcd;

/// Systems that grow past this are given up.
const MAX_ROWS: usize = 256;
const MAX_SPLITS: u32 = 64;

/// A coefficient for each unknown, and then the constant.
pub type Row = Vec<i128>;

/// Whether `equation = 0` can hold while no inequality is negative, or `None` if that is too hard.
pub fn is_solvable(equation: Row, inequalities: Vec<Row>) -> Option<bool> {
    search(equation.clone(), inequalities.clone(), &mut { MAX_SPLITS })
        .or_else(|| split_digits(&equation, inequalities))
}

/// Writes the equation as `base * high + low = 0`. If `low` is always nearer zero than `base`, both are
/// zero. That tells a row from a column where, as in `i * n + j = j * n + i`, elimination mixes them.
fn split_digits(equation: &Row, mut rows: Vec<Row>) -> Option<bool> {
    let unknowns = equation.len() - 1;
    let mut bases = Vec::from_iter(equation[..unknowns].iter().map(|factor| factor.abs()));
    bases.retain(|base| *base > 2);
    bases.sort_unstable();
    bases.dedup();
    let negated = |row: &Row| Row::from_iter(row.iter().map(|entry| -entry));
    let (high, low) = bases.into_iter().find_map(|base| {
        let nearest = |entry: &i128| Some(entry.checked_add(base / 2)?.div_euclid(base));
        let high: Row = equation.iter().map(nearest).collect::<Option<_>>()?;
        let low = Row::from_iter(
            equation
                .iter()
                .zip(&high)
                .map(|(all, high)| all - high * base),
        );
        let stays_near = [low.clone(), negated(&low)].into_iter().all(|mut far| {
            far[unknowns] -= base;
            eliminate([&rows[..], &[far]].concat(), Shadow::Real) == Some(Answer::No)
        });
        stays_near.then_some((high, low))
    })?;
    rows.extend([negated(&low), low]);
    is_solvable(high, rows)
}

/// Where elimination leaves doubt, tries each half of the unknown with the fewest values.
fn search(mut equation: Row, mut rows: Vec<Row>, splits: &mut u32) -> Option<bool> {
    if let Some(answer) = decide(equation.clone(), rows.clone()) {
        return Some(answer);
    }
    *splits = splits.checked_sub(1)?;
    let unknowns = equation.len() - 1;
    let ranges = (0..unknowns).filter_map(|at| Some((at, range(&rows, at)?)));
    let (at, (low, high)) = ranges.min_by_key(|(_, (low, high))| high.saturating_sub(*low))?;
    if low >= high {
        for row in rows.iter_mut().chain([&mut equation]) {
            let fixed = std::mem::take(&mut row[at]).checked_mul(low)?;
            row[unknowns] = row[unknowns].checked_add(fixed)?;
        }
        return search(equation, rows, splits);
    }
    let middle = low + (high - low) / 2;
    let mut answer = Some(false);
    for (factor, constant) in [(-1, middle), (1, -middle - 1)] {
        let mut half = vec![0; unknowns + 1];
        (half[at], half[unknowns]) = (factor, constant);
        match search(equation.clone(), [&rows[..], &[half]].concat(), splits) {
            Some(true) => return Some(true),
            Some(false) => {}
            None => answer = None,
        }
    }
    answer
}

/// The bounds that rows with no other unknown put on this one.
fn range(rows: &[Row], at: usize) -> Option<(i128, i128)> {
    let constants = |factor: i128| {
        rows.iter().filter_map(move |row| {
            let (constant, factors) = row.split_last()?;
            let is_alone = factors.iter().filter(|other| **other != 0).count() == 1;
            (is_alone && factors[at] == factor).then_some(*constant)
        })
    };
    Some((constants(1).min()?.checked_neg()?, constants(-1).min()?))
}

fn decide(equation: Row, mut inequalities: Vec<Row>) -> Option<bool> {
    if !remove_equation(equation, &mut inequalities)? {
        return Some(false);
    }
    match eliminate(inequalities.clone(), Shadow::Real)? {
        Answer::No => Some(false),
        Answer::Exactly => Some(true),
        Answer::Roughly => (eliminate(inequalities, Shadow::Dark)? != Answer::No).then_some(true),
    }
}

/// Rewrites `rows` over the equation's solutions, and says whether it has any.
fn remove_equation(mut equation: Row, rows: &mut [Row]) -> Option<bool> {
    let unknowns = equation.len() - 1;
    loop {
        let used = (0..unknowns).filter(|at| equation[*at] != 0);
        let Some(pivot) = used.clone().min_by_key(|at| equation[*at].unsigned_abs()) else {
            return Some(equation[unknowns] == 0);
        };
        let is_last = used.count() == 1;
        // The pivot's unknown absorbs as much of every other column as divides by it.
        let divisor = equation[pivot];
        let quotients: Row = equation.iter().map(|entry| entry / divisor).collect();
        for row in rows.iter_mut().chain([&mut equation]) {
            let factor = row[pivot];
            for at in (0..=unknowns).filter(|at| *at != pivot) {
                row[at] = row[at].checked_sub(quotients[at].checked_mul(factor)?)?;
            }
        }
        if is_last {
            rows.iter_mut().for_each(|row| row[pivot] = 0);
            return Some(equation[unknowns] == 0);
        }
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Shadow {
    /// Keeps every solution, and may add some.
    Real,
    /// Adds no solution, and may lose some.
    Dark,
}

#[derive(PartialEq)]
enum Answer {
    No,
    Exactly,
    Roughly,
}

fn eliminate(mut rows: Vec<Row>, shadow: Shadow) -> Option<Answer> {
    let mut answer = Answer::Exactly;
    loop {
        if !tighten(&mut rows) {
            return Some(Answer::No);
        }
        let unknowns = rows.first().map_or(0, |row| row.len() - 1);
        let costs = (0..unknowns).filter_map(|at| Some((cost(&rows, at)?, at)));
        let Some(((is_inexact, new_rows), at)) = costs.min() else {
            return Some(answer);
        };
        if rows.len() + new_rows > MAX_ROWS {
            return None;
        }
        if is_inexact {
            answer = Answer::Roughly;
        }
        let bounds: Vec<Row> = rows.extract_if(.., |row| row[at] != 0).collect();
        for lower in bounds.iter().filter(|row| row[at] > 0) {
            for upper in bounds.iter().filter(|row| row[at] < 0) {
                rows.push(combine(lower, upper, at, shadow)?);
            }
        }
    }
}

/// Whether removing the unknown loses precision, and how many rows it makes. `None` if it is unused.
fn cost(rows: &[Row], at: usize) -> Option<(bool, usize)> {
    let count = |test: fn(i128) -> bool| rows.iter().filter(|row| test(row[at])).count();
    let (lower, upper) = (count(|factor| factor > 0), count(|factor| factor < 0));
    let is_inexact = count(|factor| factor > 1) > 0 && count(|factor| factor < -1) > 0;
    (lower + upper > 0).then_some((is_inexact, lower * upper))
}

fn combine(lower: &Row, upper: &Row, at: usize, shadow: Shadow) -> Option<Row> {
    let (a, b) = (lower[at], upper[at].checked_neg()?);
    let sum = |(x, y): (&i128, &i128)| x.checked_mul(b)?.checked_add(y.checked_mul(a)?);
    let mut row: Row = lower.iter().zip(upper).map(sum).collect::<Option<_>>()?;
    if shadow == Shadow::Dark {
        let constant = row.last_mut()?;
        *constant = constant.checked_sub((a - 1).checked_mul(b - 1)?)?;
    }
    Some(row)
}

/// Rounds the rows and drops the redundant ones. Says whether they can still hold.
fn tighten(rows: &mut Vec<Row>) -> bool {
    let mut can_hold = true;
    rows.retain_mut(|row| {
        let (constant, factors) = row.split_last_mut().expect("a row has a constant");
        let common = factors.iter().fold(0, |all, factor| gcd(all, *factor));
        if common > 1 {
            factors.iter_mut().for_each(|factor| *factor /= common);
            *constant = constant.div_euclid(common);
        }
        can_hold &= common != 0 || *constant >= 0;
        common != 0
    });
    rows.sort_unstable();
    rows.dedup_by(|looser, kept| looser[..looser.len() - 1] == kept[..kept.len() - 1]);
    can_hold
}
