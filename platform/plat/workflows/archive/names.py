"""Where each input's output goes. No two inputs share one, and no input is overwritten."""

import os
from collections import Counter
from collections.abc import Sequence
from pathlib import PurePath

from plat.formats.discover import InputFile, output_name


def output_names(files: Sequence[InputFile]) -> list[PurePath]:
    """Where names clash, keep the folders that were given, and then the files' own suffixes."""
    relatives = [file.relative for file in files]
    if _clashes(relatives):
        places = [PurePath(*file.path.parts) for file in files]
        bases = [p.parents[len(r.parts) - 1] for p, r in zip(places, relatives, strict=True)]
        try:
            common = os.path.commonpath(bases)
            relatives = [place.relative_to(common) for place in places]
        except ValueError:  # several drives, or local files beside URLs
            relatives = [PurePath(*place.parts[1:]) for place in places]
    names = [output_name(relative) for relative in relatives]
    for number in range(len(files)):
        if not (shared := _clashes(names)):
            break
        whole = [r.with_name(f"{r.name}.fits") for r in relatives]
        # Names that differ only in case are one file on most laptops.
        if number:
            whole = [n.with_stem(f"{n.stem}.{index}") for index, n in enumerate(names)]
        names = [w if _folded(n) in shared else n for n, w in zip(names, whole, strict=True)]
    return names


def _clashes(paths: Sequence[PurePath]) -> set[str]:
    return {name for name, count in Counter(map(_folded, paths)).items() if count > 1}


def _folded(path: PurePath) -> str:
    return str(path).casefold()
