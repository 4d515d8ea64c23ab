//! What the lowering learns too late, such as that a loop points a reference at other data, or that a
//! function calls itself. It then starts again, and knows those things from the start.

use std::any::TypeId;
use std::collections::{HashMap, HashSet};
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash};

use super::pointer::Place;
use super::recursion::Signature;
use super::storage::Anchor;
use super::{Lowerer, Stop};
use crate::Refusal;
use crate::ir::{Memory, MemoryInfo};

/// Names one thing that the lowering makes, in every attempt, whatever other code those reach.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct Key(u64);

impl Key {
    pub fn and(self, more: impl Hash) -> Self {
        Self(BuildHasherDefault::<DefaultHasher>::new().hash_one((self, more)))
    }
}

/// A memory, as another attempt finds it.
#[derive(Clone)]
pub struct Foreseen {
    key: Key,
    /// For an array that a recursive function lends to itself, which may be made before its time.
    early: Option<MemoryInfo>,
}

#[derive(Default)]
pub struct Foresight {
    /// What each pointer reaches, and whether it is a `&mut`.
    pub targets: HashMap<Key, (Vec<Place>, bool)>,
    /// The `Vec`s whose length changes, and those that are assigned after a move.
    pub resized: HashSet<Key>,
    pub reassigned: HashSet<Key>,
    /// The `Vec` that becomes a chain's item.
    pub row: Option<Key>,
    pub recursive: HashMap<TypeId, Signature>,
    /// How often this attempt has asked for a key at each place.
    uses: HashMap<Key, u32>,
    memories: HashMap<Key, Memory>,
    /// Why this attempt's IR is wrong.
    missed: Option<Refusal>,
}

impl Foresight {
    /// Makes ready for another attempt, and says why if one is needed.
    pub fn restart(&mut self) -> Option<Refusal> {
        self.uses.clear();
        self.memories.clear();
        self.missed.take()
    }
}

impl Lowerer {
    pub(super) fn key(&mut self, kind: &str) -> Key {
        let place = self.frame.path.and((kind, self.at));
        let uses = self.foresight.uses.entry(place).or_default();
        *uses += 1;
        place.and(*uses)
    }

    pub(super) fn keyed_memory(&mut self, key: Key, info: MemoryInfo) -> Memory {
        let memories = self.foresight.memories.entry(key);
        *memories.or_insert_with(|| self.ir.kernel.memories.push(info))
    }

    pub(super) fn foresee(&self, memory: Memory) -> Foreseen {
        let mut keys = self.foresight.memories.iter();
        Foreseen {
            key: keys
                .find(|own| *own.1 == memory)
                .map_or(Key::default(), |own| *own.0),
            early: (self.is_in_frame(memory)).then(|| self.ir.kernel.memories[memory].clone()),
        }
    }

    /// The memory, if it exists by now or can, for a pointer that is declared at `anchor`.
    pub(super) fn recall(&mut self, foreseen: &Foreseen, anchor: Anchor) -> Option<Memory> {
        if let Some(memory) = self.foresight.memories.get(&foreseen.key).copied() {
            self.extend_reservation(memory, anchor);
            return Some(memory);
        }
        let memory = self.keyed_memory(foreseen.key, foreseen.early.clone()?);
        self.reserve(memory, anchor);
        Some(memory)
    }

    /// Asks for another attempt. `problem` is the message if there have been too many.
    pub(super) fn try_again(&mut self, problem: &str) {
        if let Err(Stop::Refused(refusal)) = self.unsupported::<()>(problem) {
            self.foresight.missed = Some(refusal);
        }
    }
}
