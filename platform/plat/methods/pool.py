"""The latest items of an endless, seeded series, held on the device."""

import sys
from collections.abc import Callable, Iterator

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor
from torch.utils.data import DataLoader, Dataset

LOT = 8  # items that another process sends at once


class _Series(Dataset):
    def __init__(self, make: Callable[[Generator], tuple], seed: int) -> None:
        self.make, self.seed = make, seed

    def __getitem__(self, number: int) -> tuple:
        return self.make(np.random.default_rng([self.seed, number, 1]))


class Pool:
    """Items are tuples of arrays. `makers` processes make them ahead; with none, this one does."""

    def __init__(
        self, make: Callable[[Generator], tuple], device: torch.device, makers: int = 0
    ) -> None:
        self._make, self._device, self._makers = make, device, makers
        self._series: tuple[int, int] | None = None
        self._held = range(0)
        self._lots: Iterator[list[Tensor]] = iter(())
        self._parts: list[Tensor] = []

    def hold(self, seed: int, wanted: range, most: int) -> list[Tensor]:
        """Return each part of the items, stacked, with item n at n modulo the stack's length."""
        if self._series != (seed, most) or not self._held.start <= wanted.start <= self._held.stop:
            self._restart(seed, wanted.start, most)
        length = most + LOT
        while self._held.stop < wanted.stop:
            lot = next(self._lots)
            self._parts = self._parts or [
                part.new_empty(length, *part.shape[1:], device=self._device) for part in lot
            ]
            stop = self._held.stop + len(lot[0])
            slots = (torch.arange(self._held.stop, stop, device=self._device)) % length
            for stack, part in zip(self._parts, lot, strict=True):
                stack.index_copy_(0, slots, part.to(self._device, non_blocking=True))
            self._held = range(max(self._held.start, stop - length), stop)
        return self._parts

    def _restart(self, seed: int, first: int, most: int) -> None:
        self._series, self._held, self._parts = (seed, most), range(first, first), []
        loader = DataLoader(
            _Series(self._make, seed),
            batch_size=LOT if self._makers else 1,
            sampler=range(first, sys.maxsize),
            num_workers=self._makers,
        )
        self._lots = iter(loader)
