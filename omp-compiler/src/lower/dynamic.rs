//! Calls whose callee comes with the data: methods of trait objects, and functions from the host.

use std::any::TypeId;

use super::object::Object;
use super::parts::Member;
use super::{Flow, Lowerer};
use crate::ir::BinaryOp;
use crate::source::data_type::Methods;
use crate::source::parts::{Behaviour, Kind};

type Case<'a> = &'a mut dyn FnMut(&mut Lowerer, Object, Option<Behaviour>) -> Flow<Object>;

impl Lowerer {
    /// Runs `case` for whichever type the value has, with the code that came with it.
    fn for_each_type(&mut self, value: &Object, case: Case<'_>) -> Flow<Object> {
        let (mut place, _) = self.referent(value)?;
        if let Object::Member(own) = &place
            && let Kind::Link { target, .. } = self.part(own.id).kind
            && let Kind::Dynamic(_) = self.part(own.id.beside(target.part)).kind
        {
            place = self.expand(&place)?;
        }
        match &place {
            Object::Member(Member { id, index, .. })
                if let Kind::Dynamic(types) = self.part(*id).kind.clone() =>
            {
                if types.is_empty() {
                    // The host has no such value, so nothing gets here.
                    let never = self.ir.boolean(false);
                    self.check(never, "internal error: entered unreachable code", &[])?;
                }
                let [which, position] = [BinaryOp::Rem, BinaryOp::Div]
                    .map(|op| self.ir.binary_with(op, *index, types.len() as u64));
                let keys = Vec::from_iter(0..types.len());
                self.switch(Some(which), &keys, &mut |this, which| {
                    let (part, behaviour) = types[which];
                    let value = this.member(id.beside(part), position)?;
                    case(this, value, Some(behaviour))
                })
            }
            Object::Choice { selector, options } => {
                let keys = Vec::from_iter(0..options.len());
                self.switch(Some(*selector), &keys, &mut |this, which| {
                    this.for_each_type(&options[which], case)
                })
            }
            _ => case(self, place, None),
        }
    }

    /// `by_type` has the impls for values that were coerced in device code.
    pub(super) fn call_method_of_object(
        &mut self,
        name: &str,
        by_type: fn(TypeId) -> Option<Methods>,
        arguments: &[Object],
    ) -> Flow<Object> {
        let (_, mutable) = self.referent(&arguments[0])?;
        self.for_each_type(&arguments[0], &mut |this, value, behaviour| {
            let methods = match behaviour {
                Some(Behaviour::Methods(methods)) => Some(methods),
                _ => (value.impls()).and_then(|(_, impls)| by_type(impls.ids?[0])),
            };
            let Some(method) = methods.and_then(|methods| methods(name)) else {
                return this.unsupported(format!(
                    "a device can't tell which `{name}` {} has as a trait object: put `#[declare_target]` on its impl, or coerce it before the region",
                    value.description()
                ));
            };
            let mut arguments = arguments.to_vec();
            arguments[0] = value.borrowed(mutable);
            this.call_function(name, &method, arguments)
        })
    }

    /// Calls a function or a closure that is not known until the region runs.
    pub(super) fn call_chosen(&mut self, callee: &Object, arguments: &[Object]) -> Flow<Object> {
        self.for_each_type(callee, &mut |this, value, behaviour| {
            let Some(Behaviour::Call(describe)) = behaviour else {
                return match this.expand(&value)? {
                    own @ (Object::Closure(_) | Object::Function(..)) => {
                        this.call(&own, arguments.to_vec())
                    }
                    other => this.unexpected("a closure or a function", &other),
                };
            };
            // A closure is described as a function that takes what it captures first.
            let (mut all, mut rest) = (Vec::new(), this.expand(&value)?);
            while let Some(&[first, others]) = rest.parts().as_deref() {
                all.push(first.clone().borrowed(false));
                rest = this.expand(&others.clone())?;
            }
            all.extend_from_slice(arguments);
            this.call_function("", &describe(), all)
        })
    }
}
