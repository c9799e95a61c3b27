"""A calibration's maps as pictures of at most a few hundred pixels a side."""

from io import BytesIO

import numpy as np
from matplotlib import colormaps, colors
from PIL import Image
from scipy import ndimage

from plat.report.crops import block_reduce, upright
from plat.report.page import Figure, Picture, plain
from plat.sensor.calibration import Calibration
from plat.sensor.frame import Pixels, Quality
from plat.sensor.mosaic import period_of
from plat.sensor.robust import sample

SIDE_PX = 720
LOSSLESS_PIXELS = 300**2
_BACKGROUND = "#111827"
# Each is painted over those before it.
_DEFECTS = {
    Quality.HOT: ("#ffb347", "hot"),
    Quality.TELEGRAPH: ("#b99cff", "telegraph"),
    Quality.BAD_COLUMN: ("#4fd1a1", "in bad columns"),
    Quality.DEAD: ("#4db8ff", "dead"),
    Quality.SATURATED: ("#ff5c7a", "saturated"),
}


def calibration_maps(calibration: Calibration) -> list[Figure]:
    shape, order = calibration.master_adu.shape, calibration.row_order
    side = -(-max(shape) // SIDE_PX)
    side = min(side + -side % period_of(calibration.cfa) if side > 1 else 1, *shape)
    master = _smoothed(upright(calibration.master_adu, order), side)
    noise = np.sqrt(_smoothed(upright(calibration.variance_adu2, order), side))
    blocks = f" Shown in blocks of {side} x {side} pixels." if side > 1 else ""
    return [
        Figure(_coloured(master, "magma"), "Master dark", f"What is taken from a light.{blocks}"),
        Figure(_coloured(noise, "viridis"), "Noise", "Of each pixel, from one dark to the next."),
        Figure(_defects(upright(calibration.defects, order), side), "Defects"),
    ]


def _smoothed(image: Pixels, side: int) -> Pixels:
    """Hot pixels are clipped first, or they would hide glow and banding."""
    low, high = np.nanpercentile(sample(image), (0.1, 99))
    return block_reduce(np.nan_to_num(image.clip(low, high), nan=low), side).mean(axis=(1, 3))


def _coloured(values_adu: Pixels, name: str) -> Picture:
    """The scale spans what survives a median, and most single pixels."""
    broad = np.percentile(ndimage.median_filter(values_adu[::2, ::2], 3), (0.2, 99.9))
    single = np.percentile(values_adu, (2, 95))
    low, high = float(min(broad[0], single[0])), float(max(broad[1], single[1]))
    high = max(high, low * 1.1 if name == "viridis" else low, low + 1e-6)
    levels = (values_adu - low) / (high - low)
    bar = tuple(colors.to_hex(colour) for colour in colormaps[name](np.linspace(0, 1, 9)))
    scale = plain(low), f"{plain(high)} ADU", bar
    return Picture(*_encoded(colormaps[name](levels, bytes=True)[..., :3]), scale=scale)


def _defects(bits: Pixels, side: int) -> Picture:
    """A block's brightness shows how many of its pixels are flagged."""
    shape = block_reduce(bits, side).shape[::2]
    painted, legend = np.full((*shape, 3), colors.to_rgb(_BACKGROUND)), []
    for bit, (colour, name) in _DEFECTS.items():
        flagged = bits & np.uint8(bit) != 0
        if total := int(np.count_nonzero(flagged)):
            counts = block_reduce(flagged, side).sum(axis=(1, 3))
            cover = (counts / max(np.percentile(counts, 99), 1)).clip(0, 1)[..., None]
            painted += cover * (colors.to_rgb(colour) - painted)
            legend.append((colour, f"{total:,} {name}"))
    content = _encoded((painted * 255).round().astype(np.uint8))
    return Picture(*content, legend=tuple(legend) or ((_BACKGROUND, "none"),))


def _encoded(rgb: Pixels) -> tuple[bytes, str]:
    form = "png" if rgb[..., 0].size <= LOSSLESS_PIXELS else "webp"
    Image.fromarray(rgb).save(content := BytesIO(), form, quality=75, method=2)
    return content.getvalue(), f"image/{form}"
