"""Writing tables for other tools: C, MATLAB, NumPy and CSV."""

from gaintables.exporting.tables import export

__all__ = ["export"]
