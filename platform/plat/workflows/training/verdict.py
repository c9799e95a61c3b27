"""The gate's exam, and its rules for comparing a candidate with the released network."""

from collections.abc import Mapping
from functools import partial
from statistics import fmean

import numpy as np

from plat.methods.denoise import denoise
from plat.methods.scenes import corpus_scene
from plat.methods.scoring import SCENES, score
from plat.sensor.frame import Pixels
from plat.store.weights import decode
from plat.workflows.policy import GatePolicy
from plat.workflows.training.data import Exam

Marks = Mapping[str, float]
AWKWARD = ("gradient", "satellites", "saturated", "spectra", "moon")
STAR_FRAMES = 12
MOST_FIELDS = 6
SLACK = 1.25  # on a limit that the released network itself misses


def examine(weights: bytes, exam: Exam) -> dict[str, float]:
    """Score stored weights on the CPU, so that the verdict is the same on every machine."""
    rng = np.random.default_rng(0)
    fields = [corpus_scene(image, rng) for image in exam.corpus[:MOST_FIELDS]]
    usual: list[str | Pixels] = [*SCENES, *SCENES[::-1], *fields]
    side_px = 256 if max(darks.residual_adu[0].size for darks in exam.darks) > 128**2 else 128
    denoiser, scenes = partial(denoise, decode(weights)), [*usual, *AWKWARD]
    scores = score(denoiser, exam.darks, scenes=scenes, side_px=side_px, star_frames=STAR_FRAMES)
    marks = scores.flat() | {f"gain_db/{name}": gain for name, gain in scores.gain_db.items()}
    return marks | {"gain_db": fmean(list(scores.gain_db.values())[: len(usual)])}


def faults(candidate: Marks, released: Marks, policy: GatePolicy) -> list[str]:
    """Return the reasons to reject a candidate. Each test is written so that NaN fails it."""
    found = []
    lead = candidate["gain_db"] - released["gain_db"]
    if not lead >= policy.min_gain_db:
        needed = f"{policy.min_gain_db:+g} needed"
        found.append(f"{lead:+.3f} dB against the released network, {needed}")
    scenes = [key for key in candidate if key.startswith("gain_db/")]
    worst = min(scenes, key=lambda key: candidate[key] - released[key])
    if not (loss := released[worst] - candidate[worst]) <= policy.max_scene_loss_db:
        found.append(f"{loss:.2f} dB worse on the scene {worst.partition('/')[2]}")
    for key, kept in candidate.items():
        snr = key.partition("flux_snr_")[2]
        if snr and float(snr) >= policy.flux_from_snr and not abs(kept - 1) <= policy.max_flux_bias:
            found.append(f"flux {kept - 1:+.1%} at S/N {snr}, {policy.max_flux_bias:.1%} allowed")
    before = _flaws(released, policy)
    for wording, (size, limit) in _flaws(candidate, policy).items():
        if not size <= max(limit, SLACK * before[wording][0]):
            found.append(wording.format(size))
    return found


def _flaws(marks: Marks, policy: GatePolicy) -> dict[str, tuple[float, float]]:
    """Map the wording of each flaw to its size and its limit."""
    return {
        "{:.2f} dB worse than its input on a scene": (-marks["worst_gain_db"], policy.max_harm_db),
        "loses {:.0%} of the flux at S/N 5": (1 - marks["flux_snr_5"], policy.max_faint_flux_loss),
        "changes a faint patch's flux by {:.0%}": (
            abs(marks["extended_flux"] - 1),
            policy.max_extended_flux_bias,
        ),
        "moves stars by {:.3f} px": (marks["centroid_shift_px"], policy.max_centroid_shift_px),
        "changes stars' widths by {:.1%}": (abs(marks["width_ratio"] - 1), policy.max_width_change),
        "needs stars {:.0%} brighter at the same rate of false detections": (
            marks["depth_snr"] / marks["depth_snr_input"] - 1,
            policy.max_depth_loss,
        ),
    }
