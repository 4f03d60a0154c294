"""The HDF5 container: named float arrays over named axes, with attributes. See docs/file-format.md."""

import hashlib
import io
import math
import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from gaintables.errors import GaintablesError
from gaintables.storage.atomic import atomic_write

FORMAT_VERSIONS = 1, 2
SIGNATURE = b"gaintables sha256 "
USER_BLOCK_BYTES = 512
SUPERBLOCK_0 = b"\x89HDF\r\n\x1a\n\0"  # the signature and version of the layout that `write` gives
IN_USE_FLAG = USER_BLOCK_BYTES + 20  # HDF5 sets this byte while a program, even a viewer, may write
MAX_BYTES = 2**26  # of a file, and of its arrays once inflated
MAX_ARRAYS = 1024
COMPRESS_FROM_BYTES = 2**13  # a chunk index costs more than compression saves on less
BUILT_IN_FILTERS = {h5py.h5z.FILTER_SHUFFLE, h5py.h5z.FILTER_DEFLATE}

Attributes = Mapping[str, str | int | float]


@dataclass(frozen=True, eq=False)
class Array:
    values: np.ndarray
    axes: Mapping[str, np.ndarray]  # one per dimension, in order
    attributes: Attributes = field(default_factory=dict)


@dataclass(frozen=True, eq=False)
class Contents:
    attributes: Attributes  # "kind" says which type reads the arrays
    arrays: Mapping[str, Array]
    version: int = 1  # the oldest format that can hold them, so that older releases open what they can

    def digest(self) -> bytes:
        """Equal for equal contents."""
        digest = hashlib.sha256(repr(sorted(self.attributes.items())).encode())
        for name, array in sorted(self.arrays.items()):
            digest.update(repr((name, list(array.axes), sorted(array.attributes.items()))).encode())
            for values in (array.values, *array.axes.values()):
                digest.update(values.tobytes())
        return digest.digest()


def write(path: str | os.PathLike[str], contents: Contents) -> None:
    """Write atomically. Equal contents give equal bytes."""
    size = sum(part.nbytes for a in contents.arrays.values() for part in (a.values, *a.axes.values()))
    _check_size(size, len(contents.arrays))
    image = io.BytesIO()
    with h5py.File(image, "w", userblock_size=USER_BLOCK_BYTES) as file:
        file.attrs.update(plain_attributes({**contents.attributes, "format_version": contents.version}))
        for name, array in sorted(contents.arrays.items()):
            group = file.create_group(name)
            group.attrs.update(plain_attributes(array.attributes))
            values = _write_dataset(group, "values", array.values)
            for dimension, (axis, nodes) in zip(values.dims, array.axes.items(), strict=True):
                scale = _write_dataset(group, axis, nodes)
                scale.make_scale(axis)
                dimension.attach_scale(scale)
                dimension.label = axis
    body = image.getvalue()[USER_BLOCK_BYTES:]
    with atomic_write(path) as scratch:
        scratch.write_bytes(user_block(body) + body)


def read(path: str | os.PathLike[str]) -> Contents:
    """Parse a copy in memory, so the file is never locked and cannot change once it is checked."""
    with Path(path).open("rb") as stream:
        size = os.fstat(stream.fileno()).st_size
        _check_size(size, 0)
        image = bytearray(stream.read(size))
    if not image.startswith(SIGNATURE):
        raise GaintablesError("this is not a gaintables file: make one with `gaintables build`")
    if image.startswith(SUPERBLOCK_0, USER_BLOCK_BYTES):
        image[IN_USE_FLAG : IN_USE_FLAG + 1] = b"\0"
    # One flipped bit can hang HDF5's parser, so the checksum comes first.
    if image[:USER_BLOCK_BYTES] != user_block(memoryview(image)[USER_BLOCK_BYTES:]):
        raise GaintablesError(
            "the checksum fails, so the file is cut short or altered: copy or build it again"
        )
    try:
        with h5py.File(io.BytesIO(image), "r") as file:
            return _parse(file)
    except GaintablesError:
        raise
    except (OSError, RuntimeError, KeyError, TypeError, ValueError) as error:
        raise malformed(error) from error


