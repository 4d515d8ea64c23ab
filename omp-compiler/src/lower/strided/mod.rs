//! The arrays of `ndarray` and the matrices of `nalgebra`: a slice, and a length and a stride for
//! each axis. The device library builds their methods on the few here.

mod slicing;

use std::rc::Rc;

use super::iterator::{Indexed, Iter, Sink};
use super::object::{Object, Record};
use super::sequence::{Backing, Slice};
use super::storage::{Anchor, SMALL_ARRAY};
use super::{Flow, Lowerer, USIZE};
use crate::analysis::recurrence::LEAST_CONSTANT_TRIPS;
use crate::ir::{BinaryOp, CompareOp, Value};
use crate::source::data_type::{DataType, FIXED_MATRIX, Library};
use crate::source::{Axes, Witness};
use crate::{FpModel, ParameterSource};

/// What starts the name of each builtin here.
pub const BUILTIN_PREFIX: &str = "omp_array_";

/// An array or a view. Sums of strides wrap, so a stride may be negative.
#[derive(Clone)]
pub struct Strided {
    library: Library,
    pub elements: Rc<Slice>,
    is_mutable: bool,
    /// Where in `elements` the index of all zeros is.
    origin: Value,
    lengths: Vec<Value>,
    strides: Vec<Value>,
}

fn tuple(values: &[Value]) -> Object {
    Object::tuple(values.iter().copied().map(Object::Value))
}

/// An index or a shape as `ndarray` gives it: a number for one axis, and else a tuple.
fn pattern(values: &[Value]) -> Object {
    match values {
        [only] => Object::Value(*only),
        _ => tuple(values),
    }
}

/// Whether it is a view, or an array whose elements are elsewhere.
pub fn is_view(object: &Object) -> bool {
    matches!(object, Object::Record(record) if Library::of_view(record.name).is_some())
}

/// References to the elements, with a loop for each axis, which spares the divisions of one loop.
fn nested(array: Strided) -> Iter {
    fn from_axis(this: &mut Lowerer, array: &Strided, index: &[Value], sink: Sink<'_>) -> Flow<()> {
        let Some(length) = array.lengths.get(index.len()) else {
            let element = this.element_at(array, index)?;
            return sink(this, element.borrowed(array.is_mutable));
        };
        this.count_to(*length, &mut |this, own| {
            from_axis(this, array, &[index, &[own]].concat(), sink)
        })
    }
    Iter::stream(move |this, _, sink| from_axis(this, &array, &[], sink))
}

impl Strided {
    /// As [`Library::view_type`] has it.
    fn into_object(self) -> Object {
        let elements = Object::Slice(self.elements).borrowed(self.is_mutable);
        let fields = vec![
            ("elements", elements),
            ("origin", Object::Value(self.origin)),
            ("lengths", tuple(&self.lengths)),
            ("strides", tuple(&self.strides)),
        ];
        Object::record(self.library.view_name(), fields)
    }
}

impl Lowerer {
    pub(super) fn passed_array(
        &mut self,
        capture: usize,
        elements: Rc<Slice>,
        axes: &Axes,
        is_mutable: bool,
    ) -> Object {
        let (mut lengths, mut strides) = (Vec::new(), Vec::new());
        for (axis, fixed) in axes.fixed_lengths.iter().enumerate() {
            lengths.push(match fixed {
                Some(length) => self.usize(*length),
                None => self.parameter(ParameterSource::AxisLength { capture, axis }, USIZE),
            });
            strides.push(match (fixed, axes.unit_stride == Some(axis)) {
                (Some(1), _) => self.usize(0),
                (_, true) => self.usize(1),
                _ => self.parameter(ParameterSource::AxisStride { capture, axis }, USIZE),
            });
        }
        let array = Strided {
            library: axes.library,
            elements,
            is_mutable,
            origin: self.parameter(ParameterSource::Origin { capture }, USIZE),
            lengths,
            strides,
        };
        array.into_object()
    }

