"""Scores any denoiser on held-out darks and on scenes that no training run draws."""

import time
from collections.abc import Sequence
from dataclasses import asdict, dataclass

import numpy as np

from plat.methods.photometry import Photometry, measure_photometry
from plat.methods.trials import Denoiser, Trial
from plat.sensor.frame import Pixels
from plat.sensor.noise import DarkResiduals, NoisyImage
from plat.simulate.sky import scene

SCENES = ("field", "galaxies", "nebula", "crowded", "globular", "field")
SKY_SHARES = (0.2, 4.0)  # narrowband, broadband
STREAM = 0x5C0E  # keeps these scenes apart from the training scenes of every seed


@dataclass(frozen=True)
class Scores:
    gain_db: dict[str, float]  # for each scene: error removed, each pixel over its own variance
    psnr_db: dict[str, float]  # plain squared error, against the white level
    photometry: Photometry | None
    seconds_per_megapixel: float

    @property
    def mean_gain_db(self) -> float:
        return float(np.mean(list(self.gain_db.values())))

    def flat(self) -> dict[str, float]:
        """Return one number a name, as for a metrics store."""
        numbers = {"gain_db": self.mean_gain_db, "worst_gain_db": min(self.gain_db.values())}
        numbers["psnr_db"] = float(np.mean(list(self.psnr_db.values())))
        if self.photometry:
            numbers |= {f"flux_snr_{s}": kept for s, kept in self.photometry.flux_by_snr.items()}
            numbers |= {k: v for k, v in asdict(self.photometry).items() if k != "flux_by_snr"}
        return numbers


def score(
    denoiser: Denoiser,
    darks: Sequence[DarkResiduals],
    *,
    scenes: Sequence[str | Pixels] = SCENES,
    side_px: int = 256,
    star_frames: int = 8,
    seed: int = 0,
) -> Scores:
    """The same arguments give every denoiser the same lights.

    A scene is one of `simulate.sky.KINDS`, or a clean square image in units of the noise.
    `side_px` is 128 or more. No `star_frames` means no photometry.
    """
    seconds = megapixels = 0.0

    def timed(image: NoisyImage) -> Pixels:
        nonlocal seconds, megapixels
        began = time.perf_counter()
        denoised = denoiser(image)
        seconds += time.perf_counter() - began
        megapixels += denoised.size / 1e6
        return denoised

    gain_db, psnr_db = {}, {}
    for number, kind in enumerate(scenes):
        rng = np.random.default_rng([seed, number, STREAM])
        name = f"{kind if isinstance(kind, str) else 'image'}-{number}"
        side = side_px if isinstance(kind, str) else len(kind)
        trial = Trial(darks, number, side, SKY_SHARES[number % 2])
        sky = scene((side, side), rng, kind, cfa=trial.cfa) if isinstance(kind, str) else kind
        image, truth = trial.expose(sky, rng)
        before, after = (
            (error - np.median(error))[~image.unusable] ** 2
            for error in (image.pixels - truth, timed(image) - truth)
        )
        variance = image.variance(truth)[~image.unusable]
        gain_db[name] = _decibels(np.mean(before / variance) / np.mean(after / variance))
        psnr_db[name] = _decibels(np.median(trial.headroom_adu) ** 2 / np.mean(after))
    rng = np.random.default_rng([seed, len(scenes), STREAM])
    stars = measure_photometry(timed, darks, side_px, star_frames, rng) if star_frames else None
    return Scores(gain_db, psnr_db, stars, seconds / megapixels)


def _decibels(ratio: float | np.floating) -> float:
    return float(10 * np.log10(ratio))
