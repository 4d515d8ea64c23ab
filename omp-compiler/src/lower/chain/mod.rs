//! A region that is an iterator chain. Its source gives the shared loop, and its consumer is one of
//! the builtins here, which leaves the result where [`crate::ir::chain`] says.

mod effects;
mod extreme;
mod items;
mod rows;
mod total;

use self::effects::prints;
use super::iterator::{Indexed, Iter};
use super::object::Object;
use super::output::MAX_OPERANDS;
use super::reduction::Reduced;
use super::sequence::Backing;
use super::storage::place_declarations;
use super::{Flow, Lowerer, USIZE};
use crate::Message;
use crate::ir::chain::{Chain, Output, Request};
use crate::ir::formula::Formula;
use crate::ir::structure::{self, any, is_loop};
use crate::ir::team::Merged;
use crate::ir::walk::splice;
use crate::ir::{BinaryOp, Block, For, Label, Statement, Value};
use crate::source::Capture;
use crate::source::data_type::DataType;

pub struct State {
    request: Request,
    /// The position of the first of [`Added`] among the captures.
    first_added: usize,
    pub chain: Chain,
    /// The first position of the window.
    first: Option<Value>,
    /// For the directive, once its loop is written.
    merges: Vec<Merged>,
    /// Where the position in hand has room for its row.
    row: Option<rows::Room>,
}

/// The captures that the runtime adds, in their order.
#[derive(Clone, Copy)]
enum Added {
    Window,
    Header,
    Output,
    Counts,
    Scratch,
}

/// A place where the chain gives an item.
struct Outlet {
    /// The empty scope that stands for the consumer's code.
    label: Label,
    item: Object,
    /// The index and the bounds of each counted loop round it.
    loops: Vec<[Value; 3]>,
    /// Whether it is in no other kind of loop.
    is_counted: bool,
}

/// The chain's code, with gaps for its consumer's.
struct Drained {
    nest: Block,
    outlets: Vec<Outlet>,
}

impl State {
    pub fn of(captures: &[Capture]) -> Option<Self> {
        let mut names = captures.iter().map(|own| own.name).enumerate();
        let (output, request) = names.find_map(|(at, name)| Some((at, Request::named(name)?)))?;
        Some(Self {
            request,
            first_added: output - Added::Output as usize,
            chain: Chain::default(),
            first: None,
            merges: Vec::new(),
            row: None,
        })
    }
}

/// The loop with the directive, unless something is round it.
fn root(nest: &mut Block) -> Option<&mut For> {
    nest.iter_mut().find_map(|statement| match statement {
        Statement::For(range) if range.sharing.is_some() => Some(range),
        _ => None,
    })
}

/// Puts `code` in place of the empty scope with this label.
fn fill(nest: &mut Block, label: Label, mut code: Block) {
    splice(nest, &mut |statement, placed| match statement {
        Statement::Scope { label: own, .. } if own == label => placed.append(&mut code),
        _ => placed.push(statement),
    });
}

/// The numbers of a value, in the order of [`DataType::scalars`], unless it has anything else.
fn numbers(value: &Object) -> Option<Vec<Value>> {
    match value {
        Object::Value(number) => Some(vec![*number]),
        _ => {
            let each = value.parts()?.into_iter().map(numbers);
            Some(each.collect::<Option<Vec<_>>>()?.concat())
        }
    }
}

impl Lowerer {
    /// `name` comes without its prefix.
    pub(super) fn chain_builtin(&mut self, name: &str, arguments: &[Object]) -> Flow<Object> {
        match (name, arguments) {
            ("source" | "waves", [source]) => {
                return self.chain_source(source, name == "waves");
            }
            // The region's `for` has one item, and leaves its directive to the loop that this makes.
            ("whole", [items]) => {
                let items = Object::Iterator(self.iterator(items)?);
                let once = Iter::stream(move |this, _, sink| sink(this, items.clone()));
                return Ok(Object::Iterator(once));
            }
            ("exit", [_]) if !self.for_host => {
                let position = self.position(self.driven[0]);
                self.exit(&[position])?;
            }
            ("exit", [_]) => {}
            ("text", _) => return self.host_text(),
            (_, [_, items, rest @ ..]) => {
                let items = self.iterator(items)?;
                self.state().chain.output = self.consume(name, items, rest)?;
            }
            _ => unreachable!("the library declares no such builtin"),
        }
        Ok(Object::unit())
    }

