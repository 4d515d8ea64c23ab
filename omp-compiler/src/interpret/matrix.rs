//! The matrix statements. What runs while its thread goes on happens here as late as it may, and a
//! copy spoils its destination at once, so that a missing wait or barrier gives a wrong result.

use std::collections::VecDeque;

use super::thread::{JUNK, Shared, Stop, Thread};
use crate::ir::{Address, BinaryOp, Constant, Matrix, Memory, Scalar, Slab};

const CHUNK: usize = Matrix::CHUNK_BYTES as usize;
const LINE: usize = Matrix::LINE_BYTES as usize;

/// Bytes, and where they go in a local memory.
type Copy = (Memory, usize, Vec<u8>);

/// The sums, the columns, and each factor with its first byte.
type Product = (Memory, u32, [(Slab, usize); 2]);

/// What a thread has started, oldest first.
#[derive(Default)]
pub struct UnderWay {
    copies: Vec<Copy>,
    batches: VecDeque<Vec<Copy>>,
    products: VecDeque<Product>,
}

/// Every product of elements is exact in an `f64`, but for those of `F64`s.
fn elements(element: Scalar, bytes: &[u8]) -> impl Iterator<Item = f64> {
    let kept = if element == Scalar::F32 { !0x1FFF } else { !0 };
    bytes.chunks(element.bytes() as usize).map(move |one| {
        let bits = Constant::from_bytes(element, one).bits();
        Constant::from_bits(element, bits & kept).as_float()
    })
}

fn dot(row: &[f64], column: &[f64]) -> f64 {
    row.iter().zip(column).map(|(one, other)| one * other).sum()
}

/// Row or column `nth` of the slab that starts `bytes`.
fn line(slab: Slab, bytes: &[u8], nth: usize) -> Result<Vec<f64>, String> {
    let size = slab.element.bytes() as usize;
    let mut line = Vec::new();
    for depth in 0..LINE / size {
        let plain = match slab.is_turned {
            true => (nth / 64 * 64 + depth) * LINE + nth % 64 * size,
            false => nth * LINE + depth * size,
        };
        let at = plain ^ (plain / LINE % 8 * CHUNK);
        let element = bytes.get(at..at + size);
        line.extend(elements(
            slab.element,
            element.ok_or("a slab passes the end of its memory")?,
        ));
    }
    Ok(line)
}

