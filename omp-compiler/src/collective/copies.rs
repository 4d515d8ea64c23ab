//! Combines copies of an array or a struct, by the code that its [`Merge`] holds.

use crate::Merge;
use crate::ir::BinaryOp::{Add, Div};
use crate::ir::loops::{advanced, strided};
use crate::ir::{Builder, Memory, Scalar, Value};

/// A byte's offset in a memory, as `U64`.
pub type Element = (Memory, Value);

pub fn copy_element(builder: &mut Builder, merge: &Merge, to: Element, from: Element) {
    for (offset, scalar) in &merge.scalars {
        let [to_index, from_index] = [to.1, from.1].map(|start| {
            let byte = builder.binary_with(Add, start, *offset as u64);
            builder.binary_with(Div, byte, scalar.bytes())
        });
        let value = builder.load(*scalar, from.0, from_index);
        builder.store(to.0, to_index, value);
    }
}

/// The offset of an element in the variable's own memory.
pub fn offset_of(builder: &mut Builder, merge: &Merge, element: Value) -> Value {
    let size = builder.number(Scalar::U64, merge.element_bytes as u64);
    advanced(builder, merge.first_byte, element, size)
}

/// Merges one element of copies `first`, `first + step` and so on below `end` into `total`. `source`
/// says where each is, and `combine` writes [`Merge::combine`], whose memories must be reserved.
pub fn fold(
    builder: &mut Builder,
    merge: &Merge,
    (total, range): (Element, [Value; 3]),
    source: impl FnOnce(&mut Builder, Value) -> Element,
    combine: impl FnOnce(&mut Builder),
) {
    let zero = builder.number(Scalar::U64, 0);
    copy_element(builder, merge, (merge.early, zero), total);
    strided(builder, range, |builder, copy| {
        let from = source(builder, copy);
        copy_element(builder, merge, (merge.late, zero), from);
        combine(builder);
    });
    copy_element(builder, merge, total, (merge.early, zero));
}
