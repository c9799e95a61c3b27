"""How image files are named. A file's content decides how it is read; camera RAW goes by name."""

from pathlib import PurePath

PACKING = frozenset({".gz", ".bz2", ".fz"})
FITS = frozenset({".fits", ".fit", ".fts"})
RAW = frozenset(
    {".3fr", ".arw", ".cr2", ".cr3", ".crw", ".dcr", ".dng", ".erf", ".fff", ".iiq", ".kdc"}
    | {".mef", ".mos", ".mrw", ".nef", ".nrw", ".orf", ".pef", ".raf", ".raw", ".rw2", ".rwl"}
    | {".sr2", ".srf", ".srw", ".x3f"}
)
JPEG = frozenset({".jpg", ".jpeg"})
IMAGES = FITS | RAW | JPEG | {".fz", ".xisf", ".ser", ".tif", ".tiff", ".png"}
UNFINISHED = frozenset({".part", ".partial", ".tmp", ".crdownload", ".filepart", ".bak"})


def split_name(path: PurePath) -> tuple[str, str]:
    """The name without the format's suffixes, and that format's suffix ('' if it has none)."""
    name, suffix = PurePath(path.name), ""
    while name.suffix.lower() in PACKING:
        suffix = suffix or (".fz" if name.suffix.lower() == ".fz" else "")
        name = PurePath(name.stem)
    if name.suffix.lower() in IMAGES:
        return name.stem, name.suffix.lower()
    return name.name, suffix
