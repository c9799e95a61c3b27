"""Known effects go into simulated frames, and calibration must take them out."""

import numpy as np
import pytest

from observatory import pulls
from plat.sensor.electrons import electrons_of
from plat.sensor.frame import Amplifier, Quality, Region
from plat.sensor.setting import Tolerances


def assert_honest(planes, truth, within=0.05):
    found = pulls(planes, truth)
    assert abs(found.mean()) < 0.1
    assert found.std() == pytest.approx(1, abs=within)
    assert np.abs(found).max() < 7


@pytest.mark.parametrize("count", [1, 2, 3, 12])
def test_err_is_the_true_error_with_any_number_of_darks(observatory, count):
    site = observatory(bias_pattern_adu=0.5, dark_e_per_s=0.05)
    result = site.ingest(site.darks(count))

    assert_honest(site.calibrated(site.light(sky=300)), 300)
    assert bool(result.notices) == (count < 3)


def test_err_is_right_although_the_header_misstates_the_gain(observatory):
    site = observatory(shape=(200, 256))
    site.ingest(site.darks(10, e_per_adu=0.6))

    assert_honest(site.calibrated(site.light(sky=2000, e_per_adu=0.6)), 2000)


def test_mean_dark_and_flat_equal_ccdproc(observatory):
    import astropy.units as u
    import ccdproc

    site = observatory(vignetting=0.3, response_spread=0.01)
    darks, biases, flats, light = site.darks(5), site.darks(1, 0.0), site.flats(3), site.light()
    site.ingest(darks, biases, flats)

    def mean(paths):
        return ccdproc.combine([ccdproc.CCDData.read(path, unit="adu") for path in paths])

    times = {"dark_exposure": 60 * u.s, "data_exposure": 60 * u.s}
    expected = ccdproc.subtract_dark(ccdproc.CCDData.read(light, unit="adu"), mean(darks), **times)
    expected = ccdproc.flat_correct(expected, ccdproc.subtract_bias(mean(flats), mean(biases)))
    found = site.calibrated(light, dark="mean")["SCI"]
    np.testing.assert_allclose(found, expected.data, rtol=2e-6, atol=2e-4)


def test_master_has_less_noise_than_the_plain_mean(observatory):
    site = observatory(bias_pattern_adu=1.0)
    site.ingest(site.darks(5))
    light = site.light(sky=0)

    plain = site.calibrated(light, dark="mean")["SCI"].std()

    assert site.calibrated(light)["SCI"].std() < 0.96 * plain


def test_cosmic_rays_stay_out_of_the_master(observatory):
    site = observatory()
    struck = [site.expose() for _ in range(5)]
    for number, dark in enumerate(struck):
        dark[10 + number, 20:24] += 3000
    site.ingest([site.save(dark, "dark") for dark in struck])

    assert_honest(site.calibrated(site.light()), 200)


def test_a_lone_dark_s_cosmic_ray_leaves_no_hole(observatory):
    site = observatory(bias_pattern_adu=0.5)
    struck = site.expose()
    struck[40, 20:23] += 3000
    site.ingest([site.save(struck, "dark")])

    planes = site.calibrated(site.light())

    assert np.abs(planes["SCI"][40, 20:23] - 200).max() < 30
    assert (planes["DQ"][40, 20:23] & Quality.INTERPOLATED).all()


def test_a_sharp_star_on_a_hot_pixel_keeps_its_flux(observatory):
    site = observatory()
    site.ingest(site.darks(8))
    sky = 100 + 20_000.0 * site.camera.hot_mask() * (np.arange(128) < 12)

    planes = site.calibrated(site.light(sky))

    assert np.median(planes["SCI"][sky > 100]) == pytest.approx(20_100, rel=0.005)
    assert_honest(planes, sky)


def test_gain_read_noise_and_dark_current_are_recovered(observatory):
    site = observatory(shape=(256, 256), dark_e_per_s=0.5, hot_fraction=0.003, response_spread=0.01)
    site.ingest(site.darks(8, e_per_adu=0.7), site.darks(8, 0.0, e_per_adu=0.7), site.flats())
    library = site.library
    (epoch,) = (epoch for epoch in library.epochs if epoch.setting.exposure_s)

    gain = library.gain(epoch).e_per_adu
    found = electrons_of(epoch, library.epochs, gain, Tolerances())

    assert gain == pytest.approx(1.5, rel=0.03)
    assert found.read_noise_e == pytest.approx(6, rel=0.03)
    assert found.dark_current_e_per_s == pytest.approx(0.5, rel=0.03)


