//! The functions that a call may name.

use std::collections::HashSet;

use super::calls::is_common;
use super::{
    Call, Callee, Function, FunctionId, Kind, Origin, Otherwise, Program, Receiver, ScopeId, Step,
    VariableId,
};
use crate::resolve::survey::{self, Marking, survey};

/// The modules of `std` whose values hold none of the program's types.
const OPAQUE_MODULES: &[&str] = &["fs", "hash", "io", "net", "os", "process"];

/// Whether the method's receiver may itself be mapped data, although it is no slice.
fn is_of_owner(method: &Function) -> bool {
    let definitions = method
        .self_type
        .iter()
        .flat_map(|name| survey().defined(name, survey::Kind::Type));
    definitions
        .into_iter()
        .any(|own| own.marking != Marking::None && !own.is_device_copy)
}

impl Program {
    /// Empty if the call may go to code that is not in the source. For a method's receiver, `data`
    /// is the way from it to the data in question.
    pub(super) fn callees(&self, call: &Call, data: Option<&[Step]>) -> Vec<FunctionId> {
        let mut found = match &call.callee {
            Callee::Path(path) => self.by_path(path, call.scope),
            Callee::Method(name, Some(receiver))
                if data.is_none() && self.is_of_library(receiver, call.scope) =>
            {
                let extends_library = |own: &Function| {
                    let is_own_type = |ty| self.types.contains(ty);
                    self.is_of_own_trait(own)
                        && own.self_type.as_ref().is_some_and(|ty| !is_own_type(ty))
                };
                self.if_all(name, self.named(name, extends_library))
            }
            Callee::Method(name, receiver) => self.methods(
                name,
                receiver.as_ref().and_then(|own| self.type_of(own)),
                data,
            ),
            Callee::Value(variable) => {
                let mut found = Vec::new();
                let is_known = self.add_values(*variable, &mut HashSet::new(), &mut found);
                if is_known { found } else { Vec::new() }
            }
        };
        found.retain(|own| self.functions[*own].parameters.len() == call.arity);
        // A slice has this method itself, so a trait's is called only where that is in sight.
        if matches!(call.otherwise, Otherwise::Nothing | Otherwise::View)
            && data.is_some_and(|path| !matches!(path.first(), Some(Step::Field(_))))
        {
            found.retain(|own| {
                let own = &self.functions[*own];
                is_of_owner(own) || self.is_in_sight(own, call.scope)
            });
        }
        found
    }

    fn is_in_sight(&self, method: &Function, scope: Option<ScopeId>) -> bool {
        self.ancestors(scope).any(|own| {
            let is_imported = |name| self.scopes[own].imports.contains_key(name);
            method.scope == Some(own) || method.of_trait.as_ref().is_some_and(is_imported)
        })
    }

    fn named(&self, name: &str, is_wanted: impl Fn(&Function) -> bool) -> Vec<FunctionId> {
        let all = self.functions_by_name.get(name).into_iter().flatten();
        all.copied()
            .filter(|own| is_wanted(&self.functions[*own]))
            .collect()
    }

    fn ancestors(&self, scope: Option<ScopeId>) -> impl Iterator<Item = ScopeId> {
        std::iter::successors(scope, |own| self.scopes[*own].parent)
    }

    /// The scopes whose items need no path.
    fn open_scopes(&self, scope: Option<ScopeId>) -> impl Iterator<Item = ScopeId> {
        let parent = |own: &ScopeId| {
            self.scopes[*own]
                .parent
                .filter(|_| !self.scopes[*own].is_module)
        };
        std::iter::successors(scope, parent)
    }

    /// The path, with its first name replaced by what a `use` makes that stand for.
    pub(super) fn imported(&self, path: &[String], scope: Option<ScopeId>) -> Vec<String> {
        let mut scopes = self.open_scopes(scope);
        match scopes.find_map(|own| self.scopes[own].imports.get(path.first()?)) {
            Some(start) => [start, &path[1..]].concat(),
            None => path.to_vec(),
        }
    }

    pub(super) fn self_type(&self, scope: Option<ScopeId>) -> Option<&String> {
        (self.open_scopes(scope)).find_map(|own| self.scopes[own].self_type.as_ref())
    }

