"""`plat pretrain`, which makes the network that ships in the package."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from plat.cli.options import print_json


def pretrain(
    out: Annotated[Path, typer.Option(help="The safetensors file to write.")],
    steps: Annotated[int, typer.Option(min=1)],
    sky: Annotated[
        list[str] | None, typer.Argument(help="Clean images to mix with simulated sky.")
    ] = None,
    start: Annotated[Path | None, typer.Option(help="Weights to begin from.")] = None,
    learning_rate: float = 2e-3,
    weight_decay: float = 0.0,
    batch: int = 8,
    side_px: int = 128,
    flux_weight: Annotated[
        float | None, typer.Option(min=0, help="How much faint sources' lost flux counts.")
    ] = None,
    seed: int = 0,
) -> None:
    """Train a base network on simulated cameras. An interrupted run resumes."""
    from plat.methods.training import Recipe
    from plat.workflows.training.pretrain import pretrain as run

    recipe = Recipe(steps, batch=batch, side_px=side_px, seed=seed)
    recipe = replace(recipe, learning_rate=learning_rate, weight_decay=weight_decay)
    scores = run(out, sky or [], recipe, start=start, flux_weight=flux_weight)
    print_json(scores.flat())
