//! Finds what lies beside the binary in a bundle, and otherwise in the checkout.

use std::path::{Path, PathBuf};
use std::process::Command;

const SOURCES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/benches/programs");

/// The folder that holds the Python package `peers`.
pub fn folder() -> PathBuf {
    let binary = std::env::current_exe().unwrap_or_default();
    let bundle = binary.ancestors().nth(2);
    let bundle = bundle.filter(|folder| folder.join("peers").is_dir());
    bundle.unwrap_or(Path::new(SOURCES)).into()
}

/// The commit that is measured.
pub fn commit() -> String {
    let from_git = || {
        let mut git = Command::new("git");
        git.args(["describe", "--always", "--dirty", "--exclude=*"]);
        let output = git.current_dir(SOURCES).output().ok()?;
        output.status.success().then_some(output.stdout)
    };
    let bundled = std::fs::read(folder().join("commit")).ok();
    match bundled.or_else(from_git) {
        Some(text) => String::from_utf8_lossy(&text).trim().into(),
        None => "unknown".into(),
    }
}
