//! Inlining calls of functions, methods and closures.

use std::rc::Rc;
use std::sync::{Arc, Weak};

use omp_syntax::{Callee, Expr, Local, Pattern, Position, Receiver, Slot};

use super::object::Object;
use super::{Flow, Frame, Function, Lowerer, Stop};
use crate::Refusal;
use crate::source::{Source, Witness};

pub struct Closure {
    function: Rc<Function>,
    position: usize,
    /// Each with whether the closure owns it, as opposed to borrowing it.
    captured: Vec<(Local, Object, bool)>,
    /// Those of the frame that made it.
    captures: Vec<Object>,
}

impl Closure {
    /// What it has of the variables round it.
    pub fn objects(&self) -> impl Iterator<Item = &Object> {
        self.captured.iter().map(|(_, object, _)| object)
    }

    pub fn has_code_of(&self, other: &Self) -> bool {
        Rc::ptr_eq(&self.function, &other.function) && self.position == other.position
    }
}

/// Where a frame keeps a `move` closure's own copy of one of the region's captures.
fn copy_of_capture(capture: u32) -> Local {
    Local::MAX - capture
}

/// The function itself, in place of one that was still being described.
fn resolved(witness: &Witness) -> Witness {
    match witness {
        Witness::Recursive(later) => Witness::Function(
            (later.get().and_then(Weak::upgrade)).expect("the region holds all that it calls"),
        ),
        other => other.clone(),
    }
}

impl Lowerer {
    pub(super) fn capture(&self, capture: u32) -> Object {
        let copy = self.frame.locals.get(&copy_of_capture(capture));
        copy.unwrap_or(&self.frame.captures[capture as usize])
            .clone()
    }

    /// Refuses the frame's function unless rustc has confirmed all that the macro asked of it.
    pub(super) fn require_confirmed(&mut self) -> Flow<()> {
        let function = Rc::clone(&self.frame.function);
        for (slot, at) in &function.body.confirmations {
            if let Witness::HostOnly(problem) = function.witness(*slot) {
                self.move_to(*at);
                return self.unsupported(problem);
            }
        }
        Ok(())
    }

