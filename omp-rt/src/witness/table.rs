//! Collects the witnesses of a region, and of everything that it calls.

use std::any::{TypeId, type_name};
use std::collections::HashMap;
use std::sync::Arc;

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
    /// Each such function, where its witnesses start, and its [`Source::number`].
    open: Vec<(TypeId, usize, Option<Scalar>)>,
    /// [`Witness::Recursive`] while it is open.
    described: HashMap<TypeId, Witness>,
    next: Option<(TypeId, Option<Scalar>)>,
}

impl Table {
    /// Describes a region or a function with all that it calls.
    pub(crate) fn describe(id: TypeId, describe: impl FnOnce(&mut Self)) -> Witness {
        let mut table = Self {
            next: Some((id, None)),
            ..Self::default()
        };
        describe(&mut table);
        table
            .witnesses
            .pop()
            .expect("a description leaves one witness")
    }

    pub fn add<W: Witnessed>(&mut self, _: Slot<W>) {
        self.witnesses.push(W::witness());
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
        self.next = Some((typeid::of::<C>(), C::number()));
        C::describer()
    }

    /// Whether the function still needs describing. If so, [`Self::end`] follows its witnesses.
    pub fn begin(&mut self) -> bool {
        let (id, number) = self.next.take().expect("`open` comes first");
        if let Some(known) = self.described.get(&id) {
            self.witnesses.push(known.clone());
            return false;
        }
        self.described.insert(id, Witness::Recursive);
        self.open.push((id, self.witnesses.len(), number));
        true
    }

    pub fn end(&mut self, syntax: &'static [u8], file: &'static str, checks_overflow: bool) {
        let (id, first, number) = self.open.pop().expect("`begin` comes first");
        let function = Witness::Function(Arc::new(Source {
            syntax,
            file,
            checks_overflow,
            number,
            witnesses: self.witnesses.split_off(first),
        }));
        self.described.insert(id, function.clone());
        self.witnesses.push(function);
    }

    /// Describes the open function as `C`.
    pub fn same_as<C: Callee>(&mut self) {
        C::describer()(self);
    }

    pub fn builtin(&mut self) {
        self.witnesses.push(Witness::Builtin);
    }

    pub fn builtin_giving<W: Witnessed>(&mut self) {
        self.witnesses
            .push(Witness::BuiltinGiving(Box::new(W::witness())));
    }

    pub fn undeclared_impl<T>(&mut self, trait_name: &str) {
        self.unavailable(format!(
            "device code calls `{}`'s impl of `{trait_name}`: put `#[declare_target]` on that impl",
            type_name::<T>()
        ));
    }

    pub(super) fn unavailable(&mut self, problem: String) {
        self.witnesses.push(Witness::Unavailable(problem));
    }
}
