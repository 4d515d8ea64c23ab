//! Loads, stores and atomics: where they go, and what they do there.

use std::collections::{HashMap, HashSet};

use super::program::{SharedLoop, Slots, allot};
use super::quick::sign_bit;
use super::thread::{Shared, Stop, Thread};
use super::watcher::Visit;
use super::{STALE, UNREAD};
use crate::ir::structure::{backward_slice, walk};
use crate::ir::{
    AtomicOp, Constant, Handle, Kernel, Memory, Operation, Scalar, SiteId, Space, Statement, Value,
};

/// A byte times this is that byte in every place.
const EVERY_BYTE: u128 = u128::MAX / 0xff;
/// After this many atomics that change nothing, a thread may be waiting for another.
const PATIENCE: u32 = 256;

/// Where a memory's bytes are.
#[derive(Clone, Copy, Debug)]
pub enum Home {
    /// This buffer argument.
    Buffer(usize),
    Local {
        start: usize,
        bytes: usize,
    },
    Private {
        start: usize,
        bytes: usize,
    },
}

#[derive(Clone, Copy, Debug)]
pub enum Action {
    Load,
    Store,
    /// With the slots of its operand, and of the value that a compare-exchange expects.
    Atomic(AtomicOp, usize, usize),
}

/// One load, store or atomic of the kernel.
#[derive(Debug)]
pub struct Access {
    pub memory: Memory,
    pub home: Home,
    pub action: Action,
    /// The slot of the index, and its sign bit if it has one.
    index: usize,
    sign: u128,
    /// The first slot of what is stored, or of the result.
    data: usize,
    scalar: Scalar,
    pub size: usize,
    lanes: usize,
    is_aligned: bool,
    pub site: Option<SiteId>,
    /// The shared loops around it.
    pub nest: usize,
    /// Whether it can't race with an atomic.
    pub is_atomic: bool,
    /// The place of its memory among those that are watched for races, if it is one.
    pub shadow: Option<usize>,
}

/// Gathers a kernel's accesses.
pub struct Accesses<'a> {
    kernel: &'a Kernel,
    pub homes: Vec<Home>,
    pub local_bytes: usize,
    pub private_bytes: usize,
    list: Vec<Access>,
    /// By value: whether it only goes to make a compare-exchange's first guess.
    guesses: Vec<bool>,
    /// How many concurrent loops are around each private memory.
    depths: HashMap<Memory, usize>,
    /// The memories that one thread or iteration writes and another can reach.
    contested: HashSet<Memory>,
}

impl<'a> Accesses<'a> {
    pub fn new(kernel: &'a Kernel) -> Self {
        let (mut buffers, mut local_bytes, mut private_bytes) = (0, 0, 0);
        let homes = (kernel.memories.iter())
            .map(|(_, info)| match info.space {
                Space::Global { .. } => Home::Buffer(allot(&mut buffers, 1).start),
                Space::Local { bytes } => Home::Local {
                    start: allot(&mut local_bytes, bytes).start,
                    bytes: bytes as usize,
                },
                Space::Private { bytes } => Home::Private {
                    start: allot(&mut private_bytes, bytes).start,
                    bytes: bytes as usize,
                },
            })
            .collect();
        Self {
            kernel,
            homes,
            local_bytes,
            private_bytes,
            list: Vec::new(),
            guesses: guesses(kernel),
            depths: HashMap::new(),
            contested: HashSet::new(),
        }
    }

    /// The number of the access that `statement` makes, if it makes one.
    pub fn add(
        &mut self,
        statement: &Statement,
        slots: &Slots,
        loops: &[SharedLoop],
    ) -> Option<usize> {
        let depth = loops.iter().filter(|own| own.is_concurrent).count();
        if let Statement::Reserve(memory) = statement {
            self.depths.insert(*memory, depth);
        }
        let mut access = self.describe(statement, slots)?;
        access.nest = loops.last().map_or(0, |innermost| innermost.nest);
        let is_own = (self.depths.get(&access.memory)).is_some_and(|own| *own == depth);
        if !matches!(access.action, Action::Load) && !is_own {
            self.contested.insert(access.memory);
        }
        self.list.push(access);
        Some(self.list.len() - 1)
    }

