"""Gain tables: their types, and building and checking them."""

from gaintables.table.binary import BinaryTable
from gaintables.table.continuous import Table

__all__ = ["BinaryTable", "Table"]
