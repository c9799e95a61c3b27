"""Noise-free skies, in units of the noise that will be added: multiply by that noise in ADU."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from numpy.random import Generator
from scipy import fft, ndimage

from plat.sensor.frame import Pixels
from plat.simulate.camera import colour_indices
from plat.simulate.stars import Psf, draw_stars

Shape = tuple[int, int]
BRIGHTEST = 3e4


def scene(
    shape: Shape,
    rng: Generator,
    kind: str = "field",
    *,
    psf: Psf | None = None,
    cfa: str | None = None,
) -> Pixels:
    """Return float32 sky of one of `KINDS`: never negative, and without a background."""
    softening_px = 0.0
    if psf is None:
        psf = Psf.random(rng)
        # Optics, guiding and pixels remove fine detail that a Moffat profile keeps.
        share = rng.uniform(0.3, 0.75) * (rng.random() < 0.6 and kind != "saturated")
        softening_px = share * psf.fwhm_px / 2.355
        psf = replace(psf, fwhm_px=psf.fwhm_px * (1 - share**2) ** 0.5)
    layers = sum(layer(shape, rng, psf) for layer in KINDS[kind])
    sky = ndimage.gaussian_filter(layers, softening_px)
    sky = np.clip(sky, 0, BRIGHTEST).astype(np.float32)
    return coloured(sky, cfa, rng) if cfa else sky


def coloured(sky: Pixels, cfa: str, rng: Generator) -> Pixels:
    """Sample `sky` through a mosaic, with a colour that changes from one source to the next."""
    colours = colour_indices(cfa, sky.shape)
    redness = 0.25 * _texture(sky.shape, rng, slope=1.0, blur_px=6)
    balance = np.array([rng.uniform(0.5, 1), 1, rng.uniform(0.5, 1)])
    return (sky * balance[colours] * np.exp(redness * (1.0 - colours))).astype(np.float32)


def _log_uniform(rng: Generator, low: float, high: float) -> float:
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def _peaks(rng: Generator, count: int, faintest: float, slope: float) -> Pixels:
    """The number of sources above a brightness falls as its power of `-slope`."""
    return np.minimum(faintest * (1 + rng.pareto(slope, count)), BRIGHTEST)


def _scatter(shape: Shape, rng: Generator, per_pixel: float) -> Pixels:
    return rng.uniform(0, shape, (rng.poisson(per_pixel * shape[0] * shape[1]), 2))


def _axes(shape: Shape, centre: Pixels, angle: float) -> tuple[Pixels, Pixels]:
    """Distances from `centre` along and across a direction."""
    y, x = (np.arange(n, dtype=np.float32) - float(c) for n, c in zip(shape, centre, strict=True))
    sin, cos = float(np.sin(angle)), float(np.cos(angle))
    return x * cos + y[:, None] * sin, y[:, None] * cos - x * sin


def _texture(shape: tuple[int, ...], rng: Generator, slope: float, blur_px: float) -> Pixels:
    """A random field of unit variance, whose amplitude falls as frequency to the `-slope`."""
    fy, fx = fft.fftfreq(shape[0]).astype(np.float32), fft.rfftfreq(shape[1]).astype(np.float32)
    frequency2 = fy[:, None] ** 2 + fx**2
    amplitude = (frequency2 + 400.0**-2) ** (-slope / 2) * np.exp(-19.7 * blur_px**2 * frequency2)
    field = fft.irfft2(fft.rfft2(rng.standard_normal(shape, np.float32)) * amplitude, shape)
    return (field - field.mean()) / (field.std() or 1)


def _stars(shape: Shape, rng: Generator, psf: Psf) -> Pixels:
    centres = _scatter(shape, rng, _log_uniform(rng, 3e-4, 3e-3))
    peaks = _peaks(rng, len(centres), _log_uniform(rng, 0.2, 1.5), rng.uniform(0.45, 0.8))
    image = draw_stars(shape, centres, peaks, psf)
    centres, peaks = centres[peaks > 10], peaks[peaks > 10]
    halo = Psf(psf.fwhm_px * rng.uniform(2, 4), beta=1.7)
    image += draw_stars(shape, centres, peaks * _log_uniform(rng, 3e-4, 0.02), halo)
    if rng.random() < 0.4:  # diffraction spikes
        strength, angle = _log_uniform(rng, 5e-4, 5e-3), rng.uniform(0, np.pi)
        for turn in 0, np.pi / 2:
            spike = Psf(3 * psf.fwhm_px, 1.5, 0.08, angle + turn)
            image += draw_stars(shape, centres, peaks * strength, spike, faintest=0.02)
    return image


def _crowd(shape: Shape, rng: Generator, psf: Psf) -> Pixels:
    centres = _scatter(shape, rng, _log_uniform(rng, 0.04, 0.6) / psf.fwhm_px**2)
    peaks = _peaks(rng, len(centres), _log_uniform(rng, 0.2, 4), rng.uniform(0.7, 1.2))
    return draw_stars(shape, centres, peaks, psf, faintest=0.01)


def _globular(shape: Shape, rng: Generator, psf: Psf) -> Pixels:
    core_px = min(shape) * rng.uniform(0.06, 0.3)
    count = int(min(_log_uniform(rng, 2, 20) * (core_px / psf.fwhm_px) ** 2, 1e5)) + 300
    middle = rng.uniform(0.2, 0.8, 2) * shape
    centres = middle + core_px * rng.standard_normal((count, 2)) / np.sqrt(
        rng.chisquare(2, (count, 1))
    )
    faintest = _log_uniform(rng, 0.3, 15)
    peaks = _peaks(rng, count, faintest, rng.uniform(0.7, 1.2))
    unresolved = Psf(1.5 * core_px, beta=1.6).profile(*_axes(shape, middle, 0))
    stars = draw_stars(shape, centres, peaks, psf, faintest=0.01)
    return stars + faintest * rng.uniform(0, 20) * unresolved


def _distant_galaxies(shape: Shape, rng: Generator, psf: Psf) -> Pixels:
    image = np.zeros(shape, np.float32)
    density = _log_uniform(rng, 5e-5, 6e-4)
    for _ in range(6):
        size = 1.1 + rng.exponential(0.6)
        blurred = Psf(psf.fwhm_px * size, 2.5, size ** -rng.random(), rng.uniform(0, np.pi))
        centres = _scatter(shape, rng, density)
        image += draw_stars(shape, centres, _peaks(rng, len(centres), 0.12, 1.2), blurred)
    return image


def _galaxies(shape: Shape, rng: Generator, psf: Psf) -> Pixels:
    image = np.zeros(shape, np.float32)
    clumps = _texture(shape, rng, rng.uniform(0.8, 1.4), 0.5)
    for _ in range(rng.integers(1, 5)):
        along, across = _axes(shape, rng.uniform(0, shape), rng.uniform(0, np.pi))
        across /= rng.uniform(0.2, 1)
        radius = np.hypot(along, across) / (min(shape) * _log_uniform(rng, 0.015, 0.15)) + 0.02
        phase = 2 * np.arctan2(across, along) + rng.uniform(-7, 7) * np.log(radius)
        structure = rng.random() * (0.7 * np.cos(phase) + 0.5 * clumps) * np.tanh(radius)
        bulge = _log_uniform(rng, 1, 50) * np.exp(-5 * radius**0.45)
        image += _log_uniform(rng, 1, 100) * (np.exp(structure - radius) + bulge)
    return ndimage.gaussian_filter(image, psf.fwhm_px / 2.355)


def _nebula(shape: Shape, rng: Generator, psf: Psf) -> Pixels:
    field = _texture(shape, rng, rng.uniform(1.3, 2.1), psf.fwhm_px / 2.355)
    if rng.random() < 0.3:  # filaments
        field = 1 - 2 * np.sqrt(field**2 + 0.01)
    return _log_uniform(rng, 0.1, 15) * np.exp(rng.uniform(0.4, 1.2) * field)


def _gradient(shape: Shape, rng: Generator, psf: Psf) -> Pixels:
    along, _ = _axes(shape, np.zeros(2), rng.uniform(0, 2 * np.pi))
    return _log_uniform(rng, 0.005, 3) * (along - along.min())


def _satellites(shape: Shape, rng: Generator, psf: Psf) -> Pixels:
    image = np.zeros(shape, np.float32)
    for _ in range(rng.integers(1, 4)):
        line = replace(psf, angle_rad=0.0, trail_px=np.inf)
        along, across = _axes(shape, rng.uniform(0, shape), rng.uniform(0, np.pi))
        image += _log_uniform(rng, 0.5, 200) * line.profile(across, along)
    return image


def _spectra(shape: Shape, rng: Generator, psf: Psf) -> Pixels:
    angle = rng.integers(2) * np.pi / 2 + rng.normal(0, 0.04)
    along, across = _axes(shape, np.zeros(2), angle)
    spacing_px = psf.fwhm_px * rng.uniform(3, 12)
    order, offset = np.divmod(across, spacing_px)
    length = 4 * sum(shape)
    lines = rng.exponential(2, length) * (rng.random(length) < 0.05)
    spectrum = np.exp(-ndimage.gaussian_filter1d(lines, psf.fwhm_px / 2.355))
    flux = np.interp((along + 211 * order) % length, np.arange(length), spectrum)
    trace = np.exp(-2.77 * ((offset - spacing_px / 2) / psf.fwhm_px) ** 2)
    return _log_uniform(rng, 1, 500) * flux * trace


def _moon(shape: Shape, rng: Generator, psf: Psf) -> Pixels:
    radius = np.hypot(*_axes(shape, rng.uniform(0.2, 0.8, 2) * shape, 0))
    disc = radius < min(shape) * rng.uniform(0.3, 0.8)
    surface = np.exp(0.25 * _texture(shape, rng, rng.uniform(0.7, 1.4), 0))
    image = _log_uniform(rng, 50, 3000) * disc * surface
    return ndimage.gaussian_filter(image, psf.fwhm_px / 2.355)


def _saturated(shape: Shape, rng: Generator, psf: Psf) -> Pixels:
    centres = rng.uniform(0, shape, (rng.integers(2, 6), 2))
    full_well = _log_uniform(rng, 300, 5000)
    peaks = full_well * rng.uniform(1.5, 20, len(centres))
    return np.minimum(draw_stars(shape, centres, peaks, psf), full_well)


KINDS: dict[str, tuple[Callable[[Shape, Generator, Psf], Pixels], ...]] = {
    "field": (_stars, _distant_galaxies),
    "galaxies": (_stars, _distant_galaxies, _galaxies),
    "nebula": (_stars, _nebula),
    "crowded": (_crowd,),
    "globular": (_stars, _globular),
    "gradient": (_stars, _gradient),
    "satellites": (_stars, _satellites),
    "saturated": (_stars, _saturated),
    "spectra": (_spectra,),
    "moon": (_moon,),
}
