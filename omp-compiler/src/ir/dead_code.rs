//! Removes the values, variables, branches and counted loops that no effect depends on.

use super::structure::operands;
use super::walk::retain;
use super::{Block, Handle, Kernel, Operation, Statement, Variable};

/// The kernel must have no functions yet.
pub fn remove_dead_code(kernel: &mut Kernel) {
    let body = std::mem::take(&mut kernel.body);
    kernel.body = without_dead_code(kernel, body, []);
}

/// What the block's effects need, and the values that it leaves in the `kept` variables.
pub fn without_dead_code(
    kernel: &Kernel,
    mut block: Block,
    kept: impl IntoIterator<Item = Variable>,
) -> Block {
    let mut graph = Graph {
        kernel,
        statements: Vec::new(),
        definitions: vec![Vec::new(); kernel.values.len()],
        assignments: vec![Vec::new(); kernel.variables.len()],
        pending: Vec::new(),
    };
    graph.add(&block, &mut Vec::new());
    for variable in kept {
        graph
            .pending
            .append(&mut graph.assignments[variable.index()]);
    }
    let mut live = graph.live().into_iter();
    retain(&mut block, |_| live.next() == Some(true));
    block
}

/// A position in [`Graph::statements`].
type Node = usize;

struct Graph<'a> {
    kernel: &'a Kernel,
    /// In the order that [`retain`] tests them, each with the one that holds it.
    statements: Vec<(&'a Statement, Option<Node>)>,
    /// What a use of each value needs. There are several where a block was copied as it was.
    definitions: Vec<Vec<Node>>,
    /// What a read of each variable needs.
    assignments: Vec<Vec<Node>>,
    /// Found to be live, and not yet followed.
    pending: Vec<Node>,
}

impl<'a> Graph<'a> {
    fn add(&mut self, block: &'a Block, siblings: &mut Vec<Node>) {
        for statement in block {
            let mut inside = Vec::new();
            (statement.blocks()).for_each(|inner| self.add(inner, &mut inside));
            let node = self.statements.len();
            self.statements.push((statement, None));
            siblings.push(node);
            for inner in inside {
                self.statements[inner].1 = Some(node);
            }
            match *statement {
                Statement::Let(value)
                    if !matches!(self.kernel.operation(value), Operation::Atomic { .. })
                        && !self.kernel.notes.indices.contains_key(&value) =>
                {
                    self.definitions[value.index()].push(node);
                }
                Statement::Declare(variable) | Statement::Set(variable, _) => {
                    self.assignments[variable.index()].push(node);
                }
                Statement::If { .. } | Statement::For(_) | Statement::Scope { .. } => {}
                _ => self.pending.push(node),
            }
        }
    }

    fn live(mut self) -> Vec<bool> {
        let mut live = vec![false; self.statements.len()];
        while let Some(node) = self.pending.pop() {
            if std::mem::replace(&mut live[node], true) {
                continue;
            }
            let (statement, holder) = self.statements[node];
            self.pending.extend(holder);
            for operand in operands(self.kernel, statement) {
                self.pending.append(&mut self.definitions[operand.index()]);
            }
            if let Statement::Let(value) = *statement
                && let Operation::Get(variable) = self.kernel.operation(value)
            {
                self.pending.append(&mut self.assignments[variable.index()]);
            }
        }
        live
    }
}
