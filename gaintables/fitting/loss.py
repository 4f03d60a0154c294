"""What fitting minimises, with its derivative by the output. Signals are at 16 kHz.

The main terms are audible disturbance, after the ideas of ITU-T P.862, and the correlation of band envelopes,
after Taal et al. (2011). Three more mind what those overlook: the waveform's error keeps the level true,
the noise left in pauses keeps tracking quick, and the speech lost at the start keeps the first word.
"""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import fft

from gaintables.runtime.internals.lanes import Floats

RATE = 16_000
ENVELOPE_WEIGHT = 5.0  # per unit of correlation
WAVEFORM_WEIGHT = 0.007  # per dB
PAUSE_WEIGHT = 0.08  # per dB
CLEAN_WEIGHT = 5.0  # on the main terms where the input is clean: any harm is then all that one hears
ONSET_WEIGHT = 3.0  # per squared share of the amplitude

_HOP = 256
_ONSET = 2400  # samples, twice over
_DECIBELS = 10 / np.log(10)  # per unit of natural logarithm
_WINDOW = np.hanning(2 * _HOP + 1)[:-1].astype(np.float32)
_HERTZ = fft.rfftfreq(2 * _HOP, 1 / RATE)


def _members(edges: np.ndarray) -> Floats:
    """(bins, bands): 1 where the bin is in the band."""
    return (np.digitize(_HERTZ, edges)[:, None] == np.arange(1, len(edges))).astype(np.float32)


# Critical bands, 0.3 to 0.6 Bark wide.
_EDGES = (np.unique(np.round(650 * np.sinh(np.linspace(0.1, 3.205, 50)) / _HERTZ[1])) - 0.5) * _HERTZ[1]
_BARKS = np.diff(7 * np.arcsinh(_EDGES / 650)).astype(np.float32)
_KILOHERTZ = (_EDGES[1:] + _EDGES[:-1]) / 2000
_THRESHOLD = np.float32(10 ** ((3.64 * _KILOHERTZ**-0.8 - 6) / 10))  # of hearing, in the form of Terhardt's
_HIGH_PASS = 1 / (1 + (100 / np.maximum(_HERTZ, 1)) ** 4)
_CRITICAL = np.float32(_members(_EDGES) * _HIGH_PASS[:, None] * 0.32 / _BARKS)
_SPEECH_POWER = 1.5e9  # the listening level, relative to 0 dB SPL
_SPEECH_BAND = (_HERTZ > 350) & (_HERTZ < 3250)
_THIRD_OCTAVES = _members(150 * 2 ** ((np.arange(16) - 0.5) / 3))


def loss(clean: Floats, noisy: Floats, output: Floats) -> tuple[float, Floats]:
    """The loss, and its derivative by each sample of `output`. The length is a multiple of 256.

    The speech has an active level of about 1.
    """
    perceived, by_output = _perceived(clean, output)
    weight = CLEAN_WEIGHT if np.mean(np.square(noisy - clean)) < 1e-4 else 1
    terms = (
        (weight * perceived, weight * by_output),
        _waveform_error(clean, output),
        _noise_in_pauses(clean, noisy, output),
        _lost_onset(clean, output),
    )
    return sum(value for value, _ in terms), np.sum([by for _, by in terms], axis=0, dtype=np.float32)


def _waveform_error(clean: Floats, output: Floats) -> tuple[float, Floats]:
    error, energy = output - clean, float(clean @ clean)
    error_energy, weight = float(error @ error) + 1e-3 * energy, WAVEFORM_WEIGHT * _DECIBELS
    return weight * np.log(error_energy / energy), error * np.float32(2 * weight / error_energy)


def _noise_in_pauses(clean: Floats, noisy: Floats, output: Floats) -> tuple[float, Floats]:
    """The gain in dB of each hop that is half a second from any speech, and holds noise enough to hear."""
    speech, before, after = (np.square(x).reshape(-1, _HOP).mean(axis=1) for x in (clean, noisy, output))
    talking = np.convolve(np.append(1, speech[1:]) > 1e-6, np.ones(32))[: len(speech)] > 0
    weight = (~talking & (before > 1e-5)) * (PAUSE_WEIGHT * _DECIBELS / len(speech))
    before, after = before + 1e-10, after + 1e-10
    return weight @ np.log(after / before), output * np.float32(2 * weight / after / _HOP).repeat(_HOP)


def _lost_onset(clean: Floats, output: Floats) -> tuple[float, Floats]:
    """How far the share of the speech that is kept falls below 0.9, in each of the first two 150 ms."""
    value, by_output = 0.0, np.zeros_like(output)
    for part in slice(0, _ONSET), slice(_ONSET, 2 * _ONSET):
        energy = float(clean[part] @ clean[part])
        if energy > 0.1 * _ONSET:
            lost = max(0, 0.9 - float(clean[part] @ output[part]) / energy)
            value += ONSET_WEIGHT * lost**2
            by_output[part] = -2 * ONSET_WEIGHT * lost / energy * clean[part]
    return value, by_output


