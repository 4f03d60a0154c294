"""rocket-fft's low-level calls, alone and in batches, against SciPy in float64."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import fft

from gaintables.runtime.internals.transforms import BATCH, fast_size
from gaintables.runtime.stft import DCT2, DCT3, DFT, Batch, Stft, transform

TRUTHS = {
    DFT: lambda x: fft.rfft(x, norm="ortho"),
    DCT2: lambda x: fft.dct(x, 2, norm="ortho"),
    DCT3: lambda x: fft.dct(x, 3, norm="ortho"),
}


@pytest.mark.parametrize("kind", TRUTHS)
@given(length=st.integers(1, 3000), rows=st.integers(1, 2 * BATCH + 1))
def test_any_number_of_frames_goes_there_and_back(kind, length, rows):
    stft = Stft(16_000, 1, size := fast_size(length), kind, np.ones(2), np.ones(2))
    batch, frames = Batch(stft, rows + 1), np.float32(np.random.default_rng(length).normal(size=(rows, size)))
    batch.frames[:rows, :size] = frames
    transform(stft, batch, rows, True)
    spectra = batch.complex_spectra if kind == DFT else batch.spectra
    np.testing.assert_allclose(spectra[:rows, : stft.bins], TRUTHS[kind](np.float64(frames)), atol=3e-6)
    assert not spectra[rows].any() and not spectra[:, stft.bins :].any()
    batch.frames[:] = 0
    transform(stft, batch, rows, False)
    np.testing.assert_allclose(batch.frames[:rows, :size], frames, atol=3e-6)
