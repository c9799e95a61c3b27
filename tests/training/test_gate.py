import tomllib
from pathlib import Path

import numpy as np
import pytest

import plat
from candidates import LENIENT, disturbed, enter, in_use, submit
from plat.registry.release import State
from plat.store.files import write_whole
from plat.workflows.policy import GatePolicy, Policy
from plat.workflows.training.data import training_data
from plat.workflows.training.plan import Plan
from plat.workflows.training.verdict import faults

PERFECT = {
    "gain_db": 12.0,
    "gain_db/field-0": 12.0,
    "worst_gain_db": 3.0,
    "flux_snr_5": 1.0,
    "flux_snr_20": 1.0,
    "extended_flux": 1.0,
    "centroid_shift_px": 0.0,
    "width_ratio": 1.0,
    "depth_snr": 4.0,
    "depth_snr_input": 4.0,
}


def site_with(observatory, darks=6, policy=""):
    site = observatory()
    write_whole(site.workspace.path / "policy.toml", policy.encode())
    site.ingest(site.darks(darks))
    return site


def test_a_worse_network_is_listed_with_the_reason_and_never_used(observatory):
    site = site_with(observatory)
    before = in_use(site)

    (release,) = submit(site, disturbed(0.3))

    assert release.state is State.REJECTED
    assert "dB against the released network" in release.reason
    assert release.training.verdict.judged_on == "held-out darks"
    assert in_use(site) == before


def test_a_better_network_is_released_and_too_few_darks_are_marked(observatory):
    site = site_with(observatory, darks=2, policy=LENIENT.replace("= -3", "= 0"))
    enter(site, disturbed(0.5))

    (release,) = submit(site, disturbed(0.001))

    assert in_use(site) == [release]
    assert release.training.verdict.judged_on == "simulated residuals"


def test_the_bar_is_the_best_network_in_use(observatory):
    site = site_with(observatory)
    site.ingest(site.darks(exposure_s=10))
    enter(site, disturbed(0.6), epochs=site.library.epochs[:1])

    assert {release.state for release in submit(site, disturbed(0.3))} == {State.REJECTED}


def test_under_review_a_passing_network_waits(observatory):
    site = site_with(observatory, policy=LENIENT + "review = true")

    (release,) = submit(site, disturbed(0.001))

    assert (release.state, release.training.verdict.passed) == (State.CANDIDATE, True)
    assert in_use(site)[0].training is None


@pytest.mark.parametrize(
    ("mark", "value", "words"),
    [
        ("gain_db", 11.99, "against the released"),
        ("gain_db", np.nan, "against the released"),
        ("gain_db/field-0", 10.5, "field-0"),
        ("worst_gain_db", -0.3, "worse than its input"),
        ("flux_snr_20", 0.9, "at S/N 20"),
        ("flux_snr_20", 1.1, "at S/N 20"),
        ("flux_snr_5", 0.7, "at S/N 5"),
        ("extended_flux", 0.8, "faint patch"),
        ("centroid_shift_px", 0.03, "moves stars"),
        ("width_ratio", 1.03, "widths"),
        ("depth_snr", 4.8, "false detections"),
    ],
)
def test_each_flaw_alone_rejects(mark, value, words):
    (fault,) = faults(PERFECT | {mark: value}, PERFECT, GatePolicy())

    assert words in fault


def test_a_flaw_that_the_released_network_shares_is_forgiven_but_flux_bias_never():
    dim, biased = PERFECT | {"flux_snr_5": 0.7}, PERFECT | {"flux_snr_20": 0.9}

    assert faults(dim, dim, GatePolicy()) == []
    assert faults(biased, biased, GatePolicy()) != []


def test_training_sees_neither_the_gates_darks_nor_its_fields(observatory):
    site = site_with(observatory, darks=7)
    fields = [site.light(sky) for sky in range(100, 3300, 100)]
    plat.ingest_corpus(site.workspace, fields, "sky")

    data = training_data(site.workspace, "cam", site.library.epochs, Plan(corpus="sky"))

    (seen,), (unseen,) = data.darks, data.exam.darks
    assert (len(seen.residual_adu), len(unseen.residual_adu)) == (5, 2)
    both = np.concatenate([seen.residual_adu, unseen.residual_adu]).reshape(7, -1)
    assert np.corrcoef(both)[:5, 5:].max() < 0.1
    trained, judged = ({i.location for i in each} for each in (data.corpus, data.exam.corpus))
    assert judged and not trained & judged and len(trained | judged) == len(fields)


def test_the_example_policy_states_every_default():
    text = (Path(__file__).parents[2] / "registry/policy.toml").read_text()

    assert tomllib.loads(text) == Policy().model_dump()
