"""Experts' versions of the workloads, for an NVIDIA GPU. The benchmark `programs` runs them."""
