"""BM3D, the classical yardstick. It expects one sigma for the whole image, so it is given one."""

from importlib.util import find_spec

import numpy as np
from scipy import ndimage

from plat.errors import UsageError
from plat.methods.planes import by_planes
from plat.sensor.frame import Pixels
from plat.sensor.noise import NoisyImage
from plat.sensor.robust import sample

TILE_PX, HALO_PX = 1024, 24
LEAST_PX = 16  # the library crashes on images no larger than its blocks
HOT_VARIANCES = 3
STABILISED_SIGMA = 1.05  # on sky, BM3D does best a little above the true sigma


def installed() -> bool:
    return find_spec("bm3d") is not None


def require() -> None:
    if not installed():
        raise UsageError(
            "BM3D is not installed, as its licence allows non-commercial use only. "
            "If that suits you, run in plat's clone: pip install '.[bm3d]'."
        )


def mean_sigma(image: NoisyImage) -> float:
    """Return the mean over pixels of the darks' sigma, which knows nothing of photon noise."""
    return float(np.sqrt(sample(image.floor_adu2)).mean())


def true_sigma(image: NoisyImage, clean: Pixels) -> float:
    """Equation 6.6 of Schober (2013). It needs the clean image, so only a comparison has it."""
    return float(np.std(image.pixels - clean, ddof=1))


def with_sigma(image: NoisyImage, sigma_adu: float) -> Pixels:
    return by_planes(image, lambda plane: _filter(plane.pixels, sigma_adu), TILE_PX, HALO_PX)


def with_mean_sigma(image: NoisyImage) -> Pixels:
    return with_sigma(image, mean_sigma(image))


def stabilised(image: NoisyImage) -> Pixels:
    """Repair hot pixels, and even out photon noise by the generalised Anscombe transform."""

    def denoise(plane: NoisyImage) -> Pixels:
        floor, slope = float(np.median(plane.floor_adu2)), float(np.median(plane.slope_adu))
        around = ndimage.median_filter(plane.pixels, 3)
        hot = plane.floor_adu2 > HOT_VARIANCES * (floor + slope * around.clip(0))
        pixels = np.where(hot, around, plane.pixels).astype(np.float64)
        # Written so that it holds without photon noise too, where it only divides by sigma.
        base = np.sqrt(floor + 3 / 8 * slope**2)
        even = 2 * pixels / (base + np.sqrt((base**2 + slope * pixels).clip(0)))
        even = _filter(even, STABILISED_SIGMA)
        return base * even + slope / 4 * (even**2 + 1)

    return by_planes(image, denoise, TILE_PX, HALO_PX)


def _filter(pixels: Pixels, sigma: float) -> Pixels:
    require()
    import bm3d

    rows, columns = pixels.shape
    padded = np.pad(pixels, [(0, max(LEAST_PX - side, 0)) for side in pixels.shape], "symmetric")
    low, span = padded.min(), max(float(np.ptp(padded)), sigma)
    return (bm3d.bm3d((padded - low) / span, sigma / span) * span + low)[:rows, :columns]
