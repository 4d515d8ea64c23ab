//! OpenMP target offload for stable Rust.
