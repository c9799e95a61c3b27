"""Parts of frames as pictures, all stretched alike so that they can be compared."""

from collections.abc import Mapping, Sequence
from io import BytesIO

import numpy as np
from PIL import Image, ImageDraw, ImageFont
from scipy import ndimage

from plat.report.page import Picture
from plat.sensor import mosaic
from plat.sensor.frame import Pixels, RowOrder
from plat.sensor.robust import sample, sigma_of

REMOVED_SIGMAS = 4
_NIGHT = "#111827"


def crops(images: Sequence[Pixels], cfa: str | None = None) -> list[Picture]:
    """The first image, the noisy one, sets the stretch of all."""
    return [png(codes) for codes in _stretched(images, cfa)]


def removed_noise(before: Pixels, after: Pixels) -> Picture:
    """Mid grey is zero. Any structure in it is light that the denoiser took."""
    return png(_removed(before, after))


def before_after(
    before: Pixels, after: Pixels, cfa: str | None = None, side_px: int = 320
) -> bytes:
    """A PNG of the busiest part of a frame: before, after and the noise removed, with labels."""
    area = busiest_area(after, side_px, mosaic.period_of(cfa))
    first, second = _stretched([before[area], after[area]], cfa)
    panels = {"Before": first, "After": second, "Removed": _removed(before[area], after[area])}
    return png(np.asarray(_side_by_side(panels))).content


def busiest_area(image: Pixels, side_px: int, period: int = 1) -> tuple[slice, slice]:
    """The square with the most light above the background. It starts on a mosaic's first cell."""
    step = period * max(side_px // 16 // period, 1)
    if min(image.shape) < 2 * step:
        return np.s_[:side_px, :side_px]
    blocks = block_reduce(np.nan_to_num(image, posinf=0, neginf=0), step).mean(axis=(1, 3))
    light = np.arcsinh((blocks - np.median(blocks)) / (sigma_of(sample(blocks)) or 1))
    busy = ndimage.gaussian_filter(light.clip(0), side_px / step / 4, mode="constant")
    centre = np.unravel_index(busy.argmax(), busy.shape)
    top, left = (
        max(min(at * step + (step - side_px) // 2, length - side_px), 0) // period * period
        for at, length in zip(centre, image.shape, strict=True)
    )
    return np.s_[top : top + side_px, left : left + side_px]


def upright(image: Pixels, row_order: RowOrder | None) -> Pixels:
    """Top row first. Unless it says otherwise, FITS starts at the bottom."""
    return image if row_order == "top-down" else image[::-1]


def block_reduce(image: Pixels, side: int) -> Pixels:
    """Whole blocks, to be reduced over axes 1 and 3."""
    rows, columns = (length // side for length in image.shape)
    return image[: rows * side, : columns * side].reshape(rows, side, columns, side)


def _stretched(images: Sequence[Pixels], cfa: str | None) -> list[Pixels]:
    """Linear through the noise and logarithmic above it, as 8-bit codes."""
    shown = [_in_colour(np.nan_to_num(image, posinf=0, neginf=0), cfa) for image in images]
    sky = np.percentile(shown[0], 35, axis=(0, 1))
    sigma = sigma_of(sample(np.diff(shown[0][:, ::2], axis=1).ravel())) / np.sqrt(2) or 1.0
    black, knee = sky - 1.2 * sigma, 3 * sigma
    white = np.arcsinh(max(np.percentile(shown[0] - black, 99.8), 10 * sigma) / knee)
    return [_codes(np.arcsinh((image - black) / knee) / white) for image in shown]


def _removed(before: Pixels, after: Pixels) -> Pixels:
    removed = np.nan_to_num(before - after)
    return _codes(0.5 + removed / (2 * REMOVED_SIGMAS * (sigma_of(sample(removed)) or 1)))


def _in_colour(image: Pixels, cfa: str | None) -> Pixels:
    """A plain interpolation, for looking at only."""
    if not cfa:
        return image
    colours = mosaic.repeated(mosaic.cell_of(cfa), image.shape)
    planes = []
    for own in (colours == colour for colour in "RGB"):
        total, weight = (ndimage.uniform_filter(p.astype(float), 3) for p in (image * own, own))
        planes.append(np.where(own, image, total / np.maximum(weight, 1e-6)))
    return np.dstack(planes)


def _codes(levels: Pixels) -> Pixels:
    return (levels.clip(0, 1) * 255).round().astype(np.uint8)


def _side_by_side(panels: Mapping[str, Pixels]) -> Image.Image:
    rows, columns = next(iter(panels.values())).shape[:2]
    zoom, gap, label = max(round(560 / max(rows, columns)), 1), 12, 44
    width, height = columns * zoom, rows * zoom
    sheet = Image.new("RGB", ((width + gap) * len(panels) + gap, label + height + gap), _NIGHT)
    for number, (name, codes) in enumerate(panels.items()):
        left = gap + number * (width + gap)
        panel = Image.fromarray(codes).resize((width, height), Image.Resampling.NEAREST)
        sheet.paste(panel, (left, label))
        ImageDraw.Draw(sheet).text((left, 9), name, "white", ImageFont.load_default(24))
    return sheet


def png(codes: Pixels) -> Picture:
    Image.fromarray(codes).save(content := BytesIO(), "png")
    return Picture(content.getvalue(), "image/png")
