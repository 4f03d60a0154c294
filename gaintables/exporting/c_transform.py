"""The windows and the transform of an STFT as C."""

import math

import numpy as np

from gaintables.exporting.c_source import Part, aligned_array, defines, template
from gaintables.runtime.stft import DCT2, DFT, Stft


def c_transform(stft: Stft) -> Part:
    size, half = stft.size, stft.size // 2
    arrays = {"analysis_window": stft.analysis_window, "synthesis_window": stft.synthesis_window}
    if stft.transform == DFT:
        ending, scratch = [template("dft")], 2 * size
    else:
        arrays["dct_cos"], arrays["dct_sin"] = np.sqrt(2) * _phasors(np.arange(half + 1) / (4 * size))
        ending, scratch = (
            [defines({"DCT_TYPE": 2 if stft.transform == DCT2 else 3}), template("dct")],
            4 * size + 2,
        )
    passes, fft_arrays = _passes(half)
    fft = template("fft", fft_passes="\n\n".join([*_declared(fft_arrays), passes]))
    return Part(
        "\n\n".join([*_declared(arrays), fft, *ending]),
        data_bytes=4 * sum(values.size for values in (arrays | fft_arrays).values()),
        scratch_floats=scratch,
        operations=5 * size * math.log2(size) + 8 * size,
    )


def _passes(half: int) -> tuple[str, dict[str, np.ndarray]]:
    """The complex FFT of `half` points, whose prime factors are 2, 3 and 5, and the arrays that it reads."""
    arrays = dict(zip(("fft_cos", "fft_sin"), _phasors(np.arange((half + 1) // 2) / (2 * half)), strict=True))
    calls: list[str] = []
    stride = 1
    for radix in 4, 2, 3, 5:
        while (length := half // stride) % radix == 0:
            name = f"twiddles_of_{length}"
            turns = np.outer(np.arange(1, radix), np.arange(length // radix)) / length
            arrays[name] = _phasors(turns).swapaxes(0, 1)
            calls.append(
                f"    gt_fft_pass({'b, a' if len(calls) % 2 else 'a, b'}, {radix}, {stride}, gt_{name});"
            )
            stride *= radix
    assert stride == half
    lines = [
        defines({"FFT_PASSES": len(calls)}),
        "",
        "/* From `a`. The result is in `b` after an odd number of passes, and otherwise in `a`. */",
        "static inline void gt_complex_fft(float *a, float *b)",
        "{",
        *(calls or ["    (void)a, (void)b;"]),
        "}",
    ]
    return "\n".join(lines), arrays


def _phasors(turns: np.ndarray) -> np.ndarray:
    return np.array([np.cos(2 * np.pi * turns), np.sin(2 * np.pi * turns)])


def _declared(arrays: dict[str, np.ndarray]) -> list[str]:
    return [aligned_array(f"gt_{name}", values) for name, values in arrays.items()]
