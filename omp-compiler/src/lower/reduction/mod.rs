//! The variables of a `reduction` clause.
//!
//! A number that an operator combines stays in a variable. Anything else is put in memory, and gets
//! a [`Merge`] with which a schedule can give each thread a copy.

mod private;
mod verify;

use omp_syntax::{Combiner, Expr, Receiver, ReductionOperator};

use self::private::Private;
use self::verify::{Claim, Subject};
use super::memory::{Address, Window};
use super::object::Object;
use super::sequence::Backing;
use super::storage::place_declarations;
use super::strided::is_view;
use super::team::Level;
use super::{Flow, Lowerer};
use crate::Merge;
use crate::ir::structure::outer_assignments;
use crate::ir::team::Merged;
use crate::ir::{BinaryOp, Block, Memory, Reduction, Scalar, SiteId, Space, Value};
use crate::source::Witness;
use crate::source::data_type::DataType;

/// What a directive's reductions have set up for its loop.
#[derive(Default)]
pub struct Reduced {
    pub variables: Vec<Reduction>,
    /// Whether the directive is the region's first, which every schedule can reduce for.
    pub is_root: bool,
    /// For the teams, if it is.
    pub team_merges: Vec<Merged>,
    pub merges: Vec<Merged>,
    /// Whether threads can have no copy of one of them.
    pub must_run_in_order: bool,
    /// Why threads with copies might not give the serial result.
    pub objection: Option<String>,
    /// The checks that would be such a reason if they might fail.
    pub guarded: Vec<(SiteId, String)>,
    claims: Vec<Claim>,
    privates: Vec<Private>,
    staged: Vec<Staged>,
    /// Each memory that is cut to a section, with the window that it had.
    narrowed: Vec<(Memory, Option<Window>)>,
}

/// A variable for which another place stands during the construct.
struct Staged {
    name: Expr,
    /// What `name` gave before, and the place that this leads to.
    before: Object,
    place: Object,
    stand_in: Object,
}

/// The elements of a variable in memory.
struct Extent {
    memory: Memory,
    first_byte: Value,
    count: Value,
    is_whole: bool,
    /// `first_byte`, were all of the variable on the device.
    origin: Value,
}

impl Reduced {
    fn claim(&mut self, clause: &omp_syntax::Reduction, subject: Subject) {
        self.claims.push(Claim {
            name: clause.name.clone(),
            capture: capture_of(clause),
            subject,
        });
    }
}

fn capture_of(clause: &omp_syntax::Reduction) -> Option<u32> {
    match clause.place {
        Expr::Capture(capture) => Some(capture),
        _ => None,
    }
}

