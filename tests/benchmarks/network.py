"""The network's quality on simulated cameras, its speed, and its share of the matrix peak.

python tests/benchmarks/network.py [WEIGHTS]
"""

import resource
import sys
import time
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import torch

from plat.memory import reusing_memory
from plat.methods.denoise import denoise
from plat.methods.layers import Dense, compute_dtype
from plat.methods.scoring import SCENES, score
from plat.sensor.noise import NoisyImage
from plat.simulate.camera import BAYER, X_TRANS, SimulatedCamera
from plat.simulate.residuals import simulated_residuals
from plat.simulate.sky import scene
from plat.simulate.stars import Psf
from plat.store.weights import base_weights, decode

CCD = SimulatedCamera((512, 512))
CMOS = replace(
    CCD, e_per_adu=0.5, read_noise_e=2, dark_e_per_s=0.01, read_noise_spread=0.25,
    hot_fraction=0.01, telegraph_fraction=0.02, telegraph_e=20, row_noise_adu=0.4, cfa=BAYER,
)  # fmt: skip
CAMERAS = {"ccd": CCD, "bayer": CMOS, "x-trans": replace(CMOS, cfa=X_TRANS)}


def hard_scenes():
    draw = partial(scene, (256, 256), np.random.default_rng(0))
    return {
        "undersampled": 10 * draw(psf=Psf(1.2)),
        "trailed": 10 * draw(psf=Psf(2.0, trail_px=20, angle_rad=0.5)),
        **{kind: draw(kind) for kind in ("satellites", "spectra", "saturated", "moon")},
        "steep": 30 * draw("gradient"),
        "sharp bright crowd": 100 * draw("crowded", psf=Psf(1.2)),
        "sharp bright spectra": 20 * draw("spectra", psf=Psf(1.2)),
    }


def show(title, numbers):
    print(f"{title}:", ", ".join(f"{name} {value:.3f}" for name, value in numbers.items()))


def quality(denoiser):
    def without_maps(image):
        floor = np.full_like(image.floor_adu2, image.floor_adu2.mean())
        return denoiser(replace(image, floor_adu2=floor))

    hard = hard_scenes()
    for name, camera in CAMERAS.items():
        darks = [simulated_residuals(camera, np.random.default_rng(0), count=8)]
        usual = partial(score, darks=darks, scenes=SCENES * 2, side_px=512)
        show(name, usual(denoiser, star_frames=32).flat())
        show("  without its maps", {"gain_db": usual(without_maps, star_frames=0).mean_gain_db})
        gains = score(denoiser, darks, scenes=list(hard.values()), star_frames=0).gain_db
        show("  hard scenes, dB", dict(zip(hard, gains.values(), strict=True)))


def least_cpu_s(work, runs):
    times = []
    for _ in range(runs):
        began = time.process_time()
        work()
        times.append(time.process_time() - began)
    return min(times)


def noise(shape, cfa=None):
    pixels = np.random.default_rng(0).standard_normal(shape, np.float32)
    return NoisyImage(pixels, np.ones_like(pixels), 0.5, np.zeros(shape, bool), cfa)


@reusing_memory()
def speed(network):
    torch.set_num_threads(1)
    dtype = compute_dtype(torch.device("cpu"))
    with torch.inference_mode():
        product = partial(Dense(512, 512), torch.randn(4096, 512, dtype=dtype))
        peak = 4096 * 512**2 / least_cpu_s(product, 20)
    print(f"{dtype}: peak {peak / 1e9:.0f} G multiply-adds a CPU second")
    for cfa in None, BAYER:
        image = noise((2504, 3326), cfa)
        pixel_s = least_cpu_s(partial(denoise, network, image), 3) / image.pixels.size
        share = network.config.multiply_adds / pixel_s / peak
        show(f"  {cfa or 'mono'}", {"CPU s a megapixel": pixel_s * 1e6, "share of the peak": share})


def memory(network):
    denoise(network, noise((6388, 9576)))
    show("61 MP", {"peak GB": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9})


if __name__ == "__main__":
    loaded = decode(Path(sys.argv[1]).read_bytes() if sys.argv[1:] else base_weights())
    speed(loaded)
    quality(partial(denoise, loaded))
    memory(loaded)
