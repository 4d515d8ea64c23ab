//! Random regions, data directives and host uses of three buffers, in a function and in those it calls.
//!
//! In a template, `$x` and `$z` are buffers that may be written, `$y` is a third or `$z` again, and
//! `$all` is every buffer. Each `$at` is an index, each `$part` a range, and each `$small` a number.

use fastrand::Rng;

use crate::{Case, pick};

/// The bodies of parallel loops. `keys` has repeated indices, and `order` is a permutation.
const LOOPS: &[&str] = &[
    "$x[i] = ($x[i] * 3 + $y[i]) % 1009;",
    "$x[i] = ($y[n - 1 - i] + $small) % 1009;",
    "$x[i] = ($x[i] + $y[keys[i]]) % 1009;",
    "if $y[i] % 3 == 0 { $x[i] = $small; }",
    "$x[keys[i]] += $y[i] & 3;",
    "$x[keys[i]] += 1; $x[keys[n - 1 - i]] += $y[i] & 1;",
    "$x[keys[i]] ^= $y[i];",
    "$x[keys[i]] = $x[keys[i]].max($y[i]);",
    "if $y[i] < $x[keys[i]] { $x[keys[i]] = $y[i]; }",
    "$x[keys[i]] = $x[keys[i]].saturating_add($small);",
    "$x[keys[i]] = ($x[keys[i]] + $small).min(900);",
    "$x[keys[i]] = $small;",
    "if $y[i] % 2 == 0 && $x[keys[i]] > 500 { $x[keys[i]] = $small; }",
    "if $x[i] < 300 && $x[keys[i]] > 700 { $x[keys[i]] = 500; }",
    "$x[order[i]] = $y[i];",
    "$x[order[i]] = ($x[order[i]] * 5 + $y[i]) % 1009;",
];
const CLAUSES: &[&str] = &[
    "",
    "",
    "",
    "nowait",
    "if(*seen % 2 == 0)",
    "map(tofrom = $x)",
    "map(always, tofrom = $x), map(always, to = $y)",
];
const REGIONS: &[&str] = &[
    "bump(&mut $x[..], $small);",
    "bump(&mut $x[$part], $small);",
    "for piece in $x.chunks_mut(n / 2) { bump(piece, $small); }",
    "note(seen, total(&$y[..]));",
    "note(seen, total(&$y[$part]));",
];
const HOST_USES: &[&str] = &[
    "note(seen, $y[$at]);",
    "note(seen, $y.iter().sum());",
    "note(seen, $y[$part].iter().sum());",
    "note(seen, checksum(&$y[..]));",
    "note(seen, format!(\"{:?}\", &$y[$part]).len() as i64);",
    "for value in $y.iter() { note(seen, *value); }",
    "note(seen, $y.chunks(4).map(|row| row[0]).sum());",
    "note(seen, $y.iter().skip(3).sum());",
    "for k in 0..12 { note(seen, $y[k]); }",
    "{ let view = &$y[..]; bump(&mut $x[..], view[$at] % 7); note(seen, view[$at]); }",
    "$x[$at] = $small;",
    "$x[$at] += $y[$at] % 7;",
    "$x[$part].fill($small);",
    "$x[..3].copy_from_slice(&$y[n - 3..]);",
    "$x.copy_from_slice(&$y[..]);",
    "$x.swap($at, $at);",
    "$x.rotate_left(3);",
    "$x.iter_mut().for_each(|value| *value %= 101);",
    "{ let view = &mut $x[..]; view[$at] = 1; bump(view, 2); note(seen, view[$at]); }",
    "{ let mut again = |k: usize| { bump(&mut $x[..], 1); $x[k] }; note(seen, again(1) + again(2)); }",
];
/// An update may be missing, needless or of the wrong part.
const UPDATES: &[&str] = &[
    "target_update!(from = $x);",
    "target_update!(to = $x);",
    "target_update!(from = $x[$part]);",
    "target_update!(to = $x[$part]);",
    "target_update!(from = $x[$part]); note(seen, $x[$at]);",
    "$x[$at] = $small; target_update!(to = $x[$part]);",
    "target_update!(from = $x[1..2]); $x[n - 1] = $x[1]; target_update!(to = $x[n - 1..]);",
];
const CONTROL: &[&str] = &[
    "for _ in 0..2 {\n$steps}",
    "for _ in 0..$y[$at] % 3 {\n$steps}",
    "for _ in 0..3 {\n$stepsif $y[$at] % 3 == 0 { break; }\n}",
    "if $y[$at] % 2 == 0 {\n$steps} else {\n$steps}",
    "#[target_data(map(tofrom = $all))]\n{\n$steps}",
];
const SWAPS: &[&str] = &[
    "std::mem::swap(&mut $x, &mut $z);",
    "($x, $z) = ($z, $x);",
    "($x, $y, $z) = ($y, $z, $x);",
];
const INDICES: &[&str] = &["0", "1", "2", "n - 2", "n - 1"];
const PARTS: &[&str] = &["..1", "..2", "1..3", "n - 2..", "n - 1..n", "1..n - 1"];

