"""A model's graph in JAX, so that it can be differentiated. The tests hold it equal to the runtime.

Values are (channels, batch, width), in which both kinds of matrix product need no transposition.
"""

from collections.abc import Mapping, Sequence

import jax
import jax.numpy as jnp
from jax import Array, lax

from gaintables.model import Model
from gaintables.model.graph import DENSE_RULES, Node, averages_of, stateful
from gaintables.runtime.estimator import TINY_POWER
from gaintables.runtime.fitted import JITTER_FLOOR, POWER_FLOOR

Weights = Mapping[str, Sequence[Array]]
Values = dict[str, Array]


def logistic(log2_odds: Array) -> Array:
    return lax.logistic(jnp.log(2.0) * jnp.maximum(log2_odds, -40))


_ACTIVATIONS = {
    "dense": lambda x: x,
    "softsign": jax.nn.soft_sign,
    "sigmoid": logistic,
}


def initial_state(model: Model, nodes: Sequence[Node], batch: int) -> Values:
    state = {node.name: jnp.zeros((node.channels, batch, node.width)) for node in stateful(nodes)}
    return state | {"phase_jitter": jnp.zeros((2, batch, model.inputs["phase_jitter"][1]), jnp.complex64)}


def run(
    model: Model,
    nodes: Sequence[Node],
    weights: Weights,
    state: Values,
    spectra: Array,
    starting: Array,
    results: Sequence[str],
) -> tuple[Values, Values]:
    """The state after the frames, and the (frames, batch, width) values of the nodes named in `results`.

    `spectra` are (frames, batch, bins). Where `starting`, of (frames, batch), a frame has no past.
    """
    spans, state = model.spans, dict(state)
    phases, inputs = _inputs(model, state.pop("phase_jitter"), spectra, starting)
    packed = {n.name: [_cells(w) if n.is_tables else w for w in weights[n.name]] for n in nodes}

    def step(state: Values, frame: tuple[Values, Array]) -> tuple[Values, Values]:
        given, is_first = frame[0], frame[1][:, None]
        values = {name: jnp.where(is_first, 0, value) for name, value in state.items()}
        values |= {name: value[None] for name, value in given.items()}

        for node in nodes:
            values[node.name] = _evaluate(node, packed[node.name], values, spans, len(is_first))
            for average in averages_of(node, nodes):
                first = values[node.name][..., : average.width]
                values[average.name] = jnp.where(is_first, first, values[average.name])
        return {name: values[name] for name in state}, {name: values[name][0] for name in results}

    # Computing a frame again on the way back keeps it in the cache, which is faster than storing it.
    state, values = lax.scan(jax.checkpoint(step, prevent_cse=False), state, (inputs, starting))
    return state | {"phase_jitter": phases}, values


def _inputs(model: Model, phases: Array, spectra: Array, starting: Array) -> tuple[Array, Values]:
    """`phases` holds the last frame's unit phasors, and the mean of their advance from frame to frame."""
    lower, fine = (model.inputs[name][1] for name in ("power", "phase_jitter"))
    power = spectra.real**2 + spectra.imag**2 + TINY_POWER
    power += POWER_FLOOR * power[..., :lower].mean(axis=-1, keepdims=True)

    def step(phases: Array, frame: tuple[Array, Array]) -> tuple[Array, Array]:
        phasor, is_first = frame
        last, mean_advance = jnp.where(is_first[:, None], 0, phases)
        miss = phasor * last.conj() - mean_advance
        return jnp.stack([phasor, mean_advance + model.jitter_rate * miss]), miss.real**2 + miss.imag**2

    phases, jitter = lax.scan(step, phases, (spectra[..., :fine] * lax.rsqrt(power[..., :fine]), starting))
    jitter = jnp.log2(jitter + JITTER_FLOOR)
    return phases, {"power": power[..., :lower], "upper_power": power[..., lower:], "phase_jitter": jitter}


def _evaluate(
    node: Node, weights: Sequence[Array], values: Values, spans: Mapping[str, tuple[float, float]], batch: int
) -> Array:
    shape = node.channels, batch, node.width
    x = [values[name][..., : node.width] for name in node.inputs]
    match node.rule:
        case "constant":
            return jnp.broadcast_to(weights[0], shape)
        case "linear":
            source, matrix = values[node.inputs[0]], weights[0]
            if len(source) == node.channels and matrix.shape == (source.shape[2], node.width):
                return (source.reshape(-1, len(matrix)) @ matrix).reshape(shape)
            flat = source.swapaxes(0, 1).reshape(batch, -1) @ matrix
            return flat.reshape(batch, node.channels, -1).swapaxes(0, 1)
        case "tables" | "probability":
            axes = [(value, spans[name]) for value, name in zip(x, node.inputs, strict=True)]
            total = sum(map(_bilinear, weights, axes[::2], axes[1::2]), jnp.zeros(shape))
            return total if node.rule == "tables" else logistic(total)
        case "ema":
            return values[node.name] + (x[0] - values[node.name]) * x[1]
        case "difference":
            return x[0] - x[1]
        case "log2":
            return jnp.log2(x[0])
        case "peak":
            return jnp.broadcast_to(x[0].max(axis=-1, keepdims=True), shape)
    assert node.rule in DENSE_RULES
    matrix, bias = weights
    total = (matrix.T @ jnp.concatenate(x).reshape(len(matrix), -1)).reshape(shape)
    return _ACTIVATIONS[node.rule](total + bias.reshape(node.channels, 1, -1))


def _cells(grid: Array) -> Array:
    """(rows, columns, 4): the coefficients of c0 + c1·u + (c2 + c3·u)·v."""
    corner, step = grid[:-1], jnp.diff(grid, axis=0)
    return jnp.stack([corner[:, :-1], step[:, :-1], jnp.diff(corner), jnp.diff(step)], axis=-1)


def _bilinear(cells: Array, *axes: tuple[Array, tuple[float, float]]) -> Array:
    def locate(value: Array, span: tuple[float, float], count: int) -> tuple[Array, Array]:
        place = jnp.clip((value - span[0]) * (count / (span[1] - span[0])), 0, count - 1e-4)
        cell = jnp.floor(place)
        return cell.astype(int), place - cell

    (row, u), (column, v) = (locate(*axis, count) for axis, count in zip(axes, cells.shape, strict=False))
    c = cells.reshape(-1, 4).at[row * cells.shape[1] + column].get(mode="promise_in_bounds")
    return c[..., 0] + c[..., 1] * u + (c[..., 2] + c[..., 3] * u) * v
