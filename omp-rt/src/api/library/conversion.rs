//! The conversion in `?`, and `try_from` and `try_into`. Their errors hold nothing, so on a device each is `()`.

use std::array::TryFromSliceError;

use omp_macros::device_library;

use crate::api::library::number::DeviceInt;
use crate::data::DeviceValue;
use crate::witness::optional::Widen;
use crate::witness::{DeviceOperator, operators};

#[device_library]
impl<T: DeviceInt> IntegerConversions<T> for T {
    fn try_from<Old: DeviceInt>(value: Old) -> Result<T, T::Error>
    where
        T: TryFrom<Old, Error: DeviceValue>,
    {
        value.omp_checked_cast::<T>().ok_or(assume!(()))
    }

    fn try_into<New: DeviceInt + TryFrom<T, Error: DeviceValue>>(self) -> Result<New, New::Error> {
        New::try_from(self)
    }
}

#[device_library]
impl<T: DeviceValue> SliceConversions<T> for [T] {
    fn try_into<const N: usize>(&self) -> Result<[T; N], TryFromSliceError> {
        (self.len() == N)
            .then(|| std::array::from_fn(|index| self[index]))
            .ok_or(assume!(()))
    }
}

#[device_library]
impl<T: DeviceValue, U, Old, New> DeviceOperator<Widen, Result<T, Old>> for Result<U, New>
where
    New: DeviceValue + DeviceOperator<operators::From, Old> + From<Old>,
{
    fn widen(outcome: Result<T, Old>) -> Result<T, New> {
        match outcome {
            Ok(value) => Ok(value),
            Err(error) => Err(New::from(error)),
        }
    }
}
