"""Where the tags at each end of an MP3 lie, so that they can be copied whole."""

from typing import BinaryIO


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
