//! Loops and blocks, and the ways out of them.

use std::cell::Cell;
use std::rc::Rc;

use omp_syntax::{Directive, Expr, Pattern};

use super::iterator::Iter;
use super::last::Collapsed;
use super::object::Object;
use super::{Flow, Lowerer, Stop};
use crate::Message;
use crate::analysis::counter::Counter;
use crate::ir::structure::any;
use crate::ir::{Block, For, Label, Sharing, Statement, Value};

/// Where a `break` or a `continue` goes.
pub struct Destination {
    /// An IR loop or scope.
    label: Label,
    /// The scope round an iteration, where the user's loop is not one IR loop.
    iteration: Cell<Option<Label>>,
    result: Object,
    broken: Cell<bool>,
}

impl Lowerer {
    /// The statements that `fill` writes, and its result unless it diverges.
    pub(super) fn block<T>(
        &mut self,
        fill: impl FnOnce(&mut Self) -> Flow<T>,
    ) -> Flow<(Block, Option<T>)> {
        self.ir.open_block();
        let result = fill(self);
        let block = self.ir.close_block();
        match result {
            Ok(result) => Ok((block, Some(result))),
            Err(Stop::Diverged) => Ok((block, None)),
            Err(refusal) => Err(refusal),
        }
    }

    pub(super) fn loop_body(&mut self, fill: impl FnOnce(&mut Self) -> Flow<()>) -> Flow<Block> {
        self.loop_depth += 1;
        let body = self.block(fill);
        self.loop_depth -= 1;
        Ok(body?.0)
    }

    pub(super) fn splice(&mut self, block: Block) {
        block
            .into_iter()
            .for_each(|statement| self.ir.push(statement));
    }

    pub(super) fn count_to(
        &mut self,
        end: Value,
        body: &mut dyn FnMut(&mut Self, Value) -> Flow<()>,
    ) -> Flow<()> {
        let start = self.usize(0);
        let mut range = self.ir.empty_loop(start, end);
        range.body = self.loop_body(|this| body(this, range.index))?;
        self.ir.push(Statement::For(range));
        Ok(())
    }

    pub(super) fn jump<T>(&mut self, jump: Statement) -> Flow<T> {
        self.ir.push(jump);
        Err(Stop::Diverged)
    }

    /// Runs `fill`, which may break out to the label that it is given.
    pub(super) fn scope(&mut self, fill: impl FnOnce(&mut Self, Label) -> Flow<()>) -> Flow<()> {
        let label = self.ir.label();
        let (body, finished) = self.block(|this| fill(this, label))?;
        let broken = any(&body, |statement| *statement == Statement::Break(label));
        if broken || finished.is_none() {
            self.ir.push(Statement::Scope { label, body });
        } else {
            self.splice(body);
        }
        Ok(())
    }

    fn destination(&mut self, name: omp_syntax::Label, label: Label) -> Rc<Destination> {
        let destination = Rc::new(Destination {
            label,
            iteration: Cell::new(None),
            result: self.late_variable(),
            broken: Cell::new(false),
        });
        self.frame
            .destinations
            .insert(name, Rc::clone(&destination));
        destination
    }

    pub(super) fn break_with(&mut self, name: omp_syntax::Label, value: &Object) -> Flow<Object> {
        let destination = Rc::clone(&self.frame.destinations[&name]);
        self.assign(&destination.result, value)?;
        destination.broken.set(true);
        self.jump(Statement::Break(destination.label))
    }

    pub(super) fn continue_loop(&mut self, name: omp_syntax::Label) -> Flow<Object> {
        let destination = &self.frame.destinations[&name];
        self.jump(
            destination
                .iteration
                .get()
                .map_or(Statement::Continue(destination.label), Statement::Break),
        )
    }

