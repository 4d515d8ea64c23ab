//! Turns a scheduled kernel into what a driver takes.
//!
//! The emitters only print: `legalize` has made every choice that changes the IR.
//!
//! May import: `ir`, `target`, `interpret`, `legalize`.

mod c;
mod limits;
pub(crate) mod module;
mod spirv;
#[cfg(test)]
mod tests;
mod usage;

use crate::interpret::Program;
use crate::ir::structure::any;
use crate::ir::{Kernel, MathFn, Scalar, Statement, verify};
use crate::legalize::{Lengths, legalize, outline};
use crate::target::check_support;
use crate::{Code, DeviceClass, FpModel, Interpreted, Language, Module, Refusal, Target};
use usage::Usage;

/// The most letters of a kernel's name that are kept. Drivers make file names of it.
const NAME_LIMIT: usize = 80;

/// Legalises `kernel` for `target` and writes it in the target's language.
///
/// # Panics
/// If the kernel is invalid, or still has a `Check` or a `Print`.
pub fn emit(kernel: &Kernel, target: &Target) -> Result<Module, Refusal> {
    if let Err(error) = verify(kernel) {
        panic!("{error}");
    }
    let mut legal = (target.language != Language::Ir).then(|| legalize(kernel, target));
    let whole = legal.as_ref().unwrap_or(kernel);
    let mut usage = Usage::of(whole, target);
    check_support(whole, target)?;
    limits::check_launch(whole, &usage, target)?;
    if let Some(legal) = &mut legal {
        outline(legal, &mut usage.volatile, target, Lengths::USUAL);
        debug_assert_eq!(verify(legal), Ok(()));
    }
    let (kernel, usage) = (legal.as_ref().unwrap_or(kernel), &usage);
    // The prefix keeps it apart from keywords and built-in functions.
    let entry = format!("omp_{:.NAME_LIMIT$}", kernel.name)
        .replace(|letter: char| !letter.is_ascii_alphanumeric(), "_");
    let job = Job {
        kernel,
        usage,
        target,
        entry: &entry,
    };
    let (code, dynamic_local_bytes) = match target.language {
        Language::SpirV => (Code::SpirV(spirv::write(job)), 0),
        Language::OpenClC => (Code::OpenClC(c::write(job, &c::OpenCl)), 0),
        Language::CudaC => (
            Code::CudaC(c::write(job, &c::Cuda)),
            c::dynamic_local_bytes(usage),
        ),
        Language::Ir => {
            let program = Program::watched(kernel.clone());
            (Code::Ir(Interpreted(program.into())), 0)
        }
    };
    Ok(Module {
        entry,
        code,
        fp_model: kernel.fp_model,
        dynamic_local_bytes,
    })
}

/// A legal kernel, and all that an emitter needs to print it.
#[derive(Clone, Copy)]
struct Job<'a> {
    kernel: &'a Kernel,
    usage: &'a Usage,
    target: &'a Target,
    entry: &'a str,
}

impl Job<'_> {
    /// Whether to hint that the kernel computes on vectors.
    fn claims_vectors(&self) -> bool {
        let is_array = |statement: &Statement| matches!(statement, Statement::Reserve(_));
        // A kernel that sets the width of its sub-groups needs the vectoriser.
        let sets_width = self.kernel.groups_per_unit.is_some();
        self.target.quirks.misvectorises_across_threads
            && !sets_width
            && (!self.kernel.functions.is_empty()
                || self.kernel.group_size == Some([1; 3])
                || any(&self.kernel.body, is_array))
    }

    /// Whether to use the hardware's approximation of a function.
    fn approximates(&self, function: MathFn, scalar: Scalar) -> bool {
        use MathFn::{Cos, Exp, Ln, Log2, Log10, Sin};
        self.kernel.fp_model == FpModel::Relaxed
            && self.target.class == DeviceClass::Gpu
            && scalar == Scalar::F32
            && matches!(function, Exp | Ln | Log2 | Log10 | Sin | Cos)
    }
}
