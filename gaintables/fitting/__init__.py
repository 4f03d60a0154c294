"""Tables from data: a whole model from speech and noise, or one gain from samples."""

from gaintables.fitting.models import fit
from gaintables.fitting.samples import fit_gain

__all__ = ["fit", "fit_gain"]
