"""Getting a block of any layout, or a packet of bytes, through the compiled loop."""

from typing import get_args

import numpy as np
from numpy.typing import NDArray

from gaintables.enhancer import codecs
from gaintables.enhancer.signals import Audio, packed, silence
from gaintables.errors import GaintablesError
from gaintables.runtime.loop import Loop, compiled_process
from gaintables.runtime.samples import DTYPES


def run_block(loop: Loop, block: Audio, out: Audio | None = None) -> Audio:
    """Enhance a block whose shape and type have been checked."""
    if out is None:
        out = np.empty(block.shape, block.dtype)
    elif not (isinstance(out, np.ndarray) and (out.shape, out.dtype) == (block.shape, block.dtype)):
        raise GaintablesError(f"`out` must be an array like the block: {block.shape} of {block.dtype}")
    elif not out.flags.writeable:
        raise GaintablesError("`out` is read-only")
    source, process = packed(block), compiled_process()
    if not (out.dtype.isnative and process(loop.address, source, out.view(source.dtype))):
        result = np.empty_like(source)
        process(loop.address, source, result)
        out[...] = result
    loop.is_swapped = not block.dtype.isnative
    return out


def silence_like_last(loop: Loop, shape: tuple[int, ...]) -> Audio:
    dtype = DTYPES[loop.encoding]
    return silence(shape, dtype.newbyteorder() if loop.is_swapped else dtype)


def decode_packet(packet: codecs.Bytes, encoding: codecs.Encoding, channels: int = 1) -> NDArray[np.int16]:
    """(samples, channels) in a new array."""
    if encoding not in get_args(codecs.Encoding):
        raise GaintablesError(
            f"the encoding must be {', '.join(get_args(codecs.Encoding))}, not {encoding!r}"
        )
    size, step = packet_size(packet), channels * (2 if encoding == "s16le" else 1)
    if size % step:
        raise GaintablesError(f"a packet of {size} bytes splits a sample: send multiples of {step} bytes")
    return codecs.decode(packet, encoding).reshape(-1, channels)


def packet_size(packet: codecs.Bytes) -> int:
    if type(packet) is bytes:
        return len(packet)
    try:
        with memoryview(packet) as view:
            if view.c_contiguous and view.format.lstrip("<@=") in ("B", "b", "c", "h"):
                return view.nbytes
    except TypeError:
        pass
    raise GaintablesError(
        f"a packet is contiguous bytes, not this {type(packet).__name__}: use `process` for arrays"
    )
