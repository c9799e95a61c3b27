"""Which units of a FITS file are images, and which only accompany one."""

import re
from contextlib import ExitStack
from functools import partial

import numpy as np

from plat.formats.cards import COMMENTARY, STORAGE, Header
from plat.formats.hdus import FitsFile, Hdu
from plat.formats.keywords import BAD_BIT_KEYWORDS, MASK_PLANES, OTHER_PLANES, VARIANCE_POWERS
from plat.formats.stack import CutShort, NotAFrame, Stack
from plat.formats.unpack import Content
from plat.formats.wcs import WCS
from plat.sensor.frame import Pixels, Quality


def open_fits(content: Content, resources: ExitStack) -> list[Stack]:
    file = FitsFile(content, resources)
    primary = file.hdus[0]
    arrays = [hdu for hdu in file.hdus if hdu.axes]
    images = [hdu for hdu in arrays if not _words(hdu) & {*VARIANCE_POWERS, *OTHER_PLANES}]
    if any(_name(hdu) == "SCI" for hdu in images):
        # Beside SCI, other extensions are by-products, as is the image that plat has denoised.
        own_image = None if "PLATSRC" in primary.header else primary
        images = [hdu for hdu in images if _name(hdu) == "SCI" or hdu is own_image]
    images = images or [hdu for hdu in arrays if _name(hdu) == "DENOISED"]
    if not images:
        if len(file.hdus) == 1 and not primary.header["NAXIS"] and "CTYPE1" not in primary.header:
            raise CutShort
        raise NotAFrame("a FITS file without an image, such as a table or a mask.")

    stacks = []
    for image in images:
        uncertainty = _uncertainty_of(image, images, arrays)
        masks = [hdu for hdu in arrays if _words(hdu) & MASK_PLANES]
        mask = next(iter(_companions(image, images, masks)), None)
        is_own = "PLATSRC" in primary.header
        stack = Stack(
            _inherited(image, primary),
            image.shape,
            partial(file.read, image),
            image.count,
            colours=None if image.axes[-3:-2] == (3,) else False,
            name=str(image.header.get("PLATCHIP") or _label(image)),
            read_variance=partial(_variance, file, uncertainty) if uncertainty else None,
            read_quality=partial(_quality, file, mask, is_own) if mask else None,
        )
        stacks.append(stack)
    return stacks


def _name(hdu: Hdu) -> str:
    name = str(hdu.header.get("EXTNAME") or "").strip().upper()
    return "" if name == "COMPRESSED_IMAGE" else name


def _label(hdu: Hdu) -> str:
    return _name(hdu) and f"{_name(hdu)}{hdu.header.get('EXTVER') or ''}"


def _words(hdu: Hdu) -> set[str]:
    return set(re.findall("[A-Z]+", _name(hdu)))


def _inherited(image: Hdu, primary: Hdu) -> Header:
    """INHERIT = F is overruled: files that say so still give the exposure in the primary only."""
    if image is primary:
        return image.header
    own = image.header

    def applies(keyword: str) -> bool:
        describes_other_pixels = STORAGE.fullmatch(keyword) or (
            "CRPIX1" in own and WCS.fullmatch(keyword)
        )
        return keyword in COMMENTARY or not (keyword in own or describes_other_pixels)

    return Header([*own.cards, *(card for card in primary.header.cards if applies(card.keyword))])


def _power(hdu: Hdu) -> int | None:
    """astropy's CCDData names every such plane UNCERT, and its sort in UTYPE."""
    words = [str(hdu.header.get("UTYPE")).upper(), *sorted(_words(hdu))]
    return next((VARIANCE_POWERS[word] for word in words if word in VARIANCE_POWERS), None)


def _uncertainty_of(image: Hdu, images: list[Hdu], arrays: list[Hdu]) -> Hdu | None:
    candidates = _companions(image, images, [hdu for hdu in arrays if _power(hdu)])
    # A weight may be in any scale, so an error or a variance goes first.
    return min(candidates, key=lambda hdu: (_power(hdu) == -1, len(_name(hdu))), default=None)


def _companions(image: Hdu, images: list[Hdu], planes: list[Hdu]) -> list[Hdu]:
    """Return those of `planes` that belong to `image`, by their version or else their place."""
    candidates = [hdu for hdu in planes if hdu.axes == image.axes]
    versions = [other.header.get("EXTVER") for other in images]
    version = image.header.get("EXTVER")
    if len(images) == 1:
        return candidates
    if version is not None and versions.count(version) == 1:
        return [hdu for hdu in candidates if hdu.header.get("EXTVER") == version]
    if images[-1].index < min((hdu.index for hdu in candidates), default=0):
        in_turn = len(candidates) == len(images)  # all images first, then all their planes
        return [candidates[images.index(image)]] if in_turn else []
    until = min((other.index for other in images if other.index > image.index), default=np.inf)
    return [hdu for hdu in candidates if image.index < hdu.index < until]


def _quality(file: FitsFile, hdu: Hdu, is_own: bool, plane: int) -> Pixels:
    """Other programs' bits mean other things, so all that they flag counts as lost."""
    flags = file.read(hdu, plane)
    if is_own:
        return flags.astype(np.uint8)
    bad = flags != 0
    if "MP_BAD" in hdu.header:  # Rubin's masks name their bits, and also flag each detection
        bits = {hdu.header.get(keyword) for keyword in BAD_BIT_KEYWORDS}
        bad = flags.astype(np.int64) & sum(1 << bit for bit in range(32) if bit in bits) != 0
    return bad * np.uint8(Quality.NOT_FINITE)


def _variance(file: FitsFile, hdu: Hdu, plane: int) -> Pixels:
    with np.errstate(divide="ignore", over="ignore"):
        return file.read(hdu, plane).astype(np.float32) ** np.float32(_power(hdu) or 1)
