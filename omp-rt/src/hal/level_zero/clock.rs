//! Turns a device's timestamps into time.

use std::time::Duration;

use level_zero_sys::{ZE_API_VERSION_1_2, ze_device_properties_t};

#[derive(Clone, Copy)]
pub struct Clock {
    /// So many ticks take so many nanoseconds.
    ticks: u64,
    nanoseconds: u64,
    kernel_bits: u32,
    global_bits: u32,
}

impl Clock {
    /// From version 1.2 the properties are asked for in the form that gives a frequency, since a
    /// period in whole nanoseconds is rounded.
    pub fn new(properties: &ze_device_properties_t, api_version: u32) -> Self {
        let (ticks, nanoseconds) = match api_version >= ZE_API_VERSION_1_2 {
            true => (properties.timerResolution.max(1), 1_000_000_000),
            false => (1, properties.timerResolution),
        };
        Self {
            ticks,
            nanoseconds,
            kernel_bits: properties.kernelTimestampValidBits,
            global_bits: properties.timestampValidBits,
        }
    }

    /// The time between two kernel timestamps.
    pub fn between(self, start: u64, end: u64) -> Duration {
        self.elapsed(start, end, self.kernel_bits)
    }

    /// The time from a global timestamp to a kernel timestamp.
    pub fn since_global(self, start: u64, end: u64) -> Duration {
        self.elapsed(start, end, self.kernel_bits.min(self.global_bits))
    }

    /// The counter has only `bits` bits, and may have wrapped round in between.
    fn elapsed(self, start: u64, end: u64, bits: u32) -> Duration {
        let ticks = end.wrapping_sub(start) & !u64::MAX.unbounded_shl(bits);
        let nanoseconds = u128::from(ticks) * u128::from(self.nanoseconds) / u128::from(self.ticks);
        Duration::from_nanos(nanoseconds.try_into().unwrap_or(u64::MAX))
    }
}
