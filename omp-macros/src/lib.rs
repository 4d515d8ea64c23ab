//! The macros behind `omp-offload`.