const ITEMS: &str = "\
fn note(seen: &mut i64, value: i64) { *seen = (*seen * 31 + value) % 1_000_003; }
fn checksum(values: &[i64]) -> i64 { values.iter().fold(0, |sum, value| (sum * 3 + value) % 1009) }
#[offload]
fn bump(values: &mut [i64], by: i64) {
#[target(teams, distribute, parallel_for)]
for value in values.iter_mut() { *value = (*value + by) % 1009; }
}
#[offload]
fn total(values: &[i64]) -> i64 {
let mut sum = 0;
#[target(teams, distribute, parallel_for, reduction(+: sum))]
for value in values { sum += value; }
sum
}
struct State<B> { a: B, b: B, c: B }
";

struct Writer {
    random: Rng,
    buffers: Vec<&'static str>,
    /// Whether the buffers are owned here, and so can be swapped.
    are_owned: bool,
    /// How many functions there are to call.
    functions: usize,
    /// How many more loops may be written out. They take most of the time to build.
    loops: usize,
}

impl Writer {
    fn steps(&mut self, count: usize, depth: u32) -> String {
        String::from_iter((0..count).map(|_| self.step(depth) + "\n"))
    }

    fn step(&mut self, depth: u32) -> String {
        let random = &mut self.random;
        let template = match random.u32(..20) {
            0..4 if self.loops > 0 => {
                self.loops -= 1;
                let (clause, body) = (pick(random, CLAUSES), pick(random, LOOPS));
                &format!(
                    "#[target(teams, distribute, parallel_for, {clause})]\nfor i in 0..n {{ {body} }}"
                )
            }
            4..7 if self.functions > 0 => &format!(
                "function{}(&mut $x[..], &mut $z[..], keys, order, seen);",
                random.usize(..self.functions)
            ),
            7..9 if depth > 0 => pick(random, CONTROL),
            9 if self.are_owned => pick(random, SWAPS),
            10..13 => pick(random, UPDATES),
            13..18 => pick(random, HOST_USES),
            _ => pick(random, REGIONS),
        };
        self.fill(template, depth)
    }

    fn fill(&mut self, template: &str, depth: u32) -> String {
        let mut names = self.buffers.clone();
        self.random.shuffle(&mut names);
        let mut text = (template.replace("$all", &names.join(", ")))
            .replace("$x", names[0])
            .replace("$z", names[1])
            .replace("$y", names[names.len() - 1]);
        for hole in ["$at", "$part", "$small", "$steps"] {
            while let Some(start) = text.find(hole) {
                let filling = match hole {
                    "$at" => pick(&mut self.random, INDICES).to_owned(),
                    "$part" => pick(&mut self.random, PARTS).to_owned(),
                    "$small" => self.random.u8(1..50).to_string(),
                    _ => self.steps(3, depth - 1),
                };
                text.replace_range(start..start + hole.len(), &filling);
            }
        }
        text
    }

    fn function(&mut self) -> String {
        self.loops = self.random.usize(..2);
        let count = self.random.usize(1..5);
        let (steps, number) = (self.steps(count, 1), self.functions);
        self.functions += 1;
        let attribute = if steps.contains("#[") {
            "#[offload]"
        } else {
            ""
        };
        format!(
            "{attribute}\nfn function{number}(u: &mut [i64], v: &mut [i64], keys: &[usize], \
             order: &[usize], seen: &mut i64) {{\nlet n = u.len();\n{steps}}}\n"
        )
    }
}

pub fn case(random: Rng, _: bool) -> Case {
    let mut writer = Writer {
        random,
        buffers: vec!["u", "v"],
        are_owned: false,
        functions: 0,
        loops: 0,
    };
    let functions = String::from_iter((0..3).map(|_| writer.function()));
    let (is_mapped, is_struct) = (writer.random.u32(..3) == 0, writer.random.bool());
    let ty = if is_mapped { "Mapped" } else { "Vec" };
    let setup;
    (setup, writer.buffers) = match is_struct {
        true => (
            "let mut state = State { a, b, c };",
            vec!["state.a", "state.b", "state.c"],
        ),
        false => ("", vec!["a", "b", "c"]),
    };
    (writer.are_owned, writer.loops) = (true, 3);
    let (steps, all) = (writer.steps(16, 2), writer.buffers.join(", "));
    let body = match is_mapped && writer.random.bool() {
        true => format!("target_enter_data!(map(to = {all}));\n{steps}"),
        false => {
            let first = writer.fill("map(from = $x), map(tofrom = $y, $z)", 0);
            format!("#[target_data({first}, map(to = keys))]\n{{\n{steps}}}\n")
        }
    };
    let text = format!(
        "{ITEMS}{functions}#[offload]\n\
         pub fn case(trial: &Trial) -> Vec<String> {{\n\
         let n = 16 + trial.sizes[0].min(5000);\n\
         let keys = &Vec::from_iter((0..n).map(|at| noise(n, at) as usize % (n / 3)))[..];\n\
         let order = &Vec::from_iter((0..n).map(|at| (at * 7919 + 5) % n))[..];\n\
         let start = |seed| Vec::from_iter((0..n).map(|at| noise(seed, at) as i64 % 1009));\n\
         let [mut a, mut b, mut c] = [1, 2, 3].map(|seed| {ty}::from(start(seed)));\n\
         let seen = &mut 0_i64;\n{setup}\n{body}\
         let results = [{all}].map(|buffer| digest(&buffer, |x| x));\n\
         results.into_iter().chain([seen.to_string()]).collect()\n}}\n"
    );
    Case {
        text,
        loops: 1,
        causes: Vec::new(),
    }
}
