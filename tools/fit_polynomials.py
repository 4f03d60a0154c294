"""Print the polynomials in f of runtime/elementary.py and the C spline: python tools/fit_polynomials.py"""

import numpy as np
from numpy.polynomial import chebyshev, polynomial


def fit(function, low: float, high: float, powers: range, points: int) -> np.ndarray:
    """Least squares at Chebyshev points, which comes close to the least worst error."""
    f = low + (high - low) * (chebyshev.chebpts1(points) + 1) / 2
    return polynomial.polyfit(f, function(f), powers)[powers.start :]


POLYNOMIALS = {
    "exp2": fit(np.exp2, -0.5, 0.5, range(5), points=5),
    "log2": fit(lambda f: np.log2(1 + f), 0.5**0.5 - 1, 2**0.5 - 1, range(1, 6), points=200),
    "exp2 in C": fit(np.exp2, 0, 1, range(6), points=6),
    "log2 in C": fit(lambda f: np.log2(1 + f), 0, 1, range(7), points=7),
}

if __name__ == "__main__":
    for name, coefficients in POLYNOMIALS.items():
        print(f"{name}:", *(f"{value:.8g}" for value in coefficients))
