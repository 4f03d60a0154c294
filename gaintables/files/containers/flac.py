"""FLAC's metadata blocks (RFC 9639, section 8). Ogg has the same comments and pictures."""

import io
from typing import BinaryIO

STREAM_INFO, PADDING, SEEK_TABLE, COMMENTS, PICTURE = 0, 1, 3, 4, 6
MAX_BLOCK_BYTES = 2**24 - 1
_LAST = 0x80

Block = tuple[int, bytes]  # its type and body


def read_blocks(file: BinaryIO) -> list[Block]:
    """This leaves `file` at the audio."""
    file.read(len(b"fLaC"))
    blocks, kind = [], 0
    while not kind & _LAST and (head := file.read(4)):
        kind = head[0]
        blocks.append((kind & ~_LAST, file.read(int.from_bytes(head[1:]))))
    return blocks


def pack_blocks(blocks: list[Block]) -> bytes:
    return b"fLaC" + b"".join(
        bytes([kind | _LAST * (number == len(blocks))]) + len(body).to_bytes(3) + body
        for number, (kind, body) in enumerate(blocks, 1)
    )


def pack_picture(media_type: str, image: bytes, title: str, is_front: bool) -> bytes:
    """The picture's dimensions are optional, and are left at zero."""
    kind, name, data = (len(part).to_bytes(4) + part for part in (media_type.encode(), title.encode(), image))
    return (3 if is_front else 0).to_bytes(4) + kind + name + bytes(16) + data


def pack_comments(fields: list[bytes]) -> bytes:
    vendor, *rest = (len(field).to_bytes(4, "little") + field for field in (b"gaintables", *fields))
    return vendor + len(rest).to_bytes(4, "little") + b"".join(rest)


def unpack_comments(comments: bytes) -> list[bytes]:
    file = io.BytesIO(comments)

    def number() -> int:
        return int.from_bytes(file.read(4), "little")

    file.read(number())  # the encoder's name
    return [field for _ in range(min(number(), len(comments) // 4)) if (field := file.read(number()))]