/// Whether `outer` is `element`, or arrays of it.
fn is_made_of(outer: &DataType, element: &DataType) -> bool {
    outer == element || matches!(outer, DataType::Array(inner, _) if is_made_of(inner, element))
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
        let mut reduced = Reduced {
            is_root: self.is_top_level_loop && !self.has_directive,
            ..Reduced::default()
        };
        if !std::mem::replace(&mut self.has_directive, true) {
            self.note_captures();
        }
        for clause in clauses {
            if let Some(capture) = capture_of(clause).filter(|_| reduced.is_root) {
                self.teamwork.clauses.starts_as_value.insert(capture, false);
            }
            match clause.combiner {
                Combiner::Private { is_read_later } => {
                    (reduced.privates).extend(self.begin_private(clause, is_read_later)?)
                }
                _ => self.begin_reduction(clause, &mut reduced)?,
            }
        }
        Ok(reduced)
    }

    fn begin_reduction(
        &mut self,
        clause: &omp_syntax::Reduction,
        reduced: &mut Reduced,
    ) -> Flow<()> {
        let mut place = self.place(&clause.place)?;
        // Peeling would turn a struct in memory into its fields.
        while let Object::Reference { .. } | Object::Pointer(_) | Object::Late(_) = place {
            place = self.deref(&place)?;
        }
        // Only an array that owns its elements gets here, so all of its slice is its own.
        if is_view(&place)
            && let Some(array) = self.strided(&place)?
        {
            place = Object::Slice(array.elements);
        }
        let op = match clause.combiner {
            Combiner::Operator(operator, _) => Some(binary_op(operator)),
            _ => None,
        };
        let ty = clause.element.map(|slot| self.witnessed_type(slot));
        match (&place, op, ty) {
            (&Object::Variable(variable), Some(op), _) => {
                self.reduce_number(clause, Reduction { variable, op }, reduced)?
            }
            // The loop accumulates a number in a variable, and stores it once.
            (Object::Stored(_, DataType::Scalar(_)), Some(op), _) => {
                let value = self.scalar(&place)?;
                let variable = self.ir.variable(value);
                self.reduce_number(clause, Reduction { variable, op }, reduced)?;
                self.stage(&clause.place, place, Object::Variable(variable), reduced)?;
            }
            (Object::Variable(_) | Object::Record(_) | Object::Enum(_), _, Some(ty)) => {
                let (value, anchor) = (self.read(&place)?, self.anchor());
                let stand_in = self.private_memory(&ty, anchor)?;
                self.assign(&stand_in, &value)?;
                self.stage(&clause.place, place, stand_in.clone(), reduced)?;
                self.merge(clause, (&stand_in, &ty), op, reduced)?;
            }
            (_, _, Some(ty)) => self.merge(clause, (&place, &ty), op, reduced)?,
            (_, _, None) => reduced.must_run_in_order = true,
        }
        Ok(())
    }

    fn reduce_number(
        &mut self,
        clause: &omp_syntax::Reduction,
        reduction: Reduction,
        reduced: &mut Reduced,
    ) -> Flow<()> {
        let identity = clause.identity.as_ref().map(|own| self.scalar_value(own));
        reduced.claim(
            clause,
            Subject::Number(reduction.clone(), identity.transpose()?),
        );
        reduced.variables.push(reduction);
        Ok(())
    }

    /// Has `name`, which leads to `place`, lead to `stand_in` until the construct ends.
    fn stage(
        &mut self,
        name: &Expr,
        place: Object,
        stand_in: Object,
        reduced: &mut Reduced,
    ) -> Flow<()> {
        let before = self.place(name)?;
        self.rebind_target(name, stand_in.clone())?;
        reduced.staged.push(Staged {
            name: name.clone(),
            before,
            place,
            stand_in,
        });
        Ok(())
    }

    /// Rebinds what `name` refers to, if it is a reference.
    fn rebind_target(&mut self, name: &Expr, target: Object) -> Flow<()> {
        match self.place(name)? {
            Object::Reference { .. } | Object::Pointer(_) => {
                self.rebind(name, target.borrowed(true))
            }
            _ => self.rebind(name, target),
        }
    }

    fn rebind(&mut self, name: &Expr, object: Object) -> Flow<()> {
        match name {
            Expr::Local(local) => drop(self.frame.locals.insert(*local, object)),
            Expr::Capture(capture) => {
                let position = *capture as usize;
                self.frame.captures[position] = object.clone();
                self.region_captures[position] = object;
            }
            Expr::Deref(reference) => self.rebind_target(reference, object)?,
            Expr::Field { base, name } => {
                let whole = self.place(base).and_then(|whole| self.peel(&whole))?;
                let Object::Record(record) = &whole else {
                    return self.unexpected("a struct", &whole);
                };
                if record.field(name).is_none() {
                    return self.unsupported(format!(
                        "a `reduction` can't name `{name}` by itself: name the whole vector"
                    ));
                }
                let fields = record.fields.iter();
                let parts = fields.map(|(own, part)| if own == name { &object } else { part });
                self.rebind_target(base, whole.with_parts(parts.cloned().collect()))?;
            }
            _ => unreachable!("a `reduction` names a variable or a field path"),
        }
        Ok(())
    }

    /// Refuses a construct that changes a variable behind the back of what stands for it.
    pub(super) fn check_stand_ins(&self, reduced: &Reduced, construct: &Block) -> Flow<()> {
        if reduced.staged.is_empty() {
            return Ok(());
        }
        let assigned = outer_assignments(construct);
        let is_spared =
            |leaf: &Object| !matches!(leaf, Object::Variable(own) if assigned.contains(own));
        match (reduced.staged.iter()).all(|staged| staged.place.all_leaves(&is_spared)) {
            true => Ok(()),
            false => self.unsupported(
                "a closure from outside this construct changes a variable of its `reduction`: make the closure inside",
            ),
        }
    }

    pub(super) fn end_reductions(&mut self, reduced: Reduced) -> Flow<()> {
        for (memory, window) in reduced.narrowed {
            self.windows.remove(&memory);
            self.windows.extend(window.map(|window| (memory, window)));
        }
        for staged in reduced.staged.into_iter().rev() {
            self.rebind(&staged.name, staged.before)?;
            let total = self.read(&staged.stand_in)?;
            self.assign(&staged.place, &total)?;
        }
        Ok(())
    }

    /// Where a variable or a section of one starts, how many items it has, and the size of each.
    fn span(&mut self, place: &Object) -> Option<(Address, Value, DataType)> {
        match place {
            Object::Stored(address, ty) => Some((address.clone(), self.usize(1), ty.clone())),
            Object::Slice(slice) if let Backing::Memory { address, element } = &slice.backing => {
                Some((address.clone(), slice.length, element.clone()))
            }
            _ => None,
        }
    }

    /// The bytes of the variable that are both reduced and on the device.
    fn reduced_window(&mut self, address: &Address, length: Value, element_bytes: usize) -> Window {
        let start = self.index_of(address, 1);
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
        if let Some(mapped) = self.windows.get(&address.memories[0]) {
            window.start = self.ir.binary(BinaryOp::Max, window.start, mapped.start);
            window.end = self.ir.binary(BinaryOp::Min, window.end, mapped.end);
            window.end = self.ir.binary(BinaryOp::Max, window.end, window.start);
            window.shift = mapped.shift;
        }
        window
    }

    /// `None` if the elements are not in one known memory.
    fn extent(
        &mut self,
        clause: &omp_syntax::Reduction,
        (place, ty): (&Object, &DataType),
        reduced: &mut Reduced,
    ) -> Flow<Option<Extent>> {
        let place = match &clause.section {
            Some(range) => self
                .value(range)
                .and_then(|range| self.index(place, &range))?,
            None => place.clone(),
        };
        let span = self.span(&place);
        let Some((address, length, item)) =
            span.filter(|(address, _, item)| address.memories.len() == 1 && is_made_of(item, ty))
        else {
            return Ok(None);
        };
        let (memory, item_bytes) = (address.memories[0], item.layout().size);
        let window = self.reduced_window(&address, length, item_bytes);
        let is_capture = matches!(clause.place, Expr::Capture(_));
        let is_cut = is_capture && reduced.is_root && clause.section.is_some();
        if is_cut {
            (reduced.narrowed).push((memory, self.windows.insert(memory, window)));
        }
        let bytes = self.ir.binary(BinaryOp::Sub, window.end, window.start);
        let fills_memory = matches!(
            (self.ir.kernel.memories[memory].space, self.ir.kernel.as_constant(bytes)),
            (Space::Private { bytes }, Some(own)) if own.bits() == bytes.into()
        );
        let count = (self.ir).binary_with(BinaryOp::Div, bytes, ty.layout().size.max(1) as u64);
        let [count, start, shift] =
            [count, window.start, window.shift].map(|value| self.ir.cast(value, Scalar::U64));
        Ok(Some(Extent {
            origin: self.index_of(&address, 1),
            memory,
            first_byte: self.ir.binary(BinaryOp::Add, start, shift),
            count,
            is_whole: is_cut || fills_memory || is_capture && clause.section.is_none(),
        }))
    }

    fn merge(
        &mut self,
        clause: &omp_syntax::Reduction,
        (place, ty): (&Object, &DataType),
        op: Option<BinaryOp>,
        reduced: &mut Reduced,
    ) -> Flow<()> {
        let Some(extent) = self.extent(clause, (place, ty), reduced)? else {
            reduced.must_run_in_order = true;
            return Ok(());
        };
        let elements = Subject::Elements(reduced.merges.len(), ty.clone(), extent.origin);
        reduced.claim(clause, elements);
        reduced.merges.push(self.merged(clause, ty, op, &extent)?);
        // A kernel can hold a piece of code only once, so the teams get their own.
        if reduced.is_root && matches!(clause.place, Expr::Capture(_)) {
            (reduced.team_merges).push(self.merged(clause, ty, op, &extent)?);
        }
        Ok(())
    }

    fn merged(
        &mut self,
        clause: &omp_syntax::Reduction,
        ty: &DataType,
        op: Option<BinaryOp>,
        extent: &Extent,
    ) -> Flow<Merged> {
        let element_bytes = ty.layout().size.max(1);
        let space = Space::Private {
            bytes: element_bytes as u32,
        };
        let [early, late] = ["early", "late"].map(|name| self.new_memory(name, space, ty));
        let [total, next] =
            [early, late].map(|memory| Object::Stored(Address::start_of(memory), ty.clone()));
        let identity = match (&clause.identity, op) {
            (Some(identity), _) => Some(self.fragment(&total, |this| this.value(identity))?),
            (_, Some(BinaryOp::Add | BinaryOp::Xor)) => {
                Some(self.fragment(&total, |this| this.zero(ty))?)
            }
            _ => None,
        };
        let combine =
            self.fragment(&total, |this| this.combine(&clause.combiner, &total, &next))?;
        let scalars = ty.scalars().into_iter();
        let merge = Merge {
            memory: extent.memory,
            first_byte: extent.first_byte,
            count: extent.count,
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
        };
        Ok(Merged {
            merge,
            is_whole: extent.is_whole,
            site: self.barrier_site(),
        })
    }

    /// Statements, apart from the region's, that assign what `make` gives to `place`.
    pub(super) fn fragment(
        &mut self,
        place: &Object,
        make: impl FnOnce(&mut Self) -> Flow<Object>,
    ) -> Flow<Block> {
        let outer = std::mem::replace(&mut self.level, Level::Alone);
        let block = self.block(|this| make(this).and_then(|value| this.assign(place, &value)));
        self.level = outer;
        let (mut block, _) = block?;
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
            Combiner::Private { .. } => unreachable!("a private variable is not merged"),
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
