//! Stores every item of a chain, for the host to collect.

use super::{Added, Drained, Outlet, root};
use crate::Message;
use crate::ir::chain::{Output, Request};
use crate::ir::formula::Formula;
use crate::ir::structure::jumps_out;
use crate::ir::{BinaryOp, Block, CompareOp, Label, Scalar, Statement, Value};
use crate::lower::iterator::Iter;
use crate::lower::object::Object;
use crate::lower::{Flow, Lowerer, USIZE};
use crate::source::data_type::DataType;

/// Whether every iteration of the loops round the scope with this label reaches it.
fn always_reaches(block: &[Statement], label: Label) -> bool {
    block.iter().any(|statement| match statement {
        Statement::Scope { label: own, .. } => *own == label,
        Statement::For(range) => {
            !jumps_out(&range.body, None) && always_reaches(&range.body, label)
        }
        _ => false,
    })
}

impl Lowerer {
    pub(super) fn chain_items(&mut self, items: &Iter) -> Flow<Output> {
        let request = self.state().request;
        let Drained { mut nest, outlets } = self.drain(items, &|this, item| match request {
            _ if this.for_host => Ok(item),
            Request::ItemsUntilFailure | Request::Successes => this.unless_failed(item),
            _ => Ok(item),
        })?;
        if self.state().chain.has_window {
            self.require_no_effects(&nest)?;
        } else if matches!(request, Request::ItemsUntilFailure | Request::Successes) {
            self.require_only_reads(&nest)?;
        }
        // The host's tasks keep their own items.
        if self.for_host {
            self.splice(nest);
            return Ok(Output::Packed);
        }
        let shared = outlets.first().and_then(|own| own.loops.first().copied());
        let is_inside = |own: &Outlet| shared.is_some() && own.loops.first() == shared.as_ref();
        if !outlets.iter().all(is_inside) {
            return self.unsupported(
                "a device can't number these items: collect them before the closure with the directive",
            );
        }
        let Some(shared @ [_, start, end]) = shared else {
            let none = self.usize(0);
            self.state().chain.count = self.formula_of_count([none; 2])?;
            self.splice(nest);
            return Ok(Output::Dense(Vec::new()));
        };
        let is_single = matches!(&outlets[..], [only] if only.is_counted && only.loops.len() == 1);
        let output = match &outlets[..] {
            _ if request == Request::Rows => self.store_rows(&mut nest, &outlets)?,
            [only] if let Some(widths) = self.widths(&nest, only)? => {
                self.consume_at((&mut nest, only), |this| this.store_densely(only))?;
                Output::Dense(widths)
            }
            [only] if self.is_light(&mut nest) => {
                self.pack(&mut nest, only)?;
                Output::Packed
            }
            _ => {
                self.count_items(&mut nest, &outlets, shared)?;
                Output::Counted {
                    may_overflow: !is_single,
                }
            }
        };
        let count = self.formula_of_count([start, end])?;
        if count.is_none() {
            self.ask_for_room(&mut nest, [start, end])?;
        }
        self.state().chain.count = count;
        self.splice(nest);
        Ok(output)
    }

    /// Exits at a `None` or an `Err`. Gives what is to be stored of any other item.
    fn unless_failed(&mut self, item: Object) -> Flow<Object> {
        let is_whole = self.state().request == Request::ItemsUntilFailure;
        let (succeeded, value) = self.success(&item)?;
        let fail = |this: &mut Self| {
            match this.driven.first().copied() {
                Some(shared) if !is_whole => {
                    let position = this.position(shared);
                    this.exit(&[position])?;
                }
                _ => this.exit_with(&item)?,
            }
            Ok(Object::unit())
        };
        self.branch(succeeded, |_| Ok(Object::unit()), fail)?;
        Ok(if is_whole { item } else { value })
    }

    /// A `String` for an error. The host goes on from the first position that wants one.
    pub(super) fn host_text(&mut self) -> Flow<Object> {
        let request = self.chain.as_ref().map(|own| own.request);
        match (request, self.driven.first().copied()) {
            (Some(Request::ItemsUntilFailure), _) if self.for_host => {}
            (Some(Request::Successes), Some(shared)) => {
                let position = self.position(shared);
                self.exit(&[position])?;
            }
            _ => return self.unsupported(
                "a device can make no `String`, but for the error that ends a `try_for_each` or a `collect` into a `Result`: use a `&str` or an enum",
            ),
        }
        self.zero(&DataType::Vector(DataType::Scalar(Scalar::U8).into()))
    }

