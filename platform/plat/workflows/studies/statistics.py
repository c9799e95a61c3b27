"""How the corpora differ, patch by patch (section 4.2)."""

import numpy as np

from plat.methods import statistics
from plat.methods.thesis_pairs import full_range
from plat.report.charts import line_chart
from plat.report.page import Figure, Gallery, Table
from plat.report.study import Findings, basis_sheet, contours
from plat.workflows.studies.bench import Bench

PATCH_PX = 21


def image_statistics(bench: Bench) -> Findings:
    size, rng = bench.size, np.random.default_rng(bench.seed)
    rows, norms, histograms, spectra, sheets = [], {}, {}, [], []
    centres = np.convolve(statistics.GRADIENT_EDGES, [0.5, 0.5], "valid").tolist()
    for corpus in bench.corpora:
        stored = {"natural": bench.natural, "survey": bench.corpus}.get(corpus)
        images = bench.read(stored) if stored else list(map(full_range, bench.images(corpus).train))
        patches = statistics.random_patches(images, size.patches, PATCH_PX, rng)
        spectrum, steps = statistics.power_spectrum(patches), statistics.gradients(patches)
        bases = statistics.topographic_ica(patches, size.ica_grid, size.ica_steps, rng)
        means = {f"L{power}": statistics.mean_norm(patches, power) for power in (0, 1, 2)}
        shapes = {
            "gradient kurtosis": float(np.mean(steps**4) / np.mean(steps**2) ** 2),
            "anisotropy": statistics.anisotropy(spectrum),
            "ICA orientedness": statistics.orientedness(bases),
        }
        rows.append({"corpus": corpus} | means | shapes)
        norms[corpus] = list(means), list(means.values())
        shares = statistics.gradient_histogram(patches)
        histograms[corpus] = centres, np.where(shares > 0, shares, np.nan).tolist()
        picture = contours(spectrum, statistics.energy_levels(spectrum))
        spectra.append(Figure(picture, f"Spectrum, {corpus}", "60, 80 and 90% of the log energy"))
        sheets.append(Figure(basis_sheet(bases), f"Topographic ICA, {corpus}"))
    charts = [
        Figure(line_chart(norms, "", "mean norm", log_y=True), "Norms"),
        Figure(line_chart(histograms, "step to a neighbour", "share", log_y=True), "Gradients"),
    ]
    return Findings(
        [
            Table(rows, f"{size.patches} patches of {PATCH_PX} px"),
            "Anisotropy is the power along the axes over that along the diagonals. Orientedness is "
            "1 for components that are stripes, and 0 for spots.",
            *(Gallery(charts, 2), Gallery(spectra), Gallery(sheets)),
        ]
    )
