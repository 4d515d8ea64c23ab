//! Which functions may be used as values, and which traits as objects.

use std::collections::HashSet;

use super::{Kind, Marking, Role, Survey};

fn is_in_path(letter: char) -> bool {
    letter.is_alphanumeric() || letter == '_'
}

impl Survey {
    pub fn has_text(&self, text: &str) -> bool {
        self.files.is_empty() || self.files.iter().any(|file| file.text.contains(text))
    }

    /// Whether the name of a function stands anywhere without its arguments.
    pub fn may_be_value(&self, name: &str, is_associated: bool) -> bool {
        let is_value = |before: &str, after: &str| {
            let line = before.rsplit('\n').next().unwrap_or_default().trim_start();
            !before.ends_with(|own| is_in_path(own) || own == '.')
                && (before.ends_with("::") || !is_associated)
                && !after.starts_with(is_in_path)
                && (after.trim_start()).starts_with([',', ')', ']', '}', ';', 'a'])
                && !["//", "use ", "pub use "]
                    .iter()
                    .any(|own| line.starts_with(own))
        };
        let has = |text: &str| {
            let mut each = text.match_indices(name);
            each.any(|(at, _)| is_value(&text[..at], &text[at + name.len()..]))
        };
        self.files.is_empty() || self.files.iter().any(|file| has(&file.text))
    }

    /// Whether a trait of this name follows `dyn` or stands beside `?Sized`, or is a supertrait of such a one.
    pub fn is_object(&self, name: &str) -> bool {
        self.files.is_empty() || self.objects().contains(name)
    }

    /// Whether a declared trait that may be an object has a method of this name.
    pub fn is_of_object(&self, method: &str) -> bool {
        (self.files.is_empty() || !self.objects().is_empty())
            && self.defined(method, Kind::Method).iter().any(|own| {
                own.marking != Marking::None && own.of_trait.iter().any(|name| self.is_object(name))
            })
    }

    pub fn has_unsized_parameter(&self) -> bool {
        *(self.has_unsized).get_or_init(|| self.has_text("?Sized"))
    }

    fn objects(&self) -> &HashSet<String> {
        self.objects.get_or_init(|| {
            let rests = self
                .files
                .iter()
                .flat_map(|file| file.text.split("dyn ").skip(1));
            let paths =
                rests.filter_map(|rest| rest.split(|own| !is_in_path(own) && own != ':').next());
            let mut waiting =
                Vec::from_iter(paths.filter_map(|path| Some(path.rsplit(':').next()?.to_owned())));
            let lines = self.files.iter().flat_map(|file| file.text.lines());
            let lines =
                lines.filter(|own| own.contains("?Sized") && !own.trim_start().starts_with("impl"));
            let lists = lines
                .flat_map(|own| own.split(','))
                .filter(|own| own.contains("?Sized"));
            waiting.extend(
                lists
                    .flat_map(|own| own.split(|own| !is_in_path(own)))
                    .map(str::to_owned),
            );
            let mut found = HashSet::new();
            while let Some(name) = waiting.pop() {
                let definitions = self.defined(&name, Kind::Trait);
                if !definitions.is_empty() && found.insert(name) {
                    let mentions = definitions.into_iter().flat_map(|own| own.mentions);
                    waiting.extend(
                        mentions
                            .filter(|own| own.role == Role::Type)
                            .map(|own| own.name),
                    );
                }
            }
            found
        })
    }
}
