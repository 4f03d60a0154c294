"""The boxes of MP4 and QuickTime files that describe them, of which FFmpeg writes only those it knows.

A route such as "udta/meta" leads to a box inside others.
"""

import io
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import BinaryIO, NamedTuple

_EMPTY_META = bytes(4) + b"\0\0\0\x21hdlr" + bytes(8) + b"mdirappl" + bytes(9)  # of iTunes' kind
_ITEMS = "udta/meta/ilst"
_TAG_ROUTES = ("udta", "meta")
_DATA_TRACK_ROUTES = ("tref", "mdia/hdlr", "mdia/minf/stbl/stsd")  # what it is about, and its format
_PICTURE_TYPES = {"image/jpeg": 13, "image/png": 14, "image/bmp": 27}


class Box(NamedTuple):
    label: bytes
    start: int
    body: int  # where its body starts
    stop: int

    def read(self, file: BinaryIO) -> bytes:
        file.seek(self.body)
        return file.read(self.stop - self.body)


def boxes(file: BinaryIO) -> Iterator[Box]:
    start, end = 0, file.seek(0, 2)
    while start + 8 <= end:
        file.seek(start)
        head = file.read(16)
        size, body = int.from_bytes(head[:4]) or end - start, start + 8
        if size == 1:
            size, body = int.from_bytes(head[8:]), start + 16
        if start + size < body:
            return
        yield Box(head[4:8], start, body, min(start + size, end))
        start += size


class Original:
    """What an MP4 says of itself, to be given to a copy that FFmpeg has written."""

    def __init__(self, path: Path) -> None:
        with path.open("rb") as file:
            found = list(boxes(file))
            self._movie = next((box.read(file) for box in found if box.label == b"moov"), b"")
            self._xmp = _pack((box.label, box.read(file)) for box in found if box.label == b"uuid")
        order = [box.label for box in found if box.label in (b"moov", b"mdat")]
        self.is_fast_start = order[:1] == [b"moov"]  # it can play while it downloads
        self._tracks = {_track_id(body): body for label, body in _unpack(self._movie) if label == b"trak"}

    @property
    def room(self) -> int:
        """The most bytes by which `give_to` can enlarge a movie box: all but the tables of samples."""
        tables = [_find(track, "mdia/minf/stbl") for track in self._tracks.values()]
        return len(self._movie) - sum(len(table) - len(_find(table, "stsd")) for table in tables)

    def give_to(self, path: Path, kinds: dict[int, str]) -> None:
        """`kinds` has the kind of each copied track, such as "video", by its ID in both files."""
        with path.open("rb+") as file:
            box = next(box for box in boxes(file) if box.label == b"moov")
            children = _unpack(box.read(file))
            for place, (label, track) in enumerate(children):
                if label == b"trak" and (number := _track_id(track)) in kinds:
                    routes = _TAG_ROUTES + _DATA_TRACK_ROUTES * (kinds[number] == "data")
                    children[place] = label, _graft(track, self._tracks.get(number, track), routes)
            movie = _graft(_pack(children), self._movie, _TAG_ROUTES)
            # This item gives the old encoder's delay, by which players would shift the new sound.
            if b"iTunSMPB" in (items := _find(movie, _ITEMS)):
                kept = [item for item in _unpack(items) if b"name\0\0\0\0iTunSMPB" not in item[1]]
                movie = _put(movie, _ITEMS, _pack(kept))
            file.seek(box.start)
            file.write(_pack([(b"moov", movie)]))
            if self.is_fast_start:  # the media must stay where they are, so the writer left `room`
                file.write(_pack([(b"free", bytes(box.stop - file.tell() - 8))]))
                file.seek(0, 2)
            file.write(self._xmp)
            file.truncate()


def add_tags(path: Path, tags: dict[str, str], pictures: list[tuple[str, bytes]]) -> None:
    """Add free-form tags, and pictures by media type, to a file that ends in its movie box."""

    def data(kind: int, value: bytes) -> tuple[bytes, bytes]:
        return b"data", kind.to_bytes(4) + bytes(4) + value

    owner = b"mean", bytes(4) + b"com.apple.iTunes"
    items = [
        (b"----", _pack([owner, (b"name", bytes(4) + key.encode()), data(1, text.encode())]))
        for key, text in tags.items()
    ]
    if pictures:
        items.append((b"covr", _pack(data(_PICTURE_TYPES.get(kind, 0), image) for kind, image in pictures)))
    with path.open("rb+") as file:
        *_, box = boxes(file)
        movie = box.read(file)
        file.seek(box.start)
        file.write(_pack([(b"moov", _put(movie, _ITEMS, _find(movie, _ITEMS) + _pack(items)))]))


def _pack(children: Iterable[tuple[bytes, bytes]]) -> bytes:
    return b"".join((len(body) + 8).to_bytes(4) + label + body for label, body in children)


def _unpack(body: bytes) -> list[tuple[bytes, bytes]]:
    return [(box.label, body[box.body : box.stop]) for box in boxes(io.BytesIO(body))]


def _track_id(track: bytes) -> int:
    header = _find(track, "tkhd")
    return int.from_bytes(header[20:24] if header.startswith(b"\1") else header[12:16])


def _find(body: bytes, route: str) -> bytes:
    """The body of the box at `route`, which is empty if there is none."""
    first, _, rest = route.partition("/")
    inner = dict(_unpack(body)).get(first.encode(), b"")
    return _find(inner[4 * (first == "meta") :], rest) if rest else inner  # "meta" starts with a version


def _put(body: bytes, route: str, new: bytes) -> bytes:
    """`body` with a `new` body for the box at `route`, which is made if need be, or removed if empty."""
    first, _, rest = route.partition("/")
    label, children, version = first.encode(), _unpack(body), 4 * (first == "meta")
    if rest:
        inner = _find(body, first) or (_EMPTY_META if version else b"")
        new = inner[:version] + _put(inner[version:], rest, new)
    place = next((place for place, child in enumerate(children) if child[0] == label), len(children))
    children[place : place + 1] = [(label, new)] if new else []
    return _pack(children)


def _graft(body: bytes, original: bytes, routes: Iterable[str]) -> bytes:
    for route in routes:
        body = _put(body, route, _find(original, route))
    return body
