"""Everything that uses private parts of numba or rocket-fft."""
