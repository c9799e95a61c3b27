"""A camera's maps as plain FITS images, for other programs."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from plat.errors import UsageError
from plat.formats.write import Result, write_result
from plat.registry.release import Release
from plat.sensor.frame import FrameInfo, Kind, Pixels
from plat.sensor.mosaic import flipped
from plat.sensor.overscan import is_turned, trimmed_cfa
from plat.store.files import staged
from plat.store.library import FlatSet
from plat.store.store import Store
from plat.workflows.frames.pipeline import Cards
from plat.workflows.models.releases import current_releases, epoch_of
from plat.workflows.workspace import Workspace, require_folder


def export_maps(
    workspace: Workspace, camera: str, out: str | Path, release: str | None = None
) -> list[Path]:
    """Write the maps of one release, or of every release in force and every flat."""
    store, library = workspace.store, workspace.library(camera)
    require_folder(folder := Path(out))
    in_force = current_releases(workspace, camera)
    releases = [in_force[e.calibration] for e in library.epochs if e.calibration in in_force]
    if release:
        releases = [workspace.registry.release(release)]
        if releases[0].camera != camera:
            raise UsageError(f"{release} is not a release of {camera}. Check --camera.")
    groups = [_maps(store, each) for each in releases]
    groups += [] if release else [_flat(store, camera, flat) for flat in library.flats]
    written = []
    for name, result in (entry for group in groups for entry in group):
        written.append(folder / f"{name}.fits")
        with staged(written[-1]) as path:
            write_result(path, [result])
    return written


def _maps(store: Store, release: Release) -> Iterator[tuple[str, Result]]:
    held, setting = store.calibration(release.calibration), epoch_of(store, release).setting
    readout, kind = setting.readout, Kind.DARK if setting.exposure_s else Kind.BIAS
    info = FrameInfo(
        held.master_adu.shape,
        exposure_s=setting.exposure_s,
        temperature_c=setting.temperature_c,
        observed_at=release.darks_from,
        cfa=held.cfa,
        row_order=held.row_order,
    )
    dials = {
        "XBINNING": readout.binning[0],
        "YBINNING": readout.binning[1],
        "GAIN": readout.gain_setting,
        "OFFSET": readout.offset_setting,
        "READOUTM": readout.read_mode,
        "CALSTAT": "B" if held.bias_subtracted else None,
    }
    cards: Cards = {key: (value, "") for key, value in dials.items() if value is not None}
    cards |= {
        "NCOMBINE": (held.dark_count, "frames combined"),
        "EGAIN": (round(held.gain.e_per_adu, 5), f"[e-/ADU] from {held.gain.source}"),
        "PLATREL": (release.id, "release"),
        "PLATCAL": (release.calibration, "calibration"),
    }
    maps: dict[str, tuple[str, str, Pixels]] = {
        "master": (f"Master {kind.title()}", "SCI", held.master_adu),
        "variance": ("Variance", "VAR", held.variance_adu2),
        "bad-pixels": ("Bad Pixel Map", "DQ", held.defects),
    }
    for name, (label, plane, pixels) in maps.items():
        typed = cards | {"IMAGETYP": (label, "")}
        yield f"{release.id}-{name}", Result({plane: pixels}, info, cards=typed)


def _flat(store: Store, camera: str, flats: FlatSet) -> Iterator[tuple[str, Result]]:
    flat = store.flat(flats.flat)
    shape, cfa = flat.response.shape, trimmed_cfa(flats.info)
    if is_turned(flats.info, flat.row_order):  # it is held the way up of its darks
        cfa = flipped(cfa, shape[0])
    info = replace(flats.info, shape=shape, cfa=cfa, amplifiers=(), row_order=flat.row_order)
    cards: Cards = {
        "IMAGETYP": ("Master Flat", ""),
        "NCOMBINE": (len(flats.frames), "frames combined"),
        "PLATFLAT": (flats.flat, "flat"),
    }
    cards |= {"FILTER": (info.filter, "")} if info.filter else {}
    yield f"{camera}-flat-{flats.flat[:10]}", Result({"SCI": flat.response}, info, cards=cards)
