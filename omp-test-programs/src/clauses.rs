//! Random loops whose clauses are right or wrong, and `distribute` loops that may depend on each other.

use fastrand::Rng;

use crate::catalog::{self, Parts};
use crate::expression::{Style, Writer};
use crate::{Case, pick};

const CATALOG: &[&str] = &[include_str!("../catalog/clauses.txt")];

/// How many sizes each uses, and a region in which `i` stays under their product, `count`.
const REGIONS: &[(usize, &str)] = &[
    (
        1,
        "#[target(teams, distribute, parallel_for, CLAUSES)]\nfor i in RANGE { BODY }",
    ),
    (
        1,
        "#[target(teams, distribute, parallel_for, CLAUSES)]\nfor i in RANGE { BODY }",
    ),
    (
        1,
        "#[target(teams, distribute, parallel_for, CLAUSES)]\nfor (i, _) in seeds.iter().enumerate() { BODY }",
    ),
    (
        1,
        "#[target(teams, distribute, CLAUSES)]\nfor i in RANGE { BODY }",
    ),
    (
        1,
        "#[target(parallel_for, CLAUSES)]\nfor i in RANGE { BODY }",
    ),
    (1, "#[omp(parallel_for, CLAUSES)]\nfor i in RANGE { BODY }"),
    (
        1,
        "#[target]\n{\n#[omp(parallel_for, CLAUSES)]\nfor i in RANGE { BODY }\n}",
    ),
    (
        1,
        "#[target]\n{\n#[omp(simd, CLAUSES)]\nfor i in RANGE { BODY }\n}",
    ),
    (
        1,
        "#[target]\n{\n#[omp(parallel)]\n{\n#[omp(for, SCHEDULE, CLAUSES)]\nfor i in RANGE { BODY }\n}\n}",
    ),
    (
        2,
        "#[target(teams, distribute, parallel_for, collapse(2), CLAUSES)]\n\
         for line in 0..m { for column in 0..n { let i = line * n + column; BODY } }",
    ),
    (
        2,
        "#[target]\n{\nfor line in 0..m.min(5) {\n#[omp(parallel_for, CLAUSES)]\n\
         for column in 0..n { let i = line * n + column; BODY }\n}\n}",
    ),
];
const RANGES: &[&str] = &[
    "0..count",
    "0..count",
    "0..count",
    "1..count",
    "0..=count - 1",
    "(0..count).rev()",
    "(0..count).step_by(3)",
];
const SCHEDULES: &[&str] = &[
    "schedule(static)",
    "schedule(static, 3)",
    "schedule(dynamic, 2)",
];

pub fn right(random: Rng, checks_overflow: bool) -> Case {
    case(random, checks_overflow, false)
}

pub fn wrong(random: Rng, checks_overflow: bool) -> Case {
    case(random, checks_overflow, true)
}

fn case(mut random: Rng, checks_overflow: bool, is_wrong: bool) -> Case {
    if random.u32(..6) == 0 {
        return sweeps(&mut random, is_wrong);
    }
    let count = random.usize(1..if is_wrong { 3 } else { 4 });
    let mut pieces = catalog::draw(&mut random, CATALOG, count, is_wrong);
    random.shuffle(&mut pieces);
    let style = Style {
        checks_overflow,
        reorders_sums: true,
        uses: Vec::new(),
    };
    let mut writer = Writer::new(&mut random, &style);
    let mut body = "\nlet seed = seeds[i];\n".to_owned();
    for piece in &pieces {
        let (template, depth) = (pick(&mut random, &piece.uses), random.u32(..2));
        body += &(writer.fill(&template, &piece.ty, depth) + "\n");
    }
    let clauses = String::from_iter(pieces.iter().map(|piece| piece.clause.as_str()));
    let (loops, region) = pick(&mut random, REGIONS);
    let region = region
        .replace("CLAUSES", &clauses)
        .replace("RANGE", pick(&mut random, RANGES))
        .replace("SCHEDULE", pick(&mut random, SCHEDULES))
        .replace("BODY", &body);
    let Parts {
        items,
        setup,
        shown,
        causes,
    } = catalog::join(&pieces);
    let text = format!(
        "{items}#[offload]\n\
         pub fn case(trial: &Trial) -> Vec<String> {{\n\
         let [m, n, ..] = trial.sizes;\n\
         let count: usize = trial.sizes[..{loops}].iter().product();\n\
         let (seeds, mut out) = (trial.seeds(count), vec![0_i64; count]);\n{setup}{region}\n\
         [digest(&out, |x| x)].into_iter().chain({shown}).collect()\n}}\n"
    );
    Case {
        text,
        loops,
        causes,
    }
}

/// Several loops in one `teams` region, where nothing makes a team wait for the others.
fn sweeps(random: &mut Rng, are_dependent: bool) -> Case {
    const GRIDS: [&str; 4] = ["north", "south", "east", "west"];
    const PLACES: &[&str] = &[
        "i",
        "i",
        "(i + 1) % m",
        "i.saturating_sub(1)",
        "m - 1 - i",
        "i / 2",
        "0",
    ];
    let mut body = String::new();
    let count = random.usize(2..4);
    for own in &GRIDS[..count] {
        let (mut written, mut read) = (*own, GRIDS[3]);
        if are_dependent {
            let first = random.usize(..3);
            (written, read) = (GRIDS[first], GRIDS[(first + random.usize(1..3)) % 3]);
        }
        body += &format!(
            "#[omp({})]\nfor i in {} {{ {written}[i] = ({written}[i] * 3 + {read}[{}]) % 1009; }}\n",
            pick(
                random,
                &[
                    "distribute, parallel_for",
                    "distribute, parallel_for",
                    "distribute"
                ]
            ),
            pick(
                random,
                &["0..m", "0..m", "1..m", "(0..m).rev()", "0..m / 2"]
            ),
            pick(random, PLACES),
        );
    }
    if are_dependent && random.bool() {
        body = format!(
            "for _ in 0..{} {{\n{body}}}\n",
            pick(random, &["3", "m % 4"])
        );
    }
    let grids = String::from_iter(GRIDS.iter().enumerate().map(|(number, grid)| {
        format!(
            "let mut {grid} = Vec::from_iter((0..m).map(|at| noise({number}, at) as i64 % 1009));\n"
        )
    }));
    let text = format!(
        "#[offload]\n\
         pub fn case(trial: &Trial) -> Vec<String> {{\nlet m = trial.sizes[0];\n{grids}\
         #[target(teams, {})]\n{{\n{body}}}\n\
         [{}].iter().map(|grid| digest(grid, |x| x)).collect()\n}}\n",
        pick(
            random,
            &["", "", "num_teams(3)", "num_teams(7), thread_limit(4)"]
        ),
        GRIDS.join(", "),
    );
    let causes = Vec::from_iter(are_dependent.then(|| "distribute".to_owned()));
    Case {
        text,
        loops: 1,
        causes,
    }
}
