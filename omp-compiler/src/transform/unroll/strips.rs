//! Has a thread's copies take each strip of a long inner loop together.

use std::collections::HashMap;

use crate::ir::{Block, Builder, For, Label, Statement};
use crate::transform::redefine;

/// For each loop over strips, the loop that it comes from and which of that one's stages it is.
pub type Strips = HashMap<Label, (Label, u32)>;

/// `write` puts together pieces of the copies that have no loops over strips.
pub fn jam(
    builder: &mut Builder,
    mut copies: Vec<Block>,
    strips: &Strips,
    write: &impl Fn(&mut Builder, Vec<Block>),
) {
    let origin = |statement: &Statement| match statement {
        Statement::For(range) => strips.get(&range.label).copied(),
        _ => None,
    };
    let origins = |copy: &Block| Vec::from_iter(copy.iter().filter_map(origin));
    let first = origins(&copies[0]);
    if copies.iter().any(|copy| origins(copy) != first) {
        return write(builder, copies);
    }
    for _ in first {
        let mut loops = Vec::new();
        let before = copies.iter_mut().map(|copy| {
            let at = copy.iter().position(|one| origin(one).is_some());
            let mut piece = Vec::from_iter(copy.drain(..=at.expect("each copy has the same")));
            if let Some(Statement::For(range)) = piece.pop() {
                loops.push(range);
            }
            piece
        });
        write(builder, before.collect());
        let mut joint = builder.empty_loop(loops[0].start, loops[0].end);
        joint.body = builder.block(|builder| {
            let body = |own: For| {
                let index = builder.block(|builder| redefine(builder, own.index, joint.index));
                [index, own.body].concat()
            };
            let bodies = loops.into_iter().map(body).collect();
            jam(builder, bodies, strips, write);
        });
        builder.push(Statement::For(joint));
    }
    write(builder, copies);
}
