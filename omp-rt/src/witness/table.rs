//! Collects the witnesses of a region, and of everything that it calls.

use std::any::{TypeId, type_name};
use std::collections::HashMap;
use std::sync::{Arc, OnceLock};

use omp_compiler::data_type::Methods;
use omp_compiler::ir::Scalar;
use omp_compiler::lower::{Source, Witness};

use super::Slot;
use super::callee::{Callee, Describe};
use super::group::Group;

/// What a slot that holds no function stands for.
pub trait Witnessed {
    fn witness() -> Witness;
}

#[derive(Default)]
pub struct Table {
    /// Those of every function that is being described, innermost last.
    witnesses: Vec<Witness>,
    /// Each such function, and where its witnesses start.
    open: Vec<(Next, usize)>,
    /// [`Witness::Recursive`] while it is open.
    described: HashMap<TypeId, Witness>,
    next: Option<Next>,
}

/// A function that is about to be described, with what [`Callee`] says of it.
struct Next {
    id: TypeId,
    /// That of the closure that describes it, which calls of any spelling share.
    instance: TypeId,
    number: Option<Scalar>,
    replacement: Option<Witness>,
    name: Option<&'static str>,
    parameters: Vec<(TypeId, bool)>,
}

impl Next {
    fn new(id: TypeId) -> Self {
        Self {
            id,
            instance: id,
            number: None,
            replacement: None,
            name: None,
            parameters: Vec::new(),
        }
    }
}

fn id_of<T>(_: &T) -> TypeId {
    typeid::of::<T>()
}

impl Table {
    /// Describes a region or a function with all that it calls.
    pub(crate) fn describe(id: TypeId, describe: impl FnOnce(&mut Self)) -> Witness {
        let mut table = Self {
            next: Some(Next::new(id)),
            ..Self::default()
        };
        describe(&mut table);
        table
            .witnesses
            .pop()
            .expect("a description leaves one witness")
    }

    pub fn add<W: Witnessed>(&mut self, _: Slot<W>) {
        self.push(W::witness());
    }

    #[inline(never)]
    pub fn push(&mut self, witness: Witness) {
        self.witnesses.push(witness);
    }

    /// Notes the type of the open function's next parameter.
    pub fn parameter<T>(&mut self, _: Slot<T>) {
        let (open, _) = self.open.last_mut().expect("`begin` comes first");
        (open.parameters).push((typeid::of::<T>(), type_name::<T>().starts_with("&mut ")));
    }

    pub fn add_group<G: Group>(&mut self, _: Slot<G>) {
        G::MEMBERS.add_to(self);
    }

    pub(super) fn add_callee<C: Callee>(&mut self, callee: Slot<C>) {
        self.open(callee)(self);
    }

    /// The caller calls the result at once. If this did, it would be instantiated inside itself
    /// for every call in a chain, and a long chain would pass rustc's recursion limit.
    pub fn open<C: Callee>(&mut self, _: Slot<C>) -> impl Describe + use<C> {
        let describer = C::describer();
        let ids = [typeid::of::<C>(), id_of(&describer)];
        self.prepare(ids, C::number(), C::replacement(), C::name());
        describer
    }

    /// It is apart from [`Self::open`] so that a user's build compiles it once, and not for each call.
    #[inline(never)]
    fn prepare(
        &mut self,
        [id, instance]: [TypeId; 2],
        number: Option<Scalar>,
        replacement: Option<Witness>,
        name: Option<&'static str>,
    ) {
        self.next = Some(Next {
            instance,
            number,
            replacement,
            name,
            ..Next::new(id)
        });
    }

    /// Whether the function still needs describing. If so, [`Self::end`] follows its witnesses.
    pub fn begin(&mut self) -> bool {
        let mut next = self.next.take().expect("`open` comes first");
        if let Some(known) =
            (next.replacement.take()).or_else(|| self.described.get(&next.id).cloned())
        {
            self.witnesses.push(known);
            return false;
        }
        self.described
            .insert(next.id, Witness::Recursive(Arc::new(OnceLock::new())));
        self.open.push((next, self.witnesses.len()));
        true
    }

    pub fn end(&mut self, syntax: &'static [u8], file: &'static str, checks_overflow: bool) {
        let (
            Next {
                id,
                instance,
                number,
                parameters,
                ..
            },
            first,
        ) = self.open.pop().expect("`begin` comes first");
        let source = Arc::new(Source {
            syntax,
            file,
            instance,
            checks_overflow,
            number,
            parameters,
            witnesses: self.witnesses.split_off(first),
        });
        let function = Witness::Function(Arc::clone(&source));
        if let Some(Witness::Recursive(later)) = self.described.insert(id, function.clone()) {
            later.get_or_init(|| Arc::downgrade(&source));
        }
        self.witnesses.push(function);
    }

    /// Describes the open function as `C`.
    pub fn same_as<C: Callee>(&mut self) {
        C::describer()(self);
    }

    pub fn builtin(&mut self) {
        self.without_body(Witness::Builtin);
    }

    pub fn builtin_giving<W: Witnessed>(&mut self) {
        self.without_body(Witness::BuiltinGiving(Box::new(W::witness())));
    }

    /// Adds to the `Index` that has just been described its `IndexMut`, if that is declared.
    pub fn with_index_mut(&mut self, mutable: Option<Methods>) {
        let shared = self.witnesses.pop().expect("it has been described");
        self.witnesses
            .push(Witness::Indexing(Box::new(shared), mutable));
    }

    pub fn host_only(&mut self, problem: &str) {
        self.without_body(Witness::HostOnly(problem.to_owned()));
    }

    pub fn undeclared_impl<T>(&mut self, trait_name: &str) {
        self.without_body(Witness::Unavailable(format!(
            "device code calls `{}`'s impl of `{trait_name}`: put `#[declare_target]` on that impl",
            type_name::<T>()
        )));
    }

    /// A call of a trait's method may be one of the inherent function with this name instead.
    pub fn unless_hidden(&mut self, inherent: Option<&str>) {
        if let Some(name) = inherent.filter(|name| !super::names::is_of_known_crate(name))
            && let Some(next) = &mut self.next
        {
            next.replacement = Some(Witness::HostOnly(format!(
                "`{name}` hides a trait's method of the same name: put `#[declare_target]` on it too, or rename it"
            )));
        }
    }

    /// The user's description of `real` holds only if that is the function that is called.
    pub fn unless_other(&mut self, real: &str) {
        if let Some(next) = &mut self.next
            && let Some(called) = next.name.filter(|called| *called != real)
        {
            next.replacement = Some(Witness::HostOnly(format!(
                "device code takes `{called}` for `{real}`: give one of them another name"
            )));
        }
    }

    pub(super) fn without_body(&mut self, witness: Witness) {
        let next = self.next.take().expect("`open` comes first");
        self.witnesses.push(match (next.replacement, next.name) {
            (Some(replacement), _) => replacement,
            (None, Some(name)) => Witness::Named(name, Box::new(witness)),
            (None, None) => witness,
        });
    }
}
