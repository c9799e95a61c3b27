"""PixInsight's XISF: an XML header that points at blocks of pixels.

The one Python library for it is under the GPL, and inflates blocks without a bound.
"""

import base64
import hashlib
import re
from contextlib import ExitStack
from functools import cache
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

import numpy as np

from plat.errors import PlatError
from plat.formats.cards import COMMENTARY, STORAGE, Header, make_card, make_header
from plat.formats.keywords import OTHER_PLANES
from plat.formats.parse import parse_value
from plat.formats.stack import (
    MAX_EXTENSIONS,
    MAX_HEADER_BYTES,
    MAX_UNPACKED_BYTES,
    NotAFrame,
    Stack,
    check_limit,
    check_size,
)
from plat.formats.unpack import Content
from plat.sensor.frame import Pixels

_SAMPLES = {"UInt8": "u1", "UInt16": "u2", "UInt32": "u4", "Float32": "f4", "Float64": "f8"}
_PROPERTIES = {
    "Instrument:ExposureTime": "EXPTIME",
    "Instrument:Sensor:Temperature": "CCD-TEMP",
    "Instrument:Sensor:TargetTemperature": "SET-TEMP",
    "Instrument:Camera:Gain": "EGAIN",
    "Instrument:Camera:ISOSpeed": "ISOSPEED",
    "Instrument:Camera:XBinning": "XBINNING",
    "Instrument:Camera:YBinning": "YBINNING",
    "Instrument:Camera:Name": "INSTRUME",
    "Instrument:Filter:Name": "FILTER",
    "Observation:Object:Name": "OBJECT",
    "Observation:Time:Start": "DATE-OBS",
}


def open_xisf(content: Content, resources: ExitStack) -> list[Stack]:
    length = int.from_bytes(content.read(8, 4), "little")
    check_limit(length, MAX_HEADER_BYTES, "bytes of headers")
    content.require(16 + length)
    xml = content.read(16, length).rstrip(b"\0").decode()
    if "<!DOCTYPE" in xml:  # its entities could expand without bound
        raise PlatError("its XML header has a DOCTYPE, which XISF has not. Export the file again.")
    elements = ElementTree.fromstring(xml).findall("{*}Image")
    check_limit(len(elements), MAX_EXTENSIONS, "extensions")
    images = [element for element in elements if not _is_by_product(element)]
    if not images:
        raise NotAFrame("an XISF file without an image.")
    return [_stack(content, image) for image in images]


def _is_by_product(image: Element) -> bool:
    """PixInsight stores rejection, slope and weight maps and a crop mask beside a stack."""
    words = re.findall("[A-Z]+", image.get("id", "").upper())
    return image.get("imageType", "").endswith("Map") or bool({*words} & {*OTHER_PLANES, "SLOPE"})


def _stack(content: Content, image: Element) -> Stack:
    *size, channels = map(int, image.get("geometry", "").split(":"))
    sample, space = image.get("sampleFormat", ""), image.get("colorSpace", "Gray")
    if len(size) != 2 or sample not in _SAMPLES or space not in ("Gray", "RGB"):
        raise PlatError(
            f"holds {space} {sample} samples in {len(size)} dimensions. "
            "Export a grey or RGB picture of whole or real numbers."
        )
    width, height = size
    check_size((height, width), channels)
    stored = np.dtype((">" if image.get("byteOrder") == "big" else "<") + _SAMPLES[sample])
    unpacked_bytes = height * width * channels * stored.itemsize
    check_limit(unpacked_bytes, MAX_UNPACKED_BYTES, "bytes when unpacked")
    method, *place = image.get("location", "").split(":")
    if method == "attachment":
        content.require(int(place[0]) + int(place[1]))

    @cache
    def planes() -> Pixels:
        samples = _samples(content, image, unpacked_bytes).view(stored)
        if image.get("pixelStorage") == "Normal":
            return np.moveaxis(samples.reshape(height, width, channels), -1, 0)
        return samples.reshape(channels, height, width)

    def read(plane: int) -> Pixels:
        with content.lock:
            return planes()[plane].astype(stored.newbyteorder("="), order="C")

    count = 3 if space == "RGB" else 1  # further channels are alpha
    return Stack(_header(image), (height, width), read, count, space == "RGB", image.get("id", ""))


def _samples(content: Content, image: Element, size: int) -> Pixels:
    """The image's block as `size` bytes, checked, inflated and unshuffled."""
    method, *place = image.get("location", "").split(":")
    attributes, embedded = image.attrib, image.find("{*}Data")
    if method == "attachment":
        block = content.read(int(place[0]), int(place[1]))
    elif method == "embedded" and embedded is not None:
        attributes = attributes | embedded.attrib
        decode = bytes.fromhex if embedded.get("encoding") == "hex" else base64.b64decode
        block = decode(embedded.text or "")
    else:
        raise PlatError("its pixels are in another file. Export it as one monolithic XISF.")
    if checksum := attributes.get("checksum"):
        algorithm, digest = checksum.lower().split(":")
        algorithm = algorithm.replace("sha-", "sha").replace("-", "_")
        if hashlib.new(algorithm, block).hexdigest() != digest:
            raise PlatError("its pixels do not match their checksum. Copy the file again.")
    if "compression" not in attributes:
        return np.frombuffer(block, np.uint8, size)

    import imagecodecs

    codec, _, *item_bytes = attributes["compression"].split(":")
    inflate = {"zlib": "zlib", "lz4": "lz4", "lz4hc": "lz4", "zstd": "zstd"}[codec.split("+")[0]]
    result, taken, given = np.empty(size, np.uint8), 0, 0
    for part in attributes.get("subblocks", f"{len(block)},{size}").split(":"):
        packed, unpacked = map(int, part.split(","))
        # `out` bounds what a block can inflate to.
        given += len(
            getattr(imagecodecs, f"{inflate}_decode")(
                block[taken : taken + packed], out=result[given : given + unpacked]
            )
        )
        taken += packed
    if given != size:
        raise PlatError("holds fewer pixels than its header gives. Copy the file again.")
    return result.reshape(int(item_bytes[0]), -1).T.ravel() if codec.endswith("+sh") else result


def _header(image: Element) -> Header:
    """FITS keywords first; XISF's own properties fill in what those leave out."""
    layout: dict[str, object] = {"ROWORDER": "TOP-DOWN"}
    if (array := image.find("{*}ColorFilterArray")) is not None:
        layout |= {"BAYERPAT": array.get("pattern"), "XBAYROFF": 0, "YBAYROFF": 0}
    cards = list(make_header(layout.items()).cards)
    for element in image.findall("{*}FITSKeyword"):
        name, stated = element.get("name", "").strip().upper(), element.get("value", "")
        value = stated if name in COMMENTARY else parse_value(stated)[0]
        if not STORAGE.fullmatch(name):
            cards.append(make_card(name, value, element.get("comment", "")))
    native: dict[str, object] = {"IMAGETYP": image.get("imageType")}
    for element in image.findall("{*}Property"):
        if keyword := _PROPERTIES.get(element.get("id", "")):
            stated = element.get("value") or element.text or ""
            is_text = element.get("type") in ("String", "TimePoint")
            native[keyword] = stated if is_text else parse_value(stated)[0]
    return Header([*cards, *make_header(native.items()).cards])
