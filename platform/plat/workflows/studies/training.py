"""How to train the thesis network: its target, its optimiser and its shape (section 6.3)."""

from copy import copy
from dataclasses import replace
from itertools import product
from typing import Any

import numpy as np

from plat.methods import bm3d
from plat.methods.thesis import ACTIVATIONS, TARGETS
from plat.report.page import Gallery, Table
from plat.report.study import Curve, Findings, learning_curves
from plat.workflows.studies.bench import Bench, Trained

NOISE_SCALES = (30.0, 1.0)  # times the camera's sigma
RATE_SCALES = (0.2, 1.0, 5.0)
NARROW: dict[str, Any] = {"depth": 2, "output_px": 2, "stride_px": 2}  # of sections 6.3.2 and 6.4


def target(bench: Bench) -> Findings:
    rows, figures, curves = [], [], {}
    for corpus, scale in product(bench.contrasted, NOISE_SCALES):
        noise, images = bench.noise.gaussian(scale), bench.images(corpus).test
        case = f"{corpus}, sigma {noise.sigma:.2g}"
        runs = {name: bench.train(corpus, scale, depth=2, target=name) for name in TARGETS}
        row: dict[str, Any] = {"images": case}
        for name, run in runs.items():
            gain, spread = bench.scored(run.networks, images, noise).values()
            row |= {name: gain, f"± {name}": spread}
            curves[f"{case}/{name}"] = run.curve
        if bm3d.installed():
            row["BM3D"] = float(np.mean(bench.gains(bm3d.with_mean_sigma, images, noise)))
        rows.append(row)
        figures.append(learning_curves(case, _curves(runs), row.get("BM3D")))
    table = Table(rows, "Gain in dB by what is predicted, in Gaussian noise")
    return Findings([table, Gallery(figures, 2)], curves)


def optimisers(bench: Bench) -> Findings:
    network, images = bench.size.network, bench.images(bench.sky)
    single = {"batch": 1, "steps": network.steps * bench.size.single_steps}
    # Plain descent needs a rate that falls with the layers' width.
    families: dict[str, tuple[float, dict[str, Any]]] = {
        "sgd, single patches": (0.5 / network.width, {"optimiser": "sgd"} | single),
        "sgd": (25 / network.width, {"optimiser": "sgd"}),
        "momentum": (10 / network.width, {"optimiser": "momentum"}),
        "adagrad": (network.learning_rate, {"optimiser": "adagrad"}),
        "adadelta": (1.0, {"optimiser": "adadelta"}),
    }
    rows, figures, best = [], [], {}
    curves: dict[str, Curve] = {}
    for family, (usual, changes) in families.items():
        runs = {
            f"{family}, rate {rate:.2g}": bench.train(
                bench.sky, learning_rate=rate, **NARROW | changes
            )
            for rate in (usual * scale for scale in RATE_SCALES)
        }
        validated = {
            name: bench.scored(run.networks, images.validation, bench.noise)["gain dB"] or -np.inf
            for name, run in runs.items()
        }
        chosen = max(runs, key=validated.__getitem__)
        best[chosen] = runs[chosen]
        for name, run in runs.items():
            notes = {
                "diverged": bench.size.repeats - len(run.networks),
                "chosen on validation": "yes" if name == chosen else "",
            }
            rows.append(_row(bench, name, run) | notes)
        curves |= _curves(runs)
        figures.append(learning_curves(family, _curves(runs)))
    figures.append(learning_curves("The best of each", _curves(best)))
    return Findings([Table(rows, "Optimisers"), Gallery(figures, 2)], curves)


def architecture(bench: Bench) -> Findings:
    def run(**changes: Any) -> Trained:
        return bench.train(bench.sky, **{"depth": 2} | changes)

    groups = {
        "Depth and patch size": {
            f"{depth} layers, {side} px": run(depth=depth, input_px=side, output_px=side)
            for depth, side in product((2, 4), (8, 16))
        },
        "Output patch": {
            f"8 px to {side} px": run(input_px=8, output_px=side, stride_px=2) for side in (2, 8)
        },
        "Activation": {name: run(activation=name) for name in ACTIVATIONS},
    }
    tables = [
        Table([_row(bench, name, each) for name, each in runs.items()], title)
        for title, runs in groups.items()
    ]
    overlapping = groups["Output patch"]["8 px to 8 px"]
    strides = [_row(bench, f"stride {s}", _with_stride(overlapping, s)) for s in (8, 4, 2, 1)]
    figures = [learning_curves(title, _curves(runs)) for title, runs in groups.items()]
    curves = {name: curve for runs in groups.values() for name, curve in _curves(runs).items()}
    return Findings([*tables, Table(strides, "Stride"), Gallery(figures)], curves)


def _with_stride(run: Trained, stride: int) -> Trained:
    """Training does not depend on the stride."""
    networks = list(map(copy, run.networks))
    for network in networks:
        network.config = replace(network.config, stride_px=stride)
    return replace(run, networks=networks)


def _row(bench: Bench, name: str, run: Trained) -> dict[str, Any]:
    scores = bench.scored(run.networks, bench.images(bench.sky).test, bench.test_noise)
    return {"network": name} | scores


def _curves(runs: dict[str, Trained]) -> dict[str, Curve]:
    return {name: run.curve for name, run in runs.items()}