    fn describe(&self, statement: &Statement, slots: &Slots) -> Option<Access> {
        let kernel = self.kernel;
        let slot = |value| slots.of(value).start;
        let access = |action, memory: Memory, index, data: Value, is_aligned| {
            let ty = kernel.type_of(data);
            Access {
                memory,
                home: self.homes[memory.index()],
                action,
                index: slot(index),
                sign: sign_bit(kernel.type_of(index).scalar),
                data: slot(data),
                scalar: ty.scalar,
                size: ty.scalar.bytes() as usize,
                lanes: ty.lanes as usize,
                is_aligned,
                site: kernel.notes.reads.get(&data).copied(),
                nest: 0,
                is_atomic: matches!(action, Action::Atomic(..)) || self.guesses[data.index()],
                shadow: None,
            }
        };
        let result = match *statement {
            Statement::Store {
                memory,
                index,
                value,
                aligned,
                site,
            } => {
                return Some(Access {
                    site,
                    is_atomic: false,
                    ..access(Action::Store, memory, index, value, aligned)
                });
            }
            Statement::Let(result) => result,
            _ => return None,
        };
        match *kernel.operation(result) {
            Operation::Load {
                memory,
                index,
                aligned,
            } => Some(access(Action::Load, memory, index, result, aligned)),
            Operation::Atomic {
                op,
                memory,
                index,
                value,
            } => {
                let expected = match op {
                    AtomicOp::CompareExchange(expected) => expected,
                    _ => value,
                };
                let action = Action::Atomic(op, slot(value), slot(expected));
                Some(access(action, memory, index, result, true))
            }
            _ => None,
        }
    }

    pub fn finish(mut self, is_watched: bool) -> Box<[Access]> {
        let excused = &self.kernel.notes.excused;
        self.contested
            .retain(|own| is_watched && !excused.contains(own));
        let mut shadows = HashMap::new();
        for access in (self.list.iter_mut()).filter(|own| self.contested.contains(&own.memory)) {
            let next = shadows.len();
            access.shadow = Some(*shadows.entry(access.memory).or_insert(next));
        }
        self.list.into()
    }
}

/// A compare-exchange loop starts from a plain load, and corrects it if it was out of date.
fn guesses(kernel: &Kernel) -> Vec<bool> {
    let mut expected = Vec::new();
    walk(&kernel.body, |statement| {
        if let Statement::Let(value) = statement
            && let Operation::Atomic { op, .. } = kernel.operation(*value)
            && let AtomicOp::CompareExchange(guess) = op
            && matches!(kernel.operation(*guess), Operation::Get(_))
        {
            expected.push(*guess);
        }
    });
    backward_slice(kernel, expected, |value| {
        use Operation::{Bitcast, Cast, Compare, Get};
        matches!(
            kernel.operation(value),
            Get(_) | Cast(_) | Bitcast(_) | Compare(..)
        )
    })
}

/// Unlike `from_le_bytes` on a subslice, this makes no call in an unoptimised build.
#[inline(always)]
fn read(bytes: &[u8], at: usize, size: usize) -> u128 {
    #[inline(always)]
    fn word(bytes: &[u8], at: usize) -> u64 {
        bytes[at] as u64
            | (bytes[at + 1] as u64) << 8
            | (bytes[at + 2] as u64) << 16
            | (bytes[at + 3] as u64) << 24
    }
    match size {
        1 => bytes[at] as u128,
        4 => word(bytes, at) as u128,
        8 => (word(bytes, at) | word(bytes, at + 4) << 32) as u128,
        2 => Constant::from_bytes(Scalar::U16, &bytes[at..]).bits(),
        _ => Constant::from_bytes(Scalar::U128, &bytes[at..]).bits(),
    }
}

#[inline(always)]
fn write(bytes: &mut [u8], mut at: usize, size: usize, mut bits: u128) {
    let end = at + size;
    while at < end {
        bytes[at] = bits as u8;
        (at, bits) = (at + 1, bits >> 8);
    }
}

