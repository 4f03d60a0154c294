"""Everything that uses private parts of numba, llvmlite or NumPy."""
