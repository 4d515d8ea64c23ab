//! Respells `if a && b { .. }` as two `if`s, so that a search under a filter shows its comparison.

use crate::ir::structure::{any, uses};
use crate::ir::{Block, Kernel, Operation, Statement};

/// The one statement for four that compute `a && b` in a variable and test it.
fn nested(kernel: &Kernel, block: &[Statement], whole: &[Statement]) -> Option<Statement> {
    use Statement::{Declare, If, Let, Set};
    let [
        Declare(flag),
        first @ If {
            then, otherwise, ..
        },
        Let(read),
        second @ If {
            condition,
            otherwise: unless,
            ..
        },
        ..,
    ] = block
    else {
        return None;
    };
    let ([before @ .., Set(own, inner)], [Set(other, no)]) = (&then[..], &otherwise[..]) else {
        return None;
    };
    let is_reread = |one: &Statement| matches!(one, Let(value) if value != read && *kernel.operation(*value) == Operation::Get(*flag));
    let is_spelt_so = [own, other] == [flag; 2]
        && kernel.as_constant(*no).is_some_and(|no| !no.as_bool())
        && *kernel.operation(*read) == Operation::Get(*flag)
        && condition == read
        && unless.is_empty()
        && uses(kernel, whole)[read] == 1
        && !any(whole, is_reread)
        && !any(&block[3..], |one| matches!(one, Set(own, _) if own == flag))
        && !any(before, |one| matches!(one, Set(own, _) if own == flag));
    let (mut outer, mut second) = (first.without_blocks(), second.clone());
    second.for_each_input(|own| *own = *inner);
    *outer.blocks_mut().next()? = [before, &[second]].concat();
    is_spelt_so.then_some(outer)
}

pub(super) fn nest(kernel: &Kernel, block: &mut Block) {
    let mut at = 0;
    while at < block.len() {
        match nested(kernel, &block[at..], block) {
            Some(one) => drop(block.splice(at..at + 4, [one])),
            None => at += 1,
        }
    }
    (block.iter_mut().flat_map(Statement::blocks_mut)).for_each(|inner| nest(kernel, inner));
}
