"""One frame in, its planes and provenance out. Files, arrays and Ray's actors all come here."""

from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import dataclass
from functools import cache, cached_property, partial
from threading import Lock
from typing import Any

import numpy as np

from plat.errors import UsageError
from plat.memory import give_back_memory
from plat.sensor.correct import Calibrated
from plat.sensor.frame import LARGE_FRAME_PIXELS, Frame, Pixels, Quality
from plat.sensor.noise import NoisyImage
from plat.sensor.overscan import trim_origin
from plat.store.files import content_id
from plat.store.weights import base_weights, decode
from plat.workflows.device import local_device
from plat.workflows.frames import other_methods
from plat.workflows.frames.calibrator import Calibrator, Match
from plat.workflows.frames.recipe import Recipe
from plat.workflows.workspace import Workspace

Denoiser = Callable[[NoisyImage], Pixels]
Cards = dict[str, tuple[Any, str]]
_ONE_AT_A_TIME = Lock()


@dataclass(frozen=True)
class Product:
    planes: dict[str, Pixels]  # the primary image first
    cards: Cards
    origin: tuple[int, int]  # the input's row and column at which the planes start
    notices: tuple[str, ...]


@dataclass(frozen=True)
class Pipeline:
    """Without a calibrator, it takes frames that are already calibrated."""

    workspace: Workspace
    calibrator: Calibrator | None
    recipe: Recipe

    @classmethod
    def of(
        cls, workspace: Workspace, camera: str | None, recipe: Recipe, release: str | None = None
    ) -> Pipeline:
        if camera is None and (release or recipe.method is None):
            raise UsageError("Give --camera.")
        calibrator = Calibrator.of(workspace, camera, recipe.dark, release) if camera else None
        return cls(workspace, calibrator, recipe)

    def match(self, frame: Frame) -> Match | None:
        return self.calibrator.match(frame) if self.calibrator else None

    def basis(self, match: Match | None) -> str:
        """Describe all that a frame's planes depend on, other than the frame."""
        if not (match and self.calibrator):
            return repr((self.recipe, _base_network()))
        gains = self.calibrator.library.flat_gains(match.choice.epoch.setting.readout)
        choice = match.choice
        scaling = choice.calibrations, choice.anchor_share, choice.exposure_ratio, choice.warming
        return repr((self.recipe, match.release.id, scaling, match.flat and match.flat.flat, gains))

    def produce(
        self,
        frame: Frame,
        match: Match | None,
        variance: Pixels | None = None,
        quality: Pixels | None = None,
    ) -> Product:
        """`variance` and `quality` are the planes that came with a calibrated frame."""
        # A large frame's maps make room for the denoiser, and are read again for the next.
        frugal = bool(self.recipe.method) and frame.pixels.size > LARGE_FRAME_PIXELS
        between_stages = give_back_memory if frugal else lambda: None
        between_stages()
        if match and self.calibrator:
            calibrated = self.calibrator.apply(match, frugal=frugal)
            origin, cards = trim_origin(frame.info), _provenance(match, calibrated)
        else:
            calibrated, origin = _as_it_is(frame, variance, quality), (0, 0)
            cards = {"PLATREL": (f"base-{_base_network()[:10]}", "release")}
        recipe, planes, turned = self.recipe, {}, match and match.turned
        if recipe.method:
            with _ONE_AT_A_TIME:
                denoiser = self._denoiser(match)
            del frame, match
            between_stages()
            planes["DENOISED"] = self._denoised(calibrated.image, denoiser)
            between_stages()
            cards["PLATMETH"] = recipe.method, "denoiser"
            cards["PLATSTR"] = recipe.strength, "share of the noise removed"
        if "SCI" in recipe.planes or not recipe.method:
            planes["SCI"] = calibrated.image.pixels
        if "ERR" in recipe.planes:
            planes["ERR"] = calibrated.error()
        if "DQ" in recipe.planes:
            planes["DQ"] = calibrated.quality
        if turned:
            planes = {name: plane[::-1] for name, plane in planes.items()}
        return Product(planes, cards, origin, calibrated.notices)

    def _denoised(self, image: NoisyImage, denoiser: Denoiser) -> Pixels:
        # Frames share the network's threads and fill each other's gaps. Others need more memory.
        with nullcontext() if self.recipe.method == "mlp" else _ONE_AT_A_TIME:
            denoised = denoiser(image)
        if self.recipe.strength < 1:
            denoised = image.pixels + np.float32(self.recipe.strength) * (denoised - image.pixels)
        return denoised

    @cached_property
    def _denoisers(self) -> dict[str | None, Denoiser]:
        return {}

    def _denoiser(self, match: Match | None) -> Denoiser:
        from plat.methods.denoise import denoise

        method, device = self.recipe.method, local_device(self.recipe.device)
        key = None
        if match:
            key = match.release.network if method == "mlp" else match.release.calibration
        if key in self._denoisers:
            return self._denoisers[key]
        if method == "mlp":
            weights = self.workspace.store.network(key) if key else base_weights()
            made: Denoiser = partial(denoise, decode(weights), device=device)
        else:
            camera, epoch = (match.release.camera, match.choice.epoch) if match else (None, None)
            made = other_methods.denoiser(
                str(method), self.workspace, camera, epoch, device, self.recipe.options
            )
            self._denoisers.clear()  # these hold maps of the sensor
        return self._denoisers.setdefault(key, made)


@cache
def _base_network() -> str:
    return content_id(base_weights())


def _as_it_is(frame: Frame, variance: Pixels | None, quality: Pixels | None) -> Calibrated:
    from plat.methods.blind import noise_of

    image = noise_of(frame.pixels, variance, frame.info.cfa)
    flags = image.unusable * np.uint8(Quality.NOT_FINITE)
    if quality is not None and quality.shape == flags.shape:
        flags |= quality
    return Calibrated(image, flags, notices=image.notices)


def _provenance(match: Match, calibrated: Calibrated) -> Cards:
    cards: Cards = {
        "PLATREL": (match.release.id, "release"),
        "PLATCAL": (match.release.calibration, "calibration"),
        "CALSTAT": ("BDF" if match.flat else "BD", "bias, dark and flat steps applied"),
    }
    if match.flat:
        cards["PLATFLAT"] = match.flat.flat, "flat"
    if match.dark.scale is not None:
        cards["DARKSCL"] = round(float(match.dark.scale), 5), "scale of the dark's hot pixels"
    if gain := calibrated.gain:
        cards["PLATGAIN"] = round(gain.e_per_adu, 5), f"[e-/ADU] in ERR, from {gain.source}"
    return cards
