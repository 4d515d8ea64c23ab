//! The transpose schedule: the group sweeps its tile twice, to fetch and then to compute.
//!
//! A row of the tile's local copy has one spare element, so that a column lies in all the banks.

use super::add_memory;
use super::parameters::tiles::Staging;
use super::parameters::unroll::Shortcuts;
use super::tiles::{Sweep, Tile};
use crate::ir::structure::{is_private, outer_assignments, writes};
use crate::ir::walk::{retain, splice};
use crate::ir::{Block, Builder, Definition, Kernel, Operation, Scalar, Space, Statement, Value};

pub(super) fn run(builder: &mut Builder, tile: &Tile, mut sweep: Sweep, staging: &Staging) {
    let slot = Operation::LoopIndex(builder.label());
    let slot = builder.compute(Scalar::U32, slot);
    let slots = (sweep.sides[0].extent() + 1) * sweep.sides[1].extent();
    let mut fetch = sweep.nest.clone();
    let dropped = drop_effects(&builder.kernel, &mut fetch);
    for &value in &staging.loads {
        let kernel = &mut builder.kernel;
        let ty = kernel.type_of(value);
        let space = Space::Local {
            bytes: slots * ty.bytes(),
        };
        let memory = add_memory(kernel, "tile", space, Some(ty.scalar));
        let operation = Operation::Load {
            memory,
            index: slot,
            aligned: true,
        };
        let global = std::mem::replace(&mut kernel.values[value], Definition { ty, operation });
        let fetched = kernel.values.push(global);
        let store = builder.block(|builder| builder.store(memory, slot, fetched));
        let fetching = [&[Statement::Let(fetched)], &store[..]].concat();
        splice(&mut fetch, &mut |statement, new| {
            if statement == Statement::Let(value) {
                new.extend_from_slice(&fetching);
            }
            new.push(statement);
        });
    }
    sweep.slot = Some(slot);
    let mut order = sweep.order.clone();
    order.swap(0, 1);
    // The alignments are those of the second sweep's threads.
    let shortcuts = Shortcuts {
        alignments: Vec::new(),
        ..sweep.shortcuts.clone()
    };
    let first = Sweep {
        nest: &fetch,
        sides: &staging.sides,
        order,
        shortcuts: &shortcuts,
        slot: sweep.slot,
        dropped: &dropped,
    };
    tile.sweep(builder, &first);
    builder.push(Statement::Barrier);
    tile.sweep(builder, &sweep);
    if tile.plan.tiles.is_some() {
        builder.push(Statement::Barrier);
    }
}

/// Gives the results of the atomics.
fn drop_effects(kernel: &Kernel, block: &mut Block) -> Vec<Value> {
    let (outer, mut dropped) = (outer_assignments(block), Vec::new());
    retain(block, |statement| {
        let has_effect = writes(kernel, statement).is_some_and(|own| !is_private(kernel, own));
        match *statement {
            Statement::Set(variable, _) => return !outer.contains(&variable),
            Statement::Let(value) if has_effect => dropped.push(value),
            _ => {}
        }
        !has_effect
    });
    dropped
}