def user_block(body: bytes | memoryview) -> bytes:
    return (SIGNATURE + hashlib.sha256(body).hexdigest().encode() + b"\n").ljust(USER_BLOCK_BYTES, b"\0")


def malformed(cause: object) -> GaintablesError:
    detail = f"it lacks {cause}" if isinstance(cause, KeyError) else cause
    return GaintablesError(f"the file breaks the table format ({detail}): build it again")


def _check_size(size: int, arrays: int) -> None:
    if size > MAX_BYTES or arrays > MAX_ARRAYS:
        raise GaintablesError(
            f"a table file is limited to {MAX_BYTES >> 20} MiB and {MAX_ARRAYS} arrays: use a coarser grid"
        )


def _write_dataset(group: h5py.Group, name: str, values: np.ndarray) -> h5py.Dataset:
    packing = {"chunks": values.shape, "shuffle": True, "compression": 9}
    return group.create_dataset(
        name, data=values, track_times=False, **(packing if values.nbytes >= COMPRESS_FROM_BYTES else {})
    )


def _parse(file: h5py.File) -> Contents:
    attributes = plain_attributes(file.attrs)
    version = attributes.pop("format_version")
    if version not in FORMAT_VERSIONS:
        raise GaintablesError(f"the file has format {version!r}, which is unknown here: upgrade gaintables")
    _check_size(0, len(file))
    size = 0

    def read_dataset(dataset: h5py.h5d.DatasetID) -> np.ndarray:
        nonlocal size
        storage, shape, dtype = dataset.get_create_plist(), dataset.shape, dataset.dtype
        layout = storage.get_layout()
        filters = {storage.get_filter(k)[0] for k in range(storage.get_nfilters())}
        if layout == h5py.h5d.VIRTUAL or storage.get_external_count() or filters - BUILT_IN_FILTERS:
            raise malformed("an array needs another file or a plug-in")
        if dtype.kind not in "fi" or not shape:
            raise malformed("an array does not hold numbers")
        chunk = storage.get_chunk() if layout == h5py.h5d.CHUNKED else ()
        size += max(math.prod(shape), math.prod(chunk)) * dtype.itemsize
        _check_size(size, 0)
        values = np.zeros(shape, dtype)
        dataset.read(h5py.h5s.ALL, h5py.h5s.ALL, values)
        if np.isnan(values).any():
            raise malformed("an array holds NaN")
        return values

    arrays = {}
    for name in file:
        group = _member(file.id, name, h5py.h5g.GroupID)
        dataset = _member(group, "values", h5py.h5d.DatasetID)
        values = read_dataset(dataset)
        labels = h5py.Dataset(dataset).attrs["DIMENSION_LABELS"]
        axes = {axis: read_dataset(_member(group, axis, h5py.h5d.DatasetID)) for axis in map(str, labels)}
        if [nodes.shape for nodes in axes.values()] != [(length,) for length in values.shape]:
            raise malformed(f"the axes of {name} do not fit its values")
        arrays[name] = Array(values, axes, plain_attributes(h5py.Group(group).attrs))
    return Contents(attributes, arrays, int(version))


def _member(group: h5py.h5g.GroupID, name: str, kind: type) -> Any:
    """A direct member, reached without following any link. h5py's low level takes half the time."""
    key = name.encode()
    direct = (
        "/" not in name and group.links.exists(key) and group.links.get_info(key).type == h5py.h5l.TYPE_HARD
    )
    if not (direct and isinstance(member := h5py.h5o.open(group, key), kind)):
        raise malformed(f"{name} is missing or a link")
    return member


def plain_attributes(attributes: Mapping[str, Any]) -> dict[str, str | int | float]:
    """Sorted, as Python's own types. Writing checks too, so that no file is made that will not load."""
    plain = {key: v.item() if isinstance(v, np.generic) else v for key, v in sorted(attributes.items())}
    for key, value in plain.items():
        if not (isinstance(value, str | int) or (isinstance(value, float) and not math.isnan(value))):
            raise GaintablesError(f"the attribute {key!r} is neither text nor a number: make it one")
        if isinstance(value, str) and re.search("[\0\ud800-\udfff]", value):
            raise GaintablesError(f"the attribute {key!r} holds a zero byte or is not UTF-8: type it again")
    return plain
