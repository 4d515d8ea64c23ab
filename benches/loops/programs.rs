//! The performance page's tables of whole programs, from the records of `benches/programs`.

use crate::record::{Program, Record};
use crate::report::{goal, marked};
use crate::suite::{MINIAPPS, POLYBENCH, PORTED, Suite, geometric_mean, rate};

pub fn tables(records: &[Record]) -> String {
    let tables = [MINIAPPS, POLYBENCH, PORTED].map(|suite| table(&suite, records));
    tables.into_iter().flatten().collect::<Vec<_>>().join("\n")
}

fn table(suite: &Suite, records: &[Record]) -> Option<String> {
    let is_wanted = |row: &&Record| row.size == suite.name && row.runner == "CUDA";
    let rows: Vec<(&Record, &Program)> = (records.iter().filter(is_wanted))
        .filter_map(|row| Some((row, row.program.as_ref()?)))
        .collect();
    if rows.is_empty() {
        return None;
    }
    let mean = geometric_mean(rows.iter().map(|(row, _)| *row));
    let summary = (rows.len() > 1).then(|| {
        let (count, mean) = (rows.len(), marked(mean, suite.least, 3));
        format!(
            "The geometric mean of the {count} ratios is {mean}, and its goal is {}. ",
            goal(suite.least)
        )
    });
    let mut table = format!(
        "### {}\n\n{}{}\n\n\
         | Program | Runs a second | The peer's | Ratio | Goal | Peer |\n\
         |---|---:|---:|---:|---:|---|\n",
        suite.title,
        summary.unwrap_or_default(),
        origins(&rows),
    );
    for (row, program) in rows {
        let cells = [
            rate(row.figure),
            rate(program.peer_figure),
            marked(row.ratio, row.least, 3),
            goal(row.least),
        ];
        table += &format!("| {} | {} | {} |\n", row.name, cells.join(" | "), row.peer);
    }
    Some(table)
}

/// Says where the rows come from. A run of a few of them leaves the rest as they were.
fn origins(rows: &[(&Record, &Program)]) -> String {
    let mut groups: Vec<(String, Vec<&str>)> = Vec::new();
    for (row, program) in rows {
        let origin = format!("at commit {} on an {}", program.commit, row.machine);
        match groups.iter_mut().find(|(own, _)| *own == origin) {
            Some((_, names)) => names.push(&row.name),
            None => groups.push((origin, vec![&row.name])),
        }
    }
    groups.sort_by_key(|(_, names)| std::cmp::Reverse(names.len()));
    let mut text = format!("They were measured {}", groups[0].0);
    for (origin, names) in &groups[1..] {
        text += &format!(", but {} {origin}", names.join(", "));
    }
    text + "."
}
