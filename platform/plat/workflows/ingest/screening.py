"""Quality control: each new frame is judged with the others of its night."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace

import numpy as np

from plat.sensor.epoch import ENOUGH_DARKS, batches
from plat.sensor.frame import Kind
from plat.sensor.quality import dark_faults, flat_fault, header_fault, lost_its_bias
from plat.sensor.robust import evenly_spaced
from plat.sensor.setting import Readout, Setting, Tolerances, group_by_setting, seconds_of
from plat.store.darks import StoredDarks, stored_shape
from plat.store.library import StoredFrame, in_date_order
from plat.store.store import Store

JUDGED_AT_ONCE = 48
COMPANY = 5


def screen(
    store: Store, frames: Sequence[StoredFrame], new: Collection[str], tolerances: Tolerances
) -> list[StoredFrame]:
    """Return the frames with their verdicts. Nights without a `new` frame keep theirs."""
    frames = _with_bias_state(frames)
    faults = {frame.id: _own_fault(frame) for frame in frames if frame.id in new}
    darks = [frame for frame in frames if frame.info.kind is not Kind.FLAT]
    darks = [frame for frame in darks if not _own_fault(frame)]
    trusted = [frame for frame in darks if frame.id not in new and not frame.quarantine]
    for members in by_setting(darks, tolerances):
        for group in _groups_with(new, members):
            known = _known_darks(group, trusted, tolerances) or _spread(members)
            # A night of one or two darks can only be judged beside others.
            others = [
                frame for frame in members if len(group) < ENOUGH_DARKS and frame not in group
            ]
            judged = in_date_order([*group, *_nearest(others, group[0])])
            stored = StoredDarks(store, judged)
            pattern = StoredDarks(store, known, stored.row_order).probes() if known else []
            found = dark_faults(stored.probes(), [frame.info for frame in judged], pattern)
            faults |= {f.id: fault for f, fault in zip(judged, found, strict=True) if f in group}
    return [
        replace(frame, quarantine=faults[frame.id])
        if frame.id in faults and not frame.by_hand
        else frame
        for frame in frames
    ]


def by_setting(darks: Sequence[StoredFrame], tolerances: Tolerances) -> Iterator[list[StoredFrame]]:
    """Yield the darks that could be stacked together, in date order."""
    for indices in group_by_setting([dark.info for dark in darks], tolerances).values():
        alike: dict[object, list[StoredFrame]] = {}
        for dark in in_date_order(darks[index] for index in indices):
            state = "B" in dark.info.calibration_state
            alike.setdefault((state, stored_shape(dark)), []).append(dark)
        yield from alike.values()


def _level_adu(frame: StoredFrame) -> float:
    return float(np.mean(frame.thumbnail))


def _own_fault(frame: StoredFrame) -> str | None:
    if frame.info.kind is Kind.FLAT:
        return header_fault(frame.info) or flat_fault(
            _level_adu(frame), frame.white_level_adu, frame.saturated_share
        )
    return header_fault(frame.info)


def _with_bias_state(frames: Sequence[StoredFrame]) -> list[StoredFrame]:
    """Mark the darks that have lost their bias although their headers do not say so."""
    lowest: dict[Readout, float] = {}
    for frame in frames:
        if frame.info.kind is Kind.BIAS and not _own_fault(frame):
            readout, level = Readout.of(frame.info), _level_adu(frame)
            lowest[readout] = min(level, lowest.get(readout, level))
    return [
        replace(frame, info=replace(frame.info, calibration_state="B"))
        if frame.info.kind is Kind.DARK
        and not frame.info.calibration_state
        and lost_its_bias(_level_adu(frame), lowest.get(Readout.of(frame.info), 0))
        else frame
        for frame in frames
    ]


def _groups_with(
    new: Collection[str], members: Sequence[StoredFrame]
) -> Iterator[list[StoredFrame]]:
    for batch in batches([frame.info.observed_at for frame in members]):
        for part in np.array_split(batch, -(-len(batch) // JUDGED_AT_ONCE)):
            group = [members[index] for index in part]
            if any(frame.id in new for frame in group):
                yield group


def _known_darks(
    group: Sequence[StoredFrame], trusted: Sequence[StoredFrame], tolerances: Tolerances
) -> list[StoredFrame]:
    """Find accepted darks whose hot pixels the group must show: none longer or warmer."""
    setting, shape = Setting.typical_of([frame.info for frame in group]), stored_shape(group[0])
    longest_s = setting.exposure_s * (1 + tolerances.exposure_fraction)
    warmest_c = np.inf if setting.temperature_c is None else setting.temperature_c + 2
    weaker = [
        frame
        for frame in trusted
        if 0 < seconds_of(frame.info) <= longest_s
        and (frame.info.temperature_c is None or frame.info.temperature_c <= warmest_c)
        and Readout.of(frame.info) == setting.readout
    ]
    best = max(by_setting(weaker, tolerances), key=len, default=[])
    usable = len(best) >= ENOUGH_DARKS and stored_shape(best[0]) == shape
    return _nearest(best, group[0]) if usable else []


def _spread(members: Sequence[StoredFrame]) -> list[StoredFrame]:
    """Before any dark is accepted, the majority defines the sensor."""
    chosen = evenly_spaced(len(members), COMPANY)
    return [members[index] for index in chosen] if len(members) >= ENOUGH_DARKS else []


def _nearest(frames: Sequence[StoredFrame], to: StoredFrame) -> list[StoredFrame]:
    return sorted(frames, key=lambda frame: frame.info.seconds_from(to.info))[:COMPANY]
