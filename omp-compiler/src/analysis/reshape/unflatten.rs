//! Sees a loop over `t` that uses `t / n` and `t % n` as the two loops that it stands for.

use super::{Reshaped, Shape, nest_loops};
use crate::Region;
use crate::analysis::teams::covered_loops;
use crate::ir::structure::{any, breaks_out, walk};
use crate::ir::walk::{first_loop, retain, splice};
use crate::ir::{
    BinaryOp, Block, Builder, Definition, For, Kernel, Label, Operation, Statement, Value,
};

/// A reversed index takes up to three. The bound keeps the search short in a long chain of sums.
const MOST_SUMS: u32 = 3;

/// Cuts the nest's outermost such loop in two.
pub(super) fn unflatten(region: &Region, is_first: bool) -> Option<Reshaped> {
    let (kernel, nest) = (&region.kernel, nest_loops(&region.kernel));
    let mut whole = nest.clone().filter(|own| !breaks_out(own));
    // After a cut, the old index follows the new inner one, and must not have it cut again.
    let (flat, width) = whole.find_map(|own| Some((own, width(kernel, own, is_first)?)))?;
    let starts_at_zero = kernel
        .as_constant(flat.start)
        .is_some_and(|own| own.bits() == 0);
    let covers = |own: &&For| covered_loops(own).iter().any(|one| one.label == flat.label);
    let directed = nest.filter(|own| own.sharing.is_some()).find(covers);
    let mut region = region.clone();
    let mut body = std::mem::take(&mut region.kernel.body);
    if let Some(directed) = directed {
        let own = first_loop(&mut body, &|own| own.label == directed.label)?;
        own.sharing.as_mut()?.collapse += 1;
    }
    let (mut builder, mut outer) = (Builder::new(region.kernel), None);
    splice(&mut body, &mut |statement, new| match statement {
        Statement::For(own) if own.label == flat.label => {
            new.extend(
                builder.block(|builder| outer = Some(cut(builder, own, width, starts_at_zero))),
            );
        }
        other => new.push(other),
    });
    region.kernel = Kernel {
        body,
        ..builder.finish()
    };
    let shape = Shape::Cut {
        outer: outer?,
        inner: flat.label,
        is_simpler: starts_at_zero && matches!(width, Width::Divisor(_)),
    };
    Some(Reshaped { region, shape })
}

/// Writes the two loops, and gives the outer one's label.
fn cut(builder: &mut Builder, mut flat: For, width: Width, starts_at_zero: bool) -> Label {
    let scalar = builder.scalar_of(flat.index);
    let width = match width {
        Width::Power(bits) => builder.number(scalar, 1_i128 << bits),
        Width::Divisor(own) | Width::OfMoved(own) => {
            hoist(builder, &mut flat.body, own);
            own
        }
    };
    let divisor = builder.binary_with(BinaryOp::Max, width, 1);
    let zero = if starts_at_zero {
        flat.start
    } else {
        builder.number(scalar, 0)
    };
    let start = (!starts_at_zero).then_some(flat.start);
    let trips = start.map_or(flat.end, |own| builder.binary(BinaryOp::Sub, flat.end, own));
    let rows = builder.binary(BinaryOp::Div, trips, divisor);
    let mut outer = builder.empty_loop(zero, rows);
    outer.sharing = flat.sharing.take();
    let whole = flat.index;
    let (ty, operation) = (
        builder.kernel.type_of(whole),
        Operation::LoopIndex(flat.label),
    );
    flat.index = builder.kernel.values.push(Definition { ty, operation });
    (flat.start, flat.end) = (zero, width);
    if starts_at_zero {
        let indices = [outer.index, flat.index];
        replace_divisions(&mut builder.kernel, &flat.body, [whole, width], indices);
    }
    outer.body = builder.block(|builder| {
        let skipped = builder.binary(BinaryOp::Mul, outer.index, width);
        let skipped = start.map_or(skipped, |own| builder.binary(BinaryOp::Add, skipped, own));
        builder.kernel.values[whole].operation =
            Operation::Binary(BinaryOp::Add, skipped, flat.index);
        flat.body.insert(0, Statement::Let(whole));
        builder.push(Statement::For(flat));
    });
    let label = outer.label;
    builder.push(Statement::For(outer));
    label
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

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Width {
    Divisor(Value),
    /// Two to this power, by a shift.
    Power(u32),
    /// The divisor of a value that follows the index.
    OfMoved(Value),
}

/// Whether `value` moves by one with each iteration, up or down, through at most so many `sums`.
fn follows(kernel: &Kernel, range: &For, value: Value, sums: u32) -> bool {
    match *kernel.operation(bare(kernel, value)) {
        Operation::Binary(BinaryOp::Add | BinaryOp::Sub, left, right) if sums > 0 => {
            [[left, right], [right, left]]
                .iter()
                .any(|&[moves, stays]| {
                    follows(kernel, range, moves, sums - 1) && is_invariant(kernel, range, stays)
                })
        }
        _ => bare(kernel, value) == range.index,
    }
}

/// What the loop's index is divided by. A remainder's divisor that is no product comes first, since
/// in three dimensions that one is the length of a row.
fn width(kernel: &Kernel, range: &For, may_move: bool) -> Option<Width> {
    use BinaryOp::{Div, Mul, Rem, Shr};
    let mut found = Vec::new();
    walk(&range.body, |statement| {
        if let Statement::Let(value) = statement
            && let Operation::Binary(op @ (Div | Rem | Shr), left, right) =
                *kernel.operation(*value)
            && follows(kernel, range, left, MOST_SUMS)
            && is_invariant(kernel, range, right)
        {
            let is_product = matches!(kernel.operation(right), Operation::Binary(Mul, ..));
            let power = kernel.as_constant(right).map(|own| own.bits() as u32);
            let power = power.filter(|own| *own < kernel.type_of(left).scalar.bits() - 1);
            let width = match (op, bare(kernel, left) == range.index) {
                (Div | Rem, true) => Some(Width::Divisor(right)),
                (Shr, true) => power.map(Width::Power),
                (Div, false) if may_move => Some(Width::OfMoved(right)),
                _ => None,
            };
            let rank = |own| {
                (
                    !matches!(own, Width::Divisor(_)),
                    is_product,
                    op != Rem,
                    own,
                )
            };
            found.extend(width.map(rank));
        }
    });
    found.into_iter().min().map(|(.., width)| width)
}

/// Moves the computation of an invariant `value` out of `body`.
fn hoist(builder: &mut Builder, body: &mut Block, value: Value) {
    let own = Statement::Let(value);
    if any(body, |statement| *statement == own) {
        for operand in builder.kernel.operation(value).operands() {
            hoist(builder, body, operand);
        }
        retain(body, |statement| *statement != own);
        builder.push(own);
    }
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
