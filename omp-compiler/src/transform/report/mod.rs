//! Faults and prints: how a kernel writes them, and how the host reads them.
//!
//! Each carries the ordinal that its iteration has in the serial loop. A faulting thread offers every
//! byte of its fault, under its inverted ordinal, to an atomic maximum. The earliest iteration so wins
//! every word with no lock, and a zeroed report means that all is well.
//!
//! A report is 64-bit words: the count of prints, a word for each byte of the fault, and the prints.
//! On a device with no 64-bit atomics, a word for a lock comes before the prints.

mod defuse;
pub(super) mod order;
pub(super) mod polls;
mod record;

pub(super) use self::defuse::defuse;
use self::polls::Poller;
use self::record::Record;
use super::parameters::Plan;
use super::prune::MAX_INDICES;
use super::{Context, Stage, add_memory, push_rewritten, reopen};
use crate::ir::structure::walk;
use crate::ir::{
    Arena, BinaryOp, Block, Builder, CompareOp, Constant, Handle, Kernel, Label, Operation, Scalar,
    SiteId, Space, Statement, UnaryOp, Value, Variable, region,
};
use crate::{Message, Region, Site, Target};

/// How many iterations a nest can number. Ordinal 0 is the prologue.
pub(crate) const ORDINALS: u64 = 1 << 55;
/// The epilogue's ordinal. Inverted, it still leaves a bit set above the byte.
pub(super) const LAST_ORDINAL: u64 = (1 << 56) - 2;
/// The room for one launch's prints.
const PRINT_BYTES: usize = 32 << 20;
const FAULT_START: usize = 1;
/// Where a fault's first word holds the count of indices, and a bit for each signed one.
const COUNT_SHIFT: u32 = 32;
const SIGNS_SHIFT: u32 = 40;

/// The part of a scheduled kernel that may fault or print.
#[derive(Clone, Copy)]
pub(super) struct Watch {
    /// A top-level scope, which a faulting thread leaves.
    pub scope: Label,
    /// Holds the current iteration's ordinal.
    pub ordinal: Variable,
    /// Whether to skip the scope after an earlier kernel's fault.
    pub is_later_kernel: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Layout {
    /// The site, the operands and the indices.
    fault_words: usize,
    /// The ordinal, the site and the operands.
    print_words: usize,
    print_capacity: usize,
    has_lock: bool,
}

/// A panic on the device.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Fault {
    pub site: SiteId,
    pub message: String,
    /// The index of each shared loop around it, outermost first.
    pub indices: Vec<i128>,
    /// If it is only the early end of a chain, the bytes of its result.
    pub exit: Option<Vec<u8>>,
    ordinal: u64,
}

fn operand_words(site: &Site) -> usize {
    let words = |scalar: &Scalar| scalar.bytes().div_ceil(8) as usize;
    site.operands.iter().map(words).sum()
}

fn constants(site: &Site, words: &[u64]) -> Vec<Constant> {
    let mut words = words.iter().map(|word| u128::from(*word));
    let operand = |scalar: &Scalar| {
        let mut next = || words.next().unwrap_or(0);
        let (low, high) = (next(), if scalar.bytes() > 8 { next() } else { 0 });
        Constant::from_bits(*scalar, low | high << 64)
    };
    site.operands.iter().map(operand).collect()
}

fn text(site: &Site, words: &[u64]) -> String {
    site.text(&constants(site, words))
}

fn words(bytes: &[u8]) -> Vec<u64> {
    let (words, _) = bytes.as_chunks();
    words.iter().map(|word| u64::from_le_bytes(*word)).collect()
}

impl Layout {
    pub(super) fn new(region: &Region, plan: &Plan, target: &Target) -> Self {
        let withheld = region.teamwork.withheld.values();
        let (mut printed, mut indices) = (0, withheld.map(|own| own.collapse).sum::<usize>());
        walk(&region.kernel.body, |statement| match statement {
            Statement::Print { site, .. } => {
                printed = printed.max(operand_words(&region.sites[*site]));
            }
            Statement::For(range) => {
                indices += range.sharing.as_ref().map_or(0, |sharing| sharing.collapse);
            }
            _ => {}
        });
        let sites = plan.checks.iter().map(|(_, site)| &region.sites[*site]);
        let print_words = 2 + printed;
        Self {
            fault_words: 1 + sites.map(operand_words).max().unwrap_or(0) + indices.min(MAX_INDICES),
            print_words,
            print_capacity: usize::from(plan.prints) * PRINT_BYTES / (8 * print_words),
            has_lock: !target.has_64_bit_atomics,
        }
    }

    /// The variables for a thread's fault, which [`declare`] starts.
    pub(super) fn add_words(self, kernel: &mut Kernel) -> Vec<Variable> {
        Vec::from_iter((0..self.fault_words).map(|_| kernel.variables.push(Scalar::U64.into())))
    }

