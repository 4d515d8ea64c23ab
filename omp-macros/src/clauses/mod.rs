//! `atomic`, and the clauses that say what each thread has of a variable.

pub mod atomic;
pub mod carried;
pub mod private;
pub mod reduction;
