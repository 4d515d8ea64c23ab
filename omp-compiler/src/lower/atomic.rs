//! `#[omp(atomic)]`: one of the device's own atomics where there is one, and otherwise a
//! compare-and-swap loop.

use omp_syntax::{Atomic, AtomicAction as Action, AtomicOutcome, BinaryOperator, Comparison};

use super::arithmetic::binary_op;
use super::memory::Address;
use super::object::Object;
use super::{Flow, Lowerer};
use crate::ir::structure::{any, uses};
use crate::ir::walk::retain;
use crate::ir::{
    AtomicOp, BinaryOp, CompareOp, Kernel, Operation, Scalar, Space, Statement, UnaryOp, Value,
    remove_dead_code,
};
use crate::source::data_type::DataType;

/// What happens to the place, once the operands are known.
struct Change {
    action: Action,
    operands: Vec<Value>,
}

impl Lowerer {
    pub(super) fn atomic(&mut self, atomic: &Atomic) -> Flow<Object> {
        // The atomic itself shows where the host's copy goes.
        let touches = std::mem::replace(&mut self.indexing_touches, false);
        let place = self.place_for(&atomic.place, atomic.action != Action::Read);
        self.indexing_touches = touches;
        let place = self.peel(&place?)?;
        if let Some(operator) = self.overload(atomic.overload) {
            let operand = self.operand(&atomic.operands[0], &operator)?;
            self.move_to(atomic.at);
            self.atomic_fields(&place, &operator, operand)?;
            return Ok(Object::unit());
        }
        let mut change = Change {
            action: atomic.action,
            operands: Vec::new(),
        };
        for operand in &atomic.operands {
            let operand = self.value_like(operand, &place)?;
            change.operands.push(self.scalar(&operand)?);
        }
        self.move_to(atomic.at);
        let old = self.change(&place, &change)?;
        for (outcome, into) in &atomic.captures {
            let assign = |this: &mut Self, value| {
                let into = this.place_for(into, true)?;
                this.assign(&into, &Object::Value(value))
            };
            match outcome {
                AtomicOutcome::Old => assign(self, old)?,
                AtomicOutcome::New => self
                    .changed(old, &change)
                    .and_then(|new| assign(self, new))?,
                AtomicOutcome::Replaced => self
                    .replaces(old, &change)
                    .and_then(|held| assign(self, held))?,
                AtomicOutcome::Kept => {
                    let held = self.replaces(old, &change)?;
                    let failed = self.ir.unary(UnaryOp::Not, held);
                    self.when(failed, |this| assign(this, old))?;
                }
            }
        }
        Ok(Object::Value(old))
    }

    pub(super) fn change_atomically(
        &mut self,
        place: &Object,
        action: Action,
        operand: Value,
    ) -> Flow<()> {
        let operands = vec![operand];
        self.change(place, &Change { action, operands }).map(drop)
    }

    /// What a memory order of `std` asks for besides the atomic itself.
    pub(super) fn memory_order(&mut self, order: &Object) -> Flow<Object> {
        let Object::Enum(order) = self.peel(order)? else {
            unreachable!("it is an `Ordering`")
        };
        let is_relaxed = self.is_variant(&order, 0)?;
        let fence = |this: &mut Self| {
            this.ir.push(Statement::Fence);
            Ok(Object::unit())
        };
        self.branch(is_relaxed, |_| Ok(Object::unit()), fence)
    }

    /// Gives what the place held before.
    fn change(&mut self, place: &Object, change: &Change) -> Flow<Value> {
        match place {
            Object::Stored(address, DataType::Scalar(scalar)) if self.may_be_shared(address) => {
                self.change_shared(address, *scalar, change)
            }
            Object::Variable(variable) if self.is_team_variable(*variable) => self
                .through_memory(*variable, |this, address, scalar| {
                    this.change_shared(address, scalar, change)
                }),
            Object::Choice { selector, options } => {
                let keys = Vec::from_iter(0..options.len());
                let old = self.switch(Some(*selector), &keys, &mut |this, position| {
                    this.change(&options[position], change).map(Object::Value)
                })?;
                self.scalar(&old)
            }
            _ => {
                let old = self.scalar(place)?;
                if change.action != Action::Read {
                    let new = self.changed(old, change)?;
                    self.assign(place, &Object::Value(new))?;
                }
                Ok(old)
            }
        }
    }

    /// Whether another thread may write there.
    fn may_be_shared(&self, address: &Address) -> bool {
        address.memories.iter().any(|memory| {
            let space = self.ir.kernel.memories[*memory].space;
            matches!(
                space,
                Space::Global { writable: true } | Space::Local { .. }
            ) || self.is_team_memory(*memory)
        })
    }

    fn replaces(&mut self, old: Value, change: &Change) -> Flow<Value> {
        let Action::Replace(comparison) = change.action else {
            unreachable!("only a compare has this outcome")
        };
        self.compare(
            comparison,
            &Object::Value(old),
            &Object::Value(change.operands[0]),
        )
    }

