"""Which pixels are image and which are overscan."""

from plat.errors import PlatError
from plat.formats import values
from plat.formats.cards import Header
from plat.formats.profile import Profile
from plat.sensor.frame import Amplifier, FrameInfo, Region


def find_amplifiers(header: Header, info: FrameInfo, profile: Profile) -> tuple[Amplifier, ...]:
    whole = Region(0, info.shape[0], 0, info.shape[1])
    layouts = [layout for layout in profile.amplifiers if layout.binning == info.binning]
    if layouts and not info.calibration_state:
        amplifiers = [Amplifier(layout.data, layout.overscan) for layout in layouts]
        if not all(_fits(amplifier, whole) for amplifier in amplifiers):
            raise PlatError(
                f"the profile's amplifiers do not fit a frame of {whole.right}x{whole.bottom}, "
                "or an overscan overlaps its data. Mend [[amplifiers]] in the camera's profile."
            )
        return tuple(amplifiers)

    data = _sections(header, profile.spellings("data_section"))
    overscan = _sections(header, profile.spellings("overscan_section"))
    if not data and "" in overscan:
        data = {"": _beside(overscan[""], whole)}
    if len(set(data) - {""}) > 1:
        data.pop("", None)  # the bounds of all amplifiers together
    elif "" in data:
        data = {"": data[""]}
    stated = [Amplifier(data[name], overscan.get(name)) for name in sorted(data)]
    if any(not _inside(amplifier.data, whole) for amplifier in stated):
        return ()  # left over from before a trim
    usable = [each if _fits(each, whole) else Amplifier(each.data) for each in stated]
    return () if usable == [Amplifier(whole)] else tuple(usable)


def section_suffix(keyword: str, spelling: str) -> str | None:
    """The amplifier's label in a keyword such as BIASSECA or DSEC12; '' if there is one only."""
    suffix = keyword.removeprefix(spelling)
    return suffix if keyword.startswith(spelling) and len(suffix) <= 2 else None


def _sections(header: Header, spellings: list[str]) -> dict[str, Region]:
    found: dict[str, Region] = {}
    keywords = [keyword for keyword in header if keyword.startswith(tuple(spellings))]
    for spelling in spellings:
        for keyword in keywords:
            suffix = section_suffix(keyword, spelling)
            if suffix is not None and (region := values.section(header[keyword])):
                found.setdefault(suffix, region)
    return found


def _beside(overscan: Region, whole: Region) -> Region:
    """The larger side of the frame next to an overscan strip."""
    if overscan.bottom - overscan.top >= overscan.right - overscan.left:
        if overscan.left > whole.right - overscan.right:
            return Region(0, whole.bottom, 0, overscan.left)
        return Region(0, whole.bottom, overscan.right, whole.right)
    if overscan.top > whole.bottom - overscan.bottom:
        return Region(0, overscan.top, 0, whole.right)
    return Region(overscan.bottom, whole.bottom, 0, whole.right)


def _inside(region: Region, whole: Region) -> bool:
    return region.top < region.bottom <= whole.bottom and region.left < region.right <= whole.right


def _fits(amplifier: Amplifier, whole: Region) -> bool:
    data, overscan = amplifier.data, amplifier.overscan
    if overscan is None:
        return _inside(data, whole)
    share_rows = overscan.top < data.bottom and data.top < overscan.bottom
    share_columns = overscan.left < data.right and data.left < overscan.right
    return _inside(data, whole) and _inside(overscan, whole) and not (share_rows and share_columns)
