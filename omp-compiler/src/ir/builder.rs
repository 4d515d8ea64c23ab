//! Writes kernels, folding constants and sharing repeated pure work on the way.

use std::collections::HashMap;

use super::{
    AtomicOp, BinaryOp, Block, CompareOp, Constant, Definition, For, Kernel, Label, MathFn, Memory,
    Operation, Scalar, Statement, Type, UnaryOp, Value, Variable,
};

pub struct Builder {
    pub kernel: Kernel,
    /// The innermost is last.
    open_blocks: Vec<Block>,
    /// Constants, and the pure values that are visible from here.
    visible: HashMap<(Type, Operation), Value>,
}

impl Builder {
    /// Goes on from the end of `kernel`'s body.
    pub fn new(mut kernel: Kernel) -> Self {
        let body = std::mem::take(&mut kernel.body);
        Self {
            kernel,
            open_blocks: vec![body],
            visible: HashMap::new(),
        }
    }

    pub fn finish(mut self) -> Kernel {
        self.kernel.body = self.close_block();
        assert!(self.open_blocks.is_empty(), "a block was left open");
        self.kernel
    }

    pub fn push(&mut self, statement: Statement) {
        self.open_blocks
            .last_mut()
            .expect("the body is open")
            .push(statement);
    }

    /// Sends statements to a new block until [`Self::close_block`].
    pub fn open_block(&mut self) {
        self.open_blocks.push(Block::new());
    }

    pub fn close_block(&mut self) -> Block {
        let block = self.open_blocks.pop().expect("a block is open");
        for statement in &block {
            if let Statement::Let(value) = statement {
                let Definition { ty, operation } = self.kernel.values[*value].clone();
                self.visible.remove(&(ty, operation));
            }
        }
        block
    }

    /// Whether statements go straight to the kernel's body.
    pub fn is_at_top_level(&self) -> bool {
        self.open_blocks.len() == 1
    }

    /// The statements that `fill` writes.
    pub fn block(&mut self, fill: impl FnOnce(&mut Self)) -> Block {
        self.open_block();
        fill(self);
        self.close_block()
    }

    pub fn scalar_of(&self, value: Value) -> Scalar {
        self.kernel.type_of(value).scalar
    }

    /// Gives the element's value from before.
    pub fn atomic(
        &mut self,
        op: AtomicOp,
        (memory, index): (Memory, Value),
        value: Value,
    ) -> Value {
        self.compute(
            self.scalar_of(value),
            Operation::Atomic {
                op,
                memory,
                index,
                value,
            },
        )
    }

    /// Computes `operation` here, unless its result is already known.
    pub fn compute(&mut self, ty: impl Into<Type>, operation: Operation) -> Value {
        let ty = ty.into();
        if let Some(value) = self.simplify(ty, &operation) {
            return value;
        }
        let key = (ty, operation.clone());
        if let Some(value) = self.visible.get(&key) {
            return *value;
        }
        let value = self.kernel.values.push(Definition { ty, operation });
        if !matches!(
            key.1,
            Operation::Constant(_) | Operation::Parameter(_) | Operation::LoopIndex(_)
        ) {
            self.push(Statement::Let(value));
        }
        if key.1.is_pure() {
            self.visible.insert(key, value);
        }
        value
    }

    fn simplify(&mut self, ty: Type, operation: &Operation) -> Option<Value> {
        let known = |value: Value| self.kernel.as_constant(value);
        let folded = match *operation {
            Operation::Cast(value) | Operation::Bitcast(value)
                if self.kernel.type_of(value) == ty =>
            {
                return Some(value);
            }
            Operation::Select {
                then, otherwise, ..
            } if then == otherwise => return Some(then),
            Operation::Select {
                condition,
                then,
                otherwise,
            } => {
                return Some(if known(condition)?.as_bool() {
                    then
                } else {
                    otherwise
                });
            }
            Operation::Cast(value) => known(value)?.cast(ty.scalar),
            Operation::Bitcast(value) if ty.lanes == 1 => {
                Constant::from_bits(ty.scalar, known(value)?.bits())
            }
            Operation::Unary(op, value) => known(value)?.unary(op),
            Operation::Compare(op, left, right) => {
                Constant::from_bool(known(left)?.compare(op, known(right)?))
            }
            Operation::Fits(op, left, right) => match (known(left), known(right)) {
                (Some(left), Some(right)) => Constant::from_bool(left.fits(op, right)),
                _ => (self.drop_identity(op, left, right)).map(|_| Constant::from_bool(true))?,
            },
            Operation::Binary(op, left, right) => match (known(left), known(right)) {
                (Some(left), Some(right)) => left.binary(op, right)?,
                _ => return self.drop_identity(op, left, right),
            },
            _ => return None,
        };
        Some(self.constant(folded))
    }

    /// `x + 0`, `x * 1`, `x & false` and their kin. Floats keep theirs, for NaN and signed zeros.
    fn drop_identity(&self, op: BinaryOp, left: Value, right: Value) -> Option<Value> {
        use BinaryOp::{Add, And, Div, Mul, Or, Shl, Shr, Sub, Xor};
        let with_constant = |other: Value, value: Value| {
            let constant = self
                .kernel
                .as_constant(value)
                .filter(|constant| !constant.scalar().is_float())?;
            let all_ones = constant.unary(UnaryOp::Not).bits() == 0;
            match (op, constant.bits()) {
                (Add | Sub | Or | Xor | Shl | Shr, 0) | (Mul | Div, 1) => Some(other),
                (Mul | And, 0) => Some(value),
                (And, _) if all_ones => Some(other),
                (Or, _) if all_ones => Some(value),
                _ => None,
            }
        };
        let commutes = matches!(op, Add | Mul | And | Or | Xor);
        with_constant(left, right).or_else(|| with_constant(right, left).filter(|_| commutes))
    }

