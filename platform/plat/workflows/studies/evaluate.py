"""Scores every method on one camera, with darks and scenes that none of them has seen."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from plat.errors import UsageError
from plat.methods import bm3d
from plat.methods.denoise import denoise
from plat.methods.scenes import corpus_scene
from plat.methods.scoring import SCENES, score
from plat.methods.trials import Denoiser, Trial, quiet_residual
from plat.sensor.frame import Pixels
from plat.sensor.noise import NoisyImage
from plat.store.weights import base_weights, decode
from plat.workflows.device import local_device
from plat.workflows.frames.other_methods import MethodOptions, prepared
from plat.workflows.models.releases import current_releases
from plat.workflows.progress import progress
from plat.workflows.studies.dark_sample import CLASSIC_DARKS, DarkSample, testable_epochs
from plat.workflows.workspace import Workspace

log = logging.getLogger(__name__)
VARIANTS = {
    "df-map p=1": MethodOptions(),
    "df-map p=1.4": MethodOptions(power=1.4),
    "df-map p=2": MethodOptions(power=2),
    "mrf": MethodOptions(),
    "mrf coupled": MethodOptions(coupling=True),
    "bm3d": MethodOptions(),
    "bm3d mean sigma": MethodOptions(sigma="mean"),
    "thesis": MethodOptions(),
    "thesis gaussian": MethodOptions(thesis="noise=gaussian"),
}
NAMES = (*CLASSIC_DARKS, "master", *VARIANTS, "bm3d true sigma", "mlp base", "mlp")
ON_REQUEST = ("bm3d mean sigma", "bm3d true sigma", "thesis gaussian", "convex 1e5")


@dataclass(frozen=True)
class Row:
    method: str
    weight: float | None  # lambda
    scores: dict[str, float]  # see `Scores.flat`; the gains are over the mean dark
    seconds_per_megapixel: float


@dataclass(frozen=True)
class Evaluation:
    camera: str
    setting: str
    release: str | None
    library_darks: int
    rows: list[Row]


def evaluate(
    workspace: Workspace,
    camera: str,
    methods: Sequence[str] = (),
    *,
    release: str | None = None,
    corpus: str | None = None,
    thesis: str = "",
    side_px: int = 256,
    star_frames: int = 4,
    device: str = "auto",
    seed: int = 0,
) -> Evaluation:
    """A method is one of `NAMES`, a first word such as `df-map` for all its variants, or `all`."""
    names, device = _chosen(methods), local_device(device)
    MethodOptions(thesis=thesis).check("thesis")
    epoch = testable_epochs(workspace, camera, release)[0]
    judged = (
        workspace.registry.release(release)
        if release
        else current_releases(workspace, camera).get(epoch.calibration)
    )
    if corpus and judged and judged.training and judged.training.corpus == corpus:
        raise UsageError(f"{corpus}: {judged.id} was trained on it. Give a corpus it never saw.")
    scenes = _corpus_scenes(workspace, corpus, side_px, seed) if corpus else SCENES
    sample = DarkSample.read(workspace, camera, epoch, side_px)
    networks = {"mlp base": base_weights()}
    if judged:
        networks["mlp"] = workspace.store.network(judged.network)
    absent = {
        "next": sample.tested + 1 == len(sample.darks),
        "mlp": not judged,
        "mlp base": "mlp" in names and networks.get("mlp") == networks["mlp base"],
    }
    names = [name for name in names if not absent.get(name)]

    def made(name: str) -> tuple[Denoiser, float | None]:
        if name in networks:
            return partial(denoise, decode(networks[name]), device=device), None
        return _classic(name, sample, thesis, device)

    judge = partial(score, darks=[sample.residuals], scenes=scenes, side_px=side_px, seed=seed)
    mean = judge(made("mean")[0], star_frames=0).gain_db
    rows = []
    for name in progress(names, len(names), "scoring"):
        denoiser, weight = made(name)
        _warm_up(denoiser, sample)
        scores = judge(denoiser, star_frames=star_frames)
        gains = [gain - mean[scene] for scene, gain in scores.gain_db.items()]
        numbers = scores.flat() | {"gain_db": float(np.mean(gains)), "worst_gain_db": min(gains)}
        rows.append(Row(name, weight, numbers, scores.seconds_per_megapixel))
    release = judged.id if judged else None
    return Evaluation(camera, str(epoch.setting), release, len(sample.library), rows)


def _chosen(methods: Sequence[str]) -> list[str]:
    families = dict.fromkeys(name.split()[0] for name in NAMES)
    if unknown := set(methods) - {*NAMES, *families, "all"}:
        raise UsageError(f"unknown method {min(unknown)!r}. Give all, or {', '.join(families)}.")
    if "all" in methods or not methods:
        names = [name for name in NAMES if methods or name not in ON_REQUEST]
        if not bm3d.installed():
            log.info("BM3D is left out. It needs `pip install '.[bm3d]'` in plat's clone.")
        return [name for name in names if bm3d.installed() or not name.startswith("bm3d")]
    names = [name for name in NAMES if {name, name.split()[0]} & {"mean", *methods}]
    if any(name.startswith("bm3d") for name in names):
        bm3d.require()
    return names


def _classic(
    name: str, sample: DarkSample, thesis: str, device: str
) -> tuple[Denoiser, float | None]:
    if name == "master":
        return (lambda image: image.pixels), None
    if name in CLASSIC_DARKS:
        return partial(_with_dark, name, sample), None
    if name == "bm3d true sigma":
        return partial(_bm3d_told_the_noise, sample), None
    options = VARIANTS[name]
    if name.startswith("thesis"):
        options = MethodOptions(thesis=f"{thesis},{options.thesis}")
    return prepared(name.split()[0], options, sample, sample.deviations, device)


def _dark_noise(sample: DarkSample, image: NoisyImage) -> Pixels:
    """Return what the tested dark has left in a light."""
    return Trial([sample.residuals], 0, len(image.pixels)).residual_adu


def _with_dark(name: str, sample: DarkSample, image: NoisyImage) -> Pixels:
    """Put the raw dark back into a light, and calibrate it by a classic method."""
    sky, tested = image.pixels - _dark_noise(sample, image), sample.darks[sample.tested]
    side = slice(0, len(sky))
    covering = sample.crop(sky, *(slice(0, length) for length in tested.shape))
    dark = sample.classic_dark(name, covering + tested)
    left = (sample.crop(each, side, side) for each in (tested - dark.level_adu, dark.variance_adu2))
    return sky + quiet_residual(np.nan_to_num(next(left)), next(left))


def _bm3d_told_the_noise(sample: DarkSample, image: NoisyImage) -> Pixels:
    """Equation 6.6, from the dark noise that the light holds and its expected photon noise."""
    variance = _dark_noise(sample, image).var() + image.pixels.mean() / sample.e_per_adu
    return bm3d.with_sigma(image, float(np.sqrt(variance)))


def _warm_up(denoiser: Callable[[NoisyImage], Pixels], sample: DarkSample) -> None:
    """Keep imports and first allocations out of the timing."""
    denoiser(
        Trial([sample.residuals], 0, 32).expose(np.zeros((32, 32)), np.random.default_rng(0))[0]
    )


def _corpus_scenes(workspace: Workspace, corpus: str, side: int, seed: int) -> list[Pixels]:
    images, rng = workspace.store.corpus(corpus), np.random.default_rng(seed)
    scenes = (corpus_scene(images[n % len(images)], rng) for n in range(len(SCENES)))  # type: ignore[arg-type]
    return [np.pad(each, (0, side), "symmetric")[:side, :side] for each in scenes]
