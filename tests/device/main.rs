//! Whole programs, run on the device that the environment selects, or on the host if there is none.
//! Each test asserts the result that is right for where it runs.

#![deny(unsafe_code)]

mod arithmetic;
mod arrays;
mod atomics;
mod chains;
mod check;
mod complex;
mod conversions;
mod data_blocks;
mod data_coherence;
mod data_exits;
mod data_regions;
mod data_support;
mod data_traffic;
mod data_types;
mod data_unstructured;
mod device_memory;
mod endings;
mod examples;
mod explain;
mod faults;
mod folds;
mod forms;
mod host_loops;
#[macro_use]
mod language;
mod limits;
mod matmul;
mod meaning;
mod nests;
mod nowait;
mod ordinary;
mod privates;
mod process;
mod products;
mod races;
mod reductions;
mod reordering;
mod routines;
mod scans;
mod soundness;
mod streams;
mod stress;
mod teams;
mod variants;
