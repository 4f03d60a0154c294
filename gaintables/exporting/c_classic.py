"""The papers' estimator as C: its settings and tables, for `c/classic.h`."""

from gaintables.enhancer.plan import CRITERIA
from gaintables.exporting.c_header import CLookup, c_lookup
from gaintables.exporting.c_source import Part, credits_in, defines, floats, template
from gaintables.methods import Method, loaded
from gaintables.runtime.classic import Classic
from gaintables.runtime.trackers.spp import MAX_SPP, SppTracker

_STATE_ROWS, _SCRATCH_ROWS = 3, 6
_OPERATIONS = 90  # for each bin, with a bilinear lookup


def c_classic(method: Method, classic: Classic, width: int, budget_bytes: float | None) -> Part:
    """A binary table may take half of `budget_bytes`, and the continuous one takes the rest."""
    tracker, table = classic.tracker, loaded(method.table)
    assert isinstance(tracker, SppTracker)
    mask = _mask(method.mask, budget_bytes and budget_bytes / 2)
    lookup = c_lookup(table, "gt_table", budget_bytes and budget_bytes - mask.data_bytes)
    changes_phase = bool(classic.flips_polarity or classic.phase_compensation)
    settings = {
        "STARTUP_FRAMES": float(tracker.startup_frames),
        "SPP_SLOPE": tracker.presence.slope,
        "SPP_BIAS": tracker.presence.bias,
        "SPP_ALPHA": tracker.spp_alpha,
        "MAX_SPP": MAX_SPP,
        "NOISE_ALPHA": tracker.noise_alpha,
        "XI_ALPHA": classic.xi_alpha,
        "XI_FLOOR": float(classic.xi_floor),
        "GAMMA_LIMIT": float(classic.gamma_limit),
        "HAS_MASK": method.mask is not None,
        "CHANGES_PHASE": changes_phase,
        "LIMITS_PHASE": bool(classic.limits_phase),
        "PHASE_COMPENSATION": float(classic.phase_compensation),
    }
    phase = template("phase") if changes_phase else ""
    return Part(
        "\n\n".join(
            filter(None, [defines(settings), lookup.source, mask.source, phase, template("classic")])
        ),
        data_bytes=lookup.data_bytes + mask.data_bytes,
        scratch_floats=_SCRATCH_ROWS * width,
        operations=_OPERATIONS * width,
        state_floats=_STATE_ROWS * width,
        facts=(f"The table is {table.name}.", *lookup.facts, *credits_in(table.notes), *mask.facts),
    )


def _mask(mask: object, budget_bytes: float | None) -> CLookup:
    if mask is None:
        return CLookup("", [], 0)
    if isinstance(mask, str) and mask in CRITERIA:
        test = "xi >= {} && gamma >= {}".format(*floats(CRITERIA[mask]))
        source = f"static inline float gt_mask_gain(float xi, float gamma) {{ return {test} ? 1.0f : 0.0f; }}"
        return CLookup(source, [f"The mask is the criterion {mask}."], 0)
    table = loaded(mask)
    lookup = c_lookup(table, "gt_mask", budget_bytes)
    return lookup._replace(facts=[f"The mask is {table.name}.", *lookup.facts, *credits_in(table.notes)])
