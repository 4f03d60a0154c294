"""Many live streams, which start and end at their own times, advanced in one call."""

import threading
from collections.abc import Sequence
from itertools import count
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from gaintables.enhancer import codecs
from gaintables.enhancer.blocks import decode_packet, packet_size, run_block, silence_like_last
from gaintables.enhancer.plan import plan_for
from gaintables.enhancer.signals import Audio, as_samples
from gaintables.enhancer.states import set_limit, starting_states
from gaintables.errors import GaintablesError
from gaintables.methods import MethodLike, as_method
from gaintables.runtime.cells import aligned_zeros
from gaintables.runtime.channel import channels_of
from gaintables.runtime.loop import Loop, compiled_process, select_slots

MAX_STREAMS = 65_536
_CLOSED = -1

Slots = Sequence[int] | NDArray[np.integer]


class Pool:
    """Mono streams of one rate and method. Each sounds as a lone `Enhancer` would, late by `latency` samples.

    Calls from several threads take turns. To use several cores, give each thread a pool.

    Args:
        rate: The sample rate in Hz.
        method: A method or its name, or a table or model, or its name or path.
        max_attenuation_db: The most that a stream removes, in dB, unless `open` says otherwise.
        capacity: How many streams there is room for at first. `open` doubles the room when it is full.
    """

    def __init__(
        self,
        rate: float,
        method: MethodLike = "default",
        *,
        max_attenuation_db: float | None = None,
        capacity: int = 64,
    ) -> None:
        if not (isinstance(capacity, int | np.integer) and 1 <= capacity <= MAX_STREAMS):
            raise GaintablesError(f"the capacity must be 1 to {MAX_STREAMS:,} streams, not {capacity!r}")
        method = as_method(method)
        self._plan, self._kernel = plan_for(method, rate), compiled_process()
        self._limit_db = method.max_attenuation_db if max_attenuation_db is None else max_attenuation_db
        self._lock, self._calls = threading.Lock(), count(1)
        self._visits = np.zeros(0, np.int64)  # by slot: the last call that named it, or _CLOSED
        self._free: list[int] = []
        self._loop = Loop(self._plan, aligned_zeros(0, len(self._plan.initial_state)))
        self._grow(int(capacity))
        set_limit(self._channels[:1], self._limit_db)  # a bad limit is refused now
        self._select([])  # and this compiles now

    @property
    def latency(self) -> int:
        """How many samples the output is late by."""
        return self._plan.latency

    @property
    def bytes_per_stream(self) -> int:
        """The size of one stream's state."""
        return self._plan.initial_state.nbytes

    def open(self, *, max_attenuation_db: float | None = None, noise: ArrayLike | None = None) -> int:
        """Start a stream.

        Args:
            max_attenuation_db: The most that it removes, in dB, in place of the pool's limit.
            noise: A recording of its noise alone, as the first estimate.

        Returns:
            Its slot, which may be that of a closed stream.
        """
        limit_db = self._limit_db if max_attenuation_db is None else max_attenuation_db
        unprimed = noise is None and not self._plan.needs_noise
        start = self._plan.initial_state if unprimed else starting_states(self._plan, 1, limit_db, noise)[0]
        with self._lock:
            if not self._free:
                if len(self._visits) == MAX_STREAMS:
                    raise GaintablesError(
                        f"a pool holds {MAX_STREAMS:,} streams: close one, or make another pool"
                    )
                self._grow(min(2 * len(self._visits), MAX_STREAMS))
            slot = self._free[-1]
            self._loop.states[slot] = start
            set_limit(self._channels[slot : slot + 1], limit_db)
            self._visits[slot] = 0
            return self._free.pop()

    def close(self, slot: int) -> None:
        """End a stream, and free its slot. `flush` first gives the audio that it still holds."""
        with self._lock:
            [slot] = self._select([slot]).tolist()
            self._visits[slot] = _CLOSED
            self._free.append(slot)

    def process(self, slots: Slots, blocks: ArrayLike, out: Audio | None = None) -> Audio:
        """Enhance the next block of some streams. After an error, no stream has moved.

        Args:
            slots: Open slots, each once, in any order.
            blocks: (len(slots), samples), of any length.
            out: An array like `blocks`, which it may be, that receives the result.

        Returns:
            As many samples as came in, in the same shape and type.
        """
        with self._lock:
            self._select(slots)
            if out is not None and self._kernel(self._loop.address, blocks, out):
                return out
            blocks = as_samples(blocks, "blocks")
            if blocks.ndim != 2 or len(blocks) != len(slots):
                raise GaintablesError(
                    f"blocks must be ({len(slots)}, samples), with a row for each slot, not {blocks.shape}"
                )
            return run_block(self._loop, blocks, out)

    def process_packets(
        self, slots: Slots, packets: Sequence[codecs.Bytes], encoding: codecs.Encoding
    ) -> list[bytes]:
        """Enhance the next block of some streams, given as bytes.

        Args:
            slots: Open slots, each once, in any order.
            packets: One for each slot, all of one size.
            encoding: "s16le" for 16-bit PCM, or "mulaw" or "alaw" for G.711.

        Returns:
            A packet for each slot, of the same size and encoding.
        """
        sizes = set(map(packet_size, packets))
        if len(packets) != len(slots) or len(sizes) > 1:
            raise GaintablesError("give each slot one packet, all of one size: make a call for each size")
        length = len(decode_packet(packets[0], encoding)) if sizes else 0
        blocks = decode_packet(b"".join(packets), encoding).reshape(len(packets), length)
        joined, size = codecs.encode(self.process(slots, blocks, blocks), encoding), max(sizes, default=0)
        return [joined[i * size : (i + 1) * size] for i in range(len(packets))]

    def flush(self, slot: int) -> Audio:
        """A stream's last `latency` samples, pushed out by silence, in the type of the pool's last blocks."""
        return self.process([slot], silence_like_last(self._loop, (1, self.latency)))[0]

    def set_max_attenuation_db(self, slots: int | Slots, max_attenuation_db: float) -> None:
        """Change the strength of running streams. The change fades in within 50 ms.

        Args:
            slots: One open slot, or several.
            max_attenuation_db: The most that they remove, in dB. 0 is a bypass with the same delay.
        """
        with self._lock:
            for slot in self._select(np.ravel(slots)):
                set_limit(self._channels[slot : slot + 1], max_attenuation_db)

    def speech_probability(self, slots: int | Slots) -> float | NDArray[np.float32]:
        """`Enhancer.speech_probability`: a float for one slot, or an array for several."""
        return self._read("speech_probability", slots)

    def speaking(self, slots: int | Slots) -> bool | NDArray[np.bool_]:
        """`Enhancer.speaking`: a bool for one slot, or an array for several."""
        return self._read("hangover", slots) > 0

    def bad_samples(self, slots: int | Slots) -> int | NDArray[np.int64]:
        """`Enhancer.bad_samples`: an int for one slot, or an array for several."""
        return self._read("bad_samples", slots)

    def __setattr__(self, name: str, value: object) -> None:
        if not name.startswith("_"):
            raise AttributeError(f"a pool's {name} cannot be set: see `set_max_attenuation_db` and `open`")
        super().__setattr__(name, value)

    def __reduce__(self) -> Any:
        raise TypeError("a pool cannot be copied or pickled: make a new one")

    def _read(self, field: str, slots: int | Slots) -> Any:
        with self._lock:
            values = self._channels[field][self._select(np.ravel(slots))]
        return values if np.ndim(slots) else values.item()

    def _select(self, slots: Slots) -> NDArray[np.int64]:
        """Check the slots, and make them the loop's."""
        given = np.asarray(slots)
        if given.ndim != 1 or (given.dtype.kind not in "iu" and len(given)):
            raise GaintablesError("slots must be a list of the integers that `open` returned")
        chosen = given.astype(np.int64)
        if (index := select_slots(self._loop, chosen, self._visits, next(self._calls))) >= 0:
            problem = "is named twice" if chosen[index] in chosen[:index] else "is not open"
            raise GaintablesError(f"slot {given[index]} {problem}: name only open slots, each once")
        return chosen

    def _grow(self, capacity: int) -> None:
        old, known = self._loop, len(self._visits)
        states = aligned_zeros(capacity, len(self._plan.initial_state))
        states[:known] = old.states
        self._loop, self._channels = Loop(self._plan, states), channels_of(states)
        self._loop.is_pooled, self._loop.encoding = True, old.encoding
        self._visits = np.append(self._visits, np.full(capacity - known, _CLOSED, np.int64))
        self._free = list(range(capacity - 1, known - 1, -1))
