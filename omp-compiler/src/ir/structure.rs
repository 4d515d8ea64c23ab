//! Questions that the shape of a kernel answers, whatever its parameters are.

use std::collections::{BTreeSet, HashMap, HashSet};

use super::walk::splice;
use super::{
    BinaryOp, Block, For, Handle, Kernel, Label, Memory, Operation, Space, Statement, Value,
    Variable,
};

/// Visits every statement in `block`, in program order.
pub fn walk<'a>(block: &'a [Statement], mut visit: impl FnMut(&'a Statement)) {
    for statement in block {
        statement.walk(&mut visit);
    }
}

/// Whether any statement in `block`, at any depth, passes `test`.
pub fn any(block: &[Statement], mut test: impl FnMut(&Statement) -> bool) -> bool {
    let mut found = false;
    walk(block, |statement| found = found || test(statement));
    found
}

pub fn is_loop(statement: &Statement) -> bool {
    matches!(statement, Statement::For(_) | Statement::Loop { .. })
}

/// Each different `Break` and `Continue` that leaves `block`.
pub fn exits(block: &[Statement]) -> Vec<Statement> {
    let (mut inside, mut jumps) = (HashSet::new(), Vec::new());
    walk(block, |statement| match statement {
        Statement::Break(label) | Statement::Continue(label)
            if !inside.contains(label) && !jumps.contains(statement) =>
        {
            jumps.push(statement.clone());
        }
        _ => inside.extend(statement.label()),
    });
    jumps
}

/// Puts `replacement` in the place of each `jump`, at any depth.
pub fn replace_jump(block: &mut Block, jump: &Statement, replacement: &[Statement]) {
    splice(block, &mut |statement, new| match statement == *jump {
        true => new.extend_from_slice(replacement),
        false => new.push(statement),
    });
}

/// The memory that the statement itself stores to or updates.
pub fn writes(kernel: &Kernel, statement: &Statement) -> Option<Memory> {
    match statement {
        Statement::Store { memory, .. } => Some(*memory),
        Statement::Let(value) => match kernel.operation(*value) {
            Operation::Atomic { memory, .. } => Some(*memory),
            _ => None,
        },
        _ => None,
    }
}

pub fn is_private(kernel: &Kernel, memory: Memory) -> bool {
    matches!(kernel.memories[memory].space, Space::Private { .. })
}

/// Whether the block plainly never reaches its end.
pub fn leaves(kernel: &Kernel, block: &Block) -> bool {
    block.iter().any(|statement| match statement {
        Statement::Break(_) | Statement::Continue(_) => true,
        Statement::Check { condition, .. } => {
            let known = kernel.as_constant(*condition);
            known.is_some_and(|known| !known.as_bool())
        }
        _ => false,
    })
}

/// The variables that `block` sets but does not declare.
pub fn outer_assignments(block: &[Statement]) -> BTreeSet<Variable> {
    let (mut declared, mut assigned) = (HashSet::new(), BTreeSet::new());
    walk(block, |statement| match statement {
        Statement::Declare(variable) => drop(declared.insert(*variable)),
        Statement::Set(variable, _) if !declared.contains(variable) => {
            assigned.insert(*variable);
        }
        Statement::Call(call) => {
            assigned.extend(call.results.iter().filter(|own| !declared.contains(own)));
        }
        _ => {}
    });
    assigned
}

/// Whether `block` writes private memory that it does not reserve.
pub fn writes_outer_private(kernel: &Kernel, block: &[Statement]) -> bool {
    let mut reserved = HashSet::new();
    any(block, |statement| {
        if let Statement::Reserve(memory) = statement {
            reserved.insert(*memory);
        }
        writes(kernel, statement)
            .is_some_and(|memory| is_private(kernel, memory) && !reserved.contains(&memory))
    })
}

/// Whether a jump leaves `block`, other than to the next iteration of `continued`.
pub fn jumps_out(block: &[Statement], continued: Option<Label>) -> bool {
    let next = continued.map(Statement::Continue);
    exits(block).iter().any(|jump| Some(jump) != next.as_ref())
}

/// Whether the loop can end before its last iteration.
pub fn breaks_out(range: &For) -> bool {
    jumps_out(&range.body, Some(range.label))
}

/// The loop with this label.
pub fn find_loop(block: &[Statement], label: Label) -> &For {
    let mut found = None;
    walk(block, |statement| match statement {
        Statement::For(range) if range.label == label => found = Some(range),
        _ => {}
    });
    found.expect("a plan names the region's own loops")
}

