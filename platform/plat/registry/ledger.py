"""One camera's releases, read once and changed under that camera's lock."""

from dataclasses import replace
from datetime import UTC, datetime

from plat.registry.registry import Registry
from plat.registry.release import Change, Release, State

HISTORY_KEPT = 100  # MLflow limits the length of a tag


class Ledger:
    def __init__(self, registry: Registry, camera: str) -> None:
        self.registry, self.camera = registry, camera
        self._by_id = {release.id: release for release in registry.releases(camera)}
        self._turn = max((release.turn for release in self.releases), default=0)

    @property
    def releases(self) -> list[Release]:
        return list(self._by_id.values())

    def get(self, release_id: str) -> Release | None:
        return self._by_id.get(release_id)

    def enter(self, release: Release, state: State, reason: str) -> Release:
        """Put a pair into a state, registering it if it is new."""
        known = self._by_id.get(release.id, release)
        history = (*known.history, Change(datetime.now(UTC), state, reason))[-HISTORY_KEPT:]
        self._turn += 1
        saved = self.registry.save(replace(known, history=history, turn=self._turn))
        self._by_id[saved.id] = saved
        return saved
