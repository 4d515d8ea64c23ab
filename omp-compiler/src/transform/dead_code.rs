//! Removes what the schedule has left unused.

use crate::ir::{Kernel, remove_dead_code};

pub fn run(mut kernel: Kernel) -> Kernel {
    remove_dead_code(&mut kernel);
    kernel
}
