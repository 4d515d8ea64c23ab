//! Keeps the manual's list of what works in a region true.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

fn sources(folder: &Path) -> String {
    let read = |path: &Path| {
        if path.is_dir() {
            sources(path)
        } else {
            fs::read_to_string(path).unwrap()
        }
    };
    fs::read_dir(folder)
        .unwrap()
        .map(|entry| read(&entry.unwrap().path()))
        .collect()
}

/// The functions of every `#[device_library]` item that users can call by name.
fn in_library() -> BTreeSet<String> {
    let (mut names, mut inside) = (BTreeSet::new(), false);
    for line in sources("omp-rt/src/library".as_ref()).lines() {
        inside = (inside || line == "#[device_library]" || line.contains("#[origin("))
            && !(["impl", "    DeviceOperator<"]
                .iter()
                .any(|start| line.starts_with(start))
                && line.contains("DeviceOperator<"));
        if let Some(signature) = line.trim_start().strip_prefix("fn ").filter(|_| inside) {
            names.extend(
                signature
                    .split(['(', '<'])
                    .next()
                    .filter(|name| !name.starts_with("omp_"))
                    .map(str::to_owned),
            );
        }
        inside &= line.starts_with(' ') || !line.ends_with([';', '}']);
    }
    names
}

fn in_manual() -> BTreeSet<String> {
    &on_page("docs/language.md") | &on_page("docs/arrays.md")
}

fn on_page(path: &str) -> BTreeSet<String> {
    let manual = fs::read_to_string(path).unwrap();
    let section = manual
        .split("\n## ")
        .find(|section| section.starts_with("Methods and functions"))
        .unwrap();
    let cells = section
        .lines()
        .filter_map(|row| row.strip_prefix("| ")?.split(" | ").nth(1));
    cells
        .flat_map(|cell| cell.split('`').skip(1).step_by(2))
        .map(str::to_owned)
        .collect()
}

#[test]
fn the_manual_lists_exactly_what_the_device_library_has() {
    let (library, manual) = (in_library(), in_manual());
    assert!(library.len() > 200);
    assert_eq!(
        Vec::from_iter(library.symmetric_difference(&manual)),
        Vec::<&String>::new()
    );
}

#[test]
fn the_device_tests_call_everything_that_the_manual_lists() {
    let tests = sources("tests/device".as_ref()) + &sources("examples".as_ref());
    let is_called = |name: &String| {
        [".", "::", " "].iter().any(|before| {
            ["(", "::<"]
                .iter()
                .any(|after| tests.contains(&format!("{before}{name}{after}")))
        })
    };
    assert_eq!(
        Vec::from_iter(in_manual().into_iter().filter(|name| !is_called(name))),
        Vec::<String>::new()
    );
}
