"""Empirical Bayes: millions of pixels show how far each one's own estimate should be believed.

The spread of the true values is fitted without assuming its form, so a lone hot pixel stays
whole while scatter that noise explains is removed.
"""

from dataclasses import dataclass

import numpy as np

from plat.sensor.frame import Pixels

ITERATIONS = 150
OFFSETS = np.linspace(-12, 12, 385)  # in sigmas of the estimate
LOG_RATIOS = np.linspace(np.log(0.25), np.log(256), 161)


@dataclass(frozen=True)
class Table:
    """A function on an even grid, read at the nearest point and held beyond the ends."""

    grid: Pixels
    values: Pixels

    def __call__(self, points: Pixels) -> Pixels:
        return self.values.astype(np.float32)[_nearest(self.grid, points)]


def offset_posterior(offsets: Pixels) -> tuple[Table, Table]:
    """For estimates with unit noise, return what to add to each, and the variance that is left."""
    truths = OFFSETS[::2]
    likelihood = np.exp(-0.5 * (OFFSETS[:, None] - truths) ** 2)
    prior = 1 / (1 + truths**2)
    posterior = _posterior(_nearest(OFFSETS, offsets[np.abs(offsets) < 12]), likelihood, prior)
    mean = posterior @ truths
    # The tails are thinly sampled, and there the estimate needs no help.
    trust = np.clip((8 - np.abs(OFFSETS)) / 3, 0, 1)
    variance = trust * (posterior @ truths**2 - mean**2) + 1 - trust
    return Table(OFFSETS, trust * (mean - OFFSETS)), Table(OFFSETS, variance)


def shrink_ratios(ratios: Pixels, table: Table) -> Pixels:
    """Return the expected true variance over the model's, given the measured one over it."""
    bounded = ratios.clip(np.exp(LOG_RATIOS[0]), np.exp(LOG_RATIOS[-1]))
    return table(np.log(bounded)) + np.maximum(ratios - bounded, 0)


def ratio_posterior(ratios: Pixels, freedom: int) -> Table:
    """Fit the table for `shrink_ratios` to variances with `freedom` degrees of freedom."""
    truths = np.geomspace(0.5, 512, 81)
    edges = np.concatenate([[-np.inf], (LOG_RATIOS[1:] + LOG_RATIOS[:-1]) / 2, [np.inf]])
    likelihood = np.diff(share_below(edges[:, None] - np.log(truths), freedom), axis=0)
    prior = np.exp(-0.5 * (np.log(truths) / 0.1) ** 2) + 0.01 / np.maximum(truths, 1)
    bins = _nearest(LOG_RATIOS, np.log(np.maximum(ratios, 0.1)))
    return Table(LOG_RATIOS, _posterior(bins, likelihood, prior) @ truths)


def share_below(log_ratios: Pixels, freedom: int) -> Pixels:
    """The distribution of measured over true variance. SciPy's chi-squared is slow to import."""
    edges = np.linspace(-40, 5, 45_001)
    logs = (edges[1:] + edges[:-1]) / 2
    total = np.cumsum(np.exp(freedom / 2 * (logs + 1 - np.exp(logs))))
    return np.interp(log_ratios, edges[1:], total / total[-1], left=0)


def _nearest(grid: Pixels, points: Pixels) -> Pixels:
    position = (points - np.float32(grid[0])) * np.float32(1 / (grid[1] - grid[0])) + 0.5
    return position.clip(0, len(grid) - 1).astype(np.intp)


def _posterior(bins: Pixels, likelihood: Pixels, prior: Pixels) -> Pixels:
    """Fit the prior by expectation-maximisation; return P(truth | bin)."""
    counts = np.bincount(bins, minlength=len(likelihood))
    likelihood = likelihood + 1e-200
    # A few imagined pixels keep a small sample from ruling anything out.
    imagined = weights = 5 * prior / prior.sum()
    for _ in range(ITERATIONS):
        shares = counts / np.einsum("bt,t->b", likelihood, weights)
        weights = weights * np.einsum("b,bt->t", shares, likelihood) + imagined
    joint = likelihood * weights
    return joint / joint.sum(axis=1, keepdims=True)
