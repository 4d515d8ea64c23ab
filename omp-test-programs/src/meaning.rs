//! Random code among definitions that change what its names, operators and methods mean, and with
//! closures and iterators that have state.

use fastrand::Rng;

use crate::catalog::{self, Parts};
use crate::expression::Style;
use crate::statement::Body;
use crate::types::Type;
use crate::{Case, pick, statement};

const CATALOG: &[&str] = &[
    include_str!("../catalog/names.txt"),
    include_str!("../catalog/wrappers.txt"),
    include_str!("../catalog/impls.txt"),
    include_str!("../catalog/state.txt"),
    include_str!("../catalog/arithmetic.txt"),
];

pub fn supported(random: Rng, checks_overflow: bool) -> Case {
    case(random, checks_overflow, false)
}

pub fn doubtful(random: Rng, checks_overflow: bool) -> Case {
    case(random, checks_overflow, true)
}

fn case(mut random: Rng, checks_overflow: bool, is_doubtful: bool) -> Case {
    // A refusal hides the rest of its case, so little is spent on that.
    let (count, statements) = if is_doubtful { (1, 0) } else { (3, 2) };
    let pieces = catalog::draw(&mut random, CATALOG, count, is_doubtful);
    let mut style = Style {
        checks_overflow,
        reorders_sums: random.u32(..5) > 0,
        uses: Vec::new(),
    };
    // What a function can't capture is used only by the region's own statements.
    for piece in pieces.iter().filter(|piece| piece.setup.is_empty()) {
        let uses = piece
            .uses
            .iter()
            .map(|text| (piece.ty.clone(), text.clone()));
        style.uses.extend(uses);
    }
    let helpers = random.u32(..2);
    let (helpers, functions) = statement::helpers(&mut random, helpers, &style);
    let mut body = Body::new(&mut random, &functions, ("continue", Type::Bool), &style);
    let (inputs, mut region) = body.inputs(&mut random);
    let mut results = String::new();
    for (number, piece) in pieces.iter().cycle().take(2 * count).enumerate() {
        region += &body.block(random.u32(..=statements) / 2, 2);
        if let Some(template) = random.choice(&piece.uses) {
            let (name, depth) = (format!("result{number}"), random.u32(..3) / 2);
            let value = body.writer.fill(template, &piece.ty, depth);
            region += &format!("let mut {name}: {} = {value};\n", piece.ty);
            body.writer.declare(&name, &piece.ty, false);
            results += &format!("{name}, ");
        }
    }
    let model = if style.reorders_sums {
        ""
    } else {
        "fp_model(precise)"
    };
    let region = format!(
        "for i in 0..48 {{\nlet seed = seeds[i];\n{region}results[i] = Some(({results}seed));\n}}"
    );
    let region = match pick(
        &mut random,
        &[
            "",
            "teams, distribute, parallel_for, ",
            "teams, distribute, parallel_for, ",
        ],
    ) {
        "" => format!("#[target({model})]\n{{\n{region}\n}}"),
        constructs => format!("#[target({constructs}{model})]\n{region}"),
    };
    let Parts {
        items,
        setup,
        shown,
        causes,
    } = catalog::join(&pieces);
    // An entry may take these names for its own types.
    let [helpers, inputs, region] = [helpers, inputs, region].map(|text| {
        let text = text.replace("Vec::from_iter", "std::vec::Vec::from_iter");
        text.replace("Option<", "std::option::Option<")
    });
    let text = format!(
        "{items}{helpers}#[offload]\n\
         pub fn case(trial: &Trial) -> std::vec::Vec<String> {{\n{inputs}\
         let seeds = trial.seeds(48);\n\
         let mut results = vec![None; 48];\n{setup}{region}\n\
         results.iter().map(|result| format!(\"{{result:?}}\")).chain({shown}).collect()\n}}\n"
    );
    Case {
        text,
        loops: 1,
        causes,
    }
}
