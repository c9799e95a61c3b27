"""Electrons per ADU. Headers often misstate it, so every source carries its uncertainty."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from plat.sensor.calibration import Gain
from plat.sensor.frame import Pixels
from plat.sensor.noise import NoisyImage
from plat.sensor.robust import median_error, variance_limit

HEADER_ERROR = 0.3
HOT_PIXEL_ERROR = 0.06  # hot pixels flicker a little, beyond their shot noise
LINEARITY_ERROR = 0.03  # flats measure the gain at one high level, however many there are
MEASURED = 0.15  # a relative error below this counts as a measurement
UNFLATTENED_RESPONSE = 0.005  # typical scatter of response from pixel to pixel
LEAST_NOISE_E = 0.05
TILE = 24


def stated_gain(e_per_adu: float | None, step_adu: int | None, noise_adu: float) -> Gain:
    if not step_adu and noise_adu * (e_per_adu or 1) < LEAST_NOISE_E:
        # No camera is so quiet: the values were scaled to 0..1, and the header's gain was not.
        scaled = (e_per_adu or 1) * 65535
        return Gain(scaled, 1.0, "header") if e_per_adu else Gain(scaled, 3.0, "assumed")
    step_adu = step_adu or 1
    if not e_per_adu:
        return Gain(1 / step_adu, 3.0, "assumed")
    # Padded files mostly state the gain of the counts before padding.
    return Gain(e_per_adu / step_adu, HEADER_ERROR if step_adu == 1 else 1.0, "header")


def combine(*gains: Gain | None) -> Gain:
    """Average by precision. A measurement leaves no say to a header."""
    known = [gain for gain in gains if gain]
    known = [gain for gain in known if gain.relative_error < MEASURED] or known
    weights = np.array([gain.relative_error**-2 for gain in known])
    value = np.exp(np.average(np.log([gain.e_per_adu for gain in known]), weights=weights))
    return Gain(float(value), float(weights.sum() ** -0.5), known[weights.argmax()].source)


def overrules(gain: Gain, stated_e_per_adu: float, step_adu: int | None) -> bool:
    """Whether a measurement clearly differs from a header's gain, of raw or of padded counts."""
    ratios = gain.e_per_adu / stated_e_per_adu * np.array([1, step_adu or 1])
    limit = max(3 * gain.relative_error, MEASURED)
    return gain.relative_error < MEASURED and bool(np.abs(np.log(ratios)).min() > limit)


def gain_from_hot_pixels(
    signal_adu: Pixels, variance_adu2: Pixels, floor_adu2: Pixels, freedom: int
) -> Gain | None:
    """Fit the slope of variance against dark signal, and distrust it if it bends."""
    if len(signal_adu) < 20:
        return None
    # The median of a variance from few samples runs low, by a known factor.
    median_ratio = (1 - 2 / (9 * freedom)) ** 3
    slope = float(np.median((variance_adu2 / median_ratio - floor_adu2) / signal_adu))
    if slope <= 0:
        return None
    steady = variance_adu2 < variance_limit(freedom) * (floor_adu2 + slope * signal_adu)
    slopes = ((variance_adu2 - floor_adu2) / signal_adu)[steady]
    slope = float(slopes.mean())
    if slope <= 0:
        return None
    scatter = slopes.std() / np.sqrt(len(slopes)) / slope
    halves = np.array_split(slopes[np.argsort(signal_adu[steady])], 2)
    faint, bright = (half.mean() for half in halves)
    bend = max(abs(bright - faint) / slope - 4 * scatter, 0)
    error = float(np.linalg.norm([scatter, bend, HOT_PIXEL_ERROR]))
    return Gain(1 / slope, error, "darks") if error < HEADER_ERROR else None


def gain_from_flat_pair(
    first: Pixels, second: Pixels, floor_adu2: float, period: int
) -> Gain | None:
    """Measure the shot noise of two dark-subtracted flats, whose response cancels."""
    first, second = _tiles(first, period), _tiles(second, period)
    level, other = first.mean(axis=(1, 2)), second.mean(axis=(1, 2))
    lit = (level > 0) & (other > 0)
    if lit.sum() < 4:
        return None
    ratio = level[lit] / other[lit]
    variance = _fine_variance(first[lit] - ratio[:, None, None] * second[lit], 1)
    slopes = (variance - floor_adu2 * (1 + ratio**2)) / (level[lit] * (1 + ratio))
    slope = float(np.median(slopes))
    if slope <= 0:
        return None
    scatter = median_error(slopes) / slope
    return Gain(1 / slope, float(np.hypot(scatter, 0.01)), "flats")


