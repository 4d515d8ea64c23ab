//! Random loop nests with no race, in the shapes that get a schedule of their own and near them.
//! Floats hold small whole numbers, so every order of summing gives the serial result.

use fastrand::Rng;

use crate::{Case, pick};

/// A loop's counter `#` stays under its size `@`. Each of these gives an index under the size beside it.
const SUBSCRIPTS: &[(&str, &str)] = &[
    ("(# + 1)", "(@ + 1)"),
    ("(# + 2)", "(@ + 2)"),
    ("(@ - 1 - #)", "@"),
    ("(# / 2)", "@"),
    ("(2 * #)", "(2 * @)"),
    ("(# % 3)", "3"),
];
/// These stay under the size itself.
const NEIGHBOURS: &[&str] = &[
    "#.saturating_sub(1)",
    "(# + 1).min(@ - 1)",
    "((# + @ - 1) % @)",
    "((# + 1) % @)",
    "(if # > 1 { # - 2 } else { 0 })",
    "((# as isize - 1).clamp(0, @ as isize - 1) as usize)",
];

/// Indices that come round again, in an array of 8.
const RING_PLACES: &[&str] = &[
    "# % 2",
    "(# + 1) % 2",
    "# & 7",
    "(i + #) % 4",
    "# / 2 % 4",
    "# % 3",
];

#[derive(Clone, Copy, PartialEq)]
struct Loop {
    counter: &'static str,
    size: &'static str,
}

impl Loop {
    fn fill(self, template: &str) -> String {
        template.replace('#', self.counter).replace('@', self.size)
    }
}

struct Nest {
    random: Rng,
    element: &'static str,
    /// The `let` of each buffer.
    buffers: Vec<String>,
}

impl Nest {
    fn one_in(&mut self, times: u32) -> bool {
        self.random.u32(..times) == 0
    }

    fn is_float(&self) -> bool {
        self.element.starts_with('f')
    }

    /// A new buffer with these sides, perhaps padded. Gives what spells the element at some subscripts.
    fn buffer(&mut self, sides: &[String]) -> impl Fn(&[String]) -> String + use<> {
        let (number, element) = (self.buffers.len(), self.element);
        let padding = pick(&mut self.random, &["", "", "", " + 1", " + 4"]);
        let offset = pick(&mut self.random, &[0, 0, 0, 0, 1, 4]);
        let sides = Vec::from_iter(sides.iter().map(|side| format!("({side}{padding})")));
        let shortage = if self.one_in(3) {
            " - trial.is_short as usize"
        } else {
            ""
        };
        self.buffers.push(format!(
            "let mut buffer{number} = Vec::from_iter((0..{} + {offset}{shortage})\
             .map(|at| ((noise({number}, at) % 5) as i32 - 2) as {element}));\n",
            sides.join(" * ")
        ));
        move |subscripts| {
            let rest = subscripts.iter().zip(&sides).skip(1);
            let index = rest.fold(subscripts[0].clone(), |index, (at, side)| {
                format!("({index} * {side} + {at})")
            });
            format!("buffer{number}[{index} + {offset}]")
        }
    }

    /// An element of a new output, which each iteration of `loops` has to itself.
    fn output(&mut self, loops: &[Loop]) -> String {
        let mut axes = loops.to_vec();
        if self.one_in(3) {
            self.random.shuffle(&mut axes);
        }
        let at = self.buffer(&Vec::from_iter(
            axes.iter().map(|axis| axis.size.to_owned()),
        ));
        at(&Vec::from_iter(
            axes.iter().map(|axis| axis.counter.to_owned()),
        ))
    }

    /// A value from a new input along `axes`: one element, or several near each other.
    fn input(&mut self, axes: &[Loop]) -> String {
        let mut axes = axes.to_vec();
        if self.one_in(2) {
            self.random.shuffle(&mut axes);
        }
        let mut subscript = |axis: &Loop| {
            let (at, side) = if self.one_in(6) {
                pick(&mut self.random, SUBSCRIPTS)
            } else {
                ("#", "@")
            };
            (axis.fill(at), axis.fill(side))
        };
        let (mut subscripts, mut sides): (Vec<_>, Vec<_>) = axes.iter().map(&mut subscript).unzip();
        if let [.., first, second] = axes[..]
            && self.one_in(10)
        {
            // A sliding window, as in a convolution.
            subscripts.splice(
                axes.len() - 2..,
                [format!("({} + {})", first.counter, second.counter)],
            );
            sides.splice(
                axes.len() - 2..,
                [format!("({} + {})", first.size, second.size)],
            );
            return self.buffer(&sides)(&subscripts);
        }
        let at = self.buffer(&sides);
        let mut terms = vec![at(&subscripts)];
        for _ in 0..pick(&mut self.random, &[0, 0, 0, 0, 2, 4]) {
            let (mut near, axis) = (subscripts.clone(), self.random.usize(..axes.len()));
            if sides[axis] == axes[axis].size {
                let Loop { counter, size } = axes[axis];
                near[axis] = axes[axis].fill(pick(&mut self.random, NEIGHBOURS));
                if self.one_in(3) {
                    near[axis] = format!("({counter} + 1)");
                    terms.push(format!(
                        "(if {counter} + 1 < {size} {{ {} }} else {{ one }})",
                        at(&near)
                    ));
                    continue;
                }
            }
            terms.push(at(&near));
        }
        format!("({})", terms.join(pick(&mut self.random, &[" + ", " - "])))
    }

