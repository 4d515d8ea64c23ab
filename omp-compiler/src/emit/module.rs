//! What the compiler hands to a driver.

use std::hash::{Hash, Hasher};
use std::sync::Arc;

use crate::interpret::Program;
use crate::ir::FpModel;

/// One kernel, ready for a driver to build.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Module {
    /// The kernel's name in `code`: always a plain ASCII identifier.
    pub entry: String,
    pub code: Code,
    /// Decides the driver's floating-point options.
    pub fp_model: FpModel,
    /// The local memory that CUDA C takes at launch. The other languages declare theirs.
    pub dynamic_local_bytes: u32,
}

impl Module {
    /// Whether all of its groups must be resident at once.
    pub fn is_cooperative(&self) -> bool {
        matches!(&self.code, Code::CudaC(source) if source.contains(super::c::CUDA_COOPERATIVE))
    }

    /// Whether it may be started before the kernel ahead of it has ended.
    pub fn waits_by_itself(&self) -> bool {
        matches!(&self.code, Code::CudaC(source) if source.contains(super::c::CUDA_WAIT))
    }

    /// Whether it is CUDA C with functions that must stay calls.
    pub fn has_cuda_functions(&self) -> bool {
        matches!(&self.code, Code::CudaC(source) if source.contains(super::c::CUDA_FUNCTION_HEAD))
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Code {
    SpirV(Vec<u32>),
    OpenClC(String),
    CudaC(String),
    Ir(Interpreted),
}

/// A kernel for the interpreter. Nothing is built from it or cached, so it equals only itself.
#[derive(Clone, Debug)]
pub struct Interpreted(pub Arc<Program>);

impl PartialEq for Interpreted {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl Eq for Interpreted {}

impl Hash for Interpreted {
    fn hash<H: Hasher>(&self, _: &mut H) {}
}
