"""Fitted models: the graph, its checks and its file."""

from gaintables.model.model import Model

__all__ = ["Model"]