/// The values that the statement itself reads, apart from a `Let`'s operands.
pub fn inputs(statement: &Statement) -> Vec<Value> {
    let mut inputs = Vec::new();
    (statement.without_blocks()).for_each_input(|input| inputs.push(*input));
    inputs
}

/// All the values that the statement itself reads.
pub fn operands(kernel: &Kernel, statement: &Statement) -> Vec<Value> {
    match *statement {
        Statement::Let(value) => kernel.operation(value).operands(),
        _ => inputs(statement),
    }
}

/// Changes the values that the statement itself reads. A `Let`'s change wherever it stands.
pub fn rename_operands(
    kernel: &mut Kernel,
    statement: &mut Statement,
    new: impl Fn(Value) -> Value,
) {
    let rename = |value: &mut Value| *value = new(*value);
    match *statement {
        Statement::Let(value) => kernel.values[value].operation.for_each_operand(rename),
        _ => statement.for_each_input(rename),
    }
}

/// How often `block` reads each value, other than to check for overflow.
pub fn uses(kernel: &Kernel, block: &[Statement]) -> HashMap<Value, usize> {
    let mut uses = HashMap::new();
    walk(block, |statement| {
        let read = match statement {
            Statement::Let(value) if matches!(kernel.operation(*value), Operation::Fits(..)) => {
                return;
            }
            _ => operands(kernel, statement),
        };
        for value in read {
            *uses.entry(value).or_default() += 1;
        }
    });
    uses
}

/// The buffers that `block` loads from, and those that it writes.
pub fn touched(kernel: &Kernel, block: &[Statement]) -> [Vec<Memory>; 2] {
    let (mut loaded, mut written) = (Vec::new(), Vec::new());
    walk(block, |statement| {
        written.extend(writes(kernel, statement));
        if let Statement::Let(value) = statement
            && let Operation::Load { memory, .. } = kernel.operation(*value)
        {
            loaded.push(*memory);
        }
    });
    [loaded, written].map(|mut memories| {
        memories.retain(|memory| !is_private(kernel, *memory));
        memories
    })
}

/// Marks, by handle, `pending` and all that it is computed from, through variables too. The
/// search goes no further back than a value that `follows` rejects.
pub fn backward_slice(
    kernel: &Kernel,
    mut pending: Vec<Value>,
    follows: impl Fn(Value) -> bool,
) -> Vec<bool> {
    let mut assignments: HashMap<Variable, Vec<Value>> = HashMap::new();
    walk(&kernel.body, |statement| {
        if let Statement::Set(variable, value) = statement {
            assignments.entry(*variable).or_default().push(*value);
        }
    });
    let mut marked = vec![false; kernel.values.len()];
    while let Some(value) = pending.pop() {
        if std::mem::replace(&mut marked[value.index()], true) || !follows(value) {
            continue;
        }
        match kernel.operation(value) {
            Operation::Get(variable) => {
                pending.extend(assignments.remove(variable).unwrap_or_default());
            }
            operation => pending.extend(operation.operands()),
        }
    }
    marked
}

/// The positions of the integer parameters that reach an index, a bound or a condition.
pub fn steering_parameters(kernel: &Kernel) -> Vec<usize> {
    let mut roots = Vec::new();
    walk(&kernel.body, |statement| match statement {
        Statement::Let(value) => {
            if let Operation::Load { index, .. } | Operation::Atomic { index, .. } =
                kernel.operation(*value)
            {
                roots.push(*index);
            }
        }
        Statement::Store { index: root, .. }
        | Statement::If {
            condition: root, ..
        }
        | Statement::Check {
            condition: root, ..
        } => roots.push(*root),
        Statement::For(range) => roots.extend([range.start, range.end]),
        _ => {}
    });
    let is_float = |value| kernel.type_of(value).scalar.is_float();
    let marked = backward_slice(kernel, roots, |value| !is_float(value));
    let steering = kernel.values.iter().filter_map(|(value, definition)| {
        let Operation::Parameter(position) = definition.operation else {
            return None;
        };
        (marked[value.index()] && !is_float(value)).then_some(position)
    });
    Vec::from_iter(steering.collect::<BTreeSet<_>>())
}

/// Whether computing the value is undefined for some operands.
pub fn may_trap(kernel: &Kernel, value: Value) -> bool {
    use BinaryOp::{Div, Rem, Shl, Shr};
    match *kernel.operation(value) {
        Operation::Load { .. } | Operation::Atomic { .. } => true,
        Operation::Binary(Div | Rem | Shl | Shr, _, by) => {
            let is_safe = kernel.as_constant(by).is_some_and(|by| by.as_integer() > 0);
            kernel.type_of(by).scalar.is_integer() && !is_safe
        }
        _ => false,
    }
}
