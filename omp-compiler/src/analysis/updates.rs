//! Finds the updates that one atomic could make: an element is loaded only to be changed and stored.

use std::collections::HashMap;

use super::sums::Storage;
use crate::Region;
use crate::ir::BinaryOp::{Add, And, Div, Max, Min, Mul, Or, Shl, Shr, Sub, Xor};
use crate::ir::structure::{outer_assignments, uses, walk, writes};
use crate::ir::{
    BinaryOp, CompareOp, Kernel, MathFn, Memory, Operation, Scalar, SiteId, Statement, Type, Value,
    Variable,
};

/// The most steps that one assignment is searched for.
const MOST_STEPS: usize = 16;

/// An access: its memory, its index, and what it loads or stores.
pub type Key = (Memory, Value, Value);

#[derive(Clone, Debug)]
pub struct Update {
    pub load: Key,
    pub store: Key,
    /// The condition of the `If` that holds only the store, as in `if v > x[k] { x[k] = v }`.
    pub condition: Option<Value>,
    /// None at all, if the element is stored as it was.
    pub steps: Vec<Step>,
    /// What only the update uses, from the load on.
    pub values: Vec<Value>,
}

#[derive(Clone, Copy, Debug)]
pub struct Step {
    pub op: BinaryOp,
    pub operand: Value,
    /// What the operand is first multiplied by, as in `a.mul_add(b, x[k])`.
    pub factor: Option<Value>,
    /// Whether a `Min` or a `Max` is spelt as a comparison, and so keeps a NaN that is there.
    pub compares: bool,
    /// Its overflow check.
    pub check: Option<(Value, SiteId)>,
}

impl Step {
    fn new(op: BinaryOp, operand: Value) -> Self {
        Self {
            op,
            operand,
            factor: None,
            compares: false,
            check: None,
        }
    }

    /// Steps of one kind give the same in any order, but for rounding.
    pub fn kind(&self) -> BinaryOp {
        if self.op == Sub { Add } else { self.op }
    }
}

pub struct Updates {
    pub all: Vec<Update>,
    /// The first value that is sure to equal each.
    numbers: HashMap<Value, Value>,
}

impl Updates {
    pub fn find(region: &Region) -> Self {
        let (kernel, numbers) = (&region.kernel, region.teamwork.clauses.numbers.iter());
        let bools = numbers.filter(|(_, number)| **number == Some(Scalar::Bool));
        let mut finder = Finder {
            kernel,
            bools: bools.map(|(memory, _)| *memory).collect(),
            uses: uses(kernel, &kernel.body),
            found: Self {
                all: Vec::new(),
                numbers: HashMap::new(),
            },
            known: HashMap::new(),
            versions: HashMap::new(),
            epoch: 0,
            current: Vec::new(),
            held: HashMap::new(),
            sources: HashMap::new(),
            checks: Vec::new(),
        };
        finder.block(&kernel.body);
        finder.found
    }

    /// The same for two values that are sure to be equal where the later is computed.
    pub fn number(&self, value: Value) -> Value {
        self.numbers.get(&value).copied().unwrap_or(value)
    }
}

struct Finder<'a> {
    kernel: &'a Kernel,
    bools: Vec<Memory>,
    uses: HashMap<Value, usize>,
    found: Updates,
    /// By operation on numbered operands, and for a read by the version of what it reads.
    known: HashMap<(Type, Operation, [usize; 2]), Value>,
    versions: HashMap<Storage, usize>,
    /// Changes wherever a loop begins or ends.
    epoch: usize,
    /// The loads whose elements still hold what they gave.
    current: Vec<Key>,
    /// What each variable is sure to hold here, and what each read of one was sure to give.
    held: HashMap<Variable, Value>,
    sources: HashMap<Value, Value>,
    /// Those that have passed on the way here.
    checks: Vec<(Value, SiteId)>,
}

