//! The variables of a `reduction` clause.
//!
//! A number that an operator combines stays in a variable. Anything else stays in its buffer, and
//! the region gets a [`Merge`] with which a schedule can give each thread a copy.

use omp_syntax::{Combiner, Expr, Receiver, ReductionOperator};

use super::memory::{Address, Window};
use super::object::Object;
use super::sequence::Backing;
use super::storage::place_declarations;
use super::{Flow, Lowerer, Witness};
use crate::Merge;
use crate::data_type::DataType;
use crate::ir::{BinaryOp, Block, Memory, Reduction, Scalar, Space, Value};

/// What a directive's reductions have set up for its loop.
#[derive(Default)]
pub struct Reduced {
    pub variables: Vec<Reduction>,
    pub merges: Vec<Merge>,
    /// Whether threads can have no copy of one of them.
    pub must_run_in_order: bool,
    /// Each capture that a variable stands for, with what it was, and its place.
    loaded: Vec<(usize, Object, Object)>,
    /// Each memory that is cut to a section, with the window that it had.
    narrowed: Vec<(Memory, Option<Window>)>,
}

fn binary_op(operator: ReductionOperator) -> BinaryOp {
    match operator {
        ReductionOperator::Add => BinaryOp::Add,
        ReductionOperator::Mul => BinaryOp::Mul,
        ReductionOperator::And => BinaryOp::And,
        ReductionOperator::Or => BinaryOp::Or,
        ReductionOperator::Xor => BinaryOp::Xor,
        ReductionOperator::Min => BinaryOp::Min,
        ReductionOperator::Max => BinaryOp::Max,
    }
}

impl Lowerer {
    pub(super) fn begin_reductions(&mut self, clauses: &[omp_syntax::Reduction]) -> Flow<Reduced> {
        let is_root = self.is_top_level_loop && !self.has_directive;
        self.has_directive = true;
        let mut reduced = Reduced::default();
        for clause in clauses {
            let place = self.place(&clause.place)?;
            // Peeling would turn a struct in memory into its fields.
            let place = self.deref(&place).map(|target| {
                if matches!(place, Object::Reference { .. }) {
                    target
                } else {
                    place
                }
            })?;
            let (capture, op) = match (&clause.place, &clause.combiner) {
                (Expr::Capture(capture), Combiner::Operator(operator, _)) => {
                    (Some(*capture as usize), Some(binary_op(*operator)))
                }
                (Expr::Capture(capture), _) => (Some(*capture as usize), None),
                (_, Combiner::Operator(operator, _)) => (None, Some(binary_op(*operator))),
                _ => (None, None),
            };
            match (self.peel(&place)?, capture, op) {
                (Object::Variable(variable), _, Some(op)) => {
                    reduced.variables.push(Reduction { variable, op })
                }
                // The loop accumulates a captured scalar in a variable, and stores it once.
                (stored @ Object::Stored(_, DataType::Scalar(_)), Some(capture), Some(op)) => {
                    let value = self.scalar(&stored)?;
                    let variable = self.ir.variable(value);
                    let original =
                        std::mem::replace(&mut self.captures[capture], Object::Variable(variable));
                    reduced.loaded.push((capture, original, stored));
                    reduced.variables.push(Reduction { variable, op });
                }
                (_, Some(_), _) if is_root => {
                    let merge = self.merge(clause, &place, op, &mut reduced)?;
                    reduced.merges.push(merge);
                }
                _ => reduced.must_run_in_order = true,
            }
        }
        Ok(reduced)
    }

    pub(super) fn end_reductions(&mut self, reduced: Reduced) -> Flow<()> {
        for (memory, window) in reduced.narrowed {
            self.windows.remove(&memory);
            self.windows.extend(window.map(|window| (memory, window)));
        }
        for (capture, original, place) in reduced.loaded {
            let variable = std::mem::replace(&mut self.captures[capture], original);
            let total = self.read(&variable)?;
            self.assign(&place, &total)?;
        }
        Ok(())
    }

    /// Where a capture or a section of one starts, how many items it has, and the size of each.
    fn extent(&mut self, place: &Object) -> Flow<(Address, Value, usize)> {
        match place {
            Object::Stored(address, ty) => Ok((address.clone(), self.usize(1), ty.layout().size)),
            Object::Slice(slice) if let Backing::Memory { address, element } = &slice.backing => {
                Ok((address.clone(), slice.length, element.layout().size))
            }
            _ => self.unexpected("a variable to reduce", place),
        }
    }

