"""What the studies share: their size, a camera's noise, corpora, and trained thesis networks."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
from scipy import ndimage

from plat.errors import PlatError
from plat.methods.scenes import OWN_NOISE
from plat.methods.thesis import REDUCED, Thesis, ThesisMLP, trained
from plat.methods.thesis_pairs import Noise, ThesisPairs, full_range, psnr, simulated_images
from plat.methods.trials import Denoiser
from plat.report.crops import busiest_area
from plat.report.study import Curve
from plat.sensor.epoch import Epoch
from plat.sensor.frame import Pixels
from plat.sensor.robust import sample, sigma_of
from plat.workflows.studies.dark_sample import DarkSample
from plat.workflows.workspace import Workspace

log = logging.getLogger(__name__)
BLUR_PX = 1.0
LEAST_PX = 128
MOST_PIXELS = 1 << 28  # of a corpus, held in memory


@dataclass(frozen=True)
class Size:
    network: Thesis
    repeats: int  # trainings of each network, from different seeds
    single_steps: int  # for each step of the others, when a batch is one patch
    darks_px: int  # the side of the part of the sensor that is read
    tests: int  # images
    test_px: int
    simulated: int  # images to train on
    patches: int  # for the image statistics
    ica_grid: int
    ica_steps: int


SIZES = {
    "reduced": Size(REDUCED, 2, 2, 512, 4, 192, 24, 10_000, 10, 150),
    "paper": Size(Thesis(), 1, 128, 2048, 9, 1024, 1000, 10_000, 16, 1000),
}


@dataclass(frozen=True)
class Images:
    train: list[Pixels]
    validation: list[Pixels]  # parts of the training images
    test: list[Pixels]


@dataclass(frozen=True)
class Trained:
    """A network for each seed that did not diverge, and their mean gain on the test images."""

    networks: list[ThesisMLP]
    curve: Curve


@dataclass
class Bench:
    workspace: Workspace
    camera: str
    epochs: Sequence[Epoch]  # the first one gives the noise
    size: Size
    corpus: str | None = None
    test_corpus: str | None = None
    natural: str | None = None
    device: str = "cpu"
    seed: int = 0
    _images: dict[str, Images] = field(default_factory=dict)
    _trained: dict[object, Trained] = field(default_factory=dict)

    @cached_property
    def sample(self) -> DarkSample:
        return DarkSample.read(self.workspace, self.camera, self.epochs[0], self.size.darks_px)

    @cached_property
    def noise(self) -> Noise:
        return Noise.of(self.sample.library_residuals)

    @cached_property
    def test_noise(self) -> Noise:
        return Noise.of(self.sample.left_out([range(self.sample.tested, len(self.sample.darks))]))

    @property
    def sky(self) -> str:
        return "survey" if self.corpus else "simulated"

    @property
    def corpora(self) -> list[str]:
        return [*["natural"] * bool(self.natural), *dict.fromkeys(["simulated", self.sky])]

    @property
    def contrasted(self) -> list[str]:
        return [name for name in self.corpora if name in ("natural", self.sky)]

    def images(self, corpus: str) -> Images:
        if corpus not in self._images:
            train, test = self._split(corpus)
            self._images[corpus] = Images(train, self._crops(train), self._crops(test))
        return self._images[corpus]

    def gains(self, denoiser: Denoiser, images: Sequence[Pixels], noise: Noise) -> list[float]:
        """Return the PSNR that each image gains, in dB."""
        noisy = (noise.expose(clean, number) for number, clean in enumerate(images))
        return [
            psnr(denoiser(image), clean) - psnr(image.pixels, clean)
            for image, clean in zip(noisy, images, strict=True)
        ]

    def scored(
        self, networks: Sequence[ThesisMLP], images: Sequence[Pixels], noise: Noise
    ) -> dict[str, float | None]:
        """Return the mean gain, and half the range of the seeds' gains."""
        means = [np.mean(self.gains(network.denoise, images, noise)) for network in networks]
        return {
            "gain dB": float(np.mean(means)) if means else None,
            "±": float(np.ptp(means) / 2) if len(means) > 1 else None,
        }

    def noises(self, gaussian: float | None) -> tuple[Noise, Noise]:
        """Return training and test noise: the camera's, or Gaussian of so many times its sigma."""
        if gaussian is None:
            return self.noise, self.test_noise
        return self.noise.gaussian(gaussian), self.noise.gaussian(gaussian)

    def train(self, corpus: str, gaussian: float | None = None, **changes: object) -> Trained:
        """Networks that differ only in `changes` see the same patches."""
        config = replace(self.size.network, **changes)  # type: ignore[arg-type]
        key = corpus, gaussian, config
        if key not in self._trained:
            settings = ",".join(f"{name}={value}" for name, value in changes.items())
            noise = "Gaussian" if gaussian else "camera"
            log.info(
                "Training on %s images and %s noise: %s", corpus, noise, settings or "as given"
            )
            self._trained[key] = self._train(config, self.images(corpus), *self.noises(gaussian))
        return self._trained[key]

    def _train(self, config: Thesis, images: Images, noise: Noise, test_noise: Noise) -> Trained:
        pairs, networks = ThesisPairs(images.train, noise, self.device), []
        readings: dict[int, list[float]] = {}

        def report(model: ThesisMLP, step: int) -> None:
            gains = self.gains(model.denoise, images.test, test_noise)
            readings.setdefault(step * config.batch, []).extend(gains)

        for repeat in range(self.size.repeats):
            try:
                networks.append(trained(config, pairs, self.seed + repeat, report))
            except PlatError as error:
                log.info("%s", error)
        return Trained(networks, (list(readings), [float(np.mean(g)) for g in readings.values()]))

    def _split(self, corpus: str) -> tuple[list[Pixels], list[Pixels]]:
        size, sigma = self.size, self.noise.sigma
        if corpus == "simulated":
            train = simulated_images(size.simulated, 256, sigma, 2 * self.seed)
            return train, simulated_images(size.tests, size.test_px, sigma, 2 * self.seed + 1)
        if corpus == "natural":
            whole = self.read(self.natural)
        else:
            whole = list(map(self._quietened, self.read(self.corpus)))
            if self.test_corpus:
                return whole, list(map(self._quietened, self.read(self.test_corpus)))
        # Parting each image keeps the colour planes of one picture on the same side.
        parts = [np.hsplit(image, [image.shape[1] * 2 // 3]) for image in whole]
        return [left for left, _ in parts], [right for _, right in parts]

    def read(self, name: str | None) -> list[Pixels]:
        """Return a stored corpus, each image scaled to the camera's range."""
        images: list[Pixels] = []
        for stored in self.workspace.store.corpus(str(name)):
            if min(stored.shape) >= LEAST_PX and sum(i.size for i in images) < MOST_PIXELS:
                images.append(full_range(stored[:]))
        if not images:
            raise PlatError(f"{name}: no image is {LEAST_PX} px on each side. Ingest larger ones.")
        return images

    def _quietened(self, image: Pixels) -> Pixels:
        """Blur and dim a survey's own noise away, or a method would be punished for removing it."""
        image = ndimage.gaussian_filter(image, BLUR_PX)
        return image / max(sigma_of(sample(image)) / (OWN_NOISE * self.noise.sigma), 1)

    def _crops(self, images: Sequence[Pixels]) -> list[Pixels]:
        chosen = [images[i * len(images) // self.size.tests] for i in range(self.size.tests)]
        return [image[busiest_area(image, self.size.test_px)] for image in chosen]
