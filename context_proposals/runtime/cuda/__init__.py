"""CUDA, through Numba."""
