"""Moving a model's weights down the gradient of the loss, through time."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax import Array

from gaintables.enhancer.windows import windows
from gaintables.fitting import forward, loss
from gaintables.fitting.batches import ROUND, Batches, Excerpt
from gaintables.fitting.forward import Values
from gaintables.fitting.mixtures import RATE
from gaintables.fitting.parameters import Offsets, is_matrix, weights_at, zero_offsets
from gaintables.model import Model
from gaintables.model.graph import needed_for

_WARM_UP_STEPS = 40
_COOLING_SHARE = 0.8  # of the steps, over which the step size falls to zero
_MAX_GRADIENT_NORM = 2.0
_WEIGHT_DECAY = 0.01  # draws what the data say nothing about back to its start


class Progress(NamedTuple):
    """All that a fit needs to go on, at the end of a round."""

    step: int
    offsets: Offsets
    optimiser: Any


class Trainer:
    """Fits the nodes below 8 kHz to batches at 16 kHz, or those above to batches at 48 kHz."""

    def __init__(self, model: Model, batches: Batches, steps: int, step_size: float) -> None:
        self.model, self.batches, self.steps = model, batches, steps
        self.is_wideband = batches.corpus.rate == RATE
        lower_gains = model.gains_for(model.inputs["power"][1])
        lower = needed_for([model.speech, *lower_gains], model.nodes)
        self.gains = lower_gains if self.is_wideband else model.gains[len(lower_gains) :]
        self.nodes = lower if self.is_wideband else needed_for(self.gains, model.nodes)
        self.moved = lower if self.is_wideband else [node for node in self.nodes if node not in lower]
        self.optimiser = self._optimiser(step_size)

    def start(self) -> Progress:
        offsets = zero_offsets(self.moved)
        return Progress(0, offsets, self.optimiser.init(offsets))

    def rounds(self, progress: Progress) -> Iterator[Progress]:
        step, offsets, optimiser = progress
        update = jax.jit(self._update)
        state = forward.initial_state(self.model, self.nodes, self.batches.size)
        while step < self.steps:
            for batch in self.batches.round(step // ROUND)[: self.steps - step]:
                offsets, optimiser, state = update(offsets, optimiser, state, batch)
                step += 1
            yield Progress(step, offsets, optimiser)

    def loss(self, offsets: Offsets, state: Values, batch: Excerpt) -> tuple[Array, Values]:
        """The loss, and the state after the excerpt."""
        heard = jnp.swapaxes(batch.spectra * batch.volume[..., None], 0, 1)
        weights = weights_at(self.model, offsets)
        results = [self.model.speech, *self.gains] if self.is_wideband else self.gains
        state, values = forward.run(self.model, self.nodes, weights, state, heard, batch.starting.T, results)
        gain = jnp.concatenate([values[name] for name in self.gains], axis=-1).swapaxes(0, 1)
        bins = np.s_[..., : gain.shape[-1]] if self.is_wideband else np.s_[..., -gain.shape[-1] :]
        by_bin = batch.clean_spectra[bins], batch.spectra[bins], gain
        if self.is_wideband:
            terms = jax.vmap(self._wideband_terms)(batch, gain, values[self.model.speech][..., 0].T)
        else:
            terms = jax.vmap(loss.upper_band_terms)(*by_bin)
        terms["mask"] = loss.mask_term(*by_bin)
        return jnp.sum(jnp.stack(list(jax.tree.map(jnp.mean, terms).values()))), state

    def _wideband_terms(self, excerpt: Excerpt, gain: Array, speech: Array) -> Values:
        hop, (analysis, synthesis) = self.batches.hop, windows(self.batches.stages.method, self.batches.hop)
        spectra = excerpt.spectra * jnp.pad(gain, ((0, 0), (0, 1)), "edge")
        frames = jnp.fft.irfft(spectra, norm="ortho")[:, : len(analysis)][:, -len(synthesis) :] * synthesis
        # Overlap-add, for the hops that these frames complete.
        hops = jnp.pad(frames, ((0, 0), (-len(synthesis) % hop, 0))).reshape(len(frames), -1, hop)
        overlap = hops.shape[1]
        output = sum(hops[overlap - 1 - i : len(hops) - i, i] for i in range(overlap))
        output = jnp.ravel(output)[: len(excerpt.clean)]
        terms = loss.wideband_terms(excerpt.clean, excerpt.noisy, output, excerpt.pause, excerpt.clear)
        return terms | {"vad": loss.vad_term(speech, excerpt.is_speech)}

    def _update(self, offsets: Offsets, optimiser: Any, state: Values, batch: Excerpt) -> tuple[Any, ...]:
        gradient, state = jax.grad(self.loss, has_aux=True)(offsets, state, batch)
        # A recursion's gradient now and then explodes.
        gradient = jax.tree.map(lambda part: jnp.nan_to_num(part, posinf=0, neginf=0), gradient)
        changes, optimiser = self.optimiser.update(gradient, optimiser, offsets)
        return optax.apply_updates(offsets, changes), optimiser, state

    def _optimiser(self, step_size: float) -> optax.GradientTransformation:
        """Muon (Jordan et al. 2024) for the layers' matrices, and Adam for the rest."""

        def schedule(step: Array) -> Array:
            rising, falling = (step + 1) / _WARM_UP_STEPS, (1 - step / self.steps) / _COOLING_SHARE
            return step_size * jnp.minimum(jnp.minimum(rising, falling), 1)

        matrices = {
            node.name: [
                optax.contrib.MuonDimensionNumbers() if is_matrix(node, index) else None
                for index in range(len(node.weights))
            ]
            for node in self.moved
            if node.trainable
        }
        muon = optax.contrib.muon(
            schedule,
            beta=0.9,
            consistent_rms=0.3,  # about the size of Adam's steps, so that one schedule serves both
            weight_decay=_WEIGHT_DECAY,
            adam_weight_decay=_WEIGHT_DECAY,
            adam_b2=0.99,
            adam_learning_rate=schedule,
            muon_weight_dimension_numbers=matrices,
        )
        return optax.chain(optax.clip_by_global_norm(_MAX_GRADIENT_NORM), muon)