def _perceived(clean: Floats, output: Floats) -> tuple[float, Floats]:
    reference, spectra = (
        fft.rfft(sliding_window_view(x, 2 * _HOP)[::_HOP] * _WINDOW) for x in (clean, output)
    )
    wanted, got = (x.real**2 + x.imag**2 for x in (reference, spectra))
    level = np.float32(_SPEECH_POWER / wanted.mean(axis=0)[_SPEECH_BAND].sum())
    disturbance, by_critical = _disturbance(wanted @ _CRITICAL * level, got @ _CRITICAL * level)
    mismatch, by_third = _envelope_mismatch(wanted @ _THIRD_OCTAVES * level, got @ _THIRD_OCTAVES * level)
    by_power = (by_critical * level) @ _CRITICAL.T + (by_third * (ENVELOPE_WEIGHT * level)) @ _THIRD_OCTAVES.T
    by_frame = fft.irfft(spectra * by_power, norm="forward") * _WINDOW
    by_output = np.zeros_like(output)
    by_output[:-_HOP] += by_frame[:, :_HOP].ravel()
    by_output[_HOP:] += by_frame[:, _HOP:].ravel()
    return disturbance + ENVELOPE_WEIGHT * mismatch, by_output


def _loudness(power: Floats) -> tuple[np.ndarray, np.ndarray]:
    """Zwicker's law, and its slope."""
    excitation = _THRESHOLD + np.maximum(power, _THRESHOLD)
    raised = 0.187 * excitation**0.23
    return raised - 0.187 * (2 * _THRESHOLD) ** 0.23, 0.23 * raised / excitation * (power > _THRESHOLD)


def _disturbance(wanted: Floats, got: Floats) -> tuple[float, Floats]:
    """The difference in loudness that is not masked, with added sound weighed more than lost sound."""
    # A listener adapts to a frame's overall gain.
    heard = got.sum(axis=1, keepdims=True) + 5e3
    speech = wanted.sum(axis=1, keepdims=True)
    free = (speech + 5e3) / heard
    adaptation = np.clip(free, 3e-4, 5)
    adapted = got * adaptation

    (loud_wanted, _), (loud, slope) = _loudness(wanted), _loudness(adapted)
    added = loud > loud_wanted
    excess = np.maximum(np.abs(loud - loud_wanted) - 0.25 * np.minimum(loud, loud_wanted), 0) * _BARKS
    excess_slope = np.where(added, np.float32(1), np.float32(-1.25)) * (excess > 0) * slope * _BARKS
    ratio = ((adapted + 50) / (wanted + 50)) ** 1.2
    # P.862 steps from 0 to 3 here; a ramp has a slope to follow.
    onset = np.clip(3 * (ratio - 2.25), 0, None)
    asymmetry = np.minimum(np.minimum(onset, ratio), 12)
    asymmetry_slope = (
        np.where(onset < ratio, np.float32(3) * (onset > 0), ratio < 12) * 1.2 * ratio / (adapted + 50)
    )

    emphasis = ((speech + 1e5) / 1e7) ** -0.04
    norm = np.sqrt((excess**2).sum(axis=1, keepdims=True) + 1e-6)
    scale = np.sqrt(_BARKS.sum())
    plain, by_plain = _over_time(scale * norm * emphasis)
    intrusive, by_intrusive = _over_time((excess * asymmetry).sum(axis=1, keepdims=True) * emphasis + 1e-3)

    by_adapted = emphasis * (
        0.1 * by_plain * scale * excess / norm * excess_slope
        + 0.0309 * by_intrusive * (asymmetry * excess_slope + excess * asymmetry_slope)
    )
    through_adaptation = (by_adapted * adapted).sum(axis=1, keepdims=True) / heard * (free == adaptation)
    return 0.1 * plain + 0.0309 * intrusive, (by_adapted * adaptation - through_adaptation).astype(np.float32)


def _over_time(frames: Floats) -> tuple[float, Floats]:
    """The worst frames, up to a limit, decide a syllable (L6 over 320 ms), and syllables add in power."""
    limit = (1 + (np.float64(frames[:, 0]) / 50) ** 3) ** (-1 / 3)
    limited = frames[:, 0] * limit
    syllable = np.full(20, 1 / 20)
    sixth = np.convolve(limited**6, syllable, "valid")
    value = np.sqrt(np.mean(sixth ** (1 / 3)))
    by_limited = np.convolve(sixth ** (-2 / 3), syllable) * limited**5 / (len(sixth) * value)
    return float(value), (by_limited * limit**4).astype(np.float32)[:, None]


def _envelope_mismatch(wanted: Floats, got: Floats) -> tuple[float, Floats]:
    """One minus the mean correlation of band envelopes over 384 ms of speech."""
    energy = wanted.sum(axis=1)
    active = np.flatnonzero(energy > 1e-4 * energy.max())
    frames = sliding_window_view(active, min(24, len(active)))[::6]
    x, y = np.sqrt(wanted[frames] + 1), np.sqrt(got[frames] + 1)

    def dot(a: Floats, b: Floats) -> Floats:
        return np.einsum("stb,stb->sb", a, b)[:, None] + 1e-6

    gain = np.sqrt(dot(x, x) / dot(y, y))
    clipped = np.minimum(y * gain, 6.6 * x)  # a wholly masked frame cannot get worse
    a, b = (envelope - envelope.mean(axis=1, keepdims=True) for envelope in (x, clipped))
    # A band that the speech lacks has no envelope to keep.
    norms = np.sqrt((dot(a, a) + 100) * (dot(b, b) + 100))
    correlation = dot(a, b) / norms
    by_scaled = (correlation * b / (dot(b, b) + 100) - a / norms) * (y * gain == clipped) / correlation.size
    by_y = gain * (by_scaled - y * dot(by_scaled, y) / dot(y, y))
    by_got = np.zeros_like(got)
    np.add.at(by_got, frames, by_y / (2 * y))
    return 1 - float(correlation.mean()), by_got
