//! Scalars known to the compiler, and what the IR's arithmetic gives on them.

use std::cmp::Ordering;

use half::{bf16, f16};

use super::{BinaryOp, CompareOp, Scalar, UnaryOp};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Constant {
    scalar: Scalar,
    /// Zero above the type's width.
    bits: u128,
}

impl Constant {
    /// Drops the bits above the type's width.
    pub fn from_bits(scalar: Scalar, bits: u128) -> Self {
        Self {
            scalar,
            bits: bits & (u128::MAX >> (128 - scalar.bits())),
        }
    }

    /// Reads a scalar in the host's byte order, which is little-endian as on every device.
    pub fn from_bytes(scalar: Scalar, bytes: &[u8]) -> Self {
        let mut wide = [0; 16];
        let size = scalar.bytes() as usize;
        wide[..size].copy_from_slice(&bytes[..size]);
        Self::from_bits(scalar, u128::from_le_bytes(wide))
    }

    pub fn from_bool(value: bool) -> Self {
        Self::from_bits(Scalar::Bool, value.into())
    }

    /// `value as scalar`.
    pub fn from_integer(scalar: Scalar, value: i128) -> Self {
        Self::from_bits(Scalar::I128, value as u128).cast(scalar)
    }

    /// `value as scalar`.
    pub fn from_float(scalar: Scalar, value: f64) -> Self {
        let bits = match scalar {
            Scalar::F16 => f16::from_f32(value as f32).to_bits().into(),
            Scalar::BF16 => bf16::from_f32(value as f32).to_bits().into(),
            Scalar::F32 => (value as f32).to_bits().into(),
            Scalar::F64 => value.to_bits().into(),
            _ if scalar.is_signed() => (value as i128).clamp(
                Self::min(scalar).as_integer(),
                Self::max(scalar).as_integer(),
            ) as u128,
            _ => (value as u128).min(Self::max(scalar).bits),
        };
        Self::from_bits(scalar, bits)
    }

    /// The least value of an integer type.
    pub fn min(scalar: Scalar) -> Self {
        Self::from_bits(
            scalar,
            u128::from(scalar.is_signed()) << (scalar.bits() - 1),
        )
    }

    /// The greatest value of an integer type.
    pub fn max(scalar: Scalar) -> Self {
        Self::from_bits(scalar, !Self::min(scalar).bits)
    }

    /// What leaves any value as it is under `op`, which is associative and commutative.
    pub fn identity(op: BinaryOp, scalar: Scalar) -> Self {
        match op {
            BinaryOp::Min | BinaryOp::Max if scalar.is_float() => {
                Self::from_float(scalar, f64::NAN)
            }
            BinaryOp::Min => Self::max(scalar),
            BinaryOp::Max => Self::min(scalar),
            BinaryOp::And => Self::from_bits(scalar, u128::MAX),
            BinaryOp::Mul => Self::from_float(scalar, 1.0),
            _ => Self::from_float(scalar, -0.0),
        }
    }

    pub fn scalar(self) -> Scalar {
        self.scalar
    }

    pub fn bits(self) -> u128 {
        self.bits
    }

    pub fn as_bool(self) -> bool {
        self.bits != 0
    }

    /// An integer's value. Only a `U128` can wrap.
    pub fn as_integer(self) -> i128 {
        let unused = if self.scalar.is_signed() {
            128 - self.scalar.bits()
        } else {
            0
        };
        (self.bits as i128) << unused >> unused
    }

    /// `self as f64`.
    pub fn as_float(self) -> f64 {
        match self.scalar {
            Scalar::F16 => f16::from_bits(self.bits as u16).to_f64(),
            Scalar::BF16 => bf16::from_bits(self.bits as u16).to_f64(),
            Scalar::F32 => f32::from_bits(self.bits as u32).into(),
            Scalar::F64 => f64::from_bits(self.bits as u64),
            Scalar::U128 => self.bits as f64,
            _ => self.as_integer() as f64,
        }
    }

    pub fn cast(self, to: Scalar) -> Self {
        match to {
            _ if to == self.scalar => self,
            // Going through f64 would round a wide integer twice.
            Scalar::F32 if self.scalar.is_signed() => {
                Self::from_float(to, (self.as_integer() as f32).into())
            }
            Scalar::F32 if self.scalar.is_unsigned() => {
                Self::from_float(to, (self.bits as f32).into())
            }
            _ if to.is_float() || self.scalar.is_float() => Self::from_float(to, self.as_float()),
            _ => Self::from_bits(to, self.as_integer() as u128),
        }
    }

    pub fn unary(self, op: UnaryOp) -> Self {
        let width = self.scalar.bits();
        let bits = match op {
            UnaryOp::Neg if self.scalar.is_float() => self.bits ^ (1 << (width - 1)),
            UnaryOp::Neg => self.bits.wrapping_neg(),
            UnaryOp::Not => !self.bits,
            UnaryOp::CountOnes => self.bits.count_ones().into(),
            UnaryOp::LeadingZeros => (self.bits.leading_zeros() - (128 - width)).into(),
            UnaryOp::TrailingZeros => self.bits.trailing_zeros().min(width).into(),
        };
        Self::from_bits(self.scalar, bits)
    }