    /// `None` if the place, which is no reference, holds neither crate's array.
    pub(super) fn strided(&mut self, place: &Object) -> Flow<Option<Strided>> {
        let Object::Record(record) = place else {
            return Ok(None);
        };
        if record.name == FIXED_MATRIX {
            return self.fixed_matrix(record).map(Some);
        }
        let Some(library) = Library::of_view(record.name) else {
            return Ok(None);
        };
        let [elements, origin, lengths, strides] = [0, 1, 2, 3].map(|at| &record.fields[at].1);
        let (elements, borrow) = self.follow(elements)?;
        Ok(Some(Strided {
            library,
            elements: self.slice(&elements)?,
            is_mutable: borrow == Some(true),
            origin: self.scalar(origin)?,
            lengths: self.coordinates(lengths)?,
            strides: self.coordinates(strides)?,
        }))
    }

    fn fixed_matrix(&mut self, record: &Record) -> Flow<Strided> {
        let columns = self.field(&record.fields[0].1, "0")?;
        let columns = self.slice(&columns)?;
        let (rows, elements) = match &columns.backing {
            Backing::Memory { element, .. } => {
                let DataType::Array(_, rows) = element else {
                    unreachable!("a column is an array")
                };
                (*rows, self.flatten(&columns)?)
            }
            Backing::Members { .. } | Backing::Chosen { .. } => {
                return self.unsupported(
                    "a device can't use a matrix that it chooses as it runs: copy it first",
                );
            }
            Backing::Values { items, .. } => {
                let mut all = Vec::new();
                for column in items.iter() {
                    let rows = self.slice(column)?.length;
                    let rows = self.known(rows).expect("a column is an array");
                    all.extend(self.elements(column, rows)?);
                }
                (all.len() / items.len().max(1), Object::Array(all.into()))
            }
        };
        Ok(Strided {
            library: Library::Nalgebra,
            elements: self.slice(&elements)?,
            is_mutable: false,
            origin: self.usize(0),
            lengths: vec![self.usize(rows), columns.length],
            strides: vec![self.usize(1), self.usize(rows)],
        })
    }

    fn known(&self, value: Value) -> Option<usize> {
        let constant = self.ir.kernel.as_constant(value);
        constant.map(|constant| constant.bits() as usize)
    }

    /// The numbers in a tuple or an array, or the one number.
    fn coordinates(&mut self, index: &Object) -> Flow<Vec<Value>> {
        let index = self.peel(index).and_then(|place| self.read(&place))?;
        let parts = index.parts().unwrap_or_else(|| vec![&index]);
        parts.into_iter().map(|part| self.scalar(part)).collect()
    }

    pub(super) fn count(&mut self, array: &Strided) -> Value {
        self.product(&array.lengths)
    }

    fn product(&mut self, lengths: &[Value]) -> Value {
        let one = self.usize(1);
        let times = |count, length: &Value| self.ir.binary(BinaryOp::Mul, count, *length);
        lengths.iter().fold(one, times)
    }

    /// The index of the element at `position`, which is in range, in the order of the crate's `iter`.
    fn index_at(&mut self, array: &Strided, position: Value) -> Vec<Value> {
        self.unravel(&array.lengths, array.library, position)
    }

    fn unravel(&mut self, lengths: &[Value], library: Library, mut position: Value) -> Vec<Value> {
        let mut index = vec![self.usize(0); lengths.len()];
        let mut axes = Vec::from_iter(0..index.len());
        axes.retain(|axis| self.known(lengths[*axis]) != Some(1));
        if library == Library::Nalgebra {
            axes.reverse();
        }
        if let Some((slowest, faster)) = axes.split_first() {
            for axis in faster.iter().rev() {
                let length = lengths[*axis];
                index[*axis] = self.ir.binary(BinaryOp::Rem, position, length);
                position = self.ir.binary(BinaryOp::Div, position, length);
            }
            index[*slowest] = position;
        }
        index
    }

    fn moved(&mut self, origin: Value, steps: Value, stride: Value) -> Value {
        if self.known(steps) == Some(0) || self.known(stride) == Some(0) {
            return origin;
        }
        let distance = self.ir.binary(BinaryOp::Mul, steps, stride);
        self.ir.binary(BinaryOp::Add, origin, distance)
    }