@pytest.mark.parametrize(("exposure_s", "temperature_c"), [(20, -10), (180, -10), (120, -4)])
@pytest.mark.parametrize("anchor_s", [0.0, 15.0])
def test_darks_scale_with_glow_apart_from_hot_pixels(
    observatory, exposure_s, temperature_c, anchor_s
):
    site = observatory(glow_e_per_s=2.0, shape=(192, 256))
    site.ingest(site.darks(12), site.darks(12, anchor_s))

    planes = site.calibrated(site.light(200, exposure_s, temperature_c))

    found = pulls(planes, 200)
    assert found.std() == pytest.approx(1, abs=0.08)
    assert abs(found[:30, :30].mean()) < 0.5
    scale = exposure_s / 60 * 2 ** ((temperature_c + 10) / 6)
    assert planes["header"]["DARKSCL"] == pytest.approx(scale, rel=0.05)


def test_without_bias_another_exposure_is_refused_with_what_to_take(observatory):
    site = observatory()
    site.ingest(site.darks())

    message = site.refusal(site.light(exposure_s=300))

    assert "no darks for 300 s at -10 C" in message
    assert "cam has 60 s at -10 C" in message


def test_bulb_exposures_are_one_setting(observatory):
    site = observatory()
    site.ingest(*(site.darks(2, exposure_s) for exposure_s in (299, 300, 301.3)))

    assert [len(epoch.darks) for epoch in site.library.epochs] == [6]


@pytest.mark.parametrize("dark", ["master", "convex"])
def test_uncooled_light_gets_its_dark_from_its_own_hot_pixels(observatory, dark):
    site = observatory()
    blind = {"temperature_c": None}
    warmths = np.linspace(-13, -7, 12)
    site.ingest([site.save(site.expose(0, 60, warmth), "dark", **blind) for warmth in warmths])
    light = site.save(site.expose(200, 60, -7.5), "light", **blind)
    hot = site.camera.hot_mask()

    fitted, plain = (site.calibrated(light, dark=name)["SCI"][hot] for name in (dark, "mean"))

    assert len(site.library.epochs) == 1
    assert (fitted - 200).std() < 0.4 * (plain - 200).std()


def test_previous_and_next_darks_are_subtracted_as_they_are(observatory):
    site = observatory()
    frames = [site.expose() for _ in range(5)]
    paths = [site.save(f, "light" if i == 2 else "dark") for i, f in enumerate(frames)]
    site.ingest(paths)

    for method, index in ("previous", 1), ("next", 3):
        found = site.calibrated(paths[2], dark=method)["SCI"]
        assert (found == frames[2].astype(float) - frames[index]).all()


def test_banding_goes_and_the_nebula_stays(observatory):
    site = observatory(shape=(256, 384), row_noise_adu=3.0, column_noise_adu=2.0)
    site.ingest(site.darks(10))
    y, x = np.mgrid[:256, :384]
    nebula = 40 * np.exp(-((y - 120) ** 2) / 2 / 12**2 - (x - 200) ** 2 / 2 / 60**2)

    error = site.calibrated(site.light(sky=20 + nebula))["SCI"] - 20 - nebula

    assert error.mean(axis=1).std() < 0.5 * 3.0
    assert error.mean(axis=0).std() < 0.5 * 2.0
    assert abs((error * nebula).sum() / (nebula**2).sum()) < 0.05


def test_flat_is_chosen_by_filter_and_date_and_carried_into_err(observatory):
    site = observatory(vignetting=0.5, response_spread=0.02, new_hot_fraction_per_year=0)
    site.ingest(site.darks(), site.darks(6, 0.0))
    site.ingest(
        *(site.flats(day=day, filter=name) for day, name in [(0, "R"), (30, "R"), (29, "V")])
    )
    wanted = next(
        f for f in site.library.flats if f.info.filter == "R" and f.info.observed_at.day > 20
    )

    planes = site.calibrated(site.light(sky=3000, day=25, filter="R"))
    (unflattened,) = site.run(site.light(filter="r"))

    assert planes["header"]["PLATFLAT"] == wanted.flat
    assert planes["header"]["CALSTAT"] == "BDF"
    assert_honest(planes, 3000 * site.camera.response.mean())
    assert "not flattened" in unflattened.notices[0]


