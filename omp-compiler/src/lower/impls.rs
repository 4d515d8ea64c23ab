//! `Clone`, `Default` and `Drop` on the user's types: each means what the type's own impl says.

use super::object::Object;
use super::{Flow, Lowerer};
use crate::source::data_type::{DataType, Impl, Impls, Methods, Trait};

/// The first type in `value` whose `clone` may do more than copy.
fn with_own_clone(value: &Object) -> Option<&'static str> {
    let own = |(name, impls): (&'static str, &Impls)| {
        (!matches!(impls.of(Trait::Clone), Impl::Derived)).then_some(name)
    };
    if let Object::Stored(_, ty) = value {
        let mut found = None;
        ty.contains(&mut |ty| {
            found = ty.impls().and_then(own);
            found.is_some()
        });
        return found;
    }
    let in_parts = || value.parts()?.into_iter().find_map(with_own_clone);
    value.impls().and_then(own).or_else(in_parts)
}

impl Lowerer {
    /// The methods of a declared impl, or `None` for a derived one.
    pub(super) fn declared_impl(
        &self,
        found: Option<(&str, &Impls)>,
        wanted: Trait,
    ) -> Flow<Option<Methods>> {
        let Some((name, impls)) = found else {
            return Ok(None);
        };
        match impls.of(wanted) {
            Impl::Derived => Ok(None),
            Impl::Declared(methods) => Ok(Some(methods)),
            Impl::Unknown if impls.ids.is_none() => self.unsupported(format!(
                "a device has no `{wanted:?}` for `{name}`: work on its elements"
            )),
            Impl::Unknown => {
                let other_cure = match wanted {
                    Trait::Default => ", or call `default` before the region",
                    _ => "",
                };
                self.unsupported(format!(
                    "a device can't tell what the `{wanted:?}` of `{name}` does: put `#[declare_target]` \
                     on that impl and give the type any bounds that the impl has{other_cure}. If it is \
                     derived, derive it in the same list as `DeviceCopy`"
                ))
            }
        }
    }

    /// Calls a method that every impl of its trait has.
    pub(super) fn call_declared(
        &mut self,
        methods: Methods,
        name: &str,
        arguments: Vec<Object>,
    ) -> Flow<Object> {
        let method = methods(name).expect("rustc has checked that the impl is whole");
        self.call_function(name, &method, arguments)
    }

    /// `Clone::clone(&place)`.
    pub(super) fn cloned(&mut self, place: &Object) -> Flow<Object> {
        let value = self.read(place)?;
        if let Object::Iterator(iterator) = value {
            return self.forked(iterator).map(Object::Iterator);
        }
        if let Some(ty) = self.type_of(&value) {
            self.require_no_drop(&ty)?;
        }
        if let Some(methods) = self.declared_impl(value.impls(), Trait::Clone)? {
            return self.call_declared(methods, "clone", vec![value.borrowed(false)]);
        }
        self.require_plain_clone(&value)?;
        self.duplicated(&value)
    }

    /// Refuses to make or replace a value whose end the host would see.
    pub(super) fn require_no_drop(&self, ty: &DataType) -> Flow<()> {
        let mut dropped = None;
        ty.contains(&mut |ty| {
            dropped = ty.impls().filter(|own| own.1.drops).map(|own| own.0);
            dropped.is_some()
        });
        dropped.map_or(Ok(()), |name| {
            self.unsupported(format!(
                "a device doesn't run the `Drop` of `{name}`: make its values before the region, and assign only their fields"
            ))
        })
    }

    /// For where `std` doesn't promise which values it clones and which it copies.
    pub(super) fn require_plain_clone(&self, value: &Object) -> Flow<()> {
        with_own_clone(value).map_or(Ok(()), |name| {
            self.unsupported(format!(
                "this may call a `Clone` of `{name}` that is not derived: derive it, or copy or clone each `{name}` by itself"
            ))
        })
    }

    /// `Default::default()`.
    pub(super) fn default_of(&mut self, ty: &DataType) -> Flow<Object> {
        self.require_no_drop(ty)?;
        if let Some(methods) = self.declared_impl(ty.impls(), Trait::Default)? {
            return self.call_declared(methods, "default", Vec::new());
        }
        match (ty, self.zero(ty)?) {
            (DataType::Enum(ty), Object::Enum(zero)) => {
                self.variant(&zero, ty.variants[ty.impls.default_variant].name, &[])
            }
            (DataType::Record(_), _) => Object::assemble(ty, |ty, _| self.default_of(ty)),
            (DataType::Array(element, length), _) if !matches!(**element, DataType::Scalar(_)) => {
                self.generate(*length, &mut |this, _| this.default_of(element))
            }
            (DataType::Vector(element), _) => {
                let zero = self.usize(0);
                self.made_vector(element, [zero; 2])
            }
            (DataType::Opaque, _) => self.unsupported(
                "a device can't make this default value, since it can't hold one of its fields: make it before the region",
            ),
            (DataType::Reference(target), _) if !matches!(**target, DataType::Slice(_)) => {
                self.unsupported("a device can't allocate a `Box`: make this default value before the region")
            }
            (DataType::Reference(slice), _) => Ok(self.zero(slice)?.borrowed(false)),
            (_, zero) => Ok(zero),
        }
    }

    /// Refuses a trait's method where rustc takes an inherent one of the same name.
    pub(super) fn require_not_hidden(&mut self, receiver: &Object, method: &str) -> Flow<()> {
        let Object::Reference { target, .. } = receiver else {
            return Ok(());
        };
        let target = match &**target {
            Object::Choice { options, .. } => &options[0],
            other => other,
        };
        match target.impls() {
            Some((name, impls)) if impls.hidden.iter().flatten().any(|own| *own == method) => self
                .unsupported(format!(
                    "`{name}` has a method `{method}` of its own: put `#[declare_target]` on it"
                )),
            _ => Ok(()),
        }
    }
}
