"""Everything that can be evaluated, as one kind of function with a label."""

import os
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from gaintables.enhancer import Enhancer, enhance
from gaintables.errors import GaintablesError
from gaintables.evaluation.external import OutputFolder, call
from gaintables.evaluation.oracles import ORACLES, Oracle, ideal_binary_mask, is_dct
from gaintables.evaluation.trials import Output, Recording, System
from gaintables.files.corpora import find_files
from gaintables.methods import METHODS, Method, MethodLike, as_method
from gaintables.storage.opening import shipped_names
from gaintables.table import BinaryTable, Table

SystemLike: TypeAlias = "MethodLike | Oracle | Callable[[np.ndarray, int], ArrayLike]"
Systems: TypeAlias = "SystemLike | Iterable[SystemLike] | Mapping[str, SystemLike]"

NOISY = "noisy"
IDEAL_MASK = "ibm"
ORACLE_NOISE = "+oracle-noise"


def labelled_systems(methods: Systems) -> dict[str, System | OutputFolder]:
    """The noisy input, then each of `methods`. What is wrong with one is refused here, before any work."""
    if isinstance(methods, Mapping):
        given = [(str(label), method) for label, method in methods.items()]
    else:
        several = methods if isinstance(methods, Iterable) and not isinstance(methods, str) else [methods]
        given = [(_label(method), method) for method in several]
    if not given:
        raise GaintablesError("name at least one method to evaluate")

    systems: dict[str, System | OutputFolder] = {NOISY: _unprocessed}
    for label, method in given:
        unique, count = label, 1
        while unique in systems:
            count += 1
            unique = f"{label} ({count})"
        systems[unique] = _system(method)
    return systems


def _label(method: Any) -> str:
    match method:
        case str() | os.PathLike():
            return os.fspath(method)
        case Method():
            return next((name for name, known in METHODS.items() if known is method), _label(method.table))
        case Oracle():
            told = [part for part in ("polarity", "variances", "noise") if getattr(method, part)]
            return _label(method.method) + "".join(f"+oracle-{part}" for part in told)
        case partial():
            return _label(method.func)
    return str(getattr(method, "name", None) or getattr(method, "__name__", type(method).__name__))


def needs_clean(system: System | OutputFolder) -> bool:
    return isinstance(system, Oracle) or system is ideal_binary_mask


def _system(method: Any) -> System | OutputFolder:
    names = [*METHODS, *ORACLES, IDEAL_MASK, *shipped_names()]
    if isinstance(method, str | os.PathLike) and method not in ("", *names) and Path(method).is_dir():
        return OutputFolder(os.fspath(method), find_files(method))
    if isinstance(method, str):
        name = method.removesuffix(ORACLE_NOISE)
        if name == IDEAL_MASK:
            return ideal_binary_mask
        if name != method:
            method = replace(ORACLES.get(name, Oracle(name)), noise=True)
        elif name in ORACLES:
            method = ORACLES[name]
    if isinstance(method, Oracle):
        method.check()
        return replace(method, method=_portable(method.method))
    if callable(method) and not isinstance(method, Table | BinaryTable):
        return partial(call, method)
    try:
        method = as_method(method)
    except GaintablesError as error:
        if isinstance(method, str) and not Path(method).exists():
            raise GaintablesError(f"{error}; the oracles are {', '.join([*ORACLES, IDEAL_MASK])}") from None
        raise
    Enhancer(16000, method=method)  # also compiles the loop once, for all the workers
    return partial(_enhance_dct if is_dct(method) else _enhance, _portable(method))


def _portable(method: Any) -> Method:
    """The method with its files named in full, since workers have a working folder of their own."""

    def in_full(table: Any) -> Any:
        is_file = (
            isinstance(table, str | os.PathLike) and table not in shipped_names() and Path(table).is_file()
        )
        return Path(table).absolute() if is_file else table

    method = as_method(method)
    return replace(method, table=in_full(method.table), mask=in_full(method.mask))


def _unprocessed(recording: Recording) -> Output:
    return Output(recording.noisy)


def _enhance(method: Method, recording: Recording) -> Output:
    return Output(enhance(recording.noisy, recording.rate, method))


def _enhance_dct(method: Method, recording: Recording) -> Output:
    """The audio is the real-time loop's. That keeps no coefficients, so the stages repeat it if asked."""
    return Output(_enhance(method, recording).audio, partial(Oracle(method).spectra, recording))