    fn consume(&mut self, name: &str, items: Iter, arguments: &[Object]) -> Flow<Output> {
        let request = self.state().request;
        match (name, arguments) {
            _ if !matches!(request, Request::Result | Request::ResultPosition) => {
                self.chain_items(&items)
            }
            ("first" | "until_exit", []) => self.chain_first(&items, name == "first"),
            ("total", [consumer]) => self.chain_total(items, consumer),
            ("fold", [first, step]) => self.chain_fold(&items, first, step),
            ("reduce", [step]) => self.chain_reduce(&items, step),
            _ => self.chain_extreme(&items, name, arguments),
        }
    }

    fn state(&mut self) -> &mut State {
        self.chain
            .as_mut()
            .expect("only a chain calls its builtins")
    }

    /// Whether the code in hand makes the source of a chain.
    pub(super) fn is_in_chain_source(&self) -> bool {
        self.chain.is_some() && self.loop_depth == 0
    }

    /// For the directive, once `nest` has its loop.
    pub(super) fn finish_chain(&mut self, reduced: &mut Reduced, nest: &Block) -> Flow<()> {
        if self.chain.is_none() {
            return Ok(());
        }
        let writes = self.writes(nest);
        let state = self.state();
        (state.chain.writes, state.chain.prints) = (writes, prints(nest));
        if let Some((own, for_teams)) = state.merges.pop().zip(state.merges.pop()) {
            reduced.merges.push(own);
            reduced.team_merges.push(for_teams);
        }
        let ends_early = |one: &Statement| matches!(one, Statement::For(range) if range.sharing.is_some() && structure::breaks_out(range));
        if any(nest, ends_early) {
            return self.unsupported(
                "threads can't tell where an adaptor such as `take_while` ends their items: find that place with `position`, and `take` as many",
            );
        }
        Ok(())
    }

    fn added(&self, which: Added) -> Object {
        let state = self.chain.as_ref().expect("only a chain has them");
        self.region_captures[state.first_added + which as usize].clone()
    }

    /// The runtime has made room for it, so there is no check.
    fn added_element(&mut self, which: Added, index: Value) -> Flow<Object> {
        let slice = self.slice(&self.added(which))?;
        self.element(&slice, index)
    }

    fn first_added(&mut self, which: Added) -> Flow<Object> {
        let first = self.usize(0);
        self.added_element(which, first)
    }

    fn window(&mut self, field: usize) -> Flow<Value> {
        let field = self.usize(field);
        let place = self.added_element(Added::Window, field)?;
        self.scalar(&place)
    }

    fn output_type(&mut self) -> Flow<DataType> {
        match &self.slice(&self.added(Added::Output))?.backing {
            Backing::Memory { element, .. } => Ok(element.clone()),
            _ => unreachable!("the output is a buffer"),
        }
    }

    /// The items whose positions the host counts too.
    fn chain_source(&mut self, source: &Object, has_window: bool) -> Flow<Object> {
        let Iter::Indexed(mut items) = self.iterator(source)? else {
            return self.unsupported(
                "a device can't count these items: put `skip` and `step_by` before `cloned`",
            );
        };
        if has_window {
            let (all, first, end) = (
                self.counted_from_zero(&items),
                self.window(0)?,
                self.window(1)?,
            );
            items = Indexed {
                start: first,
                end: self.ir.binary(BinaryOp::Min, all.end, end),
                ..all
            };
            let count = self.formula_of_count([items.start, items.end])?;
            let state = self.state();
            (state.first, state.chain.has_window, state.chain.count) = (Some(first), true, count);
        }
        Ok(Object::Iterator(Iter::Indexed(items)))
    }

    fn formula_of_count(&mut self, [start, end]: [Value; 2]) -> Flow<Option<Formula>> {
        let (_, count) = self.block(|this| Ok(this.distance(start, end)))?;
        Ok(count.and_then(|count| Formula::of(&self.ir.kernel, count)))
    }

