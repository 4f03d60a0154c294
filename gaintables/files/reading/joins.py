"""Finding the files that were joined to make an Ogg, a FLAC, an MP3 or an MP4.

FFmpeg stops after the first such file, or takes a picture between two for audio. So it gets each alone.
"""

import re
from dataclasses import dataclass
from itertools import pairwise
from typing import BinaryIO

from gaintables.files.containers import mp4, ogg
from gaintables.files.containers.chunks import places_of
from gaintables.files.containers.id3 import leading_id3, trailing_tags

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
    magic, starts = file.read(8), [0]
    if magic.startswith(b"OggS"):
        return _ogg_links(file, end)
    if magic.endswith(b"ftyp"):
        starts += [box.start for box in mp4.boxes(file) if box.label == b"ftyp" and box.start]
    elif magic.startswith(b"fLaC"):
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
