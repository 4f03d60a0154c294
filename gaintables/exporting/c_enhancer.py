"""A whole enhancer as one C99 header: the plan that numba runs, around the templates in `c/`."""

import textwrap

from gaintables.enhancer.plan import plan_for
from gaintables.errors import GaintablesError
from gaintables.exporting.c_classic import c_classic
from gaintables.exporting.c_fitted import c_fitted
from gaintables.exporting.c_source import as_comment, defines, prefix_for, renamed, template
from gaintables.exporting.c_transform import c_transform
from gaintables.methods import METHODS, Method, loaded
from gaintables.runtime import activity, loop, samples, silence
from gaintables.runtime.classic import Classic
from gaintables.runtime.estimator import TINY_POWER
from gaintables.runtime.internals.lanes import WIDTH
from gaintables.runtime.plan import Plan
from gaintables.runtime.stft import DFT

_STATE_SCALARS = 16  # in c/state.h

_USAGE = """\
    static gt_state state;
    gt_init(&state);
    gt_process(&state, in, out, count);

Latency: {latency} samples ({latency_ms:.1f} ms).
RAM: {state_bytes} bytes for each gt_state, and a little stack.
Flash: {data_bytes} bytes of constants, and about 10 kB of code.
Work: about {operations:.1f} million floating-point operations a second.

To use another FFT, define GT_RFFT(in, out, is_inverse) before including this file. It transforms
GT_FFT_SIZE floats as CMSIS-DSP's arm_rfft_fast_f32 does, and may overwrite `in`: the spectrum is
{{DC, Nyquist, real 1, imaginary 1, ...}}, and only the inverse divides by the size.
"""


def c_enhancer(method: Method, rate: float, stem: str, budget_bytes: float | None) -> str:
    """The header's text, for `rate` Hz. Its identifiers start with `stem`, and its tables fit the budget."""
    if method.tracker != "spp":
        raise GaintablesError(f"the {method.tracker} tracker cannot be exported as C: use the spp tracker")
    plan, table, prefix = plan_for(method, rate), loaded(method.table), prefix_for(stem)
    stft, transform = plan.stft, c_transform(plan.stft)
    estimator = (
        c_classic(method, plan.estimator, stft.width, budget_bytes)
        if isinstance(plan.estimator, Classic)
        else c_fitted(table, stft, budget_bytes)
    )
    sizes = _sizes(plan) | {"SCRATCH": max(transform.scratch_floats, estimator.scratch_floats)}
    buffers = sizes["FRAME"] + sizes["OVERLAP"] + sizes["PARTS"] * stft.width + sizes["SCRATCH"] + WIDTH
    state_bytes = 4 * (estimator.state_floats + buffers + _STATE_SCALARS)
    settings = {
        "RATE": int(rate) if rate == int(rate) else float(rate),
        "LATENCY": plan.latency,
        "HOP": stft.hop,
        "FFT_SIZE": stft.size,
        "STATE_BYTES": state_bytes,
        "MAX_ATTENUATION_DB": float(method.max_attenuation_db),
    }
    body = template(
        "enhancer",
        settings=defines(settings),
        constants=defines(sizes | _constants(plan)),
        transform=transform.source,
        estimator=estimator.source,
    )
    usage = _USAGE.format(
        latency=plan.latency,
        latency_ms=1000 * plan.latency / rate,
        state_bytes=state_bytes,
        data_bytes=transform.data_bytes + estimator.data_bytes,
        operations=(transform.operations + estimator.operations) * rate / stft.hop / 1e6,
    )
    name = next((name for name, known in METHODS.items() if known == method), table.name)
    comment = [
        f"The {name} speech enhancer, for one channel at {rate:g} Hz.",
        "",
        *renamed(usage, prefix).split("\n"),
        *(line for fact in estimator.facts for line in textwrap.wrap(fact, 106)),
        "Written by gaintables. It needs IEEE 754 floats, and no allocation or libm.",
    ]
    opening = "\n".join(f" * {as_comment(line)}".rstrip() for line in comment)
    return f"/{opening[1:]}\n */\n{renamed(body, prefix)}\n"


def _sizes(plan: Plan) -> dict[str, int]:
    stft = plan.stft
    return {
        "FRAME": len(stft.analysis_window),
        "OVERLAP": len(stft.synthesis_window) - stft.hop,
        "BINS": stft.bins,
        "WIDTH": stft.width,
        "PARTS": 2 if stft.transform == DFT else 1,
    }


def _constants(plan: Plan) -> dict[str, float]:
    """The runtime's own constants, under the same names."""
    shared = {
        silence: ("MIN_CONSTANT_RUN", "PATIENCE", "MIN_COVERAGE"),
        activity: ("SMOOTHING_TIME", "START_THRESHOLD", "HOLD_THRESHOLD", "HANGOVER"),
        samples: ("SMALLEST_SAMPLE", "LARGEST_SAMPLE"),
        loop: ("RAMP_TIME",),
    }
    return {
        "FFT_SCALE": plan.stft.size**-0.5,
        "HOP_SECONDS": plan.hop_seconds,
        "OFFSET_SPAN": float(plan.offset_span),
        "MIN_GAIN": float(plan.estimator.min_gain),
        "TINY_POWER": float(TINY_POWER),
        **{name: getattr(module, name) for module, names in shared.items() for name in names},
    }
