//! `ndarray`'s `s![..]`. It comes as pairs of the cuts so far and the next, and a cut with a step as a
//! pair of those two.

use super::Strided;
use crate::ir::{BinaryOp, CompareOp, Scalar, UnaryOp, Value};
use crate::lower::object::Object;
use crate::lower::{Flow, Lowerer, USIZE};

impl Lowerer {
    pub(super) fn sliced(&mut self, mut array: Strided, cuts: &Object) -> Flow<Strided> {
        let (mut all, mut rest) = (Vec::new(), self.peel(cuts).and_then(|own| self.read(&own))?);
        while let Some(&[earlier, last]) = rest.parts().as_deref() {
            all.push(last.clone());
            rest = earlier.clone();
        }
        let axes = std::mem::take(&mut array.lengths)
            .into_iter()
            .zip(std::mem::take(&mut array.strides));
        for ((length, stride), cut) in axes.zip(all.iter().rev()) {
            let (range, step) = match (cut, cut.parts().as_deref()) {
                (Object::Value(index), _) => {
                    let index = self.counted_along(*index, length);
                    let is_inside = self.ir.compare(CompareOp::Lt, index, length);
                    self.check(is_inside, "assertion failed: index < dim", &[])?;
                    array.origin = self.moved(array.origin, index, stride);
                    continue;
                }
                (_, Some(&[range, Object::Value(step)])) if !cut.is_range() => (range, Some(*step)),
                _ => (cut, None),
            };
            let (mut first, end) = self.cut_bounds(range, length)?;
            let (mut count, mut own_stride) = (self.saturating_sub(end, first), stride);
            if let Some(step) = step {
                let moves = self.ir.compare_with(CompareOp::Ne, step, 0);
                self.check(moves, "Slice stride must not be zero", &[])?;
                let (is_backwards, back) = (
                    self.ir.compare_with(CompareOp::Lt, step, 0),
                    self.ir.unary(UnaryOp::Neg, step),
                );
                let (size, last) = (
                    self.ir.select(is_backwards, back, step),
                    self.ir.binary_with(BinaryOp::Sub, end, 1),
                );
                let [size, step] = [size, step].map(|own| self.ir.cast(own, USIZE));
                first = self.ir.select(is_backwards, last, first);
                (count, own_stride) = (
                    self.divide_rounding_up(count, size),
                    self.ir.binary(BinaryOp::Mul, stride, step),
                );
            }
            array.origin = self.moved(array.origin, first, stride);
            array.lengths.push(count);
            array.strides.push(own_stride);
        }
        Ok(array)
    }

    /// A negative index counts from the end.
    fn counted_along(&mut self, index: Value, length: Value) -> Value {
        if self.ir.scalar_of(index).is_unsigned() {
            return index;
        }
        let (is_negative, wide) = (
            self.ir.compare_with(CompareOp::Lt, index, 0),
            self.ir.cast(index, Scalar::I64),
        );
        let index = self.ir.cast(wide, USIZE);
        let from_end = self.ir.binary(BinaryOp::Add, length, index);
        self.ir.select(is_negative, from_end, index)
    }

    fn cut_bounds(&mut self, range: &Object, length: Value) -> Flow<(Value, Value)> {
        let (Object::Record(record), true) = (range, range.is_range()) else {
            return self.unexpected("a range", range);
        };
        let zero = self.usize(0);
        let mut bound = |name, text: &str, absent| {
            let Some(given) = record.field(name) else {
                return Ok(absent);
            };
            let mut bound = self
                .scalar(given)
                .map(|own| self.counted_along(own, length))?;
            if name == "end" && record.name.ends_with("Inclusive") {
                bound = self.ir.binary_with(BinaryOp::Add, bound, 1);
            }
            let is_inside = self.ir.compare(CompareOp::Le, bound, length);
            let message = format!("Slice {text} {{}} is past end of axis of length {{}}");
            self.check(is_inside, &message, &[bound, length])
                .map(|()| bound)
        };
        Ok((bound("start", "begin", zero)?, bound("end", "end", length)?))
    }
}
