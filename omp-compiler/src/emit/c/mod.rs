//! Prints a legal kernel as C, one operation a statement.
//!
//! Every name is made from a number, so none of the user's text is in the source.

mod cuda;
mod dialect;
mod expression;
mod function;
mod matrix;
mod opencl;
mod statement;

use std::collections::{BTreeSet, HashSet};

use super::Job;
use crate::ir::{Label, Memory, Space, Type};
pub(super) use cuda::{
    COOPERATIVE as CUDA_COOPERATIVE, Cuda, FUNCTION_HEAD as CUDA_FUNCTION_HEAD, WAIT as CUDA_WAIT,
    dynamic_local_bytes,
};
use dialect::Dialect;
pub(super) use opencl::OpenCl;

pub(super) fn write(job: Job, dialect: &dyn Dialect) -> String {
    let mut writer = Writer {
        job,
        dialect,
        lines: Vec::new(),
        depth: 1,
        innermost_loop: None,
        jumps: HashSet::new(),
        flat_branches: 0,
    };
    let functions = job.kernel.functions.iter();
    let functions = String::from_iter(functions.map(|(name, own)| writer.function(name, own)));
    for (memory, info) in job.kernel.memories.iter() {
        if let Space::Local { bytes } = info.space
            && job.usage.memories[memory].is_accessed()
        {
            let array = writer.array(memory, bytes);
            writer.line(dialect.local_memory(job, memory, &array));
        }
    }
    dialect.prologue(job).inspect(|own| writer.line(own));
    writer.statements(&job.kernel.body);
    let preamble = dialect.preamble(job, &types_in(job)) + &functions;
    let (head, arguments) = (dialect.head(job), writer.arguments().join(",\n    "));
    let (entry, body) = (job.entry, writer.lines.concat());
    format!("{preamble}\n{head} void {entry}(\n    {arguments})\n{{\n{body}}}\n")
}

/// Every type that the source may name, in a fixed order.
fn types_in(job: Job) -> Vec<Type> {
    let kernel = job.kernel;
    let values = kernel.values.iter().map(|(_, value)| value.ty);
    let types: BTreeSet<_> = values
        .chain(kernel.variables.iter().map(|(_, ty)| *ty))
        .chain(kernel.parameters.iter().map(|scalar| Type::from(*scalar)))
        .map(|ty| (ty.scalar, ty.lanes))
        .collect();
    (types
        .into_iter()
        .map(|(scalar, lanes)| scalar.vector(lanes)))
    .collect()
}

struct Writer<'a> {
    job: Job<'a>,
    dialect: &'a dyn Dialect,
    lines: Vec<String>,
    /// How many braces are open.
    depth: usize,
    innermost_loop: Option<Label>,
    /// The C labels that a `goto` has named.
    jumps: HashSet<String>,
    flat_branches: usize,
}

impl Writer<'_> {
    fn line(&mut self, text: impl AsRef<str>) {
        let indent = 2 * self.depth.min(20);
        self.lines
            .push(format!("{:indent$}{}\n", "", text.as_ref()));
    }

    fn name_of(&self, ty: impl Into<Type>) -> String {
        self.dialect.type_name(ty.into())
    }

    /// Declares a local or private memory, apart from its address space.
    fn array(&self, memory: Memory, bytes: u32) -> String {
        let usage = &self.job.usage.memories[memory];
        let (element, length) = (self.name_of(usage.element), usage.length(bytes));
        let aligned = self.dialect.aligned(usage.alignment);
        format!("{aligned} {element} {memory}[{length}]")
    }

    fn memory_parameter(&self, memory: Memory) -> String {
        let usage = self.job.usage;
        let pointer = self.pointer_type(memory, usage.memories[memory].element.into(), false);
        let restrict = if usage.is_restrict(memory) {
            self.dialect.restrict()
        } else {
            ""
        };
        format!("{pointer}{restrict} {memory}")
    }

    fn arguments(&self) -> Vec<String> {
        let kernel = self.job.kernel;
        let buffers = kernel.buffers().map(|memory| self.memory_parameter(memory));
        let parameters = (kernel.parameters.iter().enumerate())
            .map(|(position, scalar)| format!("{} p{position}", self.name_of(*scalar)));
        buffers.chain(parameters).collect()
    }

    fn pointer_type(&self, memory: Memory, to: Type, volatile: bool) -> String {
        let space = (self.dialect).address_space(self.job.kernel.memories[memory].space);
        let qualifier = match self.job.usage.memories[memory].is_written {
            _ if volatile => "volatile ",
            true => "",
            false => "const ",
        };
        format!("{space}{qualifier}{}*", self.name_of(to))
    }
}
