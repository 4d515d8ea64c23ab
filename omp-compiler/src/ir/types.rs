//! The types of IR values.

/// A number or a truth value. `usize` and `isize` are the integers of their width.
///
/// `F16` and `BF16` are only stored, selected and converted: `half` computes in `f32`, and so does
/// the IR. `Bool` is never in memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Scalar {
    Bool,
    I8,
    I16,
    I32,
    I64,
    I128,
    U8,
    U16,
    U32,
    U64,
    U128,
    F16,
    BF16,
    F32,
    F64,
}

impl Scalar {
    pub const fn bytes(self) -> u32 {
        match self {
            Self::Bool | Self::I8 | Self::U8 => 1,
            Self::I16 | Self::U16 | Self::F16 | Self::BF16 => 2,
            Self::I32 | Self::U32 | Self::F32 => 4,
            Self::I64 | Self::U64 | Self::F64 => 8,
            Self::I128 | Self::U128 => 16,
        }
    }

    pub const fn bits(self) -> u32 {
        match self {
            Self::Bool => 1,
            _ => 8 * self.bytes(),
        }
    }

    pub const fn is_signed(self) -> bool {
        matches!(
            self,
            Self::I8 | Self::I16 | Self::I32 | Self::I64 | Self::I128
        )
    }

    pub const fn is_unsigned(self) -> bool {
        matches!(
            self,
            Self::U8 | Self::U16 | Self::U32 | Self::U64 | Self::U128
        )
    }

    pub const fn is_integer(self) -> bool {
        self.is_signed() || self.is_unsigned()
    }

    pub const fn is_float(self) -> bool {
        self.is_half() || matches!(self, Self::F32 | Self::F64)
    }

    pub const fn is_half(self) -> bool {
        matches!(self, Self::F16 | Self::BF16)
    }

    /// The type that stands for it in memory.
    pub const fn in_memory(self) -> Self {
        match self {
            Self::Bool => Self::U8,
            _ => self,
        }
    }

    /// The unsigned integer of the same size.
    pub const fn unsigned(self) -> Self {
        [Self::U8, Self::U16, Self::U32, Self::U64, Self::U128][self.bytes().ilog2() as usize]
    }

    /// The signed integer of the same size.
    pub const fn signed(self) -> Self {
        [Self::I8, Self::I16, Self::I32, Self::I64, Self::I128][self.bytes().ilog2() as usize]
    }

    pub const fn vector(self, lanes: u32) -> Type {
        Type {
            scalar: self,
            lanes,
        }
    }
}

/// A scalar, or a vector of 2, 4, 8 or 16 of them. Only schedules make vectors.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Type {
    pub scalar: Scalar,
    pub lanes: u32,
}

impl Type {
    pub const fn bytes(self) -> u32 {
        self.scalar.bytes() * self.lanes
    }
}

impl From<Scalar> for Type {
    fn from(scalar: Scalar) -> Self {
        scalar.vector(1)
    }
}
