//! The interpreter's memory.

use std::alloc::{self, Layout};
use std::collections::BTreeMap;
use std::ptr::{self, NonNull};
use std::slice;
use std::sync::{Mutex, MutexGuard, PoisonError};

use omp_compiler::interpret::Storage;

use super::Ledger;
use crate::base::error::{Error, Result};
use crate::hal::{Allocation, Memory};

pub const MEMORY_BYTES: u64 = 16 << 30;
const ALIGNMENT: usize = 128;

/// Held for the whole of each command, so commands run one at a time.
pub fn heap() -> MutexGuard<'static, Heap> {
    static HEAP: Mutex<Heap> = Mutex::new(Heap(BTreeMap::new()));
    HEAP.lock().unwrap_or_else(PoisonError::into_inner)
}

/// By address.
pub struct Heap(BTreeMap<u64, Block>);

struct Block {
    address: usize,
    layout: Layout,
    /// Whether the host may be using parts of it, so that no slice may cover it.
    is_unified: bool,
    /// With the identity of the buffer that it is about, since the pool reuses blocks.
    ledger: Option<(u64, Ledger)>,
}

impl Block {
    /// # Panics
    /// Unless the block has `bytes` bytes from `offset`.
    fn pointer(&self, offset: usize, bytes: usize) -> *mut u8 {
        assert!(offset <= self.layout.size() && bytes <= self.layout.size() - offset);
        ptr::with_exposed_provenance_mut(self.address + offset)
    }

    /// What the buffer holds, unless it is unified, and its ledger if it has one.
    fn open(&mut self, buffer: &Allocation) -> Option<(&mut [u8], Option<&mut Ledger>)> {
        let start = (!self.is_unified).then(|| self.pointer(0, buffer.bytes))?;
        // SAFETY: the bytes are the block's and have values, and only its borrower can reach them.
        let bytes = unsafe { slice::from_raw_parts_mut(start, buffer.bytes) };
        self.ledger.take_if(|own| own.0 != buffer.identity);
        Some((bytes, self.ledger.as_mut().map(|own| &mut own.1)))
    }

    fn copy(&self, bytes: usize) -> Vec<u8> {
        let mut copy = vec![0; bytes];
        // SAFETY: both have that many bytes, and are apart.
        unsafe { ptr::copy_nonoverlapping(self.pointer(0, bytes), copy.as_mut_ptr(), bytes) };
        copy
    }
}

impl Drop for Block {
    fn drop(&mut self) {
        // SAFETY: it was allocated so, and nothing uses it any more.
        unsafe { alloc::dealloc(self.pointer(0, 0), self.layout) };
    }
}

impl Heap {
    pub fn allocate(&mut self, bytes: usize, is_unified: bool) -> Result<(Memory, NonNull<u8>)> {
        let used: usize = self.0.values().map(|block| block.layout.size()).sum();
        let exhausted = || Error::new("the interpreter is out of memory").out_of_memory_if(true);
        let layout = Layout::from_size_align(bytes.max(1), ALIGNMENT)
            .ok()
            .filter(|_| used.saturating_add(bytes) as u64 <= MEMORY_BYTES)
            .ok_or_else(exhausted)?;
        // SAFETY: the size is not zero.
        let start = NonNull::new(unsafe { alloc::alloc_zeroed(layout) }).ok_or_else(exhausted)?;
        let address = start.expose_provenance().get();
        let block = Block {
            address,
            layout,
            is_unified,
            ledger: None,
        };
        self.0.insert(address as u64, block);
        Ok((Memory(address as u64), start))
    }

    pub fn free(&mut self, memory: Memory) {
        self.0.remove(&memory.0);
    }

    fn block(&mut self, memory: Memory) -> &mut Block {
        self.0.get_mut(&memory.0).expect("the memory is live")
    }

    /// Writes `data`, or else zeros.
    pub fn write(&mut self, memory: Memory, offset: usize, bytes: usize, data: Option<&[u8]>) {
        let block = self.block(memory);
        let start = block.pointer(offset, bytes);
        // SAFETY: the range is inside the block. Of unified memory, the caller has borrowed it.
        unsafe {
            match data {
                Some(data) => ptr::copy(data[..bytes].as_ptr(), start, bytes),
                None => start.write_bytes(0, bytes),
            }
        }
        if let Some((_, ledger)) = &mut block.ledger {
            ledger.overwrite(offset..offset + bytes);
        }
    }

    pub fn read(&mut self, memory: Memory, offset: usize, data: &mut [u8]) {
        let block = self.block(memory);
        // SAFETY: as in `write`.
        unsafe {
            ptr::copy(
                block.pointer(offset, data.len()),
                data.as_mut_ptr(),
                data.len(),
            )
        };
        if let Some((_, ledger)) = &mut block.ledger {
            ledger.read(offset..offset + data.len());
        }
    }

    /// Gives `run` each distinct buffer, and the position among those of each of `buffers`.
    pub fn lend<T>(
        &mut self,
        buffers: &[&Allocation],
        run: impl for<'a> FnOnce(Vec<Storage<'a>>, &'a [usize]) -> T,
    ) -> T {
        let distinct = BTreeMap::from_iter(buffers.iter().map(|own| (own.memory.0, *own)));
        let place = |buffer: &&Allocation| distinct.range(..buffer.memory.0).count();
        let places = Vec::from_iter(buffers.iter().map(place));
        // A kernel works on a copy of unified memory, and only what it changes goes back.
        let mut copies = BTreeMap::new();
        for (address, buffer) in distinct.iter().filter(|(_, own)| own.unified.is_some()) {
            copies.insert(*address, self.0[address].copy(buffer.bytes));
        }
        let originals = copies.clone();
        let mut unified = copies.values_mut();
        let storages = self.0.iter_mut().filter_map(|(address, block)| {
            let (bytes, ledger) =
                (block.open(distinct.get(address)?)).or_else(|| Some((unified.next()?, None)))?;
            let marks = ledger.map(Ledger::marks);
            Some(Storage { bytes, marks })
        });
        let outcome = run(storages.collect(), &places);
        for ((address, old), new) in originals.iter().zip(copies.values()) {
            for offset in super::ledger::differences(old, new) {
                self.write(Memory(*address), offset, 1, Some(&new[offset..]));
            }
        }
        outcome
    }
}

/// Gives `audit` the ledger and the bytes of a buffer of this plugin's, unless it is unified.
pub fn with_ledger<T>(
    buffer: &Allocation,
    audit: impl FnOnce(&mut Ledger, &[u8]) -> T,
) -> Option<T> {
    let mut heap = heap();
    let block = heap.block(buffer.memory);
    if block.open(buffer)?.1.is_none() {
        block.ledger = Some((buffer.identity, Ledger::new(buffer.bytes)));
    }
    let (bytes, ledger) = block.open(buffer)?;
    Some(audit(ledger?, bytes))
}
