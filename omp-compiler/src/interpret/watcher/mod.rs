//! Watches a launch's accesses for races and for stale data.
//!
//! A *party* is a stretch of one thread's work, within one iteration and with no barrier or fence in
//! it. Each watched scalar remembers one party that wrote it and one that read it. That is enough to
//! find a race wherever there is one, as long as a party that is still concurrent is not forgotten.

mod words;

use std::collections::{HashMap, HashSet};

use super::memory::{Action, Home};
use super::program::Program;
use super::thread::Thread;
use super::{Storage, Warning};
use crate::Geometry;
use crate::ir::{Handle, Memory, SiteId};

/// Past this many, a launch's parties would take more memory than a machine is likely to have.
const MAX_PARTIES: usize = 1 << 27;

/// One lane of one access.
pub struct Visit {
    pub access: usize,
    /// In bytes, from the start of its memory.
    pub offset: usize,
    pub is_change: bool,
    pub is_stale: bool,
    pub is_first_write: bool,
    /// Whether the watcher has any use for it.
    pub is_notable: bool,
}

#[derive(Clone, Copy, Default)]
struct Party {
    group: u32,
    thread: u32,
    /// How many barriers the launch had passed.
    phase: u32,
    nest: u32,
    /// Where the values of that nest's indices start in [`Watcher::indices`].
    first_index: usize,
}

/// A party's number, and that of its access. Party 0 is nobody.
type Trace = [u32; 2];

struct Shadow {
    memory: Memory,
    is_local: bool,
    /// The bytes of the smallest scalar in the memory.
    grain: usize,
    /// The writer and the reader of each grain.
    cells: Box<[[Trace; 2]]>,
    /// Earlier parties used an earlier life of the memory.
    first_party: u32,
}

pub struct Watcher<'a> {
    program: &'a Program,
    places: &'a [usize],
    is_threaded: bool,
    pub group: u32,
    pub phase: u32,
    parties: Vec<Party>,
    indices: Vec<u64>,
    /// By nest: the first party of its innermost loop, and the first of that loop's iteration.
    loops: Box<[(u32, u32)]>,
    /// By nest: the nests that its concurrent loops end.
    concurrent: Box<[Box<[usize]>]>,
    shadows: Box<[Shadow]>,
    /// By group and thread: the first party after its latest fence.
    thread_fences: HashMap<(u32, u32), u32>,
    /// By group: the phases of its first fence and of its latest.
    group_fences: HashMap<u32, (u32, u32)>,
    /// What has had its warning: a pair of accesses, or one access or site beside `usize::MAX`.
    reported: HashSet<(usize, usize)>,
    pub warnings: Vec<Warning>,
}

impl<'a> Watcher<'a> {
    pub fn new(
        program: &'a Program,
        geometry: Geometry,
        places: &'a [usize],
        sizes: &[usize],
    ) -> Self {
        let concurrent = program.nests.iter().map(|loops| {
            let loops = loops.iter().filter(|own| own.is_concurrent);
            loops.map(|own| own.nest).collect()
        });
        Self {
            program,
            places,
            is_threaded: geometry.groups != [1; 3] || geometry.group_size != [1; 3],
            group: 0,
            phase: 0,
            parties: vec![Party::default()],
            indices: Vec::new(),
            loops: vec![(0, 0); program.nests.len()].into(),
            concurrent: concurrent.collect(),
            shadows: shadows(program, sizes),
            thread_fences: HashMap::new(),
            group_fences: HashMap::new(),
            reported: HashSet::new(),
            warnings: Vec::new(),
        }
    }

    fn next_party(&self) -> u32 {
        self.parties.len() as u32
    }

    pub fn open_loop(&mut self, nest: usize) {
        self.loops[nest].0 = self.next_party();
    }

    pub fn iterate(&mut self, nest: usize) {
        self.loops[nest].1 = self.next_party();
    }

    /// Starts a new life for a private memory, or else for all of the local ones.
    pub fn renew(&mut self, private: Option<Memory>) {
        let next = self.next_party();
        for shadow in &mut self.shadows {
            if private.map_or(shadow.is_local, |memory| memory == shadow.memory) {
                shadow.first_party = next;
            }
        }
    }

    /// Fences come with locks. Each counts as ordering what is before it with all that follows a
    /// later one, whichever lock that is for.
    pub fn fence(&mut self, thread: u32) {
        (self.thread_fences).insert((self.group, thread), self.next_party());
        let phases = self.group_fences.entry(self.group);
        phases.or_insert((self.phase, self.phase)).1 = self.phase;
    }

    pub fn visit(&mut self, thread: &mut Thread, visit: &Visit, storages: &mut [Storage]) {
        let access = &self.program.accesses[visit.access];
        if thread.party == 0 || thread.nest != access.nest {
            if self.parties.len() >= MAX_PARTIES {
                return self.give_up();
            }
            self.add_party(thread, access.nest);
        }
        let own = [thread.party, visit.access as u32];
        if visit.is_stale && self.reported.insert((visit.access, usize::MAX)) {
            self.report_stale(own);
        }
        if visit.is_first_write
            && let Home::Buffer(position) = access.home
            && let Some(marks) = &mut storages[self.places[position]].marks
        {
            (marks.is_changed, *marks.writer) = (true, self.describe(own));
        }
        if let Some(shadow) = access.shadow {
            self.record(shadow, visit, own, thread.number);
        }
    }

