import numpy as np
import pytest

import plat
from plat.sensor.drift import DriftLimits, drift_between
from plat.sensor.probe import probe_of
from plat.simulate.camera import SimulatedCamera

STEADY = {"new_hot_fraction_per_year": 0, "dark_growth_per_year": 0}
YEARS = (0, 365, 730)


def test_a_fleet_ingested_in_any_order_gives_each_frame_its_epoch(observatory):
    rng = np.random.default_rng(0)
    ageing = {"new_hot_fraction_per_year": 0.012}
    sites = [observatory(f"c{n}", (48, 64), n, **(ageing if n % 3 else STEADY)) for n in range(30)]
    nights = [(site, site.darks(3, day=day)) for site in sites for day in YEARS]

    for index in rng.permutation(len(nights)):
        site, darks = nights[index]
        site.ingest(darks)

    for number, site in enumerate(sites):
        epochs = site.library.epochs
        assert [len(epoch.darks) for epoch in epochs] == ([3, 3, 3] if number % 3 else [9])
        calibrations = {r.id: r.calibration for r in site.workspace.registry.releases(site.name)}
        outcomes = site.run([site.light(day=day) for day in (20, 300, 900)], dry_run=True)
        found = [calibrations[outcome.releases[0]] for outcome in outcomes]
        assert found == [epoch.calibration for epoch in epochs] * (3 // len(epochs))


def test_the_order_of_ingest_leaves_no_trace(observatory):
    site = observatory()
    nights = [site.darks(count, day=day) for count, day in [(4, 0), (1, 3), (3, 10), (4, 600)]]

    for night in reversed(nights):
        site.ingest(night)
    plat.ingest(site.workspace, site.folder, "at-once")

    assert [len(epoch.darks) for epoch in site.library.epochs] == [8, 4]
    assert site.library.epochs == site.workspace.library("at-once").epochs


def test_an_undated_light_is_matched_by_its_hot_pixels(observatory):
    site = observatory()
    site.ingest(*(site.darks(4, day=day) for day in YEARS))

    lights = [site.light(day=day, observed_at=None) for day in YEARS]

    found = [site.calibrated(light)["header"]["PLATCAL"] for light in lights]
    assert found == [epoch.calibration for epoch in site.library.epochs]


def test_another_exposure_or_temperature_is_not_ageing(observatory):
    site = observatory(**STEADY)

    site.ingest(site.darks(5), site.darks(5, 300, day=100), site.darks(5, 10, 5, day=200))

    assert [epoch.drift for epoch in site.library.epochs] == [None] * 3


def test_ageing_shows_across_settings(observatory):
    site = observatory()

    site.ingest(site.darks(5), site.darks(5, 30, -5, day=730))

    assert "aged since the darks of 60 s at -10 C" in site.library.epochs[1].drift


def drift(before, after, rng, count=4):
    old, new = ([probe_of(c.dark(60, -10, 0, rng)) for _ in range(count)] for c in (before, after))
    return drift_between(old, new, DriftLimits(), regulated=True)


@pytest.mark.parametrize(
    ("change", "finding"),
    [
        ({"hot_fraction": 0.015}, "hot pixels"),
        ({"hot_e_per_s": 7.0}, "dark current"),
        ({"read_noise_e": 8.0}, "noise"),
        ({"bias_adu": 1030.0}, "level"),
    ],
)
def test_each_kind_of_drift_is_found(change, finding):
    flaws = {"shape": (128, 128), "hot_fraction": 0.01}

    before, after = SimulatedCamera(**flaws), SimulatedCamera(**flaws | change)

    assert finding in drift(before, after, np.random.default_rng(0))


def test_a_steady_sensor_raises_no_alarm():
    rng = np.random.default_rng(0)
    flaws = {"telegraph_fraction": 0.005, "cosmic_rays_per_megapixel_s": 2, "level_noise_adu": 1}
    cameras = [SimulatedCamera((96, 96), seed, row_noise_adu=1, **flaws) for seed in range(60)]

    assert [drift(each, each, rng, 1 + each.seed % 5) for each in cameras] == [None] * 60