    /// How many iterations of a loop have come before this one.
    fn offset(&mut self, [index, start, _]: [Value; 3]) -> Value {
        let is_zero = |own: crate::ir::Constant| own.bits() == 0;
        let steps = match self.ir.kernel.as_constant(start).is_some_and(is_zero) {
            true => index,
            false => self.ir.binary(BinaryOp::Sub, index, start),
        };
        let steps = self.ir.cast(steps, self.ir.scalar_of(steps).unsigned());
        self.ir.cast(steps, USIZE)
    }

    /// The source's position, in the shared loop.
    fn position(&mut self, shared: [Value; 3]) -> Value {
        match self.state().first {
            Some(_) => shared[0],
            None => self.offset(shared),
        }
    }

    /// What goes to the host for an item.
    fn returned(&mut self, item: &Object, shared: [Value; 3]) -> Object {
        match self.state().request.is_for_positions() {
            true => Object::Value(self.position(shared)),
            false => item.clone(),
        }
    }

    /// Ends the region with these operands. As with a panic, the earliest iteration wins.
    fn exit(&mut self, operands: &[Value]) -> Flow<()> {
        let never = self.ir.boolean(false);
        self.check_with(never, || Message::Exit, operands)
    }

    fn exit_with(&mut self, value: &Object) -> Flow<()> {
        let (ty, mut operands) = (self.output_type()?, Vec::new());
        if ty.scalar_count() > MAX_OPERANDS {
            return self.unsupported(format!(
                "a search can give an item of at most {MAX_OPERANDS} numbers: use `position`"
            ));
        }
        self.flatten_operand(value, &ty, &mut operands)?;
        self.exit(&operands)
    }

    fn chain_first(&mut self, items: &Iter, is_search: bool) -> Flow<Output> {
        let (nest, _) = self.block(|this| {
            this.drive(items, false, &mut |this, item| {
                if this.for_host || !is_search {
                    return Ok(());
                }
                let shared = this.driven.first().copied();
                let found = shared.map_or(item.clone(), |own| this.returned(&item, own));
                this.exit_with(&found)
            })
        })?;
        match is_search {
            true => self.require_only_reads(&nest)?,
            false => self.require_no_effects(&nest)?,
        }
        self.splice(nest);
        Ok(Output::Exit)
    }

    /// Whether the shared loop's body is straight code, which a row's threads can always share.
    fn is_light(&mut self, nest: &mut Block) -> bool {
        root(nest).is_some_and(|range| !any(&range.body, is_loop) && !self.has_effect(&range.body))
    }

    /// `prepare` makes what the consumer's code needs of each item.
    fn drain(
        &mut self,
        items: &Iter,
        prepare: &dyn Fn(&mut Self, Object) -> Flow<Object>,
    ) -> Flow<Drained> {
        let (mut outlets, depth) = (Vec::new(), self.loop_depth);
        let (nest, _) = self.block(|this| {
            this.drive(items, false, &mut |this, item| {
                let (item, label) = (prepare(this, item)?, this.ir.label());
                let body = Block::new();
                this.ir.push(Statement::Scope { label, body });
                outlets.push(Outlet {
                    label,
                    item,
                    loops: this.driven.clone(),
                    is_counted: this.loop_depth - depth == this.driven.len(),
                });
                Ok(())
            })
        })?;
        Ok(Drained { nest, outlets })
    }

    /// Writes the consumer's code for one outlet.
    fn consume_at(
        &mut self,
        (nest, outlet): (&mut Block, &Outlet),
        code: impl FnOnce(&mut Self) -> Flow<()>,
    ) -> Flow<()> {
        self.loop_depth += outlet.loops.len();
        let code = self.block(code);
        self.loop_depth -= outlet.loops.len();
        fill(nest, outlet.label, code?.0);
        Ok(())
    }

    /// The loop as the analysis will see it.
    fn finished(&self, range: &For) -> For {
        let mut range = range.clone();
        place_declarations(&mut range.body, &mut self.late_declarations.clone());
        range
    }
}
