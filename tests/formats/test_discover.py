from pathlib import PurePath

import pytest
from upath import UPath

from formats.samples import counts, read_one, write_fits
from plat.formats.discover import discover, local_copy, output_name


def names(found):
    return [file.relative.as_posix() for file in found.files]


def test_logs_and_system_files_among_the_darks_are_counted_and_left_out(tmp_path):
    for name in ("b/a.FIT", "ccd.0042", "._a.fits", "a.fits.part", "@eaDir/a.fits"):
        write_fits(tmp_path / name)
    for name in (".DS_Store", "night.log"):
        (tmp_path / name).write_text("clouds")

    found = discover([tmp_path])

    assert (names(found), len(found.ignored), found.missing) == (["b/a.FIT", "ccd.0042"], 5, [])


def test_a_glob_keeps_the_folders_below_its_fixed_part(tmp_path):
    for name in ("n1/a.fits", "n2/deep/a.fits", "n2/b.fit"):
        write_fits(tmp_path / name)

    assert names(discover([f"{tmp_path}/**/*.fits"])) == ["n1/a.fits", "n2/deep/a.fits"]


def test_brackets_in_a_name_are_no_glob(tmp_path):
    assert names(discover([write_fits(tmp_path / "M31 [L].fits")])) == ["M31 [L].fits"]


def test_a_file_is_found_once_whatever_leads_to_it(tmp_path):
    path = write_fits(tmp_path / "night" / "a.fits")
    (tmp_path / "night" / "loop").symlink_to(tmp_path)
    (tmp_path / "night" / "b.fits").symlink_to(path)

    assert names(discover([tmp_path, path, f"{tmp_path}/night/*.fits"])) == ["night/a.fits"]


def test_arguments_that_match_nothing_are_listed(tmp_path):
    arguments = [f"{tmp_path}/a.fits", f"{tmp_path}/*.cr2"]

    assert discover(arguments).missing == arguments


def test_a_url_is_listed_and_read_like_a_folder(tmp_path):
    remote = UPath(f"memory://{tmp_path.name}/darks/a.fits")
    remote.write_bytes(write_fits(tmp_path / "a.fits").read_bytes())

    (file,) = discover([f"memory://{tmp_path.name}"]).files

    with local_copy(file.path) as local:
        frame = read_one(local)
    assert (file.relative.as_posix(), frame.info.kind) == ("darks/a.fits", "dark")
    assert (frame.pixels == counts()).all()


@pytest.mark.parametrize(
    ("name", "output"),
    [
        ("night/m51.001.FIT.gz", "night/m51.001.fits"),
        ("nuit d'été.fits.fz", "nuit d'été.fits"),
        ("IMG_1.CR2", "IMG_1.fits"),
        ("ccd.0042", "ccd.0042.fits"),
    ],
)
def test_only_the_formats_suffixes_are_replaced(name, output):
    assert output_name(PurePath(name)) == PurePath(output)
