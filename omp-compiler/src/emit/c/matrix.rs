//! The matrix statements, as PTX inside CUDA C.

use std::ops::Range;

use super::Writer;
use crate::ir::{Address, Matrix, Memory, Scalar, Slab, Space, Value};

/// One instruction takes this much of a line's depth.
const STEP_BYTES: u32 = 32;

fn ptx_name(element: Scalar) -> String {
    match element {
        Scalar::I8 => "s8".into(),
        Scalar::I32 => "s32".into(),
        _ => element.to_string(),
    }
}

fn factor_names(elements: [Scalar; 2]) -> String {
    let names = elements.map(|element| match element {
        Scalar::F32 => "tf32".into(),
        _ => ptx_name(element),
    });
    names.join(".")
}

fn placeholders(numbers: Range<u32>) -> String {
    let each = Vec::from_iter(numbers.map(|number| format!("%{number}")));
    format!("{{{}}}", each.join(","))
}

impl Writer<'_> {
    pub(super) fn matrix(&mut self, matrix: &Matrix) {
        match *matrix {
            Matrix::Copy {
                from,
                to,
                is_wanted,
            } => {
                let (to, from) = (self.local_address(to), self.address(from));
                let bytes = format!("{} ? 16 : 0", self.operand(is_wanted));
                let inputs = format!(r#""r"({to}), "l"({from}), "r"({bytes})"#);
                self.asm("cp.async.cg.shared.global [%0], [%1], 16, %2;", "", &inputs);
            }
            Matrix::EndBatch => self.asm("cp.async.commit_group;", "", ""),
            Matrix::AwaitCopies { pending } => {
                self.asm(&format!("cp.async.wait_group {pending};"), "", "");
                if self.job.usage.has_slabs {
                    self.asm("fence.proxy.async.shared::cta;", "", "");
                }
            }
            Matrix::MultiplySlabs {
                sums,
                columns,
                factors,
            } => self.multiply_slabs(sums, columns, factors),
            Matrix::AwaitProducts { sums, pending } => self.await_products(sums, pending),
            Matrix::MultiplyFragments {
                sums,
                patch,
                elements,
                ..
            } => self.multiply_fragments(sums, patch, elements, &matrix.operands()),
        }
    }

    fn asm(&mut self, code: &str, outputs: &str, inputs: &str) {
        self.line(format!(
            r#"asm volatile("{code}" : {outputs} : {inputs} : "memory");"#
        ));
    }

    fn address(&self, address: Address) -> String {
        let place = self.place(address.memory, address.index, address.scalar.into(), false);
        format!("&{place}")
    }

    fn local_address(&self, address: Address) -> String {
        format!("(u32)__cvta_generic_to_shared({})", self.address(address))
    }

    fn sum_type(&self, sums: Memory) -> Scalar {
        self.job.usage.memories[sums].element
    }

    /// Binds these sums to registers that an instruction reads and writes.
    fn registers(&self, sums: Memory, range: Range<u32>) -> String {
        let letter = match self.sum_type(sums) {
            Scalar::F32 => 'f',
            Scalar::F64 => 'd',
            _ => 'r',
        };
        Vec::from_iter(range.map(|at| format!(r#""+{letter}"({sums}[{at}])"#))).join(", ")
    }

    /// PTX's matrix descriptor of one step through a slab. It counts in chunks.
    fn descriptor(&self, slab: Slab, step: u32) -> String {
        const SWIZZLE_128: u64 = 1 << 62;
        let chunks = |bytes: u32| u64::from(bytes / Matrix::CHUNK_BYTES);
        let (next_64, advance) = match slab.is_turned {
            true => (64 * Matrix::LINE_BYTES, STEP_BYTES / 2 * Matrix::LINE_BYTES),
            false => (Matrix::CHUNK_BYTES, STEP_BYTES),
        };
        let layout = SWIZZLE_128 | chunks(Matrix::SLAB_ALIGNMENT) << 32 | chunks(next_64) << 16;
        let (start, further) = (self.local_address(slab.start), chunks(step * advance));
        format!("{layout:#x}ull | ((({start} & 0x3ffff) >> 4) + {further})")
    }

    fn multiply_slabs(&mut self, sums: Memory, columns: u32, factors: [Slab; 2]) {
        let (count, element) = (columns / 2, factors[0].element);
        let [left, right] = factors.map(|slab| u8::from(slab.is_turned));
        // Add to the sums, negate neither factor, and turn those that are turned.
        let options = match element {
            _ if element.is_half() => format!("1, 1, 1, {left}, {right}"),
            Scalar::F32 => "1, 1, 1".into(),
            _ => "1".into(),
        };
        let code = format!(
            "wgmma.mma_async.sync.aligned.m64n{columns}k{}.{}.{} {}, %{count}, %{}, {options};",
            STEP_BYTES / element.bytes(),
            ptx_name(self.sum_type(sums)),
            factor_names(factors.map(|slab| slab.element)),
            placeholders(0..count),
            count + 1,
        );
        self.asm("wgmma.fence.sync.aligned;", "", "");
        for step in 0..Matrix::LINE_BYTES / STEP_BYTES {
            let inputs = factors.map(|slab| format!(r#""l"({})"#, self.descriptor(slab, step)));
            self.asm(&code, &self.registers(sums, 0..count), &inputs.join(", "));
        }
        self.asm("wgmma.commit_group.sync.aligned;", "", "");
    }

    /// The last wait names the sums, so that the compiler moves no read of them above it.
    fn await_products(&mut self, sums: Memory, pending: u32) {
        let count = match self.job.kernel.memories[sums].space {
            Space::Private { bytes } if pending == 0 => bytes / self.sum_type(sums).bytes(),
            _ => 0,
        };
        let code = format!("wgmma.wait_group.sync.aligned {pending};");
        self.asm(&code, &self.registers(sums, 0..count), "");
    }

    fn multiply_fragments(
        &mut self,
        sums: Memory,
        patch: u32,
        elements: [Scalar; 2],
        words: &[Value],
    ) {
        let word = self.sum_type(sums);
        let inputs = words.iter().map(|one| match word {
            Scalar::F64 => format!(r#""d"({})"#, self.operand(*one)),
            _ => format!(r#""r"(bit_cast<u32>({}))"#, self.operand(*one)),
        });
        let inputs = Vec::from_iter(inputs).join(", ");
        let (depth, sum) = (8 * word.bytes() / elements[0].bytes(), ptx_name(word));
        let shape = format!("m16n8k{depth}.row.col.{sum}.{}", factor_names(elements));
        let lists = [0..4, 4..8, 8..10, 0..4].map(placeholders).join(", ");
        let outputs = self.registers(sums, 4 * patch..4 * patch + 4);
        self.line(format!(
            r#"asm volatile("mma.sync.aligned.{shape}.{sum} {lists};" : {outputs} : {inputs});"#
        ));
    }
}