    /// The bytes that must be zero before a launch, and that the host reads after it.
    pub fn header_bytes(self) -> usize {
        8 * (FAULT_START + 8 * self.fault_words + usize::from(self.has_lock))
    }

    pub fn bytes(self) -> usize {
        self.header_bytes() + 8 * self.print_words * self.print_capacity
    }

    /// The bytes of prints that follow `header`, and how many more prints found no room.
    pub fn printed(self, header: &[u8]) -> (usize, u64) {
        let count = words(&header[..8])[0];
        let kept = count.min(self.print_capacity as u64);
        (8 * self.print_words * kept as usize, count - kept)
    }

    /// The fault that the serial loop would hit first.
    pub fn fault(self, sites: &Arena<SiteId, Site>, header: &[u8]) -> Option<Fault> {
        let pieces = words(&header[8 * FAULT_START..]);
        if pieces[0] == 0 {
            return None;
        }
        let fault = words(&Vec::from_iter(pieces.iter().map(|piece| *piece as u8)));
        let site = SiteId::from_index(fault[0] as u32 as usize);
        let (operands, indices) = fault[1..].split_at(operand_words(&sites[site]));
        let indices = indices
            .iter()
            .take((fault[0] >> COUNT_SHIFT) as u8 as usize);
        let indices = (SIGNS_SHIFT..)
            .zip(indices)
            .map(|(bit, index)| match fault[0] >> bit & 1 {
                0 => i128::from(*index),
                _ => i128::from(*index as i64),
            });
        Some(Fault {
            site,
            message: text(&sites[site], operands),
            indices: indices.collect(),
            exit: matches!(sites[site].message, Message::Exit)
                .then(|| region::bytes(&constants(&sites[site], operands))),
            ordinal: !pieces[0] >> 8,
        })
    }

    /// What the serial loop would print before `fault`, in its order.
    pub fn prints(
        self,
        sites: &Arena<SiteId, Site>,
        bytes: &[u8],
        fault: Option<&Fault>,
    ) -> Vec<(SiteId, String)> {
        let words = words(bytes);
        let mut records: Vec<&[u64]> = words.chunks(self.print_words).collect();
        records.retain(|record| fault.is_none_or(|fault| record[0] <= fault.ordinal));
        // One iteration's prints are already in order, and this sort is stable.
        records.sort_by_key(|record| record[0]);
        let decode = |record: &[u64]| {
            let site = SiteId::from_index(record[1] as usize);
            (site, text(&sites[site], &record[2..]))
        };
        records.into_iter().map(decode).collect()
    }
}

struct Writer<'a> {
    context: &'a Context<'a>,
    record: Record,
    watch: Watch,
    poller: Poller,
}

pub(super) fn declare(kernel: Kernel, fault: &[Variable]) -> Kernel {
    let (mut builder, body) = reopen(kernel);
    for word in fault {
        builder.push(Statement::Declare(*word));
        let nothing = builder.number(Scalar::U64, u64::MAX);
        builder.set(*word, nothing);
    }
    body.into_iter()
        .for_each(|statement| builder.push(statement));
    builder.finish()
}

/// Makes the failure of a check this thread's fault.
fn note(builder: &mut Builder, context: &Context, site: SiteId, operands: &[Value]) {
    let indices = &operands[context.region.sites[site].operands.len()..];
    let mut first = site.index() as u64 | (indices.len() as u64) << COUNT_SHIFT;
    for (bit, index) in (SIGNS_SHIFT..).zip(indices) {
        first |= u64::from(builder.scalar_of(*index).is_signed()) << bit;
    }
    let first = builder.number(Scalar::U64, first);
    for (variable, word) in context
        .fault
        .iter()
        .zip(to_words(builder, &[&[first], operands]))
    {
        builder.set(*variable, word);
    }
}

/// Whether this thread has noted a fault.
pub(super) fn has_faulted(builder: &mut Builder, context: &Context) -> Value {
    let first = builder.get(context.fault[0]);
    builder.compare_with(CompareOp::Ne, first, u64::MAX)
}

/// Writes `block` so that a thread whose check fails notes its fault and leaves only `scope`.
pub(super) fn leave_at_faults(
    builder: &mut Builder,
    block: Block,
    scope: Label,
    context: &Context,
) {
    for statement in block {
        let Statement::Check {
            condition,
            site,
            operands,
        } = statement
        else {
            push_rewritten(builder, statement, |builder, inner| {
                leave_at_faults(builder, inner, scope, context)
            });
            continue;
        };
        let fails = builder.unary(UnaryOp::Not, condition);
        builder.if_then(fails, |builder| {
            note(builder, context, site, &operands);
            builder.push(Statement::Break(scope));
        });
    }
}

