"""Calibrate and denoise arrays and astropy's CCDData, by the same code as files."""

from collections.abc import Mapping
from copy import copy
from dataclasses import dataclass, field, replace
from datetime import datetime
from pathlib import PurePath
from typing import TYPE_CHECKING, Any, TypedDict, Unpack
from warnings import warn

import numpy as np

from plat.errors import PlatError, UsageError
from plat.formats.cards import Header, make_header
from plat.formats.header import Overrides, translate
from plat.formats.parse import parse_header
from plat.formats.profile import Profile
from plat.sensor.frame import Frame, FrameInfo, Pixels, Quality
from plat.workflows.frames.pipeline import Pipeline
from plat.workflows.frames.recipe import Recipe

if TYPE_CHECKING:
    from astropy.nddata import CCDData

type Data = Pixels | CCDData
UNTRUSTED = Quality.SATURATED | Quality.NOT_FINITE | Quality.INTERPOLATED


class Facts(TypedDict, total=False):
    """What a header may lack."""

    exposure_s: float | None
    temperature_c: float | None
    date: datetime | None


@dataclass(frozen=True)
class Image:
    """The planes of an output file. Measure on `sci`, which is linear in the light received."""

    sci: Pixels
    err: Pixels
    dq: Pixels
    denoised: Pixels | None
    header: dict[str, Any]  # the input's keywords, and the provenance
    unit: Any = "adu"
    wcs: Any = None
    _fits_header: Any = field(default=None, repr=False)  # a dict has no room for lines of HISTORY

    def to_ccddata(self, *, denoised: bool = False) -> "CCDData":  # noqa: UP037
        """Return `sci` with its uncertainty, or the denoised image, masked where it saw no sky."""
        from astropy.nddata import CCDData, StdDevUncertainty

        if denoised and self.denoised is None:
            raise PlatError("This image was only calibrated. Call `denoise` instead.")
        return CCDData(
            self.denoised if denoised else self.sci,
            uncertainty=None if denoised else StdDevUncertainty(self.err),
            mask=self.dq & np.uint8(UNTRUSTED) != 0,
            meta=(self._fits_header or self.header).copy(),
            unit=self.unit,
            wcs=self.wcs,
        )


class Model:
    """Releases pinned when they were loaded. Reuse it: it keeps maps and weights in memory."""

    def __init__(self, pipeline: Pipeline) -> None:
        self._workspace, self._calibrator = pipeline.workspace, pipeline.calibrator
        self._pipelines = {pipeline.recipe: pipeline}
        camera = self._calibrator.camera if self._calibrator else None
        self._profile = self._workspace.profile(camera) if camera else Profile()

    def calibrate(
        self, data: Data, header: Mapping[str, Any] | None = None, **facts: Unpack[Facts]
    ) -> Image:
        """`header` and `facts` say which darks fit."""
        if not self._calibrator:
            raise PlatError("This model has no darks. Load it with a camera or a release.")
        return self.denoise(data, header, method=None, **facts)

    def denoise(
        self,
        data: Data,
        header: Mapping[str, Any] | None = None,
        *,
        exposure_s: float | None = None,
        temperature_c: float | None = None,
        date: datetime | None = None,
        variance: Pixels | float | None = None,
        method: str | None = "mlp",
        strength: float = 1.0,
        device: str = "auto",
    ) -> Image:
        """`header` and the next three say which darks fit. `variance` is of a calibrated image."""
        ccd: Any = data if hasattr(data, "meta") else None
        pixels = _pixels_of(data if ccd is None else np.ma.array(ccd.data, mask=ccd.mask))
        header = header or (ccd.meta if ccd is not None else {})
        overrides = Overrides.of(None, exposure_s, temperature_c, date)
        info = translate(_cards_of(header), pixels.shape, PurePath(), self._profile, overrides)
        frame = Frame(pixels, info if header else self._with_known_readout(info))
        if variance is not None and self._calibrator:
            raise UsageError(
                "`variance` is for calibrated images. Load the model without a camera."
            )
        if variance is not None:
            variance = _variance_of(variance, pixels.shape)
        elif ccd is not None and ccd.uncertainty is not None:
            from astropy.nddata import VarianceUncertainty

            variance = ccd.uncertainty.represent_as(VarianceUncertainty).array
        recipe = Recipe(method, strength, device=device)
        pipeline = self._pipelines.setdefault(
            recipe, Pipeline(self._workspace, self._calibrator, recipe)
        )
        product = pipeline.produce(frame, pipeline.match(frame), variance)
        for notice in product.notices:
            warn(notice, stacklevel=2)
        planes = product.planes
        stated = dict(header) | {name: value for name, (value, _) in product.cards.items()}
        image = Image(planes["SCI"], planes["ERR"], planes["DQ"], planes.get("DENOISED"), stated)
        if hasattr(header, "tostring"):
            image = replace(image, _fits_header=copy(header))
            image._fits_header.update(product.cards)
        if ccd is None:
            return image
        top, left = product.origin
        return replace(image, unit=ccd.unit, wcs=ccd.wcs and ccd.wcs[top:, left:])

    def _with_known_readout(self, info: FrameInfo) -> FrameInfo:
        """A bare array states no binning, but its shape tells it."""
        epochs = self._calibrator.library.epochs if self._calibrator else ()
        readouts = [epoch.setting.readout for epoch in epochs]
        binnings = {readout.binning for readout in readouts if readout.shape == info.shape}
        return replace(info, binning=binnings.pop()) if len(binnings) == 1 else info


def _pixels_of(data: Any) -> Pixels:
    pixels = np.asarray(data)
    if pixels.ndim != 2 or pixels.dtype.kind not in "uif" or not pixels.size:
        raise PlatError(
            f"An image is a 2-D array of numbers, not {pixels.dtype} of shape {pixels.shape}. "
            "Pass one frame at a time."
        )
    if np.ma.is_masked(data):
        return np.ma.filled(data.astype(np.float32), np.nan)
    return pixels.astype(pixels.dtype.newbyteorder("="), copy=False)


def _variance_of(stated: Pixels | float, shape: tuple[int, ...]) -> Pixels:
    if np.shape(stated) not in ((), shape) or not np.any(np.greater(stated, 0)):
        raise UsageError(f"`variance` is a positive number, or an array of them of shape {shape}.")
    return np.broadcast_to(np.asarray(stated, np.result_type(stated, np.float32)), shape)


def _cards_of(header: Mapping[str, Any]) -> Header:
    if hasattr(header, "tostring"):  # astropy's, whose comments may hold units
        return parse_header(header.tostring().encode())
    return make_header((name.upper(), value) for name, value in header.items())
