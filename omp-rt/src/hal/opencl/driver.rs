//! Tells the vendors' own drivers from others for the same cards, and what they leave unreported.

use omp_compiler::Vendor;
use opencl3::device::CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT;

use crate::hal::quirks::Driver;

impl Driver {
    pub fn of(platform_vendor: &str, is_cpu: bool) -> Self {
        match platform_vendor.trim() {
            _ if is_cpu => Self::Other,
            "NVIDIA Corporation" => Self::Nvidia,
            "Intel(R) Corporation" => Self::IntelGpu,
            _ => Self::Other,
        }
    }

    pub fn has_exact_f32_division(self, single_fp_config: u64) -> bool {
        self.divides_exactly_unreported()
            || single_fp_config & CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT != 0
    }
}

/// How many threads can be resident in one of a GPU's compute units. OpenCL has no query for it.
pub fn threads_per_unit(driver: Driver, vendor: Vendor) -> u64 {
    match (driver, vendor) {
        // Its unit is a vector engine, which holds 8 sub-groups of up to 32.
        (Driver::IntelGpu, _) => 256,
        (_, Vendor::Nvidia { capability }) => match capability {
            (7, 5) => 1024,
            (8, 6..) | (11.., _) => 1536,
            _ => 2048,
        },
        _ => 2048,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_nvidias_platform_is_nvidias_driver() {
        assert_eq!(Driver::of("NVIDIA Corporation", false), Driver::Nvidia);
        assert_eq!(Driver::of("The pocl project", false), Driver::Other);
    }

    #[test]
    fn only_intels_gpu_driver_divides_exactly_without_saying_so() {
        let is_exact =
            |vendor, is_cpu, config| Driver::of(vendor, is_cpu).has_exact_f32_division(config);
        assert!(is_exact("Intel(R) Corporation", false, 0));
        assert!(!is_exact("Intel(R) Corporation", true, 0));
        assert!(!is_exact("Mesa/X.org", false, 0));
        assert!(is_exact(
            "Mesa/X.org",
            false,
            CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT
        ));
    }
}