    /// For a length that is in memory: exits with it before the loop, unless the runtime has made room.
    fn ask_for_room(&mut self, nest: &mut Block, [start, end]: [Value; 2]) -> Flow<()> {
        let (code, _) = self.block(|this| {
            let (count, room) = (this.distance(start, end), this.window(2)?);
            let has_room = this.ir.compare_with(CompareOp::Ne, room, 0);
            this.check_with(has_room, || Message::Exit, &[count])
        })?;
        let has_loop = |one: &Statement| {
            crate::ir::structure::any(
                std::slice::from_ref(one),
                |own| matches!(own, Statement::For(range) if range.sharing.is_some()),
            )
        };
        let at = nest.iter().position(has_loop).unwrap_or(0);
        nest.splice(at..at, code);
        Ok(())
    }

    /// The lengths of the inner loops, if each position gives the same number of items.
    fn widths(&mut self, nest: &Block, outlet: &Outlet) -> Flow<Option<Vec<Formula>>> {
        if !always_reaches(nest, outlet.label) {
            return Ok(None);
        }
        let inner = outlet.loops[1..].iter();
        inner
            .map(|&[_, start, end]| self.formula_of_count([start, end]))
            .collect()
    }

    fn store_item(&mut self, outlet: &Outlet, slot: Value) -> Flow<()> {
        let (place, item) = (
            self.added_element(Added::Output, slot)?,
            self.returned(&outlet.item, outlet.loops[0]),
        );
        self.assign(&place, &item)
    }

    fn store_densely(&mut self, outlet: &Outlet) -> Flow<()> {
        let mut slot = self.offset(outlet.loops[0]);
        for inner @ &[_, start, end] in &outlet.loops[1..] {
            let (width, offset) = (self.distance(start, end), self.offset(*inner));
            slot = self.ir.binary(BinaryOp::Mul, slot, width);
            slot = self.ir.binary(BinaryOp::Add, slot, offset);
        }
        self.store_item(outlet, slot)
    }

    /// A compaction, as one would write it by hand.
    fn pack(&mut self, nest: &mut Block, outlet: &Outlet) -> Flow<()> {
        let none = self.usize(0);
        let counter = self.ir.variable(none);
        self.consume_at((nest, outlet), |this| {
            let kept = this.increment(counter);
            this.store_item(outlet, kept)
        })?;
        let (mut last, _) = self.block(|this| {
            let (place, kept) = (this.first_added(Added::Header)?, this.ir.get(counter));
            this.assign(&place, &Object::Value(kept))
        })?;
        nest.append(&mut last);
        Ok(())
    }

    /// No iteration waits for another's count, so any body stays parallel.
    fn count_items(
        &mut self,
        nest: &mut Block,
        outlets: &[Outlet],
        shared: [Value; 3],
    ) -> Flow<()> {
        let counter = self.ir.kernel.variables.push(USIZE.into());
        for outlet in outlets {
            self.consume_at((nest, outlet), |this| {
                let (offset, room, given) =
                    (this.offset(shared), this.window(2)?, this.ir.get(counter));
                let fits = this.ir.compare(CompareOp::Lt, given, room);
                this.when(fits, |this| {
                    let first = this.ir.binary(BinaryOp::Mul, offset, room);
                    let slot = this.ir.binary(BinaryOp::Add, first, given);
                    this.store_item(outlet, slot)
                })?;
                let more = this.ir.binary_with(BinaryOp::Add, given, 1);
                this.ir.set(counter, more);
                let count = this.ir.binary_with(BinaryOp::Min, more, u32::MAX);
                let count = Object::Value(this.ir.cast(count, Scalar::U32));
                let place = this.added_element(Added::Counts, offset)?;
                this.assign(&place, &count)
            })?;
        }
        let own = crate::ir::walk::first_loop(nest, &|range| range.index == shared[0]);
        let range = own.expect("the outlets are in it");
        range.body.insert(0, Statement::Declare(counter));
        self.keep_to_rooms(nest)
    }

    /// Tells the analysis that each position writes only its own room in the output.
    pub(super) fn keep_to_rooms(&mut self, nest: &mut Block) -> Flow<()> {
        let memories = self.memories_of(&self.added(Added::Output))?;
        if let Some(sharing) = root(nest).and_then(|range| range.sharing.as_mut()) {
            sharing.independent.extend(memories);
        }
        Ok(())
    }
}
