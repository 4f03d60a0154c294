"""Everything that uses private parts of numba, llvmlite or NumPy, or rocket-fft's low-level calls."""
