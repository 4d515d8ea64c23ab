//! Text IR, for people to read. It prints invalid kernels too, since those need reading most.

use std::fmt::{self, Debug, Display, Formatter};

use super::{
    AtomicOp, Block, Constant, For, FunctionId, Handle, Kernel, Label, Matrix, Memory, Operation,
    Scalar, Sharing, Space, Statement, Type, Value, Variable,
};

/// The name of an enum's variant in lower case.
fn lower(variant: impl Debug) -> String {
    format!("{variant:?}").to_lowercase()
}

fn joined(items: impl IntoIterator<Item = impl ToString>) -> String {
    Vec::from_iter(items.into_iter().map(|item| item.to_string())).join(", ")
}

impl Display for Scalar {
    fn fmt(&self, formatter: &mut Formatter<'_>) -> fmt::Result {
        formatter.write_str(&lower(self))
    }
}

impl Display for Type {
    fn fmt(&self, formatter: &mut Formatter<'_>) -> fmt::Result {
        match self.lanes {
            1 => write!(formatter, "{}", self.scalar),
            lanes => write!(formatter, "{}x{lanes}", self.scalar),
        }
    }
}

impl Display for Constant {
    fn fmt(&self, formatter: &mut Formatter<'_>) -> fmt::Result {
        match self.scalar() {
            Scalar::Bool => return write!(formatter, "{}", self.as_bool()),
            Scalar::F64 => write!(formatter, "{:?}", self.as_float()),
            scalar if scalar.is_float() => write!(formatter, "{:?}", self.as_float() as f32),
            scalar if scalar.is_signed() => write!(formatter, "{}", self.as_integer()),
            _ => write!(formatter, "{}", self.bits()),
        }?;
        write!(formatter, "{}", self.scalar())
    }
}

macro_rules! display_handles {
    ($($handle:ty => $prefix:literal),*) => {$(
        impl Display for $handle {
            fn fmt(&self, formatter: &mut Formatter<'_>) -> fmt::Result {
                write!(formatter, "{}{}", $prefix, self.index())
            }
        }
    )*};
}
display_handles!(Value => "v", Variable => "x", Memory => "m", Label => "l", FunctionId => "f");

impl Display for Kernel {
    fn fmt(&self, formatter: &mut Formatter<'_>) -> fmt::Result {
        let parameters: Vec<String> = (self.parameters.iter().enumerate())
            .map(|(position, scalar)| format!("p{position}: {scalar}"))
            .collect();
        let (parameters, model) = (parameters.join(", "), lower(self.fp_model));
        write!(formatter, "kernel {}({parameters}) {model}", self.name)?;
        if let Some(size) = self.group_size {
            write!(formatter, " group_size{size:?}")?;
        }
        if let Some(groups) = self.groups_per_unit {
            write!(formatter, " groups_per_unit({groups})")?;
        }
        writeln!(formatter, " {{")?;
        for (memory, info) in self.memories.iter() {
            let space = match info.space {
                Space::Global { writable: true } => "global mut".to_owned(),
                Space::Global { writable: false } => "global".to_owned(),
                Space::Local { bytes } => format!("local({bytes})"),
                Space::Private { bytes } => format!("private({bytes})"),
            };
            let element = info.element.map_or("mixed".to_owned(), lower);
            writeln!(formatter, "  {memory}: {space} {element} {:?}", info.name)?;
        }
        for (name, function) in self.functions.iter() {
            let [parameters, results] = [&function.parameters, &function.results].map(|all| {
                joined((all.iter()).map(|own| Line(self, &Statement::Declare(*own)).to_string()))
            });
            let memories = joined(&function.memories);
            writeln!(
                formatter,
                "  fn {name}({parameters}) -> ({results}) uses({memories}) {{"
            )?;
            write_block(formatter, self, &function.body, 2)?;
            writeln!(formatter, "  }}")?;
        }
        write_block(formatter, self, &self.body, 1)?;
        writeln!(formatter, "}}")
    }
}

fn write_block(
    out: &mut Formatter<'_>,
    kernel: &Kernel,
    block: &Block,
    depth: usize,
) -> fmt::Result {
    // A limit keeps the text linear in the kernel's size.
    let indent = "  ".repeat(depth.min(40));
    for statement in block {
        write!(out, "{indent}{}", Line(kernel, statement))?;
        for (position, inner) in statement.blocks().enumerate() {
            match position {
                0 => writeln!(out, " {{")?,
                _ if inner.is_empty() => continue,
                _ => writeln!(out, " else {{")?,
            }
            write_block(out, kernel, inner, depth + 1)?;
            write!(out, "{indent}}}")?;
        }
        writeln!(out)?;
    }
    Ok(())
}

/// A statement without the blocks inside it.
pub(crate) struct Line<'a>(pub &'a Kernel, pub &'a Statement);

