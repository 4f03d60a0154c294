"""Writing for other tools: enhancers as C, and tables as C, MATLAB, NumPy and CSV."""

from gaintables.exporting.writing import export

__all__ = ["export"]
