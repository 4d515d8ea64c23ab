//! Which calls borrow an argument mutably, as far as the functions in the source show.
//!
//! A macro must choose how a region borrows each capture before rustc has resolved any call. A wrong
//! choice here gives a compile error or a needless copy, and never another result.

use super::{Access, Program};

impl Program {
    pub fn implements(&self, ty: &str, name: &str) -> bool {
        (self.functions.iter()).any(|own| {
            own.self_type.as_deref() == Some(ty) && own.of_trait.as_deref() == Some(name)
        })
    }

    pub fn has_method(&self, name: &str) -> bool {
        let mut named = self.functions_by_name.get(name).into_iter().flatten();
        named.any(|own| self.functions[*own].has_receiver)
    }

    /// Whether there are functions of this name and arity, and all take a `&mut` at this position.
    pub fn borrows_mutably(
        &self,
        name: &str,
        is_method: bool,
        [position, arity]: [usize; 2],
    ) -> bool {
        let named = self.functions_by_name.get(name).into_iter().flatten();
        let mut all = (named.map(|own| &self.functions[*own]))
            .filter(|own| own.parameters.len() == arity && (own.has_receiver || !is_method))
            .peekable();
        all.peek().is_some()
            && all.all(|own| self.variables[own.parameters[position]].access == Access::Mutable)
    }
}
