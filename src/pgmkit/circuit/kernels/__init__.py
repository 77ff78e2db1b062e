"""All the code of inference that numba compiles."""
