"""exp2, log2 and the logistic function on vectors, which the C library offers only on numbers.

tools/fit_polynomials.py gives the coefficients.
"""

from gaintables.runtime.cells import MANTISSA_BITS
from gaintables.runtime.internals.compiling import inlined
from gaintables.runtime.internals.lanes import Lanes, bits_of, from_bits, to_float

_ROUNDER = 1.5 * 2**MANTISSA_BITS  # adding it leaves the nearest integer in the low bits
_SQRT_HALF_BITS = 0x3F3504F3


@inlined
def exp2(x: Lanes) -> Lanes:
    """2**x to 4e-6 relative, with x held to ±120. The polynomial is a Chebyshev fit on ±½."""
    x = min(max(x, -120), 120)
    rounded = x + _ROUNDER
    f = x - (rounded - _ROUNDER)
    power = 1 + f * (0.69312105 + f * (0.24022349 + f * (0.05592198 + f * 0.00966637)))
    return from_bits(bits_of(power) + (bits_of(rounded) << MANTISSA_BITS))


@inlined
def log2(x: Lanes) -> Lanes:
    """log2 of a positive number, to 3e-5. The polynomial is a Chebyshev fit on √½…√2."""
    exponent = (bits_of(x) - _SQRT_HALF_BITS) >> MANTISSA_BITS
    f = from_bits(bits_of(x) - (exponent << MANTISSA_BITS)) - 1
    return to_float(exponent) + f * (
        1.4425215 + f * (-0.7204006 + f * (0.4882277 + f * (-0.3924722 + f * 0.2423971)))
    )


@inlined
def logistic(log2_odds: Lanes) -> Lanes:
    """A probability no smaller than 1e-12, so that products of them never become denormal."""
    return 1 / (1 + exp2(min(0 - log2_odds, 40)))
