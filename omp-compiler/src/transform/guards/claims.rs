//! Has each iteration claim an element before it uses it, and fault if another has a claim that clashes.
//!
//! A *shadow* has a word for each scalar, zero at first. It gets the number of the first iteration to
//! claim it, a bit once that one writes, and a bit once a second reads. Of two claims that clash, the
//! later sees the earlier and stops, so the race itself never happens. Where there are readers, a second
//! word names one more of them for the message.
//!
//! A loop that runs twice needs no atomics: each iteration first stores its number, and then finds that
//! number still there, or another's.

use crate::analysis::recurrence::Key;
use crate::analysis::repeats::Repeats;
use crate::ir::BinaryOp::{Add, And, Div, Max, Min, Mul, Or, Rem, Sub};
use crate::ir::CompareOp::{Eq, Ne};
use crate::ir::structure::{find_loop, is_private};
use crate::ir::{
    AtomicOp, Block, Builder, Label, Memory, Operation, Scalar, SiteId, Statement, Value,
};
use crate::transform::parameters::guards::{Claims, Shadow};
use crate::transform::{add_scratch, push_rewritten, reopen};
use crate::{Message, Region, Site};

struct Level {
    label: Label,
    /// The lowest index, and how many there are at most from that on.
    low: Value,
    span: Value,
    /// The type in which a message shows the index.
    shown: Scalar,
}

struct Claimer<'a> {
    claims: &'a Claims,
    region: &'a mut Region,
    levels: Vec<Level>,
    /// Which of two runs this is, from 0.
    pass: Option<Value>,
    /// The loads on the way here, in this iteration.
    loads: Vec<Key>,
    /// The site of the directive, and of the latest check or store.
    site: Option<SiteId>,
}

/// An iteration's claim on one element.
#[derive(Clone, Copy)]
struct Claim {
    shadow: Memory,
    cell: Value,
    has_readers: bool,
    /// The iteration's number, from 1.
    own: Value,
    site: SiteId,
}

pub(super) fn insert(mut region: Region, claims: &Claims) -> Region {
    let (mut builder, body) = reopen(std::mem::take(&mut region.kernel));
    add_scratch(&mut builder.kernel, &claims.scratch);
    let levels = claims.levels.iter().map(|&label| {
        let index = find_loop(&body, label).index;
        let is_signed = builder.scalar_of(index).is_signed();
        Level {
            label,
            low: builder.parameter(Scalar::U64),
            span: builder.parameter(Scalar::U64),
            shown: if is_signed { Scalar::I64 } else { Scalar::U64 },
        }
    });
    let mut claimer = Claimer {
        claims,
        levels: levels.collect(),
        pass: claims.pass.map(|_| builder.parameter(Scalar::U64)),
        region: &mut region,
        loads: Vec::new(),
        site: None,
    };
    claimer.block(&mut builder, body, &[]);
    region.kernel = builder.finish();
    region
}

/// Its operands are the indices of two iterations, which have the `shown` types.
pub(super) fn add_race_site(
    region: &mut Region,
    name: &str,
    shown: &[Scalar],
    near: SiteId,
) -> SiteId {
    let iteration = match shown.len() {
        1 => "{}".to_owned(),
        count => format!("({})", vec!["{}"; count].join(", ")),
    };
    let rest = format!(
        " use the same element, and one of them writes it. Remove the directive, so that they \
         run in order, or add `independent({name})` if any order will do"
    );
    region.sites.push(Site {
        location: region.sites[near].location,
        operands: shown.repeat(2),
        message: Message::Introduced(
            format!("data race on `{name}`: "),
            Box::new(Message::Template(format!(
                "iterations {iteration} and {iteration}{rest}"
            ))),
        ),
        to_stderr: false,
    })
}

