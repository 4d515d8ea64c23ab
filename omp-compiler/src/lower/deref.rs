//! A `Deref` of the user's. rustc's coercions are not in the tree, so each use finds them from types.

use std::any::TypeId;

use super::object::Object;
use super::{Flow, Lowerer};
use crate::source::data_type::{Impl, Impls, Trait};

/// The methods of the library that a type has for itself, whatever it derefs to.
const OF_ANY_TYPE: &[&str] = &["clone", "cmp", "partial_cmp", "into_iter", "into"];

fn impls_behind_references(value: &Object) -> Option<(&'static str, &Impls)> {
    match value {
        Object::Reference { target, .. } => impls_behind_references(target),
        Object::Choice { options, .. } => impls_behind_references(&options[0]),
        other => other.impls(),
    }
}

pub fn derefs(value: &Object) -> bool {
    impls_behind_references(value).is_some_and(|(_, impls)| impls.derefs)
}

impl Lowerer {
    /// The place that the value's own `Deref` or `DerefMut` leads to.
    pub(super) fn dereferenced(&mut self, value: &Object, mutable: bool) -> Flow<Object> {
        let (name, impls) = impls_behind_references(value).expect("it derefs");
        let (wanted, method) = match mutable {
            true => (Trait::DerefMut, "deref_mut"),
            false => (Trait::Deref, "deref"),
        };
        let Impl::Declared(methods) = impls.of(wanted) else {
            return self.unsupported(format!(
                "a device can't call the `{wanted:?}` of `{name}`: put `#[declare_target]` on that impl, or name the field that it leads to"
            ));
        };
        let receiver = self.referent(value)?.0.borrowed(mutable);
        let reference = self.call_declared(methods, method, vec![receiver])?;
        match reference {
            Object::Reference { target, .. } => Ok((*target).clone()),
            other => Ok(other),
        }
    }

    /// Follows `Deref`s while `goes_on` holds.
    pub(super) fn autoderef(
        &mut self,
        mut place: Object,
        mutable: bool,
        goes_on: impl Fn(&mut Self, &Object) -> Flow<bool>,
    ) -> Flow<Object> {
        loop {
            if self.is_link(&place) || matches!(place, Object::Pointer(_) | Object::Late(_)) {
                let target = self.peel(&place)?;
                place = if derefs(&target) { target } else { place };
            }
            if !derefs(&place) || !goes_on(self, &place)? {
                return Ok(place);
            }
            place = self.dereferenced(&place, mutable)?;
        }
    }

    /// An argument, as rustc coerces it to a parameter with this type.
    pub(super) fn coerced(
        &mut self,
        argument: Object,
        (id, mutable): (TypeId, bool),
    ) -> Flow<Object> {
        let differs = move |value: &Object| {
            let ids = impls_behind_references(value).and_then(|(_, impls)| impls.ids);
            !ids.iter().flatten().any(|own| *own == id)
        };
        let argument = match &argument {
            Object::Reference { target, mutable } if self.is_link(target) => {
                let target = self.peel(target)?;
                if derefs(&target) {
                    target.borrowed(*mutable)
                } else {
                    argument
                }
            }
            _ => argument,
        };
        if !derefs(&argument) || !differs(&argument) {
            return Ok(argument);
        }
        let place = self.autoderef(argument, mutable, |_, value| Ok(differs(value)))?;
        Ok(place.borrowed(mutable))
    }

    /// The receiver of one of the library's methods.
    pub(super) fn library_receiver(
        &mut self,
        place: Object,
        name: &str,
        mutable: bool,
    ) -> Flow<Object> {
        let is_own = OF_ANY_TYPE.contains(&name) || name.starts_with("omp_");
        self.autoderef(place, mutable, |this, value| {
            Ok(!is_own && !this.is_iterator(value))
        })
    }

    /// Refuses a reference that rustc may have coerced, unless later uses can tell whether it has.
    pub(super) fn require_no_deref(&mut self, value: &Object) -> Flow<()> {
        let Some((name, _)) = impls_behind_references(value).filter(|own| own.1.derefs) else {
            return Ok(());
        };
        let (_, target) = self.block(|this| {
            let target = this.autoderef(value.clone(), false, |_, _| Ok(true))?;
            this.peel(&target)
        })?;
        match target {
            Some(Object::Slice(_)) => Ok(()),
            _ => self.unsupported(format!(
                "a device can't tell whether this reference is to a `{name}` or to what that derefs to: name the field that it leads to"
            )),
        }
    }
}
