"""Finding the files that were joined to make an Ogg, a FLAC or an MP3, and the tags at their ends.

FFmpeg stops after the first such file, or takes a picture between two for audio. So it gets each alone.
"""

import re
from dataclasses import dataclass
from itertools import pairwise
from typing import BinaryIO

from gaintables.files import ogg
from gaintables.files.chunks import places_of

_FLAC_START = re.compile(b'fLaC[\0\x80]\0\0"')  # with the head of the stream information block
_MPEG_FRAME = re.compile(b"\xff[\xe2-\xe7\xf2-\xf7\xfa-\xff]")
_ID3_START = re.compile(b"ID3[\2-\4]\0[\0\x10\x40\x80][\0-\x7f]{4}[A-Z][A-Z0-9]{2}")
_SMALL_ID3_BYTES = 256  # a broadcast's time stamps, between frames that depend on each other


@dataclass
class Part:
    start: int  # byte
    stop: int
    # Of a link in an Ogg chain.
    is_cut_off: bool = False
    audio_pages: int = 0
    last_granule: int = 0


def parts_of(file: BinaryIO) -> list[Part]:
    end = file.seek(0, 2)
    file.seek(0)
    audio = len(leading_id3(file))
    magic, starts = file.read(4), [0]
    if magic == b"OggS":
        return _ogg_links(file, end)
    if magic == b"fLaC":
        starts += places_of(_FLAC_START, file, audio + 4, end)
    elif _MPEG_FRAME.match(magic):
        end = max(end - len(trailing_tags(file)), audio)
        for start in places_of(_ID3_START, file, audio, end):
            if file.seek(start) >= audio and (size := len(leading_id3(file))) > _SMALL_ID3_BYTES:
                audio = start + size
                if audio >= end:  # the tag is the last thing
                    end = start
                    break
                starts.append(start)
    return [Part(start, stop) for start, stop in pairwise([*starts, end])]


def _ogg_links(file: BinaryIO, end: int) -> list[Part]:
    links, flags = [Part(0, end)], ogg.FIRST
    for page in ogg.pages_of(file):
        if page.flags & ogg.FIRST and not flags & ogg.FIRST:
            links[-1].stop = page.start
            links.append(Part(page.start, end))
        flags, link = page.flags, links[-1]
        link.is_cut_off = not flags & ogg.LAST
        if page.granule > 0:
            link.audio_pages, link.last_granule = link.audio_pages + 1, page.granule
    return links


def leading_id3(file: BinaryIO) -> bytes:
    """The ID3v2 tags at which `file` stands (id3.org/id3v2.4.0-structure, section 3)."""
    start, tags = file.tell(), b""
    while len(head := file.read(10)) == 10 and head.startswith(b"ID3"):
        size = sum(byte << 7 * place for place, byte in enumerate(reversed(head[6:])))
        tags += head + file.read(size + (10 if head[5] & 0x10 else 0))
    file.seek(start + len(tags))
    return tags


def trailing_tags(file: BinaryIO) -> bytes:
    """The APEv2 and ID3v1 tags at the end."""
    end = file.seek(0, 2)
    file.seek(max(end - 160, 0))
    tail = file.read()
    size = 128 if tail[-128:].startswith(b"TAG") else 0
    if (footer := tail[: len(tail) - size][-32:]).startswith(b"APETAGEX"):
        size += int.from_bytes(footer[12:16], "little") + (32 if footer[23] & 0x80 else 0)
    file.seek(max(end - size, 0))
    return file.read()
