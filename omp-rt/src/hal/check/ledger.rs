//! Which of a buffer's two copies is newer, byte by byte.
//!
//! The host's writes can't be seen as they happen. They show as differences from the bytes that the
//! host had when it was last looked at. A byte that differs from those for any other reason is newer
//! on the device.

use std::ops::Range;

use omp_compiler::interpret::{Marks, STALE, UNREAD};

pub struct Ledger {
    /// The host's copy, when it was last looked at. A new mapping that copies nothing is all zeros.
    host: Vec<u8>,
    marks: Vec<u8>,
    /// The first write of the latest launch that changed the buffer, in words.
    writer: String,
}

/// The positions at which two runs of bytes differ. Long equal stretches cost little.
pub fn differences<'a>(old: &'a [u8], new: &'a [u8]) -> impl Iterator<Item = usize> + 'a {
    const STRETCH: usize = 1024;
    let stretches = (0..old.len()).step_by(STRETCH);
    stretches
        .map(|start| start..old.len().min(start + STRETCH))
        .filter(|stretch| old[stretch.clone()] != new[stretch.clone()])
        .flatten()
        .filter(|at| old[*at] != new[*at])
}

impl Ledger {
    pub fn new(bytes: usize) -> Self {
        Self {
            host: vec![0; bytes],
            marks: vec![0; bytes],
            writer: String::new(),
        }
    }

    pub(super) fn marks(&mut self) -> Marks<'_> {
        Marks::new(&mut self.marks, &mut self.writer)
    }

    /// The range may be of a later buffer in the same block.
    pub(super) fn overwrite(&mut self, range: Range<usize>) {
        self.marks.get_mut(range).unwrap_or_default().fill(0);
    }

    pub(super) fn read(&mut self, range: Range<usize>) {
        let marks = self.marks.get_mut(range).unwrap_or_default();
        match marks.contains(&STALE) {
            true => marks.iter_mut().for_each(|mark| *mark &= STALE),
            false => marks.fill(0),
        }
    }

    /// Notes that a copy has made the two agree.
    pub fn agree(&mut self, range: Range<usize>, device: &[u8]) {
        self.host[range.clone()].copy_from_slice(&device[range.clone()]);
        self.overwrite(range);
    }

    /// Notes what the host now has from `offset` on.
    pub fn observe(&mut self, offset: usize, host: &[u8], device: &[u8]) {
        let known = &mut self.host[offset..][..host.len()];
        for at in differences(known, host) {
            self.marks[offset + at] = if host[at] == device[offset + at] {
                0
            } else {
                STALE
            };
        }
        known.copy_from_slice(host);
    }

    pub fn is_newer_on_host(&self, range: Range<usize>) -> bool {
        self.marks[range].contains(&STALE)
    }

    /// The write that made some of the range newer on the device. With `unread`, only bytes count
    /// that nothing has read since.
    pub fn newer_on_device(
        &self,
        range: Range<usize>,
        device: &[u8],
        unread: bool,
    ) -> Option<&str> {
        let marks = &self.marks[range.clone()];
        let is_newer = |at: usize| marks[at] == UNREAD || marks[at] == 0 && !unread;
        let is_any = differences(&self.host[range.clone()], &device[range]).any(is_newer);
        (is_any && !self.writer.is_empty()).then_some(&self.writer)
    }
}
