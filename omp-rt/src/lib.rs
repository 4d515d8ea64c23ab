//! The runtime behind `omp-offload`.
