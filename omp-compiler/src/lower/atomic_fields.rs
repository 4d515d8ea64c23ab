//! `#[omp(atomic)]` on an operator of the user's, which must update each field by itself.

use std::collections::{HashMap, HashSet};

use omp_syntax::{AtomicAction, BinaryOperator};

use super::object::Object;
use super::{Flow, Lowerer};
use crate::ir::structure::{any, operands};
use crate::ir::{BinaryOp, Block, Operation, Statement, Value, Variable};
use crate::source::Witness;

/// What a value is to the field in a variable.
#[derive(Clone, Copy)]
enum Role {
    Old(Variable),
    New(Variable, AtomicAction, Value),
    /// Whether the update overflows, which an atomic doesn't ask.
    Fits,
}

fn action(op: BinaryOp, is_reversed: bool) -> Option<AtomicAction> {
    let operator = match op {
        BinaryOp::Min => return Some(AtomicAction::Min),
        BinaryOp::Max => return Some(AtomicAction::Max),
        BinaryOp::Add => BinaryOperator::Add,
        BinaryOp::Sub => BinaryOperator::Sub,
        BinaryOp::Mul => BinaryOperator::Mul,
        BinaryOp::And => BinaryOperator::BitAnd,
        BinaryOp::Or => BinaryOperator::BitOr,
        BinaryOp::Xor => BinaryOperator::BitXor,
        _ => return None,
    };
    Some(match is_reversed {
        true => AtomicAction::UpdateReversed(operator),
        false => AtomicAction::Update(operator),
    })
}

impl Lowerer {
    pub(super) fn atomic_fields(
        &mut self,
        place: &Object,
        operator: &Witness,
        operand: Object,
    ) -> Flow<()> {
        let (anchor, mut fields) = (self.anchor(), HashMap::new());
        let stand_in = self.stand_in_for(place, &mut |this, field| {
            let scalar = this.scalar_type(field)?;
            let variable = this.new_variable(scalar, anchor);
            fields.insert(variable, field.clone());
            Ok(Object::Variable(variable))
        })?;
        let arguments = vec![stand_in.borrowed(true), operand];
        let (code, _) =
            self.block(|this| this.call_function("the operator", operator, arguments))?;
        let Some((rest, updates)) = self.split_updates(code, &fields) else {
            return self.unsupported(
                "`atomic` takes an operator of your own only if it updates each field by itself, as `self.re += other.re` does: use `critical`",
            );
        };
        self.splice(rest);
        for (variable, action, operand) in updates {
            self.change_atomically(&fields[&variable], action, operand)?;
        }
        Ok(())
    }

    fn stand_in_for(
        &mut self,
        place: &Object,
        scalar: &mut dyn FnMut(&mut Self, &Object) -> Flow<Object>,
    ) -> Flow<Object> {
        let place = match self.expand(place)? {
            Object::Stored(_, crate::source::data_type::DataType::Array(_, length)) => {
                Object::Array(self.elements(place, length)?.into())
            }
            other => other,
        };
        match place.parts() {
            Some(_) => place.map_parts(|part| self.stand_in_for(part, scalar)),
            None => scalar(self, &place),
        }
    }

    /// The code that doesn't depend on the fields, and the one update of each that has any.
    #[allow(clippy::type_complexity)]
    fn split_updates(
        &self,
        code: Block,
        fields: &HashMap<Variable, Object>,
    ) -> Option<(Block, Vec<(Variable, AtomicAction, Value)>)> {
        let (kernel, mut roles) = (&self.ir.kernel, HashMap::<Value, Role>::new());
        let (mut rest, mut updates, mut set) = (Block::new(), Vec::new(), HashSet::new());
        for statement in code {
            let is_involved = any(std::slice::from_ref(&statement), |own| {
                let names_field = match own {
                    Statement::Set(variable, _) => fields.contains_key(variable),
                    Statement::Let(value) => {
                        matches!(kernel.operation(*value), Operation::Get(own) if fields.contains_key(own))
                    }
                    _ => false,
                };
                names_field
                    || operands(kernel, own)
                        .iter()
                        .any(|own| roles.contains_key(own))
            });
            match statement {
                _ if !is_involved => rest.push(statement),
                Statement::Let(value) => {
                    let role = match *kernel.operation(value) {
                        Operation::Get(field) if !set.contains(&field) => Role::Old(field),
                        Operation::Fits(..) => Role::Fits,
                        Operation::Binary(op, left, right) => {
                            match [left, right].map(|own| roles.get(&own)) {
                                [Some(Role::Old(field)), None] => {
                                    Role::New(*field, action(op, false)?, right)
                                }
                                [None, Some(Role::Old(field))] => {
                                    Role::New(*field, action(op, true)?, left)
                                }
                                _ => return None,
                            }
                        }
                        _ => return None,
                    };
                    roles.insert(value, role);
                }
                Statement::Check { condition, .. }
                    if matches!(roles.get(&condition), Some(Role::Fits)) => {}
                Statement::Set(variable, value) => match *roles.get(&value)? {
                    Role::Old(field) if field == variable && !set.contains(&field) => {}
                    Role::New(field, action, operand) if field == variable && set.insert(field) => {
                        updates.push((field, action, operand));
                    }
                    _ => return None,
                },
                _ => return None,
            }
        }
        Some((rest, updates))
    }
}