    fn by_path(&self, path: &[String], scope: Option<ScopeId>) -> Vec<FunctionId> {
        let is_free = |own: &Function| own.self_type.is_none() && own.of_trait.is_none();
        if let [name] = path {
            let in_scope = |scope| self.named(name, |own| is_free(own) && own.scope == Some(scope));
            if let Some(found) = self
                .open_scopes(scope)
                .map(in_scope)
                .find(|own| !own.is_empty())
            {
                return found;
            }
        }
        let path = self.imported(path, scope);
        let (Some((name, qualifiers)), false) = (path.split_last(), self.is_foreign(&path)) else {
            return Vec::new();
        };
        let qualifier = match qualifiers.last() {
            Some(own) if own == "Self" => self.self_type(scope).or(Some(own)),
            other => other,
        };
        if qualifier.is_some_and(|own| own.starts_with(char::is_uppercase)) {
            let own = self.named(name, |own| own.self_type.as_ref() == qualifier);
            return or_else(own, || {
                self.if_all(name, self.named(name, |own| self.is_of_own_trait(own)))
            });
        }
        let is_visible = |own: &Function| {
            is_free(own)
                && (own.is_public
                    || scope.is_none()
                    || self.ancestors(scope).any(|outer| own.scope == Some(outer)))
        };
        let is_inside = |own: &Function| {
            (self.ancestors(own.scope)).any(|outer| Some(&self.scopes[outer].name) == qualifier)
        };
        let inside = self.named(name, |own| is_visible(own) && is_inside(own));
        or_else(inside, || self.if_all(name, self.named(name, is_visible)))
    }

    /// None of `found`, if a macro or a crate that is compiled later may add another of that name.
    fn if_all(&self, name: &str, mut found: Vec<FunctionId>) -> Vec<FunctionId> {
        let is_open = |own: &FunctionId| {
            let of_trait = self.functions[*own].of_trait.as_ref();
            self.is_library && of_trait.and_then(|name| self.traits.get(name)) == Some(&true)
        };
        let is_generated = |own: &FunctionId| {
            (self.generated).contains(&(name.to_owned(), self.functions[*own].has_receiver))
        };
        if found.iter().any(|own| is_open(own) || is_generated(own)) {
            found.clear();
        }
        found
    }

    fn is_foreign(&self, path: &[String]) -> bool {
        path.len() > 1 && self.foreign_crates.contains(&path[0])
    }

    fn is_of_own_trait(&self, function: &Function) -> bool {
        (function.of_trait.as_ref()).is_some_and(|name| self.traits.contains_key(name))
    }

    fn type_of<'a>(&'a self, receiver: &'a Receiver) -> Option<&'a String> {
        (receiver.fields.iter()).try_fold(receiver.root.as_ref()?, |ty, field| {
            self.fields_by_struct.get(ty)?.get(field)?.as_ref()
        })
    }

    /// Whether its declaration or the function that made it shows a type that is not in the source.
    fn is_of_library(&self, receiver: &Receiver, scope: Option<ScopeId>) -> bool {
        // Most of `std` holds or passes on values of the caller's types.
        let is_foreign = |path: &[String], scope| match &self.imported(path, scope)[..] {
            [first, module, ..] if first == "std" => OPAQUE_MODULES.contains(&module.as_str()),
            path => self.is_foreign(path) && path[0] != "core" && path[0] != "alloc",
        };
        if let Some(name) = self.type_of(receiver) {
            return is_foreign(std::slice::from_ref(name), scope);
        }
        let Some((path, scope)) = receiver
            .maker
            .as_ref()
            .filter(|_| receiver.fields.is_empty())
        else {
            return false;
        };
        let gives_foreign = |own: &FunctionId| {
            let words = self.functions[*own].output.as_ref();
            words.is_some_and(|words| {
                !(words.iter()).any(|own| self.types.contains(own) || self.traits.contains_key(own))
            })
        };
        is_foreign(path, *scope) || self.by_path(path, *scope).iter().any(gives_foreign)
    }

