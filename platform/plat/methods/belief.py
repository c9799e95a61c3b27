"""Min-sum belief propagation on a grid, by exact passes along rows and columns in turn.

Arrays have the axes (position along the chain, label, chain), so one step serves every chain.
"""

from collections.abc import Callable
from itertools import pairwise

import numpy as np

from plat.sensor.frame import Pixels

# Given two neighbouring positions, the costs as (label at first, label at second, chain).
PairCosts = Callable[[int, int], Pixels]


def chain_messages(costs: Pixels, pair_costs: PairCosts) -> Pixels:
    """Return what the rest of its chain adds to the cost of each label."""
    messages = np.zeros_like(costs)
    forward = range(len(costs))
    for order in forward, forward[::-1]:
        message = np.zeros_like(costs[0])
        for sender, receiver in pairwise(order):
            table = pair_costs(sender, receiver)
            table += (costs[sender] + message)[:, None]
            message = table.min(axis=0)
            message -= message.min(axis=0)
            messages[receiver] += message
    return messages


def best_labels(costs: Pixels, down: PairCosts, across: PairCosts, sweeps: int) -> Pixels:
    """Return each pixel's label, for costs of (row, label, column). Exact on one row or column."""
    from_row = np.zeros_like(costs)
    for _ in range(sweeps):
        beliefs = costs + chain_messages(costs + from_row, down)
        from_row = turned(chain_messages(turned(beliefs), across))
    return (beliefs + from_row).argmin(axis=1)


def turned(grid: Pixels) -> Pixels:
    """Swap rows and columns. Label by label, the copy stays within the cache."""
    result = np.empty(grid.shape[::-1], grid.dtype)
    for label in range(grid.shape[1]):
        result[:, label] = grid[:, label].T
    return result