impl Claimer<'_> {
    fn written(&self) -> i128 {
        1 << (self.claims.word.bits() - 1)
    }

    fn shared(&self) -> i128 {
        self.written() >> 1
    }

    /// `indices` are those of the levels around `block`.
    fn block(&mut self, builder: &mut Builder, block: Block, indices: &[Value]) {
        let loads = self.loads.len();
        for mut statement in block {
            let mut indices = indices.to_vec();
            match &mut statement {
                Statement::For(range) => {
                    if let Some(sharing) = &mut range.sharing {
                        self.site = Some(sharing.site);
                        let shadows = self.claims.shadows.iter().map(|own| own.scratch);
                        sharing
                            .independent
                            .extend(shadows.chain(self.claims.sharing));
                        sharing.independent.sort_unstable();
                    }
                    if self.levels.iter().any(|level| level.label == range.label) {
                        indices.push(range.index);
                    }
                }
                Statement::Check { site, .. } => self.site = Some(*site),
                Statement::Let(value) if !indices.is_empty() => {
                    if let Operation::Load { memory, index, .. } = *builder.kernel.operation(*value)
                    {
                        let load = (memory, index, *value);
                        self.loads
                            .extend((indices.len() == self.levels.len()).then_some(load));
                        if let Some(claim) = self.claim(builder, (load, false), &indices) {
                            self.read(builder, claim);
                        }
                    }
                }
                Statement::Store {
                    memory,
                    index,
                    value,
                    site,
                    ..
                } if !indices.is_empty() => {
                    self.site = site.or(self.site);
                    let store = (*memory, *index, *value);
                    if let Some(pass) = self.pass.filter(|_| !is_private(&builder.kernel, store.0))
                    {
                        let claim = self.claim(builder, (store, true), &indices);
                        self.store_in_second_run(builder, pass, claim, statement);
                        continue;
                    }
                    self.store(builder, store, &indices);
                }
                _ => {}
            }
            push_rewritten(builder, statement, |builder, inner| {
                self.block(builder, inner, &indices)
            });
        }
        self.loads.truncate(loads);
    }

    /// `None` if the access needs none.
    fn claim(&mut self, builder: &mut Builder, access: (Key, bool), at: &[Value]) -> Option<Claim> {
        let (memory, index, value) = self.claims.accesses.get(&access)?.0;
        let key = (memory, builder.scalar_of(value).bytes());
        let mut shadows = self.claims.shadows.iter();
        let &Shadow {
            has_readers,
            scratch: shadow,
            ..
        } = shadows.find(|own| (own.memory, own.size) == key)?;
        let word = self.claims.word;
        let mut own = builder.number(word, 0);
        for (position, level) in self.levels.iter().enumerate() {
            let [low, span] = [level.low, level.span].map(|value| builder.cast(value, word));
            let index = at.get(position).map_or(low, |own| builder.cast(*own, word));
            let offset = builder.binary(Sub, index, low);
            own = builder.binary(Mul, own, span);
            own = builder.binary(Add, own, offset);
        }
        Some(Claim {
            shadow,
            cell: builder.binary_with(Mul, index, 1 + u8::from(has_readers)),
            has_readers,
            own: builder.binary_with(Add, own, 1),
            site: self.add_site(&builder.kernel.memories[memory].name),
        })
    }

    fn add_site(&mut self, name: &str) -> SiteId {
        let shown = Vec::from_iter(self.levels.iter().map(|level| level.shown));
        let near = self.site.expect("a claim is under a directive");
        add_race_site(self.region, name, &shown, near)
    }

    /// A store of what the iteration has loaded from there, such as a field that it left alone,
    /// only reads.
    fn store(&mut self, builder: &mut Builder, store: Key, indices: &[Value]) {
        let Some(claim) = self.claim(builder, (store, true), indices) else {
            return;
        };
        let scalar = builder.scalar_of(store.2);
        let is_same_place = |load: &&Key| {
            (load.0, load.1) == (store.0, store.1) && builder.scalar_of(load.2) == scalar
        };
        let may_be_idle = claim.has_readers && self.claims.repeats == Repeats::Never;
        let Some(load) = self
            .loads
            .iter()
            .rfind(is_same_place)
            .filter(|_| may_be_idle)
        else {
            return self.write(builder, claim);
        };
        let [old, new] = [load.2, store.2].map(|own| builder.bitcast(own, scalar.unsigned()));
        let changes = builder.compare(Ne, old, new);
        builder.if_else(
            changes,
            |builder| self.write(builder, claim),
            |builder| self.read(builder, claim),
        );
    }

    fn store_in_second_run(
        &self,
        builder: &mut Builder,
        pass: Value,
        claim: Option<Claim>,
        store: Statement,
    ) {
        let is_first = builder.compare_with(Eq, pass, 0);
        let first = |builder: &mut Builder| {
            if let Some(claim) = claim {
                builder.store(claim.shadow, claim.cell, claim.own);
            }
        };
        builder.if_else(is_first, first, |builder| {
            if let Some(claim) = claim {
                let last = builder.load(self.claims.word, claim.shadow, claim.cell);
                let clashes = builder.compare(Ne, last, claim.own);
                builder.if_then(clashes, |builder| self.fault(builder, claim, last));
            }
            builder.push(store);
        });
    }

    fn write(&self, builder: &mut Builder, claim: Claim) {
        let mark = builder.binary_with(Or, claim.own, self.written());
        let old = claim.atomic(builder, AtomicOp::Exchange, 0, mark);
        let is_claimed = builder.compare_with(Ne, old, 0);
        builder.if_then(is_claimed, |builder| {
            let users = builder.binary_with(And, old, self.written() - 1);
            let clashes = builder.compare(Ne, users, claim.own);
            builder.if_then(clashes, |builder| {
                let mut other = builder.binary_with(And, old, self.shared() - 1);
                if claim.has_readers {
                    let zero = builder.number(self.claims.word, 0);
                    let second = claim.atomic(builder, AtomicOp::Or, 1, zero);
                    let was_first = builder.compare(Eq, other, claim.own);
                    other = builder.select(was_first, second, other);
                }
                self.fault(builder, claim, other);
            });
        });
    }

    fn read(&self, builder: &mut Builder, claim: Claim) {
        let word = self.claims.word;
        let is_another = |builder: &mut Builder, seen| {
            let first = builder.binary_with(And, seen, self.shared() - 1);
            builder.compare(Ne, first, claim.own)
        };
        // Once it is shared, any writer clashes. So a much read element takes no more atomics.
        let seen = builder.load(word, claim.shadow, claim.cell);
        let shared = builder.binary_with(And, seen, self.shared());
        let tests = [
            builder.compare_with(Eq, shared, 0),
            is_another(builder, seen),
        ];
        let is_new = builder.binary(And, tests[0], tests[1]);
        builder.if_then(is_new, |builder| {
            let zero = builder.number(word, 0);
            let old = claim.atomic(builder, AtomicOp::CompareExchange(zero), 0, claim.own);
            let tests = [builder.compare(Ne, old, zero), is_another(builder, old)];
            let is_second = builder.binary(And, tests[0], tests[1]);
            builder.if_then(is_second, |builder| {
                claim.atomic(builder, AtomicOp::Exchange, 1, claim.own);
                let mark = builder.number(word, self.shared());
                if let Some(shadow) = self.claims.sharing {
                    let (cell, flag) = (builder.number(Scalar::U32, 0), claim);
                    Claim {
                        shadow,
                        cell,
                        ..flag
                    }
                    .atomic(builder, AtomicOp::Exchange, 0, mark);
                }
                let old = claim.atomic(builder, AtomicOp::Or, 0, mark);
                let written = builder.binary_with(And, old, self.written());
                let clashes = builder.compare(Ne, written, zero);
                builder.if_then(clashes, |builder| {
                    let other = builder.binary_with(And, old, self.shared() - 1);
                    self.fault(builder, claim, other);
                });
            });
        });
    }

    fn fault(&self, builder: &mut Builder, claim: Claim, other: Value) {
        let ends = [Min, Max];
        let both = ends.map(|op| builder.binary(op, claim.own, other));
        let operands = both.map(|number| self.indices(builder, number)).concat();
        let condition = builder.boolean(false);
        builder.push(Statement::Check {
            condition,
            site: claim.site,
            operands,
        });
    }

    /// The indices of the iteration with this number.
    fn indices(&self, builder: &mut Builder, number: Value) -> Vec<Value> {
        let number = builder.cast(number, Scalar::U64);
        let (mut rest, mut indices) = (builder.binary_with(Sub, number, 1), Vec::new());
        for (position, level) in self.levels.iter().enumerate().rev() {
            let mut offset = rest;
            if position > 0 {
                offset = builder.binary(Rem, rest, level.span);
                rest = builder.binary(Div, rest, level.span);
            }
            let index = builder.binary(Add, level.low, offset);
            indices.insert(0, builder.cast(index, level.shown));
        }
        indices
    }
}

impl Claim {
    /// On the element's first word (0) or its second (1).
    fn atomic(self, builder: &mut Builder, op: AtomicOp, word: u8, value: Value) -> Value {
        let operation = Operation::Atomic {
            op,
            memory: self.shadow,
            index: builder.binary_with(Add, self.cell, word),
            value,
        };
        builder.compute(builder.scalar_of(value), operation)
    }
}