    pub(super) fn labelled(
        &mut self,
        name: omp_syntax::Label,
        body: impl FnOnce(&mut Self) -> Flow<Object>,
    ) -> Flow<Object> {
        let label = self.ir.label();
        let destination = self.destination(name, label);
        let (body, value) = self.block(|this| {
            let value = body(this)?;
            if destination.broken.get() {
                this.assign(&destination.result, &value)?;
            }
            Ok(value)
        })?;
        if destination.broken.get() {
            self.ir.push(Statement::Scope { label, body });
            return self.read(&destination.result);
        }
        self.splice(body);
        value.ok_or(Stop::Diverged)
    }

    pub(super) fn endless_loop(&mut self, name: omp_syntax::Label, body: &Expr) -> Flow<Object> {
        let label = self.ir.label();
        let destination = self.destination(name, label);
        let body = self.loop_body(|this| this.value(body).map(drop))?;
        // Threads that meet inside a loop share its counter.
        let is_construct = |statement: &Statement| match statement {
            Statement::For(range) if range.sharing.is_some() => true,
            Statement::For(For { label, .. }) | Statement::Scope { label, .. } => {
                self.teamwork.roles.contains_key(label)
            }
            _ => false,
        };
        match Counter::find(&self.ir.kernel, label, &body) {
            Some(counter)
                if !self.is_team_variable(counter.variable)
                    && !any(&body, is_construct)
                    && !self.recurs(&body) =>
            {
                counter.write_loop(&mut self.ir, label, body);
            }
            _ => self.ir.push(Statement::Loop { label, body }),
        }
        self.read(&destination.result)
    }

    pub(super) fn for_loop(
        &mut self,
        name: omp_syntax::Label,
        item: &Pattern,
        source: Iter,
        body: &Expr,
    ) -> Flow<()> {
        let iteration = |this: &mut Self, value: Object| {
            this.bind(item, &value)?;
            this.value(body).map(drop)
        };
        if let Iter::Indexed(source) = source {
            let mut range = self.counted_loop(&source);
            self.destination(name, range.label);
            range.body = self.loop_body(|this| {
                let value = (source.item)(this, range.index)?;
                this.inside_loop(Some(&range), |this| iteration(this, value))
            })?;
            self.ir.push(Statement::For(range));
            return Ok(());
        }
        self.scope(|this, exit| {
            let destination = this.destination(name, exit);
            this.drive(&source, false, &mut |this, value| {
                this.scope(|this, next| {
                    destination.iteration.set(Some(next));
                    this.inside_loop(None, |this| iteration(this, value))
                })
            })
        })
    }

    /// Runs `run`, whose first loop takes the directive.
    pub(super) fn with_directive(
        &mut self,
        directive: &Directive,
        run: impl FnOnce(&mut Self) -> Flow<()>,
    ) -> Flow<()> {
        let site = self.site(Message::None, &[]);
        let mut reduced = self.begin_reductions(&directive.reductions)?;
        let mut independent = Vec::from_iter(reduced.merges.iter().map(|own| own.merge.memory));
        for name in &directive.independent {
            let place = self.place(name)?;
            independent.extend(self.memories_of(&place)?);
        }
        let Directive {
            among_teams,
            among_threads,
            collapse,
            ..
        } = *directive;
        self.next_loop_sharing = Some(Sharing {
            site,
            among_teams,
            among_threads,
            collapse: collapse as usize,
            reductions: std::mem::take(&mut reduced.variables),
            independent,
        });
        self.collapsed.push(Collapsed::new(collapse as usize));
        let nest = self.block(run);
        let in_order = self
            .collapsed
            .pop()
            .is_some_and(|nest| nest.must_run_in_order);
        let (mut nest, finished) = nest?;
        self.check_stand_ins(&reduced, &nest)?;
        self.finish_chain(&mut reduced, &nest)?;
        self.verify_clauses(site, &mut reduced, &mut nest)?;
        super::team::drop_idle_reductions(&mut nest, site);
        self.note_clauses(site, &mut reduced, in_order);
        self.splice(nest);
        finished.ok_or(Stop::Diverged)?;
        self.end_reductions(reduced)
    }
}
