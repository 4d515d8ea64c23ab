//! The rules of the matrix statements.

use super::{Verdict, Verifier, require};
use crate::ir::{Address, Handle, Matrix, Memory, Scalar, Space};

impl Verifier<'_> {
    pub(super) fn matrix(&self, matrix: &Matrix) -> Verdict {
        match *matrix {
            Matrix::Copy {
                from,
                to,
                is_wanted,
            } => {
                self.condition(is_wanted)?;
                self.local(to)?;
                require(
                    matches!(self.address(from)?, Space::Global { .. }),
                    "a copy reads a buffer",
                )
            }
            Matrix::MultiplySlabs {
                sums,
                columns,
                factors,
            } => {
                for slab in factors {
                    self.local(slab.start)?;
                    require(
                        slab.element != Scalar::F64 && (slab.element.is_half() || !slab.is_turned),
                        "no slab has f64, and only halves may be turned",
                    )?;
                }
                require(
                    matches!(columns, 64 | 128 | 192 | 256),
                    "a product of slabs has 64, 128, 192 or 256 columns",
                )?;
                let elements = factors.map(|slab| slab.element);
                self.sums(sums, elements, columns / Matrix::PATCH[1])
                    .map(drop)
            }
            Matrix::MultiplyFragments {
                sums,
                patch,
                elements,
                ..
            } => {
                let word = self.sums(sums, elements, patch + 1)?;
                self.all_have(word.into(), &matrix.operands())
            }
            Matrix::AwaitProducts { sums, .. } => self.private_bytes(sums).map(drop),
            Matrix::EndBatch | Matrix::AwaitCopies { .. } => Ok(()),
        }
    }

    fn address(&self, address: Address) -> Verdict<Space> {
        let space = self.readable(address.memory, address.index)?;
        self.holds(address.memory, address.scalar).map(|()| space)
    }

    fn local(&self, address: Address) -> Verdict {
        require(
            matches!(self.address(address)?, Space::Local { .. }),
            "a slab is in local memory",
        )
    }

    fn private_bytes(&self, sums: Memory) -> Verdict<u32> {
        match self.reserved.get(sums.index()) {
            Some(true) if let Space::Private { bytes } = self.kernel.memories[sums].space => {
                Ok(bytes)
            }
            _ => Err("sums are in private memory that is reserved here"),
        }
    }

    /// Gives the type of the sums.
    fn sums(&self, sums: Memory, elements: [Scalar; 2], patches: u32) -> Verdict<Scalar> {
        let scalar = Matrix::sum_of(elements).ok_or("these elements have no product")?;
        require(
            self.private_bytes(sums)? >= 4 * patches * scalar.bytes()
                && self.kernel.memories[sums].element == Some(scalar),
            "the sums must have the product's type and size",
        )?;
        Ok(scalar)
    }
}
