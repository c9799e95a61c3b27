"""`plat evaluate`."""

from typing import Annotated

import typer

from plat.cli.options import (
    DeviceOption,
    JsonOption,
    RequiredCamera,
    ThesisOption,
    WorkspaceOption,
    open_workspace,
    print_json,
    print_table,
)

Release = Annotated[
    str | None,
    typer.Option(help="Use this release, not that of the setting with most darks.", metavar="ID"),
]
METHODS = "previous, next, mean, convex, master, df-map, mrf, bm3d, thesis, mlp, all"
COLUMNS = {
    "psnr_db": ("PSNR", ".2f"),
    "gain_db": ("gain dB", "+.2f"),
    "worst_gain_db": ("worst", "+.2f"),
    **{f"flux_snr_{snr}": (f"S/N {snr}", ".1%") for snr in (5, 10, 20, 100)},
    "extended_flux": ("patch", ".0%"),
    "centroid_shift_px": ("shift px", ".3f"),
    "width_ratio": ("width", ".3f"),
    "false_per_megapixel": ("false/MP", ".0f"),
    "depth_snr": ("depth", ".1f"),
}
LEGEND = """
gain, worst: error removed beyond the mean dark's, on average and in the worst scene.
S/N, patch: flux kept of stars, and of a 64 px patch at 0.1 sigma. shift, width: at S/N 20 and up.
false/MP, depth: detections on blank sky, and the S/N at which half the stars are found."""


def evaluate(
    camera: RequiredCamera,
    method: Annotated[
        list[str] | None,
        typer.Option(
            help=f"Only these, with their variants: {METHODS}. May be repeated.",
            metavar="NAME",
            autocompletion=lambda: METHODS.split(", "),
        ),
    ] = None,
    release: Release = None,
    corpus: Annotated[
        str | None, typer.Option(help="Score on these images, not simulated sky.", metavar="NAME")
    ] = None,
    thesis: ThesisOption = "",
    side: Annotated[int, typer.Option(min=128, max=2048, help="Of each test light.")] = 256,
    star_frames: Annotated[int, typer.Option(min=0, help="For photometry; 0 skips it.")] = 4,
    device: DeviceOption = "auto",
    seed: Annotated[int, typer.Option(min=0, help="Of the scenes and their photon noise.")] = 0,
    json: JsonOption = False,
    workspace: WorkspaceOption = None,
) -> None:
    """Score every method on darks and scenes that none of them has seen."""
    from plat.workflows.studies.evaluate import evaluate

    found = evaluate(
        open_workspace(workspace),
        camera,
        method or (),
        release=release,
        corpus=corpus,
        thesis=thesis,
        side_px=side,
        star_frames=star_frames,
        device=device,
        seed=seed,
    )
    if json:
        print_json(found)
        return
    print(f"{found.camera}: {found.setting}; maps from {found.library_darks} darks\n")
    print_table(
        [
            {"method": row.method, "lambda": row.weight}
            | {
                title: format(row.scores[name], style)
                for name, (title, style) in COLUMNS.items()
                if name in row.scores
            }
            | {"s/MP": f"{row.seconds_per_megapixel:.2f}"}
            for row in found.rows
        ]
    )
    print(LEGEND)
