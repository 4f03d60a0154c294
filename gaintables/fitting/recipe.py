"""The graph of the shipped models, as it is before fitting.

Levels are log2 of power, so one unit is 3 dB. Tables and layers read only differences of levels, which makes
a model the same at any volume. Nothing may feed back through the choice of a pitch: that loop is chaotic.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from gaintables.fitting.builder import Builder
from gaintables.model import Model
from gaintables.model.graph import JITTER_SPAN, WIDEBAND_HERTZ, input_shapes
from gaintables.runtime.internals.lanes import WIDTH, padded

BANDWIDTH = 24_000
MAX_ATTENUATION_DB = 40
PITCH_HERTZ = 1000  # the pitch is found below this frequency
ENVELOPE_HERTZ = 220  # the reach of the smoothing that harmonics stand out from
UPPER_BANDS = 16


@dataclass(frozen=True)
class Size:
    bands: int
    pitches: int
    features: int  # channels that the statistics are encoded in
    band_states: tuple[int, ...]  # channels of each RNN that the bands share
    summary: int  # channels that pass between the bands and the RNN over the whole frame
    frame_state: int  # units of that RNN


LARGE = Size(bands=32, pitches=48, features=16, band_states=(16, 24), summary=4, frame_state=64)
SMALL = Size(bands=16, pitches=32, features=12, band_states=(16,), summary=4, frame_state=32)
SIZES = {"default": LARGE, "light": SMALL, "low-latency": SMALL}

# The usual range of each node that is read by a table or a layer, and the points of a table's axis over it.
_AXES = {
    "frequency": (0, 1, 4),
    "age": (0, 8, 9),
    "flux": (-3, 3, 7),
    "above_floor": (-2, 8, 11),
    "below_peak": (-12, 3, 9),
    "loudness": (-16, 2, 9),
    "tilt": (-8, 8, 8),
    **dict.fromkeys(["steadiness", "smoothed_steadiness"], (0, 1, 5)),
    "snr": (-3, 7, 11),
    "near_snr": (-3, 7, 11),
    "excess": (-12, 4, 9),
    "gamma": (-4, 10, 11),
    "contrast": (-5, 4, 8),
    "phase_jitter": (*JITTER_SPAN, 8),
    "pitch_score": (-2, 3, 6),
    "smoothed_pitch_score": (-2, 3, 6),
    "voicing": (0, 3, 8),
    "band_voicing": (0, 2, 8),
    "score_margin": (-1.5, 0, 9),
    "odds": (-20, 12, 9),
    "bin_odds": (-20, 12, 13),
    "speech_odds": (-10, 10, 3),
    "bin_weight": (-2, 2, 5),
    **dict.fromkeys(["band_gain", "near_gain", "gain"], (0, 1, 5)),
}


def starting_model(size: Size, frame: float, hop: float, synthesis: float | None) -> Model:
    nodes, gains = tuple(_Recipe(size, frame, hop).nodes), ("gain", "middle_gain", "upper_gain")
    return Model("start", frame, hop, synthesis, nodes, gains, "speech", BANDWIDTH, MAX_ATTENUATION_DB)


def size_like(model: Model) -> Size:
    """The recipe's size that a stored model is nearer to."""
    is_large = any(node.channels >= max(LARGE.band_states) for node in model.nodes)
    return LARGE if is_large else SMALL


