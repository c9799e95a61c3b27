"""Makes a master flat from each session's flats of each filter."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import timedelta

import numpy as np

from plat.errors import PlatError
from plat.sensor.calibration import Calibration, Gain
from plat.sensor.correct import correct
from plat.sensor.epoch import Epoch, nights
from plat.sensor.exposure import Exposure, require_same_counts
from plat.sensor.flat import filter_name, master_flat
from plat.sensor.frame import FrameInfo, Kind, Pixels, Quality
from plat.sensor.gain import gain_from_flat_pair, gain_from_flats
from plat.sensor.mosaic import period_of
from plat.sensor.noise import NoisyImage
from plat.sensor.overscan import trimmed_cfa
from plat.sensor.robust import sample
from plat.sensor.selection import Choice, choose
from plat.sensor.setting import Readout, Tolerances
from plat.store.darks import StoredDarks
from plat.store.library import FlatSet, Library, StoredFrame, in_date_order
from plat.store.store import Store
from plat.workflows.frames.dark_models import DarkModels

LEAST_SIGNAL = 20  # in sigmas of the dark's noise
GAIN_PAIRS = 3
SESSION_GAP = timedelta(hours=3)  # dust may move between dusk and dawn


def with_flats(
    store: Store, library: Library, tolerances: Tolerances, camera: str
) -> tuple[Library, list[str]]:
    """Return the library with its master flats up to date, and why any could not be made."""
    made = {(flat.frames, flat.calibrations, flat.info): flat for flat in library.flats}
    flats, notices = [], []
    models = DarkModels(store, capacity=2)
    for frames in _sets(library):
        try:
            choices = [_dark_for(f.info, library.epochs, tolerances, camera) for f in frames]
            used = tuple(sorted({name for choice in choices for name in choice.calibrations}))
            known = made.get((tuple(frame.id for frame in frames), used, frames[0].info))
            flats.append(known or _make(store, models, frames, choices, used))
        except PlatError as error:
            notices.append(f"{frames[0].source}: its {len(frames)} flats are not in use: {error}")
    return replace(library, flats=tuple(flats)), notices


def _sets(library: Library) -> Iterator[list[StoredFrame]]:
    alike: dict[object, list[StoredFrame]] = {}
    for frame in in_date_order(library.frames):
        if frame.info.kind is Kind.FLAT and not frame.quarantine:
            alike.setdefault((Readout.of(frame.info), filter_name(frame.info)), []).append(frame)
    for frames in alike.values():
        for night in nights([frame.info.observed_at for frame in frames], SESSION_GAP):
            yield [frames[index] for index in night]


def _dark_for(
    info: FrameInfo, epochs: Sequence[Epoch], tolerances: Tolerances, camera: str
) -> Choice:
    """A flat is short and bright, so bias frames serve where no dark does."""
    for exposure_s in info.exposure_s, 0.0:
        try:
            return choose(replace(info, exposure_s=exposure_s), epochs, tolerances, camera)[0]
        except PlatError:
            continue
    raise PlatError(f"no dark fits them ({Readout.of(info)}). Ingest bias frames or flat darks.")


def _make(
    store: Store,
    models: DarkModels,
    frames: Sequence[StoredFrame],
    choices: Sequence[Choice],
    used: tuple[str, ...],
) -> FlatSet:
    calibration = models.calibration(choices[0].epoch.calibration)
    stored = StoredDarks(store, frames, calibration.row_order)
    if stored.shape != calibration.master_adu.shape:
        raise PlatError("they are trimmed differently from the darks. Check the camera's profile.")
    for frame in frames:
        require_same_counts(frame.step_adu, calibration)
    cfa = trimmed_cfa(stored.info) or calibration.cfa

    def image(index: int) -> NoisyImage:
        frame, choice, pixels = frames[index], choices[index], stored.read(index)
        model = models.model(choice, "B" not in frame.info.calibration_state)
        exposure = Exposure(pixels, _quality(pixels, frame.white_level_adu), cfa)
        dark = model.expected(choice)
        return correct(exposure, dark, model.calibration, refine=False, is_light=False).image

    def is_lit(flat: NoisyImage) -> bool:
        bright_adu = float(np.quantile(sample(flat.pixels), 0.9))
        return bright_adu > LEAST_SIGNAL * calibration.character.noise_adu

    def images() -> Iterator[NoisyImage]:
        return filter(is_lit, map(image, range(len(frames))))

    if next(images(), None) is None:
        raise PlatError("they hold almost no light. Take flats at a third of saturation or more.")
    flat = store.put_flat(master_flat(images, stored.row_order))
    ids = tuple(frame.id for frame in frames)
    return FlatSet(flat, ids, frames[0].info, used, _gains(images(), calibration))


def _quality(pixels: Pixels, white_level_adu: float) -> Pixels:
    # A clipped pixel says no more of the response than a lost one.
    return ~(np.abs(pixels) < white_level_adu) * np.uint8(Quality.NOT_FINITE)


def _gains(images: Iterator[NoisyImage], calibration: Calibration) -> tuple[Gain | None, ...]:
    found: list[list[Gain | None]] = [[] for _ in calibration.gains]
    for _, first, second in zip(range(GAIN_PAIRS), images, images, strict=False):
        for gains, (region, _) in zip(found, calibration.gains, strict=True):
            pair = first.pixels[region.slices], second.pixels[region.slices]
            floor = float(np.median(sample(first.floor_adu2[region.slices])))
            gains.append(gain_from_flat_pair(*pair, floor, period_of(first.cfa)))
    return tuple(gain_from_flats(gains) for gains in found)
