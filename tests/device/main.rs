//! Whole programs, run on the device that the environment selects, or on the host if there is none.
//! Each test asserts the result that is right for where it runs.

#![forbid(unsafe_code)]

mod data_types;
