//! Programs that were written for the host, and have gained nothing but attributes.

mod crates;
mod iterators;
mod marking;
