//! Sees a loop over `t` that uses `t / n` and `t % n` as the two loops that it stands for.

use super::nest::root_position;
use crate::Region;
use crate::ir::structure::{any, walk};
use crate::ir::{
    BinaryOp, Block, Builder, Definition, For, Kernel, Label, Operation, Statement, Value,
};

/// A region whose outermost loop is cut in two.
#[derive(Debug)]
pub struct Unflattened {
    pub region: Region,
    /// The region does the same as before if these two have, together, as many iterations as the
    /// inner one had alone.
    pub outer: Label,
    pub inner: Label,
}

pub fn unflatten(region: &Region) -> Option<Unflattened> {
    let root = root_position(&region.kernel)?;
    let Statement::For(flat) = &region.kernel.body[root] else {
        return None;
    };
    let starts_at_zero = region.kernel.as_constant(flat.start)?.bits() == 0;
    let width = width(&region.kernel, flat).filter(|_| starts_at_zero)?;
    let (mut region, mut flat) = (region.clone(), flat.clone());
    let epilogue = region.kernel.body.split_off(root).split_off(1);
    let mut builder = Builder::new(std::mem::take(&mut region.kernel));
    let width = hoist(&mut builder, &mut flat.body, width);
    let divisor = builder.binary_with(BinaryOp::Max, width, 1);
    let rows = builder.binary(BinaryOp::Div, flat.end, divisor);
    let mut outer = builder.empty_loop(flat.start, rows);
    outer.sharing = flat.sharing.take();
    outer.sharing.as_mut()?.collapse += 1;
    let (whole, inner) = (flat.index, flat.label);
    let ty = builder.kernel.type_of(whole);
    let operation = Operation::LoopIndex(inner);
    (flat.index, flat.end) = (
        builder.kernel.values.push(Definition { ty, operation }),
        width,
    );
    let mut body = std::mem::take(&mut flat.body);
    replace_divisions(
        &mut builder.kernel,
        &body,
        [whole, width],
        [outer.index, flat.index],
    );
    outer.body = builder.block(|builder| {
        let skipped = builder.binary(BinaryOp::Mul, outer.index, width);
        builder.kernel.values[whole].operation =
            Operation::Binary(BinaryOp::Add, skipped, flat.index);
        body.insert(0, Statement::Let(whole));
        builder.push(Statement::For(For { body, ..flat }));
    });
    let label = outer.label;
    let rest = [Statement::For(outer)].into_iter().chain(epilogue);
    rest.for_each(|statement| builder.push(statement));
    region.kernel = builder.finish();
    Some(Unflattened {
        region,
        outer: label,
        inner,
    })
}

/// `value`, with any casts to its own type taken off.
fn bare(kernel: &Kernel, value: Value) -> Value {
    match *kernel.operation(value) {
        Operation::Cast(from) if kernel.type_of(from) == kernel.type_of(value) => {
            bare(kernel, from)
        }
        _ => value,
    }
}

/// Whether `value` can be computed before `range`, whatever guards it there.
fn is_invariant(kernel: &Kernel, range: &For, value: Value) -> bool {
    let operation = kernel.operation(value);
    match operation {
        Operation::LoopIndex(_) => false,
        _ if !any(&range.body, |statement| *statement == Statement::Let(value)) => true,
        Operation::Binary(BinaryOp::Add | BinaryOp::Sub | BinaryOp::Mul, ..)
        | Operation::Cast(_) => {
            (operation.operands().into_iter()).all(|operand| is_invariant(kernel, range, operand))
        }
        _ => false,
    }
}

/// What the loop's index is divided by. A remainder's divisor that is no product comes first, since
/// in three dimensions that one is the length of a row.
fn width(kernel: &Kernel, range: &For) -> Option<Value> {
    let mut found = Vec::new();
    walk(&range.body, |statement| {
        if let Statement::Let(value) = statement
            && let Operation::Binary(op @ (BinaryOp::Div | BinaryOp::Rem), left, right) =
                *kernel.operation(*value)
            && bare(kernel, left) == range.index
            && is_invariant(kernel, range, right)
        {
            let is_product = matches!(
                kernel.operation(right),
                Operation::Binary(BinaryOp::Mul, ..)
            );
            found.push((is_product, op == BinaryOp::Div, right));
        }
    });
    found.into_iter().min().map(|(.., width)| width)
}

/// Moves the computation of an invariant `value` out of `body`.
fn hoist(builder: &mut Builder, body: &mut Block, value: Value) -> Value {
    fn remove(block: &mut Block, unwanted: &Statement) {
        block.retain(|statement| statement != unwanted);
        (block.iter_mut().flat_map(Statement::blocks_mut))
            .for_each(|inner| remove(inner, unwanted));
    }
    let own = Statement::Let(value);
    if any(body, |statement| *statement == own) {
        for operand in builder.kernel.operation(value).operands() {
            hoist(builder, body, operand);
        }
        remove(body, &own);
        builder.push(own);
    }
    value
}

fn replace_divisions(
    kernel: &mut Kernel,
    body: &Block,
    [whole, width]: [Value; 2],
    [row, column]: [Value; 2],
) {
    walk(body, |statement| {
        if let Statement::Let(value) = *statement
            && let Operation::Binary(op, left, right) = *kernel.operation(value)
            && bare(kernel, left) == whole
        {
            kernel.values[value].operation = match (op, kernel.operation(right)) {
                (BinaryOp::Div, _) if right == width => Operation::Cast(row),
                (BinaryOp::Rem, _) if right == width => Operation::Cast(column),
                _ => return,
            };
        }
    });
}
