//! Which definitions a region may use, directly or through others.

use std::collections::{HashMap, HashSet};
use std::rc::Rc;

use super::{ANY_TYPE, Definition, Kind, Marking, Mention, Outline, Role, Survey};

/// The words that show a macro to write device code.
const ATTRIBUTES: &[&str] = &["target", "declare_target", "omp"];

/// The names that device code mentions.
#[derive(Default)]
pub struct Reach {
    /// The definitions in the files that have attributes.
    pub(super) by_name: HashMap<String, Vec<Rc<Definition>>>,
    /// The words of the macros that write device code.
    pub(super) in_macros: HashSet<String>,
    mentioned: HashMap<String, HashSet<(Role, Option<String>)>>,
    /// The types and traits whose values device code may meet.
    types: HashSet<String>,
    is_library: bool,
}

fn writes_impls(own: &Definition) -> bool {
    own.kind == Kind::Macro && own.mentions.iter().any(|word| word.name == "impl")
}

impl Survey {
    pub fn reach(&self) -> &Reach {
        self.reach.get_or_init(|| self.reach_with(None))
    }

    /// The same, as if the crate also had `more`.
    pub fn reach_with(&self, more: Option<&Outline>) -> Reach {
        let files = self.files.iter().filter(|file| file.has_attributes());
        let outlines = Vec::from_iter(files.map(|file| &**file.outline()).chain(more));
        let mut reach = Reach {
            is_library: self.is_library(),
            ..Reach::default()
        };
        let macros = || outlines.iter().flat_map(|own| &own.macros);
        for mut own in outlines.iter().flat_map(|own| &own.definitions).cloned() {
            // Its calls give the types and some of the code.
            if own.marking != Marking::None && writes_impls(&own) {
                let calls = macros().filter(|(name, _)| *name == own.name);
                own.mentions = calls.flat_map(|(_, words)| words).cloned().collect();
                (reach.in_macros).extend(own.mentions.iter().map(|word| word.name.clone()));
            }
            let named = reach.by_name.entry(own.name.clone()).or_default();
            named.push(Rc::new(own));
        }
        let has_attribute = |words: &[Mention]| {
            words
                .iter()
                .any(|own| ATTRIBUTES.contains(&own.name.as_str()))
        };
        let writers = HashSet::<_>::from_iter(
            macros()
                .filter(|(_, words)| has_attribute(words))
                .map(|(name, _)| name),
        );
        let is_writer = |name: &String| writers.contains(name) && self.has(name, Kind::Macro);
        let written = macros().filter(|(name, words)| {
            is_writer(name)
                || (writers.contains(name)
                    && words.iter().any(|own| {
                        ["declare_target", "offload", "parallel_for"].contains(&own.name.as_str())
                    }))
        });
        let mut waiting = Vec::from_iter(written.flat_map(|(_, words)| words).cloned());
        reach
            .in_macros
            .extend(waiting.iter().map(|own| own.name.clone()));

        let holders = HashSet::<_>::from_iter(outlines.iter().flat_map(|own| &own.holders));
        for outline in &outlines {
            let passed = outline
                .passed
                .iter()
                .filter(|(callee, _)| holders.contains(callee));
            waiting.extend(
                outline
                    .in_regions
                    .iter()
                    .chain(passed.map(|(_, path)| path))
                    .cloned(),
            );
            for near in &outline.near_regions {
                waiting.extend(self.types_shown_by(near));
            }
        }
        let mut unreached = Vec::from_iter(
            reach
                .by_name
                .values()
                .flatten()
                .filter(|own| own.marking != Marking::None || own.kind == Kind::Alias)
                .cloned(),
        );
        loop {
            while let Some(Mention {
                role,
                name,
                qualifier,
                line,
            }) = waiting.pop()
            {
                if role == Role::Type || role == Role::Word || name.starts_with(char::is_uppercase)
                {
                    reach.types.insert(name.clone());
                }
                if reach
                    .mentioned
                    .entry(name.clone())
                    .or_default()
                    .insert((role, qualifier))
                {
                    let originals = self
                        .defined(&name, Kind::Import)
                        .into_iter()
                        .filter_map(|own| own.owner);
                    waiting.extend(originals.map(|name| Mention {
                        role,
                        name,
                        qualifier: None,
                        line,
                    }));
                }
            }
            let (reached, rest) = unreached
                .into_iter()
                .partition(|own| reach.wants(self, own));
            let reached: Vec<Rc<Definition>> = reached;
            if reached.is_empty() {
                return reach;
            }
            unreached = rest;
            for own in reached
                .iter()
                .filter(|own| own.marking == Marking::Own || reach.obstacle(self, own).is_none())
            {
                // An impl shows both of its types, and a trait's method the trait.
                let own_type =
                    Some(&own.name).filter(|_| matches!(own.kind, Kind::Type | Kind::Trait));
                let shown = own
                    .of_trait
                    .iter()
                    .chain(own.owner.iter().filter(|_| own.kind == Kind::Impl))
                    .chain(own_type);
                waiting.extend(shown.map(|name| Mention {
                    role: Role::Type,
                    name: name.clone(),
                    qualifier: None,
                    line: own.line,
                }));
                // A macro may write its impls for the host's types too.
                let is_given_type = |word: &Mention| {
                    own.kind == Kind::Macro
                        && self.has(&word.name, Kind::Type)
                        && !own.text.contains(&word.name)
                };
                waiting.extend(
                    own.mentions
                        .iter()
                        .filter(|word| !is_given_type(word))
                        .cloned(),
                );
            }
        }
    }

