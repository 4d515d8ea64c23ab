use crate::error::{Result, check_length};

/// A slice, seen as a matrix.
#[derive(Clone, Copy, Debug)]
pub struct Matrix<'a, T> {
    pub(crate) elements: &'a [T],
    pub(crate) rows: usize,
    pub(crate) columns: usize,
    /// How far apart an element is from the one below it, and from the one to its right.
    pub(crate) down: usize,
    pub(crate) right: usize,
}

impl<'a, T> Matrix<'a, T> {
    /// `elements` holds one row after another.
    pub fn new(elements: &'a [T], rows: usize, columns: usize) -> Result<Self> {
        check_length("elements", elements, &[rows, columns])?;
        Ok(Self {
            elements,
            rows,
            columns,
            down: columns,
            right: 1,
        })
    }

    /// The same elements, with rows and columns swapped. Nothing is copied.
    pub fn transposed(self) -> Self {
        Self {
            elements: self.elements,
            rows: self.columns,
            columns: self.rows,
            down: self.right,
            right: self.down,
        }
    }
}
