"""Releases through `mlflow.pyfunc.load_model("models:/CAMERA/VERSION")`."""

import tempfile
from dataclasses import asdict, replace
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from plat.errors import PlatError
from plat.methods.denoise import denoise
from plat.registry.parcel import Parcel
from plat.sensor.frame import Frame, FrameInfo, Kind, Pixels
from plat.sensor.setting import Tolerances
from plat.store.library import Library
from plat.store.store import Store
from plat.store.weights import decode
from plat.workflows.frames.calibrator import Calibrator


class ReleaseModel:
    """Takes a raw frame of the release's own setting, in its darks' row order."""

    def __init__(self, parcel: Parcel) -> None:
        self._folder = tempfile.TemporaryDirectory(prefix="plat")
        store, release = Store(Path(self._folder.name)), parcel.release
        epoch = replace(parcel.epoch, calibration=store.put_calibration(parcel.calibration))
        library, releases = Library(epochs=(epoch,)), {epoch.calibration: release}
        self.calibrator = Calibrator(release.camera, store, library, releases, Tolerances())
        self.network = decode(parcel.network)
        self.info = FrameInfo(
            kind=Kind.LIGHT,
            exposure_s=epoch.setting.exposure_s,
            temperature_c=epoch.setting.temperature_c,
            observed_at=epoch.darks_until,
            **asdict(epoch.setting.readout),
        )

    def predict(self, model_input: ArrayLike, params: object = None) -> Pixels:
        """Return the calibrated and denoised frame."""
        pixels = np.asarray(model_input)
        if pixels.shape != self.info.shape:
            raise PlatError(f"The frame's shape is {pixels.shape}. Give one of {self.info.shape}.")
        match = self.calibrator.match(Frame(pixels, self.info))
        return denoise(self.network, self.calibrator.apply(match).image)
