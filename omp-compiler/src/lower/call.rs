//! Inlining calls of functions, methods and closures.

use std::rc::Rc;
use std::sync::Arc;

use omp_syntax::{Callee, Expr, Local, Pattern, Position, Receiver, Slot};

use super::object::Object;
use super::{Flow, Frame, Function, Lowerer, Source, Stop, Witness};
use crate::Refusal;

/// How often one function may be inside itself. Generic code nests a little without recursing.
const MAX_REENTRY: usize = 24;

pub struct Closure {
    function: Rc<Function>,
    position: usize,
    captured: Vec<(Local, Object)>,
}

impl Lowerer {
    pub(super) fn callee(&self, slot: Option<Slot>) -> Witness {
        slot.map_or(Witness::Builtin, |slot| self.witness(slot))
    }

    /// The user's function behind an operator, unless the operator is built in.
    pub(super) fn overload(&self, slot: Option<Slot>) -> Option<Witness> {
        Some(self.callee(slot)).filter(|witness| !matches!(witness, Witness::Builtin))
    }

    pub(super) fn function(&mut self, source: &Arc<Source>) -> Rc<Function> {
        Rc::clone(
            self.functions
                .entry(Arc::as_ptr(source))
                .or_insert_with(|| Rc::new(Function::load(source))),
        )
    }

    pub(super) fn closure(&mut self, position: usize) -> Flow<Object> {
        let function = Rc::clone(&self.frame.function);
        let syntax = &function.body.closures[position];
        let mut captured = Vec::new();
        for local in &syntax.captured {
            let mut object = self.frame.locals[local].clone();
            if syntax.moves && self.is_variable(&object) {
                object = self.read(&object).and_then(|value| self.mutable(value))?;
            }
            captured.push((*local, object));
        }
        Ok(Object::Closure(Rc::new(Closure {
            function,
            position,
            captured,
        })))
    }

    pub(super) fn is_variable(&self, object: &Object) -> bool {
        !object.all_leaves(&|leaf| match leaf {
            Object::Variable(_) | Object::Pointer(_) | Object::Late(_) => false,
            Object::Stored(address, _) => self.is_frozen(address),
            _ => true,
        })
    }

    /// Whether calling `callee` might change something that a later call sees.
    pub(super) fn is_stateful(&self, callee: &Object) -> bool {
        match callee {
            Object::Closure(closure) => closure.captured.iter().any(|(_, object)| {
                self.is_variable(object) || !object.all_leaves(&|leaf| !self.is_stateful(leaf))
            }),
            Object::Reference { mutable, .. } => *mutable,
            _ => false,
        }
    }

    pub(super) fn call(&mut self, callee: &Object, arguments: Vec<Object>) -> Flow<Object> {
        match self.peel(callee)? {
            Object::Function(name, witness) => self.call_function(&name, &witness, arguments),
            Object::Closure(closure) => {
                let mut frame = Frame::new(Rc::clone(&closure.function));
                frame.locals.extend(closure.captured.iter().cloned());
                let syntax = &closure.function.body.closures[closure.position];
                self.inline(frame, &syntax.parameters, &arguments, &syntax.body)
            }
            other => self.unexpected("a closure or a function", &other),
        }
    }

    pub(super) fn call_function(
        &mut self,
        name: &str,
        witness: &Witness,
        arguments: Vec<Object>,
    ) -> Flow<Object> {
        let source = match witness {
            Witness::Function(source) => source,
            Witness::Recursive => return self.recursive(name),
            Witness::Unavailable(problem) => {
                return Err(Stop::Refused(Refusal::Invalid(format!(
                    "at {}, {problem}",
                    self.at
                ))));
            }
            Witness::BuiltinGiving(result) => return self.builtin(name, Some(result), &arguments),
            _ => return self.builtin(name, None, &arguments),
        };
        let function = self.function(source);
        let depth = self.inlining.entry(source.syntax.as_ptr()).or_default();
        *depth += 1;
        if *depth > MAX_REENTRY {
            return self.recursive(&function.body.name);
        }
        let result = self.inline(
            Frame::new(Rc::clone(&function)),
            &function.body.parameters,
            &arguments,
            &function.body.value,
        );
        self.inlining
            .entry(source.syntax.as_ptr())
            .and_modify(|depth| *depth -= 1);
        result
    }

    fn recursive(&self, name: &str) -> Flow<Object> {
        self.unsupported(format!(
            "`{name}` is recursive, and a device has no call stack: write it as a loop"
        ))
    }

    fn inline(
        &mut self,
        mut frame: Frame,
        parameters: &[Pattern],
        arguments: &[Object],
        body: &Expr,
    ) -> Flow<Object> {
        if frame.function.body.is_library {
            frame.user_checks_overflow = self.frame.user_checks_overflow;
        }
        let (caller, call_site) = (std::mem::replace(&mut self.frame, frame), self.at);
        let bound = parameters
            .iter()
            .zip(arguments)
            .try_for_each(|(parameter, argument)| self.bind(parameter, argument));
        let result = bound.and_then(|()| self.value(body));
        (self.frame, self.at) = (caller, call_site);
        result
    }

    pub(super) fn method_call(
        &mut self,
        method: &Callee,
        receiver: &Expr,
        arguments: &[Expr],
        at: Position,
    ) -> Flow<Object> {
        let witness = self.callee(method.witness);
        let receiver = match &witness {
            Witness::Function(source) => {
                let takes = self.function(source).body.receiver;
                self.adjust_receiver(receiver, takes)?
            }
            _ => self.builtin_receiver(receiver, &method.name)?,
        };
        let mut all = vec![receiver];
        all.extend(self.values(arguments)?);
        self.move_to(at);
        self.call_function(&method.name, &witness, all)
    }

    /// Does rustc's autoderef and autoref.
    fn adjust_receiver(&mut self, receiver: &Expr, takes: Receiver) -> Flow<Object> {
        let mutable = takes == Receiver::Mutable;
        // An iterator that only this call can use has no place to keep.
        let mut place = self.borrowable(receiver, mutable, Self::is_iterator)?;
        let mut borrow = None;
        while let Object::Reference { mutable, target } = self.expand(&place)? {
            (place, borrow) = ((*target).clone(), Some(mutable));
        }
        match takes {
            // `&mut iterator` is itself an iterator, which advances the one that it borrows.
            Receiver::Value if borrow == Some(true) && self.is_iterator(&place) => {
                Ok(place.borrowed(true))
            }
            Receiver::Value => self.read(&place),
            Receiver::Shared | Receiver::Mutable => Ok(place.borrowed(mutable)),
        }
    }
}
