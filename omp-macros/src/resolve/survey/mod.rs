//! What the crate's source says of a name, where a macro's own input doesn't show it.
//!
//! The survey has no types, so a name stands for every definition that it may mean. Its answers only
//! choose what code to write. rustc checks that code, so a wrong answer can't give a wrong result.

pub mod cases;
mod files;
mod obstacles;
mod outline;
mod reach;
mod values;

use std::cell::{OnceCell, RefCell};
use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::rc::Rc;

pub use files::{Invocation, is_rustc, with_own_lexer};
pub use obstacles::{
    field_type, gives_own_type, unavailable, undeclared_operator, undeclared_type,
};
pub use outline::{ANY_TYPE, Context, Definition, Kind, Marking, Mention, Outline, Role};
pub use outline::{is_for_host, is_target_chain};
pub use reach::Reach;

/// The words after which a name is defined, with what it may then be.
const KEYWORDS: &[(&str, &[Kind])] = &[
    ("fn ", &[Kind::Function, Kind::Method]),
    ("const ", &[Kind::Constant]),
    ("static ", &[Kind::Constant]),
    ("struct ", &[Kind::Type]),
    ("enum ", &[Kind::Type]),
    ("type ", &[Kind::Alias]),
    ("trait ", &[Kind::Trait]),
    ("mod ", &[Kind::Module]),
    (" as ", &[Kind::Import]),
    ("macro_rules!", &[Kind::Macro]),
];

pub struct File {
    pub path: PathBuf,
    /// The name of its crate, unless that is the one that is being compiled.
    pub dependency: Option<String>,
    text: String,
    /// Only the files that a question is about are parsed.
    outline: OnceCell<Rc<Outline>>,
}

#[derive(Default)]
pub struct Survey {
    invocation: Option<Invocation>,
    files: Vec<File>,
    /// Whether those show all of the crate's device code.
    pub is_complete: bool,
    /// The files whose text seems to define each name.
    files_by_name: HashMap<(String, Kind), Vec<usize>>,
    indirect_text: OnceCell<String>,
    reach: OnceCell<Reach>,
    undeclared_impls: RefCell<HashMap<String, bool>>,
    remote: OnceCell<HashSet<String>>,
    /// The traits that may follow `dyn`.
    objects: OnceCell<HashSet<String>>,
    has_unsized: OnceCell<bool>,
    /// The declared items that macros have been given, for where they are in no file.
    seen: RefCell<Vec<Definition>>,
}

/// The device library keeps to Rust's conventions, and so needs no survey.
fn is_runtime() -> bool {
    std::env::var("CARGO_CRATE_NAME").is_ok_and(|name| name == "omp_rt")
}

/// With no source to read, as in an editor or a doctest, the survey is empty.
pub fn survey() -> Rc<Survey> {
    thread_local!(static SURVEY: Rc<Survey> = Rc::new(Invocation::read().filter(|_| !is_runtime()).map(Survey::of).unwrap_or_default()));
    SURVEY.with(Rc::clone)
}

/// Whether the device library may have something of this name. `None` if its source is not there.
pub fn is_in_library(name: &str) -> Option<bool> {
    thread_local!(static WORDS: Option<HashSet<String>> = files::library_words());
    WORDS.with(|words| Some(words.as_ref()?.contains(name)))
}

impl File {
    pub fn outline(&self) -> &Rc<Outline> {
        self.outline.get_or_init(|| {
            let outline = |file: syn::File| Outline::of_items(&file.items, &Context::default());
            Rc::new(with_own_lexer(|| {
                syn::parse_file(&self.text).map(outline).unwrap_or_default()
            }))
        })
    }

    fn has_attributes(&self) -> bool {
        ["target", "offload", "omp(", "DeviceCopy"]
            .iter()
            .any(|word| self.text.contains(word))
    }
}

