"""What a denoiser does to fluxes, positions, widths and detections, relative to its input."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.random import Generator
from scipy import ndimage, special

from plat.methods.trials import Denoiser, Trial
from plat.sensor.frame import Pixels
from plat.sensor.noise import DarkResiduals
from plat.simulate.stars import Psf, draw_stars

PSF = Psf(fwhm_px=3.5)
SNRS = (3, 5, 10, 20, 100)
SPACING_PX = 32
APERTURE_PX = 1.3 * PSF.fwhm_px
WINDOW_PX = 1.6  # the sigma of a Gaussian that matches the stars
PATCH_PX, PATCH_SIGMAS, PATCH_MARGIN_PX = 64, 0.1, 16
BLANK_SIGMAS = 0.003  # starlight below this counts as blank sky
FALSE_PER_MEGAPIXEL = 200  # sets the threshold at which depth is measured


@dataclass(frozen=True)
class Photometry:
    """Fields that end in `_input` are those of a matched filter on the image before denoising."""

    flux_by_snr: dict[int, float]  # the share kept, in an aperture of 1.3 FWHM
    extended_flux: float  # of a faint patch, in an aperture a little wider than it
    extended_flux_inside: float  # the same, within its own edges
    centroid_shift_px: float  # mean distance, at S/N 20 and above
    centroid_error_ratio: float  # their distance from the true position, over the input's
    width_ratio: float  # of the same stars
    false_per_megapixel: float  # between the stars, at the threshold that finds half those of S/N 3
    false_per_megapixel_input: float
    depth_snr: float  # at which half the stars are found; lower is deeper
    depth_snr_input: float


def measure_photometry(
    denoiser: Denoiser, darks: Sequence[DarkResiduals], side: int, frames: int, rng: Generator
) -> Photometry:
    """Denoise `frames` grids of stars, and a faint patch."""
    grids = [_grid(denoiser, Trial(darks, number, side), number, rng) for number in range(frames)]
    *parts, peaks = zip(*grids, strict=True)
    snrs, stamps, dy, dx = (np.concatenate(each, axis=-3) for each in parts)
    snrs, radius2 = snrs.ravel(), dy**2 + dx**2
    flux = (stamps * (radius2 <= APERTURE_PX**2)).sum((2, 3))
    windowed = stamps * np.exp(-radius2 / (2 * WINDOW_PX**2))
    response = windowed.sum((2, 3)) / (2 * np.pi * WINDOW_PX**2)
    bright = snrs >= 20
    y, x, size2 = (
        (windowed * each).sum((2, 3))[:, bright] / windowed.sum((2, 3))[:, bright]
        for each in (dy, dx, radius2)
    )
    (false_input, depth_input), (false, depth) = (
        _detection(blank, stars, snrs)
        for blank, stars in zip(np.hstack(peaks), response, strict=True)
    )

    # The same noise with and without the patch: their difference is the patch alone.
    trial = Trial(darks, 0, side)
    image, _ = trial.expose(np.zeros((side, side)), rng)
    distance = np.abs(np.indices((side, side)) - (side - 1) / 2).max(0)
    patch = (distance < PATCH_PX / 2) * np.float32(PATCH_SIGMAS * trial.sigma_adu)
    kept = (denoiser(replace(image, pixels=image.pixels + patch)) - denoiser(image)) / patch.sum()
    return Photometry(
        flux_by_snr={s: float(flux[1, snrs == s].sum() / flux[0, snrs == s].sum()) for s in SNRS},
        extended_flux=float(kept[distance < PATCH_PX / 2 + PATCH_MARGIN_PX].sum()),
        extended_flux_inside=float(kept[patch > 0].sum()),
        # The window halves a shift, and the change of a variance.
        centroid_shift_px=float(2 * np.hypot(y[1] - y[0], x[1] - x[0]).mean()),
        centroid_error_ratio=float(np.hypot(y[1], x[1]).mean() / np.hypot(y[0], x[0]).mean()),
        width_ratio=float(size2[1].mean() / size2[0].mean()),
        false_per_megapixel=false,
        false_per_megapixel_input=false_input,
        depth_snr=depth,
        depth_snr_input=depth_input,
    )


def _grid(denoiser: Denoiser, trial: Trial, number: int, rng: Generator) -> tuple[Pixels, ...]:
    """Return each star's S/N, its stamps before and after, their offsets, and the sky's peaks."""
    shape = trial.floor_adu2.shape
    cells = np.indices([side // SPACING_PX for side in shape]).reshape(2, -1).T
    centres = (cells + 0.5) * SPACING_PX + rng.uniform(-3, 3, cells.shape)
    snrs = rng.permutation(np.array(SNRS)[(np.arange(len(cells)) + number) % len(SNRS)])
    area = np.pi * PSF.core_px**2 / (2 * PSF.beta - 1)
    stars = draw_stars((shape[0], shape[1]), centres, snrs / area**0.5, PSF, faintest=1e-3)
    image, _ = trial.expose(stars, rng)
    planes = np.array([_above_sky(each, trial) for each in (image.pixels, denoiser(image))])
    planes -= (planes - stars)[:, stars < np.quantile(stars, 0.7)].mean(1)[:, None, None]
    peaks = np.array([_peaks(plane)[stars < BLANK_SIGMAS] for plane in planes])
    y, x = centres.T[..., None, None]
    offsets = np.arange(-6, 7)
    rows, columns = np.rint(y).astype(int) + offsets[:, None], np.rint(x).astype(int) + offsets
    return snrs[:, None, None], planes[:, rows, columns], rows - y, columns - x, peaks


def _above_sky(pixels: Pixels, trial: Trial) -> Pixels:
    """Flawed pixels are masked, as any source finder would have them."""
    flawed = trial.unusable | (trial.floor_adu2 > 4 * trial.sigma_adu**2)
    excess = (pixels - trial.sky_adu) / trial.sigma_adu
    return np.where(flawed, ndimage.uniform_filter(excess * ~flawed, 3) * 9 / 8, excess)


def _peaks(image: Pixels) -> Pixels:
    """Return the matched filter's response at its local maxima, and minus infinity elsewhere."""
    filtered = ndimage.gaussian_filter(image, WINDOW_PX, mode="constant")
    return np.where(filtered == ndimage.maximum_filter(filtered, 5), filtered, -np.inf)


def _detection(false: Pixels, stars: Pixels, snrs: Pixels) -> tuple[float, float]:
    megapixels, false = false.size / 1e6, false[np.isfinite(false)]
    rate = (false > np.median(stars[snrs == SNRS[0]])).sum() / megapixels
    threshold = np.sort(false)[::-1][: round(FALSE_PER_MEGAPIXEL * megapixels) + 1][-1]
    # A star's measured S/N scatters by one about its true S/N.
    found = [np.mean(stars[snrs == snr] > threshold).clip(0.02, 0.98) for snr in SNRS[:2]]
    return float(rate), float(np.mean(SNRS[:2] - special.ndtri(found)))
