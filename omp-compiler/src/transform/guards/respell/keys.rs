//! Has a search that keeps only a place, as `if x[i] < x[k] { k = i }` does, carry the value there too.

use std::collections::{HashMap, HashSet};

use crate::analysis::parts::Parts;
use crate::analysis::recurrence::Place;
use crate::ir::cloner::{Cloner, Names};
use crate::ir::structure::{any, is_private, may_trap, operands, touched, uses, walk};
use crate::ir::walk::walk_mut;
use crate::ir::{
    BinaryOp, Block, Builder, CompareOp, For, Kernel, Operation, Statement, Value, Variable,
    without_dead_code,
};

struct Search {
    condition: Value,
    /// The comparison's side for the place so far, and the other.
    old: Value,
    new: Value,
    /// The way to the `If`.
    way: Parts,
    /// The reads of the place's variables.
    reads: Vec<(Value, Variable)>,
    /// The values that change with anything but the place.
    varying: HashSet<Value>,
}

/// Whether `old` is `new` once the place has been assigned.
fn will_equal(kernel: &Kernel, place: &HashMap<Variable, Value>, [old, new]: [Value; 2]) -> bool {
    let shape = |value: Value| {
        let mut operation = kernel.operation(value).clone();
        operation.for_each_operand(|own| *own = old);
        (kernel.type_of(value), operation)
    };
    let mut pairs =
        (kernel.operation(old).operands().into_iter()).zip(kernel.operation(new).operands());
    match kernel.operation(old) {
        Operation::Get(variable) if let Some(assigned) = place.get(variable) => *assigned == new,
        _ if pairs.len() == 0 => old == new,
        _ => shape(old) == shape(new) && pairs.all(|own| will_equal(kernel, place, own.into())),
    }
}

impl Search {
    fn find(kernel: &Kernel, range: &For) -> Option<Self> {
        let mut found = None;
        walk(&range.body, |statement| {
            found = found.take().or_else(|| Self::at(kernel, range, statement));
        });
        found
    }

    fn at(kernel: &Kernel, range: &For, choice: &Statement) -> Option<Self> {
        use CompareOp::{Ge, Gt, Le, Lt};
        let Statement::If {
            condition,
            then,
            otherwise,
        } = choice
        else {
            return None;
        };
        let Operation::Compare(Lt | Le | Gt | Ge, left, right) = *kernel.operation(*condition)
        else {
            return None;
        };
        let place = HashMap::<_, _>::from_iter(then.iter().filter_map(|own| match *own {
            Statement::Set(variable, value) => Some((variable, value)),
            _ => None,
        }));
        let is_plain = |own: &Statement| matches!(own, Statement::Set(..) | Statement::Let(_));
        (otherwise.is_empty() && then.iter().all(is_plain)).then_some(())?;
        let [old, new] = ([[left, right], [right, left]].into_iter())
            .filter(|own| {
                own[0] != own[1] && !matches!(kernel.operation(own[0]), Operation::Get(_))
            })
            .find(|own| will_equal(kernel, &place, *own))?;
        let way = Parts::leading_to(&range.body, &|own| own == choice)?;

        let [_, written] = touched(kernel, &range.body);
        let (mut varying, mut placed) = (HashSet::from([range.index]), HashSet::new());
        let (mut reads, mut sets, mut is_fit) = (Vec::new(), 0, true);
        walk(&range.body, |statement| {
            let used = operands(kernel, statement);
            let [mut varies, mut is_placed] =
                [&varying, &placed].map(|all| used.iter().any(|own| all.contains(own)));
            match Place::touched(kernel, statement) {
                Some((Place::Variable(own), _, true)) => {
                    sets += usize::from(place.contains_key(&own))
                }
                Some((Place::Variable(own), value, _)) if place.contains_key(&own) => {
                    reads.push((value, own));
                    is_placed = true;
                }
                Some((Place::Element(memory, ..), ..))
                    if !written.contains(&memory) && !is_private(kernel, memory) => {}
                other => varies |= other.is_some(),
            }
            match *statement {
                // Nothing else may see the place.
                Statement::Let(value) if value == *condition => _ = varying.insert(value),
                Statement::Let(value) => {
                    varying.extend(varies.then_some(value));
                    placed.extend(is_placed.then_some(value));
                    is_fit &= !is_placed || !varies && way.before.contains(statement);
                }
                Statement::For(ref inner) => {
                    varying.insert(inner.index);
                    is_fit &= !is_placed;
                }
                // A new place has passed the same check, so only the first place can fail it.
                Statement::Check { condition: own, .. } if placed.contains(&own) => {
                    let is_twin = |other: &Statement| matches!(*other, Statement::Check { condition, .. } if will_equal(kernel, &place, [own, condition]));
                    is_fit &= way.before.contains(statement) && way.before.iter().any(is_twin);
                }
                _ => is_fit &= !is_placed,
            }
        });
        let is_declared =
            |own: &Statement| matches!(own, Statement::Declare(own) if place.contains_key(own));
        let is_in_loop = way
            .before
            .iter()
            .any(|own| matches!(own, Statement::For(_)));
        // These might not be safe before the loop.
        let is_hidden = |own: &Statement| match *own {
            Statement::Let(value) if !varying.contains(&value) => match kernel.operation(value) {
                Operation::Fits(op, ..) => {
                    !matches!(op, BinaryOp::Add | BinaryOp::Sub | BinaryOp::Mul)
                }
                _ => may_trap(kernel, value) && !placed.contains(&value),
            },
            _ => false,
        };
        let uses = uses(kernel, &range.body);
        (uses[condition] == 1 && uses.get(&old) == Some(&1)).then_some(())?;
        (is_fit && placed.contains(&old) && !placed.contains(&new) && sets == place.len())
            .then_some(())?;
        (!is_in_loop && !any(&range.body, is_declared) && !way.before.iter().any(is_hidden))
            .then_some(Self {
                condition: *condition,
                old,
                new,
                way,
                reads,
                varying,
            })
    }