    fn changed(&mut self, old: Value, change: &Change) -> Flow<Value> {
        let operand = change.operands.last().copied().unwrap_or(old);
        match change.action {
            Action::Read | Action::Write => Ok(operand),
            Action::Update(operator) => self.arithmetic(binary_op(operator), old, operand),
            Action::UpdateReversed(operator) => self.arithmetic(binary_op(operator), operand, old),
            Action::Min | Action::Max => {
                let op = match (change.action, self.ir.scalar_of(old)) {
                    (Action::Min, Scalar::Bool) => BinaryOp::And,
                    (_, Scalar::Bool) => BinaryOp::Or,
                    (Action::Min, _) => BinaryOp::Min,
                    _ => BinaryOp::Max,
                };
                self.arithmetic(op, old, operand)
            }
            Action::Replace(_) => {
                let (held, scalar) = (self.replaces(old, change)?, self.ir.scalar_of(old));
                let [then, otherwise] = [operand, old].map(|value| self.bits_of(value));
                let bits = self.ir.select(held, then, otherwise);
                Ok(self.with_bits(bits, scalar))
            }
        }
    }

    /// The integer that stands for `value` in memory.
    fn bits_of(&mut self, value: Value) -> Value {
        match self.ir.scalar_of(value) {
            Scalar::Bool => self.ir.cast(value, Scalar::U8),
            scalar if scalar.is_float() => self.ir.bitcast(value, scalar.unsigned()),
            _ => value,
        }
    }

    fn with_bits(&mut self, bits: Value, scalar: Scalar) -> Value {
        match scalar {
            Scalar::Bool => self.ir.compare_with(CompareOp::Ne, bits, 0),
            _ => self.ir.bitcast(bits, scalar),
        }
    }

    fn change_shared(&mut self, address: &Address, scalar: Scalar, change: &Change) -> Flow<Value> {
        if scalar.bytes() > 8 {
            return self.unsupported(
                "a device has no atomics of 128 bits: use a 64-bit integer, or a `reduction`",
            );
        }
        let bits = match self.native(scalar, change) {
            Some((op, operand)) => self.modify(address, op, operand)?,
            None => self.swap_until_alone(address, scalar, change)?,
        };
        Ok(self.with_bits(bits, scalar))
    }

    fn native(&mut self, scalar: Scalar, change: &Change) -> Option<(AtomicOp, Value)> {
        use BinaryOperator::{Add, BitAnd, BitOr, BitXor, Sub};
        let Some(&operand) = change.operands.last() else {
            let bits = if scalar.is_integer() {
                scalar
            } else {
                scalar.unsigned()
            };
            return Some((AtomicOp::Or, self.ir.number(bits, 0)));
        };
        let op = match change.action {
            Action::Write => AtomicOp::Exchange,
            _ if scalar.is_half() => return None,
            Action::Update(Sub) => {
                return Some((AtomicOp::Add, self.ir.unary(UnaryOp::Neg, operand)));
            }
            Action::Update(Add) | Action::UpdateReversed(Add) => {
                return Some((AtomicOp::Add, operand));
            }
            _ if scalar.is_float() => return None,
            Action::Update(operator) | Action::UpdateReversed(operator) => match operator {
                Add => AtomicOp::Add,
                BitAnd => AtomicOp::And,
                BitOr => AtomicOp::Or,
                BitXor => AtomicOp::Xor,
                _ => return None,
            },
            Action::Min | Action::Replace(Comparison::Gt) => AtomicOp::Min,
            Action::Max | Action::Replace(Comparison::Lt) => AtomicOp::Max,
            _ => AtomicOp::CompareExchange(self.bits_of(change.operands[0])),
        };
        Some((op, self.bits_of(operand)))
    }

    fn modify(&mut self, address: &Address, op: AtomicOp, value: Value) -> Flow<Value> {
        let scalar = self.ir.scalar_of(value);
        let old = self.access(address, scalar, &mut |this, memory, index| {
            let info = &this.ir.kernel.memories[memory];
            // A slice that may lie in either of two buffers is only written in a writable one.
            Object::Value(if info.space == (Space::Global { writable: false }) {
                let old = this.ir.load(info.element.unwrap_or(scalar), memory, index);
                this.ir.bitcast(old, scalar)
            } else {
                this.ir.compute(
                    scalar,
                    Operation::Atomic {
                        op,
                        memory,
                        index,
                        value,
                    },
                )
            })
        })?;
        self.scalar(&old)
    }

    /// The loop compares bits and not numbers, so a NaN can't keep it going.
    fn swap_until_alone(
        &mut self,
        address: &Address,
        scalar: Scalar,
        change: &Change,
    ) -> Flow<Value> {
        let first_guess = self.load(address, scalar)?;
        let first_guess = self.bits_of(first_guess);
        let (seen, label) = (self.ir.variable(first_guess), self.ir.label());
        let body = self.loop_body(|this| {
            let guess = this.ir.get(seen);
            let old = this.with_bits(guess, scalar);
            let new = this.changed(old, change)?;
            let new = this.bits_of(new);
            let found = this.modify(address, AtomicOp::CompareExchange(guess), new)?;
            this.ir.set(seen, found);
            let swapped = this.ir.compare(CompareOp::Eq, found, guess);
            this.when(swapped, |this| this.jump(Statement::Break(label)))
        })?;
        self.ir.push(Statement::Loop { label, body });
        Ok(self.ir.get(seen))
    }
}

/// Threads can see no order if none looks at what an atomic held.
pub(super) fn drop_needless_fences(kernel: &mut Kernel) {
    let is_fence = |statement: &Statement| *statement == Statement::Fence;
    if !any(&kernel.body, is_fence) {
        return;
    }
    remove_dead_code(kernel);
    let used = uses(kernel, &kernel.body);
    let is_looked_at = |statement: &Statement| matches!(statement, Statement::Let(value) if matches!(kernel.operation(*value), Operation::Atomic { .. }) && used.contains_key(value));
    if !any(&kernel.body, is_looked_at) {
        retain(&mut kernel.body, |statement| !is_fence(statement));
    }
}
