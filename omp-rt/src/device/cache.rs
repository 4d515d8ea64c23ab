//! Built kernels on disk.
//!
//! An entry is a checksum and a driver's binary, under the name of its key. It appears by a rename,
//! so processes can share the folder. Whatever goes wrong here costs only a rebuild.

use std::hash::Hash;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::SystemTime;
use std::{fs, io, process};

use etcetera::BaseStrategy;
use xxhash_rust::xxh3::Xxh3;

use crate::base::log;
use crate::base::settings::Settings;

const MAX_BYTES: u64 = 256 << 20;
/// Counting small entries as this large bounds their number, and so the time to scan them.
const MIN_ENTRY_BYTES: u64 = 64 << 10;
/// Only files that end so are ever deleted, since the folder may hold a user's own.
const EXTENSION: &str = "ompkernel";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Key(u128);

impl Key {
    /// `inputs` must be everything that shapes the binary. This crate's version is added.
    pub fn new(inputs: impl Hash) -> Self {
        let mut hasher = Xxh3::new();
        (env!("CARGO_PKG_VERSION"), inputs).hash(&mut hasher);
        Self(hasher.digest128())
    }

    /// Covers the key too, so that an entry under another's name is refused.
    fn checksum(self, binary: &[u8]) -> [u8; 16] {
        Self::new((self.0, binary)).0.to_le_bytes()
    }
}

pub struct Cache {
    folder: PathBuf,
    max_bytes: u64,
}

impl Cache {
    /// In `OMPX_CACHE_DIR`, or else in the user's cache folder, if there is one.
    pub fn new(settings: &Settings) -> Option<Self> {
        let user = || Some(etcetera::choose_base_strategy().ok()?.cache_dir());
        let default = || Some(user()?.join("omp-offload").join("kernels"));
        let folder = settings.cache_dir.clone().or_else(default)?;
        Some(Self {
            folder,
            max_bytes: MAX_BYTES,
        })
    }

    pub fn load(&self, key: Key) -> Option<Vec<u8>> {
        let path = self.path(key);
        let entry = fs::read(&path).ok()?;
        let (checksum, binary) = entry.split_first_chunk()?;
        if *checksum != key.checksum(binary) {
            log::debug(|| format!("ignored the damaged cache entry {}", path.display()));
            return None;
        }
        // The time of the last use decides what is evicted.
        let _ = touch(&path, SystemTime::now());
        Some(binary.to_vec())
    }

    pub fn store(&self, key: Key, binary: &[u8]) {
        if let Err(error) = self.write(key, binary).and_then(|()| self.evict()) {
            log::debug(|| {
                format!(
                    "cannot write to the cache in {}: {error}",
                    self.folder.display()
                )
            });
        }
    }

    fn path(&self, key: Key) -> PathBuf {
        self.folder.join(format!("{:032x}.{EXTENSION}", key.0))
    }

    fn write(&self, key: Key, binary: &[u8]) -> io::Result<()> {
        static WRITES: AtomicU64 = AtomicU64::new(0);
        let write = WRITES.fetch_add(1, Ordering::Relaxed);
        // With the same extension, a draft that a killed process leaves is evicted in its turn.
        let draft = self.folder.join(format!(
            "{:032x}.{}-{write}.{EXTENSION}",
            key.0,
            process::id()
        ));
        fs::create_dir_all(&self.folder)?;
        fs::write(&draft, [&key.checksum(binary), binary].concat())
            .and_then(|()| fs::rename(&draft, self.path(key)))
            .inspect_err(|_| drop(fs::remove_file(&draft)))
    }

    /// Deletes the entries that were used longest ago, down to the size limit.
    fn evict(&self) -> io::Result<()> {
        let describe = |entry: io::Result<fs::DirEntry>| {
            let path = entry.ok()?.path();
            let metadata = (path.extension()? == EXTENSION)
                .then(|| path.metadata())?
                .ok()?;
            Some((
                metadata.modified().ok()?,
                metadata.len().max(MIN_ENTRY_BYTES),
                path,
            ))
        };
        let mut entries: Vec<_> = fs::read_dir(&self.folder)?.filter_map(describe).collect();
        entries.sort_unstable();
        let mut kept = 0;
        for (_, bytes, path) in entries.iter().rev() {
            kept += bytes;
            if kept > self.max_bytes {
                // Another process may have been quicker.
                let _ = fs::remove_file(path);
            }
        }
        Ok(())
    }
}

fn touch(path: &Path, time: SystemTime) -> io::Result<()> {
    fs::File::options()
        .write(true)
        .open(path)?
        .set_modified(time)
}

#[cfg(test)]
mod tests {
    use std::env;
    use std::time::Duration;

    use super::*;

    fn cache_of(entries: u64) -> (tempfile::TempDir, Cache) {
        let folder = tempfile::tempdir().unwrap();
        let cache = Cache {
            folder: folder.path().join("new"),
            max_bytes: entries * MIN_ENTRY_BYTES,
        };
        (folder, cache)
    }

