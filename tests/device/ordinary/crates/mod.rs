//! Other crates' types and functions in regions.
