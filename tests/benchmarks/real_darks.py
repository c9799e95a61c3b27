"""The residual of held-out darks under plat's default dark and under ccdproc's master.

    python tests/benchmarks/real_darks.py CAMERA_FOLDER...

Each setting with four or more darks has its last one held out. So has each lone dark of 150 s or
more, which both programs must then predict from other exposures.
"""

import sys
import tempfile
from pathlib import Path

import ccdproc
import numpy as np
from astropy import log
from astropy.io import fits
from astropy.stats import mad_std

import plat
from plat.formats.read import open_source
from plat.sensor.frame import Quality

log.setLevel("ERROR")
SUPPLIED = {"exposure_s": 0.00516}  # for pictures without headers


def pixels(frame) -> np.ndarray:
    with open_source(Path(frame.source)) as source:
        return source.frame(0).pixels.astype(np.float64)


def master(frames) -> np.ndarray:
    images = [ccdproc.CCDData(pixels(frame), unit="adu") for frame in frames]
    clipping = {"sigma_clip_low_thresh": 5, "sigma_clip_high_thresh": 5}
    robust = {"sigma_clip_func": np.ma.median, "sigma_clip_dev_func": mad_std}
    return ccdproc.combine(images, sigma_clip=True, **clipping, **robust).data


def ccdproc_dark(library, epoch) -> np.ndarray | None:
    def frames(of):
        return [library.by_id[dark] for dark in of.darks]

    if len(epoch.darks) > 1:
        return master(frames(epoch)[:-1])
    setting = epoch.setting
    alike = [e for e in library.epochs if abs(e.setting.temperature_c - setting.temperature_c) < 1]
    biases = [e for e in alike if not e.setting.exposure_s]
    darks = [e for e in alike if e.setting.exposure_s and len(e.darks) > 2]
    if not (biases and darks):
        return None
    bias, scale = master(frames(biases[0])), setting.exposure_s / darks[0].setting.exposure_s
    return bias + scale * (master(frames(darks[0])) - bias)


def compare(folder: Path, scratch: Path) -> None:
    plat.ingest(everything := plat.Workspace(scratch / "all"), folder, "camera", **SUPPLIED)
    library = everything.library("camera")
    for epoch in library.epochs:
        if not (len(epoch.darks) >= 4 or epoch.setting.exposure_s >= 150):
            continue
        if (dark := ccdproc_dark(library, epoch)) is None:
            continue
        held, place = library.by_id[epoch.darks[-1]], scratch / epoch.calibration
        others = [frame.source for frame in library.frames if frame != held]
        others = [path for path in others if "flat" not in Path(path).parent.name]
        plat.ingest(workspace := plat.Workspace(place), others, "camera", **SUPPLIED)
        (outcome,) = plat.calibrate(workspace, held.source, "camera", place / "out", **SUPPLIED)
        output = place / "out" / outcome.output
        ours, error, flags = (fits.getdata(output, name) for name in (0, "ERR", "DQ"))
        ours, theirs = (image - np.median(image) for image in (ours, pixels(held) - dark))
        # Cosmic rays in the held-out dark are far out in both residuals, and no master's fault.
        kept = np.minimum(np.abs(ours), np.abs(theirs)) < 8 * error
        kept &= flags & Quality.INTERPOLATED == 0  # these would flatter plat
        rms = [np.sqrt(np.mean(image[kept] ** 2)) for image in (theirs, ours)]
        print(
            f"| {folder.name} | {epoch.setting.conditions} | {len(epoch.darks) - 1 or 'scaled'} "
            f"| {rms[0]:.3f} | {rms[1]:.3f} | {np.std(ours[kept] / error[kept]):.3f} |",
            flush=True,
        )


if __name__ == "__main__":
    print("| Camera | Setting | Darks | ccdproc | plat | Residual / ERR |")
    for argument in sys.argv[1:]:
        with tempfile.TemporaryDirectory() as folder:
            compare(Path(argument), Path(folder))
