//! Every way out of a `#[target_data]` block copies its data back and unmaps it.

use std::error::Error;
use std::fmt::Display;

use omp_offload::prelude::*;

use crate::data_support::*;

/// A mapping that was left behind would hide the host's write.
#[track_caller]
fn assert_left_with(a: &mut [i32], expected: i32) {
    assert_eq!(a, [expected]);
    a[0] = -7;
    assert_eq!(seen(a), [-7]);
}

#[test]
#[offload]
fn the_block_yields_its_value() {
    let (mut a, name) = ([1], String::from("moved in"));
    let (value, borrowed) = #[target_data(map(tofrom = a))]
    {
        add(&mut a, 1);
        (name + " and out", &"text"[1..])
    };
    assert_eq!((value.as_str(), borrowed), ("moved in and out", "ext"));
    assert_left_with(&mut a, 2);
}

#[offload]
fn parse_after_adding(a: &mut [i32], text: &str) -> Result<Box<dyn Display>, Box<dyn Error>> {
    let number = #[target_data(map(tofrom = a))]
    {
        add(a, 1);
        if text.is_empty() {
            return Ok(Box::new("empty"));
        }
        assert_ne!(text.parse::<u8>()?, 0);
        text.len()
    };
    Ok(Box::new(number.pow(2)))
}

#[test]
fn return_and_question_mark_leave_properly() {
    for (text, expected) in [("", Some("empty")), ("12", Some("4")), ("x", None)] {
        let mut a = [1];
        let outcome = parse_after_adding(&mut a, text)
            .ok()
            .map(|value| value.to_string());
        assert_eq!(outcome.as_deref(), expected);
        assert_left_with(&mut a, 2);
    }
}

macro_rules! bail {
    ($message:expr) => {
        return Err($message.into())
    };
}

#[test]
#[offload]
fn closures_options_and_bail_leave_properly() {
    let mut a = [1];
    let mut first = |list: &[u8]| {
        #[target_data(map(tofrom = a))]
        {
            add(&mut a, 1);
            Some(*list.first()?)
        }
    };
    assert_eq!((first(&[]), first(&[5])), (None, Some(5)));
    let mut fail = || -> Result<(), String> {
        #[target_data(map(tofrom = a))]
        {
            add(&mut a, 1);
            bail!("diverged");
        }
    };
    assert_eq!(fail(), Err("diverged".into()));
    assert_left_with(&mut a, 4);
}

#[derive(Debug, PartialEq)]
struct Solution {
    u: Vec<i32>,
    history: Vec<i32>,
    steps: i32,
}

#[offload]
fn solve(mut u: Vec<i32>, limit: i32) -> Result<Solution, (Vec<i32>, Vec<i32>)> {
    let mut history = Vec::new();
    #[target_data(map(tofrom = u))]
    {
        for step in 0..limit {
            add(&mut u, 1);
            history.push(step);
            if step == 1 {
                return Ok(Solution {
                    u,
                    history,
                    steps: step + 1,
                });
            }
        }
    }
    Err((u, history))
}

#[test]
fn a_return_can_move_the_mapped_buffer_and_other_variables() {
    let solution = Solution {
        u: vec![7],
        history: vec![0, 1],
        steps: 2,
    };
    assert_eq!(solve(vec![5], 9), Ok(solution));
    assert_eq!(solve(vec![5], 1), Err((vec![6], vec![0])));
}

#[test]
#[offload]
fn break_and_continue_leave_properly() {
    let (mut a, mut finished) = ([0], 0);
    let last = 'outer: loop {
        for round in 0.. {
            #[target_data(map(tofrom = a))]
            {
                for step in 1.. {
                    if step == 2 {
                        break;
                    }
                    add(&mut a, step);
                }
                match (seen(&a)[0] < 4, round) {
                    (true, 0) => continue,
                    (true, 2) => break,
                    (false, 2) => break 'outer round * 10,
                    _ => {}
                }
            }
            finished += 1;
        }
    };
    assert_eq!((last, finished), (20, 3));
    assert_left_with(&mut a, 6);
}

#[offload]
fn leave_two_blocks(a: &mut [i32], b: &mut [i32], way: Option<u8>) -> Option<String> {
    'blocks: {
        #[target_data(map(tofrom = a))]
        {
            #[target_data(map(tofrom = b))]
            {
                add(a, 1);
                add(b, 2);
                match way? {
                    0 => return Some("return".to_owned()),
                    1 => break 'blocks,
                    _ => {}
                }
            }
        }
        return Some("end".to_owned());
    }
    Some("break".to_owned())
}

#[test]
fn a_jump_leaves_nested_blocks() {
    for (way, expected) in [
        (None, None),
        (Some(0), Some("return")),
        (Some(1), Some("break")),
        (Some(2), Some("end")),
    ] {
        let (mut a, mut b) = ([0], [0]);
        assert_eq!(leave_two_blocks(&mut a, &mut b, way).as_deref(), expected);
        assert_left_with(&mut a, 1);
        assert_left_with(&mut b, 2);
    }
}

#[test]
#[offload]
fn a_panic_leaves_properly() {
    let mut a = [1];
    assert_refused(&["halfway"], || {
        #[target_data(map(tofrom = a))]
        {
            add(&mut a, 1);
            panic!("halfway");
        }
    });
    assert_left_with(&mut a, 2);
}

#[offload]
fn counted(a: &mut [i32]) -> impl Iterator<Item = i32> + use<> {
    #[target_data(map(tofrom = a))]
    {
        add(a, 1);
        if a.len() == 1 {
            return 0..seen(a)[0];
        }
    }
    0..0
}

#[test]
fn a_function_may_return_an_opaque_type() {
    assert_eq!(counted(&mut [2]).count(), 3);
}