def test_flats_wait_for_a_dark_that_fits_them(observatory):
    site = observatory()

    waiting = site.ingest(site.darks(), site.flats())
    complete = site.ingest(site.darks(4, 0.0))

    assert "Ingest bias frames" in waiting.notices[0]
    assert (len(waiting.flats), len(complete.flats)) == (0, 1)


def test_flat_keeps_a_mosaic_s_colour_balance(observatory):
    site = observatory(cfa="RGGB", vignetting=0.2)
    site.ingest(site.darks(), site.darks(4, 0.0), site.flats())

    image = site.calibrated(site.light(sky=1000))["SCI"]

    assert np.ptp([image[i::2, j::2].mean() for i, j in np.ndindex(2, 2)]) < 5


def test_overscan_of_two_amplifiers_is_subtracted_and_trimmed(observatory):
    site = observatory()
    amplifiers = (
        Amplifier(Region(0, 96, 16, 80), Region(0, 96, 0, 16)),
        Amplifier(Region(0, 96, 80, 144), Region(0, 96, 144, 160)),
    )

    def save(sky, kind):
        frame = site.rng.normal(1000, 4, (96, 160))
        frame[:, 16:144] = site.expose(sky)
        frame += np.repeat(site.rng.uniform(0, 200, 2), 80)
        return site.save(frame.round().astype(np.uint16), kind, amplifiers=amplifiers)

    site.ingest([save(0, "dark") for _ in range(6)])

    assert_honest(site.calibrated(save(200, "light")), np.full((96, 128), 200))


def test_opposite_row_order_cancels_hot_pixels_and_keeps_the_light_s_orientation(observatory):
    site = observatory()
    turned = [site.save(site.expose()[::-1], "dark", row_order="bottom-up") for _ in range(3)]
    site.ingest(site.darks(4, row_order="top-down"), turned)
    sky = np.linspace(100, 900, 96)[:, None]

    assert [len(epoch.darks) for epoch in site.library.epochs] == [7]
    assert_honest(site.calibrated(site.light(sky, row_order="top-down")), sky)


def test_darks_that_lost_their_bias_give_the_same_light(observatory):
    sites = [observatory(name) for name in ("raw", "stated", "unstated")]
    darks, biases = ([sites[0].expose(0, seconds) for _ in range(8)] for seconds in (60, 0))
    light, results = sites[0].expose(200), []
    for site, state in zip(sites, [None, "B", ""], strict=True):
        frames = darks if state is None else (darks - np.mean(biases, axis=0)).astype(np.float32)
        site.ingest(
            [site.save(frame, "dark", calibration_state=state or "") for frame in frames],
            [site.save(frame, "bias", 0.0) for frame in biases],
        )
        results.append(site.calibrated(site.save(light, "light")))

    for planes in results[1:]:
        assert_honest(planes, 200)
        assert (planes["SCI"] - results[0]["SCI"]).std() < 0.15 * planes["ERR"].mean()


def test_padded_counts_are_noticed(observatory):
    site = observatory(step_adu=16, e_per_adu=1 / 16, read_noise_e=3.0, bias_adu=1600.0)
    site.ingest(site.darks(8, e_per_adu=1.0))
    sky = np.full((96, 128), 3000.0)
    sky[5, 5] = 1e6

    planes = site.calibrated(site.light(sky, e_per_adu=1.0))
    unpadded = site.save(site.expose(3000) // 16, "light")

    assert planes["DQ"][5, 5] & Quality.SATURATED
    assert pulls(planes, sky)[6:].std() == pytest.approx(1, abs=0.05)
    assert "padded" in site.refusal(unpadded)


def test_bad_pixels_are_flagged_and_do_not_spread(observatory):
    site = observatory(dead_fraction=0.001, telegraph_fraction=0.003, bad_column_count=1)
    site.ingest(site.darks(16))
    frame = site.expose(200).astype(np.float32)
    frame[3, 3], frame[4, 9] = np.nan, np.inf

    planes = site.calibrated(site.save(frame, "light"))

    flags = planes["DQ"]
    assert np.isfinite(planes["SCI"]).all() and np.isfinite(planes["ERR"]).all()
    assert np.argwhere(flags & Quality.NOT_FINITE).tolist() == [[3, 3], [4, 9]]
    assert (flags[:, site.camera.bad_columns] & Quality.BAD_COLUMN).all()
    assert (flags[site.camera.telegraph_mask] & Quality.TELEGRAPH).astype(bool).mean() > 0.8
    assert (flags[site.camera.hot_mask()] & Quality.HOT).astype(bool).mean() > 0.9


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda site: {"pixels": site.expose(200)[::-1]}, "upside down"),
        (lambda site: {"pixels": np.roll(site.expose(200), 7, 1)}, "another camera"),
        (lambda site: {"pixels": site.expose(200), "calibration_state": "BD"}, "--calibrated"),
        (lambda site: {"pixels": site.expose(200), "combined_count": 9}, "a stack"),
        (lambda site: {"pixels": site.expose(200)[:90]}, "128x90"),
        (lambda site: {"pixels": site.expose(200) * (np.arange(96) < 80)[:, None]}, "cut short"),
        (lambda site: {"pixels": np.full((96, 128), np.nan)}, "no finite pixel"),
        (lambda site: {"pixels": site.expose(200) - 700}, "below its dark"),
        (lambda site: {"pixels": site.expose(200), "exposure_s": None}, "--exposure"),
    ],
)
def test_a_light_that_contradicts_the_darks_is_refused(observatory, spoil, cause):
    site = observatory()
    site.ingest(site.darks())

    assert cause in site.refusal(site.save(kind="light", **spoil(site)))


