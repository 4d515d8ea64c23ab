//! `OMPX_DUMP_DIR`: each kernel's IR and code, as files.

use std::borrow::Cow;
use std::fs;
use std::path::{Path, PathBuf};

use omp_compiler::{Code, Module};

use crate::base::log;
use crate::base::settings::settings;

/// Leaves room for the hash and the extension in the 255 bytes that file systems allow.
const MAX_STEM: usize = 160;

/// Writes `text()` to a file named after `region`, if dumping is on.
pub fn text(region: &str, extension: &str, text: impl FnOnce() -> String) {
    if is_on() {
        file(region, extension, text().as_bytes());
    }
}

pub(crate) fn module(region: &str, module: &Module) {
    if is_on() {
        file(region, extension(&module.code), &code_bytes(&module.code));
    }
}

pub(crate) fn extension(code: &Code) -> &'static str {
    match code {
        Code::SpirV(_) => "spv",
        Code::OpenClC(_) => "cl",
        Code::CudaC(_) => "cu",
        Code::Ir(_) => "scheduled.ir",
    }
}

pub(crate) fn code_bytes(code: &Code) -> Cow<'_, [u8]> {
    match code {
        Code::SpirV(words) => words.iter().flat_map(|word| word.to_ne_bytes()).collect(),
        Code::OpenClC(source) | Code::CudaC(source) => source.as_bytes().into(),
        Code::Ir(program) => program.0.kernel().to_string().into_bytes().into(),
    }
}

fn folder() -> Option<&'static Path> {
    settings().ok()?.dump_dir.as_deref()
}

#[inline]
pub(crate) fn is_on() -> bool {
    folder().is_some()
}

/// Gives the file's path, if dumping is on and it could be written.
pub(crate) fn file(region: &str, extension: &str, contents: &[u8]) -> Option<PathBuf> {
    let folder = folder()?;
    let path = folder.join(file_name(region, extension, contents));
    if let Err(error) = fs::create_dir_all(folder).and_then(|()| fs::write(&path, contents)) {
        log::warn_once(&format!(
            "cannot write to OMPX_DUMP_DIR={folder:?}: {error}"
        ));
        return None;
    }
    log::debug(|| format!("wrote {}", path.display()));
    Some(path)
}

/// The hash keeps a region's variants apart, and regions whose names differ only in odd characters.
fn file_name(region: &str, extension: &str, contents: &[u8]) -> String {
    let plain = |c: char| if c.is_ascii_alphanumeric() { c } else { '_' };
    let stem: String = region.chars().take(MAX_STEM).map(plain).collect();
    let hash = xxhash_rust::xxh3::xxh3_64(contents);
    format!("{stem}.{hash:016x}.{extension}")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_stay_inside_the_folder() {
        let name = file_name(&"../é\"%n*/".repeat(100), "cl", b"");
        assert!(
            name.starts_with("______n__") && name.ends_with(".cl"),
            "{name}"
        );
        assert!(
            name.len() < 255 && name.is_ascii() && !name.contains('/'),
            "{name}"
        );
    }

    #[test]
    fn variants_of_one_region_get_their_own_files() {
        assert_ne!(file_name("f", "cl", b"a"), file_name("f", "cl", b"b"));
    }
}