    pub(super) fn callee(&self, slot: Option<Slot>) -> Witness {
        slot.map_or(Witness::Builtin, |slot| resolved(&self.witness(slot)))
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
            captured.push((*local, self.frame.locals[local].clone(), syntax.moves));
        }
        for capture in 0..self.frame.captures.len() as u32 {
            let is_builtin = |slot: &Slot| matches!(function.witness(*slot), Witness::Builtin);
            let mut moved = syntax.moved_captures.iter();
            let is_copied =
                moved.any(|(own, slots)| *own == capture && slots.iter().all(is_builtin));
            let local = copy_of_capture(capture);
            if is_copied || self.frame.locals.contains_key(&local) {
                captured.push((local, self.capture(capture), is_copied));
            }
        }
        self.copied_closure(&Closure {
            function,
            position,
            captured,
            captures: self.frame.captures.clone(),
        })
    }

    /// The closure with fresh variables for all that it owns, so that the two change apart.
    pub(super) fn copied_closure(&mut self, closure: &Closure) -> Flow<Object> {
        let mut captured = closure.captured.clone();
        for (_, object, _) in captured.iter_mut().filter(|(.., is_owned)| *is_owned) {
            if self.is_variable(object) {
                *object = self.read(object).and_then(|value| self.mutable(value))?;
            } else if let Object::Closure(inner) = object {
                *object = self.copied_closure(inner)?;
            }
        }
        Ok(Object::Closure(Rc::new(Closure {
            function: Rc::clone(&closure.function),
            position: closure.position,
            captured,
            captures: closure.captures.clone(),
        })))
    }

    pub(super) fn is_variable(&self, object: &Object) -> bool {
        !object.all_leaves(&|leaf| match leaf {
            Object::Variable(_) | Object::Pointer(_) | Object::Late(_) => false,
            Object::Stored(address, _) => self.is_frozen(address),
            _ => true,
        })
    }

    pub(super) fn call(&mut self, callee: &Object, arguments: Vec<Object>) -> Flow<Object> {
        match self.peel(callee)? {
            Object::Function(name, witness) => self.call_function(&name, &witness, arguments),
            Object::Closure(closure) => {
                let mut frame = Frame::new(Rc::clone(&closure.function));
                frame.captures = closure.captures.clone();
                let captured = closure.captured.iter();
                (frame.locals).extend(captured.map(|(local, object, _)| (*local, object.clone())));
                let syntax = &closure.function.body.closures[closure.position];
                self.inline(frame, &syntax.parameters, &arguments, &syntax.body)
            }
            other => self.call_chosen(&other, &arguments),
        }
    }

    pub(super) fn call_function(
        &mut self,
        name: &str,
        witness: &Witness,
        arguments: Vec<Object>,
    ) -> Flow<Object> {
        let is_library = match witness {
            Witness::Function(source) => self.function(source).body.is_library,
            other => matches!(other, Witness::Builtin | Witness::BuiltinGiving(_)),
        };
        if is_library && !self.library_calls.contains(name) {
            self.library_calls.insert(name.to_owned());
        }
        let source = match witness {
            Witness::Function(source) => source,
            Witness::Recursive(_) => {
                return self.call_function(name, &resolved(witness), arguments);
            }
            Witness::Dynamic(by_type) => {
                return self.call_method_of_object(name, *by_type, &arguments);
            }
            Witness::Unavailable(problem) => {
                return Err(Stop::Refused(Refusal::Invalid(format!(
                    "at {}, {problem}",
                    self.at
                ))));
            }
            Witness::HostOnly(problem) => return self.unsupported(problem),
            Witness::Named(name, builtin) => return self.call_function(name, builtin, arguments),
            Witness::Constant { .. } | Witness::Parts(..) => {
                return self.baked(witness);
            }
            Witness::BuiltinGiving(result) => return self.builtin(name, Some(result), &arguments),
            _ => return self.builtin(name, None, &arguments),
        };
        let mut arguments = arguments;
        for (argument, parameter) in arguments.iter_mut().zip(&source.parameters) {
            *argument = self.coerced(argument.clone(), *parameter)?;
        }
        let function = self.function(source);
        let result = match &function.body {
            body if body.is_library => {
                let frame = Frame::new(Rc::clone(&function));
                self.inline(frame, &body.parameters, &arguments, &body.value)
            }
            _ => self.enter(Rc::clone(&function), &arguments),
        };
        if let Ok(reference @ Object::Reference { .. }) = &result
            && !function.body.is_library
        {
            self.require_no_deref(reference)?;
        }
        result
    }

    pub(super) fn inline(
        &mut self,
        mut frame: Frame,
        parameters: &[Pattern],
        arguments: &[Object],
        body: &Expr,
    ) -> Flow<Object> {
        if frame.function.body.is_library {
            frame.user_checks_overflow = self.frame.user_checks_overflow;
        }
        frame.path = (self.frame.path).and((self.at, frame.function.source.instance));
        let (caller, call_site) = (std::mem::replace(&mut self.frame, frame), self.at);
        let bound = parameters
            .iter()
            .zip(arguments)
            .try_for_each(|(parameter, argument)| self.bind(parameter, argument));
        let result = bound
            .and_then(|()| self.require_confirmed())
            .and_then(|()| self.value(body));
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
                let callee = self.function(source);
                let of_library = (callee.body.is_library).then_some(method.name.as_str());
                let receiver = self.adjust_receiver(receiver, callee.body.receiver, of_library)?;
                if callee.body.is_library && !self.frame.function.body.is_library {
                    self.move_to(at);
                    self.require_not_hidden(&receiver, &method.name)?;
                }
                receiver
            }
            Witness::Dynamic(_) => self.place_for(receiver, false)?.borrowed(true),
            _ => {
                let receiver = self.builtin_receiver(receiver, &method.name)?;
                self.library_receiver(receiver, &method.name, method.name.ends_with("_mut"))?
            }
        };
        let mut all = vec![receiver];
        all.extend(self.values(arguments)?);
        self.move_to(at);
        self.call_function(&method.name, &witness, all)
    }

    /// Does rustc's autoderef and autoref. `of_library` has the name of a method that is not the user's.
    fn adjust_receiver(
        &mut self,
        receiver: &Expr,
        takes: Receiver,
        of_library: Option<&str>,
    ) -> Flow<Object> {
        let mutable = takes == Receiver::Mutable;
        // An iterator that only this call can use has no place to keep.
        let mut place = self.borrowable(receiver, mutable, Self::is_iterator)?;
        if let Some(name) = of_library {
            place = self.library_receiver(place, name, mutable)?;
        }
        let mut borrow = None;
        while let Object::Reference { mutable, target } = self.expand(&place)? {
            (place, borrow) = ((*target).clone(), Some(mutable));
        }
        match takes {
            // `&mut iterator` is itself an iterator, which advances the one that it borrows.
            Receiver::Value
                if borrow == Some(true)
                    && (self.is_iterator(&place)
                        || of_library.is_some() && self.is_own_iterator(&place)) =>
            {
                Ok(place.borrowed(true))
            }
            Receiver::Value => self.read(&place),
            Receiver::Shared | Receiver::Mutable => Ok(place.borrowed(mutable)),
        }
    }
}
