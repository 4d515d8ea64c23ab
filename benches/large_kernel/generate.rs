//! Writes a program whose one region calls many functions of numerical code.

use std::fmt::Write;

/// Each function takes this many lines.
pub const LINES: usize = 50;
/// Functions come in families, in which each member calls those that `CALLEES` lists.
const FAMILY: usize = 8;
/// The last two are helpers that the family shares. Inlined, a family is 13 functions long.
const CALLEES: [&[usize]; FAMILY] = [
    &[1, 2, 3],
    &[4, 6],
    &[5, 7],
    &[6, 6],
    &[7],
    &[6, 7],
    &[],
    &[],
];

const TYPES: &str = "
#[derive(Clone, Copy)]
#[derive(DeviceCopy)]
struct State { density: f64, momentum: [f64; 3], energy: f64, phase: u32 }
";

/// Its argument is the number of cells.
const MAIN: &str = r#"
fn main() {
    let count = std::env::args().nth(1).map_or(4096_u32, |count| count.parse().unwrap());
    let mut cells = Vec::from_iter((0..count).map(|cell| {
        let x = f64::from(cell) / f64::from(count);
        State { density: 1.0 + x, momentum: [x, -x, 0.5], energy: 2.0 - x, phase: cell }
    }));
    advance(&mut cells, 0.125);
    let times = [(); 3].map(|()| {
        let start = std::time::Instant::now();
        advance(&mut cells, 0.125);
        start.elapsed()
    });
    eprintln!("large: a later run took {} s", times.iter().min().unwrap().as_secs_f64());
    for cell in cells.iter().step_by(cells.len().div_ceil(64)) {
        println!("{:?} {:?} {:?} {}", cell.density, cell.momentum, cell.energy, cell.phase);
    }
}
"#;

struct Function {
    text: String,
    random: fastrand::Rng,
    /// How many of the variables `v0`, `v1`, .. exist. Each is between -4 and 4.
    values: usize,
}

impl Function {
    /// A statement that makes the next variable. It uses the last one, so no code is dead.
    fn push(&mut self, template: &str) {
        let statement = template
            .replace("NEW", &format!("v{}", self.values))
            .replace("LAST", &format!("v{}", self.values - 1))
            .replace("ANY", &format!("v{}", self.random.usize(..self.values)))
            .replace("OTHER", &format!("v{}", self.random.usize(..self.values)))
            .replace("RATE", &format!("0.{}", self.random.u32(100..480)))
            .replace("AXIS", &self.random.usize(..3).to_string());
        self.text += &statement;
        self.text.push('\n');
        self.values += 1;
    }

    fn lines(&self) -> usize {
        self.text.lines().count()
    }
}

/// Only operations that `fp_model(precise)` rounds as the host does, so the answers must be equal.
const STATEMENTS: &[&str] = &[
    "let NEW = RATE * LAST + 0.5 * ANY;",
    "let NEW = (LAST - ANY) * RATE;",
    "let NEW = LAST * ANY / (4.0 + OTHER * OTHER);",
    "let NEW = (LAST * LAST + RATE * ANY.abs()).sqrt() - 1.0;",
    "let NEW = 0.5 * LAST + RATE * state.momentum[AXIS];",
    "let NEW = (LAST + dt * state.energy / state.density).min(3.0).max(-3.0);",
    "let NEW = if LAST > ANY { RATE * LAST } else { 0.5 * (LAST + OTHER) };",
    "let mut NEW = 0.25 * LAST;
     for axis in 0..3 {
         NEW += 0.125 * state.momentum[axis] * weights[axis];
     }",
    "let mut NEW = RATE * LAST;
     if NEW < ANY && state.phase % 3 != AXIS {
         NEW += 0.5 * OTHER;
         weights[AXIS] = 0.25 * NEW;
     }",
    "let NEW = match (state.phase >> AXIS) & 3 {
         0 => -LAST,
         1 | 2 => RATE * LAST + 0.25 * ANY,
         _ => LAST / (1.0 + weights[AXIS].abs()),
     };",
];

const ENDING: &str = "State {
    density: 1.0 + 0.25 * LAST.abs(),
    momentum: [LAST, 0.5 * state.momentum[0] + weights[1], ANY * weights[2]],
    energy: 0.5 * (state.energy + OTHER),
    phase: state.phase.wrapping_mul(29).wrapping_add(AXIS) ^ (state.phase >> 7),
}
}";

fn function(number: usize) -> String {
    let mut function = Function {
        text: format!(
            "#[declare_target]
             fn stage{number}(state: &State, v0: f64, dt: f64) -> State {{
             let mut weights = [0.25_f64, 0.5, 0.25];\n"
        ),
        random: fastrand::Rng::with_seed(number as u64),
        values: 1,
    };
    let member = number % FAMILY;
    let mut callees = CALLEES[member]
        .iter()
        .map(|callee| number - member + callee);
    let end = LINES - ENDING.lines().count();
    while function.lines() < end {
        if function.values % 6 == 3
            && let Some(callee) = callees.next()
        {
            function.push(&format!(
                "let state = &stage{callee}(state, LAST, dt);
                 let NEW = 0.5 * (LAST + state.energy);"
            ));
        }
        let statement = STATEMENTS[function.random.usize(..STATEMENTS.len())];
        if function.lines() + statement.lines().count() <= end {
            function.push(statement);
        }
    }
    function.push(ENDING);
    function.text
}

/// The program with its attributes.
pub fn program(functions: usize) -> String {
    let mut text = format!("#![allow(unused)]\nuse omp_offload::prelude::*;\n{TYPES}");
    text.extend((0..functions).map(function));
    text += "#[target(teams, distribute, parallel_for, fp_model(precise))]
             fn advance(cells: &mut [State], dt: f64) {
             for cell in cells.iter_mut() {
             let mut state = *cell;\n";
    for root in (0..functions).step_by(FAMILY) {
        writeln!(text, "state = stage{root}(&state, state.energy, dt);").unwrap();
    }
    text + "*cell = state;\n}\n}\n" + MAIN
}

pub fn without_attributes(program: &str) -> String {
    let ours = [
        "#[declare_target]",
        "#[target(",
        "DeviceCopy",
        "omp_offload",
    ];
    let is_plain = |line: &&str| !ours.iter().any(|word| line.contains(word));
    program.split_inclusive('\n').filter(is_plain).collect()
}
