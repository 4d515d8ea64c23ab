//! The syntax tree that the macros hand to the compiler.
