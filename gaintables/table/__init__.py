"""Gain tables: their types, their file format, and building, checking and exporting them."""

from gaintables.table.binary import BinaryTable
from gaintables.table.continuous import Table

__all__ = ["BinaryTable", "Table"]
