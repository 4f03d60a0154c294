import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

import gaintables as gt
from tests import references

torch = pytest.importorskip("torch")
from gaintables.torch import GainTable  # noqa: E402


def gain_and_gradients(module, xi, gamma, dtype=torch.float32):
    snrs = [torch.tensor(snr, dtype=dtype, requires_grad=True) for snr in (xi, gamma)]
    gain = module(*snrs)
    return gain.detach(), *torch.autograd.grad(gain.sum(), snrs)


@pytest.mark.parametrize("name", ["em-lsa", "l-lsa", "cg-mmse"])
@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
def test_it_equals_the_kernel_on_ridges_too(name, dtype):
    xi, gamma = np.float32(references.spread(50_000, references.RIDGES.get(name)))
    gain = GainTable(name)(torch.tensor(xi, dtype=dtype), torch.tensor(gamma, dtype=dtype))
    assert gain.dtype == dtype
    np.testing.assert_allclose(gain, gt.load(name)(xi, gamma), rtol=5e-7)


@pytest.mark.parametrize("name", ["em-lsa", "l-lsa"])
def test_gradients_are_those_of_the_exact_gain(name):
    """As slopes in dB per dB. A cell's chord stands for the tangent, so they err by part of their change."""
    snrs, step = np.array(references.spread(20_000, references.RIDGES.get(name))), 1e-6
    gain, *gradients = gain_and_gradients(GainTable(name), *snrs, torch.float64)
    inside = snrs[1] < 2.0**17
    for gradient, snr, along in zip(gradients, snrs, np.eye(2)[..., None], strict=True):
        above, below = (gt.exact(name, *snrs * np.exp(side * along)) for side in (step, -step))
        slope = np.log(above / below) / (2 * step)
        errors = np.abs((gradient / gain).numpy() * snr - slope) / np.maximum(np.abs(slope), 1)
        assert errors[snrs[0] >= snrs[1] / 100].max() < 0.07
        assert errors[inside].max() < 0.35
        assert np.median(errors[inside]) < 0.02


@given(bits=arrays(np.uint32, (2, 19), elements=st.integers(0, 2**32 - 1), fill=st.nothing()))
def test_any_number_has_the_kernels_gain_and_finite_gradients(bits):
    edges = [0, -0.0, np.inf, -np.inf, 2**-14, 2**14, 2**17, 1]
    snrs = np.hstack([bits.view(np.float32), np.float32(np.reshape(np.meshgrid(edges, edges), (2, -1)))])
    gain, *gradients = map(torch.Tensor.numpy, gain_and_gradients(GainTable("l-lsa"), *snrs))
    is_number = ~np.isnan(snrs).any(axis=0)
    assert np.isnan(gain[~is_number]).all()
    snrs, gradients = snrs[:, is_number], np.array(gradients)[:, is_number]
    np.testing.assert_allclose(gain[is_number], gt.lookup(gt.load("l-lsa").cells, *snrs), rtol=5e-7)
    assert np.isfinite(gradients).all()
    assert not gradients[(snrs < 2**-14) | (snrs > 2**17)].any()


def test_float64_just_below_a_node_stays_in_its_patch():
    table = gt.load("l-lsa")
    rows, columns = np.concatenate([patch.indices for patch in table.patches]).T
    for ends in 0, 1:
        snrs = np.nextafter([table.xi_axis.nodes[rows + ends], table.gamma_axis.nodes[columns + ends]], 0)
        np.testing.assert_allclose(GainTable(table)(*torch.tensor(snrs)), table(*snrs), rtol=1e-4)


def test_it_broadcasts_and_keeps_its_precision_in_a_half_precision_network():
    module = GainTable("l-lsa").half()
    xi, gamma = torch.rand(2, 1, 5).half().permute(2, 0, 1), torch.rand(7).bfloat16()
    np.testing.assert_allclose(module(xi, gamma), gt.load("l-lsa")(xi.float(), gamma.float()), rtol=5e-7)
    assert module(torch.tensor(1), torch.tensor(2.0)).item() == pytest.approx(gt.exact("l-lsa", 1, 2))
    edge = torch.tensor(np.inf).half()
    assert module(edge, edge).item() == pytest.approx(gt.load("l-lsa")(np.inf, np.inf))
    assert module(torch.ones(0, 3), torch.ones(3)).shape == (0, 3)
    assert not module.state_dict()
    assert module.to("meta")(xi.to("meta"), gamma.to("meta")).shape == (5, 2, 7)


def test_it_compiles_as_one_graph():
    module, snrs = GainTable("l-lsa"), references.spread(1000, ridge=2.0)
    compiled = torch.compile(module, fullgraph=True, backend="aot_eager")
    torch.testing.assert_close(gain_and_gradients(compiled, *snrs), gain_and_gradients(module, *snrs))


def test_what_has_no_gradient_is_refused():
    with pytest.raises(gt.GaintablesError, match=r"bg2 is a binary gain.*gradient is 0.*cg-mmse"):
        GainTable("bg2")
    with pytest.raises(gt.GaintablesError, match="fitted model"):
        GainTable("default")


def test_without_torch_the_error_names_the_extra():
    code = "import sys; sys.modules['torch'] = None; import gaintables.torch"
    result = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert "'torch' extra" in result.stderr
