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
                self.before.push(Statement::For(For {
                    body: Block::new(),
                    sharing: None,
                    ..*range
                }));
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
