"""A method is a value: a table and the settings of the frame loop around it."""

import math
import os
from collections.abc import Hashable
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, TypeAlias, get_args

from gaintables.errors import GaintablesError
from gaintables.runtime.durations import check_durations, check_range

if TYPE_CHECKING:
    from gaintables.model import Model
    from gaintables.table import BinaryTable, Table

Transform = Literal["dft", "dct", "dct3"]
Window = Literal["hamming", "sqrt-hann"]
NoiseTracker = Literal["spp", "minimum-statistics", "high-resolution", "fixed"]
TRACKERS: tuple[NoiseTracker, ...] = get_args(NoiseTracker)
MethodLike: TypeAlias = "Method | Table | BinaryTable | Model | str | os.PathLike[str]"

# Every other number is from zero up.
_RANGES = {
    "padding": (1, 4),
    "presence_snr_db": (0, 40),
    "xi_floor_db": (-math.inf, 100),
    "gamma_limit_db": (0, 150),
    "phase_compensation": (0, 100),
}


def time_constant(keep: float, hop: float) -> float:
    """A recursive average's time constant, in the unit of `hop`, from its smoothing factor α = `keep`."""
    return -hop / math.log(keep)


class _Unset(float):
    """A default that gives way to a fitted model's own value."""


@dataclass(frozen=True)
class Method:
    """Times are in seconds, so a method is the same at any rate. docs/methods.md explains each field."""

    table: "Table | Model | str | os.PathLike[str]"
    # A binary table, or "c1", "c2" or "c4". It sets the gain, while `table` feeds ξ.
    mask: "BinaryTable | str | os.PathLike[str] | None" = None

    transform: Transform | None = None  # None: the table's domain
    frame: float = _Unset(0.032)
    hop: float = _Unset(0.008)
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

    max_attenuation_db: float = _Unset(20)
    polarity: bool = False
    phase_compensation: float = 0  # Λ over the noise's standard deviation
    strict_floor: bool = True  # False lets those two remove more than `max_attenuation_db`, as in the papers
    tracker: NoiseTracker = "spp"  # of the noise PSD. `noise_time` and `presence_time` are those of "spp"

    def __post_init__(self) -> None:
        check_durations(self.frame, self.hop, self.synthesis)
        for field in fields(self):
            value = getattr(self, field.name)
            if field.type is float or (field.type == float | None and value is not None):
                check_range(field.name, value, *_RANGES.get(field.name, (0, math.inf)))
        if not (isinstance(self.table, Hashable) and isinstance(self.mask, Hashable)):
            raise GaintablesError("`table` is one continuous table or model, and `mask` one binary table")
        named = {"transform": (*get_args(Transform), None), "window": get_args(Window), "tracker": TRACKERS}
        for name, choices in named.items():
            if getattr(self, name) not in choices:
                raise GaintablesError(f"{name} must be one of {choices}, not {getattr(self, name)!r}")


_SHI_DFT = Method("em-lsa", noise_time=time_constant(0.8, 0.008), presence_time=time_constant(0.9, 0.008))


def _shi_dct(table: str, alpha: float = 0.95, **settings: Any) -> Method:
    time = time_constant(alpha, 0.008)
    return Method(table, noise_time=time, presence_time=time, **settings)


_JENSEN = Method(
    "cg-mmse",
    hop=0.016,
    window="sqrt-hann",
    xi_time=time_constant(0.98, 0.016),
    xi_floor_db=-math.inf,
    max_attenuation_db=math.inf,
)


def fitted_method(
    model: Any, frame: float, hop: float, synthesis: float | None, limit_db: float = 40
) -> Method:
    return Method(
        model, frame=frame, hop=hop, synthesis=synthesis, window="sqrt-hann", max_attenuation_db=limit_db
    )


METHODS: dict[str, Method] = {
    "default": fitted_method("default", frame=0.032, hop=0.016, synthesis=None),
    "light": fitted_method("light", frame=0.032, hop=0.016, synthesis=None),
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
        transform="dft" if name in ("em-lsa", "beta-pc") else "dct3",
        padding=2,
        synthesis_window=False,
        offset_time=None,
        gamma_limit_db=30,
        strict_floor=False,
        max_attenuation_db=math.inf if name == "n-lsa" else 20,
    )
    for name in ("em-lsa", "beta-pc", "n-lsa", "l-lsa", "n-poe", "l-poe")
}


def loaded(table: Any) -> Any:
    """The table or model that a name or path stands for. Anything else is returned as it is."""
    from gaintables.loading import load

    return load(table) if isinstance(table, str | os.PathLike) else table


def as_method(method: MethodLike) -> Method:
    """A Method from itself, its name, or a table or its name or path, which gets its paper's settings."""
    if isinstance(method, str) and method in METHODS:
        return METHODS[method]

    from gaintables.model import Model
    from gaintables.storage.opening import shipped_names
    from gaintables.table import BinaryTable, Table

    if isinstance(method, str | os.PathLike) and (method in shipped_names() or Path(method).exists()):
        method = loaded(method)
    match method:
        case Method(frame=_Unset()) | Method(hop=_Unset()) | Method(max_attenuation_db=_Unset()) if (
            isinstance(model := loaded(method.table), Model)
        ):
            return _with_models_defaults(method, model)
        case Method():
            return method
        case Model():
            return fitted_method(
                method, method.frame, method.hop, method.synthesis, method.max_attenuation_db
            )
        case BinaryTable():
            return replace(_JENSEN, table=method.continuous, mask=method)
        case Table():
            return replace(METHODS["n-lsa" if method.domain == "dct" else "em-lsa"], table=method)
    raise GaintablesError(f"{method!r} is no method and no table file; the methods are {', '.join(METHODS)}")


def _with_models_defaults(method: Method, model: "Model") -> Method:
    """The model's own method, with whatever the caller set."""
    defaults = vars(Method(method.table))
    given = {
        name: value
        for name, value in vars(method).items()
        if (not isinstance(value, _Unset) if isinstance(defaults[name], _Unset) else value != defaults[name])
    }
    return replace(as_method(model), **{**given, "table": method.table})
