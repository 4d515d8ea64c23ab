//! The record schedule: a group works on a local copy of its records, and writes that out in order.
//!
//! The copy has a spare element after every 32, so that a field of neighbouring records lies in all
//! the banks.

use super::parameters::tiles::Records;
use super::plain::builtin;
use super::tiles::{Sweep, Tile};
use super::{add_memory, merge};
use crate::ir::BinaryOp::{Add, And, Div, Min, Rem, Shr, Sub};
use crate::ir::CompareOp::{Lt, Ne};
use crate::ir::loops::advanced;
use crate::ir::{Block, Builder, Builtin, Memory, Scalar, Space, Statement, Value};

const BANKS: u32 = 32;

struct Copy<'a> {
    plan: &'a Records,
    local: Memory,
    /// Where the tile's records start in the buffer, and how many scalars they span, as `U32`.
    first: Value,
    count: Value,
    /// Those that this thread copies.
    numbers: Vec<Value>,
}

pub(super) fn run(builder: &mut Builder, tile: &Tile, sweep: Sweep) {
    let (plan, side) = (tile.plan, tile.plan.sides[0]);
    let trips = tile
        .context
        .extra(builder, plan.axes[0].trips, plan.counter);
    let left = builder.binary(Sub, trips, tile.origin[0]);
    let present = builder.binary_with(Min, left, side.extent());
    let present = builder.cast(present, Scalar::U32);
    let whole = builder.binary_with(Sub, present, 1);
    let thread = builtin(builder, Builtin::ThreadInGroup(0));
    let copies = Vec::from_iter(plan.records.iter().map(|(records, start)| {
        let length = side.extent() * records.fields;
        let bytes = (length + length / BANKS) * records.scalar.bytes();
        let element = builder.kernel.memories[records.memory].element;
        let start = tile.context.extra(builder, *start, plan.counter);
        let [step, fields] =
            [plan.counter, Scalar::U32].map(|ty| builder.number(ty, records.fields));
        let span = builder.number(Scalar::U32, records.touched.ilog2() + 1);
        let offsets = (0..length).step_by(side.threads as usize);
        Copy {
            plan: records,
            local: add_memory(
                &mut builder.kernel,
                "records",
                Space::Local { bytes },
                element,
            ),
            first: advanced(builder, start, tile.origin[0], step),
            count: advanced(builder, span, whole, fields),
            numbers: Vec::from_iter(offsets.map(|at| builder.binary_with(Add, thread, at))),
        }
    }));
    if copies.iter().any(|copy| copy.plan.is_fetched) {
        let fetched = copies.iter().filter(|copy| copy.plan.is_fetched);
        fetched.for_each(|copy| copy.fetch(builder));
        builder.push(Statement::Barrier);
    }
    let nest = builder.block(|builder| redirect(builder, sweep.nest.clone(), &copies));
    tile.sweep(
        builder,
        &Sweep {
            nest: &nest,
            ..sweep
        },
    );
    builder.push(Statement::Barrier);
    copies.iter().for_each(|copy| copy.write_out(builder));
    if plan.tiles.is_some() {
        builder.push(Statement::Barrier);
    }
}

fn slot(builder: &mut Builder, number: Value) -> Value {
    let spare = builder.binary_with(Div, number, BANKS);
    builder.binary(Add, number, spare)
}

impl Copy<'_> {
    fn index(&self, builder: &mut Builder, number: Value) -> Value {
        let number = builder.cast(number, builder.scalar_of(self.first));
        builder.binary(Add, self.first, number)
    }

    /// With no conditions, so that all the loads start together.
    fn fetch(&self, builder: &mut Builder) {
        let last = builder.binary_with(Sub, self.count, 1);
        let load = |number: &Value| {
            let number = builder.binary(Min, *number, last);
            let index = self.index(builder, number);
            builder.load(self.plan.scalar, self.plan.memory, index)
        };
        let values = Vec::from_iter(self.numbers.iter().map(load));
        for (number, value) in self.numbers.iter().zip(values) {
            let slot = slot(builder, *number);
            builder.store(self.local, slot, value);
        }
    }

    /// Fields that the loop never stores may be somebody else's.
    fn write_out(&self, builder: &mut Builder) {
        for &number in &self.numbers {
            let mut is_stored = builder.compare(Lt, number, self.count);
            if self.plan.stored.count_ones() < self.plan.fields {
                let field = builder.binary_with(Rem, number, self.plan.fields);
                let stored = builder.number(Scalar::U32, self.plan.stored);
                let shifted = builder.binary(Shr, stored, field);
                let bit = builder.binary_with(And, shifted, 1);
                let is_set = builder.compare_with(Ne, bit, 0);
                is_stored = builder.binary(And, is_stored, is_set);
            }
            builder.if_then(is_stored, |builder| {
                let (slot, index) = (slot(builder, number), self.index(builder, number));
                let value = builder.load(self.plan.scalar, self.local, slot);
                builder.store(self.plan.memory, index, value);
            });
        }
    }
}

fn redirect(builder: &mut Builder, block: Block, copies: &[Copy]) {
    merge::redirect(builder, block, &|builder, memory, index, _| {
        let copy = copies.iter().find(|copy| copy.plan.memory == memory)?;
        let [own, first] = [index, copy.first].map(|at| builder.cast(at, Scalar::U32));
        let number = builder.binary(Sub, own, first);
        Some((copy.local, slot(builder, number)))
    });
}
