//! Writes out the reductions whose variables are in memory: arrays, slices and structs.
//!
//! Each team or thread works on a copy in a scratch buffer. The first copy starts as the variable
//! and ends as the total, and the others merge into it in an order that depends only on their number.

use super::{Former, Place};
use crate::Merge;
use crate::analysis::recurrence;
use crate::collective::copies::{self, copy_element, offset_of};
use crate::ir::BinaryOp::{Add, Div, Min, Mul, Rem, Sub};
use crate::ir::loops::{advanced, strided};
use crate::ir::team::{Merged, Role};
use crate::ir::{
    Block, Builder, CompareOp, Label, Memory, Operation, Scalar, Space, Statement, Value,
};
use crate::transform::merge::moved_to;
use crate::transform::{add_memory, push_rewritten};

/// A thread accumulates up to this many bytes in memory of its own.
const SMALL_BYTES: u64 = 256;
/// The first step of a merge leaves this many copies, and the second one.
const FIRST_RESULTS: u64 = 16;

/// A scratch buffer with a copy of one variable for each team, or for each thread of each team.
#[derive(Debug)]
pub struct Copies {
    /// What holds the variable.
    pub source: Memory,
    pub scratch: Memory,
    pub element_bytes: u64,
    /// For the threads' copies, a loop with one iteration for each element.
    pub counter: Option<Label>,
    pub is_small: bool,
}

/// One of the copies in a memory. Their elements are interleaved, which suits a GPU's threads.
#[derive(Clone, Copy)]
struct Replica {
    memory: Memory,
    number: Value,
    of: Value,
}

impl Replica {
    fn element(self, builder: &mut Builder, merge: &Merge, element: Value) -> (Memory, Value) {
        let position = advanced(builder, self.number, element, self.of);
        let byte = builder.binary_with(Mul, position, merge.element_bytes as u64);
        (self.memory, byte)
    }

    fn later(self, builder: &mut Builder, by: Value) -> Self {
        let number = builder.binary(Add, self.number, by);
        Self { number, ..self }
    }

    /// The index here of the scalar that is `offset` scalars into the variable.
    fn index(self, builder: &mut Builder, merge: &Merge, offset: Value, scalar: Scalar) -> Value {
        let per_element = merge.element_bytes as u64 / u64::from(scalar.bytes());
        let per_element = builder.number(Scalar::U64, per_element);
        let [element, inside] = [Div, Rem].map(|op| builder.binary(op, offset, per_element));
        let position = advanced(builder, self.number, element, self.of);
        advanced(builder, inside, position, per_element)
    }
}

/// The size of the variable, if it is known and small.
fn small_bytes(builder: &Builder, merge: &Merge) -> Option<u32> {
    let bytes = builder.kernel.as_constant(merge.count)?.bits() * merge.element_bytes as u128;
    (bytes <= SMALL_BYTES.into()).then_some(bytes.max(1) as u32)
}