    pub fn constant(&mut self, constant: Constant) -> Value {
        self.compute(constant.scalar(), Operation::Constant(constant))
    }

    /// `value as scalar`.
    pub fn number(&mut self, scalar: Scalar, value: impl Into<i128>) -> Value {
        self.constant(Constant::from_integer(scalar, value.into()))
    }

    pub fn boolean(&mut self, value: bool) -> Value {
        self.constant(Constant::from_bool(value))
    }

    /// Adds a scalar argument to the kernel.
    pub fn parameter(&mut self, scalar: Scalar) -> Value {
        self.kernel.parameters.push(scalar);
        self.compute(
            scalar,
            Operation::Parameter(self.kernel.parameters.len() - 1),
        )
    }

    pub fn unary(&mut self, op: UnaryOp, value: Value) -> Value {
        self.compute(self.kernel.type_of(value), Operation::Unary(op, value))
    }

    pub fn binary(&mut self, op: BinaryOp, left: Value, right: Value) -> Value {
        self.compute(
            self.kernel.type_of(left),
            Operation::Binary(op, left, right),
        )
    }

    /// `left op right`, where `right` is a number of `left`'s type.
    pub fn binary_with(&mut self, op: BinaryOp, left: Value, right: impl Into<i128>) -> Value {
        let right = self.number(self.scalar_of(left), right);
        self.binary(op, left, right)
    }

    pub fn compare(&mut self, op: CompareOp, left: Value, right: Value) -> Value {
        let ty = Scalar::Bool.vector(self.kernel.type_of(left).lanes);
        self.compute(ty, Operation::Compare(op, left, right))
    }

    /// `left op right`, where `right` is a number of `left`'s type.
    pub fn compare_with(&mut self, op: CompareOp, left: Value, right: impl Into<i128>) -> Value {
        let right = self.number(self.scalar_of(left), right);
        self.compare(op, left, right)
    }

    pub fn select(&mut self, condition: Value, then: Value, otherwise: Value) -> Value {
        self.compute(
            self.kernel.type_of(then),
            Operation::Select {
                condition,
                then,
                otherwise,
            },
        )
    }

    pub fn cast(&mut self, value: Value, to: Scalar) -> Value {
        self.compute(
            to.vector(self.kernel.type_of(value).lanes),
            Operation::Cast(value),
        )
    }

    pub fn bitcast(&mut self, value: Value, to: impl Into<Type>) -> Value {
        self.compute(to, Operation::Bitcast(value))
    }

    pub fn math(&mut self, function: MathFn, arguments: &[Value]) -> Value {
        self.compute(
            self.kernel.type_of(arguments[0]),
            Operation::Math(function, arguments.to_vec()),
        )
    }

    /// Declares a variable that starts as `value`.
    pub fn variable(&mut self, value: Value) -> Variable {
        let variable = self.kernel.variables.push(self.kernel.type_of(value));
        self.push(Statement::Declare(variable));
        self.set(variable, value);
        variable
    }

    pub fn get(&mut self, variable: Variable) -> Value {
        self.compute(self.kernel.variables[variable], Operation::Get(variable))
    }

    pub fn set(&mut self, variable: Variable, value: Value) {
        self.push(Statement::Set(variable, value));
    }

    /// A vector must be aligned.
    pub fn load(&mut self, ty: impl Into<Type>, memory: Memory, index: Value) -> Value {
        self.compute(
            ty,
            Operation::Load {
                memory,
                index,
                aligned: true,
            },
        )
    }

    /// A vector must be aligned.
    pub fn store(&mut self, memory: Memory, index: Value, value: Value) {
        self.push(Statement::Store {
            memory,
            index,
            value,
            aligned: true,
            site: None,
        });
    }

    pub fn label(&mut self) -> Label {
        self.kernel.labels.push(())
    }

    pub fn if_then(&mut self, condition: Value, then: impl FnOnce(&mut Self)) {
        self.if_else(condition, then, |_| {});
    }

    pub fn if_else(
        &mut self,
        condition: Value,
        then: impl FnOnce(&mut Self),
        otherwise: impl FnOnce(&mut Self),
    ) {
        let (then, otherwise) = (self.block(then), self.block(otherwise));
        self.push(Statement::If {
            condition,
            then,
            otherwise,
        });
    }

    /// A loop with no body yet, to fill and [`push`](Self::push).
    pub fn empty_loop(&mut self, start: Value, end: Value) -> For {
        let label = self.label();
        let index = self.compute(self.kernel.type_of(start), Operation::LoopIndex(label));
        For {
            label,
            index,
            start,
            end,
            body: Block::new(),
            sharing: None,
            unroll: false,
        }
    }

    /// `for index in start..end { body(index) }`.
    pub fn for_range(&mut self, start: Value, end: Value, body: impl FnOnce(&mut Self, Value)) {
        let mut range = self.empty_loop(start, end);
        range.body = self.block(|builder| body(builder, range.index));
        self.push(Statement::For(range));
    }
}