/// Turns checks and prints into plain statements.
pub(super) fn run(mut stage: Stage, context: &Context) -> Stage {
    let (Some(layout), Some(watch)) = (context.report, stage.watch) else {
        return stage;
    };
    let space = Space::Global { writable: true };
    let element = (!layout.has_lock).then_some(Scalar::U64);
    let memory = add_memory(&mut stage.kernel, "report", space, element);
    stage.kernel.notes.excused.push(memory);
    let peeks = context.target.quirks.diverges_in_loops_that_wait
        && !context.polls.is_empty()
        && !layout.has_lock;
    stage.kernel.polled = peeks.then_some(memory);
    stage.map(|kernel| {
        let (mut builder, body) = reopen(kernel);
        let mut writer = Writer {
            context,
            record: Record { layout, memory },
            watch,
            poller: Poller::new(&mut builder),
        };
        for mut statement in body {
            // A check after the watched scope, and after its barriers, gets a scope of its own.
            if matches!(statement, Statement::Check { .. }) {
                let (label, body) = (builder.label(), vec![statement]);
                (writer.watch.scope, statement) = (label, Statement::Scope { label, body });
            }
            writer.block(&mut builder, vec![statement]);
        }
        builder.finish()
    })
}

impl Writer<'_> {
    fn block(&self, builder: &mut Builder, block: Block) {
        for statement in block {
            match statement {
                Statement::Check {
                    condition,
                    site,
                    operands,
                } => self.check(builder, condition, site, &operands),
                Statement::Let(value) => {
                    let reads = |flag| *builder.kernel.operation(value) == Operation::Get(flag);
                    if let Some(poll) = self.context.polls.iter().find(|poll| reads(poll.0)) {
                        (self.poller).step(builder, *poll, self.record, self.watch.ordinal);
                    }
                    builder.push(statement);
                }
                Statement::Print { site, operands } => self.print(builder, site, &operands),
                Statement::Scope { label, body } if label == self.watch.scope => {
                    let body = builder.block(|builder| {
                        if self.watch.is_later_kernel {
                            self.skip_after_fault(builder);
                        }
                        self.block(builder, body);
                    });
                    builder.push(Statement::Scope { label, body });
                    self.offer_fault(builder);
                }
                other => {
                    push_rewritten(builder, other, |builder, block| self.block(builder, block))
                }
            }
        }
    }

    fn check(&self, builder: &mut Builder, condition: Value, site: SiteId, operands: &[Value]) {
        let mut fails = builder.unary(UnaryOp::Not, condition);
        if site == polls::site() {
            return builder.if_then(fails, |builder| {
                builder.push(Statement::Break(self.watch.scope))
            });
        }
        // In lockstep, the code on a thread's way out may wait until its neighbours' loops have ended.
        // So it tells them of its fault while it still seems that it may go on.
        if !self.context.polls.is_empty() {
            let stops = builder.variable(fails);
            builder.if_then(fails, |builder| {
                let ordinal = builder.get(self.watch.ordinal);
                let is_announced = self.record.announce(builder, ordinal);
                builder.set(stops, is_announced);
            });
            fails = builder.get(stops);
        }
        builder.if_then(fails, |builder| {
            note(builder, self.context, site, operands);
            builder.push(Statement::Break(self.watch.scope));
        });
    }

    fn skip_after_fault(&self, builder: &mut Builder) {
        let has_faulted = self.record.has_fault(builder);
        builder.if_then(has_faulted, |builder| {
            builder.push(Statement::Break(self.watch.scope));
        });
    }

    fn offer_fault(&self, builder: &mut Builder) {
        let has_faulted = has_faulted(builder, self.context);
        builder.if_then(has_faulted, |builder| {
            let ordinal = builder.get(self.watch.ordinal);
            self.record.offer(builder, ordinal, &self.context.fault);
        });
    }

    fn print(&self, builder: &mut Builder, site: SiteId, operands: &[Value]) {
        let (Record { layout, memory }, place) = (self.record, self.record.count_print(builder));
        let has_room = builder.compare_with(CompareOp::Lt, place, layout.print_capacity as u64);
        builder.if_then(has_room, |builder| {
            let start = builder.binary_with(BinaryOp::Mul, place, layout.print_words as u64);
            let ordinal = builder.get(self.watch.ordinal);
            let site = builder.number(Scalar::U64, site.index() as u64);
            let record = to_words(builder, &[&[ordinal, site], operands]);
            for (at, word) in (layout.header_bytes() as u64 / 8..).zip(record) {
                let index = builder.binary_with(BinaryOp::Add, start, at);
                builder.store(memory, index, word);
            }
        });
    }
}

fn to_words(builder: &mut Builder, lists: &[&[Value]]) -> Vec<Value> {
    let mut words = Vec::new();
    for mut value in lists.concat() {
        let scalar = builder.scalar_of(value);
        if scalar.is_float() {
            value = builder.bitcast(value, scalar.unsigned());
        }
        words.push(builder.cast(value, Scalar::U64));
        if scalar.bytes() > 8 {
            let high = builder.binary_with(BinaryOp::Shr, value, 64);
            words.push(builder.cast(high, Scalar::U64));
        }
    }
    words
}
