"""Ogg's pages (RFC 3533) and its comment header."""

import struct
import zlib
from collections.abc import Iterator
from itertools import chain
from typing import BinaryIO, NamedTuple

_HEAD = struct.Struct("<5sBqIIIB")
_CAPTURE = b"OggS\0"
_CONTINUED, FIRST, LAST = 1, 2, 4
_REVERSED_BITS = bytes(int(f"{byte:08b}"[::-1], 2) for byte in range(256))
_COMMENT_MAGICS = (b"\3vorbis", b"OpusTags")


class Page(NamedTuple):
    flags: int
    granule: int
    serial: int
    lacing: bytes
    body: bytes
    start: int = 0

    def pack(self, number: int) -> bytes:
        page = _HEAD.pack(_CAPTURE, self.flags, self.granule, self.serial, number, 0, len(self.lacing))
        page += self.lacing + self.body
        # Ogg's CRC is zlib's with the bits in the other order, and without its inversions.
        crc = zlib.crc32(page.translate(_REVERSED_BITS), 0xFFFF_FFFF) ^ 0xFFFF_FFFF
        return page[:22] + crc.to_bytes(4).translate(_REVERSED_BITS) + page[26:]


def pages_of(file: BinaryIO) -> Iterator[Page]:
    """The whole pages, passing over damage."""
    start = file.seek(0)
    while len(head := file.read(_HEAD.size)) == _HEAD.size:
        capture, flags, granule, serial, _, _, count = _HEAD.unpack(head)
        if capture == _CAPTURE:
            lacing = file.read(count)
            body = file.read(size := sum(lacing))
            following = file.read(len(_CAPTURE))
            # A page that was cut short runs into the next link, which must not be missed.
            if len(body) == size and (_CAPTURE.startswith(following) or _CAPTURE not in body + following):
                yield Page(flags, granule, serial, lacing, body, start)
                start = file.seek(start + _HEAD.size + count + size)
                continue
        file.seek(start + 1)
        window = file.read(1 << 12)
        found = window.find(_CAPTURE)
        start = file.seek(start + 1 + (found if found >= 0 else max(len(window) - len(_CAPTURE), 0)))


def _headers(pages: Iterator[Page]) -> tuple[Page, list[bytes]]:
    """The first page, and the packets from the comments to the end of a page, where audio may start."""
    first, packets = next(pages), [bytearray()]
    count = 2 if first.body.startswith(b"\1vorbis") else 1
    for page in pages:
        position = 0
        for size in page.lacing:
            packets[-1] += page.body[position : position + size]
            position += size
            if size < 255:
                packets.append(bytearray())
        if len(packets) > count:
            break
    return first, list(map(bytes, packets[:-1]))


def read_comments(file: BinaryIO) -> bytes | None:
    """The comment header of Vorbis or Opus, without its magic."""
    for packet in _headers(pages_of(file))[1][:1]:
        for magic in _COMMENT_MAGICS:
            if packet.startswith(magic):
                return packet.removeprefix(magic)
    return None


def replace_comments(old: BinaryIO, new: BinaryIO, comments: bytes) -> None:
    pages = pages_of(old)
    first, packets = _headers(pages)
    if first.body.startswith(b"\x7fFLAC"):  # the comments are a metadata block, after its type and size
        packets[0] = packets[0][:1] + len(comments).to_bytes(3) + comments
    elif first.body.startswith(b"OpusHead"):
        packets[0] = b"OpusTags" + comments
    else:
        packets[0] = b"\3vorbis" + comments + b"\1"
    headers = [first]
    for packet in packets:
        lacing = b"\xff" * (len(packet) // 255) + bytes([len(packet) % 255])
        for at in range(0, len(lacing), 255):
            granule = 0 if at + 255 >= len(lacing) else -1  # -1: no packet ends here
            body = packet[255 * at : 255 * (at + 255)]
            headers.append(Page(_CONTINUED if at else 0, granule, first.serial, lacing[at : at + 255], body))
    new.writelines(page.pack(number) for number, page in enumerate(chain(headers, pages)))