    fn some_of(&mut self, loops: &[Loop]) -> Vec<Loop> {
        let mut chosen = loops.to_vec();
        if chosen.len() > 1 && self.one_in(2) {
            chosen.remove(self.random.usize(..chosen.len()));
        }
        chosen
    }

    fn combine(&mut self, left: &str, right: &str) -> String {
        let templates = [
            "# * @",
            "# * @",
            "# * @",
            "# + @",
            "#.max(@)",
            "(if # > @ { # } else { one })",
        ];
        let template = pick(&mut self.random, &templates);
        format!("({})", template.replace('#', left).replace('@', right))
    }

    fn condition(&mut self, loops: &[Loop]) -> String {
        let [first, second] = [(); 2].map(|()| pick(&mut self.random, loops));
        match self.random.u32(..5) {
            0 => format!("{} <= {}", first.counter, second.counter),
            1 => format!("({} + {}) % 2 == 0", first.counter, second.counter),
            2 => first.fill("# > 0 && # + 1 < @"),
            3 => first.fill("# != 3"),
            _ => format!("{} > zero", self.input(&[first])),
        }
    }

    fn range(&mut self, own: Loop, outer: &[Loop]) -> String {
        let other = self
            .random
            .choice(outer)
            .map_or("2usize", |other| other.counter);
        let templates = [
            "1..@",
            "1..@ - 1",
            "0..=@ - 1",
            "(0..@).rev()",
            "(0..@).step_by(2)",
            "^..@",
            "^ + 1..@",
            "0..(^ + 1).min(@)",
            "^.saturating_sub(20)..(^ + 9).min(@)",
        ];
        let template = if self.one_in(4) {
            pick(&mut self.random, &templates)
        } else {
            "0..@"
        };
        format!("({})", own.fill(template).replace('^', other))
    }

    /// What one step of `depth` gives: often the product of a row's value and a column's.
    fn term(&mut self, outer: &[Loop], depth: &[Loop]) -> String {
        if self.one_in(5) {
            return self.input(&[outer, depth].concat());
        }
        let [left, right] = [0, 1].map(|side| {
            let mut axes = outer.to_vec();
            if !self.one_in(5) {
                axes.remove((outer.len() - 1).saturating_sub(side));
            }
            axes.extend(depth);
            self.input(&axes)
        });
        self.combine(&left, &right)
    }

    /// Statements that leave the result of the `depth` loops in `value`.
    fn accumulation(&mut self, outer: &[Loop], depth: &[Loop]) -> String {
        let (term, all) = (self.term(outer, depth), [outer, depth].concat());
        let (counter, element) = (depth[0].counter, self.element);
        if depth.len() == 1 && self.one_in(5) {
            let range = self.range(depth[0], outer);
            let ending = pick(
                &mut self.random,
                &[
                    "sum::<T>()",
                    "fold(one, |x, y| x.max(y))",
                    "filter(|&x| x > zero).count() as T",
                ],
            );
            return format!(
                "let value = {range}.map(|{counter}| {term}).{};\n",
                ending.replace('T', element)
            );
        }
        let search =
            format!("if term > value {{ value = term; extra = ({counter} % 100) as {element}; }}");
        let steps = [
            "value += term;",
            "value += term;",
            "value += term;",
            "value -= term;",
            "value = value.min(term);",
            "value += term; extra = extra.max(term);",
            "value = term - value;",
            &search,
            &search.replace('>', ">="),
        ];
        let mut body = format!("let term = {term};\n{}", pick(&mut self.random, &steps));
        // These choices come from a copy, so that they leave the rest of a seed's case as it is.
        let resumed = self.random.clone();
        if self.one_in(4) {
            let running = format!("{} = value + extra;\n", self.output(&all));
            body = if self.one_in(2) {
                running + &body
            } else {
                body + &running
            };
        }
        self.random = resumed;
        if self.one_in(6) {
            let mut place = || pick(&mut self.random, RING_PLACES).replace('#', counter);
            body += &format!("\nring[{}] = ring[{}].min(one) + term;", place(), place());
            body += &format!("\nring[{}] += one;", place());
        }
        if self.one_in(5) {
            let jump = pick(&mut self.random, &["continue", "continue", "break"]);
            body = format!("if !({}) {{ {jump}; }}\n{body}", self.condition(&all));
        }
        for (at, own) in all.iter().enumerate().skip(outer.len()).rev() {
            body = format!(
                "for {} in {} {{\n{body}\n}}",
                own.counter,
                self.range(*own, &all[..at])
            );
        }
        let start = if self.one_in(4) {
            self.input(outer)
        } else {
            "zero".into()
        };
        format!(
            "let mut value = {start};\nlet (mut extra, mut ring) = (zero, [zero; 8]);\n{body}\n\
             let value = value + extra + ring[i % 3];\n"
        )
    }

