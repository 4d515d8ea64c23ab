//! Types that own or borrow their data, as captures and as resident data.

// The spellings that lints dislike have to work too.
#![allow(clippy::style, clippy::complexity)]

mod atomics;
mod elements;
mod fields;
mod newtypes;
mod resident;
mod statics;
mod structs;
mod text;
mod vectors;
