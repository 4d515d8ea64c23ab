//! `Option`s and `Result`s that end a chain, or an iterator in a region.

use rayon::prelude::*;

use super::numbers;

as_written! {
    for $region;

    fn an_error_need_not_be_plain_data(seen) {
        let a = numbers(3000);
        for limit in [490, 600] {
            seen.add(a.iter().try_for_each(#[$region] |&x| if x > limit { Err("too large") } else { Ok(()) }));
            seen.add(a.par_iter().map(#[$region] |&x| (x < limit).then_some(x / 2).ok_or("no")).collect::<Result<Vec<_>, _>>());
        }
        for words in [["1", "-2", "+3"], ["1", "x", ""]] {
            seen.add(words.iter().map(#[$region] |word| word.parse::<i8>()).collect::<Result<Vec<_>, _>>());
        }
    }

    fn the_host_makes_the_string_of_the_first_error(seen) {
        let (a, name) = (numbers(3000), String::from("a"));
        for limit in [490, 600] {
            seen.add(a.iter().enumerate().try_for_each(#[$region] |(i, &x)| {
                if x > limit {
                    return Err(format!("{name}[{i}] is {} too large", x - limit));
                }
                Ok(())
            }));
            seen.add(a.par_iter().map(#[$region] |&x| u16::try_from(limit - x).map_err(|error| error.to_string())).collect::<Result<Vec<_>, _>>().map_err(|text| text.len()));
            seen.add(a.iter().map(#[$region] |&x| if x < limit { Ok(x) } else { Err("no".into()) }).collect::<Result<Vec<_>, String>>());
            seen.add(a.iter().map(#[$region] |&x| (x < limit).then_some(x).ok_or_else(|| "no".to_owned()).or_else(|text| if x % 2 == 0 { Ok(0) } else { Err(text) })).collect::<Result<Vec<_>, _>>());
        }
    }

    fn a_total_ends_at_the_first_failure(seen) {
        let a = numbers(3000);
        for scale in [3, 5_000_000] {
            seen.add(a.par_iter().map(#[$region] |x| Some(x.checked_mul(scale)? % 1000)).sum::<Option<i32>>());
            seen.add(a[..2].iter().map(#[$region] |&x| x.checked_mul(scale).ok_or(x)).product::<Result<i32, _>>());
        }
        seen.add((0..9000).map(#[$region] |i| (a[i] < 490).then_some(1)).sum::<Option<i32>>());
    }

    fn device_code_tries_options_and_results(seen) {
        let a = numbers(90);
        let small = |x: i32| if x < 400 { Ok(x) } else { Err(x) };
        seen.add(a.chunks(3).map(#[$region] |part| {
            let each = || part.iter().map(|&x| small(x));
            (
                part.iter().try_fold(0, |all, &x| small(x).map(|x| all + x)),
                part.iter().try_for_each(|&x| small(x).map(|_| ())),
                each().sum::<Result<i32, _>>(),
                each().map(|own| own.ok()).product::<Option<i32>>(),
                each().collect::<Result<Vec<_>, _>>().map(|all| all[2]),
                each().map(|own| own.ok()).collect::<Option<Vec<_>>>().map(|all| all.len()),
            )
        }).collect::<Vec<_>>());
    }

    fn a_vector_is_drained_and_a_range_cloned(seen) {
        let (a, span) = (numbers(60), -100.0..200.0_f32);
        seen.add(a.chunks(6).map(#[$region] |part| {
            let mut all = part.to_vec();
            let middle: i32 = all.drain(1..=2).sum();
            all.drain(..1);
            let last = all.drain(2..).next_back();
            let (own, closed) = (span.clone(), (0.0..=9.0_f64).clone());
            (middle, last, all.len(), all[1], own.contains(&(all[0] as f32)), closed.contains(&9.0))
        }).collect::<Vec<_>>());
    }

    fn an_optional_copy_is_changed_in_place(seen) {
        let a = numbers(60);
        seen.add(a.chunks(6).map(#[$region] |part| {
            let mut own = part.to_owned();
            own.reserve(1);
            own.push(7);
            let mut chosen = (part[0] > 0).then_some(&mut own[..]);
            if let Some(items) = chosen.as_deref_mut() {
                items[6] += items[1];
            }
            (chosen.map(|items| items[6]), own[6])
        }).collect::<Vec<_>>());
    }
}
