//! Freed device memory, kept for the next allocation of its size class.

use std::collections::VecDeque;

use crate::hal::Memory;

/// Enough for the scratch of all the `nowait` regions that may be unfinished. With more, the search
/// would be slower than the driver's own allocator.
const MAX_IDLE_BLOCKS: usize = 4096;
const SMALLEST_CLASS: usize = 256;

/// The size to allocate for `bytes`. There are 16 classes to each doubling, so little is wasted.
pub(crate) fn size_class(bytes: usize) -> usize {
    let step = (1 << bytes.max(1).ilog2() >> 4).max(SMALLEST_CLASS);
    bytes.max(1).checked_next_multiple_of(step).unwrap_or(bytes)
}

pub(crate) struct Pool {
    /// Sizes and blocks, the longest idle first.
    idle: VecDeque<(usize, Memory)>,
    idle_bytes: usize,
    max_idle_bytes: usize,
    /// The bytes that buffers own.
    used_bytes: usize,
    device_bytes: usize,
}

impl Pool {
    pub fn new(device_bytes: usize, max_idle_bytes: usize) -> Self {
        Self {
            idle: VecDeque::new(),
            idle_bytes: 0,
            max_idle_bytes,
            used_bytes: 0,
            device_bytes,
        }
    }

    pub fn take(&mut self, size: usize) -> Option<Memory> {
        let newest = self.idle.iter().rposition(|block| block.0 == size)?;
        self.add_used(size);
        self.remove(newest)
    }

    /// Counts a block that a buffer now owns.
    pub fn add_used(&mut self, size: usize) {
        self.used_bytes += size;
    }

    /// Keeps `memory`, and returns the blocks that the caller must free to stay within the limits.
    #[must_use]
    pub fn put(&mut self, size: usize, memory: Memory) -> Vec<Memory> {
        self.used_bytes -= size;
        if size > self.max_idle_bytes {
            return vec![memory];
        }
        self.idle.push_back((size, memory));
        self.idle_bytes += size;
        self.shrink_to(self.max_idle_bytes)
    }

    /// The blocks to free before allocating `size` more bytes. Some drivers page rather than fail.
    #[must_use]
    pub fn make_room(&mut self, size: usize) -> Vec<Memory> {
        self.shrink_to(
            self.device_bytes
                .saturating_sub(self.used_bytes)
                .saturating_sub(size),
        )
    }

    /// Gives up the longest idle blocks, for the caller to free, until at most `bytes` are left.
    #[must_use]
    pub fn shrink_to(&mut self, bytes: usize) -> Vec<Memory> {
        let mut evicted = Vec::new();
        while self.idle.len() > MAX_IDLE_BLOCKS || self.idle_bytes > bytes {
            evicted.extend(self.remove(0));
        }
        evicted
    }

    fn remove(&mut self, index: usize) -> Option<Memory> {
        let (size, memory) = self.idle.remove(index)?;
        self.idle_bytes -= size;
        Some(memory)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A pool with 4096 of its device's 5000 bytes in use.
    fn pool(max_idle_bytes: usize) -> Pool {
        let mut pool = Pool::new(5000, max_idle_bytes);
        pool.add_used(4096);
        pool
    }

    #[test]
    fn a_class_holds_its_request_and_wastes_little() {
        for bytes in [
            0,
            1,
            255,
            256,
            257,
            4097,
            1 << 20,
            (1 << 30) + 1,
            usize::MAX,
        ] {
            let size = size_class(bytes);
            assert!(size >= bytes.max(1));
            assert!(
                size - bytes <= (bytes / 16).max(SMALLEST_CLASS),
                "{bytes} -> {size}"
            );
        }
    }

    #[test]
    fn a_block_comes_back_once_and_only_for_its_size() {
        let mut pool = pool(4096);
        assert_eq!(pool.put(512, Memory(1)), []);
        assert_eq!(pool.take(256), None);
        assert_eq!(pool.take(512), Some(Memory(1)));
        assert_eq!(pool.take(512), None);
    }

    #[test]
    fn the_longest_idle_blocks_go_first() {
        let mut pool = pool(1024);
        assert_eq!(pool.put(512, Memory(1)), []);
        assert_eq!(pool.put(512, Memory(2)), []);
        assert_eq!(pool.put(2048, Memory(3)), [Memory(3)]);
        assert_eq!(pool.put(256, Memory(4)), [Memory(1)]);
        assert_eq!(pool.shrink_to(0), [Memory(2), Memory(4)]);
    }

    #[test]
    fn idle_blocks_never_make_the_device_overflow() {
        let mut pool = pool(4096);
        assert_eq!(pool.put(512, Memory(1)), []);
        assert_eq!(pool.put(512, Memory(2)), []);
        assert_eq!(pool.make_room(904), []);
        assert_eq!(pool.make_room(905), [Memory(1)]);
    }

    #[test]
    fn the_number_of_idle_blocks_is_bounded() {
        let mut pool = pool(2 * MAX_IDLE_BLOCKS);
        pool.add_used(MAX_IDLE_BLOCKS);
        let evicted: Vec<_> = (0..=MAX_IDLE_BLOCKS as u64)
            .flat_map(|n| pool.put(1, Memory(n)))
            .collect();
        assert_eq!(evicted, [Memory(0)]);
    }
}
