import json
import pickle
import shutil
from contextlib import suppress

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from safetensors import safe_open
from safetensors.numpy import save_file

from candidates import disturbed, enter, in_use
from observatory import Observatory
from plat import Workspace
from plat.errors import PlatError, UsageError
from plat.registry.parcel import _checksum
from plat.registry.release import State
from plat.registry.runs import Runs
from plat.workflows.models.edit import revoke
from plat.workflows.models.listing import describe_release
from plat.workflows.models.transfer import export_release, import_release

ODD_VALUES = st.sampled_from(
    [None, True, -1, 0, 10**30, 1e308, "", "../../escaped", "/escaped", "\0", "x" * 999, [], {}]
)


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    folder = tmp_path_factory.mktemp("source")
    site = Observatory(Workspace(folder / "workspace"), folder)
    (site.workspace.path / "cameras").mkdir(parents=True)
    (site.workspace.path / "cameras/cam.toml").write_text("# The east telescope's\n")
    site.ingest(site.darks())
    site.release = enter(site, disturbed(0.01))
    site.file = export_release(site.workspace, site.release.id, folder)
    return site


def repacked(file, target, change):
    """Alter a file's record or arrays, and give it the right checksum."""
    with safe_open(file, "numpy") as opened:
        record = json.loads(opened.metadata()["plat"])
        arrays = {name: opened.get_tensor(name) for name in opened.keys()}  # noqa: SIM118
    change(record, arrays)
    text = json.dumps(record)
    save_file(arrays, target, {"plat": text, "checksum": _checksum(text, arrays)})
    return target


def test_an_imported_release_gives_the_same_pixels(source, observatory):
    site, light = observatory(), source.light()

    imported = import_release(site.workspace, source.file)

    here, there = (each.calibrated(light, method="mlp") for each in (site, source))
    assert imported.id == here["header"]["PLATREL"] == source.release.id
    assert all(np.array_equal(here[plane], there[plane]) for plane in ("PRIMARY", "SCI", "ERR"))
    assert "east" in (site.workspace.path / "cameras/cam.toml").read_text()
    assert describe_release(site.workspace, imported.id)["training"]["steps"] == 1


def test_an_imported_epoch_outlives_an_ingest_and_lends_its_network(source, observatory):
    site = observatory("renamed")
    import_release(site.workspace, source.file, "renamed")

    site.ingest(site.darks(exposure_s=10))

    assert [release.network for release in in_use(site)] == [source.release.network] * 2


def test_importing_again_does_not_revive_a_revoked_release(source, workspace):
    revoke(workspace, import_release(workspace, source.file).id)

    assert import_release(workspace, source.file).state is State.REVOKED


def test_export_overwrites_nothing_but_a_release(source):
    dark = next((source.folder / "dark").iterdir())

    with pytest.raises(UsageError, match="not a release"):
        export_release(source.workspace, source.release.id, dark)


def test_a_flipped_bit_or_a_cut_is_refused(source, tmp_path):
    whole, rng, workspace = (
        source.file.read_bytes(),
        np.random.default_rng(0),
        Workspace(tmp_path / "w"),
    )
    for place in [*rng.integers(2000, size=15), *rng.integers(len(whole), size=15)]:
        flipped = whole[:place] + bytes([whole[place] ^ 4]) + whole[place + 1 :]
        for content in flipped, whole[:place]:
            (tmp_path / "bad.plat").write_bytes(content)
            with pytest.raises(PlatError, match="damaged"):
                import_release(workspace, tmp_path / "bad.plat")
    assert not workspace.path.exists()


def test_a_pickle_in_place_of_weights_is_never_run(source, workspace, tmp_path):
    class Trap:
        def __reduce__(self):
            return open, (str(tmp_path / "ran"), "w")

    def swap(_, arrays):
        arrays["network"] = np.frombuffer(pickle.dumps(Trap()), np.uint8)

    with pytest.raises(PlatError, match="damaged"):
        import_release(workspace, repacked(source.file, tmp_path / "trap.plat", swap))
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    "change",
    [
        lambda record, _: record["release"].update(camera="../../escaped"),
        lambda record, _: record.update(profile="no such = = thing"),
        lambda _, arrays: arrays.update({"../../escaped": arrays["defects"]}),
        lambda _, arrays: arrays.update(master_adu=arrays["master_adu"] * np.nan),
        lambda _, arrays: arrays.update(variance_adu2=arrays["variance_adu2"][1:]),
        lambda _, arrays: arrays.update(hot_indices=arrays["hot_indices"] + 10**6),
    ],
)
def test_an_impossible_release_is_refused_before_anything_is_written(source, tmp_path, change):
    with pytest.raises(PlatError, match="damaged"):
        import_release(Workspace(tmp_path / "a/b/w"), repacked(source.file, tmp_path / "f", change))

    assert [path.name for path in tmp_path.iterdir()] == ["f"]


@settings(max_examples=120)
@given(st.data())
def test_any_altered_record_is_refused_or_stays_inside_the_workspace(
    source, tmp_path_factory, data
):
    def change(table, _):
        while True:
            key = data.draw(
                st.sampled_from(list(table) if isinstance(table, dict) else range(len(table)))
            )
            if not (
                table[key] and isinstance(table[key], dict | list) and data.draw(st.integers(0, 5))
            ):
                table[key] = data.draw(ODD_VALUES)
                return
            table = table[key]

    folder = tmp_path_factory.mktemp("fuzz")
    workspace = Workspace(folder / "a/b/c/workspace")
    with suppress(PlatError):
        release = import_release(workspace, repacked(source.file, folder / "f", change))
        describe_release(workspace, release.id)

    files = {path for path in folder.rglob("*") if path.is_file()} - {folder / "f"}
    assert all(path.is_relative_to(workspace.path) and "escaped" not in str(path) for path in files)
    shutil.rmtree(folder)


def test_mlflow_loads_a_release_and_a_runs_files_from_a_copied_workspace(source, tmp_path):
    (tmp_path / "plots").mkdir()
    (tmp_path / "plots/curve.txt").write_text("falling")
    runs = Runs(source.workspace.registry, "cam")
    runs.attach(run := runs.open("key", "study", {}), tmp_path / "plots")
    copy = Workspace(shutil.copytree(source.workspace.path, tmp_path / "copy"))
    shutil.rmtree(source.workspace.path / "artifacts")
    pixels = source.expose(200.0)
    import mlflow

    mlflow.set_tracking_uri(copy.registry.uri)
    try:
        denoised = mlflow.pyfunc.load_model("models:/cam/2").predict(pixels)
        assert mlflow.artifacts.load_text(f"runs:/{run}/curve.txt") == "falling"
    finally:
        mlflow.set_tracking_uri(None)

    expected = source.calibrated(source.save(pixels, "light"), method="mlp")["PRIMARY"]
    np.testing.assert_array_equal(denoised, expected)