impl Former<'_> {
    /// The first of `of` new copies.
    fn copies(&mut self, builder: &mut Builder, merge: &Merge, of: Value) -> Replica {
        let element = builder.kernel.memories[merge.memory].element;
        let space = Space::Global { writable: true };
        let scratch = add_memory(&mut builder.kernel, "copies", space, element);
        self.copies.push(Copies {
            source: merge.memory,
            scratch,
            element_bytes: merge.element_bytes as u64,
            counter: None,
            is_small: small_bytes(builder, merge).is_some(),
        });
        Replica {
            memory: scratch,
            number: builder.number(Scalar::U64, 0),
            of,
        }
    }

    /// Has each thread of the `parallel` at `place` run `body` on copies of its own.
    pub(super) fn merging_threads(
        &mut self,
        builder: &mut Builder,
        merges: &[&Merged],
        place: &Place,
        body: &mut dyn FnMut(&mut Self, &mut Builder),
    ) {
        let Some((merged @ Merged { merge, .. }, others)) = merges.split_first() else {
            return body(self, builder);
        };
        let (thread, threads) = place.thread.expect("a `parallel` is around it");
        let [zero, one] = [0, 1].map(|number| builder.number(Scalar::U64, number));
        let [teams, team_size, _] = self.sizes;
        let everyone = builder.binary(Mul, teams, team_size);
        let earlier = builder.binary(Mul, place.team.unwrap_or(zero), team_size);
        let first = self
            .copies(builder, merge, everyone)
            .later(builder, earlier);
        let published = first.later(builder, thread);
        let own = small_bytes(builder, merge).filter(|_| merged.is_whole);
        let own = own.map_or(published, |bytes| {
            let element = builder.kernel.memories[merge.memory].element;
            let space = Space::Private { bytes };
            let memory = add_memory(&mut builder.kernel, "copy", space, element);
            builder.push(Statement::Reserve(memory));
            Replica {
                memory,
                number: zero,
                of: one,
            }
        });

        self.prepare(builder, merge, place);
        let mut each = builder.empty_loop(zero, merge.count);
        each.body = builder.block(|builder| start(builder, merge, own, thread, each.index));
        self.copies.last_mut().expect("it was just added").counter = Some(each.label);
        builder.push(Statement::For(each));
        let inside = builder.block(|builder| self.merging_threads(builder, others, place, body));
        redirect(builder, inside, merged, own);
        if own.memory != published.memory {
            builder.for_range(zero, merge.count, |builder, element| {
                let [to, from] = [published, own].map(|copy| copy.element(builder, merge, element));
                copy_element(builder, merge, to, from);
            });
        }
        self.barrier(builder, merged);
        self.fold(builder, merged, (first, threads), place);
    }

    /// Has each team run `body` on copies of its own. Gives the first copy of each merge.
    pub(super) fn merging_teams(
        &mut self,
        builder: &mut Builder,
        merges: &[Merged],
        place: &Place,
        body: &mut dyn FnMut(&mut Self, &mut Builder),
    ) -> Vec<Memory> {
        let Some((merged @ Merged { merge, .. }, others)) = merges.split_first() else {
            body(self, builder);
            return Vec::new();
        };
        let team = place.team.expect("a `teams` is around it");
        let own = self
            .copies(builder, merge, self.sizes[0])
            .later(builder, team);
        self.all_threads(builder, place, |this, builder, place| {
            let (thread, threads) = place.thread.expect("they were just made");
            this.prepare(builder, merge, place);
            strided(
                builder,
                [thread, merge.count, threads],
                |builder, element| {
                    start(builder, merge, own, team, element);
                },
            );
        });
        let mut memories = vec![own.memory];
        let inside = builder.block(|builder| {
            memories.extend(self.merging_teams(builder, others, place, body));
        });
        redirect(builder, inside, merged, own);
        memories
    }

    /// Merges the teams' copies, once all have finished.
    pub(super) fn fold_teams(&mut self, builder: &mut Builder, merged: &Merged, memory: Memory) {
        let first = Replica {
            memory,
            number: builder.number(Scalar::U64, 0),
            of: self.sizes[0],
        };
        self.all_threads(builder, &Place::default(), |this, builder, place| {
            builder.push(Statement::Reserve(merged.merge.early));
            this.fold(builder, merged, (first, first.of), place);
        });
    }

    /// Puts the identity in `early`.
    fn prepare(&mut self, builder: &mut Builder, merge: &Merge, place: &Place) {
        builder.push(Statement::Reserve(merge.early));
        self.block(builder, merge.identity.clone().unwrap_or_default(), place);
    }

    fn barrier(&mut self, builder: &mut Builder, merged: &Merged) {
        let (label, body) = (builder.label(), Block::new());
        self.roles.insert(label, Role::Barrier(merged.site));
        builder.push(Statement::Scope { label, body });
    }

    /// Has the threads merge `count` copies into the `first`, and that into the variable.
    fn fold(
        &mut self,
        builder: &mut Builder,
        merged @ Merged { merge, .. }: &Merged,
        (first, count): (Replica, Value),
        place: &Place,
    ) {
        let (thread, threads) = place.thread.expect("a `parallel` is around it");
        let [zero, one, two] = [0, 1, 2].map(|number| builder.number(Scalar::U64, number));
        let few = builder.binary_with(Min, count, FIRST_RESULTS);
        builder.push(Statement::Reserve(merge.late));
        builder.for_range(zero, two, |builder, step| {
            let is_first = builder.compare(CompareOp::Eq, step, zero);
            let sources = builder.select(is_first, count, few);
            let results = builder.select(is_first, few, one);
            let items = builder.binary(Mul, merge.count, results);
            strided(builder, [thread, items, threads], |builder, item| {
                let [element, result] = [Div, Rem].map(|op| builder.binary(op, item, results));
                let total = (first.later(builder, result)).element(builder, merge, element);
                let second = builder.binary(Add, result, results);
                copies::fold(
                    builder,
                    merge,
                    (total, [second, sources, results]),
                    |builder, source| {
                        (first.later(builder, source)).element(builder, merge, element)
                    },
                    |builder| self.block(builder, merge.combine.clone(), place),
                );
            });
            self.barrier(builder, merged);
        });
        let share = match self.thread_memories.contains(&merge.memory) {
            true => [zero, merge.count, one],
            false => [thread, merge.count, threads],
        };
        strided(builder, share, |builder, element| {
            let to = (merge.memory, offset_of(builder, merge, element));
            let from = first.element(builder, merge, element);
            copy_element(builder, merge, to, from);
        });
    }
}

