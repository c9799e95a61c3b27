"""Which master flat a light gets: its filter's, from the nearest date."""

import math
from collections.abc import Sequence

from plat.errors import PlatError
from plat.sensor.flat import filter_name
from plat.sensor.frame import FrameInfo
from plat.store.library import FlatSet


def flat_for(info: FrameInfo, flats: Sequence[FlatSet]) -> FlatSet | None:
    def seconds_away(flat: FlatSet) -> float:
        return flat.info.seconds_from(info)

    def sensor(of: FrameInfo) -> object:
        return of.shape, of.chip, of.binning

    name = filter_name(info)
    sized = [flat for flat in flats if sensor(flat.info) == sensor(info)]
    fitting = [flat for flat in sized if filter_name(flat.info) == name]
    if not fitting and len(name) > 1:  # HA is Ha, but R and r are two filters
        fitting = [flat for flat in sized if filter_name(flat.info).lower() == name.lower()]
    if len(fitting) > 1 and min(map(seconds_away, fitting)) == math.inf:
        raise PlatError(f"it is undated, and its filter has {len(fitting)} flats. Give --date.")
    return min(fitting, key=seconds_away, default=None)


def unflattened(info: FrameInfo, camera: str) -> str:
    wanted = f"filter {name}" if (name := filter_name(info)) else "frames without a filter"
    return f"not flattened: {camera} has no usable flat of its size for {wanted}."
