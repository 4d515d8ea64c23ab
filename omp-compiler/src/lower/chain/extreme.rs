//! `min`, `max` and their kin, with the serial choice among equal items.
//!
//! An integer by itself is a reduction. A number as the key of a light loop is the search that one
//! would write by hand. Any other threads keep their best items apart, with their positions.

use std::cell::Cell;

use super::{Added, Drained, Outlet, numbers, root};
use crate::Merge;
use crate::ir::chain::{Found, Output, SCRATCH_BYTES};
use crate::ir::team::Merged;
use crate::ir::{
    BinaryOp, Block, CompareOp, Constant, Reduction, Scalar, Space, UnaryOp, Value, Variable,
};
use crate::lower::iterator::Iter;
use crate::lower::memory::Address;
use crate::lower::object::Object;
use crate::lower::{Flow, Lowerer, USIZE};
use crate::source::data_type::DataType;
use omp_syntax::Comparison;

/// A row's threads exchange at most this many numbers of an item.
const MOST_COMPANIONS: usize = 8;

#[derive(Clone, Copy)]
enum Order<'a> {
    /// `Ord`, of any type.
    Total,
    /// `cmp`, which a type of the user's may have as its own method.
    Cmp,
    PartialCmp,
    TotalCmp,
    /// A closure that is promised to be a total order.
    Closure(&'a Object),
}

#[derive(Clone, Copy)]
struct Search<'a> {
    order: Order<'a>,
    /// Whether the last of the greatest wins, as opposed to the first of the least.
    is_max: bool,
    /// Whether the keys compare the other way round.
    is_reversed: bool,
}

/// What a consumer has of an item.
struct Candidate<'a> {
    outlet: &'a Outlet,
    /// With values in place of references.
    key: Object,
    item: Object,
}

fn has_own_type(value: &Object) -> bool {
    value.is_own_type() || (value.parts()).is_some_and(|all| all.into_iter().any(has_own_type))
}

impl Lowerer {
    pub(super) fn chain_extreme(
        &mut self,
        items: &Iter,
        name: &str,
        arguments: &[Object],
    ) -> Flow<Output> {
        let [is_max, is_reversed] = [0, 1].map(|at| match arguments[at] {
            Object::Value(flag) => {
                (self.ir.kernel.as_constant(flag)).is_some_and(Constant::as_bool)
            }
            _ => unreachable!("the macro passes literals"),
        });
        let order = match name {
            "by_key" => Order::Total,
            "by_cmp" => Order::Cmp,
            "by_partial_cmp" => Order::PartialCmp,
            "by_total_cmp" => Order::TotalCmp,
            "by_any_order" => Order::Closure(&arguments[3]),
            _ => return Ok(Output::Declined),
        };
        let search = Search {
            order,
            is_max,
            is_reversed,
        };
        let compares_with_effect = Cell::new(false);
        let Drained { mut nest, outlets } = self.drain(items, &|this, item| {
            let operand = item.clone().borrowed(false);
            // The serial code calls a comparison for other pairs of items than threads do.
            let has_effect = match order {
                Order::Total => false,
                Order::Closure(compare) => {
                    this.call_has_effect(compare, vec![operand.clone(); 2])?
                }
                _ => this.call_has_effect(&arguments[2], vec![operand.clone()])?,
            };
            compares_with_effect.set(has_effect);
            let key = this.call(&arguments[2], vec![operand])?;
            let key = this.key_of(&key, order)?;
            Ok(Object::tuple([item].into_iter().chain(key)))
        })?;
        // A NaN would take a second run.
        let may_run_twice = matches!(order, Order::PartialCmp) && !self.for_host;
        if compares_with_effect.get() || may_run_twice && self.has_effect(&nest) {
            return Ok(Output::Declined);
        }
        let [outlet] = &outlets[..] else {
            return Ok(Output::Declined);
        };
        let Some(&[item, key]) = outlet.item.parts().as_deref() else {
            return Ok(Output::Declined);
        };
        if !outlet.is_counted || self.infer_reductions(&mut nest).is_none() {
            return Ok(Output::Declined);
        }
        // The host's tasks each run the consumer itself.
        if self.for_host {
            self.splice(nest);
            return Ok(Output::Item);
        }
        let (key, item) = (key.clone(), item.clone());
        let candidate = Candidate { outlet, key, item };
        let is_small = |own: &Value| {
            let scalar = self.ir.scalar_of(*own);
            scalar.bytes() <= 8 && !scalar.is_half()
        };
        let by_position = self
            .chain
            .as_ref()
            .is_some_and(|own| own.request.is_for_positions());
        let has_few_companions = by_position
            || numbers(&candidate.item)
                .is_some_and(|all| all.len() <= MOST_COMPANIONS && all.iter().all(is_small));
        match (&candidate.key, &candidate.item, order) {
            (_, _, Order::Closure(_)) => self.merged_search(nest, &candidate, search),
            (&Object::Value(key), &Object::Value(item), _)
                if key == item && self.ir.scalar_of(key).is_integer() && !by_position =>
            {
                self.reduced_search(nest, &candidate, key, search)
            }
            (&Object::Value(key), ..)
                if is_small(&key)
                    && self.ir.scalar_of(key) != Scalar::Bool
                    && has_few_companions
                    && self.is_light(&mut nest) =>
            {
                self.plain_search(nest, &candidate, key, search)
            }
            _ => self.merged_search(nest, &candidate, search),
        }
    }

