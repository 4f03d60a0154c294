"""What fitting minimises, for one excerpt. Signals are at 16 kHz, and speech has an active level of about 1.

The main terms are audible disturbance, after the ideas of ITU-T P.862, the correlation of band envelopes,
after Taal et al. (2011), and the error of compressed spectra. Two more mind what those overlook: the noise
left in pauses, and the speech lost where it stands clear of the noise.
"""

import jax.numpy as jnp
import numpy as np
from jax import Array

from gaintables.fitting.mixtures import LABEL_HOP as _HOP
from gaintables.fitting.mixtures import RATE

ENVELOPE_WEIGHT = 9.8  # per unit of correlation
SPECTRUM_WEIGHT = 30.0
CLEAN_WEIGHT = 12.0  # on the main terms where the input is clean: any harm is then all that one hears
PAUSE_WEIGHT = 0.03  # per dB, down to the usual limit of attenuation
DEEP_PAUSE_WEIGHT = 0.004  # per dB below it, so that a higher limit has an effect
UPPER_PAUSE_EMPHASIS = 2.0
BURST_WEIGHT = 0.14  # per dB of the pauses' whole energy, which clicks and knocks dominate
LOST_SPEECH_WEIGHT = 2.5  # per squared share of the amplitude
WAVEFORM_WEIGHT = 0.01  # per dB
MASK_WEIGHT = 0.3
VAD_WEIGHT = 0.1

_COMPRESSION = 0.3  # the exponent on magnitudes
_PHASE_SHARE = 0.3  # of the compressed error that is complex
_KEPT_SHARE = 0.93  # of clear speech's amplitude, below which it counts as lost
_PAUSE_FLOOR, _DEEP_PAUSE_FLOOR, _BURST_FLOOR = 10 ** (np.array([-45, -80, -25]) / 10)

_WINDOW = np.hanning(2 * _HOP + 1)[:-1].astype(np.float32)
_HERTZ = np.fft.rfftfreq(2 * _HOP, 1 / RATE)


def _members(edges: np.ndarray) -> np.ndarray:
    """(bins, bands): 1 where the bin is in the band."""
    return (np.digitize(_HERTZ, edges)[:, None] == np.arange(1, len(edges))).astype(np.float32)


# Critical bands, 0.3 to 0.6 Bark wide, as powers relative to 0 dB SPL at a usual listening level.
_LISTENING_GAIN = 1.5e7
_HIGH_PASS_HERTZ, _REFERENCE_BARKS = 100, 0.32
_EDGES = (np.unique(np.round(650 * np.sinh(np.linspace(0.1, 3.205, 50)) / _HERTZ[1])) - 0.5) * _HERTZ[1]
_BARKS = np.diff(7 * np.arcsinh(_EDGES / 650)).astype(np.float32)
_KILOHERTZ = (_EDGES[1:] + _EDGES[:-1]) / 2000
_THRESHOLD = np.float32(10 ** ((3.64 * _KILOHERTZ**-0.8 - 6) / 10))  # of hearing, in the form of Terhardt's
_HIGH_PASS = 1 / (1 + (_HIGH_PASS_HERTZ / np.maximum(_HERTZ, 1)) ** 4)
_CRITICAL = np.float32(_members(_EDGES) * _HIGH_PASS[:, None] * _REFERENCE_BARKS / _BARKS * _LISTENING_GAIN)
_THIRD_OCTAVES = np.float32(_members(150 * 2 ** ((np.arange(16) - 0.5) / 3)) * _LISTENING_GAIN)

# P.862's constants.
_ZWICKER_SCALE, _ZWICKER_EXPONENT = 0.187, 0.23
_MASKED_SHARE = 0.25  # of the quieter loudness
_ADAPTATION_FLOOR, _ADAPTATION_RANGE = 5e3, (3e-4, 5)
_ASYMMETRY_FLOOR, _ASYMMETRY_EXPONENT, _MAX_ASYMMETRY = 50, 1.2, 12
_SYMMETRIC_WEIGHT, _ASYMMETRIC_WEIGHT = 0.1, 0.0309
_MAX_FRAME_DISTURBANCE = 50
_QUIET_POWER, _LOUD_POWER, _QUIETNESS_EXPONENT = 1e5, 1e7, 0.04
_SYLLABLE_FRAMES = 20
# Ours. P.862's asymmetry steps from 0 to 3 at a ratio of 3, but a ramp has a slope to follow.
_RAMP_START, _RAMP_SLOPE = 2.25, 3
_BASE_DISTURBANCE = 2  # keeps the slope finite in an excerpt that is nearly right, as in a longer file
# STOI's.
_SEGMENT_FRAMES, _MAX_EXCESS = 24, 6.6
# Ours.
_ACTIVE_POWER = 0.1 * _LISTENING_GAIN  # of a frame with speech
_EMPTY_ENERGY = 100  # gives a band that the speech lacks no envelope to keep


