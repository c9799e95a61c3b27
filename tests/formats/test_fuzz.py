"""Whatever a file holds, plat's own parsing gives a value or a PlatError, in bounded memory.

Set PLAT_FUZZ to a number of examples for a longer, random run.
"""

import gzip
import os
import shutil
import subprocess
import tracemalloc
import warnings
import zlib
from contextlib import suppress

import pytest
from astropy.io import fits
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from formats.samples import counts, read_all, write_fits, write_hdus, write_ser, write_xisf
from formats.test_write import processed
from plat.errors import PlatError, UsageError
from plat.formats import values
from plat.formats.cards import COMMENTARY, Header, make_card
from plat.formats.keywords import KEYWORDS
from plat.formats.parse import parse_header
from plat.formats.profile import Fixed, Profile, load_profile

fuzz = settings(
    max_examples=int(os.environ.get("PLAT_FUZZ", 25)),
    derandomize="PLAT_FUZZ" not in os.environ,
    deadline=20_000,  # a hang, not a timing
    database=None,
    suppress_health_check=list(HealthCheck),
)
PIECES = [
    *"0129+-.,:/'&=[]TZe ",
    *("2024-03-09", "09/03/24", "21:30:15", "24:59:60", "1e308", "1e-320", "9" * 25, "0" * 12),
    *("nan", "inf", "K", "ms", "RGGB", "Dark", "master", "[1:4,1:6]", "+99:99", "°", "٣", "²"),
]
texts = st.lists(st.sampled_from(PIECES), max_size=6).map("".join) | st.text(max_size=20)
scalars = texts | st.integers() | st.floats() | st.booleans() | st.none()
keywords = st.sampled_from(
    [keyword for spellings in KEYWORDS.values() for keyword in spellings]
    + ["BSCALE", "BZERO", "BLANK", "EXTNAME", "EXTVER", "ZIMAGE", "XTENSION", "PCOUNT", "NAXIS3"]
    + ["HISTORY", "CONTINUE", "HIERARCH A B", "EQUINOX", "EPOCH", "DATE", "BUNIT", "DSECA", "END"]
)
lines = st.builds(
    lambda keyword, form, text: f"{keyword:8}{form % text}"[:80].encode("latin-1", "replace"),
    keywords,
    st.sampled_from(["= %s", "= '%s'", "= '%s&'", "=%s", "  %s"]),
    texts,
).map(lambda line: line.decode("latin-1"))


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("fuzz")


@pytest.fixture(scope="module")
def sound(folder):
    plain = write_fits(folder / "a.fits", counts(2, 6, 8), {"EXPTIME": 5}).read_bytes()
    planes = [fits.CompImageHDU(counts(), name="SCI"), fits.ImageHDU(counts(), name="ERR")]
    block = zlib.compress(counts().tobytes())
    packing = 'sampleFormat="UInt16" compression="zlib+sh:96:2"'
    return {
        "fits": plain,
        "fits.gz": gzip.compress(plain),
        "fz": write_hdus(folder / "b.fits", *planes).read_bytes(),
        "ser": write_ser(folder / "a.ser", counts(2, 6, 8), ticks=[6 * 10**17] * 2).read_bytes(),
        "xisf": write_xisf(folder / "a.xisf", block, "8:6:1", attributes=packing).read_bytes(),
    }


@fuzz
@given(scalars)
def test_no_value_makes_a_parser_raise(value):
    for name in (
        *("quantity", "seconds", "celsius", "calendar_day", "time_of_day", "moment"),
        *("julian_moment", "pattern", "section"),
    ):
        getattr(values, name)(value)


@fuzz
@given(keywords | st.text(max_size=12), scalars | st.text("a' &", max_size=200), texts)
def test_astropy_and_plat_read_back_every_card_that_plat_makes(keyword, value, comment):
    card = make_card(keyword, value, comment)
    text = Header([card]).text

    with warnings.catch_warnings(action="error"):
        theirs = fits.Header.fromstring(text)
        for each in theirs.cards:
            each.verify("exception")

    if card.keyword not in COMMENTARY:
        assert theirs[0] == parse_header(text.encode())[card.keyword] == card.value


@fuzz
@given(st.lists(lines, max_size=12))
def test_any_cards_are_refused_or_give_a_valid_output(folder, cards):
    with suppress(PlatError):
        output = processed(write_fits(folder / "cards.fits", lines=cards))
        assert (fits.getdata(output, "ERR") == 3).all()
        if shutil.which("fitsverify"):
            report = subprocess.run(["fitsverify", output], capture_output=True, text=True)
            assert " 0 error(s)" in report.stdout, report.stdout + report.stderr


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("suffix", ["fits", "fits.gz", "fz", "ser", "xisf"])
@fuzz
@given(data=st.data())
def test_a_damaged_file_is_read_or_refused_in_little_memory(folder, sound, suffix, data):
    content = bytearray(sound[suffix])
    places = st.sampled_from(
        [at for at, byte in enumerate(content) if byte not in b" " or at < 200]
    )
    damage = st.binary(min_size=1, max_size=4) | st.text("0189-", min_size=1).map(str.encode)
    for at, new in data.draw(st.lists(st.tuples(places, damage), min_size=1, max_size=4)):
        content[max(at + 1 - len(new), 0) : at + 1] = new
    (path := folder / f"damaged.{suffix}").write_bytes(content)

    tracemalloc.start()
    with suppress(PlatError):
        read_all(path)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()

    assert peak < 100e6


@fuzz
@given(
    st.lists(
        st.sampled_from(["[fixed]", "[keywords]", "[tolerances]", "[[amplifiers]]", "[[fixed]]"])
        | st.builds(
            "{} = {}".format,
            st.sampled_from([*Profile.model_fields, *Fixed.model_fields, "data", "date", "a.b"]),
            texts | texts.map(repr) | st.sampled_from(["[]", "{}", "[[1]]", "[1, 2]", "true"]),
        ),
        max_size=5,
    )
)
def test_any_profile_loads_or_is_a_usage_error(folder, statements):
    (folder / "a.toml").write_text("\n".join(statements), encoding="utf-8", errors="replace")

    with suppress(UsageError):
        load_profile(folder / "a.toml")
