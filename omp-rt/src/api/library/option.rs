//! The methods of `Option` and `Result`.

use std::convert::Infallible;
use std::fmt::Debug;
use std::num::ParseIntError;

use omp_macros::device_library;

use crate::data::{DeviceCopy, DeviceValue, ParseFailure};

#[device_library]
impl<T: DeviceValue> OptionMethods<T> for Option<T> {
    fn expect(self, message: &str) -> T;

    fn map_or_else<U, D: FnOnce() -> U, F: FnOnce(T) -> U>(self, default: D, change: F) -> U {
        match self {
            Some(value) => change(value),
            None => default(),
        }
    }

    fn map_or<U, F: FnOnce(T) -> U>(self, default: U, change: F) -> U {
        self.map_or_else(|| default, change)
    }

    fn is_some(&self) -> bool {
        matches!(self, Some(_))
    }

    fn is_none(&self) -> bool {
        matches!(self, None)
    }

    fn is_some_and(self, test: impl FnOnce(T) -> bool) -> bool {
        self.map_or(false, test)
    }

    fn is_none_or(self, test: impl FnOnce(T) -> bool) -> bool {
        self.map_or(true, test)
    }

    fn unwrap(self) -> T {
        self.expect("called `Option::unwrap()` on a `None` value")
    }

    fn unwrap_or(self, default: T) -> T {
        self.map_or(default, |value| value)
    }

    fn unwrap_or_else<F: FnOnce() -> T>(self, default: F) -> T {
        self.map_or_else(default, |value| value)
    }

    fn unwrap_or_default(self) -> T
    where
        T: DeviceCopy + Default,
    {
        self.unwrap_or(T::default())
    }

    fn map<U: DeviceValue, F: FnOnce(T) -> U>(self, change: F) -> Option<U> {
        self.and_then(|value| Some(change(value)))
    }

    fn and_then<U: DeviceValue, F: FnOnce(T) -> Option<U>>(self, next: F) -> Option<U> {
        self.map_or(None, next)
    }

    fn filter<P: FnOnce(&T) -> bool>(self, test: P) -> Option<T> {
        self.and_then(|value| test(&value).then_some(value))
    }

    fn and<U: DeviceValue>(self, other: Option<U>) -> Option<U> {
        self.and_then(|_| other)
    }

    fn flatten<U: DeviceValue>(self) -> Option<U>
    where
        T: IntoIterator<Item = U>,
    {
        self.and_then(|inner| assume!(inner))
    }

    fn insert(&mut self, value: T) -> &mut T {
        *self = Some(value);
        self.as_mut().unwrap()
    }

    fn get_or_insert(&mut self, value: T) -> &mut T {
        self.get_or_insert_with(|| value)
    }

    fn get_or_insert_with<F: FnOnce() -> T>(&mut self, make: F) -> &mut T {
        let value = self.unwrap_or_else(make);
        self.insert(value)
    }

    fn xor(self, other: Option<T>) -> Option<T> {
        self.or(other).filter(|_| self.is_none() || other.is_none())
    }

    fn or(self, other: Option<T>) -> Option<T> {
        self.or_else(|| other)
    }

    fn or_else<F: FnOnce() -> Option<T>>(self, other: F) -> Option<T> {
        if self.is_some() { self } else { other() }
    }

    fn zip<U: DeviceValue>(self, other: Option<U>) -> Option<(T, U)> {
        Some((self?, other?))
    }

    fn ok_or<E: DeviceValue>(self, error: E) -> Result<T, E> {
        self.map_or(Err(error), |value| Ok(value))
    }

    fn ok_or_else<E: DeviceValue, F: FnOnce() -> E>(self, error: F) -> Result<T, E> {
        self.map_or_else(|| Err(error()), |value| Ok(value))
    }

    fn copied<U: DeviceCopy>(self) -> Option<U>
    where
        T: std::ops::Deref<Target = U>,
    {
        self.map(|value| *value)
    }

    fn cloned<U: DeviceCopy>(self) -> Option<U>
    where
        T: std::ops::Deref<Target = U>,
    {
        self.map(|value| (*value).clone())
    }

    fn as_ref(&self) -> Option<&T> {
        if let Some(value) = self {
            Some(value)
        } else {
            None
        }
    }

    fn as_mut(&mut self) -> Option<&mut T> {
        if let Some(value) = self {
            Some(value)
        } else {
            None
        }
    }

