//! Programs that were written for the host, and have gained nothing but attributes.

mod calls;
mod crates;
mod iterators;
mod marking;
mod owners;
