use omp_offload::prelude::*;

/// A number, and the type in which its sums are kept: `f32` for `f16` and `bf16`, or else its own.
#[declare_target]
pub trait Element: DeviceNum + PartialOrd {
    /// The type in which sums are kept.
    type Sum: Element<Sum = Self::Sum>;

    /// The same number, as a term of a sum.
    fn to_sum(self) -> Self::Sum;
    /// A finished sum, rounded to this type.
    fn from_sum(sum: Self::Sum) -> Self;
}

macro_rules! own_sums {
    ($($number:ident)*) => {$(
        #[declare_target]
        impl Element for $number {
            type Sum = Self;

            fn to_sum(self) -> Self {
                self
            }

            fn from_sum(sum: Self) -> Self {
                sum
            }
        }
    )*};
}

macro_rules! summed_in_f32 {
    ($($half:ident)*) => {$(
        #[declare_target]
        impl Element for $half {
            type Sum = f32;

            fn to_sum(self) -> f32 {
                self.to_f32()
            }

            fn from_sum(sum: f32) -> Self {
                $half::from_f32(sum)
            }
        }
    )*};
}

own_sums!(i8 i16 i32 i64 i128 isize u8 u16 u32 u64 u128 usize f32 f64);
summed_in_f32!(f16 bf16);
