//! Has a loop count the index that its body uses. Such a loop comes from `first..=last`, which is
//! lowered to one from zero, since `last + 1` may overflow.

use super::{Reshaped, Shape, nest_loops};
use crate::Region;
use crate::ir::walk::splice;
use crate::ir::{BinaryOp, Builder, For, Kernel, Operation, Statement, Value};

/// The index that a loop from zero computes first, and what it adds its own to for that.
fn offset(kernel: &Kernel, range: &For) -> Option<[Value; 2]> {
    let Statement::Let(index) = *range.body.first()? else {
        return None;
    };
    let Operation::Binary(BinaryOp::Add, first, own) = *kernel.operation(index) else {
        return None;
    };
    let varies = |value| kernel.as_constant(value).is_none();
    let is_from_zero = kernel.as_constant(range.start)?.bits() == 0;
    (is_from_zero && own == range.index && first != own && varies(first) && varies(range.end))
        .then_some([index, first])
}

/// Does so for each of the nest's inner loops.
pub(super) fn rebase(region: &Region) -> Option<Reshaped> {
    let inner = nest_loops(&region.kernel).skip(1);
    let found = Vec::from_iter(inner.filter_map(|own| Some((own, offset(&region.kernel, own)?))));
    (!found.is_empty()).then_some(())?;
    let mut region = region.clone();
    let mut body = std::mem::take(&mut region.kernel.body);
    let mut builder = Builder::new(region.kernel);
    splice(&mut body, &mut |mut statement, new| {
        if let Statement::For(range) = &mut statement
            && let Some(&(_, [index, first])) = found.iter().find(|own| own.0.label == range.label)
        {
            let own = builder.compute(builder.scalar_of(index), Operation::LoopIndex(range.label));
            let values = &mut builder.kernel.values;
            values[index].operation = Operation::Cast(own);
            values[range.index].operation = Operation::Binary(BinaryOp::Sub, own, first);
            range.body.insert(0, Statement::Let(range.index));
            new.extend(
                builder
                    .block(|builder| range.end = builder.binary(BinaryOp::Add, first, range.end)),
            );
            (range.index, range.start) = (own, first);
        }
        new.push(statement);
    });
    region.kernel = Kernel {
        body,
        ..builder.finish()
    };
    let shape = Shape::Rebased;
    Some(Reshaped { region, shape })
}
