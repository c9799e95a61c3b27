"""A setting's noise in electrons, which takes a second exposure to split into its parts."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from plat.sensor.epoch import Epoch
from plat.sensor.selection import anchor_of
from plat.sensor.setting import Tolerances


@dataclass(frozen=True)
class Electrons:
    """None where the library has neither bias frames nor darks of another exposure."""

    read_noise_e: float | None
    dark_current_e_per_s: float | None


def electrons_of(
    epoch: Epoch, epochs: Sequence[Epoch], e_per_adu: float, tolerances: Tolerances
) -> Electrons:
    own, exposure_s = epoch.character, epoch.setting.exposure_s
    if not exposure_s:
        return Electrons(own.noise_adu * e_per_adu, None)
    anchor, share = anchor_of(epoch, epochs, tolerances)
    if anchor is None:
        return Electrons(None, None)
    other = anchor.character
    thermal_adu = (own.level_adu - other.level_adu * (not epoch.bias_subtracted)) / (1 - share)
    read_adu2 = (other.noise_adu**2 - share * own.noise_adu**2) / (1 - share)
    return Electrons(
        math.sqrt(max(read_adu2, 0)) * e_per_adu, max(thermal_adu, 0) * e_per_adu / exposure_s
    )
