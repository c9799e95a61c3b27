"""Dark residuals of simulated cameras, for when no real darks are at hand."""

import numpy as np
from numpy.random import Generator

from plat.sensor.noise import DarkResiduals
from plat.simulate.camera import REFERENCE_C, SimulatedCamera

EXPOSURE_S = 60.0


def random_camera(shape: tuple[int, int], rng: Generator) -> SimulatedCamera:
    """Draw a CCD or a CMOS sensor, from clean to badly flawed."""
    cmos = rng.random() < 0.4
    read_noise_e = rng.uniform(1.2, 5) if cmos else rng.uniform(4, 20)
    noise_adu = float(np.exp(rng.uniform(np.log(0.6 if cmos else 3), np.log(20))))
    banding_adu = noise_adu * (0.25 if cmos else 0.06)
    return SimulatedCamera(
        shape,
        seed=int(rng.integers(2**32)),
        e_per_adu=read_noise_e / noise_adu,
        read_noise_e=read_noise_e,
        read_noise_spread=rng.uniform(0.05, 0.3) * cmos,
        row_noise_adu=banding_adu * rng.random() ** 3,
        column_noise_adu=banding_adu * rng.random() ** 6,
        dark_e_per_s=read_noise_e**2 / EXPOSURE_S * rng.random() ** 3,
        hot_fraction=10 ** rng.uniform(-3, -1.3),
        hot_e_per_s=read_noise_e**2 / EXPOSURE_S * 10 ** rng.uniform(0, 1.3),
        telegraph_fraction=0.02 * rng.random() * cmos,
        telegraph_e=read_noise_e * rng.uniform(4, 12),
        dead_fraction=0.005 * rng.random() ** 4,
        bad_column_count=int(rng.random() < 0.2),
    )


def simulated_residuals(
    camera: SimulatedCamera, rng: Generator, *, count: int = 1, library: int = 16
) -> DarkResiduals:
    """Return `count` darks less a master of `library` others, with a slightly wrong variance."""
    conditions = EXPOSURE_S, REFERENCE_C, 0.0
    variance = camera.dark_variance_adu2(*conditions)
    shape = count, *camera.shape
    master_error = np.sqrt(variance / library) * rng.standard_normal(shape, np.float32)
    master = camera.mean_dark_adu(*conditions) + master_error
    darks = np.array([camera.dark(*conditions, rng) for _ in range(count)])
    misjudged = np.exp(rng.uniform(0, 0.15) * rng.standard_normal(shape, np.float32))
    return DarkResiduals(
        residual_adu=darks - master,
        floor_adu2=variance * (1 + 1 / library) * misjudged,
        headroom_adu=camera.white_level_adu - master,
        unusable=np.broadcast_to(camera.dead_mask, shape),
        e_per_adu=camera.e_per_adu,
        cfa=camera.cfa,
    )