    /// What can be kept and compared of a key, if `order` is sure to be the one that the user wrote.
    fn key_of(&mut self, key: &Object, order: Order) -> Flow<Option<Object>> {
        let key = self.without_references(key)?;
        let key = key.filter(|own| self.storable_type(own).is_some());
        Ok(match (order, key) {
            (Order::Total | Order::Closure(_), key) => key,
            (Order::Cmp | Order::PartialCmp, key) => {
                key.filter(|own| !has_own_type(own) && numbers(own).is_some())
            }
            (Order::TotalCmp, Some(Object::Value(float)))
                if self.ir.scalar_of(float).is_float() =>
            {
                // Negative numbers count down from the sign, and the others up.
                let scalar = self.ir.scalar_of(float).unsigned();
                let (bits, sign) = (
                    self.ir.bitcast(float, scalar),
                    1_i128 << (scalar.bits() - 1),
                );
                let is_negative = self.ir.compare_with(CompareOp::Ge, bits, sign);
                let below = self.ir.unary(UnaryOp::Not, bits);
                let above = self.ir.binary_with(BinaryOp::Or, bits, sign);
                Some(Object::Value(self.ir.select(is_negative, below, above)))
            }
            (Order::TotalCmp, _) => None,
        })
    }

    fn without_references(&mut self, value: &Object) -> Flow<Option<Object>> {
        let place = self.peel(value)?;
        let value = self.read(&place)?;
        let Some(parts) = value.parts() else {
            return Ok(Some(value));
        };
        let mut each = Vec::new();
        for part in parts {
            let Some(part) = self.without_references(part)? else {
                return Ok(None);
            };
            each.push(part);
        }
        Ok(Some(value.with_parts(each)))
    }

    /// The value at `place`, with references again where `shape` has them.
    fn with_references(&mut self, shape: &Object, place: &Object) -> Flow<Object> {
        match shape {
            Object::Reference { mutable, target } => {
                Ok(self.with_references(target, place)?.borrowed(*mutable))
            }
            Object::Record(record) if record.ty.is_none() => {
                let mut parts = Vec::new();
                for (name, part) in &record.fields {
                    let place = self.field(place, name)?;
                    parts.push(self.with_references(part, &place)?);
                }
                Ok(shape.with_parts(parts))
            }
            _ => self.read(place),
        }
    }

    fn flag(&mut self) -> Variable {
        let no = self.ir.boolean(false);
        self.ir.variable(no)
    }

    /// Raises the flag if the key holds a NaN.
    fn note_nan(&mut self, flag: Variable, key: &Object) -> Flow<()> {
        for number in numbers(key).unwrap_or_default() {
            if self.ir.scalar_of(number).is_float() {
                let number = Object::Value(number);
                let is_nan = self.compare(Comparison::Ne, &number, &number)?;
                self.raise_flag(flag, is_nan);
            }
        }
        Ok(())
    }

    /// A [`Found`].
    fn found(&mut self, is_found: Value, is_in_doubt: Value) -> Value {
        let (found, doubt) = (
            self.ir.cast(is_found, USIZE),
            self.usize(Found::Doubt as usize),
        );
        self.ir.select(is_in_doubt, doubt, found)
    }