    /// Sets `key` for the first place, unless the loop would panic or pass by before it reads that.
    fn first_key(&self, builder: &mut Builder, range: &For, key: Variable) {
        let (label, mut copier) = (builder.label(), Copier::default());
        let leave_unless = |builder: &mut Builder, condition: Value, must_hold: bool| {
            let [mut then, mut otherwise] = [Block::new(), vec![Statement::Break(label)]];
            if !must_hold {
                std::mem::swap(&mut then, &mut otherwise);
            }
            builder.push(Statement::If {
                condition,
                then,
                otherwise,
            });
        };
        let body = builder.block(|builder| {
            let runs = builder.compare(CompareOp::Lt, range.start, range.end);
            leave_unless(builder, runs, true);
            for (position, statement) in self.way.before.iter().enumerate() {
                let gates = self.way.gates.iter().filter(|own| own.position == position);
                for gate in gates.filter(|own| !self.varying.contains(&own.condition)) {
                    leave_unless(builder, copier.0.values.of(gate.condition), gate.must_hold);
                }
                match *statement {
                    Statement::Let(value) if !self.varying.contains(&value) => {
                        copier.statement(builder, statement);
                    }
                    // An index that has wrapped is still checked against its buffer.
                    Statement::Check { condition, .. }
                        if matches!(builder.kernel.operation(condition), Operation::Fits(..)) => {}
                    Statement::Check { condition, .. } if !self.varying.contains(&condition) => {
                        leave_unless(builder, copier.0.values.of(condition), true);
                    }
                    _ => {}
                }
            }
            builder.set(key, copier.0.values.of(self.old));
        });
        let body = without_dead_code(&builder.kernel, body, [key]);
        builder.push(Statement::Scope { label, body });
    }
}

#[derive(Default)]
struct Copier(Names);

impl Cloner for Copier {
    fn names(&mut self) -> &mut Names {
        &mut self.0
    }
}

pub(super) fn is_search(kernel: &Kernel, range: &For) -> bool {
    Search::find(kernel, range).is_some()
}

pub(super) fn carry(builder: &mut Builder, range: &mut For) {
    while let Some(search) = Search::find(&builder.kernel, range) {
        let key = builder
            .kernel
            .variables
            .push(builder.kernel.type_of(search.old));
        builder.push(Statement::Declare(key));
        search.first_key(builder, range, key);
        for (read, variable) in search.reads {
            let first = builder.get(variable);
            builder.kernel.values[read].operation = Operation::Cast(first);
        }
        builder.kernel.values[search.old].operation = Operation::Get(key);
        walk_mut(&mut range.body, &mut |statement| match statement {
            Statement::If {
                condition, then, ..
            } if *condition == search.condition => {
                then.push(Statement::Set(key, search.new));
            }
            _ => {}
        });
    }
}
