"""Runs of darks in time."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta

from plat.sensor.calibration import Character, Gain
from plat.sensor.frame import FrameInfo
from plat.sensor.setting import Setting, Tolerances, group_by_setting

NIGHT_GAP = timedelta(hours=12)
POOLING_GAP = timedelta(days=20)
ENOUGH_DARKS = 3


@dataclass(frozen=True)
class Epoch:
    """A run of one setting's darks that agree, and the calibration measured from them."""

    calibration: str
    setting: Setting
    darks: tuple[str, ...]  # frame ids, in date order
    darks_from: datetime | None
    darks_until: datetime | None
    gain: Gain
    character: Character
    drift: str | None = None  # what parts it from the epoch before
    imported: bool = False  # its darks are in another workspace
    cooled: bool = True  # whether its darks state a set point
    bias_subtracted: bool = False
    basis: str = ""  # a hash of its darks and their headers

    def days_from(self, date: datetime | None) -> float:
        """Return zero for a date among the darks, and infinity if either is undated."""
        if not (date and self.darks_from and self.darks_until):
            return float("inf")
        return max(self.darks_from - date, date - self.darks_until, timedelta()) / timedelta(days=1)


def by_setting(epochs: Sequence[Epoch], tolerances: Tolerances) -> list[list[Epoch]]:
    """Each epoch has its own typical exposure and temperature, so they are grouped as darks are."""
    infos = [
        FrameInfo(**vars(s.readout), exposure_s=s.exposure_s, temperature_c=s.temperature_c)
        for s in (epoch.setting for epoch in epochs)
    ]
    groups = group_by_setting(infos, tolerances)
    order = sorted(
        groups, key=lambda s: (str(s.readout), round(s.temperature_c or 0), s.exposure_s)
    )
    return [[epochs[index] for index in sorted(groups[setting])] for setting in order]


def nights(dates: Sequence[datetime | None], gap: timedelta = NIGHT_GAP) -> list[list[int]]:
    """Group the indices of sorted dates, undated ones last, wherever no long gap parts them."""
    groups: list[list[int]] = []
    for index, date in enumerate(dates):
        if groups and _gap(dates[index - 1], date) <= gap:
            groups[-1].append(index)
        else:
            groups.append([index])
    return groups


def batches(dates: Sequence[datetime | None]) -> list[list[int]]:
    """Pool nearby nights that have too few darks to be judged alone."""
    groups: list[list[int]] = []
    for night in nights(dates):
        near = groups and _gap(dates[night[0] - 1], dates[night[0]]) <= POOLING_GAP
        if near and len(groups[-1]) < ENOUGH_DARKS and len(night) < ENOUGH_DARKS:
            groups[-1] += night
        else:
            groups.append(night)
    return groups


def _gap(earlier: datetime | None, later: datetime | None) -> timedelta:
    if earlier and later:
        return later - earlier
    return timedelta.max if earlier or later else timedelta()
