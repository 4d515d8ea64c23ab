//! Code with few attributes: modules and impls as a whole, generic bounds, macros, and names in any case.

// The spellings that lints dislike have to work too.
#![allow(clippy::eq_op, clippy::style, clippy::complexity)]

mod cases;
mod generic_values;
mod generics;
mod macros;
mod modules;
