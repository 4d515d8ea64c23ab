//! Expressions over a loop's state and over values of which nothing is known.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use crate::ir::{BinaryOp, CompareOp, Constant, Handle, Memory, Operation, Scalar, UnaryOp, Value};

/// Equal expressions have one handle.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Term(usize);

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Node {
    Constant(Constant),
    /// Any value that does not depend on the state.
    Input {
        number: usize,
        may_be_nan: bool,
    },
    /// An index into memory that has been written this many times.
    Load(Memory, usize, Term),
    /// What a field of an element of the state was when the iteration began.
    State {
        element: usize,
        field: usize,
    },
    /// Any value that the state may have.
    Operand {
        number: usize,
        may_be_nan: bool,
    },
    /// It depends on the state in a way that is not followed.
    Lost,
    /// The operation's own operands are placeholders.
    Apply(Operation, Vec<Term>),
}

/// A sum of terms with factors, and a constant.
pub type Linear = (BTreeMap<Term, i128>, i128);

#[derive(Clone, Default)]
pub struct Terms {
    /// Each with its type, and whether it depends on the state.
    nodes: Vec<(Node, Scalar, bool)>,
    known: HashMap<(Node, Scalar), Term>,
}

fn hole() -> Value {
    Value::from_index(0)
}

impl Terms {
    pub fn node(&self, term: Term) -> &Node {
        &self.nodes[term.0].0
    }

    pub fn scalar(&self, term: Term) -> Scalar {
        self.nodes[term.0].1
    }

    pub fn has_state(&self, term: Term) -> bool {
        self.nodes[term.0].2
    }

    pub fn as_constant(&self, term: Term) -> Option<Constant> {
        match self.node(term) {
            Node::Constant(constant) => Some(*constant),
            _ => None,
        }
    }

    pub fn add(&mut self, node: Node, scalar: Scalar) -> Term {
        let has_state = match &node {
            Node::Constant(_) | Node::Input { .. } | Node::Load(..) => false,
            Node::State { .. } | Node::Operand { .. } | Node::Lost => true,
            Node::Apply(_, operands) => operands.iter().any(|own| self.has_state(*own)),
        };
        *self.known.entry((node.clone(), scalar)).or_insert_with(|| {
            self.nodes.push((node, scalar, has_state));
            Term(self.nodes.len() - 1)
        })
    }

    pub fn constant(&mut self, constant: Constant) -> Term {
        self.add(Node::Constant(constant), constant.scalar())
    }

    pub fn number(&mut self, scalar: Scalar, bits: usize) -> Term {
        self.constant(Constant::from_bits(scalar, bits as u128))
    }

    pub fn input(&mut self, scalar: Scalar) -> Term {
        self.unknown(scalar, false, true)
    }

    /// A value unlike any other so far.
    pub fn unknown(&mut self, scalar: Scalar, is_state: bool, may_be_nan: bool) -> Term {
        let number = self.nodes.len();
        let node = match is_state {
            true => Node::Operand { number, may_be_nan },
            false => Node::Input { number, may_be_nan },
        };
        self.add(node, scalar)
    }

    pub fn apply(&mut self, mut operation: Operation, operands: Vec<Term>, to: Scalar) -> Term {
        operation.for_each_operand(|operand| *operand = hole());
        let known = |at: usize| self.as_constant(*operands.get(at)?);
        let folded = match (&operation, known(0), known(1)) {
            (Operation::Select { .. }, Some(condition), _) => {
                return operands[if condition.as_bool() { 1 } else { 2 }];
            }
            (Operation::Select { .. }, ..) if operands[1] == operands[2] => return operands[1],
            (Operation::Cast(_), ..) if self.scalar(operands[0]) == to => return operands[0],
            (Operation::Cast(_), Some(from), _) => Some(from.cast(to)),
            (Operation::Unary(op, _), Some(only), _) => Some(only.unary(*op)),
            (Operation::Binary(op, ..), Some(left), Some(right)) => left.binary(*op, right),
            (Operation::Compare(op, ..), Some(left), Some(right)) => {
                Some(Constant::from_bool(left.compare(*op, right)))
            }
            // A `bool` that has been through memory.
            (Operation::Compare(CompareOp::Ne, ..), _, Some(zero))
                if zero.bits() == 0
                    && let Node::Apply(Operation::Cast(_), from) = self.node(operands[0])
                    && self.scalar(from[0]) == Scalar::Bool =>
            {
                return from[0];
            }
            _ => None,
        };
        self.add(
            folded.map_or(Node::Apply(operation, operands), Node::Constant),
            to,
        )
    }

