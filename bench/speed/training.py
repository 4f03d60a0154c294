"""A gain inside a PyTorch training step, on the CPU: the forward and the backward pass."""

import math
from collections.abc import Iterator

import numpy as np

import gaintables as gt
from bench.speed.lookups import heard_snrs, race
from bench.speed.timing import Row

BINS = 2**18  # about eight clips of 2 s


def rows(audio) -> Iterator[Row]:
    import torch

    from gaintables.torch import GainTable

    def em_stsa(xi, gamma):
        """PyTorch has the Bessel functions of this gain, but not the special functions of the LSA gains."""
        v = gamma * xi / (1 + xi)
        bessels = (1 + v) * torch.special.i0e(v / 2) + v * torch.special.i1e(v / 2)
        return math.sqrt(math.pi) / 2 * v.sqrt() / gamma * bessels

    def training_step(gain):
        def step(*snrs):
            gain(*(torch.from_numpy(snr).requires_grad_() for snr in snrs)).sum().backward()

        return step

    torch.set_num_threads(1)
    snrs = heard_snrs(audio, "em-lsa").clip(1e-4, 1e4)
    few = snrs[:, ::9999]
    np.testing.assert_allclose(em_stsa(*torch.tensor(few)), gt.exact("em-stsa", *few), rtol=1e-5)
    for mode, prepare in ("eager", lambda gain: gain), ("`torch.compile`", torch.compile):
        steps = [training_step(prepare(gain)) for gain in (GainTable("em-stsa"), GainTable("l-lsa"), em_stsa)]
        table, patched, closed_form = race(steps, snrs, BINS, calls=3)
        yield Row(f"`em-stsa`, {mode}", table, "ns", "The closed form", closed_form)
        yield Row(f"`l-lsa`, with patches, {mode}", patched, "ns")
