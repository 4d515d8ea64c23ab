//! Builds a program from the cases that rustc accepts, and judges its errors in the others.
//! Each case has a file to itself, so a message's place says whose it is.

use std::fs;
use std::io::{Error, Result};
use std::path::Path;
use std::process::Command;

use serde_json::Value;

use crate::Case;

pub struct Named {
    pub name: String,
    /// Its place among the cases of every kind, which decides its sizes.
    pub number: u64,
    pub case: Case,
}

pub struct Build<'a> {
    pub seed: u64,
    pub checks_overflow: bool,
    pub folder: &'a Path,
    pub rustc: &'a str,
    pub flags: &'a [String],
}

struct Diagnostic {
    rendered: String,
    /// Without the quoted source, which would name every cause, but with any one name that it underlines.
    prose: String,
}

fn underlined_name(span: &Value) -> Option<&str> {
    let line = &span["text"][0];
    let column = |key| Some(line[key].as_u64()? as usize - 1);
    let text = line["text"]
        .as_str()?
        .get(column("highlight_start")?..column("highlight_end")?)?;
    text.chars()
        .all(|letter| letter.is_alphanumeric() || letter == '_')
        .then_some(text)
}

fn prose(diagnostic: &Value) -> String {
    let list = |key| diagnostic[key].as_array().into_iter().flatten();
    let labels = list("spans").map(|span| &span["label"]);
    let own = labels.chain([&diagnostic["message"]]);
    let own = own
        .filter_map(Value::as_str)
        .chain(list("spans").filter_map(underlined_name));
    let own = own.map(str::to_owned);
    Vec::from_iter(own.chain(list("children").map(prose))).join("\n")
}

fn without_attributes(text: &str) -> String {
    let mut text = text.to_owned();
    for plain in [
        "#[declare_target]",
        "#[offload]",
        "#[target]",
        ", DeviceCopy",
    ] {
        text = text.replace(plain, "");
    }
    for (opening, closing) in [
        ("#[target(", ")]"),
        ("#[omp(", ")]"),
        ("#[target_data(", ")]"),
        ("target_update!(", ");"),
        ("target_enter_data!(", ");"),
    ] {
        while let Some(start) = text.find(opening) {
            let length = text[start..].find(closing).expect("a directive ends") + closing.len();
            text.replace_range(start..start + length, "");
        }
    }
    text
}

impl Build<'_> {
    /// Leaves `program` in the folder. False if a case was wrongly refused.
    pub fn run(&self, cases: &[Named]) -> Result<bool> {
        fs::create_dir_all(self.folder)?;
        for Named { name, case, .. } in cases {
            let text = format!("use super::*;\n{}", case.text);
            let serial = self.folder.join(format!("serial_{name}.rs"));
            fs::write(serial, without_attributes(&text))?;
            fs::write(self.folder.join(format!("{name}.rs")), text)?;
        }
        // Errors are expected in these few, so they are found before the rest is built.
        let (mut doubtful, mut all): (Vec<_>, Vec<_>) = cases
            .iter()
            .partition(|named| !named.case.causes.is_empty());
        let is_right = self.sift(&mut doubtful, "doubtful", "--emit=metadata")?;
        all.extend(doubtful);
        Ok(self.sift(&mut all, "program", "--emit=link")? && is_right)
    }

    /// Removes cases until the rest compile, since an error in one pass hides those of later passes.
    fn sift(&self, cases: &mut Vec<&Named>, root: &str, emit: &str) -> Result<bool> {
        let mut is_right = true;
        while let Some(errors) = self.errors(cases, root, emit)? {
            let before = cases.len();
            cases.retain(|Named { name, case, .. }| {
                let within = |file: String| {
                    Vec::from_iter(errors.iter().filter(|error| error.rendered.contains(&file)))
                };
                let own = within(format!("/{name}.rs:"));
                let serial = within(format!("/serial_{name}.rs:"));
                let names_cause = |error: &&&Diagnostic| {
                    case.causes.iter().any(|cause| error.prose.contains(cause))
                };
                let complaint = match (serial.first(), own.first(), own.iter().find(names_cause)) {
                    (None, None, _) => return true,
                    (None, _, Some(error)) => {
                        let title = error.rendered.lines().next().unwrap_or_default();
                        println!("refused {name}: {title}");
                        return false;
                    }
                    (Some(error), ..) => format!("it is not valid Rust\n{}", error.rendered),
                    (_, Some(error), _) => format!(
                        "it is refused, and not for one of {:?}\n{}",
                        case.causes, error.rendered
                    ),
                };
                eprintln!("seed {}, {name}: {complaint}", self.seed);
                is_right = false;
                false
            });
            if cases.len() == before {
                errors
                    .iter()
                    .for_each(|error| eprint!("{}", error.rendered));
                return Err(Error::other("rustc failed outside the cases"));
            }
        }
        Ok(is_right)
    }

    /// `None` if the cases compile.
    fn errors(&self, cases: &[&Named], root: &str, emit: &str) -> Result<Option<Vec<Diagnostic>>> {
        let root = self.folder.join(format!("{root}.rs"));
        fs::write(&root, self.root(cases))?;
        let output = Command::new(self.rustc)
            .args(self.flags)
            .arg(format!("-Coverflow-checks={}", self.checks_overflow))
            .args([emit, "--error-format=json", "--out-dir"])
            .args([self.folder, &root])
            .output()?;
        let read = |line: &str| {
            let diagnostic = serde_json::from_str::<Value>(line).unwrap_or_default();
            let rendered = diagnostic["rendered"].as_str();
            Diagnostic {
                rendered: rendered.map_or_else(|| format!("{line}\n"), str::to_owned),
                prose: prose(&diagnostic),
            }
        };
        let lines = String::from_utf8_lossy(&output.stderr);
        Ok((!output.status.success()).then(|| lines.lines().map(read).collect()))
    }

    fn root(&self, cases: &[&Named]) -> String {
        let (mut modules, mut rows) = (String::new(), String::new());
        for Named { name, number, case } in cases {
            let Case { loops, causes, .. } = case;
            modules += &format!("mod {name};\nmod serial_{name};\n");
            rows += &format!(
                "Case {{ name: {name:?}, number: {number}, loops: {loops}, causes: &{causes:?}, \
                 serial: serial_{name}::case, offloaded: {name}::case }},\n"
            );
        }
        format!(
            "{}\n{modules}const SEED: usize = {};\nconst CHECKS_OVERFLOW: bool = {};\n\
             const CASES: &[Case] = &[\n{rows}];\n",
            include_str!("../harness.rs.in"),
            self.seed,
            self.checks_overflow,
        )
    }
}
