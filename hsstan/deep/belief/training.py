"""Grow a network a layer at a time, and train all of it until the bound of the watched rows stops rising."""

import math
from collections.abc import Sequence
from typing import Protocol

import numpy as np
from scipy import special

from hsstan.arrays import Floats, spaced
from hsstan.deep.belief.layers import Layer, Network, log_probability
from hsstan.deep.belief.meanfield import infer
from hsstan.deep.belief.prediction import hidden_probabilities, log_bound
from hsstan.deep.belief.record import BeliefRecord, Settings
from hsstan.deep.belief.start import starting_units
from hsstan.deep.belief.variational import Variational
from hsstan.errors import InputError
from hsstan.machine import require_memory
from hsstan.progress import Progress

_CHECK_EVERY, _PATIENCE = 5, 4  # iterations, and checks
_GAIN = 1e-3  # the relative rise that counts
_MOST_WATCHED = 1000  # rows
_SPACING = 5  # sweeps a draw
_MOST_COLUMNS = 10_000  # the start factors their covariance


class Trainer(Protocol):
    states: list[np.ndarray]
    network: Network

    def step(self) -> None: ...


def train(visible: np.ndarray, columns: tuple[str, ...], settings: Settings, progress: Progress) -> BeliefRecord:
    _require_room(len(visible), len(columns), settings)
    rng, n = np.random.default_rng(settings.seed), len(visible)
    n_held_out = min(math.ceil(settings.validation * n), _MOST_WATCHED)
    held_out, fitted = (visible[np.sort(rows)] for rows in np.split(rng.permutation(n), [n_held_out]))
    some = fitted[spaced(len(fitted), _MOST_WATCHED)]
    watched = held_out if n_held_out else some
    states, finished = [fitted], True
    network: Network = (_unlinked(fitted, 0),)
    history: list[tuple[int, int, float]] = []
    for size in settings.hidden:
        states.append(starting_units(rng, states[-1], size))
        network = (*network[:-1], _unlinked(states[-2], size), _unlinked(states[-1], 0))
        trainer = _trainer(settings.method, states, network, rng, progress)
        best, stopped = _until_level(trainer, watched, settings.max_iterations, history, progress)
        states, network, finished = trainer.states[:-1], trainer.network, finished and stopped
    networks = _draws(trainer, settings.draws, progress) if settings.method == "gibbs" else (best,)
    independent = float(log_probability(watched, _unlinked(fitted, 0).mean[:, 0]).mean())
    bound, units = float(log_bound(networks, watched).mean()), _describe_units(networks, some)
    return BeliefRecord(
        settings, columns, n, n_held_out, independent, finished, networks, np.array(history), bound, *units
    )


def _unlinked(children: np.ndarray, parents: int) -> Layer:
    weights = np.zeros((children.shape[1], parents + 1))
    weights[:, -1] = special.logit((children.sum(axis=0) + 0.5) / (len(children) + 1))
    return Layer(weights)


def _trainer(
    method: str, states: Sequence[np.ndarray], start: Network, rng: np.random.Generator, progress: Progress
) -> Trainer:
    if method == "vb":
        return Variational(states, start)
    from hsstan.deep.belief import gibbs, kernels  # numba takes a moment to load
    from hsstan.engines.gibbs.compiled import compiling

    with compiling(kernels.draw_latents, "the network's sampler", progress):
        return gibbs.Gibbs(states, start, rng)


def _until_level(
    trainer: Trainer, watched: np.ndarray, most: int, history: list[tuple[int, int, float]], progress: Progress
) -> tuple[Network, bool]:
    """The best network, and whether the bound levelled off. Adds to ``history``."""
    depth, before = len(trainer.network) - 1, history[-1][1] if history else 0
    best, bounds = trainer.network, []
    with progress.task(f"Training {depth} hidden layer{'s' * (depth > 1)}", most) as advance:
        for iteration in range(1, most + 1):
            trainer.step()
            advance(1)
            if iteration % _CHECK_EVERY and iteration < most:
                continue
            bounds.append(float(infer(trainer.network, watched)[1].mean()))
            history.append((depth, before + iteration, bounds[-1]))
            best = trainer.network if bounds[-1] == max(bounds) else best
            if len(bounds) > _PATIENCE and max(bounds) < max(bounds[:-_PATIENCE]) + _GAIN * max(-max(bounds), 1):
                return best, True
    return best, False


def _draws(trainer: Trainer, count: int, progress: Progress) -> tuple[Network, ...]:
    networks = []
    with progress.task("Sampling", count) as advance:
        for _ in range(count):
            for _ in range(_SPACING):
                trainer.step()
            networks.append(trainer.network)
            advance(1)
    return tuple(networks)


def _describe_units(networks: Sequence[Network], visible: np.ndarray) -> tuple[Floats, Floats]:
    hidden = np.hstack(hidden_probabilities(networks, visible))
    means = (np.mean([layer.mean for layer in layers], axis=0) for layers in zip(*networks, strict=True))
    return hidden.mean(axis=0), hidden.std(axis=0) * np.concatenate([np.abs(own[:, :-1]).max(axis=0) for own in means])


def _require_room(n: int, width: int, settings: Settings) -> None:
    if width > _MOST_COLUMNS:
        raise InputError(f"X has {width:,} columns, and a belief network takes at most {_MOST_COLUMNS:,}. Use fewer.")
    pairs = list(zip((width, *settings.hidden), settings.hidden, strict=False))
    numbers = sum((6 * children + 600) * (parents + 1) ** 2 + 4 * n * parents for children, parents in pairs)
    numbers += 4 * width**2 + (settings.method == "gibbs") * 2 * settings.draws * sum(map(math.prod, pairs))
    job = f"A network of {' and '.join(map(str, settings.hidden))} hidden units on {width:,} columns"
    require_memory(8.0 * numbers + 2 * n * width, job, "Use fewer units, columns or draws.")
