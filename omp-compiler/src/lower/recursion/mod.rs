//! Functions that call themselves, directly or through others.
//!
//! The outermost such call becomes one loop, which holds the body of each recursive function once.
//! Arguments and results pass through variables outside it, and [`frames`] adds the stack.

mod frames;
mod likeness;
mod liveness;

use std::any::TypeId;
use std::collections::HashMap;
use std::rc::Rc;

use omp_syntax::Pattern;

use self::likeness::{Boundary, is_same};
use super::memory::Address;
use super::object::Object;
use super::storage::{Anchor, place_declarations};
use super::{Flow, Frame, Function, Lowerer, Stop, USIZE};
use crate::ir::structure::any;
use crate::ir::{Block, CompareOp, Definition, Label, Memory, Operation, Statement, Variable};
use crate::source::data_type::DataType;

const UNSETTLED: &str =
    "these recursive functions are too entangled for a device: write one as a loop";

/// What earlier attempts have found out about a recursive function.
#[derive(Clone, Default)]
pub struct Signature {
    /// The positions of the arguments that are not the same in every call.
    varying: Vec<usize>,
    result: Option<DataType>,
}

#[derive(Clone)]
enum Parameter {
    Fixed(Object),
    /// The storage that the body reads it from.
    Passed(Object),
    /// What a `&mut` points at moves here for the length of the call, since the caller's variables are
    /// the callee's too.
    Exchanged(Object),
}

#[derive(Clone)]
struct Callee {
    function: Rc<Function>,
    parameters: Vec<Parameter>,
    result: Option<Object>,
}

pub struct Recursion {
    anchor: Anchor,
    boundary: Boundary,
    /// How many frames the stack has.
    depth: Variable,
    callees: Vec<Callee>,
    /// The empty scope that stands for each call, and its callee.
    calls: HashMap<Label, usize>,
    /// The arrays of frames, each with a variable that says which frame's is meant.
    arrays: Vec<(Memory, Variable)>,
}

impl Lowerer {
    fn recursion(&mut self) -> &mut Recursion {
        self.recursion.as_mut().expect("it is open")
    }

    /// Inlines a user's function, or calls it if it is recursive.
    pub(super) fn enter(&mut self, function: Rc<Function>, arguments: &[Object]) -> Flow<Object> {
        let id = function.source.instance;
        if self.foresight.recursive.contains_key(&id) {
            return match self.recursion {
                Some(_) => self.call_again(&function, arguments),
                None => self.call_outermost(&function, arguments),
            };
        }
        if self.open_functions.contains(&id) {
            self.foresight.recursive.insert(id, Signature::default());
            self.try_again(UNSETTLED);
            return self.overflow(&function, None).and(Err(Stop::Diverged));
        }
        self.open_functions.push(id);
        let (body, frame) = (&function.body, Frame::new(Rc::clone(&function)));
        let result = self.inline(frame, &body.parameters, arguments, &body.value);
        self.open_functions.pop();
        if let Ok(value) = &result {
            self.note_result(id, value)?;
        }
        result
    }

    fn note_result(&mut self, id: TypeId, value: &Object) -> Flow<()> {
        if (self.foresight.recursive.get(&id)).is_none_or(|own| own.result.is_some()) {
            return Ok(());
        }
        let Some(ty) = self.type_of(value) else {
            return self.unsupported(format!(
                "on a device, a recursive function can't return {}",
                value.description()
            ));
        };
        self.foresight.recursive.entry(id).or_default().result = Some(ty);
        self.try_again(UNSETTLED);
        Ok(())
    }

    /// Panics if the stack is full. With no `depth`, it is.
    fn overflow(&mut self, function: &Function, depth: Option<Variable>) -> Flow<()> {
        let limit = self.limits.recursion;
        let has_room = match depth.map(|depth| self.ir.get(depth)) {
            Some(depth) => self.ir.compare_with(CompareOp::Lt, depth, limit as u64),
            None => self.ir.boolean(false),
        };
        let message = format!(
            "a device follows recursive calls at most {limit} deep, and this call of `{}` is deeper: raise OMPX_RECURSION_LIMIT, or write it as a loop",
            function.body.name
        );
        self.check(has_room, &message, &[])
    }

