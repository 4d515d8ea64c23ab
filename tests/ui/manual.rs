//! Keeps the manual's list of what works in a region true.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::{BufRead, BufReader};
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

/// The functions of every `#[device_library]` item that users can call by name. A family that a macro
/// names, such as the swizzles, is described in words.
fn in_library() -> BTreeSet<String> {
    let (mut names, mut inside) = (BTreeSet::new(), false);
    for line in sources("omp-rt/src/api/library".as_ref()).lines() {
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
                    .filter(|name| !name.starts_with("omp_") && !name.starts_with('$'))
                    .map(str::to_owned),
            );
        }
        inside &= line.starts_with(' ') || !line.ends_with([';', '}']);
    }
    names
}

fn in_manual() -> BTreeSet<String> {
    let manual = sources("docs".as_ref());
    let sections = manual.split("\n# ").flat_map(|page| page.split("\n## "));
    let cells = sections
        .filter(|section| section.starts_with("Methods and functions"))
        .flat_map(str::lines)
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

/// The dump of a region that was built for a device starts with what it calls.
#[test]
#[ignore = "needs the device tests' dumps: scripts/test-full runs it"]
fn the_device_tests_ran_everything_that_the_manual_lists() {
    let folder = std::env::var_os("OMPX_DUMP_DIR").expect("OMPX_DUMP_DIR has the dumps");
    let mut missing = in_manual();
    for entry in fs::read_dir(folder).unwrap() {
        let path = entry.unwrap().path();
        if path.extension().is_some_and(|own| own == "ir") {
            let first = BufReader::new(File::open(path).unwrap()).lines().next();
            let first = first.unwrap().unwrap();
            let calls = first.strip_prefix("// library calls: ").unwrap_or_default();
            for name in calls.split(' ') {
                missing.remove(name);
            }
        }
    }
    assert!(missing.is_empty(), "no region called {missing:?}");
}
