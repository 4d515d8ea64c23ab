//! What shows, from names alone, that a device can't run a function.

use super::{
    Definition, Invocation, Kind, Marking, Mention, Reach, Role, Survey, is_in_library, survey,
};

const OPERATORS: &[&str] = &["Add", "Sub", "Mul", "Div", "Rem", "Neg", "Not"];

/// `std`'s types and modules that only the host has.
const HOST_NAMES: &[&str] = &[
    "BTreeMap",
    "BTreeSet",
    "BinaryHeap",
    "BufRead",
    "BufReader",
    "BufWriter",
    "Cell",
    "Command",
    "Duration",
    "File",
    "Formatter",
    "HashMap",
    "HashSet",
    "Instant",
    "LinkedList",
    "Mutex",
    "OsString",
    "Path",
    "PathBuf",
    "Receiver",
    "RefCell",
    "RwLock",
    "Sender",
    "SystemTime",
    "VecDeque",
    "env",
    "fs",
    "io",
    "net",
    "process",
    "thread",
];
const HOST_MACROS: &[&str] = &[
    "format",
    "format_args",
    "write",
    "writeln",
    "target_update",
    "target_enter_data",
    "target_exit_data",
    "taskwait",
];
/// The crates whose types a device may have.
const DEVICE_CRATES: &[&str] = &[
    "glam",
    "half",
    "itertools",
    "libm",
    "nalgebra",
    "ndarray",
    "num_complex",
    "num_traits",
    "rand",
    "rand_pcg",
];
/// What the macros translate themselves, and so the library need not name.
const TRANSLATED: &[&str] = &[
    "into",
    "from",
    "default",
    "zero",
    "one",
    "i",
    "neg_infinity",
    "min_value",
    "max_value",
];

/// The methods that the lowering finds by a value's type, and for which it has its own refusals.
const BY_TYPE: &[&str] = &["clone", "cmp", "partial_cmp", "default", "from", "into"];

/// Why no device code can make this call, if the source leaves no doubt. The qualifier of a method is
/// its receiver's type, where that is written out.
pub fn unavailable(call: &Mention) -> Option<String> {
    // Most calls are the library's, and need no survey.
    let is_plain = call.qualifier.is_none() && is_in_library(&call.name) != Some(false);
    (!is_plain && !BY_TYPE.contains(&call.name.as_str())).then(|| survey().unavailable(call))?
}

/// The same for an operator, whose left operand has the type of this name.
pub fn undeclared_operator(name: &str, ty: &str) -> Option<String> {
    let survey = survey();
    let (impls, may_have_others) = survey.is_own_type(ty).then(|| survey.impls(name))?;
    let own = Vec::from_iter(impls.iter().filter(|own| own.owner.as_deref() == Some(ty)));
    let is_in_macro = || may_have_others || survey.reach().in_macros.contains(name);
    (!own.is_empty() && own.iter().all(|own| own.marking == Marking::None) && !is_in_macro())
        .then(|| format!("device code can't use this operator on `{ty}`: put `#[declare_target]` on its impl of `{name}`"))
}

const COLLECTIONS: &[&str] = &[
    "BTreeMap",
    "BTreeSet",
    "BinaryHeap",
    "HashMap",
    "HashSet",
    "LinkedList",
    "VecDeque",
];

/// Whether `ty::function(..)` surely gives a `ty`.
pub fn gives_own_type(ty: &str, function: &str) -> bool {
    if COLLECTIONS.contains(&ty) {
        return ["new", "from", "default", "with_capacity", "from_iter"].contains(&function);
    }
    let survey = survey();
    let files = survey.located(ty, Kind::Type).map(|(file, _)| file);
    let mut all = files.flat_map(|own| &own.outline().definitions);
    all.any(|own| own.name == function && own.owner.as_deref() == Some(ty) && own.gives_self)
        && survey.is_own_type(ty)
}

/// The type of a field, as the struct with this name spells it, unless that struct is generic.
pub fn field_type(ty: &str, field: &str) -> Option<syn::Type> {
    let survey = survey();
    let (file, own) = survey.located(ty, Kind::Type).next()?;
    (own.source.is_empty() && survey.is_own_type(ty)).then_some(())?;
    let mut all = file.outline().definitions.iter();
    let found = all.find(|own| {
        own.kind == Kind::Field && own.name == field && own.owner.as_deref() == Some(ty)
    })?;
    syn::parse_str(&found.text).ok()
}