impl Thread<'_> {
    pub(super) fn matrix(&mut self, matrix: &Matrix, shared: &mut Shared) -> Result<(), String> {
        match *matrix {
            Matrix::Copy {
                from,
                to,
                is_wanted,
            } => {
                let bytes = match self.scalar(is_wanted).as_bool() {
                    true => self.chunk(from, shared)?.1.to_vec(),
                    false => vec![0; CHUNK],
                };
                let (at, destination) = self.chunk(to, shared)?;
                destination.fill(JUNK);
                self.under_way.copies.push((to.memory, at, bytes));
            }
            Matrix::EndBatch => {
                let batch = std::mem::take(&mut self.under_way.copies);
                self.under_way.batches.push_back(batch);
            }
            Matrix::AwaitCopies { pending } => {
                let due = (self.under_way.batches.len()).saturating_sub(pending as usize);
                let copies = Vec::from_iter(self.under_way.batches.drain(..due).flatten());
                for (memory, at, bytes) in copies {
                    self.whole(memory, shared)[at..at + CHUNK].copy_from_slice(&bytes);
                }
            }
            Matrix::MultiplySlabs {
                sums,
                columns,
                factors,
            } => {
                let [left, right] =
                    factors.map(|slab| self.offset(slab.start, Matrix::SLAB_ALIGNMENT as usize));
                let factors = [(factors[0], left?), (factors[1], right?)];
                self.under_way.products.push_back((sums, columns, factors));
            }
            Matrix::AwaitProducts { pending, .. } => {
                let due = (self.under_way.products.len()).saturating_sub(pending as usize);
                for (sums, columns, factors) in Vec::from_iter(self.under_way.products.drain(..due))
                {
                    self.multiply_slabs(sums, columns, factors, shared)?;
                }
            }
            Matrix::MultiplyFragments { .. } => self.stop = Some(Stop::Fragments),
        }
        Ok(())
    }

    fn offset(&self, address: Address, alignment: usize) -> Result<usize, String> {
        let index = self.scalar(address.index).as_integer();
        let offset = usize::try_from(index * i128::from(address.scalar.bytes()));
        let aligned = offset.ok().filter(|offset| offset % alignment == 0);
        aligned.ok_or_else(|| format!("index {index} is negative or misaligned"))
    }

    fn chunk<'b>(
        &'b mut self,
        address: Address,
        shared: &'b mut Shared,
    ) -> Result<(usize, &'b mut [u8]), String> {
        let at = self.offset(address, CHUNK)?;
        let chunk = self.whole(address.memory, shared).get_mut(at..at + CHUNK);
        Ok((at, chunk.ok_or("a copy passes the end of a memory")?))
    }

    fn add_to_sum(&mut self, sums: Memory, at: u32, term: f64, shared: &mut Shared) {
        let scalar = self.program.kernel.memories[sums].element;
        let scalar = scalar.expect("verified sums have one type");
        let size = scalar.bytes() as usize;
        let bytes = &mut self.whole(sums, shared)[at as usize * size..][..size];
        let (sum, term) = (
            Constant::from_bytes(scalar, bytes),
            Constant::from_float(scalar, term),
        );
        let sum = sum.binary(BinaryOp::Add, term).expect("sums are defined");
        bytes.copy_from_slice(&sum.bits().to_le_bytes()[..size]);
    }

    fn multiply_slabs(
        &mut self,
        sums: Memory,
        columns: u32,
        factors: [(Slab, usize); 2],
        shared: &mut Shared,
    ) -> Result<(), String> {
        let thread = self.place[0] % 128;
        let mut read = |side: usize, patch: u32, nth: u32| {
            let (slab, start) = factors[side];
            let nth = patch * Matrix::PATCH[side] + Matrix::place_in_patch(thread % 32, nth)[side];
            let bytes = self.whole(slab.start.memory, shared).get(start..);
            line(slab, bytes.unwrap_or_default(), nth as usize)
        };
        let rows = [read(0, thread / 32, 0)?, read(0, thread / 32, 2)?];
        let mut terms = Vec::new();
        for patch in 0..columns / Matrix::PATCH[1] {
            let columns = [read(1, patch, 0)?, read(1, patch, 1)?];
            terms.extend((0..4).map(|nth| dot(&rows[nth / 2], &columns[nth % 2])));
        }
        for (at, term) in (0..).zip(terms) {
            self.add_to_sum(sums, at, term, shared);
        }
        Ok(())
    }
}

/// Runs the product of fragments at which these 32 threads stand.
pub fn multiply_fragments(threads: &mut [Thread], matrix: &Matrix, shared: &mut Shared) {
    let Matrix::MultiplyFragments {
        sums,
        patch,
        elements: types,
        rows,
        columns,
    } = *matrix
    else {
        unreachable!("threads stop at no other matrix statement");
    };
    let gather = |side: usize, nth: usize| {
        let words = match side {
            0 => [rows[nth / 8], rows[nth / 8 + 2]],
            _ => columns,
        };
        let mut line = Vec::new();
        for depth in 0..8 {
            let word = threads[nth % 8 * 4 + depth % 4].scalar(words[depth / 4]);
            let bytes = &word.bits().to_le_bytes()[..word.scalar().bytes() as usize];
            line.extend(elements(types[side], bytes));
        }
        line
    };
    let [rows, columns] = [0, 1]
        .map(|side| Vec::from_iter((0..Matrix::PATCH[side]).map(|nth| gather(side, nth as usize))));
    for (number, thread) in (0..).zip(threads) {
        for nth in 0..4 {
            let [row, column] = Matrix::place_in_patch(number, nth);
            let term = dot(&rows[row as usize], &columns[column as usize]);
            thread.add_to_sum(sums, 4 * patch + nth, term, shared);
        }
        thread.stop = None;
    }
}
