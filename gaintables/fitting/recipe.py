"""The statistics and tables of the shipped models, as they are before fitting.

Levels are log2 of power, so one unit is 3 dB. Tables read only differences of levels, which makes a model
the same at any volume. Nothing may feed back through the choice of a pitch: that loop is chaotic.
"""

import numpy as np
from numpy.typing import ArrayLike

from gaintables.fitting.builder import Builder
from gaintables.model.model import TOP_HERTZ, Model
from gaintables.runtime.internals.lanes import WIDTH, padded

BANDS, PITCHES = 16, 48
FINE_HERTZ = 2000  # below it each bin has a gain of its own; above it harmonics are too weak to repay that
PITCH_HERTZ = 1000  # the pitch is found below this

# The first and last node of each statistic that a table reads, and the number of nodes.
_AXES = {
    "frequency": (0, 1, 6),
    "age": (0, 8, 9),
    "flux": (-4, 5, 9),
    "near_flux": (-3, 4, 8),
    "unrest": (0, 2, 6),
    "frame_unrest": (0, 2, 9),
    "above_floor": (-2, 10, 10),
    "below_peak": (-12, 3, 9),
    "tilt": (-10, 10, 8),
    "snr": (-3, 9, 13),
    "near_snr": (-2, 8, 9),
    "frame_snr": (-1, 7, 9),
    "peak_snr": (0, 14, 8),
    "spread": (0, 2.5, 6),
    "gamma": (-4, 10, 11),
    "contrast": (-5, 4, 8),
    "fit": (-2, 3, 6),
    "earlier_fit": (-2, 3, 6),
    "voicing": (0, 3, 8),
    "lag": (-1.5, 0, 9),
    "comb": (-1, 1, 5),
    "odds": (-8, 6, 8),
    "bin_odds": (-8, 6, 10),
    **dict.fromkeys(["presence", "nearby", "overall", "recent", "band_gain", "gain"], (0, 1, 6)),
}
# Weighted sums that are part of a statistic's meaning. Fitting moves all others.
FIXED_MIXES = {"band_power", "tilt", "envelope", "bin_rate", "upper_gain"}


def starting_model(name: str, frame: float, hop: float, synthesis: float | None) -> Model:
    return Model(name, frame, hop, synthesis, _Recipe(frame, hop).statistics())


