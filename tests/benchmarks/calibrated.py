"""What `--calibrated` removes from real frames. It should be white noise of the measured size.

python tests/benchmarks/calibrated.py FRAME...
"""

import sys
from pathlib import Path

import numpy as np
from scipy import ndimage

from plat.formats.read import open_source
from plat.methods.blind import noise_of
from plat.methods.denoise import denoise
from plat.store.weights import base_weights, decode

if __name__ == "__main__":
    network = decode(base_weights())
    for path in map(Path, sys.argv[1:]):
        with open_source(path) as source:
            frame = source.frame(0)
        image = noise_of(frame.pixels, cfa=frame.info.cfa)
        noise = image.pixels - denoise(network, image)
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
        )
