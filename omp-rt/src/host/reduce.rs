//! Each task's share of a `reduction`.

use std::ops::{BitAnd, BitOr, BitXor};

use crate::data::{DeviceCopy, DeviceNum};

pub struct Partial<Op, T>(pub Op, pub T);

#[diagnostic::on_unimplemented(
    message = "`reduction` can't combine values of type `{T}` with this operator",
    note = "it takes a `mut` number or `bool`"
)]
pub trait Reduce<T>: Copy + Send {
    /// A value that changes nothing when it is merged with a total that began as `initial`.
    fn identity(initial: T) -> T;
    fn merge(early: T, late: T) -> T;
}

macro_rules! operators {
    ($($name:ident where [$($bound:tt)*]: $identity:expr, $merge:expr;)*) => {$(
        #[derive(Clone, Copy)]
        pub struct $name;

        impl<T: $($bound)*> Reduce<T> for $name {
            fn identity(initial: T) -> T {
                ($identity)(initial)
            }

            fn merge(early: T, late: T) -> T {
                ($merge)(early, late)
            }
        }
    )*};
}

/// As `f32::min` has it, a NaN loses to a number.
fn is_nan<T: PartialOrd>(value: T) -> bool {
    value.partial_cmp(&value).is_none()
}

operators! {
    Add where [DeviceNum]: |_| T::zero(), T::add;
    Mul where [DeviceNum]: |_| T::one(), T::mul;
    And where [DeviceCopy + BitAnd<Output = T>]: |initial| initial, T::bitand;
    Or where [DeviceCopy + BitOr<Output = T>]: |initial| initial, T::bitor;
    Xor where [DeviceCopy + BitXor<Output = T>]: |initial: T| initial.bitxor(initial), T::bitxor;
    Min where [DeviceNum + PartialOrd]: |initial| initial, |early, late| if late < early || is_nan(early) { late } else { early };
    Max where [DeviceNum + PartialOrd]: |initial| initial, |early, late| if late > early || is_nan(early) { late } else { early };
}

/// A list of partial results, as `(a, (b, ()))`.
pub trait Partials: Send {
    fn identity(&self) -> Self;
    fn merge(self, late: Self) -> Self;
}

impl Partials for () {
    fn identity(&self) {}

    fn merge(self, (): ()) {}
}

impl<Op: Reduce<T>, T: Copy + Send, Rest: Partials> Partials for (Partial<Op, T>, Rest) {
    fn identity(&self) -> Self {
        let Partial(op, initial) = self.0;
        (Partial(op, Op::identity(initial)), self.1.identity())
    }

    fn merge(self, late: Self) -> Self {
        let Partial(op, early) = self.0;
        (
            Partial(op, Op::merge(early, late.0.1)),
            self.1.merge(late.1),
        )
    }
}