def wideband_terms(clean: Array, noisy: Array, output: Array, pause: Array, clear: Array) -> dict[str, Array]:
    """The weighted terms. `pause` and `clear` weigh each 256 samples, as `mixtures.Labels` describes."""
    reference, estimate = _stft(clean), _stft(output)
    wanted, got = power(reference), power(estimate)
    emphasis = jnp.where(jnp.mean((noisy - clean) ** 2) < 1e-4, CLEAN_WEIGHT, 1)
    clean, noisy, output = (signal.reshape(-1, _HOP) for signal in (clean, noisy, output))
    return {
        "disturbance": emphasis * _disturbance(wanted @ _CRITICAL, got @ _CRITICAL),
        "envelope": emphasis * ENVELOPE_WEIGHT * _mismatch(wanted @ _THIRD_OCTAVES, got @ _THIRD_OCTAVES),
        "spectrum": SPECTRUM_WEIGHT * _compressed_error(reference, estimate),
        "waveform": WAVEFORM_WEIGHT
        * _decibels(1e-3 + jnp.mean((output - clean) ** 2) / (jnp.mean(clean**2) + 0.05)),
        "pauses": _noise_in_pauses(jnp.mean(noisy**2, axis=1), jnp.mean(output**2, axis=1), pause),
        "lost": _lost_speech(jnp.sum(clean * output, axis=1), jnp.sum(clean**2, axis=1), clear),
    }


def upper_band_terms(clean: Array, noisy: Array, gain: Array) -> dict[str, Array]:
    """For (frames, bins) spectra above 8 kHz, where neither PESQ's nor STOI's ideas apply."""
    wanted, before = power(clean), power(noisy)
    # The error counts in proportion to what the band holds, however weak that is beside the wide band.
    scale = (jnp.mean(before) + 1e-6) ** (-_COMPRESSION / 2)
    error = jnp.mean((((wanted + 1e-12) ** (_COMPRESSION / 2) - _compressed(before, gain)) * scale) ** 2)
    speech, heard, left = (
        x.reshape(len(gain), -1, 16).mean(axis=2) for x in (wanted, before, before * gain**2)
    )
    # Each half kilohertz with no speech in it is a pause, and a faint whine counts nearly as a loud one.
    loudness = (heard > 1e-8) * heard ** (_COMPRESSION / 2)
    pauses = jnp.sum(loudness * (speech < 1e-3 * heard) * _residue(left / (heard + 1e-20)))
    clear = wanted * (wanted > 10 * power(noisy - clean))
    return {
        "spectrum": SPECTRUM_WEIGHT * error,
        "pauses": UPPER_PAUSE_EMPHASIS * pauses / (jnp.sum(loudness) + 1e-6),
        "lost": LOST_SPEECH_WEIGHT * jnp.sum(clear * (1 - gain) ** 2) / (jnp.sum(wanted) + 1e-3),
    }


def mask_term(clean: Array, noisy: Array, gain: Array) -> Array:
    """The gain against the ideal ratio mask. Unlike the others, it has a slope at a wrong gain of 1."""
    return MASK_WEIGHT * _cross_entropy(
        gain, jnp.sqrt(power(clean) / (power(clean) + power(noisy - clean) + 1e-12))
    )


def vad_term(probability: Array, is_speech: Array) -> Array:
    return VAD_WEIGHT * _cross_entropy(probability, is_speech)


def _cross_entropy(estimate: Array, truth: Array) -> Array:
    return -jnp.mean(truth * jnp.log(estimate + 1e-6) + (1 - truth) * jnp.log(1 + 1e-5 - estimate))


def power(spectra: Array) -> Array:
    return spectra.real**2 + spectra.imag**2


def _compressed(before: Array, gain: Array) -> Array:
    return (before * gain**2 + 1e-12) ** (_COMPRESSION / 2)


def _decibels(ratio: Array | float) -> Array:
    return 10 * jnp.log10(ratio)


def _stft(signal: Array) -> Array:
    """White noise of power 1 has power 1 in each bin."""
    hops = signal.reshape(-1, _HOP)
    return jnp.fft.rfft(jnp.concatenate([hops[:-1], hops[1:]], axis=1) * (_WINDOW / np.linalg.norm(_WINDOW)))


def _compressed_error(reference: Array, estimate: Array) -> Array:
    powers = power(reference) + 1e-8, power(estimate) + 1e-8
    wanted, got = (jnp.exp(_COMPRESSION / 2 * jnp.log(x)) for x in powers)
    cosine = (reference.real * estimate.real + reference.imag * estimate.imag + 1e-8) / (
        jnp.sqrt(powers[0]) * jnp.sqrt(powers[1])
    )
    return jnp.mean((wanted - got) ** 2 + 2 * _PHASE_SHARE * wanted * got * (1 - cosine))


def _decibels_above(floor: float, ratio: Array) -> Array:
    return _decibels(1 + ratio / floor)