    fn call_outermost(&mut self, function: &Rc<Function>, arguments: &[Object]) -> Flow<Object> {
        let anchor = self.anchor();
        self.recursion = Some(Recursion {
            anchor,
            boundary: Boundary::of(&self.ir.kernel),
            depth: self.tying(|this| this.new_variable(USIZE, anchor)),
            callees: Vec::new(),
            calls: HashMap::new(),
            arrays: Vec::new(),
        });
        let open = std::mem::take(&mut self.open_functions);
        let result = self.pass(function, arguments, |this, _| {
            let mut bodies = Vec::new();
            while let Some(callee) = this.recursion().callees.get(bodies.len()).cloned() {
                let mut body = this.loop_body(|this| this.body_of(&callee))?;
                place_declarations(&mut body, &mut this.late_declarations);
                bodies.push(body);
            }
            let recursion = this.recursion.take().expect("it is open");
            this.write_frames(&recursion, bodies)
        });
        (self.recursion, self.open_functions) = (None, open);
        result
    }

    fn call_again(&mut self, function: &Rc<Function>, arguments: &[Object]) -> Flow<Object> {
        let depth = self.recursion().depth;
        self.overflow(function, Some(depth))?;
        self.pass(function, arguments, |this, callee| {
            let (label, body) = (this.ir.label(), Block::new());
            this.recursion().calls.insert(label, callee);
            this.ir.push(Statement::Scope { label, body });
            Ok(())
        })
    }

    /// Passes the arguments, has `run` make the call, and gives its result.
    fn pass(
        &mut self,
        function: &Rc<Function>,
        arguments: &[Object],
        run: impl FnOnce(&mut Self, usize) -> Flow<()>,
    ) -> Flow<Object> {
        let id = function.source.instance;
        let typed = function.body.parameters.iter().zip(arguments);
        let coerced = typed.map(|(pattern, argument)| match pattern {
            Pattern::Coerced { to_slice, .. } => self.coerce(argument, *to_slice),
            _ => Ok(argument.clone()),
        });
        let arguments = &coerced.collect::<Flow<Vec<_>>>()?;
        let mut known = self.recursion().callees.iter();
        let position = match known.position(|own| own.function.source.instance == id) {
            Some(position) => position,
            None => self.add_callee(function, arguments)?,
        };
        let callee = self.recursion().callees[position].clone();
        let mut exchanges = Vec::new();
        for (at, (parameter, argument)) in callee.parameters.iter().zip(arguments).enumerate() {
            match parameter {
                Parameter::Fixed(fixed) if is_same(fixed, argument) => {}
                Parameter::Fixed(_) => {
                    (self.foresight.recursive.entry(id).or_default().varying).push(at);
                    self.try_again(UNSETTLED);
                }
                Parameter::Passed(storage) => self.assign(storage, argument)?,
                Parameter::Exchanged(storage) => {
                    let (place, _) = self.referent(argument)?;
                    if !is_same(&place, storage) {
                        let values = [self.read(&place)?, self.read(storage)?];
                        exchanges.push((place, storage, values));
                    }
                }
            }
        }
        for (_, storage, [lent, _]) in &exchanges {
            self.assign(storage, lent)?;
        }
        run(self, position)?;
        let Some(result) = &callee.result else {
            return self.overflow(function, None).and(Err(Stop::Diverged));
        };
        let result = self.read(result)?;
        let is_lent = |own: &Object| matches!(own, Object::Reference { mutable: true, .. });
        if !exchanges.is_empty() && !result.all_leaves(&|leaf| !is_lent(leaf)) {
            return self.unsupported(
                "on a device, a recursive function can't return a `&mut` to its caller's variable: return an index",
            );
        }
        // One parameter may have been lent as another.
        let returned = exchanges.iter().map(|(_, storage, _)| self.read(storage));
        let returned = returned.collect::<Flow<Vec<_>>>()?;
        for (_, storage, [_, own]) in &exchanges {
            self.assign(storage, own)?;
        }
        for ((place, ..), value) in exchanges.iter().zip(&returned) {
            self.assign(place, value)?;
        }
        Ok(result)
    }

