"""The FFT and the DCTs against SciPy's, in float64."""

import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from scipy import fft

from gaintables.runtime import stft
from gaintables.runtime.fft import fast_size
from gaintables.runtime.internals.compiling import compiled
from gaintables.runtime.stft import DCT2, DCT3, DFT, Stft

TRUTHS = {
    DFT: lambda x: fft.rfft(x, norm="ortho"),
    DCT2: lambda x: fft.dct(x, 2, norm="ortho"),
    DCT3: lambda x: fft.dct(x, 3, norm="ortho"),
}
GUARD = 64


@compiled
def there_and_back(transform, frame, spectrum, scratch, result):
    stft.forward(transform, frame, spectrum, scratch)
    stft.inverse(transform, spectrum, result, scratch)


@pytest.mark.parametrize("kind", TRUTHS)
@given(length=st.integers(1, 600) | st.integers(600, 20_000))
@example(length=2)
@example(length=512)
@example(length=384_000)
def test_every_size_is_right_whatever_its_buffers_held_and_stays_within_them(kind, length):
    size = fast_size(length)
    transform = Stft(16_000, 1, size, kind, np.ones(2), np.ones(2))
    sizes = transform.frame_size, transform.spectrum_size, transform.scratch_size, transform.frame_size
    guarded = [np.full(each + 2 * GUARD, 777, np.float32) for each in sizes]
    frame, spectrum, scratch, result = (each[GUARD:-GUARD] for each in guarded)
    frame[:size] = np.random.default_rng(length).normal(size=size)
    there_and_back(transform, frame, spectrum, scratch, result)

    real, imag = transform.parts_of(spectrum)
    found = real + 1j * imag if kind == DFT else real
    np.testing.assert_allclose(found[: transform.bins], TRUTHS[kind](np.float64(frame[:size])), atol=3e-6)
    np.testing.assert_allclose(result[:size], frame[:size], atol=3e-6)
    assert kind != DFT or not found[transform.bins :].any()
    assert all((each[:GUARD] == 777).all() and (each[-GUARD:] == 777).all() for each in guarded)


@given(length=st.integers(1, 400_000))
def test_fast_sizes_are_scipys(length):
    assert fast_size(length) == 2 * fft.next_fast_len(-(-length // 2), real=True)
