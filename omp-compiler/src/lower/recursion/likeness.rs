//! Which arguments are the same in every call, and so need not be passed.

use std::rc::Rc;

use crate::ir::{Handle, Kernel, Operation, Value};
use crate::lower::memory::Address;
use crate::lower::object::Object;
use crate::lower::sequence::Backing;

pub fn is_same(left: &Object, right: &Object) -> bool {
    use Object::*;
    match (left, right) {
        (Value(left), Value(right)) => left == right,
        (Variable(left), Variable(right)) => left == right,
        (Stored(left, ty), Stored(right, other)) => left == right && ty == other,
        (Member(left), Member(right)) => (left.id, left.index) == (right.id, right.index),
        (Reference { target: left, .. }, Reference { target: right, .. }) => is_same(left, right),
        (Pointer(left), Pointer(right)) => Rc::ptr_eq(left, right),
        (Vector(left), Vector(right)) => Rc::ptr_eq(left, right),
        (Late(left), Late(right)) => Rc::ptr_eq(left, right),
        (Function(_, left), Function(_, right)) => Rc::ptr_eq(left, right),
        (Text(left), Text(right)) => left == right,
        (Absent(_), Absent(_)) => true,
        (Closure(left), Closure(right)) => {
            let mut pairs = left.objects().zip(right.objects());
            left.has_code_of(right) && pairs.all(|(left, right)| is_same(left, right))
        }
        (Slice(left), Slice(right)) => {
            left.length == right.length && has_same_start(&left.backing, &right.backing)
        }
        _ => (left.paired_parts(right))
            .is_some_and(|pairs| pairs.iter().all(|(left, right)| is_same(left, right))),
    }
}

fn has_same_start(left: &Backing, right: &Backing) -> bool {
    use Backing::*;
    match (left, right) {
        (Memory { address: left, .. }, Memory { address: right, .. }) => left == right,
        (Members { id, first }, Members { id: own, first: at }) => (id, first) == (own, at),
        (
            Values { items, first },
            Values {
                items: own,
                first: at,
            },
        ) => Rc::ptr_eq(items, own) && first == at,
        _ => false,
    }
}

/// How much of the kernel there was before a recursion began.
#[derive(Clone, Copy)]
pub struct Boundary {
    values: usize,
    variables: usize,
}

impl Boundary {
    pub fn of(kernel: &Kernel) -> Self {
        Self {
            values: kernel.values.len(),
            variables: kernel.variables.len(),
        }
    }

    /// Whether the object is made only of what was there then.
    pub fn is_outside(self, kernel: &Kernel, object: &Object) -> bool {
        let has = |value: Value| {
            value.index() < self.values || matches!(kernel.operation(value), Operation::Constant(_))
        };
        let has_address = |address: &Address| address.values().all(has);
        let has_object = |object: &Object| self.is_outside(kernel, object);
        object.all_leaves(&|leaf| match leaf {
            Object::Value(value) => has(*value),
            Object::Variable(variable) => variable.index() < self.variables,
            Object::Pointer(pointer) => pointer.selector.index() < self.variables,
            Object::Vector(vector) => vector.length.index() < self.variables,
            Object::Late(late) => late.storage.get().is_some_and(has_object),
            Object::Stored(address, _) => has_address(address),
            Object::Member(member) => has(member.index),
            Object::Reference { target, .. } => has_object(target),
            Object::Choice { selector, options } => {
                has(*selector) && options.iter().all(has_object)
            }
            Object::Closure(closure) => closure.objects().all(has_object),
            Object::Slice(slice) => {
                has(slice.length)
                    && match &slice.backing {
                        Backing::Memory { address, .. } => has_address(address),
                        Backing::Members { first, .. } => has(*first),
                        Backing::Chosen { .. } => false,
                        Backing::Values { items, first } => {
                            has(*first) && items.iter().all(has_object)
                        }
                    }
            }
            Object::Iterator(_) => false,
            _ => true,
        })
    }
}
