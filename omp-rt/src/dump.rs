//! `OMPX_DUMP_DIR`: each kernel's IR and code, as files.

use std::borrow::Cow;
use std::fs;
use std::path::Path;

use omp_compiler::{Code, Module};

use crate::log;
use crate::settings::settings;

/// Leaves room for the hash and the extension in the 255 bytes that file systems allow.
const MAX_STEM: usize = 160;

/// Writes `text()` to a file named after `region`, if dumping is on.
pub fn text(region: &str, extension: &str, text: impl FnOnce() -> String) {
    if let Some(folder) = folder() {
        write(folder, region, extension, text().as_bytes());
    }
}

pub(crate) fn module(region: &str, module: &Module) {
    if let Some(folder) = folder() {
        let extension = match module.code {
            Code::SpirV(_) => "spv",
            Code::OpenClC(_) => "cl",
            Code::CudaC(_) => "cu",
            Code::Ir(_) => "scheduled.ir",
        };
        write(folder, region, extension, &code_bytes(&module.code));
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

fn write(folder: &Path, region: &str, extension: &str, contents: &[u8]) {
    let path = folder.join(file_name(region, extension, contents));
    match fs::create_dir_all(folder).and_then(|()| fs::write(&path, contents)) {
        Ok(()) => log::debug(|| format!("wrote {}", path.display())),
        Err(error) => log::warn_once(&format!(
            "cannot write to OMPX_DUMP_DIR={folder:?}: {error}"
        )),
    }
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
