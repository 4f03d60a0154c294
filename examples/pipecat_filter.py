"""gaintables as the audio filter of a pipecat transport. It needs `pip install pipecat-ai`.

    params = TransportParams(audio_in_enabled=True, audio_in_filter=GaintablesFilter())

A `FilterEnableFrame` switches it on or off, and a `FilterUpdateSettingsFrame` sets "max_attenuation_db".
"""

import asyncio

from pipecat.audio.filters.base_audio_filter import BaseAudioFilter
from pipecat.frames.frames import FilterControlFrame, FilterEnableFrame, FilterUpdateSettingsFrame

import gaintables as gt


class GaintablesFilter(BaseAudioFilter):
    """`channels` must be the transport's `audio_in_channels`."""

    def __init__(self, method: str = "default", channels: int = 1) -> None:
        self._method, self._channels, self._is_enabled = method, channels, True

    async def start(self, sample_rate: int) -> None:
        # The first stream loads its machine code, which must not hold up the event loop.
        self._stream = await asyncio.to_thread(gt.Enhancer, sample_rate, self._channels, self._method)
        self._limit_db = self._stream.max_attenuation_db

    async def stop(self) -> None:
        """A stream holds nothing that needs releasing."""

    async def process_frame(self, frame: FilterControlFrame) -> None:
        if isinstance(frame, FilterEnableFrame):
            self._is_enabled = frame.enable
        elif isinstance(frame, FilterUpdateSettingsFrame):
            self._limit_db = frame.settings.get("max_attenuation_db", self._limit_db)
        # A limit of 0 keeps the delay and goes on tracking the noise, so switching makes no click.
        self._stream.max_attenuation_db = self._limit_db if self._is_enabled else 0

    async def filter(self, audio: bytes) -> bytes:
        return self._stream.process_packet(audio, "s16le")
