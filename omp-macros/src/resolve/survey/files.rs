//! Finds the text of the crate that rustc is compiling, of its dependencies and of the device library.

use std::collections::HashSet;
use std::fs;
use std::path::{Path, PathBuf};

/// What rustc's own arguments say.
pub struct Invocation {
    pub root: PathBuf,
    pub is_library: bool,
    /// Each dependency's name, and its root if it uses `omp-offload` too.
    pub dependencies: Vec<(String, Option<PathBuf>)>,
    /// The folders with the libraries of indirect dependencies.
    folders: Vec<PathBuf>,
}

pub fn is_rustc() -> bool {
    proc_macro::is_available()
        && std::env::args_os().any(|own| Path::new(&own).extension() == Some("rs".as_ref()))
}

/// Only this lexer gives lines and columns for text that rustc did not pass to the macro.
pub fn with_own_lexer<T>(parse: impl FnOnce() -> T) -> T {
    proc_macro2::fallback::force();
    let parsed = parse();
    proc_macro2::fallback::unforce();
    parsed
}

impl Invocation {
    /// There is none in an editor or a doctest.
    pub fn read() -> Option<Self> {
        let arguments =
            Vec::from_iter(std::env::args_os().filter_map(|own| own.into_string().ok()));
        let is_root = |own: &&String| own.ends_with(".rs") && Path::new(own).is_file();
        let root = (arguments.iter().find(is_root)).filter(|_| is_rustc())?;
        let values = |option: &'static str| {
            let given = arguments.windows(2).filter(move |pair| pair[0] == option);
            given.map(|pair| pair[1].as_str())
        };
        let dependency = |(name, library): (&str, &str)| {
            let is_ours = name == crate::parse::paths::crate_name();
            let list = sources_list(Path::new(library)).filter(|_| !is_ours);
            (
                name.to_owned(),
                list.and_then(|list| offloading_root(&list)),
            )
        };
        Some(Self {
            root: root.into(),
            is_library: values("--crate-type").any(|kind| kind != "bin"),
            dependencies: Vec::from_iter(
                values("--extern")
                    .filter_map(|own| own.split_once('='))
                    .map(dependency),
            ),
            folders: Vec::from_iter(
                values("-L")
                    .filter_map(|own| own.strip_prefix("dependency="))
                    .map(PathBuf::from),
            ),
        })
    }

    /// The text of the libraries that use `omp-offload`, and that only a dependency depends on.
    pub fn indirect_text(&self) -> String {
        let entries = self
            .folders
            .iter()
            .flat_map(fs::read_dir)
            .flatten()
            .flatten();
        let libraries = entries
            .map(|own| own.path())
            .filter(|own| own.extension() == Some("rlib".as_ref()));
        let roots = HashSet::<_>::from_iter(
            libraries.filter_map(|own| offloading_root(&sources_list(&own)?)),
        );
        let is_direct = |root: &PathBuf| {
            *root == self.root
                || self
                    .dependencies
                    .iter()
                    .any(|(_, own)| own.as_ref() == Some(root))
        };
        let indirect = roots.iter().filter(|root| !is_direct(root));
        indirect
            .flat_map(|root| texts(root))
            .map(|(_, text)| text)
            .collect()
    }
}

/// Cargo keeps a list of a library's sources beside it.
fn sources_list(library: &Path) -> Option<PathBuf> {
    let stem = library.file_stem()?.to_str()?.strip_prefix("lib")?;
    Some(library.with_file_name(format!("{stem}.d")))
}

/// The root of a crate that itself depends on `omp-offload`.
fn offloading_root(list: &Path) -> Option<PathBuf> {
    let list = fs::read_to_string(list).ok()?;
    let (_, sources) = list.lines().next()?.split_once(": ")?;
    let root = PathBuf::from(sources[..sources.find(".rs")? + 3].replace("\\ ", " "));
    let mut folders = root.ancestors().skip(1);
    let manifest = folders.find_map(|own| fs::read_to_string(own.join("Cargo.toml")).ok())?;
    let needs_us = |line: &str| {
        let line = line.trim_start();
        line.contains("omp-offload")
            && !line.starts_with("name")
            && !line.starts_with("description")
    };
    manifest.lines().any(needs_us).then_some(root)
}

pub fn is_in_word(letter: char) -> bool {
    letter.is_alphanumeric() || letter == '_'
}

