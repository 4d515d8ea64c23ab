//! Puts the copies' loads first and their stores last, each place once, and neighbours as vectors.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::slice;

use super::polynomial::{Algebra, Polynomial};
use super::strips::Strips;
use crate::ir::structure::{self, any, is_loop, touched};
use crate::ir::vectors::{from_lanes, lane_of};
use crate::ir::walk::splice;
use crate::ir::{BinaryOp, Block, Builder, Kernel, Memory, Operation, Scalar, Statement, Value};
use crate::transform::parameters::unroll::Site;
use crate::transform::redefine;

/// What the plan knows of the copies' accesses.
#[derive(Default)]
pub struct Notes {
    /// A modulus, and the index's remainder by it.
    pub alignments: HashMap<Site, (u32, u32)>,
    pub harmless: HashSet<Site>,
    pub strips: Strips,
}

/// Accesses whose indices differ by constants.
struct Class {
    memory: Memory,
    scalar: Scalar,
    /// The first one's index, from which the offsets count, and its constant.
    anchor: (Value, u64),
    /// A modulus, and the anchor's remainder by it.
    alignment: (i64, i64),
    /// The value at each offset. Loads get theirs as they are written.
    places: BTreeMap<i64, Option<Value>>,
}

impl Class {
    /// The first offset and the length of the longest aligned vector that has only these places.
    fn piece(&self, offset: i64) -> (i64, u32) {
        let (modulus, residue) = self.alignment;
        let lengths = (1..=modulus.ilog2()).rev().map(|power| 1 << power);
        let mut pieces =
            lengths.map(|length| (offset - (residue + offset).rem_euclid(length), length));
        let is_full = |(start, length): &(i64, i64)| {
            self.places.range(*start..start + length).count() as i64 == *length
        };
        pieces
            .find(is_full)
            .map_or((offset, 1), |(start, length)| (start, length as u32))
    }

    /// In 64 bits, where the offset costs nothing.
    fn index(&self, builder: &mut Builder, offset: i64) -> Value {
        let anchor = builder.cast(self.anchor.0, Scalar::I64);
        builder.binary_with(BinaryOp::Add, anchor, offset)
    }

    fn load(&mut self, builder: &mut Builder, offset: i64) -> Value {
        if self.places[&offset].is_none() {
            let (start, length) = self.piece(offset);
            let index = self.index(builder, start);
            let piece = builder.load(self.scalar.vector(length), self.memory, index);
            for (lane, offset) in (0..length).zip(start..) {
                self.places
                    .insert(offset, Some(lane_of(builder, piece, lane)));
            }
        }
        self.places[&offset].expect("it was just loaded")
    }

    fn store(&self, builder: &mut Builder) {
        for offset in self.places.keys() {
            let (start, length) = self.piece(*offset);
            if start == *offset {
                let stored = |lane: u32| self.places[&(start + i64::from(lane))];
                let piece = from_lanes(builder, length, |_, lane| {
                    stored(lane).expect("a store has a value")
                });
                let index = self.index(builder, start);
                builder.store(self.memory, index, piece);
            }
        }
    }
}

struct Classes<'a> {
    algebra: Algebra,
    notes: &'a Notes,
    positions: HashMap<(Memory, Scalar, Polynomial), usize>,
    all: Vec<Class>,
}

impl<'a> Classes<'a> {
    fn new(notes: &'a Notes, counter: Scalar) -> Self {
        Self {
            algebra: Algebra::new(counter),
            notes,
            positions: HashMap::new(),
            all: Vec::new(),
        }
    }

    /// Gives the access's class and offset.
    fn add(&mut self, kernel: &Kernel, site: Site, value: Option<Value>) -> (usize, i64) {
        let (memory, index, scalar) = site;
        let (rest, constant) = self.algebra.split(kernel, index);
        let next = self.all.len();
        let at = *self.positions.entry((memory, scalar, rest)).or_insert(next);
        if at == next {
            self.all.push(Class {
                memory,
                scalar,
                anchor: (index, constant),
                alignment: (1, 0),
                places: BTreeMap::new(),
            });
        }
        let class = &mut self.all[at];
        let offset = self.algebra.distance(class.anchor.1, constant);
        class.places.insert(offset, value);
        if let Some(&(modulus, residue)) = self.notes.alignments.get(&site) {
            class.alignment = class
                .alignment
                .max((modulus.into(), i64::from(residue) - offset));
        }
        (at, offset)
    }
}