/// Why no device can hold a value of the type with this name, if the source leaves no doubt.
pub fn undeclared_type(name: &str) -> Option<String> {
    let survey = survey();
    if COLLECTIONS.contains(&name) && survey.is_complete && survey.is_for_host(survey.reach(), name)
    {
        return Some(host_type(name));
    }
    survey.is_unmarked_type(name).then_some(())?;
    // A device sees what a wrapper derefs to.
    let (impls, may_have_others) = survey.impls("Deref");
    let derefs = may_have_others
        || impls.iter().any(|own| own.owner.as_deref() == Some(name))
        || survey.located(name, Kind::Type).any(|own| own.1.may_deref);
    // The name may also be that of a parameter, or of another crate's type that a glob imports.
    let (bounded, mut all) = (
        format!(" {name} : "),
        survey.mentioning(name).flat_map(|own| &own.definitions),
    );
    let is_other = all.any(|own| own.signature.contains(&bounded) || own.text.contains(&bounded))
        || (is_in_library(name) == Some(true) && survey.defined_here(name, Kind::Type).is_empty());
    (!derefs && !is_other && !survey.is_remote(name))
        .then(|| format!("a device can't hold a `{name}`: put `#[declare_target]` on that type"))
}

fn host_type(name: &str) -> String {
    format!(
        "a device has no `{name}`: take what the region needs out of it first, into a `Vec` or a variable"
    )
}

impl Survey {
    /// Whether the name is that of one type of the crate, which no attribute covers.
    pub(super) fn is_unmarked_type(&self, name: &str) -> bool {
        let mut all = self.located(name, Kind::Type);
        self.is_own_type(name) && all.all(|(_, own)| own.marking == Marking::None)
    }

    /// Whether the library, a macro or an indirect dependency may give a function of this name a sibling.
    fn may_be_elsewhere(&self, reach: &Reach, name: &str) -> bool {
        !self.is_complete
            || is_in_library(name) != Some(false)
            || TRANSLATED.contains(&name)
            || reach.in_macros.contains(name)
            || self.is_other_name(name, Kind::Import)
            || self.is_indirect(&["fn"], name)
    }

    /// Whether an indirect dependency defines the name with one of these keywords.
    fn is_indirect(&self, keywords: &[&str], name: &str) -> bool {
        let text = self.indirect_text.get_or_init(|| {
            self.invocation
                .as_ref()
                .map(Invocation::indirect_text)
                .unwrap_or_default()
        });
        keywords
            .iter()
            .any(|keyword| text.contains(&format!("{keyword} {name}")))
    }

    /// Whether the name is that of one struct or enum of the crate, and of nothing else.
    fn is_own_type(&self, name: &str) -> bool {
        let is_other = |kind| self.files_by_name.contains_key(&(name.to_owned(), kind));
        self.is_complete
            && name.len() > 1
            && self.located(name, Kind::Type).count() == 1
            && ![Kind::Alias, Kind::Import, Kind::Trait]
                .into_iter()
                .any(is_other)
    }

