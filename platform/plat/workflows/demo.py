"""The main job on simulated cameras, whose true sky is known."""

import logging
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path

import numpy as np

from plat.errors import PlatError
from plat.formats.write import write_frame
from plat.report.crops import before_after
from plat.sensor.frame import Frame, FrameInfo, Kind, Pixels
from plat.simulate.camera import SimulatedCamera
from plat.simulate.sky import scene
from plat.simulate.stars import Psf
from plat.store.files import staged, write_whole
from plat.workflows import api
from plat.workflows.monitor.report import report
from plat.workflows.workspace import Workspace

log = logging.getLogger(__name__)
SHAPE, EXPOSURE_S, TEMPERATURE_C, SKY_ADU = (512, 640), 120.0, -10.0, 60.0
FIRST_NIGHT = datetime(2025, 1, 10, 20, tzinfo=UTC)
NIGHTS = (0, 365)
CAMERAS = {
    "demo-ccd": SimulatedCamera(SHAPE, 1, read_noise_e=9, glow_e_per_s=1, bad_column_count=1),
    "demo-cmos": SimulatedCamera(
        SHAPE,
        2,
        e_per_adu=0.5,
        read_noise_e=2.5,
        read_noise_spread=0.2,
        row_noise_adu=1.0,
        dark_e_per_s=0.01,
        telegraph_fraction=0.005,
        cfa="RGGB",
    ),
}


@dataclass(frozen=True)
class Demo:
    gains_db: dict[str, float]
    report: Path
    picture: Path


def run_demo(folder: Path, budget_s: float, workspace_path: Path | None = None) -> Demo:
    """The first camera gets a network of its own, and the second keeps the base network."""
    workspace, gains = Workspace(workspace_path or folder / "workspace"), {}
    picture = folder / "before-after.png"
    for number, (name, camera) in enumerate(CAMERAS.items()):
        log.info("%s: simulating and ingesting two years' darks", name)
        truth = _observe(camera, folder / name)
        _require(api.ingest(workspace, folder / name / "darks", name).errors)
        if not number:
            log.info("%s: training for %g s", name, budget_s)
            _require([api.train(workspace, name, budget_s).fault])
        log.info("%s: denoising", name)
        light = folder / name / "light.fits"
        (outcome,) = api.denoise(workspace, light, name, folder / name / "denoised")
        _require([outcome.message if outcome.status == "failed" else None])
        before, after = _planes(folder / name / "denoised" / outcome.output)
        variance = camera.dark_variance_adu2(EXPOSURE_S, TEMPERATURE_C, NIGHTS[-1])
        variance += truth / camera.e_per_adu
        errors = [np.mean((image - truth) ** 2 / variance) for image in (before, after)]
        gains[name] = float(10 * np.log10(errors[0] / errors[1]))
        if not number:
            write_whole(picture, before_after(before, after))
    return Demo(gains, report(workspace, folder / "report.html"), picture)


def _observe(camera: SimulatedCamera, folder: Path) -> Pixels:
    """Write darks and bias frames for each night, and a light. Return the light's true sky."""
    rng = np.random.default_rng(camera.seed)

    def save(name: str, kind: Kind, sky: Pixels | float, day: int, minute: int) -> None:
        seconds = 0.0 if kind is Kind.BIAS else EXPOSURE_S
        date = FIRST_NIGHT + timedelta(days=day, minutes=minute)
        info = FrameInfo(
            SHAPE, kind, "", seconds, TEMPERATURE_C, TEMPERATURE_C, date, cfa=camera.cfa
        )
        with staged(folder / f"{name}.fits") as path:
            write_frame(path, Frame(camera.expose(sky, seconds, TEMPERATURE_C, day, rng), info))

    for day in NIGHTS:
        for number in range(16):
            kind = Kind.DARK if number < 12 else Kind.BIAS
            save(f"darks/day{day}-{kind}{number}", kind, 0.0, day, 3 * number)
    noise_adu = np.sqrt(camera.read_noise_e**2 + SKY_ADU * camera.e_per_adu) / camera.e_per_adu
    sky = SKY_ADU + noise_adu * scene(SHAPE, rng, "galaxies", psf=Psf(3.0), cfa=camera.cfa)
    sky = np.minimum(sky, camera.white_level_adu / 2)
    save("light", Kind.LIGHT, sky, NIGHTS[-1], 120)
    return sky


def _planes(path: Path) -> tuple[Pixels, Pixels]:
    from astropy.io import fits

    return fits.getdata(path, "SCI").astype(np.float32), fits.getdata(path, 0).astype(np.float32)


def _require(faults: list[str] | list[str | None]) -> None:
    if fault := next(filter(None, faults), None):
        raise PlatError(fault)
