//! What the compiler hands to a driver.

use std::hash::{Hash, Hasher};
use std::sync::Arc;

use crate::interpret::Program;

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

/// How far floating-point results may stray from the serial loop's.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum FpModel {
    /// The serial bits for `+ - * /` and `sqrt`.
    Precise,
    /// The same, but a loop's running sum may be reordered, and fused with its product.
    #[default]
    Standard,
    /// May also fuse any other multiply and add. Keeps NaN, infinity and subnormals.
    Fast,
    /// Also allows approximate functions and TF32.
    Relaxed,
}

impl FpModel {
    /// Whether any multiply may be fused with any add, by us or by a driver.
    pub fn contracts(self) -> bool {
        matches!(self, Self::Fast | Self::Relaxed)
    }
}

/// The threads of one launch.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Geometry {
    pub groups: [u32; 3],
    pub group_size: [u32; 3],
}
