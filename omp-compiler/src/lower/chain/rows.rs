//! Items that are `Vec`s. The one that a position gives is made in its room of the output, so it can
//! be longer than a thread's own memory.

use super::{Added, Outlet};
use crate::Message;
use crate::ir::chain::{Output, Request};
use crate::ir::{BinaryOp, Block, CompareOp, Scalar, Value};
use crate::lower::foresight::Key;
use crate::lower::memory::Address;
use crate::lower::object::Object;
use crate::lower::sequence::{Backing, Slice};
use crate::lower::{Flow, Lowerer};

#[derive(Clone)]
pub struct Room {
    pub address: Address,
    /// How many elements it holds.
    pub size: Value,
}

impl Lowerer {
    /// Comes first in each iteration of the shared loop, where all of that iteration's code sees it.
    pub(in crate::lower) fn start_position(&mut self, shared: [Value; 3]) -> Flow<()> {
        if self.for_host
            || self
                .chain
                .as_ref()
                .is_none_or(|own| own.request != Request::Rows)
        {
            return Ok(());
        }
        let (offset, size) = (self.offset(shared), self.window(2)?);
        let first = self.ir.binary(BinaryOp::Mul, offset, size);
        let Object::Stored(address, _) = self.added_element(Added::Output, first)? else {
            unreachable!("the output is a buffer")
        };
        self.state().row = Some(Room { address, size });
        Ok(())
    }

    /// The position's room, if an earlier attempt has found that this `Vec` becomes its item.
    pub(in crate::lower) fn room_of(&self, vector: Key) -> Option<Room> {
        let is_row = self.foresight.row == Some(vector) && self.recursion.is_none();
        self.chain.as_ref()?.row.clone().filter(|_| is_row)
    }

    /// Exits unless the row fits. The runtime then makes more room.
    pub(in crate::lower) fn require_room(&mut self, length: Value, size: Value) -> Flow<()> {
        let fits = self.ir.compare(CompareOp::Le, length, size);
        self.check_with(fits, || Message::Exit, &[length])
    }

    pub(super) fn store_rows(&mut self, nest: &mut Block, outlets: &[Outlet]) -> Flow<Output> {
        let (Some(room), [outlet]) = (self.state().row.take(), outlets) else {
            return self.unsupported(ONE_ROW);
        };
        if !outlet.is_counted || outlet.loops.len() > 1 {
            return self.unsupported(ONE_ROW);
        }
        self.consume_at((nest, outlet), |this| {
            let row = this.slice(&outlet.item)?;
            match &outlet.item {
                Object::Vector(own) if own.address == room.address => {}
                other => {
                    if let (Object::Vector(own), None) = (other, this.foresight.row) {
                        this.foresight.row = Some(own.key);
                        this.try_again("it takes too long to find its rows");
                    }
                    this.copy_row(&row, &room)?;
                }
            }
            let count = this.ir.binary_with(BinaryOp::Add, row.length, 1);
            let count = Object::Value(this.ir.cast(count, Scalar::U32));
            let offset = this.offset(outlet.loops[0]);
            let place = this.added_element(Added::Counts, offset)?;
            this.assign(&place, &count)
        })?;
        self.keep_to_rooms(nest)?;
        Ok(Output::Rows)
    }

    fn copy_row(&mut self, row: &Slice, room: &Room) -> Flow<()> {
        self.require_room(row.length, room.size)?;
        let backing = Backing::Memory {
            address: room.address.clone(),
            element: self.output_type()?,
        };
        let length = row.length;
        self.copy_elements(&Object::Slice(Slice { backing, length }.into()), row)
    }
}

const ONE_ROW: &str = "a device gives back at most one `Vec` for each item of the source: have the `flat_map` give their elements";
