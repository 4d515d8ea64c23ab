//! The ways to go through a tree of statements, and to change it in place.

use super::{Block, For, Statement};

/// Visits every statement in `block`, in program order. What `visit` leaves in a statement's
/// blocks is visited next.
pub fn walk_mut(block: &mut [Statement], visit: &mut impl FnMut(&mut Statement)) {
    for statement in block {
        visit(statement);
        (statement.blocks_mut()).for_each(|inner| walk_mut(inner, visit));
    }
}

/// Has `replace` append what is to stand for each statement, once those inside it are done.
pub fn splice(block: &mut Block, replace: &mut impl FnMut(Statement, &mut Block)) {
    for mut statement in std::mem::take(block) {
        (statement.blocks_mut()).for_each(|inner| splice(inner, replace));
        replace(statement, block);
    }
}

/// Drops each statement that fails `test`, at any depth. Those inside it are tested first.
pub fn retain(block: &mut Block, mut test: impl FnMut(&Statement) -> bool) {
    splice(block, &mut |statement, kept| {
        kept.extend(test(&statement).then_some(statement));
    });
}

/// The first loop that passes `test`, at any depth.
pub fn first_loop<'a>(block: &'a mut Block, test: &impl Fn(&For) -> bool) -> Option<&'a mut For> {
    block.iter_mut().find_map(|statement| {
        if !matches!(statement, Statement::For(range) if test(range)) {
            return (statement.blocks_mut()).find_map(|inner| first_loop(inner, test));
        }
        match statement {
            Statement::For(range) => Some(range),
            _ => None,
        }
    })
}