    /// The types that host code names, or that the functions which it calls do in their signatures.
    fn types_shown_by(&self, mention: &Mention) -> Vec<Mention> {
        let is_type = |own: &&Mention| own.role == Role::Type;
        match mention.role {
            Role::Type => vec![mention.clone()],
            Role::Call | Role::Value if mention.name.starts_with(char::is_uppercase) => {
                vec![Mention {
                    role: Role::Type,
                    ..mention.clone()
                }]
            }
            Role::Call | Role::Method => {
                let callees = self
                    .functions(&mention.name)
                    .filter(|own| self.may_mean(mention.role, mention.qualifier.as_deref(), own));
                callees
                    .flat_map(|own| own.mentions[..own.in_signature].iter().filter(is_type))
                    .cloned()
                    .collect()
            }
            _ => Vec::new(),
        }
    }

    /// Whether a mention with the name of this function may mean it.
    pub(super) fn may_mean(&self, role: Role, qualifier: Option<&str>, own: &Definition) -> bool {
        let is_open = |name: &str| {
            name == ANY_TYPE
                || [Kind::Alias, Kind::Import]
                    .iter()
                    .any(|kind| self.is_other_name(name, *kind))
        };
        match (role, qualifier, own.owner.as_deref()) {
            _ if !matches!(own.kind, Kind::Function | Kind::Method) => false,
            (Role::Word, ..) => true,
            (Role::Method, ..) => own.kind == Kind::Method,
            (Role::Call | Role::Value, None, owner) => owner.is_none(),
            (Role::Call | Role::Value, Some(parent), None) => {
                !parent.starts_with(|letter: char| letter.is_uppercase() || letter == '_')
            }
            (Role::Call | Role::Value, Some(parent), Some(owner)) => {
                parent == owner
                    || own.of_trait.as_deref() == Some(parent)
                    || is_open(parent)
                    || is_open(owner)
            }
            _ => false,
        }
    }

    pub(super) fn is_other_name(&self, name: &str, kind: Kind) -> bool {
        self.located(name, kind)
            .any(|(_, own)| own.owner.as_deref() != Some(name))
    }
}

impl Reach {
    /// Whether the crate's source has this definition, as opposed to a macro writing it.
    pub fn knows(&self, function: &Definition) -> bool {
        let is_same = |own: &Rc<Definition>| {
            own.kind == function.kind && own.owner == function.owner && own.line == function.line
        };
        self.by_name
            .get(&function.name)
            .is_some_and(|all| all.iter().any(is_same))
    }

    /// Whether a marked definition needs to be device code.
    pub fn wants(&self, survey: &Survey, own: &Definition) -> bool {
        let is_exported = own.marking == Marking::Covered && own.is_public && self.is_library;
        let is_met = |name: &String| name == ANY_TYPE || self.types.contains(name);
        let mut mentions = self.mentioned.get(&own.name).into_iter().flatten();
        match own.kind {
            _ if is_exported || (own.marking == Marking::Own && own.kind != Kind::Macro) => true,
            Kind::Type | Kind::Alias | Kind::Trait => self.types.contains(&own.name),
            Kind::Macro if writes_impls(own) => {
                let mut words =
                    (self.definitions(&own.name, Kind::Macro)).flat_map(|own| &own.mentions);
                let is_own = |name| {
                    [Kind::Type, Kind::Trait]
                        .iter()
                        .any(|kind| survey.has(name, *kind))
                };
                own.marking == Marking::Own
                    || (own.marking == Marking::Covered && self.is_library)
                    || mentions.any(|(role, _)| *role == Role::Macro)
                    || words.any(|word| self.types.contains(&word.name) && is_own(&word.name))
            }
            Kind::Macro => {
                own.is_public || mentions.any(|(role, _)| matches!(role, Role::Macro | Role::Word))
            }
            // `dyn` may lead to any impl of the crate's own trait.
            Kind::Impl if survey.has(&own.name, Kind::Trait) => self.types.contains(&own.name),
            Kind::Impl => self.is_of_met_type(survey, own),
            // No name shows where an operator's or another of `std`'s methods is called.
            Kind::Function | Kind::Method
                if let Some(name) = own
                    .of_trait
                    .as_ref()
                    .filter(|name| !survey.has(name, Kind::Trait)) =>
            {
                let mut impls = self.definitions(name, Kind::Impl);
                !self.knows(own)
                    || impls.any(|block| block.owner == own.owner && self.wants(survey, block))
            }
            // No device has its receiver.
            Kind::Method
                if own.marking == Marking::Implied
                    && own.of_trait.is_none()
                    && own.owner.iter().any(|name| survey.is_unmarked_type(name)) =>
            {
                false
            }
            Kind::Function | Kind::Method => {
                let is_foreign = |name: &String| survey.defined(name, Kind::Type).is_empty();
                (own.marking == Marking::Covered
                    || own.kind == Kind::Function
                    || own
                        .owner
                        .iter()
                        .all(|name| is_met(name) || is_foreign(name)))
                    && mentions
                        .any(|(role, qualifier)| survey.may_mean(*role, qualifier.as_deref(), own))
            }
            _ => false,
        }
    }

    /// Whether device code may meet the crate's own types in this impl's header.
    fn is_of_met_type(&self, survey: &Survey, block: &Definition) -> bool {
        let named = block
            .owner
            .iter()
            .chain(block.mentions.iter().map(|own| &own.name));
        let own = Vec::from_iter(named.filter(|name| {
            self.definitions(name, Kind::Type).next().is_some() || survey.has(name, Kind::Type)
        }));
        !own.is_empty() && own.iter().all(|name| self.types.contains(*name))
    }

    pub fn definitions(&self, name: &str, kind: Kind) -> impl Iterator<Item = &Rc<Definition>> {
        self.by_name
            .get(name)
            .into_iter()
            .flatten()
            .filter(move |own| own.kind == kind)
    }
}
