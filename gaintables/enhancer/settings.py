"""An enhancer's options as a value, for callers that learn the rate and the channels later."""

from dataclasses import dataclass

import numpy as np

from gaintables.enhancer.stream import Enhancer
from gaintables.errors import GaintablesError
from gaintables.methods import Method


@dataclass(frozen=True)
class Settings:
    """Everything but the input that decides the output."""

    method: Method
    max_attenuation_db: float | None
    link_channels: bool
    noise: np.ndarray | None = None
    noise_rate: int | None = None  # known if the noise came from a file

    def enhancer(self, rate: int, channels: int) -> Enhancer:
        if self.noise_rate not in (None, rate):
            raise GaintablesError(
                f"the noise is at {self.noise_rate} Hz but the audio at {rate} Hz: resample the noise"
            )
        return Enhancer(
            rate,
            channels,
            self.method,
            max_attenuation_db=self.max_attenuation_db,
            noise=self.noise,
            link_channels=self.link_channels,
        )
