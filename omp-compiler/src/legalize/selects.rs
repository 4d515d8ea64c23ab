//! Turns a branch that only chooses a variable's value into a selection, and merges selections
//! that one condition decides.
//!
//! A tiled schedule may copy such a branch thousands of times, and some drivers can't cope with
//! that many blocks. Making an `Option` and then unwrapping it gives `c ? (c ? x : 0) : y`. Where that
//! amounts to a saturating sum, Intel's CPU runtime can be one out.

use std::collections::HashMap;

use crate::Target;
use crate::ir::walk::splice;
use crate::ir::{Block, Definition, Kernel, Operation, Statement, UnaryOp, Value};

pub fn run(kernel: &mut Kernel, _: &Target) -> bool {
    let (mut body, copies) = (std::mem::take(&mut kernel.body), HashMap::new());
    flatten(kernel, &mut body);
    Choices { kernel, copies }.merge_in(&body);
    kernel.body = body;
    true
}

struct Choices<'a> {
    kernel: &'a mut Kernel,
    /// For a read of a variable, the value that was just put there.
    copies: HashMap<Value, Value>,
}

impl Choices<'_> {
    fn merge_in(&mut self, block: &Block) {
        let mut held = HashMap::new();
        for statement in block {
            match *statement {
                Statement::Set(variable, value) => drop(held.insert(variable, value)),
                Statement::Declare(variable) => drop(held.remove(&variable)),
                Statement::Let(value) => match self.kernel.operation(value) {
                    Operation::Get(variable) if let Some(source) = held.get(variable) => {
                        self.copies.insert(value, self.original(*source));
                    }
                    _ => self.merge(value),
                },
                _ => {}
            }
            for inner in statement.blocks() {
                held.clear();
                self.merge_in(inner);
            }
        }
    }

    fn merge(&mut self, value: Value) {
        if let Some((condition, [otherwise, then])) = self.choice(value) {
            self.kernel.values[value].operation = Operation::Select {
                condition,
                then: self.given(condition, true, then),
                otherwise: self.given(condition, false, otherwise),
            };
        }
    }

    fn original(&self, value: Value) -> Value {
        self.copies.get(&value).copied().unwrap_or(value)
    }

    /// For a selection: the condition that it comes down to, and its value if that is false or true.
    fn choice(&self, value: Value) -> Option<(Value, [Value; 2])> {
        let &Operation::Select {
            mut condition,
            then,
            otherwise,
        } = self.kernel.operation(self.original(value))
        else {
            return None;
        };
        let mut arms = [otherwise, then];
        while let Some((source, is_negated)) = self.restated(condition) {
            condition = source;
            if is_negated {
                arms.reverse();
            }
        }
        Some((self.original(condition), arms))
    }

    /// The condition that this one repeats or negates, as the test of an enum's tag does.
    fn restated(&self, condition: Value) -> Option<(Value, bool)> {
        match *self.kernel.operation(self.original(condition)) {
            Operation::Unary(UnaryOp::Not, source) => Some((source, true)),
            Operation::Compare(op, tag, wanted) => {
                let wanted = self.kernel.as_constant(wanted)?;
                let (source, tags) = self.choice(tag)?;
                let test = |tag| Some(self.kernel.as_constant(tag)?.compare(op, wanted));
                let (if_false, if_true) = (test(tags[0])?, test(tags[1])?);
                (if_false != if_true).then_some((source, if_false))
            }
            _ => None,
        }
    }

    /// What `value` is where `condition` has this outcome.
    fn given(&self, condition: Value, outcome: bool, value: Value) -> Value {
        let same = self.choice(value).filter(|own| own.0 == condition);
        same.map_or(value, |(_, arms)| arms[usize::from(outcome)])
    }
}

fn flatten(kernel: &mut Kernel, block: &mut Block) {
    splice(block, &mut |statement, flat| {
        if let Statement::If {
            condition,
            then,
            otherwise,
        } = &statement
            && let ([Statement::Set(variable, first)], [Statement::Set(same, second)]) =
                (&then[..], &otherwise[..])
            && variable == same
            && kernel.type_of(*first).lanes == 1
        {
            let chosen = select(kernel, *condition, *first, *second);
            return flat.extend([Statement::Let(chosen), Statement::Set(*variable, chosen)]);
        }
        flat.push(statement);
    });
}

fn select(kernel: &mut Kernel, condition: Value, then: Value, otherwise: Value) -> Value {
    kernel.values.push(Definition {
        ty: kernel.type_of(then),
        operation: Operation::Select {
            condition,
            then,
            otherwise,
        },
    })
}
