"""An epoch's darks for the MRF, read from the store one band of rows at a time."""

import threading
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from plat.methods.mrf import deviations_of
from plat.sensor.calibration import Calibration
from plat.sensor.epoch import Epoch
from plat.sensor.frame import Pixels
from plat.store.darks import StoredDarks
from plat.store.library import Library
from plat.store.store import Store

MOST_DARKS = 32  # bounds time and memory


@dataclass(frozen=True)
class LibraryDeviations:
    store: Store
    library: Library
    epoch: Epoch

    def __reduce__(self) -> tuple[type, tuple[Store, Library, Epoch]]:
        return type(self), (self.store, self.library, self.epoch)

    def __call__(self, rows: slice, columns: slice) -> Pixels:
        darks, held = self._darks, self._held
        if getattr(held, "rows", None) != rows:
            held.rows = held.band = None
            held.band = [darks.read(index, rows) for index in range(len(darks.frames))]
            held.rows = rows
        maps = self._calibration.master_adu, self._calibration.variance_adu2
        tile = np.array([dark[:, columns] for dark in held.band])
        return deviations_of(tile, *(each[rows, columns] for each in maps))

    @cached_property
    def _held(self) -> threading.local:
        """Tiles come row by row, so each thread keeps the band that it last read."""
        return threading.local()

    @cached_property
    def _calibration(self) -> Calibration:
        return self.store.calibration(self.epoch.calibration)

    @cached_property
    def _darks(self) -> StoredDarks:
        frames = [self.library.by_id[dark] for dark in self.epoch.darks[-MOST_DARKS:]]
        return StoredDarks(self.store, frames, self._calibration.row_order)