impl Thread<'_> {
    /// Does the access with this number. Gives `false` if that stops the thread, or is undefined.
    pub fn access(&mut self, number: usize, shared: &mut Shared) -> bool {
        let access = &self.program.accesses[number];
        let (index, length) = (self.slots[access.index], length(access, shared));
        if index & access.sign != 0 || index >= length as u128 {
            return false;
        }
        let (first, end) = (index as usize, index as usize + access.lanes);
        if end > length || access.is_aligned && first % access.lanes != 0 {
            return false;
        }
        let mut scalar = first;
        while scalar < end {
            let visit = self.touch(number, scalar, access.data + (scalar - first), shared);
            if visit.is_notable {
                shared.watcher.visit(self, &visit, &mut shared.storages);
            }
            scalar += 1;
        }
        self.idle_atomics < PATIENCE || self.give_way()
    }

    fn give_way(&mut self) -> bool {
        (self.idle_atomics, self.stop) = (0, Some(Stop::Yield));
        false
    }

    /// Does one lane of an access.
    fn touch(&mut self, number: usize, scalar: usize, slot: usize, shared: &mut Shared) -> Visit {
        let access = &self.program.accesses[number];
        let (offset, size) = (scalar * access.size, access.size);
        let (bytes, at, marks): (&mut [u8], _, _) = match access.home {
            Home::Buffer(position) => {
                let storage = &mut shared.storages[shared.places[position]];
                (storage.bytes, offset, Some(&mut storage.marks))
            }
            Home::Local { start, .. } => (&mut shared.local, start + offset, None),
            Home::Private { start, .. } => (&mut self.private, start + offset, None),
        };
        let old = read(bytes, at, size);
        let (new, is_read) = match access.action {
            Action::Load => (old, true),
            Action::Store => (self.slots[slot], false),
            Action::Atomic(op, operand, expected) => {
                let operands = [old, self.slots[operand], self.slots[expected]];
                let new = updated(op, access.scalar, operands);
                self.idle_atomics += (new == old) as u32;
                (new, !matches!(op, AtomicOp::Exchange))
            }
        };
        if !matches!(access.action, Action::Store) {
            self.slots[slot] = old;
        }
        if new != old {
            write(bytes, at, size, new);
        }
        let (mut is_stale, mut is_first_write) = (false, false);
        if let Some(Some(marks)) = marks {
            let before = read(marks.bytes, at, size);
            let stale = before & (STALE as u128 * EVERY_BYTE);
            let after = match new != old || !is_read {
                true => UNREAD as u128 * EVERY_BYTE,
                false => stale,
            };
            if after != before {
                write(marks.bytes, at, size, after);
            }
            is_stale = is_read && stale != 0;
            is_first_write = new != old && !marks.is_changed;
        }
        Visit {
            access: number,
            offset,
            is_change: new != old,
            is_stale,
            is_first_write,
            is_notable: is_stale || is_first_write || matches!(access.shadow, Some(0..)),
        }
    }

    /// Why [`Self::access`] did nothing.
    pub fn explain_access(&self, number: usize, shared: &Shared) -> String {
        let access = &self.program.accesses[number];
        let index = (self.slots[access.index] ^ access.sign).wrapping_sub(access.sign) as i128;
        let name = &self.program.kernel.memories[access.memory].name;
        match length(access, shared) {
            length if (0..=length as i128 - access.lanes as i128).contains(&index) => {
                format!("index {index} of {name:?} is misaligned")
            }
            length => {
                format!("index {index} is out of range for {name:?}, which has {length} scalars")
            }
        }
    }
}

impl Access {
    /// The size of its memory.
    #[inline(always)]
    pub fn memory_bytes(&self, shared_bytes: impl FnOnce(usize) -> usize) -> usize {
        match self.home {
            Home::Buffer(position) => shared_bytes(position),
            Home::Local { bytes, .. } | Home::Private { bytes, .. } => bytes,
        }
    }
}

#[inline(always)]
fn length(access: &Access, shared: &Shared) -> usize {
    access.memory_bytes(|position| shared.sizes[position]) / access.size
}

fn updated(op: AtomicOp, scalar: Scalar, [old, operand, expected]: [u128; 3]) -> u128 {
    let [left, right] = [old, operand].map(|bits| Constant::from_bits(scalar, bits));
    match (op, op.binary().and_then(|op| left.binary(op, right))) {
        (AtomicOp::CompareExchange(_), _) if old != expected => old,
        (_, Some(result)) => result.bits(),
        (_, None) => operand,
    }
}
