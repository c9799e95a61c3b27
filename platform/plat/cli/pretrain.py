"""`plat pretrain`, which makes the network that ships in the package."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

import typer

from plat.cli.options import DeviceOption, print_json
from plat.errors import UsageError

ShapeOption = Annotated[int | None, typer.Option(help="Of a new network.")]


def pretrain(
    out: Annotated[Path, typer.Option(help="The safetensors file to write.")],
    steps: Annotated[int, typer.Option(min=1)],
    sky: Annotated[
        list[str] | None, typer.Argument(help="Clean images to mix with simulated sky.")
    ] = None,
    start: Annotated[Path | None, typer.Option(help="Weights to begin from.")] = None,
    patch_px: ShapeOption = None,
    scales: ShapeOption = None,
    depth: ShapeOption = None,
    width: ShapeOption = None,
    learning_rate: float = 2e-3,
    weight_decay: float = 0.0,
    batch: int = 8,
    side_px: int = 128,
    flux_weight: Annotated[
        float | None, typer.Option(min=0, help="How much faint sources' lost flux counts.")
    ] = None,
    seed: int = 0,
    device: DeviceOption = "auto",
) -> None:
    """Train a base network on simulated cameras. An interrupted run resumes."""
    from plat.methods.network import NetworkConfig
    from plat.methods.training import Recipe
    from plat.workflows.training.pretrain import pretrain as run

    recipe = Recipe(steps, batch=batch, side_px=side_px, seed=seed)
    recipe = replace(recipe, learning_rate=learning_rate, weight_decay=weight_decay)
    shape = {"patch_px": patch_px, "scales": scales, "depth": depth, "width": width}
    given: dict[str, Any] = {name: value for name, value in shape.items() if value is not None}
    if start and given:
        raise UsageError(f"{start}: its weights fix the network's shape. Give no other.")
    begin = start or NetworkConfig(**given)
    scores = run(out, sky or [], recipe, start=begin, device=device, flux_weight=flux_weight)
    print_json(scores.flat())
