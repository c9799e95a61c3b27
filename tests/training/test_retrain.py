import shutil
from datetime import UTC, datetime, timedelta

import plat
from candidates import LENIENT, disturbed, enter, in_use
from plat.registry.release import State
from plat.store.files import write_whole
from plat.workflows.models.edit import revoke
from plat.workflows.training.plan import Plan
from plat.workflows.training.retrain import need_of, retrain


def trained(observatory, name="cam", **flaws):
    site = observatory(name, seed=len(name), **{"new_hot_fraction_per_year": 0.01} | flaws)
    site.ingest(site.darks())
    enter(site, disturbed(0.001))
    return site


def test_only_drifted_cameras_retrain_and_one_failure_stops_no_other(observatory, workspace):
    write_whole(workspace.path / "policy.toml", LENIENT.encode())
    steady = trained(observatory, "steady", new_hot_fraction_per_year=0, dark_growth_per_year=0)
    aged, broken = trained(observatory, "aged"), trained(observatory, "a-broken")
    for site in steady, aged, broken:
        site.ingest(site.darks(day=700))
    shutil.rmtree(workspace.store.frame(broken.library.epochs[1].darks[0]).location)
    kept, old_epoch = in_use(steady), in_use(aged)[0]

    failed, done = retrain(workspace, workspace.store.cameras(), Plan(steps=3))

    assert (failed.camera, "damaged" in failed.fault) == ("a-broken", True)
    assert in_use(steady) == kept
    assert in_use(aged) == [old_epoch, *done.releases]
    assert done.releases[0].training.parameters["warm_start"]
    assert done.releases[0].training.verdict.incumbent == old_epoch.network
    assert retrain(workspace, ["steady", "aged"], Plan(steps=3)) == []


def test_a_rejected_attempt_still_counts_as_the_epochs_one(observatory):
    site = trained(observatory)
    site.ingest(site.darks(day=700))
    assert "1 new epoch" in need_of(site.workspace, "cam").reason

    enter(site, disturbed(0.3), State.REJECTED, site.library.epochs[1:])

    assert need_of(site.workspace, "cam") is None


def test_darks_that_extend_an_epoch_at_either_end_need_no_training(observatory):
    site = trained(observatory)

    site.ingest(site.darks(day=-1), site.darks(day=1))

    assert need_of(site.workspace, "cam") is None


def test_a_network_past_the_policys_age_is_due(observatory):
    site, now = trained(observatory), datetime.now(UTC)

    assert need_of(site.workspace, "cam", now + timedelta(days=364)) is None
    assert "366 days" in need_of(site.workspace, "cam", now + timedelta(days=366)).reason


def test_a_revoked_epoch_is_not_trained_back_into_use(observatory):
    site = observatory()
    site.ingest(site.darks())
    revoke(site.workspace, in_use(site)[0].id)

    assert need_of(site.workspace, "cam") is None
    assert "no darks in use" in plat.train(site.workspace, "cam").fault


def test_a_budget_of_zero_trains_nothing(observatory):
    site = observatory()
    before = site.ingest(site.darks()).releases

    assert plat.train(site.workspace, "cam", "0").releases == ()
    assert site.workspace.registry.releases() == before
