//! Merges logs into `results.tsv`, and writes the docs' tables and chart from that.

use std::fs;

use crate::frame::Result;
use crate::record::Record;
use crate::{chart, programs};

const RESULTS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/benches/loops/results.tsv");
const PAGE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/docs/performance.md");
const CHART: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/docs/performance.svg");

pub fn write(logs: &[String]) -> Result<()> {
    let (mut records, mut runs) = (read(RESULTS)?, Vec::new());
    for log in logs {
        let found = read(log)?;
        if found.is_empty() {
            return Err(format!("{log} has no results").into());
        }
        runs.extend(found);
    }
    for run in &runs {
        let is_same = |other: &Record| other.is_same_row(run) && other.runner == run.runner;
        let mut repeats = Vec::from_iter(runs.iter().filter(|other| is_same(other)));
        repeats.sort_by(|left, right| left.ratio.total_cmp(&right.ratio));
        let median = repeats[(repeats.len() - 1) / 2].clone();
        match records.iter().position(is_same) {
            Some(at) => records[at] = median,
            None => records.push(median),
        }
    }
    let (gpu, cpu) = split(&records);
    let page = fs::read_to_string(PAGE)?;
    let (goals, others): (Vec<_>, Vec<_>) = gpu.iter().partition(|row| row.least > 0.0);
    let page = replace(&page, "gpu", &gpu_table(&goals, &records))?;
    let page = replace(&page, "others", &gpu_table(&others, &records))?;
    let page = replace(&page, "programs", &programs::tables(&records))?;
    fs::write(PAGE, replace(&page, "cpu", &cpu_table(&cpu))?)?;
    fs::write(CHART, chart::draw(&goals))?;
    let lines: Vec<_> = records.iter().map(|record| format!("{record}\n")).collect();
    Ok(fs::write(RESULTS, lines.concat())?)
}

fn read(path: &str) -> Result<Vec<Record>> {
    let text = fs::read_to_string(path).map_err(|error| format!("{path}: {error}"))?;
    Ok(text.lines().filter_map(Record::parse).collect())
}

/// The loops through CUDA, and those on a CPU. The rest are further columns of the first.
fn split(records: &[Record]) -> (Vec<&Record>, Vec<&Record>) {
    let is_column = |record: &&Record| {
        record.runner == "clang" || (record.runner != "CUDA" && record.machine.contains("NVIDIA"))
    };
    let loops = records.iter().filter(|record| record.program.is_none());
    let rows = loops.filter(|record| !is_column(record));
    rows.partition(|record| record.runner == "CUDA")
}

/// Puts `table` between the page's two markers for it.
fn replace(page: &str, name: &str, table: &str) -> Result<String> {
    let (open, close) = (format!("<!-- {name} -->\n"), format!("<!-- /{name} -->"));
    let missing = || format!("{PAGE} lacks the markers of the {name} table");
    let (before, rest) = page.split_once(&open).ok_or_else(missing)?;
    let (_, after) = rest.split_once(&close).ok_or_else(missing)?;
    Ok([before, &open, table, &close, after].concat())
}

fn gpu_table(rows: &[&Record], all: &[Record]) -> String {
    let mut table = String::from(
        "| Loop | Size | Peer | Goal | CUDA | Ratio | OpenCL's ratio | clang | Card |\n\
         |---|---|---|---:|---:|---:|---:|---:|---|\n",
    );
    for row in rows {
        let column = |runner: &str, show: fn(&Record) -> String| {
            let is_wanted = |other: &&Record| other.is_same_row(row) && other.runner == runner;
            let card = |other: &Record| match other.machine == row.machine {
                true => show(other),
                false => format!("{} ({})", show(other), short(&other.machine)),
            };
            all.iter().find(is_wanted).map(card).unwrap_or_default()
        };
        let others = [
            column("OPENCL", |row| format!("{:.2}", row.ratio)),
            column("clang", figure),
        ];
        table += &line(row, &others, short(&row.machine));
    }
    table
}

fn cpu_table(rows: &[&Record]) -> String {
    let mut table = String::from(
        "| Loop | Size | Peer | Goal | Speed | Ratio | Runs on |\n|---|---|---|---:|---:|---:|---|\n",
    );
    for row in rows {
        table += &line(row, &[], &format!("{}, {}", row.runner, row.machine));
    }
    table
}

fn line(row: &Record, others: &[String], place: &str) -> String {
    let (goal, ratio) = (goal(row.least), marked(row.ratio, row.least, 2));
    let start = format!("| {} | {} | {} | {goal}", row.name, row.size, row.peer);
    let cells = [&[start, figure(row), ratio], others].concat();
    format!("{} | {place} |\n", cells.join(" | "))
}

/// `NVIDIA H100 80GB HBM3` is `H100`.
fn short(card: &str) -> &str {
    card.split(' ').nth(1).unwrap_or(card)
}

fn figure(record: &Record) -> String {
    let decimals = usize::from(record.figure < 100.0) + usize::from(record.figure < 1.0);
    format!("{:.decimals$} {}", record.figure, record.unit)
}

pub fn goal(least: f64) -> String {
    let goal = (least > 0.0).then(|| format!("{least:.2}"));
    goal.unwrap_or_default()
}

/// Bold if it is short of its goal.
pub fn marked(ratio: f64, least: f64, decimals: usize) -> String {
    let mark = if ratio < least { "**" } else { "" };
    format!("{mark}{ratio:.decimals$}{mark}")
}
