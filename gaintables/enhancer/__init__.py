"""Enhancing signals and streams."""

from gaintables.enhancer.pool import Pool
from gaintables.enhancer.stream import Enhancer, enhance

__all__ = ["Enhancer", "Pool", "enhance"]
