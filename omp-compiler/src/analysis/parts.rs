//! Cuts a nest at one loop into what comes before it, the loop, and what comes after.

use std::slice;

use super::nest::root_position;
use super::structure::{any, jumps_out};
use crate::ir::{Block, For, Kernel, Label, Statement};

/// In `before`, a loop with no body stands where a loop around `step` begins.
#[derive(Clone, Debug, Default)]
pub struct Parts {
    pub before: Block,
    /// The one loop.
    pub step: Block,
    pub after: Block,
}

impl Parts {
    /// `None` if a condition or a jump can skip the loop, or end it early. The region's epilogue is left out.
    pub fn split(kernel: &Kernel, label: Label) -> Option<Self> {
        let mut parts = Self::default();
        parts.descend(&kernel.body[..=root_position(kernel)?], label)?;
        let blocks = [&parts.before, &parts.step, &parts.after];
        // Each statement is judged alone, so that a loop with no body hides no jump out of it.
        let is_skipped = blocks
            .into_iter()
            .flatten()
            .any(|statement| jumps_out(slice::from_ref(statement), None));
        let is_cut_short = any(&parts.step, |statement| {
            *statement == Statement::Break(label)
        });
        (!is_cut_short && !is_skipped).then_some(parts)
    }

    fn descend(&mut self, block: &[Statement], label: Label) -> Option<()> {
        let is_target = |statement: &Statement| matches!(statement, Statement::For(range) if range.label == label);
        let mut statements = block.iter();
        let at = statements.position(|statement| any(slice::from_ref(statement), is_target))?;
        self.before.extend_from_slice(&block[..at]);
        match &block[at] {
            target if is_target(target) => self.step.push(target.clone()),
            Statement::For(range) => {
                self.before.push(opening(range));
                self.descend(&range.body, label)?;
            }
            Statement::Scope { label: own, body } => {
                let body = body.strip_suffix(&[Statement::Break(*own)]).unwrap_or(body);
                self.descend(body, label)?;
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
            Statement::Scope { label, body }
                if let body = body
                    .strip_suffix(&[Statement::Break(*label)])
                    .unwrap_or(body)
                    && !jumps_out(body, None) =>
            {
                flat.extend(flatten(body, loops)?);
            }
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
