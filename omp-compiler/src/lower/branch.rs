//! Branches, and how the values from their sides meet.

use omp_syntax::Arm;

use super::object::Object;
use super::{Flow, Lowerer, Stop};
use crate::ir::{
    BinaryOp, Block, CompareOp, Constant, Operation, Scalar, Statement, UnaryOp, Value,
};

/// A branch of up to this many cheap operations is computed whether or not it is taken.
const SPECULATION_LIMIT: usize = 8;

impl Lowerer {
    pub(super) fn when(
        &mut self,
        condition: Value,
        then: impl FnOnce(&mut Self) -> Flow<()>,
    ) -> Flow<()> {
        self.branch(
            condition,
            |this| then(this).map(|()| Object::unit()),
            |_| Ok(Object::unit()),
        )
        .map(drop)
    }

    /// `condition && rest`.
    pub(super) fn and_then(
        &mut self,
        condition: Value,
        rest: impl FnOnce(&mut Self) -> Flow<Value>,
    ) -> Flow<Value> {
        let result = self.branch(
            condition,
            |this| rest(this).map(Object::Value),
            |this| Ok(Object::Value(this.ir.boolean(false))),
        )?;
        self.scalar(&result)
    }

    pub(super) fn branch(
        &mut self,
        condition: Value,
        then: impl FnOnce(&mut Self) -> Flow<Object>,
        otherwise: impl FnOnce(&mut Self) -> Flow<Object>,
    ) -> Flow<Object> {
        if let Some(known) = self.ir.kernel.as_constant(condition) {
            return if known.as_bool() {
                then(self)
            } else {
                otherwise(self)
            };
        }
        let result = self.late_variable();
        let (then, otherwise) = (self.block(then)?, self.block(otherwise)?);
        self.join(condition, &result, then, otherwise)
    }

    fn join(
        &mut self,
        condition: Value,
        result: &Object,
        then: (Block, Option<Object>),
        otherwise: (Block, Option<Object>),
    ) -> Flow<Object> {
        match (then, otherwise) {
            ((then, None), (otherwise, None)) => self.jump(Statement::If {
                condition,
                then,
                otherwise,
            }),
            ((kept, Some(value)), (exit, None)) => {
                self.exit_unless(condition, exit);
                self.splice(kept);
                Ok(value)
            }
            ((exit, None), (kept, Some(value))) => {
                let stays = self.ir.unary(UnaryOp::Not, condition);
                self.exit_unless(stays, exit);
                self.splice(kept);
                Ok(value)
            }
            ((then, Some(left)), (otherwise, Some(right)))
                if self.is_cheap(&then)
                    && self.is_cheap(&otherwise)
                    && self.can_select(&left, &right) =>
            {
                self.splice(then);
                self.splice(otherwise);
                Ok(self.select(condition, &left, &right))
            }
            ((then, Some(left)), (otherwise, Some(right))) => {
                let mut finish = |block, value| {
                    self.block(|this| {
                        this.splice(block);
                        this.assign(result, value)
                    })
                };
                let (then, otherwise) = (finish(then, &left)?.0, finish(otherwise, &right)?.0);
                self.ir.push(Statement::If {
                    condition,
                    then,
                    otherwise,
                });
                self.read(result)
            }
        }
    }

    /// An exit that only panics becomes a check, which the analysis may prove away.
    fn exit_unless(&mut self, stays: Value, mut exit: Block) {
        if let Some((Statement::Check { .. }, before)) = exit.split_last()
            && self.is_cheap(before)
            && let Some(Statement::Check { condition, .. }) = exit.last_mut()
            && self.ir.kernel.as_constant(*condition).is_some()
        {
            *condition = stays;
            return self.splice(exit);
        }
        let condition = match *self.ir.kernel.operation(stays) {
            Operation::Unary(UnaryOp::Not, leaves) => leaves,
            _ => self.ir.unary(UnaryOp::Not, stays),
        };
        self.ir.push(Statement::If {
            condition,
            then: exit,
            otherwise: Block::new(),
        });
    }