    fn reduced_search(
        &mut self,
        mut nest: Block,
        candidate: &Candidate,
        key: Value,
        search: Search,
    ) -> Flow<Output> {
        let op = match search.is_max != search.is_reversed {
            true => BinaryOp::Max,
            false => BinaryOp::Min,
        };
        let worst = self
            .ir
            .constant(Constant::identity(op, self.ir.scalar_of(key)));
        let (best, is_found) = (self.ir.variable(worst), self.flag());
        self.consume_at((&mut nest, candidate.outlet), |this| {
            let old = this.ir.get(best);
            let new = this.ir.binary(op, old, key);
            this.ir.set(best, new);
            this.set_flag(is_found);
            Ok(())
        })?;
        add_reductions(&mut nest, &[(best, op), (is_found, BinaryOp::Or)]);
        self.splice(nest);
        let (is_found, best) = (self.ir.get(is_found), self.ir.get(best));
        let found = self.ir.cast(is_found, USIZE);
        self.give_item(found, &Object::Value(best))
    }

    fn plain_search(
        &mut self,
        mut nest: Block,
        candidate: &Candidate,
        key: Value,
        search: Search,
    ) -> Flow<Output> {
        let scalar = self.ir.scalar_of(key);
        let (beats, wants_greater) = match (search.is_max, search.is_reversed) {
            (true, false) => (CompareOp::Ge, true),
            (true, true) => (CompareOp::Le, false),
            (false, false) => (CompareOp::Lt, false),
            (false, true) => (CompareOp::Gt, true),
        };
        let worst = self.ir.constant(match (scalar.is_float(), wants_greater) {
            (true, true) => Constant::from_float(scalar, f64::NEG_INFINITY),
            (true, false) => Constant::from_float(scalar, f64::INFINITY),
            (false, true) => Constant::min(scalar),
            (false, false) => Constant::max(scalar),
        });
        let (anchor, best) = (self.anchor(), self.ir.variable(worst));
        let (is_chosen, is_seen, has_nan) = (self.flag(), self.flag(), self.flag());
        let mut chosen = Object::unit();
        self.consume_at((&mut nest, candidate.outlet), |this| {
            let item = this.returned(&candidate.item, candidate.outlet.loops[0]);
            chosen = this.variables_like(&item, anchor)?;
            this.note_nan(has_nan, &candidate.key)?;
            // The least of the keys that all equal the first `best` is never chosen.
            if !search.is_max {
                this.set_flag(is_seen);
            }
            let old = this.ir.get(best);
            let wins = this.ir.compare(beats, key, old);
            this.when(wins, |this| {
                let yes = this.ir.boolean(true);
                this.ir.set(best, key);
                this.ir.set(is_chosen, yes);
                this.assign(&chosen, &item)
            })
        })?;
        self.splice(nest);
        let [is_chosen, is_seen, has_nan] =
            [is_chosen, is_seen, has_nan].map(|own| self.ir.get(own));
        let is_unchosen = self.ir.unary(UnaryOp::Not, is_chosen);
        let is_missed = self.ir.binary(BinaryOp::And, is_seen, is_unchosen);
        let is_in_doubt = self.ir.binary(BinaryOp::Or, is_missed, has_nan);
        let (found, chosen) = (self.found(is_chosen, is_in_doubt), self.read(&chosen)?);
        self.give_item(found, &chosen)
    }

    fn merged_search(
        &mut self,
        mut nest: Block,
        candidate: &Candidate,
        search: Search,
    ) -> Flow<Output> {
        let (memory, has_nan) = (
            self.memories_of(&self.added(Added::Scratch))?[0],
            self.flag(),
        );
        let (outlet, mut kept) = (candidate.outlet, None);
        self.consume_at((&mut nest, outlet), |this| {
            let ordinals = outlet
                .loops
                .iter()
                .map(|own| Object::Value(this.offset(*own)));
            let ordinals = Object::tuple(Vec::from_iter(ordinals));
            let own = Object::tuple([
                Object::Value(this.ir.boolean(true)),
                candidate.key.clone(),
                ordinals,
                this.returned(&candidate.item, outlet.loops[0]),
            ]);
            let ty = this.storable_type(&own);
            let Some(ty) = ty.filter(|own| own.layout().size <= SCRATCH_BYTES) else {
                return Ok(());
            };
            if matches!(search.order, Order::PartialCmp) {
                this.note_nan(has_nan, &candidate.key)?;
            }
            let best = Object::Stored(Address::start_of(memory), ty.clone());
            kept = Some(ty);
            let wins = this.wins([&best, &own], candidate, search)?;
            this.when(wins, |this| this.assign(&best, &own))
        })?;
        let Some(ty) = kept else {
            return Ok(Output::Declined);
        };
        // A kernel can hold a piece of code only once, so real teams get their own.
        for _ in 0..2 {
            let merged = self.merge_of_best(memory, &ty, candidate, search)?;
            self.state().merges.push(merged);
        }
        if matches!(search.order, Order::PartialCmp) {
            add_reductions(&mut nest, &[(has_nan, BinaryOp::Or)]);
        }
        let sharing = root(&mut nest).and_then(|range| range.sharing.as_mut());
        sharing
            .into_iter()
            .for_each(|own| own.independent.push(memory));
        self.splice(nest);
        let best = Object::Stored(Address::start_of(memory), ty);
        let (is_found, item) = (self.field(&best, "0")?, self.field(&best, "3")?);
        let (is_found, has_nan) = (self.scalar(&is_found)?, self.ir.get(has_nan));
        let (found, item) = (self.found(is_found, has_nan), self.read(&item)?);
        self.give_item(found, &item)
    }