/// Gives one element of the copy of this team or thread its first value.
fn start(builder: &mut Builder, merge: &Merge, copy: Replica, owner: Value, element: Value) {
    let to = copy.element(builder, merge, element);
    let original = (merge.memory, offset_of(builder, merge, element));
    if merge.identity.is_none() {
        return copy_element(builder, merge, to, original);
    }
    let zero = builder.number(Scalar::U64, 0);
    let is_first = builder.compare(CompareOp::Eq, owner, zero);
    builder.if_else(
        is_first,
        |builder| copy_element(builder, merge, to, original),
        |builder| copy_element(builder, merge, to, (merge.early, zero)),
    );
}

/// Writes `block` with its accesses to the variable moved to `copy`.
fn redirect(builder: &mut Builder, block: Block, merged: &Merged, copy: Replica) {
    let Merged { merge, .. } = merged;
    for statement in block {
        let place = recurrence::Place::touched(&builder.kernel, &statement).map(|own| own.0);
        let place = place.filter(|own| own.storage() == recurrence::Storage::Memory(merge.memory));
        let Some(recurrence::Place::Element(_, index, scalar)) = place else {
            push_rewritten(builder, statement, |builder, inner| {
                redirect(builder, inner, merged, copy)
            });
            continue;
        };
        let first = builder.binary_with(Div, merge.first_byte, scalar.bytes());
        let unsigned = builder.cast(index, Scalar::U64);
        let offset = builder.binary(Sub, unsigned, first);
        let moved = (copy.memory, copy.index(builder, merge, offset, scalar));
        if merged.is_whole {
            let statement = moved_to(builder, statement, moved);
            builder.push(statement);
            continue;
        }
        let per_element = merge.element_bytes as u64 / u64::from(scalar.bytes());
        let scalars = builder.binary_with(Mul, merge.count, per_element);
        let is_inside = builder.compare(CompareOp::Lt, offset, scalars);
        access_either(
            builder,
            statement,
            is_inside,
            [moved, (merge.memory, index)],
        );
    }
}

/// Makes the access at the first place if `condition` holds, and at the second otherwise.
fn access_either(
    builder: &mut Builder,
    access: Statement,
    condition: Value,
    places: [(Memory, Value); 2],
) {
    let Statement::Let(value) = access else {
        let [then, otherwise] = places.map(|to| vec![moved_to(builder, access.clone(), to)]);
        return builder.push(Statement::If {
            condition,
            then,
            otherwise,
        });
    };
    let result = builder.kernel.variables.push(builder.kernel.type_of(value));
    builder.push(Statement::Declare(result));
    let [then, otherwise] = places.map(|to| {
        let own = (builder.kernel.values).push(builder.kernel.values[value].clone());
        let moved = moved_to(builder, Statement::Let(own), to);
        vec![moved, Statement::Set(result, own)]
    });
    builder.push(Statement::If {
        condition,
        then,
        otherwise,
    });
    builder.kernel.values[value].operation = Operation::Get(result);
    builder.push(access);
}
