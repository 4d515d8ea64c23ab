//! Proves that a loop only folds a variable, so that threads may each gather a part of it.
//!
//! [`trace`] gives what an iteration makes of the variable as a term, [`law`] states what must hold of
//! that and of the operator, and [`prover`] decides it. No spelling is matched: `m = m.max(x)` and
//! `if x > m { m = x }` pass for the same reason.

mod law;
mod prover;
mod terms;
mod trace;

use self::law::Law;
use self::terms::{Term, Terms};
use self::trace::{Holder, Point, Tracer};
use crate::Merge;
use crate::ir::{
    BinaryOp, Block, Constant, For, Kernel, Memory, Operation, Scalar, SiteId, Value, Variable,
};
use crate::source::data_type::DataType;

/// Where a loop keeps its state.
#[derive(Clone, Copy)]
pub enum Place {
    Variable(Variable),
    /// With a byte at which an element starts, if not 0.
    Memory(Memory, Option<Value>),
}

/// Why threads can't each have a part.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Obstacle {
    /// The running value goes somewhere else.
    Read(Option<SiteId>),
    /// It decides what else happens.
    Condition(Option<SiteId>),
    /// An update is not a fold by the operator.
    Update,
    /// The operator is not proved associative and commutative.
    Order,
    Identity,
}

/// What each thread's part may start as.
#[derive(PartialEq)]
pub enum Start {
    /// The variable's value, which may count many times.
    Value,
    /// The clause's identity, once it has these numbers at these offsets.
    Identity(Vec<(usize, Constant)>),
}

pub struct Proof {
    pub start: Start,
    /// The checks that only some running values lead to. The proof holds if they can't fail.
    pub guarded: Vec<SiteId>,
}

/// Such a check on a fold's own update is not another use of the variable.
fn is_overflow_check(kernel: &Kernel, condition: Value) -> bool {
    matches!(kernel.operation(condition), Operation::Fits(..))
}

/// For numbers that `op` combines. `identity` is the user's.
pub fn by_operator(
    kernel: &Kernel,
    range: &For,
    (place, scalar): (Place, Scalar),
    op: BinaryOp,
    identity: Option<Value>,
) -> Result<Proof, Obstacle> {
    let mut terms = Terms::default();
    let mut law = Law::for_type(&mut terms, &DataType::Scalar(scalar));
    law.combined = vec![terms.binary(op, law.early[0], law.late[0])];
    let identity = match identity {
        Some(given) => Tracer::new(kernel, &mut terms, None).term(given),
        None => terms.constant(Constant::identity(op, scalar)),
    };
    prove(kernel, range, place, (terms, law), Some(&[identity]))
}

/// The operator that the loop folds these numbers by, if there is one.
pub fn operator(kernel: &Kernel, range: &For, state: (Place, Scalar)) -> Option<BinaryOp> {
    use BinaryOp::{Add, And, Max, Min, Mul, Or, Xor};
    let operators: &[_] = match state.1 {
        Scalar::Bool => &[And, Or, Xor],
        scalar if scalar.is_float() => &[Add, Mul, Min, Max],
        _ => &[Add, Mul, Min, Max, And, Or, Xor],
    };
    let folds = |op: &BinaryOp| by_operator(kernel, range, state, *op, None).is_ok();
    operators.iter().copied().find(folds)
}

/// For elements of type `ty`, one of which starts at the byte `origin`.
pub fn by_merge(
    kernel: &Kernel,
    range: &For,
    merge: &Merge,
    (ty, origin): (&DataType, Value),
) -> Result<Proof, Obstacle> {
    let mut terms = Terms::default();
    let mut law = Law::for_type(&mut terms, ty);
    law.combined = run(kernel, &mut terms, &law, merge, &merge.combine).ok_or(Obstacle::Order)?;
    let identity = merge.identity.as_ref();
    let identity = identity.and_then(|block| run(kernel, &mut terms, &law, merge, block));
    let place = Place::Memory(merge.memory, Some(origin));
    prove(kernel, range, place, (terms, law), identity.as_deref())
}

/// The fields that one of a merge's blocks leaves, if it does nothing else and can't fail.
fn run(
    kernel: &Kernel,
    terms: &mut Terms,
    law: &Law,
    merge: &Merge,
    block: &Block,
) -> Option<Vec<Term>> {
    let mut start = Point::default();
    for (memory, operand) in [(merge.early, &law.early), (merge.late, &law.late)] {
        for (field, term) in law.fields.iter().zip(operand) {
            let stored = terms.convert(*term, field.scalar.in_memory());
            (start.held).insert(Holder::Private(memory, field.offset as i128), stored);
        }
    }
    let mut tracer = Tracer::new(kernel, terms, None);
    tracer.reserved.extend([merge.early, merge.late]);
    let end = tracer.block(block, start).ok()??;
    tracer.guarded.is_empty().then_some(())?;
    let each = law.fields.iter().map(|field| {
        let stored = end
            .held
            .get(&Holder::Private(merge.early, field.offset as i128))?;
        Some(terms.convert(*stored, field.scalar))
    });
    each.collect()
}

fn prove(
    kernel: &Kernel,
    range: &For,
    place: Place,
    (mut terms, mut law): (Terms, Law),
    identity: Option<&[Term]>,
) -> Result<Proof, Obstacle> {
    let start = law.verify(&mut terms, identity)?;
    let trace = |terms: &mut Terms, law: &Law| {
        let mut tracer = Tracer::new(kernel, terms, Some((place, law)));
        tracer.iteration(range).map(|()| tracer.guarded)
    };
    let guarded = match trace(&mut terms, &law) {
        Err(_) if law.compare_plainly(&mut terms) => trace(&mut terms, &law),
        outcome => outcome,
    }?;
    Ok(Proof { start, guarded })
}
