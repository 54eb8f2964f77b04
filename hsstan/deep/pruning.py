"""Cut out the inputs and units that do next to nothing, or only what others can do."""

import functools
from typing import Any

import jax
import numpy as np
from scipy import special

from hsstan.arrays import Floats, Ints
from hsstan.deep.layers import Layer
from hsstan.deep.members import stacked, unstacked
from hsstan.deep.network import Network, Rows
from hsstan.deep.noise import Noise
from hsstan.deep.scales import Params

_CUTS = 0.002 * 1.3 ** np.arange(28)  # in each layer's summed effects, over the noise
_RIDGE, _RUINOUS = 1e-4, 1.0
_DEAD = 0.01  # of the noise. A unit with less effect is mostly noise itself, and takes over no other's work.


def ladder(network: Network, params: Params, rows: Rows) -> tuple[Ints, Floats]:
    """Ever smaller numbers of inputs for the layers, and what each costs in log likelihood for a training row.

    The members all keep as many, so that they still have one shape. The likelihood is that of their mixture.
    """
    members = unstacked(params)
    ranked = [_ranked(own) for own in members]
    needed = np.array([[[(lost > cut).sum() for _, lost in own] for own in ranked] for cut in _CUTS])
    steps = np.ceil(needed.mean(axis=1)).clip(1).astype(int)
    counts = np.unique([[len(order) for order, _ in ranked[0]], *steps], axis=0)[::-1]
    fits: list[float] = []
    for step in counts:
        masked = [_masked(network, own, _strongest(order, step)) for own, order in zip(members, ranked, strict=True)]
        fits.append(float(special.logsumexp([_central_fit(network, own, rows) for own in masked], axis=0).mean()))
        if fits[0] - fits[-1] > _RUINOUS:
            break
    return counts[: len(fits)], np.maximum.accumulate(fits[0] - np.array(fits))


def prune(network: Network, params: Params, counts: Ints) -> Params:
    return stacked([_cut(network, own, _strongest(_ranked(own), counts)) for own in unstacked(params)])


def _ranked(params: Params) -> list[tuple[Ints, Floats]]:
    return [_rank(layer, params["noise"]) for layer in params["layers"]]


def _strongest(ranked: list[tuple[Ints, Floats]], counts: Ints) -> list[Ints]:
    return [np.sort(order[-count:]) for (order, _), count in zip(ranked, counts, strict=True)]


def _masked(network: Network, params: Params, kept: list[Ints]) -> Params:
    """Works as the pruned network would. Its shapes are unchanged, so nothing is compiled again."""
    layers = []
    for layer, own, some in zip(network.layers, params["layers"], kept, strict=True):
        stays = np.append(np.tile(np.isin(np.arange(len(own["effect"])), some), layer.area), True)
        layers.append(own | {"mean": _taken_over(layer, own, some, params["noise"])["mean"] * stays[:, None]})
    return params | {"layers": layers}


@functools.partial(jax.jit, static_argnums=0)
def _central_fit(network: Network, params: Params, rows: Rows) -> jax.Array:
    return network.log_likelihood(params, rows, Noise())


def _live(layer: Params, noise: float) -> Ints:
    return np.flatnonzero((layer["effect"] > _DEAD * noise) & ("covariance" in layer))


def _correlation(layer: Params, chosen: Ints) -> tuple[Floats, Floats]:
    covariance = np.asarray(layer["covariance"], float)[np.ix_(chosen, chosen)]
    sd = np.sqrt(covariance.diagonal())
    return covariance / np.outer(sd, sd) + _RIDGE * np.eye(len(sd)), sd


def _rank(layer: Params, noise: float) -> tuple[Ints, Floats]:
    """The inputs in the order that they would go, and the loss so far (Hassibi and Stork 1992)."""
    live, effect = _live(layer, noise), layer["effect"]
    order = [*np.argsort(effect, kind="stable")[: len(effect) - len(live)]]
    losses = [*effect[order] ** 2]
    if len(live):
        inverse, outgoing = np.linalg.inv(_correlation(layer, live)[0]), layer["mean"][live].astype(float)
        outgoing *= (effect[live] / np.linalg.norm(outgoing, axis=1))[:, None]
        left = np.arange(len(live))
        while len(left):
            costs = np.vecdot(outgoing, outgoing)[left] / inverse.diagonal()[left]
            weakest, left = left[costs.argmin()], np.delete(left, costs.argmin())
            shares = inverse[weakest] / inverse[weakest, weakest]
            outgoing -= np.outer(shares, outgoing[weakest])
            inverse -= np.outer(shares, inverse[weakest])
            order.append(live[weakest])
            losses.append(costs.min())
    return np.array(order), np.sqrt(np.cumsum(losses)) / noise


def _cut(network: Network, params: Params, kept: list[Ints]) -> Params:
    layers, units = list[Params](), np.arange(len(params["location"]))
    for depth in reversed(range(len(kept))):
        layer, own = network.layers[depth], params["layers"][depth]
        smaller = _sliced(layer, own | _taken_over(layer, own, kept[depth], params["noise"]), kept[depth], units)
        if depth == 0:
            smaller["inputs"] = kept[depth]
        else:
            width = params["layers"][depth - 1]["mean"].shape[1]
            units, places = np.unique(kept[depth] % width, return_inverse=True)
            if network.layers[depth - 1].window and not layer.window:  # a channel is an input at many places
                smaller["inputs"] = kept[depth] // width * len(units) + places
        layers.insert(0, smaller)
    return params | {"layers": layers}


def _taken_over(layer: Layer, own: Params, kept: Ints, noise: float) -> Params:
    """Each lost input is replaced by its regression on the live ones that are kept, or else by its average."""
    count, mean, effect = len(own["effect"]), np.array(own["mean"]), np.array(own["effect"])
    lost, heirs, scales = np.delete(np.arange(count), kept), np.intersect1d(kept, _live(own, noise)), np.ones(count)
    if layer.groups == "inputs":
        scales = np.asarray(layer.scales.draw(own["scales"], Noise()(count), Noise()))[0]
    outgoing = scales[lost, None] * mean[:-1].reshape(layer.area, count, -1)[:, lost].sum(axis=0)
    mean[-1] += own["average"][lost] @ outgoing
    if len(heirs):
        correlation, sd = _correlation(own, heirs)
        shared = own["covariance"][np.ix_(heirs, lost)] @ outgoing
        gained = np.linalg.solve(correlation, shared / sd[:, None]) / sd[:, None]
        mean[heirs] += gained / scales[heirs, None]
        mean[-1] -= own["average"][heirs] @ gained
        effect[heirs] *= np.linalg.norm(mean[heirs], axis=1) / np.linalg.norm(own["mean"][heirs], axis=1)
    return {"mean": mean, "effect": effect}


def _sliced(layer: Layer, own: Params, kept: Ints, units: Ints) -> Params:
    (height, width), scales = own["mean"].shape, own["scales"]
    rows = np.append(np.add.outer(len(own["effect"]) * np.arange(layer.area), kept), height - 1)
    groups: Any = {"units": units, "inputs": kept, "layer": slice(None)}[layer.groups]

    def cut(name: str, values: Any) -> Any:
        if name == "scales":
            return scales | {"own": {part: each[groups] for part, each in scales["own"].items()}}
        if name == "covariance":
            return values[np.ix_(kept, kept)]
        if np.ndim(values) == 2:
            return values[rows][:, units if values.shape[1] == width else slice(None)]
        return values[kept] if np.ndim(values) else values

    return {name: cut(name, values) for name, values in own.items()}
