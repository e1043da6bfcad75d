"""Vectors of float32 for Numba kernels."""