impl Display for Line<'_> {
    fn fmt(&self, formatter: &mut Formatter<'_>) -> fmt::Result {
        let Self(kernel, statement) = *self;
        formatter.write_str(&match statement {
            Statement::Let(value) if value.index() < kernel.values.len() => {
                let operation = self.operation(kernel.operation(*value));
                format!("{value}: {} = {operation}", kernel.type_of(*value))
            }
            Statement::Let(value) => value.to_string(),
            Statement::Declare(variable) if variable.index() < kernel.variables.len() => {
                format!("var {variable}: {}", kernel.variables[*variable])
            }
            Statement::Declare(variable) => format!("var {variable}"),
            Statement::Reserve(memory) => format!("reserve {memory}"),
            Statement::Set(variable, value) => format!("{variable} = {}", self.operand(*value)),
            Statement::Store {
                memory,
                index,
                value,
                aligned,
                ..
            } => {
                let place = self.place(*memory, *index, *aligned);
                format!("{place} = {}", self.operand(*value))
            }
            Statement::If { condition, .. } => format!("if {}", self.operand(*condition)),
            Statement::For(range) => self.range(range),
            Statement::Loop { label, .. } => format!("{label}: loop"),
            Statement::Scope { label, .. } => format!("{label}: scope"),
            Statement::Break(label) => format!("break {label}"),
            Statement::Continue(label) => format!("continue {label}"),
            Statement::Check {
                condition,
                site,
                operands,
            } => {
                let (condition, operands) = (self.operand(*condition), self.list(operands));
                format!("check {condition} else site{}({operands})", site.index())
            }
            Statement::Print { site, operands } => {
                format!("print site{}({})", site.index(), self.list(operands))
            }
            Statement::Call(call) => {
                let (results, arguments) = (joined(&call.results), self.list(&call.arguments));
                format!("({results}) = call {}({arguments})", call.function)
            }
            Statement::Barrier => "barrier".to_owned(),
            Statement::Fence => "fence".to_owned(),
            Statement::Matrix(matrix) => self.matrix(matrix),
        })
    }
}

impl Line<'_> {
    fn operand(&self, value: Value) -> String {
        if value.index() >= self.0.values.len() {
            return value.to_string();
        }
        match self.0.operation(value) {
            Operation::Constant(constant) => constant.to_string(),
            Operation::Parameter(position) => format!("p{position}"),
            Operation::LoopIndex(label) => format!("i{}", label.index()),
            _ => value.to_string(),
        }
    }

    fn list(&self, values: &[Value]) -> String {
        joined(values.iter().map(|value| self.operand(*value)))
    }

    fn place(&self, memory: Memory, index: Value, aligned: bool) -> String {
        let prefix = if aligned { "" } else { "unaligned " };
        format!("{prefix}{memory}[{}]", self.operand(index))
    }

    fn matrix(&self, matrix: &Matrix) -> String {
        let name = match matrix {
            Matrix::Copy { .. } => "copy".to_owned(),
            Matrix::EndBatch => "end_batch".to_owned(),
            Matrix::AwaitCopies { pending } => format!("await_copies({pending})"),
            Matrix::AwaitProducts { pending, .. } => format!("await_products({pending})"),
            Matrix::MultiplySlabs {
                columns, factors, ..
            } => {
                let turned = |is_turned| if is_turned { "turned " } else { "" };
                let [left, right] =
                    factors.map(|slab| format!("{}{}", turned(slab.is_turned), slab.element));
                format!("multiply_slabs({left}, {right}, {columns})")
            }
            Matrix::MultiplyFragments {
                patch,
                elements: [left, right],
                ..
            } => format!("multiply_fragments({left}, {right}, {patch})"),
        };
        let memories = matrix.memories().into_iter();
        let memories = String::from_iter(memories.map(|(memory, _)| format!("{memory}, ")));
        format!("{name} {memories}{}", self.list(&matrix.operands()))
    }

    fn range(&self, range: &For) -> String {
        let [index, start, end] = [range.index, range.start, range.end].map(|v| self.operand(v));
        let unroll = if range.unroll { " unroll" } else { "" };
        let sharing = range.sharing.as_ref().map_or(String::new(), clauses);
        let label = range.label;
        format!("{label}: for {index} in {start}..{end}{unroll}{sharing}")
    }

    fn operation(&self, operation: &Operation) -> String {
        let name = match *operation {
            Operation::Constant(_) | Operation::Parameter(_) | Operation::LoopIndex(_) => {
                return lower(operation);
            }
            Operation::Builtin(builtin) => return lower(builtin),
            Operation::Get(variable) => return variable.to_string(),
            Operation::Load {
                memory,
                index,
                aligned,
            } => return self.place(memory, index, aligned),
            Operation::Atomic {
                op: AtomicOp::CompareExchange(_),
                memory,
                ..
            } => format!("atomic.compare_exchange {memory},"),
            Operation::Atomic { op, memory, .. } => format!("atomic.{} {memory},", lower(op)),
            Operation::Unary(op, _) => lower(op),
            Operation::Binary(op, ..) => lower(op),
            Operation::Compare(op, ..) => lower(op),
            Operation::Fits(op, ..) => format!("fits.{}", lower(op)),
            Operation::Select { .. } => "select".to_owned(),
            Operation::Cast(_) => "cast".to_owned(),
            Operation::Bitcast(_) => "bitcast".to_owned(),
            Operation::Math(function, _) => lower(function),
            Operation::Compose(_) => "compose".to_owned(),
            Operation::Extract { lane, .. } => format!("extract({lane})"),
            Operation::ShuffleXor { mask, .. } => format!("shuffle_xor({mask})"),
        };
        format!("{name} {}", self.list(&operation.operands()))
    }
}

fn clauses(sharing: &Sharing) -> String {
    let mut text = String::new();
    if sharing.among_teams {
        text += " distribute";
    }
    if sharing.among_threads {
        text += " parallel_for";
    }
    if sharing.collapse > 1 {
        text += &format!(" collapse({})", sharing.collapse);
    }
    for reduction in &sharing.reductions {
        text += &format!(
            " reduction({}: {})",
            lower(reduction.op),
            reduction.variable
        );
    }
    for memory in &sharing.independent {
        text += &format!(" independent({memory})");
    }
    text
}