    fn unavailable(&self, call: &Mention) -> Option<String> {
        let (name, parent) = (&call.name, call.qualifier.as_deref().unwrap_or_default());
        self.is_complete.then_some(())?;
        let all = self.functions(name);
        let mut meant = Vec::from_iter(
            all.filter(|own| self.may_mean(call.role, call.qualifier.as_deref(), own)),
        );
        let is_operator = |own: &&Definition| {
            own.of_trait.as_ref().is_some_and(|of| {
                of.eq_ignore_ascii_case(&name.replace('_', ""))
                    && OPERATORS.contains(&of.trim_end_matches("Assign"))
                    && !self.has(of, Kind::Trait)
            })
        };
        if call.role == Role::Method
            && meant.iter().all(is_operator)
            && meant.iter().any(|own| own.owner.as_deref() == Some(parent))
            && self.is_own_type(parent)
            && !self.reach().in_macros.contains(name)
        {
            return Some(format!(
                "device code can't call `{name}` of `{parent}` by its name: write the operator"
            ));
        }
        // Only a trait's method can come before an inherent one, and the library has no trait for these types.
        let is_inherent =
            |own: &&Definition| own.owner.as_deref() == Some(parent) && own.of_trait.is_none();
        let is_certain = meant.iter().any(is_inherent)
            && meant.iter().all(|own| own.of_trait.is_none())
            && self.is_own_type(parent)
            && is_in_library(parent) == Some(false);
        meant.retain(|own| !is_certain || is_inherent(own));
        if call.role == Role::Method
            && parent.starts_with(char::is_uppercase)
            && meant.is_empty()
            && HOST_NAMES.contains(&parent)
            && self.is_for_host(self.reach(), parent)
        {
            return Some(host_type(parent));
        }
        if (!is_certain
            && (is_in_library(name) != Some(false) || self.may_be_elsewhere(self.reach(), name)))
            || (is_certain
                && self.reach().in_macros.contains(name)
                && self.reach().in_macros.contains(parent))
        {
            return None;
        }
        if meant.iter().any(|own| own.marking != Marking::None) {
            let marked = meant.iter().filter(|own| own.marking != Marking::None);
            let obstacle = |own: &&Definition| {
                (own.marking != Marking::Own).then(|| self.reach().obstacle(self, own))?
            };
            let reasons = marked.map(obstacle).collect::<Option<Vec<_>>>()?;
            return Some(format!(
                "device code can't call `{name}`: it {}. Call it before the region, or move that part out of it",
                reasons[0]
            ));
        }
        if call.role != Role::Method && meant.is_empty() {
            let generators = match ["Rng", "rand"].iter().any(|own| parent.contains(own)) {
                true => ". For random numbers, a device has the small generators of `rand`",
                false => "",
            };
            if parent.starts_with(char::is_uppercase)
                && name.starts_with(char::is_lowercase)
                && !HOST_NAMES.contains(&parent)
                && !self.has(parent, Kind::Type)
                && self.functions(name).next().is_none()
            {
                return Some(format!(
                    "a device doesn't have `{parent}::{name}`: call it before the region, or describe `{parent}` with `#[declare_target(remote = ..)]`, as `docs/crates.md` shows{generators}"
                ));
            }
            let mut crates = self
                .invocation
                .iter()
                .flat_map(|own| &own.dependencies)
                .map(|(name, _)| name.as_str());
            let is_foreign = (crates.any(|own| own == parent) || HOST_NAMES.contains(&parent))
                && !self.has(parent, Kind::Module)
                && !self.has(parent, Kind::Type);
            let feature = if DEVICE_CRATES.contains(&parent) {
                format!(". `docs/crates.md` lists what the feature for `{parent}` gives")
            } else {
                generators.to_owned()
            };
            return (is_foreign && parent != crate::parse::paths::crate_name() && name.starts_with(char::is_lowercase)).then(|| {
                format!("a device doesn't have `{parent}::{name}`: call it before the region, or describe it with `#[declare_target(remote = {parent}::{name})]`{feature}")
            });
        }
        let (path, place) = match meant[..] {
            [] => {
                return Some(format!(
                    "a device doesn't have the method `{name}`: call it before the region, or use one of those that `docs/language.md` and `docs/crates.md` list"
                ));
            }
            [Definition { owner: None, .. }, ..] => (name.clone(), "it".to_owned()),
            [
                Definition {
                    of_trait: Some(own),
                    ..
                },
                ..,
            ] => (
                format!("{own}::{name}"),
                format!("`{own}` and on its impls"),
            ),
            [
                Definition {
                    owner: Some(owner), ..
                },
            ] => (format!("{owner}::{name}"), "its `impl`".to_owned()),
            _ => (name.clone(), "its `impl`".to_owned()),
        };
        Some(format!(
            "device code can't call `{path}`: put `#[declare_target]` on {place}, or call it before the region"
        ))
    }

    /// Whether only the host has the type or the module of this name.
    pub fn is_for_host(&self, reach: &Reach, name: &str) -> bool {
        let is_foreign = |root: &String| {
            let mut dependencies = self.invocation.iter().flat_map(|own| &own.dependencies);
            dependencies.any(|(own, source)| own == root && source.is_none())
                && !DEVICE_CRATES.contains(&root.as_str())
                && *root != crate::parse::paths::crate_name()
        };
        let is_imported = || {
            name.starts_with(char::is_uppercase)
                && reach
                    .definitions(name, Kind::Import)
                    .any(|own| is_foreign(&own.text))
                && is_in_library(name) == Some(false)
        };
        let is_own = || {
            [Kind::Type, Kind::Alias, Kind::Trait, Kind::Module]
                .into_iter()
                .any(|kind| {
                    self.files_by_name.contains_key(&(name.to_owned(), kind))
                        || reach.definitions(name, kind).next().is_some()
                })
        };
        (HOST_NAMES.contains(&name) || is_imported())
            && !is_own()
            && !self.is_remote(name)
            && !self.is_indirect(&["struct", "enum", "trait"], name)
    }
}