    fn add_callee(&mut self, function: &Rc<Function>, arguments: &[Object]) -> Flow<usize> {
        let id = function.source.instance;
        let Signature { varying, result } = self.foresight.recursive[&id].clone();
        let recursion = self.recursion();
        let (anchor, boundary) = (recursion.anchor, recursion.boundary);
        // One call on an object may add several callees, and more in a later attempt.
        let (mut parameters, path) = (Vec::new(), self.frame.path);
        for (at, argument) in arguments.iter().enumerate() {
            self.frame.path = path.and((id, at));
            let (place, mutable) = self.referent(argument)?;
            let is_lent = mutable && matches!(argument, Object::Reference { .. });
            let is_outside = boundary.is_outside(&self.ir.kernel, argument);
            let is_exchanged = is_lent
                && !matches!(
                    place,
                    Object::Member(_) | Object::Slice(_) | Object::Stored(_, DataType::Array(..))
                );
            parameters.push(match () {
                () if is_outside && !varying.contains(&at) => Parameter::Fixed(argument.clone()),
                () if is_exchanged => {
                    let value = self.read(&place)?;
                    Parameter::Exchanged(self.storage_like(&value, anchor)?)
                }
                () => Parameter::Passed(self.storage_like(argument, anchor)?),
            });
        }
        self.frame.path = path.and(id);
        let result = result.map(|ty| self.storage_of(&ty, anchor)).transpose()?;
        self.frame.path = path;
        let recursion = self.recursion();
        recursion.callees.push(Callee {
            function: Rc::clone(function),
            parameters,
            result,
        });
        Ok(recursion.callees.len() - 1)
    }

    fn body_of(&mut self, callee: &Callee) -> Flow<()> {
        let arguments = callee.parameters.iter().map(|parameter| match parameter {
            Parameter::Fixed(argument) => Ok(argument.clone()),
            Parameter::Passed(storage) => self.read(storage),
            Parameter::Exchanged(storage) => Ok(storage.clone().borrowed(true)),
        });
        let arguments = arguments.collect::<Flow<Vec<_>>>()?;
        let (body, frame) = (&callee.function.body, Frame::new(callee.function.clone()));
        let value = self.inline(frame, &body.parameters, &arguments, &body.value)?;
        match &callee.result {
            Some(result) => self.assign(result, &value),
            None => self.note_result(callee.function.source.instance, &value),
        }
    }

    /// The address of new private memory. Each frame of a recursive function may have its own.
    pub(super) fn address_in_frame(
        &mut self,
        memory: Memory,
        bytes: usize,
        anchor: Anchor,
    ) -> Address {
        let address = Address::start_of(memory);
        let Some(recursion) = self.recursion.as_ref().filter(|own| anchor > own.anchor) else {
            return address;
        };
        let frame = self.new_variable(USIZE, recursion.anchor);
        self.recursion().arrays.push((memory, frame));
        let (ty, operation) = (USIZE.into(), Operation::Get(frame));
        let frame = self.ir.kernel.values.push(Definition { ty, operation });
        self.declare(anchor, Statement::Let(frame));
        address.stepped(frame, bytes)
    }

    pub(super) fn is_in_frame(&self, memory: Memory) -> bool {
        (self.recursion.iter().flat_map(|own| &own.arrays)).any(|own| own.0 == memory)
    }

    /// Whether the block holds a call that may change any variable from outside the recursion.
    pub(super) fn recurs(&self, block: &Block) -> bool {
        (self.recursion.as_ref()).is_some_and(|recursion| {
            any(block, |statement| recursion.callee_at(statement).is_some())
        })
    }
}

impl Recursion {
    fn callee_at(&self, statement: &Statement) -> Option<usize> {
        self.calls.get(&statement.label()?).copied()
    }
}
