//! Runs several iterations in one thread, as one stretch of code: unroll and jam.
//!
//! Each iteration gets a copy of the body, and the copies run in order. Only loads move up and stores
//! down, so the copies may share accumulators, and the first fault is still the first copy's.

mod bundle;
mod copier;
mod polynomial;
mod strips;

pub(super) use copier::{Copier, Position};

use super::Context;
use crate::ir::{Builder, Memory, Scalar, Space};

/// `write` adds each copy with the copier that it is given. Indices that are equal as `counter`s
/// must be equal.
pub(super) fn run<'a>(
    builder: &mut Builder,
    context: &Context,
    (copies, counter): (u32, Scalar),
    mut write: impl FnMut(&mut Builder, u32) -> Copier<'a>,
) {
    let mut notes = bundle::Notes::default();
    let blocks = (0..copies).map(|copy| {
        builder.block(|builder| {
            let own = write(builder, copy).into_notes();
            notes.alignments.extend(own.alignments);
            notes.harmless.extend(own.harmless);
            notes.strips.extend(own.strips);
        })
    });
    let blocks = blocks.collect();
    // The copies are independent in the region's own buffers, but for those that they reduce into.
    let region = context.region;
    let is_merged = |memory: &Memory| region.merges.iter().any(|own| own.memory == *memory);
    let is_global =
        |memory: &Memory| matches!(builder.kernel.memories[*memory].space, Space::Global { .. });
    let movable = region.kernel.buffers().filter(is_global);
    let movable = movable.filter(|memory| !is_merged(memory)).collect();
    strips::jam(builder, blocks, &notes.strips, &|builder, pieces| {
        bundle::write(builder, pieces, &movable, &notes, counter)
    });
}
