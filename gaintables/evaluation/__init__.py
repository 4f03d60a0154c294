"""Scoring enhancement systems."""

from gaintables.evaluation.oracles import Oracle
from gaintables.evaluation.results import Results
from gaintables.evaluation.scoring import evaluate

__all__ = ["Oracle", "Results", "evaluate"]