    /// The bytes of the capture that are both reduced and on the device.
    fn reduced_window(&mut self, place: &Object) -> Flow<(Memory, Window)> {
        let (address, length, element_bytes) = self.extent(place)?;
        let start = self.index_of(&address, 1);
        let bytes = self
            .ir
            .binary_with(BinaryOp::Mul, length, element_bytes as u64);
        let mut window = Window {
            start,
            end: self.ir.binary(BinaryOp::Add, start, bytes),
            shift: self.ir.number(Scalar::I64, 0),
            element_bytes,
            is_reduced: true,
        };
        let memory = address.memories[0];
        if let Some(mapped) = self.windows.get(&memory) {
            window.start = self.ir.binary(BinaryOp::Max, window.start, mapped.start);
            window.end = self.ir.binary(BinaryOp::Min, window.end, mapped.end);
            window.end = self.ir.binary(BinaryOp::Max, window.end, window.start);
            window.shift = mapped.shift;
        }
        Ok((memory, window))
    }

    fn merge(
        &mut self,
        clause: &omp_syntax::Reduction,
        place: &Object,
        op: Option<BinaryOp>,
        reduced: &mut Reduced,
    ) -> Flow<Merge> {
        let Some(ty) = clause.element.map(|slot| self.witnessed_type(slot)) else {
            return self.unexpected("a number or a `bool` to reduce", place);
        };
        let place = match &clause.section {
            Some(range) => self
                .value(range)
                .and_then(|range| self.index(place, &range))?,
            None => place.clone(),
        };
        let (memory, window) = self.reduced_window(&place)?;
        if clause.section.is_some() {
            reduced
                .narrowed
                .push((memory, self.windows.insert(memory, window)));
        }
        let element_bytes = ty.layout().size.max(1);
        let bytes = self.ir.binary(BinaryOp::Sub, window.end, window.start);
        let count = self
            .ir
            .binary_with(BinaryOp::Div, bytes, element_bytes as u64);
        let [count, start, shift] =
            [count, window.start, window.shift].map(|value| self.ir.cast(value, Scalar::U64));
        let first_byte = self.ir.binary(BinaryOp::Add, start, shift);

        let space = Space::Private {
            bytes: element_bytes as u32,
        };
        let [early, late] = ["early", "late"].map(|name| self.new_memory(name, space, &ty));
        let [total, next] =
            [early, late].map(|memory| Object::Stored(Address::start_of(memory), ty.clone()));
        let identity = match (&clause.identity, op) {
            (Some(identity), _) => Some(self.fragment(&total, |this| this.value(identity))?),
            (_, Some(BinaryOp::Add | BinaryOp::Xor)) => {
                Some(self.fragment(&total, |this| this.zero(&ty))?)
            }
            _ => None,
        };
        let combine =
            self.fragment(&total, |this| this.combine(&clause.combiner, &total, &next))?;
        let scalars = ty.scalars().into_iter();
        Ok(Merge {
            memory,
            first_byte,
            count,
            element_bytes,
            scalars: scalars
                .map(|(offset, scalar)| (offset, scalar.in_memory()))
                .collect(),
            integer_op: op
                .filter(|_| matches!(ty, DataType::Scalar(scalar) if scalar.is_integer())),
            early,
            late,
            identity,
            combine,
        })
    }

    /// Statements, apart from the region's, that assign what `make` gives to `place`.
    fn fragment(
        &mut self,
        place: &Object,
        make: impl FnOnce(&mut Self) -> Flow<Object>,
    ) -> Flow<Block> {
        let (mut block, _) =
            self.block(|this| make(this).and_then(|value| this.assign(place, &value)))?;
        place_declarations(&mut block, &mut self.late_declarations);
        Ok(block)
    }

    fn combine(&mut self, combiner: &Combiner, early: &Object, late: &Object) -> Flow<Object> {
        let (left, right) = (self.read(early)?, self.read(late)?);
        let (operator, overload) = match combiner {
            Combiner::Function(function) => {
                let function = self.place(function)?;
                return self.call(&function, vec![left, right]);
            }
            Combiner::Operator(operator, overload) => (*operator, self.overload(*overload)),
        };
        match &overload {
            Some(update @ Witness::Function(source))
                if self.function(source).body.receiver == Receiver::Mutable =>
            {
                self.call_function(
                    "operator",
                    update,
                    vec![early.clone().borrowed(true), right],
                )?;
                self.read(early)
            }
            Some(plain) => self.call_function("operator", plain, vec![left, right]),
            None => {
                let (left, right) = (self.scalar(&left)?, self.scalar(&right)?);
                self.arithmetic(binary_op(operator), left, right)
                    .map(Object::Value)
            }
        }
    }
}