    /// `None` where the IR leaves the result undefined: a bad divisor, or too long a shift.
    pub fn binary(self, op: BinaryOp, other: Self) -> Option<Self> {
        if self.scalar.is_float() {
            return self.float_binary(op, other);
        }
        let (left, right) = (self.bits, other.bits);
        let signed = self.scalar.is_signed();
        let bits = match op {
            BinaryOp::Add => left.wrapping_add(right),
            BinaryOp::Sub => left.wrapping_sub(right),
            BinaryOp::Mul => left.wrapping_mul(right),
            BinaryOp::MulHigh => self.high_product(other),
            BinaryOp::Div | BinaryOp::Rem
                if signed && self == Self::min(self.scalar) && other.as_integer() == -1 =>
            {
                return None;
            }
            BinaryOp::Div if signed => self.as_integer().checked_div(other.as_integer())? as u128,
            BinaryOp::Rem if signed => self.as_integer().checked_rem(other.as_integer())? as u128,
            BinaryOp::Div => left.checked_div(right)?,
            BinaryOp::Rem => left.checked_rem(right)?,
            BinaryOp::And => left & right,
            BinaryOp::Or => left | right,
            BinaryOp::Xor => left ^ right,
            BinaryOp::Shl | BinaryOp::Shr if right >= self.scalar.bits().into() => return None,
            BinaryOp::Shl => left << right,
            BinaryOp::Shr if signed => (self.as_integer() >> right) as u128,
            BinaryOp::Shr => left >> right,
            BinaryOp::Min | BinaryOp::Max => {
                let keeps_left = self.compare(CompareOp::Lt, other) == (op == BinaryOp::Min);
                if keeps_left { left } else { right }
            }
        };
        Some(Self::from_bits(self.scalar, bits))
    }

    /// Whether the `Add`, `Sub` or `Mul` of two integers has a result in their type.
    pub fn fits(self, op: BinaryOp, other: Self) -> bool {
        macro_rules! exact {
            ($left:expr, $right:expr) => {
                match op {
                    BinaryOp::Add => $left.checked_add($right),
                    BinaryOp::Sub => $left.checked_sub($right),
                    _ => $left.checked_mul($right),
                }
            };
        }
        let (least, most) = (Self::min(self.scalar), Self::max(self.scalar));
        if self.scalar.is_signed() {
            let range = least.as_integer()..=most.as_integer();
            exact!(self.as_integer(), other.as_integer())
                .is_some_and(|exact| range.contains(&exact))
        } else {
            exact!(self.bits, other.bits).is_some_and(|exact| exact <= most.bits)
        }
    }

    fn high_product(self, other: Self) -> u128 {
        let (left, right) = (self.as_integer(), other.as_integer());
        if self.scalar.bits() < 128 {
            return left.wrapping_mul(right) as u128 >> self.scalar.bits();
        }
        let (_, high) = self.bits.carrying_mul(other.bits, 0);
        let if_negative = |sign: i128, bits: u128| {
            if self.scalar.is_signed() && sign < 0 {
                bits
            } else {
                0
            }
        };
        high.wrapping_sub(if_negative(left, other.bits))
            .wrapping_sub(if_negative(right, self.bits))
    }

    /// `f64` has over twice the digits of `f32`, so rounding its result again is exact.
    fn float_binary(self, op: BinaryOp, other: Self) -> Option<Self> {
        let (left, right) = (self.as_float(), other.as_float());
        let result = match op {
            BinaryOp::Add => left + right,
            BinaryOp::Sub => left - right,
            BinaryOp::Mul => left * right,
            BinaryOp::Div => left / right,
            BinaryOp::Rem => left % right,
            BinaryOp::Min => left.min(right),
            BinaryOp::Max => left.max(right),
            _ => return None,
        };
        Some(Self::from_float(self.scalar, result))
    }

    pub fn compare(self, op: CompareOp, other: Self) -> bool {
        let order = if self.scalar.is_float() {
            self.as_float().partial_cmp(&other.as_float())
        } else if self.scalar.is_signed() {
            Some(self.as_integer().cmp(&other.as_integer()))
        } else {
            Some(self.bits.cmp(&other.bits))
        };
        match op {
            CompareOp::Eq => order.is_some_and(Ordering::is_eq),
            CompareOp::Ne => !order.is_some_and(Ordering::is_eq),
            CompareOp::Lt => order.is_some_and(Ordering::is_lt),
            CompareOp::Le => order.is_some_and(Ordering::is_le),
            CompareOp::Gt => order.is_some_and(Ordering::is_gt),
            CompareOp::Ge => order.is_some_and(Ordering::is_ge),
        }
    }
}