    fn methods(&self, name: &str, ty: Option<&String>, data: Option<&[Step]>) -> Vec<FunctionId> {
        let may_be_it = |own: &Function| {
            let fields = (own.self_type.as_ref()).and_then(|ty| self.fields_by_struct.get(ty));
            // A derived `clone` has no source, so another type's says nothing of it.
            let is_complete = own.of_trait.is_none() || self.is_of_own_trait(own);
            own.has_receiver
                && is_complete
                && match (data.map(<[_]>::first), fields) {
                    (None, _) => true,
                    (Some(None), _) if is_of_owner(own) => true,
                    (Some(Some(Step::Field(field))), Some(_)) if field.is_empty() => {
                        is_of_owner(own)
                    }
                    (Some(Some(Step::Field(field))), Some(fields)) => fields.contains_key(field),
                    (Some(Some(Step::Field(_))), None) => true,
                    (Some(_), fields) => fields.is_none() && own.of_trait.is_some(),
                }
        };
        let same_type = self.named(name, |own| {
            may_be_it(own) && ty.is_some() && own.self_type.as_ref() == ty
        });
        // The field that leads to the data shows a struct of the source as well as a type's name does.
        let is_holder = matches!(data, Some([Step::Field(field), ..]) if !field.is_empty());
        let others = || match ty {
            _ if is_common(name) && !is_holder => Vec::new(),
            Some(_) => self.named(name, |own| may_be_it(own) && self.is_of_own_trait(own)),
            None => self.named(name, may_be_it),
        };
        or_else(same_type, || self.if_all(name, others()))
    }

    /// Adds the functions and closures that a variable may hold. Gives whether those are all.
    fn add_values(
        &self,
        variable: VariableId,
        seen: &mut HashSet<VariableId>,
        found: &mut Vec<FunctionId>,
    ) -> bool {
        if !seen.insert(variable) {
            return true;
        }
        let mut sources = self.variables[variable].sources.clone();
        match &self.variables[variable].origin {
            Origin::Closure(function) => {
                found.push(*function);
                return true;
            }
            Origin::Item(path, scope) => {
                let functions = self.by_path(path, *scope);
                found.extend(&functions);
                return !functions.is_empty();
            }
            Origin::Parameter(function, position) => match self.arguments_for(*function, *position)
            {
                Some(arguments) => sources.extend(arguments),
                None => return false,
            },
            Origin::Result => return false,
            Origin::Local | Origin::Outer => {}
        }
        !sources.is_empty() && sources.iter().all(|own| self.add_values(*own, seen, found))
    }

    /// The variables that calls pass as a parameter, if every call is in the source.
    fn arguments_for(&self, id: FunctionId, parameter: usize) -> Option<Vec<VariableId>> {
        let function = &self.functions[id];
        if self.values.contains(&function.name) || self.is_exported(function) {
            return None;
        }
        let arguments = self.arguments_by_callee.get(&function.name)?.iter();
        let passed = arguments.filter_map(|(mention, position)| {
            let mention = &self.mentions[*mention];
            matches!(&mention.uses[*position].kind, Kind::Argument(call, position)
                if *position == parameter && self.callees(call, None).contains(&id))
            .then_some(mention.variable)
        });
        Some(passed.collect())
    }

    /// The variables that get a function's value, if every call is in the source.
    pub(super) fn results_of(&self, id: FunctionId) -> Option<Vec<VariableId>> {
        let function = &self.functions[id];
        if function.of_trait.is_some()
            || self.values.contains(&function.name)
            || self.is_exported(function)
        {
            return None;
        }
        let arguments = self.arguments_by_callee.get(&function.name)?.iter();
        let results = arguments.filter_map(|(mention, position)| {
            match &self.mentions[*mention].uses[*position].kind {
                Kind::Argument(call, _) => Some(call.result),
                _ => None,
            }
        });
        Some(results.collect())
    }

    /// Whether crates that are compiled later may call it.
    fn is_exported(&self, function: &Function) -> bool {
        self.is_library && (function.is_public || function.of_trait.is_some())
    }
}

fn or_else(found: Vec<FunctionId>, other: impl FnOnce() -> Vec<FunctionId>) -> Vec<FunctionId> {
    if found.is_empty() { other() } else { found }
}
