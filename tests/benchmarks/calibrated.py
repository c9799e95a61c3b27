"""What `--calibrated` does to simulated stacks, or what it removes from real frames.

python tests/benchmarks/calibrated.py [FRAME...]
"""

import sys
from functools import partial
from pathlib import Path

import numpy as np
from scipy import ndimage

from plat.formats.read import open_source
from plat.methods.blind import noise_of
from plat.methods.denoise import denoise
from plat.simulate.sky import scene
from plat.simulate.stars import Psf, draw_stars
from plat.store.weights import base_weights, decode

NETWORK = decode(base_weights())
SHAPE, SKY_E = (512, 512), 200


def registered(image):
    return ndimage.shift(image, (0.3, 0.4), order=1, mode="reflect")


def demosaiced(image):
    red = np.zeros_like(image)
    red[::2, ::2] = image[::2, ::2]
    return ndimage.convolve(red, np.outer([1, 2, 1], [1, 2, 1]) / 4, mode="mirror")


def simulated():
    rng, count = np.random.default_rng(7), 30_000
    peaks = np.minimum(30 / rng.random(count), 1e5)
    skies = {
        "field": 15 * scene(SHAPE, rng, "field", psf=Psf(3.5)),
        "crowd": draw_stars(SHAPE, rng.uniform(0, SHAPE, (count, 2)), peaks, Psf(2.5, 8)),
    }
    turned = partial(ndimage.rotate, angle=20, reshape=False, mode="reflect")
    steps = {"plain": np.copy, "registered": registered, "turned": turned, "red": demosaiced}
    for sky, light in skies.items():
        for name, step in steps.items():
            clean = SKY_E + light.clip(0)
            truth, noisy = step(clean), step(rng.poisson(clean).astype(float))
            variance = truth.clip(SKY_E) * np.mean((noisy - truth) ** 2 / truth.clip(SKY_E))
            image, dim = noise_of(noisy), truth <= np.median(truth)
            gain_db = -10 * np.log10(np.mean((denoise(NETWORK, image) - truth) ** 2 / variance))
            ratio = np.median((image.floor_adu2 / variance)[dim]) ** 0.5
            print(f"{sky}, {name}: {gain_db:.1f} dB, ERR {ratio:.2f}", *image.notices)


def real(path):
    """What is removed should be white noise of the measured size."""
    with open_source(path) as source:
        frame = source.frame(0)
    image = noise_of(frame.pixels, cfa=frame.info.cfa)
    noise = image.pixels - denoise(NETWORK, image)
    pulls = noise / np.sqrt(image.floor_adu2)
    light = image.pixels - ndimage.uniform_filter(image.pixels, 65)
    smooth = ndimage.gaussian_filter(light / np.median(image.floor_adu2) ** 0.5, 1.5)
    sources = ndimage.maximum_filter((smooth > 2) & (smooth < 4), 5)
    sources &= ~ndimage.maximum_filter(smooth > 4, 21)
    print(
        f"{path.name} ({frame.info.cfa or 'mono'}): removed {pulls.std():.3f} sigma,",
        f"mean {noise.mean() / noise.std():+.4f}, neighbours' correlation",
        f"{np.mean(pulls[:, 1:] * pulls[:, :-1]) / pulls.var():+.3f},",
        f"faint sources keep {1 - noise[sources].sum() / light[sources].sum():.3f}",
        *image.notices,
    )


if __name__ == "__main__":
    for argument in sys.argv[1:]:
        real(Path(argument))
    if not sys.argv[1:]:
        simulated()