def _residue(ratio: Array) -> Array:
    """The cost of leaving this share of a pause's power."""
    deep = DEEP_PAUSE_WEIGHT * _decibels_above(_DEEP_PAUSE_FLOOR, ratio)
    return PAUSE_WEIGHT * _decibels_above(_PAUSE_FLOOR, ratio) + deep


def _noise_in_pauses(before: Array, after: Array, pause: Array) -> Array:
    bursts = BURST_WEIGHT * _decibels_above(_BURST_FLOOR, (pause @ after) / (pause @ before + 1e-10))
    return jnp.mean(pause * (_residue(after / (before + 1e-10)) + bursts))


def _lost_speech(kept: Array, energy: Array, clear: Array) -> Array:
    """Quadratic in a small loss, and in decibels in a large one, so that erased speech still has a slope."""
    share = jnp.clip(kept / (energy + 1e-6) / _KEPT_SHARE, 1e-4, 1)
    return LOST_SPEECH_WEIGHT * jnp.mean(clear * (share - 1) * jnp.log(share))


def _loudness(power: Array) -> Array:
    """Zwicker's law, but for a constant that differences do not see."""
    raised = jnp.exp(_ZWICKER_EXPONENT * jnp.log(_THRESHOLD + jnp.maximum(power, _THRESHOLD)))
    return _ZWICKER_SCALE * (raised - (2 * _THRESHOLD) ** _ZWICKER_EXPONENT)


def _disturbance(wanted: Array, got: Array) -> Array:
    """The difference in loudness that is not masked, with added sound weighed more than lost sound."""
    speech, heard = (x.sum(axis=1, keepdims=True) for x in (wanted, got))
    # A listener adapts to a frame's overall gain.
    got *= jnp.clip((speech + _ADAPTATION_FLOOR) / (heard + _ADAPTATION_FLOOR), *_ADAPTATION_RANGE)
    loud_wanted, loud = _loudness(wanted), _loudness(got)
    masked = _MASKED_SHARE * jnp.minimum(loud, loud_wanted)
    excess = jnp.maximum(jnp.abs(loud - loud_wanted) - masked, 0) * _BARKS
    ratio = jnp.exp(_ASYMMETRY_EXPONENT * jnp.log((got + _ASYMMETRY_FLOOR) / (wanted + _ASYMMETRY_FLOOR)))
    asymmetry = jnp.clip(jnp.minimum(_RAMP_SLOPE * (ratio - _RAMP_START), ratio), 0, _MAX_ASYMMETRY)

    quietness = ((speech[:, 0] + _QUIET_POWER) / _LOUD_POWER) ** -_QUIETNESS_EXPONENT
    symmetric = jnp.sqrt(_BARKS.sum() * (jnp.sum(excess**2, axis=1) + 1e-6))
    asymmetric = jnp.sum(excess * asymmetry, axis=1) + 1e-3
    return _SYMMETRIC_WEIGHT * _over_time(symmetric * quietness) + _ASYMMETRIC_WEIGHT * _over_time(
        asymmetric * quietness
    )


def _segments(frames: Array, length: int) -> Array:
    """Runs of `length` frames that overlap by half."""
    halves = frames[: len(frames) // (length // 2) * (length // 2)].reshape(
        -1, length // 2, *frames.shape[1:]
    )
    return jnp.concatenate([halves[:-1], halves[1:]], axis=1)


def _over_time(frames: Array) -> Array:
    """The worst frames, up to a limit, decide a syllable (L6), and syllables add in power."""
    limited = frames * (1 + (frames / _MAX_FRAME_DISTURBANCE) ** 3) ** (-1 / 3)
    syllables = jnp.mean(_segments(limited, _SYLLABLE_FRAMES) ** 6, axis=1) + 1e-6
    return jnp.sqrt(jnp.mean(syllables ** (1 / 3)) + _BASE_DISTURBANCE**2) - _BASE_DISTURBANCE


def _mismatch(wanted: Array, got: Array) -> Array:
    """One minus the correlation of band envelopes over 384 ms, in the mean over frames with speech."""
    active = _segments(wanted.sum(axis=1, keepdims=True) > _ACTIVE_POWER, _SEGMENT_FRAMES)
    x, y = (_segments(jnp.sqrt(bands + 1), _SEGMENT_FRAMES) * active for bands in (wanted, got))
    count = active.sum(axis=1, keepdims=True)

    def dot(a: Array, b: Array) -> Array:
        return jnp.sum(a * b, axis=1, keepdims=True)

    # A wholly masked frame cannot get worse.
    clipped = jnp.minimum(y * jnp.sqrt((dot(x, x) + 1) / (dot(y, y) + 1)), _MAX_EXCESS * x)
    a, b = ((z - z.sum(axis=1, keepdims=True) / (count + 1e-6)) * active for z in (x, clipped))
    correlation = (dot(a, b) + _EMPTY_ENERGY) / jnp.sqrt(
        (dot(a, a) + _EMPTY_ENERGY) * (dot(b, b) + _EMPTY_ENERGY)
    )
    return jnp.mean((1 - correlation) * count) / _SEGMENT_FRAMES
