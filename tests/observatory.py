"""A simulated camera that writes its frames as files, for the tests of whole workflows."""

import itertools
import subprocess
import sys
from dataclasses import replace
from datetime import UTC, datetime, timedelta

import numpy as np
from astropy.io import fits

import plat
from plat.formats.write import write_frame
from plat.sensor.frame import Frame, FrameInfo, Kind
from plat.simulate.camera import SimulatedCamera

START = datetime(2024, 1, 1, 20, tzinfo=UTC)
PLAT = [sys.executable, "-m", "plat"]


class Observatory:
    def __init__(self, workspace, folder, name="cam", shape=(96, 128), seed=0, **flaws):
        self.workspace, self.folder, self.name = workspace, folder / name, name
        self.camera = SimulatedCamera(shape, seed, **{"hot_fraction": 0.01, **flaws})
        self.rng = np.random.default_rng([seed, 1])
        self._numbers = itertools.count()

    def save(self, pixels, kind, exposure_s=60.0, temperature_c=-10.0, day=0, name=None, **facts):
        number = next(self._numbers)
        info = FrameInfo(
            pixels.shape,
            Kind(kind),
            exposure_s=exposure_s,
            temperature_c=temperature_c,
            set_point_c=temperature_c,
            observed_at=START + timedelta(days=day, seconds=10 * number),
            e_per_adu=self.camera.e_per_adu,
            cfa=self.camera.cfa,
        )
        path = self.folder / (name or f"{kind}/{number:04}.fits")
        path.parent.mkdir(parents=True, exist_ok=True)
        write_frame(path, Frame(np.ascontiguousarray(pixels), replace(info, **facts)))
        return path

    def expose(self, sky=0.0, exposure_s=60.0, temperature_c=-10.0, day=0):
        return self.camera.expose(sky, exposure_s, temperature_c, day, self.rng)

    def light(self, sky=200.0, exposure_s=60.0, temperature_c=-10.0, day=0, **facts):
        conditions = exposure_s, temperature_c, day
        return self.save(self.expose(sky, *conditions), "light", *conditions, **facts)

    def darks(self, count=6, exposure_s=60.0, temperature_c=-10.0, day=0, **facts):
        conditions, kind = (exposure_s, temperature_c, day), "dark" if exposure_s else "bias"
        return [
            self.save(self.expose(0.0, *conditions), kind, *conditions, **facts)
            for _ in range(count)
        ]

    def flats(self, count=4, level_adu=20_000.0, day=0, **facts):
        frames = (self.camera.flat(level_adu, self.rng) for _ in range(count))
        return [self.save(frame, "flat", 0.0, day=day, **facts) for frame in frames]

    def ingest(self, *paths):
        result = plat.ingest(self.workspace, [p for group in paths for p in group], self.name)
        assert result.errors == []
        return result

    def run(self, paths, **options):
        return plat.denoise(
            self.workspace, paths, self.name, self.out, **{"method": None, **options}
        )

    def calibrated(self, path, **options):
        """Return the planes of one light's output by name, and its header as "header"."""
        (outcome,) = self.run(path, **options)
        assert outcome.status != "failed", outcome.message
        with fits.open(self.out / outcome.output, memmap=False) as hdus:
            planes = {hdu.name: hdu.data for hdu in hdus}
            return {"SCI": hdus[0].data, **planes, "header": hdus[0].header}

    def refusal(self, path, **options):
        (outcome,) = self.run(path, **options)
        assert outcome.status == "failed"
        assert not (self.out / outcome.output).exists()
        return outcome.message

    @property
    def out(self):
        return self.folder / "out"

    @property
    def library(self):
        return self.workspace.library(self.name)


def pulls(planes, truth):
    return (planes["SCI"] - truth) / planes["ERR"]


def run_plat(*arguments, workspace, **options):
    command = [*PLAT, *map(str, arguments), "--workspace", str(workspace.path)]
    return subprocess.run(command, capture_output=True, text=True, **options)
