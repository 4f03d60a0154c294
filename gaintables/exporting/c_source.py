"""Pieces of C source: literals, arrays, names, comments, and the templates in `c/`.

Templates and generated code name everything `gt_*` or `GT_*`, and `renamed` gives that the user's prefix.
"""

import re
import textwrap
from collections.abc import Iterable, Mapping
from importlib.resources import files
from typing import NamedTuple

import numpy as np

NEVER = 3e38  # stands for infinity, which C99 cannot write without <math.h>


class Part(NamedTuple):
    """The source of a transform or an estimator, and what it costs."""

    source: str
    data_bytes: int
    scratch_floats: int
    operations: float  # floating-point, in a frame; an estimate
    state_floats: int = 0
    facts: tuple[str, ...] = ()  # lines for the opening comment


def prefix_for(stem: str) -> str:
    """The start of a header's identifiers, from its file's name."""
    return re.sub(r"^(?![a-z])", "table_", slug(stem)).rstrip("_")


def slug(text: str) -> str:
    return re.sub(r"[^a-z0-9]+", "_", text.lower())


def renamed(source: str, prefix: str) -> str:
    return re.sub(r"\b(gt|GT)_", lambda old: f"{prefix if old[1] == 'gt' else prefix.upper()}_", source)


def template(name: str, **generated: str) -> str:
    """A file of `c/`, with each `#include "..."` replaced by another file or by one of `generated`."""

    def included(line: re.Match[str]) -> str:
        return generated[line[2]] if line[1] else template(line[2])

    text = (files(__package__) / "c" / f"{name}.h").read_text("ascii").rstrip()
    return re.sub(r'^#include "(generated/)?(\w+)\.h"$', included, text, flags=re.MULTILINE)


def floats(values: Iterable[float]) -> list[str]:
    """The shortest literals that read back as the same float32."""
    return [np.format_float_scientific(np.float32(value), trim="-", exp_digits=1) + "f" for value in values]


def defines(values: Mapping[str, float]) -> str:
    """A macro GT_NAME for each: an integer for an int or a bool, and otherwise a float."""

    def literal(value: float) -> str:
        return str(int(value)) if isinstance(value, int) else f"{np.float32(min(value, NEVER))!s}f"

    return "\n".join(f"#define GT_{name} {literal(value)}" for name, value in values.items())


def array(name: str, values: np.ndarray, attribute: str = "") -> str:
    kind, items = (
        ("float", floats(values.flat))
        if values.dtype.kind == "f"
        else (f"{values.dtype}_t", list(map(str, values.flat)))
    )
    rows = ",\n".join(", ".join(items[start : start + 8]) for start in range(0, len(items), 8))
    return f"static const {kind} {name}[{values.size}]{attribute} = {{\n{textwrap.indent(rows, '    ')}\n}};"


def aligned_array(name: str, values: np.ndarray) -> str:
    return array(name, values, " GT_ALIGNED")


def as_comment(text: str) -> str:
    """Without what could end the comment or the line: asterisks, backslashes, trigraphs and non-ASCII."""
    return re.sub(r"[^ -~]|[*\\?]", "_", text)


def credits_in(notes: Mapping[str, object]) -> list[str]:
    """The notes that belong in the opening comment. `started_from` holds the credit of an earlier model."""
    headings = {"parameters": "Parameters", "credit": "Credit", "started_from": "Started from"}
    return [f"{headings[key]}: {notes[key]}" for key in headings if notes.get(key, "") not in ("", "{}")]
