"""The studies that need no training: ways to subtract a dark, and Garg's sweep of lambda."""

from functools import partial
from typing import Any

import numpy as np
from scipy import ndimage

from plat.methods.mrf import SMOOTH_PX, Field, mrf
from plat.methods.thesis_pairs import psnr
from plat.methods.trials import quiet_residual
from plat.report.charts import line_chart
from plat.report.crops import crops
from plat.report.page import Block, Figure, Gallery, Table
from plat.report.study import Findings, dots
from plat.sensor.frame import Pixels
from plat.workflows.studies.bench import Bench
from plat.workflows.studies.dark_sample import CLASSIC_DARKS, DarkSample

EVALUATED_DARKS = 5
METHODS = (*CLASSIC_DARKS, "master")
WEIGHTS = (0.0, 0.25, 0.5, 1.0, 2.0, 5.0, 20.0)
UNDEREXPOSED_SIGMAS = 100  # a photograph's white, as in the dark corner that Garg denoises
SMOOTH_SIGMAS = 0.4


def calibration(bench: Bench) -> Findings:
    """Each evaluated dark stands in for a light, and is left out of what is subtracted from it."""
    tables: dict[str, list[dict[str, Any]]] = {
        "PSNR in dB": [],
        "PSNR in dB without level shifts and cosmic rays": [],
    }
    for epoch in bench.epochs:
        sample = DarkSample.read(bench.workspace, bench.camera, epoch, bench.size.darks_px)
        pool = range(len(sample.darks))
        chosen = np.random.default_rng(bench.seed).permutation(pool[1:-1])[:EVALUATED_DARKS]
        scores = np.array([_subtracted(sample.leaving_out(int(i), pool)) for i in chosen])
        for rows, each in zip(tables.values(), scores.T, strict=True):
            row: dict[str, Any] = {"setting": str(epoch.setting), "darks": len(pool)}
            row |= dict(zip(METHODS, each.mean(1).tolist(), strict=True))
            leads = each[METHODS.index("convex 1e5")] - each[METHODS.index("mean")]
            rows.append(row | {"± convex over mean": float(leads.std(ddof=1) / len(leads) ** 0.5)})
    figures = [Figure(dots(rows, METHODS, "PSNR, dB"), title) for title, rows in tables.items()]
    return Findings([*(Table(rows, title) for title, rows in tables.items()), Gallery(figures, 2)])


def _subtracted(sample: DarkSample) -> list[tuple[float, float]]:
    light, peak = sample.darks[sample.tested], sample.converter.white_level_adu
    darks = (sample.classic_dark(method, light) for method in CLASSIC_DARKS)
    left = [(np.nan_to_num(light - dark.level_adu), dark.variance_adu2) for dark in darks]
    left.append((sample.residuals.residual_adu[0], sample.residuals.floor_adu2[0]))
    nothing = np.zeros(1)
    return [
        (psnr(residual, nothing, peak), psnr(quiet_residual(residual, variance), nothing, peak))
        for residual, variance in left
    ]


def sweep(bench: Bench) -> Findings:
    blocks: list[Block] = []
    for corpus in bench.contrasted:
        scale = UNDEREXPOSED_SIGMAS * bench.noise.sigma if corpus == "natural" else 1
        blocks += _swept(bench, corpus, [image * scale for image in bench.images(corpus).test])
    return Findings(blocks)


def _swept(bench: Bench, corpus: str, tests: list[Pixels]) -> list[Block]:
    noisy = [bench.test_noise.expose(clean, number) for number, clean in enumerate(tests)]
    masks = [_smooth(clean / bench.noise.sigma) for clean in tests]
    run = partial(mrf, deviations=bench.sample.deviations)

    def gain(results: list[Pixels]) -> float:
        triples = zip(results, noisy, tests, strict=True)
        return float(np.mean([psnr(r, clean) - psnr(i.pixels, clean) for r, i, clean in triples]))

    rows, firsts = [], {"truth": tests[0]}
    for weight in WEIGHTS:
        plain = [run(image, Field(weight)) for image in noisy]
        coupled = [run(image, Field(weight, coupling=True)) for image in noisy]
        marked = [run(i, Field(weight), smooth=mask) for i, mask in zip(noisy, masks, strict=True)]
        gains = {"plain": gain(plain), "coupled": gain(coupled), "smooth regions": gain(marked)}
        leaks = [
            _leak(i.pixels - r, clean) for i, r, clean in zip(noisy, plain, tests, strict=True)
        ]
        rows.append({"lambda": weight} | gains | {"image in the noise": float(np.mean(leaks))})
        firsts[f"lambda {weight:g}"] = plain[0]

    # Garg's noise includes the fixed pattern, which calibration has taken from these images.
    image = noisy[0].pixels
    master = bench.sample.crop(bench.sample.calibration.master_adu, *map(_first, image.shape))
    pattern = master / np.median(bench.sample.residuals.headroom_adu)
    noise = crops([image + pattern - result for result in firsts.values()])
    curves = {name: ([f"{w:g}" for w in WEIGHTS], [row[name] for row in rows]) for name in gains}
    covered = np.mean([mask.mean() for mask in masks])
    return [
        Table(rows, f"Gain in dB on {corpus} images"),
        f"The smooth regions come from the truth, and cover {covered:.0%}. "
        "The last column correlates the signs of the removed noise and the truth's detail.",
        Gallery([Figure(line_chart(curves, "lambda", "gain, dB"), f"Gain on {corpus} images")], 2),
        Gallery([Figure(p, f"Noise, {name}") for p, name in zip(noise, firsts, strict=True)], 4),
        Gallery(list(map(Figure, crops([image, *firsts.values()])[1:], firsts, strict=True)), 4),
    ]


def _first(length: int) -> slice:
    return slice(0, length)


def _smooth(clean_sigmas: Pixels) -> Pixels:
    mean, square = (
        ndimage.uniform_filter(clean_sigmas.astype(float) ** p, SMOOTH_PX) for p in (1, 2)
    )
    return square - mean**2 < SMOOTH_SIGMAS**2


def _leak(noise: Pixels, clean: Pixels) -> float:
    """Signs are compared, so that a few bright stars and hot pixels do not decide."""
    return float(np.mean(np.sign(noise) * np.sign(clean - ndimage.uniform_filter(clean, 3))))