    /// `thread` does not go the way of its team's first thread, round the barrier with this site.
    pub fn dissent(&mut self, thread: &mut Thread, nest: usize, site: usize) {
        if self.reported.insert((usize::MAX, site)) {
            self.add_party(thread, nest);
            self.report_divergence(thread.party, SiteId::from_index(site));
        }
    }

    fn add_party(&mut self, thread: &mut Thread, nest: usize) {
        (thread.party, thread.nest) = (self.next_party(), nest);
        self.parties.push(Party {
            group: self.group,
            thread: thread.number,
            phase: self.phase,
            nest: thread.nest as u32,
            first_index: self.indices.len(),
        });
        for shared in &self.program.nests[thread.nest] {
            let slot = self.program.slots.of(shared.index).start;
            self.indices.push(thread.slots[slot] as u64);
        }
    }

    fn record(&mut self, number: usize, visit: &Visit, own: Trace, thread: u32) {
        let (accesses, shadow) = (&self.program.accesses, &self.shadows[number]);
        let (access, cell) = (&accesses[visit.access], visit.offset / shadow.grain);
        let [mut writer, mut reader] = shadow.cells[cell];
        let is_rival = |[party, _]: Trace| {
            party != own[0]
                && party >= shadow.first_party
                && self.is_concurrent(party, access.nest, thread)
        };
        let (writer_is_rival, reader_is_rival) = (is_rival(writer), is_rival(reader));
        let is_atomic = |trace: Trace| accesses[trace[1] as usize].is_atomic;
        let clashes = |trace| !(access.is_atomic && is_atomic(trace));
        let is_store = matches!(access.action, Action::Store);
        // A store of the value that is there already commutes with the store that put it there, and
        // matters only as a read does: if another party goes on to change it.
        let race = if writer_is_rival && (visit.is_change || !is_store) && clashes(writer) {
            Some(writer)
        } else if reader_is_rival && visit.is_change && clashes(reader) {
            Some(reader)
        } else {
            None
        };
        if visit.is_change {
            if !(writer_is_rival && access.is_atomic) {
                writer = own;
            }
        } else if is_store && writer_is_rival {
            (reader, writer) = (if reader_is_rival { reader } else { writer }, own);
        } else if !reader_is_rival || is_atomic(reader) && !access.is_atomic {
            reader = own;
        }
        self.shadows[number].cells[cell] = [writer, reader];
        if let Some(rival) = race
            && self.reported.insert((rival[1] as usize, visit.access))
        {
            self.report_race(rival, own);
        }
    }

    /// Whether nothing orders an earlier party with what `thread` is doing in `nest`.
    fn is_concurrent(&self, number: u32, nest: usize, thread: u32) -> bool {
        if self.is_threaded {
            let party = &self.parties[number as usize];
            let is_apart =
                party.group != self.group || party.phase == self.phase && party.thread != thread;
            return is_apart && !self.is_fenced(number, thread);
        }
        // One thread takes the iterations in turn, so their parties are numbered in turn.
        let (mut loops, all) = (&*self.concurrent[nest], &self.loops);
        while let [shared, inner @ ..] = loops {
            if all[*shared].0 <= number && number < all[*shared].1 {
                return true;
            }
            loops = inner;
        }
        false
    }

    /// Whether a fence followed the party, and one came before what `thread` is doing. A barrier
    /// lets one thread's fence serve its whole group.
    fn is_fenced(&self, number: u32, thread: u32) -> bool {
        let Some(&(first_phase, _)) = self.group_fences.get(&self.group) else {
            return false;
        };
        let party = self.parties[number as usize];
        let own_fence = self.thread_fences.get(&(party.group, party.thread));
        let is_released = own_fence.is_some_and(|next| number < *next)
            || (self.group_fences.get(&party.group)).is_some_and(|(_, last)| party.phase < *last);
        is_released
            && (first_phase < self.phase || self.thread_fences.contains_key(&(self.group, thread)))
    }
}

fn shadows(program: &Program, sizes: &[usize]) -> Box<[Shadow]> {
    let shadow = |number| {
        let accesses = program.accesses.iter();
        let own = accesses.filter(|access| access.shadow == Some(number));
        let finest = own.min_by_key(|access| access.size)?;
        let bytes = finest.memory_bytes(|position| sizes[position]);
        Some(Shadow {
            memory: finest.memory,
            is_local: matches!(finest.home, Home::Local { .. }),
            grain: finest.size,
            cells: vec![[[0; 2]; 2]; bytes / finest.size].into(),
            first_party: 1,
        })
    };
    (0..).map_while(shadow).collect()
}
