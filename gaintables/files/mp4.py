"""The boxes of MP4 and QuickTime files that hold tags, of which FFmpeg writes only those that it knows."""

import io
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

_TAG_BOXES = (b"udta", b"meta")
_ITUNES_HANDLER = bytes(8) + b"mdirappl" + bytes(9)
_PICTURE_TYPES = {"image/jpeg": 13, "image/png": 14, "image/bmp": 27}


def boxes(file: BinaryIO) -> Iterator[tuple[bytes, int, int, int]]:
    """Each box's label, and where it starts, where its body starts and where it stops."""
    start, end = 0, file.seek(0, 2)
    while start + 8 <= end:
        file.seek(start)
        head = file.read(16)
        size, body = int.from_bytes(head[:4]) or end - start, start + 8
        if size == 1:
            size, body = int.from_bytes(head[8:]), start + 16
        if start + size < body:
            return
        yield head[4:8], start, body, min(start + size, end)
        start += size


def _box(label: bytes, body: bytes) -> bytes:
    return (len(body) + 8).to_bytes(4) + label + body


def _children(body: bytes) -> list[tuple[bytes, bytes]]:
    return [(label, body[start:stop]) for label, _, start, stop in boxes(io.BytesIO(body))]


def _read(file: BinaryIO, *labels: bytes) -> list[tuple[int, bytes, bytes]]:
    """The start, label and body of each top-level box with one of these labels."""
    found = []
    for label, start, body, stop in list(boxes(file)):
        if label in labels:
            file.seek(body)
            found.append((start, label, file.read(stop - body)))
    return found


def copy_tags(source: Path, path: Path) -> None:
    """Give `path`, which FFmpeg wrote and so ends in its movie box, the tag boxes and XMP of `source`."""
    with source.open("rb") as old, path.open("rb+") as new:
        theirs = [child for _, _, movie in _read(old, b"moov")[:1] for child in _children(movie)]
        [(start, _, movie)] = _read(new, b"moov")
        children = [child for child in _children(movie) if child[0] not in _TAG_BOXES]
        children += [child for child in theirs if child[0] in _TAG_BOXES]
        new.seek(start)
        new.write(_box(b"moov", b"".join(_box(*child) for child in children)))
        new.writelines(_box(label, body) for _, label, body in _read(old, b"uuid"))
        new.truncate()


def add_tags(path: Path, tags: dict[str, str], pictures: list[tuple[str, bytes]]) -> None:
    """Add free-form tags, and pictures by media type, to the iTunes list of a file that FFmpeg wrote."""

    def data(kind: int, value: bytes) -> bytes:
        return _box(b"data", kind.to_bytes(4) + bytes(4) + value)

    owner = _box(b"mean", bytes(4) + b"com.apple.iTunes")
    items = b"".join(
        _box(b"----", owner + _box(b"name", bytes(4) + key.encode()) + data(1, text.encode()))
        for key, text in tags.items()
    )
    if pictures:
        items += _box(b"covr", b"".join(data(_PICTURE_TYPES.get(kind, 0), image) for kind, image in pictures))
    with path.open("rb+") as file:
        [(start, _, movie)] = _read(file, b"moov")
        file.seek(start)
        file.write(_box(b"moov", _appended(movie, [b"udta", b"meta", b"ilst"], items)))


def _appended(body: bytes, route: list[bytes], items: bytes) -> bytes:
    """`body` with `items` at the end of the box that `route` leads to, which is made if need be."""
    if not route:
        return body + items
    label, children = route[0], _children(body)
    is_meta = label == b"meta"  # it has four bytes of version, and then a handler
    inner = dict(children).get(label, bytes(4) + _box(b"hdlr", _ITUNES_HANDLER) if is_meta else b"")
    inner = inner[: 4 * is_meta] + _appended(inner[4 * is_meta :], route[1:], items)
    return b"".join(_box(*child) for child in children if child[0] != label) + _box(label, inner)
