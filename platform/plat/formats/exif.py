"""What EXIF says of an exposure, as FITS cards."""

import logging
import shutil
import subprocess
from pathlib import Path
from typing import Any

import exifread

from plat.formats import values

Tags = dict[str, Any]

# exifread reports every container and maker's note that it does not know.
logging.getLogger("exifread").addHandler(logging.NullHandler())

_TEMPERATURES = (
    *("MakerNote SensorTemperature", "MakerNote CameraTemperature"),
    *("EXIF Temperature", "EXIF Tag 0x9400", "Image Tag 0x9400"),  # the air's
)


def read_tags(path: Path) -> Tags:
    """No tags if they are damaged: the pixels may still be sound."""
    with path.open("rb") as file:
        for maker_notes in (True, False):
            try:
                return exifread.process_file(file, details=maker_notes, extract_thumbnail=False)
            except Exception:  # exifread lets through whatever a damaged tag causes
                continue
    return {}


def exif_cards(tags: Tags) -> dict[str, object]:
    """A tag that is present but empty gives None, so that nothing is guessed in its place."""

    def tag(name: str) -> str | None:
        found = tags.get(f"EXIF {name}", tags.get(f"Image {name}"))
        return None if found is None else str(found)

    cards: dict[str, object] = {}
    for keyword, name in (("EXPTIME", "ExposureTime"), ("ISOSPEED", "ISOSpeedRatings")):
        if tag(name) is not None:
            cards[keyword] = values.positive(tag(name))
    if taken := values.moment(f"{tag('DateTimeOriginal')}{tag('OffsetTimeOriginal') or ''}"):
        cards["DATE-OBS"] = values.fits_date(taken)
    if model := values.text(tag("Model")):
        cards["INSTRUME"] = model
    readings = (_reading(tags.get(name)) for name in _TEMPERATURES)
    if (temperature_c := next((c for c in readings if c is not None), None)) is not None:
        cards["CCD-TEMP"] = temperature_c
    return cards


def temperature_by_exiftool(path: Path) -> float | None:
    """For the containers and makers' notes that exifread lacks, if ExifTool is installed."""
    if (program := shutil.which("exiftool")) is None:
        return None
    wanted = ["-SensorTemperature", "-CameraTemperature", "-AmbientTemperature"]
    command = [program, "-n", "-s3", *wanted, str(path.absolute())]
    lines = subprocess.run(command, capture_output=True, timeout=30).stdout.decode().splitlines()
    return next((c for c in map(_reading, lines) if c is not None), None)


def _reading(value: object) -> float | None:
    temperature_c = values.celsius(value)
    # Canon stores the temperature plus 128, and zero for none.
    return None if temperature_c is None or temperature_c < -100 else temperature_c