    fn is_cheap(&self, block: &[Statement]) -> bool {
        let is_cheap = |statement: &Statement| match statement {
            Statement::Let(value) => !matches!(
                self.ir.kernel.operation(*value),
                Operation::Load { .. }
                    | Operation::Atomic { .. }
                    | Operation::Math(..)
                    | Operation::Binary(BinaryOp::Div | BinaryOp::Rem, ..)
            ),
            _ => false,
        };
        let mut work = block
            .iter()
            .filter(|statement| !self.is_unused_anchor(statement));
        work.by_ref().take(SPECULATION_LIMIT).all(is_cheap) && work.next().is_none()
    }

    fn can_select(&self, left: &Object, right: &Object) -> bool {
        match (left, right) {
            (Object::Value(left), Object::Value(right)) => {
                self.ir.scalar_of(*left) == self.ir.scalar_of(*right)
            }
            _ => left.paired_parts(right).is_some_and(|pairs| {
                pairs
                    .into_iter()
                    .all(|(left, right)| self.can_select(left, right))
            }),
        }
    }

    fn select(&mut self, condition: Value, left: &Object, right: &Object) -> Object {
        if let (Object::Value(left), Object::Value(right)) = (left, right) {
            let is = |value, truth| {
                self.ir.kernel.as_constant(value) == Some(Constant::from_bool(truth))
            };
            return Object::Value(if is(*right, false) {
                self.ir.binary(BinaryOp::And, condition, *left)
            } else if is(*left, true) {
                self.ir.binary(BinaryOp::Or, condition, *right)
            } else {
                self.ir.select(condition, *left, *right)
            });
        }
        let pairs = left.paired_parts(right).expect("`can_select` holds");
        left.with_parts(
            pairs
                .into_iter()
                .map(|(left, right)| self.select(condition, left, right))
                .collect(),
        )
    }

    /// Runs `case` with the position of the key that `selector` equals. One key needs no selector.
    pub(super) fn switch(
        &mut self,
        selector: Option<Value>,
        keys: &[usize],
        case: &mut dyn FnMut(&mut Self, usize) -> Flow<Object>,
    ) -> Flow<Object> {
        let last = keys.len() - 1;
        let Some(selector) = selector.filter(|_| last > 0) else {
            return case(self, 0);
        };
        let is_last = self
            .ir
            .compare_with(CompareOp::Eq, selector, keys[last] as u64);
        let case = std::cell::RefCell::new(case);
        self.branch(
            is_last,
            |this| case.borrow_mut()(this, last),
            |this| this.switch(Some(selector), &keys[..last], *case.borrow_mut()),
        )
    }

    pub(super) fn read_choice(&mut self, selector: Value, options: &[Object]) -> Flow<Object> {
        let in_registers = |leaf: &Object| matches!(leaf, Object::Value(_) | Object::Variable(_));
        let is_plain = |leaf: &Object| match leaf {
            Object::Choice { options, .. } => options
                .iter()
                .all(|option| option.all_leaves(&in_registers)),
            _ => in_registers(leaf),
        };
        if !options.iter().all(|option| option.all_leaves(&is_plain)) {
            let keys: Vec<_> = (0..options.len()).collect();
            return self.switch(Some(selector), &keys, &mut |this, position| {
                this.read(&options[position])
            });
        }
        let mut chosen = self.read(&options[0])?;
        for (position, option) in options.iter().enumerate().skip(1) {
            let value = self.read(option)?;
            let is_chosen = self
                .ir
                .compare_with(CompareOp::Eq, selector, position as u64);
            chosen = self.select(is_chosen, &value, &chosen);
        }
        Ok(chosen)
    }

    pub(super) fn match_arms(&mut self, scrutinee: &Object, arms: &[Arm]) -> Flow<Object> {
        let Some((arm, later)) = arms.split_first() else {
            return Err(Stop::Diverged);
        };
        let take = |this: &mut Self| {
            this.bind(&arm.pattern, scrutinee)?;
            this.value(&arm.body)
        };
        // rustc has checked that the arms cover everything.
        if later.is_empty() {
            return take(self);
        }
        let matches = self.test(&arm.pattern, scrutinee)?;
        let Some(guard) = &arm.guard else {
            return self.branch(matches, take, |this| this.match_arms(scrutinee, later));
        };
        let passes = self.and_then(matches, |this| {
            this.bind(&arm.pattern, scrutinee)?;
            this.scalar_value(guard)
        })?;
        debug_assert_eq!(self.ir.scalar_of(passes), Scalar::Bool);
        self.branch(passes, take, |this| this.match_arms(scrutinee, later))
    }
}
