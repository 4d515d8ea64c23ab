//! Builtins that treat a value as the row of its numbers, whatever its type. With them the library
//! writes one function for all of `glam`'s vectors, and makes types whose fields are private.

use crate::ir::Value;
use crate::lower::object::Object;
use crate::lower::{Flow, Lowerer};
use crate::source::Witness;
use crate::source::data_type::DataType;

/// The positions that a swizzle such as `zyx` names.
fn swizzle(name: &str) -> Option<Vec<usize>> {
    name.chars().map(|letter| "xyzw".find(letter)).collect()
}

impl Lowerer {
    /// `None` if the builtin is not one of these.
    pub(super) fn numbers_builtin(
        &mut self,
        name: &str,
        result: Option<&Witness>,
        arguments: &[Object],
    ) -> Flow<Option<Object>> {
        if let ("omp_part" | "omp_part_mut", [whole, position]) = (name, arguments) {
            let (whole, position) = (self.peel(whole)?, self.scalar(position)?);
            let Some(parts) = whole.parts() else {
                return self.unexpected("a vector or a matrix", &whole);
            };
            let parts = self.slice(&Object::Array(parts.into_iter().cloned().collect()))?;
            let part = self.element(&parts, position)?;
            return Ok(Some(part.borrowed(name.ends_with("_mut"))));
        }
        let Some(Witness::Type(ty)) = result else {
            return Ok(None);
        };
        let numbers = match (name, arguments) {
            ("omp_reshaped", [value]) => self.numbers(value)?,
            ("omp_zipped", [left, right, combine]) => {
                let (left, right) = (self.numbers(left)?, self.numbers(right)?);
                let pairs = left.into_iter().cycle().zip(right.into_iter().cycle());
                let combined = pairs.take(ty.scalar_count()).map(|(left, right)| {
                    let result = self.call(combine, [left, right].map(Object::Value).into())?;
                    self.scalar(&result)
                });
                combined.collect::<Flow<_>>()?
            }
            (_, [vector]) if let Some(positions) = swizzle(name) => {
                let numbers = self.lanes(vector, &positions, name)?;
                positions.iter().map(|at| numbers[*at]).collect()
            }
            (_, [vector, given])
                if let Some(positions) = name.strip_prefix("with_").and_then(swizzle) =>
            {
                let mut numbers = self.lanes(vector, &positions, name)?;
                (positions.iter().zip(self.numbers(given)?))
                    .for_each(|(at, new)| numbers[*at] = new);
                numbers
            }
            _ => return Ok(None),
        };
        self.filled(ty, &mut numbers.into_iter().cycle()).map(Some)
    }

    /// The numbers of a vector that must have these positions.
    fn lanes(&mut self, vector: &Object, positions: &[usize], method: &str) -> Flow<Vec<Value>> {
        let numbers = self.numbers(vector)?;
        match positions.iter().all(|at| *at < numbers.len()) {
            true => Ok(numbers),
            false => self.unsupported(format!(
                "`glam` has no `{method}` for {}: give your own method another name",
                vector.description()
            )),
        }
    }

    /// In the order of declaration, through any references.
    fn numbers(&mut self, value: &Object) -> Flow<Vec<Value>> {
        let value = self.peel(value)?;
        let parts = match (&value, value.parts()) {
            (Object::Stored(_, DataType::Array(_, length)), _) => self.elements(&value, *length)?,
            (_, Some(parts)) => parts.into_iter().cloned().collect(),
            (_, None) => return Ok(vec![self.scalar(&value)?]),
        };
        let numbers = parts.iter().map(|part| self.numbers(part));
        Ok(numbers.collect::<Flow<Vec<_>>>()?.concat())
    }

    /// A value of type `ty`, each of whose numbers is the next of `numbers`, converted as by `as`.
    fn filled(&mut self, ty: &DataType, numbers: &mut impl Iterator<Item = Value>) -> Flow<Object> {
        match ty {
            DataType::Scalar(scalar) => {
                let number = numbers.next().expect("the numbers repeat");
                Ok(Object::Value(self.convert(number, *scalar)))
            }
            DataType::Array(element, length) => {
                let items = (0..*length).map(|_| self.filled(element, numbers));
                items
                    .collect::<Flow<_>>()
                    .and_then(|items| self.array(items))
            }
            _ => Object::assemble(ty, |ty, _| self.filled(ty, numbers)),
        }
    }
}
