"""The mathematics: every gain as an mpmath formula, and `exact` to evaluate it on arrays."""

from gaintables.estimators.catalogue import exact

__all__ = ["exact"]