def gain_from_flats(pairs: Sequence[Gain | None]) -> Gain | None:
    if not any(pairs):
        return None
    gain = combine(*pairs)
    return replace(gain, relative_error=float(np.hypot(gain.relative_error, LINEARITY_ERROR)))


def gain_from_sky(
    image: NoisyImage, period: int, level_error_adu: float, *, flattened: bool
) -> Gain | None:
    """Measure the gain from a light's background. `image.slope_adu` is that of a gain of one."""
    pixels, floor = _tiles(image.pixels, period), _tiles(image.floor_adu2, period)
    if len(pixels) < 4:
        return None
    slope = _tiles(np.broadcast_to(image.slope_adu, image.pixels.shape), period).mean(axis=(1, 2))
    sky = np.median(pixels, axis=(1, 2))
    typical_floor = np.median(floor, axis=(1, 2), keepdims=True)
    camera = np.minimum(floor, 3 * typical_floor).mean(axis=(1, 2))
    # Where the camera's noise is uneven, clipping takes an unsure part of it.
    uneven = np.minimum(floor, 30 * typical_floor).mean(axis=(1, 2)) - typical_floor.ravel()
    near, far = _fine_variance(pixels, 1), _fine_variance(pixels, 2)
    seen = _tiles(image.unusable, period).mean(axis=(1, 2)) < 0.1
    quiet = seen & (sky > 0) & (sky <= np.quantile(sky, 0.8))
    if quiet.sum() < 4:
        return None
    shot = (near - camera)[quiet]
    shot_adu2, sky_adu = float(np.median(shot)), float(np.median(sky[quiet]))
    slope_adu = float(np.median(shot / (slope * sky)[quiet]))
    if shot_adu2 <= 0 or slope_adu <= 0:
        return None
    total = float(np.median(near[quiet]))
    errors_adu2 = [
        total * 0.14 / np.sqrt(quiet.sum()),
        0.02 * total + 0.05 * (total - shot_adu2),
        0.5 * np.median(uneven[quiet]),
        # Noise is the same at every separation; the detail of a scene is not.
        np.median((far - near)[quiet]),
        0 if flattened else (UNFLATTENED_RESPONSE * sky_adu) ** 2,
    ]
    error = np.hypot(np.linalg.norm(errors_adu2) / shot_adu2, level_error_adu / sky_adu)
    return Gain(1 / slope_adu, float(error), "light") if error < 1.5 * HEADER_ERROR else None


def _tiles(image: Pixels, period: int, count: int = 20) -> Pixels:
    """Return up to `count` squared tiles of one colour each, spread over the image."""
    span = TILE * period
    if min(image.shape) < span:
        return np.empty((0, TILE, TILE), np.float32)
    windows = np.lib.stride_tricks.sliding_window_view(image, (span - period + 1,) * 2)
    tops, lefts = (
        np.linspace(0, length - span, min(count, length // span)).astype(int)
        for length in image.shape
    )
    cell = range(min(period, 2))
    colours = [windows[..., ::period, ::period][np.ix_(tops + i, lefts + i)] for i in cell]
    return np.concatenate(colours).reshape(-1, TILE, TILE).astype(np.float32)


def _fine_variance(tiles: Pixels, gap: int) -> Pixels:
    """Return each tile's pixel variance, free of gradients, banding and a few stars."""
    rows = tiles[:, gap:] - tiles[:, :-gap]
    squares = ((rows[:, :, gap:] - rows[:, :, :-gap]) ** 2 / 4).reshape(len(tiles), -1)
    # The 0.68 quantile of a squared normal deviate is its variance.
    usual, high = np.quantile(squares, [0.68, 0.9], axis=1, keepdims=True)
    kept = squares <= 16 * np.maximum(usual, high / 4)  # whole counts can make `usual` zero
    return (squares * kept).sum(axis=1) / np.maximum(kept.sum(axis=1), 1)