    /// Each coordinate must be in range. The runtime's strides then stay inside the slice.
    fn element_at(&mut self, array: &Strided, index: &[Value]) -> Flow<Object> {
        let mut offset = array.origin;
        for (coordinate, stride) in index.iter().zip(&array.strides) {
            offset = self.moved(offset, *coordinate, *stride);
        }
        self.element(&array.elements, offset)
    }

    /// Pairs each coordinate with its limit. One number counts through a whole matrix.
    fn limits(&mut self, array: &Strided, index: &[Value]) -> Vec<(Value, Value)> {
        match index {
            [position] if array.lengths.len() != 1 => vec![(*position, self.count(array))],
            _ => index.iter().copied().zip(array.lengths.clone()).collect(),
        }
    }

    /// `array[index]`, with the crate's own checks.
    pub(super) fn index_strided(&mut self, array: &Strided, index: &Object) -> Flow<Object> {
        let mut index = self.coordinates(index)?;
        let list = vec!["{}"; index.len()].join(", ");
        let (message, shown) = match array.library {
            Library::Ndarray => (
                format!("ndarray: index [{list}] is out of bounds for array of shape [{list}]"),
                [&index[..], &array.lengths].concat(),
            ),
            Library::Nalgebra => ("Matrix index out of bounds.".to_owned(), Vec::new()),
        };
        for (coordinate, limit) in self.limits(array, &index) {
            let in_range = self.ir.compare(CompareOp::Lt, coordinate, limit);
            self.check(in_range, &message, &shown)?;
        }
        if index.len() != array.lengths.len() {
            index = self.index_at(array, index[0]);
        }
        self.element_at(array, &index)
    }

    /// References to the elements. `borrow` is how the array itself is borrowed, if it is.
    pub(super) fn strided_items(&mut self, array: Strided, borrow: Option<bool>) -> Indexed {
        let (count, mutable) = (self.count(&array), borrow.unwrap_or(array.is_mutable));
        self.indexed(count, move |this, position| {
            let index = this.index_at(&array, position);
            Ok(this.element_at(&array, &index)?.borrowed(mutable))
        })
    }

    /// What `Deref` gives `nalgebra`'s types: `v.x`, `m.m12` and a point's `coords`.
    pub(super) fn named_element(&mut self, place: &Object, name: &str) -> Flow<Option<Object>> {
        let matrix = self.strided(place)?;
        let Some(matrix) = matrix.filter(|matrix| matrix.library == Library::Nalgebra) else {
            return Ok(None);
        };
        let index = match name.as_bytes() {
            b"coords" => return Ok(Some(place.clone())),
            [b'm', row @ b'1'..=b'6', column @ b'1'..=b'6'] => {
                vec![usize::from(row - b'1'), usize::from(column - b'1')]
            }
            [_] if let Some(position) = "xyzwab".find(name) => vec![position],
            _ => return Ok(None),
        };
        let index = Vec::from_iter(index.into_iter().map(|coordinate| self.usize(coordinate)));
        self.index_strided(&matrix, &tuple(&index)).map(Some)
    }

    /// Whether it is a fixed matrix that can be kept in variables, where the analysis follows it.
    pub(super) fn is_small_matrix(&self, value: &Object) -> bool {
        matches!(value, Object::Record(record) if record.name == FIXED_MATRIX)
            && (self.storable_type(value)).is_some_and(|ty| ty.scalar_count() <= SMALL_ARRAY)
    }

    pub(super) fn variables_like(&mut self, value: &Object, anchor: Anchor) -> Flow<Object> {
        match value.parts() {
            Some(_) => value.map_parts(|part| self.variables_like(part, anchor)),
            None => self.storage_like(value, anchor),
        }
    }