impl Finder<'_> {
    fn block(&mut self, block: &[Statement]) {
        let passed = self.checks.len();
        block.iter().for_each(|statement| self.statement(statement));
        self.checks.truncate(passed);
        self.forget(block);
    }

    fn forget(&mut self, block: &[Statement]) {
        let assigned = outer_assignments(block);
        self.held.retain(|variable, _| !assigned.contains(variable));
    }

    fn statement(&mut self, statement: &Statement) {
        match *statement {
            Statement::Let(value) => self.compute(value),
            Statement::Set(variable, value) => {
                self.held.insert(variable, value);
                self.change(Storage::Variable(variable));
            }
            Statement::Check {
                condition, site, ..
            } => self.checks.push((condition, site)),
            Statement::Store {
                memory,
                index,
                value,
                ..
            } => self.store((memory, index, value)),
            Statement::If { .. } => {
                let (current, first) = (self.current.clone(), self.found.all.len());
                statement.blocks().for_each(|inner| self.block(inner));
                let update = self.replacement(statement, &current, first);
                self.found.all.extend(update);
            }
            Statement::Scope { ref body, .. } => self.block(body),
            Statement::For(_) | Statement::Loop { .. } => {
                let outside = std::mem::take(&mut self.current);
                statement.blocks().for_each(|inner| self.forget(inner));
                self.epoch += 1;
                statement.blocks().for_each(|inner| self.block(inner));
                self.epoch += 1;
                self.current = outside;
                statement.walk(&mut |inner| {
                    let written = writes(self.kernel, inner);
                    self.current.retain(|load| Some(load.0) != written);
                });
            }
            _ => {}
        }
    }

    fn change(&mut self, storage: Storage) {
        *self.versions.entry(storage).or_default() += 1;
    }

    fn compute(&mut self, value: Value) {
        let mut operation = self.kernel.operation(value).clone();
        let read = match operation {
            Operation::Get(variable) => {
                (self.sources).extend(self.held.get(&variable).map(|held| (value, *held)));
                Some(Storage::Variable(variable))
            }
            Operation::Load { memory, index, .. } => {
                self.current.push((memory, index, value));
                Some(Storage::Memory(memory))
            }
            Operation::Atomic { memory, .. } => {
                self.current.retain(|load| load.0 != memory);
                return self.change(Storage::Memory(memory));
            }
            Operation::Builtin(_) | Operation::ShuffleXor { .. } => return,
            _ => None,
        };
        let version = read.map_or([0; 2], |read| {
            [self.epoch, self.versions.get(&read).copied().unwrap_or(0)]
        });
        operation.for_each_operand(|operand| *operand = self.found.number(*operand));
        let key = (self.kernel.type_of(value), operation, version);
        let first = *self.known.entry(key).or_insert(value);
        self.found.numbers.insert(value, first);
    }

    fn store(&mut self, store @ (memory, index, value): Key) {
        let mut update = Update {
            load: store,
            store,
            condition: None,
            steps: Vec::new(),
            values: Vec::new(),
        };
        let is_update =
            self.trace(value, &mut update, MOST_STEPS).is_some() && self.owns_variables(&update);
        let changes = !is_update || !update.steps.is_empty();
        self.found.all.extend(is_update.then_some(update));
        if changes {
            let (place, mut current) = (self.place(index), std::mem::take(&mut self.current));
            current.retain(|load| {
                let other = self.place(load.1);
                let size = |value| self.kernel.type_of(value).bytes();
                load.0 != memory
                    || size(load.2) != size(value)
                    || other.0 == place.0 && other.1 != place.1
            });
            self.current = current;
            self.change(Storage::Memory(memory));
        }
    }

    /// An index as a value and a constant, such as an element and one of its fields.
    fn place(&self, index: Value) -> (Value, u128) {
        match *self.kernel.operation(index) {
            Operation::Binary(Add, base, offset)
                if let Some(offset) = self.kernel.as_constant(offset) =>
            {
                (self.found.number(base), offset.bits())
            }
            _ => (self.found.number(index), 0),
        }
    }

    fn is_private_to_update(&self, value: Value) -> bool {
        self.uses.get(&value) == Some(&1)
    }

    /// The load that `value` is, if it is of the element that `store` writes.
    fn load_of(&self, loads: &[Key], value: Value, store: Key) -> Option<Key> {
        let load = loads.iter().rfind(|load| load.2 == value)?;
        let is_same = load.0 == store.0 && self.found.number(load.1) == self.found.number(store.1);
        is_same.then_some(*load)
    }

    /// Follows `value` back to the load, and adds the steps on the way.
    fn trace(&self, value: Value, update: &mut Update, most: usize) -> Option<()> {
        self.is_private_to_update(value).then_some(())?;
        let is_bool = |value| self.kernel.type_of(value).scalar == Scalar::Bool;
        let most = most.checked_sub(1)?;
        match *self.kernel.operation(value) {
            Operation::Load { .. } => {
                update.load = self.load_of(&self.current, value, update.store)?;
            }
            Operation::Get(_) => self.trace(*self.sources.get(&value)?, update, most)?,
            Operation::Math(MathFn::MulAdd, ref all) => {
                self.trace(all[2], update, most)?;
                let factor = Some(all[1]);
                update.steps.push(Step {
                    factor,
                    ..Step::new(Add, all[0])
                });
            }
            Operation::Select {
                condition,
                then,
                otherwise,
            } => {
                let (old, step) = self.extreme(condition, then)?;
                let load = self.load_of(&self.current, old, update.store)?;
                (old == otherwise && self.uses[&old] == 2).then_some(())?;
                update.load = load;
                update.steps.push(step);
                update.values.extend([old, condition]);
            }
            // A `bool` is a byte in memory.
            Operation::Cast(truth) if is_bool(truth) && value == update.store.2 => {
                self.trace(truth, update, most)?;
            }
            Operation::Compare(CompareOp::Ne, byte, zero)
                if self.kernel.as_constant(zero)?.bits() == 0
                    && self.kernel.type_of(byte).scalar == Scalar::U8
                    && self.bools.contains(&update.store.0) =>
            {
                self.trace(byte, update, most)?;
            }
            Operation::Binary(op, left, right) => {
                let commutes = matches!(op, Add | Mul | And | Or | Xor | Min | Max);
                (commutes || matches!(op, Sub | Div | Shl | Shr)).then_some(())?;
                let operand = match self.trace(left, update, most) {
                    Some(()) => right,
                    None if commutes => self.trace(right, update, most).map(|()| left)?,
                    None => return None,
                };
                let fits = Operation::Fits(op, left, right);
                let mut checks = self.checks.iter().copied();
                let check = checks.rfind(|check| *self.kernel.operation(check.0) == fits);
                update.values.extend(check.map(|check| check.0));
                update.steps.push(Step {
                    check,
                    ..Step::new(op, operand)
                });
            }
            _ => return None,
        }
        update.values.push(value);
        Some(())
    }

    /// Whether nothing else reads the variables that the update goes through.
    fn owns_variables(&self, update: &Update) -> bool {
        let read = |value: Value| match *self.kernel.operation(value) {
            Operation::Get(variable) => Some(variable),
            _ => None,
        };
        let own = Vec::from_iter(update.values.iter().filter_map(|value| read(*value)));
        let mut is_alone = true;
        let block = if own.is_empty() {
            &[][..]
        } else {
            &self.kernel.body
        };
        walk(block, |statement| {
            if let Statement::Let(value) = statement
                && read(*value).is_some_and(|variable| own.contains(&variable))
            {
                is_alone &= update.values.contains(value);
            }
        });
        is_alone
    }

    /// What `new` is compared with, and the step that takes `new` where `condition` holds.
    fn extreme(&self, condition: Value, new: Value) -> Option<(Value, Step)> {
        let Operation::Compare(op, left, right) = *self.kernel.operation(condition) else {
            return None;
        };
        let is_new = |value| self.found.number(value) == self.found.number(new);
        let (old, operand, op) = match (op, is_new(left)) {
            (CompareOp::Gt | CompareOp::Ge, true) => (right, left, Max),
            (CompareOp::Lt | CompareOp::Le, true) => (right, left, Min),
            (CompareOp::Gt | CompareOp::Ge, false) => (left, right, Min),
            (CompareOp::Lt | CompareOp::Le, false) => (left, right, Max),
            _ => return None,
        };
        let step = Step {
            compares: true,
            ..Step::new(op, operand)
        };
        (is_new(operand) && self.is_private_to_update(condition)).then_some((old, step))
    }

    /// `if v > x[k] { x[k] = v }` and its kin. The updates from `first` on are inside it.
    fn replacement(&self, branch: &Statement, loads: &[Key], first: usize) -> Option<Update> {
        let Statement::If {
            condition,
            then,
            otherwise,
        } = branch
        else {
            return None;
        };
        let (last, before) = then.split_last().filter(|_| otherwise.is_empty())?;
        let Statement::Store {
            memory,
            index,
            value,
            ..
        } = *last
        else {
            return None;
        };
        let number = |value| self.found.number(value);
        let is_idle = |statement: &Statement| match *statement {
            Statement::Let(_) => writes(self.kernel, statement).is_none(),
            Statement::Check { condition, .. } => {
                (self.checks.iter()).any(|passed| number(passed.0) == number(condition))
            }
            Statement::Store { value, .. } => (self.found.all[first..].iter())
                .any(|update| update.store.2 == value && update.steps.is_empty()),
            _ => false,
        };
        let (store, (old, step)) = ((memory, index, value), self.extreme(*condition, value)?);
        let load = self.load_of(loads, old, store)?;
        (self.is_private_to_update(old) && before.iter().all(is_idle)).then(|| Update {
            load,
            store,
            condition: Some(*condition),
            steps: vec![step],
            values: vec![old, *condition],
        })
    }
}
