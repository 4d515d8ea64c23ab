//! The numbers that describe what is fast on a device. No result depends on them.

use super::{Capabilities, DeviceClass, Vendor};

/// The results of a group and of a sub-group, the stages, and the speed in hundredths of the unit's.
pub type MatrixTile = ([u32; 2], [u32; 2], u32, u32);

/// Those of a GPU are NVIDIA's, unless [`Tuning::of`] says otherwise.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Tuning {
    /// How many threads of a GPU run in lockstep. Fewer leave part of the hardware idle.
    pub lockstep_threads: u32,
    /// The threads of a work-group whose size nothing else settles.
    pub group_size: u32,
    /// The same for a group whose threads share what they keep in local memory.
    pub large_group_size: u32,
    /// The most threads for a row that is read several times. With fewer, the rows of all resident
    /// groups overflow the caches. With more, barriers cost more than that saves.
    pub most_row_threads: u32,
    /// How many groups of the usual size a compute unit holds at once.
    pub resident_groups: u64,
    /// So many groups for each compute unit keep it busy to the end. They make whole waves, whether
    /// 2, 3, 4, 6 or 8 fit at once.
    pub saturating_groups: u64,
    /// Accesses this many bytes apart share no memory transaction.
    pub sector_bytes: u32,
    /// A sub-group whose accesses start at a multiple of this touches the fewest cache lines.
    pub line_bytes: u32,
    /// The banks of local memory. Threads that use different ones never wait for each other.
    pub local_banks: u32,
    /// The local memory that a group may stage data in, so that several fit in a compute unit.
    pub staging_bytes: u32,
    /// What a thread must load at once to hide the memory's latency, if it then ends.
    pub bytes_in_flight: u32,
    /// The same for a thread that loops, and so waits for each load.
    pub looping_bytes_in_flight: u32,
    /// The bytes of results that a thread keeps in registers.
    pub accumulator_bytes: u32,
    /// The most registers of one thread, if that is fewer than the 255 that tiles are tuned for.
    pub registers_per_thread: Option<u32>,
    /// The threads that a compute unit runs in one cycle, and the statements that each gets through.
    pub threads_at_once: u32,
    pub statements_a_microsecond: u32,
    /// The cycles that it takes to start one more kernel.
    pub launch_cycles: u32,
    /// A product's results for a group and for a thread, and their speed on a full device, in
    /// hundredths of the best.
    pub product_tiles: &'static [([u32; 2], [u32; 2], u32)],
    /// The tiles for matrix units that take slabs, and for those that take fragments.
    pub slab_tiles: &'static [MatrixTile],
    pub fragment_tiles: &'static [MatrixTile],
    /// The results of a CPU's work-item, smallest first, and the most bytes of them on its stack.
    pub cpu_tiles: &'static [[u32; 2]],
    pub cpu_tile_bytes: u32,
}

impl Tuning {
    pub(super) fn of(device: &Capabilities) -> Self {
        let is_intel_gpu = (device.vendor, device.class) == (Vendor::Intel, DeviceClass::Gpu);
        Self {
            lockstep_threads: 32,
            group_size: 256,
            large_group_size: 1024,
            most_row_threads: 512,
            resident_groups: 8,
            saturating_groups: 24,
            sector_bytes: 32,
            line_bytes: 128,
            local_banks: 32,
            staging_bytes: (36 << 10).min(device.local_memory_bytes / 4 * 3),
            bytes_in_flight: 64,
            looping_bytes_in_flight: 128,
            accumulator_bytes: 256,
            // What a thread has in the narrowest sub-groups.
            registers_per_thread: is_intel_gpu.then_some(128),
            threads_at_once: if device.class == DeviceClass::Gpu {
                128
            } else {
                8
            },
            statements_a_microsecond: 500,
            launch_cycles: 6000,
            product_tiles: &[
                ([128, 128], [8, 8], 100),
                ([64, 128], [8, 8], 95),
                ([128, 64], [8, 4], 80),
                ([64, 64], [8, 4], 78),
                ([64, 64], [4, 4], 65),
                ([32, 32], [4, 4], 54),
                ([128, 16], [4, 4], 45),
                ([16, 128], [4, 4], 45),
                ([16, 16], [4, 4], 25),
            ],
            slab_tiles: &[
                ([128, 256], [16, 256], 4, 90),
                ([128, 128], [16, 128], 4, 70),
                ([128, 128], [16, 128], 3, 60),
                ([64, 128], [16, 128], 4, 50),
                ([128, 64], [16, 64], 4, 48),
                ([64, 64], [16, 64], 4, 36),
            ],
            fragment_tiles: &[
                ([128, 128], [64, 32], 4, 90),
                ([64, 128], [32, 64], 3, 88),
                ([64, 64], [32, 32], 4, 80),
                ([32, 32], [16, 16], 4, 50),
            ],
            cpu_tiles: &[[48, 64], [192, 128], [384, 256]],
            cpu_tile_bytes: 384 << 10,
        }
    }
}