    /// `name` comes without its prefix. A view that it gives is unchecked.
    pub(super) fn strided_builtin(
        &mut self,
        name: &str,
        result: Option<&Witness>,
        arguments: &[Object],
    ) -> Flow<Object> {
        match (name, result, arguments) {
            ("fold", _, [count, first, step]) => return self.unrolled_fold(count, first, step),
            ("of_columns", Some(Witness::Type(ty)), [columns]) => {
                let storage = |ty: &DataType, _| Object::assemble(ty, |_, _| Ok(columns.clone()));
                return Object::assemble(ty, storage);
            }
            ("indices", _, [shape, rank]) => {
                let rank = self.scalar(rank)?;
                return self.over_shape(shape, rank, |_, index| Ok(pattern(index)));
            }
            _ => {}
        }
        let place = self.peel(&arguments[0])?;
        let Some(mut array) = self.strided(&place)? else {
            return self.unexpected("an array or a matrix", &place);
        };
        if let ("zipped", [_, shape, rest @ ..]) = (name, arguments) {
            return self.zipped_operand(array, shape, rest);
        }
        array.is_mutable = name.ends_with("_mut");
        match (name.trim_end_matches("_mut"), arguments) {
            ("sliced", [_, cuts]) => return self.sliced(array, cuts).map(Strided::into_object),
            ("each", _) => return Ok(Object::Iterator(nested(array))),
            _ => {}
        }
        let numbers = arguments[1..].iter().map(|one| self.coordinates(one));
        let numbers = numbers.collect::<Flow<Vec<_>>>()?.concat();
        let is_precise = self.ir.kernel.fp_model == FpModel::Precise;
        Ok(match (name.trim_end_matches("_mut"), &numbers[..]) {
            ("len", _) => Object::Value(self.count(&array)),
            ("dim", _) => pattern(&array.lengths),
            ("shape", _) => {
                let lengths = array.lengths.into_iter().map(Object::Value);
                Object::Array(lengths.collect()).borrowed(false)
            }
            ("holds", index) => {
                let mut holds = self.ir.boolean(true);
                for (coordinate, limit) in self.limits(&array, index) {
                    let in_range = self.ir.compare(CompareOp::Lt, coordinate, limit);
                    holds = self.ir.binary(BinaryOp::And, holds, in_range);
                }
                Object::Value(holds)
            }
            ("index", &[position]) => pattern(&self.index_at(&array, position)),
            ("item", &[position]) => {
                let index = self.index_at(&array, position);
                self.element_at(&array, &index)?.borrowed(array.is_mutable)
            }
            ("slice", _) => {
                let count = self.count(&array);
                (self.subslice(&array.elements, array.origin, count)).borrowed(array.is_mutable)
            }
            ("view", _) => array.into_object(),
            ("transposed", _) => {
                array.lengths.reverse();
                array.strides.reverse();
                array.into_object()
            }
            ("block", &[row, column, rows, columns]) => {
                array.origin = self.moved(array.origin, row, array.strides[0]);
                array.origin = self.moved(array.origin, column, array.strides[1]);
                array.lengths = vec![rows, columns];
                array.into_object()
            }
            ("without", &[axis, coordinate]) => {
                let stride = self.remove_axis(&mut array.strides, axis);
                self.remove_axis(&mut array.lengths, axis);
                array.origin = self.moved(array.origin, coordinate, stride);
                array.into_object()
            }
            ("stretched", wanted) => {
                let list = vec!["{}"; wanted.len()].join(", ");
                let message =
                    format!("ndarray: could not broadcast array from shape: [{list}] to: [{list}]");
                let shown = [&array.lengths, wanted].concat();
                for ((length, stride), wanted) in
                    array.lengths.iter_mut().zip(&mut array.strides).zip(wanted)
                {
                    let (is_same, moves) = (
                        self.ir.compare(CompareOp::Eq, *length, *wanted),
                        self.ir.compare_with(CompareOp::Ne, *length, 1),
                    );
                    let is_one = self.ir.compare_with(CompareOp::Eq, *length, 1);
                    let fits = self.ir.binary(BinaryOp::Or, is_same, is_one);
                    self.check(fits, &message, &shown)?;
                    let moves = self.ir.cast(moves, USIZE);
                    (*length, *stride) = (*wanted, self.ir.binary(BinaryOp::Mul, moves, *stride));
                }
                array.into_object()
            }
            ("keeps_order", _) => {
                let rows = self.known(array.lengths[0]);
                let is_short = rows.is_some_and(|rows| (rows as u64) < LEAST_CONSTANT_TRIPS);
                let is_formula = is_short && !self.ir.kernel.fp_model.contracts();
                Object::Value(self.ir.boolean(is_precise || is_formula))
            }
            ("may_reorder", _) => {
                if is_precise
                    && matches!(&array.elements.backing, Backing::Memory { element, .. }
                        if element.only_scalar().is_some_and(|scalar| scalar.is_float()))
                {
                    return self.unsupported("`ndarray` adds in an order that depends on the host's strides, which `fp_model(precise)` can't follow: write the loop, or use `iter().sum()`");
                }
                Object::unit()
            }
            _ => unreachable!("the library declares no `{BUILTIN_PREFIX}{name}`"),
        })
    }

