import json

import numpy as np
import pytest
from typer.testing import CliRunner

from plat.cli import app
from plat.registry.ledger import Ledger
from plat.registry.release import State
from plat.workflows.monitor.status import status


def printed(workspace, *options):
    arguments = ["status", "--workspace", str(workspace.path), *options]
    return CliRunner().invoke(app, arguments, catch_exceptions=False).stdout


def advice(workspace, urgency):
    (camera,) = status(workspace)
    return {each.exposure_s: each.why for each in camera.next_darks if each.urgency == urgency}


def test_an_empty_workspace_is_an_empty_list(workspace):
    assert json.loads(printed(workspace, "--json")) == []


def test_the_characterisation_recovers_the_simulated_camera(observatory):
    site = observatory(read_noise_e=8.0, dark_e_per_s=1.0, e_per_adu=2.0)
    site.ingest(site.darks(12), site.darks(12, exposure_s=0.0))

    (camera,) = json.loads(printed(site.workspace, "--json"))

    (epoch,) = camera["settings"][1]["epochs"]
    measured = [epoch[name] for name in ("e_per_adu", "read_noise_e", "dark_current_e_per_s")]
    assert measured == pytest.approx([2, 8, 1], rel=0.06)
    assert epoch["release"] in printed(site.workspace, "--camera", "cam")


def test_drift_and_quarantine_are_shown_with_their_reasons(observatory):
    site = observatory(new_hot_fraction_per_year=0.01)
    leak = site.save(site.expose(np.linspace(0, 400, 128)), "dark", name="leak.fits")
    # A cooler's reading differs a little from epoch to epoch.
    later = site.darks(temperature_c=-9.8, day=400)
    site.ingest(site.darks(), [leak], later, site.darks(exposure_s=120.0))

    (camera,) = status(site.workspace)

    assert (camera.state, [len(each.epochs) for each in camera.settings]) == ("drifted", [2, 1])
    assert list(advice(site.workspace, "soon")) == [120]
    text = printed(site.workspace)
    assert "hot pixels" in text
    assert "leak.fits  light leak" in text


def test_darks_are_asked_for_until_refused_lights_have_them(observatory):
    site = observatory()
    site.ingest(site.darks())
    site.run([site.light(exposure_s=seconds) for seconds in (60.0, 299.0, 301.0)])

    ((exposure_s, why),) = advice(site.workspace, "now").items()
    assert exposure_s == pytest.approx(300, abs=1)
    assert why.startswith("2 lights refused: no darks for")
    assert "needs darks" in printed(site.workspace)

    site.ingest(site.darks(exposure_s=0.0))
    assert advice(site.workspace, "now") == {}
    assert "scaled from 60 s" in advice(site.workspace, "later")[exposure_s]


def test_another_cameras_light_is_forgotten_but_a_binned_one_is_not(observatory):
    site = observatory()
    site.ingest(site.darks())
    binned = site.save(site.expose()[::2, ::2], "light", 30.0, binning=(2, 2))
    site.run([binned, site.save(site.expose()[:50, :70], "light", 6.0)])
    assert set(advice(site.workspace, "now")) == {6, 30}

    site.run([site.light()])
    assert set(advice(site.workspace, "now")) == {30}


def test_revoked_darks_are_asked_for_again(observatory):
    site = observatory()
    (release,) = site.ingest(site.darks()).releases

    Ledger(site.workspace.registry, "cam").enter(release, State.REVOKED, "frost")

    assert list(advice(site.workspace, "now")) == [60]
