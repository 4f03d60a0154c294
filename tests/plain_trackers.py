"""Martin's tracker in float64 NumPy, for whole frames every 16 ms. It shares no code with the runtime."""

import numpy as np


def minimum_statistics(powers, first):
    """Martin (2001), with U = 8 and V = 12, from the estimate `first`."""
    m_d, m_v = np.interp(
        [-(96**-0.5), -(12**-0.5)], -(np.array([10, 15, 80, 120]) ** -0.5), [0.61, 0.668, 0.865, 0.89]
    )
    noise = p = moment1 = first
    moment2, alpha_c, stored, estimates = 1.1 * first**2, 1, np.tile(first, (8, 1)), []
    lowest, lowest_sub, flagged = np.inf, first, False
    for frame, y in enumerate(powers):
        alpha_c = 0.7 * alpha_c + 0.3 * max(1 / (1 + (p.sum() / y.sum() - 1) ** 2), 0.7)
        alpha = np.maximum(
            0.96 * alpha_c / (1 + (p / noise - 1) ** 2), min(0.3, (p.sum() / noise.sum()) ** -0.25)
        )
        p, beta = alpha * p + (1 - alpha) * y, np.minimum(alpha**2, 0.8)
        moment1, moment2 = beta * moment1 + (1 - beta) * p, beta * moment2 + (1 - beta) * p**2
        q = np.maximum(2 * noise**2 / (moment2 - moment1**2), 2)
        b_c = 1 + 2.12 * np.sqrt(np.mean(1 / q))
        b_d, b_v = (1 + (n - 1) * 2 / ((q - 2 * m) / (1 - m)) for n, m in ((96, m_d), (12, m_v)))
        is_new = p * b_d * b_c < lowest
        lowest, lowest_sub = np.minimum(p * b_d * b_c, lowest), np.where(is_new, p * b_v * b_c, lowest_sub)
        if frame % 12 == 11:
            stored[frame // 12 % 8] = lowest
            noise, slope = stored.min(axis=0), [8, 4, 2, 1.2][np.digitize(np.mean(1 / q), [0.03, 0.05, 0.06])]
            rising = flagged & ~is_new & (noise < lowest_sub) & (lowest_sub < slope * noise)
            noise[rising] = stored[:, rising] = lowest_sub[rising]
            lowest, flagged = np.inf, False
        elif frame % 12:
            flagged, noise = flagged | is_new, np.minimum(lowest_sub, noise)
        estimates.append(noise)
    return np.array(estimates)
