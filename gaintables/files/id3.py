"""An MP3's ID3v2 tag. libsndfile would label UTF-8 text as Latin-1, and so garble every accent."""

_FRAMES = {
    "title": b"TIT2",
    "artist": b"TPE1",
    "album": b"TALB",
    "date": b"TDRC",
    "genre": b"TCON",
    "tracknumber": b"TRCK",
    "copyright": b"TCOP",
    "software": b"TSSE",
    "comment": b"COMM",
}
_UTF8 = b"\3"
HEADER_BYTES = 10


def id3_tag(tags: dict[str, str]) -> bytes:
    """Version 2.4 (id3.org/id3v2.4.0-structure); nothing if there are no tags."""
    frames = b""
    for name, label in _FRAMES.items():
        if name in tags:
            unknown_language = b"XXX\0" if label == b"COMM" else b""
            body = _UTF8 + unknown_language + tags[name].encode()
            frames += label + _size(body) + bytes(2) + body
    return frames and b"ID3\4\0\0" + _size(frames) + frames


def id3_length(header: bytes) -> int:
    """The bytes that a tag takes at the start of a file that begins with `header`."""
    if not header.startswith(b"ID3"):
        return 0
    return HEADER_BYTES + sum(
        byte << 7 * place for place, byte in enumerate(reversed(header[6:HEADER_BYTES]))
    )


def _size(body: bytes) -> bytes:
    return bytes(len(body) >> shift & 0x7F for shift in (21, 14, 7, 0))
