//! A Level Zero driver for tests, which the real loader loads. `scripts/with-device level0` sets it up.
//!
//! It passes for one of Intel's GPUs, and runs kernels on a CPU OpenCL runtime. It gives a program
//! no more than the specification promises:
//!
//! - The host can't touch device memory, and commands can't touch ordinary memory.
//! - A command runs only when it is waited for, after only the commands that it must follow.
//! - A broken limit gives the specification's error. What the specification leaves undefined ends
//!   the process, and so does a leak at exit.
//!
//! The loader's validation layer refuses null pointers, so the entry points take references.

#![cfg(target_os = "linux")]

mod cards;
mod commands;
mod control;
mod events;
mod memory;
mod modules;
mod opencl;
mod properties;
mod queues;
mod spirv;
mod state;
mod tables;

pub use control::{BROKEN_RULE, Census, Controls, Live};