class _Recipe(Builder):
    def __init__(self, frame: float, hop: float) -> None:
        self.hop, self.hertz = hop, np.arange(round(frame * TOP_HERTZ)) / frame
        self.fine = padded(round(frame * FINE_HERTZ))
        super().__init__(len(self.hertz), _AXES)
        # Triangular bands, spaced as the ear's filters are.
        centres = np.geomspace(60 + 500, 7400 + 500, BANDS) - 500
        self.to_bins = np.array([np.interp(self.hertz, centres, band) for band in np.eye(BANDS)])
        self.speech_bands = np.where((centres > 150) & (centres < 4000), 1, 0.3)

        self._levels()
        self._snrs()
        self._pitch(padded(round(frame * PITCH_HERTZ)))
        self._presence()
        self._noise()
        self._gains()

    def _levels(self) -> None:
        """Each band's level, how it moves, and its recent floor and peak."""
        self.add("frequency", "constant", weights=np.linspace(0, 1, BANDS))
        self.add("fast", "constant", weights=np.full(BANDS, self._rate(0.5)))
        self.add("slow", "constant", weights=np.full(BANDS, self._rate(0.06)))
        self.add("minus_one", "constant", weights=np.full(BANDS, -1))
        self.add("frames", "difference", "frames", "minus_one")
        self.add("age", "log2", "frames")

        self.add("band_power", "mix", "power", weights=self.to_bins.T / self.to_bins.sum(axis=1))
        self.add("level", "log2", "band_power")
        self.add("tilt", "mix", "level", weights=np.eye(BANDS) - _blur(0.4))
        self.add("flux", "difference", "level", "smooth")
        self.add("near_flux", "mix", "flux", weights=_blur(0.3))
        self.add("smooth", "follow", "level", "fast")
        self.tables("jolt", {"flux frequency": lambda flux, _: np.minimum(abs(flux), 2.5)})
        self.add("unrest", "follow", "jolt", "slow")
        self.add("frame_unrest", "mix", "unrest", weights=_blur(np.inf, self.speech_bands))

        self.add("above_floor", "difference", "smooth", "floor")
        self.probability(
            "floor_rate",
            {
                "above_floor age": lambda above, _: self._odds(above, {-2: 0.5, 0: 0.1, 1: 0.01, 10: 0.005}),
                "unrest overall": None,
            },
        )
        self.add("floor", "follow", "smooth", "floor_rate")
        self.add("below_peak", "difference", "smooth", "peak")
        self.probability(
            "peak_rate",
            {"below_peak age": lambda below, _: self._odds(below, {-12: 0.003, -1: 0.01, 1: 0.3, 3: 0.5})},
        )
        self.add("peak", "follow", "smooth", "peak_rate")

    def _snrs(self) -> None:
        """Levels over the previous frame's noise."""
        self.add("snr", "difference", "level", "noise")
        self.add("peak_snr", "difference", "peak", "noise")
        self.add("near_snr", "mix", "snr", weights=_blur(0.1))
        self.add("frame_snr", "mix", "snr", weights=_blur(np.inf, self.speech_bands))
        self.add("bin_level", "log2", "power", width=self.fine)
        self.add("gamma", "difference", "bin_level", "bin_noise")

    def _pitch(self, bins: int) -> None:
        """How well the lowest bins fit each pitch's harmonics, and the comb that the best pitches predict."""
        hertz, pitches = self.hertz[: self.fine], np.geomspace(75, 380, PITCHES)[:, None]
        combs = np.cos(2 * np.pi * hertz / pitches) * (hertz > pitches / 2)
        sieves = (combs[:, :bins] * np.linspace(1, 1 / 3, bins)).T
        sieves -= sieves.mean(axis=0)

        self.add("envelope", "mix", "level", weights=self.to_bins[:, : self.fine])
        self.add("contrast", "difference", "bin_level", "envelope")
        self.tables(
            "salience",
            {"contrast gamma": lambda c, gamma: np.clip(c + 1, -2.5, 3) * np.clip((gamma + 4) / 6, 0.3, 1)},
            width=bins,
        )
        self.add("fit", "mix", "salience", weights=2 * sieves / abs(sieves).sum(axis=0))
        self.tables("evidence", {"fit earlier_fit": lambda fit, earlier: fit + 0.3 * np.maximum(earlier, 0)})
        self.add("pitch_rate", "constant", weights=np.full(PITCHES, self._rate(0.6)))
        self.add("earlier_fit", "follow", "fit", "pitch_rate")
        self.add("voicing", "peak", "evidence")
        self.add("lag", "difference", "evidence", "voicing")
        self.probability("pitch", {"lag voicing": lambda lag, _: np.maximum(12 * lag + 1, -10)})
        self.add("comb", "mix", "pitch", weights=0.6 * combs * np.exp(-hertz / 2500))

    def _presence(self) -> None:
        """The probability of speech in each band, and its means over frequency and time."""
        self.probability(
            "presence",
            {
                "snr spread": lambda snr, _: 1.5 * (snr - 1.5),
                "near_snr frame_snr": lambda near, frame: (near + frame) / 2 - 1,
                "flux unrest": None,
                "frame_unrest frame_snr": None,
                "near_flux flux": None,
                "above_floor below_peak": None,
                "voicing frequency": None,
                "tilt frequency": None,
                "tilt age": None,
                "band_gain nearby": None,
                "peak_snr overall": None,
            },
        )
        self.add("nearby", "mix", "presence", weights=_blur(0.15))
        self.add("overall", "mix", "presence", weights=_blur(np.inf, self.speech_bands))
        self.add("recent", "follow", "presence", "slow")

    def _noise(self) -> None:
        """The noise's mean level and spread, which follow the signal where speech is absent."""
        rates = {0: 0.1, 0.3: 0.05, 1: 0.004}
        self.probability(
            "noise_rate",
            {
                "presence overall": lambda band, overall: self._odds(0.7 * band + 0.3 * overall, rates),
                "snr age": lambda snr, _: 0.7 * np.maximum(-snr, 0),
                "recent unrest": None,
                # A steady sound that is taken for speech must not stay so.
                "frame_unrest recent": lambda unrest, recent: 3 * recent * np.clip(3 - 4 * unrest, 0, 1),
                "above_floor age": None,
            },
        )
        self.add("noise", "follow", "level", "noise_rate")
        self.tables("deviation", {"snr presence": lambda snr, _: np.minimum(abs(snr), 2.5)})
        self.add("spread", "follow", "deviation", "noise_rate")
        self.add("bin_rate", "mix", "noise_rate", weights=self.to_bins[:, : self.fine])
        self.add("bin_noise", "follow", "bin_level", "bin_rate")

    def _gains(self) -> None:
        self.tables(
            "odds",
            {
                "presence nearby": lambda band, nearby: 5 * band + 2 * nearby - 5,
                "snr peak_snr": lambda snr, _: 0.4 * np.maximum(snr, 0),
                "spread snr": None,
                "overall frequency": None,
                "below_peak recent": None,
                "band_gain flux": None,
                "voicing nearby": None,
                "tilt overall": None,
            },
        )
        self.probability("band_gain", {"odds frequency": lambda odds, _: odds})
        self.add("bin_odds", "mix", "odds", weights=self.to_bins[:, : self.fine])
        self.probability("speech", {"overall frame_snr": lambda overall, _: 10 * overall - 4}, width=WIDTH)
        self.probability(
            "gain",
            {
                "gamma bin_odds": lambda gamma, odds: odds + 0.3 * np.clip(gamma - 2, -3, 4),
                "comb bin_odds": None,
                "contrast gain": None,
                "gamma gain": None,
            },
        )
        self.add("upper_gain", "mix", "band_gain", weights=self.to_bins[:, self.fine :])

    def _rate(self, per_16_ms: ArrayLike) -> np.ndarray:
        """The fraction that a recursive average moves in one hop."""
        return 1 - np.subtract(1, per_16_ms) ** (self.hop / 0.016)

    def _odds(self, x: np.ndarray, rates: dict[float, float]) -> np.ndarray:
        """The log2 odds of the rate at x, on a curve through some points."""
        rate = self._rate(2 ** np.interp(x, list(rates), np.log2(list(rates.values()))))
        return np.log2(rate / (1 - rate))


def _blur(reach: float, emphasis: ArrayLike = 1) -> np.ndarray:
    """Means over neighbouring bands. No weight is zero, because fitting keeps zeros."""
    distance = np.subtract.outer(np.arange(BANDS), np.arange(BANDS)) / BANDS
    weights = (np.exp(-((distance / reach) ** 2)) + 0.01) * np.reshape(emphasis, (-1, 1))
    return weights / weights.sum(axis=0)