class _Recipe(Builder):
    def __init__(self, size: Size, frame: float, hop: float) -> None:
        inputs = input_shapes(frame, BANDWIDTH)
        super().__init__(inputs, _AXES)
        self.size, self.hop = size, hop
        self.hertz, upper_hertz = np.split(np.arange(round(frame * BANDWIDTH)) / frame, [inputs["power"][1]])
        # Each of these bins has a gain of its own. Above them, harmonics are too weak to repay that.
        self.fine = inputs["phase_jitter"][1]
        self.centres = np.geomspace(60 + 500, 7500 + 500, size.bands) - 500  # spaced as the ear's filters are
        self.to_bins = _triangles(self.hertz, self.centres)
        self.to_fine = self.to_bins[:, : self.fine]

        self._levels()
        self._pitch(padded(round(frame * PITCH_HERTZ)))
        self._harmonics()
        state = self._network()
        self._gains(state)
        self._upper_band(state, _triangles(upper_hertz, np.geomspace(8200, 22_000, UPPER_BANDS)))

    def _levels(self) -> None:
        """Each band's level against its own past, the other bands and the previous frame's noise."""
        bands = self.size.bands
        self.constant("frequency", np.linspace(0, 1, bands))
        self.constant("fast", np.full(bands, self._rate(0.5)))
        self.constant("minus_one", np.full(bands, -1))
        self.add("frame_count", "difference", "frame_count", "minus_one")
        self.add("age", "log2", "frame_count")
        self.tables("youth", {"age frequency": lambda age, _: 1 - np.minimum(age / 3, 2)})

        self.linear("band_power", "power", _means(self.to_bins))
        self._track_level("")
        self.linear("tilt", "level", np.eye(bands) - self._blur(0.5))
        self.add("below_peak", "difference", "smoothed_level", "peak")
        rates = {-12: 0.003, -1: 0.01, 1: 0.3, 3: 0.5}
        self.probability("peak_rate", {"below_peak age": lambda below, _: self._odds(below, rates)})
        self.add("peak", "ema", "smoothed_level", "peak_rate")
        self.add("top_peak", "peak", "peak")
        self.add("loudness", "difference", "level", "top_peak")

        self.add("bin_level", "log2", "power", width=self.fine)
        self.add("gamma", "difference", "bin_level", "bin_noise")
        # Wider than the lowest bands, which would follow the harmonics themselves.
        nearby = np.exp(-((np.subtract.outer(self.hertz[: self.fine], self.centres) / ENVELOPE_HERTZ) ** 2))
        self.linear("envelope", "level", _means(nearby * (nearby > 0.01)))
        self.add("contrast", "difference", "bin_level", "envelope")

    def _track_level(self, part: str) -> None:
        """`part` is the prefix of the nodes' names: the bands above 8 kHz have the same statistics."""
        level, smoothed, floor, above = (
            part + name for name in ("level", "smoothed_level", "floor", "above_floor")
        )
        self.add(level, "log2", f"{part}band_power")
        self.add(f"{part}flux", "difference", level, smoothed)
        self.add(smoothed, "ema", level, "fast")
        self.add(above, "difference", smoothed, floor)
        rates = {-2: 0.5, 0: 0.1, 1: 0.015, 8: 0.008}
        self.probability(f"{floor}_rate", {f"{above} age": lambda above, _: self._odds(above, rates)})
        self.add(floor, "ema", smoothed, f"{floor}_rate")
        self.add(f"{part}snr", "difference", level, f"{part}noise")

    def _pitch(self, bins: int) -> None:
        """How well the lowest bins fit each pitch's harmonics, and the comb that the best pitches predict."""
        hertz, pitches = self.hertz[: self.fine], 1 / np.linspace(75**-1, 420**-1, self.size.pitches)[:, None]
        combs = np.cos(2 * np.pi * hertz / pitches) * (hertz > pitches / 2)
        sieves = (combs[:, :bins] * np.linspace(1, 1 / 3, bins)).T
        sieves -= sieves.mean(axis=0)

        self.tables(
            "salience",
            {"contrast gamma": lambda c, gamma: np.clip(c + 1, -2.5, 3) * np.clip((gamma + 4) / 6, 0.3, 1)},
            width=bins,
        )
        self.linear("pitch_score", "salience", 2 * sieves / abs(sieves).sum(axis=0), trainable=True)
        self.tables(
            "evidence", {"pitch_score smoothed_pitch_score": lambda now, old: now + 0.3 * np.maximum(old, 0)}
        )
        self.constant("pitch_rate", np.full(self.size.pitches, self._rate(0.6)))
        self.add("smoothed_pitch_score", "ema", "pitch_score", "pitch_rate")
        self.add("voicing", "peak", "evidence")
        self.add("score_margin", "difference", "evidence", "voicing")
        self.probability(
            "pitch", {"score_margin voicing": lambda margin, _: np.maximum(12 * margin + 1, -10)}
        )
        self.linear("comb", "pitch", 0.6 * combs * np.exp(-hertz / 2500), trainable=True)
        self.tables("band_voicing", {"voicing frequency": lambda voicing, _: voicing}, width=self.size.bands)

    def _harmonics(self) -> None:
        """For each band, how far its bins follow the comb, and how steady their phases are.

        A machine holds its harmonics exactly, and a voice does not. Bands above the bins hear all of them.
        """
        to_bands = _means(self.to_fine + 0.02 * (self.centres > self.hertz[self.fine])[:, None])
        self.tables("bin_harmonicity", {"comb contrast": lambda comb, c: comb * np.clip(c + 1, -3, 3)})
        self.linear("harmonicity", "bin_harmonicity", to_bands)
        self.tables(
            "bin_steadiness",
            {
                "phase_jitter contrast": lambda jitter, c: (
                    np.maximum(-jitter - 3, 0) / 5 * np.clip(1 + c / 2, 0, 2)
                )
            },
        )
        self.linear("steadiness", "bin_steadiness", 0.6 * to_bands + 0.4 / self.fine, trainable=True)
        self.constant("slow", np.full(self.size.bands, self._rate(0.06)))
        self.add("smoothed_steadiness", "ema", "steadiness", "slow")

    def _network(self) -> str:
        """An RNN over the whole frame tells what kind of sound this is, and those in the bands where."""
        size = self.size
        statistics = "snr flux above_floor below_peak loudness tilt youth band_gain"
        statistics += " band_voicing harmonicity steadiness smoothed_steadiness"
        self.layer("features", "softsign", statistics, size.features, scale=2)

        self.layer("summary", "dense", "features", size.summary, scale=2)
        self.project("frame_input", "summary", (2, size.frame_state))
        self._shapes["frame_state"] = 1, size.frame_state
        self.project("frame_feedback", "frame_state", (2, size.frame_state))
        rates = self._rate(np.geomspace(0.03, 0.7, size.frame_state))
        for name, rule, channel in ("frame_gate", "sigmoid", 0), ("frame_candidate", "softsign", 1):
            bias = np.log2(rates / (1 - rates))[None] * (rule == "sigmoid")
            picks = np.tile(np.eye(2)[channel], 2)[:, None]
            self._append(name, rule, ("frame_input", "frame_feedback"), bias.shape, [picks, bias], True)
        self.add("frame_state", "ema", "frame_candidate", "frame_gate")
        self.project("context", "frame_state", (size.summary, size.bands))

        state = "features"
        for depth, channels in enumerate(size.band_states):
            self.layer(f"message_{depth}", "dense", state, size.summary, scale=2)
            self.linear(f"neighbours_{depth}", f"message_{depth}", self._blur(0.08), trainable=True)
            rates = self._rate(np.geomspace(0.04, 0.85, channels))
            self.recurrent(f"band_state_{depth}", f"{state} neighbours_{depth} context", rates)
            state = f"band_state_{depth}"
        return state

    def _track_noise(self, part: str, state: str, to_bins: np.ndarray) -> None:
        """The noise's level follows the signal's, in bands and bins, at a rate that the network sets."""
        rate, start = f"{part}noise_rate", {f"{part}band_gain": -4.0}
        odds = self._odds(0, {0: 0.08})
        inputs = f"{state} {part}band_gain"
        self.layer(rate, "sigmoid", inputs, bias=odds, scale=0.5, start=start, uniform=bool(part))
        self.add(f"{part}noise", "ema", f"{part}level", rate)
        self.linear(f"{part}bin_rate", rate, to_bins)
        self.add(f"{part}bin_noise", "ema", f"{part}bin_level", f"{part}bin_rate")

    def _gains(self, state: str) -> None:
        self.layer(
            "odds",
            "dense",
            f"{state} features context smoothed_steadiness",
            start={"smoothed_steadiness": -3},
        )
        self.probability("band_gain", {"odds snr": lambda odds, snr: odds + 0.5 * np.clip(snr - 2, -3, 4)})
        self.linear("bin_odds", "odds", self.to_fine)
        self.layer("comb_weight", "dense", state)
        self.linear("bin_weight", "comb_weight", self.to_fine)
        self.probability(
            "gain",
            {
                "gamma bin_odds": lambda gamma, odds: odds + 0.5 * np.clip(gamma - 2, -3, 4),
                "comb bin_weight": lambda comb, weight: comb * (weight + 1),
                "contrast gain": None,
                "phase_jitter gamma": None,
            },
        )
        self.linear("middle_gain", "band_gain", self.to_bins[:, self.fine :])
        self._track_noise("", state, self.to_fine)

        self.layer("speech_evidence", "dense", state)
        self.linear("speech_odds", "speech_evidence", np.full((self.size.bands, WIDTH), 4 / self.size.bands))
        self.layer("speech", "sigmoid", "speech_odds", start={"speech_odds": 1}, scale=0, uniform=True)

    def _upper_band(self, state: str, to_bins: np.ndarray) -> None:
        """Above 8 kHz, with what the top of the wide band holds as a guide. Nothing below reads these nodes.

        Few recordings of speech reach 24 kHz, so all these bands share every weight.
        """
        self.linear("upper_band_power", "upper_power", _means(to_bins))
        self._track_level("upper_")
        top = _means(np.tile(self.centres > 0.55 * WIDEBAND_HERTZ, (UPPER_BANDS, 1)))
        self.layer("upper_message", "dense", state, 4, uniform=True)
        self.linear("upper_context", "upper_message", top)
        self.linear("upper_near_gain", "band_gain", top)
        self.linear("upper_near_snr", "snr", top)
        self.linear("upper_near_level", "level", top)
        self.add("upper_excess", "difference", "upper_level", "upper_near_level")
        statistics = "snr flux above_floor excess near_gain near_snr context".replace(" ", " upper_")
        self.layer("upper_features", "softsign", f"upper_{statistics}", 8, scale=2, uniform=True)
        self.recurrent("upper_state", "upper_features", self._rate(np.geomspace(0.05, 0.85, 8)), uniform=True)

        start = {"upper_near_gain": 6.0}
        inputs = "upper_state upper_features upper_near_gain"
        self.layer("upper_odds", "dense", inputs, bias=-5, scale=0.3, start=start, uniform=True)
        self.probability("upper_band_gain", {"upper_odds upper_snr": lambda odds, snr: odds + 0.5 * snr})
        self.linear("upper_bin_odds", "upper_odds", to_bins)
        self.add("upper_bin_level", "log2", "upper_power")
        self.add("upper_gamma", "difference", "upper_bin_level", "upper_bin_noise")
        self.probability(
            "upper_gain",
            {"upper_gamma upper_bin_odds": lambda gamma, odds: odds + 0.5 * np.clip(gamma - 1, -2, 6)},
        )
        self._track_noise("upper_", "upper_state", to_bins)

    def _rate(self, per_16_ms: ArrayLike) -> np.ndarray:
        """The fraction that a recursive average moves in one hop."""
        return 1 - np.subtract(1, per_16_ms) ** (self.hop / 0.016)

    def _odds(self, x: ArrayLike, rates: dict[int, float]) -> np.ndarray:
        """The log2 odds of the rate at x, on a curve through some points."""
        rate = self._rate(2 ** np.interp(np.asarray(x), list(rates), np.log2(list(rates.values()))))
        return np.log2(rate / (1 - rate))

    def _blur(self, reach: float) -> np.ndarray:
        """Means over neighbouring bands. No weight is zero, because fitting keeps zeros."""
        places = np.arange(self.size.bands) / self.size.bands
        return _means(np.exp(-((np.subtract.outer(places, places) / reach) ** 2)) + 0.01)


def _triangles(hertz: np.ndarray, centres: np.ndarray) -> np.ndarray:
    """(bands, bins): interpolates between the bands' centres."""
    return np.array([np.interp(hertz, centres, band) for band in np.eye(len(centres))])


def _means(members: np.ndarray) -> np.ndarray:
    """The matrix that takes the weighted mean of each row's members."""
    return members.T / members.sum(axis=1)