impl Survey {
    fn of(invocation: Invocation) -> Self {
        let dependencies = invocation.dependencies.iter();
        let roots =
            dependencies.filter_map(|(name, root)| Some((Some(name.clone()), root.as_ref()?)));
        let mut survey = Self::default();
        for (dependency, root) in [(None, &invocation.root)].into_iter().chain(roots) {
            survey
                .files
                .extend(files::texts(root).into_iter().map(|(path, text)| File {
                    path,
                    dependency: dependency.clone(),
                    text,
                    outline: OnceCell::new(),
                }));
        }
        for (position, file) in survey.files.iter().enumerate() {
            for (keyword, kinds) in KEYWORDS {
                let names = HashSet::<_>::from_iter(
                    files::words_after(&file.text, keyword).map(|(name, _)| name),
                );
                for key in names
                    .iter()
                    .flat_map(|name| kinds.iter().map(|kind| (name.to_string(), *kind)))
                {
                    let files = survey.files_by_name.entry(key).or_default();
                    files.extend((files.last() != Some(&position)).then_some(position));
                }
            }
        }
        let renames = ["declare_target as ", "::target as ", "::offload as "];
        let hides_attributes = |file: &File| renames.iter().any(|own| file.text.contains(own));
        survey.is_complete = !survey.files.iter().any(hides_attributes);
        survey.invocation = Some(invocation);
        survey
    }

    pub fn is_library(&self) -> bool {
        self.invocation.as_ref().is_none_or(|own| own.is_library)
    }

    pub fn file(&self, path: &Path) -> Option<&File> {
        let wanted = path.canonicalize().ok()?;
        let mut alike = self
            .files
            .iter()
            .filter(|own| own.path.file_name() == path.file_name());
        alike.find(|own| own.path.canonicalize().is_ok_and(|own| own == wanted))
    }

