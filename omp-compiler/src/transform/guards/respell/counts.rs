//! Respells a compaction that has no branch, `y[k] = x; k += keeps as usize`, with one.

use crate::analysis::recurrence::{Graph, Place};
use crate::ir::BinaryOp::{Add, And, Or, Sub};
use crate::ir::structure::{any, jumps_out, touched};
use crate::ir::{
    Block, Builder, CompareOp, For, Kernel, Operation, Scalar, Statement, UnaryOp, Value, Variable,
};
use crate::transform::guards::Recomputer;

/// `variable += keeps as _`, at this position of the body.
struct Count {
    at: usize,
    variable: Variable,
    read: Value,
    keeps: Value,
}

impl Count {
    fn at(kernel: &Kernel, body: &[Statement], at: usize) -> Option<Self> {
        let Statement::Set(variable, sum) = body[at] else {
            return None;
        };
        let Operation::Binary(Add, left, right) = *kernel.operation(sum) else {
            return None;
        };
        let (read, keeps) = [[left, right], [right, left]]
            .into_iter()
            .find_map(|own| match own.map(|own| kernel.operation(own)) {
                [&Operation::Get(own_variable), &Operation::Cast(keeps)]
                    if own_variable == variable =>
                {
                    Some((own[0], keeps))
                }
                _ => None,
            })?;
        let own = Self {
            at,
            variable,
            read,
            keeps,
        };
        let is_alone = !any(&body[at + 1..], |one| own.access(kernel, one).is_some())
            && !any(&body[..at], |one| {
                own.access(kernel, one) == Some(true) || *one == Statement::Declare(variable)
            });
        let is_count =
            kernel.type_of(keeps).scalar == Scalar::Bool && body.contains(&Statement::Let(read));
        (is_alone && is_count).then_some(own)
    }

    /// Whether the statement sets the count, or reads it.
    fn access(&self, kernel: &Kernel, statement: &Statement) -> Option<bool> {
        let (place, _, writes) = Place::touched(kernel, statement)?;
        (place == Place::Variable(self.variable)).then_some(writes)
    }

    /// Whether `value` changes with the count, or `None` if it changes with anything else.
    fn moves(&self, kernel: &Kernel, range: &For, value: Value) -> Option<bool> {
        match kernel.operation(value) {
            _ if !any(&range.body, |own| *own == Statement::Let(value)) => {
                (value != range.index).then_some(false)
            }
            Operation::Get(own) => (*own == self.variable).then_some(true),
            operation if operation.is_pure() => (operation.operands().into_iter())
                .try_fold(false, |moves, own| {
                    Some(moves | self.moves(kernel, range, own)?)
                }),
            _ => None,
        }
    }

    fn advance(&self, builder: &mut Builder) {
        let now = builder.get(self.variable);
        let next = builder.binary_with(Add, now, 1);
        builder.set(self.variable, next);
    }

    /// Where the stores are under the same condition already, the count joins them.
    fn join(&self, builder: &mut Builder, body: &mut Block) -> Option<Block> {
        let (kernel, graph) = (&builder.kernel, Graph::new(&builder.kernel, body));
        let branch = body[..self.at].iter().rposition(|own| {
            matches!(own, Statement::If { condition, then, .. }
                if graph.are_equal(*condition, self.keeps) && !touched(kernel, then)[1].is_empty())
        })?;
        let read = Statement::Let(self.read);
        let reads_later = |own: &Statement| *own != read && self.access(kernel, own).is_some();
        (!any(&body[branch + 1..self.at], reads_later)).then_some(())?;
        body.remove(self.at);
        body[branch]
            .blocks_mut()
            .next()?
            .extend(builder.block(|builder| self.advance(builder)));
        // An overflow check must see the count from before.
        if let Some(at) = body
            .iter()
            .position(|own| *own == read)
            .filter(|at| *at > branch)
        {
            body[branch..=at].rotate_right(1);
        }
        Some(Block::new())
    }

    /// The next iteration overwrites what one does not keep, so only the last stores that. It counts
    /// too, and the statements that are returned take that back.
    fn gather(&self, builder: &mut Builder, range: &mut For) -> Option<Block> {
        let kernel = &builder.kernel;
        let is_moved = |own: &Statement| matches!(*own, Statement::Store { index, .. } if self.moves(kernel, range, index) == Some(true));
        let (stores, kept): (Block, Block) =
            range.body[..self.at].iter().cloned().partition(is_moved);
        let rest = [&kept, &range.body[self.at..]]
            .map(|own| touched(kernel, own).concat())
            .concat();
        let [_, filled] = touched(kernel, &stores);
        (filled.len() == stores.len() && !stores.is_empty()).then_some(())?;
        filled.iter().all(|own| !rest.contains(own)).then_some(())?;

        let scalar = builder.scalar_of(self.read);
        let (zero, last) = (
            builder.number(scalar, 0),
            builder.binary_with(Sub, range.end, 1),
        );
        let surplus = builder.variable(zero);
        let branch = builder.block(|builder| {
            let is_last = builder.compare(CompareOp::Eq, range.index, last);
            let stores_now = builder.binary(Or, self.keeps, is_last);
            builder.if_then(stores_now, |builder| {
                let mut again = Recomputer::new(&range.body, []);
                for mut store in stores {
                    if let Statement::Store { index, .. } = &mut store {
                        *index = again.value(builder, *index);
                    }
                    builder.push(store);
                }
                self.advance(builder);
            });
            let drops = builder.unary(UnaryOp::Not, self.keeps);
            let is_surplus = builder.binary(And, drops, is_last);
            let (before, more) = (builder.get(surplus), builder.cast(is_surplus, scalar));
            let after = builder.binary(Add, before, more);
            builder.set(surplus, after);
        });
        range.body.splice(..=self.at, [kept, branch].concat());
        Some(builder.block(|builder| {
            let [count, surplus] = [self.variable, surplus].map(|own| builder.get(own));
            let count = builder.binary(Sub, count, surplus);
            builder.set(self.variable, count);
        }))
    }
}

/// Gives what must follow the loop.
pub(super) fn branch(builder: &mut Builder, range: &mut For) -> Option<Block> {
    (!jumps_out(&range.body, None)).then_some(())?;
    (0..range.body.len()).find_map(|at| {
        let count = Count::at(&builder.kernel, &range.body, at)?;
        (count.gather(builder, range)).or_else(|| count.join(builder, &mut range.body))
    })
}
