//! The GPUs that the driver can pass for. `OMPX_TEST_CARD` chooses one.
//!
//! Their sizes are like those of Intel's cards. The rest is spread over them so that each of the
//! specification's choices is met somewhere.

use std::sync::LazyLock;
use std::time::Instant;

use level_zero_sys::*;

use crate::control::broken;
use crate::state::Handle;

pub const DRIVER_HANDLE: Handle = 0x100;
pub const CARD_HANDLE: Handle = 0x200;
pub const TILE_HANDLES: [Handle; 2] = [0x300, 0x400];
/// Without the relaxed limits.
pub const MAX_ALLOCATION: u64 = (4 << 30) - 8192;
pub const MAX_FILL_PATTERN: usize = 16;
pub const MAX_ARGUMENT_BYTES: u32 = 2048;

#[derive(Clone, Copy)]
pub struct Card {
    pub name: &'static str,
    pub api_version: u32,
    pub spirv_version: (u32, u32),
    pub has_tiles: bool,
    pub is_integrated: bool,
    /// It has the name and UUID of the OpenCL device, as one GPU has under both of its drivers.
    pub is_twin: bool,
    /// Of each tile, like the memory.
    pub cores: u32,
    pub memory_bytes: u64,
    pub engines_per_core: u32,
    pub sub_group_sizes: &'static [u32],
    pub compute_queues: u32,
    pub max_group_size: u32,
    pub local_memory_bytes: u32,
    /// Without it, Intel's driver does not report correctly rounded `f32` division.
    pub has_f64: bool,
    /// What a kernel with 64-bit atomics on local memory takes of that memory for a lock.
    pub lock_bytes: u32,
    pub has_host_atomics: bool,
    pub has_64_bit_atomics: bool,
    pub ticks_per_second: u64,
    pub timestamp_bits: u32,
}

const TGLLP: Card = Card {
    name: "tgllp",
    api_version: ZE_API_VERSION_1_1,
    spirv_version: (1, 2),
    has_tiles: false,
    is_integrated: true,
    is_twin: false,
    cores: 6,
    memory_bytes: 8 << 30,
    engines_per_core: 16,
    sub_group_sizes: &[8, 16, 32],
    compute_queues: 1,
    max_group_size: 512,
    local_memory_bytes: 64 << 10,
    has_f64: false,
    lock_bytes: 32,
    has_host_atomics: true,
    has_64_bit_atomics: true,
    ticks_per_second: 12_500_000,
    timestamp_bits: 32,
};
const DG2: Card = Card {
    name: "dg2",
    api_version: ZE_API_VERSION_1_3,
    is_integrated: false,
    cores: 32,
    memory_bytes: 16 << 30,
    max_group_size: 1024,
    ticks_per_second: 19_200_000,
    ..TGLLP
};
const PVC: Card = Card {
    name: "pvc",
    spirv_version: (1, 4),
    cores: 56,
    memory_bytes: 48 << 30,
    engines_per_core: 8,
    sub_group_sizes: &[16, 32],
    compute_queues: 4,
    local_memory_bytes: 128 << 10,
    has_f64: true,
    lock_bytes: 0,
    has_host_atomics: false,
    timestamp_bits: 64,
    ..DG2
};
const TWO_TILES: Card = Card {
    name: "two-tiles",
    has_tiles: true,
    is_twin: true,
    ..PVC
};
/// It has more memory than its host.
const VAST: Card = Card {
    name: "vast",
    memory_bytes: 4 << 40,
    ..PVC
};
/// No card of Intel's is like this, but Apple's are, and so is any under Rusticl.
const NARROW: Card = Card {
    name: "narrow",
    has_64_bit_atomics: false,
    ..DG2
};

pub static CARD: LazyLock<Card> = LazyLock::new(|| {
    let cards = [PVC, DG2, TGLLP, TWO_TILES, VAST, NARROW];
    let name = std::env::var("OMPX_TEST_CARD").unwrap_or_else(|_| PVC.name.to_owned());
    let found = cards.into_iter().find(|card| card.name == name);
    found.unwrap_or_else(|| {
        let names = cards.map(|card| card.name).join(", ");
        broken(&format!("OMPX_TEST_CARD={name} is not one of {names}"))
    })
});

impl Card {
    pub fn has_relaxed_limits(&self) -> bool {
        self.api_version >= ZE_API_VERSION_1_2
    }
}

/// The sub-devices of a device.
pub fn tiles_of(device: Handle) -> &'static [Handle] {
    match device {
        CARD_HANDLE if CARD.has_tiles => &TILE_HANDLES,
        CARD_HANDLE => &[],
        _ if CARD.has_tiles && TILE_HANDLES.contains(&device) => &[],
        _ => broken("the handle is not that of a device"),
    }
}

/// It starts just short of wrapping round.
pub struct Clock {
    started: Instant,
    /// Set if the clock moves only by so much for each command.
    pub command_ticks: Option<u64>,
    counted: u64,
}

impl Default for Clock {
    fn default() -> Self {
        Self {
            started: Instant::now(),
            command_ticks: None,
            counted: 0,
        }
    }
}

impl Clock {
    pub fn now(&self) -> u64 {
        let rate = CARD.ticks_per_second;
        let real = (self.started.elapsed().as_secs_f64() * rate as f64) as u64;
        let ticks = self.command_ticks.map_or(real, |_| 0) + self.counted;
        ticks.wrapping_sub(rate / 2) & !u64::MAX.unbounded_shl(CARD.timestamp_bits)
    }

    /// Gives the ticks at which a command starts and ends.
    pub fn time(&mut self, command: impl FnOnce()) -> ze_kernel_timestamp_data_t {
        let start = self.now();
        command();
        self.counted += self.command_ticks.unwrap_or(1);
        ze_kernel_timestamp_data_t {
            kernelStart: start,
            kernelEnd: self.now(),
        }
    }
}
