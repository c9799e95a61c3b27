"""What `status` prints and `report` shows, as plain values with units in their names."""

from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum
from typing import Literal

from plat.sensor.epoch import ENOUGH_DARKS


class Urgency(StrEnum):
    NOW = "now"  # lights are refused without them
    SOON = "soon"
    LATER = "later"


@dataclass(frozen=True)
class Advice:
    """Darks to take."""

    setting: str
    exposure_s: float
    temperature_c: float | None
    count: int
    urgency: Urgency
    why: str


@dataclass(frozen=True)
class EpochStatus:
    calibration: str
    release: str | None  # in force; None if it is revoked
    network: Literal["base", "trained"] | None
    darks: int
    darks_from: datetime | None
    darks_until: datetime | None
    drift: str | None  # what parts it from the darks before
    e_per_adu: float
    gain_source: str
    read_noise_e: float | None  # this and the next need bias frames or a second exposure
    dark_current_e_per_s: float | None
    level_adu: float
    noise_adu: float
    fixed_pattern_adu: float
    row_noise_adu: float
    column_noise_adu: float
    hot_pixels: int
    telegraph_pixels: int
    dead_pixels: int
    bad_columns: int


@dataclass(frozen=True)
class SettingStatus:
    setting: str
    conditions: str
    readout: str
    exposure_s: float
    temperature_c: float | None
    epochs: tuple[EpochStatus, ...]  # oldest first

    @property
    def latest(self) -> EpochStatus:
        return self.epochs[-1]


@dataclass(frozen=True)
class FlatStatus:
    flat: str
    filter: str | None
    frames: int
    observed_at: datetime | None


@dataclass(frozen=True)
class Quarantined:
    frame: str
    source: str
    kind: str
    observed_at: datetime | None
    reason: str


@dataclass(frozen=True)
class CameraStatus:
    camera: str
    description: str
    state: Literal["ok", "drifted", "needs darks"]
    darks: int
    darks_until: datetime | None
    releases: int
    network: Literal["base", "trained"]
    retrain: str | None  # why `plat retrain` would train it
    settings: tuple[SettingStatus, ...]
    flats: tuple[FlatStatus, ...]
    quarantine: tuple[Quarantined, ...]
    next_darks: tuple[Advice, ...]

    @property
    def epochs(self) -> int:
        return sum(len(setting.epochs) for setting in self.settings)

    @property
    def drifts(self) -> list[tuple[SettingStatus, EpochStatus]]:
        """The newest first."""
        found = [(each, epoch) for each in self.settings for epoch in each.epochs if epoch.drift]
        return sorted(found, key=lambda pair: str(pair[1].darks_from or ""), reverse=True)

    @property
    def main_setting(self) -> SettingStatus | None:
        """The one that best shows the sensor as it is: released darks, enough of them, and new."""

        def merit(setting: SettingStatus) -> tuple[object, ...]:
            epoch = setting.latest
            month = f"{epoch.darks_until:%Y-%m}" if epoch.darks_until else ""
            usable = bool(epoch.release), bool(setting.exposure_s), epoch.darks >= ENOUGH_DARKS
            return *usable, month, epoch.darks, setting.exposure_s

        return max(self.settings, key=merit, default=None)

    def name_of(self, setting: SettingStatus) -> str:
        """Without the readout, if the camera has only one."""
        several = any(other.readout != setting.readout for other in self.settings)
        return setting.setting if several else setting.conditions
