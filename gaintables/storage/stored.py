"""What tables and models share: they are values that one file describes."""

import os
from abc import ABC, abstractmethod
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from gaintables.storage import container
from gaintables.storage.container import Attributes, Contents


class Stored(ABC):
    """An immutable value that is fully described by its file's contents."""

    kind: ClassVar[str]

    @abstractmethod
    def contents(self) -> Contents: ...

    @classmethod
    @abstractmethod
    def from_contents(cls, contents: Contents) -> Self: ...

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write an HDF5 file that `load` reads. An existing file is replaced, whole or not at all."""
        container.write(path, self.contents())

    @cached_property
    def _digest(self) -> bytes:
        return self.contents().digest()

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Stored) and self._digest == other._digest

    def __hash__(self) -> int:
        return hash(self._digest)

    def __reduce__(self) -> tuple[Any, ...]:
        return self.from_contents, (self.contents(),)


def split_header(attributes: Attributes) -> tuple[str, str, dict[str, Any]]:
    """The name, the domain and the notes."""
    notes: dict[str, Any] = {key: value for key, value in attributes.items() if key != "kind"}
    return notes.pop("name"), notes.pop("domain"), notes


def frozen(values: ArrayLike, dtype: DTypeLike) -> np.ndarray:
    """A private, read-only copy."""
    with np.errstate(over="ignore"):
        copy = np.array(values, dtype, order="C")
    copy.flags.writeable = False
    return copy
