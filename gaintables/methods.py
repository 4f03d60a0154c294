"""A method is a value: a table and the settings of the frame loop around it."""

import math
import os
from dataclasses import dataclass, fields, replace
from numbers import Real
from pathlib import Path
from typing import Any, Literal, get_args

from gaintables.errors import GaintablesError

Transform = Literal["dft", "dct", "dct3"]
Window = Literal["hamming", "sqrt-hann"]

# Limits that keep a stream's buffers small and its powers within float32.
_RANGES = {
    "frame": (0.001, 0.25),
    "hop": (0.0005, 0.25),
    "padding": (1, 4),
    "synthesis": (0.001, 0.25),
    "presence_snr_db": (0, 40),
    "xi_floor_db": (-math.inf, 100),
    "gamma_limit_db": (0, 150),
    "phase_compensation": (0, 100),
}


def time_constant(keep: float, hop: float) -> float:
    """The time, in the unit of `hop`, of a recursive average that keeps the fraction `keep` at each hop."""
    return -hop / math.log(keep)


@dataclass(frozen=True)
class Method:
    """Times are in seconds, so a method is the same at any rate. docs/methods.md explains each field."""

    table: Any  # a continuous table or a fitted model, or the name or path of one
    mask: Any = None  # a binary table, or "c1", "c2" or "c4": it sets the gain, while `table` feeds ξ

    transform: Transform | None = None  # None: the table's domain
    frame: float = 0.032
    hop: float = 0.008
    padding: float = 1  # transform size over frame length
    window: Window = "hamming"
    synthesis_window: bool = True
    synthesis: float | None = None  # a synthesis window shorter than the frame, which shortens the latency
    offset_time: float | None = 1.0  # of the DC offset's estimate; None leaves the offset in the frames

    startup: float = 0.1
    noise_time: float = time_constant(0.8, 0.016)
    presence_time: float = time_constant(0.9, 0.016)
    presence_snr_db: float | None = None  # None: 15 for the DFT, 15.6 for the DCT

    xi_time: float = time_constant(0.98, 0.008)
    xi_floor_db: float = -25
    gamma_limit_db: float = 100

    max_attenuation_db: float = 20
    polarity: bool = False
    phase_compensation: float = 0  # Λ over the noise's standard deviation

    def __post_init__(self) -> None:
        for field in fields(self):
            value, (low, high) = getattr(self, field.name), _RANGES.get(field.name, (0, math.inf))
            is_number = field.type is float or (field.type == float | None and value is not None)
            if is_number and not (isinstance(value, Real) and low <= float(value) <= high):
                raise GaintablesError(f"{field.name} must be a number from {low} to {high}, not {value!r}")
        for name, choices in ("transform", (*get_args(Transform), None)), ("window", get_args(Window)):
            if getattr(self, name) not in choices:
                raise GaintablesError(f"{name} must be one of {choices}, not {getattr(self, name)!r}")
        if not 2 * self.hop <= (self.synthesis or self.frame) <= self.frame:
            raise GaintablesError("frames must overlap: keep 2 * hop <= synthesis <= frame")


_SHI_DFT = Method("em-lsa", noise_time=time_constant(0.8, 0.008), presence_time=time_constant(0.9, 0.008))


def _shi_dct(table: str, keep: float = 0.95, **settings: Any) -> Method:
    time = time_constant(keep, 0.008)
    return Method(table, noise_time=time, presence_time=time, **settings)


_JENSEN = Method(
    "cg-mmse",
    hop=0.016,
    window="sqrt-hann",
    xi_time=time_constant(0.98, 0.016),
    xi_floor_db=-math.inf,
    max_attenuation_db=math.inf,
)


def fitted_method(model: Any, frame: float, hop: float, synthesis: float | None) -> Method:
    return Method(model, frame=frame, hop=hop, synthesis=synthesis, window="sqrt-hann", max_attenuation_db=30)


METHODS: dict[str, Method] = {
    "default": fitted_method("default", frame=0.032, hop=0.016, synthesis=None),
    "low-latency": fitted_method("low-latency", frame=0.024, hop=0.005, synthesis=0.01),
    "em-lsa": _SHI_DFT,
    "sg-lsa": replace(_SHI_DFT, table="sg-lsa"),
    "beta-pc": replace(_SHI_DFT, table="beta-order", phase_compensation=3.74),
    "l-stsa": _shi_dct("l-stsa"),
    "n-lsa": _shi_dct("n-lsa"),
    "l-lsa": _shi_dct("l-lsa"),
    "n-poe": _shi_dct("n-lsa", 0.97, polarity=True),
    "l-poe": _shi_dct("l-lsa", 0.97, polarity=True),
    "cg-mmse": _JENSEN,
    "bg1": replace(_JENSEN, mask="bg1"),
    "bg2": replace(_JENSEN, mask="bg2"),
    "bg-dd": replace(_JENSEN, mask="c1"),
    "bg-c2": replace(_JENSEN, mask="c2"),
    "bg-hu": replace(_JENSEN, mask="c4"),
}

# The settings behind the audio that Shi et al. published, which differ from their text.
SHI_AS_RUN: dict[str, Method] = {
    name: replace(
        METHODS[name],
        transform="dft" if name == "em-lsa" else "dct3",
        padding=2,
        synthesis_window=False,
        offset_time=None,
        gamma_limit_db=30,
        max_attenuation_db=math.inf if name == "n-lsa" else 20,
    )
    for name in ("em-lsa", "n-lsa", "l-lsa", "n-poe", "l-poe")
}


def as_method(method: Any) -> Method:
    """A Method from itself, its name, or a table or its name or path, which gets its paper's settings."""
    if isinstance(method, Method):
        return method
    if isinstance(method, str) and method in METHODS:
        return METHODS[method]

    from gaintables.loading import load
    from gaintables.model import Model
    from gaintables.storage.opening import shipped_names
    from gaintables.table import BinaryTable, Table

    if isinstance(method, str | os.PathLike) and (method in shipped_names() or Path(method).exists()):
        method = load(method)
    match method:
        case Model():
            return fitted_method(method, method.frame, method.hop, method.synthesis)
        case BinaryTable():
            return replace(_JENSEN, table=method.continuous, mask=method)
        case Table():
            return replace(METHODS["n-lsa" if method.domain == "dct" else "em-lsa"], table=method)
    raise GaintablesError(f"{method!r} is no method and no table file; the methods are {', '.join(METHODS)}")