    pub fn binary(&mut self, op: BinaryOp, left: Term, right: Term) -> Term {
        let operation = Operation::Binary(op, hole(), hole());
        self.apply(operation, vec![left, right], self.scalar(left))
    }

    pub fn compare(&mut self, op: CompareOp, left: Term, right: Term) -> Term {
        let operation = Operation::Compare(op, hole(), hole());
        self.apply(operation, vec![left, right], Scalar::Bool)
    }

    pub fn not(&mut self, term: Term) -> Term {
        let operation = Operation::Unary(UnaryOp::Not, hole());
        self.apply(operation, vec![term], Scalar::Bool)
    }

    pub fn select(&mut self, condition: Term, then: Term, otherwise: Term) -> Term {
        let operation = Operation::Select {
            condition: hole(),
            then: hole(),
            otherwise: hole(),
        };
        let operands = vec![condition, then, otherwise];
        self.apply(operation, operands, self.scalar(then))
    }

    /// Between a type and the one that it has in memory.
    pub fn convert(&mut self, term: Term, to: Scalar) -> Term {
        if to == Scalar::Bool && self.scalar(term) != to {
            let zero = self.number(self.scalar(term), 0);
            return self.compare(CompareOp::Ne, term, zero);
        }
        self.apply(Operation::Cast(hole()), vec![term], to)
    }

    /// `conditions` joined by `op`, which is `And` or `Or`.
    pub fn joined(&mut self, op: BinaryOp, conditions: &[Term]) -> Term {
        let each = conditions.iter().copied();
        let joined = each.reduce(|all, next| self.binary(op, all, next));
        joined.unwrap_or_else(|| self.constant(Constant::from_bool(op == BinaryOp::And)))
    }

    /// The parts of the state that `term` is computed from.
    pub fn sources(&self, term: Term) -> BTreeSet<Term> {
        let (mut pending, mut seen, mut found) = (vec![term], HashSet::new(), BTreeSet::new());
        while let Some(term) = pending.pop() {
            match self.node(term) {
                _ if !self.has_state(term) || !seen.insert(term) => {}
                Node::Apply(_, operands) => pending.extend(operands),
                _ => drop(found.insert(term)),
            }
        }
        found
    }

    /// `term` with parts of the state replaced. `done` starts with their replacements.
    pub fn replace(&mut self, term: Term, done: &mut HashMap<Term, Term>) -> Term {
        if let Some(known) = done.get(&term) {
            return *known;
        }
        let (Node::Apply(operation, operands), scalar, true) = self.nodes[term.0].clone() else {
            return term;
        };
        let operands = operands.into_iter().map(|own| self.replace(own, done));
        let operands = operands.collect();
        let replaced = self.apply(operation, operands, scalar);
        done.insert(term, replaced);
        replaced
    }

    /// Adds `factor` times an index to `sum`. Addresses that are in bounds don't wrap.
    pub fn add_index(&self, index: Term, factor: i128, sum: &mut Linear) {
        let scale = |term: &Term| self.as_constant(*term).map(Constant::as_integer);
        let is_index = |term: &Term| self.scalar(*term).unsigned() == Scalar::U64;
        match self.node(index) {
            Node::Constant(own) => {
                sum.1 = sum.1.wrapping_add(factor.wrapping_mul(own.as_integer()))
            }
            Node::Apply(Operation::Cast(_), from) if is_index(&from[0]) && is_index(&index) => {
                self.add_index(from[0], factor, sum)
            }
            Node::Apply(Operation::Binary(BinaryOp::Add, ..), parts)
                if sum.0.len() < 8 && parts[0] != parts[1] =>
            {
                (parts.iter()).for_each(|part| self.add_index(*part, factor, sum))
            }
            Node::Apply(Operation::Binary(BinaryOp::Mul, ..), parts)
                if let Some(product) = scale(&parts[1]).and_then(|by| by.checked_mul(factor)) =>
            {
                self.add_index(parts[0], product, sum)
            }
            _ => {
                let own = sum.0.entry(index).or_default();
                *own = own.wrapping_add(factor);
                sum.0.retain(|_, factor| *factor != 0);
            }
        }
    }
}
