//! Recursion, and calls whose callee comes with the data.

// The spellings that lints dislike have to work too.
#![allow(unused_braces, clippy::style, clippy::complexity)]

mod functions;
mod objects;
mod recursion;
