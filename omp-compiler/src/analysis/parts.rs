//! Cuts a nest at one loop into what comes before it, the loop, and what comes after.

use std::slice;

use super::nest::root_position;
use crate::ir::structure::{any, jumps_out};
use crate::ir::{Block, For, Kernel, Label, Statement, Value};

/// In `before`, a loop with no body stands where a loop around `step` begins.
#[derive(Clone, Debug, Default)]
pub struct Parts {
    /// What runs on the way to the loop, as if every gate let it pass.
    pub before: Block,
    pub gates: Vec<Gate>,
    /// The one loop.
    pub step: Block,
    /// Only of use if `is_straight`.
    pub after: Block,
    /// Whether no condition and no jump can skip any of the three.
    pub is_straight: bool,
    /// The nest as it is written.
    pub whole: Block,
}

/// A condition for reaching the loop.
#[derive(Clone, Copy, Debug)]
pub struct Gate {
    /// How many statements of `before` come earlier.
    pub position: usize,
    pub condition: Value,
    pub must_hold: bool,
}

/// Each statement is judged alone, so that a loop with no body hides no jump out of it.
fn has_jump(block: &[Statement]) -> bool {
    (block.iter()).any(|statement| jumps_out(slice::from_ref(statement), None))
}

/// The statements of a scope that always runs to its end.
pub fn unbroken(scope: &Statement) -> Option<&[Statement]> {
    let Statement::Scope { label, body } = scope else {
        return None;
    };
    let body = body
        .strip_suffix(&[Statement::Break(*label)])
        .unwrap_or(body);
    (!jumps_out(body, None)).then_some(body)
}

impl Parts {
    /// `None` if a jump can end the loop early, or skips it in a way that is no plain gate. The
    /// region's epilogue is left out.
    pub fn split(kernel: &Kernel, label: Label) -> Option<Self> {
        let whole = &kernel.body[..=root_position(kernel)?];
        let mut parts = Self {
            whole: whole.to_vec(),
            ..Self::default()
        };
        parts.descend(
            whole,
            &|one| matches!(one, Statement::For(own) if own.label == label),
        )?;
        parts.is_straight = parts.gates.is_empty() && !has_jump(&parts.after);
        let is_cut_short = any(&parts.step, |statement| {
            *statement == Statement::Break(label)
        });
        (!is_cut_short && !has_jump(&parts.before) && !has_jump(&parts.step)).then_some(parts)
    }

    /// The way through `block` to the first statement that `is_target`, which becomes the `step`.
    pub fn leading_to(block: &[Statement], is_target: &dyn Fn(&Statement) -> bool) -> Option<Self> {
        let mut parts = Self::default();
        parts.descend(block, is_target)?;
        (!has_jump(&parts.before)).then_some(parts)
    }

    pub fn gate(&mut self, condition: Value, must_hold: bool) {
        self.gates.push(Gate {
            position: self.before.len(),
            condition,
            must_hold,
        });
    }

    /// A branch that jumps away is a gate.
    fn pass(&mut self, block: &[Statement]) {
        let jumps = |block: &Block| {
            matches!(
                block.last(),
                Some(Statement::Break(_) | Statement::Continue(_))
            )
        };
        for statement in block {
            match statement {
                Statement::If {
                    condition,
                    then,
                    otherwise,
                } if jumps(then) || jumps(otherwise) => {
                    self.gate(*condition, !jumps(then));
                    self.pass(if jumps(then) { otherwise } else { then });
                }
                _ => self.before.push(statement.clone()),
            }
        }
    }

    fn descend(
        &mut self,
        block: &[Statement],
        is_target: &dyn Fn(&Statement) -> bool,
    ) -> Option<()> {
        let mut statements = block.iter();
        let at = statements.position(|statement| any(slice::from_ref(statement), is_target))?;
        self.pass(&block[..at]);
        match &block[at] {
            target if is_target(target) => self.step.push(target.clone()),
            Statement::For(range) => {
                self.before.push(opening(range));
                self.descend(&range.body, is_target)?;
            }
            Statement::Scope { label: own, body } => {
                let body = body.strip_suffix(&[Statement::Break(*own)]).unwrap_or(body);
                self.descend(body, is_target)?;
            }
            Statement::If {
                condition,
                then,
                otherwise,
            } => {
                let must_hold = any(then, is_target);
                self.gate(*condition, must_hold);
                self.descend(if must_hold { then } else { otherwise }, is_target)?;
            }
            _ => return None,
        }
        self.after.extend_from_slice(&block[at + 1..]);
        Some(())
    }
}

/// `block` as one list, in which each of the `loops` has no body and stands before what was in it.
/// `None` if a condition or a jump can skip any of that.
pub fn flatten(block: &[Statement], loops: &[Label]) -> Option<Block> {
    let mut flat = Block::new();
    for statement in block {
        match statement {
            Statement::For(range) if loops.contains(&range.label) => {
                flat.push(opening(range));
                flat.extend(flatten(&range.body, loops)?);
            }
            _ if let Some(body) = unbroken(statement) => flat.extend(flatten(body, loops)?),
            _ => {
                let is_hidden = |inner: &Statement| matches!(inner, Statement::For(range) if loops.contains(&range.label));
                let alone = slice::from_ref(statement);
                (!jumps_out(alone, None) && !any(alone, is_hidden)).then_some(())?;
                flat.push(statement.clone());
            }
        }
    }
    Some(flat)
}

fn opening(range: &For) -> Statement {
    Statement::For(For {
        body: Block::new(),
        sharing: None,
        ..*range
    })
}
