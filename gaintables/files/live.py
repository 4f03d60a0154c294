"""Enhancing a microphone into a loudspeaker, through PortAudio."""

import time
from collections.abc import Generator, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np

from gaintables.enhancer.settings import Settings
from gaintables.errors import GaintablesError, import_extra


class DeviceError(GaintablesError):
    """PortAudio knows no such device, or refuses the rate or the channels."""


@dataclass
class Meter:
    """A running stream's state, kept up to date by the audio thread."""

    rate: int
    device_latency: float = 0.0  # s, input and output together, as PortAudio reports it
    method_latency: float = 0.0  # s
    seconds: float = 0.0
    dropouts: int = 0
    peak_in: float = 0.0  # since the last reading; full scale is 1
    peak_out: float = 0.0

    def describe_latency(self) -> str:
        devices, method = 1000 * self.device_latency, 1000 * self.method_latency
        return (
            f"{self.rate} Hz, latency {devices + method:.0f} ms (devices {devices:.0f}, method {method:.0f})"
        )

    def take_reading(self) -> str:
        level_in, level_out = 20 * np.log10(np.maximum([self.peak_in, self.peak_out], 1e-5))
        self.peak_in = self.peak_out = 0.0
        return f"peak in {level_in:4.0f} dBFS, out {level_out:4.0f} dBFS, dropouts {self.dropouts}"


@contextmanager
def _portaudio() -> Iterator[Any]:
    try:
        sounddevice = import_extra("sounddevice", "live")
    except OSError as error:
        raise GaintablesError(f"{error}: install it (on Debian and Ubuntu, libportaudio2)") from error
    try:
        yield sounddevice
    except GaintablesError:
        raise
    except (sounddevice.PortAudioError, ValueError) as error:
        cause = " ".join(str(error).split())
        raise DeviceError(cause) from error


def describe_devices() -> list[str]:
    with _portaudio() as sounddevice:
        return str(sounddevice.query_devices()).splitlines()


def run(
    settings: Settings,
    devices: tuple[int | str | None, int | str | None],
    rate: int | None,
    channels: int,
    block_seconds: float,
) -> Generator[Meter, None, None]:
    """Enhance from one device to the other, yielding the meter ten times a second until closed."""
    with _portaudio() as sounddevice:
        rate = rate or round(sounddevice.query_devices(devices[0], "input")["default_samplerate"])
        enhancer = settings.enhancer(rate, channels)
        meter = Meter(rate, method_latency=enhancer.latency / rate)

        def process(heard: np.ndarray, played: np.ndarray, length: int, clock: Any, trouble: Any) -> None:
            enhancer.process(heard, out=played)
            meter.seconds += length / meter.rate
            meter.dropouts += bool(trouble)
            meter.peak_in = max(meter.peak_in, heard.max(), -heard.min())
            meter.peak_out = max(meter.peak_out, played.max(), -played.min())

        block = max(round(block_seconds * rate), 1)
        # Closed without draining, which would wait for ever on a device that is gone.
        with closing(
            sounddevice.Stream(rate, block, devices, channels, "float32", "low", callback=process)
        ) as stream:
            meter.device_latency = sum(stream.latency)
            stream.start()
            while stream.active:
                yield meter
                time.sleep(0.1)
        raise GaintablesError("the audio device stopped: check that it is still connected")