    /// What becomes of `value`, and the clause that this needs.
    fn ending(&mut self, outer: &[Loop]) -> (String, &'static str) {
        let output = self.output(outer);
        match self.random.u32(..10) {
            0 => (format!("{output} += value;"), ""),
            1 => (format!("if value > zero {{ {output} = value; }}"), ""),
            2 => {
                let axes = self.some_of(outer);
                (
                    format!("{output} = (value + {}).max(zero);", self.input(&axes)),
                    "",
                )
            }
            3 => (
                format!("{output} = value;\n{} -= value;", self.output(outer)),
                "",
            ),
            4 => (
                format!("{output} = value;\ntotal += value as i64;"),
                "reduction(+: total)",
            ),
            5 => (
                "total = total.max(value as i64);".into(),
                "reduction(max: total)",
            ),
            6 => (
                "#[omp(atomic)]\ncounts[value as i64 as usize % 37] += 1;".into(),
                "",
            ),
            _ => (format!("{output} = value;"), ""),
        }
    }

    /// The loops in any order that starts with a parallel one, with the sum in the output.
    fn summing_in_place(&mut self, outer: &[Loop], depth: &[Loop]) -> (Vec<Loop>, String) {
        let mut order = [outer, depth].concat();
        self.random.shuffle(&mut order[1..]);
        (
            order,
            format!("{} += {};", self.output(outer), self.term(outer, depth)),
        )
    }

    fn around(&mut self, mut loops: &[Loop], may_flatten: bool, mut body: String) -> String {
        if may_flatten && self.one_in(6) {
            body = format!("for t in 0..m * n {{\nlet (i, j) = (t / n, t % n);\n{body}\n}}");
            loops = &[];
        }
        for (at, own) in loops.iter().enumerate().rev() {
            let resumed = self.random.clone();
            if at + 1 < loops.len() && self.one_in(6) {
                body = format!("{} += one;\n{body}", self.output(&loops[..=at]));
            }
            self.random = resumed;
            body = format!(
                "for {} in {} {{\n{body}\n}}",
                own.counter,
                self.range(*own, &loops[..at])
            );
        }
        body
    }
}

pub fn case(mut random: Rng, checks_overflow: bool) -> Case {
    let element = pick(
        &mut random,
        &[
            "f32", "f32", "f32", "f64", "i32", "i32", "u32", "i64", "u8", "i16",
        ],
    );
    // Negative inputs would overflow an unsigned type at once.
    let element = match element {
        "u8" if checks_overflow => "i8",
        "u32" if checks_overflow => "i32",
        other => other,
    };
    let (outer, depth) = pick(
        &mut random,
        &[
            (1, 0),
            (2, 0),
            (2, 0),
            (3, 0),
            (1, 1),
            (1, 1),
            (1, 2),
            (2, 1),
            (2, 1),
            (2, 1),
            (3, 1),
            (2, 2),
        ],
    );
    let names = [("i", "m"), ("j", "n"), ("p", "k"), ("q", "l")];
    let all = names.map(|(counter, size)| Loop { counter, size });
    let (outer, depth) = all[..outer + depth].split_at(outer);
    let mut nest = Nest {
        random,
        element,
        buffers: Vec::new(),
    };

    let (mut loops, mut clause) = (outer.to_vec(), "");
    let mut body;
    if !depth.is_empty() && nest.one_in(4) {
        (loops, body) = nest.summing_in_place(outer, depth);
    } else {
        body = match depth {
            [] => {
                let axes = nest.some_of(outer);
                let (left, right) = (nest.input(outer), nest.input(&axes));
                format!("let value = {};\n", nest.combine(&left, &right))
            }
            _ => nest.accumulation(outer, depth),
        };
        let ending;
        (ending, clause) = nest.ending(outer);
        body += &ending;
    }
    if nest.one_in(6) {
        body = format!("if {} {{\n{body}\n}}", nest.condition(&loops));
    }
    let region = nest.around(&loops, loops == all[..2] && loops == outer, body);
    let model = if nest.is_float() && nest.one_in(5) {
        "fp_model(precise), "
    } else {
        ""
    };
    let buffers = String::from_iter(
        (0..nest.buffers.len()).map(|number| format!("digest(&buffer{number}, |x| x as i64), ")),
    );
    let text = format!(
        "#[offload]\n\
         pub fn case(trial: &Trial) -> Vec<String> {{\n\
         let [m, n, k, l] = trial.sizes;\n\
         let (zero, one) = (0 as {element}, 1 as {element});\n\
         let (mut total, mut counts) = (0_i64, vec![0_u32; 37]);\n{}\
         #[target(teams, distribute, parallel_for, {model}{clause})]\n{region}\n\
         vec![format!(\"{{total}} {{counts:?}}\"), {buffers}]\n}}\n",
        nest.buffers.concat(),
    );
    Case {
        text,
        loops: outer.len() + depth.len(),
        causes: Vec::new(),
    }
}
