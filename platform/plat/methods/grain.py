"""The spectrum of an image's noise, from its emptiest patches; and the filter that whitens it.

Resampling and demosaicing correlate noise, which then passes for stars. A crowd of stars can pass
for such noise in turn, but light only adds: its patches are skewed, and those of noise are not.
"""

from dataclasses import dataclass

import numpy as np
import scipy  # its parts load on first use, which a camera's frames never make

from plat.sensor.frame import Pixels
from plat.sensor.robust import MEDIAN_SQUARE, row_bands, sample

PATCH_PX = 16
MOST_PATCHES, FEWEST_PATCHES = 20_000, 40
WHITE_WITHIN = 1.18  # the ratio of the power in two fine bands
MOST_SKEW = 0.6
LEAST_LEVELLING = 0.62  # noise levels off toward large scales; a landscape's power keeps rising
LAGS = 2  # a longer filter rings around bright stars
WEAKEST = 0.06  # frequencies that keep less of their power are not fully restored
UNSEEN = 0.3  # of the power of very smooth noise lies at scales that a patch does not show
FREQUENCY = np.hypot(*np.indices((PATCH_PX, PATCH_PX)))  # in half waves across a patch
BANDS = (2, 3.5), (3.5, 5), (5, 7), (7, 9), (9, 12), (12, 15), (15, 99)
DETAIL = FREQUENCY >= 2  # the rest is mostly sky


@dataclass(frozen=True)
class Correlation:
    lags: Pixels  # the logarithm of the power as a series of cosines; the power is 1 at zero
    share: float  # a pixel's variance, over that of the whitened image

    @classmethod
    def of(cls, power: Pixels) -> "Correlation":
        """`power` is at each of a patch's frequencies, and near one at the low ones."""
        waves = _waves(PATCH_PX)
        terms = np.kron(waves, waves)[DETAIL.ravel()]
        weights = 1 / FREQUENCY[DETAIL]  # it is at low frequencies that noise passes for stars
        logs = np.log(np.hypot(power[DETAIL], WEAKEST))
        lags = np.linalg.lstsq(terms * weights[:, None], logs * weights)[0]
        at_zero = lags.sum()
        lags[0] -= at_zero
        share = np.where(DETAIL, power / np.exp(at_zero), 1).mean()
        return cls(
            lags.reshape(LAGS + 1, -1).astype(np.float32),
            float(share / (1 + UNSEEN * max(1 - share, 0))),
        )

    def whiten(self, pixels: Pixels) -> Pixels:
        """Fluxes stay, and stars sharpen."""
        return self._filter(pixels, -0.5)

    def recolour(self, pixels: Pixels) -> Pixels:
        return self._filter(pixels, 0.5)

    def _filter(self, pixels: Pixels, exponent: float) -> Pixels:
        down, along = map(_waves, pixels.shape)
        spectrum = scipy.fft.dctn(pixels, workers=-1)
        for band in row_bands(pixels.shape):
            spectrum[band] *= np.exp(down[band] @ (exponent * self.lags) @ along.T)
        return scipy.fft.idctn(spectrum, overwrite_x=True, workers=-1)


@dataclass(frozen=True)
class Grain:
    variance: float  # of a pixel
    centres: tuple[Pixels, Pixels]  # of the patches in which it was measured
    correlation: Correlation | None = None
    hidden: bool = False  # under stars or detail, so that only the finest grain was measured

    @classmethod
    def of(cls, pixels: Pixels, usable: Pixels) -> "Grain | None":
        """None if the image has too little to go by."""
        if min(pixels.shape) < PATCH_PX:
            return None
        spectra, centres = _empty_patches(pixels, usable)
        if len(spectra) < FEWEST_PATCHES:
            return None
        power = np.square(spectra, dtype=np.float64).mean(axis=0)
        bands = [
            float(power[(low <= FREQUENCY) & (high > FREQUENCY)].mean()) for low, high in BANDS
        ]
        fine, finer, finest = bands[-3], bands[-2], bands[-1]
        if _alike(fine, finest):
            return cls(finest, centres)
        detail = _pixels_of(spectra * DETAIL).astype(np.float64)
        skewed = np.mean(detail**3) > MOST_SKEW * np.mean(detail**2) ** 1.5
        # A white floor under smoother power is the noise, unless rounding alone has made it.
        floored = _alike(finer, finest) and finest > rounding_step(pixels) ** 2 / 4
        level = next((n for n in range(3) if bands[n + 1] > LEAST_LEVELLING * bands[n]), None)
        if skewed or floored or level is None:
            finest = float(np.median(spectra[:, FREQUENCY >= 18] ** 2)) / MEDIAN_SQUARE
            return cls(finest, centres, hidden=True)
        power[BANDS[level][0] > FREQUENCY] = bands[level]
        return cls(float(power.mean()), centres, Correlation.of(power / bands[level]))


def rounding_step(pixels: Pixels) -> float:
    """Return the least difference between the image's values."""
    steps = np.diff(np.unique(sample(pixels, 1 << 14)))
    return float(steps.min()) if len(steps) else 0.0


def _alike(one: float, other: float) -> bool:
    return one / WHITE_WITHIN <= other <= one * WHITE_WITHIN


def _waves(length: int) -> Pixels:
    """Return each lag's cosine at each frequency of a line."""
    phases = np.pi / length * np.outer(np.arange(length), np.arange(LAGS + 1))
    return np.cos(phases).astype(np.float32)


def _empty_patches(pixels: Pixels, usable: Pixels) -> tuple[Pixels, tuple[Pixels, Pixels]]:
    """Return the cosine transforms of the dim patches that hold no star, and where they lie."""
    stride = max(int((pixels.size / MOST_PATCHES) ** 0.5), 5) | 1  # odd, to meet every phase
    patches, whole = (
        np.lib.stride_tricks.sliding_window_view(each, (PATCH_PX, PATCH_PX))[::stride, ::stride]
        for each in (pixels, usable)
    )
    rows, columns = np.nonzero(whole.all((2, 3)))
    patches = patches[rows, columns]
    varied = np.ptp(patches, axis=(1, 2)) > 0
    rows, columns = rows[varied], columns[varied]
    spectra = scipy.fft.dctn(patches[varied], axes=(1, 2), norm="ortho")
    if len(spectra):
        starlike = (DETAIL * np.exp(-((FREQUENCY / 8) ** 2))).astype(np.float32)
        peaks, levels = np.abs(_pixels_of(spectra * starlike)).max((1, 2)), spectra[:, 0, 0]
        empty = peaks <= 1.5 * np.quantile(peaks, 0.1)
        empty &= levels <= np.quantile(levels[empty], 0.6)
        spectra, rows, columns = spectra[empty], rows[empty], columns[empty]
    return spectra, (rows * stride + PATCH_PX // 2, columns * stride + PATCH_PX // 2)


def _pixels_of(spectra: Pixels) -> Pixels:
    """Without the rim, where what a filter left of a gradient is largest."""
    return scipy.fft.idctn(spectra, axes=(1, 2), norm="ortho")[:, 1:-1, 1:-1]