    /// An item for each index of the first `rank` of these lengths. All the operands of a `Zip` use
    /// the same lengths, so that the analysis sees one nest of loops.
    fn over_shape(
        &mut self,
        shape: &Object,
        rank: Value,
        item: impl Fn(&mut Self, &[Value]) -> Flow<Object> + 'static,
    ) -> Flow<Object> {
        let mut lengths = self.coordinates(shape)?;
        lengths.truncate(self.known(rank).expect("a rank is a constant"));
        let count = self.product(&lengths);
        let items = self.indexed(count, move |this, position| {
            let index = this.unravel(&lengths, Library::Ndarray, position);
            item(this, &index)
        });
        Ok(Object::Iterator(Iter::Indexed(items)))
    }

    /// An index moves along the array's first axes, and an item has its last.
    fn zipped_operand(
        &mut self,
        array: Strided,
        shape: &Object,
        layout: &[Object],
    ) -> Flow<Object> {
        let ranks = self.coordinates(&layout[0])?;
        let (mut lengths, steps) = (self.coordinates(&layout[1])?, self.coordinates(&layout[2])?);
        lengths.truncate(self.known(ranks[1]).expect("a rank is a constant"));
        self.over_shape(shape, ranks[0], move |this, index| {
            let mut part = array.clone();
            for ((coordinate, step), stride) in index.iter().zip(&steps).zip(&array.strides) {
                let distance = this.ir.binary(BinaryOp::Mul, *coordinate, *step);
                part.origin = this.moved(part.origin, distance, *stride);
            }
            if lengths.is_empty() && index.len() == array.lengths.len() {
                return Ok(this
                    .element(&part.elements, part.origin)?
                    .borrowed(array.is_mutable));
            }
            part.strides.drain(..part.strides.len() - lengths.len());
            part.lengths = lengths.clone();
            Ok(part.into_object())
        })
    }

    /// Takes out the value at `axis`, which is in range but may not be known yet.
    fn remove_axis(&mut self, values: &mut Vec<Value>, axis: Value) -> Value {
        let mut carried = values.pop().unwrap_or(axis);
        for (position, value) in values.iter_mut().enumerate().rev() {
            let shifts = self.ir.compare_with(CompareOp::Le, axis, position as u64);
            (*value, carried) = (
                self.ir.select(shifts, carried, *value),
                self.ir.select(shifts, *value, carried),
            );
        }
        carried
    }

    /// `(0..count).fold(first, step)`, with no loop if it is short, so that each index is known.
    fn unrolled_fold(&mut self, count: &Object, first: &Object, step: &Object) -> Flow<Object> {
        let count = self.scalar(count)?;
        if let Some(count @ ..=SMALL_ARRAY) = self.known(count) {
            return (0..count).try_fold(first.clone(), |total, index| {
                let index = Object::Value(self.usize(index));
                self.call(step, vec![total, index])
            });
        }
        let total = self.mutable(first.clone())?;
        self.count_to(count, &mut |this, index| {
            let old = this.read(&total)?;
            let new = this.call(step, vec![old, Object::Value(index)])?;
            this.assign(&total, &new)
        })?;
        self.read(&total)
    }
}
