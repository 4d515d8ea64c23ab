//! One measurement, as a line that survives in a log.

use std::fmt;

const TAG: &str = "result";

#[derive(Clone)]
pub struct Record {
    pub name: String,
    pub size: String,
    /// A plugin, `HOST`, or `clang`.
    pub runner: String,
    pub machine: String,
    pub figure: f64,
    pub unit: String,
    /// Empty for clang, as are the numbers after it.
    pub peer: String,
    pub ratio: f64,
    pub least: f64,
}

impl Record {
    /// `None` for a log's other lines.
    pub fn parse(line: &str) -> Option<Self> {
        let fields: Vec<&str> = line.split('\t').collect();
        let [
            TAG,
            name,
            size,
            runner,
            machine,
            figure,
            unit,
            peer,
            ratio,
            least,
        ] = fields[..]
        else {
            return None;
        };
        Some(Self {
            name: name.into(),
            size: size.into(),
            runner: runner.into(),
            machine: machine.into(),
            figure: figure.parse().ok()?,
            unit: unit.into(),
            peer: peer.into(),
            ratio: ratio.parse().ok()?,
            least: least.parse().ok()?,
        })
    }

    pub fn is_same_row(&self, other: &Self) -> bool {
        (&self.name, &self.size) == (&other.name, &other.size)
    }
}

impl fmt::Display for Record {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let words = [TAG, &self.name, &self.size, &self.runner, &self.machine].join("\t");
        write!(f, "{words}\t{:.3}\t{}\t", self.figure, self.unit)?;
        write!(f, "{}\t{:.3}\t{:.2}", self.peer, self.ratio, self.least)
    }
}
