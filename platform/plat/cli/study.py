"""`plat study`."""

from typing import Annotated

import typer

from plat.cli.evaluate import Release
from plat.cli.options import (
    CamerasOption,
    DeviceOption,
    JsonOption,
    ThesisOption,
    WorkspaceOption,
    one_of,
    open_workspace,
    print_json,
    print_table,
)

STUDIES = (
    "all, calibration, target, optimisers, architecture, corpora, noises, comparison, "
    "statistics, mrf"
)


def study(
    names: Annotated[
        list[str],
        typer.Argument(help=f"Any of {STUDIES}.", autocompletion=lambda: STUDIES.split(", ")),
    ],
    camera: CamerasOption = None,
    size: Annotated[
        str, one_of("reduced|paper", "Minutes on a laptop, or hours on a GPU.")
    ] = "reduced",
    corpus: Annotated[
        str | None, typer.Option(help="Survey images. Else simulated sky.", metavar="NAME")
    ] = None,
    test_corpus: Annotated[
        str | None,
        typer.Option(help="Survey images to score on. Else a third of each.", metavar="NAME"),
    ] = None,
    natural: Annotated[
        str | None, typer.Option(help="Everyday photographs, to compare with.", metavar="NAME")
    ] = None,
    thesis: ThesisOption = "",
    repeats: Annotated[int | None, typer.Option(min=1, help="Seeds for each network.")] = None,
    side: Annotated[int | None, typer.Option(min=32, help="Of each test image.")] = None,
    release: Release = None,
    device: DeviceOption = "auto",
    seed: Annotated[int, typer.Option(min=0, help="Of the scenes and the networks.")] = 0,
    json: JsonOption = False,
    workspace: WorkspaceOption = None,
) -> None:
    """Repeat the experiments of the two papers on your own cameras: all, unless some are named."""
    from plat.workflows.studies.study import study

    place = open_workspace(workspace)
    studies = study(
        place,
        names,
        camera or (),
        size=size,
        thesis=thesis,
        repeats=repeats,
        test_px=side,
        corpus=corpus,
        test_corpus=test_corpus,
        natural=natural,
        release=release,
        device=device,
        seed=seed,
    )
    if json:
        print_json(list(studies))
        return
    for each in studies:
        print(f"{each.camera}: {each.title}\n{place.path / each.page}")
        for caption, rows in each.tables.items():
            print(f"\n{caption}")
            print_table(rows)
        print(flush=True)