/// The copies must not depend on each other through the `movable` memories.
pub fn write(
    builder: &mut Builder,
    mut copies: Vec<Block>,
    movable: &HashSet<Memory>,
    notes: &Notes,
    counter: Scalar,
) {
    let kernel = &builder.kernel;
    let (mut loads, mut places) = (Classes::new(notes, counter), HashMap::new());
    let (mut early, mut firsts) = (HashSet::new(), HashMap::new());
    for (value, site) in copies
        .iter()
        .flat_map(|copy| early_loads(kernel, copy, movable, notes))
    {
        let place = loads.add(kernel, site, None);
        places.insert(value, place);
        (loads.algebra).equate(value, *firsts.entry(place).or_insert(value));
        mark(kernel, value, &mut early);
    }
    let mut memories = Vec::from_iter(movable.iter().copied());
    memories.sort_unstable();
    let late = |memory| take_stores(kernel, &mut copies, memory, Classes::new(notes, counter));
    let stores: Vec<Class> = memories.into_iter().filter_map(late).flatten().collect();
    let (mut first, mut rest) = (Block::new(), copies.concat());
    splice(&mut rest, &mut |statement, kept| match statement {
        Statement::Let(value) if early.contains(&value) => first.push(statement),
        _ => kept.push(statement),
    });
    for statement in first {
        match statement {
            Statement::Let(value) if places.contains_key(&value) => {
                let (class, offset) = places[&value];
                let loaded = loads.all[class].load(builder, offset);
                redefine(builder, value, loaded);
            }
            other => builder.push(other),
        }
    }
    rest.into_iter()
        .for_each(|statement| builder.push(statement));
    stores.iter().for_each(|class| class.store(builder));
}

/// Adds `value` and all that it is computed from.
fn mark(kernel: &Kernel, value: Value, marked: &mut HashSet<Value>) {
    let mut pending = vec![value];
    while let Some(value) = pending.pop() {
        if marked.insert(value) {
            pending.extend(kernel.operation(value).operands());
        }
    }
}

/// The loads that always run or do no harm, and need nothing that the copy stores, sets or checks.
fn early_loads(
    kernel: &Kernel,
    copy: &Block,
    movable: &HashSet<Memory>,
    notes: &Notes,
) -> Vec<(Value, Site)> {
    let (mut found, mut late, mut written) = (Vec::new(), HashSet::new(), Vec::new());
    let is_check = |one: &Statement| matches!(one, Statement::Check { .. });
    for outer in copy.chunks(1).take_while(|one| !any(one, is_check)) {
        let (always_runs, has_loop) = (matches!(outer, [Statement::Let(_)]), any(outer, is_loop));
        structure::walk(outer, |statement| {
            written.extend(structure::writes(kernel, statement));
            let Statement::Let(value) = *statement else {
                return;
            };
            let operation = kernel.operation(value);
            let is_early = match *operation {
                _ if has_loop || operation.operands().iter().any(|one| late.contains(one)) => false,
                Operation::Load { memory, index, .. } => {
                    let site = (memory, index, kernel.type_of(value).scalar);
                    let may_move = movable.contains(&memory) && !written.contains(&memory);
                    let is_repeated = found.iter().any(|own: &(_, Site)| own.1 == site);
                    let is_safe = always_runs || is_repeated || notes.harmless.contains(&site);
                    let is_early = may_move && is_safe;
                    found.extend(is_early.then_some((value, site)));
                    is_early
                }
                _ if always_runs => operation.is_pure(),
                _ => is_index_arithmetic(kernel, value),
            };
            late.extend((!is_early).then_some(value));
        });
    }
    found
}

/// Whether the value has the same linear form, modulo 2^32, with and without its conditions.
fn is_index_arithmetic(kernel: &Kernel, value: Value) -> bool {
    use BinaryOp::{Add, Mul, Sub};
    let operation = kernel.operation(value);
    let mut scalars = operation
        .operands()
        .into_iter()
        .chain([value])
        .map(|one| kernel.type_of(one).scalar);
    matches!(
        operation,
        Operation::Binary(Add | Sub | Mul, ..) | Operation::Cast(_)
    ) && scalars.all(|scalar| scalar.is_integer() && scalar.bits() >= 32)
}

/// Takes the stores to `memory` out of the copies, if all can wait to the end in the order of their
/// classes.
fn take_stores(
    kernel: &Kernel,
    copies: &mut [Block],
    memory: Memory,
    mut classes: Classes,
) -> Option<Vec<Class>> {
    let store = |statement: &Statement| match *statement {
        Statement::Store {
            memory: own,
            index,
            value,
            ..
        } if own == memory => Some(((memory, index, kernel.type_of(value).scalar), value)),
        _ => None,
    };
    for copy in copies.iter() {
        let mut latest = 0;
        for statement in copy.iter().skip_while(|one| store(one).is_none()) {
            let Some((site, value)) = store(statement) else {
                let others = touched(kernel, slice::from_ref(statement)).concat();
                (!others.contains(&memory)).then_some(())?;
                continue;
            };
            let (class, _) = classes.add(kernel, site, Some(value));
            latest = Some(class).filter(|class| *class >= latest)?;
        }
    }
    for copy in copies {
        copy.retain(|statement| store(statement).is_none());
    }
    Some(classes.all)
}
