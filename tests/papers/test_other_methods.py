import pickle

import numpy as np
import pytest
from astropy.io import fits

from plat.errors import PlatError, UsageError
from plat.sensor.noise import NoisyImage
from plat.workflows.frames.other_methods import MethodOptions, denoiser


def light(place, epoch, sky=30.0):
    calibration = place.workspace.store.calibration(epoch.calibration)
    pixels = (place.expose(sky) - calibration.master_adu).astype(np.float32)
    slope = 1 / place.camera.e_per_adu
    return NoisyImage(pixels, calibration.variance_adu2, slope, pixels > 1e9, calibration.cfa)


@pytest.mark.parametrize(("method", "darks", "cfa"), [("df-map", 1, None), ("mrf", 5, "RGGB")])
def test_a_method_works_straight_after_ingest(observatory, method, darks, cfa):
    place = observatory(cfa=cfa)
    place.ingest(place.darks(darks))

    planes = place.calibrated(place.light(30.0), method=method)

    assert planes["PRIMARY"].std() < 0.5 * planes["SCI"].std()
    assert planes["PRIMARY"].mean() == pytest.approx(30, abs=1)


def test_the_mrf_can_be_sent_to_a_worker_and_takes_a_mask(observatory, tmp_path):
    place = observatory()
    place.ingest(place.darks(5))
    (epoch,) = place.library.epochs
    image, mask = light(place, epoch), np.zeros((96, 128), np.int16)
    mask[:, :64] = 1
    fits.writeto(tmp_path / "mask.fits", mask)
    options = MethodOptions(weight=0, smooth=tmp_path / "mask.fits")
    made = denoiser("mrf", place.workspace, "cam", epoch, options=options)

    result = made(image)

    assert result[:, :64].std() < 0.5 * result[:, 64:].std()
    assert pickle.dumps(made)
    with pytest.raises(PlatError, match="it is 128x9 and the --smooth mask 128x96"):
        made(NoisyImage(image.pixels[:9], image.floor_adu2[:9], 1.0, image.unusable[:9]))


@pytest.mark.parametrize(
    ("method", "options", "message"),
    [
        ("mlp", {"weight": 1.0}, "--lambda belongs to --method df-map and mrf"),
        ("df-map", {"power": 0.5}, "--power from 1 to 2"),
        ("df-map", {"weight": float("nan")}, "--lambda from 0"),
        ("mrf", {"smooth": "missing.fits"}, "no such file"),
        ("thesis", {"thesis": "layers=2"}, "NAME=VALUE"),
        ("thesis", {"thesis": "optimiser=newton"}, "unknown optimiser"),
    ],
)
def test_options_that_cannot_work_are_refused_before_any_work(method, options, message):
    with pytest.raises(UsageError, match=message):
        MethodOptions(**options).check(method)
