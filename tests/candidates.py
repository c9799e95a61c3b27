"""Networks of known quality, put before the gate or straight into the registry, without Ray."""

from datetime import UTC, datetime

import torch

from plat.registry.ledger import Ledger
from plat.registry.release import State, Training, Verdict
from plat.store.weights import base_weights, decode, encode
from plat.workflows.models.releases import current_releases, pair
from plat.workflows.training.data import training_data
from plat.workflows.training.gate import Gate
from plat.workflows.training.plan import Plan

FACTS = {"job": None, "corpus": None, "seed": 0, "trials": 1, "steps": 1, "parameters": {}}
# Lets through any network that is not broken, for tests of what happens around the gate.
LENIENT = """[gate]
min_gain_db = -3
max_scene_loss_db = 10
max_flux_bias = 0.5
max_harm_db = 10
max_faint_flux_loss = 0.9
max_width_change = 0.2
max_centroid_shift_px = 0.2
"""


def disturbed(scale, seed=0):
    """The base network, with noise of `scale` times their size added to its weights."""
    network, generator = decode(base_weights()), torch.Generator().manual_seed(seed)
    for weights in network.parameters():
        noise = torch.randn(weights.shape, generator=generator)
        weights.data += scale * weights.data.square().mean().sqrt() * noise
    return encode(network)


def submit(site, weights):
    """Take a network through the gate, and return its releases."""
    workspace, epochs = site.workspace, site.library.epochs
    gate = Gate(
        workspace, site.name, epochs, training_data(workspace, site.name, epochs, Plan()).exam
    )
    network = workspace.store.put_network(weights)
    return gate.admit(network, run=network, **FACTS)[1]


def enter(site, weights, state=State.RELEASED, epochs=None):
    """Record a network as trained, and return its release for the last epoch."""
    workspace, store = site.workspace, site.workspace.store
    verdict = Verdict(state is State.RELEASED, "assumed", "held-out darks", {}, "", {})
    training = Training("0", datetime.now(UTC), verdict=verdict, code_version="0", **FACTS)
    ledger, network = Ledger(workspace.registry, site.name), store.put_network(weights)
    pairs = [
        pair(store, site.name, e, network, training, "train") for e in epochs or site.library.epochs
    ]
    return [ledger.enter(release, state, "assumed") for release in pairs][-1]


def in_use(site):
    """The release of each epoch, in date order; None where there is none."""
    standing = current_releases(site.workspace, site.name)
    return [standing.get(epoch.calibration) for epoch in site.library.epochs]