def test_a_light_with_some_new_hot_pixels_has_only_aged(observatory):
    site = observatory()
    site.ingest(site.darks())

    (outcome,) = site.run(site.light(day=500))

    assert outcome.status == "written"


@pytest.mark.parametrize("read_noise_e", [0.8, 1.2])
def test_noise_below_one_count_is_measured_and_quarantines_nothing(observatory, read_noise_e):
    flaws = {"e_per_adu": 2.0, "bias_pattern_adu": 0.1, "dark_e_per_s": 0.002, "bias_adu": 30.0}
    site = observatory(read_noise_e=read_noise_e, **flaws)

    result = site.ingest(site.darks(10), site.darks(10, 0.0))

    assert result.quarantined == []
    assert pulls(site.calibrated(site.light(3.0)), 3.0).std() == pytest.approx(1, abs=0.07)


def test_frames_scaled_to_one_get_a_true_error_but_do_not_serve_raw_lights(observatory):
    site = observatory(hot_fraction=0)

    def scaled(sky, kind):
        return site.save((site.expose(sky) / 65535).astype(np.float32), kind)

    site.ingest([scaled(0, "dark") for _ in range(6)])

    assert_honest(site.calibrated(scaled(20_000, "light")), 20_000 / 65535)
    assert "scaled to 0..1" in site.refusal(site.light())


def test_darks_without_their_bias_do_not_pass_for_raw_ones(observatory):
    site = observatory()
    site.ingest([site.save(site.expose() - site.camera.bias_map_adu, "dark") for _ in range(4)])

    assert "Ingest bias frames" in site.refusal(site.light())


@pytest.mark.parametrize("limit", [60_000, 65_504])
def test_a_plateau_is_saturation_wherever_it_lies(observatory, limit):
    site = observatory()
    site.ingest(site.darks())
    frame = site.expose(200)
    frame[40:43, 50:53] = limit

    flags = site.calibrated(site.save(frame, "light"))["DQ"]

    assert ((flags & Quality.SATURATED != 0) == (frame == limit)).all()


def test_a_flat_follows_the_light_s_row_order_when_the_darks_state_none(observatory):
    site = observatory(response_spread=0.03, bias_pattern_adu=0.5)
    turned = [site.camera.flat(30_000, site.rng)[::-1] for _ in range(4)]
    flats = [site.save(flat, "flat", 0.0, row_order="bottom-up") for flat in turned]
    site.ingest(site.darks(), site.darks(4, 0.0), flats)

    assert_honest(site.calibrated(site.light(3000, row_order="top-down")), 3000)


def test_a_mosaic_that_states_no_pattern_keeps_its_colour_through_banding(observatory):
    site = observatory(row_noise_adu=2.0, column_noise_adu=2.0)
    site.ingest(site.darks(8))
    sky = np.tile([[26.0, 20.0], [20.0, 16.0]], (48, 64))

    error = site.calibrated(site.light(sky))["SCI"] - sky

    assert abs(error[::2, ::2].mean() - error[1::2, 1::2].mean()) < 1.5
