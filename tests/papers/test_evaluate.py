import json
import math

import pytest
from typer.testing import CliRunner

from plat.cli import app
from plat.errors import PlatError
from plat.workflows.studies.evaluate import evaluate


def test_the_table_ranks_darks_as_their_variances_predict(observatory):
    place = observatory(shape=(128, 128), hot_fraction=0.002)
    place.ingest(place.darks(10))
    methods = ["previous", "next", "convex", "mlp", "thesis"]

    found = evaluate(
        place.workspace, "cam", methods, thesis="steps=60,depth=1", side_px=128, star_frames=0
    )

    gain = {row.method: row.scores["gain_db"] for row in found.rows}
    # A single dark doubles the camera's variance, and a mean of 8 adds an eighth to it.
    # The skies add 0.2 and 4 times the variance of a calibrated dark.
    losses = [10 * math.log10((2 + sky * 1.1) / (9 / 8 + sky * 1.1)) for sky in (0.2, 4)]
    assert found.library_darks == 8
    assert gain["mean"] == 0
    assert gain["previous"] == pytest.approx(-sum(losses) / 2, abs=0.5)
    assert gain["next"] == pytest.approx(gain["previous"], abs=0.1)
    assert gain["convex 1e5"] == pytest.approx(0, abs=0.1)
    assert gain["mlp"] > gain["thesis"] > 0


def test_the_command_prints_fluxes_or_json_for_a_sensor_smaller_than_the_lights(observatory):
    place = observatory(shape=(64, 80))
    place.ingest(place.darks(4))
    command = ["evaluate", "-c", "cam", "--side", "128", "-w", str(place.workspace.path)]

    table = CliRunner().invoke(app, [*command, "--method", "mlp", "--star-frames", "1"])
    listed = CliRunner().invoke(app, [*command, "--method", "next", "--json"])

    assert all(title in table.stdout for title in ("PSNR", "S/N 5", "s/MP", "\nmlp"))
    assert [row["method"] for row in json.loads(listed.stdout)["rows"]] == ["mean"]


def test_three_darks_leave_none_to_hold_out(observatory):
    place = observatory()
    place.ingest(place.darks(3))

    with pytest.raises(PlatError, match="none can be held out"):
        evaluate(place.workspace, "cam")
