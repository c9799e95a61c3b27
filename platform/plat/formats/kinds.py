"""Whether a frame is a dark, a bias, a flat or a light."""

import re
from pathlib import PurePath

from plat.formats.keywords import KIND_WORDS, SBIG_PICTURE_TYPES
from plat.sensor.frame import Kind

_KIND_OF = {
    word + plural: kind
    for kind, words in KIND_WORDS.items()
    for word in words
    for plural in ("", "s")
}
_ONLY_IN_HEADERS = {"object", "science", "sci", "expose", "standard", "ext", "zero", "offset"}
_QUALIFIERS = {"master", "dome", "twilight", "frame", "frames", "field", "fields", "library", "bin"}
_FILTERS = {"lum", "red", "green", "blue", "oiii", "sii", "clear"}
_NO_TARGET = {"", "unknown", "none", "n/a", "noname", "target"}


def stated_kind(value: object) -> Kind | None:
    """The kind that a frame-type card states, such as `Dark Frame` or `masterBias`."""
    kinds = {_KIND_OF.get(word) for word in _words(str(value))} - {None}
    if kinds == {Kind.DARK, Kind.FLAT}:
        return Kind.DARK  # a dark taken for the flats
    if len(kinds) > 1:
        kinds.discard(Kind.LIGHT)
    return kinds.pop() if len(kinds) == 1 else None


def sbig_kind(value: object) -> Kind | None:
    return SBIG_PICTURE_TYPES.get(str(value).strip())


def named_kind(name: str) -> Kind | None:
    """The kind that a name begins with: `darks_300s` has one, `Dark Shark` has none."""
    words = [word for word in _words(name) if word not in _QUALIFIERS]
    while words and words[0][0].isdigit():
        del words[0]
    if not words or words[0] not in _KIND_OF or words[0].rstrip("s") in _ONLY_IN_HEADERS:
        return None
    following = words[1] if len(words) > 1 else ""
    is_prose = following.isalpha() and len(following) > 2
    if is_prose and following not in _KIND_OF and following not in _FILTERS:
        return None
    return stated_kind(" ".join(words))


def inferred_kind(stated: Kind | None, target: str | None, path: PurePath) -> Kind:
    """Fall back on the names of the target, the file and its folder, if all that speak agree."""
    if stated not in (None, Kind.LIGHT):
        return stated
    by_target, by_file = named_kind(target or ""), named_kind(path.name.partition(".")[0])
    by_folder = named_kind(path.parent.name)
    evidence = {kind for kind in (by_target, by_file, by_folder) if kind}
    if by_target is None and (target or "").lower() not in _NO_TARGET and evidence:
        evidence.add(Kind.LIGHT)  # it names something in the sky
    if stated is Kind.LIGHT:
        # Many programs call every open-shutter frame a light. A folder alone proves nothing.
        return Kind.FLAT if evidence == {Kind.FLAT} and (by_target or by_file) else Kind.LIGHT
    return evidence.pop() if len(evidence) == 1 else Kind.UNKNOWN


def _words(name: str) -> list[str]:
    spaced = re.sub(r"(?i)(master|(?:dark|flat|bias|light)s?(?=\d|frame))", r"\1 ", name)
    return re.findall(r"[^\W_]+", spaced.lower())
