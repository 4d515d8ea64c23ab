//! What directives and clauses ask of their variables' types.

use super::Operand;

#[diagnostic::on_unimplemented(
    message = "`atomic` can't work on a `{Self}`",
    note = "it takes an integer, a float or a `bool`: give each field a statement of its own"
)]
pub trait Atomic {}

#[diagnostic::do_not_recommend]
impl<T: Operand> Atomic for T {}

pub fn atomic<T: Atomic>(_: &T) {}

#[diagnostic::on_unimplemented(
    message = "each thread can't have its own copy of a `{Self}`",
    note = "a private variable is a number, an array or a `DeviceCopy` type: use an array, or give each iteration its own part of the buffer"
)]
pub trait Private {}

#[diagnostic::do_not_recommend]
impl<T: Copy> Private for T {}

#[inline(always)]
pub fn private<T: Private>(_: &T) {}