    fn take_if<P: FnOnce(&mut T) -> bool>(&mut self, test: P) -> Option<T> {
        self.as_mut().is_some_and(test).then(|| self.take())?
    }

    fn iter(&self) -> std::option::Iter<'_, T> {
        assume!(self.as_ref().into_iter())
    }

    fn inspect<F: FnOnce(&T)>(self, look: F) -> Option<T> {
        self.as_ref().map(look);
        self
    }

    fn take(&mut self) -> Option<T> {
        std::mem::replace(self, None)
    }

    fn replace(&mut self, value: T) -> Option<T> {
        std::mem::replace(self, Some(value))
    }
}

/// An error that `unwrap` and `expect` can show.
#[diagnostic::on_unimplemented(
    message = "device code can't show an error of type `{Self}`",
    note = "add `#[derive(Clone, Copy, Debug, DeviceCopy)]` to it, or use `ok()` or `match`"
)]
pub trait Reportable {
    type Shown: DeviceCopy + Debug;
}

#[diagnostic::do_not_recommend]
impl<E: DeviceCopy + Debug> Reportable for E {
    type Shown = E;
}

impl Reportable for Infallible {
    type Shown = ();
}

impl Reportable for ParseIntError {
    type Shown = ParseFailure;
}

/// Calls `fail`, whose panic's message then starts with `text`.
#[device_library]
fn omp_introduced<T, F: FnOnce() -> T>(text: &str, fail: F) -> T;

#[device_library]
impl<T: DeviceValue, E: DeviceValue> ResultMethods<T, E> for Result<T, E> {
    fn map_or_else<U, D: FnOnce(E) -> U, F: FnOnce(T) -> U>(self, default: D, change: F) -> U {
        match self {
            Ok(value) => change(value),
            Err(error) => default(error),
        }
    }

    fn is_ok(&self) -> bool {
        matches!(self, Ok(_))
    }

    fn is_err(&self) -> bool {
        matches!(self, Err(_))
    }

    fn map_or<U, F: FnOnce(T) -> U>(self, default: U, change: F) -> U {
        self.map_or_else(|_| default, change)
    }

    fn is_ok_and(self, test: impl FnOnce(T) -> bool) -> bool {
        self.map_or(false, test)
    }

    fn is_err_and(self, test: impl FnOnce(E) -> bool) -> bool {
        self.map_or_else(test, |_| false)
    }

    fn as_ref(&self) -> Result<&T, &E> {
        match self {
            Ok(value) => Ok(value),
            Err(error) => Err(error),
        }
    }

    fn or_else<F: DeviceValue, O: FnOnce(E) -> Result<T, F>>(self, other: O) -> Result<T, F> {
        self.map_or_else(other, |value| Ok(value))
    }

    fn unwrap_or_default(self) -> T
    where
        T: DeviceCopy + Default,
    {
        self.unwrap_or(T::default())
    }

    fn ok(self) -> Option<T> {
        self.map_or_else(|_| None, |value| Some(value))
    }

    fn err(self) -> Option<E> {
        self.map_or_else(|error| Some(error), |_| None)
    }

    fn unwrap(self) -> T
    where
        E: Reportable,
    {
        self.expect("called `Result::unwrap()` on an `Err` value")
    }

    fn expect(self, message: &str) -> T
    where
        E: Reportable,
    {
        self.unwrap_or_else(|error| {
            let error: E::Shown = assume!(error);
            omp_introduced(message, || panic!(": {error:?}"))
        })
    }

    fn unwrap_or(self, default: T) -> T {
        self.unwrap_or_else(|_| default)
    }

    fn unwrap_or_else<F: FnOnce(E) -> T>(self, default: F) -> T {
        self.map_or_else(default, |value| value)
    }

    fn map<U: DeviceValue, F: FnOnce(T) -> U>(self, change: F) -> Result<U, E> {
        self.and_then(|value| Ok(change(value)))
    }

    fn map_err<F: DeviceValue, O: FnOnce(E) -> F>(self, change: O) -> Result<T, F> {
        self.map_or_else(|error| Err(change(error)), |value| Ok(value))
    }

    fn and_then<U: DeviceValue, F: FnOnce(T) -> Result<U, E>>(self, next: F) -> Result<U, E> {
        self.map_or_else(|error| Err(error), next)
    }
}