    /// The definitions of the items with this name, each with its file.
    pub fn located<'a>(
        &'a self,
        name: &'a str,
        kind: Kind,
    ) -> impl Iterator<Item = (&'a File, &'a Definition)> {
        let files = self
            .files_by_name
            .get(&(name.to_owned(), kind))
            .into_iter()
            .flatten();
        files
            .map(|position| &self.files[*position])
            .flat_map(move |file| {
                let named = file
                    .outline()
                    .definitions
                    .iter()
                    .filter(move |own| own.name == name && own.kind == kind);
                named.map(move |own| (file, own))
            })
    }

    /// The functions and methods of this name.
    pub fn functions<'a>(&'a self, name: &'a str) -> impl Iterator<Item = &'a Definition> {
        [Kind::Function, Kind::Method]
            .into_iter()
            .flat_map(|kind| self.located(name, kind))
            .map(|(_, own)| own)
    }

    /// Whether one of these names may be a generic function that mentions a wanted name, or leads to one.
    pub fn leads_to(&self, mut names: Vec<String>, is_wanted: &dyn Fn(&str) -> bool) -> bool {
        let mut seen = HashSet::new();
        while let Some(name) = names.pop() {
            if is_wanted(&name) {
                return true;
            }
            if seen.insert(name.clone()) {
                let is_generic = |own: &&Definition| {
                    !own.signature.is_empty()
                        || !own.text.is_empty()
                        || own.owner.as_deref() == Some(ANY_TYPE)
                };
                let mentions = self
                    .functions(&name)
                    .filter(is_generic)
                    .flat_map(|own| &own.mentions);
                names.extend(mentions.map(|own| own.name.clone()));
            }
        }
        false
    }

    /// The definitions of this name and kind. If the files have none, it gives those that have been [seen](Self::note).
    pub fn defined(&self, name: &str, kind: Kind) -> Vec<Definition> {
        let is_wanted = |own: &&Definition| own.name == name && own.kind == kind;
        let found = Vec::from_iter(self.located(name, kind).map(|(_, own)| own.clone()));
        match found.is_empty() {
            true => self
                .seen
                .borrow()
                .iter()
                .filter(is_wanted)
                .cloned()
                .collect(),
            false => found,
        }
    }

    /// Those in the file that is being expanded.
    fn defined_here(&self, name: &str, kind: Kind) -> Vec<Definition> {
        let here = proc_macro2::Span::call_site().local_file();
        let here = here.and_then(|path| Some(&self.file(&path)?.path));
        let near = self
            .located(name, kind)
            .filter(|(file, _)| Some(&file.path) == here);
        near.map(|(_, own)| own.clone()).collect()
    }

    /// The same, or all of them if that file has none.
    pub fn nearest(&self, name: &str, kind: Kind) -> Vec<Definition> {
        match self.defined_here(name, kind) {
            near if near.is_empty() => self.defined(name, kind),
            near => near,
        }
    }

    /// Whether the name may be an item of this kind, under its own name or another.
    pub fn has(&self, name: &str, kind: Kind) -> bool {
        let renamed = self
            .defined(name, Kind::Import)
            .into_iter()
            .filter_map(|own| own.owner);
        [name.to_owned()]
            .into_iter()
            .chain(renamed)
            .any(|name| !self.defined(&name, kind).is_empty())
    }

    /// Keeps the definitions of an item, which may be a doctest's or a macro's.
    pub fn note(&self, item: &syn::Item) {
        let outline = Outline::of_items([item], &Context::marked(Marking::Own));
        let mut seen = self.seen.borrow_mut();
        for own in outline.definitions {
            seen.retain(|old| {
                (&old.name, old.kind, &old.owner) != (&own.name, own.kind, &own.owner)
            });
            seen.push(own);
        }
    }

    /// The outlines of the files whose text has `word`.
    pub fn mentioning<'a>(&'a self, word: &'a str) -> impl Iterator<Item = &'a Rc<Outline>> {
        self.files
            .iter()
            .filter(move |file| file.text.contains(word))
            .map(File::outline)
    }

    /// Whether the crate describes a function or a type of this name from another crate.
    pub fn is_remote(&self, name: &str) -> bool {
        let files = self
            .files
            .iter()
            .filter(|file| file.text.contains("(remote"));
        let remote = self.remote.get_or_init(|| {
            files
                .flat_map(|file| file.outline().remote.clone())
                .collect()
        });
        remote.contains(name)
    }

    /// The impls of a trait, and whether a macro may write others.
    pub fn impls(&self, name: &str) -> (Vec<Definition>, bool) {
        let is_header = |line: &str| line.contains(name) && line.contains(" for");
        let files = self.files.iter().filter(|file| {
            file.text.contains(name) && (file.has_attributes() || file.text.lines().any(is_header))
        });
        let outlines = Vec::from_iter(files.map(File::outline));
        let all = outlines.iter().flat_map(|own| &own.definitions);
        let mut words = outlines
            .iter()
            .flat_map(|own| &own.macros)
            .flat_map(|(_, words)| words.windows(2));
        (
            all.filter(|own| own.kind == Kind::Impl && own.name == name)
                .cloned()
                .collect(),
            words.any(|pair| pair[0].name == name && pair[1].name == "for"),
        )
    }

    /// Whether some type that a device has does not declare its impl of this trait.
    pub fn has_undeclared_impl(&self, name: &str) -> bool {
        let is_on_device = |ty: &String| {
            self.located(ty, Kind::Type)
                .any(|(_, own)| own.marking == Marking::Own)
        };
        let find = || {
            (self.impls(name).0.iter())
                .any(|own| own.marking == Marking::None && own.owner.iter().any(is_on_device))
        };
        *self
            .undeclared_impls
            .borrow_mut()
            .entry(name.to_owned())
            .or_insert_with(find)
    }

    /// Whether it is a variant of the enum `owner`, or without that of any enum or a tuple struct.
    pub fn is_constructor(&self, name: &str, owner: Option<&str>) -> bool {
        let mut all = self.mentioning(name).flat_map(|own| &own.definitions);
        all.any(|own| {
            own.kind == Kind::Constructor
                && own.name == name
                && owner.is_none_or(|owner| own.owner.as_deref() == Some(owner))
        })
    }

    /// Whether the text of the enum's file may have this variant, which spares parsing most files.
    fn has_lower_variant(&self, owner: &str, name: &str) -> bool {
        let files = self
            .files_by_name
            .get(&(owner.to_owned(), Kind::Type))
            .into_iter()
            .flatten();
        files
            .map(|position| &self.files[*position].text)
            .any(|text| text.contains(&format!("enum {owner}")) && text.contains(name))
    }

    /// Whether a capitalised name in a pattern in this file can only be a new variable.
    pub fn is_unknown_in(&self, name: &str, path: &Path) -> bool {
        let Some(outline) = self
            .file(path)
            .map(File::outline)
            .filter(|_| self.is_complete)
        else {
            return false;
        };
        let is_plain = |glob: &Vec<String>| {
            glob.last()
                .is_some_and(|last| last == "prelude" || *last == crate::parse::paths::crate_name())
        };
        let in_macros = outline.macros.iter().filter(|(_, words)| {
            words
                .iter()
                .any(|own| own.name == "const" || own.name == "enum")
        });
        outline.globs.iter().all(is_plain)
            && !outline
                .definitions
                .iter()
                .any(|own| own.name == name && own.kind != Kind::Field)
            && !in_macros
                .flat_map(|(_, words)| words)
                .any(|own| own.name == name)
    }
}
