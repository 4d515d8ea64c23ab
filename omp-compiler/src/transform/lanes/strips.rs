//! Has a thread's lanes take each strip of a long inner loop together.

use std::collections::HashMap;

use crate::ir::{Block, Builder, For, Label, Statement};
use crate::transform::redefine;

/// For each loop over strips, the loop that it comes from and which of that one's stages it is.
pub type Strips = HashMap<Label, (Label, u32)>;

/// `write` puts together pieces of the lanes that have no loops over strips.
pub fn jam(
    builder: &mut Builder,
    mut lanes: Vec<Block>,
    strips: &Strips,
    write: &impl Fn(&mut Builder, Vec<Block>),
) {
    let origin = |statement: &Statement| match statement {
        Statement::For(range) => strips.get(&range.label).copied(),
        _ => None,
    };
    let origins = |lane: &Block| Vec::from_iter(lane.iter().filter_map(origin));
    let first = origins(&lanes[0]);
    if lanes.iter().any(|lane| origins(lane) != first) {
        return write(builder, lanes);
    }
    for _ in first {
        let mut loops = Vec::new();
        let before = lanes.iter_mut().map(|lane| {
            let at = lane.iter().position(|one| origin(one).is_some());
            let mut piece = Vec::from_iter(lane.drain(..=at.expect("each lane has the same")));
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
    write(builder, lanes);
}
