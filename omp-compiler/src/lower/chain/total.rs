//! `sum`, `fold` and their kin. Each number that the loop only folds becomes a reduction, as if a
//! clause had named it.

use super::{Added, numbers, root};
use crate::FpModel;
use crate::analysis::recurrence::clauses::{self, Place};
use crate::ir::chain::{Found, Output};
use crate::ir::structure::{outer_assignments, writes_outer_private};
use crate::ir::{BinaryOp, Block, Constant, Operation, Reduction, Value, Variable};
use crate::lower::iterator::Iter;
use crate::lower::object::Object;
use crate::lower::storage::SMALL_ARRAY;
use crate::lower::{Flow, Lowerer, USIZE};

impl Lowerer {
    pub(super) fn chain_total(&mut self, items: Iter, consumer: &Object) -> Flow<Output> {
        self.total_of(|this| this.call(consumer, vec![Object::Iterator(items)]))
    }

    pub(super) fn chain_fold(
        &mut self,
        items: &Iter,
        first: &Object,
        step: &Object,
    ) -> Flow<Output> {
        self.total_of(|this| {
            let total = match numbers(first).is_some_and(|own| own.len() <= SMALL_ARRAY) {
                true => {
                    let anchor = this.anchor();
                    let total = this.variables_like(first, anchor)?;
                    this.assign(&total, first)?;
                    total
                }
                false => this.mutable(first.clone())?,
            };
            this.drive(items, false, &mut |this, item| {
                let old = this.read(&total)?;
                let new = this.call(step, vec![old, item])?;
                this.assign(&total, &new)
            })?;
            this.read(&total)
        })
    }

    fn total_of(&mut self, consume: impl FnOnce(&mut Self) -> Flow<Object>) -> Flow<Output> {
        let (mut nest, total) = self.block(consume)?;
        let reductions = self.infer_reductions(&mut nest);
        self.splice(nest);
        let mut folds = None;
        if let Some(total) = total {
            let place = self.first_added(Added::Output)?;
            self.assign(&place, &total)?;
            let ty = self.output_type()?;
            let fold = |((offset, scalar), number): ((usize, _), Value)| {
                let is_read = |own: &&Reduction| {
                    *self.ir.kernel.operation(number) == Operation::Get(own.variable)
                };
                Some((
                    offset,
                    scalar,
                    reductions.as_ref()?.iter().find(is_read)?.op,
                ))
            };
            folds = numbers(&total)
                .and_then(|all| ty.scalars().into_iter().zip(all).map(fold).collect());
        }
        Ok(Output::Total {
            is_parallel: reductions.is_some(),
            folds,
        })
    }

    /// Adds to the directive a reduction for each variable that its loop carries, if all have one.
    pub(super) fn infer_reductions(&mut self, nest: &mut Block) -> Option<Vec<Reduction>> {
        let range = root(nest)?;
        let (whole, kernel) = (self.finished(range), &self.ir.kernel);
        (!writes_outer_private(kernel, &whole.body)).then_some(())?;
        let named = &mut range.sharing.as_mut()?.reductions;
        let mut carried = outer_assignments(&whole.body);
        carried.retain(|variable| named.iter().all(|own| own.variable != *variable));
        let infer = |variable: Variable| {
            let scalar = kernel.variables[variable].scalar;
            let state = (Place::Variable(variable), scalar);
            let op = clauses::operator(kernel, &whole, state)?;
            let rounds = scalar.is_float() && matches!(op, BinaryOp::Add | BinaryOp::Mul);
            let proof = clauses::by_operator(kernel, &whole, state, op, None).ok()?;
            (proof.guarded.is_empty() && !(rounds && kernel.fp_model == FpModel::Precise))
                .then_some(Reduction { variable, op })
        };
        let found = carried.into_iter().map(infer).collect::<Option<Vec<_>>>()?;
        named.extend_from_slice(&found);
        Some(found)
    }

    /// `reduce` starts from its first item. Starting from an identity gives the same, if `step` is
    /// one operator on each number.
    pub(super) fn chain_reduce(&mut self, items: &Iter, step: &Object) -> Flow<Output> {
        let (anchor, no) = (self.anchor(), self.ir.boolean(false));
        let (is_found, mut seen) = (self.ir.variable(no), Vec::new());
        let (mut nest, _) = self.block(|this| {
            this.drive(items, false, &mut |this, item| {
                let Some(terms) = numbers(&item) else {
                    seen.push(None);
                    return Ok(());
                };
                let total = this.variables_like(&item, anchor)?;
                let old = this.read(&total)?;
                // With an identity to start from, there is one step more.
                if this.call_has_effect(step, vec![old.clone(), item.clone()])? {
                    seen.push(None);
                }
                let new = this.call(step, vec![old.clone(), item])?;
                this.assign(&total, &new)?;
                this.set_flag(is_found);
                let steps = numbers(&old).zip(numbers(&new));
                seen.push(steps.and_then(|(old, new)| {
                    let each = old.into_iter().zip(terms).zip(new);
                    let starts = each.map(|((old, term), new)| this.identity_of([old, term], new));
                    Some((total, starts.collect::<Option<Vec<_>>>()?))
                }));
                Ok(())
            })
        })?;
        let ([Some((total, starts))], Some(_)) = (&seen[..], self.infer_reductions(&mut nest))
        else {
            return Ok(Output::Declined);
        };
        for (variable, identity) in starts {
            let identity = self.ir.constant(*identity);
            self.ir.set(*variable, identity);
        }
        self.splice(nest);
        let (is_found, total) = (self.ir.get(is_found), self.read(total)?);
        let found = self.ir.cast(is_found, USIZE);
        self.give_item(found, &total)
    }

    /// The variable that `old` reads and its identity, if `new` is one operator on `old` and `term`.
    fn identity_of(&self, [old, term]: [Value; 2], new: Value) -> Option<(Variable, Constant)> {
        use BinaryOp::{Add, And, Max, Min, Mul, Or, Xor};
        let kernel = &self.ir.kernel;
        match (kernel.operation(old), kernel.operation(new)) {
            (
                &Operation::Get(variable),
                &Operation::Binary(op @ (Add | And | Max | Min | Mul | Or | Xor), left, right),
            ) if [[old, term], [term, old]].contains(&[left, right]) => {
                Some((variable, Constant::identity(op, kernel.type_of(new).scalar)))
            }
            _ => None,
        }
    }

    /// `flag |= true`, which is a fold.
    pub(super) fn set_flag(&mut self, flag: Variable) {
        let yes = self.ir.boolean(true);
        self.raise_flag(flag, yes);
    }

    pub(super) fn raise_flag(&mut self, flag: Variable, condition: Value) {
        let before = self.ir.get(flag);
        let after = self.ir.binary(BinaryOp::Or, before, condition);
        self.ir.set(flag, after);
    }

    /// `found` is a [`Found`].
    pub(super) fn give_item(&mut self, found: Value, item: &Object) -> Flow<Output> {
        const { assert!(Found::Nothing as u8 == 0 && Found::Item as u8 == 1) };
        let header = self.first_added(Added::Header)?;
        self.assign(&header, &Object::Value(found))?;
        let place = self.first_added(Added::Output)?;
        self.assign(&place, item)?;
        Ok(Output::Item)
    }
}
