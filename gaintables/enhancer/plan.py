"""Turning a method's seconds and decibels into the runtime's samples and ratios."""

import math
import os
from functools import cache
from numbers import Integral, Real
from typing import Any

import numpy as np
from rocket_fft import good_size

from gaintables.enhancer.windows import windows
from gaintables.errors import GaintablesError
from gaintables.loading import load
from gaintables.methods import Method, fitted_method
from gaintables.model import Model
from gaintables.runtime.cells import Axis, Cells, aligned_zeros, pack_thresholds
from gaintables.runtime.classic import Classic, classic_memory
from gaintables.runtime.fitted import Fitted
from gaintables.runtime.framing import BATCH, DCT2, DCT3, DFT, Framing, new_framing
from gaintables.runtime.internals.lanes import padded
from gaintables.runtime.loop import Stream
from gaintables.table import BinaryTable, Table

LOWEST_RATE, HIGHEST_RATE, MOST_CHANNELS = 1_000, 384_000, 64

_BUFFERED_ROWS = 32  # frames enough to hide a transform call's fixed cost, and still in the cache
_TRANSFORMS = {"dft": DFT, "dct": DCT2, "dct3": DCT3}
# Jensen & Hendriks' Table I: the ξ and γ that a bin must exceed. C4 is power subtraction above 1/√2.
_CRITERIA = {"c1": (1, 0), "c2": (1, 2), "c4": (0, 2)}


def new_stream(
    method: Method, rate: float, channels: int, link_channels: bool = False, batch: int = 0
) -> Stream:
    """A stream that has heard nothing. It buffers `batch` frames of each channel, or the fastest number."""
    if not (isinstance(rate, Real) and LOWEST_RATE <= float(rate) <= HIGHEST_RATE):
        raise GaintablesError(f"the sample rate must be {LOWEST_RATE:,} to {HIGHEST_RATE:,} Hz, not {rate!r}")
    if not (isinstance(channels, Integral) and 1 <= channels <= MOST_CHANNELS):
        raise GaintablesError(f"there must be 1 to {MOST_CHANNELS} channels, not {channels!r}")
    table = _loaded(
        method.table, Table | Model, "`table` must be a continuous table; give a binary one as `mask`"
    )
    rate, floor = float(rate), 10 ** (-method.max_attenuation_db / 20)

    rows = math.lcm(BATCH, channels)
    batch = batch or max(_BUFFERED_ROWS // rows, 1) * rows // channels
    framing = _framing(method, method.transform or table.domain, rate, int(channels), batch)
    width = padded(framing.bins)
    if isinstance(table, Model):
        _check_fit(method, table)
        classic, fitted, memory = Classic(), table.program.new_fitted(floor), table.program.memory
        framing.offset_gain = floor
    else:
        classic, fitted = _classic(method, table, framing, rate, floor), Fitted()
        memory = classic_memory(width)
        framing.offset_gain = floor if method.mask else max(floor, table.gains.min())

    tracks = 1 if link_channels else framing.channels
    memories = aligned_zeros(tracks + 1, len(memory))
    memories[:] = memory
    return Stream(
        framing=framing,
        classic=classic,
        fitted=fitted,
        is_fitted=isinstance(table, Model),
        batch=batch,
        track_channels=framing.channels // tracks,
        memory=memories,
        frames_heard=aligned_zeros(tracks),
        power=aligned_zeros(width),
        gain=aligned_zeros(width),
    )


def _loaded(table: Any, kinds: Any, complaint: str) -> Any:
    table = load(table) if isinstance(table, str | os.PathLike) else table
    if not isinstance(table, kinds):
        raise GaintablesError(complaint)
    return table


def _framing(method: Method, transform: str, rate: float, channels: int, batch: int) -> Framing:
    # Rounded down, so that the latency is never above the stated one.
    hop = max(1, int(method.hop * rate + 1e-6))
    analysis, synthesis = windows(method, hop)
    size = 2 * good_size(math.ceil(len(analysis) * method.padding / 2), True)
    framing = new_framing(analysis, synthesis, hop, size, _TRANSFORMS[transform], channels, batch)
    framing.offset_memory = (method.offset_time or 0) * rate
    return framing


def _check_fit(method: Method, model: Model) -> None:
    own = fitted_method(method.table, model.frame, model.hop, model.synthesis)
    free = {"max_attenuation_db", "offset_time", "table"}
    if changed := [
        name for name, value in vars(own).items() if name not in free and value != vars(method)[name]
    ]:
        raise GaintablesError(
            f"a fitted model keeps the settings that it was fitted for, so {', '.join(changed)} "
            "cannot be set: pass the model itself as the method"
        )


def _classic(method: Method, table: Table, framing: Framing, rate: float, floor: float) -> Classic:
    is_complex = framing.transform == DFT
    if method.polarity if is_complex else method.phase_compensation:
        raise GaintablesError("polarity needs the DCT, and phase_compensation the DFT")

    def keep(time: float) -> float:
        return math.exp(-framing.hop / rate / time) if time else 0

    # Half the degrees of freedom of a bin, and the SNR that speech is taken to have where it is present.
    half_degrees, usual_db = (1, 15) if is_complex else (0.5, 15.6)
    present = 10 ** ((usual_db if method.presence_snr_db is None else method.presence_snr_db) / 10)
    width = padded(framing.bins)
    classic = Classic(
        cells=table.cells,
        startup_frames=max(
            1, np.floor((method.startup * rate - len(framing.analysis_window)) / framing.hop) + 1
        ),
        noise_keep=keep(method.noise_time),
        presence_keep=keep(method.presence_time),
        presence_slope=half_degrees * present / (1 + present) * math.log2(math.e),
        presence_bias=half_degrees * math.log2(1 + present),
        xi_keep=keep(method.xi_time),
        xi_floor=10 ** (method.xi_floor_db / 10),
        gamma_limit=10 ** (method.gamma_limit_db / 10),
        gain_floor=floor,
        flips_polarity=method.polarity,
        phase_compensation=method.phase_compensation,
        presence=aligned_zeros(width),
        xi=aligned_zeros(width),
        gamma=aligned_zeros(width),
    )
    if isinstance(method.mask, str) and method.mask in _CRITERIA:
        classic.mask = _criterion(*_CRITERIA[method.mask])
    elif method.mask is not None:
        classic.mask = _loaded(
            method.mask, BinaryTable, "`mask` must be a binary table, or c1, c2 or c4"
        ).cells
    return classic


@cache
def _criterion(least_xi: float, least_gamma: float) -> Cells:
    octaves = Axis(-14, 17, 0)
    upper = np.where(octaves.nodes[:-1, None] >= least_xi, least_gamma, np.inf)
    return pack_thresholds(octaves, octaves, 0, upper, floor=0)
