"""The papers' denoisers, made ready for a camera: they need its darks, and no `plat train`."""

import logging
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from plat.errors import PlatError, UsageError, require_choice
from plat.store.files import stamp_of

if TYPE_CHECKING:
    from plat.methods.mrf import Deviations
    from plat.methods.thesis import Thesis
    from plat.methods.trials import Denoiser
    from plat.sensor.epoch import Epoch
    from plat.sensor.frame import Pixels
    from plat.sensor.noise import DarkResiduals, NoisyImage
    from plat.workflows.studies.dark_sample import DarkSample
    from plat.workflows.workspace import Workspace

log = logging.getLogger(__name__)
METHODS = ("df-map", "mrf", "bm3d", "thesis")
SAMPLE_PX = 256
OWNERS = {
    "weight": ("df-map", "mrf"),
    "power": ("df-map",),
    "coupling": ("mrf",),
    "smooth": ("mrf",),
    "sigma": ("bm3d",),
    "thesis": ("thesis",),
}


@dataclass(frozen=True)
class MethodOptions:
    weight: float | None = None  # lambda; None chooses it on validation data
    power: float = 1.0
    coupling: bool = False
    smooth: Path | None = None  # an image that is above zero where the sky is featureless
    sigma: str = "stabilised"
    thesis: str = ""  # see `thesis_settings`
    mask_stamp: str = field(default="", init=False)  # so that a redrawn mask is a new option

    def __post_init__(self) -> None:
        if self.smooth and Path(self.smooth).is_file():
            object.__setattr__(self, "mask_stamp", stamp_of(Path(self.smooth)))

    def check(self, method: str) -> None:
        """Raise UsageError unless `method`, which may be `mlp`, can run with these options."""
        require_choice("method", method, ("mlp", *METHODS))
        for name, methods in OWNERS.items():
            if getattr(self, name) != getattr(MethodOptions, name) and method not in methods:
                flag = name.replace("weight", "lambda")
                raise UsageError(f"--{flag} belongs to --method {' and '.join(methods)}.")
        if not (1 <= self.power <= 2 and 0 <= (self.weight or 0) <= 1e6):
            raise UsageError("Give a --power from 1 to 2, and a --lambda from 0 to 1e6.")
        if self.sigma not in ("stabilised", "mean"):
            raise UsageError(f"unknown --sigma {self.sigma!r}. Give stabilised or mean.")
        if self.smooth and not self.mask_stamp:
            raise UsageError(f"{self.smooth}: no such file. Give --smooth an image of the mask.")
        if method == "bm3d":
            from plat.methods.bm3d import require

            require()
        if method == "thesis":
            thesis_settings(self.thesis)


def denoiser(
    method: str,
    workspace: Workspace,
    camera: str | None,
    epoch: Epoch | None,
    device: str = "cpu",
    options: MethodOptions | None = None,
) -> Denoiser:
    """Return a function of images in the calibration's row order. Making it takes seconds."""
    from plat.workflows.frames.mrf_darks import LibraryDeviations
    from plat.workflows.studies.dark_sample import DarkSample, can_hold_out

    options = options or MethodOptions()
    options.check(method)
    sample = deviations = None
    if camera and epoch and not epoch.imported:
        if can_hold_out(epoch) and options.weight is None and method != "bm3d":
            sample = DarkSample.read(workspace, camera, epoch, SAMPLE_PX)
        if method == "mrf":
            deviations = LibraryDeviations(workspace.store, workspace.library(camera), epoch)
    if method == "mrf" and not deviations:
        log.warning("Without raw darks, the MRF takes every pixel's noise to be Gaussian")
    made, weight = prepared(method, options, sample, deviations, device)
    if weight is not None and options.weight is None:
        darks = "darks" if sample else "simulated darks"
        log.info("%s: lambda %g does best on validation scenes and %s", method, weight, darks)
    return made


def prepared(
    method: str,
    options: MethodOptions,
    sample: DarkSample | None,
    deviations: Deviations | None,
    device: str = "cpu",
) -> tuple[Denoiser, float | None]:
    """Return a denoiser and its lambda. It learns from the sample's library, and no other dark."""
    from plat.methods import bm3d
    from plat.methods.df_map import df_map
    from plat.methods.mrf import Field, mrf
    from plat.methods.tuning import best_weight, validation_gain_db

    if method == "bm3d":
        return bm3d.stabilised if options.sigma == "stabilised" else bm3d.with_mean_sigma, None
    if method == "thesis":
        return _thesis(options.thesis, sample, device), None

    def weighted(weight: float, darks: Deviations | None) -> Denoiser:
        if method == "df-map":
            return partial(df_map, weight=weight, power=options.power, device=device)
        return partial(mrf, field=Field(weight, coupling=options.coupling), deviations=darks)

    weight = options.weight
    if weight is None:
        residuals = sample.validation.residuals if sample else _simulated_residuals()
        darks = sample.validation.deviations if sample else None
        weight = best_weight(method, lambda w: validation_gain_db(weighted(w, darks), residuals))
    if options.smooth:
        return partial(_masked, weighted(weight, deviations), _mask(options.smooth)), weight
    return weighted(weight, deviations), weight


def thesis_settings(text: str, base: Thesis | None = None) -> tuple[Thesis, bool]:
    """Read `depth=2,noise=gaussian`. Return the network, and whether its noise is Gaussian."""
    from dataclasses import asdict

    from plat.methods.thesis import REDUCED, Thesis

    values: dict[str, Any] = asdict(base or REDUCED) | {"noise": "camera"}
    for setting in filter(None, text.split(",")):
        name, _, value = (part.strip() for part in setting.partition("="))
        try:
            values[name] = type(values[name])(value)
        except KeyError, ValueError:
            raise UsageError(
                f"--thesis {setting!r}: give NAME=VALUE, for any of {', '.join(values)}."
            ) from None
    if (noise := values.pop("noise")) not in ("camera", "gaussian"):
        raise UsageError(f"--thesis noise={noise}: give camera or gaussian.")
    config = Thesis(**values)
    config.recipe(0)
    return config, noise == "gaussian"


def _thesis(settings: str, sample: DarkSample | None, device: str) -> Denoiser:
    from plat.methods.thesis import trained
    from plat.methods.thesis_pairs import Noise, ThesisPairs, simulated_images

    config, gaussian = thesis_settings(settings)
    noise = Noise.of(sample.library_residuals if sample else _simulated_residuals())
    images = simulated_images(24, SAMPLE_PX, noise.sigma, seed=0)
    pairs = ThesisPairs(images, noise.gaussian() if gaussian else noise, device)
    return trained(config, pairs).denoise_light


def _simulated_residuals() -> DarkResiduals:
    import numpy as np

    from plat.simulate.camera import SimulatedCamera
    from plat.simulate.residuals import simulated_residuals

    return simulated_residuals(SimulatedCamera(), np.random.default_rng(0))


def _mask(path: Path) -> Pixels:
    from plat.formats.read import read_clean

    return read_clean(path)[0] > 0


def _masked(method: Callable[..., Pixels], mask: Pixels, image: NoisyImage) -> Pixels:
    if mask.shape != image.pixels.shape:
        sizes = (f"{columns}x{rows}" for rows, columns in (image.pixels.shape, mask.shape))
        raise PlatError(
            "it is {} and the --smooth mask {}. Draw the mask on a calibrated frame.".format(*sizes)
        )
    return method(image, smooth=mask)
