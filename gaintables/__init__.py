"""Exact speech-enhancement gains as lookup tables, and a real-time enhancer that runs on them."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from gaintables.enhancer import Enhancer, Pool, enhance
    from gaintables.enhancer.stages import Stages
    from gaintables.errors import GaintablesError
    from gaintables.estimators import exact
    from gaintables.evaluation import evaluate
    from gaintables.exporting import export
    from gaintables.files import enhance_file, enhance_folder
    from gaintables.fitting import fit, fit_gain
    from gaintables.loading import load
    from gaintables.methods import Method
    from gaintables.runtime.lookup import lookup
    from gaintables.table.building import build
    from gaintables.verifying import verify

# Each name is imported on first use: enhancing never pays for mpmath, nor `--help` for numba.
_HOMES = {
    "Enhancer": "enhancer",
    "GaintablesError": "errors",
    "Method": "methods",
    "Pool": "enhancer",
    "Stages": "enhancer.stages",
    "build": "table.building",
    "enhance": "enhancer",
    "enhance_file": "files",
    "enhance_folder": "files",
    "evaluate": "evaluation",
    "exact": "estimators",
    "export": "exporting",
    "fit": "fitting",
    "fit_gain": "fitting",
    "load": "loading",
    "lookup": "runtime.lookup",
    "verify": "verifying",
}

__all__ = [
    "Enhancer",
    "GaintablesError",
    "Method",
    "Pool",
    "Stages",
    "build",
    "enhance",
    "enhance_file",
    "enhance_folder",
    "evaluate",
    "exact",
    "export",
    "fit",
    "fit_gain",
    "load",
    "lookup",
    "verify",
]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'gaintables' has no attribute {name!r}")
    value = globals()[name] = getattr(import_module(f"gaintables.{_HOMES[name]}"), name)
    return value


def __dir__() -> list[str]:
    return __all__