/// Each word that follows `before`, with the text after it.
pub fn words_after<'a>(text: &'a str, before: &'a str) -> impl Iterator<Item = (&'a str, &'a str)> {
    text.match_indices(before).map(|(at, _)| {
        let rest = text[at + before.len()..]
            .trim_start()
            .trim_start_matches("r#");
        rest.split_at(
            rest.find(|letter| !is_in_word(letter))
                .unwrap_or(rest.len()),
        )
    })
}

/// The paths in `#[path]` and `include!`, also where they start with a variable such as `OUT_DIR`.
fn given_paths(text: &str) -> impl Iterator<Item = String> {
    let quoted = ["path = \"", "path=\"", "include!(\""]
        .into_iter()
        .flat_map(|before| text.split(before).skip(1));
    let joined = text.split("include!(concat!(").skip(1).filter_map(|rest| {
        let mut strings = rest.split('"').skip(1).step_by(2);
        Some(std::env::var(strings.next()?).ok()? + strings.next()?)
    });
    quoted
        .filter_map(|rest| Some(rest.split_once('"')?.0.to_owned()))
        .chain(joined)
}

/// Every file that `root` may lead to. It goes by text, and so sees into macros and `cfg`s.
pub fn texts(root: &Path) -> Vec<(PathBuf, String)> {
    let (mut waiting, mut seen, mut found) = (vec![root.to_owned()], HashSet::new(), Vec::new());
    while let Some(path) = waiting.pop() {
        let is_new = path.canonicalize().is_ok_and(|own| seen.insert(own));
        let Some(text) = is_new.then(|| fs::read_to_string(&path).ok()).flatten() else {
            continue;
        };
        let parent = path.parent().unwrap_or(&path);
        let mut folders = vec![parent.to_owned(), path.with_extension("")];
        let given = Vec::from_iter(given_paths(&text));
        let mut modules = Vec::from_iter(words_after(&text, "mod "));
        // A macro may make a module of any word or path.
        if words_after(&text, "mod $").any(|(_, rest)| rest.starts_with(';')) {
            let words = HashSet::<_>::from_iter(text.split(|letter| !is_in_word(letter)));
            modules.extend(words.into_iter().map(|word| (word, ";")));
            let strings = text.split('"').filter(|own| own.ends_with(".rs"));
            waiting.extend(strings.map(|own| parent.join(own)));
        }
        let inline = modules.iter().filter(|(_, rest)| !rest.starts_with(';'));
        for name in given
            .iter()
            .map(String::as_str)
            .chain(inline.map(|(name, _)| *name))
            .filter(|name| !name.is_empty())
        {
            let inner = folders.iter().map(|own| own.join(name));
            folders.extend(Vec::from_iter(
                inner.filter(|own| own.is_dir() && !folders.contains(own)),
            ));
        }
        for folder in &folders {
            waiting.extend(
                given
                    .iter()
                    .filter(|own| own.ends_with(".rs"))
                    .map(|own| folder.join(own)),
            );
            for (name, _) in modules.iter().filter(|(_, rest)| rest.starts_with(';')) {
                waiting.extend([
                    folder.join(format!("{name}.rs")),
                    folder.join(name).join("mod.rs"),
                ]);
            }
        }
        found.push((path, text));
    }
    found
}

/// Every word in the code of the device library, which lies beside this crate.
pub fn library_words() -> Option<HashSet<String>> {
    let own = Path::new(env!("CARGO_MANIFEST_DIR"));
    let folders = ["omp-rt", concat!("omp-rt-", env!("CARGO_PKG_VERSION"))];
    let roots = folders.map(|name| own.with_file_name(name).join("src/api/library/mod.rs"));
    let texts = texts(roots.iter().find(|root| root.is_file())?);
    let features = [
        ("complex", cfg!(feature = "num-complex")),
        ("glam", cfg!(feature = "glam")),
        ("libm", cfg!(feature = "libm")),
        ("nalgebra", cfg!(feature = "nalgebra")),
        ("ndarray", cfg!(feature = "ndarray")),
        ("rand", cfg!(feature = "rand")),
    ];
    let is_built = |path: &Path| {
        let parts = path.iter().rev().take_while(|part| *part != "library");
        let mut stems = parts.filter_map(|part| Path::new(part).file_stem());
        stems.all(|stem| !features.iter().any(|(name, is_on)| stem == *name && !is_on))
    };
    let lines = texts
        .iter()
        .filter(|(path, _)| is_built(path))
        .flat_map(|(_, text)| text.lines());
    let code = lines.filter(|line| !line.trim_start().starts_with("//"));
    let words =
        HashSet::<_>::from_iter(code.flat_map(|line| line.split(|letter| !is_in_word(letter))));
    Some(words.into_iter().map(str::to_owned).collect())
}
