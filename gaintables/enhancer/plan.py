"""Turning a method's seconds and decibels into the runtime's samples and ratios."""

import math
from dataclasses import replace
from functools import cache, lru_cache
from numbers import Real

import numpy as np

from gaintables.enhancer.windows import windows
from gaintables.errors import GaintablesError
from gaintables.methods import Method, fitted_method, loaded
from gaintables.model import Model
from gaintables.runtime.cells import Axis, Cells, pack_thresholds
from gaintables.runtime.classic import Classic
from gaintables.runtime.durations import smoothing_factor
from gaintables.runtime.internals.transforms import fast_size
from gaintables.runtime.plan import Plan
from gaintables.runtime.stft import DCT2, DCT3, DFT, Stft
from gaintables.runtime.trackers.high_resolution import HighResolutionTracker
from gaintables.runtime.trackers.minimum_statistics import MinimumStatisticsTracker
from gaintables.runtime.trackers.spp import Presence, SppTracker
from gaintables.runtime.trackers.tracker import FixedTracker, Tracker
from gaintables.storage.opening import shipped_names
from gaintables.table import BinaryTable, Table

MIN_RATE, MAX_RATE, MAX_CHANNELS = 1_000, 384_000, 64

_TRANSFORMS = {"dft": DFT, "dct": DCT2, "dct3": DCT3}
# Jensen & Hendriks' Table I: the ξ and γ that a bin must exceed. C4 is power subtraction above 1/√2.
CRITERIA = {"c1": (1, 0), "c2": (1, 2), "c4": (0, 2)}


def plan_for(method: Method, rate: float, linked: int = 1) -> Plan:
    """The plan that all streams of a method share, at `rate` Hz, where `linked` channels take each gain."""
    if not (isinstance(rate, Real) and MIN_RATE <= float(rate) <= MAX_RATE):
        raise GaintablesError(f"the sample rate must be {MIN_RATE:,} to {MAX_RATE:,} Hz, not {rate!r}")
    fixed_names = None, *CRITERIA, *shipped_names()
    # A file may change, so the cache goes by what it holds.
    if files := {
        field: loaded(value)
        for field, value in (("table", method.table), ("mask", method.mask))
        if value not in fixed_names and not isinstance(value, Table | BinaryTable | Model)
    }:
        method = replace(method, **files)
    return _plan(method, float(rate), linked)


@lru_cache(maxsize=32)
def _plan(method: Method, rate: float, linked: int) -> Plan:
    table = loaded(method.table)
    if not isinstance(table, Table | Model):
        raise GaintablesError("`table` must be a continuous table; give a binary one as `mask`")
    stft = _stft(method, _TRANSFORMS[method.transform or table.domain], rate)
    if isinstance(table, Model):
        _check_fit(method, table)
    estimator = table.estimator(stft) if isinstance(table, Model) else _classic(method, table, stft, linked)
    return Plan(
        stft,
        estimator,
        linked=linked,
        offset_span=(method.offset_time or 0) * rate,
        needs_noise=method.tracker == "fixed",
    )


def _stft(method: Method, transform: int, rate: float) -> Stft:
    # Rounded down, so that the latency is never above the stated one.
    hop = max(1, int(method.hop * rate + 1e-6))
    analysis, synthesis = windows(method, hop)
    return Stft(
        rate, hop, fast_size(math.ceil(len(analysis) * method.padding)), transform, analysis, synthesis
    )


def _check_fit(method: Method, model: Model) -> None:
    own = fitted_method(method.table, model.frame, model.hop, model.synthesis)
    free = {"max_attenuation_db", "offset_time", "table"}
    if changed := [
        name for name, value in vars(own).items() if name not in free and value != vars(method)[name]
    ]:
        raise GaintablesError(
            f"a fitted model keeps the settings that it was fitted for, so {', '.join(changed)} "
            "cannot be set: leave that out, or choose one of the papers' methods, such as em-lsa"
        )


def _classic(method: Method, table: Table, stft: Stft, linked: int) -> Classic:
    is_complex, width, hop = stft.transform == DFT, stft.width, stft.hop / stft.rate
    if method.polarity if is_complex else method.phase_compensation:
        raise GaintablesError("polarity needs the DCT, and phase_compensation the DFT")
    snr_db = (15 if is_complex else 15.6) if method.presence_snr_db is None else method.presence_snr_db
    presence = Presence.at_snr(snr_db, is_complex)
    return Classic(
        width,
        _tracker(method, stft, presence, linked),
        bins=stft.bins,
        presence=presence,
        cells=table.cells,
        mask=table.cells[:0] if method.mask is None else _mask(method.mask),
        min_gain=min(table.gains.min(), 1) if method.mask is None else 0,
        xi_alpha=smoothing_factor(method.xi_time, hop),
        xi_floor=10 ** (method.xi_floor_db / 10),
        gamma_limit=10 ** (method.gamma_limit_db / 10),
        limits_phase=method.strict_floor and bool(method.polarity or method.phase_compensation),
        flips_polarity=method.polarity,
        phase_compensation=method.phase_compensation,
    )


def _tracker(method: Method, stft: Stft, presence: Presence, linked: int) -> Tracker:
    frames = max(1, np.floor((method.startup * stft.rate - len(stft.analysis_window)) / stft.hop) + 1)
    match method.tracker:
        case "minimum-statistics":
            return MinimumStatisticsTracker(stft, startup_frames=frames)
        case "high-resolution":
            return HighResolutionTracker(stft, linked, startup_frames=frames)
        case "fixed":
            return FixedTracker(stft, startup_frames=frames)
    return SppTracker(
        stft,
        startup_frames=frames,
        presence=presence,
        noise_alpha=smoothing_factor(method.noise_time, stft.hop / stft.rate),
        spp_alpha=smoothing_factor(method.presence_time, stft.hop / stft.rate),
    )


def _mask(mask: object) -> Cells:
    if isinstance(mask, str) and mask in CRITERIA:
        return _criterion(*CRITERIA[mask])
    if not isinstance(mask := loaded(mask), BinaryTable):
        raise GaintablesError("`mask` must be a binary table, or c1, c2 or c4")
    return mask.cells


@cache
def _criterion(min_xi: float, min_gamma: float) -> Cells:
    octaves = Axis(-14, 17, 0)
    upper = np.where(octaves.nodes[:-1, None] >= min_xi, min_gamma, np.inf)
    return pack_thresholds(octaves, octaves, 0, upper, floor=0)
