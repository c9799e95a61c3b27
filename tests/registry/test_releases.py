import json
import shutil
import sqlite3
from contextlib import closing
from dataclasses import replace

import pytest
from typer.testing import CliRunner

from candidates import disturbed, enter, in_use
from plat import Workspace
from plat.cli import app
from plat.errors import PlatError, UsageError
from plat.registry import versions
from plat.registry.registry import RECORD
from plat.registry.release import State
from plat.registry.tables import ADD_VERSION, SET_TAG, Tables, migrated_database
from plat.workflows.models.edit import promote, revoke, rollback
from plat.workflows.models.releases import current_releases


@pytest.fixture
def site(observatory):
    site = observatory(new_hot_fraction_per_year=0.01)
    site.ingest(site.darks())
    return site


def models(site, *words):
    words = ["models", *words, "--workspace", str(site.workspace.path)]
    return CliRunner().invoke(app, words, catch_exceptions=False).stdout


def test_the_list_keeps_the_contract(site):
    enter(site, disturbed(0.01), State.REJECTED)

    first, second = json.loads(models(site, "list", "--json"))

    assert (first["camera"], first["darks"], first["trials"]) == ("cam", 6, 0)
    assert first["darks_from"] == "2024-01-01T20:00:00+00:00" < first["darks_until"]
    assert "60 s" in first["setting"]
    assert [(row["state"], row["in_use"]) for row in (first, second)] == [
        ("released", True),
        ("rejected", False),
    ]
    assert second["release"] in models(site, "list")


def test_show_names_the_darks_and_the_verdict(site):
    release = enter(site, disturbed(0.01))

    shown = json.loads(models(site, "show", release.id, "--json"))

    assert [dark["id"] for dark in shown["dark_frames"]] == list(site.library.epochs[0].darks)
    assert shown["training"]["verdict"]["passed"]
    assert release.network in models(site, "show", release.id)


def test_an_unknown_release_is_a_usage_error(site):
    with pytest.raises(UsageError, match="plat models list"):
        models(site, "revoke", "cam-0000000000")


def test_new_darks_get_the_released_network_not_the_rejected_one(site):
    good = enter(site, disturbed(0.01))
    enter(site, disturbed(0.02), State.REJECTED)

    (release,) = site.ingest(site.darks(day=700)).releases

    assert release.network == good.network


def test_rollback_steps_back_one_network_at_a_time_and_promote_undoes_it(site):
    (base,) = in_use(site)
    first, second = enter(site, disturbed(0.01)), enter(site, disturbed(0.02))

    models(site, "rollback", "--camera", "cam")
    assert in_use(site)[0].id == first.id
    models(site, "rollback", first.id)
    assert in_use(site)[0].id == base.id
    with pytest.raises(PlatError, match="no earlier network"):
        rollback(site.workspace, "cam")
    models(site, "promote", second.id)
    assert in_use(site)[0].id == second.id


def test_rollback_leaves_no_epoch_without_a_release(site):
    (base,) = in_use(site)
    enter(site, disturbed(0.01))
    site.ingest(site.darks(day=700))

    rollback(site.workspace, "cam")

    assert [release.network for release in in_use(site)] == [base.network] * 2


def test_a_rerun_redoes_just_what_a_revoked_release_made(site):
    site.ingest(site.darks(day=700))
    before = in_use(site)[1]
    bad = enter(site, disturbed(0.01))
    lights = [site.light(day=1), site.light(day=701)]
    late = site.run(lights)[1]

    models(site, "revoke", bad.id, "--reason", "rings around stars")

    assert json.loads(models(site, "affected", bad.id, "--json")) == [str(site.out / late.output)]
    early, late = site.run(lights)
    assert (early.status, list(late.releases)) == ("unchanged", [before.id])
    assert json.loads(models(site, "affected", bad.id, "--json")) == []


def test_revoking_a_network_keeps_the_epochs_that_had_no_other(site):
    (base,) = in_use(site)
    bad = enter(site, disturbed(0.01))
    site.ingest(site.darks(day=700))

    revoke(site.workspace, bad.id, network=True)

    assert [release.network for release in in_use(site)] == [base.network] * 2


def test_revoked_darks_return_only_by_hand_or_among_as_many_fresh_ones(site):
    revoke(site.workspace, in_use(site)[0].id)

    site.ingest([site.folder / "dark"])
    assert in_use(site) == [None]
    (held,) = site.ingest(site.darks(1, day=1)).releases
    assert (held.state, in_use(site)) == (State.CANDIDATE, [None])
    assert "revoked" in site.refusal(site.light())
    site.ingest(site.darks(5, day=1))
    assert in_use(site)[0].darks == 12


def test_promoting_a_network_spreads_it_to_every_epoch(site):
    site.ingest(site.darks(day=700))
    chosen = enter(site, disturbed(0.01), State.REJECTED, site.library.epochs[:1])

    promote(site.workspace, chosen.id, network=True)

    assert [release.network for release in in_use(site)] == [chosen.network] * 2


def test_the_shipped_database_is_the_one_that_mlflow_makes(tmp_path):
    def schema(path):
        with closing(sqlite3.connect(path)) as connection:
            tables = connection.execute("SELECT name FROM sqlite_master WHERE sql NOT NULL")
            return set(tables), list(connection.execute("SELECT * FROM alembic_version"))

    migrated_database(tmp_path / "made.db")
    Tables(tmp_path / "shipped.db").create()

    assert schema(tmp_path / "shipped.db") == schema(tmp_path / "made.db")


def test_mlflow_reads_the_rows_that_plat_writes_and_the_reverse(site):
    registry = site.workspace.registry
    through_mlflow, direct = (
        versions.Server(registry.client, registry.uri),
        Tables(registry.database),
    )
    new = versions.NewVersion("other", "plat:/x", "run", {versions.RECORD_TAG: "{}"}, "words")

    assert [direct.add(new), through_mlflow.add(new), direct.add(new)] == [1, 2, 3]
    direct.update("other", 2, "changed")

    assert sorted(through_mlflow.rows(None)) == sorted(direct.rows(None))
    ours, theirs = (dict(registry.client.get_model_version("other", n)) for n in (1, 2))
    differing = {key for key in ours if ours[key] != theirs[key]}
    assert differing <= {"version", "creation_timestamp", "last_updated_timestamp", "tags"}


def test_the_release_in_force_is_right_among_two_thousand(site):
    registry, (first,) = site.workspace.registry, in_use(site)
    with closing(sqlite3.connect(registry.database)) as connection, connection:  # one flush
        for turn in range(2, 2001):
            last = replace(first, network=f"{turn:024}", turn=turn)
            row = dict.fromkeys(["description", "source", "run_id"], "")
            connection.execute(ADD_VERSION, row | {"name": "cam", "version": turn, "now": turn})
            record = RECORD.dump_json(last).decode()
            connection.execute(SET_TAG, ("cam", turn, versions.RECORD_TAG, record))

    assert current_releases(site.workspace, "cam")[first.calibration].id == last.id
    assert len(json.loads(models(site, "list", "--json"))) == 2000
    paged = versions.Server(registry.client, registry.uri).rows("cam")
    assert sorted(version for _, _, version, _ in paged) == list(range(1, 2001))


def test_a_moved_workspace_keeps_its_releases(site, tmp_path):
    release = enter(site, disturbed(0.01))

    site.workspace = Workspace(shutil.move(site.workspace.path, tmp_path / "a new #place?"))

    assert site.calibrated(site.light(), method="mlp")["header"]["PLATREL"] == release.id
    assert site.workspace.registry.client.get_model_version("cam", 2).tags["release"] == release.id
