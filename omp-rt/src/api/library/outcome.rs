//! What takes an `Option` or a `Result` alike, and ends at the first failure.

use std::iter::{Product, Sum};

use omp_macros::device_library;

use super::iterator::Yielding;
use super::vector::Collection;
use crate::data::DeviceValue;
use crate::witness::{DeviceOperator, operators};

#[diagnostic::on_unimplemented(
    message = "device code can't try a `{Self}`",
    note = "give an `Option` or a `Result`"
)]
pub trait Outcome: Sized {
    type Value: DeviceValue;
    type Error: DeviceValue;
    const IS_RESULT: bool;
}

impl<T: DeviceValue> Outcome for Option<T> {
    type Value = T;
    type Error = ();
    const IS_RESULT: bool = false;
}

impl<T: DeviceValue, E: DeviceValue> Outcome for Result<T, E> {
    type Value = T;
    type Error = E;
    const IS_RESULT: bool = true;
}

#[device_library]
fn omp_as_result<R: Outcome>(outcome: R) -> Result<R::Value, R::Error> {
    if R::IS_RESULT {
        return assume!(outcome);
    }
    let option: Option<R::Value> = assume!(outcome);
    option.ok_or(assume!(()))
}

#[device_library]
fn omp_of_result<R: Outcome>(result: Result<R::Value, R::Error>) -> R {
    if R::IS_RESULT {
        return assume!(result);
    }
    assume!(result.ok())
}

/// What `consume` makes of the values, unless one of the items is a failure.
#[device_library]
fn omp_until_failure<
    I: Iterator<Item: Outcome<Error = R::Error>>,
    R: Outcome,
    F: FnOnce(Yielding<<I::Item as Outcome>::Value>) -> R::Value,
>(
    items: I,
    consume: F,
) -> R {
    let mut verdict: Result<(), R::Error> = Ok(());
    let values = items.map_while(|item| match omp_as_result::<I::Item>(item) {
        Ok(value) => Some(value),
        Err(error) => {
            verdict = Err(error);
            None
        }
    });
    let whole = consume(assume!(values));
    omp_of_result::<R>(verdict.map(|()| whole))
}

macro_rules! gathering {
    ($([$($error:ident)?] $whole:ty, $item:ty;)*) => {$(
        gathering!(@ [$($error)?] $whole, $item, Sum sum);
        gathering!(@ [$($error)?] $whole, $item, Product product);

        #[device_library]
        impl<T: DeviceValue + FromIterator<U> + Collection<U>, U: DeviceValue, $($error: DeviceValue)?> DeviceOperator<operators::Collect, Yielding<$item>> for $whole {
            fn collect(items: Yielding<$item>) -> $whole {
                omp_until_failure::<Yielding<$item>, $whole, _>(items, |values| values.collect::<T>())
            }
        }

        #[diagnostic::do_not_recommend]
        impl<T: DeviceValue + FromIterator<U> + Collection<U>, U: DeviceValue, $($error: DeviceValue)?> Collection<$item> for $whole {}
    )*};
    (@ [$($error:ident)?] $whole:ty, $item:ty, $operator:ident $method:ident) => {
        #[device_library]
        impl<T: DeviceValue + $operator<U> + DeviceOperator<operators::$operator, Yielding<U>>, U: DeviceValue, $($error: DeviceValue)?> DeviceOperator<operators::$operator, Yielding<$item>> for $whole {
            #[inherit_overflow_checks]
            fn $method(items: Yielding<$item>) -> $whole {
                omp_until_failure::<Yielding<$item>, $whole, _>(items, |values| values.$method::<T>())
            }
        }
    };
}

gathering! {
    [] Option<T>, Option<U>;
    [E] Result<T, E>, Result<U, E>;
}
