"""Ways of getting a gain, on SNRs that are new in each call."""

from collections.abc import Iterator
from functools import partial
from itertools import cycle

import numba
import numpy as np
from interpn import MultilinearRegular
from scipy import special

import gaintables as gt
from bench.speed.timing import Row, noisy_speech
from gaintables.evaluation.benchmark import PACE_SECONDS, call_times, nearest_neighbour
from gaintables.plots import COLOURS
from gaintables.table.accuracy import error_db

BINS, FRAME_BINS = 65_536, 257
POOL_BINS = 2**23  # 67 MB of SNRs, which is more than the caches hold


def scipy_exact(xi, gamma):
    wiener = xi / (1 + xi)
    return wiener * np.exp(special.exp1(wiener * gamma) / 2)


def by_interpn(dtype):
    """Bilinear on a 1 dB grid, which stays in the cache."""
    rows, columns = np.arange(-43, 44) / 10, np.arange(-43, 53) / 10
    gains = scipy_exact(10 ** rows[:, None], 10**columns).astype(dtype)
    grid = MultilinearRegular.new(
        list(gains.shape), np.full(2, -4.3, dtype), np.full(2, 0.1, dtype), gains.ravel()
    )

    return lambda xi, gamma: grid.eval_unchecked([np.log10(xi), np.log10(gamma)])


def heard_snrs(audio, method: str) -> np.ndarray:
    """Rows ξ and γ, as the method's decision-directed loop meets them."""
    stages = gt.Stages(method, 16_000)
    xi, gamma, _ = stages.estimate(stages.analyse(noisy_speech(audio, 60)))
    return np.array([np.resize(snr, POOL_BINS) for snr in (xi, gamma)])


def race(ways, snrs: np.ndarray, bins: int, calls: int, pause_seconds: float = 0) -> np.ndarray:
    """Each way's median nanoseconds a bin. The ways take seven turns each, and every call the next SNRs."""
    batches = cycle(np.split(snrs[:, : POOL_BINS // bins * bins], POOL_BINS // bins, axis=1))
    for way in ways:
        way(*next(batches))  # may compile
    turns = [[call_times(way, batches, calls, pause_seconds) for way in ways] for _ in range(7)]
    return np.median(turns, axis=(0, 2))


@numba.njit
def own_loop(cells, xi, gamma, out):
    for start in range(0, len(xi), FRAME_BINS):
        frame = slice(start, start + FRAME_BINS)
        gt.lookup(cells, xi[frame], gamma[frame], out[frame])


def rows(audio) -> Iterator[Row]:
    def against(work, ours, others, snrs, bins=BINS, calls=40, pause_seconds=0):
        own, *rest = race([ours, *others.values()], snrs, bins, calls, pause_seconds)
        return (Row(work, own, "ns", name, time) for name, time in zip(others, rest, strict=True))

    interpn, paced = {"interpn": by_interpn(np.float32)}, {"calls": 8, "pause_seconds": PACE_SECONDS}
    for name in "l-lsa", "em-lsa":
        table, snrs = gt.load(name), heard_snrs(audio, name)
        yield from against(f"`{name}`, 65,536 bins", table, interpn, snrs)
        yield from against(f"`{name}`, 65,536 bins every 10 ms", table, interpn, snrs, **paced)

    others = {"NumPy, nearest neighbour": nearest_neighbour(table), "SciPy, exact": scipy_exact}
    yield from against("`em-lsa`, 65,536 bins", table, others, snrs, calls=15)
    yield from against("`em-lsa`, float64", table, {"interpn": by_interpn(np.float64)}, np.float64(snrs))
    yield from against("`em-lsa`, 257 bins", table, interpn, snrs, FRAME_BINS, calls=2000)
    yield from against("`em-lsa`, 257 bins every 10 ms", table, interpn, snrs, FRAME_BINS, **paced)
    compiled = partial(own_loop, table.cells, out=np.empty(BINS, np.float32))
    yield from against("`em-lsa`, 257 bins in your `@njit` loop", compiled, interpn, snrs)


def plot(audio, path) -> None:
    """Each way's worst error in EM-LSA, against its time."""
    from matplotlib.figure import Figure

    from gaintables.estimators.catalogue import find

    table, snrs = gt.load("em-lsa"), heard_snrs(audio, "em-lsa")
    by_mpmath = np.vectorize(find("em-lsa").by_mpmath, otypes=[float])
    points = 10 ** np.random.default_rng(0).uniform(-4, 4, (2, 5000))
    truth = by_mpmath(*points)
    ways = {
        "gaintables": (table, np.float32),
        "NumPy, nearest of a 1 dB grid": (nearest_neighbour(table), np.float32),
        "interpn, bilinear on a 1 dB grid": (by_interpn(np.float32), np.float32),
        "gt.exact": (partial(gt.exact, "em-lsa"), float),
        "SciPy, exact": (scipy_exact, float),
    }
    times = [race([way], snrs.astype(dtype), BINS, calls=10)[0] for way, dtype in ways.values()]
    figure = Figure((6.4, 3.8), layout="constrained")
    panel = figure.subplots()
    for (name, (way, dtype)), time in zip(ways.items(), times, strict=True):
        error = error_db(way(*points.astype(dtype)), truth).max()
        panel.loglog(time, error, "o", color=COLOURS[name in ("gaintables", "gt.exact")])
        panel.annotate(name, (time, error), xytext=(7, 0), textcoords="offset points", va="center")
    panel.set(xlabel="time a bin (ns)", ylabel="worst error against mpmath (dB)", title="EM-LSA, 65,536 bins")
    panel.margins(0.3, 0.1)
    panel.grid(alpha=0.3)
    figure.savefig(path, dpi=110)
