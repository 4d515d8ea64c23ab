//! Random elements and orders of a slice.

use omp_macros::device_library;

use super::DeviceRng;
use crate::data::DeviceValue;

#[device_library]
#[origin(Unprobed)]
impl<T> RandomSliceMethods<T> for [T] {
    fn choose<R: DeviceRng + ?Sized>(&self, generator: &mut R) -> Option<&T>
    where
        T: DeviceValue,
    {
        (!self.is_empty()).then(|| &self[generator.random_range(..self.len())])
    }

    /// Each element swaps with one up to itself. As many of those places as fit come from one
    /// `u32`, as its digits in a rising base.
    fn shuffle<R: DeviceRng + ?Sized>(&mut self, generator: &mut R) {
        let (mut digits, mut drawn_until) = (0_u32, 1_usize);
        for at in 1..self.len() {
            if at >= u32::MAX as usize - 1 {
                panic!("a device can't shuffle this many elements");
            }
            let base = at as u32 + 1;
            if at == drawn_until {
                let mut bound = base;
                drawn_until += 1;
                while let Some(wider) = bound.checked_mul(drawn_until as u32 + 1) {
                    (bound, drawn_until) = (wider, drawn_until + 1);
                }
                digits = generator.random_range(..bound);
            }
            self.swap(at, (digits % base) as usize);
            digits /= base;
        }
    }
}
