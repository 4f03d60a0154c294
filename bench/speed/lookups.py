"""Ways of getting a gain."""

from collections.abc import Iterator
from functools import partial

import numba
import numpy as np
from interpn import MultilinearRegular
from scipy import special

import gaintables as gt
from bench.speed.timing import Row, noisy_speech, race
from gaintables.estimators.catalogue import NAMES
from gaintables.evaluation.benchmark import nearest_neighbour
from gaintables.plots import COLOURS
from gaintables.storage.opening import locate
from gaintables.table.accuracy import error_db

BINS = 65_536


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

    def look_up(xi, gamma):
        logs = np.log10(xi), np.log10(gamma)
        return grid.eval_unchecked(
            [a.ravel() for a in (logs if xi.shape == gamma.shape else np.broadcast_arrays(*logs))]
        )

    return look_up


def heard_snrs(audio) -> np.ndarray:
    """Rows ξ and γ, as a decision-directed loop meets them."""
    stages = gt.Stages("em-lsa", 16_000)
    return np.reshape(stages.estimate(stages.analyse(noisy_speech(audio, 30)))[:2], (2, -1))


@numba.njit
def own_loop(cells, xi, gamma, out):
    for frame in range(len(out)):
        gt.lookup(cells, xi[frame], gamma[frame], out[frame])


def rows(audio) -> Iterator[Row]:
    table, heard = gt.load("em-lsa"), heard_snrs(audio)
    xi, gamma = usual = heard[:, -BINS:].copy()
    spread = np.float32(10 ** np.random.default_rng(0).uniform(-4, [[4], [5]], (2, BINS)))

    def against(work, ours, snrs, others, rounds=9):
        times = race(*(partial(way, *snrs) for way in (ours, *others.values())), rounds=rounds)
        own, *rest = times / np.broadcast(*snrs).size * 1e9
        return (Row(work, own, "ns", name, time) for name, time in zip(others, rest, strict=True))

    interpn = {"interpn": by_interpn(np.float32)}
    peers = {"NumPy, nearest neighbour": nearest_neighbour(table), "SciPy, exact": scipy_exact}
    yield from against("65,536 float32 bins", table, usual, interpn | peers | {"Floor: `xi + gamma`": np.add})
    yield from against("257 bins", table, usual[:, :257], interpn)
    yield from against("16 million bins", table, [np.resize(snr, 2**24) for snr in heard], interpn, rounds=5)
    yield from against("float64", table, np.float64(usual), {"interpn": by_interpn(np.float64)})
    yield from against("Strided", table, heard[:, -2 * BINS :: 2], interpn)
    yield from against("Broadcast, 256 × 256", table, (xi[:256, None], gamma[:256]), interpn)
    yield from against("Spread over the whole grid", table, spread, interpn)
    yield from against("`l-lsa`, with patches", gt.load("l-lsa"), usual, interpn)
    frames = usual[:, : 255 * 257].reshape(2, 255, 257)
    compiled = partial(own_loop, table.cells, out=np.empty_like(frames[0]))
    yield from against("257 bins, in your `@njit` loop", compiled, frames, interpn)
    for name in ("bg1", "bg2"):
        yield from against(f"`{name}`", gt.load(name), usual, {"`em-lsa`": table})

    exact = {name: partial(gt.exact, name, *np.float64(usual)) for name in NAMES}
    theirs, *times = race(partial(scipy_exact, *np.float64(usual)), *exact.values(), rounds=3) / BINS * 1e9
    for time, name in sorted(zip(times, exact, strict=True))[-2:]:
        yield Row(f"`gt.exact`, `{name}` (the two slowest)", time, "ns", "SciPy, exact", theirs)
    loads = race(*(partial(gt.load, locate(name)) for name in (*NAMES, "default", "low-latency")), rounds=3)
    yield Row("`gt.load`, the slowest shipped file", loads.max() * 1e3, "ms")


def plot(audio, path) -> None:
    """Each way's worst error in EM-LSA, against its time."""
    from matplotlib.figure import Figure

    from gaintables.estimators.catalogue import find

    table, snrs = gt.load("em-lsa"), heard_snrs(audio)[:, -BINS:].copy()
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
    times = race(*(partial(way, *snrs.astype(dtype)) for way, dtype in ways.values())) / BINS * 1e9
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
