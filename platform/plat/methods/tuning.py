"""Chooses the weight of a prior by how well it does on validation data."""

import math
from collections.abc import Callable

from plat.methods.scoring import score
from plat.methods.trials import Denoiser
from plat.sensor.noise import DarkResiduals

WEIGHTS = {"df-map": (1e-4, 10.0), "mrf": (0.1, 5.0)}  # the range searched
SCENES = ("field", "galaxies", "nebula", "field")
SIDE_PX = 128
SEED = 0x7A11D  # of scenes that are never scored


def best_weight(method: str, quality: Callable[[float], float]) -> float:
    """Return the weight of the highest quality, to about a tenth of its value."""
    from scipy.optimize import minimize_scalar

    bounds = [math.log(bound) for bound in WEIGHTS[method]]
    found = minimize_scalar(lambda x: -quality(math.exp(x)), bounds=bounds, options={"xatol": 0.2})
    return float(f"{math.exp(found.x):.2g}")


def validation_gain_db(denoiser: Denoiser, darks: DarkResiduals) -> float:
    scores = score(denoiser, [darks], scenes=SCENES, side_px=SIDE_PX, star_frames=0, seed=SEED)
    return scores.mean_gain_db
