import numpy as np
import pytest
import zarr
from hypothesis import given, settings
from hypothesis import strategies as st

from plat.errors import PlatError
from plat.store.arrays import StoredArray, write_array

SHAPE = (1501, 1500)  # three bands, the last one short


@pytest.mark.parametrize("dtype", ["u1", "u2", "i2", "i4", "f4", "f8"])
def test_zarr_reads_what_is_stored(tmp_path, dtype):
    pixels = np.random.default_rng(0).uniform(0, 100, SHAPE).astype(dtype)

    write_array(tmp_path, pixels)

    assert (zarr.open_array(tmp_path, mode="r")[:] == pixels).all()
    assert (StoredArray(tmp_path)[:] == pixels).all()


@pytest.fixture(scope="module")
def stored(tmp_path_factory):
    pixels, folder = np.arange(np.prod(SHAPE)).reshape(SHAPE), tmp_path_factory.mktemp("array")
    write_array(folder, pixels)
    return pixels, StoredArray(folder)


@settings(max_examples=40)
@given(st.slices(SHAPE[0]), st.slices(SHAPE[1]))
def test_any_window_equals_numpy_s(stored, rows, columns):
    pixels, array = stored

    assert np.array_equal(array[rows, columns], pixels[rows, columns])


@pytest.mark.parametrize("name", ["c.0.0", "zarr.json"])
def test_no_flipped_bit_and_no_cut_is_read_as_pixels(tmp_path, name):
    rng = np.random.default_rng(0)
    write_array(tmp_path, rng.integers(1000, size=(20, 30), dtype=np.uint16))
    whole = (tmp_path / name).read_bytes()

    for position, byte in list(enumerate(whole))[::7]:
        flipped = bytes([byte ^ 1 << rng.integers(8)])
        for content in whole[:position] + flipped + whole[position + 1 :], whole[:position]:
            (tmp_path / name).write_bytes(content)
            with pytest.raises(PlatError, match="damaged"):
                StoredArray(tmp_path)[:]