    #[test]
    fn an_entry_comes_back_under_its_own_key_only() {
        let (_folder, cache) = cache_of(4);
        cache.store(Key::new(1), b"one");
        assert_eq!(cache.load(Key::new(1)).unwrap(), b"one");
        assert_eq!(cache.load(Key::new(2)), None);
        fs::copy(cache.path(Key::new(1)), cache.path(Key::new(2))).unwrap();
        assert_eq!(cache.load(Key::new(2)), None);
    }

    #[test]
    fn every_truncation_and_every_changed_byte_is_a_miss() {
        let (_folder, cache) = cache_of(4);
        let key = Key::new(1);
        cache.store(key, b"a binary");
        let entry = fs::read(cache.path(key)).unwrap();
        for at in 0..entry.len() {
            let mut changed = entry.clone();
            changed[at] ^= 1;
            for damaged in [&entry[..at], &changed] {
                fs::write(cache.path(key), damaged).unwrap();
                assert_eq!(cache.load(key), None);
            }
        }
    }

    #[test]
    fn a_fuzzed_entry_is_a_miss_or_the_binary_that_was_stored() {
        let (_folder, cache) = cache_of(4);
        let (key, binary) = (Key::new(1), b"\0\0\0\0 a binary");
        cache.store(key, binary);
        cache.store(Key::new(2), b"another");
        let entries = [key, Key::new(2)].map(|key| fs::read(cache.path(key)).unwrap());
        crate::base::fuzz::mutations(&[&entries[0], &entries[1]], 2000, |entry| {
            fs::write(cache.path(key), entry).unwrap();
            let expected = (entry == entries[0]).then_some(&binary[..]);
            assert_eq!(cache.load(key).as_deref(), expected);
        });
    }

    #[test]
    fn eviction_takes_the_least_recently_used_and_spares_other_files() {
        let (_folder, cache) = cache_of(2);
        for n in 0..2 {
            cache.store(Key::new(n), b"binary");
            touch(
                &cache.path(Key::new(n)),
                SystemTime::UNIX_EPOCH + Duration::from_secs(100 + n),
            )
            .unwrap();
        }
        let notes = cache.folder.join("notes.txt");
        fs::write(&notes, "mine").unwrap();
        touch(&notes, SystemTime::UNIX_EPOCH).unwrap();
        cache.load(Key::new(0u64)).unwrap();
        cache.store(Key::new(2u64), b"binary");
        assert_eq!(
            [0u64, 1, 2].map(|n| cache.load(Key::new(n)).is_some()),
            [true, false, true]
        );
        assert!(notes.exists());
    }

    #[test]
    fn a_folder_that_cannot_be_made_is_only_a_miss() {
        let (_folder, cache) = cache_of(4);
        fs::write(&cache.folder, "a file").unwrap();
        cache.store(Key::new(1), b"one");
        assert_eq!(cache.load(Key::new(1)), None);
    }

    #[test]
    fn writers_that_are_killed_leave_only_whole_entries() {
        const FOLDER: &str = "OMP_OFFLOAD_TEST_CACHE";
        let (_folder, mut cache) = cache_of(64);
        let (key, binary) = (Key::new(1), vec![7; 1 << 20]);
        if let Some(folder) = env::var_os(FOLDER) {
            cache.folder = folder.into();
            // Only a test that has itself been killed lets this end.
            return (0..1000).for_each(|_| cache.store(key, &binary));
        }
        let test = ["--exact", std::thread::current().name().unwrap()].map(String::from);
        let mut writer = process::Command::new(env::current_exe().unwrap());
        writer
            .args(test)
            .env(FOLDER, &cache.folder)
            .stdout(process::Stdio::null());
        let writers = [(); 8].map(|()| writer.spawn().unwrap());
        let start = std::time::Instant::now();
        while !cache.path(key).exists() {
            assert!(start.elapsed().as_secs() < 120, "no writer wrote");
            std::thread::yield_now();
        }
        cache.max_bytes = u64::MAX;
        for mut writer in writers {
            writer.kill().and_then(|()| writer.wait()).unwrap();
            // Drafts count towards the size, so the entry may have been evicted.
            let entry = fs::read(cache.path(key));
            assert!(entry.is_err() || entry.is_ok_and(|own| own[16..] == binary));
        }
        cache.store(key, &binary);
        assert!(cache.load(key).unwrap() == binary);
    }

    #[test]
    fn readers_see_whole_entries_while_others_write() {
        let (_folder, cache) = cache_of(64);
        let binary = vec![7; 100_000];
        std::thread::scope(|scope| {
            for _ in 0..8 {
                scope.spawn(|| {
                    for _ in 0..10 {
                        cache.store(Key::new(1), &binary);
                        assert!(cache.load(Key::new(1)).unwrap() == binary);
                    }
                });
            }
        });
        assert_eq!(fs::read_dir(&cache.folder).unwrap().count(), 1);
    }
}
