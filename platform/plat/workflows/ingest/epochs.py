"""Cuts a camera's darks into epochs. The result depends on the darks, not on their ingest."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

from plat.sensor.calibration import Calibration
from plat.sensor.drift import COMPARED_DARKS, DriftLimits, ageing_between, drift_between
from plat.sensor.epoch import POOLING_GAP, Epoch, batches
from plat.sensor.frame import FrameInfo, Kind
from plat.sensor.probe import Probe
from plat.sensor.setting import Readout, Setting, Tolerances
from plat.store.darks import StoredDarks, stored_shape
from plat.store.files import adapter_of, content_id
from plat.store.library import Library, StoredFrame
from plat.store.store import Store
from plat.workflows.ingest.screening import by_setting
from plat.workflows.ingest.stacking import Stacker

Frames = Sequence[StoredFrame]
Test = Callable[[Sequence[Probe], Sequence[Probe], DriftLimits], str | None]


def with_epochs(
    store: Store, library: Library, tolerances: Tolerances, limits: DriftLimits, address: str | None
) -> Library:
    """Return the library with its epochs up to date. Only those that changed are measured."""
    darks = [f for f in library.frames if not f.quarantine and f.info.kind is not Kind.FLAT]
    judge = _DriftJudge(store, limits, library.drifts)
    stacker = Stacker(store, address, dict(library.runs))
    measured = {epoch.basis: epoch for epoch in library.epochs}
    epochs: list[Epoch] = []
    cuts = [cut for members in by_setting(darks, tolerances) for cut in judge.cut(members)]
    for frames, drift in sorted(cuts, key=lambda cut: -len(cut[0])):
        like = _most_like(frames[0], epochs) if len(frames) == 1 else None
        basis = _basis(frames) + (like.calibration if like else "")
        if not (epoch := measured.get(basis)):
            epoch = _epoch(store, frames, replace(stacker.calibrate(frames, like), basis=basis))
        epochs.append(replace(epoch, drift=drift, basis=basis))
    epochs = [
        replace(epoch, drift=epoch.drift or judge.ageing(epoch, epochs, library))
        for epoch in epochs
    ]
    own = {epoch.calibration for epoch in epochs}
    epochs += [epoch for epoch in library.epochs if epoch.imported and epoch.calibration not in own]
    epochs.sort(key=lambda epoch: (str(epoch.darks_from or "undated"), epoch.calibration))
    return replace(library, epochs=tuple(epochs), drifts=judge.used, runs=stacker.kept)


def _basis(frames: Frames) -> str:
    facts = [(frame.id, frame.info, frame.white_level_adu) for frame in frames]
    return content_id(adapter_of(list[tuple[str, FrameInfo, float]]).dump_json(facts))


def _most_like(dark: StoredFrame, epochs: Sequence[Epoch]) -> Epoch | None:
    """A lone dark cannot tell its noise from its fixed pattern, but the readout's others can."""
    alike = [
        epoch
        for epoch in epochs
        if len(epoch.darks) > 1 and epoch.setting.readout == Readout.of(dark.info)
        if epoch.bias_subtracted == ("B" in dark.info.calibration_state)
    ]
    date = dark.info.observed_at
    return min(
        alike,
        key=lambda e: (min(e.days_from(date), 1e6) // 90, e.gain.relative_error, e.calibration),
        default=None,
    )


def _epoch(store: Store, frames: Frames, calibration: Calibration) -> Epoch:
    dates = [frame.info.observed_at for frame in frames if frame.info.observed_at]
    return Epoch(
        store.put_calibration(calibration),
        Setting.typical_of([frame.info for frame in frames]),
        tuple(frame.id for frame in frames),
        min(dates, default=None),
        max(dates, default=None),
        calibration.gain,
        calibration.character,
        cooled=frames[0].info.set_point_c is not None,
        bias_subtracted=calibration.bias_subtracted,
    )


@dataclass
class _DriftJudge:
    store: Store
    limits: DriftLimits
    known: dict[str, str]
    used: dict[str, str] = field(default_factory=dict)

    def cut(self, members: Frames) -> Iterator[tuple[Frames, str | None]]:
        """Compare each batch with the start of its epoch, so that slow drift adds up."""
        regulated = members[0].info.temperature_c is not None
        test = partial(drift_between, regulated=regulated)
        epoch: list[StoredFrame] = []
        cause = None
        for batch in batches([frame.info.observed_at for frame in members]):
            frames = [members[index] for index in batch]
            if epoch and (drift := self._compare(test, epoch, frames)):
                yield epoch, cause
                epoch, cause = [], drift
            epoch += frames
        yield epoch, cause

    def ageing(self, epoch: Epoch, epochs: Sequence[Epoch], library: Library) -> str | None:
        """Compare a setting's first darks with the sensor's earlier darks of other settings."""
        setting, start = epoch.setting, epoch.darks_from
        earlier = [
            other
            for other in epochs
            if start and other.darks_until and start - other.darks_until > POOLING_GAP
            if other.setting.readout == setting.readout and other.setting.exposure_s
        ]
        if not earlier or not setting.exposure_s:
            return None
        before = min(
            earlier,
            key=lambda e: (-min(len(e.darks), 3), e.days_from(start) // 30, -e.setting.exposure_s),
        )
        old = [library.by_id[dark] for dark in before.darks[-COMPARED_DARKS:]]
        new = [library.by_id[dark] for dark in epoch.darks]
        if stored_shape(old[0]) != stored_shape(new[0]):
            return None
        finding = self._compare(ageing_between, old, new)
        since = f"{before.setting.conditions} of {before.darks_until:%Y-%m-%d}"
        return finding and f"aged since the darks of {since}: {finding}"

    def _compare(self, test: Test, old: Frames, new: Frames) -> str | None:
        old, new = old[:COMPARED_DARKS], new[:COMPARED_DARKS]
        key = content_id(repr((_basis(old), _basis(new), self.limits)).encode())
        if (finding := self.known.get(key)) is None:
            before = StoredDarks(self.store, old)
            after = StoredDarks(self.store, new, before.row_order)
            finding = test(before.probes(), after.probes(), self.limits) or ""
        self.used[key] = finding
        return finding or None
