"""`plat ingest` and `plat quarantine`."""

import logging
from collections import Counter
from typing import TYPE_CHECKING, Annotated

import typer

from plat.cli.options import (
    CameraOption,
    DateOption,
    ExposureOption,
    JsonOption,
    KindOption,
    PathsArgument,
    RequiredCamera,
    TemperatureOption,
    WorkspaceOption,
    open_workspace,
    print_json,
    print_table,
    printable,
)
from plat.errors import UsageError

if TYPE_CHECKING:
    from plat.workflows.ingest.camera import Ingested

log = logging.getLogger(__name__)
Frames = list[str] | None


def ingest(
    paths: PathsArgument,
    camera: CameraOption = None,
    corpus: Annotated[
        str | None, typer.Option(help="Store clean images under this name.", metavar="NAME")
    ] = None,
    kind: KindOption = None,
    exposure: ExposureOption = None,
    temperature: TemperatureOption = None,
    date: DateOption = None,
    rebuild: Annotated[
        bool, typer.Option("--rebuild", help="Store and measure afresh, to mend damaged data.")
    ] = False,
    workspace: WorkspaceOption = None,
) -> None:
    """Store a camera's darks, bias frames and flats, and release their calibrations."""
    place = open_workspace(workspace)
    if camera is not None and corpus is None:
        from plat.formats.header import Overrides
        from plat.workflows.ingest.camera import ingest

        overrides = Overrides.of(kind, exposure, temperature, date)
        result = ingest(place, paths, camera, overrides, rebuild=rebuild)
        _print_counts(camera, result)
        _print_changes(result)
        errors = result.errors
    elif corpus is not None and camera is None:
        from plat.workflows.ingest.corpus import ingest_corpus

        images = ingest_corpus(place, paths, corpus)
        print(f"{corpus}: {images.added} images added, {images.total} in all")
        errors = images.errors
    else:
        raise UsageError("Give either --camera ID, for darks, or --corpus NAME, for clean images.")
    for error in errors:
        log.error("%s", error)
    raise typer.Exit(bool(errors))


def quarantine(
    camera: RequiredCamera,
    admit: Annotated[
        Frames, typer.Option(help="Let in a frame: its id, path or a pattern.", metavar="FRAME")
    ] = None,
    exclude: Annotated[Frames, typer.Option(help="Shut out a frame.", metavar="FRAME")] = None,
    json: JsonOption = False,
    workspace: WorkspaceOption = None,
) -> None:
    """List the frames that quality control left out, or overrule it."""
    from plat.workflows.ingest.quarantine import overrule, quarantined

    place = open_workspace(workspace)
    if admit or exclude:
        result = overrule(place, camera, admit=admit or (), exclude=exclude or ())
        if not json:
            _print_changes(result)
    frames = quarantined(place, camera)
    rows = [{"id": f.id, "path": f.source, "reason": f.quarantine} for f in frames]
    (print_json if json else print_table)(rows)
    if not rows:
        log.info("%s has no frames in quarantine.", camera)


def _print_counts(camera: str, result: Ingested) -> None:
    kinds = Counter(frame.info.kind for frame in result.stored)
    stored = ", ".join(f"{count} {kind}" for kind, count in sorted(kinds.items())) or "none"
    others = {
        "duplicate": result.duplicates,
        "light": result.lights,
        "other": result.ignored,
    }
    left_out = ", ".join(f"{count} {name}" for name, count in others.items() if count)
    print(f"{camera}: frames stored: {stored}" + (left_out and f"; files left out: {left_out}"))


def _print_changes(result: Ingested) -> None:
    for frame in result.quarantined:
        print(printable(f"quarantined {frame.source}: {frame.quarantine}"))
    released = {release.calibration: release.id for release in result.releases}
    for epoch in result.epochs:
        gain, character = epoch.gain, epoch.character
        print(
            printable(f"{released.get(epoch.calibration, 'unchanged release')}: {epoch.setting}")
            + f", {len(epoch.darks)} frames, noise {character.noise_adu:.3g} ADU, "
            f"{character.hot_pixels} hot pixels, gain {gain.e_per_adu:.3g} e-/ADU ({gain.source})"
            + (f"\n  new epoch: {epoch.drift}" if epoch.drift else "")
        )
    for flat in result.flats:
        gains = ", ".join(f"gain {gain.e_per_adu:.3g} e-/ADU" for gain in flat.gains if gain)
        facts = [flat.info.filter or "no filter", f"{len(flat.frames)} frames", gains]
        print(printable(f"flat {flat.flat}: {', '.join(filter(None, facts))}"))
    for notice in result.notices:
        log.warning("%s", notice)
    if result.quarantined:
        log.info("To let a frame back in, run `plat quarantine --camera ID --admit FRAME`.")
