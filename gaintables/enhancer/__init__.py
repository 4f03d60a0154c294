"""Enhancing signals and streams."""

from gaintables.enhancer.stream import Enhancer, enhance

__all__ = ["Enhancer", "enhance"]
