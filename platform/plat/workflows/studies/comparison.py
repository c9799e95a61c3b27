"""What to train on, and how the methods compare (sections 6.4 and 6.5)."""

from collections.abc import Callable
from functools import partial
from itertools import product
from typing import Any

import numpy as np

from plat.methods import bm3d
from plat.methods.denoise import denoise
from plat.methods.df_map import df_map
from plat.methods.mrf import Field, mrf
from plat.methods.thesis_pairs import Noise, psnr
from plat.methods.trials import Denoiser
from plat.methods.tuning import best_weight
from plat.report.crops import crops
from plat.report.page import Figure, Gallery, Table
from plat.report.study import Findings, dots
from plat.sensor.frame import Pixels
from plat.sensor.noise import NoisyImage
from plat.store.weights import base_weights, decode
from plat.workflows.models.releases import current_releases
from plat.workflows.studies.bench import Bench
from plat.workflows.studies.dark_sample import DarkSample
from plat.workflows.studies.training import NARROW

NOISES = {"Gaussian": 1.0, "camera": None}
Case = tuple[str, float | None]  # a corpus, and a noise as `Bench.noises` takes it
Method = Callable[[NoisyImage, Pixels], Pixels]  # of a noisy image and, for one, its truth


def corpora(bench: Bench) -> Findings:
    return _crossed(bench, {corpus: (corpus, None) for corpus in bench.corpora})


def noises(bench: Bench) -> Findings:
    pairs = product(bench.contrasted, NOISES)
    return _crossed(bench, {f"{c}, {noise}": (c, NOISES[noise]) for c, noise in pairs})


def _crossed(bench: Bench, cases: dict[str, Case]) -> Findings:
    gains, spreads, curves = [], [], {}
    for name, (corpus, noise) in cases.items():
        run = bench.train(corpus, noise, **NARROW)
        scores = {
            tested: bench.scored(run.networks, bench.images(c).test, bench.noises(n)[1])
            for tested, (c, n) in cases.items()
        }
        gains.append({"trained on": name} | {k: v["gain dB"] for k, v in scores.items()})
        spreads.append({"trained on": name} | {k: v["±"] for k, v in scores.items()})
        curves[name] = run.curve
    tables = [Table(gains, "Gain in dB on each test set")]
    tables += [Table(spreads, "Half the range between seeds")] * (bench.size.repeats > 1)
    figure = Figure(dots(gains, list(cases), "gain, dB"), "Each training set on each test set")
    return Findings([*tables, Gallery([figure], 2)], curves)


def comparison(bench: Bench) -> Findings:
    tests = bench.images(bench.sky).test
    noisy = [bench.test_noise.expose(clean, number) for number, clean in enumerate(tests)]
    before = [psnr(image.pixels, clean) for image, clean in zip(noisy, tests, strict=True)]
    rows, shown = [], {}
    for name, (weight, repeats) in _methods(bench).items():
        results = [list(map(method, noisy, tests, strict=True)) for method in repeats]
        if not results:
            continue
        scores = np.array([list(map(psnr, images, tests, strict=True)) for images in results])
        row: dict[str, Any] = {"method": name, "lambda": weight}
        row |= {f"image {n}": float(value) for n, value in enumerate(scores.mean(0), 1)}
        row |= {"gain dB": float(scores.mean() - np.mean(before))}
        rows.append(row | {"±": float(np.ptp(scores.mean(1)) / 2) if len(scores) > 1 else None})
        shown[name] = results[0][0]
    shown["truth"] = tests[0]
    pictures = list(map(Figure, crops(list(shown.values())), shown, strict=True))
    summary = Figure(dots(rows, ["gain dB"], "mean gain, dB"), "Gain over the calibrated image")
    return Findings([Table(rows, "PSNR in dB"), Gallery([summary], 2), Gallery(pictures, 4)])


def _methods(bench: Bench) -> dict[str, tuple[float | None, list[Method]]]:
    """Return each method's lambda, and the method once for each seed."""

    def blind(*denoisers: Denoiser) -> list[Method]:
        return [partial(lambda each, image, _: each(image), each) for each in denoisers]

    methods: dict[str, tuple[float | None, list[Method]]] = {
        "calibrated": (None, [lambda image, _: image.pixels])
    }
    if bm3d.installed():
        methods["bm3d mean sigma"] = None, blind(bm3d.with_mean_sigma)
        methods["bm3d true sigma"] = None, [lambda y, x: bm3d.with_sigma(y, bm3d.true_sigma(y, x))]
        methods["bm3d stabilised"] = None, blind(bm3d.stabilised)

    def field(weight: float, sample: DarkSample) -> Denoiser:
        return partial(mrf, field=Field(weight), deviations=sample.deviations)

    def prior(power: float, weight: float, _: DarkSample) -> Denoiser:
        return partial(df_map, weight=weight, power=power, device=bench.device)

    tuned: dict[str, Callable[[float, DarkSample], Denoiser]] = {
        f"df-map p={power:g}": partial(prior, power) for power in (1, 1.4, 2)
    }
    for name, make in (tuned | {"mrf": field}).items():
        weight = best_weight(name.split()[0], partial(_validated, bench, make))
        methods[name] = weight, blind(make(weight, bench.sample))
    for name, noise in NOISES.items():
        networks = bench.train(bench.sky, noise).networks
        methods[f"thesis, {name} noise"] = None, blind(*(each.denoise for each in networks))
    weights = {"mlp base": base_weights()}
    release = current_releases(bench.workspace, bench.camera).get(bench.epochs[0].calibration)
    if release and release.training:
        weights["mlp trained"] = bench.workspace.store.network(release.network)
    for name, content in weights.items():
        methods[name] = None, blind(partial(denoise, decode(content), device=bench.device))
    return methods


def _validated(bench: Bench, make: Callable[[float, DarkSample], Denoiser], weight: float) -> float:
    sample, images = bench.sample.validation, bench.images(bench.sky).validation
    return float(np.mean(bench.gains(make(weight, sample), images, Noise.of(sample.residuals))))
