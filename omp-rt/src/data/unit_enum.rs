//! Another crate's enum whose variants have no fields, as a region's data.

/// The `match` shows that no variant is missing.
macro_rules! unit_enum {
    ($ty:ident { $($variant:ident)* }) => {
        // SAFETY: the one member is the variant's position, which only the encoding reads and writes.
        unsafe impl DeviceValue for $ty {
            const OMP_SHAPE: &'static Shape = &Shape::encoded::<Self>([Member::of_enum(u8::OMP_SHAPE)]);

            fn data_type() -> DataType {
                let variants = [$((stringify!($variant), Self::$variant as i128, &[] as &[_])),*];
                Self::OMP_SHAPE.describe_enum(stringify!($ty), &variants)
            }

            fn omp_encode(value: &Self, bytes: &mut [u8]) {
                #[allow(clippy::upper_case_acronyms)]
                enum Position { $($variant),* }
                bytes[0] = match value { $(Self::$variant => Position::$variant as u8),* };
            }

            fn omp_decode(bytes: &[u8]) -> Self {
                [$(Self::$variant),*][usize::from(bytes[0])]
            }
        }

        device_copy!([] $ty;);
    };
}

pub(super) use unit_enum;
