//! `lastprivate`: what only a nest's last iteration needs to do.

use std::collections::HashSet;

use omp_syntax::Expr;

use super::object::Object;
use super::{Flow, Lowerer};
use crate::ir::walk::walk_mut;
use crate::ir::{
    BinaryOp, Block, CompareOp, For, Handle, Kernel, Operation, SiteId, Statement, Value,
};

/// The loops under one directive, as far as they have been entered.
pub struct Collapsed {
    depth: usize,
    /// The index and bounds of each. `None` if its iterations have no numbers.
    loops: Vec<Option<[Value; 3]>>,
    /// Values before this one were computed before the outermost loop.
    first_inner: usize,
    /// Whether nothing tells the last iteration, so that all must assign, in order.
    pub must_run_in_order: bool,
}

impl Collapsed {
    pub fn new(depth: usize) -> Self {
        Self {
            depth,
            loops: Vec::new(),
            first_inner: 0,
            must_run_in_order: false,
        }
    }

    fn is_invariant(&self, kernel: &Kernel, value: Value) -> bool {
        let operation = kernel.operation(value);
        let mut operands = operation.operands().into_iter();
        value.index() < self.first_inner
            || operation.is_pure()
                && !matches!(operation, Operation::LoopIndex(_))
                && operands.all(|operand| self.is_invariant(kernel, operand))
    }

    /// Each index and its end, if every loop has the same bounds whenever it runs.
    fn rectangle(&self, kernel: &Kernel) -> Option<Vec<(Value, Value)>> {
        let each = self.loops.get(..self.depth)?.iter().map(|range| {
            let [index, start, end] = (*range)?;
            (self.is_invariant(kernel, start) && self.is_invariant(kernel, end))
                .then_some((index, end))
        });
        each.collect()
    }
}

pub fn drop_directives(block: &mut Block, sites: &HashSet<SiteId>) {
    walk_mut(block, &mut |statement| {
        if let Statement::For(range) = statement {
            (range.sharing).take_if(|sharing| sites.contains(&sharing.site));
        }
    });
}

impl Lowerer {
    /// Lowers the body of a user's `for`.
    pub(super) fn inside_loop<T>(
        &mut self,
        range: Option<&For>,
        body: impl FnOnce(&mut Self) -> T,
    ) -> T {
        if let Some(nest) = self.collapsed.last_mut() {
            if let (Some(range), []) = (range, &nest.loops[..]) {
                nest.first_inner = range.index.index();
            }
            nest.loops
                .push(range.map(|range| [range.index, range.start, range.end]));
        }
        let result = body(self);
        if let Some(nest) = self.collapsed.last_mut() {
            nest.loops.pop();
        }
        result
    }

    pub(super) fn in_last_iteration(&mut self, code: &Expr) -> Flow<Object> {
        let nest = self
            .collapsed
            .last_mut()
            .expect("the macro put it under a directive");
        self.lastprivates += 1;
        let rectangle = nest.rectangle(&self.ir.kernel);
        nest.must_run_in_order |= rectangle.is_none();
        let mut is_last = self.ir.boolean(true);
        for (index, end) in rectangle.unwrap_or_default() {
            let next = self.ir.binary_with(BinaryOp::Add, index, 1);
            let ends = self.ir.compare(CompareOp::Ge, next, end);
            is_last = self.ir.binary(BinaryOp::And, is_last, ends);
        }
        self.when(is_last, |this| this.value(code).map(drop))?;
        Ok(Object::unit())
    }
}
