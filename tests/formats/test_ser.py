from datetime import UTC, datetime, timedelta

import numpy as np
import pytest

from formats.samples import counts, cut, read_all, write_ser
from plat.errors import PlatError


@pytest.mark.parametrize("flag", [0, 1])
@pytest.mark.parametrize(
    ("order", "bits", "step"),
    [("<", 16, 1), (">", 16, 1), ("<", 16, 16), (">", 12, 1), ("<", 16, 256)],
)
def test_frames_are_right_whatever_the_byte_order_flag_says(tmp_path, flag, order, bits, step):
    video = (counts(4, 20, 30) - (900 if step == 256 else 0)) * step

    frames = read_all(write_ser(tmp_path / "a.ser", video, bits=bits, order=order, flag=flag))

    assert np.array_equal([frame.pixels for frame in frames], video)


def test_each_frame_has_its_own_time_and_the_videos_pattern(tmp_path):
    new_year_2000 = 630_822_816_000_000_000
    ticks = [new_year_2000, new_year_2000 + 25_000_000]

    path = write_ser(tmp_path / "a.ser", counts(2, 6, 8) % 256, colour=9, bits=8, ticks=ticks)
    first, second = (frame.info for frame in read_all(path))

    assert first.observed_at == datetime(2000, 1, 1, tzinfo=UTC)
    assert second.observed_at - first.observed_at == timedelta(seconds=2.5)
    assert (first.cfa, first.chip, first.instrument) == ("GRBG", "", "ASI174")


def test_a_bgr_video_gives_red_first(tmp_path):
    video = counts(2, 6, 8, 3)

    frames = read_all(write_ser(tmp_path / "a.ser", video, colour=101))

    assert [frame.info.chip for frame in frames] == list("RGBRGB")
    assert np.array_equal(frames[3].pixels, video[1, ..., 2])


def test_a_half_copied_video_is_an_error(tmp_path):
    with pytest.raises(PlatError, match="cut short"):
        read_all(cut(write_ser(tmp_path / "a.ser", counts(4, 20, 30))))
