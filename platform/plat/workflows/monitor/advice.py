"""Which darks to take next, and why."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from math import inf, sqrt

from plat.errors import PlatError
from plat.report.fleet import Advice, Urgency
from plat.sensor.epoch import ENOUGH_DARKS, POOLING_GAP, Epoch
from plat.sensor.selection import Choice, choose
from plat.sensor.setting import Setting, Tolerances
from plat.workflows.monitor.lights import Lights

GOOD_DARKS = 10  # their mean adds 5% to a light's camera noise
WANTED_DARKS = 20
STALE_DAYS = 180


@dataclass(frozen=True)
class Adviser:
    camera: str
    settings: Sequence[Sequence[Epoch]]  # each one's epochs, oldest first
    released: Collection[str]  # calibrations
    tolerances: Tolerances
    now: datetime

    def advise(self, lights: Sequence[Lights]) -> list[Advice]:
        """The most urgent first, and each setting once."""
        usable = [e for epochs in self.settings for e in epochs if e.calibration in self.released]
        found: list[Advice] = []
        in_demand: set[str] = set()
        for each in sorted(lights, key=lambda each: -each.count):
            try:
                choice = choose(each.latest, usable, self.tolerances, self.camera)[0]
            except PlatError as error:
                found.append(_for_refused(each, error))
            else:
                found += _for_served(each, choice)
                in_demand.update(choice.calibrations)
        found += [*self._for_epochs(in_demand), *self._for_scaling()]
        by_setting: dict[str, Advice] = {}
        for advice in sorted(found, key=lambda advice: list(Urgency).index(advice.urgency)):
            by_setting.setdefault(advice.setting, advice)
        return list(by_setting.values())

    def _for_epochs(self, in_demand: Collection[str]) -> Iterator[Advice]:
        """A stray dark or two make no setting worth keeping up, unless lights depend on them."""
        full = {e.calibration for es in self.settings for e in es if len(e.darks) >= ENOUGH_DARKS}
        kept_up = {*full, *in_demand}
        drifts = [e.darks_from for epochs in self.settings for e in epochs if e.drift]
        drifted = max(filter(None, drifts), default=None)
        for epochs in self.settings:
            if full and kept_up.isdisjoint(epoch.calibration for epoch in epochs):
                continue
            epoch = epochs[-1]
            setting, count, until = epoch.setting, len(epoch.darks), epoch.darks_until
            if epoch.calibration not in self.released:
                yield _advice(setting, Urgency.NOW, "its latest darks have no release in force")
            elif setting.exposure_s and until and drifted and drifted - until > POOLING_GAP:
                why = (
                    f"these date from {until:%Y-%m-%d}, and darks of {drifted:%Y-%m-%d} show drift"
                )
                yield _advice(setting, Urgency.SOON, why)
            elif count < ENOUGH_DARKS:
                why = f"with only {count}, the noise is modelled and not measured"
                yield _advice(setting, Urgency.SOON, why)
            elif until and (days := (self.now - until).days) > STALE_DAYS:
                yield _advice(setting, Urgency.LATER, f"the latest are {days:,} days old")
            elif count < GOOD_DARKS:
                why = f"a mean of {count} adds up to {sqrt(1 + 1 / count) - 1:.0%} to the noise"
                yield _advice(setting, Urgency.LATER, why)

    def _for_scaling(self) -> Iterator[Advice]:
        latest = {epochs[-1].setting.readout: epochs[-1].setting for epochs in self.settings}
        with_bias = {e[-1].setting.readout for e in self.settings if not e[-1].setting.exposure_s}
        for readout, setting in latest.items():
            if readout not in with_bias:
                bias = Setting(readout, 0.0, setting.temperature_c)
                yield _advice(bias, Urgency.LATER, "bias frames let darks serve other exposures")


def _for_refused(lights: Lights, error: PlatError) -> Advice:
    cause = str(error).splitlines()[0].partition(". ")[0].rstrip(".")
    return _advice(lights.setting, Urgency.NOW, f"{lights} refused: {cause}")


def _for_served(lights: Lights, choice: Choice) -> Iterator[Advice]:
    if STALE_DAYS < (days := choice.epoch.days_from(lights.latest.observed_at)) < inf:
        why = f"the latest lights are {days:,.0f} days from the nearest darks"
        yield _advice(lights.setting, Urgency.SOON, why)
    elif choice.scaled:
        why = f"{lights} had darks scaled from {choice.epoch.setting.conditions}"
        yield _advice(lights.setting, Urgency.LATER, why)


def _advice(setting: Setting, urgency: Urgency, why: str) -> Advice:
    return Advice(
        str(setting), setting.exposure_s, setting.temperature_c, WANTED_DARKS, urgency, why
    )
