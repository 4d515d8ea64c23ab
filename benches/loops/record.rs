//! One measurement, as a line that survives in a log.

use std::fmt;

const TAG: &str = "result";

#[derive(Clone)]
pub struct Record {
    pub name: String,
    /// For a whole program, its suite.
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
    pub program: Option<Program>,
}

/// What only a whole program's record has.
#[derive(Clone)]
pub struct Program {
    pub peer_figure: f64,
    pub commit: String,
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
            ref rest @ ..,
        ] = fields[..]
        else {
            return None;
        };
        let figure = figure.parse().ok()?;
        let (ratio, program) = match *rest {
            [] => (ratio.parse().ok()?, None),
            // Three decimals are too few for a small ratio.
            [peer_figure, commit] => {
                let (peer_figure, commit) = (peer_figure.parse().ok()?, commit.into());
                (
                    figure / peer_figure,
                    Some(Program {
                        peer_figure,
                        commit,
                    }),
                )
            }
            _ => return None,
        };
        Some(Self {
            name: name.into(),
            size: size.into(),
            runner: runner.into(),
            machine: machine.into(),
            figure,
            unit: unit.into(),
            peer: peer.into(),
            ratio,
            least: least.parse().ok()?,
            program,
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
        write!(f, "{}\t{:.3}\t{:.2}", self.peer, self.ratio, self.least)?;
        match &self.program {
            Some(program) => write!(f, "\t{:.3}\t{}", program.peer_figure, program.commit),
            None => Ok(()),
        }
    }
}
