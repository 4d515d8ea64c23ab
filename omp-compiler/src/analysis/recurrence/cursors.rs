//! Finds cursors: variables that move past each element that they index, as in `out[at] = x; at += 1`.
//!
//! An index is a linear form modulo the narrowest type that it is computed in. In a buffer with under
//! half as many elements as that type has values, the stores then never meet.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::slice;

use super::scans::varying;
use super::{Graph, Place};
use crate::analysis::Linear;
use crate::analysis::parts::unbroken;
use crate::ir::structure::{any, jumps_out, outer_assignments};
use crate::ir::{BinaryOp, Handle, Kernel, Memory, Operation, Statement, Value, Variable};

/// The symbol for the variable. Any other is one more than the number of a value that never changes.
const CURSOR: usize = 0;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Cursor {
    pub memory: Memory,
    pub variable: Variable,
    /// Those of the narrowest type.
    pub bits: u32,
    /// Set if it stores to every scalar that it passes, and all have one size.
    pub filled: Option<Filled>,
}

/// The index of the next scalar is `scale × cursor + offset`, plus each value times its factor.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Filled {
    pub scale: i128,
    pub offset: i128,
    pub terms: Vec<(Value, i128)>,
    pub scalar_bytes: u32,
    /// Whether no part of an index is greater than the whole, if the cursor and the values are natural.
    pub only_adds: bool,
}

/// Statements that run all or not at all.
#[derive(Default)]
struct Segment {
    /// In terms of the cursor at its start.
    forms: HashMap<Value, Linear>,
    advance: i128,
    /// With the size of what they store.
    stores: Vec<(u32, Linear)>,
}

struct Follower<'a> {
    kernel: &'a Kernel,
    graph: &'a Graph<'a>,
    varying: &'a HashSet<Value>,
    memory: Memory,
    variable: Variable,
    bits: u32,
    only_adds: bool,
    /// The last is still open.
    segments: Vec<Segment>,
}

impl Cursor {
    /// `None` unless all that `block` does with `memory` is to store at a cursor from outside it.
    pub fn find(kernel: &Kernel, block: &[Statement], memory: Memory) -> Option<Self> {
        let (graph, varying) = (&Graph::new(kernel, block), &varying(kernel, block));
        outer_assignments(block).into_iter().find_map(|variable| {
            let mut follower = Follower {
                kernel,
                graph,
                varying,
                memory,
                variable,
                bits: kernel.variables[variable].scalar.bits(),
                only_adds: true,
                segments: vec![Segment::default()],
            };
            follower.block(block)?;
            follower.finish()
        })
    }
}

impl Follower<'_> {
    fn open(&mut self) -> &mut Segment {
        self.segments.last_mut().expect("one is always open")
    }

    fn matters(&self, statement: &Statement) -> bool {
        match Place::touched(self.kernel, statement) {
            Some((Place::Element(memory, ..), ..)) => memory == self.memory,
            Some((Place::Variable(variable), _, writes)) => writes && variable == self.variable,
            None => false,
        }
    }

    fn block(&mut self, block: &[Statement]) -> Option<()> {
        for statement in block {
            let alone = slice::from_ref(statement);
            let matters = any(alone, |one| self.matters(one));
            match *statement {
                Statement::Let(_) if matters => return None,
                Statement::Let(value) => {
                    let form = self.compute(value);
                    self.open().forms.extend(form.map(|own| (value, own)));
                }
                Statement::Set(_, value) if matters => {
                    let moved = self.form(value)?.minus(&Linear::symbol(CURSOR))?;
                    self.open().advance = moved.as_number().filter(|own| *own >= 0)?;
                }
                Statement::Store { index, value, .. } if matters => {
                    let store = (self.kernel.type_of(value).bytes(), self.form(index)?);
                    self.open().stores.push(store);
                }
                _ if let Some(body) = unbroken(statement) => self.block(body)?,
                _ if matters || jumps_out(alone, None) => {
                    for inner in statement.blocks() {
                        self.segments.push(Segment::default());
                        self.block(inner)?;
                    }
                    self.segments.push(Segment::default());
                }
                _ => {}
            }
        }
        Some(())
    }

    fn form(&mut self, value: Value) -> Option<Linear> {
        let scalar = self.kernel.type_of(value).scalar;
        scalar.is_integer().then_some(())?;
        match self.kernel.as_constant(value) {
            Some(number) => Some(Linear::number(number.as_integer())),
            None if self.varying.contains(&value) => self.open().forms.get(&value).cloned(),
            None => Some(Linear::symbol(self.graph.number(value).index() + 1)),
        }
    }

    fn compute(&mut self, value: Value) -> Option<Linear> {
        let scalar = self.kernel.type_of(value).scalar;
        (scalar.is_integer() && self.varying.contains(&value)).then_some(())?;
        let form = match *self.kernel.operation(value) {
            Operation::Get(own) if own == self.variable => {
                Linear::symbol(CURSOR).plus(self.open().advance)?
            }
            Operation::Cast(from) => self.form(from)?,
            Operation::Binary(op, left, right) => {
                let (left, right) = (self.form(left)?, self.form(right)?);
                self.only_adds &= op != BinaryOp::Sub && left.constant.min(right.constant) >= 0;
                match (op, left.as_number(), right.as_number()) {
                    (BinaryOp::Add, ..) => left.plus_times(&right, 1)?,
                    (BinaryOp::Sub, ..) => left.minus(&right)?,
                    (BinaryOp::Mul, Some(factor), _) => right.times(factor)?,
                    (BinaryOp::Mul, _, Some(factor)) => left.times(factor)?,
                    _ => return None,
                }
            }
            _ => return None,
        };
        self.bits = self.bits.min(scalar.bits());
        Some(form)
    }

    fn finish(self) -> Option<Cursor> {
        // Each size's store with the lowest offset.
        let mut firsts = BTreeMap::<u32, &Linear>::new();
        for (size, form) in self.segments.iter().flat_map(|own| &own.stores) {
            let first = firsts.entry(*size).or_insert(form);
            (first.terms == form.terms).then_some(())?;
            if form.constant < first.constant {
                *first = form;
            }
        }
        let mut fills = firsts.len() == 1;
        for (size, first) in &firsts {
            for segment in &self.segments {
                let width = first.coefficient(CURSOR).checked_mul(segment.advance)?;
                let stores = segment.stores.iter().filter(|own| own.0 == *size);
                let offsets =
                    BTreeSet::from_iter(stores.map(|own| own.1.constant - first.constant));
                let is_inside = offsets.last().is_none_or(|last| *last < width);
                (is_inside && (0..1 << 16).contains(&width)).then_some(())?;
                fills &= offsets.len() as i128 == width;
            }
        }
        let (&scalar_bytes, first) = firsts.first_key_value()?;
        // A move with no store has no check, and could take the cursor all the way round.
        let is_blind = |own: &Segment| own.advance > 0 && own.stores.is_empty();
        (!self.segments.iter().any(is_blind) && (32..=64).contains(&self.bits)).then_some(())?;
        let others = first.terms.iter().filter(|term| term.0 != CURSOR);
        let filled = fills.then(|| Filled {
            scale: first.coefficient(CURSOR),
            offset: first.constant,
            terms: Vec::from_iter(others.map(|term| (Value::from_index(term.0 - 1), term.1))),
            scalar_bytes,
            only_adds: self.only_adds,
        });
        Some(Cursor {
            memory: self.memory,
            variable: self.variable,
            bits: self.bits,
            filled,
        })
    }
}
