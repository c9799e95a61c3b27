"""Loads calibrations as frames ask for them, and holds only the few that were used last."""

from collections.abc import Callable, Hashable
from threading import RLock

from cachetools import LRUCache

from plat.sensor.calibration import Calibration
from plat.sensor.dark import DarkModel
from plat.sensor.selection import Choice
from plat.store.store import Store


class DarkModels:
    def __init__(self, store: Store, capacity: int) -> None:
        self.store, self.capacity = store, capacity
        self._caches: dict[str, LRUCache] = {}
        self._lock = RLock()

    def calibration(self, name: str) -> Calibration:
        return self.held("calibration", name, lambda: self.store.calibration(name))

    def model(self, choice: Choice, with_bias: bool) -> DarkModel:
        epoch, anchor = choice.epoch, choice.anchor

        def load() -> DarkModel:
            other = self.calibration(anchor.calibration) if anchor else None
            own = self.calibration(epoch.calibration)
            return DarkModel(own, other, choice.anchor_share, with_bias)

        return self.held("model", (choice.calibrations, with_bias), load)

    def forget(self) -> None:
        with self._lock:
            self._caches.clear()

    def held[Value](self, kind: str, key: Hashable, load: Callable[[], Value]) -> Value:
        """Return a large value, which several threads may want but only one loads."""
        with self._lock:
            cache = self._caches.setdefault(kind, LRUCache(self.capacity))
            if key not in cache:
                if len(cache) == self.capacity:
                    cache.popitem()  # before loading, to hold the peak down
                cache[key] = load()
            return cache[key]
