//! Statements and control flow.

use super::Writer;
use crate::emit::usage::is_naturally_aligned;
use crate::ir::{Block, Constant, For, Label, Memory, Space, Statement, Type, Value};

/// Compilers limit nesting, clang to 256. From this depth on, only loops open a brace.
const FLAT_DEPTH: usize = 48;

impl Writer<'_> {
    pub(super) fn statements(&mut self, block: &Block) {
        for statement in block {
            match statement {
                Statement::If {
                    condition,
                    then,
                    otherwise,
                } if self.is_flat() => self.flat_branch(*condition, then, otherwise),
                Statement::If {
                    condition,
                    then,
                    otherwise,
                } => self.branch(*condition, then, otherwise),
                Statement::For(range) => {
                    self.for_head(range);
                    self.loop_body(range.label, &range.body);
                }
                Statement::Loop { label, body } => {
                    self.line(self.dialect.endless_loop());
                    self.loop_body(*label, body);
                }
                Statement::Scope { label, body } => self.scope(*label, body),
                Statement::Call(call) => self.call(call),
                _ => self.plain(statement),
            }
        }
    }

    fn is_flat(&self) -> bool {
        self.depth >= FLAT_DEPTH
    }

    pub(super) fn plain(&mut self, statement: &Statement) {
        let kernel = self.job.kernel;
        match *statement {
            Statement::Let(value) => {
                self.declare(
                    kernel.type_of(value),
                    &value.to_string(),
                    &self.expression(value),
                );
            }
            Statement::Declare(variable) => {
                let ty = kernel.variables[variable];
                self.declare(ty, &variable.to_string(), &self.zero(ty));
            }
            Statement::Reserve(memory) => {
                if let Space::Private { bytes } = kernel.memories[memory].space
                    && self.job.usage.memories[memory].is_accessed()
                {
                    self.line(self.array(memory, bytes) + ";");
                }
            }
            Statement::Set(variable, value) => {
                self.line(format!("{variable} = {};", self.operand(value)));
            }
            Statement::Store {
                memory,
                index,
                value,
                aligned,
                ..
            } => self.store(memory, index, value, aligned),
            Statement::Break(label) => self.jump("break", label),
            Statement::Continue(label) => self.jump("continue", label),
            Statement::Barrier => self.line(self.dialect.barrier()),
            Statement::Fence => self.line(self.dialect.fence(self.job.target)),
            Statement::Matrix(ref matrix) => self.matrix(matrix),
            _ => unreachable!("a legal kernel has no other plain statement"),
        }
    }

    fn declare(&mut self, ty: Type, name: &str, value: &str) {
        let ty = self.name_of(ty);
        // C++ can't jump past an initialiser.
        self.line(if self.is_flat() {
            format!("{ty} {name}; {name} = {value};")
        } else {
            format!("{ty} {name} = {value};")
        });
    }

    fn zero(&self, ty: Type) -> String {
        let zero = self.constant(Constant::from_bits(ty.scalar, 0));
        match ty.lanes {
            1 => zero,
            lanes => self.dialect.compose(ty, &vec![zero; lanes as usize]),
        }
    }

    fn store(&mut self, memory: Memory, index: Value, value: Value, aligned: bool) {
        let (ty, value) = (self.job.kernel.type_of(value), self.operand(value));
        self.line(if self.is_direct(ty, aligned) {
            format!("{} = {value};", self.place(memory, index, ty, false))
        } else {
            let first = self.place(memory, index, ty.scalar.into(), false);
            format!("vstore{}({value}, 0, &{first});", ty.lanes)
        });
    }

    /// Whether an access can go through a pointer to its type. In CUDA C every legal one can.
    pub(super) fn is_direct(&self, ty: Type, aligned: bool) -> bool {
        is_naturally_aligned(ty, aligned) || self.job.target.language == crate::Language::CudaC
    }

    fn jump(&mut self, keyword: &str, label: Label) {
        if self.innermost_loop == Some(label) {
            return self.line(format!("{keyword};"));
        }
        let target = format!("{keyword}_{label}");
        self.line(format!("goto {target};"));
        self.jumps.insert(target);
    }

    fn land_breaks(&mut self, label: Label) {
        if let Some(target) = self.jumps.take(&format!("break_{label}")) {
            self.line(target + ":;");
        }
    }

    fn indented(&mut self, block: &Block) {
        self.depth += 1;
        self.statements(block);
        self.depth -= 1;
    }

    fn branch(&mut self, condition: Value, then: &Block, otherwise: &Block) {
        self.line(format!("if ({}) {{", self.operand(condition)));
        self.indented(then);
        if !otherwise.is_empty() {
            self.line("} else {");
            self.indented(otherwise);
        }
        self.line("}");
    }

    fn flat_branch(&mut self, condition: Value, then: &Block, otherwise: &Block) {
        self.flat_branches += 1;
        let number = self.flat_branches;
        self.line(format!(
            "if (!{}) goto else_{number};",
            self.operand(condition)
        ));
        self.statements(then);
        self.line(format!("goto end_{number}; else_{number}:;"));
        self.statements(otherwise);
        self.line(format!("end_{number}:;"));
    }

    fn scope(&mut self, label: Label, body: &Block) {
        if self.is_flat() {
            self.statements(body);
        } else {
            self.line("{");
            self.indented(body);
            self.line("}");
        }
        self.land_breaks(label);
    }

    fn for_head(&mut self, range: &For) {
        if range.unroll {
            self.line("#pragma unroll");
        }
        let ty = self.name_of(self.job.kernel.type_of(range.index));
        let [index, start, end] = [range.index, range.start, range.end].map(|v| self.operand(v));
        let is_volatile = self.job.usage.volatile.counters.contains(&range.label);
        let qualifier = if is_volatile { "volatile " } else { "" };
        self.line(format!(
            "for ({qualifier}{ty} {index} = {start}; {index} < {end}; ++{index}) {{"
        ));
    }

    fn loop_body(&mut self, label: Label, body: &Block) {
        let (head, outer) = (self.lines.len() - 1, self.innermost_loop.replace(label));
        self.indented(body);
        self.innermost_loop = outer;
        match self.jumps.take(&format!("continue_{label}")) {
            // The body gets braces of its own, so that the jump passes no initialiser.
            Some(target) => {
                let head = &mut self.lines[head];
                head.insert_str(head.len() - 1, " {");
                self.line(format!("}} {target}:; }}"));
            }
            None => self.line("}"),
        }
        self.land_breaks(label);
    }
}
