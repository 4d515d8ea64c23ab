//! Takes a flag out of a loop that only ever sets it one way, as with the tag of a best value's `Option`.
//!
//! A first loop runs until the flag is set, which is mostly one iteration. The second skips those.

use std::collections::HashMap;

use crate::analysis::parts::unbroken;
use crate::ir::cloner::{Cloner, Names};
use crate::ir::structure::{any, breaks_out, outer_assignments, uses};
use crate::ir::walk::walk_mut;
use crate::ir::{
    BinaryOp, Block, Builder, CompareOp, Constant, Definition, For, Operation, Scalar, Statement,
    Value, Variable, without_dead_code,
};
use crate::transform::guards::Recomputer;

/// Copies code with the values that variables are known to hold, and without the branches that this settles.
#[derive(Default)]
struct Folder {
    names: Names,
    known: HashMap<Variable, Value>,
    flag: Option<(Variable, Value)>,
    /// Whether the flag may get another value.
    is_unsettled: bool,
}

impl Folder {
    fn forget(&mut self, statement: &Statement) {
        for variable in outer_assignments(std::slice::from_ref(statement)) {
            self.known.remove(&variable);
        }
    }
}

impl Cloner for Folder {
    fn names(&mut self) -> &mut Names {
        &mut self.names
    }

    fn define(&mut self, builder: &mut Builder, value: Value) -> Value {
        let Definition { ty, operation } = builder.kernel.values[value].clone();
        if let Operation::Get(variable) = operation {
            let flag = self.flag.filter(|own| own.0 == variable).map(|own| own.1);
            if let Some(known) = flag.or(self.known.get(&variable).copied()) {
                return known;
            }
        }
        let operation = self.renamed(builder, operation);
        builder.compute(ty, operation)
    }

    fn nested(&mut self, builder: &mut Builder, block: &Block) -> Block {
        let before = self.known.clone();
        let copy = builder.block(|builder| _ = self.statements(builder, block));
        self.known = before;
        copy
    }

    fn statement(&mut self, builder: &mut Builder, statement: &Statement) -> bool {
        let constant = |this: &Self, value| builder.kernel.as_constant(this.names.values.of(value));
        match *statement {
            Statement::Set(variable, value) => {
                let value = self.names.values.of(value);
                if let Some((_, settled)) = self.flag.filter(|own| own.0 == variable) {
                    let [new, old] = [value, settled].map(|own| builder.kernel.as_constant(own));
                    self.is_unsettled |= new != old;
                    return true;
                }
                self.known.insert(variable, value);
            }
            Statement::If {
                condition,
                ref then,
                ref otherwise,
            } if let Some(known) = constant(self, condition) => {
                return self.statements(builder, if known.as_bool() { then } else { otherwise });
            }
            Statement::Check { condition, .. }
                if constant(self, condition).is_some_and(|own| own.as_bool()) =>
            {
                return true;
            }
            _ if let Some(body) = unbroken(statement) => return self.statements(builder, body),
            // A loop may come round to what it has set.
            Statement::For(_) | Statement::Loop { .. } => self.forget(statement),
            _ => {}
        }
        let goes_on = self.same_statement(builder, statement);
        if statement.blocks().next().is_some() {
            self.forget(statement);
        }
        goes_on
    }
}

/// Turns `if a >= b {} else { .. }` on integers round, as a `match` that keeps the old value spells it.
fn face_forward(builder: &mut Builder, body: &mut Block) {
    use CompareOp::{Ge, Gt, Le, Lt};
    let (uses, inside) = (
        uses(&builder.kernel, body),
        Recomputer::new(body, []).inside,
    );
    walk_mut(body, &mut |statement| {
        if let Statement::If {
            condition,
            then,
            otherwise,
        } = statement
            && then.is_empty()
            && uses[condition] == 1
            && inside.contains(condition)
            && let Operation::Compare(op, left, right) = *builder.kernel.operation(*condition)
            && builder.scalar_of(left).is_integer()
            && let Some(at) = [Lt, Le, Gt, Ge].iter().position(|own| *own == op)
        {
            builder.kernel.values[*condition].operation =
                Operation::Compare([Ge, Gt, Le, Lt][at], left, right);
            std::mem::swap(then, otherwise);
        }
    });
}

/// The body once the flag has this value, if it then keeps it.
fn settled_body(builder: &mut Builder, range: &For, flag: (Variable, Value)) -> Option<Block> {
    let mut folder = Folder {
        flag: Some(flag),
        ..Folder::default()
    };
    let body = builder.block(|builder| _ = folder.statements(builder, &range.body));
    let mut body = without_dead_code(&builder.kernel, body, outer_assignments(&range.body));
    face_forward(builder, &mut body);
    (!folder.is_unsettled).then_some(body)
}

pub(super) fn settle(builder: &mut Builder, range: &mut For) {
    let kernel = &builder.kernel;
    let is_flag = |variable: &Variable| {
        let reads = |own: &Statement| matches!(own, Statement::Let(value) if *kernel.operation(*value) == Operation::Get(*variable));
        matches!(
            kernel.variables[*variable].scalar,
            Scalar::Bool | Scalar::U8
        ) && any(&range.body, reads)
    };
    let flags = Vec::from_iter(outer_assignments(&range.body).into_iter().filter(is_flag));
    let flags = flags.into_iter().filter(|_| !breaks_out(range));
    let mut choices = flags.flat_map(|own| [(own, 1), (own, 0)]);
    let Some((flag, settled, body)) = choices.find_map(|(flag, bits)| {
        let scalar = builder.kernel.variables[flag].scalar;
        let settled = builder.constant(Constant::from_bits(scalar, bits));
        Some((
            flag,
            settled,
            settled_body(builder, range, (flag, settled))?,
        ))
    }) else {
        return;
    };
    let next = builder.variable(range.start);
    let mut first = builder.empty_loop(range.start, range.end);
    first.body = builder.block(|builder| {
        let now = builder.get(flag);
        let [now, settled] = [now, settled].map(|own| builder.cast(own, Scalar::U8));
        let is_set = builder.compare(CompareOp::Eq, now, settled);
        builder.if_then(is_set, |builder| {
            builder.push(Statement::Break(first.label))
        });
        let after = builder.binary_with(BinaryOp::Add, first.index, 1);
        builder.set(next, after);
        let mut copier = Folder::default();
        copier.names.values.insert(range.index, first.index);
        copier.names.labels.insert(range.label, first.label);
        copier.statements(builder, &range.body);
    });
    builder.push(Statement::For(first));
    let next = builder.get(next);
    range.body = builder.block(|builder| {
        let is_left = builder.compare(CompareOp::Ge, range.index, next);
        builder.if_then(is_left, |builder| {
            body.into_iter().for_each(|own| builder.push(own))
        });
    });
}