    /// Whether the second of two kept items is the serial loop's choice between them.
    fn wins(&mut self, both: [&Object; 2], candidate: &Candidate, search: Search) -> Flow<Value> {
        let mut fields = |name| Ok([self.field(both[0], name)?, self.field(both[1], name)?]);
        let (flags, keys, ordinals) = (fields("0")?, fields("1")?, fields("2")?);
        let (has_first, has_second) = (self.scalar(&flags[0])?, self.scalar(&flags[1])?);
        let compare = |this: &mut Self| {
            let [mut less, equal, mut greater] = this.order_of(&keys, candidate, search.order)?;
            if search.is_reversed {
                (less, greater) = (greater, less);
            }
            let [earlier, _, later] = this.order_of(&ordinals, candidate, Order::Total)?;
            let (by_key, by_ordinal) = if search.is_max {
                (less, earlier)
            } else {
                (greater, later)
            };
            let tied = this.ir.binary(BinaryOp::And, equal, by_ordinal);
            Ok(Object::Value(this.ir.binary(BinaryOp::Or, by_key, tied)))
        };
        let has_both = self.ir.binary(BinaryOp::And, has_first, has_second);
        let wins = self.branch(has_both, compare, |_| Ok(Object::Value(has_second)))?;
        self.scalar(&wins)
    }

    /// Whether the first is less, equal or greater.
    fn order_of(
        &mut self,
        [first, second]: &[Object; 2],
        candidate: &Candidate,
        order: Order,
    ) -> Flow<[Value; 3]> {
        if let Order::Closure(compare) = order {
            let mut operand = |own| Ok(self.with_references(&candidate.item, own)?.borrowed(false));
            let operands = vec![operand(first)?, operand(second)?];
            let verdict = self.call(compare, operands)?;
            let Object::Enum(verdict) = &verdict else {
                return self.unexpected("an `Ordering`", &verdict);
            };
            let mut is = |name| self.is_variant(verdict, verdict.position(name).unwrap_or(0));
            return Ok([is("Less")?, is("Equal")?, is("Greater")?]);
        }
        let verdict = self.order(!matches!(order, Order::PartialCmp), first, second)?;
        let all = numbers(&verdict).and_then(|all| all.try_into().ok());
        Ok(all.expect("an order is three truth values"))
    }

    fn merge_of_best(
        &mut self,
        memory: crate::ir::Memory,
        ty: &DataType,
        candidate: &Candidate,
        search: Search,
    ) -> Flow<Merged> {
        let element_bytes = ty.layout().size;
        let bytes = element_bytes as u32;
        let [early, late] =
            ["early", "late"].map(|own| self.new_memory(own, Space::Private { bytes }, ty));
        let [first, second] =
            [early, late].map(|own| Object::Stored(Address::start_of(own), ty.clone()));
        let combine = self.fragment(&first, |this| {
            let wins = this.wins([&first, &second], candidate, search)?;
            this.branch(wins, |this| this.read(&second), |this| this.read(&first))
        })?;
        let scalars = ty.scalars().into_iter();
        Ok(Merged {
            merge: Merge {
                memory,
                first_byte: self.ir.number(Scalar::U64, 0),
                count: self.ir.number(Scalar::U64, 1),
                element_bytes,
                scalars: scalars
                    .map(|(offset, own)| (offset, own.in_memory()))
                    .collect(),
                integer_op: None,
                early,
                late,
                identity: None,
                combine,
            },
            is_whole: true,
            site: self.barrier_site(),
        })
    }
}

fn add_reductions(nest: &mut Block, reductions: &[(Variable, BinaryOp)]) {
    if let Some(sharing) = root(nest).and_then(|range| range.sharing.as_mut()) {
        let each = reductions
            .iter()
            .map(|&(variable, op)| Reduction { variable, op });
        sharing.reductions.extend(each);
    }
}