impl Reach {
    /// What keeps a function from a device, as the rest of a sentence that starts with "it".
    pub fn obstacle(&self, survey: &Survey, function: &Definition) -> Option<String> {
        Search {
            survey,
            reach: self,
            visited: Vec::new(),
        }
        .of(function)
    }
}

struct Search<'a> {
    survey: &'a Survey,
    reach: &'a Reach,
    /// The functions that are being searched, and those that have nothing.
    visited: Vec<*const Definition>,
}

impl Search<'_> {
    fn of(&mut self, function: &Definition) -> Option<String> {
        if !matches!(function.kind, Kind::Function | Kind::Method)
            || self.visited.contains(&std::ptr::from_ref(function))
        {
            return None;
        }
        self.visited.push(function);
        let found = function.mentions.iter().find_map(|own| self.at(own));
        self.visited
            .retain(|own| found.is_none() || !std::ptr::eq(*own, function));
        found
    }

    fn at(&mut self, mention: &Mention) -> Option<String> {
        let Mention {
            role,
            name,
            qualifier,
            line,
        } = mention;
        let is_for_host = |own: &&Mention| self.survey.is_for_host(self.reach, &own.name);
        let what = match role {
            Role::HostOnly => name.clone(),
            Role::Macro if HOST_MACROS.contains(&name.as_str()) => format!("uses `{name}!`"),
            Role::Type if is_for_host(&mention) => format!("uses `{name}`"),
            Role::Field => {
                let fields = self
                    .reach
                    .definitions(name, Kind::Field)
                    .filter(|own| qualifier.is_none() || own.owner == *qualifier);
                let types = fields
                    .map(|own| own.mentions.iter().find(is_for_host))
                    .collect::<Option<Vec<_>>>()?;
                // The field may be one of a tuple, or of a type that has no attribute.
                types
                    .first()
                    .filter(|_| qualifier.is_some())
                    .map(|ty| format!("uses the `{}` in `{name}`", ty.name))?
            }
            Role::Method | Role::Call => return self.at_call(mention),
            _ => return None,
        };
        Some(format!("{what} at line {line}"))
    }

    fn at_call(&mut self, call: &Mention) -> Option<String> {
        let (
            Mention {
                role,
                name,
                qualifier,
                line,
            },
            survey,
        ) = (call, self.survey);
        let all = self.reach.by_name.get(name).into_iter().flatten();
        let mut meant =
            Vec::from_iter(all.filter(|own| survey.may_mean(*role, qualifier.as_deref(), own)));
        let is_exact = |own: &&std::rc::Rc<Definition>| {
            qualifier.is_some() && own.owner == *qualifier && own.of_trait.is_none()
        };
        let is_certain = meant.iter().any(is_exact);
        meant.retain(|own| !is_certain || is_exact(own));
        let mut reasons = Vec::new();
        for own in meant.iter().filter(|own| own.marking != Marking::None) {
            reasons.push(
                Some(own)
                    .filter(|own| own.marking != Marking::Own)
                    .and_then(|own| self.of(own))?,
            );
        }
        // A library declares every function that it can, and the source seldom shows what is parsed.
        if name == "parse" && meant.is_empty() && survey.is_library() {
            return Some(format!(
                "calls `parse` at line {line}, which a device has only for integers, in a function with its own `#[declare_target]`"
            ));
        }
        // A variable that is called holds a closure, and a capital starts a constructor or a constant.
        let is_item = *role == Role::Method
            || qualifier.is_some()
            || survey.has(name, Kind::Function)
            || self.reach.definitions(name, Kind::Import).next().is_some();
        let is_plain = is_item
            && name.starts_with(char::is_lowercase)
            && (*role == Role::Method || !survey.is_constructor(name, None));
        (is_certain || (is_plain && !survey.may_be_elsewhere(self.reach, name))).then(|| {
            match reasons.first() {
                Some(reason) => format!("calls `{name}` at line {line}, which {reason}"),
                None if meant.is_empty() && survey.functions(name).next().is_none() => {
                    format!("calls `{name}` at line {line}, which a device doesn't have")
                }
                None => format!("calls `{name}` at line {line}, which has no `#[declare_target]`"),
            }
        })
    }
}
