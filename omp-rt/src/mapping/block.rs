//! What the expansion of `#[target_data]` needs to run the user's block and leave it.
//!
//! The block runs in a closure, so that the variables can be borrowed again after a panic.

use std::marker::PhantomData;
use std::ops::ControlFlow;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::rc::Rc;
use std::sync::Arc;
use std::thread;

use super::Exit;
use crate::base::error::Result;
use crate::base::log;

/// Panics with the error's message.
#[track_caller]
pub fn raise<T>(outcome: Result<T>) -> T {
    match outcome {
        Ok(value) => value,
        Err(error) => panic!("{error}"),
    }
}

/// The block's outcome once its data is back. The block's own panic outranks a failed exit.
#[track_caller]
pub fn conclude<T>(exit: Exit, outcome: thread::Result<T>) -> T {
    match (outcome, exit.finish()) {
        (Ok(value), finished) => raise(finished.map(|()| value)),
        (Err(panic), finished) => {
            if let Err(message) = finished.map_err(|error| error.to_string())
                && panic.downcast_ref() != Some(&message)
            {
                log::warn_once(&message);
            }
            resume_unwind(panic)
        }
    }
}

/// Ties together the types of a block: `R` is what the enclosing function returns, and `F` says
/// how the block ended.
pub struct Flow<R, F>(PhantomData<fn(R) -> F>);

impl<R, F> Clone for Flow<R, F> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<R, F> Copy for Flow<R, F> {}

impl<R, F> Flow<R, F> {
    pub const NEW: Self = Self(PhantomData);

    /// Dead code returns this, to infer `R`.
    pub fn never(self) -> R {
        unreachable!("only dead code calls this")
    }

    /// Coerces as `return` does.
    pub fn returning(self, value: R) -> R {
        value
    }

    pub fn catch(self, block: impl FnOnce() -> F) -> thread::Result<F> {
        // The panic goes on after the exit, so nothing else sees what it interrupted.
        catch_unwind(AssertUnwindSafe(block))
    }

    /// For a block that uses `?`: the closure returns the function's kind of `Result` or `Option`.
    pub fn carry(self, ending: F) -> R::With<F>
    where
        R: Carrier,
    {
        R::carry(ending)
    }

    pub fn catch_carried(
        self,
        block: impl FnOnce() -> R::With<F>,
    ) -> thread::Result<ControlFlow<R, F>>
    where
        R: Carrier,
    {
        Flow::<R, _>::NEW.catch(|| R::branch(block()))
    }
}

/// A return type that `?` works with.
#[diagnostic::on_unimplemented(
    message = "`?` needs a function that returns `Result` or `Option`, not `{Self}`"
)]
pub trait Carrier: Sized {
    /// The same failure, with another success.
    type With<T>;

    fn carry<T>(value: T) -> Self::With<T>;
    fn branch<T>(carried: Self::With<T>) -> ControlFlow<Self, T>;
}

impl<V, E> Carrier for std::result::Result<V, E> {
    type With<T> = std::result::Result<T, E>;

    fn carry<T>(value: T) -> Self::With<T> {
        Ok(value)
    }

    fn branch<T>(carried: Self::With<T>) -> ControlFlow<Self, T> {
        carried.map_or_else(
            |error| ControlFlow::Break(Err(error)),
            ControlFlow::Continue,
        )
    }
}

impl<V> Carrier for Option<V> {
    type With<T> = Option<T>;

    fn carry<T>(value: T) -> Option<T> {
        Some(value)
    }

    fn branch<T>(carried: Option<T>) -> ControlFlow<Self, T> {
        carried.map_or(ControlFlow::Break(None), ControlFlow::Continue)
    }
}

impl<B, C> Carrier for ControlFlow<B, C> {
    type With<T> = ControlFlow<B, T>;

    fn carry<T>(value: T) -> Self::With<T> {
        ControlFlow::Continue(value)
    }

    fn branch<T>(carried: Self::With<T>) -> ControlFlow<Self, T> {
        carried.map_break(ControlFlow::Break)
    }
}

/// A variable that the block may have given another buffer. `Writable(&mut a).omp_owner()` is
/// `&mut a`, unless `a` is a shared pointer, through which nothing can come back.
pub struct Writable<'a, T: ?Sized>(pub &'a mut T);

/// Method lookup tries the inherent methods below before this.
pub trait WritableOwner<'a, T: ?Sized> {
    fn omp_owner(self) -> &'a mut T;
}

impl<'a, T: ?Sized> WritableOwner<'a, T> for Writable<'a, T> {
    fn omp_owner(self) -> &'a mut T {
        self.0
    }
}

macro_rules! shared_pointers {
    ($($pointer:ty),*) => {$(
        impl<T: ?Sized> Writable<'_, $pointer> {
            pub fn omp_owner(self) -> &'static mut [u8] {
                &mut []
            }
        }
    )*};
}

shared_pointers!(&T, Rc<T>, Arc<T>);

#[cfg(feature = "ndarray")]
impl<T, D> Writable<'_, ndarray::ArrayView<'_, T, D>> {
    pub fn omp_owner(self) -> &'static mut [u8] {
        &mut []
    }
}
